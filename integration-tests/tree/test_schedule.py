"""Schedules and startup states, on agents below two tiers of relays."""

import contextlib
import datetime
import itertools
import json
import sqlite3

import pytest

from harness import Fleet, run, until

# Prints one more than it did the last time.
COUNT = "echo >>{0}; wc -l <{0}"
TICK = 0.2


class Tree:
    def __init__(self, fleet):
        self.fleet = fleet
        self.top = fleet.master(
            "top",
            file_roots={"base": [str(fleet.folder / "states")]},
            pillar_roots={"base": [str(fleet.folder / "pillar")]},
        )
        self.middle = fleet.master("middle", self.top)
        self.edge = fleet.master("edge", self.middle)
        self.numbers = itertools.count()
        self.write("pillar/top.sls", "base: {'*': [all]}")
        self.write(
            "pillar/all.sls",
            "{% import_json 'by_name.json' as all %}{{ all.get(grains.id, {}) | json }}",
        )
        self.set_pillar()

    def write(self, name, text):
        path = self.fleet.folder / name
        path.parent.mkdir(exist_ok=True)
        path.with_suffix(".new").write_text(text)
        path.with_suffix(".new").replace(path)

    def set_pillar(self, **by_name):
        self.write("pillar/by_name.json", json.dumps(by_name))

    def agent(self, name=None, **settings):
        agent = self.fleet.agent(name or f"web{next(self.numbers)}", self.edge, **settings)
        self.top.wait_for(agent)
        return agent

    def call(self, agent, *args):
        return self.top.salt(agent.name, *args).json[agent.name]

    def counter(self, **timing):
        """A job that counts its runs, and the file in which it does so."""
        path = self.fleet.folder / f"count{next(self.numbers)}"
        path.touch()
        return {"function": "cmd.run", "args": [COUNT.format(path)], **timing}, path


@pytest.fixture(scope="module")
def shared():
    with Fleet() as fleet:
        yield Tree(fleet)


@pytest.fixture
def tree(shared):
    yield shared
    for agent in shared.fleet.agents:
        if agent.process:
            agent.stop()
    for master in (shared.top, shared.middle, shared.edge):
        if not master.process:
            master.start()


def runs(path):
    return len(path.read_text())


def jobs_of(master, target, name):
    return [
        job
        for job in master.request("jobs")
        if (job["tgt"], job["user"]) == (target, f"schedule:{name}")
    ]


def results(master, agent, name):
    return [master.lookup(job["jid"])[agent.name] for job in jobs_of(master, agent.name, name)]


def test_results_from_an_outage_reach_every_master_once(tree):
    job, path = tree.counter(seconds=0.7, metadata={"team": "ops"})
    agent = tree.agent(schedule={"tick": job})
    until(lambda: jobs_of(tree.top, agent.name, "tick"))
    tree.top.kill()
    tree.edge.kill()
    before = runs(path)
    until(lambda: runs(path) > before + 1)
    agent.kill()
    agent.start()
    before = runs(path)
    until(lambda: runs(path) > before + 1)
    assert agent.call("schedule.disable_job", "tick")["result"]
    tree.edge.start()
    tree.top.start()
    tree.top.wait_for(agent)
    until(lambda: not tree.call(agent, "saltutil.is_running", "cmd.run"))
    for master in (tree.top, tree.middle, tree.edge):
        until(lambda master=master: len(jobs_of(master, agent.name, "tick")) >= runs(path))
    # An agent that restarts offers its results again. The new one comes after all of those.
    agent.restart()
    tree.top.wait_for(agent)
    assert tree.call(agent, "schedule.run_job", "tick", "force=True")["result"]
    until(lambda: not tree.call(agent, "saltutil.is_running", "cmd.run"))
    for master in (tree.top, tree.middle, tree.edge):
        until(lambda master=master: len(jobs_of(master, agent.name, "tick")) >= runs(path))
        assert len(jobs_of(master, agent.name, "tick")) == runs(path)
    assert results(tree.top, agent, "tick") == [str(n + 1) for n in range(runs(path))]
    listed = tree.top.runner("jobs.list_job", jobs_of(tree.top, agent.name, "tick")[0]["jid"])
    assert (listed["Function"], listed["Metadata"]) == ("cmd.run", {"team": "ops"})


def test_a_master_forgets_the_serials_of_agents_that_are_gone(tree):
    def marked():
        path = tree.top.folder / "var/cache/salt/master/mangrove-jobs.db"
        with contextlib.closing(sqlite3.connect(f"file:{path}?mode=ro", uri=True)) as store:
            return {row[0].decode() for row in store.execute("SELECT address FROM marks")}

    for name in "stays", "goes":
        agent = tree.agent(name, schedule={"once": {"function": "test.ping", "run_on_start": True}})
        until(lambda name=name: jobs_of(tree.top, name, "once"))
        agent.stop()
    tree.edge.run("salt-key", "-y", "-d", "goes").check()
    until(lambda: not tree.top.request("match", tgt="goes")[0]["names"])
    tree.top.restart()
    tree.top.stop()
    assert marked() & {"stays", "goes"} == {"stays"}


def test_a_long_outage_keeps_the_latest_and_leaves_room_for_jobs(tree):
    tree.edge.stop()
    often = {"function": "test.ping", "seconds": 0.1}
    rare = {"function": "test.echo", "args": ["rare"], "run_on_start": True}
    agent = tree.fleet.agent(
        "cut-off",
        tree.edge,
        schedule={"often": often, "rare": rare},
        outbox_max_bytes=65536,
        log_level="info",
    )
    until(lambda: len(agent.log_lines("scheduled job often ended")) > 105, seconds=180)
    agent.restart(schedule={})
    outbox = agent.folder / "var/cache/salt/minion/mangrove-outbox"
    until(lambda: len(list(outbox.glob("*-*"))) == 101)
    tree.edge.start()
    tree.top.wait_for(agent)
    assert tree.call(agent, "cmd.run", "echo room") == "room"
    until(lambda: jobs_of(tree.top, agent.name, "often"))
    until(lambda: results(tree.top, agent, "rare") == ["rare"])


def test_jobs_are_managed_by_functions_and_outlast_a_restart(tree):
    agent = tree.agent(schedule={"own": {"function": "test.ping", "days": 1}})
    stamp = agent.folder / "stamp"

    def call(name, *args):
        return tree.call(agent, f"schedule.{name}", *args)

    def listed():
        return call("list", "return_yaml=False")

    added = call("add", "touch", "function=file.touch", f"job_args=[{stamp}]", "cron=0 0 29 2 *")
    assert (added["result"], added["changes"]) == (True, {"touch": "added"})
    assert not call("add", "touch", "function=test.ping")["result"]
    assert call("show_next_fire_time", "touch")["next_fire_time"].endswith("-02-29T00:00:00")
    assert call("add", "brief", "function=test.ping", "hours=1", "persist=False")["result"]
    assert call("add", "unreal", "function=test.ping", "test=True")["result"]
    assert "saved: false" in call("list")
    assert call("disable")["changes"] == {"schedule": "disabled"}
    assert call("show_next_fire_time", "touch")["next_fire_time"] is None
    agent.restart()
    tree.top.wait_for(agent)
    assert set(listed()) == {"own", "touch", "enabled"}
    assert call("is_enabled") is False

    changes = call("modify", "touch", f"job_args=[{stamp}]", f"seconds={TICK}")["changes"]
    assert "cron" in changes["touch"]["old"]
    assert not stamp.exists()
    assert call("enable")["result"]
    until(stamp.exists)
    assert call("disable_job", "touch")["result"]
    assert not call("run_job", "touch")["result"]
    assert "touch" not in call("list", "show_disabled=False")
    assert call("enable_job", "touch")["result"]
    assert call("delete", "touch")["result"]
    assert not call("delete", "touch")["result"]

    assert call("add", "brief", "function=test.ping", "hours=1", "persist=False")["result"]
    assert call("save")["result"]
    agent.write("minion.d/new.conf", "schedule: {new: {function: test.ping, days: 2}}")
    assert call("reload")["result"]
    assert set(listed()) == {"own", "brief", "new", "enabled"}
    assert set(call("purge")["changes"]) == {"own", "brief", "new"}
    assert listed() == {"enabled": True}


def test_a_faulty_job_is_named_and_spares_the_others(tree):
    job, path = tree.counter(run_on_start=True)
    agent = tree.agent(
        schedule={"bad": {"function": "test.ping", "cron": "61 * * * *"}, "odd": 5, "good": job}
    )
    until(lambda: runs(path) == 1)
    assert agent.log_lines("job bad will not run: cron: '61' is no minute")
    assert "no minute" in tree.call(agent, "schedule.show_next_fire_time", "bad")["comment"]
    for words, cause in [
        (["function=test.pong", "seconds=1"], "test.pong"),
        (["function=test.ping", "secnods=1"], "seconds"),
        (["function=test.ping", "seconds=1", "when=5pm"], "only one"),
        (["seconds=1"], "function"),
    ]:
        refused = tree.top.salt(agent.name, "schedule.add", "new", *words)
        assert (refused.code, cause in refused.json[agent.name]["comment"]) == (1, True)


def test_maxrunning_holds_across_a_restart_and_a_killed_run_is_reported(tree):
    fifo = tree.fleet.folder / "never"
    job = {
        "function": "cmd.run",
        "args": [f"mkfifo {fifo}; cat {fifo}"],
        "seconds": TICK,
        "maxrunning": 2,
    }
    agent = tree.agent(schedule={"slow": job}, log_level="info")

    def skips():
        return len(agent.log_lines("skipping a run .* slow: it is still running"))

    until(skips)
    agent.restart()
    before = skips()
    until(lambda: skips() > before)
    tree.top.wait_for(agent)
    running = tree.call(agent, "saltutil.is_running", "cmd.run")
    assert [job["schedule"] for job in running] == ["slow", "slow"]
    assert tree.call(agent, "schedule.disable")["result"]
    for job in running:
        tree.call(agent, "saltutil.kill_job", job["jid"])
    until(lambda: len(jobs_of(tree.top, agent.name, "slow")) == 2)
    jid = jobs_of(tree.top, agent.name, "slow")[0]["jid"]
    assert "Interrupted" in str(tree.top.runner("jobs.lookup_jid", jid, "missing=True"))


def test_calendar_jobs_and_what_is_returned(tree):
    quiet, quiet_path = tree.counter(cron="* * * * * *", return_job=False)
    over, over_path = tree.counter(seconds=TICK, until="2001-01-01")
    large = {"function": "cmd.run", "args": ["yes | head -c 2000000"]}
    agent = tree.agent(schedule={"quiet": quiet, "over": over, "large": large})

    # On a busy machine a time may be past before the agent has it.
    for ahead in (1, 4, 16, 64):
        soon = datetime.datetime.now(datetime.timezone.utc) + datetime.timedelta(seconds=ahead + 1)
        name, once = f"once{ahead}", soon.isoformat(timespec="seconds")
        assert tree.call(agent, "schedule.add", name, "function=test.ping", f"once={once}")[
            "result"
        ]
        if tree.call(agent, "schedule.show_next_fire_time", name)["next_fire_time"]:
            break
    until(lambda: runs(quiet_path) and results(tree.top, agent, name) == [True], seconds=120)
    assert tree.call(agent, "schedule.show_next_fire_time", name)["next_fire_time"] is None
    assert (jobs_of(tree.top, agent.name, "quiet"), runs(over_path)) == ([], 0)
    assert tree.call(agent, "schedule.run_job", "large")["result"]
    assert "[cut:" in until(lambda: results(tree.top, agent, "large"))[0]


@pytest.mark.parametrize("padding", [0, 2_000_000], ids=["small", "large"])
def test_a_schedule_in_pillar(tree, padding):
    name = f"pillared{padding}"
    first, first_path = tree.counter(run_on_start=True)
    tree.set_pillar(**{name: {"schedule": {"first": first}, "padding": "x" * padding}})
    agent = tree.agent(name)
    until(lambda: runs(first_path) == 1)
    second, second_path = tree.counter(run_on_start=True)
    tree.set_pillar(**{name: {"schedule": {"second": second}}})
    assert tree.call(agent, "saltutil.refresh_pillar")
    assert list(tree.call(agent, "schedule.list", "where=pillar", "return_yaml=False")) == [
        "second"
    ]
    until(lambda: runs(second_path) == 1 and not tree.call(agent, "saltutil.is_running", "cmd.run"))
    agent.call("saltutil.refresh_pillar")  # With --local, it has another pillar.
    tree.edge.stop()
    agent.restart()
    until(lambda: runs(second_path) == 2)


@pytest.mark.parametrize(
    "settings",
    [
        {"startup_states": "highstate"},
        {"startup_states": "sls", "sls_list": ["boot"]},
        {"startup_states": "top", "top_file": "other.sls"},
    ],
    ids=lambda settings: settings["startup_states"],
)
def test_startup_states(tree, settings):
    tree.write("states/top.sls", "base: {'boot-highstate': [boot]}")
    tree.write("states/other.sls", "base: {'boot-top': [boot]}")
    tree.write("states/boot.sls", "{{ opts.root_dir }}/booted: file.managed")
    tree.top.stop()  # The run must wait for the master that has its states.
    agent = tree.fleet.agent(f"boot-{settings['startup_states']}", tree.edge, **settings)
    tree.edge.wait_for(agent)
    tree.top.start()
    (result,) = until(lambda: results(tree.top, agent, "startup_states"))
    assert [state["result"] for state in result.values()] == [True]
    assert (agent.folder / "booted").exists()


def test_the_states_converge_with_and_without_an_agent(tree, resources):
    resources.converge("schedule.present", "tidy", function="test.ping", hours=1)
    resources.converge("schedule.present", "tidy", function="test.ping", hours=2, splay=5)
    resources.converge("schedule.disabled", "tidy")
    resources.converge("schedule.enabled", "tidy")
    resources.converge("schedule.absent", "tidy")
    agent = tree.agent()
    state = ["state.single", "schedule.present", "tidy", "function=test.ping", "run_on_start=True"]
    for changes in ({"tidy": "added"}, {}):
        assert [result["changes"] for result in tree.call(agent, *state).values()] == [changes]
    until(lambda: results(tree.top, agent, "tidy") == [True])


def test_a_masterless_agent_runs_its_schedules(tree):
    job, path = tree.counter(run_on_start=True)
    solo = tree.fleet.masterless(
        master_type="disable", pillar_roots=tree.top.settings["pillar_roots"]
    )
    tree.set_pillar(solo={"schedule": {"job": job}})
    solo.start()
    until(lambda: runs(path) == 1)
    until(lambda: solo.salt_call("schedule.run_job", "job").code == 0)
    until(lambda: runs(path) == 2)


def test_a_job_for_next_year_sets_one_timer(tree):
    agent = tree.agent(schedule={"rare": {"function": "test.ping", "days": 365}})
    (timer,) = run("grep", "-hrs", "it_value", f"/proc/{agent.pid}/fdinfo").stdout.splitlines()
    assert int(timer.split("it_value: (")[1].split(",")[0]) > 364 * 86400


def test_a_master_runs_its_runners(tree):
    agent = tree.agent()
    up = {"function": "manage.up", "kwargs": {"tgt": agent.name}, "seconds": TICK}
    tree.middle.configure(
        schedule={"up": up, "typo": {"function": "manage.upp", "run_on_start": True}}
    )
    tree.middle.request("reload")

    def returned(name):
        return [
            tree.middle.lookup(job["jid"])["middle/"]
            for job in jobs_of(tree.middle, "middle/", name)
        ]

    until(lambda: [agent.name] in returned("up"))
    assert "not available" in until(lambda: returned("typo"))[0]
    tree.middle.restart(schedule=None)
