"""Several parents, several tops, and several claims to one name."""

import shutil
import signal

import pytest

from harness import until
from tree.support import (
    chain,
    files_holding,
    fingerprint,
    in_background,
    path_in_use,
    paths_up,
    routes,
    wait_for_paths,
    wait_for_result,
)


def pair_of_relays(fleet):
    top = fleet.master("top")
    return top, {f"{name}/": fleet.master(name, top) for name in ("east", "west")}


def test_agent_stays_reachable_while_any_parent_is_up(fleet):
    top, relays = pair_of_relays(fleet)
    fleet.agent("web1", *relays.values())
    for relay in relays.values():
        wait_for_paths(top, "web1", "east/", "west/")
        relay.kill()
        assert top.returns("web1", "cmd.run", "echo hi") == {"web1": "hi"}
        relay.start()


@pytest.mark.parametrize("child", ["agent", "relay"])
def test_failover_uses_one_parent_at_a_time(fleet, child):
    top, relays = pair_of_relays(fleet)
    parents = [fleet.new_address(), *relays.values()]  # Nothing listens at the first.
    if child == "agent":
        fleet.agent("web1", *parents, master_type="failover")
    else:
        fleet.agent("web1", fleet.master("site", *parents, master_type="failover"))
    below = "site/" if child == "relay" else ""
    wait_for_paths(top, "web1", "east/" + below)
    assert relays["west/"].answering() == set()
    for path, other in (("east/", "west/"), ("west/", "east/")):
        relays[path].kill()
        wait_for_paths(top, "web1", other + below)
        relays[path].start()
        wait_for_paths(top, path, "")
        assert top.returns("web1", "cmd.run", "echo hi") == {"web1": "hi"}
        assert paths_up(top, "web1") == {other + below}


def test_random_master_spreads_agents(fleet):
    top, relays = pair_of_relays(fleet)
    for number in range(24):  # All pick the same parent once in eight million runs.
        fleet.agent(f"web{number}", *relays.values(), master_type="failover", random_master=True)
    fleet.ready(top)
    choices = [paths_up(top, agent.name) for agent in fleet.agents]
    assert {"east/"} in choices
    assert {"west/"} in choices
    assert all(len(paths) == 1 for paths in choices)


@pytest.mark.parametrize("shared", ["agent", "relay"])
def test_tops_are_independent_and_get_only_their_own_results(fleet, shared):
    one, two = fleet.master("one"), fleet.master("two")
    parents = (one, two) if shared == "agent" else (fleet.master("relay", one, two),)
    agent = fleet.agent("web1", *parents)
    one.wait_for(agent)
    two.wait_for(agent)
    assert one.returns("web1", "cmd.run", "printf 'mari%s' gold") == {"web1": "marigold"}
    assert two.runner("jobs.list_jobs", "search_function=cmd.run") == {}
    assert files_holding(one.folder, "marigold")
    assert not files_holding(two.folder, "marigold")
    one.kill()
    assert two.returns("web1", "cmd.run", "echo hi") == {"web1": "hi"}


@pytest.mark.parametrize("widths", [(2,), (2, 1), (1, 2), (2, 1, 1), (1, 2, 1), (2, 2, 2)], ids=str)
def test_diamond_gives_one_run_and_one_result(fleet, effect, widths):
    top = fleet.master("top")
    parents, paths = [top], [""]
    for tier, width in enumerate(widths):
        parents = [fleet.master(f"r{tier}{n}", *parents) for n in range(width)]
        paths = [f"{path}{relay.name}/" for path in paths for relay in parents]
    fleet.agent("web1", *parents)
    wait_for_paths(top, "web1", *paths)
    for _ in range(5):
        assert (
            top.run("salt", "--out=txt", "*", "cmd.run", f"{effect.command}; echo hi").stdout
            == "web1: hi\n"
        )
    assert effect.runs == 5
    [root, *_] = top.run("mangrove topology", "--out=json").json
    assert (root["agents_up"], root["agents_down"]) == (1, 0)
    assert path_in_use(top, "web1") in paths


def test_topology_draws_every_path_and_the_one_in_use(fleet):
    top, relays = pair_of_relays(fleet)
    fleet.agent("web1", *relays.values())
    wait_for_paths(top, "web1", "east/", "west/")
    lines = [line for line in top.run("mangrove topology").stdout.splitlines() if "web1" in line]
    assert sorted("standby" in line for line in lines) == [False, True]


@pytest.mark.parametrize("fault", [signal.SIGKILL, signal.SIGSTOP], ids=["killed", "frozen"])
def test_result_takes_the_other_path(fleet, effect, fault):
    top, relays = pair_of_relays(fleet)
    fleet.agent("web1", *relays.values())
    wait_for_paths(top, "web1", "east/", "west/")
    with in_background(top, "web1", "cmd.run", effect.held_command) as command:
        effect.wait_for_runs()
        relay = relays[path_in_use(top, "web1")]
        relay.kill() if fault == signal.SIGKILL else relay.signal(fault)
        effect.release()
        assert command.stdout.read() == "web1: finished\n"
    assert effect.runs == 1


def test_job_stuck_in_a_frozen_relay_takes_the_other_path_and_runs_once(fleet, effect):
    top, relays = pair_of_relays(fleet)
    fleet.agent("web1", *relays.values())
    wait_for_paths(top, "web1", "east/", "west/")
    relay = relays[path_in_use(top, "web1")]
    relay.signal(signal.SIGSTOP)
    assert top.returns("web1", "cmd.run", effect.command) == {"web1": ""}
    relay.signal(signal.SIGCONT)
    assert relay.returns("web1", "cmd.run", "true") == top.returns("web1", "cmd.run", "true")
    assert effect.runs == 1


@pytest.mark.parametrize("how", ["restart", "reload"])
def test_relay_moves_with_its_subtree(fleet, effect, how):
    top, relays = pair_of_relays(fleet)
    site = fleet.master("site", relays["east/"])
    fleet.agent("web1", fleet.master("rack", site))
    wait_for_paths(top, "web1", "east/site/rack/")
    jid = top.submit("web1", "cmd.run", effect.held_command)
    effect.wait_for_runs()
    site.configure(syndic_master=relays["west/"].address)
    site.restart() if how == "restart" else site.signal(signal.SIGHUP)
    wait_for_paths(top, "web1", "west/site/rack/")
    effect.release()
    wait_for_result(top, jid, {"web1": "finished"})
    result = top.salt("*", "test.ping").check()
    assert (result.json, result.stderr) == ({"web1": True}, "")
    relays["east/"].run("salt-key", "-y", "-d", "site").check()
    until(lambda: list(routes(top, "web1")) == ["west/site/rack/"], "the old path to go")


def test_relay_that_is_cut_off_serves_its_site(fleet):
    top, relay, _ = chain(fleet)
    top.kill()
    relay.restart()
    fleet.agent("web2", relay)
    fleet.ready(relay)
    assert relay.returns("*", "cmd.run", "echo hi") == {"web1": "hi", "web2": "hi"}
    [own] = relay.request("topology")
    assert [parent["up"] for parent in own["parents"]] == [False]
    top.start()
    fleet.ready(top)


def claimants(master, address):
    return len(master.request("node", address=address))


def test_second_key_for_a_name_is_a_conflict_until_the_first_is_deleted(fleet):
    top, relays = pair_of_relays(fleet)
    first = fleet.agent("web1", relays["east/"], grains={"who": "first"})
    top.wait_for(first)
    fleet.agent("web1", relays["west/"], grains={"who": "second"})
    until(lambda: claimants(top, "web1") == 2, "the second key to reach the top")
    result = top.salt("web1", "grains.get", "who")
    assert result.json == {"web1": "first"}
    assert "conflict" in result.stderr.lower()
    assert "conflict" in top.run("mangrove topology").stdout

    # Neither the holder's absence nor a restart of the top moves the pin.
    first.stop()
    top.restart()
    wait_for_paths(top, "west/", "")
    assert "did not return" in top.salt("-t", "1", "web1", "grains.get", "who").json["web1"]

    relays["east/"].run("salt-key", "-y", "-d", "web1").check()
    top.wait_for("web1")
    result = top.salt("web1", "grains.get", "who")
    assert (result.json, result.stderr) == ({"web1": "second"}, "")


@pytest.mark.parametrize("place", ["east/", "west/"], ids=["one relay", "two relays"])
def test_clone_is_reported_and_does_not_flap(fleet, effect, place):
    top, relays = pair_of_relays(fleet)
    original = fleet.agent("web1", relays["east/"])
    top.wait_for(original)
    clone = fleet.agent("web1", relays[place], start=False)
    shutil.copytree(original.pki, clone.pki)
    if place == "west/":
        clone.configure(master_finger=fingerprint(relays[place]))
    clone.start()
    until(lambda: "clone" in top.salt("web1", "test.ping").stderr.lower(), "word of the clone")
    assert "clone" in top.run("mangrove topology").stdout
    addresses = [
        route[key] for route in routes(top, "web1").values() for key in ("peer", "clone_peer")
    ]
    assert len([address for address in addresses if address]) == 2
    job = f"{effect.command}; cut -d ' ' -f 4 /proc/$PPID/stat"
    daemons = {top.returns("web1", "cmd.run", job)["web1"] for _ in range(10)}
    assert len(daemons) == 1
    assert effect.runs == 10
    original.stop()
    until(lambda: top.salt("-t", "1", "web1", "test.ping").code == 0, "the clone to take over")


def test_restart_or_salt_call_is_no_clone(fleet):
    top, _, agent = chain(fleet)
    agent.kill()
    agent.start()
    assert agent.call("test.ping") is True
    top.wait_for(agent)
    assert top.salt("web1", "test.ping").check().stderr == ""


@pytest.mark.parametrize("victim", ["top", "middle", "edge"])
def test_crash_just_after_a_first_answer_forgets_no_agent(fleet, victim):
    top = fleet.master("top")
    middle = fleet.master("middle", top)
    edge = fleet.master("edge", middle)
    top.wait_for(fleet.agent("old", edge))
    new = fleet.agent("new", edge)
    crashing = {"top": top, "middle": middle, "edge": edge}[victim]
    until(lambda: paths_up(top, "new"), "the new agent to show")
    top.request("publish", tgt="new", fun="test.ping", watch=True)
    crashing.kill()
    for node in (new, edge, middle):  # Nobody below can remind it.
        if node.process and fleet.nodes.index(node) > fleet.nodes.index(crashing):
            node.kill()
    crashing.start()
    wait_for_paths(top, "new")
    if crashing is not top:
        until(lambda: paths_up(top, f"{victim}/"), "the relay to be back")
        top.request("publish", tgt=[f"{victim}/"], tgt_type="address", fun="test.ping", watch=True)
    assert sorted(top.request("match", tgt="*")[0]["names"]) == ["new", "old"]
