"""A tree of nodes in a temporary folder, on loopback addresses that nobody else uses."""

import contextlib
import errno
import os
import random
import shutil
import signal
import socket
import tempfile
from pathlib import Path
from typing import Any

from harness.node import Node
from harness.programs import BIN, process_status

# Not the defaults, which a real master on this machine may hold on every address.
PUBLISH_PORT, RET_PORT = 24505, 24506
MARKER = "MANGROVE_FLEET"


def reserve_network() -> tuple[int, socket.socket]:
    """Picks the N of 127.N.0.0/16, which is ours for as long as the socket is open."""
    for number in random.SystemRandom().sample(range(32, 255), 200):
        lock = socket.socket(socket.AF_UNIX)
        try:
            lock.bind(f"\0mangrove-fleet-127.{number}")
            for host in range(1, 17):  # A run that was killed may have left masters behind.
                socket.create_server((f"127.{number}.0.{host}", PUBLISH_PORT)).close()
        except OSError as error:
            lock.close()
            if error.errno != errno.EADDRINUSE:
                raise
        else:
            return number, lock
    raise OSError("every loopback network is taken")


class Fleet:
    """A context manager that ends all that it started, and fails if a daemon crashed.

    Masters accept every key and admit relays, unless their settings say otherwise. `defaults` are
    settings for each node that is made afterwards.
    """

    def __init__(self, bin_dir: Path = BIN, **defaults: Any) -> None:
        self.bin_dir = bin_dir.resolve()
        self.defaults = defaults
        self.nodes: list[Node] = []
        # A short name, since a socket's path may have only 107 bytes.
        self.folder = Path(tempfile.mkdtemp(prefix="mg-")).resolve()
        self.env = {MARKER: str(self.folder)}
        self._network, self._lock = reserve_network()
        self._addresses = 0

    def __enter__(self) -> "Fleet":
        return self

    def __exit__(self, *_: object) -> None:
        with contextlib.ExitStack() as steps:
            steps.callback(shutil.rmtree, self.folder, ignore_errors=True)
            steps.callback(self._lock.close)
            steps.callback(self._kill_strays)
            for node in self.nodes:
                if node.process:
                    steps.callback(node.stop)

    def new_address(self) -> str:
        high, low = divmod(self._addresses, 250)
        self._addresses += 1
        return f"127.{self._network}.{high}.{low + 1}"

    def _add(self, name: str, kind: str, settings: dict[str, Any], start: bool) -> Node:
        folder = self.folder / f"{len(self.nodes)}-{name[:16]}"
        node = Node(name, kind, folder, self.bin_dir, dict(self.env))
        node.configure(**{"id": name, "root_dir": str(folder), **self.defaults, **settings})
        self.nodes.append(node)
        if start:
            node.start()
        return node

    def master(self, name: str, *parents: Node | str, start: bool = True, **settings: Any) -> Node:
        """A top master, or a relay if it has parents."""
        own = {
            "interface": self.new_address(),
            "publish_port": PUBLISH_PORT,
            "ret_port": RET_PORT,
            "auto_accept": True,
            "order_masters": True,
            "timeout": self.defaults.get("timeout", 30),  # Enough for a busy machine.
        }
        if parents:
            own |= {"syndic_master": hosts_of(parents), "syndic_master_port": RET_PORT}
        return self._add(name, "master", own | settings, start)

    def agent(
        self,
        name: str,
        parent: Node | str,
        *others: Node | str,
        start: bool = True,
        **settings: Any,
    ) -> Node:
        own = {"master": hosts_of((parent, *others)), "master_port": RET_PORT}
        return self._add(name, "minion", own | settings, start)

    def masterless(self, name: str = "solo", **settings: Any) -> Node:
        """A node with no daemon, for `Node.call` and `Node.salt_call`."""
        return self._add(name, "minion", {"file_client": "local", **settings}, start=False)

    @property
    def agents(self) -> list[Node]:
        return [node for node in self.nodes if "master" in node.settings]

    def ready(self, top: Node) -> None:
        """Waits until every agent that is running answers `top`."""
        top.wait_for(*(agent for agent in self.agents if agent.process))

    def logs(self) -> str:
        """The end of each daemon's log, for the report of a failure."""
        return "\n".join(f"--- {node}\n{node.log[-3000:]}" for node in self.nodes if node.log)

    def _started_here(self, pid: int) -> bool:
        try:
            if Path(f"/proc/{pid}/exe").readlink() != (self.bin_dir / "salt-minion").resolve():
                return False
            return f"{MARKER}={self.folder}\0".encode() in Path(f"/proc/{pid}/environ").read_bytes()
        except OSError:
            return False

    def _kill_strays(self) -> None:
        """Ends daemons that detached and jobs that outlived their agent, with their children."""
        pids = [int(name) for name in os.listdir("/proc") if name.isdigit()]
        strays = [pid for pid in pids if self._started_here(pid)]
        parents = {pid: process_status(pid).get("PPid") for pid in pids} if strays else {}
        while strays:
            stray = strays.pop()
            strays += [pid for pid, parent in parents.items() if parent == str(stray)]
            with contextlib.suppress(ProcessLookupError):
                os.kill(stray, signal.SIGKILL)


def hosts_of(parents: tuple[Node | str, ...]) -> str | list[str]:
    hosts = [parent if isinstance(parent, str) else parent.address for parent in parents]
    return hosts[0] if len(hosts) == 1 else hosts
