"""Other releases: their stores, and their protocol."""

import contextlib
import json
import shutil
import socket
import sqlite3
import tarfile
from types import SimpleNamespace

import pytest

from harness import until, wire
from harness.fleet import RET_PORT
from harness.peers import Exchange
from make_stores import MASTER, STORES
from tree.support import wait_for_result

ARCHIVES = sorted(STORES.glob("*.tar.xz"))
PKI, CACHE = "etc/salt/pki/{}", "var/cache/salt/{}"


def unpack(fleet, archive):
    """A top and its agent, not yet started."""
    folder = fleet.folder / "unpacked"
    with tarfile.open(archive) as members:
        members.extractall(folder)
    facts = json.loads((folder / "facts.json").read_text())
    top = fleet.master("top", start=False, **MASTER)
    agent = fleet.agent("web1", top, start=False)
    for node in (top, agent):
        shutil.copytree(folder / node.kind, node.folder, dirs_exist_ok=True)
    pins = agent.pki / "mangrove-parents"
    pins.write_text(pins.read_text().replace(facts["address"], top.address))
    return SimpleNamespace(top=top, agent=agent, **facts)


@pytest.mark.parametrize("archive", ARCHIVES, ids=lambda path: path.name)
def test_a_releases_stores_open(fleet, archive):
    old = unpack(fleet, archive)
    top, agent = old.top, old.agent
    top.start()
    assert top.lookup(old.done) == {"web1": "done"}
    assert top.lookup(old.late) == {}
    assert top.request("match", tgt="role:front", tgt_type="grain")[0]["names"] == ["web1"]
    assert top.runner("mine.get", "*", "note") == {"web1": "mined"}
    assert top.request("report", tgt="web1")[1]["status"] == "changed"
    assert agent.call("key.finger_master") == top.request("keys")[0]["local"]

    agent.start()
    wait_for_result(top, old.late, {"web1": "late"})
    assert top.returns("web1", "mine.get", "web1", "note") == {"web1": {"web1": "mined"}}


def contents(node):
    """All but what SQLite and the lock leave beside the stores."""
    files = [path for top in ("etc", "var/cache") for path in (node.folder / top).rglob("*")]
    passing = (".lock", ".db-shm", ".db-wal")
    return {p: p.read_bytes() for p in files if p.is_file() and p.suffix not in passing}


def make_newer(path):
    if path.suffix == ".db":
        with contextlib.closing(sqlite3.connect(path)) as store:
            store.execute("PRAGMA user_version = 99")
    elif path.suffix == ".key":
        path.write_bytes(wire.pack(99) + path.read_bytes()[1:])
    else:
        path.write_text("99\n")


@pytest.mark.parametrize(
    ("kind", "file"),
    [
        *((kind, f"{at}/mangrove-format") for kind in ("master", "minion") for at in (PKI, CACHE)),
        ("master", f"{PKI}/mangrove-roster.db"),
        ("master", f"{CACHE}/mangrove-jobs.db"),
        ("master", f"{CACHE}/mangrove-reports.db"),
        ("master", f"{PKI}/mangrove.key"),
        ("minion", f"{PKI}/mangrove.key"),
    ],
)
def test_a_newer_format_is_refused_untouched(fleet, kind, file):
    old = unpack(fleet, ARCHIVES[0])
    node = old.top if kind == "master" else old.agent
    path = node.folder / file.format(kind)
    assert path.exists()
    make_newer(path)
    before = contents(node)
    result = node.run(f"salt-{kind}")
    assert result.code != 0
    assert str(path.parent) in result.stderr
    assert ("from a newer release" if path.suffix == ".key" else "version 99, and") in result.stderr
    after = contents(node)
    assert after[path] == before[path]
    assert after == before or path.name != "mangrove-format"


def test_a_newer_mine_is_refused_when_it_is_first_needed(fleet):
    top = unpack(fleet, ARCHIVES[0]).top
    path = top.folder / CACHE.format("master") / "mangrove-mine.db"
    make_newer(path)
    before = path.read_bytes()
    top.start()
    assert "version 99" in top.run("salt-run", "mine.get", "*", "note").text
    top.stop()
    assert path.read_bytes() == before


def test_commands_and_restores_refuse_a_newer_format_too(fleet):
    top = fleet.master("top")
    top.run("mangrove backup", backup := fleet.folder / "backup").check()
    top.stop()
    make_newer(backup / "pki/mangrove-format")
    before = contents(top)
    assert "version 99" in top.run("mangrove restore", backup).stderr
    assert contents(top) == before
    make_newer(top.pki / "mangrove-format")
    assert "version 99" in top.run("salt-key", "-L").stderr


def read_frame(connection):
    with connection.makefile("rb", buffering=0) as stream:
        return stream.read(int.from_bytes(stream.read(2), "big"))


def test_a_child_of_a_newer_parent_tells_its_log_and_the_parent(fleet):
    address = fleet.new_address()
    with socket.create_server((address, RET_PORT)) as listener:
        agent = fleet.agent("web1", address)
        listener.settimeout(60)
        with listener.accept()[0] as connection:
            Exchange(connection).send(wire.Message("CHALLENGE", 2, 3, wire.nonce()))
            assert read_frame(connection) == wire.pack(wire.NUMBERS["ENROL"], wire.PROTOCOL)
        agent.wait_for_log("speaks protocol versions 2 to 3, and this release speaks 1")


def test_a_parent_warns_once_of_children_of_another_version(fleet):
    top = fleet.master("top")
    for rest in ((), (b"fields", b"that version 1 lacks")):
        with socket.create_connection((top.address, RET_PORT)) as connection:
            Exchange(connection).receive()
            request = wire.pack(wire.NUMBERS["ENROL"], 2, *rest)
            connection.sendall(len(request).to_bytes(2, "big") + request)
            assert connection.recv(1) == b""
    warning = (
        r"refused an enrolment from 127\S+: it speaks protocol version 2, and this .* speaks 1"
    )
    assert len(until(lambda: top.log_lines(warning))) == 1
    assert top.request("keys")[0]["keys"] == []
