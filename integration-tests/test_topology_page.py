"""The topology page, in headless Chromium, over a fleet of three tiers."""

import json
import os
import pty
import re
import subprocess
import types
from urllib.parse import quote

import pytest

from harness import BIN, REPO, Fleet, until
from harness.api import EVERYTHING, PASSWORD, Api
from harness.browser import DOWN, ENTER, ESCAPE, RIGHT, TAB, Browser, missing_browser

pytestmark = [pytest.mark.slow, pytest.mark.xdist_group("page")]

# A name may hold no slash.
MARKUP = '<img src=x onerror=document.title=1><b id="planted">&amp;\''
USERS = {"admin": EVERYTHING, "guest": [{"web1": ["test.*"]}]}


@pytest.fixture(scope="module")
def site():
    with Fleet() as fleet:
        top = fleet.master("top")
        eu = fleet.master("eu", top)
        rack = fleet.master("rack", eu)
        fleet.agent("web1", rack)
        fleet.agent("web2", rack)
        fleet.agent(MARKUP, eu, grains={"role": "odd", MARKUP: [MARKUP], "turned": "a\u202eb"})
        fleet.ready(top)
        with Api(top, USERS) as api:
            yield types.SimpleNamespace(fleet=fleet, top=top, eu=eu, rack=rack, api=api)


@pytest.fixture(scope="module")
def chromium(tmp_path_factory):
    if missing := missing_browser():
        pytest.skip(f"not on PATH: {' and '.join(missing)}")
    with Browser(tmp_path_factory.mktemp("browser")) as browser:
        browser.resize(1280, 800)
        yield browser


def open_login(browser, site):
    browser.devtools("Network.clearBrowserCookies")
    browser.open(f"{site.api.url}/app")
    browser.wait_for("#login", "Password")


def log_in(browser, site, user):
    open_login(browser, site)
    browser.press(user + TAB + PASSWORD + ENTER)
    browser.wait_for("#account", f"Log out {user}")


def show(browser, kind, subject=""):
    browser.run("location.hash = arguments[0]", f"{kind}/{quote(subject, safe='')}")


@pytest.fixture
def page(chromium, site):
    """The overview, as admin. An exception or a breach of the page's policy fails the test."""
    if "admin" in chromium.text("#account"):
        show(chromium, "overview")
    else:
        log_in(chromium, site, "admin")
    chromium.wait_for("#verdict", "All 3 agents are up")
    chromium.wait_for("#view", "Every link works")
    yield chromium
    assert chromium.complaints() == []


def card(path):
    return f'.card[data-stop="{path}"]'


def tab_to(page, name):
    for _ in range(20):
        if page.focus == name:
            return
        page.press(TAB)
    pytest.fail(f"the Tab key never reaches {name}")


def test_a_login_is_needed_and_can_be_ended(chromium, site):
    open_login(chromium, site)
    chromium.press("admin" + TAB + "wrong" + ENTER)
    chromium.wait_for("#login [role=alert]", "wrong")
    assert chromium.count(".card") == 0

    log_in(chromium, site, "admin")
    chromium.wait_for(card("eu/rack/"), "2 agents")
    assert chromium.run("return document.cookie") == ""
    chromium.click("#log-out")
    chromium.wait_for("#login", "Password")
    assert chromium.run("return fetch('/page/map').then((reply) => reply.status)") == 401


def test_a_killed_relay_goes_down_and_comes_back(page, site):
    site.rack.kill()
    try:
        page.wait_for("#verdict", "1 relay and 2 agents are down")
        assert "2 cut off down" in page.text(card("eu/rack/"))
        assert "1 up 2 down" in page.text(card("eu/"))
        assert "rack is down 2 agents behind it" in page.text("#view")
        assert page.run("return document.title").startswith("1 relay and 2 agents are down")
    finally:
        site.rack.start()
        site.fleet.ready(site.top)
    page.wait_for("#verdict", "All 3 agents are up")
    assert page.count('[data-health="down"]') == 0
    assert re.search("rack came back.*rack went down", page.text("#view"))


def test_a_job_is_followed_relay_by_relay_and_its_results_are_folded(page, site, tmp_path):
    gate = tmp_path / "gate"
    waits = f"until [ -e {gate} ]; do sleep 0.1; done; echo well"
    command = "{% if grains.role is defined %}echo ill; exit 3{% else %}" + waits + "{% endif %}"
    jid = site.top.submit("*", "cmd.run", f"true; {command}", "template=jinja")
    try:
        page.click(f'#view a[href="#job/{jid}"]')
        page.wait_for(".progress", "1 of 3 returned 1 failed 2 running")
        assert "1 of 3 1 failed" in page.text(card("eu/"))
        assert "0 of 2" in page.text(card("eu/rack/"))
    finally:
        gate.touch()
    page.wait_for(".progress", "3 of 3 returned 2 succeeded 1 failed")
    assert "2 of 2" in page.text(card("eu/rack/"))
    assert page.text(".group") == f"{MARKUP} 1 ill web[1-2] 2 well"


def test_a_pending_key_at_a_relay_is_accepted_by_keyboard_alone(page, site):
    gate = site.fleet.master("gate", site.top, auto_accept=False)
    newcomers = [site.fleet.agent(name, gate) for name in ("new1", "new2")]

    def states():
        return {key["name"]: key["state"] for key in gate.request("keys")[0]["keys"]}

    try:
        until(lambda: len(states()) == 2)
        page.wait_for("#tree", "gate")
        page.press("/")
        tab_to(page, "Keys")
        page.press(ENTER)
        page.wait_for(".keys", "new2 agent, waiting at gate")
        fingerprint = newcomers[1].call("key.finger")
        assert fingerprint in page.text(".keys").replace(" ", "")
        tab_to(page, "Accept new2")
        page.press(ENTER)
        page.wait_for("[role=status]", "Accepted new2.")
        assert states() == {"new1": "pending", "new2": "accepted"}
        assert "new2" not in page.text(".keys")
        assert page.focus == "Pending keys"
    finally:
        for node in [*newcomers, gate]:
            node.stop()
        site.top.run("salt-key", "-y", "-d", "gate").check()


def test_markup_in_a_name_a_grain_and_a_result_stays_text(page, site):
    def is_inert():
        return page.count("#planted, [onerror], #view img, #tree img, #found img") == 0

    assert MARKUP in page.text(".chip")
    page.press("/G@role:odd")
    page.wait_for("#found", MARKUP)
    assert is_inert()
    page.press(ENTER)
    page.wait_for(".grains", f"{MARKUP} - {MARKUP}")
    assert page.text("#view h2") == MARKUP
    assert "turned a\\u202eb" in page.text(".grains")
    assert is_inert()

    show(page, "job", site.top.submit("web1", "test.echo", MARKUP))
    page.wait_for(".group pre", MARKUP)
    assert is_inert()
    refusal = "try { document.body.innerHTML = '<b>' } catch (error) { return error.name }"
    assert page.run(refusal) == "TypeError"
    assert all("TrustedHTML" in complaint for complaint in page.complaints())


def test_a_result_that_only_looks_like_a_state_run_sets_no_attribute(page, site):
    odd = {"id": "planted", "toString": 1}
    states = {"a_|-b_|-c_|-d": {"result": False, "comment": odd, "changes": {"n": 2**53 + 1}}}
    show(page, "job", site.top.submit("web1", "test.echo", json.dumps(states)))
    page.wait_for(".group", "b failed a.d id: planted toString: 1 n: 9007199254740993")
    assert page.count("#planted") == 0


def test_search_leads_to_an_agents_paths_and_last_state_run(page, site):
    site.top.salt("web2", "state.single", "test.fail_without_changes", "name=broken")
    page.press("/web")
    page.wait_for("#found", "web1 eu › rack web2 eu › rack")
    page.press(DOWN + ENTER)
    page.wait_for("#view", "top › eu › rack in use")
    page.wait_for("#view", "broken failed test.fail_without_changes")
    page.wait_for(".grains", "id web2")
    assert page.text("#tree [aria-current]") == "web2"


def test_the_arrow_keys_walk_the_map_and_the_focus_outlives_a_refresh(page, site):
    page.run(f"document.querySelector('{card('')}').focus()")
    page.press(RIGHT)
    assert page.focus == "eu"
    page.press(ENTER)
    page.wait_for("#view", "Its own 1 agent".upper())
    assert page.focus == "eu"
    page.press(RIGHT + ENTER)
    assert page.focus == "Relays below eu"
    until(lambda: not page.count(card("eu/rack/")))
    page.press(ENTER + ESCAPE)
    page.wait_for(card("eu/rack/"), "2 agents")
    page.wait_for("#view", "Every link works")


def test_of_thousands_of_relays_few_are_drawn_and_those_in_trouble_first(page):
    def place(name, path, up=True):
        health = {"up": up, "in_use": up, "health": "full" if up else "down"}
        return {"name": name, "path": path, "agents_up": 9, "agents_down": 0, "agents": []} | health

    places = [place("top", None)]
    for middle in range(100):
        places.append(place(f"m{middle}", "", up=middle != 99))
        places += [place(f"m{middle}-{edge}", f"m{middle}/") for edge in range(20)]
    script = """const [places, paths] = arguments;
        const [{fleetOf}, {drawMap}] = [await import("/app/fleet.js"), await import("/app/map.js")];
        drawMap({fleet: fleetOf({places}), paths});
        return [...document.querySelectorAll(".card")].map((card) => card.title)"""
    first = [f"m{middle}" for middle in range(47)]
    assert page.run(script, places, []) == ["top", *first, "m99"]
    opened = ["m70", *(f"m70-{edge}" for edge in range(20))]
    assert page.run(script, places, ["m70/m70-3/"]) == ["top", *first[:-1], *opened, "m99"]
    page.run("return import('/app/dom.js').then((dom) => dom.redraw())")


def test_a_narrow_window_needs_no_sideways_scrolling(page):
    page.resize(360, 640)
    try:
        overflows = (
            "return [document.documentElement, map].map((e) => e.scrollWidth > e.clientWidth)"
        )
        assert page.run(overflows) == [False, False]
    finally:
        page.resize(1280, 800)


def test_the_page_says_when_it_is_out_of_date(page, site):
    site.top.stop()
    try:
        page.wait_for("#verdict", "No news since")
    finally:
        site.top.start()
        site.fleet.ready(site.top)
    page.wait_for("#verdict", "Live, as seen from top")


def test_a_user_sees_only_what_their_permissions_allow(chromium, site):
    others = site.top.submit("web1", "test.echo", "secret")
    as_guest = {"as": {"user": "guest", "permissions": USERS["guest"]}}
    own = site.top.request("publish", tgt="web1", fun="test.echo", arg=["mine"], **as_guest)
    log_in(chromium, site, "guest")
    chromium.wait_for("#verdict", "guest needs the runner function manage.status")
    chromium.click(f'#view a[href="#job/{own[0]["jid"]}"]')
    chromium.wait_for(".group", "web1 1 mine")
    with_paths = f"/page/job?jid={own[0]['jid']}&paths=1"
    assert site.api.request("GET", with_paths, token=site.api.login("guest")).json["paths"] == {}
    show(chromium, "job", others)
    chromium.wait_for("#view", "permission denied")
    chromium.press("/web")
    chromium.wait_for("#found", "web1")
    assert chromium.text("#found") == "web1"
    chromium.press(ENTER)
    chromium.wait_for("#view", "guest needs the runner function cache.grains")
    assert chromium.complaints() == []


def test_every_file_is_served_under_the_policy_and_nothing_else_is(site):
    for path in (REPO / "api/web").iterdir():
        reply = site.api.request("GET", f"/app/{path.name}")
        assert reply.text == path.read_text(encoding="utf-8")
        assert "default-src 'none'; script-src 'self';" in reply.headers["Content-Security-Policy"]
    assert site.api.request("GET", "/app/../page.h").status == 404


def test_a_key_is_not_accepted_under_another_fingerprint_or_from_another_site(fleet):
    top = fleet.master("top", auto_accept=False)
    fleet.agent("new", top)
    with Api(top) as api:
        token = api.login()
        (key,) = until(lambda: api.request("GET", "/page/keys", token=token).json["keys"])

        def accept(body, **headers):
            return api.request("POST", "/page/keys/accept", body, token, headers).status

        assert accept(key | {"fingerprint": "00" + key["fingerprint"]}) == 400
        assert accept({"name": "new"}) == 400
        assert accept(key, Origin="http://elsewhere.test") == 403
        assert top.request("keys")[0]["keys"][0]["state"] == "pending"
        assert accept(key) == 200
        assert top.request("keys")[0]["keys"][0]["state"] == "accepted"


def test_replies_stay_small_for_many_jobs_and_large_results(site):
    token = site.api.login()

    def get(path):
        return site.api.request("GET", f"/page/{path}", token=token).json

    jids = [site.top.request("publish", tgt="web1", fun="test.ping")[0]["jid"] for _ in range(450)]
    assert [job["jid"] for job in get("jobs")["jobs"]] == jids[:-201:-1]
    assert [job["jid"] for job in get(f"jobs?after={jids[-3]}")["jobs"]] == jids[:-3:-1]

    jid = site.top.request("publish", tgt="web1", fun="test.echo", arg=["é" * 200_000])[0]["jid"]
    (group,) = until(lambda: get(f"job?jid={jid}")["groups"])
    assert (group["is_cut"], group["value"]) == (True, "é" * 65536 + "…")
    assert get(f"job?jid={jid}")["summary"]["arguments"] == "é" * 150 + "…"


def test_the_demo_prints_a_login_that_opens_the_page(chromium):
    ours, theirs = pty.openpty()
    demo = subprocess.Popen(
        ["setsid", "--ctty", "--wait", REPO / "scripts/demo"],
        env={**os.environ, "MANGROVE_BIN": str(BIN)},
        stdin=theirs,
        stdout=theirs,
        stderr=theirs,
    )
    os.close(theirs)
    with demo, open(ours, "rb", buffering=0) as terminal:  # Closing it hangs up on the demo.
        output = ""
        while not (said := re.search(r"(?s)(http://\S+).*in as (\w+),.*password (\w+)\s", output)):
            output += terminal.read(4096).decode(errors="replace")
        try:
            chromium.open(said[1])
            chromium.wait_for("#login", "Password")
            chromium.press(said[2] + TAB + said[3] + ENTER)
            chromium.wait_for("#verdict", "All 10 agents are up")
        finally:
            chromium.open("about:blank")
            os.write(ours, b"exit\n")
        assert demo.wait(60) == 0
