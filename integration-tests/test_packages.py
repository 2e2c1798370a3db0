"""The Debian packages and the bootstrap script, under a real systemd. Needs `make package`."""

import json
from pathlib import Path

import pytest

from harness import BIN, REPO, run, until
from harness.systemd import booted_systemd, can_boot_systemd

PACKAGES = sorted((BIN.parent / "packages").glob("*.deb"))
BOOTSTRAP = REPO / "deploy/bootstrap.sh"

pytestmark = [
    pytest.mark.sandboxed,
    pytest.mark.slow,
    pytest.mark.skipif(not PACKAGES, reason="this build has no packages: run `make package`"),
]


@pytest.fixture
def sh():
    """Runs shell commands on a machine that has just installed the packages."""
    if not can_boot_systemd():
        pytest.skip("needs systemd, and a control group to give it")
    with booted_systemd() as enter:

        def sh(script):
            return run(*enter, "sh", "-ec", script).check().stdout.strip()

        sh(f"""rm -rf /usr/sbin/policy-rc.d /etc/salt /etc/mangrove /var/cache/salt /var/log/salt
            echo no-triggers >/etc/dpkg/dpkg.cfg.d/quick
            dpkg -i {" ".join(map(str, PACKAGES))}""")
        yield sh


def write(path, text):
    Path(path).parent.mkdir(parents=True, exist_ok=True)
    Path(path).write_text(text)


def salt(sh, words):
    return json.loads(sh(f"salt -t 60 --out=json web {words}"))["web"]


def main_pid(sh, unit):
    return sh(f"systemctl show -P MainPID {unit}")


def check_master_does_its_duties_without_root(sh):
    assert sh(f"ps -o user= {main_pid(sh, 'salt-master')}") == "mangrove"
    sh("""install -d -o mangrove -m 700 /etc/salt/gpgkeys
        gpg="runuser -u mangrove -- gpg --batch --homedir /etc/salt/gpgkeys"
        $gpg --passphrase '' --quick-generate-key top future-default
        printf '#!yaml|gpg\\nsecret: |\\n' >/srv/pillar/secret.sls
        printf sesame | $gpg -ear top | sed 's/^/  /' >>/srv/pillar/secret.sls
        runuser -u mangrove -- gpgconf --homedir /etc/salt/gpgkeys --kill all""")
    write("/srv/pillar/top.sls", "base: {'*': [who, secret]}")
    write("/srv/pillar/who.sls", "who: {{ salt['cmd.shell']('echo $(id -un) $HOME') }}")
    assert salt(sh, "pillar.items") == {"who": "mangrove /var/lib/mangrove", "secret": "sesame"}
    assert salt(sh, "cp.get_file_str salt://greeting") == "from git"
    assert "True" in sh("runuser -u nobody -- salt web test.ping")
    salt(sh, "event.send my/tag")
    until(Path("/srv/reacted").exists, "the reaction")
    assert sh("mangrove token create").startswith("mg1.")
    sh("salt-run fileserver.update; salt-run saltutil.sync_all; mangrove rotate-key -y")
    assert sh("find /var/cache/salt/master /etc/salt/pki/master ! -user mangrove") == ""


def check_restore(sh):
    sh("""mangrove backup /srv/backup
        systemctl stop salt-master
        rm -r /etc/salt/pki/master /var/cache/salt/master
        mangrove restore /srv/backup
        salt-key -L
        systemctl start salt-master
        systemctl reload salt-master salt-minion""")
    until(lambda: "True" in sh("salt web test.ping || true"), "the agent's return")


def check_upgrade_by_a_job(sh):
    sh(f"""cd /srv
        for package in {" ".join(map(str, PACKAGES))}; do
            dpkg-deb -R $package next
            sed -i '/^Version:/s/$/.1/; s/(= [^)]*/&.1/' next/DEBIAN/control
            dpkg-deb -Znone -b next /srv
            rm -r next
        done""")
    before = [main_pid(sh, unit) for unit in ("salt-minion", "salt-master")]
    job = "dpkg -i /srv/*.deb >/dev/null && dpkg-query -W mangrove"
    jid = sh(f"salt -t 60 --async web cmd.run '{job}'").split()[-1]
    lookup = f"salt-run --out=json jobs.lookup_jid {jid} || true"
    result = until(lambda: json.loads(sh(lookup) or "{}").get("web"), "the upgrade's result")
    assert result.endswith(".1"), result
    after = [main_pid(sh, unit) for unit in ("salt-minion", "salt-master")]
    assert not {"0", *before} & set(after)
    assert salt(sh, "cmd.run 'echo new'") == "new"


def test_life_of_a_packaged_node(sh):
    settings = {
        "publisher_acl": {"nobody": ["test.ping"]},
        "reactor": [{"my/tag": ["/srv/react.sls"]}],
        "fileserver_backend": ["gitfs"],
        "gitfs_remotes": ["file:///srv/repository"],
    }
    write("/etc/salt/master", json.dumps(settings))
    write("/srv/react.sls", "r: {local.file.touch: [{tgt: web}, {arg: [/srv/reacted]}]}")
    write("/srv/repository/greeting", "from git")
    sh("""mkdir -p /srv/pillar
        cd /srv/repository
        git init -qb master && git add .
        git -c user.name=test -c user.email=test@example.org commit -qm start
        chown -R mangrove .""")
    sh(f"{BOOTSTRAP} -M -i web")
    assert sh("systemctl is-enabled mangrove-master mangrove-minion").split() == ["enabled"] * 2
    until(lambda: "True" in sh("salt web test.ping || true"), "the agent")
    first = main_pid(sh, "salt-minion")
    sh(f"{BOOTSTRAP} -M -i web")
    assert main_pid(sh, "salt-minion") == first

    check_master_does_its_duties_without_root(sh)
    check_restore(sh)
    check_upgrade_by_a_job(sh)

    kept = "ls /etc/salt/pki/*/mangrove*key* /var/cache/salt/master/*.db"
    files = sh(kept)
    sh("dpkg --purge mangrove-salt mangrove")
    assert not Path("/usr/bin/mangrove").exists()
    assert sh("pgrep -u mangrove || true") == ""
    assert sh(kept) == files
