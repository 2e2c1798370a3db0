"""One master, relay or agent: its folder, its daemon, and commands aimed at it."""

import json
import os
import re
import signal
import subprocess
from collections.abc import Iterable
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from harness import local_socket
from harness.programs import PATIENCE_S, Result, process_status, run, until


@dataclass(eq=False)
class Node:
    name: str
    kind: str  # The name of its config file: "master" or "minion".
    folder: Path  # Both its config folder and its root_dir.
    bin_dir: Path
    env: dict[str, str]
    settings: dict[str, Any] = field(default_factory=dict)
    # Goes before the daemon's command line, and must exec it: `prlimit`, `ip netns exec`.
    wrapper: list[str] = field(default_factory=list)
    process: subprocess.Popen[bytes] | None = None

    def __repr__(self) -> str:
        return f"<{self.kind} {self.name}>"

    @property
    def address(self) -> str:
        return str(self.settings["interface"])

    @property
    def socket(self) -> Path:
        return self.folder / "var/run/salt/master/mangrove.sock"

    @property
    def pki(self) -> Path:
        return self.folder / "etc/salt/pki" / self.kind

    def configure(self, **settings: Any) -> None:
        """Changes the config file. None removes a key."""
        merged = {**self.settings, **settings}
        self.settings = {key: value for key, value in merged.items() if value is not None}
        lines = (
            f"{key}: {json.dumps(value, ensure_ascii=False, default=str)}\n"
            for key, value in self.settings.items()
        )
        self.write(self.kind, "".join(lines))

    def write(self, name: str, text: str) -> Path:
        """Puts a file in the node's folder."""
        path = self.folder / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(text, encoding="utf-8")
        return path

    # The daemon

    def start(self, *args: str) -> None:
        """Starts the daemon in the foreground. A master serves commands when this returns."""
        assert self.process is None, f"{self} is running already"
        with (self.folder / "console.log").open("ab") as console:
            self.process = subprocess.Popen(
                [*self.wrapper, *self.argv(f"salt-{self.kind}", *args)],
                env={**os.environ, **self.env},
                stdin=subprocess.DEVNULL,
                stdout=console,
                stderr=console,
                start_new_session=True,
            )
        if self.kind == "master":
            until(self._serves, f"{self} to start")

    def _serves(self) -> bool:
        self.check_alive()
        try:
            self.request("stats")
        except (FileNotFoundError, ConnectionError):
            return False
        return True

    def check_alive(self) -> None:
        if self.process and (code := self.process.poll()) is not None:
            self.process = None
            raise AssertionError(f"{self} ended by itself with code {code}:\n{self.log[-4000:]}")

    @property
    def pid(self) -> int:
        assert self.process, f"{self} is not running"
        return self.process.pid

    def signal(self, number: int) -> None:
        self.check_alive()
        os.kill(self.pid, number)

    def _end(self, *numbers: int) -> int:
        for number in numbers:
            self.signal(number)
        assert self.process
        code = self.process.wait(PATIENCE_S)
        self.process = None
        return code

    def stop(self) -> None:
        """Sends SIGTERM, and expects a clean exit."""
        code = self._end(signal.SIGCONT, signal.SIGTERM)
        # A daemon that has only just been started has no handler yet.
        assert code in (0, -signal.SIGTERM), f"{self} exited with {code}:\n{self.log[-4000:]}"

    def kill(self) -> None:
        """Crashes the daemon. Its jobs live on."""
        self._end(signal.SIGKILL)

    def restart(self, **settings: Any) -> None:
        self.stop()
        self.configure(**settings)
        self.start()

    @property
    def rss_kib(self) -> int:
        return int(process_status(self.pid)["VmRSS"].split()[0])

    @property
    def log(self) -> str:
        """All that the daemon has printed, over every start."""
        path = self.folder / "console.log"
        return path.read_text(errors="replace") if path.exists() else ""

    def log_lines(self, pattern: str) -> list[str]:
        return [line for line in self.log.splitlines() if re.search(pattern, line, re.IGNORECASE)]

    def wait_for_log(self, pattern: str) -> list[str]:
        return until(lambda: self.log_lines(pattern), f"{self} to log /{pattern}/")

    # Commands

    def argv(self, command: str, *args: str | Path) -> list[str]:
        """`command` is a program's name, or "mangrove" and a subcommand."""
        program, *subcommand = command.split()
        return [*map(str, (self.bin_dir / program, *subcommand, "-c", self.folder, *args))]

    def run(self, command: str, *args: str | Path, stdin: str = "") -> Result:
        return run(*self.argv(command, *args), stdin=stdin, env=self.env)

    def salt(self, *args: str | Path) -> Result:
        """`salt`, with one JSON document as its output."""
        return self.run("salt", "--out=json", "--static", *args)

    def returns(self, *args: str | Path) -> Any:
        """What each agent returned, for a `salt` command that must succeed."""
        return self.salt(*args).check().json

    def runner(self, *args: str) -> Any:
        """What a `salt-run` function returned."""
        return self.run("salt-run", "--out=json", *args).json

    def salt_call(self, *args: str | Path) -> Result:
        """`salt-call --local`, with JSON output."""
        return self.run("salt-call", "--local", "--out=json", *args)

    def call(self, *args: str | Path) -> Any:
        """What a `salt-call --local` that must succeed returned."""
        return self.salt_call(*args).check().json["local"]

    def request(self, op: str, **fields: Any) -> list[Any]:
        """Asks the master through its local socket, and returns the items of the reply."""
        return local_socket.request(self.socket, {"op": op, **fields})

    def submit(self, *args: str | Path) -> str:
        """Starts a job without waiting for it, and returns its id."""
        return str(re.findall(r"\b\d{20}\b", self.run("salt", "--async", *args).check().text)[0])

    def lookup(self, jid: str) -> Any:
        return self.runner("jobs.lookup_jid", jid)

    def answering(self, target: str = "*") -> set[str]:
        """The agents that answer a ping within a second."""
        result = self.salt("-t", "1", target, "test.ping")
        returns = result.json if result.stdout.startswith("{") else {}
        return {name for name, answer in returns.items() if answer is True}

    def wait_for(self, *agents: "Node | str") -> None:
        """Waits until all of `agents` answer one ping from this master."""
        silent = wanted = names_of(agents)

        def all_answer() -> bool:
            nonlocal silent
            silent = wanted - self.answering(next(iter(wanted)) if len(wanted) == 1 else "*")
            return not silent

        try:
            until(all_answer)
        except TimeoutError:
            raise TimeoutError(f"{self} got no answer from {sorted(silent)}") from None


def names_of(nodes: Iterable[Node | str]) -> set[str]:
    return {node if isinstance(node, str) else node.name for node in nodes}
