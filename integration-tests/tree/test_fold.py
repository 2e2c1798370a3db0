"""--out=fold, through two tiers of relays."""

import pytest

from harness import Fleet

NAMES = [f"web{n:02}" for n in (8, 9, 10, 11, 13)]


@pytest.fixture(scope="module")
def top():
    with Fleet() as fleet:
        top = fleet.master("top", file_roots={"base": [str(fleet.folder)]})
        edge = fleet.master("edge", fleet.master("middle", top))
        (fleet.folder / "job.sls").write_text("say:\n  cmd.run:\n    - name: echo $WORD\n")
        for name in NAMES:
            agent = fleet.agent(name, edge, start=False)
            agent.env["WORD"] = "odd\x1b[2J" if name == "web11" else "usual"
            agent.start()
        fleet.ready(top)
        yield top


def folded(top, *args):
    return top.run("salt", "--out=fold", *args)


def test_equal_results_are_shown_once(top):
    assert folded(top, "*", "test.ping").stdout == "web[08-11,13] (5):\n    True\n"


def test_a_label_is_a_target(top):
    assert sorted(top.returns("web[08-11,13]", "test.ping")) == NAMES
    partly = top.salt("-L", "web[11-13]", "test.ping")
    assert (sorted(partly.json), partly.code) == (["web11", "web13"], 1)
    assert "no agent is named web12" in partly.stderr


def test_a_short_odd_result_is_shown_whole(top):
    assert folded(top, "*", "cmd.run", "echo $WORD").stdout.splitlines() == [
        "web[08-10,13] (4):",
        "    usual",
        "web11:",
        r"    odd\x1b[2J",
    ]


def test_a_long_odd_result_is_shown_as_a_diff(top):
    shown = folded(top, "*", "cmd.run", "seq 20; echo $WORD; seq 20").stdout
    changes = shown.split("web11, against the first 4:\n")[1].splitlines()
    assert [line for line in changes if line[0] in "+-"] == ["-    usual", r"+    odd\x1b[2J"]
    assert len(changes) == 9


def test_state_runs_fold_despite_timings_and_pids(top):
    shown = folded(top, "*", "state.apply", "job").check().stdout
    assert shown.startswith("web[08-10,13] (4):\n")
    assert shown.count("Function: cmd.run") == 1
    assert "web11, against the first 4:" in shown


def test_a_failure_does_not_fold_with_a_success(top):
    result = folded(top, "*", "cmd.run", 'echo same; [ "$WORD" = usual ]')
    assert result.code == 1
    assert result.stdout == "web[08-10,13] (4):\n    same\nweb11:\n    same\n"


def test_stored_results_fold(top):
    [reply] = top.request("publish", tgt="*", fun="cmd.run", arg=["echo hi"], watch=True)[:1]
    shown = top.run("salt-run", "--out=fold", "jobs.lookup_jid", reply["jid"]).stdout
    assert shown == "web[08-11,13] (5):\n    hi\n"
