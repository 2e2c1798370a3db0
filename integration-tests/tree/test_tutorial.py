"""The tutorial and the demo do what they say."""

import contextlib
import os
import pty
import re
import subprocess
from pathlib import Path

import pytest

from harness import BIN, REPO, run, until

STEP = re.compile(r"```sh\n(.*?)```\n(?:\n```text\n(.*?)```)?", re.DOTALL)


def wait_for_output(commands, expected, env):
    def output():
        return run("bash", "-ec", commands, env=env).stdout

    try:
        until(lambda: output() == expected)
    except TimeoutError:
        assert output() == expected, commands


@pytest.mark.sandboxed
def test_tutorial(fleet):
    """Each `sh` block must succeed, or come to print the `text` block that follows it."""
    env = {**fleet.env, "PATH": f"{BIN}:{os.environ['PATH']}", "HOME": str(fleet.folder)}
    steps = STEP.findall((REPO / "docs/tutorial.md").read_text())
    assert len(steps) > 10
    for commands, expected in steps:
        if expected:
            wait_for_output(commands, expected, env)
        else:
            run("bash", "-ec", commands, env=env).check()


def check_demo(output):
    assert len(re.findall(r"^\S+: True\r?$", output, re.MULTILINE)) == 10
    assert "us-b-web1 is a web server. Ask ops-us@example.test." in output
    assert re.search(r"us-b.*full", output)
    assert not Path(re.search(r"/tmp/mangrove-demo-\w+", output)[0]).exists()


def test_demo():
    check_demo(run(REPO / "scripts/demo", env={"MANGROVE_BIN": str(BIN)}).check().stdout)


def test_demo_leaves_a_terminal_in_a_shell():
    ours, theirs = pty.openpty()
    demo = subprocess.Popen(
        ["setsid", "--ctty", "--wait", REPO / "scripts/demo"],
        env={**os.environ, "MANGROVE_BIN": str(BIN), "NO_COLOR": "1"},
        stdin=theirs,
        stdout=theirs,
        stderr=theirs,
    )
    os.close(theirs)
    os.write(ours, b"salt eu-db1 cmd.run 'echo $((6 * 7))' --out=txt; exit\n")
    output = b""
    with open(ours, "rb", buffering=0) as terminal, contextlib.suppress(OSError):
        while chunk := terminal.read(4096):  # The end of a terminal's output is an error.
            output += chunk
    assert demo.wait(60) == 0
    check_demo(output.decode())
    assert "eu-db1: 42" in output.decode()
