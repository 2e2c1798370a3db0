"""Catalogs that the top compiles, applied by an agent behind a relay."""

import pwd

import pytest

from harness import until
from tree.support import files_holding, wait_for_keys

CLASSES = {
    "modules/motd/manifests/init.pp": """
        class motd (String $text) {
          file { "${facts['out']}/motd": content => "${text} ${trusted['certname']}" }
        }""",
    "modules/tools/manifests/init.pp": """
        class tools {
          file { "${out}/tools": source => 'puppet:///modules/tools/tree', recurse => true }
        }""",
    "modules/tools/files/tree/bin/run": "tool",
    "hiera.yaml": "version: 5\n",
    "data/common.yaml": "motd::text: private-words\n",
}


@pytest.fixture
def site(fleet):
    top = fleet.master("top", puppet_environmentpath=str(fleet.folder / "code"))
    relay = fleet.master("relay", top, auto_accept=False, puppet_environmentpath="/nowhere")
    agent = fleet.agent("web1", relay, puppet_facts_path=str(fleet.folder / "facts"))
    agent.write("../facts/site.txt", f"out={fleet.folder}\r\ntrusted=forged\r\n")
    for path, text in CLASSES.items():
        top.write(f"../code/production/{path}", text)
    wait_for_keys(relay, "pending", "web1")
    assert "web1" in relay.run("puppet", "cert", "list").stdout
    relay.run("puppet", "cert", "sign", "web1").check()
    top.wait_for(agent)
    return top, relay, agent


def set_site(top, body):
    top.write(
        "../code/production/manifests/site.pp", f"node web1 {{ include motd, tools\n{body} }}"
    )


@pytest.mark.sandboxed
def test_an_agent_converges_and_reports(fleet, site):
    top, relay, agent = site
    set_site(top, "user { 'test123': ensure => present }")
    assert agent.run("puppet", "agent", "-t", "--noop").code == 0
    assert not (fleet.folder / "motd").exists()
    assert [agent.run("puppet", "agent", "-t").code for _ in range(2)] == [2, 0]
    assert pwd.getpwnam("test123")
    assert (fleet.folder / "motd").read_text() == "private-words web1"
    assert (fleet.folder / "tools/bin/run").read_text() == "tool"
    until(
        lambda: "puppet.run" in top.run("mangrove report", "--out=json", "--detail").stdout,
        "the report",
    )
    assert not files_holding(relay.folder, "private-words")


def test_the_top_starts_a_run_and_a_schedule_outlasts_it(fleet, site):
    top, relay, agent = site
    motd = fleet.folder / "motd"
    set_site(top, "")
    changed = top.returns("web1", "puppet.run")["web1"]
    assert all(state["changes"] for state in changed.values())
    assert len(changed) == 2

    set_site(top, "fail('broken-site')")
    broken = agent.run("puppet", "agent", "-t")
    assert broken.code == 1
    assert "site.pp:2: broken-site" in broken.stderr
    assert "no master has" in agent.run("puppet", "agent", "-t", "-E", "other").stderr

    top.stop()
    motd.unlink()
    agent.run("puppet", "agent").check()
    agent.run("puppet", "agent", "--runinterval=1h").check()
    until(motd.exists, "the kept catalog to be applied")


def test_a_link_in_a_module_is_sent_as_a_link(fleet, site):
    top, _, agent = site
    set_site(top, "")
    secret = fleet.folder / "secret"
    secret.write_text("the-masters-own")
    (fleet.folder / "code/production/modules/tools/files/tree/link").symlink_to(secret)
    assert agent.run("puppet", "agent", "-t").code == 2
    assert (fleet.folder / "tools/link").readlink() == secret
