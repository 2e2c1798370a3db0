"""Our Jinja against Python's Jinja2: generated templates give the same text, or both fail.

JINJA_SEEDS=FIRST:END picks other seeds, or more of them.
"""

import copy
import json
import os
import subprocess
import warnings

import jinja2
import jinja2.sandbox

from harness import BIN
from jinja_grammar import make_case

SEEDS = range(*map(int, os.environ.get("JINJA_SEEDS", "0:1500").split(":")))


def render_ours(cases):
    tool = BIN.parent / "tests/render_tool_jinja"
    done = subprocess.run([tool], input=json.dumps(cases).encode(), capture_output=True, check=True)
    return json.loads(done.stdout)


def render_theirs(case):
    """Sets Jinja2 up as Salt does: sandboxed, and with the context as globals."""
    env = jinja2.sandbox.SandboxedEnvironment(
        loader=jinja2.DictLoader(case["files"]),
        extensions=["jinja2.ext.do", "jinja2.ext.loopcontrols"],
        undefined=jinja2.Undefined if case["allow_undefined"] else jinja2.StrictUndefined,
        **case["options"],
    )
    env.globals.update(copy.deepcopy(case["context"]))
    try:
        with warnings.catch_warnings():
            warnings.simplefilter("ignore")
            return {"output": env.get_template("main").render()}
    except Exception as error:
        return {"error": repr(error)}


def test_generated_templates_render_as_in_jinja2():
    cases = [make_case(seed) for seed in SEEDS]
    differences, rendered = [], 0
    for seed, case, ours in zip(SEEDS, cases, render_ours(cases), strict=True):
        theirs = render_theirs(case)
        rendered += "output" in theirs
        if ours.get("output") != theirs.get("output"):
            settings = [name for name, value in (case["options"] | case).items() if value is True]
            differences.append(f"{seed} {settings} {case['files']}\n  {ours=}\n  {theirs=}")
    shortest = "\n".join(sorted(differences, key=len)[:25])
    assert not differences, f"{len(differences)} differ:\n{shortest}"
    assert rendered > len(cases) * 0.7, "too many templates fail for the comparison to mean much"
