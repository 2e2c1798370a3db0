"""Running programs, looking at processes, and waiting for conditions."""

import json
import os
import subprocess
import time
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any, TypeVar

REPO = Path(__file__).resolve().parents[2]
BIN = Path(os.environ.get("MANGROVE_BIN", REPO / "build/bin")).resolve()
PATIENCE_S = 60.0  # Only a failing test waits this long.

T = TypeVar("T")


def until(condition: Callable[[], T | None], what: str = "", seconds: float = PATIENCE_S) -> T:
    """Polls until `condition` gives something true, and returns that."""
    deadline, pause = time.monotonic() + seconds, 0.005
    while not (value := condition()):
        if time.monotonic() > deadline:
            raise TimeoutError(f"waited {seconds:g} s for {what or 'a condition'}; last: {value!r}")
        time.sleep(pause)
        pause = min(pause * 1.5, 0.2)
    return value


@dataclass(frozen=True)
class Result:
    code: int
    stdout: str
    stderr: str

    @property
    def text(self) -> str:
        return self.stdout + self.stderr

    @property
    def json(self) -> Any:
        try:
            return json.loads(self.stdout)
        except ValueError:
            raise AssertionError(f"the output is not JSON: {self}") from None

    def check(self) -> "Result":
        """Returns this result, unless the program failed."""
        if self.code != 0:
            raise AssertionError(f"the command failed: {self}")
        return self


def run(
    *argv: str | Path,
    stdin: str = "",
    env: Mapping[str, str] | None = None,
    seconds: float = 2 * PATIENCE_S,
) -> Result:
    """Runs a program to its end, with `env` added to the environment."""
    done = subprocess.run(
        argv,
        input=stdin.encode(),
        env={**os.environ, **(env or {})},
        capture_output=True,
        timeout=seconds,
        check=False,
    )
    stdout, stderr = (raw.decode(errors="surrogateescape") for raw in (done.stdout, done.stderr))
    return Result(done.returncode, stdout, stderr)


def process_status(pid: int) -> dict[str, str]:
    """The fields of /proc/PID/status; none if the process is gone."""
    try:
        lines = Path(f"/proc/{pid}/status").read_text(errors="replace").splitlines()
    except (FileNotFoundError, ProcessLookupError):
        return {}
    return {name: value.strip() for name, _, value in (line.partition(":") for line in lines)}


def is_running(pid: int) -> bool:
    """A zombie is not."""
    return process_status(pid).get("State", "Z")[0] not in "ZX"
