"""Timing whole commands, reading processes' costs, and printing figures beside their peers."""

import contextlib
import ctypes
import json
import math
import os
import signal
import statistics
import subprocess
import tempfile
import time
from collections.abc import Callable, Iterable
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from harness import Fleet, Node

Check = Callable[[str], bool]


@dataclass
class Figure:
    samples: list[float]
    unit: str

    @property
    def median(self) -> float:
        return statistics.median(self.samples)

    def __str__(self) -> str:
        def shown(number: float) -> str:
            return f"{number:,.0f}" if number >= 100 else f"{number:.3g}"

        text = f"{shown(self.median)} {self.unit}"
        if len(self.samples) > 1:
            text += f" ({shown(min(self.samples))}-{shown(max(self.samples))})"
        return text


@dataclass
class Bench:
    """The settings of one run, and its report."""

    bin_dir: Path
    salt: Path | None
    runs: int
    tiny: bool
    largest: int
    missed: list[str] = field(default_factory=list)

    def size(self, full: int, tiny: int) -> int:
        return tiny if self.tiny else full

    def peer_program(self, name: str) -> Path:
        return self.bin_dir.parent / "bench" / name

    def heading(self, text: str) -> None:
        print(f"\n{text}", flush=True)

    def report(
        self,
        work: str,
        ours: Figure,
        peer: tuple[str, Figure | None] = ("", None),
        *,
        at_least: float | None = None,
        at_most: float | None = None,
    ) -> None:
        """`at_least` is a target for the peer's figure over ours, `at_most` for ours over it."""
        line = f"  {work:46}{ours!s:28}"
        name, theirs = peer
        if theirs:
            over, under = (theirs, ours) if at_least else (ours, theirs)
            ratio = over.median / under.median if under.median else math.inf
            line += f"{name}: {theirs}; ratio {ratio:.3g}"
            if at_least or at_most:
                met = ratio >= at_least if at_least else ratio <= (at_most or 0)
                line += f", target {'>=' if at_least else '<='} {at_least or at_most:g}"
                line += "" if self.tiny else ": met" if met else ": MISSED"
                self.missed += [] if met or self.tiny else [work]
        print(line.rstrip(), flush=True)


def run_once(argv: Iterable[str | Path], check: Check) -> float:
    """Milliseconds for the whole command. Its output goes to a file, and is checked afterwards."""
    words = [str(word) for word in argv]
    with tempfile.TemporaryFile() as output:
        redirect = [(os.POSIX_SPAWN_DUP2, output.fileno(), 1)]
        environment = dict(os.environ)
        start = time.perf_counter()
        _, status = os.waitpid(
            os.posix_spawn(words[0], words, environment, file_actions=redirect), 0
        )
        elapsed = time.perf_counter() - start
        output.seek(0)
        text = output.read().decode()
    if status != 0 or not check(text):
        raise RuntimeError(f"wrong answer from {' '.join(words)}: {text[:500]}")
    return 1000 * elapsed


def timed(argv: Iterable[str | Path], check: Check, runs: int) -> Figure:
    """The first run warms the caches, and is not counted."""
    return Figure([run_once(argv, check) for _ in range(runs + 1)][1:], "ms")


def salt_argv(master: Node, *args: str) -> list[str]:
    return master.argv("salt", "--out=json", "--static", "-t", "120", *args)


def all_return(count: int, value: Any = True) -> Check:
    def check(text: str) -> bool:
        returns = json.loads(text)
        return len(returns) == count and all(each == value for each in returns.values())

    return check


def wait_until(condition: Callable[[], Any], what: str, seconds: float = 1800) -> None:
    deadline = time.monotonic() + seconds
    while not condition():
        if time.monotonic() > deadline:
            raise TimeoutError(f"gave up waiting for {what}")
        time.sleep(0.25)


def wait_for_agents(top: Node, count: int) -> None:
    wait_until(lambda: top.request("topology")[0]["agents_up"] == count, f"{count} agents")


def cpu_ms(pid: int) -> float:
    """Unlike the threads' files in /proc, the process's clock includes those that have ended."""
    clock = ctypes.c_int()
    if code := ctypes.CDLL(None).clock_getcpuclockid(pid, ctypes.byref(clock)):
        raise OSError(code, os.strerror(code))
    return 1000 * time.clock_gettime(clock.value)


def wait_until_idle(*pids: int) -> None:
    """Until these have finished with whatever setting up left them to do."""

    def idle() -> bool:
        before = sum(map(cpu_ms, pids))
        time.sleep(0.25)
        return sum(map(cpu_ms, pids)) - before < 25

    wait_until(idle, "the daemons to settle")


def memory_mib(leader: int, measure: str) -> float:
    """The Rss or Pss of a whole process group."""
    total = 0
    for folder in Path("/proc").glob("[0-9]*"):
        with contextlib.suppress(OSError, IndexError):
            if os.getpgid(int(folder.name)) == leader:
                rollup = (folder / "smaps_rollup").read_text()
                total += int(rollup.split(f"\n{measure}:")[1].split()[0])
    return total / 1024


class Testbed(Fleet):
    """A fleet that also runs other programs, and kills them with their children at its end."""

    def __init__(self, bin_dir: Path, **defaults: Any) -> None:
        super().__init__(bin_dir, **defaults)
        self._spawned: list[subprocess.Popen[str]] = []

    def __enter__(self) -> "Testbed":
        return self

    def __exit__(self, *_: object) -> None:
        self.kill_spawned()
        super().__exit__()

    def spawn(self, *argv: object, talks: bool = False) -> "subprocess.Popen[str]":
        channel = subprocess.PIPE if talks else subprocess.DEVNULL
        process = subprocess.Popen(
            [str(word) for word in argv],
            stdin=channel,
            stdout=channel,
            stderr=subprocess.DEVNULL,
            text=True,
            start_new_session=True,
        )
        self._spawned.append(process)
        return process

    def spawn_swarm(self, parent: Node, agents: int, *options: object) -> None:
        place = f"{parent.address}:{parent.settings['ret_port']}"
        names = ("--prefix", f"{parent.name}-")
        self.spawn(
            self.bin_dir / "mangrove-swarm", "--master", place, "--agents", agents, *names, *options
        )

    def kill_spawned(self) -> None:
        for process in self._spawned:
            with contextlib.suppress(ProcessLookupError):
                os.killpg(process.pid, signal.SIGKILL)
        while self._spawned:
            self._spawned.pop().wait()
