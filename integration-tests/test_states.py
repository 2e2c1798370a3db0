"""Compiling and running state trees, through `salt-call --local`."""

import json
import subprocess
import textwrap

import pytest

from harness import until


class Tree:
    def __init__(self, node):
        self.node = node
        self.out = node.folder / "out"
        self.out.mkdir()
        node.configure(
            file_roots={env: [node.folder / env] for env in ("base", "dev")},
            pillar_roots={"base": [node.folder / "pillar"]},
        )

    def put(self, path, text, env="base"):
        text = textwrap.dedent(text).lstrip("\n").replace("OUT", str(self.out))
        return self.node.write(f"{env}/{path}", text)

    def results(self, *args):
        """Each state's result by its ID, in the order of the run."""
        states = self.node.salt_call(*args).json["local"]
        assert isinstance(states, dict), states
        ordered = sorted(states.values(), key=lambda state: state["__run_num__"])
        return {state["__id__"]: state for state in ordered}

    def apply(self, text, *args):
        self.put("s.sls", text)
        return self.results("state.apply", "s", *args)

    def summary(self, text, *args):
        """The IDs in order, with ! for a failure, ? if pending, and + for changes."""
        marks = {True: "", False: "!", None: "?"}
        return " ".join(
            f"{name}{marks[state['result']]}{'+' if state['changes'] else ''}"
            for name, state in self.apply(text, *args).items()
        )

    def problems(self, *args):
        result = self.node.salt_call("--retcode-passthrough", *args)
        assert result.code == 1
        assert isinstance(result.json["local"], list)
        return "\n".join(result.json["local"])


@pytest.fixture
def tree(local):
    return Tree(local)


CAUSES = """
changed: test.succeed_with_changes
steady: test.nop
broken: test.fail_without_changes
"""


def call(command, **more):
    """A state that runs a command, as one line of YAML."""
    arguments = [{"cmd.shell": [command]}, *({key: value} for key, value in more.items())]
    return json.dumps({"module.run": arguments})


# Compiling


def test_includes_run_first_and_once(tree):
    tree.put("app/init.sls", "include: [.conf, 'lib.*', {dev: tools}]\napp: test.nop")
    tree.put("app/conf.sls", "include: [..lib.b, app]\nconf: test.nop")
    tree.put("lib/a.sls", "a: test.nop")
    tree.put("lib/b/init.sls", "b: test.nop")
    tree.put("tools.sls", "tools-{{ saltenv }}: test.nop", env="dev")
    assert list(tree.results("state.apply", "app")) == ["b", "conf", "a", "tools-dev", "app"]


def test_order_and_names(tree):
    tree.put(
        "s.sls",
        """
        last: {test.nop: [order: last]}
        many: {test.nop: [names: [z, {y: [order: 3]}, x, z]]}
        nearly: {test.nop: [order: -1]}
        two: {test.nop: [order: 2]}
        first: {test.nop: [order: first]}
        """,
    )
    low = tree.node.call("state.show_low_sls", "s")
    assert [chunk["name"] for chunk in low] == ["first", "two", "y", "z", "x", "nearly", "last"]


def test_extend_exclude_and_use(tree):
    tree.put("extra.sls", "extra: {test.nop: [require_in: [test: web]]}")
    tree.put(
        "core.sls",
        """
        a: test.nop
        b: test.nop
        gone: test.nop
        web: {test.nop: [port: 1, user: www, require: [a]]}
        """,
    )
    tree.put(
        "top.sls",
        """
        base: {'*': [site]}
        """,
    )
    tree.put(
        "site.sls",
        """
        include: [core, extra]
        extend: {web: {test.succeed_with_changes: [port: 2, require: [b]]}}
        exclude: [id: gone, sls: extra]
        copy: {test.nop: [user: me, use: [test: web]]}
        """,
    )
    low = {chunk["__id__"]: chunk for chunk in tree.node.call("state.show_lowstate")}
    assert list(low) == ["a", "b", "web", "copy"]
    assert (low["web"]["fun"], low["web"]["require"]) == ("succeed_with_changes", ["a", "b"])
    assert (low["copy"]["port"], low["copy"]["user"]) == (2, "me")
    assert "require" not in low["copy"]
    assert list(tree.results("state.sls_id", "web", "site")) == ["a", "b", "web"]
    assert tree.node.call("state.show_states") == ["core", "site"]


def test_top_file_matchers_and_environments(tree):
    tree.node.configure(grains={"roles": ["web"]}, nodegroups={"mine": "L@solo"})
    tree.put("top.sls", "base: {'*': [p]}", env="pillar")
    tree.put("p.sls", "tier: gold", env="pillar")
    tree.put(
        "top.sls",
        """
        base:
          's*': [glob]
          'db*': [wrong]
          'roles:web': [match: grain, grain]
          'I@tier:gold and not E@db': [compound]
          mine: [match: nodegroup, group]
          'and and': [malformed]
        """,
    )
    tree.put("top.sls", "dev: {'*': [tools]}\nbase: {'*': [intruder]}", env="dev")
    base = ["glob", "grain", "compound", "group"]
    assert tree.node.call("state.show_top") == {"base": base, "dev": ["tools"]}
    assert tree.node.call("state.show_top", "saltenv=dev") == {"dev": ["tools"]}
    tree.node.configure(top_file_merging_strategy="merge_all")
    assert tree.node.call("state.show_top")["base"] == [*base, "intruder"]


def test_a_highstate_without_states_fails(tree):
    result = tree.node.salt_call("state.apply")
    assert result.code == 1
    assert list(result.json["local"]) == ["no_|-states_|-states_|-None"]


@pytest.mark.parametrize(
    ("text", "name"),
    [
        ("#!yaml\n'{{ a }}': test.nop", "{{ a }}"),
        ('#!jinja | json\n{"n{{ 1 + 1 }}": "test.nop"}', "n2"),
        ("\ufeff#!yaml\r\n'{{ é': test.nop\r\n", "{{ é"),
        ("{{ sls }}-{{ tplfile }}-{{ tpldir }}-{{ opts.id }}: test.nop", "s-s.sls-.-solo"),
    ],
)
def test_renderers(tree, text, name):
    assert list(tree.apply(text)) == [name]


@pytest.mark.parametrize(
    ("text", "words"),
    [
        ("a: test.nop\nb: {{ port }}", ["s.sls:2", "port"]),
        ("a: test.nop\n{{ 'b: c: d' }}", ["s.sls:2", "as rendered", "b: c: d"]),
        ("#!mako\n", ["mako"]),
        ("- a", ["s.sls", "a list"]),
        ("include: [lost]", ["s.sls", "lost"]),
        ("include: [...up]", ["above the top"]),
        ("include: [other]\nshared: test.nop", ["shared", "base:s", "base:other"]),
        ("extend: {ghost: {test.nop: []}}", ["ghost"]),
        ("a:\n  test.nop:", ["line 2", "colon"]),
        ("a: {test.nop: [name x]}", ["name x"]),
        ("a: {test: [name: x]}", ["no function"]),
        ("80: test.nop", ["quotes"]),
        ("a: {test.nop: [], test.succeed_with_changes: []}", ["only one test state"]),
        ("a: {test.nop: [require: b]}", ["must be a list"]),
        ("a: {test.nop: [require: [test.nop: b]]}", ["write 'test'"]),
        ("a: {test.nop: [watch_in: [test: ghost]]}", ["watch_in", "ghost"]),
        (
            "a: {test.nop: [require: [b]]}\nb: {test.nop: [watch: [c]]}\n"
            "c: {test.nop: [onchanges: [a]]}",
            ["test: a (s) -> test: b (s) -> test: c (s) -> test: a"],
        ),
    ],
)
def test_a_bad_tree_names_its_fault(tree, text, words):
    tree.put("other.sls", "shared: test.nop")
    tree.put("s.sls", text)
    problems = tree.problems("state.apply", "s")
    assert all(word in problems for word in words), problems


# Running


@pytest.mark.parametrize(
    ("requisite", "targets", "outcome"),
    [
        ("require", "steady, changed", "x+"),
        ("require", "steady, broken", "x!"),
        ("require", "ghost", "x!"),
        ("require", "test: 'bro*'", "x!"),
        ("require_any", "steady, broken", "x+"),
        ("require_any", "broken", "x!"),
        ("onchanges", "steady", "x"),
        ("onchanges", "steady, changed", "x+"),
        ("onchanges", "broken, changed", "x!"),
        ("onchanges_any", "broken, changed", "x+"),
        ("onfail", "steady", "x"),
        ("onfail", "steady, broken", "x+"),
        ("onfail_any", "steady, broken", "x+"),
        ("onfail_all", "steady, broken", "x"),
        ("onfail_all", "broken", "x+"),
    ],
)
def test_requisites(tree, requisite, targets, outcome):
    text = f"x: {{test.succeed_with_changes: [{requisite}: [{targets}]]}}{CAUSES}"
    assert outcome in tree.summary(text).split()


def test_reversed_requisites_reach_ids_names_globs_and_files(tree):
    tree.put("lib.sls", "in-lib: test.nop")
    text = """
        include: [lib]
        by-id: test.nop
        by-name: {test.nop: [name: /x]}
        by-glob: test.nop
        free: test.nop
        gate:
          test.fail_without_changes:
            - require_in: [by-id, test: /x, test: '*-glob', sls: lib]
        """
    assert tree.summary(text) == "gate! in-lib! by-id! by-name! by-glob! free"


def test_watch_reacts_in_place_and_listen_at_the_end(tree):
    text = f"""{CAUSES}
listener: {{test.nop: [listen: [changed, test: changed]]}}
woken: {{test.nop: [watch: [steady, changed]]}}
asleep: {{test.nop: [watch: [steady], listen: [steady]]}}
guarded: {{test.nop: [watch: [changed], unless: 'true']}}
"""
    wanted = "changed+ steady broken! listener woken+ asleep guarded listener_listener+"
    assert tree.summary(text) == wanted
    assert tree.apply(text)["woken"]["changes"] == {"Requisites with changes": ["test: changed"]}


def test_prereq_runs_only_ahead_of_a_change(tree):
    text = """
        tier: {grains.present: [value: gold]}
        drain: {test.succeed_with_changes: [prereq: [tier]]}
        """
    assert tree.summary(text) == "drain+ tier+"
    assert tree.summary(text) == "drain tier"


def test_a_dry_run_changes_nothing_and_fails_nothing(tree):
    text = f"""
touch: {call("touch OUT/ran")}
tier: {{grains.present: [value: gold]}}
rescue: {{test.succeed_with_changes: [onfail: [tier]]}}
follow: {{test.succeed_with_changes: [onchanges: [tier]]}}
"""
    assert tree.summary(text, "test=True") == "touch? tier?+ rescue follow?+"
    tree.node.configure(test=True)
    assert tree.summary(text) == "touch? tier?+ rescue follow?+"
    assert not list(tree.out.iterdir())
    assert tree.summary(text, "test=False") == "touch+ tier+ rescue follow+"


def test_a_mistyped_option_runs_nothing(tree):
    tree.put("s.sls", f"touch: {call('touch OUT/ran')}")
    assert "tset" in tree.node.salt_call("state.apply", "s", "tset=True").stderr
    assert not list(tree.out.iterdir())


@pytest.mark.parametrize(
    ("guard", "outcome"),
    [
        ("unless: 'true'", "x"),
        ("unless: ['true', 'false']", "x+"),
        ("onlyif: ['true', 'false']", "x"),
        ("onlyif: echo a | grep -q a", "x+"),
        ("onlyif: False", "x"),
        ("onlyif: [{fun: test.echo, args: ['']}]", "x"),
        ("onlyif: [{fun: test.arg, a: 1, get_return: 'kwargs:a'}]", "x+"),
        ("onlyif: [fun: no.such]", "x!"),
        ("unless: test -d out, cwd: OUT/..", "x"),
        ("creates: [OUT, /]", "x"),
        ("creates: [OUT, OUT/none]", "x+"),
        ("check_cmd: ['true', 'false']", "x!+"),
    ],
)
def test_guards(tree, guard, outcome):
    assert tree.summary(f"x: {{test.succeed_with_changes: [{guard}]}}") == outcome


def test_retry_and_umask(tree):
    flaky = "echo >> OUT/tries; test $(wc -l < OUT/tries) = 3"
    state = call("true", check_cmd=flaky, retry={"attempts": 5, "interval": 0})
    results = tree.apply(f"flaky: {state}\nmasked: {call('umask', umask='027')}")
    assert results["flaky"]["result"]
    assert results["flaky"]["comment"].count("Attempt") == 2
    assert results["masked"]["changes"] == {"cmd.shell": "0027"}


def test_failhard(tree):
    text = """
        a: test.fail_without_changes
        b: {test.fail_without_changes: [failhard: True]}
        c: test.nop
        """
    assert tree.summary(text) == "a! b!"
    assert tree.summary(text, "failhard=True") == "a!"


def test_a_grain_disables_states(tree):
    tree.node.configure(grains={"state_runs_disabled": ["test.succeed*", "off", "highstate"]})
    assert tree.summary(CAUSES) == "changed! steady broken!"
    assert "disabled" in tree.problems("state.apply", "s,off")
    assert "disabled" in tree.problems("state.apply")


@pytest.mark.parametrize("ending", ["\n", "\r\n", "\r"])
def test_any_line_ending_gives_the_same_text(tree, ending):
    tree.put(
        "s.sls", ending.join(["a:", " test.nop:", " - comment: |", "     {{ 1 }}", "     2", ""])
    )
    assert tree.results("state.apply", "s")["a"]["comment"] == "1\n2\n"


def test_exit_codes(tree):
    def code(text):
        tree.put("s.sls", text)
        return tree.node.salt_call("--retcode-passthrough", "state.apply", "s").code

    assert code("a: test.nop") == 0
    assert code("a: test.fail_without_changes") == 2
    assert code("a: test.fail_without_changes\nb: {test.nop: [onfail: [a], onfail_stop: no]}") == 0


def test_unknown_states_fail_and_unknown_arguments_warn(tree):
    results = tree.apply("a: test.nopp\nb: {test.show_notification: [text: hi, txet: 1]}")
    assert results["a"]["result"] is False
    assert "'test.nop'" in results["a"]["comment"]
    assert results["b"]["result"] is True
    assert "'text'" in results["b"]["warnings"][0]


def test_slots_are_filled_when_their_turn_comes(tree):
    text = """
        tier: {grains.present: [value: {name: gold}]}
        show:
          test.show_notification:
            - text: __slot__:salt:grains.get('tier', default=none).name ~ en
        """
    assert tree.apply(text)["show"]["comment"] == "golden"


def test_module_run_in_both_styles(tree):
    results = tree.apply("""
        dotted: {module.run: [test.echo: [text: a], 'test.echo:again': [b]]}
        named: {module.run: [name: test.arg, args: [1], kwargs: {k: 2}]}
        woken: {module.wait: [name: test.ping, watch: [named]]}
        asleep: {module.wait: [name: test.ping]}
        failing: {module.run: [test.false: []]}
        """)
    assert results["dotted"]["changes"] == {"test.echo": "a", "test.echo:again": "b"}
    assert results["named"]["changes"] == {"ret": {"args": [1], "kwargs": {"k": 2}}}
    assert (results["woken"]["changes"], results["asleep"]["changes"]) == ({"ret": True}, {})
    assert results["failing"]["result"] is False


@pytest.mark.parametrize(
    ("state", "after"),
    [
        ("present: [value: [3], force: True]", [3]),
        ("list_present: [value: [2, 3]]", [1, 2, 3]),
        ("list_absent: [value: 1]", [2]),
        ("append: [value: 3]", [1, 2, 3]),
        ("absent: [force: True]", None),
        ("absent: [force: True, destructive: True]", ""),
    ],
)
def test_grains_states_converge(tree, state, after):
    tree.node.write("grains", "a: {b: [1, 2]}")
    text = f"'a:b': {{grains.{state}}}"
    assert tree.summary(text, "test=True") == "a:b?+"
    assert tree.node.call("grains.get", "a:b") == [1, 2]
    assert tree.summary(text) == "a:b+"
    assert tree.summary(text) == "a:b"
    assert tree.node.call("grains.get", "a:b") == after


def test_one_run_at_a_time(tree):
    tree.put("slow.sls", f"wait: {call('until test -e OUT/go; do sleep 0.01; done')}")
    tree.put("s.sls", "after: {test.succeed_with_changes: [onlyif: test -e OUT/go]}")

    def start(*args):
        argv = tree.node.argv("salt-call", "--out=json", "state.apply", *args)
        return subprocess.Popen(argv, stdout=subprocess.PIPE, text=True)

    with start("slow") as slow:
        try:
            until(lambda: tree.node.call("state.running"), "the first run to start")
            assert f"PID {slow.pid}" in tree.problems("state.apply", "s")
            queued = start("s", "queue=True")
            assert tree.summary("a: test.nop", "concurrent=True") == "a"
        finally:
            (tree.out / "go").touch()
        slow.communicate()
    assert '"result": true' in queued.communicate()[0]
    assert tree.node.call("state.running") == []


def test_a_run_may_start_another(tree):
    tree.put("inner.sls", "inner: test.succeed_with_changes")
    assert tree.summary("outer: {module.run: [state.apply: [inner]]}") == "outer+"


def test_twenty_thousand_states_in_a_chain(tree):
    text = """
        {% for n in range(20000) %}
        s{{ n }}: {test.nop: [require: [test: s{{ n + 1 }}]]}
        {% endfor %}
        s20000: test.nop
        """
    assert list(tree.apply(text)) == [f"s{n}" for n in range(20000, -1, -1)]


def test_single_high_and_low(tree):
    assert tree.results("state.single", "test.nop", "x", "comment=hi")["x"]["comment"] == "hi"
    assert list(tree.results("state.high", '{"a": {"test": ["nop"]}}')) == ["a"]
    assert tree.node.call("state.low", "{state: test, fun: nop, name: x}")["result"] is True
    assert "test.nope" in tree.problems("state.single", "test.nope", "x")


def test_states_describe_themselves(local):
    assert {"grains", "module", "test"} <= set(local.call("sys.list_state_modules"))
    assert "test.nop" in local.call("sys.list_state_functions", "test")
    assert "value:" in local.call("sys.state_doc", "grains.present")["grains.present"]


def test_commands_may_be_templates(local):
    assert local.call("cmd.run", "echo {{ grains.id }}", "template=jinja") == "solo"


# The report

REPORT = """\
local:
----------
          ID: changed
    Function: test.succeed_with_changes
      Result: True
     Comment: Success!
     Changes:
              ----------
              testing:
                  ----------
                  new:
                      Something pretended to change
                  old:
                      Unchanged
  Name: steady - Function: test.nop - Result: Clean
----------
          ID: broken
    Function: test.fail_without_changes
        Name: other
      Result: False
     Comment: two
              \\x1b[2Jlines
     Changes:

Summary for local
------------
Succeeded: 2 (changed=1)
Failed:    1
------------
Total states run:     3
"""


def test_the_report(tree):
    broken = r'{test.fail_without_changes: [name: other, comment: "two\n\e[2Jlines"]}'
    tree.put("s.sls", CAUSES.replace("test.fail_without_changes", broken))
    tree.node.configure(state_output_profile=False)

    def report(*args):
        lines = tree.node.run("salt-call", "state.apply", "s", *args).stdout.splitlines()
        return "".join(f"{line.rstrip()}\n" for line in lines)

    assert report("--state-output=changes") == REPORT
    assert "Name: broken - Function" in report("--state-output=terse_id")
    assert "steady" in report()
    assert "steady" not in report("--state-verbose=False")


def test_a_template_outside_the_roots(tree):
    tree.put("lib.sls", "included: test.nop")
    text = "include: [lib]\n{% for id in 'ba' %}\n{{ id }}: test.nop\n{% endfor %}"
    path = tree.node.write("elsewhere/loose.sls", text)
    for name in (path, path.with_suffix("")):
        assert list(tree.results("state.template", str(name))) == ["included", "b", "a"]
    assert list(tree.results("state.template_str", text)) == ["included", "b", "a"]
    assert "gone.sls" in tree.problems("state.template", str(tree.out / "gone"))
    assert "'typo'" in tree.problems("state.template_str", "a{{ typo }}")


def test_a_function_that_fails_in_a_template_is_named_once(tree):
    tree.put("s.sls", "{{ salt.file.read('OUT/gone') }}")
    assert tree.problems("state.apply", "s").splitlines()[0].count("file.read") == 1
