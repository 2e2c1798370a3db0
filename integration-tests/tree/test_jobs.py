"""Every target of a job is accounted for, whatever happens on the way."""

import os
import re
import shutil
import signal
import subprocess

import pytest

from harness import until
from harness.programs import process_status
from tree.support import (
    chain,
    in_background,
    silence,
    wait_for_paths,
    wait_for_result,
)


def two_sites(fleet):
    top = fleet.master("top")
    east, west = fleet.master("east", top), fleet.master("west", top)
    web, db = fleet.agent("web1", east), fleet.agent("db1", west)
    fleet.ready(top)
    return top, east, west, web, db


def test_sixteen_tiers_answer_with_no_fixed_wait(fleet):
    top = parent = fleet.master("top")
    for tier in range(2, 17):
        parent = fleet.master(f"tier{tier}", parent)
    top.wait_for(fleet.agent("deep1", parent))
    assert top.returns("-t", "3600", "*", "cmd.run", "echo hi") == {"deep1": "hi"}
    assert top.salt("-t", "3600", "*", "cmd.run", "exit 3").code == 1
    hops = top.run("mangrove trace", "deep1").check().stdout
    assert all(f"tier{tier}/" in hops for tier in range(2, 17))


def test_command_waits_for_a_slow_relay_and_streams_the_rest(fleet, effect):
    top, _, west, _, _ = two_sites(fleet)
    with in_background(top, "*", "cmd.run", effect.held_command) as command:
        effect.wait_for_runs(2)
        west.signal(signal.SIGSTOP)
        effect.release()
        assert command.stdout.readline() == "web1: finished\n"
        west.signal(signal.SIGCONT)
        assert command.stdout.read() == "db1: finished\n"
    assert command.returncode == 0


@pytest.mark.parametrize("finishes", ["during", "after"])
@pytest.mark.parametrize("victims", ["top", "relay", "web1", "top relay web1"])
def test_result_survives_a_crash(fleet, effect, victims, finishes):
    top, _, _ = chain(fleet)
    jid = top.submit("web1", "cmd.run", effect.held_command)
    effect.wait_for_runs()
    crashed = [node for node in fleet.nodes if node.name in victims.split()]
    for node in crashed:
        node.kill()
    if finishes == "during":
        effect.release()
    for node in crashed:
        node.start()
    top.wait_for("web1")
    effect.release()
    wait_for_result(top, jid, {"web1": "finished"})
    assert effect.runs == 1


def test_job_may_restart_its_own_agent(fleet, effect):
    top, _, agent = chain(fleet)
    jid = top.submit("web1", "cmd.run", f"kill {agent.pid}; {effect.held_command}")
    assert agent.process.wait(60) == 0
    agent.process = None
    agent.start()
    top.wait_for(agent)
    effect.release()
    wait_for_result(top, jid, {"web1": "finished"})
    assert effect.runs == 1


@pytest.mark.parametrize("with_agent", [False, True], ids=["alone", "with its agent"])
def test_killed_job_is_interrupted_and_not_run_again(fleet, effect, with_agent):
    top, _, agent = chain(fleet)
    jid = top.submit("web1", "cmd.run", effect.held_command)
    effect.wait_for_runs()
    worker = top.returns("web1", "saltutil.find_job", jid)["web1"]["pid"]
    if with_agent:
        agent.kill()
    os.kill(worker, signal.SIGKILL)
    if with_agent:
        agent.start()
    until(lambda: "Interrupted" in silence(top, jid, "web1"), "the job to be called interrupted")
    agent.restart()
    top.wait_for(agent)
    assert top.runner("jobs.active") == {}
    assert effect.runs == 1


def test_unknown_outcome_is_pending_and_not_failed(fleet, effect):
    top, relay, _ = chain(fleet)
    with in_background(top, "-t", "3", "web1", "cmd.run", effect.held_command) as command:
        effect.wait_for_runs()
        [jid] = top.runner("jobs.active")
        relay.kill()
        output = command.stdout.read()
    assert command.returncode == 1
    assert "Pending" in output
    assert jid in output
    effect.release()
    relay.start()
    wait_for_result(top, jid, {"web1": "finished"})


def test_command_outwaits_its_timeout_while_the_job_runs(fleet):
    top, _, _ = chain(fleet)
    assert top.returns("-t", "2", "web1", "cmd.run", "sleep 5; echo late") == {"web1": "late"}


def test_job_that_was_not_delivered_never_runs(fleet, effect):
    top, _, agent = chain(fleet)
    agent.signal(signal.SIGSTOP)
    result = top.salt("-t", "1", "web1", "cmd.run", effect.command)
    assert result.code == 1
    assert "Not delivered" in result.json["web1"]
    agent.signal(signal.SIGCONT)
    assert top.returns("web1", "cmd.run", "echo later") == {"web1": "later"}
    assert effect.runs == 0


@pytest.mark.parametrize("absent", [0, 1, 2], ids=["top", "relay", "agent"])
def test_job_is_held_for_its_window_over_a_restart(fleet, effect, absent):
    nodes = chain(fleet)
    top, agent = nodes[0], nodes[2]
    agent.stop()
    jid = top.submit("-t", "60", "web1", "cmd.run", effect.command)
    if nodes[absent] is not agent:
        nodes[absent].kill()
        nodes[absent].start()
    agent.start()
    wait_for_result(top, jid, {"web1": ""})
    assert effect.runs == 1


def test_silent_agents_are_named_with_the_reason(fleet):
    top, east, _, _, db = two_sites(fleet)
    top.wait_for(fleet.agent("near1", top))
    east.kill()
    db.kill()
    wait_for_paths(top, "web1")
    wait_for_paths(top, "db1")
    returns = top.salt("-t", "2", "*", "test.ping").json
    assert returns["near1"] is True
    assert "offline since" in returns["db1"]
    assert "behind relay east, which is down" in returns["web1"]
    status = top.runner("manage.status", "timeout=2")
    assert status == {"up": ["near1"], "down": ["db1", "web1"]}
    health = {
        item["name"]: item["health"] for item in top.run("mangrove topology", "--out=json").json
    }
    assert health == {"top": "degraded", "east": "down", "west": "degraded"}


@pytest.mark.parametrize("mode", [[], ["--static"], ["-b", "1"]], ids=["stream", "static", "batch"])
def test_exit_codes_through_relays(fleet, mode):
    top, _, _, _, db = two_sites(fleet)
    assert top.run("salt", *mode, "*", "cmd.run", "true").code == 0
    assert top.run("salt", *mode, "*", "cmd.run", "false").code == 1
    assert top.run("salt", *mode, "*", "test.nothing").code != 0
    assert top.run("salt", *mode, "nobody*", "test.ping").code == 2
    db.kill()
    assert top.run("salt", *mode, "-t", "1", "*", "test.ping").code == 1


def test_batch_has_one_window_for_the_whole_tree(fleet, effect):
    top, east, west, _, _ = two_sites(fleet)
    for number in range(6):
        fleet.agent(f"app{number}", (top, east, west)[number % 3])
    fleet.ready(top)
    log = fleet.folder / "log"
    job = f"echo 1 >>{log}; {effect.held_command}; echo -1 >>{log}"
    with in_background(top, "-b", "3", "*", "cmd.run", job) as command:
        effect.wait_for_runs(3)
        top.returns("*", "cmd.run", "true")  # Time enough for a fourth to start.
        assert effect.runs == 3
        effect.release()
        assert command.stdout.read().count(": finished") == 8
    steps = [int(step) for step in log.read_text().split()]
    assert max(sum(steps[:end]) for end in range(len(steps))) == 3


def test_interrupted_command_tells_how_to_find_its_job(fleet, effect):
    top, _, _ = chain(fleet)
    argv = top.argv("salt", "web1", "cmd.run", effect.held_command)
    # A shell starts a background job, as the tests may be, with SIGINT ignored.
    with subprocess.Popen(
        ["env", "--default-signal=INT", *argv], stderr=subprocess.PIPE
    ) as command:
        effect.wait_for_runs()
        command.send_signal(signal.SIGINT)
        [jid] = re.findall(r"jobs\.lookup_jid (\d{20})", command.stderr.read().decode())
    effect.release()
    wait_for_result(top, jid, {"web1": "finished"})


def test_large_results_arrive_whole_across_a_relay_crash(fleet, effect):
    top, relay, _ = chain(fleet)
    for number in range(2, 5):
        fleet.agent(f"web{number}", relay)
    fleet.ready(top)
    jid = top.submit("*", "cmd.run", f"{effect.held_command} >/dev/null; seq 1000000")
    effect.wait_for_runs(4)
    effect.release()
    assert top.returns("*", "test.ping") == {agent.name: True for agent in fleet.agents}
    relay.kill()
    relay.start()
    until(lambda: list(top.runner("jobs.exit_success", jid).values()) == [True] * 4, "all results")
    expected = "\n".join(map(str, range(1, 1000001)))
    assert all(result == expected for result in top.lookup(jid).values())


def test_stalled_command_holds_up_nobody_else(fleet, effect):
    top, _, _ = chain(fleet)
    job = f"{effect.held_command} >/dev/null; head -c 20000000 /dev/zero | tr '\\0' x"
    with in_background(top, "web1", "cmd.run", job) as command:
        effect.wait_for_runs()
        command.send_signal(signal.SIGSTOP)
        try:
            effect.release()
            until(lambda: top.request("jobs", open=True) == [], "the result to be stored")
            assert top.returns("web1", "cmd.run", "echo hi") == {"web1": "hi"}
        finally:
            command.send_signal(signal.SIGCONT)
        assert command.stdout.read().count("x") == 20000000
    assert command.returncode == 0


@pytest.mark.parametrize("size", [1, 1_000_000])
def test_result_deleted_from_the_outbox_is_interrupted(fleet, effect, size):
    top, relay, agent = chain(fleet)
    jid = top.submit("web1", "cmd.run", f"{effect.held_command}; yes | head -c {size}")
    effect.wait_for_runs()
    relay.stop()
    effect.release()
    outbox = agent.folder / "var/cache/salt/minion/mangrove-outbox"
    until(lambda: not any((outbox / "running").iterdir()), "the agent to see the job end")
    shutil.rmtree(outbox)
    relay.start()
    until(lambda: "Interrupted" in silence(top, jid, "web1"), "the job to be given up")
    assert effect.runs == 1


@pytest.mark.parametrize("doomed", ["salt/minion/*", "salt"])
def test_job_may_clear_its_agents_cache(fleet, doomed):
    top, _, agent = chain(fleet)
    for _ in range(2):
        command = f"rm -r {agent.folder}/var/cache/{doomed}; echo cleared"
        assert top.returns("web1", "cmd.run", command) == {"web1": "cleared"}


def test_one_signal_ends_a_command_whose_master_is_frozen(fleet):
    top = fleet.master("top")
    top.signal(signal.SIGSTOP)
    command = in_background(top, "*", "test.ping")
    try:
        bit = 1 << (signal.SIGTERM - 1)
        until(lambda: int(process_status(command.pid)["SigCgt"], 16) & bit, "the job to be sent")
        command.terminate()
        assert command.wait(60) == 1
    finally:
        command.kill()
        command.communicate()
