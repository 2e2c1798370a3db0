"""Playbooks through a relay and its agents, and beside them over SSH."""

import json
import random
import re

import pytest

from harness import BIN, Fleet, run
from harness.sshd import SERVER, Sshd

UNREACHABLE = 4


@pytest.fixture(scope="module")
def top():
    with Fleet() as fleet:
        top = fleet.master("top")
        relay = fleet.master("relay", top)
        fleet.agent("near", top)
        fleet.agent("far", relay)
        fleet.ready(top)
        yield top


def ansible(top, program, *args, hosts="near,far,"):
    env = {"ANSIBLE_CONFIG": str(top.write("ansible.cfg", "")), **top.env}
    return run(BIN / program, "--config-dir", top.folder, "-i", hosts, *args, env=env)


def play(top, folder, *tasks):
    path = folder / "site.yml"
    path.write_text(json.dumps([{"hosts": "all", "gather_facts": False, "tasks": tasks}]))
    return ansible(top, "ansible-playbook", path)


def test_a_host_with_an_agent_is_reached_through_it(top):
    result = ansible(top, "ansible", "all", "-m", "ping", "-o").check()
    assert sorted(result.stdout.splitlines()) == [
        f'{name} | SUCCESS => {{"changed": false, "ping": "pong"}}' for name in ("far", "near")
    ]
    jobs = top.request("jobs")
    assert {job["tgt"][0] for job in jobs if job["fun"] == "playbook.task"} == {"near", "far"}


def test_a_file_past_the_limit_of_a_job_is_sent_once(top, tmp_path):
    content = random.Random(1).randbytes(2_500_000)
    (tmp_path / "large").write_bytes(content)
    task = {"copy": {"src": "large", "dest": f"{tmp_path}/{{{{ inventory_hostname }}}}"}}

    def pieces():
        return sum(job["fun"] == "playbook.stage" for job in top.request("jobs"))

    before = pieces()
    assert play(top, tmp_path, task).check().stdout.count("changed=1") == 2
    assert (tmp_path / "far").read_bytes() == (tmp_path / "near").read_bytes() == content
    assert play(top, tmp_path, task).check().stdout.count("changed=0") == 2
    assert pieces() - before == 6
    assert not list(top.folder.parent.glob("*/var/cache/salt/minion/playbook-uploads/*"))


def test_the_history_and_the_audit_record_hold_no_secret(top, tmp_path):
    tasks = [
        {"shell": "echo hunter2$PIN", "environment": {"PIN": "pin42"}, "register": "said"},
        {"assert": {"that": "said.stdout == 'hunter2pin42'"}},
    ]
    play(top, tmp_path, *tasks).check()
    jobs = [job for job in top.request("jobs") if job["kwarg"].get("module") == "shell"]
    results = [top.lookup(job["jid"]) for job in jobs]
    assert len(results) == 2
    assert all(answer["changed"] for result in results for answer in result.values())
    kept = repr([jobs, results, top.request("audit")])
    assert "playbook.task" in kept
    assert not re.search("hunter2|pin42", kept)


def test_an_agent_that_is_down_is_unreachable(fleet):
    top = fleet.master("top")
    fleet.agent("near", top)
    far = fleet.agent("far", top)
    fleet.ready(top)
    far.stop()
    top.configure(timeout=3)
    result = ansible(top, "ansible", "far", "-m", "ping")
    assert result.code == UNREACHABLE
    assert "far | UNREACHABLE!" in result.stdout
    assert "through its agent" in result.stdout


@pytest.mark.skipif(not SERVER.exists(), reason="needs openssh-server")
@pytest.mark.sandboxed
def test_one_play_mixes_agents_and_ssh_and_changes_user(fleet):
    top = fleet.master("top")
    fleet.agent("near", top)
    fleet.ready(top)
    with Sshd(fleet, "plain") as server:
        hosts = {"all": {"hosts": {"near": None, "plain": server.variables()}}}
        inventory = top.write("hosts.yml", json.dumps(hosts))
        become = ("-b", "--become-user", "daemon", "-a", "id -un", "-o")
        result = ansible(top, "ansible", "all", *become, hosts=inventory).check()
        assert sorted(result.stdout.splitlines()) == [
            f"{name} | CHANGED | rc=0 | (stdout) daemon" for name in ("near", "plain")
        ]
        assert server.logins == 1
