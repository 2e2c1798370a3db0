"""Orchestrations, runners and wheel functions, through two tiers of relays."""

import signal
import subprocess
from concurrent.futures import ThreadPoolExecutor
from textwrap import dedent
from types import SimpleNamespace

import pytest

from content_support import master
from event_support import listen
from harness import Fleet, until


@pytest.fixture(scope="module")
def site():
    """top > upper > lower > web1 and web2; db1 is the top's own, and gone has stopped."""
    with Fleet() as fleet:
        top = master(fleet, "top")
        upper = master(fleet, "upper", top)
        lower = master(fleet, "lower", upper)
        agents = [fleet.agent(name, lower, grains={"role": "web"}) for name in ("web1", "web2")]
        gone = fleet.agent("gone", lower)
        top.wait_for(*agents, gone, fleet.agent("db1", top))
        gone.stop()
        until(lambda: top.runner("manage.not_present") == ["gone"])
        top.write(
            "base/note.sls",
            "note:\n  cmd.run:\n"
            "    - name: echo {{ grains.id }} {{ pillar.word }} >>{{ pillar.log }};"
            " test {{ pillar.word }} != bad\n",
        )
        top.write("base/calm.sls", "calm:\n  test.nop\n")
        yield SimpleNamespace(fleet=fleet, top=top, lower=lower)


@pytest.fixture
def log(tmp_path):
    (tmp_path / "log").touch()
    return tmp_path / "log"


def orchestrate(site, text, *args, at=None):
    """The exit code, and each step's result by its ID, in the order of the run."""
    site.top.write("base/plan.sls", dedent(text))
    node = at or site.top
    done = node.run("salt-run", "--out=json", "state.orchestrate", "plan", *args)
    assert (done.json["outputter"], done.json["retcode"]) == ("highstate", done.code)
    steps = done.json["data"][f"{node.name}_master"].values()
    return done.code, {s["__id__"]: s for s in sorted(steps, key=lambda s: s["__run_num__"])}


def verdicts(steps):
    return {name: step["result"] for name, step in steps.items()}


RELEASE = """
    restart:
      salt.function:
        - name: cmd.run
        - tgt: role:web
        - tgt_type: grain
        - batch: 1
        - arg: ['echo restart >>log', 'cwd={{ pillar.folder }}']
        - require: [salt: migrate]
    migrate:
      salt.state:
        - tgt: db1
        - sls: [note, calm]
        - pillar: {word: {{ pillar.word }}, log: {{ pillar.folder }}/log}
    alert:
      salt.function:
        - name: cmd.run
        - tgt: web1
        - kwarg: {cmd: 'echo alert >>{{ pillar.folder }}/log'}
        - onfail: [salt: migrate]
"""


def release(site, log, word, *args):
    return orchestrate(site, RELEASE, f"pillar={{word: {word}, folder: {log.parent}}}", *args)


def test_steps_run_in_the_order_of_their_requisites(site, log):
    code, steps = release(site, log, "good")
    assert (code, verdicts(steps)) == (0, {"migrate": True, "restart": True, "alert": True})
    assert log.read_text().splitlines() == ["db1 good", "restart", "restart"]
    assert steps["restart"]["changes"] == {"ret": {"web1": "", "web2": ""}}
    assert steps["migrate"]["changes"]["out"] == "highstate"
    assert site.top.lookup(steps["migrate"]["__jid__"]) == steps["migrate"]["changes"]["ret"]


@pytest.mark.parametrize("state", ["succeed_without_changes", "fail_without_changes"])
def test_a_run_has_a_job_id_events_and_a_place_in_the_history(site, state):
    with listen(site.top, "salt/run/*") as listener:
        code, steps = orchestrate(site, f"x: test.{state}", "pillar={a: 1}")
        new, ret = listener.next(), listener.next()
    jid = new["data"]["jid"]
    assert [new["tag"], ret["tag"]] == [f"salt/run/{jid}/new", f"salt/run/{jid}/ret"]
    assert new["data"]["fun"] == ret["data"]["fun"] == "runner.state.orchestrate"
    assert new["data"]["fun_args"] == ["plan", {"saltenv": "base", "pillar": {"a": 1}}]
    assert ret["data"]["success"] == (code == 0) == steps["x"]["result"]
    assert site.top.lookup(jid) == {"top_master": ret["data"]["return"]}
    assert [*ret["data"]["return"]["data"]["top_master"].values()] == [steps["x"]]
    assert site.top.runner("jobs.exit_success", jid) == {"top_master": code == 0}


def test_a_run_is_in_the_history_from_its_start_and_ends_once(site):
    top, run = site.top, {"name": "top_master", "mods": "plan", "kwarg": {}}
    jid = top.request("orchestration_began", **run)[0]["jid"]
    assert "still running" in top.runner("jobs.list_job", jid)["Unreturned"]["top_master"]
    other = top.submit("db1", "test.echo", "own")
    for ended, result in (jid, "first"), (jid, "second"), (other, "third"):
        top.request("orchestration_ended", jid=ended, retcode=0, **run, **{"return": result})
    assert top.lookup(jid) == {"top_master": "first"}
    assert top.returns("--watch", other) == {"db1": "own"}


def test_a_failed_step_stops_what_needs_it_and_fails_the_command(site, log):
    code, steps = release(site, log, "bad")
    assert (code, verdicts(steps)) == (1, {"migrate": False, "restart": False, "alert": True})
    assert log.read_text().splitlines() == ["db1 bad", "alert"]


def test_a_dry_run_reaches_the_agents_and_changes_nothing(site, log):
    code, steps = release(site, log, "good", "test=True")
    assert (code, steps["migrate"]["result"], steps["restart"]["result"]) == (0, None, None)
    assert list(steps["migrate"]["changes"]["ret"]) == ["db1"]
    insistent = f"""
        real:
          salt.state: [tgt: web1, sls: note, test: False, pillar: {{word: x, log: {log}}}]
        keys:
          salt.wheel: [name: key.delete, match: db1]
        runner:
          salt.runner: [name: salt.execute, arg: [web1, cmd.run, ["echo x >>{log}"]]]
        event:
          salt.wait_for_event: [name: app/never, id_list: [web1]]
    """
    _, steps = orchestrate(site, insistent, "test=True")
    assert verdicts(steps) == {"real": None, "keys": None, "runner": None, "event": None}
    assert log.read_text() == ""
    assert site.top.returns("db1", "test.ping") == {"db1": True}


def test_silent_and_failed_agents_fail_a_step_unless_it_excuses_them(site):
    code, steps = orchestrate(
        site,
        """
        {% set gone = "tgt: gone, timeout: 0.01" %}
        state: {salt.state: [{{ gone }}, sls: calm]}
        function: {salt.function: [{{ gone }}, name: test.ping]}
        unknown: {salt.function: [tgt: [web1, nobody], tgt_type: list, name: test.ping]}
        unmatched: {salt.state: [tgt: nobody, highstate: True]}
        uncompiled: {salt.state: [tgt: web1, sls: missing]}
        aimless: {salt.state: [tgt: web1]}
        "no": {salt.function: [tgt: web1, name: test.false]}
        judged: {salt.function: [tgt: web1, name: test.echo, arg: [""], fail_function: test.echo]}
        named: {salt.function: [{{ gone }}, name: test.ping, fail_minions: gone]}
        counted: {salt.state: [{{ gone }}, sls: calm, allow_fail: 1]}
        unexpected: {salt.state: [{{ gone }}, sls: calm, expect_minions: False]}
        some: {salt.function: [tgt: web*, name: test.ping, subset: 1]}
        """,
    )
    assert code == 1
    passed = {name for name, step in steps.items() if step["result"]}
    assert passed == {"named", "counted", "unexpected", "some"}
    assert steps["function"]["changes"] == {"ret": {"gone": False}}
    assert "gone: Minion did not return" in steps["state"]["comment"]
    assert "nobody: there is no agent" in steps["unknown"]["comment"]
    assert len(steps["some"]["changes"]["ret"]) == 1


def test_runs_are_printed_inside_their_steps(site, log):
    site.top.write(
        "base/inner.sls",
        f"deep: {{salt.state: [tgt: web1, sls: note, pillar: {{word: x, log: {log}}}]}}",
    )
    site.top.write("base/outer.sls", "nest: {salt.runner: [name: state.orch, mods: inner]}")
    lines = site.top.run("salt-run", "state.sls", "outer").check().stdout.splitlines()
    assert [line for line in lines if " ID: " in line or "Summary for" in line] == [
        "          ID: nest",
        " " * 14 + "          ID: deep",
        " " * 28 + "          ID: note",
        " " * 28 + "Summary for web1",
        " " * 14 + "Summary for top_master",
        "Summary for top_master",
    ]


def test_runners_and_wheel_functions_are_steps_and_serve_templates(site):
    code, steps = orchestrate(
        site,
        """
        {% set up = salt.saltutil.runner('manage.present') %}
        {% set keys = salt.saltutil.wheel('key.list', 'acc')['return'] %}
        echo: {salt.runner: [name: test.arg, arg: [1, a=2], up: {{ up }}, keys: {{ keys }}]}
        keys: {salt.wheel: [name: key.name_match, match: 'db*']}
        unknown: {salt.runner: [name: test.args]}
        failing: {salt.runner: [name: salt.execute, arg: [web1, cmd.run, [exit 3]]]}
        """,
    )
    assert code == 1
    assert verdicts(steps) == {"echo": True, "keys": True, "unknown": False, "failing": False}
    assert steps["echo"]["changes"]["return"] == {
        "args": [1],
        "kwargs": {"a": 2, "up": ["db1", "web1", "web2"], "keys": {"minions": ["db1", "upper"]}},
    }
    assert steps["keys"]["changes"] == {"return": {"minions": ["db1"]}}
    assert "test.arg'" in steps["unknown"]["comment"]


def test_an_orchestration_that_calls_itself_ends(site):
    code, steps = orchestrate(site, "again: {salt.runner: [name: state.orch, mods: plan]}")
    assert code == 1
    assert "over 16 deep" in str(steps)


def test_a_step_waits_for_events(site):
    plan = """
        came: {salt.wait_for_event: [name: 'app/*/up', id_list: [a, 7], event_id: who]}
        late: {salt.wait_for_event: [name: 'app/never', id_list: [web1], timeout: 0.05]}
    """
    with ThreadPoolExecutor() as pool:
        run = pool.submit(orchestrate, site, plan)

        def fire():
            site.top.request("fire", tag="app/x/up", data={"who": "a"})
            site.top.request("fire", tag="app/y/up", data={"data": {"who": [7, "other"]}})
            return run.done()

        until(fire)
    _, steps = run.result()
    assert verdicts(steps) == {"came": True, "late": False}
    assert sorted(steps["came"]["changes"]["minions_seen"]) == ["7", "a"]
    assert "no event came for: web1" in steps["late"]["comment"]


def test_a_relay_orchestrates_with_the_files_of_the_top(site):
    site.top.write("base/target.j2", "{% set target = 'web*' %}")
    site.lower.write("dev/local.sls", "local: {salt.function: [name: test.ping, tgt: web2]}")
    plan = """
        {% from 'target.j2' import target %}
        include: [dev: local]
        calm: {salt.state: [tgt: '{{ target }}', sls: calm]}
    """
    code, steps = orchestrate(site, plan, at=site.lower)
    assert (code, verdicts(steps)) == (0, {"local": True, "calm": True})
    assert steps["calm"]["comment"] == "No changes on: web1, web2"


def test_an_interruption_starts_no_further_step(site, log):
    site.top.write(
        "base/slow.sls",
        "slow: {salt.function: [name: cmd.run, tgt: web1,\n"
        f"  arg: ['echo on >>{log}; while [ -s {log} ]; do sleep 0.05; done']]}}\n"
        f"next: {{cmd.run: [name: 'touch {log}.next', onfail: [salt: slow]]}}\n",
    )
    in_background = ["env", "--ignore-signal=INT"]
    argv = [*in_background, *site.top.argv("salt-run", "state.orch", "slow")]
    with subprocess.Popen(argv, stderr=subprocess.PIPE, text=True) as command:
        until(log.read_text)
        command.send_signal(signal.SIGTERM)
        assert "jobs.lookup_jid" in command.communicate()[1]
    log.write_text("")
    assert command.returncode != 0
    assert not log.with_suffix(".next").exists()


def test_an_orchestration_is_shown_or_refused_without_running(site):
    site.top.write("base/shown.sls", "x: {salt.function: [name: test.ping, tgt: {{ pillar.to }}]}")
    shown = site.top.runner("state.orchestrate_show_sls", "shown", "pillar={to: web1}")
    assert {"tgt": "web1"} in shown["top_master"]["x"]["salt"]
    missing = site.top.run("salt-run", "state.orch", "nowhere")
    assert missing.code == 1
    assert "nowhere" in missing.stdout


def test_agents_refuse_what_only_a_master_can_do(site):
    for call in (
        ["saltutil.runner", "test.arg"],
        ["saltutil.wheel", "key.list_all"],
        ["state.single", "salt.function", "test.ping", "tgt=web2"],
    ):
        result = site.top.salt("web1", *call)
        assert result.code != 0
        assert "only on a master" in result.stdout


def test_runners_answer_from_the_roster(site):
    top = site.top
    assert top.runner("manage.alived") == top.runner("manage.joined") == ["db1", "web1", "web2"]
    assert top.runner("manage.present", "subset=[web1, gone]") == ["web1"]
    assert top.runner("manage.present", "show_ip=True")["web1"].startswith("127.")
    grains = top.runner("cache.grains", "G@role:web or gone", "tgt_type=compound")
    assert {name: g.get("role") for name, g in grains.items()} == {
        "gone": None,
        "web1": "web",
        "web2": "web",
    }


def test_runners_call_functions_and_find_the_last_job(site):
    top = site.top
    assert top.runner("salt.cmd", "test.arg", "1", "a=b")["kwargs"] == {"a": "b"}
    assert top.runner("salt.execute", "web*", "test.echo", "arg=[hi]") == {
        "web1": "hi",
        "web2": "hi",
    }
    (job,) = top.runner("jobs.last_run", "function=test.ec*").values()
    assert job["Result"]["web2"]["return"] == "hi"
    assert top.runner("jobs.last_run", "function=never") is False
    assert top.runner("test.sleep", "0") is True


def test_pillar_is_shown_at_the_master_and_may_call_runners(site):
    top = site.top
    top.write("pillar/top.sls", "base:\n  'web*': [web]\n")
    top.write(
        "pillar/web.sls",
        "role: {{ grains.role }}\n"
        "peers: {{ salt.saltutil.runner('cache.grains', tgt='web*') | list }}\n",
    )
    pillar = {"role": "web", "peers": ["web1", "web2"]}
    assert top.returns("web1", "pillar.items") == {"web1": pillar}
    assert top.runner("pillar.show_pillar", "web1") == pillar
    assert top.runner("pillar.show_pillar", "web9", "role=new")["role"] == "new"
    assert top.runner("pillar.show_top") == {"base": {"web*": ["web"]}}


def test_wheel_functions_change_keys(fleet):
    top = fleet.master("top", auto_accept=False)

    def wheel(fun, *arg, **kwarg):
        return top.request("run", kind="wheel", fun=f"key.{fun}", arg=arg, kwarg=kwarg)[0]["return"]

    for name in "abc":
        fleet.agent(name, top)
    until(lambda: wheel("list", "pre") == {"minions_pre": ["a", "b", "c"]})
    for agent in fleet.agents:
        agent.stop()
    assert wheel("accept", "a") == {"minions": ["a"]}
    assert wheel("reject", "[ab]") == {"minions": ["a"], "minions_rejected": ["b"]}
    assert wheel("accept_dict", {"minions_pre": ["c", "b"]}) == {
        "minions": ["c"],
        "minions_rejected": ["b"],
    }
    assert wheel("accept", "b", include_rejected=True) == {"minions": ["b"]}
    assert wheel("reject_dict", {"minions": ["c"]}, True) == {"minions_rejected": ["c"]}
    assert wheel("finger", "a") == top.run("salt-key", "--out=json", "-f", "a").json
    assert wheel("delete_dict", {"minions_pre": ["a"], "minions": ["b"]}) == {"minions": ["a"]}
    assert wheel("delete", "c") == {}
    assert wheel("list_all") == {
        "local": ["master.pub"],
        "minions": ["a"],
        "minions_pre": [],
        "minions_rejected": [],
        "minions_denied": [],
    }
