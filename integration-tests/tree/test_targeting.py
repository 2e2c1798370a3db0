"""A target selects the same agents in a flat fleet and in a deep one."""

import pytest

from harness import until
from tree.support import chain, files_holding

NODEGROUPS = {
    "front": "G@role:web and not web2",
    "listed": ["web2", "db1"],
    "both": "N@front or db*",
}
GRAINS = {
    "web1": {
        "role": "web",
        "tags": ["blue", "edge"],
        "place": {"rack": "a1"},
        "ipv4": ["10.1.0.1"],
    },
    "web2": {"role": "web", "tags": ["green"], "place": {"rack": "b2"}, "ipv4": ["10.2.0.1"]},
    "db1": {"role": "db", "tags": ["blue"], "ipv4": ["10.1.0.2"], "ipv6": ["fd00::1"]},
}
TARGETS = [
    (["web[2-9]"], "web2"),
    (["-L", "web1,db1"], "web1 db1"),
    (["web[2-10]"], "web2"),
    (["*b[1,10-12]"], "web1 db1"),
    (["-L", "web[1,2],db1"], "web1 web2 db1"),
    (["-C", "L@web[1-2],db1 and not w*[2-40]"], "web1 db1"),
    (["-E", "(web|db)1$"], "web1 db1"),
    (["-G", "role:WEB"], "web1 web2"),
    (["-G", "tags:blue"], "web1 db1"),
    (["-G", "place:rack:b*"], "web2"),
    (["-G", "*:green"], "web2"),
    (["-G", "place|rack|a1", "--delimiter=|"], "web1"),
    (["-P", r"place:rack:[ab]\d"], "web1 web2"),
    (["-S", "10.1.0.0/16"], "web1 db1"),
    (["-S", "fd00::1"], "db1"),
    (["-C", "G@tags:blue and not L@db1,web2"], "web1"),
    (["-C", "( web* or G@role:db ) and not E@.*2"], "web1 db1"),
    (["-N", "front"], "web1"),
    (["-N", "listed"], "web2 db1"),
    (["-N", "both"], "web1 db1"),
]


def build(fleet, deep):
    top = fleet.master("top", nodegroups=NODEGROUPS)
    parents = dict.fromkeys(GRAINS, top)
    if deep:
        parents["web1"] = fleet.master("eu-a", fleet.master("eu", top))
        parents["web2"] = fleet.master("us", top)
    for name, parent in parents.items():
        fleet.agent(name, parent, grains=GRAINS[name])
    fleet.ready(top)
    return top


@pytest.mark.parametrize("deep", [False, True], ids=["flat", "deep"])
def test_every_type_of_target(fleet, deep):
    top = build(fleet, deep)
    for target, names in TARGETS:
        assert top.returns(*target, "test.ping") == dict.fromkeys(names.split(), True), target
        assert sorted(top.returns(*target, "--preview-target")) == sorted(names.split()), target


def test_everything_behind_a_relay(fleet):
    top = build(fleet, deep=True)
    assert list(top.returns("-C", "R@eu", "test.ping")) == ["web1"]
    assert list(top.returns("-C", "R@*-a or R@us", "test.ping")) == ["web1", "web2"]
    assert list(top.returns("-C", "not R@*", "test.ping")) == ["db1"]


def test_bad_target_says_why_and_runs_nothing(fleet, effect):
    top, _, _ = chain(fleet)
    for *target, words in [
        ("-C", "web1 or", "ends"),
        ("-C", "not N@nowhere", "nowhere"),
        ("-E", "web(", "web("),
        ("-S", "0.0.0.0/99", "0.0.0.0/99"),
    ]:
        result = top.salt(*target, "cmd.run", effect.command)
        assert result.code != 0
        assert words in result.stderr
    assert effect.runs == 0


def test_changed_grain_is_a_target_as_soon_as_its_job_returns(fleet):
    top = build(fleet, deep=True)
    for number in range(5):
        top.returns("web1", "grains.setval", "release", str(number))
        assert top.returns("-G", f"release:{number}", "test.ping") == {"web1": True}


@pytest.mark.parametrize("flags", [[], ["--local"]], ids=["with a master", "local"])
def test_grain_set_by_salt_call_reaches_the_running_agent(fleet, flags):
    top, _, agent = chain(fleet)
    agent.run("salt-call", *flags, "grains.setval", "role", "web").check()
    until(lambda: top.salt("-G", "role:web", "test.ping").code == 0, "the grain to match")
    assert top.returns("web1", "grains.get", "role") == {"web1": "web"}


def test_restarted_top_knows_the_grains_of_absent_agents(fleet):
    top = build(fleet, deep=True)
    for node in reversed(fleet.nodes):
        node.stop()
    top.start()
    result = top.salt("-t", "1", "-G", "role:web", "test.ping")
    assert result.code != 0
    assert sorted(result.json) == ["web1", "web2"]


def test_job_reaches_only_its_targets_disk(fleet, effect):
    top = build(fleet, deep=True)
    top.submit("web1", "cmd.run", f"{effect.held_command} # marigold")
    effect.wait_for_runs()
    holders = {node.name for node in fleet.nodes if files_holding(node.folder, "marigold")}
    assert holders == {"top", "web1"}


def test_agent_matches_any_key_as_its_master_does(fleet):
    agent = fleet.masterless(grains=GRAINS["web2"])
    assert agent.call("match.grain", "*:green") is True
    assert agent.salt_call("match.grain", "*:purple").json == {"local": False}
