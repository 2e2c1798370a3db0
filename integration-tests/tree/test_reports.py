"""mangrove report and mangrove inventory, through two tiers of relays."""

import pytest

from harness import Fleet, until, wire
from harness.wire import Note

STATES = {
    "fine": "calm: test.succeed_without_changes",
    "busy": "work: test.succeed_with_changes",
    "bad": 'oops: {test.fail_without_changes: [{comment: "no \\e[2Jluck"}]}\n'
    "also: test.succeed_with_changes",
}
GRAINS = {
    "web1": {"roles": ["web", "cache", "web"], "site": {"rack": 1}},
    "web2": {"roles": ["web"], "site": {"rack": 1}},
    "web3": {"roles": ["web"], "site": {"rack": 2}},
    "web4": {"roles": "odd\x1b[2J"},
    "db1": {"roles": ["db"], "site": {"rack": 2}},
    "hq1": {},
}
STATUSES = {
    "web1": "ok",
    "web2": "changed",
    "web3": "failed",
    "web4": "drifted",
    "db1": "failed",
    "hq1": "never",
}


def report(master, *args):
    return master.run("mangrove report", "--out=json", *args).check().json


def statuses(master, *args):
    return {agent["name"]: agent["status"] for agent in report(master, *args)["agents"]}


def build(fleet):
    for name, text in STATES.items():
        (fleet.folder / f"{name}.sls").write_text(text)
    top = fleet.master("top", file_roots={"base": [str(fleet.folder)]})
    middle = fleet.master("middle", top)
    return top, middle, fleet.master("edge", middle)


@pytest.fixture(scope="module")
def top():
    """Each run is started in another way. Then web3 leaves, and the top restarts."""
    with Fleet() as fleet:
        top, middle, edge = build(fleet)
        parents = {"db1": middle, "hq1": top}
        agents = {
            name: fleet.agent(name, parents.get(name, edge), grains=grains)
            for name, grains in GRAINS.items()
        }
        fleet.ready(top)
        top.returns("web1", "state.apply", "fine")
        top.returns("web1", "state.show_sls", "bad")
        edge.returns("web2", "state.sls", "busy")
        agents["web3"].run("salt-call", "state.apply", "bad")
        top.returns(
            "web4",
            "schedule.add",
            "check",
            "function=state.apply",
            "job_args=[busy]",
            "job_kwargs={test: true}",
            "run_on_start=True",
            "minutes=30",
        )
        middle.salt("db1", "state.apply", "missing")
        until(lambda: statuses(top) == STATUSES)
        agents["web3"].stop()
        top.restart()
        fleet.ready(top)
        until(lambda: report(top)["relays"][0]["down"] == 1)
        yield top


def test_the_table_sums_by_relay_and_names_the_troubled(top):
    jobs = len(top.request("jobs"))
    assert top.run("mangrove report").check().stdout.splitlines() == [
        "BELOW      AGENTS  DOWN  OK  CHANGED  DRIFTED  FAILED  OVERDUE  NEVER",
        "top             6     1   1        1        1       2        0      1",
        "  middle/       5     1   1        1        1       2        0      0",
        "    edge/       4     1   1        1        1       1        0      0",
        *("", "drifted (1)", "  web4"),
        *("", "failed (2)", "  db1,web3"),
        *("", "never (1)", "  hq1"),
    ]
    assert [job for job in top.request("jobs")[jobs:] if job["user"] != "schedule:check"] == []


def test_detail_says_what_went_wrong(top):
    text = top.run("mangrove report", "--detail").check().stdout
    assert "web3 (down): " in text
    assert (
        "state.apply bad, by salt-call\n    failed   test.fail_without_changes oops, in bad\n"
        in text
    )
    assert "\x1b" not in text
    assert "state.apply busy test=True, by schedule:check" in text
    assert "web1" not in text
    runs = {agent["name"]: agent.get("run") for agent in report(top, "--detail")["agents"]}
    assert "missing" in runs["db1"]["error"]
    assert [state["outcome"] for state in runs["web3"]["states"]] == ["failed", "changed"]
    assert (runs["web1"]["mods"], runs["hq1"]) == ("fine", None)


def test_a_report_takes_a_target(top):
    assert statuses(top, "-G", "roles:db") == {"db1": "failed"}
    assert sorted(statuses(top, "--relay", "edge")) == ["web1", "web2", "web3", "web4"]
    assert top.run("mangrove report", "nobody").code == 2
    assert top.run("mangrove report", "--overdue=soon").code == 64
    until(
        lambda: statuses(top, "--overdue=1s", "web[1,3]") == {"web1": "overdue", "web3": "failed"}
    )


def test_a_run_is_in_the_report_when_its_command_ends_and_goes_with_its_key(fleet):
    top, _, edge = build(fleet)
    agent = fleet.agent("web", edge)
    fleet.ready(top)
    for sls, status in [("bad", "failed"), ("fine", "ok"), ("busy", "changed")]:
        top.salt("web", "state.apply", sls)
        assert statuses(top) == {"web": status}
    agent.stop()
    agent.run("salt-call", "state.apply", "fine").check()
    agent.start()
    until(lambda: statuses(top) == {"web": "ok"})
    agent.stop()
    edge.run("salt-key", "-y", "-d", "web").check()
    until(lambda: statuses(top) == {})
    top.wait_for(fleet.agent("web", edge))
    assert statuses(top) == {"web": "never"}


def test_an_agent_is_overdue_by_its_own_schedule(fleet):
    top = fleet.master("top")
    agent = fleet.agent("web", top, start=False)
    agent.call("state.single", "test.nop", "x")
    record = agent.folder / "var/cache/salt/minion/mangrove-last-run"
    packed = record.read_bytes()
    hour_ago = int.from_bytes(packed[1:9], "big") - 3600 * 10**6
    record.write_bytes(wire.pack(hour_ago) + packed[9:])
    agent.start()
    until(lambda: statuses(top) == {"web": "ok"})
    for function, minutes, status in [("add", 20, "overdue"), ("modify", 40, "ok")]:
        top.returns(
            "web", f"schedule.{function}", "pull", "function=state.apply", f"minutes={minutes}"
        )
        until(lambda status=status: statuses(top) == {"web": status})


def test_forged_repeated_and_malformed_reports_change_nothing(fleet, peers):
    top = fleet.master("top")
    web, other = peers.child("web", top), peers.child("other", top)
    link = web.join()
    other.join()
    call = {"fun": "test.ping", "schedule": "x", "user": "root", "tgt": "other"}
    genuine = web.note("RETURN", Note(5, 0, 0, wire.pack(0, call, True)))
    failed = web.note("LAST_RUN", Note(5, 0, 0, wire.pack({"failed": 1})))
    refused = [
        genuine.but(seal=bytes(16)),
        other.note("RETURN", Note(5, 0, 0, wire.pack(0, call, True)), b"web"),
        web.note("RETURN", Note(5, 0, 0, wire.pack(0, "no map", True))),
        web.note("LAST_RUN", Note(9, 0, 0, b"\xc1")),
    ]
    link.send(*refused, genuine, genuine, failed)
    link.expect("RECEIPT")
    top.restart()
    link = web.join()
    link.send(genuine, web.note("LAST_RUN", Note(4, 0, 0, wire.pack({}))))
    link.expect("RECEIPT")
    link.expect("NOTED")
    assert [(job["tgt"], job["user"]) for job in top.request("jobs")] == [("web", "schedule:x")]
    assert statuses(top) == {"web": "failed", "other": "never"}


def groups(top, *args):
    data = top.run("mangrove inventory", "--out=json", "--names", *args).check().json
    return {tuple(group["values"].values()): group["names"] for group in data["groups"]}


def test_an_inventory_counts_each_member_of_a_list_and_includes_the_offline(top):
    assert top.run(
        "mangrove inventory", "--by", "roles", "--names"
    ).check().stdout.splitlines() == [
        "AGENTS  DOWN  roles",
        *("     3     1  web", "                web[1-3]"),
        *("     1     0  cache", "                web1"),
        *("     1     0  db", "                db1"),
        *(r"     1     0  odd\x1b[2J", "                web4"),
        *("     1     0  (none)", "                hq1"),
        *("", "6 agents, 1 down"),
    ]


def test_an_inventory_by_nested_and_several_grains_with_a_target(top):
    assert groups(top, "--by", "site:rack,roles", "-C", "R@middle and not web4") == {
        (1, "web"): ["web1", "web2"],
        (1, "cache"): ["web1"],
        (2, "web"): ["web3"],
        (2, "db"): ["db1"],
    }
    assert groups(top, "--by", "roles/1", "--delimiter=/", "web[1-2]") == {
        ("cache",): ["web1"],
        (None,): ["web2"],
    }
    assert list(groups(top).values()) == [sorted(GRAINS)]
    mistaken = top.run("mangrove inventory", "os")
    assert (mistaken.code, "--by" in mistaken.stderr) == (2, True)
    assert (
        "at most 16" in top.run("mangrove inventory", "--by", ",".join("abcdefghijklmnopq")).stderr
    )
