"""/metrics and /health, and the example alerts, as Prometheus's own tool reads them."""

import base64
import re
import resource
import shutil
from types import SimpleNamespace

import pytest

from harness import REPO, Fleet, run, until
from harness.api import PASSWORD, Api
from tree.support import Effect, wait_for_paths

pytestmark = pytest.mark.xdist_group("monitoring")

EXAMPLES = REPO / "deploy/prometheus"
ODD = 'é"} 1 {x'


@pytest.fixture(scope="module")
def site():
    """top > left and right > a relay with an odd name > web1."""
    with Fleet(heartbeat_interval=2) as fleet:
        top = fleet.master("top", start=False)
        api = Api(top, {"prometheus": [{"@runner": ["manage.status"]}], "ann": ["test.ping"]})
        top.start()
        left, right = (fleet.master(name, top) for name in ("left", "right"))
        edge = fleet.master(ODD, left, right)
        top.wait_for(fleet.agent("web1", edge))
        wait_for_paths(top, f"{ODD}/", "left/", "right/")
        with api:
            yield SimpleNamespace(fleet=fleet, top=top, left=left, edge=edge, api=api)


def get(api, path, user="prometheus"):
    login = base64.b64encode(f"{user}:{PASSWORD}".encode()).decode()
    return api.request("GET", path, headers={"Authorization": f"Basic {login}"})


def scrape(api):
    lines = [line for line in get(api, "/metrics").text.splitlines() if line[0] != "#"]
    pairs = [line.removeprefix("mangrove_").rsplit(" ", 1) for line in lines]
    assert len(dict(pairs)) == len(pairs)
    return {series: float(number) for series, number in pairs}


def wait_for_series(api, expected):
    until(lambda: expected.items() <= scrape(api).items(), f"the series {expected}")


def test_promtool_accepts_the_metrics_and_the_alerts_use_only_those(site):
    reply = get(site.api, "/metrics")
    assert reply.headers["Content-Type"].startswith("text/plain; version=0.0.4")
    run("promtool", "check", "metrics", stdin=reply.text).check()
    served = set(re.findall(r"^# TYPE mangrove_(\w+)", reply.text, re.MULTILINE))
    assert set(re.findall(r"mangrove_(\w+)", (EXAMPLES / "alerts.yml").read_text())) < served
    manual = (REPO / "docs/monitoring.md").read_text()
    assert [name for name in served if f"`{name}`" not in manual] == []


def test_promtool_accepts_the_examples_and_the_alerts_fire(tmp_path):
    shutil.copytree(EXAMPLES, tmp_path, dirs_exist_ok=True)
    (tmp_path / "mangrove-password").write_text(PASSWORD)
    run("promtool", "check", "config", tmp_path / "prometheus.yml").check()
    run("promtool", "test", "rules", tmp_path / "alerts.test.yml").check()


def test_counts_follow_the_tree_and_agents_add_no_series(site):
    api, odd = site.api, 'relay="é\\"} 1 {x"'
    before = scrape(api)
    agent = site.fleet.agent("web2", site.edge)
    wait_for_series(api, {'agents{state="up"}': 2, f'relay_agents{{{odd},state="up"}}': 2})
    agent.stop()
    site.left.stop()
    wait_for_series(
        api,
        {
            'relay_up{relay="left"}': 0,
            'relay_agents{relay="left",state="down"}': 2,
            f"relay_up{{{odd}}}": 1,
            f"relay_paths_down{{{odd}}}": 1,
            f'relay_agents{{{odd},state="up"}}': 1,
            f'relay_agents{{{odd},state="down"}}': 1,
        },
    )
    assert scrape(api).keys() == before.keys()
    site.left.start()


def test_jobs_are_counted_and_timed(site):
    before = scrape(site.api)
    for command in ("sleep 0.3", "sleep 0.3; false"):
        site.top.salt("web1", "cmd.run", command)
    grown = {series: number - before[series] for series, number in scrape(site.api).items()}
    assert grown["jobs_total"] == grown["job_latency_seconds_count"] == 2
    for outcome in ("succeeded", "failed"):
        assert grown[f'job_targets_total{{outcome="{outcome}"}}'] == 1
    assert grown['job_latency_seconds_bucket{le="0.25"}'] == 0
    assert grown['job_latency_seconds_bucket{le="600"}'] == 2
    assert grown["job_latency_seconds_sum"] > 0.6


def test_results_that_wait_for_a_master_show_in_the_outbox_depth(fleet):
    fleet.defaults["heartbeat_interval"] = 1
    away, top, effect = fleet.master("away"), fleet.master("top"), Effect(fleet)
    away.wait_for(fleet.agent("web1", fleet.master("relay", away, top)))
    away.submit("web1", "cmd.run", effect.held_command)
    effect.wait_for_runs()
    away.stop()
    effect.release()
    until(lambda: top.request("stats")[0]["outbox_depth"] == 1, "the result to show")
    away.start()
    until(lambda: top.request("stats")[0]["outbox_depth"] == 0, "the result to be taken")


@pytest.mark.parametrize("path", ["/metrics", "/health"])
def test_a_login_with_the_permission_is_needed(site, path):
    assert site.api.request("GET", path).status == 401
    assert get(site.api, path, "ann").status == 403


def test_health(site, fleet):
    assert get(site.api, "/health").json == {"status": "ok", "problems": []}
    orphan = fleet.master("orphan", fleet.new_address())
    with Api(orphan) as api:
        reply = get(api, "/health", "admin")
        assert (reply.status, reply.json["problems"]) == (200, ["no parent can be reached"])
        orphan.stop()
        assert get(api, "/health", "admin").status == 503


def test_a_store_that_cannot_be_written_fails_the_health_check(fleet):
    top = fleet.master("top", start=False)
    top.wrapper = ["env", "--ignore-signal=XFSZ"]
    top.start()
    with Api(top) as api:
        token = api.login()

        def ask(path):
            return api.request("GET", path, token=token)

        limits = resource.prlimit(top.pid, resource.RLIMIT_FSIZE)
        resource.prlimit(top.pid, resource.RLIMIT_FSIZE, (0, limits[1]))
        try:
            api.request("POST", "/hook", {}, token)  # Its audit record must be stored.
            until(lambda: ask("/health").status == 503)
            assert ask("/health").json["status"] == "failing"
            assert "cannot write to" in ask("/health").json["problems"][0]
            assert "\nmangrove_store_failing 1\n" in ask("/metrics").text
        finally:
            resource.prlimit(top.pid, resource.RLIMIT_FSIZE, limits)
        until(lambda: ask("/health").status == 200)
