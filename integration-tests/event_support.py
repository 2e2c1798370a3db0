"""A listener on a node's event bus."""

import contextlib
from collections.abc import Callable, Iterator
from fnmatch import fnmatchcase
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


@contextlib.contextmanager
def listen(node: Node, *tags: str) -> Iterator[Listener]:
    path = node.socket
    if node.kind == "minion":
        path = node.folder / "var/run/salt/minion/mangrove-agent.sock"
    with contextlib.closing(local_socket.stream(path, {"op": "listen", "tags": tags})) as items:
        yield Listener(items)
