"""Runs the modules of playbooks one at a time, as a controller has a host do."""

import json
import struct
import subprocess
from typing import Any

import msgpack

from harness.programs import BIN, PATIENCE_S


class Tasks:
    def __init__(self, *prefix: str) -> None:
        """`prefix` is the words that go before the command."""
        self.prefix = prefix

    def send(self, request: dict[str, Any]) -> dict[str, Any]:
        body = msgpack.packb(request, default=str, use_bin_type=False)
        done = subprocess.run(
            [*self.prefix, BIN / "mangrove", "task-server"],
            input=struct.pack(">I", len(body)) + body,
            stdout=subprocess.PIPE,
            timeout=5 * PATIENCE_S,
            check=True,
        )
        result: dict[str, Any] = msgpack.unpackb(done.stdout[4:])
        return result

    def run(self, module: str, check: bool = False, /, **args: Any) -> dict[str, Any]:
        result = self.send({"module": module, "args": args, "check": check, "diff": True})
        assert not result.get("failed"), json.dumps(result, default=str)
        return result

    def refused(self, module: str, /, **args: Any) -> str:
        result = self.send({"module": module, "args": args})
        assert result.get("failed"), result
        return str(result["msg"])

    def unchanged(self, module: str, /, **args: Any) -> None:
        for check in (True, False):
            assert not (result := self.run(module, check, **args))["changed"], result

    def converge(self, module: str, /, **args: Any) -> dict[str, Any]:
        """Check mode leaves the change for the real run, and a second run finds none."""
        assert self.run(module, True, **args)["changed"], "in check mode"
        assert (result := self.run(module, **args))["changed"], result
        assert not (again := self.run(module, **args))["changed"], again
        return result
