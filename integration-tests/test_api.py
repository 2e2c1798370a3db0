"""The HTTP API, above a fleet of three tiers."""

import base64
import json
import select
import shutil
import socket
import ssl
import subprocess
import sys
import urllib.parse
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, closing, contextmanager, suppress
from types import SimpleNamespace

import pytest
import yaml

from harness import BIN, Fleet, run, until
from harness.api import EVERYTHING, PASSWORD, PORT, Api, certify

pytestmark = pytest.mark.xdist_group("api")

USERS = {
    "admin": EVERYTHING,
    "ann": [{"web*": ["test.ping", "test.echo"]}],
    "guest": [{"nowhere": ["test.ping"]}],
    "nobody": [],
}
ALL_TRUE = {"db1": True, "web1": True, "web2": True}
PING = {"client": "local", "tgt": "*", "fun": "test.ping"}
FORM = {"Content-Type": "application/x-www-form-urlencoded"}


@pytest.fixture(scope="module")
def site():
    """top > upper > lower > web1 and web2, with db1 under upper."""
    with Fleet() as fleet:
        top = fleet.master("top")
        upper = fleet.master("upper", top)
        lower = fleet.master("lower", upper)
        fleet.agent("web1", lower, grains={"role": "web"})
        fleet.agent("web2", lower, grains={"role": "web"})
        fleet.agent("db1", upper)
        fleet.ready(top)
        with Api(top, USERS, tls=True) as api:
            yield SimpleNamespace(fleet=fleet, top=top, api=api, admin=api.login())


def call(site, body, token=None):
    reply = site.api.request("POST", "/", body, token or site.admin)
    assert reply.status == 200, reply.text
    return reply.json["return"]


def get(site, path, token=None):
    reply = site.api.request("GET", path, token=token or site.admin)
    assert reply.status == 200, reply.text
    return reply.json


def credentials(user, password=PASSWORD, eauth="file"):
    return {"username": user, "password": password, "eauth": eauth}


@contextmanager
def listening(api, token, query=""):
    """Gives an iterator of events, which ends when the stream does."""
    with closing(api.connect()) as connection:
        connection.request("GET", f"/events?token={token}&{query}")
        response = connection.getresponse()
        assert response.headers["Content-Type"] == "text/event-stream"
        assert response.readline() == b"retry: 400\n"
        yield (json.loads(line[6:]) for line in response if line.startswith(b"data: "))


# Pepper


def pepper(site, *args, user="admin"):
    if not shutil.which("salt-pepper"):
        pytest.skip("salt-pepper is not installed")
    env = {
        "SALTAPI_URL": site.api.url,
        "SALTAPI_USER": user,
        "SALTAPI_PASS": PASSWORD,
        "SALTAPI_EAUTH": "file",
        "SSL_CERT_FILE": str(site.api.certificate),
        "HOME": str(site.fleet.folder),
        "no_proxy": "*",
    }
    return run("salt-pepper", *args, env=env)


def peppered(site, *args):
    return pepper(site, *args).check().json["return"]


def test_pepper_runs_sync_calls(site):
    assert peppered(site, "*", "test.ping") == [ALL_TRUE]
    echoed = peppered(site, "-G", "role:web", "cmd.run", "echo $A", "env={A: b}")
    assert echoed == [{"web1": "b", "web2": "b"}]
    assert peppered(site, "--run-uri", "-L", "db1", "test.ping") == [{"db1": True}]
    refused = pepper(site, "db1", "test.ping", user="ann")
    assert refused.code != 0
    assert "Authentication denied" in refused.text


def test_pepper_runs_async_calls(site):
    [job] = peppered(site, "--client=local_async", "web*", "cmd.run", "echo hi")
    assert job["minions"] == ["web1", "web2"]
    expected = {"web1": "hi", "web2": "hi"}
    until(lambda: site.top.lookup(job["jid"]) == expected)
    assert peppered(site, "--client=runner", "jobs.lookup_jid", f"jid={job['jid']}") == [expected]


def test_pepper_runs_batches_one_at_a_time(site):
    lock = site.fleet.folder / "batch-lock"
    alone = f"mkdir {lock} && sleep 0.1 && rmdir {lock} && echo alone"
    returns = peppered(site, "--batch=1", "*", "cmd.shell", alone)
    assert sorted(returns, key=list) == [{name: "alone"} for name in ALL_TRUE]


def test_pepper_runs_runners_and_wheel_functions(site):
    assert peppered(site, "--client=runner", "manage.up") == [list(ALL_TRUE)]
    assert peppered(site, "--client=runner", "manage.up", "web*") == [["web1", "web2"]]
    [event] = peppered(site, "--client=wheel", "key.list_all")
    assert event["data"]["success"]
    assert event["data"]["return"]["minions"] == ["upper"]


# Every route


def routes():
    return run(BIN.parent / "tests/api_tool_routes").check().json


FORBIDDEN = PING | {"fun": "test.version"}


def stored_job(site):
    jid = site.top.submit("web1", "test.ping")
    until(lambda: site.top.lookup(jid))
    return jid


def assert_nothing_forbidden_ran(site):
    stored_job(site)  # And so is every job before it.
    assert FORBIDDEN["fun"] not in [job["fun"] for job in site.top.request("jobs")]


def try_route(site, route, jid, body, **how):
    """With every field that some route needs, so that none fails for another reason."""
    fields = {"name": "web1", "jid": jid, "limit": 10, "offset": 0}
    path = route["path"].replace("*", jid if "job" in route["path"] else "web1")
    if route["method"] == "GET":
        return site.api.request("GET", f"{path}?{urllib.parse.urlencode(fields)}", **how)
    key = {"name": "web1", "role": "agent", "fingerprint": ":".join(["00"] * 32)}
    return site.api.request("POST", path, body | key, **how)


def test_no_route_serves_a_stranger(site):
    jid = stored_job(site)
    ended = site.api.login()
    assert site.api.request("POST", "/logout", token=ended).status == 200
    for route in routes():
        for token in (None, "0" * 40, ended):
            reply = try_route(site, route, jid, FORBIDDEN | {"token": token}, token=token)
            if route["access"] == "public":
                assert route["method"] == "GET"
                assert not any(secret in reply.text for secret in ("web1", "upper", jid)), route
            else:
                assert reply.status == 401, route
    assert_nothing_forbidden_ran(site)


def test_no_route_serves_a_user_who_lacks_the_permission(site):
    jid = stored_job(site)
    guest = site.api.login("guest")
    for route in routes():
        if route["access"] == "public" or route["path"] in ("/events", "/logout"):
            continue  # The one has a test of its own, and the other would end the login.
        reply = try_route(site, route, jid, FORBIDDEN | credentials("guest"), token=guest)
        if route["needs"]:
            assert reply.status in (401, 403), (route, reply.text)
            assert "permission denied" in reply.text, route
        else:
            assert not any(secret in reply.text for secret in ("web2", "upper")), route
            assert "*" in route["path"] or jid not in reply.text, route
    assert_nothing_forbidden_ran(site)


@pytest.mark.parametrize(
    "headers",
    [{"Sec-Fetch-Site": "cross-site"}, {"Sec-Fetch-Site": "same-site"}]
    + [{"Origin": origin} for origin in ("https://other.example", "null")],
)
def test_no_route_serves_another_site(site, headers):
    cookie = {"Cookie": f"a=b; session_id={site.admin}"}
    for route in routes():
        reply = try_route(site, route, "1", PING | credentials("admin"), headers=headers | cookie)
        assert route["access"] == "public" or reply.status == 403, route
        assert "Access-Control-Allow-Origin" not in reply.headers
    for own in ({"Origin": site.api.url}, {"Sec-Fetch-Site": "same-origin"}, {}):
        assert site.api.request("GET", "/", headers=own | cookie).status == 200


# Commands


def test_the_api_and_the_command_agree(site):
    arguments = {"arg": [1, "2", "a=[3]"], "kwarg": {"b": "é"}}
    [ours] = call(site, PING | {"fun": "test.arg_clean", **arguments})
    assert ours == site.top.returns("*", "test.arg_clean", "1", "'2'", "a=[3]", "b=é")
    assert call(site, PING | {"tgt": "none"}) == [{}]
    assert call(site, PING | {"tgt": "none", "client": "local_async"}) == [{}]


def test_several_commands_functions_and_options(site):
    started, several, full, subset = call(
        site,
        [
            PING | {"client": "local_async"},
            PING | {"tgt": "db1", "fun": ["test.ping", "test.echo"], "arg": [[], ["x"]]},
            PING | {"tgt": "db1", "fun": "cmd.shell", "arg": "exit 3", "full_return": True},
            PING | {"client": "local_subset", "subset": 2},
        ],
    )
    assert started["minions"] == list(ALL_TRUE)
    assert several == {"db1": {"test.ping": True, "test.echo": "x"}}
    assert full["db1"]["retcode"] != 0
    assert len(subset) == 2
    stray = site.api.request("POST", "/", PING | {"test": True}, site.admin)
    assert "test is ignored" in stray.json["warnings"][0]


def test_forms_and_yaml(site):
    fields = [*(PING | {"tgt": "db1", "fun": "test.arg_clean", "timeout": 30}).items()]
    form = urllib.parse.urlencode([*fields, ("arg", "1"), ("arg", "a &é"), ("kwarg", "{b: 2}")])
    reply = site.api.request("POST", "/", form.encode(), site.admin, FORM)
    assert reply.json["return"] == [{"db1": {"args": [1, "a &é"], "kwargs": {"b": 2}}}]
    headers = {"Content-Type": "application/x-yaml", "Accept": "application/x-yaml"}
    reply = site.api.request("POST", "/", yaml.dump([PING, PING]).encode(), site.admin, headers)
    assert reply.text.startswith("return:")
    assert yaml.safe_load(reply.text) == {"return": [ALL_TRUE, ALL_TRUE]}


@pytest.mark.parametrize(
    ("body", "words"),
    [
        (b"{", "line 1"),
        ([], "1 to 1000 commands"),
        ([3], "must be a mapping"),
        (PING | {"client": "ssh"}, "no client named 'ssh'"),
        (PING | {"client": None}, "needs a client"),
        (PING | {"client": "runner_async"}, "use runner, whose"),
        (PING | {"tgt": None}, "needs a tgt"),
        (PING | {"fun": 3}, "fun must name"),
        (PING | {"batch": "0"}, "batch must be"),
        (PING | {"batch": "200%"}, "batch_percent must be"),
        (PING | {"timeout": "soon"}, "timeout must be"),
        (PING | {"kwarg": [1]}, "kwarg must be"),
        ([PING, {}], "command 2"),
        ({"client": "runner", "fun": "manage.upp"}, "not available"),
        ({"client": "runner", "fun": "state.event"}, "needs a terminal"),
    ],
)
def test_a_bad_command_is_explained(site, body, words):
    reply = site.api.request("POST", "/", body, site.admin)
    assert (reply.status, reply.json["status"]) == (400, 400)
    assert words in reply.json["return"]


def test_bad_requests(site):
    api, token = site.api, site.admin
    assert api.request("GET", "/nowhere", token=token).status == 404
    assert api.request("DELETE", "/minions", token=token).headers["Allow"] == "GET, POST"
    assert api.request("GET", "/minions/a%00b", token=token).status == 400
    assert api.request("POST", "/", b"x", token, {"Content-Type": "image/png"}).status == 406
    assert api.request("POST", "/login", b" " * (2**20 + 1)).status == 413
    bomb = "a0: &a0 [x, x]\n" + "".join(f"a{n + 1}: &a{n + 1} [*a{n}, *a{n}]\n" for n in range(15))
    reply = api.request("POST", "/login", bomb.encode(), headers={"Content-Type": "text/yaml"})
    assert "aliases expand" in reply.text


def test_minions_jobs_keys_and_topology(site):
    assert get(site, "/minions/web1")["return"][0]["web1"]["role"] == "web"
    assert set(get(site, "/minions/")["return"][0]) == set(ALL_TRUE)
    body = {"tgt": "db1", "fun": "test.echo", "arg": "hi"}
    started = site.api.request("POST", "/minions", body, site.admin)
    assert started.status == 202
    link = started.json["_links"]["jobs"][0]["href"]
    until(lambda: get(site, link)["return"] == [{"db1": "hi"}])
    assert get(site, link)["info"][0]["User"] == "admin"
    assert started.json["return"][0]["jid"] in get(site, "/jobs")["return"][0]
    assert get(site, "/keys")["return"]["minions"] == ["upper"]
    assert list(get(site, "/keys/upper")["return"]["minions"]) == ["upper"]
    tree = get(site, "/topology?max_agents=1")["return"]
    assert [(each["name"], each["agents_up"]) for each in tree] == [
        ("top", 3),
        ("upper", 3),
        ("lower", 2),
    ]
    assert (len(tree[2]["agents"]), tree[2]["agents_omitted"]) == (1, 1)
    assert get(site, "/topology/web1")["return"][0]["routes"][0]["path"] == "upper/lower/"
    assert get(site, "/topology/lower")["return"][0]["role"] == "relay"
    assert site.api.request("GET", "/topology/none", token=site.admin).status == 404


def test_a_user_is_held_to_their_targets_and_jobs(site):
    ann = site.api.login("ann")
    [job] = call(site, PING | {"tgt": "web*", "client": "local_async"}, ann)
    assert site.api.request("POST", "/", PING, ann).status == 401
    posing = PING | {"as": {"user": "admin", "unrestricted": True}, "user": "admin"}
    assert site.api.request("POST", "/", posing, ann).status == 401
    jobs = until(lambda: get(site, "/jobs", ann)["return"][0])
    assert {each["User"] for each in jobs.values()} == {"ann"}
    until(lambda: len(get(site, f"/jobs/{job['jid']}", ann)["return"][0]) == 2)


def test_a_waiting_job_holds_up_nobody(site):
    begun, gate = site.fleet.folder / "begun", site.fleet.folder / "gate"
    wait = f"touch {begun}; until [ -e {gate} ]; do sleep 0.05; done; echo through"
    command = PING | {"tgt": "db1", "fun": "cmd.shell", "arg": [wait]}
    with closing(site.api.connect()) as impatient, ThreadPoolExecutor(17) as pool:
        headers = {"X-Auth-Token": site.admin, "Content-Type": "application/json"}
        impatient.request("POST", "/", json.dumps(command), headers)
        slow = pool.submit(call, site, command)
        try:
            until(begun.exists)
            impatient.close()
            pings = pool.map(lambda _: call(site, PING, site.api.login()), range(16))
            assert list(pings) == [[ALL_TRUE]] * 16
        finally:
            gate.touch()
        assert slow.result() == [{"db1": "through"}]


# Events


def test_a_hook_is_heard_without_its_login(site):
    with listening(site.api, site.admin, "tag=salt/netapi/*&tag=other") as events:
        headers = {"x-github-event": "push", "Cookie": f"session_id={site.admin}"}
        reply = site.api.request("POST", "/hook/ci/done", {"a": 1}, site.admin, headers)
        assert reply.json == {"success": True}
        event = next(events)
    assert event["tag"] == "salt/netapi/hook/ci/done"
    assert (event["data"]["post"], event["data"]["body"]) == ({"a": 1}, '{"a": 1}')
    assert event["data"]["headers"]["X-Github-Event"] == "push"
    assert site.admin not in json.dumps(event)


def test_listeners_hear_only_what_is_theirs_and_only_until_logout(site):
    api, ann, guest = site.api, site.api.login("ann"), site.api.login("guest")
    with ExitStack() as stack:
        admins = [stack.enter_context(listening(api, site.admin)) for _ in range(3)]
        anns, guests = (stack.enter_context(listening(api, token)) for token in (ann, guest))
        call(site, PING)
        [job] = call(site, PING | {"tgt": "web1", "client": "local_async"}, ann)
        last = f"salt/job/{job['jid']}/ret/web1"
        assert [next(anns)["tag"] for _ in range(2)] == [f"salt/job/{job['jid']}/new", last]
        for events in admins:
            assert any(event["tag"] == last for event in events)
        api.request("POST", "/logout", token=guest)
        assert list(guests) == []


def test_a_stalled_listener_is_told_of_its_gap(fleet):
    top = fleet.master("top")
    with Api(top) as api:
        token = api.login()
        with listening(api, token, "tag=e") as stalled, listening(api, token, "tag=e") as keen:
            for number in range(32):  # Few, since a stream that is not read for a minute ends.
                top.request("fire", tag="e", data={"n": number, "text": '"' * 500_000})
                assert next(keen)["data"]["n"] == number
            heard = 0
            while (event := next(stalled))["tag"] == "e":
                heard += 1
            assert (event["tag"], event["data"]["missed"]) == ("mangrove/gap", 32 - heard)
            top.request("fire", tag="e", data={"n": "again"})
            assert next(stalled)["data"]["n"] == "again"


def test_one_user_can_open_only_so_many_different_streams(fleet):
    with Api(fleet.master("top"), USERS) as api, ExitStack() as stack:
        ann = api.login("ann")
        for number in range(128):
            stack.enter_context(listening(api, ann, f"tag={number}"))
        assert api.request("GET", "/events?tag=more", token=ann).status == 429
        stack.enter_context(listening(api, ann, "tag=0"))
        stack.enter_context(listening(api, api.login(), "tag=more"))


# Logins


def test_a_login(site):
    reply = site.api.request(
        "POST", "/login", urllib.parse.urlencode(credentials("ann")).encode(), headers=FORM
    )
    [login] = reply.json["return"]
    assert (login["user"], login["eauth"], login["perms"]) == ("ann", "file", USERS["ann"])
    assert login["expire"] - login["start"] == pytest.approx(43200)
    assert reply.headers["X-Auth-Token"] == login["token"]
    assert reply.headers["Set-Cookie"].endswith("HttpOnly; SameSite=Strict; Secure")
    basic = base64.b64encode(f"ann:{PASSWORD}".encode()).decode()
    for header in (f"Bearer {login['token']}", f"Basic {basic}"):
        assert site.api.request("GET", "/", headers={"Authorization": header}).status == 200
    assert site.api.request("GET", f"/?token={login['token']}").status == 401
    assert site.api.request("POST", "/run", PING | credentials("admin")).json["return"] == [
        ALL_TRUE
    ]
    assert PASSWORD not in site.api.log
    assert login["token"] not in site.api.log


@pytest.mark.parametrize(
    "fields",
    [
        credentials("admin", "wrong"),
        credentials("admin", ""),
        credentials("admin", PASSWORD + "\0"),
        credentials("admin", eauth="pam"),
        credentials("admin", [PASSWORD]),
        credentials("unknown"),
        credentials("nobody"),
    ],
)
def test_a_bad_login(site, fields):
    assert site.api.request("POST", "/login", fields, source=site.fleet.new_address()).status == 401


def test_guessing_is_stopped_for_that_address_alone(site):
    def guess():
        return site.api.request("POST", "/login", credentials("admin", "guess"), source=source)

    source = site.fleet.new_address()
    assert [guess().status for _ in range(10)] == [401] * 10
    assert int(until(lambda: guess().headers["Retry-After"])) > 0
    site.api.login("admin")


def test_a_token_expires(site):
    reply = site.api.request("POST", "/login", credentials("admin") | {"token_expire": 1})
    token = reply.json["return"][0]["token"]
    until(lambda: site.api.request("GET", "/", token=token).status == 401)


@pytest.mark.sandboxed
def test_pam_checks_the_password_the_account_and_the_groups(fleet):
    run("groupadd", "mg-ops").check()
    run("useradd", "-M", "-G", "mg-ops", "mg-ann").check()
    run("chpasswd", stdin=f"mg-ann:{PASSWORD}\n").check()
    with Api(fleet.master("top"), external_auth={"pam": {"mg-ops%": ["test.ping"]}}) as api:

        def log_in(password):
            return api.request("POST", "/login", credentials("mg-ann", password, "pam"))

        [login] = log_in(PASSWORD).json["return"]
        assert (login["user"], login["perms"]) == ("mg-ann", ["test.ping"])
        assert log_in("wrong").status == 401
        run("usermod", "--expiredate", "1", "mg-ann").check()
        assert log_in(PASSWORD).status == 401


# The daemon


def test_a_reload_applies_to_tokens_and_ends_streams(fleet):
    top = fleet.master("top")
    with Api(top) as api:
        token, section = api.login(), top.settings["external_auth"]["file"]
        with listening(api, token) as events:
            api.reload(external_auth={"file": section | {"admin": ["test.ping"]}})
            assert list(events) == []
        assert api.request("GET", "/topology", token=token).status == 403
        api.reload(netapi_enable_clients=None)
        assert "netapi_enable_clients" in api.request("POST", "/", PING, token).text

        server, near = top.settings["rest_cherrypy"], fleet.new_address()
        api.reload(rest_cherrypy=server | {"authorized_ips": [near], "webhook_url": "/in/"})
        assert api.request("GET", "/login").status == 403
        assert "event.send" in api.request("POST", "/in/x", token=token, source=near).text
        api.reload(rest_cherrypy=server | {"api_acl": {"users": {"admin": [near]}}})
        assert api.request("GET", "/", token=token).status == 401
        assert api.request("POST", "/login", credentials("admin")).status == 401
        api.reload(rest_cherrypy=server | {"port": "many"})
        assert api.request("GET", "/", token=token, source=near).status == 200


def test_an_absent_agent_and_an_absent_master(fleet):
    top = fleet.master("top")
    top.wait_for(agent := fleet.agent("web1", top))
    agent.stop()
    with Api(top) as api:
        token = api.login()
        reply = api.request("POST", "/", PING | {"timeout": 0.2}, token).json
        assert reply["return"] == [{"web1": False}]
        assert "1 of 1 targets gave no result" in reply["warnings"][0]
        started = api.request("POST", "/minions", PING, token).json["return"]
        assert started[0]["minions"] == ["web1"]
        with listening(api, token, "tag=none") as events:
            top.stop()
            assert list(events) == []
        assert api.request("GET", "/topology", token=token).status == 503
        top.start()
        assert api.request("GET", "/topology", token=token).status == 200


def test_it_stops_at_once_with_calls_under_way(fleet):
    top = fleet.master("top")
    top.wait_for(fleet.agent("web1", top))
    with ExitStack() as clients, Api(top, tls=True) as api:
        token = api.login()
        events = clients.enter_context(listening(api, token, "tag=salt/job/*/new"))
        headers = {"X-Auth-Token": token, "Content-Type": "application/json"}
        command = PING | {"fun": "test.sleep", "arg": [600]}
        clients.enter_context(closing(api.connect())).request(
            "POST", "/", json.dumps(command), headers
        )
        assert next(events)["data"]["fun"] == "test.sleep"


HOLDER = """
import socket, sys
held = [socket.create_connection((sys.argv[1], sys.argv[2])) for _ in range(520)]
sys.stdin.read()
"""


def test_idle_strangers_push_out_only_each_other(fleet):
    top = fleet.master("top")
    with Api(top) as api, listening(api, api.login(), "tag=e") as events, ExitStack() as stack:
        first = stack.enter_context(socket.create_connection((api.host, PORT), 50))
        for _ in range(2):  # One process may have too few descriptors.
            words = [sys.executable, "-c", HOLDER, api.host, str(PORT)]
            stack.enter_context(subprocess.Popen(words, stdin=subprocess.PIPE))
        assert first.recv(1) == b""
        top.request("fire", tag="e", data={})
        assert next(events)["tag"] == "e"
        api.login()


def opened(api):
    connection = api.connect()
    connection.connect()
    return connection.sock


CHUNKED = b"POST /login HTTP/1.1\r\nTransfer-Encoding: chunked\r\n\r\n"


@pytest.mark.parametrize(
    ("opening", "filling"),
    [(CHUNKED, b"1"), (b"", b"GET /app/map.js HTTP/1.1\r\n\r\n")],
    ids=["an endless chunk size", "requests whose replies are not read"],
)
def test_input_cannot_pile_up_on_a_connection(site, opening, filling):
    with opened(site.api) as stranger, pytest.raises((ConnectionError, ssl.SSLError)):
        stranger.sendall(opening + filling * (30 * 2**20 // len(filling)))
    site.api.login()


def test_strangers_unfinished_bodies_push_out_only_each_other(fleet):
    unfinished = CHUNKED + (b"10000\r\n" + b" " * 2**16 + b"\r\n") * 15
    with Api(fleet.master("top")) as api, closing(api.connect()) as modest, ExitStack() as stack:
        modest.connect()
        strangers = [stack.enter_context(opened(api)) for _ in range(50)]
        for stranger in strangers:
            with suppress(ConnectionError):
                stranger.sendall(unfinished)
        assert select.select(strangers, [], [], 50)[0]
        modest.request("GET", "/login")
        assert modest.getresponse().status == 200


def test_ssl_chain_links_the_certificate_to_a_root(fleet):
    top = fleet.master("top")
    root = certify(top.folder / "root")
    middle = certify(top.folder / "middle", signer=root)
    api = Api(top, tls=True)
    certify(top.folder / "api", api.host, signer=middle)
    api.certificate = root
    with api:
        with pytest.raises(ssl.SSLCertVerificationError):
            api.login()
        api.reload(rest_cherrypy=top.settings["rest_cherrypy"] | {"ssl_chain": str(middle)})
        api.login()


@pytest.mark.sandboxed
def test_ipv6_and_ipv4_on_one_port(fleet):
    if run("ip", "address", "add", "fd00::1/128", "dev", "lo", "nodad").code != 0:
        pytest.skip("this kernel has no IPv6")
    server = {"host": "::", "authorized_ips": ["FD00:0::1", "127.0.0.9"]}
    with Api(fleet.master("top"), tls=True, server=server) as api:

        def status(address, source):
            with closing(api.connect()) as connection:
                plain = socket.create_connection((address, PORT), 60, (source, 0))
                trust = ssl.create_default_context(cafile=api.certificate)
                connection.sock = trust.wrap_socket(plain, server_hostname=api.host)
                connection.request("GET", "/login")
                return connection.getresponse().status

        assert [status("::1", source) for source in ("fd00::1", "::1")] == [200, 403]
        assert [status(api.host, source) for source in ("127.0.0.9", "127.0.0.8")] == [200, 403]


def test_the_tls_port_serves_nothing_in_the_clear(site):
    with socket.create_connection((site.api.host, PORT), 60) as plain, suppress(ConnectionError):
        plain.sendall(b"GET /login HTTP/1.0\r\n\r\n")
        assert not plain.recv(100).startswith(b"HTTP")


@pytest.mark.parametrize(
    ("settings", "words"),
    [
        ({"rest_cherrypy": None}, "the API is off"),
        ({"server": {"disable_ssl": False}}, "ssl_crt and ssl_key are needed"),
        ({"server": {"host": "0.0.0.0"}}, "disable_ssl needs a host on loopback"),
        ({"tls": True, "server": {"ssl_key": "/nowhere"}}, "ssl_key: cannot use /nowhere"),
        ({"server": {"authorized_ips": ["10.0.0.0/8"]}}, "10.0.0.0/8 is not an IP address"),
        ({"server": {"api_acl": {"users": {"ann": ["a.test"]}}}}, "ann: a.test is not an IP"),
        ({"server": {"webhook_url": "/"}}, "webhook_url must name a path"),
        ({"tls": True, "server": {"ssl_chain": "/dev/null"}}, "ssl_chain: cannot use /dev/null"),
        ({"external_auth": {"ldap": {}}}, "a pam or a file section is needed"),
        ({"external_auth": {"file": {}}}, "^filename is needed"),
        ({"external_auth": {"pam": {"ann": ["("]}}}, "external_auth: pam: ann"),
    ],
)
def test_a_bad_config_stops_the_start(fleet, settings, words):
    top = fleet.master("top", start=False)
    Api(top, **settings)
    result = top.run("salt-api")
    assert result.code == 1
    assert words in result.stderr
