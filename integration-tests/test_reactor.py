"""The reactor, at a top whose agents are two tiers of relays away."""

import contextlib
import json
import random
import re
from pathlib import Path

import pytest

from content_support import master
from event_support import listen
from harness import Fleet, until
from tree.support import set_clock

FILES = ("value", "styles", "runner", "wheel", "loop", "burst", "broken", "slow")


@pytest.fixture(scope="module")
def tree():
    with Fleet() as fleet:
        top = master(fleet, "top", reactor_worker_threads=2, reactor_worker_hwm=1)
        rules = [{f"{name}/*": [f"{top.folder}/react/{name}*.sls"]} for name in FILES]
        rules += [{"salt/minion/*/start": "salt://welcome.sls"}, {"runner/*": "salt://again.sls"}]
        top.write(
            "base/welcome.sls",
            "w:\n  local.test.echo:\n    - tgt: {{ data['id'] }}\n    - arg: [hi]\n",
        )
        top.restart(reactor=rules)
        lower = master(fleet, "lower", master(fleet, "upper", top))
        web = fleet.agent("web", lower)
        top.wait_for(web)
        yield fleet, top, lower, web


def reaction_to(top, name, text, data):
    """Fires an event for this reactor file, and returns what `test.arg` then got on web."""
    top.write(f"react/{name}.sls", text)
    with listen(top, "salt/job/*/ret/web") as listener:
        top.request("fire", tag=f"{name}/x", data=data)
        returned = listener.expect(fun="test.arg")["data"]["return"]
    return returned["args"], {k: v for k, v in returned["kwargs"].items() if k[:2] != "__"}


def wait_for_log(top, pattern):
    """The reactor's process writes to the log file alone."""
    until(lambda: re.search(pattern, (top.folder / "var/log/salt/master").read_text()), pattern)


HEAD = "r:\n  local.test.arg:\n    - tgt: web\n"


def test_an_agents_event_starts_a_job(tree):
    _, top, _, web = tree
    top.write(
        "react/value.sls",
        "{% if data['data']['version'] > 1 and data['id'].startswith('we') %}\n"
        "r:\n  local.test.arg:\n    - tgt: {{ data['id'] }}\n    - args:\n"
        "      - line: {{ tag }} {{ data['id'] | upper }} {{ data['data']['version'] + 1 }}\n"
        "{% endif %}\n",
    )
    with listen(top, "salt/job/*/ret/web") as listener:
        for version in 1, 2:
            web.run("salt-call", "event.send", "value/done", f"version={version}").check()
        returned = listener.expect(fun="test.arg")["data"]["return"]
    assert returned["kwargs"]["line"] == "value/done WEB 3"


def test_a_start_is_greeted_and_a_name_is_no_glob(tree):
    fleet, top, lower, _ = tree
    with listen(top, "salt/job/*") as listener:
        star = fleet.agent("*", lower)
        assert listener.expect("*/new", tgt=["*"])["data"]["minions"] == ["*"]
        listener.expect("*/ret/*", id="*", fun="test.echo")
    star.stop()


@pytest.mark.parametrize(
    ("kind", "name"),
    [
        ("list", "x,web"),
        ("list", "x web"),
        ("compound", "not x"),
        ("compound", "G@kernel:Linux"),
        ("pcre", "x|web"),
    ],
)
def test_a_name_is_no_pattern_of_any_type(tree, kind, name):
    _, top, *_ = tree
    echo = f"e:\n  local.test.echo:\n    - tgt: {{{{ data.id }}}}\n    - tgt_type: {kind}\n"
    before = top.submit("web", "test.ping")
    reaction_to(top, "value", echo + HEAD, {"id": name})
    jobs = top.request("jobs", after=before)
    assert [job["fun"] for job in jobs if job["arg"] != ["hi"]] == ["test.arg"]


def test_every_style_of_arguments(tree):
    _, top, *_ = tree
    old = (
        HEAD
        + "    - arg: [1, 'b={{ data.n }}', '{{ data.text }}']\n    - kwarg: {c: {{ data.n }}}\n"
    )
    data = {"n": 2, "text": "runas=root"}
    assert reaction_to(top, "styles", old, data) == ([1, "runas=root"], {"b": 2, "c": 2})
    listed = (
        "r:\n  cmd:\n    - test.arg\n    - tgt: [web]\n    - tgt_type: list\n    - args: {a: 1}\n"
    )
    assert reaction_to(top, "styles", listed, {}) == ([], {"a": 1})
    marked = HEAD + "    - arg:\n      - {{ data.map }}\n"
    assert reaction_to(top, "styles", marked, {"map": {"__kwarg__": True, "a": 1}}) == (
        [{"a": 1}],
        {},
    )


PRINTS = """\
{% macro line(key, value) -%}
{{ key }}: {{ value }}
{{ key }}_fixed: [1, 2]
{%- endmacro %}
{% set caught %}{{ data.v }}{% endset %}
{% load_yaml as loaded %}
inner: {{ data.v }}
{% endload %}
r:
  local.test.arg:
    - tgt: web
    - args:
        bare: {{ data.v }}
        json: {{ data.v | json }}
        yaml: {{ data.v | yaml }}
        block:
          {{ {'k': data.v} | yaml(False) | indent(10) }}
        flow: [{{ data.v }}, x]
        quoted: '{{ data.v }}'
        double: "{{ data.v }}"
        within: a {{ data.v }} b
        joined: {{ 'a ' ~ data.v }}
        quoted_json: '{{ data.v | json }}'
        {{ line('macro', data.v) | indent(8) }}
        caught: {{ caught }}
        same: {{ caught == data.v | string }}
        loaded: {{ loaded.inner }}
"""
PIECES = [
    "\n",
    "\n    - tgt: '*'",
    ": ",
    "- ",
    "'",
    '"',
    "\\",
    "#",
    "{{ 6*7 }}",
    "{% x %}",
    "[",
    "}",
]
PIECES += ["*a", "&a", "!!python/name:os", "---", "é", " ", "true", "007", "|", "%"]


def values():
    seeded = random.Random(7)
    texts = ["".join(seeded.choices(PIECES, k=seeded.randint(1, 6))) for _ in range(25)]
    return [
        "",
        "5",
        "null",
        "x\nevil:\n  local.cmd.run:\n    - tgt: '*'",
        5,
        None,
        [1, "a: b"],
        *texts,
    ]


def test_an_events_data_is_never_structure_nor_template(tree):
    _, top, *_ = tree
    for value in values():
        _, got = reaction_to(top, "value", PRINTS, {"v": value})
        text = str(value)
        assert json.loads(got.pop("quoted_json")) == value
        assert got == {
            **dict.fromkeys(("bare", "json", "yaml", "macro", "caught", "loaded"), value),
            "block": {"k": value},
            "flow": [value, "x"],
            "quoted": text,
            "double": text,
            "within": f"a {text} b",
            "joined": f"a {text}",
            "macro_fixed": [1, 2],
            "same": True,
        }


def test_runners_and_a_second_rule_for_one_glob(tree):
    _, top, *_ = tree
    top.write("react/runner.sls", "r:\n  runner.event.send:\n    - args:\n      - tag: echo/new\n")
    top.write(
        "base/again.sls",
        "r:\n  runner.event.send:\n    - tag: echo/old\n    - data: {{ data.inner | json }}\n",
    )
    with listen(top, "echo/*") as listener:
        top.request("fire", tag="runner/x", data={"inner": {"a": 1}})
        listener.expect("echo/new")
        listener.expect("echo/old", a=1)


def test_wheel_deletes_a_key(tree):
    fleet, top, _, web = tree
    top.write(
        "react/wheel.sls", "r:\n  wheel.key.delete:\n    - match: {{ data['data']['name'] }}\n"
    )
    old = fleet.agent("old", top)
    top.wait_for(old)
    old.stop()
    with listen(top, "salt/key") as listener:
        web.run("salt-call", "event.send", "wheel/retire", "name=old").check()
        listener.expect(id="old", act="delete")


@pytest.mark.parametrize(("match", "name"), [("{{ data.id }}", "x,y"), ("[{{ data.id }}]", "z,y")])
def test_a_name_is_no_pattern_of_keys(tree, match, name):
    _, top, *_ = tree
    top.write("react/wheel.sls", f"r:\n  wheel.key.delete:\n    - match: {match}\n")
    top.request("fire", tag="wheel/retire", data={"id": name})
    wait_for_log(top, f"'{name}' could match other keys")


def test_a_relay_reacts_with_a_file_from_the_top(tree):
    fleet, top, lower, _ = tree
    top.write("base/near.sls", "r:\n  local.test.echo:\n    - tgt: '*'\n    - arg: [{{ tag }}]\n")
    rack = fleet.master("rack", lower, reactor=[{"near/*": "salt://near.sls"}])
    top.wait_for(db := fleet.agent("db", rack))
    with listen(rack, "salt/job/*") as listener:
        db.run("salt-call", "event.send", "near/x").check()
        assert listener.expect("*/ret/db", fun="test.echo")["data"]["return"] == "near/x"
        assert listener.expect("*/new", fun="test.echo")["data"]["minions"] == ["db"]
    db.stop()
    rack.stop()


def test_an_event_that_takes_too_long_is_given_up(fleet):
    top = fleet.master("top", start=False)
    slow = top.write("slow.sls", "{% do salt['test.sleep'](36000) %}")
    quick = top.write("quick.sls", f"{{% do salt['file.touch']('{top.folder}/done') %}}")
    top.configure(reactor=[{"slow": str(slow)}, {"quick": str(quick)}])
    set_clock(top, 0, rate=60)
    top.start()
    top.request("fire", tag="slow")
    wait_for_log(top, "ended in the middle of an event")
    until(lambda: top.request("fire", tag="quick") or (top.folder / "done").exists())


def test_loops_are_stopped(tree):
    _, top, *_ = tree
    send = "  local.event.send:\n    - tgt: web\n    - arg: [{tag}]\n"
    top.write("react/loop.sls", "r:\n" + send.format(tag="loop/again"))
    with listen(top, "loop/*") as listener:
        top.request("fire", tag="loop/first")
        wait_for_log(top, "stopping a loop: 16 reactions in a row")
        top.write("react/loop.sls", "")
        top.request("fire", tag="loop/end")
        assert listener.tags_until("loop/end") == ["loop/first"] + ["loop/again"] * 16

    fire = "{% do salt['event.send']('burst/more') %}"
    top.write("react/burst.sls", fire * 5)
    top.request("fire", tag="burst/first")
    wait_for_log(top, "stopping a loop: this reaction keeps causing")
    assert reaction_to(top, "value", HEAD, {}) == ([], {})


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("{{ data.absent.key }}", r"broken.sls:1: .*absent"),
        ("r:\n  caller.test.ping: []\n", "r: a reaction is local, runner or wheel, not 'caller'"),
        ("r:\n  local.test.ping: []\n", "r: .*tgt"),
        ("r:\n  local.test.ping:\n    - {{ {'tgt': '*'} }}\n", "spelt out in the file"),
        ("r:\n  runner.no.such: []\n", "'no.such' is not available"),
        ("{% do salt['cmd.shell']('kill -9 $PPID') %}", "the reactor's process ended"),
    ],
)
def test_a_broken_file_is_logged_and_harms_no_other(tree, text, message):
    _, top, *_ = tree
    top.write("react/broken.sls", text)
    top.request("fire", tag="broken/x")
    assert reaction_to(top, "value", HEAD, {}) == ([], {})
    wait_for_log(top, message)


def test_waiting_runners_are_bounded_and_hold_up_no_job(tree):
    _, top, *_ = tree
    wait = "r:\n  runner.state.event:\n    - args: {tagmatch: release, count: 1, quiet: true}\n"
    top.write("react/slow.sls", wait)
    top.request("fire", events=[{"tag": "slow/x"}] * 4)
    wait_for_log(top, "too many runners are waiting")
    assert reaction_to(top, "value", HEAD, {}) == ([], {})
    children = f"/proc/{top.pid}/task/{top.pid}/children"

    def all_released():
        top.request("fire", tag="release")
        pids = Path(children).read_text().split()
        with contextlib.suppress(OSError):
            return not any(Path(f"/proc/{pid}/task/{pid}/children").read_text() for pid in pids)
        return False

    until(all_released)
