"""Firewalls, SELinux and known hosts. firewalld, SELinux and ssh-keyscan are stand-ins."""

from pathlib import Path

import pytest

from harness import run
from harness.resources import sh, stand_in


@pytest.mark.sandboxed
def test_iptables(resources, local):
    """The rules belong to the sandbox's own network."""
    if (probe := run("iptables", "-S")).code:
        pytest.skip(probe.stderr)
    assert resources.converge("iptables.chain_present", "WEB") == {"locale": "WEB"}
    web = {"chain": "INPUT", "jump": "WEB", "dports": [80, 443], "proto": "tcp"}
    web |= {"connstate": "NEW", "source": "! 10.0.0.0/8", "comment": 'not a "b"'}
    resources.converge("iptables.append", "web", save=True, **web)
    drop = {"chain": "INPUT", "reject-with": "tcp-reset", "jump": "REJECT", "protocol": "tcp"}
    resources.converge("iptables.insert", "drop", position=1, dport=23, **drop)
    last = {"chain": "INPUT", "jump": "ACCEPT", "onlyif": "true", "order": 1, "saltenv": "base"}
    resources.converge("iptables.insert", "last", position=-1, **last)
    assert sh("iptables -S INPUT").splitlines()[1:] == [
        "-A INPUT -p tcp -m tcp --dport 23 -j REJECT --reject-with tcp-reset",
        "-A INPUT ! -s 10.0.0.0/8 -p tcp -m state --state NEW -m multiport --dports 80,443"
        ' -m comment --comment "not a \\"b\\"" -j WEB',
        "-A INPUT -j ACCEPT",
    ]
    saved = "/etc/iptables/rules.v4"
    assert resources.converge("iptables.append", "web", save=True, **web) == {"saved": saved}
    resources.converge("iptables.set_policy", "p", chain="FORWARD", policy="DROP")
    assert local.call("iptables.get_policy", "filter", "FORWARD") == "DROP"
    assert "nonsense" in resources.refused("iptables.delete", "x", chain="INPUT", nonsense=1)

    resources.converge("iptables.delete", "web", **web)
    resources.converge("iptables.chain_absent", "WEB")
    resources.unchanged("iptables.delete", "web", **web)
    resources.converge("iptables.flush", "all")
    assert "-A" not in sh("iptables -S")
    assert sh(f"iptables-restore {saved}; iptables -S").count("-A INPUT") == 3

    rule = local.call("iptables.build_rule", "jump=DROP", "dport=1", "proto=udp")
    assert rule == "-p udp --dport 1 --jump DROP"
    assert local.call("iptables.append", "filter", "OUTPUT", f"rule={rule}")
    assert local.call("iptables.check", "filter", "OUTPUT", f"rule={rule}")
    assert local.call("iptables.delete", "filter", "OUTPUT", "1") == ""
    assert sh("iptables -S OUTPUT") == "-P OUTPUT ACCEPT"


FIREWALL_CMD = r"""
cd /srv; option=${*: -1}; name=${option%%=*}; value=${option#*=}; noun=${name#--*-}
case $name in
--get-zones) echo $(<zones) ;;
--new-zone) echo "$value" >>zones ;;
--reload) cp zones live ;;
--get-default-zone) cat default ;;
--set-default-zone) grep -qx "$value" live && echo "$value" >default ;;
--query-masquerade) [[ -e masquerade ]] ;;
--list-rich-rules | --list-forward-ports) touch "${noun%s}"; cat "${noun%s}" ;;
--list-*) touch "${noun%s}"; echo $(<"${noun%s}") ;;
--add-* | --change-*) echo "$value" >>"$noun" ;;
--remove-*) grep -vxF "$value" "$noun" >rest; mv rest "$noun" ;;
*) exit 2 ;;
esac"""


@pytest.mark.sandboxed
def test_firewalld(resources, local):
    stand_in("firewall-cmd", "echo FirewallD is not running >&2; exit 252")
    assert resources.run("firewalld.present", "z", True)["result"] is None
    assert "not running" in resources.refused("firewalld.present", "z")
    stand_in("firewall-cmd", FIREWALL_CMD)
    sh("echo public | tee /srv/zones >/srv/default")
    zone = {"default": True, "masquerade": True, "services": ["ssh", "http"], "ports": "22/tcp"}
    zone |= {"port_fwd": ["80:8080:tcp"], "rich_rules": ["rule family=ipv4 log prefix='a b' drop"]}
    changes = resources.converge("firewalld.present", "z", **zone)
    assert changes["default"] == {"old": "public", "new": "z"}
    assert sh("cat /srv/forward-port /srv/rich-rule").splitlines() == [
        "port=80:proto=tcp:toport=8080:toaddr=",
        'rule family="ipv4" log prefix="a b" drop',
    ]
    zone |= {"services": ["https"], "prune_services": True, "ports": []}
    changes = resources.converge("firewalld.present", "z", **zone)
    assert changes == {"services": {"old": ["ssh", "http"], "new": ["https"]}}
    assert local.call("firewalld.list_ports", "z") == ["22/tcp"]


SELINUX = {
    "getenforce": "cat mode",
    "setenforce": "if (($1)); then echo Enforcing; else echo Permissive; fi >mode",
    "setsebool": 'echo "${*: -1}" >now; [[ $1 != -P ]] || cp now boot',
    "semanage": """case "$1 $2" in
        'boolean -ln') echo "web_mail   ($(<now)  ,  $(<boot))  Allow web to mail" ;;
        'fcontext -ln'*) cat rules ;;
        'fcontext --add' | 'fcontext --modify') echo "$8   all files   u:object_r:$6:s0 " >rules ;;
        'fcontext --delete') : >rules ;;
        esac""",
    "semodule": """case $1 in
        -lfull) cat modules ;;
        -i) echo "400 $(basename "$2" .pp)   pp" >modules ;;
        -d) echo "400 $2   pp disabled" >modules ;;
        -r) : >modules ;;
        esac""",
    "restorecon": """[[ $1 == -F ]] && touch labelled
        [[ -e labelled ]] || echo "Would relabel ${*: -1} from u:r:old_t:s0 to u:r:new_t:s0" """,
}


@pytest.mark.sandboxed
def test_selinux(resources, local):
    for name, script in SELINUX.items():
        stand_in(name, "cd /srv\n" + script)
    sh("cd /srv; echo Permissive >mode; echo off | tee now >boot; touch rules modules")
    sh("mkdir -p /etc/selinux; printf 'SELINUX=permissive\nSELINUXTYPE=t\n' >/etc/selinux/config")
    changes = resources.converge("selinux.mode", "enforcing")
    assert changes == {"old": "Permissive", "new": "Enforcing"}
    resources.converge("selinux.mode", "disabled")
    assert sh("cat /srv/mode /etc/selinux/config") == "Enforcing\nSELINUX=disabled\nSELINUXTYPE=t"

    turned = {"old": "off", "new": "on"}
    assert resources.converge("selinux.boolean", "web_mail", value=True) == {"State": turned}
    assert resources.converge("selinux.boolean", "web_mail", value=1, persist=True)["Default"]
    for content in "12":
        (resources.files / "m.pp").write_text(content)
        resources.converge("selinux.module", "m", install=True, source="salt://m.pp")
    resources.converge("selinux.module", "m", module_state="Disabled")
    assert local.call("selinux.list_semod")["m"]["Enabled"] is False
    resources.converge("selinux.module", "m", remove=True)
    assert "no policy module" in resources.refused("selinux.module", "m")

    for kind in ("old_t", "new_t"):
        resources.converge("selinux.fcontext_policy_present", "/w(/.*)?", sel_type=kind)
    assert resources.converge("selinux.fcontext_policy_applied", "/w x") == {
        "/w x": {"old": {"sel_type": "old_t"}, "new": {"sel_type": "new_t"}}
    }
    resources.converge("selinux.fcontext_policy_absent", "/w(/.*)?")


@pytest.mark.sandboxed
def test_known_hosts(resources, local):
    sh("cd /srv; for t in ed25519 ecdsa; do ssh-keygen -q -N '' -t $t -f $t; done; useradd -m ann")
    enc, key = Path("/srv/ed25519.pub").read_text().split()[:2]
    file = "/home/ann/.ssh/known_hosts"
    given = {"user": "ann", "key": key, "enc": enc, "port": 2222}
    assert resources.converge("ssh_known_hosts.present", "A.test", **given)["old"] is None
    assert sh(f"ssh-keygen -F [a.test]:2222 -f {file}").endswith(f"= {enc} {key}")
    assert sh(f"stat -c '%U %a' {file}") == "ann 600"
    own = sh("ssh-keygen -lf /srv/ed25519").split()[1]
    resources.unchanged("ssh_known_hosts.present", "a.test", fingerprint=own, **given)
    assert "fingerprint" in resources.refused(
        "ssh_known_hosts.present", "a.test", fingerprint=own[:-4] + "AAAA", **given
    )
    resources.converge("ssh_known_hosts.absent", "a.test", user="ann", port=2222)
    assert sh(f"cat {file}") == ""

    stand_in("ssh-keyscan", 'cut -d" " -f1,2 /srv/*.pub | sed "s/^/${*: -1} /"')
    system = Path("/etc/ssh/ssh_known_hosts")
    other = " ".join(Path("/srv/ecdsa.pub").read_text().split()[:2])
    system.write_text(f"@revoked b.test {other}\nb.test,c.test {other}\n")
    assert "fingerprint" in resources.refused(
        "ssh_known_hosts.present", "b.test", fingerprint="00:" * 15 + "00"
    )
    sha256, md5 = (sh(f"ssh-keygen -lE {h} -f /srv/ed25519").split()[1] for h in ("sha256", "md5"))
    plain = {"hash_known_hosts": False}
    resources.converge("ssh_known_hosts.present", "b.test", fingerprint=sha256, **plain)
    resources.unchanged("ssh_known_hosts.present", "b.test", fingerprint=md5.removeprefix("MD5:"))
    assert system.read_text() == f"@revoked b.test {other}\nc.test {other}\nb.test {enc} {key}\n"
    assert len(resources.converge("ssh_known_hosts.present", "d.test")["new"]) == 2
    sh(f"sed -i 1d {system}; ssh-keygen -H -f {system}")
    assert local.call("ssh.check_known_host", "None", "b.test", f"key={key}") == "exists"
