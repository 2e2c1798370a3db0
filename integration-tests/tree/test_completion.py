"""Completion, as asked for by real shells."""

import os

import pytest

from harness import Fleet, run, until
from harness.programs import BIN, REPO

SCRIPTS = REPO / "deploy/completion"
SHELLS = {
    "bash": ("bash --norc", f"source {SCRIPTS}/mangrove.bash"),
    "zsh": ("zsh -f", f"fpath=({SCRIPTS} $fpath); autoload compinit; compinit -u -D"),
}


@pytest.fixture(scope="module")
def top():
    with Fleet() as fleet:
        top = fleet.master("top")
        edge = fleet.master("edge", fleet.master("middle", top))
        for name in ("web1", "db1", "web$(id)"):
            fleet.agent(name, edge)
        fleet.ready(top)
        yield top


@pytest.mark.parametrize(
    ("line", "offered"),
    [
        ("mangrove topo", "topology"),
        ("salt -c {} ", "db1 web1"),
        ("salt -c {} -t 5 'w", "web1"),
        ("salt -c {} -L web1,d", "web1,db1"),
        ("mangrove trace -c {} d", "db1"),
        ("salt -C 'a and b' test.pi", "test.ping"),
        ("salt '*' cmd.run ls cw", "cwd="),
        ("salt-call --local test.ec", "test.echo"),
        ("salt-run jobs.loo", "jobs.lookup_jid"),
        ("salt --prev", "--preview-target"),
        ("salt --out=fo", "--out=fold"),
        ("salt --out fo", "fold"),
        ("salt-key -c {} -d m", "middle"),
        ("salt-key -c {} -a ", ""),
        ("salt -c /nowhere --bad ", ""),
    ],
)
def test_what_is_offered(top, line, offered):
    result = run(BIN / "mangrove", "complete", line.format(top.folder)).check()
    assert sorted(result.text.split()) == offered.split()


@pytest.mark.parametrize("shell", SHELLS)
def test_tab_in_a_real_shell(top, tmp_path, shell):
    def tmux(*args):
        env = {"PATH": f"{BIN}:{os.environ['PATH']}", "SALT_CONFIG_DIR": str(top.folder)}
        return run("tmux", "-S", tmp_path / "tmux", "-f", "/dev/null", *args, env=env).check()

    def shows(text):
        until(lambda: text in tmux("capture-pane", "-p").stdout, f"the screen to show {text}")

    program, setup = SHELLS[shell]
    tmux("new-session", "-d", "-x", "200", *program.split())
    try:
        tmux("send-keys", f"{setup}; echo $((6 * 7))nd", "Enter")
        shows("42nd")
        tmux("send-keys", "-l", "salt --out=tx\tw\ttest.ec\tte\thello\n")
        shows("web1: hello")
    finally:
        tmux("kill-server")
