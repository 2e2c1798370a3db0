"""Debian's OpenSSH server on an address of a fleet. For tests marked `sandboxed`."""

import contextlib
import os
import shutil
import signal
import socket
import subprocess
from pathlib import Path
from typing import Any

from harness.fleet import Fleet
from harness.programs import PATIENCE_S, process_status, run, until

SERVER = Path("/usr/sbin/sshd")
PORT = 24522


def make_key(path: Path, passphrase: str = "") -> Path:
    path.unlink(missing_ok=True)
    run("ssh-keygen", "-q", "-t", "ed25519", "-N", passphrase, "-f", path).check()
    return path


class Sshd:
    """A context manager. Any user may log in with `key`, and `known_hosts` has the host's key.

    A new account counts as locked until it has a password: `useradd -p '*'` will do.

    Each login has `home` for its home folder, unless `own_homes` is set. `options` are further
    lines of sshd_config.
    """

    def __init__(self, fleet: Fleet, name: str, *options: str, own_homes: bool = False) -> None:
        assert os.environ.get("MANGROVE_SANDBOX"), "mark the test as sandboxed"
        self.name, self.address, self.port = name, fleet.new_address(), PORT
        self.folder = fleet.folder / f"sshd-{name}"
        self.home = self.folder / "home"
        self.home.mkdir(parents=True)
        fleet.folder.chmod(0o755)  # sshd reads the keys as the user who logs in.
        self.key = make_key(self.folder / "key")
        self.known_hosts = self.folder / "known_hosts"
        self.process: subprocess.Popen[bytes] | None = None
        public = Path(f"{self.change_host_key()}.pub").read_text()
        self.known_hosts.write_text(f"[{self.address}]:{PORT} {public}")
        variables = {name: os.environ.get(name, "") for name in ("ASAN_OPTIONS", "UBSAN_OPTIONS")}
        variables |= {} if own_homes else {"HOME": str(self.home)}
        lines = [
            *options,
            f"ListenAddress {self.address}:{PORT}",
            f"HostKey {self.folder}/host_key",
            f"AuthorizedKeysFile {self.key}.pub",
            "SetEnv " + " ".join(f"{name}={value}" for name, value in variables.items()),
            "KexAlgorithms curve25519-sha256",  # The default takes ten times the CPU.
            "PidFile none",
            "StrictModes no",
            "MaxStartups 100",
        ]
        (self.folder / "sshd_config").write_text("\n".join(lines) + "\n")

    def __enter__(self) -> "Sshd":
        self.start()
        return self

    def __exit__(self, *_: object) -> None:
        self.stop()

    def change_host_key(self) -> Path:
        """It counts from the next start. `known_hosts` stays as it is."""
        return make_key(self.folder / "host_key")

    def entry(self, **fields: Any) -> dict[str, Any]:
        """For Salt's roster file."""
        options = [f"UserKnownHostsFile={self.known_hosts}"]
        own = {"host": self.address, "port": PORT, "priv": str(self.key), "ssh_options": options}
        return own | fields

    def variables(self) -> dict[str, Any]:
        """For an Ansible inventory."""
        return {
            "ansible_host": self.address,
            "ansible_port": PORT,
            "ansible_ssh_private_key_file": str(self.key),
            "ansible_ssh_common_args": f"-o UserKnownHostsFile={self.known_hosts}",
        }

    def start(self) -> None:
        Path("/run/sshd").mkdir(exist_ok=True)
        argv = [SERVER, "-D", "-f", self.folder / "sshd_config", "-E", self.folder / "log"]
        self.process = subprocess.Popen([*map(str, argv)], stdin=subprocess.DEVNULL)
        until(self._listens, f"the sshd of {self.name} to listen")

    def _listens(self) -> bool:
        assert self.process
        assert self.process.poll() is None, self.log
        with socket.socket() as probe:
            return probe.connect_ex((self.address, PORT)) == 0

    def stop(self) -> None:
        if self.process:
            self.process.send_signal(signal.SIGSTOP)  # It accepts no more.
            self.cut_connections()
            self.process.kill()
            self.process.wait(PATIENCE_S)
            self.process = None

    def cut_connections(self) -> None:
        """Ends the server's side of each connection. What the logins started runs on."""
        assert self.process
        pids = [int(name) for name in os.listdir("/proc") if name.isdigit()]
        statuses = {pid: process_status(pid) for pid in pids}
        parents = [self.process.pid]
        for parent in parents:
            for pid, status in statuses.items():
                if status.get("PPid") == str(parent) and status["Name"].startswith("sshd"):
                    parents.append(pid)
        for pid in parents[1:]:
            with contextlib.suppress(ProcessLookupError):
                os.kill(pid, signal.SIGKILL)

    @property
    def log(self) -> str:
        path = self.folder / "log"
        return path.read_text(errors="replace") if path.exists() else ""

    @property
    def logins(self) -> int:
        return self.log.count("Accepted ")


def make_bare_root(root: Path) -> str:
    """Fills `root` with a static BusyBox or one with only its own C library, /proc and /dev.

    Returns the option that confines logins to it. Each folder above must be root's alone.
    """
    busybox = Path(shutil.which("busybox") or "busybox")
    libraries = [word for word in run("ldd", busybox).stdout.split() if word.startswith("/")]
    for folder in ("bin", "dev", "etc", "proc", "root"):
        (root / folder).mkdir(parents=True)
    shutil.copy(busybox, root / "bin")
    for library in libraries:
        (root / library[1:]).parent.mkdir(parents=True, exist_ok=True)
        shutil.copy(library, root / library[1:])
    for name in run(busybox, "--list").stdout.split():
        if name != "busybox":
            (root / "bin" / name).symlink_to("busybox")
    (root / "bin/bash").write_text('#!/bin/sh\nexec /bin/sh "$@"\n')  # Root's shell outside.
    (root / "bin/bash").chmod(0o755)
    (root / "etc/passwd").write_text("root:x:0:0::/root:/bin/sh\n")
    (root / "etc/group").write_text("root:x:0:\n")
    (root / "etc/os-release").write_text('NAME="Bare"\nID=bare\nVERSION_ID=1\n')
    run("mount", "-t", "proc", "proc", root / "proc").check()
    run("mount", "--rbind", "/dev", root / "dev").check()
    return f"ChrootDirectory {root}"
