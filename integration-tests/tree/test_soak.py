"""Relays hold no more and more while the top is away."""

import os
import signal
import time

import pytest

from harness import until
from tree.support import wait_for_paths

AGENTS, HELD_JOBS, RESULT_BYTES = 6, 8, 1_000_000
SLACK_KIB = 4096  # The store's page cache fills during the run.


def start_relay(fleet, name, parent):
    relay = fleet.master(name, parent, start=False)
    # The sanitizer would keep freed memory, and a record of each allocation's stack.
    options = ":quarantine_size_mb=0:malloc_context_size=0"
    relay.env["ASAN_OPTIONS"] = os.environ["ASAN_OPTIONS"] + options
    relay.start()
    return relay


def keep_busy(relays, seconds):
    """Runs reads, commands and changes of grains. Returns how many, and each relay's memory."""
    deadline, count = time.monotonic() + seconds, 0
    while time.monotonic() < deadline:
        for relay in relays:
            relay.returns("*", "test.ping")
            relay.returns("*", "cmd.run", "seq 5000")
            relay.returns("*", "grains.setval", "stamp", f"t{time.monotonic_ns()}")
            count += 3
    return count, [relay.rss_kib for relay in relays]


@pytest.mark.slow
@pytest.mark.parametrize("fault", ["killed", "frozen"])
def test_soak_with_the_top_away(fleet, effect, pytestconfig, fault):
    top = fleet.master("top")
    region = start_relay(fleet, "region", top)
    site = start_relay(fleet, "site", region)
    for number in range(AGENTS):
        fleet.agent(f"web{number}", site)
    fleet.ready(top)
    job = f"{effect.held_command} >/dev/null; base64 -w0 /dev/urandom | head -c {RESULT_BYTES}"
    jids = [top.submit("*", "cmd.run", job) for _ in range(HELD_JOBS)]
    effect.wait_for_runs(AGENTS * HELD_JOBS)

    top.kill() if fault == "killed" else top.signal(signal.SIGSTOP)
    effect.release()
    fifth = pytestconfig.getoption("soak_seconds") / 5
    counts, samples = zip(*(keep_busy([region, site], fifth) for _ in range(5)), strict=True)
    print(f"\nsoak: {sum(counts)} jobs; KiB of region and site after each fifth: {samples}")
    for first, last in zip(samples[0], samples[-1], strict=True):
        assert last - first < SLACK_KIB

    top.start() if fault == "killed" else top.signal(signal.SIGCONT)
    wait_for_paths(top, "region/", "")
    until(lambda: top.request("jobs", open=True) == [], "the held results")
    for jid in jids:
        assert [len(result) for result in top.lookup(jid).values()] == [RESULT_BYTES] * AGENTS
