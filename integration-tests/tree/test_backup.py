"""A master is backed up while it runs, and restored in its place."""

import shutil
import stat
import threading

import pytest

from harness import until
from tree.support import chain, fingerprint, keys, silence


def wipe(master):
    master.kill()
    for folder in ("etc/salt/pki", "var/cache"):
        shutil.rmtree(master.folder / folder)


def test_a_lost_master_comes_back_from_a_backup_taken_under_load(fleet):
    top, _, agent = chain(fleet)
    before, backup = fingerprint(top), fleet.folder / "new/backup"
    jid = top.request("publish", tgt="*", fun="cmd.run", arg=["echo kept"], watch=True)[0]["jid"]
    busy = threading.Thread(target=lambda: [top.returns("*", "cmd.run", "true") for _ in range(9)])
    busy.start()
    top.run("mangrove backup", backup).check()
    busy.join()
    assert all(stat.S_IMODE(path.stat().st_mode) & 0o077 == 0 for path in backup.rglob("*"))

    wipe(top)
    top.run("mangrove restore", backup).check()
    top.configure(auto_accept=False)
    top.start()
    top.wait_for(agent)
    assert fingerprint(top) == before
    assert top.lookup(jid) == {"web1": "kept"}


def test_a_job_that_ran_after_the_backup_does_not_run_again(fleet, effect):
    top, _, agent = chain(fleet)
    agent.stop()
    jid = top.submit("-t", "600", "web1", "cmd.run", effect.command)
    top.run("mangrove backup", fleet.folder / "backup").check()
    agent.start()
    until(lambda: top.lookup(jid))

    wipe(top)
    top.run("mangrove restore", fleet.folder / "backup").check()
    top.start()
    top.wait_for(agent)
    assert top.request("jobs", open=True) == []
    assert "Pending" in silence(top, jid, "web1")
    assert effect.runs == 1


def test_a_restore_destroys_nothing(fleet):
    top, backup = fleet.master("top"), fleet.folder / "backup"
    top.run("mangrove backup", backup).check()
    assert "exists" in top.run("mangrove backup", backup).stderr
    top.wait_for(fleet.agent("web1", top))
    assert "stop the master first" in top.run("mangrove restore", backup).stderr
    top.kill()
    assert "is not a backup" in top.run("mangrove restore", fleet.folder).stderr

    store = backup / "pki/mangrove-roster.db"
    whole = store.read_bytes()
    for damaged in (whole[:4096] + b"\xff" * (len(whole) - 4096), b""):
        store.write_bytes(damaged)
        assert "mangrove-roster.db" in top.run("mangrove restore", backup).stderr
        assert "web1" in top.run("salt-key", "-l", "accepted").stdout

    store.write_bytes(whole)
    top.run("mangrove restore", backup).check()
    top.configure(auto_accept=False)
    top.start()
    assert keys(top, "accepted") == set()
    assert len(list(top.folder.rglob("replaced-*/mangrove-*.db"))) >= 2


@pytest.mark.sandboxed
@pytest.mark.parametrize("knows_user", [True, False], ids=["config", "unit"])
def test_ssh_hosts_keep_their_keys_and_the_user_gets_all(fleet, knows_user):
    """A restore cannot know a user whom only the unit names: then the start hands all over."""
    fleet.folder.chmod(0o755)
    fleet.bin_dir = shutil.copytree(fleet.bin_dir, fleet.folder / "bin", symlinks=True)
    roster = fleet.folder / "roster"
    roster.write_text(f"web1: {{host: {fleet.new_address()}}}\n")
    top = fleet.master("top", roster_file=str(roster), ssh_tree_hosts=["*"])
    until(lambda: keys(top, "accepted") == {"web1"})
    before = {path: path.read_bytes() for path in top.pki.rglob("mangrove.key")}
    assert len(before) == 2
    top.run("mangrove backup", backup := fleet.folder / "backup").check()
    assert all(stat.S_IMODE(path.stat().st_mode) & 0o077 == 0 for path in backup.rglob("*"))

    wipe(top)
    top.configure(user="daemon" if knows_user else None)
    for _ in ("onto nothing", "over the first"):
        top.run("mangrove restore", backup).check()
    if not knows_user:
        top.configure(user="daemon")
        top.start()
        top.stop()
    assert {path: path.read_bytes() for path in before} == before
    checked = top.pki.glob("**/*" if knows_user else "mangrove*/**/*")
    assert {path.owner() for path in checked} == {"daemon"}
