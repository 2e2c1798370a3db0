"""Swarms of real CURVE links, beside a bare program that only carries the signed ping."""

import subprocess
import time

from measure import (
    Bench,
    Figure,
    Testbed,
    all_return,
    run_once,
    salt_argv,
    timed,
    wait_for_agents,
    wait_until_idle,
)

# A child whose link ends tries again within this long, and within a quarter of the outage so far.
FIRST_BACKOFF_MS = 200


def read_count(parent: "subprocess.Popen[str]") -> int:
    assert parent.stdout
    return int(parent.stdout.readline())


def measure_floor(bench: Bench, groups: int, links: int, runs: int) -> tuple[Figure, Figure]:
    """The handshakes' time and the ping's, for `groups` bare parents with `links` each."""
    program = bench.peer_program("floor-peer")
    with Testbed(bench.bin_dir) as fleet:
        urls = [f"tcp://{fleet.new_address()}:24505" for _ in range(groups)]
        parents = [fleet.spawn(program, "parent", url, links, talks=True) for url in urls]
        time.sleep(0.2)  # A child that came before its parent would wait to try again.

        def all_answer_ms(start: float) -> float:
            if sum(map(read_count, parents)) != groups * links:
                raise RuntimeError("wrong answer from the floor")
            return 1000 * (time.perf_counter() - start)

        def ping() -> float:
            start = time.perf_counter()
            for parent in parents:
                print(file=parent.stdin, flush=True)
            return all_answer_ms(start)

        start = time.perf_counter()
        for url in urls:
            fleet.spawn(program, "children", url, links)
        handshakes = Figure([all_answer_ms(start)], "ms")
        return handshakes, Figure([ping() for _ in range(runs + 1)][1:], "ms")


def run_ping(bench: Bench) -> None:
    relays, links = 4, bench.size(5000, 10)
    bench.heading(f"A swarm of {relays * links:,} real links, under {relays} relays")
    _, floor = measure_floor(bench, relays, links, bench.runs)
    with Testbed(bench.bin_dir) as fleet:
        top = fleet.master("top")
        for number in range(relays):
            fleet.spawn_swarm(fleet.master(f"relay{number}", top), links)
        wait_for_agents(top, relays * links)
        wait_until_idle(top.pid)
        ping = timed(salt_argv(top, "*", "test.ping"), all_return(relays * links), bench.runs)
        bench.report("Ping", ping, ("floor", floor), at_most=1.3)


def run_rejoin(bench: Bench) -> None:
    links = bench.size(5000, 10)
    bench.heading(f"A swarm of {links:,} real links, rejoining a relay that was killed")
    floors = [measure_floor(bench, 1, links, 1) for _ in range(bench.size(3, 1))]
    floor = [joining.median + ping.median + FIRST_BACKOFF_MS for joining, ping in floors]
    with Testbed(bench.bin_dir) as fleet:
        top = fleet.master("top")
        relay = fleet.master("relay", top)
        fleet.spawn_swarm(relay, links)
        wait_for_agents(top, links)

        def rejoin(function: str) -> float:
            """From the relay's start until a job that is issued at once has every result."""
            time.sleep(3)  # The links must count as steady, or their backoff would carry over.
            relay.kill()
            start = time.perf_counter()
            relay.start()
            run_once(salt_argv(top, "*", function), all_return(links))
            return 1000 * (time.perf_counter() - start)

        times = Figure([rejoin("test.ping") for _ in range(bench.size(3, 1))], "ms")
        peer = ("bare handshakes, ping and backoff", Figure(floor, "ms"))
        bench.report("Restart, rejoin and ping", times, peer, at_most=1.5)
        bench.report("The same, with a job that needs grants", Figure([rejoin("cmd.run")], "ms"))
