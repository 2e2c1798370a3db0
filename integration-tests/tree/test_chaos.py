"""Jobs with effects, while a random daemon is killed every second."""

import random
import time
from collections import Counter
from concurrent.futures import ThreadPoolExecutor

import msgpack
import pytest

from harness import until

JOBS_PER_SECOND = 20
WINDOW_MS = 120_000
TARGET, RETURNED, NOT_DELIVERED, INTERRUPTED = 0, 5, 6, 7  # enum journal_kind


def three_tiers(fleet, agent_count):
    """Half of the sites, and a third of the agents, have two parents."""
    top = fleet.master("top")
    eu, us = fleet.master("eu", top), fleet.master("us", top)
    above = [(eu,), (eu, us), (us,), (us, eu)]
    sites = [fleet.master(f"site{n}", *parents) for n, parents in enumerate(above)]
    for n in range(agent_count):
        parents = (sites[n % 4], sites[(n + 1) % 4]) if n % 3 == 0 else (sites[n % 4],)
        agent = fleet.agent(f"web{n}", *parents, start=False)
        agent.env["AGENT"] = agent.name
        agent.start()
    fleet.ready(top)
    return top


def issue_jobs(top, names, count, effects, rng):
    """Returns the ids that the top acknowledged. A try that it did not is followed by a new job."""
    jids, tries = [], 0
    while len(jids) < count:
        tries += 1
        pause = rng.choice(["", "", "sleep 0.3;"])
        job = f"{pause} echo {tries} $AGENT >>{effects}; {pause} echo {tries}"
        targets = rng.sample(names, rng.randint(1, min(3, len(names))))
        try:
            [reply] = top.request(
                "publish",
                tgt=targets,
                tgt_type="list",
                fun="cmd.run",
                arg=[job],
                timeout_ms=WINDOW_MS,
            )
        except (ConnectionError, FileNotFoundError):
            pass
        else:
            assert reply["targets"] == len(targets)
            jids.append(reply["jid"])
        time.sleep(1 / JOBS_PER_SECOND)
    return jids


def kill_daemons(fleet, is_done, rng):
    """Masters are few, so they are picked as often as all the agents together."""
    masters = [node for node in fleet.nodes if node.kind == "master"]
    kills = Counter()
    while not is_done():
        next_kill = time.monotonic() + 1
        victim = rng.choice(rng.choice([masters, fleet.agents]))
        victim.kill()
        kills["top" if victim.name == "top" else victim.kind] += 1
        time.sleep(rng.uniform(0, 0.8))
        victim.start()
        time.sleep(max(next_kill - time.monotonic(), 0))
    return kills


def final_entries(top, jid):
    """Each target's one final entry in a job's journal, as (kind, name, data)."""
    fields = msgpack.Unpacker(raw=True)
    fields.feed(b"".join(top.request("job", jid=jid)[1:]))
    entries = [
        (kind, name.decode(), data) for kind, name, _, data in zip(*[fields] * 4, strict=True)
    ]
    finals = [entry for entry in entries if entry[0] >= RETURNED]
    assert sorted(name for _, name, _ in finals) == sorted(
        name for kind, name, _ in entries if kind == TARGET
    )
    return finals


@pytest.mark.slow
def test_chaos_loses_and_doubles_nothing(fleet, pytestconfig):
    agent_count, job_count, seed = (
        pytestconfig.getoption(f"chaos_{name}") for name in ("agents", "jobs", "seed")
    )
    top = three_tiers(fleet, agent_count)
    names, effects = [agent.name for agent in fleet.agents], fleet.folder / "effects"
    with ThreadPoolExecutor(1) as pool:
        issuing = pool.submit(issue_jobs, top, names, job_count, effects, random.Random(seed))
        kills = kill_daemons(fleet, issuing.done, random.Random(seed))
    fleet.ready(top)
    until(lambda: top.request("jobs", open=True) == [], "every job to close", 2 * WINDOW_MS / 1000)

    stored = [job["jid"] for job in top.request("jobs") if job["fun"] == "cmd.run"]
    assert set(stored) >= set(issuing.result())
    finals = [entry for jid in stored for entry in final_entries(top, jid)]
    kinds = Counter(kind for kind, _, _ in finals)
    results = Counter(
        f"{msgpack.unpackb(data)} {name}" for kind, name, data in finals if kind == RETURNED
    )
    on_disk = Counter(effects.read_text().splitlines())
    print(
        f"\nchaos: {len(stored)} jobs, kills {dict(kills)}; {on_disk.total()} effects,"
        f" {kinds[RETURNED]} results, {kinds[NOT_DELIVERED]} not delivered,"
        f" {kinds[INTERRUPTED]} interrupted"
    )
    assert on_disk == results
    assert set(on_disk.values()) == {1}
    assert kinds[INTERRUPTED] == 0, "a job outlives every daemon"
    assert kinds[RETURNED] > 0.9 * len(finals)
