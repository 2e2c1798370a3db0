"""The cmd states, and the functions that run scripts and code."""

import os

import pytest


def test_run_reports_its_outcome_and_a_dry_run_runs_nothing(resources, tmp_path):
    command = "echo $WORD; echo careful >&2; touch made"
    arguments = {"cwd": tmp_path, "env": [{"WORD": "hi"}], "creates": tmp_path / "made"}
    changes = resources.converge("cmd.run", command, **arguments)
    assert (changes["stdout"], changes["stderr"], changes["retcode"]) == ("hi", "careful", 0)
    failed = resources.run("cmd.run", "exit 4")
    assert (failed["result"], failed["changes"]["retcode"]) == (False, 4)
    assert resources.run("cmd.run", "sleep 60", timeout=0.05)["result"] is False
    assert resources.run("cmd.run", "sleep 60", timeout=0.05, ignore_timeout=True)["result"]


@pytest.mark.parametrize("function", ["cmd.wait", "cmd.watch", "cmd.wait_script"])
def test_waiting_states_run_only_when_a_watch_fires(resources, tmp_path, function):
    mark = tmp_path / "mark"
    (resources.files / "touch").write_text('touch "$1"\n')
    name = f"salt://touch {mark}" if "script" in function else f"touch {mark}"
    waiter = (function, {"name": name, "watch": ["s0"]})
    assert resources.run_all(("test.nop", {}), waiter)[1]["changes"] == {}
    cause = ("test.succeed_with_changes", {})
    assert resources.run_all(cause, waiter, test=True)[1]["result"] is None
    assert not mark.exists()
    assert resources.run_all(cause, waiter)[1]["changes"]["retcode"] == 0
    assert mark.exists()


def test_stateful(resources):
    def run(command, test=False, stateful=True):
        state = resources.run("cmd.run", command, test, stateful=stateful)
        state["changes"].pop("pid", None)
        return state["result"], state["changes"], state["comment"]

    quiet = {"retcode": 0, "stderr": ""}
    assert run("true") == (True, {}, "")
    assert run("echo \"changed=no comment='all fine'\"") == (True, {}, "all fine")
    changes = {"changed": "yes", "url": "a=b", "stdout": "work", **quiet}
    assert run("echo work; echo changed=yes url=a=b")[1] == changes
    assert run("""echo '{"changed": true}'""")[1] == {"changed": True, "stdout": "", **quiet}
    for output in ("nonsense", "changed=perhaps", "[1]", "\\'open"):
        assert run(f"echo {output}")[0] is False
    assert run("exit 1", True, [{"test_name": "echo changed=yes"}])[0] is None
    assert run("exit 1", True, [{"test_name": "echo changed=no"}])[0] is True


def test_script_is_rendered_and_leaves_nothing_behind(resources, tmp_path):
    (resources.files / "a.sh").write_text('#!/bin/sh\necho {{ a }}{{ b }} "$2"; touch done\n')
    changes = resources.converge(
        "cmd.script",
        "label",
        source="salt://a.sh",
        template="jinja",
        defaults={"a": 1, "b": 1},
        context={"b": 2},
        args="x 'y z'",
        cwd=tmp_path,
        creates=tmp_path / "done",
    )
    assert changes["stdout"] == "12 y z"
    assert os.listdir(tmp_path) == ["done"]
    assert "missing.sh" in resources.run("cmd.script", "salt://missing.sh")["comment"]


def test_script_and_code_functions(resources, local):
    (resources.files / "plain").write_text('echo "$1"\n')
    assert local.call("cmd.script", "salt://plain", "args=['$(id); x']")["stdout"] == "$(id); x"
    assert local.call("cmd.script_retcode", "salt://plain") == 0
    assert local.call("cmd.exec_code", "sh", "echo $1", "args=[seven]") == "seven"
