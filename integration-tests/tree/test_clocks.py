"""No node needs its clock to agree with another's, or to run on evenly."""

import time

import pytest

from harness import until
from tree.support import set_clock, wait_for_result

DAY = 86400


def chain_with_clocks(fleet, offsets):
    fleet.defaults["heartbeat_interval"] = 2
    top = fleet.master("top", start=False)
    fleet.agent("web1", fleet.master("relay", top, start=False), start=False)
    for node, offset_s in zip(fleet.nodes, offsets, strict=True):
        set_clock(node, offset_s)
        node.start()
    top.wait_for("web1")
    return fleet.nodes


def skews_in_hours(top):
    """How far the relay's clock and the agent's are from the top's."""
    [_, relay] = top.request("topology", max_agents=-1)
    return [round(node["skew_s"] / 3600) for node in (relay, *relay["agents"])]


@pytest.mark.parametrize("offsets", [(0, DAY, -DAY), (-DAY, 0, DAY), (DAY, 0, 0)], ids=str)
def test_nodes_a_day_apart_work_and_show_their_skew(fleet, offsets):
    top, _, _ = chain_with_clocks(fleet, offsets)
    agent_time = int(top.returns("web1", "cmd.run", "date +%s")["web1"])
    assert round((agent_time - time.time()) / DAY) * DAY == offsets[2]
    expected = [(offset_s - offsets[0]) // 3600 for offset_s in offsets[1:]]
    until(lambda: skews_in_hours(top) == expected, f"skews of {expected} hours")
    assert "clock skew" in top.run("mangrove topology").stdout


@pytest.mark.parametrize("step_s", [-2 * 3600, 2 * DAY])
@pytest.mark.parametrize("stepped", [0, 1, 2], ids=["top", "relay", "agent"])
def test_clock_step_disturbs_no_job(fleet, effect, stepped, step_s):
    nodes = chain_with_clocks(fleet, (0, 0, 0))
    top = nodes[0]
    before = top.submit("web1", "cmd.run", effect.held_command)
    effect.wait_for_runs()
    set_clock(nodes[stepped], step_s)
    until(lambda: any(skews_in_hours(top)), "the step to show")
    after = top.submit("web1", "cmd.run", "echo after")
    assert after > before
    wait_for_result(top, after, {"web1": "after"})
    nodes[stepped].restart()
    top.wait_for("web1")
    assert top.submit("web1", "cmd.run", "true") > after
    effect.release()
    wait_for_result(top, before, {"web1": "finished"})
    assert effect.runs == 1
