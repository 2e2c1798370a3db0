"""Partitions, loss, delay, and addresses that change."""

from pathlib import Path
from types import SimpleNamespace

import pytest

from harness import run, until
from tree.network import Host, delay, partition
from tree.support import routes, silence, wait_for_paths, wait_for_result

pytestmark = [pytest.mark.sandboxed, pytest.mark.slow]


@pytest.fixture
def hosts():
    return SimpleNamespace(top=Host(1), relay=Host(2), agent=Host(3))


def spread_chain(fleet, hosts):
    """Starts top > relay > web1, each on its own host."""
    top = hosts.top.start(fleet.master("top", start=False))
    relay = hosts.relay.start(fleet.master("relay", top, start=False))
    agent = hosts.agent.start(fleet.agent("web1", relay, start=False))
    top.wait_for(agent)
    return top, relay, agent


def test_silent_link_is_noticed_by_both_ends_and_comes_back(fleet, hosts, effect):
    fleet.defaults |= {"heartbeat_interval": 1, "log_level": "info"}
    top, relay, _ = spread_chain(fleet, hosts)
    jid = top.submit("-t", "5", "web1", "cmd.run", effect.held_command)
    effect.wait_for_runs()

    partition(hosts.top, hosts.relay)
    top.wait_for_log("relay.*went silent")
    relay.wait_for_log(f"{top.address}.*went silent")
    effect.release()
    until(lambda: "behind relay relay" in silence(top, jid, "web1"), "the job to be pending")
    assert "Not delivered" in top.salt("-t", "1", "*", "cmd.run", effect.command).json["web1"]
    assert relay.returns("web1", "cmd.run", "echo site") == {"web1": "site"}

    hosts.top.heal()
    hosts.relay.heal()
    wait_for_result(top, jid, {"web1": "finished"})
    assert effect.runs == 1


def test_link_that_is_silent_one_way_goes_down(fleet, hosts):
    fleet.defaults["heartbeat_interval"] = 1
    top, _, agent = spread_chain(fleet, hosts)
    hosts.agent.drop(f"ip saddr {hosts.relay.address}")
    wait_for_paths(top, "web1")
    hosts.agent.heal()
    top.wait_for(agent)


def test_jobs_run_once_under_packet_loss(fleet, hosts, effect):
    top, _, _ = spread_chain(fleet, hosts)
    for host in vars(hosts).values():
        host.drop("numgen inc mod 10 == 0 counter")
    for number in range(10):
        job = f"{effect.command}; echo {number}; seq 10000"
        lines = top.returns("-t", "60", "web1", "cmd.run", job)["web1"].split()
        assert (lines[0], len(lines)) == (str(number), 10001)
    assert effect.runs == 10
    assert "packets 0 " not in run(*hosts.relay.enter, "nft", "list ruleset").check().stdout


def test_link_of_150_ms(fleet, hosts, effect):
    if not Path("/dev/net/tun").exists():
        pytest.skip("this machine has no /dev/net/tun")
    delay(hosts.top, hosts.relay, 0.150)
    top, _, _ = spread_chain(fleet, hosts)
    until(lambda: routes(top, "relay/")[""]["rtt_us"] >= 150_000, "the round trip to show")
    job = f"{effect.command}; base64 -w0 /dev/urandom | head -c 5000000"
    assert len(top.returns("web1", "cmd.run", job)["web1"]) == 5_000_000
    assert effect.runs == 1


@pytest.mark.parametrize("moved", ["agent", "relay"])
def test_child_returns_from_a_new_address(fleet, hosts, effect, moved):
    fleet.defaults["heartbeat_interval"] = 1
    top = hosts.top.start(fleet.master("top", start=False))
    parent, host = top, hosts.agent
    if moved == "relay":
        run(*host.enter, "ip", "link", "set", "lo", "up").check()
        parent = fleet.master("relay", top, start=False)
        parent.wrapper = host.enter
        parent.start()
    top.wait_for(host.start(fleet.agent("web1", parent, start=False)))
    jid = top.submit("web1", "cmd.run", effect.held_command)
    effect.wait_for_runs()

    host.move_to(99)
    effect.release()
    wait_for_result(top, jid, {"web1": "finished"})
    assert routes(top, "relay/" if moved == "relay" else "web1")[""]["peer"].startswith(
        host.address
    )
    assert top.salt("web1", "test.ping").check().stderr == "", "it is not taken for a clone"


def test_only_children_open_connections(fleet, hosts):
    hosts.agent.drop("tcp flags == syn")
    hosts.relay.drop(f"ip saddr {hosts.top.address} tcp flags == syn")
    top, _, _ = spread_chain(fleet, hosts)
    assert top.returns("web1", "cmd.run", "echo hi") == {"web1": "hi"}


def test_parents_name_is_resolved_anew_and_each_address_is_tried(fleet):
    hosts_file = Path("/etc/hosts")
    others = hosts_file.read_text()
    Path("/etc/host.conf").write_text("multi on\n")
    top = fleet.master("top")
    agent = fleet.agent("web1", "parent.test")
    agent.wait_for_log("parent.test")
    hosts_file.write_text(f"{others}{top.address} parent.test\n")
    top.wait_for(agent)

    top.restart(interface=fleet.new_address())
    addresses = [fleet.new_address(), top.address, fleet.new_address()]
    hosts_file.write_text(others + "".join(f"{address} parent.test\n" for address in addresses))
    top.wait_for(agent)
