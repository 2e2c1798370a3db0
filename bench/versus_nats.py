"""A thousand real agent processes under relays, beside as many NATS clients under leaf nodes."""

import json
import random
import re
import resource
import shutil
import subprocess
from collections.abc import Iterable
from pathlib import Path

from measure import (
    Bench,
    Check,
    Figure,
    Testbed,
    all_return,
    cpu_ms,
    run_once,
    salt_argv,
    timed,
    wait_for_agents,
    wait_until,
    wait_until_idle,
)
from states import converged, write_pillar, write_tree

from harness import Fleet, Node

CLIENT_PORT, LEAF_PORT = 24222, 27422


def timed_with_cpu(
    argv: Iterable[str | Path], check: Check, server: int, answers: int, runs: int
) -> tuple[Figure, float, float]:
    """The command's time, and the microseconds of CPU an answer of the server and the command."""

    def commands_ms() -> float:
        usage = resource.getrusage(resource.RUSAGE_CHILDREN)
        return 1000 * (usage.ru_utime + usage.ru_stime)

    run_once(argv, check)
    wait_until_idle(server)
    server_before, commands_before = cpu_ms(server), commands_ms()
    times = Figure([run_once(argv, check) for _ in range(runs)], "ms")
    share = 1000 / runs / answers
    return (
        times,
        share * (cpu_ms(server) - server_before),
        share * (commands_ms() - commands_before),
    )


def make_certificate(folder: Path, hub: str) -> tuple[Path, Path]:
    certificate, key = folder / "certificate.pem", folder / "key.pem"
    command = (
        "openssl req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -subj /CN=localhost"
    )
    names = f"subjectAltName=DNS:localhost,IP:{hub}"
    subprocess.run(
        [*command.split(), "-addext", names, "-out", certificate, "-keyout", key],
        check=True,
        capture_output=True,
    )
    return certificate, key


def measure_nats(bench: Bench, agents: int, leaves: int) -> dict[str, tuple[Figure, Figure]]:
    """The time, and the CPU an answer, with and without the start of the requester."""
    client = bench.peer_program("nats-peer")
    server = shutil.which("nats-server") or "/usr/sbin/nats-server"
    with Testbed(bench.bin_dir) as fleet:
        hub, *edges = [fleet.new_address() for _ in range(leaves + 1)]
        certificate, key = make_certificate(fleet.folder, hub)
        tls = {"cert_file": str(certificate), "key_file": str(key), "timeout": 60}

        def serve(address: str, leafnodes: object) -> int:
            config, log = fleet.folder / f"{address}.conf", fleet.folder / f"{address}.log"
            settings = {"listen": f"{address}:{CLIENT_PORT}", "tls": tls, "leafnodes": leafnodes}
            config.write_text(json.dumps(settings, indent=1))
            process = fleet.spawn(server, "-c", config, "-l", log)
            wait_until(lambda: log.exists() and "is ready" in log.read_text(), "NATS", 30)
            return process.pid

        hub_pid = serve(hub, {"listen": f"{hub}:{LEAF_PORT}", "tls": tls})
        remote = {"url": f"tls://{hub}:{LEAF_PORT}", "tls": {"ca_file": str(certificate)}}
        for edge in edges:
            serve(edge, {"remotes": [remote]})
        for n in range(agents):
            url = f"tls://{edges[n % leaves]}:{CLIENT_PORT}"
            fleet.spawn(client, "agent", url, certificate, f"agent{n}")
        ping = [str(client), "ping", f"tls://{hub}:{CLIENT_PORT}", str(certificate), str(agents)]
        wait_until(lambda: subprocess.run(ping, capture_output=True).returncode == 0, "NATS", 300)
        connected: list[list[float]] = []

        def check(text: str) -> bool:
            *names, spans = text.splitlines()
            connected.append([float(span) for span in spans.split()])
            return len(set(names)) == agents

        runs = 3 * bench.runs
        time, hub_cpu, client_cpu = timed_with_cpu(ping, check, hub_pid, agents, runs)
        connected_cpu = 1000 * sum(cpu for _, cpu in connected[1:]) / runs / agents
        return {
            "NATS": (time, Figure([hub_cpu + client_cpu], "µs")),
            "NATS, already connected": (
                Figure([span for span, _ in connected[1:]], "ms"),
                Figure([hub_cpu + connected_cpu], "µs"),
            ),
        }


def bytes_sent_up(top: Node) -> int:
    """What the top's links have taken in, as the kernel counts it."""
    source = f"{top.address}:{top.settings['publish_port']}"
    listing = subprocess.check_output(["ss", "-Htin", "src", source], text=True)
    return sum(map(int, re.findall(r"bytes_received:(\d+)", listing)))


def measure_uplinks(bench: Bench, top: Node, folder: Path, agents: int) -> None:
    """Each result is the same 20 KB of random hex digits, and a line of its own."""
    page = folder / "page"
    page.write_text(random.Random(1).randbytes(10_000).hex() + "\n")

    def check(text: str) -> bool:
        results = set(json.loads(text).values())
        return len(results) == agents and all(r.startswith(page.read_text()) for r in results)

    before = bytes_sent_up(top)
    run_once(salt_argv(top, "*", "cmd.run", f"cat {page}; echo $$ $(date +%N)"), check)
    bench.report(
        "Near-identical 20 KB results, on the uplinks",
        Figure([(bytes_sent_up(top) - before) / 1000], "KB"),
        ("their sum", Figure([20.0 * agents], "KB")),
        at_least=20,
    )


def run(bench: Bench) -> None:
    agents, relays, files = bench.size(1000, 6), bench.size(10, 2), 10
    bench.heading(f"{agents:,} real agent processes under {relays} relays")
    peers = measure_nats(bench, agents, relays)
    with Fleet(bench.bin_dir) as fleet:
        roots = write_tree(fleet.folder, files, "{{ pillar.team }}")
        top = fleet.master("top", file_roots=roots, pillar_roots=write_pillar(fleet.folder))
        parents = [fleet.master(f"relay{n}", top) for n in range(relays)]
        for n in range(agents):
            fleet.agent(f"agent{n}", parents[n % relays])
        wait_for_agents(top, agents)
        ping = salt_argv(top, "*", "test.ping")
        time, top_cpu, command_cpu = timed_with_cpu(
            ping, all_return(agents), top.pid, agents, 3 * bench.runs
        )
        cpu = Figure([top_cpu + command_cpu], "µs")
        for name, (their_time, their_cpu) in peers.items():
            is_target = name == "NATS"  # Ours is always the whole command.
            bench.report("Ping", time, (name, their_time), at_most=1 if is_target else None)
            bench.report(
                "CPU of top and command, an answer",
                cpu,
                (name, their_cpu),
                at_most=0.5 if is_target else None,
            )
        measure_uplinks(bench, top, fleet.folder, agents)
        highstate = timed(salt_argv(top, "*", "state.apply"), converged(agents, files), 1)
        bench.report(f"Highstate of {files} files with pillar", highstate)
