"""What the bootstrap script writes and refuses. test_packages.py has it start daemons."""

import shutil
from pathlib import Path

import pytest
import yaml

from harness import BIN, REPO, run

BOOTSTRAP = REPO / "deploy/bootstrap.sh"


@pytest.mark.parametrize(
    ("words", "reason"),
    [
        (["--bogus"], "no option"),
        (["-A"], "needs a value"),
        (["-A", "top' # x"], "not an address"),
        (["-i", "a b"], "not a name"),
        (["--token-file", "/dev/null"], "holds no token"),
        (["--git", "a", "--bundle", "b"], "choose one"),
        (["--git", "a", "--sha256", "0" * 64], "cannot check"),
        (["-M", "-N", "-A", "top"], "needs -S"),
    ],
)
def test_bad_options(words, reason):
    result = run(BOOTSTRAP, *words)
    assert result.code == 1
    assert reason in result.stderr


def settings(folder):
    merged = {}
    for path in Path(folder).glob("*.conf"):
        merged |= yaml.safe_load(path.read_text())
    return merged


def install():
    for folder in ("/etc/salt", "/etc/mangrove"):
        shutil.rmtree(folder, ignore_errors=True)
    shutil.copy(BIN / "mangrove", "/usr/local/bin")


@pytest.mark.sandboxed
def test_a_config_that_exists_is_heeded():
    install()
    etc = Path("/etc/salt")
    etc.mkdir()
    master = "\ufeffinterface: 'fd00::1' # inside\r\nret_port: 5506\r\norder_masters: False\r\n"
    (etc / "master").write_text(f"{master}user: daemon")
    (etc / "minion").write_text("id: web1\nmaster: elsewhere\n")
    assert "has the id web1" in run(BOOTSTRAP, "-X", "-i", "web2").stderr
    run(BOOTSTRAP, "-X", "-M", "-i", "web1").check()
    assert settings(etc / "master.d") == settings(etc / "minion.d") == {}

    (etc / "minion").unlink()
    relay = ["-X", "-S", "-A", "top"]
    run(BOOTSTRAP, *relay, "-N", "--token-file", "-", stdin="mg1.a").check()
    token_file = etc / "master.d/99-join-token.conf"
    assert token_file.group() == "daemon"
    assert "warning" not in run(BOOTSTRAP, *relay, "-N").stdout
    assert str(token_file) in run(BOOTSTRAP, *relay, "-N", "-A", "second").stdout

    token_file.unlink()
    run(BOOTSTRAP, *relay).check()
    assert settings(etc / "minion.d")["master"] == ["[fd00::1]:5506"]
    run(BOOTSTRAP, "-X", "-M", "-A", "top").check()
    assert settings(etc / "minion.d")["master"] == ["top"]


@pytest.mark.sandboxed
def test_an_agent_beside_salt():
    install()
    shutil.copytree(REPO / "deploy/beside-salt", "/usr/local/share/mangrove/beside-salt")
    shutil.copy("/bin/true", "/usr/local/bin/salt-minion")
    assert "Salt is installed" in run(BOOTSTRAP, "-X").stderr

    parents = ["-A", "top", "-A", "[fd00::3]:4506"]
    tokens = "\ufeffmg1.a-b\r\n\r\nmg1.c_d\r\n"
    words = ["-X", "--beside-salt", *parents, "-i", "1e3", "--token-file", "-"]
    run(BOOTSTRAP, *words, stdin=tokens).check()
    run(BOOTSTRAP, "-X").check()
    assert settings("/etc/mangrove/minion.d") == {
        "master": parents[1::2],
        "join_token": ["mg1.a-b", "mg1.c_d"],
    }
    token_file = Path("/etc/mangrove/minion.d/99-join-token.conf")
    assert token_file.stat().st_mode & 0o777 == 0o600
    token_file.unlink()
    call = ["/usr/local/bin/mangrove", "call", "--local", "--out=json", "config.get"]
    assert run(*call, "id").json == {"local": "1e3"}
    assert run(*call, "master_port").json == {"local": 4606}
    assert not Path("/etc/salt").exists()

    assert "SHA-256" in run(BOOTSTRAP, "--bundle", BOOTSTRAP, "--sha256", "0" * 64).stderr
    assert "needs --sha256" in run(BOOTSTRAP, "--bundle", "file:///srv/bundle").stderr
