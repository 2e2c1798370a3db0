"""The states that edit the hosts file and INI files."""

import configparser
import random

import pytest


@pytest.mark.sandboxed
def test_hosts(resources, local):
    with open("/etc/hosts", "w") as hosts:
        hosts.write("127.0.0.1   localhost\n\n# rack\n10.0.0.9 old other # a # b\n10.0.0.9 old")
    changes = resources.converge("host.present", "db", ip=["10.0.0.1", "::5"], comment="main")
    assert changes["added"] == {"10.0.0.1": ["db"], "::5": ["db"]}
    assert resources.converge("host.present", "db", ip="::5", clean=True) == {
        "removed": {"10.0.0.1": ["db"]}
    }
    assert resources.converge("host.absent", "old", ip="10.0.0.9") == {"host": "old"}
    changes = resources.converge("host.only", "::5", hostnames=["a", "b"])
    assert changes == {"::5": {"old": "db", "new": "a b"}}
    assert "IP address" in resources.refused("host.present", "x", ip="10.0.0.300")
    assert "host name" in resources.refused("host.present", "x\n1.1.1.1 y", ip="10.0.0.3")
    with open("/etc/hosts") as hosts:
        assert hosts.read() == (
            "127.0.0.1   localhost\n\n# rack\n10.0.0.9\t\tother\t\t# a # b\n::5\t\ta b\t\t# main\n"
        )
    assert local.call("hosts.add_host", "10.0.0.4", "c")
    assert local.call("hosts.rm_host", "::5", "a")
    assert local.call("hosts.get_ip", "c") == "10.0.0.4"
    assert local.call("hosts.get_alias", "::5") == ["b"]


@pytest.mark.parametrize(("start", "end"), [("", "\n"), ("\ufeff", "\r\n")])
def test_ini_edits_leave_other_lines_alone(resources, local, tmp_path, start, end):
    def saved(text):
        return (start + text.replace("\n", end)).encode()

    path = tmp_path / "a.ini"
    path.write_bytes(
        saved("[a] ; é\n#x = 0\ny=1\nflag\nlong = 1\n  2\n\n[b]\n\tk = 1\n\tk = 2\n[c]\n")
    )
    sections = {"top": 1, "a": {"x": 5, "y": 1}, "b": {"n": 3}, "d": {"e": ""}}
    assert resources.converge("ini.options_present", path, sections=sections) == {
        "top": {"before": None, "after": "1"},
        "a": {"x": {"before": None, "after": "5"}},
        "b": {"n": {"before": None, "after": "3"}},
        "d": {"before": None, "after": {"e": ""}},
    }
    changes = resources.converge("ini.options_absent", path, sections={"a": ["long"], "b": ["k"]})
    assert changes == {"a": {"long": "1\n  2"}, "b": {"k": "2"}}
    resources.converge("ini.sections_present", path, sections=["a", "f"])
    assert resources.converge("ini.sections_absent", path, sections=["c", "d"])["d"] == {"e": ""}
    assert path.read_bytes() == saved("top = 1\n[a] ; é\nx = 5\ny=1\nflag\n\n[b]\n\tn = 3\n[f]\n")
    resources.converge("ini.options_present", path, sections={"a": {"y": 1}}, strict=True)
    assert local.call("ini.get_ini", path) == {"a": {"y": "1"}, "b": {"n": "3"}, "f": {}}
    for bad in ({"a": {"y": "1\n[z]"}}, {"a": {"p=q": 1}}, {"a\nb": {}}):
        assert "cannot" in resources.refused("ini.options_present", path, sections=bad)


def test_random_ini_edits_read_back_with_configparser(resources, tmp_path):
    chance = random.Random(1)
    path, model, states = tmp_path / "a.ini", {}, []
    for _ in range(300):
        section, option = chance.choice("abc"), chance.choice("wxyz")
        value = chance.choice(["", "1", "a = b", "é # c", "one\n  two"])
        function, sections = chance.choices(
            [
                ("options_present", {section: {option: value}}),
                ("options_absent", {section: [option]}),
                ("sections_absent", [section]),
            ],
            weights=[12, 4, 1],
        )[0]
        states.append((f"ini.{function}", {"name": path, "sections": sections}))
        if function == "options_present":
            model.setdefault(section, {})[option] = value.replace("\n  ", "\n")
        elif function == "options_absent":
            model.get(section, {}).pop(option, None)
        else:
            model.pop(section, None)
    assert all(state["result"] for state in resources.run_all(*states))
    parser = configparser.ConfigParser()
    parser.read(path, encoding="utf-8")
    assert {name: dict(parser[name]) for name in parser.sections()} == model
