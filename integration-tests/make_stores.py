"""Writes stores/VERSION.tar.xz: the files of a master and an agent, as this release leaves them.

    /usr/bin/python3 integration-tests/make_stores.py

Run it for each release, and keep the archives of earlier ones: test_formats.py opens them all.
"""

import json
import os
import tarfile
from pathlib import Path
from typing import Any

from harness import BIN, Fleet, run, until
from harness.node import Node

STORES = Path(__file__).parent / "stores"
KEPT = ("etc/salt/pki", "var/cache/salt")
MASTER: dict[str, Any] = {"keep_jobs_seconds": 0, "auto_accept": False}


def write_grains(agent: Node) -> None:
    """Those of the machine that runs this are no business of the archive's."""
    blank = {name: "" for name in agent.call("grains.ls") if name != "id"}
    agent.configure(grains=blank | {"role": "front"})


def fill(fleet: Fleet) -> tuple[Node, Node, dict[str, str]]:
    top = fleet.master("top", start=False, **MASTER)
    state = top.write("states/demo.sls", "demo: test.succeed_with_changes\n")
    job = {"function": "test.ping", "days": 10000}
    pillar = top.write("pillar/all.sls", json.dumps({"schedule": {"rare": job}}))
    top.write("pillar/top.sls", "base: {'*': [all]}\n")
    top.configure(file_roots={"base": [state.parent]}, pillar_roots={"base": [pillar.parent]})
    top.start()
    token = top.run("mangrove token", "create").check().stdout.strip()
    agent = fleet.agent("web1", top, join_token=token, start=False)
    write_grains(agent)
    agent.env["GATE"] = str(agent.folder / "gate")
    agent.start()
    top.wait_for(agent)
    top.run("mangrove rotate-key", "-y").check()
    top.wait_for(agent)
    top.returns("web1", "state.apply", "demo")
    top.returns("web1", "mine.send", "note", "mine_function=test.echo", "text=mined")
    until(lambda: top.request("report", tgt="web1")[1]["status"] == "changed")
    done = top.submit("web1", "cmd.run", "echo done")
    until(lambda: top.lookup(done))
    return top, agent, {"done": done, "address": top.address}


def leave_a_result_in_the_outbox(top: Node, agent: Node) -> str:
    jid = top.submit("web1", "cmd.run", 'until [ -e "$GATE" ]; do sleep 0.1; done; echo late')
    until(lambda: agent.call("saltutil.running"))
    top.stop()
    (agent.folder / "gate").touch()
    until(lambda: not agent.call("saltutil.running"))
    agent.stop()
    return jid


def anonymous(member: tarfile.TarInfo) -> tarfile.TarInfo:
    member.uid = member.gid = member.mtime = 0
    member.uname = member.gname = ""
    return member


def main() -> None:
    version = run(BIN / "mangrove", "--version").check().stdout.split()[1]
    with Fleet() as fleet:
        top, agent, facts = fill(fleet)
        facts["late"] = leave_a_result_in_the_outbox(top, agent)
        with tarfile.open(STORES / f"{version}.tar.xz", "w:xz") as archive:
            archive.add(top.write("facts.json", json.dumps(facts)), "facts.json", filter=anonymous)
            for node in (top, agent):
                for folder in KEPT:
                    archive.add(node.folder / folder, f"{node.kind}/{folder}", filter=anonymous)


if __name__ == "__main__":
    os.environ.pop("SUDO_USER", None)
    main()
