"""publisher_acl, its blacklist and the audit record, with the accounts that every system has."""

import os
import pwd
import re
import shutil
import socket
import stat
import struct
import subprocess
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, contextmanager, suppress
from types import SimpleNamespace

import msgpack
import pytest

from content_support import master
from event_support import listen
from harness import BIN, REPO, Fleet, until
from harness.local_socket import RefusedError
from harness.programs import PATIENCE_S, Result

needs_root = pytest.mark.skipif(os.geteuid() != 0, reason="runs commands as other users")

ACL = {
    "daemon": [
        "test.version",
        {"web*": ["test.ping", "test.echo", {"cmd.run": {"args": ["echo \\w+"], "exact": True}}]},
        {"db1": "test.ping"},
    ],
    "b.n": [{"@runner": ["manage.up", {"state.orch": {"args": ["allowed"]}}]}],
    "bin%": [{"@key": ["list_all"]}, "@jobs"],
    "sys": [".*"],
}
BLACKLIST = {"users": ["sy.*", "sudo_barred"], "modules": ["status", "test.fib*"]}


@pytest.fixture(scope="module")
def site():
    """top > upper > lower > web1, web2 and db1."""
    with Fleet() as fleet:
        fleet.folder.chmod(0o711)
        shutil.copy(BIN / "mangrove", fleet.folder)  # Others may have no way to the build.
        top = master(fleet, "top", publisher_acl=ACL, publisher_acl_blacklist=BLACKLIST)
        lower = master(fleet, "lower", master(fleet, "upper", top))
        top.wait_for(*(fleet.agent(name, lower) for name in ("web1", "web2", "db1")))
        yield SimpleNamespace(fleet=fleet, top=top, lower=lower)


def run_as(node, user, command, *args, **env):
    argv = [node.folder.parent / "mangrove", command, "-c", node.folder, "--out=json", *args]
    done = subprocess.run(
        argv,
        user=user,
        group="nogroup",
        extra_groups=[],
        env=os.environ | env,
        cwd="/",
        capture_output=True,
        text=True,
        timeout=PATIENCE_S,
        check=False,
    )
    return Result(done.returncode, done.stdout, done.stderr)


def assert_denied(result, reason=""):
    assert result.code != 0
    assert "permission denied" in result.stderr.lower()
    assert reason in result.stderr


def acting(node, permissions, user="ann", **more):
    def request(op, **fields):
        return node.request(
            op, **{"as": {"user": user, "permissions": permissions, **more}}, **fields
        )

    return request


@contextmanager
def connection(node, uid=None, **fields):
    """Sends a request, and gives a function that reads the next item, or the refusal's text."""
    with socket.socket(socket.AF_UNIX) as line, line.makefile("rb") as reply:

        def hear():
            length, kind = struct.unpack(">Ic", reply.read(5))
            body = reply.read(length)
            return msgpack.unpackb(body) if kind == b"I" else body.decode()

        line.settimeout(PATIENCE_S)
        own_uid = os.geteuid()
        os.seteuid(uid or own_uid)
        try:
            line.connect(str(node.socket))
        finally:
            os.seteuid(own_uid)
        request = msgpack.packb(fields)
        with suppress(BrokenPipeError, ConnectionResetError):  # The reason can still be read.
            line.sendall(struct.pack(">Ic", len(request), b"Q") + request)
        yield hear


def allows(request, op, **fields):
    try:
        request(op, **fields)
    except RefusedError as refusal:
        if "permission denied" in str(refusal):
            return False
    return True


@needs_root
def test_a_user_runs_only_what_is_granted_where_it_is_granted(site):
    def salt(*args):
        return run_as(site.top, "daemon", "exec", "--static", *args)

    assert salt("*", "test.ping").check().json == {"db1": True, "web1": True, "web2": True}
    assert salt("web1", "cmd.run", "echo hi").check().json == {"web1": "hi"}
    assert salt("db1", "test.version,test.ping", ",").check()
    assert_denied(salt("*", "test.echo", "x"), "on 1 of the 3 targeted")
    assert_denied(salt("-G", "kernel:Linux", "test.echo", "x", "--subset=1"))
    assert_denied(salt("web1", "test.versions_report"))
    assert_denied(salt("web1", "cmd.run", "echo hi; id"))
    assert_denied(salt("web1", "cmd.run", "echo hi", "runas=root"))
    assert_denied(salt("web1", "test.ping,cmd.run", ",", "id"))
    assert_denied(salt("-I", "token:a*", "test.ping"), "pillar.items")
    assert_denied(run_as(site.top, "nobody", "exec", "*", "test.ping"), "no permissions")
    assert_denied(run_as(site.top, "nobody", "exec", "*", "test.ping", SUDO_USER="daemon"))
    assert_denied(run_as(site.lower, "daemon", "exec", "*", "test.ping"))


@needs_root
def test_a_user_sees_only_their_own_jobs_unless_given_all(site):
    roots = site.top.submit("web1", "test.echo", "root's")
    run_as(site.top, "daemon", "exec", "web1", "test.echo", "mine").check()
    jobs = run_as(site.top, "daemon", "run", "jobs.list_jobs").check().json
    assert {job["User"] for job in jobs.values()} == {"daemon"}
    assert run_as(site.top, "daemon", "run", "jobs.lookup_jid", max(jobs)).json == {"web1": "mine"}
    assert_denied(run_as(site.top, "daemon", "run", "jobs.lookup_jid", roots))
    assert_denied(run_as(site.top, "daemon", "run", "jobs.cancel", roots))
    assert roots in run_as(site.top, "bin", "run", "jobs.list_jobs").check().json


@needs_root
def test_runners_run_at_the_master_for_those_who_may_call_them(site):
    top = site.top
    for name in ("allowed", "other"):
        plan = top.write(f"base/{name}.sls", "x: {salt.function: [name: test.true, tgt: db1]}")
        plan.chmod(0o600)
    assert run_as(top, "bin", "run", "manage.up").check().json == ["db1", "web1", "web2"]
    assert run_as(top, "bin", "run", "state.orch", "allowed").check().json["retcode"] == 0
    assert top.runner("audit.list", "function=test.true")[-1]["user"] == "bin"
    assert top.runner("jobs.last_run", "function=runner.*").popitem()[1]["User"] == "bin"
    assert run_as(top, "bin", "key", "-L").check().json["minions"] == ["upper"]
    assert_denied(run_as(top, "bin", "run", "state.orch", "other"))
    assert_denied(run_as(top, "bin", "run", "salt.cmd", "cmd.run", "id"))
    assert_denied(run_as(top, "bin", "key", "-y", "-d", "upper"), "key.delete")
    assert_denied(run_as(top, "bin", "exec", "*", "test.ping"))
    assert_denied(run_as(top, "daemon", "run", "manage.up"))


def test_a_worker_has_the_callers_rights_unless_the_runner_is_granted(site):
    jid = site.top.submit("web1", "test.ping")
    call = {"kind": "runner", "fun": "jobs.list_job", "arg": [jid]}
    assert not allows(acting(site.top, ["test.ping"]), "run", **call)
    (reply,) = acting(site.top, [{"@jobs": ["list_job"]}])("run", **call)
    assert reply["return"]["Minions"] == ["web1"]


def test_a_worker_ends_with_its_callers_connection(site, tmp_path):
    pid = tmp_path / "pid"
    command = f"echo $PPID >{pid}; while [ -s {pid} ]; do sleep 0.05; done"
    with connection(site.top, op="run", kind="runner", fun="salt.cmd", arg=["cmd.shell", command]):
        worker = int(until(lambda: pid.exists() and pid.read_text()))
    until(lambda: not os.path.exists(f"/proc/{worker}"), "the worker to end and be reaped")
    pid.unlink()


def test_a_change_of_the_rules_ends_limited_listeners(fleet):
    top = fleet.master("top")
    with connection(top, op="listen", **{"as": {"user": "ann", "permissions": ["x"]}}) as hear:
        assert hear() == {"listening": True}
        top.configure(publisher_acl_blacklist={"users": ["ann"]})
        top.request("reload")
        assert "permissions have changed" in hear()


@needs_root
def test_the_blacklist_binds_everybody_and_sudo_is_recorded(site):
    top = site.top
    assert_denied(run_as(top, "sys", "exec", "*", "test.ping"), "bars the user sys")
    assert_denied(top.salt("*", "status.uptime"), "bars status.uptime")
    assert_denied(top.salt("*", "test.ping,test.fib", ",", "3"))
    assert_denied(run_as(top, "root", "exec", "*", "test.ping", SUDO_USER="barred"))
    run_as(top, "root", "exec", "db1", "test.echo", "by sudo", SUDO_USER="eve").check()
    assert top.runner("jobs.last_run").popitem()[1]["User"] == "sudo_eve"


@needs_root
def test_the_socket_is_open_only_while_there_is_an_acl(site):
    def modes():
        return [stat.S_IMODE(path.stat().st_mode) for path in (solo.socket, solo.socket.parent)]

    def reload(**settings):
        solo.configure(**settings)
        solo.request("reload")

    solo = site.fleet.master("solo")
    solo.write("master.d/secret.conf", "timeout: 31\n").chmod(0o600)
    assert modes() == [0o600, 0o700]
    reload(publisher_acl={"daemon": ["@runner"]}, sudo_acl=True)
    until(lambda: modes() == [0o666, 0o711])
    assert run_as(solo, "daemon", "run", "salt.cmd", "config.get", "timeout").check().json == 31
    assert_denied(run_as(solo, "root", "exec", "*", "test.ping", SUDO_USER="daemon"), "sudo_daemon")
    with pytest.raises(RefusedError, match="publisher_acl: daemon .*args"):
        reload(publisher_acl={"daemon": [{"*": [{"cmd.run": {"arg": ["id"]}}]}]})
    reload(publisher_acl=None)
    until(lambda: modes() == [0o600, 0o700])
    assert_denied(run_as(solo, "daemon", "run", "test.arg"))
    solo.stop()


@needs_root
def test_a_user_cannot_act_for_another_or_take_up_the_socket(site):
    uid = pwd.getpwnam("daemon").pw_uid
    as_root = {"as": {"user": "root", "unrestricted": True}}
    with connection(site.top, uid, op="stats", **as_root) as hear:
        assert "may act for another" in hear()
    with connection(site.top, uid, op="match", tgt="x" * (5 << 20)) as hear:
        assert "too large" in hear()
    with ExitStack() as held:
        lines = (held.enter_context(connection(site.top, uid, op="listen")) for _ in range(65))
        assert any("too many" in hear() for hear in lines)
        assert run_as(site.top, "bin", "run", "manage.up").code == 0


@needs_root
def test_a_user_watches_the_events_of_their_own_jobs(site):
    with ThreadPoolExecutor() as pool:
        heard = pool.submit(run_as, site.top, "daemon", "run", "state.event", "count=1")

        def run_jobs():
            site.top.returns("web1", "test.ping")
            run_as(site.top, "daemon", "exec", "web1", "test.version").check()
            return heard.done()

        until(run_jobs)
    assert '"test.version"' in heard.result().check().stdout


def test_every_op_is_denied_unless_it_shows_only_what_is_the_callers(site):
    table = (REPO / "router/requests.c").read_text()
    ops = set(re.findall(r'^    \{"(\w+)",', table, re.MULTILINE)) - {"listen"}
    assert {"publish", "rotate_key", "audit"} <= ops
    fields = {"jid": site.top.submit("web1", "test.ping"), "tgt": "*", "fun": "test.arg"}
    ann = acting(site.top, [{"web1": ["test.ping"]}])
    open_ops = {op for op in ops if allows(ann, op, kind="runner", **fields)}
    assert open_ops == {"job_rights", "jobs", "match", "permissions"}
    assert ann("match", tgt="*")[0]["names"] == ["web1"]
    assert not any(allows(acting(site.top, []), op, **fields) for op in ops)


@pytest.mark.parametrize("stated", [{"user": "ann"}, {"permissions": [".*"]}, None, "ann"])
def test_acting_for_another_never_gives_rights_by_default(site, stated):
    assert not allows(site.top.request, "stats", **{"as": stated})


@pytest.mark.parametrize(
    ("call", "allowed"),
    [
        ({"arg": ["a1", "any"], "kwarg": {"k": 5}}, True),
        ({"arg": ["a1", "any", "more"], "kwarg": {"k": 5, "other": 1}}, True),
        ({"arg": ["a1", "any", {"__kwarg__": True, "k": 5}]}, True),
        ({"arg": ["a1", "any", {"__kwarg__": True, "k": 5}], "kwarg": {"k": 6}}, False),
        ({"arg": ["a1", {"__kwarg__": True, "k": 5}]}, False),
        ({"arg": ["a1\nb", "any"], "kwarg": {"k": 5}}, False),
        ({"arg": ["a1", "any"], "kwarg": {"k": 55}}, False),
        ({"arg": ["a1", "any"]}, False),
        ({"arg": ["b"]}, True),
        ({"fun": ["test.arg", "test.arg"], "arg": [["b"], ["c"]], "kwarg": [{}, {}]}, False),
    ],
)
def test_arguments_are_matched_whole_as_the_agent_reads_them(site, call, allowed):
    either = [{"args": ["a.*", None], "kwargs": {"k": 5}}, {"args": ["b"]}]
    ann = acting(site.top, [{"L@web1,web2": [{"test.arg": either}]}])
    assert allows(ann, "publish", **{"tgt": "web1", "fun": "test.arg"} | call) == allowed


@pytest.mark.parametrize(
    ("target", "granted"),
    [
        ("L@web[2-35]", ["web2"]),
        ("* and not L@web[2-35]", ["db1", "web1"]),
        ("web[2-3] or db1", ["db1", "web2"]),
        ("G@kernel:Linux and R@lower and not db*", ["web1", "web2"]),
    ],
)
def test_a_permissions_target_covers_what_it_says(site, target, granted):
    assert acting(site.top, [{target: ["test.ping"]}])("match", tgt="*")[0]["names"] == granted


def test_a_permissions_target_is_never_a_guess_or_a_relay(site):
    with pytest.raises(RefusedError, match="write a range after L@"):
        acting(site.top, [{"web[2-15]": ["test.ping"]}])("match", tgt="*")
    ann = acting(site.top, [{"*": ["test.ping"]}])
    assert not allows(ann, "publish", tgt="*", tgt_type="relays", fun="test.ping")


def test_a_user_cannot_hide_from_the_reactor(site):
    ann, chain = acting(site.top, ["test.ping", {"@event": ["send"]}]), "0" * 128
    with listen(site.top, "salt/job/*/new", "own/tag") as listener:
        jid = ann("publish", tgt="web1", fun="test.ping", cause=chain)[0]["jid"]
        ann("fire", tag="own/tag", data={}, cause=chain)
        site.top.request("fire", tag="own/tag", data={"by": "root"}, cause=chain)
        assert listener.expect(by="root")["cause"] == chain
        assert not listener.expect(jid=jid).get("cause")
        assert not listener.expect("own/tag").get("cause")


def test_running_any_function_gives_no_hold_on_the_keys_of_relays(site):
    job = {"tgt": "*", "tgt_type": "relays", "kwarg": {"action": "delete", "keys": []}}
    assert not allows(acting(site.top, [".*", "@runner"]), "publish", fun="keys.change", **job)
    assert not allows(acting(site.top, [".*"]), "publish", fun="keys.list", **job)
    assert allows(acting(site.top, ["@wheel"]), "publish", fun="keys.change", **job)


def test_a_section_of_external_auth_is_resolved_for_a_login(site):
    section = {"^filename": "/x", "*": ["a"], "ann": ["b"], "ops%": ["c"]}

    def granted(user, *groups):
        return acting(site.top, section, user, groups=groups)("permissions")[0]["permissions"]

    assert (granted("ann", "ops"), granted("bob", "ops"), granted("filename")) == (
        ["b", "c"],
        ["c", "a"],
        ["a"],
    )


def test_a_listener_hears_only_of_its_own_jobs(site):
    permissions = ["test.echo"]
    lis = {"as": {"user": "lis", "permissions": permissions}}
    with connection(site.top, op="listen", **lis) as hear:
        assert hear() == {"listening": True}
        job = {"tgt": "web1", "fun": "test.echo", "arg": ["x"]}
        others = site.top.request("publish", **job)[0]["jid"]
        own = acting(site.top, permissions, "lis")("publish", **job)[0]["jid"]
        for tag in ("app/secret", f"salt/job/{others}/note", f"salt/job/{own}/note"):
            site.top.request("fire", tag=tag, data={})
        while (tag := hear()["tag"]) != f"salt/job/{own}/note":
            assert tag.startswith(f"salt/job/{own}/")


def test_the_audit_record_holds_jobs_runners_and_refusals(site):
    aud = acting(site.top, [{"web*": ["test.echo"]}, "@test"], "aud")
    jid = aud("publish", tgt="web*", fun="test.echo", arg=["x" * 5000])[0]["jid"]
    assert not allows(aud, "publish", tgt="*", fun="test.echo")
    assert aud("run", kind="runner", fun="test.arg", arg=[1])[0]["return"]["args"] == [1]
    job, refusal, runner = site.top.runner("audit.list", "user=aud")
    assert (job["jid"], job["tgt"], sorted(job["names"])) == (jid, "web*", ["web1", "web2"])
    assert len(job["arg"]) < 1100
    assert refusal["refused"] == "aud may not run test.echo on 1 of the 3 targeted"
    assert (runner["kind"], runner["fun"], runner["arg"]) == ("runner", "test.arg", [1])
    assert site.top.runner("audit.list", "user=aud", "refused=True") == [refusal]
    assert site.top.runner("audit.list", "user=aud", "limit=1") == [runner]
    assert site.top.runner("audit.list", "end_time=2001-01-01") == []


def test_the_audit_record_survives_a_crash_and_a_flood_of_refusals(fleet):
    top = fleet.master("top", audit_max_bytes=65536)
    top.wait_for(fleet.agent("web", top))
    top.returns("web", "cmd.run", "id")
    top.kill()
    top.start()
    for number in range(100):
        assert not allows(acting(top, []), "publish", fun=f"f.{number}", arg=["x" * 900])
    top.stop()
    assert [r["arg"] for r in top.runner("audit.list", "function=cmd.run")] == [["id"]]
    refusals = top.runner("audit.list", "refused=True", "limit=0")
    assert refusals[-1]["fun"] == "f.99"
    assert 10 < len(refusals) < 20
