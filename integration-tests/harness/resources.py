"""Runs single states on a masterless node, and checks that they converge."""

import json
import os
from pathlib import Path
from typing import Any

from harness.node import Node
from harness.programs import run


def sh(script: str) -> str:
    """What a shell script that must succeed printed."""
    return run("bash", "-euc", script).check().stdout.strip()


def stand_in(name: str, script: str) -> None:
    """Puts a shell script in the place of a tool that cannot work in the sandbox."""
    assert os.environ.get("MANGROVE_SANDBOX")
    path = Path("/usr/local/sbin", name)
    path.write_text(f"#!/bin/bash\n{script}\n")
    path.chmod(0o755)
    os.environ["PATH"] = f"{path.parent}:{os.environ['PATH']}"


class Resources:
    def __init__(self, node: Node) -> None:
        self.node = node
        self.files = node.folder / "files"
        self.files.mkdir()
        node.configure(file_roots={"base": [self.files]})

    def run_all(self, *states: tuple[str, dict[str, Any]], test: bool = False) -> list[Any]:
        """Applies (function, arguments) pairs in one run. Their IDs are s0, s1 and so on."""
        tree = {
            f"s{index}": {function: [{key: value} for key, value in arguments.items()]}
            for index, (function, arguments) in enumerate(states)
        }
        (self.files / "s.sls").write_text("#!json\n" + json.dumps(tree, default=str))
        returned = self.node.salt_call("state.apply", "s", f"test={test}").json["local"]
        assert isinstance(returned, dict), returned
        return sorted(returned.values(), key=lambda state: int(state["__run_num__"]))

    def run(self, function: str, name: object, /, test: bool = False, **arguments: Any) -> Any:
        return self.run_all((function, {"name": name, **arguments}), test=test)[0]

    def unchanged(self, function: str, name: object, /, **arguments: Any) -> None:
        for test in (True, False):
            state = self.run(function, name, test, **arguments)
            assert (state["result"], state["changes"]) == (True, {}), state

    def converge(self, function: str, name: object, /, **arguments: Any) -> Any:
        """A dry run, a real one that still finds the work, and both again. Gives the changes."""
        state = self.run(function, name, True, **arguments)
        assert state["result"] is None, state
        state = self.run(function, name, **arguments)
        assert (state["result"], state.get("warnings")) == (True, None), state
        assert state["changes"], state
        self.unchanged(function, name, **arguments)
        return state["changes"]

    def refused(self, function: str, name: object, /, **arguments: Any) -> str:
        """The comment of a state that must fail without changes."""
        state = self.run(function, name, **arguments)
        assert (state["result"], state["changes"]) == (False, {}), state
        return str(state["comment"])
