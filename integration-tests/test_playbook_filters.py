"""Ansible's filters, tests and lookups, in the template of a real play."""

import json
from pathlib import Path

import pytest

from harness import BIN, run

BLOCKS = Path(__file__).with_name("playbook_expressions.txt").read_text().split("\n\n")[1:]
FILES = {
    "files/a.txt": "a\n",
    "files/a.ini": "[s]\nk = v\n",
    "templates/t.j2": "n{{ my_one }}\n",
    "known": "old salt=abc\n",
}


def render(folder, *expressions):
    task = {"template": {"src": "all.j2", "dest": f"{folder}/out"}}
    play = {"hosts": "all", "gather_facts": False, "vars": {"my_one": 1}, "tasks": [task]}
    template = "".join("{{ (" + expression + ") | to_json }}\n" for expression in expressions)
    for name, text in {**FILES, "templates/all.j2": template, "p.yml": json.dumps([play])}.items():
        (folder / name).parent.mkdir(exist_ok=True)
        (folder / name).write_text(text)
    words = ["playbook", "-i", "web1,", "-c", "local", folder / "p.yml"]
    return run(BIN / "mangrove", *words, env={"COLOUR": "blue"})


def test_expressions(tmp_path):
    wanted = dict(block.splitlines() for block in BLOCKS)
    render(tmp_path, *wanted).check()
    assert dict(zip(wanted, (tmp_path / "out").read_text().splitlines(), strict=True)) == wanted
    assert (tmp_path / "new/p").stat().st_mode & 0o777 == 0o600


@pytest.mark.parametrize(
    ("expression", "cause"),
    [
        ("nothing | mandatory", "nothing"),
        ("nothing | bool", "nothing"),
        ("[1] | dict2items", "mapping"),
        ("{} | combine(1)", "mapping"),
        ("'1' is version('2', '~')", "operator"),
        ("0 | random", "nothing to choose"),
        ("lookup('file', 'none.txt')", "none.txt"),
        ("lookup('pipe', 'exit 3')", "status 3"),
        ("query('sequence', 'start=5 end=1')", "stride"),
    ],
)
def test_mistakes_are_named(tmp_path, expression, cause):
    result = render(tmp_path, expression)
    assert (result.code, cause in result.text) == (2, True), result
