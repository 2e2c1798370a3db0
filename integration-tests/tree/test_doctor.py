"""mangrove doctor names each fault that a node is given."""

import shutil
import socket

from harness.fleet import RET_PORT
from tree.support import chain, set_clock, wait_for_keys, wait_for_paths


def troubles(node):
    """What is not ok, as {(level, check): text}."""
    result = node.run("mangrove doctor", "--out=json")
    [role] = result.json.values()
    found = {
        (finding["level"], finding["check"]): finding["text"]
        for finding in role["findings"]
        if finding["level"] != "ok" and "auto_accept" not in finding["text"]
    }
    found.pop(("warning", "disk"), None)  # That is this machine's own.
    assert result.code == any(level == "fault" for level, _ in found)
    return found


def test_a_healthy_tree_and_then_a_dead_relay(fleet):
    top, middle, _ = chain(fleet)
    edge = fleet.master("edge", middle)
    agent = fleet.agent("web2", edge)
    fleet.ready(top)
    assert [troubles(node) for node in (top, edge, agent)] == [{}, {}, {}]
    assert "has a key that this node trusts" in agent.run("mangrove doctor").stdout

    edge.stop()
    wait_for_paths(top, "web2")
    assert troubles(top) == {
        ("warning", "agents"): "1 up, 1 down",
        ("warning", "relays"): "a path is down: edge",
    }
    assert "refused" in troubles(agent)["fault", "port"]
    with socket.create_server((edge.address, RET_PORT)):
        assert set(troubles(edge)) == {("fault", "daemon"), ("fault", "port")}


def test_a_pending_key_shows_at_both_ends(fleet):
    top = fleet.master("top", auto_accept=False)
    agent = fleet.agent("web1", top)
    wait_for_keys(top, "pending", "web1")
    assert "salt-key -a" in troubles(agent)["fault", "joining"]
    assert troubles(top) == {("warning", "keys"): "pending: web1"}


def test_a_changed_parent_key_is_named_and_not_pinned(fleet):
    top = fleet.master("top")
    agent = fleet.agent("web1", top)
    top.wait_for(agent)
    agent.stop()
    top.stop()
    shutil.rmtree(top.folder / "etc/salt/pki")
    top.start()
    pins = agent.folder / "etc/salt/pki/minion/mangrove-parents"
    assert "its key changed" in troubles(agent)["fault", "pin"]
    pins.unlink()
    assert ("fault", "pin") not in troubles(agent)
    assert not pins.exists()


def test_clock_skew(fleet):
    top = fleet.master("top", start=False)
    set_clock(top, 3600)
    top.start()
    agent = fleet.agent("web1", top)
    top.wait_for(agent)
    seconds, rest = troubles(agent)["warning", "clock"].split(" ", 1)
    assert abs(int(seconds) - 3600) < 60
    assert rest.startswith("s behind")


def test_a_bad_config_and_a_node_that_never_ran(fleet):
    agent = fleet.agent("web1", fleet.master("top"), start=False)
    assert set(troubles(agent)) == {("warning", "key"), ("fault", "daemon")}
    agent.configure(master_port="high")
    assert "master_port" in troubles(agent)["fault", "config"]
