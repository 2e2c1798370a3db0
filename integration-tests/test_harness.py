"""The harness keeps tests apart from each other, and from the machine."""

import os
import socket
from pathlib import Path

import pytest

from conftest import SANDBOX, why_no_sandbox
from harness import Fleet, run


def test_fleets_get_different_addresses(fleet):
    with Fleet() as other:
        assert fleet.new_address() != other.new_address()


@pytest.mark.sandboxed
def test_sandbox_has_its_own_network_and_processes():
    assert "lo" in [name for _, name in socket.if_nameindex()]
    assert run("ip", "route").check().stdout == ""
    assert os.getppid() == 1


def test_sandbox_keeps_its_writes():
    if reason := why_no_sandbox():
        pytest.skip(reason)
    path = Path(f"/etc/mangrove-test-{os.getpid()}")
    assert run(SANDBOX, "sh", "-c", f"echo kept >{path}; cat {path}").check().stdout == "kept\n"
    assert not path.exists()
