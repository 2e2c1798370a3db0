"""A real top and middle relays, over simulated edge relays, at sizes past any one machine."""

import json
import time
from collections.abc import Callable
from functools import partial

from measure import (
    Bench,
    Check,
    Figure,
    Testbed,
    all_return,
    memory_mib,
    run_once,
    salt_argv,
    timed,
    wait_for_agents,
    wait_until,
    wait_until_idle,
)

from harness import Node

MIDDLES = 2
AGENTS_PER_EDGE = 2500


def mentions(word: str, count: int) -> Check:
    return lambda text: text.count(word) == count


def measure_commands(top: Node, agents: int, runs: int) -> dict[str, Figure]:
    """Every other command whose work depends on the size of the fleet."""

    def salt(*args: str) -> list[str]:
        return top.argv("salt", "-t", "120", *args)

    def runner(*args: str) -> list[str]:
        return top.argv("salt-run", "--out=json", *args)

    jid = top.request("jobs")[0]["jid"]
    commands = {
        f"Ping, streamed as {form}": (
            salt(f"--out={form}", "*", "test.ping"),
            mentions(word, agents),
        )
        for form, word in {
            "nested": "True",
            "json": "true",
            "yaml": "true",
            "txt": "True",
            "raw": "True",
        }.items()
    } | {
        "Ping, folded": (salt("--out=fold", "*", "test.ping"), mentions(f"({agents}):", 1)),
        "A different result from each, folded": (
            salt("--out=fold", "*", "grains.get", "id"),
            lambda text: text.count("\n") >= 2 * agents,
        ),
        "A job with grants": (salt_argv(top, "*", "cmd.run", "true"), all_return(agents)),
        "The same, with -b 10%": (
            salt("-b", "10%", "*", "cmd.run", "true"),
            mentions("True", agents),
        ),
        "manage.status": (
            runner("manage.status", "timeout=120"),
            lambda text: len(json.loads(text)["up"]) == agents,
        ),
        "jobs.lookup_jid": (runner("jobs.lookup_jid", jid), all_return(agents)),
        "jobs.list_jobs": (runner("jobs.list_jobs"), lambda text: jid in text),
    }
    return {name: timed(argv, check, runs) for name, (argv, check) in commands.items()}


def measure_queries(top: Node, agents: int, runs: int) -> dict[str, Figure]:
    def preview(*target: str) -> list[str]:
        return top.argv("salt", "--preview-target", "--out=json", *target)

    def matches(wanted: Callable[[int], bool]) -> Check:
        count = MIDDLES * sum(map(wanted, range(agents // MIDDLES)))
        return lambda text: len(json.loads(text)) == count

    compound = "G@kernel:Linux and P@role:(db|cache) and not *7"
    return {
        "Grain target": timed(preview("-G", "role:db"), matches(lambda n: n % 10 == 0), runs),
        "Compound target": timed(preview("-C", compound), matches(lambda n: n % 10 == 0), runs),
        "mangrove topology": timed(
            top.argv("mangrove topology"), lambda text: "middle0" in text, runs
        ),
    }


def measure_views(top: Node, agents: int, runs: int) -> dict[str, Figure]:
    """Inventory and report. Each simulated agent reported a state run as it joined."""

    def count(every: int) -> int:
        return MIDDLES * len(range(0, agents // MIDDLES, every))

    def lists(key: str, length: int) -> Check:
        return lambda text: len(json.loads(text)[key]) == length

    def says(words: str) -> Check:
        return lambda text: words in text

    views = {
        "inventory --by role,os": says(f"\n{agents} agents, 0 down"),
        "inventory --by role --names": says(f"\n{agents} agents, 0 down"),
        "inventory --by id --out=json": lists("groups", agents),
        "report": says(f"failed ({count(100)})"),
        "report --detail": mentions("state.apply", count(100)),
        "report --out=json": lists("agents", agents),
    }
    return {
        f"mangrove {line}": timed(
            top.argv(f"mangrove {line.split()[0]}", *line.split()[1:]), check, runs
        )
        for line, check in views.items()
    }


def has_parent(relay: Node) -> bool:
    return bool(relay.request("topology")[0]["parents"][0]["up"])


def measure_restart(top: Node, agents: int) -> Figure:
    top.stop()
    start = time.perf_counter()
    top.start()
    run_once(salt_argv(top, "*", "test.ping"), all_return(agents))
    return Figure([1000 * (time.perf_counter() - start)], "ms")


def run_size(bench: Bench, agents: int, tenth: dict[str, Figure]) -> dict[str, Figure]:
    """Returns the figures that must grow no faster than the fleet. `tenth` has them too."""
    edges = max(agents // MIDDLES // AGENTS_PER_EDGE, 1)
    bench.heading(
        f"{agents:,} simulated agents, under {MIDDLES * edges} edge and {MIDDLES} middle relays"
    )
    with Testbed(bench.bin_dir) as fleet:
        top = fleet.master("top")
        empty_mib = memory_mib(top.pid, "Rss")
        for number in range(MIDDLES):
            middle = fleet.master(f"middle{number}", top)
            wait_until(partial(has_parent, middle), "the relay to join")
            fleet.spawn_swarm(middle, agents // MIDDLES, "--relays", edges)
        wait_for_agents(top, agents)
        wait_until_idle(*(node.pid for node in fleet.nodes))
        is_large = agents >= 100_000
        if is_large or bench.tiny:
            each = Figure([(memory_mib(top.pid, "Rss") - empty_mib) * 2**20 / agents], "B")
            bench.report(
                "The top's memory, an agent", each, ("budget", Figure([2048], "B")), at_most=1
            )

        ping = timed(salt_argv(top, "*", "test.ping"), all_return(agents), bench.runs)
        linear = {"Ping, stored and printed": ping} | measure_views(top, agents, bench.runs)
        for name, figure in linear.items():
            bench.report(name, figure, ("a tenth as many", tenth.get(name)), at_most=12)
        for name, figure in measure_queries(top, agents, bench.runs).items():
            bench.report(name, figure, ("the ping", ping if is_large else None), at_most=0.2)
        if agents <= 100_000:
            for name, figure in measure_commands(top, agents, min(bench.runs, 3)).items():
                bench.report(name, figure)
        bench.report("The top's restart, and a ping", measure_restart(top, agents))
        return linear


def measure_keys(bench: Bench, count: int) -> None:
    with Testbed(bench.bin_dir) as fleet:
        top = fleet.master("top", auto_accept=False)
        fleet.spawn_swarm(top, count)
        wait_until(lambda: top.request("stats")[0]["waiting_keys"] == count, "the keys")
        fleet.kill_spawned()
        listing = timed(top.argv("salt-key", "-L"), mentions("top-", count), bench.runs)
        accepting = run_once(top.argv("salt-key", "-A", "-y"), mentions("accepted.", count))
    bench.report(f"-L, {count:,} keys", listing)
    bench.report(f"-A, {count:,} keys", Figure([accepting], "ms"))


def run_keys(bench: Bench) -> None:
    bench.heading("salt-key, on the pending keys of a swarm")
    for count in (10,) if bench.tiny else (10, 1000, 6000):
        measure_keys(bench, count)


def run(bench: Bench) -> None:
    sizes = (10, 100) if bench.tiny else (10, 1000, 10_000, 100_000, 1_000_000)
    figures: dict[int, dict[str, Figure]] = {}
    for agents in sizes:
        if agents <= bench.largest:
            figures[agents] = run_size(bench, agents, figures.get(agents // 10, {}))
