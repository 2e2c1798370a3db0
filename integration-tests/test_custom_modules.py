"""Custom modules, states and grains, and the Python renderer."""

import json
import os
import random
import shutil
import sys
import textwrap

import pytest

from content_support import give_pillar, tiers
from harness import Fleet, until

RACK = '''
import logging

import salt.utils.path
from salt.exceptions import CommandExecutionError

__virtualname__ = "rack"
__func_alias__ = {"list_": "list"}


def __virtual__():
    return __virtualname__ if salt.utils.path.which("sh") else (False, "no shell")


def label(prefix="host", upper=False):
    """Build the label."""
    print("this is no part of the protocol")
    logging.getLogger(__name__).warning("labelling")
    text = f"{prefix}-{__grains__['id']}-{__pillar__['site']}"
    return text.upper() if upper else text


def list_():
    return __salt__["cmd.run"]("seq 2").splitlines()


def broken():
    raise CommandExecutionError("the shelf is empty")
'''

MARKER = """
import os


def present(name, text="x"):
    ret = {"name": name, "result": True, "changes": {}, "comment": ["one", __low__["__id__"]]}
    if not os.path.exists(name):
        ret["changes"] = {"made": name}
        if __opts__["test"]:
            return {**ret, "result": None}
        __states__["file.managed"](name, contents=text)
    return ret


def mod_watch(name, sfun=None, **kwargs):
    return {"name": name, "result": True, "changes": {"woken": sfun}, "comment": ""}


def wrapped(name):
    return __states__["file.managed"](name=name, contents=__env__)


def refused(name):
    return {"name": name, "result": False, "changes": {}, "comment": "no " * 2000}


def mute(name):
    pass
"""


@pytest.fixture(autouse=True)
def this_python(monkeypatch):
    """A version manager's wrapper may come first in PATH, and takes ten times as long to start."""
    monkeypatch.setenv("PATH", os.path.dirname(sys.executable), prepend=":")


@pytest.fixture
def node(local):
    local.configure(
        file_roots={env: [local.folder / env] for env in ("base", "dev")},
        pillar_roots={"base": [local.folder / "pillar"]},
    )
    return local


def install(node, **files):
    """Writes files such as modules__rack, and syncs."""
    for name, text in files.items():
        suffix = ".exec" if text.startswith("#!/") else ".py"
        node.write(f"base/_{name.replace('__', '/', 1)}{suffix}", textwrap.dedent(text))
    return node.call("saltutil.sync_all")


def count_pythons(node):
    """Puts a python3 first in PATH that notes each start, and returns the counter."""
    starts = node.write("starts", "")
    script = f'#!/bin/sh\necho >>{starts}\nexec {sys.executable} "$@"\n'
    node.write("bin/python3", script).chmod(0o755)
    node.env["PATH"] = f"{node.folder}/bin:{os.environ['PATH']}"
    return lambda: len(starts.read_text())


def only(results):
    (result,) = results.values()
    return result


def test_modules_states_and_grains_travel_through_two_relays():
    with Fleet() as fleet:
        top, _, _, web = tiers(fleet)
        give_pillar(top, "site: north\nrow: {{ grains.get('row', 'none') }}")
        top.write("base/_modules/racks.py", RACK)
        assert "'rack.label' is not available" in top.salt("web", "rack.label").text
        assert top.returns("web", "saltutil.sync_modules") == {"web": ["modules.racks"]}
        assert top.returns("web", "saltutil.sync_modules") == {"web": []}
        assert top.returns("web", "rack.label", "a", "upper=True") == {"web": "A-WEB-NORTH"}
        assert top.returns("web", "sys.doc", "rack.label") == {"rack.label": "Build the label."}

        # A highstate syncs first, and its pillar sees the new grain.
        row = web.write("row", "7")
        top.write("base/_grains/row.py", f"def row():\n return {{'row': open('{row}').read()}}")
        top.write("base/_states/marker.py", MARKER)
        top.write("base/top.sls", "base: {'*': [app]}")
        top.write(
            "base/app.sls", f"{web.folder}/out:\n marker.present: [text: '{{{{pillar.row}}}}']"
        )
        top.returns("web", "state.apply")
        assert (web.folder / "out").read_text() == "7\n"
        assert top.returns("-G", "row:7", "test.ping") == {"web": True}

        row.write_text("8")
        web.restart()
        until(lambda: top.salt("-t1", "-G", "row:8", "test.ping").code == 0, "the new grain")

        assert top.returns("web", "saltutil.clear_cache") == {"web": True}
        assert top.returns("web", "grains.get", "row") == {"web": ""}
        assert top.returns("web", "sys.list_functions", "rack") == {"web": []}
        assert top.returns("web", "saltutil.sync_all")["web"]["states"] == ["states.marker"]


def test_a_module_is_listed_called_and_blamed(node):
    assert install(node, modules__racks=RACK)["modules"] == ["modules.racks"]
    assert node.call("sys.list_functions", "rack") == ["rack.broken", "rack.label", "rack.list"]
    assert "rack" in node.call("sys.list_modules")
    assert node.call("sys.argspec", "rack.label")["rack.label"] == {
        "args": ["prefix", "upper"],
        "defaults": ["host", False],
        "varargs": None,
        "kwargs": None,
    }
    assert node.call("rack.list") == ["1", "2"]
    assert "_modules/racks.py:28: the shelf is empty" in node.salt_call("rack.broken").text
    assert "bad arguments to rack.list" in node.salt_call("rack.list", "extra").text
    assert "Did you mean 'rack.list'" in node.salt_call("rack.lsit").text
    assert "labelling" in node.salt_call("rack.label").stderr
    (node.folder / "base/_modules/racks.py").unlink()
    node.call("saltutil.sync_modules")
    assert node.call("sys.list_functions", "rack") == []


def test_python_starts_once_a_job_and_only_for_a_custom_module(node):
    starts = count_pythons(node)
    node.write("base/top.sls", "base: {'*': [app]}")
    node.write("base/app.sls", "a: test.nop")
    node.call("state.apply")
    assert starts() == 0
    declines = "__virtualname__ = 'test'\ndef __virtual__(): return False"
    install(node, modules__racks=RACK, modules__other=declines)
    node.call("state.apply")
    node.call("sys.doc")
    node.call("test.echo", "built in")
    assert starts() == 1
    give_pillar(node, "#!py\ndef run(): return {'site': 'south'}")
    node.write("base/app.sls", "{{ salt['rack.label']() }}{{ salt.rack.list()[0] }}: test.nop")
    assert only(node.call("state.apply"))["name"] == "host-solo-south1"
    assert starts() == 2


def test_without_python_only_its_modules_are_missing(node):
    node.env["PATH"] = str(node.folder / "nowhere")
    install(node, modules__rack=RACK)
    assert "needs python3" in node.salt_call("rack.list").text
    assert node.call("test.ping") is True


def test_a_custom_state_has_dry_runs_reactions_and_failures(node):
    install(node, states__marker=MARKER)
    path = node.folder / "mark"

    def single(function, *args):
        return only(node.salt_call("state.single", function, path, *args).json["local"])

    dry = single("marker.present", "test=True")
    assert (dry["result"], dry["changes"], path.exists()) == (None, {"made": str(path)}, False)
    assert single("marker.present")["changes"] == {"made": str(path)}
    again = single("marker.present", "colour=red")
    assert (again["result"], again["changes"], again["comment"]) == (True, {}, f"one\n{path}")
    assert "colour" in again["warnings"][0]
    assert single("marker.wrapped", "test=True")["result"] is None
    assert path.read_text() == "x\n"
    assert single("marker.refused")["comment"] == "no " * 2000
    assert "must return a map" in single("marker.mute")["comment"]
    node.write(
        "base/app.sls",
        f"a: test.succeed_with_changes\n{path}:\n  marker.present: [watch: [a]]",
    )
    assert list(node.call("state.apply", "app").values())[1]["changes"] == {"woken": "present"}


def test_a_run_can_sync_for_itself(node):
    node.write("base/_modules/racks.py", RACK)
    node.write("base/app.sls", "s: saltutil.sync_modules\nm:\n  module.run: [rack.list: []]")
    dry = node.salt_call("state.apply", "app", "test=True").json["local"]
    assert next(iter(dry.values()))["result"] is None
    first, second = node.call("state.apply", "app").values()
    assert first["changes"] == {"modules": ["modules.racks"]}
    assert second["changes"] == {"rack.list": ["1", "2"]}
    assert next(iter(node.call("state.apply", "app").values()))["changes"] == {}
    node.write("base/_states/marker.py", MARKER)
    node.write("base/mark.sls", f"{node.folder}/mark: marker.present")
    assert node.salt_call("state.apply", "mark").code != 0
    node.call("state.apply", "mark", "sync_mods=modules,states")


def test_a_module_wakes_once_it_has_what_it_needs(node):
    node.env["PYTHONPATH"] = str(node.folder)
    source = "import gadget\n__virtualname__ = 'tool'\n__virtual__ = lambda: 'tool'\n"
    install(node, modules__late=source + "def size(): return gadget.SIZE")
    assert "_modules/late.py:1: ModuleNotFoundError" in node.salt_call("tool.size").text
    node.write(
        "base/app.sls",
        f"{node.folder}/gadget.py:\n  file.managed: [contents: SIZE = 3]\ntool.size: module.run",
    )
    assert list(node.call("state.apply", "app").values())[1]["changes"] == {"ret": 3}


def test_a_module_overrides_only_the_functions_that_it_defines(node):
    source = """
        import salt.modules.test
        def echo(text): return salt.modules.test.echo(text) + "!"
    """
    install(node, modules__test=source)
    assert node.call("test.echo", "hi") == "hi!"
    assert node.call("test.true") is True


def test_environments_lists_utils_and_packages(node):
    node.write("base/_utils/sums.py", "def double(n): return 2 * n")
    node.write("base/_modules/kit/parts.py", "def who(): return __grains__['id']")
    node.write(
        "base/_modules/kit/__init__.py",
        "import sums\nfrom .parts import who\n"
        "def four(): return sums.double(__utils__['sums.double'](1))",
    )
    node.write("base/_modules/where.py", "def env(): return 'base'")
    node.write("dev/_modules/where.py", "def env(): return 'dev'")
    node.write("base/_modules/setup.sh", f"#!/bin/sh\ntouch {node.folder}/ran").chmod(0o755)
    node.call("saltutil.sync_all", "base,dev")
    assert [node.call(name) for name in ("kit.four", "kit.who", "where.env")] == [4, "solo", "dev"]
    assert not (node.folder / "ran").exists()
    node.call("saltutil.sync_modules", "extmod_whitelist=where")
    assert node.call("sys.list_functions", "kit", "where") == ["where.env"]


def test_grains_yield_to_the_config_and_survive_a_bad_neighbour(node):
    node.configure(grains={"fixed": "config"})
    good = "def facts(grains): return {'fixed': 'module', 'kernel': grains['id']}"
    install(node, grains__bad="def boom(): 1 / 0", grains__good=good, grains__worse="def (")
    result = node.salt_call("grains.item", "fixed", "kernel")
    assert result.json["local"] == {"fixed": "config", "kernel": "solo"}
    assert "_grains/bad.py:1: ZeroDivisionError" in result.stderr
    assert "_grains/worse.py:1: SyntaxError" in result.stderr


def test_a_crash_or_a_loop_fails_only_that_call(node):
    source = """
        import os, sys
        def die(): print("last words", file=sys.stderr); os._exit(3)
        def loop(): return __salt__["state.single"]("module.run", "odd.loop", concurrent=True)
        def fail(): __context__["retcode"] = 4; return "done"
    """
    install(node, modules__odd=source)
    node.write("base/app.sls", "odd.die: module.run\nodd.fail: module.run")
    died, lived = node.salt_call("state.apply", "app").json["local"].values()
    assert "exit code 3 before it answered: last words" in died["comment"]
    assert lived["changes"] == {"ret": "done"}
    assert "deep" in node.salt_call("odd.loop").text
    assert node.salt_call("--retcode-passthrough", "odd.fail").code == 4


def random_value(rng, depth=0):
    scalars = [None, True, -(2**63), 0.5, "", "é\n\0", b"\xff\0", "__bytes__", "__pairs__", 80]
    shape = rng.randrange(3) if depth < 4 else 0
    if shape == 0:
        return rng.choice(scalars)
    items = [random_value(rng, depth + 1) for _ in range(rng.randrange(4))]
    return items if shape == 1 else {rng.choice(scalars[2:]): item for item in items}


def test_values_cross_the_line_unchanged(node):
    values = [random_value(random.Random(seed)) for seed in range(300)]
    source = f"""
        def check():
            return [repr(v) for v in {values!r} if __salt__["test.arg"]([v])["args"] != [[v]]]
    """
    install(node, modules__wire=source)
    assert node.call("wire.check") == []


def test_the_helpers_behave_as_their_names_say(node):
    source = f"""
        import salt.utils
        import salt.utils.winapi
        from salt.ext import six
        from salt.utils.decorators import depends
        from salt.utils.versions import LooseVersion
        from salt.modules import cmdmod
        u = salt.utils

        @depends("no_such_library")
        def needy(): pass

        def lacking(): return u.winapi.Com()

        def check():
            with u.atomicfile.atomic_open("{node.folder}/f") as file:
                u.yaml.safe_dump({{"a": [1]}}, file, default_flow_style=False)
            with u.files.flopen("{node.folder}/f") as file:
                assert u.yaml.safe_load(file) == {{"a": [1]}}
            assert LooseVersion("1.10") > "1.9" and u.versions.compare("2", ">=", "2")
            assert not u.versions.compare("2", "!=", "2") and u.versions.compare("1", "<", "2")
            assert u.dictupdate.merge({{1: {{2: 3}}}}, {{1: {{4: 5}}}}) == {{1: {{2: 3, 4: 5}}}}
            assert u.data.compare_dicts({{1: 2}}, {{1: 3}}) == {{1: {{"old": 2, "new": 3}}}}
            assert u.data.traverse_dict_and_list({{"a": [{{"b": [7]}}]}}, "a:b:0") == 7
            assert [u.data.is_true(v) for v in ("True", "0", "1", "no")] == [1, 0, 1, 0]
            assert u.validate.net.ipv4_addr("192.0.2.1/24") and not u.network.is_ipv6("a")
            assert u.data.decode({{b"k": [b"v"]}}) == {{"k": ["v"]}}
            assert u.hashutils.sha256_digest("").startswith("e3b0")
            return isinstance("", six.string_types) and not u.platform.is_windows()
    """
    install(node, modules__helped=source)
    assert node.call("helped.check") is True
    assert "needs no_such_library" in node.salt_call("helped.needy").text
    assert "Mangrove has no salt.utils.winapi.Com" in node.salt_call("helped.lacking").text


@pytest.mark.skipif(not shutil.which("jq"), reason="needs jq")
def test_any_executable_can_be_a_module(node):
    module = """#!/bin/sh
read -r request
case $(printf %s "$request" | jq -r '.function // .op') in
describe) echo '{"return": {"functions": {"greet": {"doc": "Say hello."}, "babble": {}}}}' ;;
babble) echo hello ;;
greet)
    echo '{"op": "call", "function": "grains.get", "args": ["id"]}'
    read -r reply
    printf %s "$request" | jq -c --argjson id "$reply" '{return: "\\(.args[0]), \\($id.return)"}'
esac
"""
    answer = {"functions": {"ok": {}}, "result": True, "comment": "fine", "shelf": 2}
    constant = f"#!/bin/sh\nprintf %s '{json.dumps({'return': answer})}'\n"
    install(node, modules__door=module, states__fixed=constant, grains__fixed=constant)
    assert node.call("door.greet", "hello") == "hello, solo"
    assert node.call("sys.doc", "door.greet") == {"door.greet": "Say hello."}
    assert "not a JSON object" in node.salt_call("door.babble").text
    assert only(node.call("state.single", "fixed.ok", "a"))["comment"] == "fine"
    assert node.call("grains.get", "shelf") == 2


def test_python_renders_states_pillar_and_files(node):
    give_pillar(node, "\ufeff#!py\r\ndef run():\r\n  return {'ports': {80: __grains__['id']}}\r\n")
    node.write("base/page.py", 'def run(): return f\'{word} {context["word"]} {pillar["ports"]}\'')
    arguments = [{"source": "salt://page.py"}, {"template": "py"}, {"context": {"word": "hi"}}]
    state = {"file.managed": [{"name": f"{node.folder}/page"}, *arguments]}
    node.write("base/app.sls", f"#!py\ndef run(): return {{__sls__ + __env__: {state!r}}}")
    assert only(node.call("state.apply", "app"))["__id__"] == "appbase"
    assert (node.folder / "page").read_text() == "hi hi {80: 'solo'}"
    node.write("base/app.sls", "#!py\ndef run():\n  return missing")
    assert "app.sls:3: NameError" in node.salt_call("state.apply", "app").text


def test_reload_modules_lets_an_override_take_effect_within_a_run(node):
    source = f"""
        import os
        def __virtual__(): return os.path.exists("{node.folder}/switch") and "test"
        def echo(text): return "custom"
    """
    install(node, modules__test=source)
    assert node.call("test.echo", "plain") == "plain"
    node.write(
        "base/app.sls",
        f"{node.folder}/switch:\n  file.managed: [contents: a, reload_modules: True]\n"
        "test.echo:\n  module.run: [text: plain]",
    )
    assert list(node.call("state.apply", "app").values())[1]["changes"] == {"ret": "custom"}
