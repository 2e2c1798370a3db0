"""mangrove check. The names that stand for what is missing are none that Salt has either."""

import random
import textwrap
from pathlib import Path

import pytest

from harness.programs import BIN, run


class Site:
    def __init__(self, folder):
        self.folder = folder
        for name in ("etc", "salt", "pillar"):
            (folder / name).mkdir()

    def write(self, name, text):
        path = self.folder / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(text if isinstance(text, bytes) else textwrap.dedent(text).encode())

    def run(self, *words):
        return run(BIN / "mangrove", "check", "-c", self.folder / "etc", *words)

    def check(self, *words):
        """For each section that has any, its findings as {"kind name": ["file:line"]}."""
        result = self.run("--out=json", *words)
        assert result.code == bool(result.json["missing"]), result
        found = {}
        for section in ("missing", "undecided", "other_systems", "ignored"):
            for finding in result.json[section]:
                name = f"{finding['kind']} {finding['name']}"
                found.setdefault(section, {}).setdefault(name, []).extend(
                    f"{Path(place['file']).name}:{place['line']}" for place in finding["places"]
                )
        return found

    def check_roots(self):
        return self.check(self.folder / "salt", "--pillar", self.folder / "pillar")

    def check_sls(self, text):
        self.write("salt/a.sls", text)
        return self.check_roots()


@pytest.fixture
def site(tmp_path):
    return Site(tmp_path)


def test_a_sound_tree_passes_and_nothing_of_it_runs(site, tmp_path):
    site.write("salt/top.sls", "base:\n  web:\n    - a\n")
    site.write("salt/_modules/own.py", f"open('{tmp_path}/ran', 'w')\ndef f():\n    pass\n")
    text = f"""\
        {{% set out = salt['cmd.run']('touch {tmp_path}/ran') ~ salt.own.f() %}}
        include:
          - .other
        a:
          cmd.run:
            - name: |
                touch {tmp_path}/ran
                nosuch.state:
            - require:
              - file: b
            - retry: True
            - order: last
          pkg:
          - installed
          - unless: x
          - cwd: {{{{ out }}}}
        """
    assert site.check_sls(text) == {}
    assert not (tmp_path / "ran").exists()


SHAPES = """\
    a:
      no.dotted:
        - name: x
    b: no.short
    c:
      nolong:
        - name: x
        - form
    d: {no.flow: [name: x]}
    extend:
      e:
        'no.extended': []
    """


@pytest.mark.parametrize("tail", ["", "{% set x = 1 %}"])
@pytest.mark.parametrize("saved", [("", "\n"), ("\ufeff", "\r\n")])
def test_every_way_to_declare_a_state(site, tail, saved):
    text = saved[0] + (textwrap.dedent(SHAPES) + tail).replace("\n", saved[1])
    assert site.check_sls(text.encode())["missing"] == {
        "state no.dotted": ["a.sls:2"],
        "state no.short": ["a.sls:4"],
        "state nolong.form": ["a.sls:8"],
        "state no.flow": ["a.sls:9"],
        "state no.extended": ["a.sls:12"],
    }


def test_branches_loops_macros_and_includes_keep_their_lines(site):
    site.write("salt/part.txt", "\ni:\n  no.included: []\n")
    text = """\
        {#- A comment
            of two lines. #}
        {%- macro make(id) %}
        {{ id }}:
          no.in_macro: []
        {%- endmacro %}
        {%- for n in pillar.names %}
        a{{ n }}:
          {%- if n %}
          no.first:
          {#- Another
          #}
          {%- elif n == 2 %}
          no.second:
          {%- else %}
          file.managed:
          {%- endif %}
            - attrs: i
        {%- endfor %}
        {% include './part.txt' %}
        """
    assert site.check_sls(text) == {
        "missing": {
            "state no.in_macro": ["a.sls:5"],
            "state no.first": ["a.sls:10"],
            "state no.second": ["a.sls:14"],
            "argument file.managed: attrs": ["a.sls:18"],
            "state no.included": ["part.txt:3"],
        }
    }


def test_an_argument_before_a_branch_stays_with_its_state(site):
    text = """\
        a:
          pkg.installed:
            - fromrepo: x
          {%- if grains.os == 'MacOS' %}
          service.running: []
          {%- else %}
          service.dead: []
          {%- endif %}
        """
    assert site.check_sls(text) == {}


def test_computed_names_are_followed_as_far_as_constants_go(site):
    text = """\
        {% set how = 'running' if pillar.up else 'gone' %}
        a:
          service.{{ how }}: []
          pkg.{% if pillar.up %}latest{% else %}oldest{% endif %}: []
          file.{{ pillar.how }}: []
          nosuch.{{ pillar.how }}: []
          cmd.run:
            {{ pillar.arguments | yaml }}
        {% do salt['test.' ~ how]() or salt[pillar.fun]() %}
        """
    assert site.check_sls(text) == {
        "missing": {
            "state service.gone": ["a.sls:3"],
            "state pkg.oldest": ["a.sls:4"],
            "state nosuch.{{ }}": ["a.sls:6"],
            "function test.running": ["a.sls:9"],
            "function test.gone": ["a.sls:9"],
        },
        "undecided": {
            "state file.{{ }}": ["a.sls:5"],
            "argument cmd.run: {{ }}": ["a.sls:8"],
            "function {{ }}": ["a.sls:9"],
        },
    }


@pytest.mark.parametrize(
    ("condition", "taken"),
    [
        (">= [2015, 8]", "yes"),
        ("< [3006]", "no"),
        ("<= [3006, 0]", "yes"),
        ("> [3006, 0, 0]", "no"),
    ],
)
def test_branches_for_other_releases_of_salt_do_not_count(site, condition, taken):
    text = f"a:\n{{% if grains['saltversioninfo'] {condition} %}}\n  x.yes: []\n"
    text += "{% else %}\n  x.no: []\n{% endif %}"
    assert list(site.check_sls(text)["missing"]) == [f"state x.{taken}"]


def test_what_jinja_uses(site):
    text = """\
        a: {{ salt['no.item']() }} {{ salt.no.attribute() }}
        b: {{ x | nofilter | map('nomapped') | selectattr('a', 'noselect') | join(nokey=1) }}
        c: {{ x is notest }} {{ x.nomethod() }} {{ x.split() }}
        d: {{ salt['test.echo']('a', 'b') }} {{ salt['test.echo'](nokey=1) }}
        {% if 'no.probed' in salt %}{{ salt['no.probed']() }}{% endif %}
        """
    site.write("pillar/p.sls", text)
    site.write("salt/map.jinja", "{% from 'x' import salt %}{{ salt.master.config }}")
    assert site.check_roots() == {
        "missing": {
            "function no.item": ["p.sls:1"],
            "function no.attribute": ["p.sls:1"],
            "filter nofilter": ["p.sls:2"],
            "filter nomapped": ["p.sls:2"],
            "test noselect": ["p.sls:2"],
            "argument join: nokey": ["p.sls:2"],
            "test notest": ["p.sls:3"],
            "argument test.echo: number 2 by position": ["p.sls:4"],
            "argument test.echo: nokey": ["p.sls:4"],
        },
        "undecided": {"method nomethod": ["p.sls:3"], "function no.probed": ["p.sls:5"]},
    }


def test_arguments_and_the_functions_that_states_call(site):
    text = """\
        a:
          file.managed:
            - attrs: False
            - selinux: {{ pillar.context }}
            - template: noengine
            - user: __slot__:salt:no.slot(x)
            - unless:
              - fun: no.guard
          cmd.run:
            - names:
              - one:
                - nokey: 1
          module.run:
            - no.dotted:
            - test.echo:
              - nokey: 1
          chocolatey.installed: []
        b:
          module.wait:
            - name: no.named
        no.id: module.run
        """
    assert site.check_sls(text) == {
        "missing": {
            "renderer noengine": ["a.sls:5"],
            "function no.slot": ["a.sls:6"],
            "function no.guard": ["a.sls:8"],
            "function no.dotted": ["a.sls:14"],
            "argument test.echo: nokey": ["a.sls:15"],
            "function no.named": ["a.sls:20"],
            "function no.id": ["a.sls:21"],
        },
        "undecided": {"argument file.managed: selinux": ["a.sls:4"]},
        "ignored": {"argument cmd.run: nokey": ["a.sls:12"]},
        "other_systems": {"state chocolatey.installed": ["a.sls:17"]},
    }


def test_a_file_is_surely_a_template_once_something_names_it(site):
    for name in ("w/named.conf", "w/d/.inner", "w/loose.conf", "README.md"):
        site.write(f"salt/{name}", "{{ x | nofilter }}")
    site.write("salt/w/called.conf", "{{ salt['no.fun']() }}")
    site.write("salt/w/go.tmpl", "{{ .Values.x }}")
    site.write("salt/w/image", b"\0{{ x | nofilter }}")
    text = """\
        a:
          file.managed: [template: jinja, source: 'salt://{{ slspath }}/named.conf']
        b:
          file.recurse: [template: jinja, source: salt://w/d]
        """
    site.write("salt/w/init.sls", text)
    assert site.check_roots() == {
        "missing": {
            "filter nofilter": [".inner:1", "named.conf:1"],
            "function no.fun": ["called.conf:1"],
        },
        "undecided": {"filter nofilter": ["loose.conf:1"]},
    }


def test_custom_modules_are_known_by_their_source(site):
    module = """\
        __virtualname__ = "shop"
        __func_alias__ = {"list_": "list"}
        def list_():
            # __salt__["no.comment"]()
            return __salt__["no.called"]()
        import os
        from salt.utils.nosuch import helper
        """
    site.write("salt/_modules/shop_v2.py", module)
    site.write("salt/_states/till/__init__.py", "def open(name):\n    pass\n")
    site.write("salt/_noplugins/x.py", "")
    text = "{{ salt.shop.list() }}{{ salt.shop.other() }}{{ salt.till.open() }}: till.open"
    assert site.check_sls(text) == {
        "missing": {"function no.called": ["shop_v2.py:5"], "function till.open": ["a.sls:1"]},
        "undecided": {
            "function shop.other": ["a.sls:1"],
            "folder _noplugins": ["x.py:0"],
            "import salt.utils.nosuch": ["shop_v2.py:7"],
        },
    }


def test_files_that_cannot_be_read_as_states(site):
    site.write("salt/renderer.sls", "#!jinja | nolang -x\n")
    site.write("salt/jinja.sls", "a: 1\n{% notag %}")
    site.write("salt/yaml.sls", "a:\n  b: 1\n c: 2\n")
    site.write("salt/latin.sls", b"caf\xe9: test.nop")
    site.write("salt/data.sls", "users:\n  admins:\n    - ann\n")
    site.write("salt/program.sls", "#!py\ndef run():\n    return __salt__['no.fun']()")
    site.write("salt/plain.sls", "#!yaml\n'{{ x | nofilter }}': test.nop")
    assert site.check_roots() == {
        "missing": {
            "renderer nolang": ["renderer.sls:1"],
            "function no.fun": ["program.sls:3"],
            "syntax of Jinja": ["jinja.sls:2"],
            "syntax of YAML": ["yaml.sls:3"],
            "encoding other than UTF-8": ["latin.sls:0"],
        },
        "undecided": {
            "file that holds no states": ["data.sls:0"],
            "renderer py": ["program.sls:1"],
        },
    }


def test_an_installation_is_found_through_its_configs(site, tmp_path):
    master = f"""\
        worker_threads: 9
        nosetting: 1
        open_mode: True
        timeout: soon
        file_roots: {{base: [{tmp_path}/salt], dev: [{tmp_path}/dev, {tmp_path}/salt]}}
        pillar_roots: {{base: [{tmp_path}/salt/pillar]}}
        jinja_sls_env: {{line_statement_prefix: '%'}}
        """
    site.write("etc/master", master)
    site.write("etc/master.d/more.conf", "\nnoother: 1\n")
    site.write("salt/pillar/p.sls", "% set x = salt['no.fun']()\nnot:\n  a.state: [a: 1]\n")
    site.write("dev/d.sls", "a: no.state")
    assert site.check() == {
        "missing": {
            "setting nosetting": ["master:2"],
            "setting open_mode": ["master:3"],
            "setting timeout": ["master:4"],
            "setting noother": ["more.conf:2"],
            "function no.fun": ["p.sls:1"],
            "state no.state": ["d.sls:1"],
        }
    }
    assert site.check(tmp_path / "dev") == {"missing": {"state no.state": ["d.sls:1"]}}


def test_states_inside_a_pillar_root_are_still_states(site, tmp_path):
    site.write("salt/a.sls", "a: no.state")
    for pillar in (tmp_path, tmp_path / "salt"):
        found = site.check(tmp_path / "salt", "--pillar", pillar)
        assert found == {"missing": {"state no.state": ["a.sls:1"]}}


def test_a_bare_word_under_an_id_is_no_state(site):
    assert site.check_sls("{% set x = 1 %}a:\n  word\n  no.state: []")["undecided"]


def test_a_list_of_words_under_a_module_name_may_be_data(site):
    assert list(site.check_sls("base:\n  pkg:\n    - web")) == ["undecided"]
    assert list(site.check_sls("a:\n  pkg:\n    - installed\n  nosuch:\n    - web")) == ["missing"]


def test_nothing_is_fetched_or_asked_for_pillar(site, tmp_path):
    master = f"""\
        fileserver_backend: [gitfs]
        gitfs_remotes: ['file://{tmp_path}/repo']
        ext_pillar: [cmd_yaml: touch {tmp_path}/ran]
        root_dir: {tmp_path}/root
        file_roots: {{}}
        pillar_roots: {{}}
        """
    site.write("etc/master", master)
    assert site.check() == {
        "undecided": {"setting ext_pillar": ["master:0"], "setting gitfs_remotes": ["master:0"]}
    }
    assert sorted(path.name for path in tmp_path.iterdir()) == ["etc", "pillar", "salt"]
    site.write("etc/master.d/x.conf", "ext_pillar: [nosource: x]\nfileserver_backend: [nofs]")
    assert set(site.check()["missing"]) == {"setting ext_pillar", "setting fileserver_backend"}


def test_the_text_is_safe_for_a_terminal(site, tmp_path):
    site.write("salt/\x1b[2J.sls", "a: no.state\nb: sysrc.managed")
    place = f"      {tmp_path}/salt/\\x1b[2J.sls"
    assert site.run(tmp_path / "salt").stdout.splitlines() == [
        "For other systems:",
        "  state sysrc.managed (FreeBSD)",
        f"{place}:2",
        "",
        "Missing:",
        "  state no.state",
        f"{place}:1",
        "",
        "Read 1 file: 1 missing, 0 undecided, 1 for other systems, 0 ignored.",
    ]


def test_nothing_to_read_is_no_pass(site, tmp_path):
    for words, cause in [
        ([], "neither a master nor a minion file"),
        ([tmp_path / "typo"], "No such file"),
        ([tmp_path / "salt"], "found no file"),
    ]:
        result = site.run(*words)
        assert (result.code, cause in result.stderr) == (1, True), result


def test_long_and_tangled_templates(site):
    count = 5000
    chain = "".join(f"{{% set v{i + 1} = v{i} ~ v{i} %}}" for i in range(count))
    branches = "".join(f"{{% elif x == {i} %}}\n  test.nop: []\n" for i in range(count))
    choices = "{{ 'a' if x else 'b' }}" * count
    text = (
        f"{chain}{{{{ v{count} }}}}{choices}:\n{{% if x %}}{branches}{{% endif %}}\n  no.last: []"
    )
    assert list(site.check_sls(text)["missing"]) == ["state no.last"]


def test_any_mix_of_pieces_gets_a_report(site):
    pieces = [
        *("\n", "\n  ", "\n    - ", "\n      ", ": ", ":", "[", "]", "{ ", "'", "|", "#", "*a"),
        *("a", "file.managed", "module.run", "pkg", "names", "unless", "fun", "extend", "template"),
        *("source: salt://", "{{ x }}", "{{- x }}", "{{ 'a' if x }}", "{% include '../' %}"),
        *("{% if x %}", "{%- if x -%}", "{% for x in y %}", "{% macro m() %}", "{# \n #}"),
    ]
    ends = {"if": "{%- else %}a{% endif %}", "for": "{% endfor %}", "macro": "{% endmacro %}"}
    rng = random.Random(1)
    for number in range(400):
        chosen = rng.choices(pieces, [6] * 6 + [1] * (len(pieces) - 6), k=rng.randrange(40))
        tags = [piece.split()[1] for piece in reversed(chosen) if piece.startswith("{%")]
        text = "".join(chosen) + "".join(ends.get(tag, "") for tag in tags)
        site.write(f"salt/{number}.sls", f"id:\n  file.managed:\n    - {text}".encode())
    assert site.run("--out=json", site.folder / "salt").json["files_read"] == 400


def test_manifests(site):
    site.write("pp/m/lib/puppet/type/widget.rb", "")
    site.write("pp/m/lib/puppet/functions/m/magic.rb", "")
    site.write("pp/m/lib/puppet/provider/package/odd.rb", "")
    site.write("pp/m/lib/facter/f.rb", "Facter.add(:shade) do\nend\nFacter.add('unread')\n")
    site.write("pp/m/templates/rich.erb", "{{ plain\n<% def f %>")
    site.write("pp/m/templates/good.epp", "<%= upcase($x) %>")
    site.write("pp/m/examples/init.pp", "not { a manifest")
    site.write("pp/concat/manifests/init.pp", "define concat { concat_file { a: } }")
    site.write("pp/policy.pp", b"\x8f\xff\x00")
    site.write(
        "pp/m/manifests/init.pp",
        """\
        class m { define part { } m::part { a: } other::part { a: }
          widget { a: } gadget { a: }
          file { a: mode => m::magic(), seltype => nothing($facts['shade'], $::shade) }
          @@host { a: } }""",
    )
    (site.folder / "pp/m").rename(site.folder / "m")
    (site.folder / "pp/m").symlink_to("../m")
    assert site.check(site.folder / "pp") == {
        "missing": {
            "ERB this ERB is more than is supported: 'def'": ["rich.erb:2"],
            "resource type widget": ["init.pp:2"],
            "resource type gadget": ["init.pp:2"],
            "Puppet function m::magic": ["init.pp:3"],
            "Puppet function nothing": ["init.pp:3"],
            "parameter seltype of file": ["init.pp:3"],
            "fact shade": ["init.pp:3"],
            "exported resource host": ["init.pp:4"],
        },
        "undecided": {
            "resource type other::part": ["init.pp:1"],
            "provider package::odd": ["odd.rb:0"],
        },
    }
