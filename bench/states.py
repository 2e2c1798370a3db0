"""The state tree that is timed, and how a run's time grows with it."""

import json
from pathlib import Path

from measure import Bench, Check, timed

from harness import Fleet

SLS = """\
{% for site in range(COUNT) %}
OUT/{{ grains.id }}/site{{ site }}.conf:
  file.managed:
    - source: salt://site.j2
    - template: jinja
    - makedirs: True
    - mode: '0644'
    - context:
        site: {{ site }}
        owner: OWNER
{% endfor %}
"""
TEMPLATE = """\
# For {{ owner }}
{% for n in range(20) %}upstream {{ grains.id }}:{{ 9000 + site + n }};
{% endfor %}
"""


def write_tree(folder: Path, files: int, owner: str = "nobody") -> dict[str, list[str]]:
    root = folder / "states"
    root.mkdir()
    sls = SLS.replace("COUNT", str(files)).replace("OUT", f"{folder}/out").replace("OWNER", owner)
    (root / "sites.sls").write_text(sls)
    (root / "site.j2").write_text(TEMPLATE)
    (root / "top.sls").write_text("base:\n  '*': [sites]\n")
    return {"base": [str(root)]}


def write_pillar(folder: Path) -> dict[str, list[str]]:
    root = folder / "pillar"
    root.mkdir()
    (root / "top.sls").write_text("base:\n  '*': [team]\n")
    (root / "team.sls").write_text("team: team-of-{{ grains.id }}\n")
    return {"base": [str(root)]}


def converged(agents: int, files: int) -> Check:
    """Every state succeeds, and only the first run changes anything."""
    runs = 0

    def check(text: str) -> bool:
        nonlocal runs
        runs += 1
        states = [state for each in json.loads(text).values() for state in each.values()]
        return len(states) == agents * files and all(
            state["result"] and (runs == 1 or not state["changes"]) for state in states
        )

    return check


def run(bench: Bench) -> None:
    bench.heading("Unchanged templated files, masterless")
    before = None
    for files in (bench.size(2000, 5), bench.size(20_000, 50)):
        with Fleet(bench.bin_dir) as fleet:
            solo = fleet.masterless(file_roots=write_tree(fleet.folder, files))
            argv = solo.argv("salt-call", "--out=json", "state.apply", "sites")
            figure = timed(argv, converged(1, files), min(bench.runs, 3))
        bench.report(f"{files:,} states", figure, ("a tenth as many", before), at_most=12)
        before = figure
