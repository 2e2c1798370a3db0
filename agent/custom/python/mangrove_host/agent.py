"""The line to the agent. Either side may make a request while it works on one of the other's."""

from __future__ import annotations

import json
import math
import os
import threading
from collections.abc import Callable, Iterator, Mapping, MappingView, Set
from typing import Any

from mangrove_host.errors import CommandExecutionError

Message = dict[str, Any]
TAGS = ("__bytes__", "__pairs__")


def encode(value: Any) -> Any:
    """What JSON can hold. A value that the agent has no type for becomes its text."""
    if isinstance(value, str):
        return value if value.isascii() else encode(value.encode(errors="surrogateescape"))
    if isinstance(value, (bytes, bytearray)):
        try:
            return value.decode()
        except UnicodeDecodeError:
            return {"__bytes__": value.hex()}
    if isinstance(value, Mapping):
        pairs = [(encode(key), encode(item)) for key, item in value.items()]
        plain = all(isinstance(k, str) and k not in TAGS and "\0" not in k for k, _ in pairs)
        return dict(pairs) if plain else {"__pairs__": pairs}
    if isinstance(value, (list, tuple, Set, MappingView, Iterator, range)):
        return [encode(item) for item in value]  # type: ignore[union-attr]
    fits = isinstance(value, int) and -(2**63) <= value < 2**63
    if value is None or fits or (isinstance(value, float) and math.isfinite(value)):
        return value
    return encode(str(value))


def decode(item: Message) -> Any:
    if "__bytes__" in item:
        return bytes.fromhex(item["__bytes__"])
    if "__pairs__" in item:
        return {tuple(k) if isinstance(k, list) else k: v for k, v in item["__pairs__"]}
    return item


class Agent:
    def __init__(self) -> None:
        # Modules print, and start programs that read, so the line moves out of their way.
        self._fd = os.dup(0)
        self._input = os.fdopen(self._fd, "rb", closefd=False)
        self._output = os.fdopen(self._fd, "wb", closefd=False)
        os.dup2(os.open(os.devnull, os.O_RDONLY), 0)
        os.dup2(2, 1)
        self._turn = threading.RLock()  # Between the threads that a module starts.
        self._pid = os.getpid()
        self.revision = 0
        self.handler: Callable[[Message], Message] = dict

    def _send(self, message: Message) -> None:
        self._output.write(json.dumps(message).encode() + b"\n")
        self._output.flush()

    def serve(self) -> Message | None:
        """Answers requests until a reply comes, which it returns, or until the job ends."""
        while line := self._input.readline():
            message: Message = json.loads(line, object_hook=decode)
            self.revision = message["revision"]
            if "op" not in message:
                return message
            self._send(self.handler(message))
        return None

    def ask(self, op: str, **fields: Any) -> Any:
        if os.getpid() != self._pid:
            raise CommandExecutionError("a forked process cannot call the agent")
        with self._turn:
            self._send(encode({"op": op, **fields}))
            reply = self.serve()
        if reply is None:
            raise SystemExit("the job has ended")
        if "error" in reply:
            raise CommandExecutionError(reply["error"])
        return reply["return"]

    def call(self, function: str, /, *args: Any, **kwargs: Any) -> Any:
        """Calls a built-in function."""
        return self.ask("call", function=function, args=args, kwargs=kwargs, builtin=True)


agent = Agent()
