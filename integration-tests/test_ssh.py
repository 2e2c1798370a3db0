"""Hosts over SSH, against real servers: salt-ssh, a relay's hosts in the tree, and playbooks."""

import hashlib
import json
import shutil
import signal
import subprocess
import tarfile
from pathlib import Path

import pytest

from harness import run, until
from harness.sshd import SERVER, Sshd, make_bare_root, make_key

needs_sshd = pytest.mark.skipif(not SERVER.exists(), reason="needs openssh-server")
needs_sudo = pytest.mark.skipif(not shutil.which("sudo"), reason="needs sudo")
SOME_FAILED = 20


def master_with(fleet, hosts, *parents, name="top", **settings):
    master = fleet.master(name, *parents, start=False, **settings)
    master.configure(
        file_roots={"base": [master.folder / "salt"]},
        pillar_roots={"base": [master.folder / "pillar"]},
    )
    master.write("roster", json.dumps(hosts))
    return master


def add_site(master, folder):
    master.write("pillar/top.sls", "base: {web: [web], db: [db]}")
    master.write("pillar/web.sls", "secret: for-web\nkernel: {{ grains.kernel }}")
    master.write("pillar/db.sls", "secret: for-db")
    master.write("salt/top.sls", "base: {'*': [site]}")
    master.write("salt/motd", "{{ grains.id }} {{ pillar.secret }}\n")
    master.write("salt/tree/deep/large", "0123456789" * 100_000)
    master.write(
        "salt/site.sls",
        f"{folder}/{{{{ grains.id }}}}/motd:\n"
        "  file.managed: [{source: 'salt://motd'}, {template: jinja}, {makedirs: true}]\n"
        f"{folder}/{{{{ grains.id }}}}/tree:\n"
        "  file.recurse: [{source: 'salt://tree'}]\n",
    )


def ssh(master, *args):
    return master.run("salt-ssh", "--out=json", "--static", *args)


def returns(master, *args):
    return ssh(master, *args).check().json


def failure(master, name, *args):
    result = ssh(master, name, *(args or ["test.ping"]))
    assert result.code == SOME_FAILED, result
    return result.json[name]


def changes(states):
    assert all(state["result"] for state in states.values()), states
    return sum(bool(state["changes"]) for state in states.values())


def held_job(folder):
    """A command that says when it has begun, and ends once the file `go` exists."""
    return f"cd {folder}; echo x >>began; until [ -e go ]; do sleep 0.05; done; touch ended"


@needs_sshd
@pytest.mark.sandboxed
def test_salt_ssh_runs_functions_and_states(fleet):
    with Sshd(fleet, "a") as server:
        hosts = {"web": server.entry(grains={"role": "front"}), "db": server.entry()}
        master = master_with(fleet, hosts, ssh_list_nodegroups={"data": "db"})
        add_site(master, fleet.folder)
        assert returns(master, "*", "test.ping") == {"db": True, "web": True}
        assert server.logins == 2
        [kit] = (server.home / ".mangrove").glob("worker-*")
        uploaded = (kit / "mangrove").stat()
        assert kit.parent.stat().st_mode & 0o777 == 0o700

        assert [changes(states) for states in returns(master, "*", "state.apply").values()] == [
            2,
            2,
        ]
        assert (fleet.folder / "web/motd").read_text() == "web for-web\n"
        assert (fleet.folder / "db/tree/deep/large").read_text() == "0123456789" * 100_000
        assert "Succeeded: 2\n" in master.run("salt-ssh", "-G", "role:fr*", "state.apply").stdout
        assert server.logins == 5
        assert (kit / "mangrove").stat().st_ctime_ns == uploaded.st_ctime_ns

        # What a host says of itself does not change whose pillar it gets.
        returns(master, "web", "grains.setval", "id", "db")
        assert returns(master, "web", "pillar.items")["web"] == {
            "secret": "for-web",
            "kernel": "Linux",
        }
        assert not returns(master, "web", "cp.get_file_str", "salt://../pillar/db.sls")["web"]

        assert "in the tree" in failure(master, "db", "event.send", "hello")
        assert "is not available" in failure(master, "db", "no.such")
        raw = failure(master, "db", "-r", "echo out; echo err >&2; exit 3")
        assert raw == {"retcode": 3, "stdout": "out\n", "stderr": "err\n"}

        (kit / "mangrove").write_bytes(b"")  # As a power cut may leave it.
        assert returns(master, "-N", "data", "--wipe", "test.echo", "é") == {"db": "é"}
        assert not kit.parent.exists()


@needs_sshd
@pytest.mark.sandboxed
def test_a_host_with_only_a_shell(fleet):
    root = Path("/srv/bare")
    with Sshd(fleet, "bare", make_bare_root(root), own_homes=True) as server:
        assert not [*root.glob("lib*/**/libsodium*"), *root.glob("bin/python*")]
        master = master_with(fleet, {"web": server.entry()})
        add_site(master, "/made")
        with tarfile.open(master.folder / "salt/tree.tar.gz", "w:gz") as archive:
            archive.add(master.folder / "salt/motd", "inner/file")
        master.write(
            "salt/unpack.sls", "/made/out: {archive.extracted: [{source: 'salt://tree.tar.gz'}]}"
        )
        assert changes(returns(master, "web", "state.apply", "site,unpack")["web"]) == 3
        assert (root / "made/web/motd").read_text() == "web for-web\n"
        assert (root / "made/out/inner/file").exists()
        digest = hashlib.md5(b"text", usedforsecurity=False).hexdigest()
        assert returns(master, "web", "hashutil.md5_digest", "text") == {"web": digest}


@needs_sshd
@pytest.mark.sandboxed
def test_host_keys_and_hosts_that_fail(fleet):
    with Sshd(fleet, "a") as server:
        shared = fleet.folder / "shared"
        shared.mkdir()
        shared.chmod(0o777)
        (fleet.folder / "taken/mangrove-0").mkdir(parents=True, mode=0o700)
        shutil.chown(fleet.folder / "taken/mangrove-0", "nobody")
        unknown = [f"UserKnownHostsFile={fleet.folder}/empty"]
        hosts = {
            "web": server.entry(),
            "down": server.entry(host=fleet.new_address()),
            "new": server.entry(ssh_options=unknown, passwd="yes"),
            "shared": server.entry(thin_dir=str(shared)),
            "taken": server.entry(thin_dir=str(fleet.folder / "taken")),
        }
        master = master_with(fleet, hosts)
        result = ssh(master, "*", "test.ping")
        assert (result.code, result.json["web"]) == (SOME_FAILED, True)
        assert "Connection refused" in result.json["down"]
        assert "Host key verification failed" in result.json["new"]
        assert "other users could change it" in result.json["shared"]
        assert "other users could change it" in result.json["taken"]
        assert returns(master, "-i", "new", "test.ping") == {"new": True}

        argv = master.argv("salt-ssh", "web", "cmd.run", held_job(fleet.folder))
        with subprocess.Popen(argv, stdout=subprocess.PIPE, text=True) as command:
            until((fleet.folder / "began").exists)
            server.cut_connections()
            assert "Interrupted" in command.communicate()[0]
        assert command.returncode == SOME_FAILED
        (fleet.folder / "go").touch()
        until((fleet.folder / "ended").exists)

        server.stop()
        server.change_host_key()
        server.start()
        logins = server.logins
        assert "has changed" in failure(master, "web", "file.touch", fleet.folder / "never")
        assert server.logins == logins


@needs_sshd
@needs_sudo
@pytest.mark.sandboxed
def test_users_passwords_and_sudo(fleet):
    secret = "it's $(a) \\secret!"
    for user in ("ann", "bob", "eve"):
        run("useradd", "-m", user).check()
        run("chpasswd", "-c", "SHA512", stdin=f"{user}:{secret}\n").check()
    Path("/etc/sudoers.d/test").write_text("ann ALL=(ALL) NOPASSWD: ALL\nbob ALL=(ALL) ALL\n")
    Path("/home/ann/.bashrc").write_text("echo Welcome\n")
    run("usermod", "-s", "/bin/bash", "ann").check()
    with Sshd(fleet, "a", own_homes=True) as server:
        locked = make_key(fleet.folder / "locked", "phrase")
        with Path(f"{server.key}.pub").open("a") as keys:
            keys.write(Path(f"{locked}.pub").read_text())
        Path("/root/.ssh").mkdir(exist_ok=True)
        Path("/root/.ssh/config").write_text(
            f"Host alias\nHostName {server.address}\nPort {server.port}\nUser eve\n"
            f"IdentityFile {server.key}\nUserKnownHostsFile {server.known_hosts}\n"
        )
        hosts = {
            "ok-config": "alias",
            "ok-phrase": server.entry(user="ann", priv=str(locked), priv_passwd="phrase"),
            "ok-root": server.entry(user="ann", sudo=True),
            "ok-other": server.entry(user="ann", sudo=True, sudo_user="nobody"),
            "ok-password": server.entry(user="bob", priv=None, passwd=secret, sudo=True),
            "no-password": server.entry(user="bob", sudo=True),
            "no-match": server.entry(user="bob", sudo=True, passwd="wrong"),
        }
        master = master_with(fleet, hosts)
        users = ssh(master, "*", "cmd.run", "id -un", "shell=/bin/sh").json
        assert "a password is required" in users.pop("no-password")
        assert "sudo refused the password" in users.pop("no-match")
        assert users == {
            "ok-config": "eve",
            "ok-other": "nobody",
            "ok-password": "root",
            "ok-phrase": "ann",
            "ok-root": "root",
        }
        socket = fleet.folder / "agent.sock"
        with subprocess.Popen(
            ["ssh-agent", "-D", "-a", socket], stdout=subprocess.DEVNULL
        ) as agent:
            try:
                master.env["SSH_AUTH_SOCK"] = str(socket)
                until(lambda: run("ssh-add", server.key, env=master.env).code == 0)
                master.write("other", json.dumps({"a": server.entry(priv=None)}))
                other = master.folder / "other"
                assert returns(master, "--roster-file", other, "a", "test.ping") == {"a": True}
            finally:
                agent.kill()
        raw = returns(master, "--sudo", "-r", "ok-phrase", "echo 'a!' \"$(id -un)\"")
        assert raw["ok-phrase"]["stdout"].endswith("a! root\n")


@needs_sshd
@pytest.mark.sandboxed
def test_a_relays_hosts_are_targets_at_the_top(fleet):
    top = master_with(fleet, {})
    add_site(top, fleet.folder)
    top.start()
    with Sshd(fleet, "a") as server:
        hosts = {
            "web": server.entry(mine_functions={"test.echo": ["mined"]}),
            "down": server.entry(host=fleet.new_address()),
            "left-out": server.entry(),
        }
        settings = {"ssh_tree_hosts": ["web", "d*"], "auto_accept": False}
        relay = master_with(fleet, hosts, top, name="eu", **settings)
        relay.start()
        top.wait_for("web")
        result = top.salt("-t", "1", "*", "cmd.run", "echo $SSH_CONNECTION")
        assert (result.code, set(result.json)) == (1, {"web", "down"})
        assert "not delivered" in result.json["down"].lower()
        log = relay.folder / "var/log/salt/master"
        until(lambda: "host down is down: ssh: connect" in log.read_text())
        assert server.address in top.returns("web", "cmd.run", "echo $SSH_CONNECTION")["web"]
        assert "web (ssh)" in top.run("mangrove topology").stdout

        assert changes(top.returns("-G", "transport:ssh", "state.apply")["web"]) == 2
        assert (fleet.folder / "web/motd").read_text() == "web for-web\n"
        top.returns("web", "grains.setval", "role", "front")
        assert top.returns("-G", "role:front", "grains.get", "role") == {"web": "front"}
        assert top.returns("web", "event.send", "hello") == {"web": True}
        until(lambda: top.returns("web", "mine.get", "*", "test.echo")["web"] == {"web": "mined"})
        until(
            lambda: (
                top.run("mangrove report", "--out=json", "web").json["agents"][0].get("changed")
                == 2
            )
        )
        assert "only in its pillar" in top.salt("web", "schedule.purge").stdout
        assert "cannot be signalled" in top.salt("web", "saltutil.kill_all_jobs").stdout
        tick = {"function": "file.touch", "args": [f"{server.home}/tick"], "seconds": 0.2}
        top.write("pillar/web.sls", json.dumps({"schedule": {"tick": tick}}))
        top.returns("web", "saltutil.refresh_pillar")
        until((server.home / "tick").exists)
        top.write("pillar/web.sls", "{}")
        top.returns("web", "saltutil.refresh_pillar")
        assert str(server.key) not in top.salt("web", "config.items").stdout
        assert server.logins == 1

        # A job outlives its relay.
        jid = top.submit("web", "cmd.run", held_job(fleet.folder) + "; echo done")
        until((fleet.folder / "began").exists)
        relay.restart()
        top.wait_for("web")
        assert top.returns("web", "saltutil.find_job", jid)["web"]["fun"] == "cmd.run"
        (fleet.folder / "go").touch()
        until(lambda: top.lookup(jid).get("web") == "done")

        # One whose connection breaks is interrupted, and is not run again.
        jid = top.submit("web", "cmd.run", held_job(server.home))
        until((server.home / "began").exists)
        server.stop()
        until(lambda: not top.answering("web"))
        server.start()
        until(lambda: "interrupted" in top.run("salt", "--watch", jid).text.lower())
        (server.home / "go").touch()
        until((server.home / "ended").exists)
        assert (server.home / "began").read_text() == "x\n"

        relay.write("roster", json.dumps({"db": server.entry()}))
        relay.signal(signal.SIGHUP)
        top.wait_for("db")
        assert top.returns("db", "pillar.items") == {"db": {"secret": "for-db"}}
        until(lambda: not top.answering("web"))


@needs_sshd
@needs_sudo
@pytest.mark.sandboxed
def test_a_playbook_keeps_one_connection(fleet):
    run("useradd", "-m", "-p", "*", "ann").check()
    Path("/etc/sudoers.d/test").write_text("ann ALL=(root) NOPASSWD: ALL\n")
    with Sshd(fleet, "a", own_homes=True) as server:
        node = fleet.masterless()
        web = server.variables() | {"ansible_user": "ann"}
        hosts = {"web": web, "down": web | {"ansible_host": fleet.new_address()}}
        inventory = node.write("hosts.yml", json.dumps({"all": {"hosts": hosts}}))
        note = {"shell": f"echo $(id -un) $PPID >>{fleet.folder}/notes"}
        tasks = [
            note,
            note | {"become": True},
            note | {"become": True, "become_user": "nobody", "ignore_errors": True},
            note | {"timeout": 60},
            note,
        ]
        play = node.write("play.yml", json.dumps([{"hosts": "all", "tasks": tasks}]))
        node.write("../notes", "").chmod(0o666)
        result = run(fleet.bin_dir / "ansible-playbook", "-i", inventory, play, env=fleet.env)
        assert result.code == 4, result
        assert "Connection refused" in result.stdout
        assert "a password is required" in result.stdout
        notes = (fleet.folder / "notes").read_text().splitlines()
        assert [line.split()[0] for line in notes] == ["ann", "root", "ann", "ann"]
        assert notes[0] == notes[3]  # The same worker.
        assert server.logins == 1


MOCK_HOST = """#!/usr/bin/python3
import json, os, struct, sys, msgpack

def send(kind, value):
    data = msgpack.packb(value)
    os.write(1, struct.pack(">Ic", len(data), kind) + data)

def receive():
    length, kind = struct.unpack(">Ic", sys.stdin.buffer.read(5))
    data = sys.stdin.buffer.read(length)
    return data.decode() if kind == b"X" else msgpack.unpackb(data)

print("mangrove:starting", flush=True)
receive()
send(b"E", {"id": "db", "kernel": "Mock"})
questions = json.loads(bytes.fromhex(receive()["call"]["arg"][0][1:]))
answers = [send(b"Q", question) or receive() for question in questions]
send(b"E", {"value": answers, "retcode": 0, "outcome": 0 if answers else 9})
"""


def test_a_host_gets_only_what_is_its_own(fleet):
    master = master_with(fleet, {"web": {"host": fleet.new_address()}})
    add_site(master, fleet.folder)
    master.write("bin/ssh", MOCK_HOST).chmod(0o755)
    master.env["PATH"] = str(master.folder / "bin")

    def ask(*questions):
        return ssh(master, "web", "test.arg", "x" + json.dumps(questions).encode().hex()).json[
            "web"
        ]

    pillar, outside, absolute, library, unknown, malformed = ask(
        {"op": "pillar", "id": "db", "name": "db"},
        {"op": "content", "env": "base", "path": "../pillar/db.sls"},
        {"op": "content", "env": "base", "path": str(master.folder / "roster")},
        {"op": "library", "name": str(master.folder / "roster")},
        {"op": "publish"},
        [1],
    )
    assert (pillar, outside, absolute) == ({"secret": "for-web", "kernel": "Mock"}, False, False)
    assert "not among the libraries" in library
    assert "not served" in unknown
    assert "not served" in malformed
    assert "result is malformed" in ask()


def test_a_rosters_names_stay_text(fleet):
    master = master_with(fleet, {})
    master.write(
        "roster",
        "\ufeff{% for name in ['-oProxyCommand=x', 'a;b', 'a b', '$(x)'] %}\r\n"
        "host{{ loop.index }}: {host: '{{ name }}'}\r\n"
        "user{{ loop.index }}: {host: " + fleet.new_address() + ", user: '{{ name }}'}\r\n"
        "{% endfor %}\r\n",
    )
    result = ssh(master, "*", "test.ping")
    assert (result.code, len(result.json)) == (SOME_FAILED, 8)
    assert all(f"is no {name[:4]} name" in text for name, text in result.json.items())


def test_a_bad_roster_is_explained(fleet):
    master = master_with(fleet, {"a": {"port": "x"}, "b": {"ssh_pre_flight": "/x"}})
    assert "`port` must be a number" in failure(master, "a")
    assert "`ssh_pre_flight` is not supported" in failure(master, "b")
    assert ssh(master, "c", "test.ping").code == 2
    other = master.write("other", "\na: [1]\n")
    assert f"{other}:2: 'a' needs" in ssh(master, "--roster-file", other, "a", "test.ping").stderr
    other.unlink()
    assert "No such file" in ssh(master, "--roster-file", other, "a", "test.ping").stderr
