"""Mounts, devices, swap and kernel modules. The last two are not the sandbox's own, so their tools
are stand-ins."""

import os
from pathlib import Path

import pytest

from harness.resources import sh, stand_in

FSTAB = Path("/etc/fstab")


@pytest.mark.sandboxed
def test_mounts(resources, local):
    def options():
        return sh(f"findmnt -no OPTIONS '{point}'").split(",")

    FSTAB.write_text("# Table\n")
    point, tmpfs = "/srv/a b", {"device": "tmpfs", "fstype": "tmpfs"}
    assert "mount point" in resources.refused("mount.mounted", point, **tmpfs)
    opts = "size=1m,mode=0750,uid=daemon,noexec,nofail,x-a"
    changes = resources.converge("mount.mounted", point + "/", mkmnt=True, opts=opts, **tmpfs)
    assert changes == {"mount": True, "persist": "new"}
    assert FSTAB.read_text() == f"# Table\ntmpfs\t\t/srv/a\\040b\ttmpfs\t{opts}\t0 0\n"
    Path(point, "kept").touch()
    changes = resources.converge("mount.mounted", point, opts=["size=2m", "noexec"], **tmpfs)
    assert changes["persist"] == "update"
    assert {"size=2048k", "noexec"} <= set(options())
    resources.converge("mount.mounted", point, opts="size=2m", **tmpfs)
    assert "noexec" not in options()
    watching = {"name": point, "opts": "size=2m", "watch": ["s0"], **tmpfs}
    _, state = resources.run_all(("cmd.run", {"name": "true"}), ("mount.mounted", watching))
    assert (state["result"], list(state["changes"])) == (True, ["umount"])
    assert "no device" in resources.refused("mount.mounted", point, device="/srv/x", fstype="ext4")
    resources.unchanged("mount.unmounted", point, device="other")

    bind = {"fstype": "none", "opts": "bind", "mkmnt": True, "persist": False}
    resources.converge("mount.mounted", "/srv/bound", device=point, **bind)
    assert os.listdir("/srv/bound") == ["kept"]
    assert "umount" in resources.converge("mount.mounted", "/srv/bound", device="/etc/apt", **bind)
    changes = resources.converge("mount.unmounted", point, persist=True)
    assert (changes, FSTAB.read_text()) == ({"umount": True, "persist": "purged"}, "# Table\n")

    resources.converge("mount.fstab_present", "t", fs_file=point, fs_vfstype="tmpfs")
    assert local.call("mount.active")[point]["device"] == "t"
    assert local.call("mount.fstab")[point]["opts"] == ["defaults"]
    assert resources.converge("mount.fstab_absent", "t", fs_file=point) == {"persist": "removed"}
    assert local.call("mount.umount", point)
    assert not local.call("mount.is_mounted", point)


def test_formatting_spares_what_is_there(resources, tmp_path):
    image = tmp_path / "image"
    assert "no device" in resources.refused("blockdev.formatted", image)
    sh(f"truncate -s 4M {image}")
    changes = resources.converge("blockdev.formatted", image, fs_type="ext2")
    assert changes == {"old": "", "new": "ext2"}
    assert "holds ext2" in resources.refused("blockdev.formatted", image)
    assert resources.converge("blockdev.formatted", image, force=True)["new"] == "ext4"


@pytest.mark.sandboxed
def test_swap_and_modules(resources, local):
    sh("echo Filename >/srv/swaps; mount --bind /srv/swaps /proc/swaps")
    stand_in("swapon", 'echo "$2 file 1020 0 -2" >>/srv/swaps')
    FSTAB.write_text("/dev/other none swap sw 0 0\n")
    changes = resources.converge("mount.swap", "/srv/area")
    assert changes == {"type": "file", "size": "1020", "used": "0", "priority": "-2"} | {
        "persist": "new"
    }
    assert FSTAB.read_text().endswith("sw 0 0\n/srv/area\t\tnone\tswap\tdefaults\t0 0\n")

    Path("/srv/loaded").write_text("Module Size Used by\nmg_old 16384 2 a,b\n")
    stand_in("lsmod", "cat /srv/loaded")
    stand_in("modprobe", '[[ $1 != mg_none ]] && echo "${1//-/_} 1 0" >>/srv/loaded')
    stand_in("rmmod", 'sed -i "/^${1//-/_} /d" /srv/loaded')
    stand_in("systemctl", "false")
    boot = Path("/etc/modules-load.d/salt_managed.conf")
    changes = resources.converge("kmod.present", "x", mods=["mg-a", "mg_old"], persist=True)
    assert changes == {"mg-a": "loaded", "mg_old": "loaded"}
    assert "modprobe" in resources.refused("kmod.present", "mg_none", persist=True)
    assert resources.converge("kmod.absent", "mg-a", persist=True) == {"mg-a": "removed"}
    assert boot.read_text() == "#mg-a\nmg_old\n"
    assert local.call("kmod.load", "mg-a", "persist=True") == ["mg-a"]
    assert boot.read_text() == "mg-a\nmg_old\n"
    assert local.call("kmod.lsmod")[0]["deps"] == ["a", "b"]
