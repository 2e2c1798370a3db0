"""Shapes of fleets, questions to masters, and jobs whose runs can be counted."""

import os
import subprocess
import tempfile
from pathlib import Path

import pytest

from harness import until


class Effect:
    """Shell commands that leave a mark for each run."""

    def __init__(self, fleet):
        self.folder = Path(tempfile.mkdtemp(dir=fleet.folder))
        self.command = f"echo x >>{self.folder}/marks"
        # This one goes on until it is released.
        self.held_command = (
            f"{self.command}; until [ -e {self.folder}/gate ]; do sleep 0.2; done;"
            f" echo x >>{self.folder}/ends; echo finished"
        )

    def _count(self, name):
        path = self.folder / name
        return path.read_text().count("x") if path.exists() else 0

    @property
    def runs(self):
        return self._count("marks")

    def wait_for_runs(self, count=1):
        until(lambda: self.runs >= count, f"{count} runs to start")

    def release(self):
        """Lets the held runs end, and waits for those that have started."""
        started = self.runs
        (self.folder / "gate").touch()
        until(lambda: self._count("ends") >= started, "the held runs to end")


def chain(fleet, **agent_settings):
    """Starts top > relay > web1."""
    top = fleet.master("top")
    relay = fleet.master("relay", top)
    agent = fleet.agent("web1", relay, **agent_settings)
    top.wait_for(agent)
    return top, relay, agent


def routes(master, address):
    """The routes to the node that holds an address, by path."""
    nodes = master.request("node", address=address)
    return {route["path"]: route for route in nodes[0]["routes"]} if nodes else {}


def paths_up(master, address):
    return {path for path, route in routes(master, address).items() if route["up"]}


def wait_for_paths(master, address, *paths):
    """Waits until just these paths to a node are up."""
    until(lambda: paths_up(master, address) == set(paths), f"paths {paths} to {address}")


def path_in_use(master, address):
    [path] = [path for path, route in routes(master, address).items() if route["in_use"]]
    return path


def keys(master, state):
    """The names of a master's children whose keys are in a state."""
    return {key["name"] for key in master.request("keys")[0]["keys"] if key["state"] == state}


def wait_for_keys(master, state, *names):
    until(lambda: keys(master, state) >= set(names), f"{state} keys {names} at {master}")


def fingerprint(master):
    return master.request("keys")[0]["local"]


def wait_for_result(master, jid, expected):
    until(lambda: master.lookup(jid) == expected, f"job {jid} to give {expected}")


def silence(master, jid, name):
    """Why a job has no result from an agent."""
    return master.runner("jobs.list_job", jid).get("Unreturned", {}).get(name, "")


def in_background(master, *args):
    """Starts a `salt` command whose results stream, a line each."""
    argv = master.argv("salt", "--out=txt", *args)
    return subprocess.Popen(argv, stdin=subprocess.DEVNULL, stdout=subprocess.PIPE, text=True)


def files_holding(folder, text):
    files = [path for path in folder.rglob("*") if path.is_file()]
    return [path for path in files if text.encode() in path.read_bytes()]


def set_clock(node, offset_s, rate=1):
    """Shifts the node's wall clock, at once if it is running. `rate` shortens its sleeps."""
    libraries = list(Path("/usr/lib").glob("*/faketime/libfaketimeMT.so.1"))
    if not libraries:
        pytest.skip("libfaketime is not installed")
    node.write("clock.new", f"{offset_s:+d} x{rate}\n" if rate > 1 else f"{offset_s:+d}\n").rename(
        node.folder / "clock"
    )
    node.env |= {
        "LD_PRELOAD": str(libraries[0]),
        "FAKETIME_TIMESTAMP_FILE": str(node.folder / "clock"),
        "FAKETIME_NO_CACHE": "1",
        "FAKETIME_DISABLE_SHM": "1",
        # ASan's allocator would read the clock under its lock, and libfaketime allocates.
        "ASAN_OPTIONS": os.environ["ASAN_OPTIONS"] + ":allocator_release_to_os_interval_ms=-1",
        "FAKETIME_DONT_FAKE_MONOTONIC": "1",
    }
