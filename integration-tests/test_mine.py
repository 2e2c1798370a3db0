"""The mine, which gives one answer anywhere in a tree."""

import pytest

from content_support import give_pillar, give_state, master, output
from harness import Fleet, until


def build(fleet):
    """web is two tiers of relays down, and db is in another branch."""
    top = master(fleet, "top", nodegroups={"backends": "w*"})
    upper = master(fleet, "upper", top)
    lower = master(fleet, "lower", upper)
    functions = {"port": {"mine_function": "grains.get", "key": "port"}, "test.echo": ["hi"]}
    web = fleet.agent("web", lower, grains={"port": 80, "role": "front"}, mine_functions=functions)
    db = fleet.agent("db", master(fleet, "side", top), grains={"role": "back"})
    fleet.ready(top)
    until(lambda: top.runner("mine.get", "web", "port"), "the mine of a new agent")
    return top, upper, lower, web, db


@pytest.fixture(scope="module")
def tree():
    with Fleet() as fleet:
        yield build(fleet)


def call(agent, *args):
    return agent.run("salt-call", "--out=json", *args).check().json["local"]


def test_the_answer_is_the_same_anywhere(tree):
    top, upper, lower, web, db = tree
    assert call(db, "mine.send", "name", "mine_function=test.echo", "text=café") is True
    assert call(web, "mine.send", "name", "w", "mine_function=test.echo") is True
    both = {"db": "café", "web": "w"}
    assert top.returns("*", "mine.get", "*", "name") == {"db": both, "web": both}
    assert [node.runner("mine.get", "*", "name") for node in (top, upper, lower)] == [both] * 3
    assert call(web, "mine.get", "*", "name", "exclude_minion=True") == {"db": "café"}


@pytest.mark.parametrize(
    ("tgt", "tgt_type"),
    [
        ("web", "glob"),
        ("db,web,zed", "list"),
        ("role:front", "grain"),
        ("G@role:f* and not db", "compound"),
        ("backends", "nodegroup"),
    ],
)
def test_targets(tree, tgt, tgt_type):
    assert call(tree[4], "mine.get", tgt, "port", tgt_type) == {"web": 80}


def test_several_entries_none_and_a_pillar_target(tree):
    *_, web, db = tree
    expected = {"port": {"web": 80}, "test.echo": {"web": "hi"}}
    assert call(db, "mine.get", "*", "port,test.echo,absent") == expected
    assert call(db, "mine.get", "db", "port") == {}
    assert (
        "no target that uses pillar"
        in db.run("salt-call", "mine.get", "a:1", "port", "pillar").text
    )
    assert call(web, "mine.valid")["port"] == {"grains.get": [{"key": "port"}]}


def test_allow_tgt(tree):
    top, _, lower, web, db = tree
    secret = "secret", "mine_function=test.echo", "text=s"
    call(web, "mine.send", *secret, "allow_tgt=role:back", "allow_tgt_type=grain")
    assert top.returns("*", "mine.get", "*", "secret") == {"db": {"web": "s"}, "web": {}}
    assert lower.runner("mine.get", "*", "secret") == top.runner("mine.get", "*", "secret") == {}
    for rule in ("allow_tgt=[]", "allow_tgt_type=list"), ("allow_tgt=(", "allow_tgt_type=pcre"):
        call(web, "mine.send", *secret, *rule)
        assert call(db, "mine.get", "*", "secret") == {}


def test_templates_and_pillar_read_it_and_pillar_configures_it(tree):
    top, *_, db = tree
    give_pillar(
        top,
        "ports: {{ salt['mine.get']('web', 'port') | json }}\n"
        "again: {{ salt.saltutil.runner('mine.get', tgt='*', fun='port').web }}\n"
        "mine_functions:\n  role:\n    - mine_function: grains.get\n    - role\n",
    )
    give_state(
        top,
        db,
        "{{ pillar.ports.web + pillar.again }} {{ salt['mine.get']('*', 'role') | dictsort }}",
    )
    assert top.returns("*", "mine.update") == {"db": True, "web": True}
    top.returns("db", "state.apply")
    assert output(db) == "160 [('db', 'back'), ('web', 'front')]"


def test_an_answer_larger_than_a_message_and_the_limit(tree):
    top, *_, db = tree
    large = "mine_function=cmd.shell", "cmd=head -c 480000 /dev/zero | tr '\\0' x"
    top.returns("*", "mine.send", "large", *large)
    assert call(db, "mine.get", "*", "large") == dict.fromkeys(("db", "web"), "x" * 480_000)
    assert "512 KiB" in db.run("salt-call", "mine.send", "second", *large).text
    top.returns("*", "mine.delete", "large")
    assert call(db, "mine.get", "*", "large") == {}


def test_it_survives_restarts_and_goes_with_its_key(fleet):
    top, _, lower, web, db = build(fleet)
    call(db, "mine.send", "test.echo", "kept")
    web.stop()
    top.kill()
    top.start()
    top.wait_for(db)
    assert call(db, "mine.get", "*", "test.echo") == {"db": "kept", "web": "hi"}

    top.stop()
    for path in top.folder.glob("var/cache/salt/master/mangrove-mine.db*"):
        path.unlink()
    top.start()
    web.start()
    until(lambda: len(top.runner("mine.get", "*", "test.echo")) == 2, "agents to send it again")
    call(db, "mine.flush")
    assert top.runner("mine.get", "*", "test.echo") == {"web": "hi"}

    web.stop()
    lower.run("salt-key", "-y", "-d", "web").check()
    top.wait_for(fleet.agent("web", lower))
    assert top.runner("mine.get", "*", "test.echo") == {}


def test_mine_interval(fleet):
    top = master(fleet, "top")
    source = top.write("source", "one")
    functions = {"file.read": [str(source)]}
    lower = master(fleet, "lower", master(fleet, "upper", top))
    fleet.agent("web", lower, mine_functions=functions, mine_interval=0.02)
    for text in "one", "two":
        source.write_text(text)
        until(lambda text=text: top.runner("mine.get", "*", "file.read") == {"web": text})


def test_pillar_alone_sets_it_going_and_a_pillar_that_needs_it_is_no_deadlock(fleet):
    top = master(fleet, "top")
    give_pillar(
        top,
        "first: {{ salt['mine.get']('db', 'test.ping')['db'] }}\n"
        "mine_functions:\n  test.true: []\n",
    )
    fleet.agent("db", top, mine_functions={"test.ping": []})
    until(lambda: top.runner("mine.get", "db", "test.ping"))
    fleet.agent("web", top)
    until(lambda: top.runner("mine.get", "web", "test.true") == {"web": True})


def test_masterless(local):
    assert local.call("mine.send", "test.echo", "own") is True
    assert local.call("mine.get", "*", "test.echo") == {"solo": "own"}
    assert local.call("mine.get", "other", "test.echo") == {}
