"""Each stated limit holds, says so, and lets go when there is room again."""

import contextlib
import itertools
import os
import re
import resource
import socket

import pytest

from harness import run, until
from tree.support import chain, keys, paths_up, wait_for_keys, wait_for_result


def output_of(size):
    """A command whose output does not compress much."""
    return f"base64 -w0 /dev/urandom | head -c {size}"


def test_pending_keys_are_capped(fleet):
    top = fleet.master("top", auto_accept=False, max_pending_keys=2)
    fleet.agent("web1", top)
    fleet.agent("web2", top)
    wait_for_keys(top, "pending", "web1", "web2")
    fleet.agent("web3", top).wait_for_log("max_pending_keys")
    assert keys(top, "pending") == {"web1", "web2"}
    top.run("salt-key", "-y", "-a", "web1").check()
    wait_for_keys(top, "pending", "web3")


def test_agents_all_join_under_a_low_enrolment_rate(fleet):
    top = fleet.master("top", enrolment_rate=3)
    for number in range(8):
        fleet.agent(f"web{number}", top)
    fleet.ready(top)


def test_running_jobs_are_capped(fleet, effect):
    top, _, _ = chain(fleet, process_count_max=2)
    jids = [top.submit("web1", "cmd.run", effect.held_command) for _ in range(2)]
    effect.wait_for_runs(2)
    result = top.salt("-t", "2", "web1", "cmd.run", effect.command)
    assert result.code == 1
    assert "process_count_max" in result.json["web1"]
    assert top.returns("web1", "test.ping") == {"web1": True}
    # An operator can still see and end what fills the places.
    assert len(top.returns("web1", "saltutil.running")["web1"]) == 2
    top.returns("web1", "saltutil.kill_job", jids[0])
    until(lambda: top.salt("web1", "cmd.run", "true").code == 0, "a free place")
    assert effect.runs == 2


def test_full_outbox_refuses_jobs_and_keeps_its_results(fleet, effect):
    top, relay, _ = chain(fleet, outbox_max_bytes=2 << 20)
    job = f"{effect.held_command} >/dev/null; {output_of(3 << 20)}"
    jid = top.submit("web1", "cmd.run", job)
    effect.wait_for_runs()
    top.stop()
    effect.release()
    until(lambda: "outbox" in relay.salt("-t", "2", "web1", "cmd.run", "true").text, "a refusal")
    top.start()
    assert len(until(lambda: top.lookup(jid), "the result")["web1"]) == 3 << 20
    until(lambda: relay.salt("web1", "cmd.run", "true").code == 0, "room in the outbox")


def test_result_past_the_cap_is_cut_and_fails(fleet):
    top, _, _ = chain(fleet, result_max_bytes=1 << 20)
    assert len(top.returns("web1", "cmd.run", output_of(900_000))["web1"]) == 900_000
    result = top.salt("web1", "cmd.run", output_of(3 << 20))
    assert result.code == 1
    assert len(result.stdout) < 1.1 * (1 << 20)
    assert "result_max_bytes" in result.text


def test_grain_that_passes_the_cap_stays_on_its_agent(fleet):
    top, _, agent = chain(fleet, grains={"padding": "x" * 200_000})
    assert top.returns("-G", "padding:x*", "test.ping") == {"web1": True}
    top.returns("web1", "grains.setval", "more", "x" * 100_000)
    agent.wait_for_log("256 KiB.*'padding'")
    assert top.salt("-G", "padding:x*", "test.ping").code == 2
    assert top.returns("-G", "more:x*", "grains.get", "padding") == {"web1": "x" * 200_000}


def test_job_history_is_capped_by_size(fleet):
    top = fleet.master("top", job_history_max_bytes=2 << 20)
    top.wait_for(fleet.agent("web1", top))
    cache = top.folder / "var/cache"
    files = set(cache.rglob("*"))
    oldest = top.submit("web1", "cmd.run", "echo oldest")
    wait_for_result(top, oldest, {"web1": "oldest"})
    for _ in range(30):
        top.returns("web1", "cmd.run", output_of(1 << 20))
    newest = top.submit("web1", "cmd.run", "echo newest")
    wait_for_result(top, newest, {"web1": "newest"})
    until(lambda: not top.request("job", jid=oldest), "the oldest job to be purged")
    assert set(cache.rglob("*")) == files, "the history takes no file for each job"
    assert sum(path.stat().st_size for path in files) < 20 << 20


def test_job_history_is_capped_by_age_but_keeps_running_jobs(fleet, effect):
    top = fleet.master("top", keep_jobs_seconds=1)
    top.wait_for(fleet.agent("web1", top))
    running = top.submit("web1", "cmd.run", effect.held_command)
    finished = top.submit("web1", "cmd.run", "true")
    top.returns("web1", "test.ping")  # The newest job is always kept.
    until(lambda: not top.request("job", jid=finished), "the finished job to be purged")
    assert list(top.runner("jobs.active")) == [running]


@contextlib.contextmanager
def no_descriptors_left(node):
    used = {int(name) for name in os.listdir(f"/proc/{node.pid}/fd")}
    first_free = next(number for number in itertools.count() if number not in used)
    limits = resource.prlimit(node.pid, resource.RLIMIT_NOFILE)
    resource.prlimit(node.pid, resource.RLIMIT_NOFILE, (first_free, limits[1]))
    try:
        yield
    finally:
        resource.prlimit(node.pid, resource.RLIMIT_NOFILE, limits)


def test_relay_out_of_descriptors_keeps_its_links_and_heals(fleet):
    top, relay, _ = chain(fleet)
    with no_descriptors_left(relay):
        fleet.agent("web2", relay)
        relay.wait_for_log("descriptors|open files")
        assert top.returns("web1", "cmd.run", "echo hi") == {"web1": "hi"}
    fleet.ready(top)
    assert len(relay.log_lines("descriptors|open files")) < 20


def test_agent_out_of_descriptors_refuses_jobs_and_loses_no_result(fleet, effect):
    top, _, agent = chain(fleet)
    jid = top.submit("web1", "cmd.run", effect.held_command)
    effect.wait_for_runs()
    with no_descriptors_left(agent):
        result = top.salt("-t", "2", "web1", "cmd.run", effect.command)
        assert "Not delivered" in result.json["web1"]
        assert "open files" in result.json["web1"]
        effect.release()
        assert top.returns("web1", "test.ping") == {"web1": True}
    wait_for_result(top, jid, {"web1": "finished"})
    assert effect.runs == 1


@pytest.mark.slow
def test_idle_connections_do_not_lock_agents_or_commands_out(fleet):
    top = fleet.master("top", start=False)
    top.wrapper = ["prlimit", "--nofile=256"]
    top.start()
    top.wait_for(fleet.agent("web1", top))
    with contextlib.ExitStack() as strangers:
        for port in [top.settings["ret_port"], top.settings["publish_port"]] * 200:
            strangers.enter_context(socket.create_connection((top.address, port)))
        assert top.returns("web1", "cmd.run", "echo hi") == {"web1": "hi"}
        top.wait_for(fleet.agent("web2", top))


def test_idle_connections_make_way_for_a_link(fleet):
    top = fleet.master("top", start=False)
    top.wrapper = ["prlimit", "--nofile=256"]
    top.start()
    with contextlib.ExitStack() as strangers:
        for _ in range(200):
            strangers.enter_context(
                socket.create_connection((top.address, top.settings["publish_port"]))
            )
        top.wait_for_log("descriptors")
        agent = fleet.agent("web1", top)
        top.wait_for(agent)
    assert not agent.log_lines("cannot join")


def start_on_a_small_disk(node):
    (node.folder / "var/cache").mkdir(parents=True)
    run("mount", "-t", "tmpfs", "-o", "size=16m", "tmpfs", node.folder / "var/cache").check()
    node.start()


@contextlib.contextmanager
def full_disk(node):
    filler = node.folder / "var/cache/filler"
    assert "No space" in run("cp", "/dev/zero", filler, env={"LC_ALL": "C"}).stderr
    try:
        yield
    finally:
        filler.unlink()


@pytest.mark.sandboxed
@pytest.mark.parametrize("victim", ["top", "web1"])
def test_full_disk_refuses_jobs_loses_nothing_and_heals(fleet, effect, victim):
    top = fleet.master("top", start=False)
    agent = fleet.agent("web1", top, start=False)
    node, other = (top, agent) if victim == "top" else (agent, top)
    start_on_a_small_disk(node)
    other.start()
    top.wait_for(agent)
    stored = top.submit("web1", "cmd.run", "echo stored")
    wait_for_result(top, stored, {"web1": "stored"})
    jid = top.submit("web1", "cmd.run", f"{effect.held_command} >/dev/null; {output_of(2 << 20)}")
    effect.wait_for_runs()

    refused = fleet.folder / "refused"
    with full_disk(node):
        effect.release()
        attempts = (
            top.salt("-t", "2", "web1", "cmd.run", f"echo x >>{refused}") for _ in range(50)
        )
        # A store may have room for a few more jobs in the space that it holds already.
        accepted, result = next(pair for pair in enumerate(attempts) if pair[1].code != 0)
        assert "space" in result.text.lower() or "full" in result.text.lower()
        assert paths_up(top, "web1") == {""}
        assert top.lookup(stored) == {"web1": "stored"}

    assert len(until(lambda: top.lookup(jid), "the held result")["web1"]) == 2 << 20
    until(lambda: top.salt("web1", "cmd.run", "true").code == 0, "jobs to run again")
    assert effect.runs == 1
    # The job that was under way when the disk filled is reported as pending, and may have run.
    if pending := re.search(r"lookup_jid (\d{20})", result.text):
        until(lambda: not top.request("jobs", open=True), "the pending job to end")
        accepted += top.lookup(pending[1]).get("web1") == ""
    assert (refused.read_text() if refused.exists() else "").count("x") == accepted
