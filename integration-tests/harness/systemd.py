"""A real systemd, in namespaces and a control group of its own. For sandboxed tests only."""

import os
import signal
import subprocess
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from harness.programs import REPO, run, until

BOOT = REPO / "integration-tests/harness/boot-systemd"


def _control_group_root() -> str:
    return run("findmnt", "-nt", "cgroup2", "-o", "TARGET").stdout.partition("\n")[0]


def can_boot_systemd() -> bool:
    return os.access(_control_group_root(), os.W_OK) and Path("/lib/systemd/systemd").exists()


@contextmanager
def booted_systemd() -> Iterator[list[str]]:
    """Gives the words that go before a command to run it beside that systemd."""
    group = run("mktemp", "-d", f"{_control_group_root()}/mangrove-XXXXXX").check().stdout.strip()
    for folder in ("/run", "/etc/systemd/system"):
        run("mount", "-t", "tmpfs", "-o", "mode=755", "tmpfs", folder).check()
    boot = f"""echo $$ >{group}/cgroup.procs
        exec unshare --cgroup --pid --mount --fork --kill-child --mount-proc {BOOT}"""
    parent = subprocess.Popen(["sh", "-c", boot])
    children = Path(f"/proc/{parent.pid}/task/{parent.pid}/children")
    try:
        enter = ["nsenter", "--pid", "--mount", "-t", until(children.read_text).strip()]
        until(
            lambda: run(*enter, "systemctl", "is-system-running").stdout == "running\n", "systemd"
        )
        yield enter
    finally:
        for pid in children.read_text().split():
            os.kill(int(pid), signal.SIGKILL)
        parent.wait()
        run("find", group, "-depth", "-type", "d", "-delete").check()
