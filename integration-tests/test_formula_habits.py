"""The rarer things that public formulas rely on."""

import re


def test_a_template_sees_the_arguments_that_its_state_has_no_use_for(resources, tmp_path):
    (resources.files / "d").mkdir()
    (resources.files / "d/t").write_text("{{ port }} {{ host }}")
    given = {"template": "jinja", "port": 1, "host": "lost", "defaults": {"host": "kept"}}
    resources.converge("file.managed", tmp_path / "f", source="salt://d/t", context=None, **given)
    resources.converge("file.recurse", tmp_path / "d", source="salt://d", **given)
    assert (tmp_path / "f").read_text() == (tmp_path / "d/t").read_text() == "1 kept"


def test_without_a_template_they_are_warned_of(resources, tmp_path):
    state = resources.run("file.managed", tmp_path / "f", content="x", onlyif="true", cwd="/")
    assert state["warnings"] == ["there is no argument 'content'. Did you mean 'contents'?"]


def test_a_zone_serial_starts_from_the_date_and_only_rises(local):
    assert re.fullmatch(r"20\d{6}01", local.call("dnsutil.serial", "a.test"))
    assert local.call("grains.get", "dnsserial_a.test") == ""
    local.call("grains.setval", "dnsserial_a.test", "3000010199")
    assert local.call("dnsutil.serial", "a.test", "update=True") == "3000010200"
    assert local.call("dnsutil.serial", "a.test") == "3000010200"
    local.call("grains.setval", "dnsserial", "2001010101")
    assert re.fullmatch(r"20[2-9]\d{5}01", local.call("dnsutil.serial", "update=True"))
