"""The HTTP API over TLS: a ping beside the command's, and jobs beside a crowd of listeners."""

import contextlib
import http.client
import json
import multiprocessing
import os
import selectors
import threading
import time
from collections.abc import Callable, Iterator
from multiprocessing.connection import Connection

from measure import (
    Bench,
    Figure,
    Testbed,
    all_return,
    cpu_ms,
    run_once,
    salt_argv,
    wait_for_agents,
    wait_until_idle,
)

from harness.api import Api

RELAYS = 4


def ping_ms(connection: http.client.HTTPConnection, token: str, target: str, count: int) -> float:
    """It includes the handshake, if the connection is not yet open."""
    body = json.dumps({"client": "local", "tgt": target, "fun": "test.ping", "timeout": 120})
    headers = {"X-Auth-Token": token, "Content-Type": "application/json"}
    start = time.perf_counter()
    connection.request("POST", "/", body, headers)
    text = connection.getresponse().read()
    elapsed = time.perf_counter() - start
    if not all_return(count)(json.dumps(json.loads(text)["return"][0])):
        raise RuntimeError(f"wrong answer from the API: {text[:500]!r}")
    return 1000 * elapsed


def compare_pings(bench: Bench, api: Api, work: str, target: str, count: int) -> None:
    token, kept = api.login(), api.connect()

    def on_new_connection() -> float:
        with contextlib.closing(api.connect()) as connection:
            return ping_ms(connection, token, target, count)

    ways: list[Callable[[], float]] = [
        lambda: run_once(salt_argv(api.master, target, "test.ping"), all_return(count)),
        lambda: ping_ms(kept, token, target, count),
        on_new_connection,
    ]
    rounds = [[way() for way in ways] for _ in range(bench.runs * bench.size(20, 1) + 1)][1:]
    command, open_already, new = (Figure(list(each), "ms") for each in zip(*rounds, strict=True))
    bench.report(f"{work}, on an open connection", open_already, ("salt", command), at_most=1.2)
    # The key exchange that the client's OpenSSL config prefers decides this, so it has no target.
    bench.report(f"{work}, with the TLS handshake", new, ("salt", command))
    kept.close()


def listen(api: Api, count: int, pipe: Connection) -> None:
    """Sends the number of results that the first listener heard, once all have had as much.

    The others only count their bytes: real listeners would decrypt on machines of their own.
    """
    token, streams = api.login(), []
    for _ in range(count):
        connection = api.connect()
        connection.request("GET", f"/events?token={token}")
        streams.append((connection.sock, response := connection.getresponse()))
        response.readline()
    selector, space = selectors.DefaultSelector(), bytearray(1 << 20)
    received = {sock.fileno(): 0 for sock, _ in streams[1:]}
    for descriptor in received:
        selector.register(descriptor, selectors.EVENT_READ)
    lines: list[bytes] = []

    def read_first() -> None:
        for line in streams[0][1]:
            if line.startswith(b"tag: bench/end"):
                return
            lines.append(line)

    (reader := threading.Thread(target=read_first)).start()
    pipe.send("ready")
    deadline = time.monotonic() + 600
    while reader.is_alive() or min(received.values()) < sum(map(len, lines)):
        if time.monotonic() > deadline:
            raise TimeoutError("some listeners did not get every event")
        for key, _ in selector.select(0.5):
            with contextlib.suppress(BlockingIOError):
                received[key.fd] += os.readv(key.fd, [space])
    pipe.send(sum(line.startswith(b"tag: salt/job/") and b"/ret/" in line for line in lines))


@contextlib.contextmanager
def crowd(api: Api, count: int, results: int) -> Iterator[None]:
    ours, theirs = multiprocessing.Pipe()
    process = multiprocessing.get_context("fork").Process(target=listen, args=(api, count, theirs))
    process.start()
    theirs.close()
    try:
        ours.recv()
        yield
        api.master.request("fire", tag="bench/end", data={})
        if (heard := ours.recv()) != results:
            raise RuntimeError(f"a listener heard {heard} of {results} results")
    finally:
        process.kill()
        process.join()
    api.reload()  # Or the API would find only later that they have gone.


def compare_jobs(
    bench: Bench, api: Api, work: str, words: list[str], count: int, jobs: int
) -> None:
    assert api.process
    listeners, argv = bench.size(500, 5), salt_argv(api.master, *words)

    def mean_ms() -> float:
        """A median would hide the few jobs that a batch of events holds up."""
        return sum(run_once(argv, all_return(count)) for _ in range(jobs)) / jobs

    alone, heard, spent = Figure([], "ms"), Figure([], "ms"), Figure([], "ms")
    for _ in range(bench.runs):
        alone.samples.append(mean_ms())
        with crowd(api, listeners, jobs * count):
            before = cpu_ms(api.process.pid)
            heard.samples.append(mean_ms())
            wait_until_idle(api.process.pid)
            spent.samples.append((cpu_ms(api.process.pid) - before) / jobs)
    bench.report(f"{work}, {listeners} listeners", heard, ("none", alone), at_most=1.2)
    bench.report("  The API's CPU for each", spent)


def run(bench: Bench) -> None:
    agents = RELAYS * bench.size(12, 1)
    bench.heading(f"The HTTP API, above {agents} agents under {RELAYS} relays")
    with Testbed(bench.bin_dir) as fleet:
        top = fleet.master("top")
        relays = [fleet.master(f"relay{number}", top) for number in range(RELAYS)]
        for number in range(agents):
            fleet.agent(f"agent{number}", relays[number % RELAYS])
        wait_for_agents(top, agents)
        wait_until_idle(top.pid)
        with Api(top, tls=True) as api:
            compare_pings(bench, api, "Ping one", "agent0", 1)
            compare_pings(bench, api, "Ping all", "*", agents)
            for work, words, count, jobs in (
                ("Pings of one in a row", ["agent0", "test.ping"], 1, 600),
                ("Pings of all in a row", ["*", "test.ping"], agents, 150),
                ("Commands on all in a row", ["*", "cmd.has_exec", "sh"], agents, 20),
            ):
                compare_jobs(bench, api, work, words, count, bench.size(jobs, 2))
