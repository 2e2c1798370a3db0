"""Starting, stopping and configuring the daemons."""

import itertools
import os
import pwd
import signal
import socket
import stat

import pytest

from harness import is_running, run, until
from harness.programs import process_status
from tree.support import chain, files_holding, wait_for_paths

MOVED_PORTS = {"publish_port": 24605, "ret_port": 24606}


@pytest.mark.parametrize("order", itertools.permutations(range(3)), ids=str)
def test_nodes_start_in_any_order(fleet, order):
    top = fleet.master("top", start=False)
    relay = fleet.master("relay", top, start=False)
    fleet.agent("web1", relay, start=False)
    for index in order:
        fleet.nodes[index].start()
    top.wait_for("web1")


@pytest.mark.parametrize("program", ["salt-master", "salt-syndic", "salt-minion"])
def test_version_and_help(local, program):
    assert program in local.run(program, "--version").check().stdout
    assert "--pid-file" in local.run(program, "--help").check().stdout


def test_detached_daemons_keep_pid_files_until_sigterm(fleet):
    top = fleet.master("top", start=False)
    agent = fleet.agent("web1", top, start=False)
    top.run("salt-master", "-d").check()
    assert top.request("keys"), "a detached master serves as soon as the command returns"
    agent.run("salt-minion", "-d", "--pid-file", fleet.folder / "agent.pid").check()
    top.wait_for(agent)
    for pid_file in (fleet.folder / "agent.pid", top.folder / "var/run/salt-master.pid"):
        pid = int(pid_file.read_text())
        assert os.getsid(pid) != os.getsid(0)
        os.kill(pid, signal.SIGTERM)
        until(lambda pid=pid: not is_running(pid), "the daemon to end")
        assert not pid_file.exists()


@pytest.mark.parametrize("number", [signal.SIGTERM, signal.SIGINT])
def test_signal_ends_a_daemon_cleanly(fleet, number):
    for node in reversed(chain(fleet)):
        node.signal(number)
        assert node.process.wait(60) == 0
        node.process = None


@pytest.mark.parametrize("flags", [[], ["-d"]], ids=["foreground", "detached"])
def test_second_daemon_on_one_folder_is_refused(fleet, flags):
    top = fleet.master("top")
    agent = fleet.agent("web1", top)
    top.wait_for(agent)
    for node in (top, agent):
        result = node.run(f"salt-{node.kind}", *flags)
        assert result.code != 0
        assert "already" in result.stderr
        assert int((node.folder / f"var/run/salt-{node.kind}.pid").read_text()) == node.pid
    top.wait_for(agent)


def test_port_in_use_is_named(fleet):
    top = fleet.master("top", start=False)
    with socket.create_server((top.address, top.settings["ret_port"])):
        result = top.run("salt-master", "-d")
    assert result.code != 0
    assert str(top.settings["ret_port"]) in result.stderr


@pytest.mark.parametrize("flags", [[], ["-d"]], ids=["foreground", "detached"])
def test_bad_config_names_file_line_and_key(fleet, flags):
    top = fleet.master("top", start=False)
    for node in (top, fleet.agent("web1", top, start=False)):
        path = node.write(f"{node.kind}.d/bad.conf", "# a comment\n\nheartbeat_interval: often\n")
        result = node.run(f"salt-{node.kind}", *flags)
        assert result.code != 0
        assert f"{path}:3" in result.stderr
        assert "heartbeat_interval" in result.stderr


def test_sighup_reloads_the_config_and_keeps_links(fleet):
    fleet.defaults["log_level"] = "info"
    top, relay, agent = chain(fleet)
    top.write("master.d/groups.conf", "nodegroups: {front: 'G@role:web'}\n")
    agent.configure(grains={"role": "web"})
    for node in (top, relay, agent):
        node.signal(signal.SIGHUP)
    until(lambda: top.salt("-N", "front", "test.ping").code == 0, "the new group to match")
    assert top.returns("web1", "grains.get", "role") == {"web1": "web"}
    assert len(top.log_lines("joined from")) == len(relay.log_lines("joined from")) == 1


def test_reload_of_a_bad_config_keeps_the_old_one(fleet):
    top, relay, agent = chain(fleet)
    for node in (relay, agent):
        node.write(f"{node.kind}.d/bad.conf", "heartbeat_interval: often\n")
        node.signal(signal.SIGHUP)
        node.wait_for_log(r"bad\.conf:1")
    assert top.returns("web1", "cmd.run", "echo alive") == {"web1": "alive"}


def test_sighup_reopens_a_rotated_log(fleet):
    top = fleet.master("top", start=False, log_level_logfile="info")
    log = fleet.folder / "top.log"
    top.start("--log-file", str(log))
    log.rename(fleet.folder / "top.log.1")
    top.signal(signal.SIGHUP)
    until(log.exists, "a new log file")
    top.wait_for(fleet.agent("web1", top))
    assert "web1" in log.read_text()


@pytest.mark.parametrize("syndic_first", [True, False])
def test_syndic_turns_the_master_beside_it_into_a_relay(fleet, syndic_first):
    top = fleet.master("top")
    site = fleet.master("site", start=not syndic_first)
    site.configure(syndic_master=top.address, syndic_master_port=top.settings["ret_port"])
    site.run("salt-syndic", "-d").check()
    if syndic_first:
        site.start()
    top.wait_for(fleet.agent("web1", site))
    pid = int((site.folder / "var/run/salt-syndic.pid").read_text())
    os.kill(pid, signal.SIGTERM)
    until(lambda: not is_running(pid), "the syndic to end")


def test_parent_given_as_host_and_port(fleet):
    top = fleet.master("top", **MOVED_PORTS)
    relay = fleet.master("relay", f"{top.address}:24606", **MOVED_PORTS)
    top.wait_for(fleet.agent("web1", f"{relay.address}:24606"))


@pytest.mark.sandboxed
def test_ipv6_and_names(fleet):
    if run("ip", "address", "add", "fd00::1/128", "dev", "lo", "nodad").code != 0:
        pytest.skip("this kernel has no IPv6")
    top = fleet.master("top", interface="::1", ipv6=True)
    relay = fleet.master("relay", "::1", interface="fd00::1", ipv6=True, **MOVED_PORTS)
    fleet.agent("web1", f"[{relay.address}]:24606")
    fleet.agent("web2", "localhost")
    fleet.master("near", top, interface="127.0.0.1")
    fleet.ready(top)
    wait_for_paths(top, "web1", "relay/")


@pytest.mark.sandboxed
def test_default_ports_and_folders(fleet):
    def command(*argv):
        return run(fleet.bin_dir / argv[0], *argv[1:], env=fleet.env)

    run("sh", "-c", "rm -rf /etc/salt /var/cache/salt; echo 127.0.0.1 salt >>/etc/hosts").check()
    command("salt-master", "-d").check()
    command("salt-minion", "-d").check()
    until(
        lambda: (
            command("salt-key", "-y", "-A").code == 0
            and command("salt", "*", "test.ping").code == 0
        )
    )
    for port in (4505, 4506):
        socket.create_connection(("127.0.0.1", port)).close()


def as_user(name):
    user = pwd.getpwnam(name)
    return ["setpriv", f"--reuid={user.pw_uid}", f"--regid={user.pw_gid}", "--clear-groups"]


@pytest.fixture
def shared_fleet(fleet):
    """A fleet whose folder and programs other users can reach."""
    run("cp", "-a", fleet.bin_dir, fleet.folder / "bin").check()
    fleet.bin_dir = fleet.folder / "bin"
    fleet.folder.chmod(0o755)
    return fleet


@pytest.mark.sandboxed
def test_master_runs_as_its_user(shared_fleet):
    top = shared_fleet.master("top", user="daemon")
    top.wait_for(shared_fleet.agent("web1", top))
    user = pwd.getpwnam("daemon")
    status = process_status(top.pid)
    assert set(status["Uid"].split()) == {str(user.pw_uid)}
    assert set(status["Gid"].split()) == {str(user.pw_gid)}
    assert "0" not in status["Groups"].split()
    assert run(*as_user("daemon"), *top.argv("salt", "web1", "cmd.run", "true")).code == 0
    # Root's commands on a stopped master must leave nothing that the user cannot open.
    top.stop()
    top.run("salt-key", "-L").check()
    top.start()
    top.wait_for("web1")


@pytest.mark.sandboxed
def test_local_socket_refuses_other_users(shared_fleet, effect):
    top = shared_fleet.master("top")
    top.wait_for(shared_fleet.agent("web1", top))
    command = [*as_user("nobody"), *top.argv("salt", "web1", "cmd.run", effect.command)]
    assert run(*command).code != 0
    # Careless modes must not be enough to let a user in.
    run("chmod", "-R", "a+rwX", top.folder / "var/run").check()
    result = run(*command)
    assert result.code != 0
    assert "user" in result.stderr
    top.returns("web1", "cmd.run", effect.command)
    assert effect.runs == 1


def test_files_are_private_and_logs_hold_no_arguments(fleet, effect):
    fleet.defaults |= {"log_level": "debug", "log_level_logfile": "debug"}
    top = fleet.master("top", start=False)
    relay = fleet.master("relay", top, start=False)
    fleet.agent("web1", relay, start=False)
    for node in fleet.nodes:
        node.wrapper = ["sh", "-c", 'umask 0; exec "$@"', "sh"]
        node.start()
    top.wait_for("web1")
    assert top.returns("web1", "test.echo", "marigold") == {"web1": "marigold"}
    top.returns("web1", "cmd.run", "echo marigold", "env={SECRET: marigold}")
    top.submit("web1", "cmd.run", f"{effect.held_command} # marigold")
    effect.wait_for_runs()
    for node in fleet.nodes:
        assert node.log
        assert "marigold" not in node.log
        assert not files_holding(node.folder / "var/log", "marigold")
        for path in [*node.folder.glob("etc/**/*"), *node.folder.glob("var/**/*")]:
            mode = stat.S_IMODE(path.stat().st_mode)
            is_public = path.is_dir() or path.suffix == ".pid"
            assert mode & (0o022 if is_public else 0o077) == 0, f"{path} has mode {mode:o}"
        assert stat.S_IMODE(node.pki.stat().st_mode) == 0o700


def test_salts_own_files_are_left_alone(fleet):
    top = fleet.master("top", start=False)
    agent = fleet.agent("web1", top, start=False)
    theirs = [
        top.write("etc/salt/pki/master/master.pem", "Salt's"),
        top.write("etc/salt/pki/master/minions/web1", "Salt's"),
        agent.write("etc/salt/pki/minion/minion.pem", "Salt's"),
    ]
    top.start()
    agent.start()
    top.wait_for(agent)
    top.run("salt-key", "-y", "-D").check()
    assert [path.read_text() for path in theirs] == ["Salt's"] * 3


def test_log_file_option_holds_for_jobs_too(fleet):
    top = fleet.master("top")
    agent = fleet.agent("web1", top, start=False)
    agent.start("--log-file", str(fleet.folder / "chosen.log"))
    top.wait_for(agent)
    top.returns("web1", "cmd.run", "true")
    assert (fleet.folder / "chosen.log").exists()
    assert not (agent.folder / "var/log/salt/minion").exists()


def test_daemons_start_with_their_streams_closed(fleet):
    top = fleet.master("top", start=False)
    for node in (top, fleet.agent("web1", top, start=False)):
        argv = node.argv(f"salt-{node.kind}", "-d")
        run("sh", "-c", '"$@" <&- >&- 2>&-', "sh", *argv, env=node.env).check()
    top.wait_for("web1")
    assert top.returns("web1", "cmd.run", "echo hi") == {"web1": "hi"}


@pytest.mark.parametrize("kind", ["master", "minion"])
def test_daemon_starts_while_its_predecessor_stops(fleet, kind):
    top = fleet.master("top", start=kind != "master")
    agent = fleet.agent("web1", top, start=kind != "minion")
    node = top if kind == "master" else agent
    pid_file = node.folder / f"var/run/salt-{kind}.pid"
    node.run(f"salt-{kind}", "-d").check()
    for _ in range(3):
        top.wait_for(agent)
        old = int(pid_file.read_text())
        os.kill(old, signal.SIGTERM)
        node.run(f"salt-{kind}", "-d").check()
        until(lambda old=old: not is_running(old), "the predecessor to end")
        assert is_running(int(pid_file.read_text()))
    top.wait_for(agent)


def test_agent_with_no_id_keeps_its_name_in_minion_id(fleet):
    top = fleet.master("top")
    agent = fleet.agent("unnamed", top, id=None)
    [name] = until(top.answering, "the agent to answer")
    assert (agent.folder / "minion_id").read_text().strip() == name
    agent.write("minion_id", "former-name\n")
    agent.restart()
    top.wait_for("former-name")
