"""Real agent processes under relays, beside the same number of Salt's with no relay."""

import contextlib
import json
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from measure import (
    Bench,
    Figure,
    Testbed,
    all_return,
    cpu_ms,
    memory_mib,
    run_once,
    salt_argv,
    timed,
    wait_until,
)
from states import converged, write_tree

from harness import Fleet, Node

CLIENTS = 30


def job_stream(top: Node, agents: int, seconds: float) -> Figure:
    """Each client runs one command after another, on an agent of its own."""
    start = time.monotonic()

    def client(number: int) -> int:
        argv = salt_argv(top, f"agent{number % agents}", "test.echo", f"job-{number}")
        done = 0
        while not done or time.monotonic() < start + seconds:
            run_once(argv, all_return(1, f"job-{number}"))
            done += 1
        return done

    with ThreadPoolExecutor(CLIENTS) as pool:
        jobs = sum(pool.map(client, range(CLIENTS)))
    return Figure([1000 * (time.monotonic() - start) / jobs], "ms a job")


def answering(top: Node) -> int:
    with contextlib.suppress(ValueError, OSError):
        answers = json.loads(top.salt("-t", "30", "*", "test.ping").stdout)
        return sum(answer is True for answer in answers.values())
    return 0


def measure(bench: Bench, bin_dir: Path, agents: int, relays: int, runs: int) -> dict[str, Figure]:
    files = bench.size(200, 5)
    with Testbed(bin_dir, enable_fqdns_grains=False) as fleet:
        roots = write_tree(fleet.folder, files)
        top = fleet.master("top", start=False, order_masters=relays > 0, file_roots=roots)
        parents = [fleet.master(f"relay{n}", top, start=False) for n in range(relays)] or [top]
        leaves = [
            fleet.agent(f"agent{n}", parents[n % len(parents)], start=False) for n in range(agents)
        ]
        pids = {node: fleet.spawn(*node.argv(f"salt-{node.kind}")).pid for node in fleet.nodes}
        solo = fleet.masterless(file_roots=roots)
        time.sleep(0 if relays else 1.5 * agents)  # Pings would only slow Salt's start.
        wait_until(lambda: answering(top) == agents, "the agents")

        idle_s = bench.size(12, 1)
        before = cpu_ms(pids[leaves[0]])
        time.sleep(idle_s)
        call = solo.argv("salt-call", "--out=json")
        return {
            "Idle agent's CPU": Figure([(cpu_ms(pids[leaves[0]]) - before) / idle_s / 10], "%"),
            "Idle agent's RSS": Figure([memory_mib(pids[leaves[0]], "Rss")], "MiB"),
            "Ping 1": timed(salt_argv(top, "agent0", "test.ping"), all_return(1), runs),
            "Ping all": timed(salt_argv(top, "*", "test.ping"), all_return(agents), runs),
            "cmd.run on all": timed(
                salt_argv(top, "*", "cmd.run", "uname"), all_return(agents, "Linux"), runs
            ),
            "Parent's PSS": Figure([memory_mib(pids[parents[0]], "Pss")], "MiB"),
            "Unchanged files": timed(
                salt_argv(top, "agent0", "state.apply", "sites"), converged(1, files), runs
            ),
            "Unchanged files, masterless": timed(
                [*call, "state.apply", "sites"], converged(1, files), runs
            ),
            "salt-call test.ping": timed([*call, "test.ping"], all_return(1), runs),
            "Small jobs from 30 clients": job_stream(top, agents, bench.size(5, 0)),
        }


def parent_of_all(bench: Bench, agents: int) -> Figure:
    """The memory of one relay that has every agent, as Salt's master does."""
    with Fleet(bench.bin_dir) as fleet:
        top = fleet.master("top")
        relay = fleet.master("relay", top)
        for number in range(agents):
            fleet.agent(f"agent{number}", relay)
        fleet.ready(top)
        timed(salt_argv(relay, "*", "cmd.run", "uname"), all_return(agents, "Linux"), 3)
        return Figure([memory_mib(relay.pid, "Pss")], "MiB")


TIMES_BETTER = {
    "Ping 1": 100,
    "Ping all": 300,
    "cmd.run on all": 40,
    "Parent's PSS": 20,
    "Unchanged files": 150,
    "Unchanged files, masterless": 300,
    "salt-call test.ping": 80,
    "Small jobs from 30 clients": 50,
}


def run(bench: Bench) -> None:
    agents = bench.size(48, 4)
    bench.heading(f"{agents} real agent processes under 4 relays; Salt has no relay")
    ours = measure(bench, bench.bin_dir, agents, 4, 3 * bench.runs)
    ours["Parent's PSS"] = parent_of_all(bench, agents)
    theirs = measure(bench, bench.salt, agents, 0, 3) if bench.salt else {}
    for work, figure in ours.items():
        bench.report(work, figure, ("Salt", theirs.get(work)), at_least=TIMES_BETTER.get(work))
