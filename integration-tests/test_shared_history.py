"""Two tops that copy their jobs to one real PostgreSQL."""

import json
import os
import random
import shutil
import subprocess
import tempfile
from pathlib import Path
from types import SimpleNamespace

import pytest

from harness import BIN, Fleet, run, until
from harness.api import Api
from harness.local_socket import RefusedError
from harness.programs import is_running
from tree.support import Effect, silence, wait_for_result

pytestmark = [pytest.mark.slow, pytest.mark.xdist_group("shared-history")]

PASSWORD = "s3cret ' \\ é"


class Postgres:
    """A server on a socket in its own folder."""

    def __init__(self):
        self.programs = max(Path("/usr/lib/postgresql").glob("*/bin"))
        self.folder = Path(tempfile.mkdtemp(prefix="mg-pg-"))
        self.user = "postgres" if os.geteuid() == 0 else None
        if self.user:
            shutil.chown(self.folder, self.user)
        self.data = self.folder / "data"
        self._run("initdb", "-N", "-E", "UTF8", "--no-locale", "-U", "postgres", self.data)
        (self.data / "pg_hba.conf").write_text("local all postgres trust\nlocal all all md5\n")
        self.start()
        self.sql(f"CREATE ROLE salt LOGIN PASSWORD $${PASSWORD}$$", "postgres")
        self.sql("CREATE DATABASE salt OWNER salt", "postgres")

    def _run(self, program, *args):
        argv = [self.programs / program, *args]
        subprocess.run(argv, user=self.user, cwd="/", check=True, stdout=subprocess.DEVNULL)

    def start(self):
        options = f"-F -h '' -k {self.folder} -p 5432"
        log = self.folder / "log"
        self._run("pg_ctl", "-w", "-t", "600", "-D", self.data, "-l", log, "-o", options, "start")

    def crash(self):
        self._run("pg_ctl", "-w", "-t", "600", "-D", self.data, "-m", "immediate", "stop")

    def sql(self, text, database="salt"):
        place = ["-h", self.folder, "-p", "5432", "-U", "postgres", "-d", database]
        return run(self.programs / "psql", "-XAtq", *place, "-c", text).check().stdout.splitlines()

    def returned(self, jid):
        return self.sql(f"SELECT id FROM salt_returns WHERE jid = '{jid}' ORDER BY id")


@pytest.fixture(scope="module")
def postgres():
    server = Postgres()
    yield server
    server.crash()
    shutil.rmtree(server.folder)


@pytest.fixture(scope="module")
def site(postgres):
    """The tops east and west, both above web1 and web2."""
    settings = {
        "master_job_cache": "pgjsonb",
        "returner.pgjsonb.host": postgres.folder,
        "returner.pgjsonb.pass": PASSWORD,
        "returner.pgjsonb.sslmode": "None",
        "publisher_acl": {"daemon": ["test.echo"]},
    }
    with Fleet() as fleet:
        east = fleet.master("east", **settings)
        west = fleet.master("west", **settings, **{"returner.pgjsonb.port": 5432})
        agents = [fleet.agent(name, east, west) for name in ("web1", "web2")]
        for top in (east, west):
            top.wait_for(*agents)
            wait_until_copied(top)
        yield SimpleNamespace(fleet=fleet, east=east, west=west, agents=agents)


def uncopied(top):
    top.request("jobs")  # This waits until the store has all that happened.
    return top.request("stats")[0]["uncopied_jobs"]


def wait_until_copied(top):
    until(lambda: not uncopied(top), f"{top} to copy its jobs")


def publish(top, fun, *arg, tgt="web*", **more):
    """Runs a job to its end, and returns its id."""
    return top.request("publish", tgt=tgt, fun=fun, arg=arg, watch=True, **more)[0]["jid"]


def test_each_top_shows_the_others_jobs(site, postgres):
    for issuer, reader in ((site.east, site.west), (site.west, site.east)):
        jid = publish(issuer, "cmd.run", "echo hello; exit 3", kwarg={"cwd": "/"})
        wait_until_copied(issuer)
        assert reader.lookup(jid) == {"web1": "hello", "web2": "hello"}
        assert reader.runner("jobs.list_job", jid) == issuer.runner("jobs.list_job", jid)
        assert reader.runner("jobs.list_jobs")[jid] == issuer.runner("jobs.list_jobs")[jid]
        row = "fun, return, success, full_ret->'retcode' FROM salt_returns"
        assert postgres.sql(f"SELECT {row} WHERE jid = '{jid}'") == ['cmd.run|"hello"|false|3'] * 2
    assert (
        "holds no job" in site.east.run("salt-run", "jobs.lookup_jid", "20200101" + "0" * 12).text
    )


def test_an_outage_blocks_no_job_and_loses_or_doubles_no_row(site, postgres):
    east, west, effect = site.east, site.west, Effect(site.fleet)
    command = f"if mkdir {effect.folder}/first; then echo quick; else {effect.held_command}; fi"
    late = east.submit("web*", "cmd.run", f"({command}) 2>/dev/null")
    until(lambda: len(postgres.returned(late)) == 1, "the quick agent's result")
    [slow] = {"web1", "web2"} - set(postgres.returned(late))
    assert "[Pending]" in silence(west, late, slow)

    postgres.crash()
    try:
        east.restart(keep_jobs_seconds=1)  # What is not yet copied must outlast this.
        east.wait_for(*site.agents)
        jids = [publish(top, "cmd.run", "echo away") for top in (east, west, east)]
        east.wait_for_log("copying to the shared history: PostgreSQL")
        assert west.lookup(jids[1]) == {"web1": "away", "web2": "away"}
        assert "shared history" in west.run("salt-run", "jobs.lookup_jid", jids[0]).stderr
        assert "only this master's own jobs" in west.run("salt-run", "jobs.list_jobs").stderr
        effect.wait_for_runs()
        effect.release()
        until(lambda: east.request("stats")[0]["copier_stalled_ms"] > 3000, "the jobs to expire")
        east.kill()
        east.start()
    finally:
        postgres.start()

    wait_for_result(west, late, {"web1": "quick", "web2": "quick", slow: "finished"})
    for top in (east, west):
        wait_until_copied(top)
    assert [postgres.returned(jid) for jid in (late, *jids)] == [["web1", "web2"]] * 4
    publish(east, "test.ping")
    until(lambda: not east.request("job", jid=jids[0]), "the copied job to be purged")
    assert east.lookup(jids[0]) == {"web1": "away", "web2": "away"}
    east.restart(keep_jobs_seconds=None)
    east.wait_for(*site.agents)
    assert "s3cret" not in east.log


def test_the_api_shows_another_tops_job(site):
    jid = publish(site.east, "test.echo", "far", tgt="web1")
    wait_until_copied(site.east)
    with Api(site.west) as api:
        token = api.login()
        assert api.request("GET", f"/jobs/{jid}", token=token).json["return"] == [{"web1": "far"}]
        assert jid in api.request("GET", "/jobs", token=token).json["return"][0]


def test_an_endless_outage_cannot_fill_the_disk(fleet):
    nowhere = {"master_job_cache": "pgjsonb", "returner.pgjsonb.host": fleet.folder}
    top = fleet.master("top", job_history_max_bytes=400_000, **nowhere)
    top.wait_for(fleet.agent("web1", top))
    noise = random.Random(1)
    jids = [publish(top, "test.echo", noise.randbytes(40_000).hex()) for _ in range(20)]
    top.wait_for_log("dropping jobs up to .* which the shared history lacks")
    until(lambda: not top.request("job", jid=jids[4]), "the oldest jobs to go")
    assert top.request("job", jid=jids[-6])  # The cap itself has room for five.


def test_what_jsonb_cannot_hold_is_replaced(site):
    odd = {"a\0b": ["\\u0000", '\\"\0', "", 1e300, -2.5e-9, float("nan")]}
    jid = publish(site.east, "test.echo", odd, tgt="web1")
    raw = publish(site.east, "cmd.run", r"printf 'a\377\355\240\200\0z'", tgt="web1")
    unknown = publish(site.east, "x" * 60 + ".y", tgt="web1")
    wait_until_copied(site.east)
    expected = {"a\ufffdb": ["\\u0000", '\\"\ufffd', "", 1e300, -2.5e-9, None]}
    assert site.west.runner("jobs.list_job", jid)["Arguments"] == [expected]
    assert site.west.lookup(jid) == {"web1": expected}
    assert site.west.lookup(raw) == {"web1": "a" + "\ufffd" * 5 + "z"}
    assert site.west.lookup(unknown) == site.east.lookup(unknown)


def test_a_result_that_is_too_large_leaves_a_note(site):
    # Each control character takes six bytes of JSON.
    jid = publish(site.east, "cmd.run", "head -c 5500000 /dev/zero | tr '\\0' '\\1'", tgt="web1")
    wait_until_copied(site.east)
    assert site.west.lookup(jid) == {"web1": "Too large for the shared history: look it up on east"}


def test_a_scheduled_run_that_reaches_both_tops_is_stored_once(site, postgres):
    def runs(top):
        return list(top.runner("jobs.list_jobs", "search_function=test.version"))

    job = {"function": "test.version", "run_on_start": True}
    agent = site.fleet.agent("cron1", site.east, site.west, schedule={"once": job})
    copies = "SELECT jid FROM jids WHERE load->>'user' LIKE '%once'"
    until(lambda: len(postgres.sql(copies)) == 2, "both tops to copy the run")
    assert postgres.sql("SELECT id FROM salt_returns WHERE fun = 'test.version'") == ["cron1"]
    [at_east], [at_west] = runs(site.east), runs(site.west)
    assert site.west.lookup(at_east) == site.east.lookup(at_west) == site.east.lookup(at_east) != {}

    agent.stop()
    jid = publish(site.east, "cmd.run", "true", tgt="cron1", timeout_ms=200)
    wait_until_copied(site.east)
    assert silence(site.west, jid, "cron1") == silence(site.east, jid, "cron1") != ""


def test_the_same_id_from_two_masters_keeps_both_jobs(site, postgres):
    postgres.sql("ALTER ROLE salt NOLOGIN")
    postgres.sql(
        "SELECT pg_terminate_backend(pid, 60000) FROM pg_stat_activity WHERE usename='salt'"
    )
    jid = publish(site.east, "test.echo", "ours", tgt="web1")
    load = json.dumps({"fun": "test.echo", "arg": ["theirs"], "tgt": "db1", "user": "root"})
    postgres.sql(f"""INSERT INTO jids VALUES ('{jid}', '{load}');
                     INSERT INTO salt_returns
                         VALUES ('f', '{jid}', '"theirs"', 'db1', 'true', '{{}}');
                     ALTER ROLE salt LOGIN""")
    wait_until_copied(site.east)
    assert site.west.runner("jobs.exit_success", jid) == {"db1": True}
    assert {jid, f"{jid}_east"} <= set(site.west.runner("jobs.list_jobs"))
    assert site.west.lookup(f"{jid}_east") == site.east.lookup(jid) == {"web1": "ours"}


def test_a_user_sees_the_same_jobs_at_every_top(site):
    def user(name, *permissions):
        return {"as": {"user": name, "permissions": ["test.echo", *permissions]}}

    def at_west(who, fun, *arg):
        return site.west.request("run", kind="runner", fun=fun, arg=arg, **who)[-1]["return"]

    ann, bob, auditor = user("ann"), user("bob"), user("eve", "@jobs")
    jid = publish(site.east, "test.echo", "private", tgt="web1", **ann)
    wait_until_copied(site.east)
    for who in (ann, auditor):
        assert at_west(who, "jobs.lookup_jid", jid) == {"web1": "private"}
    assert list(at_west(ann, "jobs.list_jobs")) == [jid]
    assert at_west(bob, "jobs.list_jobs") == {}
    with pytest.raises(RefusedError, match="permission denied"):
        at_west(bob, "jobs.lookup_jid", jid)
    with pytest.raises(RefusedError, match="permission denied"):
        site.east.request("uncopied", **auditor)


@pytest.mark.skipif(os.geteuid() != 0, reason="runs a command as another user")
def test_a_users_own_process_needs_no_way_to_the_database(site):
    daemon = {"as": {"user": "daemon", "permissions": ["test.echo"]}}
    jid = publish(site.east, "test.echo", "mine", tgt="web1", **daemon)
    wait_until_copied(site.east)
    site.fleet.folder.chmod(0o711)
    program = shutil.copy(BIN / "mangrove", site.fleet.folder)
    argv = [program, "run", "-c", site.west.folder, "--out=json", "jobs.lookup_jid", jid]
    assert json.loads(subprocess.check_output(argv, user="daemon", cwd="/")) == {"web1": "mine"}


def test_the_copier_lives_as_long_as_its_master(site):
    def copiers():
        found = run("pgrep", "-P", str(site.west.pid), "-x", "mangrove-copier").stdout.split()
        return [pid for pid in map(int, found) if is_running(pid)]

    [first] = until(copiers)
    site.west.request("reload")
    until(lambda: not is_running(first), "the first copier to end")
    [second] = until(copiers)
    site.west.kill()
    until(lambda: not is_running(second), "the second copier to end")
    site.west.start()
    site.west.wait_for(*site.agents)
