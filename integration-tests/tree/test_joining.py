"""Keys: who may join, what a child says when it may not, and rotation."""

import shutil

import pytest

from harness import until
from tree.support import chain, fingerprint, keys, wait_for_keys, wait_for_paths

WRONG_FINGERPRINT = ":".join(["ab"] * 32)


def test_key_that_is_not_accepted_runs_nothing(fleet, effect):
    top = fleet.master("top")
    relay = fleet.master("relay", top, auto_accept=False)
    names = ["accepted", "pending", "rejected", "deleted"]
    for name in names:
        fleet.agent(name, relay)
    wait_for_keys(relay, "pending", *names)
    relay.run("salt-key", "-y", "-a", "accepted,deleted").check()
    relay.run("salt-key", "-y", "-r", "rejected").check()
    top.wait_for("accepted", "deleted")
    relay.run("salt-key", "-y", "-d", "deleted").check()
    for master in (top, relay):
        assert master.salt("-t", "3", "*", "cmd.run", effect.command).json["accepted"] == ""
    # Nor do those jobs run once the keys are accepted.
    wait_for_keys(relay, "pending", "deleted")
    relay.run("salt-key", "-y", "-a", "*", "--include-rejected").check()
    fleet.ready(top)
    top.returns("*", "cmd.run", "true")
    assert effect.runs == 2


def test_pending_key_is_logged_once(fleet):
    top = fleet.master("top", auto_accept=False)
    agent = fleet.agent("web1", top)
    agent.wait_for_log("pending")
    top.run("salt-key", "-y", "-a", "web1").check()
    top.wait_for(agent)
    [line] = agent.log_lines("pending")
    assert top.address in line


def test_agent_with_a_new_key_is_denied_until_the_old_one_is_deleted(fleet):
    top, relay, agent = chain(fleet)
    agent.stop()
    shutil.rmtree(agent.pki)
    agent.start()
    assert len(agent.wait_for_log("denied.*key changed")) == 1
    assert keys(relay, "denied") == {"web1"}
    assert top.answering() == set()
    relay.run("salt-key", "-y", "-d", "web1").check()
    top.wait_for(agent)


def test_parent_with_a_new_key_is_refused_until_the_child_is_reset(fleet):
    top = fleet.master("top")
    agent = fleet.agent("web1", top)
    top.wait_for(agent)
    top.stop()
    impostor = fleet.master("top", interface=top.address)
    assert len(agent.wait_for_log("key (has )?changed")) == 1
    assert impostor.answering() == set()
    agent.stop()
    shutil.rmtree(agent.pki)
    impostor.run("salt-key", "-y", "-D")
    agent.start()
    impostor.wait_for(agent)


def test_relay_needs_order_masters(fleet):
    top = fleet.master("top", order_masters=False)
    relay = fleet.master("relay", top)
    relay.wait_for(fleet.agent("web1", relay))
    assert len(relay.wait_for_log("order_masters")) == 1
    assert top.answering() == set()
    top.configure(order_masters=True)
    top.request("reload")
    top.wait_for("web1")


@pytest.mark.parametrize("length", [1, 2, 3])
def test_loop_is_refused(fleet, effect, length):
    ring = [fleet.master("m0")]
    for index in range(1, length):
        ring.append(fleet.master(f"m{index}", ring[-1]))
    ring[0].wait_for(fleet.agent("web1", ring[-1]))
    ring[0].configure(syndic_master=f"{ring[-1].address}:{ring[-1].settings['ret_port']}")
    ring[0].request("reload")
    assert len(ring[0].wait_for_log("cannot join.*loop")) == 1
    assert ring[0].returns("*", "cmd.run", effect.command) == {"web1": ""}
    assert effect.runs == 1


def test_autosign_and_autoreject_files(fleet):
    top = fleet.master("top", auto_accept=False, start=False)
    autosign = top.write("autosign.conf", "# the web tier\r\nweb*\r\n\r\ndb[0-9]+\r\n")
    top.configure(autosign_file=autosign, autoreject_file=top.write("reject.conf", "web-old\n"))
    top.start()
    for name in ("web1", "db12", "stranger"):
        fleet.agent(name, top)
    unwanted = fleet.agent("web-old", top)
    top.wait_for("web1", "db12")
    unwanted.wait_for_log("rejected")
    wait_for_keys(top, "pending", "stranger")
    assert keys(top, "accepted") == {"web1", "db12"}
    autosign.write_text("late\n")
    top.wait_for(fleet.agent("late", top))


def test_autosign_file_that_anyone_may_write_is_ignored(fleet):
    top = fleet.master("top", auto_accept=False, autosign_file="/autosign.conf")
    top.write("autosign.conf", "*\n").chmod(0o666)
    fleet.agent("web1", top)
    wait_for_keys(top, "pending", "web1")
    top.wait_for_log("autosign")


def test_autoreject_file_that_cannot_be_used_admits_nobody(fleet):
    top = fleet.master("top", autoreject_file="/reject.conf")
    rules = top.write("reject.conf", "web-old\n")
    rules.chmod(0o664)
    for name in ("web1", "web-old"):
        fleet.agent(name, top)
    wait_for_keys(top, "pending", "web1", "web-old")
    rules.chmod(0o644)
    top.wait_for("web1")
    wait_for_keys(top, "rejected", "web-old")


def test_master_finger(fleet):
    top = fleet.master("top")
    relay = fleet.master("relay", top, syndic_finger=fingerprint(top))
    fleet.agent("right", relay, master_finger=fingerprint(relay))
    wrong = fleet.agent("wrong", relay, master_finger=WRONG_FINGERPRINT)
    assert fingerprint(relay) in wrong.wait_for_log("master_finger")[0]
    top.wait_for("right")
    assert top.answering() == {"right"}


def test_revoking_one_key_disturbs_no_other_link(fleet):
    top = fleet.master("top", auto_accept=False, log_level="info")
    names = [fleet.agent(name, top).name for name in ("web1", "web2", "web3")]
    wait_for_keys(top, "pending", *names)
    top.run("salt-key", "-y", "-A").check()
    fleet.ready(top)
    top.run("salt-key", "-y", "-d", "web3").check()
    wait_for_keys(top, "pending", "web3")
    assert top.returns("*", "test.ping") == {"web1": True, "web2": True}
    assert len(top.log_lines("joined from")) == 3


def test_keys_at_any_depth_are_managed_from_the_top(fleet):
    top = fleet.master("top")
    site = fleet.master("site", fleet.master("region", top), auto_accept=False)
    fleet.agent("web1", site)
    until(lambda: "web1" in top.run("salt-key", "--subtree", "-l", "pre").stdout, "the listing")
    assert "web1" not in top.run("salt-key", "-L").stdout
    top.run("salt-key", "--subtree", "-y", "-a", "web1").check()
    top.wait_for("web1")
    top.run("salt-key", "--subtree", "-y", "-r", "web1", "--include-accepted").check()
    assert keys(site, "rejected") == {"web1"}
    assert top.salt("-t", "1", "web1", "test.ping").code != 0


def test_accepted_agent_cannot_become_a_relay(fleet):
    top = fleet.master("top", auto_accept=False)
    agent = fleet.agent("web1", top)
    wait_for_keys(top, "pending", "web1")
    top.run("salt-key", "-y", "-A").check()
    top.wait_for(agent)
    agent.stop()
    relay = fleet.master("web1", top, start=False, pki_dir="/etc/salt/pki/minion")
    shutil.copytree(agent.pki, relay.pki.with_name("minion"))
    relay.start()
    relay.wait_for_log("pending")
    relay.wait_for(fleet.agent("hidden", relay))
    assert top.answering() == set()


def test_relay_and_agent_share_a_name(fleet):
    top = fleet.master("node1")
    relay = fleet.master("node2", top)
    fleet.agent("node1", top)
    fleet.agent("node2", top)
    fleet.agent("node3", relay)
    fleet.ready(top)
    assert top.returns("*", "grains.get", "id") == {f"node{n}": f"node{n}" for n in (1, 2, 3)}


@pytest.mark.parametrize("rotated", ["top", "relay"])
def test_key_rotation_needs_no_visit_to_any_node(fleet, effect, rotated):
    top = fleet.master("top")
    relay = fleet.master("relay", top, syndic_finger=fingerprint(top))
    pins = {"master_finger": fingerprint(relay), "trusted_masters": [fingerprint(top)]}
    fleet.agent("present", relay, **pins)
    absent = fleet.agent("absent", relay, **pins)
    fleet.ready(top)
    for master in (top, relay):
        master.configure(auto_accept=False)
        master.request("reload")
    absent.stop()
    jid = top.submit("present", "cmd.run", effect.held_command)
    effect.wait_for_runs()

    master = top if rotated == "top" else relay
    seen = {fingerprint(master)}
    for _ in range(2):
        output = master.run("mangrove rotate-key", "-y").check().stdout
        assert fingerprint(master) in output
        seen.add(fingerprint(master))
    assert len(seen) == 3

    effect.release()
    until(lambda: top.lookup(jid) == {"present": "finished"}, "the result of the older job")
    master.restart()
    absent.start()
    wait_for_paths(top, "absent", "relay/")
    fleet.ready(top)
    assert top.returns("*", "cmd.run", "echo hi") == {"present": "hi", "absent": "hi"}
