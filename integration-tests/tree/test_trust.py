"""trusted_masters and relay_scopes make a relay a mere carrier."""

from harness import until
from tree.support import fingerprint, wait_for_paths


def test_only_trusted_masters_issue_jobs(fleet, effect):
    top, other = fleet.master("top"), fleet.master("other")
    relay = fleet.master("relay", top, other)
    agent = fleet.agent("web1", relay, trusted_masters=[fingerprint(top)])
    top.wait_for(agent)
    wait_for_paths(other, "web1", "relay/")
    for master in (relay, other):
        for call in (["cmd.run", effect.command], ["grains.items"]):
            result = master.salt("web1", *call)
            assert result.code == 1
            assert "trusted_masters" in result.json["web1"]
        agent.wait_for_log(f"{fingerprint(master)}.*trusted_masters")
    assert top.returns("web1", "cmd.run", effect.command) == {"web1": ""}
    assert effect.runs == 1


def test_relay_vouches_only_for_names_in_its_scope(fleet):
    top = fleet.master("top", relay_scopes={"eu": ["eu-*"]})
    eu, us = fleet.master("eu", top), fleet.master("us", top)
    rack = fleet.master("eu-rack", eu)
    for name, parent in [("eu-web1", rack), ("db1", eu), ("db2", rack)]:
        fleet.agent(name, parent, grains={"site": "eu"})
    fleet.ready(eu)
    top.wait_for("eu-web1")
    top.wait_for_log("db1.*scope|scope.*db1")
    assert top.returns("*", "test.ping") == {"eu-web1": True}
    # The refused claim has not taken the name from its rightful owner.
    top.wait_for(fleet.agent("db1", us, grains={"site": "us"}))
    assert top.returns("db1", "grains.get", "site") == {"db1": "us"}


def test_scopes_follow_a_reload(fleet):
    top = fleet.master("top")
    eu = fleet.master("eu", top)
    fleet.agent("eu-web1", eu)
    fleet.agent("db1", eu)
    fleet.ready(top)
    top.configure(relay_scopes={"eu": ["eu-*"]})
    top.request("reload")
    until(lambda: top.answering() == {"eu-web1"}, "db1 to be dropped")
    top.configure(relay_scopes=None)
    top.request("reload")
    fleet.ready(top)


def test_scoped_relay_cannot_hand_a_name_to_another_key(fleet):
    top = fleet.master("top", relay_scopes={"eu": ["eu-*"]})
    eu = fleet.master("eu", top)
    first = fleet.agent("eu-web1", eu)
    top.wait_for(first)
    first.stop()
    eu.run("salt-key", "-y", "-d", "eu-web1").check()
    eu.wait_for(fleet.agent("eu-web1", eu))
    until(lambda: len(top.request("node", address="eu-web1")) == 2, "the new key to reach the top")
    result = top.salt("-t", "1", "eu-web1", "test.ping")
    assert result.code == 1
    assert "--release" in result.text
    top.run("salt-key", "-y", "--release", "eu-web1").check()
    top.wait_for("eu-web1")
