"""Bad frames and floods from mock peers, which must cost only that peer its link."""

import contextlib
import os
import socket
import threading
import time

import pytest
import zstandard

from harness import until, wire
from harness.fleet import PUBLISH_PORT, RET_PORT
from harness.peers import COMPRESSED
from harness.programs import PATIENCE_S
from harness.wire import Identity, Message, Note
from peer_steps import (
    Effects,
    names,
    outcome,
    peak_mib,
    publish,
    run_own_job,
    serves,
    stats,
    wait_for_roster,
)

MIB = 1 << 20
FRAME_MAX_BYTES = MIB + (260 << 10)


@pytest.fixture
def top(fleet):
    """A master with a real agent, which must keep its one link and still answer in the end."""
    # So that the peak of memory is the daemon's own, and not what ASan holds back.
    fleet.env["ASAN_OPTIONS"] = os.environ["ASAN_OPTIONS"] + ":quarantine_size_mb=16"
    top = fleet.master("top", log_level="info")
    agent = fleet.agent("bystander", top)
    wait_for_roster(top, agent)
    assert serves(top, agent)
    yield top
    assert serves(top, agent)
    assert not top.log_lines("bystander left")


FROM_ANY = {"PING", "PONG"}
FROM_AGENT = FROM_ANY | {"CARD", "ASK", "FETCH", "DOUBT", "ANSWER", "CLAIM", "RUNNING", "RESULT"}
FROM_AGENT |= {"PART", "UNSTARTED", "INTERRUPTED", "OUTPUT", "LAST_RUN", "RETURN", "TELL"}
FROM_RELAY = FROM_AGENT | {"NODE", "SYNCED", "RULING"}


@pytest.mark.parametrize(
    ("suffix", "joined", "allowed"),
    [("", True, FROM_AGENT), ("/", True, FROM_RELAY), ("", False, {"HELLO"})],
    ids=["agent", "relay", "joining"],
)
def test_every_type_from_every_role(top, peers, suffix, joined, allowed):
    """Each goes without its fields, so a type that is allowed is refused for that instead."""
    children = {name: peers.child(name + suffix, top) for name in wire.FIELDS if name != "SYNCED"}
    for name, child in children.items():
        assert child.enrol() == wire.ACCEPTED
        child.connect().send(*[child.hello()] * joined, wire.pack(wire.NUMBERS[name]))
    for name, child in children.items():
        child.link.wait_closed()
        reason = f"a malformed {name} message" if name in allowed else f"a {name} message that is"
        assert top.log_lines(f"refused {reason}")


def test_only_a_relay_reports_nodes_and_says_synced_once(top, peers):
    update, synced = wire.node(b"web", Identity().key), Message("SYNCED")
    for name, message in (("a", update), ("b", synced)):
        (link := peers.child(name, top).join()).send(message)
        link.wait_closed()
        assert top.log_lines(f"refused a {message.type} message that is not allowed .* from {name}")
    assert names(top, "web") == []
    (link := peers.child("eu/", top).join()).send(update, synced)
    link.sync()
    assert names(top, "web") == ["web"]
    link.send(synced)  # Each costs a walk of the relay's whole subtree.
    link.wait_closed()


BAD_FRAMES = {
    "no known type": lambda link: link.send(wire.pack(99)),
    "malformed PING": lambda link: link.send(wire.pack(wire.NUMBERS["PING"]), b"\xdd" * 5),
    "malformed PONG": lambda link: link.send(Message("PONG", -1)),
    "malformed frame": lambda link: link.send_parts([b"\0"]),
    "more than was sent": lambda link: link.send_parts([b"\0" + b"\x7f" * 8]),
    "several parts": lambda link: link.send_parts([bytes(9), b""]),
    "connection closed": lambda link: link.send(bytes(FRAME_MAX_BYTES)),
}


def test_a_bad_frame_costs_a_child_its_link(top, peers):
    bomb = zstandard.ZstdCompressor(1).compress(bytes(64 * MIB))
    offences = BAD_FRAMES | {
        "flood of messages": lambda link: link.send(bytes(Message("PONG", 0)) * 60_000),
        "too large": lambda link: link.send(bomb, flags=COMPRESSED),
    }
    children = {}
    for number, (reason, offend) in enumerate(offences.items()):
        children[reason] = child = peers.child(f"c{number}" + "/" * (reason == "too large"), top)
        child.join().sync()
        offend(child.link)
    for number, (reason, child) in enumerate(children.items()):
        child.link.wait_closed()
        top.wait_for_log(f"c{number} left: .*{reason}")


def test_a_bad_frame_costs_a_parent_its_link(top, fleet, peers):
    parent = peers.parent()
    agent = fleet.agent("web", parent.address, top)
    offences = BAD_FRAMES | {
        "SYNCED message that is not allowed": lambda link: link.send(Message("SYNCED")),
        "list of its ancestors": lambda link: link.send(wire.ancestors([bytes(128)])),
    }
    link = parent.link(agent)
    for reason, offend in offences.items():
        link.sync()
        offend(link)
        link = parent.link(agent, after=link)
        assert agent.log_lines(f"lost the link to {parent.address}.*{reason}")
    assert serves(top, agent)
    assert not top.log_lines("web left")


def test_hostile_values_spoil_no_other_result(top, peers):
    template = "{{ 6 * 7 }} $(id)"
    values = {
        "empty": b"",
        "huge": b"\xdd\xff\xff\xff\xff",
        "deep": b"\x91" * 100_000 + b"\0",
        "trailing": wire.pack(1, 2),
        "text": wire.pack(template),
    }
    children = [peers.child(name, top) for name in values]
    for child in children:
        child.join().sync()
    jid = publish(top, "*", "test.ping")
    for child, value in zip(children, values.values(), strict=True):
        answer = Note(wire.jid_of(child.link.expect("JOB")), data=value)
        child.link.send(child.note("ANSWER", answer))
    outcome(top, jid)
    returns = top.lookup(jid)
    assert returns.pop("bystander") is True
    assert returns.pop("text") == template
    assert [type(returns[name]) for name in values if name != "text"] == [str] * 4  # The errors.


def test_a_child_that_gives_no_credit_holds_little_and_loses_its_link(top, peers):
    miser, honest = peers.child("mock-1", top), peers.child("mock-2", top)
    miser.join().sync()
    miser.link.gives_credit = False
    honest.join()
    for number in range(12):
        publish(top, "mock-*", "cmd.run", f"{number:1040000}", timeout_ms=300)
        honest.link.expect("JOB", lambda job, n=number: f"{n:9}".encode() in job.body)
    assert len(miser.link.received("JOB")) <= 3
    assert 4 * MIB < stats(top)["queued_bytes"] < 12 * MIB
    miser.link.send(bytes(Message("PING", 1 << 59, 0, 0, 0)) * 30_000)
    top.wait_for_log("mock-1 left: the link's queue is full")
    honest.link.sync()


def test_heartbeats_do_not_keep_a_link_that_gives_no_credit(fleet, peers):
    top = fleet.master("top", log_level="info", heartbeat_interval=2)
    miser = peers.child("miser", top)
    miser.join().sync()
    miser.link.gives_credit = False
    for number in range(4):
        publish(top, "miser", "cmd.run", f"{number:1040000}", timeout_ms=300)
    ping = Message("PING", 1, 0, 0, 0)
    until(lambda: miser.link.send(ping) or top.log_lines("miser left: the link went silent"))
    assert stats(top)["queued_bytes"] == 0


def test_a_parent_that_floods_and_gives_no_credit_loses_its_link(top, fleet, peers):
    parent = peers.parent()
    parent.welcomes = False
    agent = fleet.agent("web", parent.address, top)
    (link := parent.link(agent)).gives_credit = False
    parent.welcomes, before = True, peak_mib(agent)
    link.send(Message("WELCOME", 300_000), wire.ancestors([]))
    job = parent.identity.job(1, "test.echo", "x" * 1_000_000, pure=True)
    for _ in range(3):
        link.send(job)
    pings = bytes(Message("PING", 1 << 59, 0, 0, 0)) * 10_000
    until(lambda: link.send(pings) or agent.log_lines("queue is full"))
    parent.link(agent, after=link).sync()
    assert peak_mib(agent) - before < 100
    assert serves(top, agent)


@pytest.mark.parametrize("joined", [True, False], ids=["joined", "first message"])
def test_an_endless_message_from_a_child_is_cut_short(top, peers, joined):
    child, before = peers.child("web", top), peak_mib(top)
    child.join().sync()
    link = child.link if joined else child.connect()
    link.send_parts([bytes(MIB)] * 1024)
    link.wait_closed()
    assert peak_mib(top) - before < 400
    assert not joined or top.log_lines("refused more bytes than its credit allows from web")


def test_zeromq_heartbeats_from_a_busy_child_cannot_abort_the_master(top, peers):
    """libzmq asserts if it reads one from a connection that was reset while its queue was full."""
    slow_frame = zstandard.ZstdCompressor(1).compress(bytes(Message("PONG", 0)) * 250_000)
    for number in range(3):
        link = peers.child(f"r{number}/", top).join(heartbeat_ivl=1, heartbeat_timeout=60_000)
        link.sync()
        for _ in range(10):
            link.send(slow_frame, flags=COMPRESSED)
        for _ in range(100):
            link.send()
            time.sleep(0.001)  # Puts heartbeats between the frames.
        link.close()
        until(lambda: top.check_alive() or stats(top)["links"] == 1)


def carry(source, sink, limit):
    with contextlib.suppress(OSError):
        while limit > 0 and (data := source.recv(1 << 16)):
            sink.sendall(data)
            limit -= len(data)


@pytest.mark.parametrize("joined", [True, False], ids=["joined", "first message"])
def test_an_endless_message_from_a_parent_is_cut_short(fleet, peers, joined):
    """ZeroMQ sends only whole messages, so a proxy keeps back the end of this one."""
    parent = peers.parent()
    parent.welcomes = joined
    with socket.create_server((parent.address, 0)) as proxy:
        proxy.settimeout(PATIENCE_S)
        parent.link_port = proxy.getsockname()[1]
        agent = fleet.agent("web", parent.address)
        below = proxy.accept()[0]
    parent.link_port = PUBLISH_PORT
    with below, socket.create_connection((parent.address, PUBLISH_PORT)) as above:
        for ends in ((below, above), (above, below)):
            threading.Thread(target=carry, args=(*ends, 8 * MIB), daemon=True).start()
        link = parent.link(agent)
        parent.welcomes = True
        link.send_parts([bytes(MIB)] * 16)
        parent.link(agent, after=link)
    assert agent.log_lines("it sent more than its credit allows")
    effects = Effects(fleet)
    run_own_job(parent, agent, 1, effects.command("honest"))
    assert effects.ran == ["honest"]


@pytest.mark.slow
def test_silent_and_babbling_connections_are_dropped(top, peers):
    def connect(port, data):
        connection = socket.create_connection((top.address, port), PATIENCE_S)
        connection.sendall(data)
        return connection

    child = peers.child("web", top)
    babble = [b"GET / HTTP/1.0\r\n\r\n", b"\0\1\xc1", b"\x10\0 and never the rest"]
    connections = [connect(RET_PORT, data) for data in (b"", *babble)]
    connections.append(connect(PUBLISH_PORT, b"\1\0\6\0hello"))  # ZMTP 1.0, which has no ZAP.
    child.join().sync()
    for connection in connections:
        with connection, contextlib.suppress(ConnectionResetError):
            while connection.recv(1024):
                pass


def test_connection_churn(top, peers):
    child, stranger = peers.child("web", top), peers.child("db", top)
    child.join().close()
    stranger.parent_lineage = child.parent_lineage
    descriptors = len(os.listdir(f"/proc/{top.pid}/fd"))
    for turn in range(15):
        links = [peer.connect() for peer in (child, stranger) * 5]
        for link in links:
            link.send(child.hello())
            link.send(child.identity.card(b"web", {"turn": turn}, turn + 1))
        for port in (PUBLISH_PORT, RET_PORT) * 5:
            with socket.create_connection((top.address, port)) as connection:
                connection.sendall(os.urandom(turn))
        assert links[turn % 10].admitted == (turn % 2 == 0)
        for link in links:
            link.close()
    until(lambda: stats(top)["links"] == 1)
    until(lambda: len(os.listdir(f"/proc/{top.pid}/fd")) <= descriptors)
    child.join().sync()
