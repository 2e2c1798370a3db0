"""What a service manager and an upgrade need of a daemon."""

import os
import shutil
import socket
import subprocess
import sys

import pytest

from harness import BIN
from harness.programs import PATIENCE_S


@pytest.mark.parametrize("abstract", [False, True])
def test_readiness_is_announced_and_jobs_cannot_repeat_it(fleet, abstract):
    top = fleet.master("top", start=False)
    agent = fleet.agent("web", top, start=False)
    path = top.folder / "notify"
    with socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM) as manager:
        manager.bind(f"\0{path}" if abstract else str(path))
        manager.settimeout(PATIENCE_S)
        for node in (top, agent):
            node.env = {**node.env, "NOTIFY_SOCKET": f"@{path}" if abstract else str(path)}
            node.start()
            assert manager.recv(64) == b"READY=1"
    top.wait_for(agent)
    assert top.returns("web", "cmd.run", "echo ${NOTIFY_SOCKET-unset}") == {"web": "unset"}


def test_workers_start_after_the_executable_is_replaced(fleet):
    top = fleet.master("top", start=False)
    agent = fleet.agent("web", top, start=False)
    top.configure(pillar_roots={"base": [top.folder / "pillar"]})
    top.write("pillar/top.sls", "base: {'*': [data]}")
    top.write("pillar/data.sls", "answer: {{ 6 * 7 }}")
    folder = top.folder / "bin"
    folder.mkdir()
    shutil.copy(BIN / "mangrove", folder)
    for node in (top, agent):
        os.symlink("mangrove", folder / f"salt-{node.kind}")
        node.bin_dir = folder
        node.start()
        node.bin_dir = BIN
    (folder / "mangrove").unlink()
    (folder / "mangrove").write_text("another version")
    top.wait_for(agent)
    assert top.returns("web", "cmd.run", "echo ran") == {"web": "ran"}
    assert top.returns("web", "pillar.items") == {"web": {"answer": 42}}


def test_a_live_salt_keeps_its_paths(fleet):
    top = fleet.master("top", start=False)
    script = top.write("salt-master", "print(flush=True); input()")
    pipe = subprocess.PIPE
    with subprocess.Popen([sys.executable, script], stdin=pipe, stdout=pipe) as salt:
        salt.stdout.readline()
        pid_file = top.write("var/run/salt-master.pid", str(salt.pid))
        refusal = top.run("salt-master")
        assert refusal.code == 1
        assert "Salt is running" in refusal.stderr
        assert pid_file.read_text() == str(salt.pid)
        salt.communicate(b"\n")
    top.start()
