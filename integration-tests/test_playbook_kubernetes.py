"""Plays that manage a real cluster from a host, which is behind a relay or is reached by SSH."""

import json

import pytest

from harness import BIN, run
from harness.sshd import SERVER, Sshd

PLAYS = {
    "look.yml": """\
- hosts: all
  tasks:
    - kubernetes.core.k8s_info: {kind: Namespace, name: myns1, kubeconfig: "{{ kubeconfig }}"}
      register: found
    - debug: var=found
""",
    "make.yml": """\
- hosts: all
  tasks:
    - kubernetes.core.k8s:
        {api_version: v1, kind: Namespace, name: myns1, state: present}
      environment: {K8S_AUTH_KUBECONFIG: "{{ kubeconfig }}"}
""",
}


def check_namespace(folder, cluster, variables, env):
    def ansible(*words):
        return run(BIN / words[0], "-i", folder / "hosts.json", *words[1:], env=env).check().stdout

    def look():
        shown = ansible("ansible-playbook", folder / "look.yml").partition("=> ")[2]
        return json.JSONDecoder().raw_decode(shown)[0]["found"]

    host = {"kubeconfig": str(cluster.kubeconfig), **variables}
    (folder / "hosts.json").write_text(json.dumps({"all": {"hosts": {"web": host}}}))
    for name, text in PLAYS.items():
        (folder / name).write_text(text)
    assert '"ping": "pong"' in ansible("ansible", "all", "-m", "ping")
    assert look().items() >= {"api_found": True, "resources": []}.items()
    assert "changed=1" in ansible("ansible-playbook", "--check", folder / "make.yml")
    assert cluster.get("/api/v1/namespaces/myns1") is None
    assert "changed=1" in ansible("ansible-playbook", folder / "make.yml")
    assert "changed=0" in ansible("ansible-playbook", folder / "make.yml")
    assert [found["status"]["phase"] for found in look()["resources"]] == ["Active"]


@pytest.mark.xdist_group("kubernetes")
def test_through_a_relay(fleet, cluster):
    top = fleet.master("top")
    fleet.agent("web", fleet.master("relay", top))
    fleet.ready(top)
    check_namespace(fleet.folder, cluster, {}, {"SALT_CONFIG_DIR": str(top.folder)})
    assert "web" in json.dumps(top.runner("jobs.list_jobs"))


@pytest.mark.slow
@pytest.mark.sandboxed
@pytest.mark.skipif(not SERVER.exists(), reason="needs openssh-server")
def test_over_ssh(fleet, cluster):
    with Sshd(fleet, "web") as server:
        check_namespace(fleet.folder, cluster, server.variables(), {})
        assert server.logins
