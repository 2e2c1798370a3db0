"""Pillar, and the functions that templates read and merge data with."""

import json

import pytest


@pytest.fixture
def node(local):
    local.configure(
        file_roots={"base": [local.folder / "states"]},
        pillar_roots={env: [local.folder / env] for env in ("base", "dev")},
        grains={"role": "web", "app": {"zone": "grains"}},
    )
    return local


def put(node, **files):
    """Writes pillar files, and a top file that lists them unless one is given."""
    for name, text in {"top": f"base: {{'*': {list(files)}}}", **files}.items():
        node.write(f"base/{name.replace('__', '/')}.sls", text)


def test_later_files_win_and_maps_merge(node):
    put(node, a="app: {port: 1, hosts: [a]}", b="app: {hosts: [b], on: {{ grains.id }}}")
    assert node.call("pillar.get", "app:hosts") == ["b"]
    assert node.call("pillar.get", "app:port") == 1
    node.configure(pillar_merge_lists=True)
    assert node.call("pillar.get", "app:hosts") == ["a", "b"]
    node.configure(pillar_source_merging_strategy="overwrite")
    assert node.call("pillar.get", "app:port") == ""


def test_the_top_file_matches_orders_and_excuses(node):
    top = """
base:
  '*': [order: 2, late]
  'role:web': [match: grain, ignore_missing: True, 'lib.*', gone]
  'db*': [secret]
"""
    put(node, top=top, late="v: late", lib__a="v: lib\na: 1", secret="password: x")
    assert node.call("pillar.items") == {"v": "late", "a": 1}


def test_includes_take_defaults_and_a_key(node):
    main = """
include:
  - .sibling
  - account: {key: 'users:ann', defaults: {shell: zsh}}
  - account: {key: 'users:bob', defaults: {shell: ksh}}
clash: main
"""
    put(
        node,
        top="base: {'*': [main]}",
        main__init=main,
        main__sibling="include: [main]\nclash: sibling",
        account="shell: {{ shell }}",
    )
    users = {"ann": {"shell": "zsh"}, "bob": {"shell": "ksh"}}
    assert node.call("pillar.items") == {"clash": "main", "users": users}
    node.configure(pillar_includes_override_sls=True)
    assert node.call("pillar.get", "clash") == "sibling"


def test_environments(node):
    put(node, a="a: 1")
    node.write("dev/top.sls", "dev: {'*': [d]}")
    node.write("dev/d.sls", "d: {{ saltenv }}")
    assert node.call("pillar.items") == {"a": 1, "d": "dev"}
    assert node.call("pillar.items", "pillarenv=dev") == {"d": "dev"}


def test_an_override_lasts_for_one_run(node):
    put(node, a="app: {user: www, version: 1}")
    node.write("states/s.sls", "{{ pillar.app.user }}-{{ pillar.app.version }}: test.nop")
    assert list(node.call("state.show_sls", "s", "pillar={app: {version: 2}}")) == ["www-2"]
    assert list(node.call("state.show_sls", "s")) == ["www-1"]
    assert "must be a map" in node.salt_call("state.apply", "s", "pillar=oops").stderr


@pytest.mark.parametrize("text", ["password: swordfish: {{ 1 }}", "include: [shaky.lost]"])
def test_a_failed_pillar_stops_the_run_and_keeps_its_secrets(node, text):
    put(node, good="a: 1", shaky=text)
    node.write("states/s.sls", "tier: {grains.present: [value: gold]}")
    result = node.salt_call("--retcode-passthrough", "state.apply", "s")
    assert result.code == 5
    assert "shaky" in result.stdout
    assert "swordfish" not in result.text
    assert node.call("grains.get", "tier") == ""
    assert node.salt_call("pillar.items").code == 1


@pytest.mark.parametrize(
    "line",
    [
        "password: *swordfish",
        "password: !swordfish",
        "password: {{ {}['swordfish'] }}",
        "password: {{ 'swordfish' | strftime }}",
        "password: {{ raise('bad: swordfish') }}",
    ],
)
def test_the_log_gets_the_place_of_a_pillar_error_and_no_value(node, line):
    put(node, shaky=f"a: 1\n{line}")
    result = node.salt_call("pillar.items")
    assert "shaky.sls:2" in result.stderr
    assert "swordfish" not in result.text
    node.configure(pillar_safe_render_error=False)
    assert "swordfish" in node.salt_call("pillar.items").text


def test_the_log_names_an_undefined_variable_of_pillar(node):
    put(node, shaky="a: {{ typo }}")
    assert "shaky.sls:1: 'typo' is undefined" in node.salt_call("pillar.items").stderr


def test_a_pillar_template_may_read_pillar(node):
    put(node, a="a: {{ salt['pillar.get']('a', 'empty', pillarenv='dev') }}{{ pillar | length }}")
    assert node.call("pillar.items") == {"a": "empty0"}


EXPRESSIONS = {
    "salt.pillar.get('app:ports:1')": 443,
    "salt.pillar.get('app|zone', delimiter='|')": "pillar",
    "salt.pillar.get('none', None)": None,
    "salt.pillar.get('app:ports', [1, 80], merge=True)": [1, 80, 443],
    "salt.pillar.get('app', {'x': 1, 'zone': 0}, merge=True).x": 1,
    "salt.pillar.item('tier', 'none')": {"tier": "gold", "none": ""},
    "salt.pillar.keys('app')": ["zone", "ports"],
    "salt.pillar.ls()": ["tier", "app"],
    "salt.pillar.raw('none')": {},
    "salt.pillar.obfuscate('app:ports')": {"app:ports": ["<int>", "<int>"]},
    "salt.pillar.filter_by({'go*': 1, 'default': 2}, 'tier')": 1,
    "salt.config.get('app:zone')": "grains",
    "salt.config.get('app:zone', omit_grains=True)": "pillar",
    "salt.config.get('app', merge='recurse')": {"zone": "grains", "ports": [80, 443]},
    "salt.config.option('id')": "solo",
    "salt.config.option('ti?r', wildcard=True)": {"tier": "gold"},
    "salt.match.compound('G@role:web and I@tier:gold')": True,
    "salt.match.glob('db*')": False,
    "salt.match.filter_by({'db*': 1, 's*': 2})": 2,
    "salt.match.search_by({'a': ['db*'], 'b': ['solo']})": ["b"],
    "salt.slsutil.merge({'a': {'x': 1}}, {'a': {'y': 2}})": {"a": {"x": 1, "y": 2}},
    "salt.slsutil.merge({'a': {'x': 1}}, {'a': {}}, strategy='overwrite')": {"a": {}},
    "salt.slsutil.merge_all([{'l': [1]}, {'l': [2]}], merge_lists=True)": {"l": [1, 2]},
    "salt.slsutil.update({'a': 1}, {'b': 2})": {"a": 1, "b": 2},
    "salt.defaults.get('lib:a:b')": 1,
    "salt.defaults.merge({'a': 1}, None)": {"a": 1},
    "salt.defaults.update({'a': {'x': 1}}, {'x': 0, 'y': 0})": {"a": {"x": 1, "y": 0}},
    "salt.slsutil.serialize('yaml', {'b': [1], 'a': 2})": "a: 2\nb: [1]",
    "salt.slsutil.deserialize('json', '[1]')": [1],
    "salt.slsutil.renderer(string='a: {{ n + 1 }}', n=1)": {"a": 2},
    "salt.slsutil.renderer('salt://lib/note', default_renderer='jinja')": "lib",
    "salt.slsutil.findup('lib', 's.sls')": "s.sls",
    "[salt.slsutil.dir_exists('lib'), salt.slsutil.file_exists('lib')]": [True, False],
    "salt.slsutil.boolstr(0, false='no')": "no",
    "salt.environ.get('NO_SUCH_VARIABLE', 1)": 1,
    "salt.random.get_str(3, chars='é')": "ééé",
    "salt.random.rand_int(4, 4)": 4,
    "salt.network.ip_addrs('lo', cidr='127.0.0.1')": ["127.0.0.1"],
    "'127.0.0.1' in salt.network.ip_addrs()": False,
    "salt.status.time('%Y%%') | length": 5,
    "salt.log.debug('hello')": True,
}


def test_functions_that_templates_call(node):
    put(node, a="tier: gold\napp: {zone: pillar, ports: [80, 443]}")
    node.write("states/lib/note", "{{ tpldir }}")
    node.write("states/lib/defaults.yaml", "a: {b: 1}")
    values = ", ".join(EXPRESSIONS)
    state = json.dumps({"a": {"test.nop": [{"values": "HERE"}]}})
    node.write("states/s.sls", state.replace('"HERE"', f"{{{{ [{values}] | tojson }}}}"))
    (chunk,) = node.call("state.show_low_sls", "s")
    assert dict(zip(EXPRESSIONS, chunk["values"], strict=True)) == EXPRESSIONS
