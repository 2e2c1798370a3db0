"""The event bus: one program fires events, and `salt-run state.event` prints every one."""

import json
import shlex
import socket
import threading
import time
from collections.abc import Callable
from pathlib import Path

import msgpack
from measure import Bench, Figure, Testbed, wait_until

from harness import Node
from harness.local_socket import HEADER

Fire = Callable[[str, int], None]

# Fires as many events as each line of its input says, through Salt's own library.
SALT_SENDER = """
import runpy, sys
runpy.run_path(sys.argv[2])  # Not as the main program: this only finds the library.
import salt.config, salt.utils.event
opts = salt.config.master_config(sys.argv[1])
bus = salt.utils.event.get_master_event(opts, opts["sock_dir"], listen=False)
for line in sys.stdin:
    tag, count = line.split()
    for number in range(int(count)):
        bus.fire_event({"number": number, "text": "x" * 100}, tag)
"""


def salt_sender(fleet: Testbed, top: Node) -> Fire:
    program = fleet.bin_dir / "salt-run"
    python = program.read_text().splitlines()[0].removeprefix("#!").split()
    sender = fleet.spawn(*python, "-c", SALT_SENDER, top.folder / "master", program, talks=True)
    return lambda tag, count: print(tag, count, file=sender.stdin, flush=True)


def own_sender(_: Testbed, top: Node) -> Fire:
    """Like Salt's, it sends each event by itself, and does not wait for the one before."""

    def send(tag: str, count: int) -> None:
        with socket.socket(socket.AF_UNIX) as connection, connection.makefile("rwb") as stream:
            connection.connect(str(top.socket))
            packer = msgpack.Packer()
            for number in range(count):
                data = {"number": number, "text": "x" * 100}
                packed = packer.pack({"op": "fire", "tag": tag, "data": data})
                stream.write(HEADER.pack(len(packed), b"Q") + packed)
            stream.flush()
            stream.read(count * HEADER.size)

    return lambda tag, count: threading.Thread(target=send, args=(tag, count)).start()


def measure(
    bin_dir: Path, sender: Callable[[Testbed, Node], Fire], events: int, runs: int
) -> Figure:
    with Testbed(bin_dir, enable_fqdns_grains=False) as fleet:
        top = fleet.master("top", start=False, order_masters=False)
        fleet.spawn(*top.argv("salt-master"))
        wait_until(lambda: top.run("salt-run", "event.send", "up").code == 0, "the master")
        fire = sender(fleet, top)
        return Figure([one_run(fleet, top, fire, events) for _ in range(runs)], "µs an event")


def one_run(fleet: Testbed, top: Node, fire: Fire, events: int) -> float:
    output = top.write("events", "")
    command = shlex.join(top.argv("salt-run", "state.event", "bench/*"))
    listener = fleet.spawn("sh", "-c", f"exec {command} >{shlex.quote(str(output))}")

    def is_listening() -> bool:
        fire("bench/probe", 1)
        return output.stat().st_size > 0

    def has_last() -> bool:
        with output.open("rb") as lines:
            lines.seek(max(0, output.stat().st_size - 1000))
            return f'"number": {events - 1},'.encode() in lines.read()

    wait_until(is_listening, "the listener")
    start = time.perf_counter()
    fire("bench/timed", events)
    while not has_last():
        if time.perf_counter() > start + 600:
            raise TimeoutError("the last event never came")
        time.sleep(0.005)
    elapsed = time.perf_counter() - start
    listener.kill()
    timed = (line.split("\t") for line in output.read_text().splitlines())
    numbers = [json.loads(data)["number"] for tag, data in timed if tag == "bench/timed"]
    if numbers != list(range(events)):
        raise RuntimeError(f"of {events} events, {len(numbers)} came, or not in order")
    return 1e6 * elapsed / events


def rate_of(figure: Figure) -> Figure:
    return Figure([1e6 / each for each in figure.samples], "/s")


def run(bench: Bench) -> None:
    bench.heading("The event bus, from one sender to salt-run state.event")
    ours = measure(bench.bin_dir, own_sender, bench.size(200_000, 500), bench.runs)
    theirs = None
    if bench.salt:
        theirs = measure(bench.salt, salt_sender, bench.size(20_000, 500), min(bench.runs, 3))
    bench.report("Time for an event", ours, ("Salt", theirs), at_least=20)
    bench.report("Events", rate_of(ours), ("Salt", theirs and rate_of(theirs)))
