"""Services, through a SysV script and under a real systemd in namespaces of its own."""

from pathlib import Path

import pytest

from harness import Node
from harness.resources import sh
from harness.systemd import booted_systemd, can_boot_systemd

pytestmark = pytest.mark.sandboxed

CALLS = Path("/srv/calls")
SCRIPT = """#!/bin/sh
### BEGIN INIT INFO
# Provides: tinyd
# Default-Start: 2 3 4 5
# Default-Stop: 0 1 6
### END INIT INFO
case $1 in
    status) test -e /run/tinyd; exit ;;
    start) touch /run/tinyd ;;
    stop) rm /run/tinyd ;;
esac
echo $1 >>/srv/calls
"""
UNIT = """[Service]
ExecStartPre=/bin/sh -c 'echo start >>/srv/calls'
ExecStart=/bin/sleep infinity
ExecReload=/bin/sh -c 'echo reload >>/srv/calls'
[Install]
WantedBy=multi-user.target
Alias=other.service
"""


def calls():
    """What the service was told since the last look."""
    text = CALLS.read_text() if CALLS.exists() else ""
    CALLS.unlink(missing_ok=True)
    return text.split()


def check_life_cycle(resources, local, restart):
    def watch(test=False, **arguments):
        service = ("service.running", {"name": "tinyd", "watch": ["s0"], **arguments})
        state = resources.run_all(("test.succeed_with_changes", {}), service, test=test)[1]
        assert state["result"] is (None if test else True), state
        return calls()

    assert resources.converge("service.running", "tinyd") == {"tinyd": True}
    assert calls() == ["start"]
    assert watch(test=True) == []
    assert watch() == [restart]
    assert watch(reload=True) == ["reload"]
    assert watch(enable=True) == [restart]
    assert "tinyd" in local.call("service.get_enabled")
    resources.converge("service.disabled", "tinyd")
    resources.converge("service.enabled", "tinyd")
    resources.converge("service.running", "tinyd", enable=False)
    assert local.call("service.status", "tiny*") == {"tinyd": True}
    assert resources.converge("service.dead", "tinyd") == {"tinyd": False}
    assert local.call("service.status", "tinyd") is False
    calls()
    assert watch() == ["start"]

    assert resources.run("service.running", "absent", True)["result"] is None
    assert "absent" in resources.refused("service.running", "absent")
    assert resources.run("service.dead", "absent", enable=False)["result"] is True
    resources.unchanged("service.disabled", "absent")
    for name in ("--all", "../x", "t*"):
        assert "cannot be" in resources.refused("service.dead", name)


def test_sysv(resources, local):
    sh("rm -rf /run/systemd")
    for name, text in (("tinyd", SCRIPT), ("liar", '#!/bin/sh\ntest "$1" != status\n')):
        Path(f"/etc/init.d/{name}").write_text(text)
        Path(f"/etc/init.d/{name}").chmod(0o755)
    check_life_cycle(resources, local, "restart")
    assert "not running" in resources.refused("service.running", "liar")
    assert "systemd" in resources.refused("service.masked", "tinyd")
    resources.unchanged("service.running", "liar", sig="-m pytest ")


@pytest.fixture
def systemd(monkeypatch):
    """Boots systemd, and runs the node's commands beside it."""
    if not can_boot_systemd():
        pytest.skip("needs systemd, and a control group to give it")
    with booted_systemd() as enter:
        argv = Node.argv
        monkeypatch.setattr(Node, "argv", lambda *args: [*enter, *argv(*args)])
        yield


def test_systemd(resources, local, systemd):
    folder = Path("/usr/local/lib/systemd/system")
    folder.mkdir(parents=True, exist_ok=True)
    unit = folder / "tinyd.service"
    unit.write_text(UNIT)
    check_life_cycle(resources, local, "start")

    unit.write_text(UNIT.replace("echo start", "echo edited"))
    assert local.call("service.restart", "tinyd")
    assert calls() == ["edited"]
    resources.converge("service.enabled", "tinyd")
    resources.unchanged("service.running", "other", enable=True)
    assert resources.run("service.dead", "other", enable=False)["result"] is True
    resources.unchanged("service.dead", "tinyd", enable=False)

    for runtime, key in ((True, "runtime masked"), (False, "masked")):
        changes = resources.converge("service.masked", "tinyd", runtime=runtime)
        assert changes == {key: {"old": False, "new": True}}
    resources.converge("service.unmasked", "tinyd", runtime=True)
    assert "masked" in resources.refused("service.running", "tinyd")
    resources.converge("service.running", "tinyd", unmask=True)

    (folder / "broken.service").write_text("[Service]\nType=oneshot\nExecStart=/bin/false\n")
    assert "broken" in resources.refused("service.running", "broken")
    resources.unchanged("service.dead", "broken", enable=False)
