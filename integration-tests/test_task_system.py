"""The modules of playbooks that change a machine."""

import grp
import pwd
import subprocess
from pathlib import Path

import pytest

from harness import run, until
from harness.resources import sh, stand_in
from harness.systemd import booted_systemd, can_boot_systemd
from harness.tasks import Tasks
from test_application_states import SERVED, add_wheel
from test_pkg_states import REPO, make_apt_repository
from test_pkgrepo_states import make_signed_repository
from test_service_states import SCRIPT, UNIT, calls

pytestmark = [pytest.mark.sandboxed, pytest.mark.slow]
tasks = Tasks()


def test_accounts():
    assert tasks.converge("group", name="crew", gid=4300)["gid"] == 4300
    made = tasks.converge(
        "user", name="ann", uid=4201, groups="crew", comment="Ann,1", password="*"
    )
    assert (made["uid"], made["home"], made["comment"]) == (4201, "/home/ann", "Ann,1")
    tasks.converge("user", name="ann", groups=["daemon"], append=True)
    assert "ann" in grp.getgrnam("crew").gr_mem
    tasks.converge("user", name="ann", groups="")
    assert grp.getgrnam("crew").gr_mem == []
    tasks.unchanged("user", name="ann", password="$6$a$b", update_password="on_create")
    tasks.converge("user", name="ann", home="/srv/ann", move_home=True)
    made = tasks.converge("user", name="ann", generate_ssh_key=True, ssh_key_type="ed25519")
    assert Path("/srv/ann/.ssh/id_ed25519").owner() == "ann"

    key, file = made["ssh_public_key"], Path("/srv/ann/.ssh/authorized_keys")
    tasks.converge("authorized_key", user="ann", key=key, key_options="no-pty")
    assert file.read_text() == f"no-pty {key}\n"
    tasks.converge("authorized_key", user="ann", key=key, state="absent")
    assert file.read_text() == ""

    tasks.converge("file", path="/srv/ann", owner="daemon", group="crew", recurse=True)
    assert (file.owner(), file.group()) == ("daemon", "crew")
    assert "bob" in tasks.refused("file", path=file, owner="bob")
    became = tasks.send({"module": "command", "args": {"cmd": "id -un"}, "become_user": "daemon"})
    assert became["stdout"] == "daemon"
    tasks.converge("user", name="ann", state="absent")
    tasks.converge("group", name="crew", state="absent")
    assert "ann" not in [user.pw_name for user in pwd.getpwall()]


def test_packages():
    def versions():
        packages = tasks.run("package_facts", True)["ansible_facts"]["packages"]
        return {name: found[0]["version"] for name, found in packages.items() if name != "dpkg"}

    REPO.mkdir()
    make_apt_repository()
    assert tasks.run("apt", update_cache=True)["cache_updated"]
    tasks.unchanged("apt", update_cache=True, cache_valid_time=3600)
    tasks.converge("apt", name=["ta=1.9*"])
    tasks.converge("apt", deb=REPO / "tb-1.0.deb")
    assert versions() == {"ta": "1.9-1", "tb": "1.0-1", "tlib": "1-1"}
    tasks.converge("package", name="ta", state="latest")
    tasks.converge("apt", upgrade="dist")
    tasks.converge("apt", pkg="ta", state="absent", purge=True, autoremove=True)
    assert (versions(), Path("/etc/ta.conf").exists()) == ({"tb": "2.0-1"}, False)
    assert "none" in tasks.refused("apt", name="none")
    for module in ("dnf", "yum"):
        tasks.unchanged(module, name="tb")


def test_repositories():
    fingerprint = make_signed_repository()
    sh("rm -rf /etc/apt/{sources.list*,apt.conf.d/*} /var/lib/apt/lists/*")
    key = {"keyring": "/etc/apt/trusted.gpg.d/t.gpg"}
    assert tasks.converge("apt_key", file="/srv/key.asc", **key)["id"] == fingerprint
    line, file = "deb file:///srv/repo ./", Path("/etc/apt/sources.list.d/srv_repo.list")
    tasks.converge("apt_repository", repo=line)
    assert (file.read_text(), "Candidate: 7" in sh("apt-cache policy t")) == (f"{line}\n", True)
    tasks.converge("apt_repository", repo=line, state="absent", update_cache=False)
    assert not file.exists()
    tasks.converge("apt_key", id=fingerprint[-16:], state="absent", **key)

    where = {"name": "t", "reposdir": "/srv/yum"}
    tasks.converge("yum_repository", **where, description="T", baseurl="file:///t", gpgcheck=False)
    assert sh("cat /srv/yum/t.repo") == "[t]\nbaseurl = file:///t\ngpgcheck = 0\nname = T"
    tasks.converge("yum_repository", **where, state="absent")
    tasks.converge("debconf", name="t", question="t/q", vtype="boolean", value=True)
    assert sh("debconf-show t") == "* t/q: true"


def check_service(host, module):
    host.converge(module, name="tinyd", state="started", enabled=True)
    assert host.run(module, True, name="tinyd", state="restarted")["changed"]
    assert host.run(module, name="tinyd", state="reloaded")["changed"]
    assert calls() == ["start", "reload"]
    host.converge(module, name="tinyd", enabled="no")
    host.converge(module, name="tinyd", state="stopped")
    assert "Could not find" in host.refused(module, name="none", state="started")


def test_services():
    sh("rm -rf /run/systemd /etc/init.d/* /etc/rc?.d/*")
    Path("/etc/init.d/tinyd").write_text(SCRIPT)
    Path("/etc/init.d/tinyd").chmod(0o755)
    check_service(tasks, "service")
    assert tasks.run("service_facts")["ansible_facts"]["services"]["tinyd"]["state"] == "stopped"


def test_systemd_units():
    if not can_boot_systemd():
        pytest.skip("cannot boot systemd here")
    with booted_systemd() as enter:
        host = Tasks(*enter)
        sh("mkdir -p /usr/local/lib/systemd/system")
        Path("/usr/local/lib/systemd/system/tinyd.service").write_text(UNIT)
        host.unchanged("systemd", daemon_reload=True)
        check_service(host, "systemd")
        result = host.converge("systemd_service", name="tinyd", masked=True)
        assert result["status"]["ActiveState"] == "inactive"


def test_cron_and_sysctl():
    sh("crontab - <<<'@daily own'")
    tasks.converge("cron", name="tidy", job="old", hour=3)
    tasks.converge("cron", name="tidy", job="new", minute="*/5")
    tasks.converge("cron", name="MAILTO", env=True, job="ann")
    assert sh("crontab -l") == 'MAILTO="ann"\n@daily own\n#Ansible: tidy\n*/5 * * * * new'
    tasks.converge("cron", name="tidy", state="absent")
    assert "one line" in tasks.refused("cron", name="t", job="a\nb")
    tasks.converge("cron", name="t", job="j", special_time="reboot", cron_file="t", user="root")
    assert Path("/etc/cron.d/t").read_text() == "#Ansible: t\n@reboot root j\n"
    tasks.converge("cron", name="t", cron_file="t", state="absent")
    assert not Path("/etc/cron.d/t").exists()

    own = {"name": "net.ipv4.ip_default_ttl", "sysctl_file": "/srv/sysctl.conf"}  # The sandbox's.
    tasks.converge("sysctl", **own, value=77)
    shown = sh("cat /srv/sysctl.conf /proc/sys/net/ipv4/ip_default_ttl")
    assert shown == "net.ipv4.ip_default_ttl=77\n77"
    tasks.converge("sysctl", **own, state="absent")


def test_modules_that_are_states():
    tasks.converge("timezone", name="Asia/Kathmandu")
    assert sh("unset TZ; date +%z") == "+0545"
    Path("/etc/locale.gen").write_text("# fi_FI ISO-8859-1\n")
    tasks.converge("locale_gen", name="fi_FI")
    tasks.converge("alternatives", name="t", link="/srv/t", path="/bin/true")
    assert Path("/srv/t").samefile("/bin/true")
    tasks.converge("apache2_module", name="rewrite")
    tasks.converge("apache2_module", name="rewrite", state="absent")
    tasks.converge("mount", path="/srv/m", src="t", fstype="tmpfs", state="mounted")
    assert (Path("/srv/m").is_mount(), "/srv/m" in sh("cat /etc/fstab")) == (True, True)
    tasks.converge("mount", path="/srv/m", state="absent")
    assert not Path("/srv/m").is_mount()
    stand_in("lsmod", "echo Module; cat /srv/loaded 2>/dev/null; true")
    stand_in("modprobe", 'echo "tiny 1 0" >/srv/loaded')
    tasks.converge("modprobe", name="tiny")


def test_pip():
    SERVED.mkdir()
    add_wheel("tiny_a", "1.9")
    sh("/usr/bin/python3 -m venv --without-pip --system-site-packages /srv/env")  # Much quicker.
    args = {"name": "tiny-a", "executable": "/srv/env/bin/python"}
    tasks.converge("pip", **args, version="1.9", extra_args=f"--no-index -f {SERVED}/tiny-a")
    assert sh("/srv/env/bin/python -m tiny_a") == "1.9"


def test_mysql():
    def ask(sql):
        return run("mariadb", "--no-defaults", "-S", "/srv/my.sock", "-NBe", sql).stdout

    options = ["--no-defaults", "--datadir=/srv/my", "--user=root", "--innodb-log-file-size=4M"]
    run("mariadb-install-db", *options, "--skip-test-db", seconds=600).check()
    argv = ["/usr/sbin/mariadbd", *options, "--socket=/srv/my.sock", "--skip-networking"]
    login = {"login_unix_socket": "/srv/my.sock"}
    with subprocess.Popen(argv, stderr=subprocess.DEVNULL) as server:
        try:
            until(lambda: ask("SELECT 1"), "MariaDB", 300)
            tasks.converge("mysql_db", name="shop", encoding="latin1", **login)
            tasks.converge("mysql_user", name="a", password="p", priv="shop.*:ALL,GRANT", **login)
            assert "ALL PRIVILEGES ON `shop`.*" in ask("SHOW GRANTS FOR a@localhost")
            tasks.unchanged("mysql_user", name="a", **login)
            tasks.converge("mysql_user", name="a", state="absent", **login)
            tasks.converge("mysql_db", name="shop", state="absent", **login)
        finally:
            server.kill()


def test_firewalls():
    """Both tools load kernel modules, so stand-ins keep their rules as files."""
    stand_in(
        "firewall-cmd",
        """rule=/srv/${1#--*-}$2; case $1 in
           --query-*) test -e $rule ;; --add-*) touch $rule ;; *) rm $rule ;; esac""",
    )
    tasks.converge("firewalld", service="http", permanent=True, immediate=True, state="enabled")
    tasks.converge("firewalld", service="http", state="disabled")
    assert sh("cd /srv; echo service*") == "service=http--permanent"
    stand_in(
        "ufw",
        """case $1 in status) cat /srv/on 2>/dev/null; exit 0 ;;
           --force) echo 'Status: active' >/srv/on; exit ;; --dry-run) dry=1; shift ;; esac
           test -e "/srv/$*" && echo Skipping && exit
           test $dry || touch "/srv/$*"; echo Rules updated""",
    )
    tasks.converge("ufw", rule="allow", port=22, proto="tcp")
    assert Path("/srv/allow from any to any port 22 proto tcp").exists()
    tasks.converge("ufw", state="enabled")
