"""States that keep nothing on the machine: a dry run, a real one, and a second one of each."""

import pytest

STILL, FAILS = (True, False), (False, False)
FORESEEN, CHANGES = (None, True), (True, True)


def three_runs(resources, *states):
    """The result of the last state, and whether it has changes, in each run."""
    runs = (resources.run_all(*states, test=test)[-1] for test in (True, False, False))
    return [(state["result"], bool(state["changes"])) for state in runs]


@pytest.mark.parametrize(
    ("function", "arguments", "dry", "real"),
    [
        ("test.nop", {}, STILL, STILL),
        ("test.show_notification", {"text": "a"}, STILL, STILL),
        ("test.succeed_without_changes", {}, STILL, STILL),
        ("test.succeed_with_changes", {}, FORESEEN, CHANGES),
        ("test.fail_without_changes", {}, FAILS, FAILS),
        ("test.fail_with_changes", {}, FORESEEN, (False, True)),
        ("test.configurable_test_state", {"changes": True, "result": True}, FORESEEN, CHANGES),
        ("test.check_pillar", {"present": ["none"]}, FAILS, FAILS),
        ("grains.exists", {"name": "os"}, STILL, STILL),
        ("file.exists", {"name": "/"}, STILL, STILL),
        ("file.missing", {"name": "/"}, FAILS, FAILS),
    ],
)
def test_states_that_only_report(resources, function, arguments, dry, real):
    assert three_runs(resources, (function, arguments)) == [dry, real, real]


@pytest.mark.parametrize("function", ["module.run", "module.wait", "module.watch"])
def test_a_function_is_called_once_in_each_real_run(resources, tmp_path, function):
    call = {"name": "cmd.shell", "cmd": f"echo x >>{tmp_path}/log", "watch": ["s0"]}
    runs = three_runs(resources, ("test.succeed_with_changes", {}), (function, call))
    assert runs == [(None, False), CHANGES, CHANGES]
    assert (tmp_path / "log").read_text() == "x\nx\n"


@pytest.mark.parametrize("kind", ["all", "grains", "modules", "states", "utils"])
def test_a_sync_brings_a_file_once(resources, kind):
    folder = resources.files / f"_{'utils' if kind == 'all' else kind}"
    folder.mkdir()
    (folder / "kit.py").write_text("SIZE = 1\n")
    assert three_runs(resources, (f"saltutil.sync_{kind}", {})) == [(None, False), CHANGES, STILL]
