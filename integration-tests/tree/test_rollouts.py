"""Rollouts, queued jobs, the progress line and live output, through two tiers of relays."""

import contextlib
import fcntl
import json
import os
import pty
import re
import select
import signal
import struct
import subprocess
import termios
from datetime import UTC, datetime
from itertools import accumulate

import pytest

from harness import Fleet, until
from harness.local_socket import RefusedError
from harness.programs import PATIENCE_S
from tree.support import paths_up, silence

# The name of an agent tells where it is, except that `both` is below eu-b and us-a.
EU = {"both", "eu-a1", "eu-a2", "eu-b1"}
US = {"both", "us-a1", "us-a2"}
ALL = EU | US


class Work:
    """A command that logs its start and its end, and can be held up or failed on any agent."""

    def __init__(self, folder):
        self.folder = folder
        self.command = (
            f"cd {folder}; echo +$AGENT >>log;"
            " until [ -e go ] || [ -e go-$AGENT ]; do sleep 0.05; done;"
            " echo -$AGENT >>log; echo done; [ ! -e fail-$AGENT ]"
        )

    def release(self, *names):
        for name in names:
            (self.folder / f"go-{name}").touch()

    def release_all(self):
        (self.folder / "go").touch()

    def fail(self, *names):
        for name in names:
            (self.folder / f"fail-{name}").touch()

    @property
    def log(self):
        path = self.folder / "log"
        return path.read_text().split() if path.exists() else []

    @property
    def started(self):
        return [line[1:] for line in self.log if line[0] == "+"]

    def wait_for(self, count):
        until(lambda: len(self.started) >= count, f"{count} runs to start")

    def most_at_once(self, names=None):
        lines = [line for line in self.log if names is None or line[1:] in names]
        return max(accumulate(1 if line[0] == "+" else -1 for line in lines))


@pytest.fixture
def work(tmp_path):
    work = Work(tmp_path)
    yield work
    work.release_all()


def grow_relays(fleet):
    top = fleet.master("top")
    eu, us = fleet.master("eu", top), fleet.master("us", top)
    above = {"eu-a": eu, "eu-b": eu, "us-a": us}
    return top, {name: fleet.master(name, parent) for name, parent in above.items()}


def add_agent(fleet, name, *parents):
    agent = fleet.agent(name, *parents, start=False)
    agent.env["AGENT"] = name
    agent.start()


@pytest.fixture(scope="module")
def shared():
    with Fleet() as fleet:
        _, racks = grow_relays(fleet)
        for name in sorted(ALL - {"both"}):
            add_agent(fleet, name, racks[name[:4]])
        add_agent(fleet, "both", racks["eu-b"], racks["us-a"])
        yield fleet


@pytest.fixture
def nodes(shared):
    """The shared fleet by name, with whatever an earlier test stopped running again."""
    for node in shared.nodes:
        if not node.process:
            node.start()
    top = shared.nodes[0]
    shared.ready(top)
    until(lambda: len(paths_up(top, "both")) == 2, "both paths of the diamond")
    return {node.name: node for node in shared.nodes}


@pytest.fixture
def top(nodes):
    return nodes["top"]


def take_down(top, agent):
    agent.kill()
    until(lambda: not paths_up(top, agent.name), f"{agent} to be seen as down")


def let_time_pass(top):
    """Takes as long as a further agent would need to start, if it were allowed to."""
    top.returns("-L", "eu-a1,us-a1", "cmd.run", "true")


def outcomes(top, jid):
    """Waits for the job to settle, and gives what is shown for each target."""
    return top.salt("--watch", jid).json


def having(results, words):
    return {name for name, result in results.items() if words in result}


@contextlib.contextmanager
def salt_running(top, *args, **streams):
    # A shell starts a background job, as the tests may be, with SIGINT ignored.
    argv = ["env", "--default-signal=INT,HUP", "TERM=xterm", *top.argv("salt", *args)]
    streams = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE} | streams
    with subprocess.Popen(argv, stdin=subprocess.DEVNULL, text=True, **streams) as command:
        try:
            yield command
        finally:
            command.kill()


def test_a_large_rollout_survives_its_master_and_stops_at_its_budget(fleet, work, pytestconfig):
    count = pytestconfig.getoption("rollout_agents")
    window = max(count // 20, 3)
    top, racks = grow_relays(fleet)
    names = [f"web{number:03}" for number in range(count)]
    for number, name in enumerate(names):
        add_agent(fleet, name, *[*racks.values()][number % 3 :][: 2 if number % 5 == 0 else 1])
    fleet.ready(top)
    jid = top.submit("-b", str(window), "--max-fail", "2", "*", "cmd.run", work.command)

    def advance_to(starts):
        """Lets runs end, oldest first, until the window is full with the last of so many."""

        def step():
            started = work.started
            work.release(*started[: starts - window])
            return len(started) >= starts

        until(step, f"{starts} runs to start")

    # Two failures come before the crashes, so the third stops it only if they are remembered.
    work.fail(names[1], names[2])
    advance_to(count // 3)
    top.kill()  # With a full window, whose results come while it is away.
    work.release(*work.started)
    top.start()
    advance_to(count // 2)
    work.release(*work.started)
    top.kill()  # While results and grants are on their way.
    top.start()
    advance_to(count - window)
    work.fail(third := work.started[-1])
    work.release(third)
    missed = set(names) - set(work.started)
    until(lambda: "after 3 failures" in silence(top, jid, min(missed)), "the rollout to stop")
    work.release_all()

    results = outcomes(top, jid)
    assert len(work.started) == len(set(work.started)) == count - window
    assert work.most_at_once() == window
    assert having(results, "done") == set(work.started)
    assert having(results, "[Not delivered] the rollout stopped") == missed


def test_a_rollout_resumes_long_after_its_first_window(top, work):
    jid = top.submit("-t", "5", "-b", "1", "*", "cmd.run", work.command)
    work.wait_for(1)
    top.kill()
    until(lambda: seconds_since(jid) > 5, "the first window to close")
    top.start()
    work.release_all()
    assert having(outcomes(top, jid), "done") == ALL
    assert work.most_at_once() == 1


def seconds_since(jid):
    issued = datetime.strptime(f"{jid}+0000", "%Y%m%d%H%M%S%f%z")
    return (datetime.now(UTC) - issued).total_seconds()


@pytest.mark.parametrize(
    ("tier", "sites"),
    [("1", [EU, US]), ("2", [{"eu-a1", "eu-a2"}, {"eu-b1", "both"}, US])],
)
def test_each_relay_has_its_own_limit_and_a_diamond_counts_in_both(top, work, tier, sites):
    jid = top.submit("--per-relay", "1", "--relay-tier", tier, "*", "cmd.run", work.command)
    first = {"both"} if tier == "1" else {"both", "eu-a1"}
    work.wait_for(len(first))
    top.restart()
    top.wait_for(*ALL)
    let_time_pass(top)
    assert set(work.started) == first
    work.release("both")
    work.wait_for(1 + len(sites))
    work.release_all()
    assert having(outcomes(top, jid), "done") == ALL
    assert [work.most_at_once(site) for site in sites] == [1] * len(sites)
    assert work.most_at_once() == len(sites)


def test_the_rest_wait_for_the_canary(top, work):
    jid = top.submit("--canary", "1", "*", "cmd.run", work.command)
    work.wait_for(1)
    let_time_pass(top)
    assert work.started == ["both"]
    assert set(top.runner("jobs.active")[jid]["Waiting"]) == ALL - {"both"}
    work.release("both")
    work.wait_for(len(ALL))


def test_a_failed_canary_stops_all_and_a_rerun_finishes(top, work):
    work.fail("both")
    work.release_all()
    first = top.salt("--canary", "1", "-b", "2", "--max-fail", "50%", "*", "cmd.run", work.command)
    assert first.code == 1
    assert having(first.json, "a canary failed") == ALL - {"both"}
    [jid] = re.findall(r"salt --rerun (\d{20})", first.stderr)

    preview = ["--rerun", jid, "--preview-target"]
    assert top.returns(*preview, "--only=failed") == ["both"]
    assert set(top.returns(*preview, "--only=missed")) == ALL - {"both"}
    assert having(top.salt("--rerun", jid).json, "a canary failed") == ALL - {"both"}
    assert work.started == ["both", "both"]
    assert top.returns("--rerun", jid, "--only=missed") == dict.fromkeys(ALL - {"both"}, "done")
    assert work.most_at_once() <= 2


@pytest.mark.parametrize(("budget", "runs"), [("--failhard", 1), ("--max-fail=34%", 3)])
def test_failures_past_the_budget_stop_it(top, budget, runs):
    result = top.salt("-b", "1", budget, "*", "cmd.run", "exit 7")
    assert result.code == 7
    assert len(having(result.json, f"stopped after {runs} failure")) == len(ALL) - runs


def test_a_place_rests_and_a_rollout_can_be_cancelled(top, work):
    work.release_all()
    jid = top.submit("-b", "2", "--batch-wait", "1h", "*", "cmd.run", work.command)
    until(lambda: len(top.lookup(jid)) == 2, "the first two results")
    let_time_pass(top)
    assert "still going on" in top.salt("--rerun", jid).stderr
    assert top.runner("jobs.cancel", jid) == {"Cancelled": 4, "Running": []}
    assert len(having(outcomes(top, jid), "cancelled")) == 4
    assert len(work.started) == 2
    assert len(top.returns("--rerun", jid, "--batch-wait", "0.05")) == 4
    assert sorted(work.started) == sorted(ALL)


def test_a_safe_limit_batches_only_a_large_job(top):
    def runs(*args):
        plan = ["--progress", "--failhard", "--batch-safe-size=1", *args]
        return len(ALL) - len(having(top.salt(*plan, "*", "cmd.run", "exit 1").json, "stopped"))

    assert runs("--batch-safe-limit=6") == 1
    assert runs("--batch-safe-limit=7") == runs() == len(ALL)
    assert runs("--batch-safe-limit=7", "-b", "1") == 1


def test_a_subset_is_drawn_from_the_agents_that_are_up(top, nodes):
    take_down(top, nodes["eu-a1"])
    assert set(top.returns("--subset", "5", "*", "test.ping")) == ALL - {"eu-a1"}
    pair = ["--subset", "1", "-L", "us-a1,us-a2", "test.ping"]
    assert len(first := top.returns(*pair)) == 1
    until(lambda: top.returns(*pair) != first, "the other agent to be drawn")


def test_a_rollout_outlives_its_terminal_and_its_watchers(top, work):
    with salt_running(top, "-b", "1", "*", "cmd.run", work.command) as command:
        work.wait_for(1)
        command.send_signal(signal.SIGHUP)
        [jid] = re.findall(r"jobs.cancel (\d{20})", command.stderr.read())
    work.release("both")
    with salt_running(top, "--watch", jid, "--out=txt") as watcher:
        assert watcher.stdout.readline() == "both: done\n"
        watcher.send_signal(signal.SIGINT)
        assert "goes on" in watcher.stderr.read()
    work.release_all()
    assert top.returns("--watch", jid) == dict.fromkeys(ALL, "done")


def test_a_pending_agent_holds_its_place_until_it_is_back(top, nodes, work):
    args = ["-t", "5", "-b", "1", "--out=txt", "us*", "cmd.run", work.command]
    with salt_running(top, *args) as command:
        work.wait_for(1)
        nodes["us-a1"].kill()
        assert "us-a1 is pending" in command.stderr.readline()
        work.release_all()
        assert work.started == ["us-a1"]
        nodes["us-a1"].start()
        assert command.stdout.read() == "us-a1: done\nus-a2: done\n"
        assert command.wait() == 0


def test_a_stall_has_an_end(top, nodes, work):
    jid = top.submit("-t", "5", "-b", "1", "--max-stall", "0.1", "us*", "cmd.run", work.command)
    work.wait_for(1)
    nodes["us-a1"].kill()
    results = outcomes(top, jid)
    assert having(results, "[Pending]") == {"us-a1"}
    assert having(results, "held up by agents") == {"us-a2"}


def test_a_queued_job_waits_for_its_agent_across_a_restart(top, nodes, work, tmp_path):
    work.release_all()
    take_down(top, nodes["eu-a1"])
    queued = top.salt("-t", "5", "--queue", "1h", "eu-a*", "cmd.run", work.command)
    assert queued.code == 1
    assert queued.json["eu-a2"] == "done"
    assert "[Queued] offline since" in queued.json["eu-a1"]
    [jid] = re.findall(r"jobs.cancel (\d{20})", queued.stderr)
    unwanted = ["eu-a1", "cmd.run", f"touch {tmp_path}/unwanted"]
    cancelled = top.submit("--queue", "1h", *unwanted)
    assert top.runner("jobs.cancel", cancelled)["Cancelled"] == 1
    expired = top.submit("-t", "0.1", "--queue", "0.5", *unwanted)
    until(lambda: "[Not delivered] offline" in silence(top, expired, "eu-a1"), "the queue to end")

    top.kill()
    top.start()
    nodes["eu-a1"].start()
    until(lambda: len(top.lookup(jid)) == 2, "the queued job's result")
    let_time_pass(top)
    assert work.started == ["eu-a2", "eu-a1"]
    assert not (tmp_path / "unwanted").exists()


def test_bad_plans_are_refused(top):
    job = ["*", "test.ping"]
    for args, words in [
        (["--canary=0", *job], "--canary takes a count"),
        (["--max-fail=101%", *job], "--max-fail takes a count"),
        (["--max-fail=1", *job], "needs --batch"),
        (["--relay-tier=2", *job], "needs --per-relay"),
        (["--per-relay=0", *job], "at least 1"),
        (["--queue=8d", *job], "at most 7 days"),
        (["--only=failed", *job], "goes with --rerun"),
        (["--watch=20300101000000000000", *job], "no other job"),
        (["--watch=20300101000000000000"], "holds no job"),
        (["--rerun=20300101000000000000"], "holds no job"),
        (["--rerun=soon"], "20 digits"),
    ]:
        result = top.salt(*args)
        assert result.code != 0
        assert words in result.stderr
    assert "no effect" in top.salt("--failhard", *job).check().stderr
    assert top.run("salt-run", "jobs.cancel", "20300101000000000000").code == 1
    with pytest.raises(RefusedError, match="batch must be a whole number"):
        top.request("publish", tgt="*", fun="test.ping", batch="2")


def test_lines_come_while_the_command_runs(top, work):
    job = rf"printf 'one\r\n\033[2Jtwo\n'; echo three >&2; {work.command}; printf end"
    with salt_running(top, "--follow", "--out=json", "eu-a1", "cmd.run", job) as command:
        live = [command.stderr.readline() for _ in range(3)]
        assert live == ["eu-a1 | one\n", "eu-a1 | \\x1b[2Jtwo\n", "eu-a1 | three\n"]
        work.release_all()
        assert command.stderr.read() == "eu-a1 | done\neu-a1 | end\n"
        assert json.load(command.stdout) == {"eu-a1": "one\r\n\x1b[2Jtwo\nthree\ndone\nend"}


def test_only_the_jobs_own_output_is_streamed(top):
    def live(*call):
        return top.salt("--follow", "us-a1", *call).check().stderr

    assert live("cmd.run", "echo secret", "hide_output=True") == ""
    assert live("test.ping") == ""
    both = "echo out; echo err >&2"
    script = top.write("both.sh", f"#!/bin/sh\n{both}\n")
    assert live("cmd.retcode", both) == live("cmd.script_retcode", script) == ""
    assert live("cmd.run_stdout", both) == live("cmd.exec_code", "sh", both) == "us-a1 | out\n"
    assert live("cmd.run_stderr", both) == "us-a1 | err\n"
    state = ["state.single", "cmd.run", "name=echo shown", "onlyif=echo secret"]
    assert live(*state) == "us-a1 | shown\n"
    assert top.salt("us-a1", "cmd.run", "echo unasked").stderr == ""


def test_a_long_line_is_folded_between_characters(top):
    line = "x" + "é" * 3000
    live = top.salt("--follow", "us-a1", "cmd.run", f"echo {line}").check().stderr
    pieces = [piece.removeprefix("us-a1 | ") for piece in live.splitlines()]
    assert len(pieces) == 3
    assert "".join(pieces) == line


def test_a_chatty_command_loses_lines_and_says_so(top):
    result = top.salt("--follow", "us-a1", "cmd.run", "seq 500000").check()
    assert result.json["us-a1"].split() == [str(number) for number in range(1, 500_001)]
    count = 0
    lines = result.stderr.splitlines()
    for line in lines:
        if dropped := re.fullmatch(r"us-a1 ! (\d+) lines? dropped", line):
            count += int(dropped[1])
        elif "further lines were dropped" not in line:
            count += 1
            assert line == f"us-a1 | {count}"
    assert len(lines) < 500_000
    assert count == 500_000 or "further lines" in lines[-1]


def test_a_watcher_picks_up_the_stream_and_a_job_outlives_its_reader(top, nodes, work):
    ticks = f"until [ -e {work.folder}/go ]; do echo tick; sleep 0.05; done; echo last"
    jid = top.submit("--follow", "eu-b1", "cmd.run", ticks)
    with salt_running(top, "--watch", jid, "--follow", "--out=txt") as watcher:
        until(lambda: watcher.stderr.readline() == "eu-b1 | tick\n")
        nodes["eu-b1"].restart()
        work.release_all()
        results, live = watcher.communicate()
    assert results.endswith("eu-b1: last\n")
    assert "further lines were dropped" in live


class Terminal:
    def __init__(self, columns):
        self.near, self.far = pty.openpty()
        fcntl.ioctl(self.far, termios.TIOCSWINSZ, struct.pack("4H", 24, columns, 0, 0))
        self.text = ""

    def read_until(self, words):
        while words not in self.text:
            assert select.select([self.near], [], [], PATIENCE_S)[0], self.text
            self.text += os.read(self.near, 65536).decode()

    def close(self):
        os.close(self.near)
        os.close(self.far)


@pytest.mark.parametrize(
    ("columns", "expected"),
    [
        (80, "2/6 answered, 1 failed, 4 running | us 1/2 1 failed, eu 1/4"),
        (60, "2/6 answered, 1 failed, 4 running | us 1/2 1 failed, eu 1/4"),
        (59, "2/6 answered, 1 failed, 4 running | us 1/2 1 failed, +1"),
        (20, "2/6 answered, 1 fai"),
    ],
)
def test_the_progress_line_fits_and_leaves_no_trace(top, work, columns, expected):
    work.fail("us-a1")
    work.release("us-a1", "eu-a1")
    with contextlib.closing(Terminal(columns)) as terminal:
        streams = {"stdout": terminal.far, "stderr": terminal.far}
        with salt_running(top, "--out=txt", "--no-color", "*", "cmd.run", work.command, **streams):
            terminal.read_until(f"\r{expected}\x1b[K")
            work.release_all()
            terminal.read_until("did not return\r\n")
    drawn = re.findall(r"\r([^\r\n\x1b]*)\x1b\[K", terminal.text)
    assert max(map(len, drawn)) < columns
    # Whatever else is printed follows an erasure, so only that stays on the screen.
    screen = [line.rpartition("\r\x1b[K")[2] for line in terminal.text.split("\r\n")]
    assert sorted(screen[:6]) == [f"{name}: done" for name in sorted(ALL)]
    assert screen[6:] == ["salt: of 6 targeted, 1 failed and 0 did not return", ""]


def test_no_progress_line_is_drawn_beside_a_pipe(top):
    with contextlib.closing(Terminal(80)) as terminal:
        with salt_running(top, "eu-a1", "cmd.run", "sleep 0.7; false", stderr=terminal.far):
            terminal.read_until("did not return")
        assert terminal.text.startswith("salt: of 1 targeted")
