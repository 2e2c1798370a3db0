"""Users, groups and their SSH keys, with the machine's own tools."""

import base64
import os
import pwd
from pathlib import Path

import pytest

from harness.resources import sh

pytestmark = pytest.mark.sandboxed


def shadow(name):
    return sh(f"getent shadow {name}").split(":")


def test_users_and_groups(resources, local):
    assert resources.converge("group.present", "crew", gid=4200, members=["bin"])["gid"] == 4200
    resources.converge("group.present", "crew", gid=4201, addusers=["sys"], delusers=["bin"])
    assert sh("getent group crew") == "crew:x:4201:sys"
    assert "none" in resources.refused("group.present", "crew", members=["bin", "none"])
    assert sh("getent group crew") == "crew:x:4201:sys"
    resources.converge("group.present", "crew", members=[])
    resources.converge("user.present", "solo", gid=4201, groups=["crew"])
    assert sh("getent group crew; userdel solo") == "crew:x:4201:"
    assert "addusers" in resources.refused("group.present", "crew", members=[], addusers=["bin"])

    ann = {"uid": 4300, "gid": "crew", "groups": ["adm"], "optional_groups": ["mail", "none"]}
    changes = resources.converge("user.present", "ann", fullname="Ånn", password="$6$a$b", **ann)
    assert changes["groups"] == ["adm", "crew", "mail"]
    assert "$6$" not in str(changes)
    assert shadow("ann")[1] == "$6$a$b"
    assert Path("/home/ann").owner() == "ann"

    wishes = {"shell": "/bin/bash", "home": "/home/a/b", "roomnumber": 7, "expire": "2031-01-01"}
    assert resources.converge("user.present", "ann", maxdays=9, **wishes)["max"] == 9
    assert sh("getent passwd ann") == "ann:x:4300:4201:Ånn,7:/home/a/b:/bin/bash"
    assert (Path("/home/a").owner(), Path("/home/a/b").owner()) == ("root", "ann")
    resources.converge("user.present", "ann", groups=["sys"], remove_groups=False)
    assert local.call("user.list_groups", "ann") == ["adm", "crew", "mail", "sys"]
    assert resources.converge("user.present", "ann", groups=[]) == {"groups": ["crew"]}
    assert "allow_uid_change" in resources.refused("user.present", "ann", uid=4301)
    resources.converge("user.present", "ann", uid=4301, allow_uid_change=True)

    resources.unchanged("user.present", "ann", password="$6$c$d", enforce_password=False)
    resources.converge("user.present", "ann", password="pw", hash_password=True, password_lock=True)
    salt = shadow("ann")[1].split("$")[2]
    assert shadow("ann")[1] == "!" + local.call("shadow.gen_password", "pw", salt)
    resources.converge("user.present", "ann", password_lock=False)
    resources.converge("user.present", "ann", empty_password=True)
    assert shadow("ann")[1] == ""

    assert local.call("user.chfullname", "ann", "Ann B")
    assert local.call("group.adduser", "adm", "ann")
    assert local.call("user.info", "ann")["roomnumber"] == "7"
    assert resources.converge("user.absent", "ann", purge=True) == {"ann": "removed"}
    assert not Path("/home/a/b").exists()
    assert resources.converge("group.absent", "crew") == {"crew": ""}

    # What an earlier state may bring fails only the real run.
    assert resources.run("user.present", "bob", True, groups=["later"])["result"] is None
    assert "later" in resources.refused("user.present", "bob", groups=["later"])
    resources.converge("user.present", "bob", password_lock=False)
    assert shadow("bob")[1] == "!"
    root = shadow("root")
    assert "colon" in resources.refused("user.present", "bob", password="x\nroot:")
    assert "cannot" in resources.refused("user.present", "--help")
    assert "fullname" in resources.refused("user.present", "bob", fullname="a,b")
    assert shadow("root") == root


def key(number):
    return base64.b64encode(b"\0\0\0\x0bssh-ed25519\0\0\0\x20" + bytes([number]) * 32).decode()


def test_ssh_keys(resources, local):
    assert resources.run("ssh_auth.present", key(1), True, user="ann")["result"] is None
    assert "ann" in resources.refused("ssh_auth.present", key(1), user="ann")
    sh("useradd -m ann")
    keys = Path("/home/ann/.ssh/authorized_keys")
    options = ["no-pty", 'command="echo ssh-rsa a,b"']
    changes = resources.converge("ssh_auth.present", key(1), user="ann", options=options)
    assert changes == {key(1): "New"}
    assert keys.read_text() == f"{','.join(options)} ssh-ed25519 {key(1)}\n"
    assert sh(f"stat -c '%a %U' {keys.parent} {keys}") == "700 ann\n600 ann"
    assert local.call("ssh.auth_keys", "ann")[key(1)]["options"] == options

    keys.write_text(f"# mine\n\n{keys.read_text()}unreadable")
    line = f"ssh-ed25519 {key(1)} two words"
    assert resources.converge("ssh_auth.present", line, user="ann") == {key(1): "Updated"}
    (resources.files / "k").write_text(
        f"\ufeffssh-ed25519 {key(2)}\r\n# c\r\n\r\nssh-ed25519 {key(3)}"
    )
    resources.converge("ssh_auth.present", "team", user="ann", source="salt://k")
    assert len(local.call("ssh.auth_keys", "ann")) == 3
    resources.converge("ssh_auth.absent", "team", user="ann", source="salt://k")
    assert resources.converge("ssh_auth.absent", key(1), user="ann") == {key(1): "Removed"}
    assert keys.read_text() == "# mine\n\nunreadable\n"
    assert "line break" in resources.refused("ssh_auth.present", key(1), user="ann", comment="a\nb")
    assert "base64" in resources.refused("ssh_auth.present", "no!", user="ann")

    resources.converge("ssh_auth.present", key(1), user="ann", config="/etc/keys/%u")
    assert sh("stat -c '%a %U' /etc/keys /etc/keys/ann") == "755 root\n600 ann"

    # Links of the user's lead only where the user may go.
    private = Path("/etc/private")
    private.mkdir()
    (private / "authorized_keys").write_text("kept\n")
    keys.unlink()
    keys.symlink_to(private / "authorized_keys")
    assert "rights of ann" in resources.refused("ssh_auth.present", key(1), user="ann")
    keys.unlink()
    os.mkfifo(keys)
    os.chown(keys, pwd.getpwnam("ann").pw_uid, -1)
    assert "regular file" in resources.refused("ssh_auth.present", key(1), user="ann")
    sh(f"rm -r {keys.parent}; ln -s {private} {keys.parent}")
    assert "rights of ann" in resources.refused("ssh_auth.present", key(1), user="ann")
    assert [path.read_text() for path in private.iterdir()] == ["kept\n"]

    (resources.files / "who").write_text("id -un\n")
    assert resources.run("cmd.script", "salt://who", runas="ann")["changes"]["stdout"] == "ann"


def test_a_user_has_only_the_managed_keys(resources):
    assert "bea" in resources.refused("ssh_auth.manage", "all", user="bea", ssh_keys=[key(1)])
    sh("useradd -m bea")
    resources.converge("ssh_auth.manage", "all", user="bea", ssh_keys=[key(1), key(2)])
    keys = Path("/home/bea/.ssh/authorized_keys")
    keys.write_text(f"# mine\n{keys.read_text()}")
    wanted = [key(2), f"no-pty ssh-ed25519 {key(3)} c"]
    changes = resources.converge("ssh_auth.manage", "all", user="bea", ssh_keys=wanted)
    assert changes == {key(1): "Key removed", key(3): "New"}
    assert "base64" in resources.refused("ssh_auth.manage", "all", user="bea", ssh_keys=["no!"])
    assert keys.read_text() == f"# mine\nssh-ed25519 {key(2)}\n{wanted[1]}\n"
