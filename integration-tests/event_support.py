"""A listener on a node's event bus."""

import contextlib
from collections.abc import Callable, Iterator
from fnmatch import fnmatchcase
from pathlib import Path
from typing import Any

from harness import Node, local_socket


class Listener:
    """Reads events only when asked to. `seen` has all that it has read."""

    def __init__(self, items: Iterator[Any]) -> None:
        self._items = items
        self.seen: list[Any] = []
        assert next(items) == {"listening": True}

    def next(self) -> Any:
        self.seen.append(next(self._items))
        return self.seen[-1]

    def expect(self, glob: str = "*", wanted: Callable[[Any], Any] = bool, **data: Any) -> Any:
        """The first event, read already or not, with such a tag and these values in its data."""

        def fits(event: Any) -> bool:
            has_values = data.items() <= event["data"].items()
            return fnmatchcase(event["tag"], glob) and has_values and bool(wanted(event["data"]))

        for event in self.seen:
            if fits(event):
                return event
        while not fits(event := self.next()):
            pass
        return event

    def tags_until(self, tag: str) -> list[str]:
        last = self.seen.index(self.expect(tag))
        return [event["tag"] for event in self.seen[:last]]


def socket_of(node: Node) -> Path:
    if node.kind == "minion":
        return node.folder / "var/run/salt/minion/mangrove-agent.sock"
    return node.socket


@contextlib.contextmanager
def listen(node: Node, *tags: str) -> Iterator[Listener]:
    request = {"op": "listen", "tags": tags}
    with contextlib.closing(local_socket.stream(socket_of(node), request)) as items:
        yield Listener(items)
