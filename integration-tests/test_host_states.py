"""The machine's own settings: cron, sysctl, alternatives, debconf, time, locales and aliases."""

import os
import random
from pathlib import Path

import pytest

from harness.resources import sh

MARKER = "# Lines below here are managed by Salt, do not edit\n"


@pytest.mark.sandboxed
def test_cron(resources, local):
    own = "MAILTO=me\n0 0 * * * mine\n"
    old = "# Nightly SALT_CRON_IDENTIFIER:n\n5 4 * * * old\n1\t2 * * * by  hand\n"
    sh(f"printf '{own}{MARKER}{old}' | crontab -")
    resources.unchanged("cron.present", "old", minute=5, hour=4, identifier="n")
    job = {"minute": "*/5", "dayweek": "MON", "identifier": "n", "commented": True}
    assert resources.converge("cron.present", "new 'a  b'\n", **job) == {"root": "new 'a  b'"}
    resources.converge("cron.present", "up", special="@reboot", comment="# a\nb\n", identifier=None)
    assert resources.converge("cron.env_present", "EMPTY") == {"root": "EMPTY"}
    assert local.call("cron.raw_cron", "root") == (
        f'{own}{MARKER}EMPTY=""\n1 2 * * * by  hand\n'
        "# Nightly SALT_CRON_IDENTIFIER:n\n#DISABLED#*/5 * * * mon new 'a  b'\n"
        "# a\n# b\n# \n@reboot up\n"
    )
    resources.converge("cron.absent", "other", identifier="n")
    resources.converge("cron.absent", "up", special="@reboot")
    resources.converge("cron.env_absent", "EMPTY")
    assert local.call("cron.raw_cron", "root") == f"{own}{MARKER}1 2 * * * by  hand\n"

    resources.converge("cron.present", "x", user="daemon", minute="random", hour="2:3")
    [job] = local.call("cron.list_tab", "daemon")["crons"]
    assert 0 <= int(job["minute"]) < 60
    assert job["hour"] in "23"
    assert local.call("cron.set_job", "daemon", *"1****x", "identifier=x") == "updated"
    assert local.call("cron.rm_job", "daemon", "x", "minute=2", "identifier=x") == "absent"
    assert "one line" in resources.refused("cron.present", "a\n* * * * * b")
    assert "minute" in resources.refused("cron.present", "a", minute=61)
    assert resources.run("cron.present", "a", True, user="later")["result"] is None
    assert "no user" in resources.refused("cron.present", "a", user="later")

    (resources.files / "tab").write_bytes(b"\xef\xbb\xbf@daily {{ what }}\r\n@hourly b")
    resources.converge("cron.file", "salt://tab", template="jinja", context={"what": "a"})
    assert local.call("cron.raw_cron", "root") == "@daily a\n@hourly b\n"


@pytest.mark.sandboxed
def test_what_is_written_reads_back(resources):
    """Awkward text must not make a second run find work, nor disturb a neighbour."""
    rng = random.Random(1)

    def text(extra=""):
        return "".join(rng.choices("ab #=:@\"'é\t" + extra, k=rng.randrange(6)))

    states = []
    for n in range(12):
        job = {"name": f"x{n}{text()}", "identifier": f"{n}{text()}.", "comment": text("\n")}
        job |= rng.choice([{"special": "@daily"}, {"minute": n}, {"commented": True}])
        line = {"fs_file": f"/m{n}{text(chr(10))}", "fs_vfstype": "t", "mount": False}
        states += [("cron.present", job), ("mount.fstab_present", {"name": f"d{text()}", **line})]
    assert all(state["result"] and state["changes"] for state in resources.run_all(*states))
    assert all(state["result"] and not state["changes"] for state in resources.run_all(*states))


@pytest.mark.sandboxed
def test_sysctl(resources, local):
    """These parameters belong to the sandbox's own network."""
    name, config = "net.ipv4.ip_local_port_range", Path("/etc/new/a.conf")
    changes = resources.converge("sysctl.present", name, value="2000 3000", config=config)
    assert changes == {name: "2000 3000"}
    assert config.read_text() == f"#\n# Kernel sysctl configuration\n#\n{name} = 2000 3000\n"
    assert local.call("sysctl.assign", name, "4000 5000") == {name: "4000 5000"}
    resources.converge("sysctl.present", name, value="2000 3000", config=config)
    assert local.call("sysctl.get", name) == "2000\t3000"
    assert local.call("sysctl.show", config) == {name: "2000 3000"}

    Path("/etc/sysctl.conf").write_text("#net.ipv4.ip_forward=0\nnet.ipv4.ip_forward=0\na = 1\n")
    resources.converge("sysctl.present", "net.ipv4.ip_forward", value=1)
    assert sh("cat /etc/sysctl.conf") == "#net.ipv4.ip_forward=0\nnet.ipv4.ip_forward = 1\na = 1"
    assert "net.none" in resources.refused("sysctl.present", "net.none", value=1)
    assert "cannot be" in resources.refused("sysctl.present", "net.//.//.x", value=1)


@pytest.mark.sandboxed
def test_alternatives_and_debconf(resources, local):
    sh("touch /opt/t /opt/t2")
    for path, priority in (("/opt/t2", 20), ("/opt/t", 10)):
        choice = {"link": "/usr/bin/mg-t", "path": path, "priority": priority}
        assert resources.converge("alternatives.install", "t", **choice) == {"name": "t", **choice}
    assert resources.converge("alternatives.set", "t", path="/opt/t") == {"path": "/opt/t"}
    assert local.call("alternatives.show_current", "t") == "/opt/t"
    assert resources.converge("alternatives.auto", "t") == {"path": "/opt/t2"}
    assert "/opt/no" in resources.refused("alternatives.set", "t", path="/opt/no")
    assert resources.converge("alternatives.remove", "t", path="/opt/t2") == {"path": "/opt/t"}
    resources.converge("alternatives.remove", "t", path="/opt/t")
    assert not os.path.lexists("/usr/bin/mg-t")

    sh("rm /var/cache/debconf/*")  # An empty database is quick to read.
    data = {
        "p/on": {"type": "boolean", "value": True},
        "p/word": {"type": "password", "value": "s3cret word"},
    }
    assert "s3cret" not in str(resources.run("debconf.set", "p", True, data=data))
    changes = resources.converge("debconf.set", "p", data=data)
    assert changes == {"p/on": "true", "p/word": "(password hidden)"}
    seed = "\ufeffq q/empty string\r\n# A comment\r\nq q/n string 1\r\n"
    (resources.files / "seed").write_bytes(seed.encode())
    resources.converge("debconf.set_file", "x", source="salt://seed")
    assert local.call("debconf.show", "q") == [["q/empty", "string", ""], ["q/n", "string", "1"]]
    assert local.call("debconf.set", "q", "q/on", "boolean", "true")
    assert sh("echo get q/on | debconf-communicate") == "0 true"


@pytest.mark.sandboxed
def test_time_zone_and_locales(resources, local):
    Path("/etc/adjtime").write_text("0.0 0 0.0\n0\nLOCAL\n")
    changes = resources.converge("timezone.system", "Asia/Kathmandu")
    assert changes == {"timezone": "Asia/Kathmandu", "utc": True}
    assert sh("unset TZ; date +%z; cat /etc/timezone /etc/adjtime").split() == [
        *("+0545", "Asia/Kathmandu", "0.0", "0", "0.0", "0", "UTC")
    ]
    assert "no time zone" in resources.refused("timezone.system", "Asia")
    assert local.call("timezone.get_zone") == "Asia/Kathmandu"
    assert local.call("timezone.set_zone", "Etc/GMT+2")
    assert local.call("timezone.zone_compare", "Etc/GMT+2")
    assert local.call("timezone.set_hwclock", "localtime")
    assert local.call("timezone.get_hwclock") == "localtime"

    Path("/etc/locale.gen").write_text("# fi_FI ISO-8859-1\n# fi_FI.UTF-8 UTF-8\n")
    assert resources.converge("locale.present", "fi_FI") == {"locale": "fi_FI"}
    assert sh("cat /etc/locale.gen") == "fi_FI ISO-8859-1\n\n# fi_FI.UTF-8 UTF-8"
    resources.unchanged("locale.present", "fi_FI.ISO-8859-1 ISO-8859-1")
    assert "not among" in resources.refused("locale.present", "xx_XX.UTF-8")
    resources.converge("locale.system", "fi_FI")
    assert sh(". /etc/default/locale; echo $LANG") == local.call("locale.get_locale") == "fi_FI"
    assert "cannot be" in resources.refused("locale.system", "$(id)")


@pytest.mark.sandboxed
def test_aliases(resources, local):
    aliases = Path("/etc/aliases")
    aliases.write_text('# Mail\nroot:   a  # why\nlist: a,\n  b\nrun: "|x #1"\n')
    assert local.call("aliases.list_aliases") == {"root": "a", "list": "a, b", "run": '"|x #1"'}
    assert resources.converge("alias.present", "root", target=["b", "c"]) == {"alias": "root"}
    resources.converge("alias.present", "new", target="d")
    assert aliases.read_text() == '# Mail\nroot: b, c  # why\nlist: a,\n  b\nrun: "|x #1"\nnew: d\n'
    resources.converge("alias.absent", "list")
    assert aliases.read_text() == '# Mail\nroot: b, c  # why\nrun: "|x #1"\nnew: d\n'
    assert local.call("aliases.set_target", "new", "e")
    assert local.call("aliases.has_target", "new", "e")
    assert local.call("aliases.rm_alias", "new")
    assert local.call("aliases.get_target", "new") == ""
    assert "one line" in resources.refused("alias.present", "a", target="b\nroot: c")


def test_variables_last_for_the_run(resources):
    setting = ("environ.setenv", {"name": "x", "value": {"MG_A": "1", "HOME": False}})
    showing = ("cmd.run", {"name": 'echo "$MG_A:$HOME"'})
    dry, again = resources.run_all(setting, setting, test=True)
    assert dry["result"] is again["result"] is None
    first, shown, second = resources.run_all(setting, showing, setting)
    assert first["changes"] == {"MG_A": "1", "HOME": ""}
    assert (shown["changes"]["stdout"], second["changes"]) == ("1:", {})


def test_hard_links_and_encoded_files(resources, tmp_path):
    file, link = tmp_path / "file", tmp_path / "new/link"
    changes = resources.converge("file.decode", file, encoded_data="AP8K\n")
    assert (changes["old"], file.read_bytes()) == (None, b"\0\xff\n")
    assert resources.converge("file.decode", file, encoded_data="YQ==")["old"] == changes["new"]
    assert "not base64" in resources.refused("file.decode", file, encoded_data="*")

    resources.converge("file.hardlink", link, target=file, makedirs=True)
    assert link.samefile(file)
    other = tmp_path / "other"
    other.write_text("precious")
    assert "force" in resources.refused("file.hardlink", other, target=file)
    resources.refused("file.hardlink", other, target=tmp_path / "none", force=True)
    assert other.read_text() == "precious"
    resources.converge("file.hardlink", other, target=file, force=True)


def test_patches_apply_whole_and_once(resources, tmp_path):
    def hunk(name, lines):
        return f"--- a/{name}\n+++ b/{name}\n@@ -1 +1,2 @@\n{lines}"

    one, two = tmp_path / "t/one", tmp_path / "t/two"
    one.parent.mkdir()
    one.write_text("a\n")
    two.write_text("other\n")
    (resources.files / "p").write_text(hunk("one", " a\n+b\n") + hunk("two", "-x\n+y\n+z\n"))
    assert "not fit" in resources.refused("file.patch", one.parent, source="salt://p", strip=1)
    two.write_text("x\n")
    resources.converge("file.patch", one.parent, source="salt://p", strip=1)
    assert (one.read_text(), two.read_text()) == ("a\nb\n", "y\nz\n")
    (resources.files / "q").write_text("--- one\n+++ one\n@@ -2 +2 @@\n-b\n+{{ 1 + 1 }}\n")
    resources.converge("file.patch", one, source="salt://q", template="jinja")
    assert (one.read_text(), sorted(os.listdir(one.parent))) == ("a\n2\n", ["one", "two"])


def test_rsync(resources, tmp_path):
    sh(f"cd {tmp_path}; mkdir from; touch from/{{'a b',skip}}")
    copy = {"source": f"{tmp_path}/from/", "exclude": "skip", "delete": True}
    assert "prepare" in resources.refused("rsync.synchronized", tmp_path / "to", **copy)
    changes = resources.converge("rsync.synchronized", tmp_path / "to", prepare=True, **copy)
    assert changes["copied"].endswith("a b")
    assert changes["deleted"] == "N/A"
    (tmp_path / "to/extra").touch()
    assert resources.converge("rsync.synchronized", tmp_path / "to", **copy)["deleted"] == "extra"
    assert os.listdir(tmp_path / "to") == ["a b"]
