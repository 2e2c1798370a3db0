"""What one bad peer, or one misplaced link, must not do to the files and pillar of others."""

import pytest

from content_support import give_pillar, give_state, master, output
from harness import until, wire
from harness.wire import Message, Note
from tree.support import Effect


def relay_with_agent(peers, top, name):
    """A mock relay, and behind it an agent that never speaks."""
    relay, agent = peers.child("mock/", top), wire.Identity()
    card = agent.card(name.encode(), {"id": name})
    relay.join().send(wire.node(name.encode(), agent.key, card), Message("SYNCED"))
    relay.link.sync()
    return relay


def test_an_agents_trust_list_cannot_move_the_verdicts_of_others(fleet, peers):
    top = master(fleet, "top")
    mock = peers.child("mock", top)
    mock.join().send(mock.identity.card(b"mock", {"__trust": "eu/"}))
    mock.link.sync()
    eu = master(fleet, "eu", top)
    top.wait_for(fleet.agent("web", eu))
    give_pillar(top, "tier: test")
    give_pillar(eu, "tier: live")
    assert top.request("match", tgt="tier:test", tgt_type="pillar")[0]["names"] == []
    assert top.request("match", tgt="tier:live", tgt_type="pillar")[0]["names"] == ["web"]


@pytest.mark.slow
def test_a_relay_cannot_hold_a_pillar_target_open(fleet, peers):
    top = master(fleet, "top", pillar_timeout=2)
    top.wait_for(fleet.agent("web", top))
    give_pillar(top, "a: 1")
    relay = relay_with_agent(peers, top, "db")

    def say_wait(message):
        if message.type == "QUERY":
            query = relay.identity.open(wire.current_key(relay.parent_lineage), message)
            relay.link.send(relay.note("RULING", Note(query.jid, number=1)))

    relay.on_message = say_wait
    result = top.salt("-I", "a:1", "test.ping")
    assert result.json == {"web": True}
    assert "relay mock takes longer than pillar_timeout allows" in result.stderr


def test_a_long_queue_of_verdicts_holds_up_no_agents_pillar(fleet, peers):
    top = master(fleet, "top", pillar_workers_max=1)
    top.wait_for(fleet.agent("web", top))
    effect = Effect(fleet)
    slow = f"salt['cmd.shell']('{effect.command}; sleep 0.2')"
    give_pillar(top, f"a: 1\n{{% if grains.id == 'db' %}}{{% do {slow} %}}{{% endif %}}")
    relay = relay_with_agent(peers, top, "db")
    question = {"want": "verdicts", "type": "pillar", "expression": "a:1", "names": ["db"] * 1000}
    fields = relay.address, relay.identity.key, 0, 0, wire.nonce(), b"", wire.pack(question)
    relay.link.send(Message("ASK", *fields))
    until(lambda: effect.runs, "the first verdict")
    assert top.returns("web", "pillar.items") == {"web": {"a": 1}}
    assert effect.runs < 1000


def test_a_master_keeps_few_environments_that_only_agents_name(fleet):
    top = master(fleet, "top")
    top.stop()
    top.configure(file_roots={env: [str(top.folder / "base")] for env in ("base", "__env__")})
    top.write("base/file", "")
    top.start()
    top.wait_for(fleet.agent("web", top))
    top.write(
        "base/many.sls",
        "{% for n in range(100) %}{% do salt.cp.list_master('e' ~ n) %}{% endfor %}",
    )
    top.returns("web", "state.show_sls", "many")
    top.returns("web", "cp.envs")
    kept = top.request("topology")[0]["serves"]["files"]
    assert {"base", "e99"} <= set(kept)
    assert len(kept) == 1 + 64
    assert top.returns("web", "cp.list_master", "e0") == {"web": ["file", "many.sls"]}


def test_a_pillar_top_file_that_leads_out_of_the_roots_fails_the_run(fleet):
    top = master(fleet, "top")
    web = fleet.agent("web", top)
    top.wait_for(web)
    give_state(top, web, "token={{ pillar.get('token', '') }}")
    give_pillar(top, "token: a")
    link = top.folder / "pillar/top.sls"
    link.symlink_to(link.rename(top.folder / "elsewhere.sls"))
    result = top.salt("web", "state.apply")
    assert output(web) is None
    assert result.code != 0
    assert (
        "leads out of the roots" in result.text + (top.folder / "var/log/salt/master").read_text()
    )
