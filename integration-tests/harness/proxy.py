"""A TCP proxy in front of a master, which delays, counts and cuts what passes."""

import contextlib
import queue
import socket
import threading
import time

from harness.fleet import PUBLISH_PORT, RET_PORT, Fleet
from harness.node import Node

UP, DOWN = 0, 1


class Proxy:
    """A context manager. Children join `master` by naming `address` as their parent.

    `flights` is the longest chain of crossings, each sent after the one before it had arrived, so
    two make a round trip however busy the machine is.
    """

    def __init__(self, fleet: Fleet, master: Node, round_trip_s: float = 0) -> None:
        self.address = fleet.new_address()
        self.bytes_down = 0
        self._master, self._delay_s = master.address, round_trip_s / 2
        self._arrived = [0, 0]  # The longest chain that has ended at each side.
        self._in_flight = 0
        self._lock = threading.Lock()
        self._connections: list[socket.socket] = []
        self._listeners = [
            socket.create_server((self.address, port)) for port in (PUBLISH_PORT, RET_PORT)
        ]

    def __enter__(self) -> "Proxy":
        for listener in self._listeners:
            threading.Thread(target=self._accept, args=(listener,), daemon=True).start()
        return self

    def __exit__(self, *_: object) -> None:
        end(self._listeners)
        self.cut()

    @property
    def flights(self) -> int:
        return max(self._arrived)

    def start_counting(self) -> bool:
        """Counts flights from 0, unless something is on its way."""
        with self._lock:
            if not self._in_flight:
                self._arrived = [0, 0]
            return not self._in_flight

    def cut(self) -> None:
        """Ends the present connections. New ones are taken."""
        connections, self._connections = self._connections, []
        end(connections)

    def _accept(self, listener: socket.socket) -> None:
        port = listener.getsockname()[1]
        with contextlib.suppress(OSError):
            while True:
                child, _ = listener.accept()
                try:
                    parent = socket.create_connection((self._master, port))
                except ConnectionRefusedError:
                    child.close()
                    continue
                self._connections += [child, parent]
                self._carry(child, parent, UP)
                self._carry(parent, child, DOWN)

    def _carry(self, source: socket.socket, sink: socket.socket, way: int) -> None:
        pieces: queue.SimpleQueue[tuple[float, int, bytes]] = queue.SimpleQueue()
        sink.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)

        def receive() -> None:
            with contextlib.suppress(OSError):
                while data := source.recv(1 << 20):
                    with self._lock:
                        self._in_flight += 1
                        self.bytes_down += len(data) * way
                        chain = self._arrived[1 - way] + 1
                    pieces.put((time.monotonic() + self._delay_s, chain, data))
            pieces.put((0, 0, b""))

        def deliver() -> None:
            for due, chain, data in iter(pieces.get, (0, 0, b"")):
                time.sleep(max(due - time.monotonic(), 0))
                with self._lock:
                    self._in_flight -= 1
                    self._arrived[way] = max(self._arrived[way], chain)
                with contextlib.suppress(OSError):
                    sink.sendall(data)
            with contextlib.suppress(OSError):
                sink.shutdown(socket.SHUT_WR)

        for half in (receive, deliver):
            threading.Thread(target=half, daemon=True).start()


def end(sockets: list[socket.socket]) -> None:
    for each in sockets:
        with contextlib.suppress(OSError):
            each.shutdown(socket.SHUT_RDWR)
        each.close()
