"""Masters with roots of their own, for the tests of files and pillar."""

import hashlib
from pathlib import Path
from typing import Any, NamedTuple

from harness import Fleet, Node

SECRET = "marigold-4417"


class Tiers(NamedTuple):
    top: Node
    upper: Node
    lower: Node
    web: Node


def master(fleet: Fleet, name: str, *parents: Node | str, **settings: Any) -> Node:
    """Its roots are base/, dev/ and pillar/ in its folder, which do not exist yet."""
    node = fleet.master(name, *parents, start=False)
    roots = {env: [node.folder / env] for env in ("base", "dev")}
    own = {"file_roots": roots, "pillar_roots": {"base": [node.folder / "pillar"]}}
    node.configure(**own | settings)
    node.start()
    return node


def tiers(fleet: Fleet, **agent_settings: Any) -> Tiers:
    top = master(fleet, "top")
    upper = master(fleet, "upper", top)
    lower = master(fleet, "lower", upper)
    web = fleet.agent("web", lower, **agent_settings)
    top.wait_for(web)
    return Tiers(top, upper, lower, web)


def give_pillar(node: Node, text: str) -> None:
    node.write("pillar/all.sls", text)
    node.write("pillar/top.sls", "base:\n  '*': [all]\n")


def give_state(node: Node, agent: Node, template: str) -> None:
    """The highstate renders `template` into `out` in the agent's folder."""
    node.write("base/top.sls", "base:\n  '*': [app]\n")
    node.write("base/app.j2", template)
    node.write(
        "base/app.sls",
        f"{agent.folder}/out:\n  file.managed:\n"
        "    - source: salt://app.j2\n    - template: jinja\n",
    )


def output(agent: Node) -> str | None:
    path = agent.folder / "out"
    return path.read_text() if path.exists() else None


def cache(node: Node) -> Path:
    return node.folder / "var/cache/salt" / node.kind / "mangrove-files"


def cached(node: Node, content: bytes) -> Path:
    return cache(node) / hashlib.sha256(content).hexdigest()
