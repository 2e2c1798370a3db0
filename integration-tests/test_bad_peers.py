"""Real daemons against mock peers that lie. Each test also shows the honest case at work."""

import os
import socket

import pytest

from harness import until, wire
from harness.fleet import RET_PORT
from harness.peers import Exchange
from harness.wire import Identity, Message, Note
from peer_steps import (
    Effects,
    change_key,
    fingerprint,
    names,
    outcome,
    publish,
    run_own_job,
    stats,
    wait_for_roster,
)

MIB = 1 << 20
BAD_NAMES = [b"a/b", b"/a", b"../a", b"..", b".", b"../", b"a//", b"a\0b", b"a\nb", b"\x1b[2J"]
BAD_NAMES += [b"a\x7f", "a\x9b".encode(), b"\xff", b"a" * 256]


@pytest.fixture
def effects(fleet):
    return Effects(fleet)


# Jobs, through a relay that the agents do not trust


class Carried:
    """A top, a mock relay, and an agent below it that trusts only the top."""

    def __init__(self, fleet, peers):
        self.fleet, self.effects = fleet, Effects(fleet)
        self.top = fleet.master("top", relay_scopes={"eu": ["eu-*"]})
        self.relay = peers.relay("eu", self.top)
        self.agent = self.add_agent("eu-1")

    def add_agent(self, name):
        agent = self.fleet.agent(name, self.relay.address, trusted_masters=[fingerprint(self.top)])
        wait_for_roster(self.top, agent)
        return agent

    @property
    def link(self):
        return self.relay.link(self.agent)

    def submit(self, word, **options):
        return publish(self.top, "eu-1", "cmd.run", self.effects.command(word), **options)

    def hold(self, *types):
        """Has the relay keep back these messages. Returns the list that they go into."""
        held = []

        def tamper(message):
            if message.type in types:
                held.append(message)
            return [] if message.type in types else [message]

        self.relay.tamper = tamper
        return held

    def release(self, message, jid):
        """Lets the genuine message through: its job runs, and no other has."""
        self.hold()
        self.link.send(message)
        outcome(self.top, jid)
        self.finish("wanted")

    def finish(self, *words):
        """Runs an honest job, and checks that nothing has run but `words` before it."""
        self.hold()
        outcome(self.top, self.submit("honest"))
        assert self.effects.ran == [*words, "honest"]


@pytest.fixture
def tree(fleet, peers):
    return Carried(fleet, peers)


def test_a_job_that_is_forged_or_altered_is_not_even_claimed(tree):
    held = tree.hold("JOB")
    jid = tree.submit("wanted")
    job = until(lambda: held)[0]
    issuer, number, _, window_ms, call = wire.unpack(job.body)
    altered = job.body.replace(b"wanted", b"forged")
    forgeries = [
        job.but(signature=b""),
        job.but(signature=bytes(64)),
        job.but(signature=tree.relay.identity.sign(wire.JOB, job.body)),
        job.but(body=altered),
        job.but(body=altered, signature=tree.relay.identity.sign(wire.JOB, altered)),
        job.but(body=wire.pack(issuer, number, True, window_ms, call)),
        job.but(body=wire.pack(issuer, number, False, window_ms + 1, call)),
        job.but(body=wire.pack(issuer, number + 1, False, window_ms, call)),
    ]
    tree.link.send(*forgeries)
    tree.link.sync()
    assert len(tree.agent.log_lines("refused a job whose signature")) == len(forgeries)
    assert not tree.link.received("CLAIM")
    assert not tree.link.received("ANSWER")

    tree.release(job, jid)


def test_a_forged_grant_starts_nothing(tree):
    held = tree.hold("GRANT")
    jid = tree.submit("wanted")
    grant = until(lambda: held)[0]
    note, key = Note(*wire.unpack(grant.body)), tree.relay.keys[b"eu-1"]
    forgeries = [
        grant.but(seal=b""),
        grant.but(seal=bytes(16)),
        grant.but(seal=bytes(40)),
        tree.relay.identity.seal(key, "GRANT", grant.issuer, b"eu-1", note),
        tree.relay.note(tree.agent, "GRANT", note),
        tree.link.expect("CLAIM").but(type="GRANT"),
    ]
    tree.link.send(*forgeries)
    tree.link.sync()
    assert len(tree.agent.log_lines("refused a GRANT")) == len(forgeries)
    assert not tree.link.received("RUNNING")

    tree.release(grant, jid)


def test_a_replayed_job_and_grant_run_nothing_even_after_a_restart(tree):
    outcome(tree.top, tree.submit("once"))
    until(lambda: any(message.type == "DONE" for message in tree.relay.seen))
    replay = [next(m for m in tree.relay.seen if m.type == name) for name in ("JOB", "GRANT")]
    tree.hold("DONE")  # Or the top would call off the new claim.

    def replay_on(link):
        link.sync()
        link.inbox.clear()
        link.send(*replay)
        link.expect("CLAIM")
        link.expect("UNSTARTED")
        assert not link.received("RUNNING")

    replay_on(link := tree.link)
    tree.agent.restart()
    replay_on(tree.relay.link(tree.agent, after=link))
    tree.finish("once")


def test_a_retargeted_job_runs_nothing(tree):
    other = tree.relay.link(victim := tree.add_agent("eu-2"))
    held = tree.hold("GRANT")
    jid = tree.submit("wanted")
    grant = until(lambda: held)[0]
    other.send(next(message for message in tree.relay.seen if message.type == "JOB"))
    other.send(grant, grant.but(address=b"eu-2"))
    victim.wait_for_log("refused a GRANT")
    until(lambda: any(m.type == "DONE" and m.address == b"eu-2" for m in tree.relay.seen))
    assert {message.address for message in held} == {b"eu-1"}
    assert not other.received("RUNNING")

    tree.hold()
    outcome(tree.top, jid)
    tree.finish("wanted")


def test_a_job_delayed_past_its_window_runs_nothing(tree):
    held = tree.hold("JOB")
    assert b"silent" in outcome(tree.top, tree.submit("late", timeout_ms=300))
    job = until(lambda: held)[0]
    tree.hold()
    tree.link.send(job)
    until(lambda: any(message.type == "DONE" for message in tree.relay.seen))
    assert "GRANT" not in [message.type for message in tree.relay.seen]
    tree.finish()


def test_a_grant_delayed_past_its_window_runs_nothing(fleet, peers, effects):
    parent = peers.parent()
    agent = fleet.agent("web", parent.address)
    link = parent.link(agent)
    job = parent.identity.job(1, "cmd.run", effects.command("late"), window_ms=200)

    def claim():
        link.send(job)
        return parent.expect(agent, "CLAIM", 1).number

    first = claim()
    until(lambda: claim() != first, "the first claim to lapse")
    link.send(parent.note(agent, "GRANT", Note(1, first)))
    assert parent.expect(agent, "UNSTARTED", 1).number == first
    run_own_job(parent, agent, 2, effects.command("honest"))
    assert effects.ran == ["honest"]


def test_an_untrusted_relay_can_neither_issue_jobs_nor_read_results(tree, fleet):
    relay, secret = tree.relay, "7061737377307264"
    trusting = fleet.agent("eu-2", relay.address)
    run_own_job(relay, trusting, 1, tree.effects.command("allowed"))
    tree.link.send(relay.identity.job(2, "cmd.run", tree.effects.command("refused")))
    tree.link.send(relay.identity.job(3, "grains.items", pure=True))
    for jid in (2, 3):
        assert b"trusted_masters" in relay.expect(tree.agent, "UNSTARTED", jid).data
    assert len(tree.agent.log_lines("refused job .* not in trusted_masters")) == 2

    def relay_sees_result_of(name):
        for size in (1, 200_000):  # In the RESULT, and in parts.
            path = tree.top.write("secret", secret + "x" * size)
            jid = publish(tree.top, name, "cmd.run", f"cat {path}")
            assert secret.encode() in outcome(tree.top, jid)
        return {message.type for message in relay.seen if secret.encode() in bytes(message)}

    assert relay_sees_result_of("eu-1") == set()
    assert relay_sees_result_of("eu-2") == {"RESULT", "PART"}
    tree.finish("allowed")


def test_a_job_succeeds_after_ten_thousand_bad_messages(tree):
    up, top_id = tree.relay.up, wire.id_of(tree.relay.up.parent_lineage)
    for link, node, name in ((up.link, tree.top, "RESULT"), (tree.link, tree.agent, "GRANT")):
        for _ in range(100):
            notes = ((os.urandom(n % 64), os.urandom(16 + 24 * (n % 2))) for n in range(100))
            link.send(*(Message(name, top_id, 0, b"eu-1", *note) for note in notes))
        link.sync()
        assert 0 < len(node.log_lines("refused")) < 2000
    assert stats(tree.top)["refused_messages"] == 10_000
    tree.finish()


# Keys


def test_a_parents_old_key_is_refused_once_its_rotation_was_seen(fleet, peers, effects):
    parent = peers.parent()
    old = parent.identity
    agent = fleet.agent("web", parent.address, master_finger=old.fingerprint)
    run_own_job(parent, agent, 1, effects.command("old"))
    parent.use(new := Identity(old))
    run_own_job(parent, agent, 2, effects.command("new"))

    for stolen in (old, Identity(old)):
        agent.stop()
        parent.use(stolen)
        refusals = len(agent.log_lines("has retired"))
        agent.start()
        until(lambda before=refusals: len(agent.log_lines("has retired")) > before)
        assert not parent.links
    parent.use(Identity())
    agent.wait_for_log("does not match master_finger")
    assert not parent.links
    parent.use(new)
    run_own_job(parent, agent, 3, effects.command("again"))
    assert effects.ran == ["old", "new", "again"]


def test_a_trusted_masters_old_key_is_refused_through_a_relay(fleet, peers):
    relay, old = peers.parent(), Identity()
    agent = fleet.agent("web", relay.address, trusted_masters=[old.fingerprint])
    link = relay.link(agent)

    def answers(top):
        link.inbox.clear()
        link.send(wire.ancestors([top.lineage]), top.job(1, "test.ping", pure=True))
        link.sync()
        return bool(link.received("ANSWER"))

    new = Identity(old)
    assert [answers(top) for top in (old, new, old, Identity(old), new)] == [1, 1, 0, 0, 1]
    assert agent.log_lines("not trusting a master.*retired")


def test_endless_rotations_cannot_keep_an_agent_from_starting(fleet, peers):
    parent = peers.parent()
    agent = fleet.agent("web", parent.address)
    link = parent.link(agent)
    agent.stop()
    lines = (f"{os.urandom(32).hex(':')} {os.urandom(32).hex(':')}\n" for _ in range(MIB // 192))
    (agent.pki / "mangrove-retired").write_text("".join(lines))
    parent.use(Identity(pinned := parent.identity))
    agent.start()
    until(lambda: agent.log_lines("mangrove-retired is full") or parent.links)
    agent.stop()
    parent.use(pinned)
    agent.start()
    until(lambda: agent.check_alive() or parent.links.get(b"web", link) is not link)


def test_only_an_accepted_key_passes_zap(fleet, peers):
    top = fleet.master("top", auto_accept=False)
    child, stranger = peers.child("web", top), peers.child("web", top)

    def is_kept_out(peer):
        link = peer.connect()
        link.send(peer.hello(), peer.identity.card(b"web", {"role": "db"}))
        return not link.admitted and stats(top)["links"] == 0 and not names(top, "role:*", "grain")

    assert child.enrol() == wire.PENDING
    stranger.parent_lineage = child.parent_lineage
    assert is_kept_out(child)
    assert is_kept_out(stranger)
    change_key(top, "accept", "web")
    assert stranger.enrol() == wire.DENIED
    assert is_kept_out(stranger)
    assert not stranger.connect(curve_publickey=wire.link_key(child.identity.key)).admitted
    assert not stranger.connect(plain_username=b"web", curve_server=False).admitted

    assert not is_kept_out(child)
    until(lambda: names(top, "role:db", "grain"))
    live = child.link
    change_key(top, "reject", "web")
    live.send(child.identity.card(b"web", {"role": "revoked"}, serial=2))
    live.wait_closed()
    assert child.enrol() == wire.REJECTED
    assert is_kept_out(child)
    change_key(top, "delete", "web")
    assert is_kept_out(child)


def test_a_revoked_key_cannot_finish_its_job_and_its_heir_inherits_nothing(fleet, peers):
    top = fleet.master("top")
    old, heir = peers.child("web", top), peers.child("web", top)
    old.join().send(old.identity.card(b"web", {"role": "db"}))
    until(lambda: names(top, "role:db", "grain"))
    jid = publish(top, "web", "cmd.run", "true")
    number = wire.jid_of(old.link.expect("JOB"))
    old.link.send(old.note("CLAIM", Note(number, 7)))
    old.link.expect("GRANT")
    change_key(top, "delete", "web")
    result = Note(number, 0, 6, wire.pack("stale"))
    old.link.send(old.note("RESULT", result))
    old.link.wait_closed()

    heir.join().send(heir.note("RESULT", result))
    heir.link.expect("DONE")
    assert not heir.link.received("JOB")
    assert not names(top, "role:db", "grain")
    assert top.lookup(jid).get("web") != "stale"
    jid = publish(top, "web", "test.ping")
    answer = Note(wire.jid_of(heir.link.expect("JOB")), data=wire.pack("fresh"))
    heir.link.send(heir.note("ANSWER", answer))
    assert b"fresh" in outcome(top, jid)


def test_enrolment_needs_the_secret_the_version_and_a_valid_name(fleet, peers):
    top = fleet.master("top", log_level="debug")
    honest, thief = peers.child("wéb 1.example", top), peers.child("web", top)
    stolen = honest.identity.key
    cases = [
        ({"lineage": stolen}, "does not hold the key"),
        ({"lineage": stolen + thief.identity.key + bytes(64)}, "does not follow"),
        ({"protocol": 0}, "speaks protocol version 0, and this release speaks 1"),
        *(({"address": name}, "name is not valid") for name in BAD_NAMES),
    ]
    for changes, reason in cases:
        with pytest.raises(ConnectionError):
            thief.enrol(**changes)
        assert reason in top.log_lines("refused an enrolment")[-1]
    assert len(top.log_lines("refused an enrolment")) == len(cases)
    assert top.request("keys")[0]["keys"] == []
    assert honest.enrol() == wire.ACCEPTED


def test_a_recorded_enrolment_cannot_be_replayed(fleet):
    top, identity = fleet.master("top"), Identity()
    request = Message("ENROL", wire.PROTOCOL, b"web", identity.lineage, wire.nonce(), b"", b"")
    with socket.create_connection((top.address, RET_PORT)) as connection:
        (exchange := Exchange(connection)).receive()
        signature = identity.sign(wire.ENROL_REQUEST, exchange.transcript + bytes(request))
        exchange.send(request.but(signature=signature))
        assert exchange.receive().code == wire.ACCEPTED
    with socket.create_connection((top.address, RET_PORT)) as connection:
        (exchange := Exchange(connection)).receive()
        exchange.send(request.but(signature=signature))
        with pytest.raises(ConnectionError):
            exchange.receive()


def test_an_agent_names_the_versions_of_an_older_parent(fleet, peers):
    parent = peers.parent()
    parent.versions = 0, 0
    agent = fleet.agent("web", parent.address)
    agent.wait_for_log("cannot join .* speaks protocol versions 0 to 0, and this release speaks 1")
    assert not parent.keys
    parent.versions = 0, 2
    parent.link(agent).sync()


def test_a_relay_cannot_skip_enrolment_to_get_round_order_masters(fleet, peers):
    top = fleet.master("top")
    relay = peers.child("eu/", top)
    relay.join().sync()
    top.restart(order_masters=False)
    assert relay.enrol() == wire.NO_RELAYS
    link = relay.connect()
    link.send(relay.hello())
    until(lambda: link.closed or link.received("WELCOME"))
    assert not link.received("WELCOME")


# Speaking for others


def test_forged_results_are_refused_and_logged(tree):
    held = tree.hold("RESULT")
    jid = publish(tree.top, "eu-1", "cmd.run", "echo genuine")
    result = until(lambda: held)[0]
    up = tree.relay.up
    number = wire.jid_of(next(message for message in tree.relay.seen if message.type == "JOB"))
    forged = up.note("RESULT", Note(number, 0, 7, wire.pack("forged")), b"eu-1")
    forgeries = [
        forged,
        forged.but(seal=b""),
        forged.but(seal=result.seal),
        result.but(body=result.body[:-1] + bytes([result.body[-1] ^ 1])),
        result.but(type="INTERRUPTED", body=result.body[:64]),
    ]
    up.link.send(*forgeries)
    up.link.sync()
    assert len(tree.top.log_lines("refused a forged .* agent eu-1")) == len(forgeries)
    assert "eu-1" not in tree.top.lookup(jid)
    up.link.send(result)
    assert b"genuine" in outcome(tree.top, jid)


def test_nobody_speaks_for_a_node_that_is_not_behind_it(fleet, peers):
    top = fleet.master("top", relay_scopes={"eu": ["eu-*"]})
    web, other, relay = (peers.child(address, top) for address in ("web", "db", "eu/"))
    for child in (web, other, relay):
        child.join()
    jid = publish(top, "web", "test.ping")
    number = wire.jid_of(web.link.expect("JOB"))
    # Even a note that the agent made itself counts only on the agent's own path.
    diverted = web.note("ANSWER", Note(number, data=wire.pack("diverted")))
    forged = other.note("ANSWER", Note(number, data=wire.pack("forged")), b"web")
    other.link.send(diverted, forged, forged.but(address=b"\x1b[2J\n"))
    relay.link.send(
        wire.node(b"web", web.identity.key),
        wire.node(b"us-1", Identity().key),
        wire.node(b"eu-1", Identity().key),
        diverted,
    )
    other.link.sync()
    relay.link.sync()
    assert len(top.log_lines("from db in the name of web, which is not behind it")) == 2
    assert top.log_lines("from eu/ in the name of web, which is not behind it")
    assert len(top.log_lines("refused agent (web|us-1): it is outside the scope of relay eu")) == 2
    assert "\x1b" not in top.log
    assert names(top) == ["db", "eu-1", "web"]

    web.link.send(web.note("ANSWER", Note(number, data=wire.pack("genuine"))))
    outcome(top, jid)
    assert top.lookup(jid) == {"web": "genuine"}


def test_forged_grains_are_refused_and_logged(fleet, peers):
    top = fleet.master("top", relay_scopes={"eu": ["eu-*"]})
    relay, web, rival = peers.child("eu/", top), Identity(), Identity()
    old, card = (web.card(b"eu-1", {"role": role}, n) for n, role in enumerate(["db", "web"], 1))
    link = relay.join()
    link.send(wire.node(b"eu-1", web.key, card))
    forgeries = [
        card.but(serial=3, grains=old.grains),
        old.but(serial=3),
        relay.identity.card(b"eu-1", {"role": "db"}, 3),
        web.card(b"eu-2", {"role": "db"}, 3),
    ]
    link.send(*(wire.node(b"eu-1", web.key, each) for each in [*forgeries, old]))
    # Nor may it withdraw the node, and bring the name back under a key of its own.
    link.send(wire.node(b"eu-1", web.key).but(routes=b""))
    link.send(wire.node(b"eu-1", rival.key, rival.card(b"eu-1", {"role": "db"}, 3)))
    link.send(wire.node(b"eu-1", web.key))
    link.sync()
    assert len(top.log_lines("refused the grains of agent eu-1 from eu/")) == len(forgeries)
    assert top.log_lines("conflict: agent eu-1")
    assert names(top, "role:db", "grain") == []
    assert names(top, "role:web", "grain") == ["eu-1"]


def test_a_relay_cannot_vouch_for_a_bad_name_or_path(fleet, peers):
    top, key = fleet.master("top"), Identity().key
    updates = [wire.node(name, key) for name in BAD_NAMES]
    updates += [wire.node(b"web", key, path=path) for path in (b"../", b"a\0/", b"a", b"/")]
    links = [peers.child(f"r{number}/", top).join() for number in range(len(updates))]
    for link, update in zip(links, updates, strict=True):
        link.send(update)
    for link in links:
        link.wait_closed()
    assert len(top.log_lines("refused a malformed roster update")) == len(updates)
    peers.child("honest/", top).join().send(wire.node(b"db", key, path=b"rack/"))
    assert until(lambda: names(top)) == ["db"]


def test_a_link_speaks_only_under_its_own_key_name_and_role(fleet, peers):
    top = fleet.master("top")
    victim, thief = peers.child("web", top), peers.child("db", top)
    victim.join(routing_id=b"known")
    assert thief.enrol() == wire.ACCEPTED
    posers = []
    for address in (b"web", b"db/"):
        posers.append(thief.connect())
        thief.link.send(victim.hello().but(address=address))
    squatter = thief.connect(routing_id=b"known")
    assert squatter.admitted
    squatter.send(victim.hello())
    squatter.send(victim.identity.card(b"web", {"role": "db"}), b"\xff")
    for link in posers:
        link.wait_closed()

    jid = publish(top, "web", "test.ping")
    answer = Note(wire.jid_of(victim.link.expect("JOB")), data=wire.pack("mine"))
    victim.link.send(victim.note("ANSWER", answer))
    assert b"mine" in outcome(top, jid)
    assert not names(top, "role:db", "grain")
    assert {message.type for link in (*posers, squatter) for message in link.inbox} <= {"BYE"}


def test_a_relay_cannot_hold_the_loop_with_one_frame_of_signatures(fleet, peers):
    top = fleet.master("top")
    relay, web = peers.child("eu/", top), Identity()
    cards = [wire.node(b"eu-1", web.key, web.card(b"eu-1", {"n": n}, n)) for n in range(1, 601)]
    link = relay.join()
    link.send(*cards[:256])
    link.sync()
    link.send(*cards[256:])
    top.wait_for_log("too many grains in one frame from eu/")
    assert names(top, "n:512", "grain") == ["eu-1"]
