"""An unchanged play beside ansible-playbook with pipelining, through agents and over SSH.

It starts an sshd, so it runs itself again in the tests' sandbox, which needs root.
"""

import json
import os
import re
import subprocess
import sys
from contextlib import ExitStack
from pathlib import Path
from typing import Any

from measure import Bench, Check, Figure, run_once, timed, wait_for_agents

from harness import REPO, Fleet
from harness.sshd import SERVER, Sshd

PEER = Path("/usr/bin/ansible-playbook")
TEMPLATE = """\
{% for n in range(20) %}
upstream {{ inventory_hostname }}:{{ 9000 + site + n }};
{% endfor %}
"""


def write_play(folder: Path, sites: int) -> Path:
    tasks: list[dict[str, Any]] = []
    for site in range(sites):
        home = f"{folder}/out/{{{{ inventory_hostname }}}}/{site}"
        tasks += [
            {"file": {"path": home, "state": "directory", "mode": "0755"}},
            {"template": {"src": "site.j2", "dest": f"{home}/conf"}, "vars": {"site": site}},
            {"copy": {"content": f"site {site}\n", "dest": f"{home}/name", "mode": "0644"}},
            {"lineinfile": {"path": f"{home}/list", "line": "enabled", "create": True}},
            {"command": f"cat {home}/name", "changed_when": False},
        ]
    (folder / "site.j2").write_text(TEMPLATE)
    play = folder / "site.yml"
    play.write_text(json.dumps([{"hosts": "all", "gather_facts": False, "tasks": tasks}]))
    return play


def write_inventory(path: Path, hosts: dict[str, Any]) -> Path:
    path.write_text(json.dumps({"all": {"hosts": hosts}}))
    return path


def recap_is(hosts: int, tasks: int, changed: str = "0") -> Check:
    line = rf": ok={tasks} +changed={changed} +unreachable=0 +failed=0 +skipped=0 "
    return lambda text: len(re.findall(line, text)) == hosts


def time_peer(bench: Bench, folder: Path, args: list[str | Path], check: Check) -> Figure | None:
    if bench.tiny or not PEER.exists():
        return None
    settings = [f"HOME={folder}", "ANSIBLE_PIPELINING=1", "ANSIBLE_PYTHON_INTERPRETER=auto_silent"]
    return Figure([run_once(["/usr/bin/env", *settings, PEER, *args], check)], "ms")


def measure(bench: Bench) -> None:
    count, sites = bench.size(10, 2), bench.size(10, 1)
    names = [f"host{n}" for n in range(count)]
    bench.heading(f"An unchanged play of {5 * sites} tasks on {count} hosts")
    unchanged = recap_is(count, 5 * sites)
    with Fleet(bench.bin_dir) as fleet, ExitStack() as servers:
        top = fleet.master("top")
        for name in names:
            fleet.agent(name, top)
        wait_for_agents(top, count)
        logins = {name: servers.enter_context(Sshd(fleet, name)).variables() for name in names}
        by_ssh = {name: login | {"ansible_connection": "ssh"} for name, login in logins.items()}
        common: list[str | Path] = [write_play(fleet.folder, sites), "-f", str(count), "-i"]
        agents = [*common, write_inventory(fleet.folder / "agents.yml", dict.fromkeys(names))]
        ssh = [*common, write_inventory(fleet.folder / "ssh.yml", by_ssh)]
        ours: list[str | Path] = [bench.bin_dir / "ansible-playbook", "--config-dir", top.folder]
        run_once([*ours, *agents], recap_is(count, 5 * sites, str(4 * sites)))
        through_agents = timed([*ours, *agents], unchanged, bench.runs)
        over_ssh = timed([*ours, *ssh], unchanged, bench.runs)
        peer = ("Ansible", time_peer(bench, fleet.folder, ssh, unchanged))
    bench.report("through agents", through_agents, peer, at_least=50)
    bench.report("over SSH", over_ssh, peer, at_least=20)


def run(bench: Bench) -> None:
    if os.environ.get("MANGROVE_SANDBOX"):
        measure(bench)
    elif os.geteuid() != 0 or not SERVER.exists():
        bench.heading("Playbooks: left out, as they need root and openssh-server")
    else:
        sandbox = REPO / "integration-tests/harness/sandbox"
        options = ["--runs", str(bench.runs), *(["--tiny"] if bench.tiny else [])]
        argv = [str(sandbox), sys.executable, "-B", str(REPO / "bench/run.py"), *options]
        subprocess.run([*argv, "playbooks"], check=True)
