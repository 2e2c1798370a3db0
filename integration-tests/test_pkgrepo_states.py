"""Package repositories and their keys."""

import shutil
import threading
from http.server import BaseHTTPRequestHandler, HTTPServer
from pathlib import Path

import pytest

from harness.resources import sh, stand_in

PARTS = Path("/etc/apt/sources.list.d")
MAIN = Path("/etc/apt/sources.list")


@pytest.fixture
def apt():
    sh(f"rm -rf {PARTS}/* /etc/apt/apt.conf.d/* /var/lib/apt/lists/* /etc/apt/trusted.gpg*")
    MAIN.write_text("")
    Path("/var/lib/dpkg/status").write_text("")


def make_signed_repository():
    """Gives the fingerprint of its key, which is in /srv/key.asc."""
    return sh(
        """mkdir -p /srv/repo; mkdir -m 700 /srv/gpg; export GNUPGHOME=/srv/gpg; cd /srv/repo
        gpg -q --batch --passphrase '' --quick-gen-key t@example.test ed25519 sign never
        printf 'Package: t\nVersion: 7\nArchitecture: all\nFilename: t\nSize: 1\n' >Packages
        echo "Date: $(date -Ru)
SHA256:
 $(sha256sum <Packages | cut -c-64) $(stat -c%s Packages) Packages" | gpg --clearsign >InRelease
        gpg -a --export >/srv/key.asc
        gpg -k --with-colons | awk -F: '/^fpr/ {print $10}'"""
    )


class KeyServer(BaseHTTPRequestHandler):
    def do_GET(self):
        self.send_response(200)
        self.end_headers()
        self.wfile.write(Path("/srv/key.asc").read_bytes())


@pytest.mark.sandboxed
def test_apt_takes_a_signed_repository(resources, apt):
    fingerprint = make_signed_repository()
    server = HTTPServer(("127.0.0.1", 0), KeyServer)
    threading.Thread(target=server.serve_forever, daemon=True).start()
    address, keyring = f"127.0.0.1:{server.server_port}", Path("/etc/apt/new/t.gpg")
    line, file = f"deb [signed-by={keyring}] file:/srv/repo ./", PARTS / "t.list"

    page = {"key_text": "<html>", "aptkey": False}
    assert "no OpenPGP" in resources.refused("pkgrepo.managed", line, file=file, **page)
    assert not file.exists()
    key = {"key_url": f"http://{address}/key", "aptkey": False, "file": file}
    assert "forbids" in resources.refused("pkgrepo.managed", line, allow_insecure_key=False, **key)
    assert resources.converge("pkgrepo.managed", line, **key) == {"repo": line}
    assert "Candidate: 7" in sh("apt-cache policy t")

    keyring.unlink()
    sh("rm -r /var/lib/apt/lists/*")
    key = {"keyid": fingerprint, "keyserver": f"hkp://{address}"}
    assert resources.converge("pkgrepo.managed", line, **key) == {"signedby": str(keyring)}
    assert "Candidate: 7" in sh("apt-cache policy t")
    assert resources.converge("pkgrepo.absent", line) == {"repo": line}
    assert not file.exists()

    if shutil.which("apt-key"):
        resources.converge("pkgrepo.managed", "deb file:/srv/repo ./", key_url="/srv/key.asc")
        assert "Candidate: 7" in sh("apt-cache policy t")
    server.shutdown()


@pytest.mark.sandboxed
def test_apt_lines(resources, local, apt):
    def converge(function, name, **arguments):
        return resources.converge(f"pkgrepo.{function}", name, refresh=False, **arguments)

    others = "# deb is a format\ndeb  http://a.test/ s main\n"
    MAIN.write_text(others + "#deb http://b.test/ s main extra # why\n")
    resources.unchanged("pkgrepo.managed", "deb http://a.test s main", humanname="A")
    changes = converge("managed", "deb [trusted=yes] http://b.test s extra main")
    assert changes["disabled"] == {"old": True, "new": False}
    assert MAIN.read_text() == others + "deb [trusted=yes] http://b.test s extra main # why\n"
    converge("absent", "deb http://b.test/ s main")
    assert local.call("pkg.get_repo", "deb http://b.test s extra")["comps"] == ["extra"]

    file = PARTS / "b.list"
    file.write_text("deb http://old.test s main\n")
    moved = {"file": file, "clean_file": True, "architectures": "amd64,i386", "enabled": False}
    converge("managed", "deb http://b.test s extra", comments=["a", "b"], **moved)
    assert file.read_text() == "# deb [arch=amd64,i386] http://b.test s extra #a b\n"
    assert MAIN.read_text() == others
    assert "not a line" in resources.refused("pkgrepo.managed", "epel")
    assert "one line" in resources.refused("pkgrepo.managed", "deb a:b c d", comments="\ndeb")

    stand_in(
        "add-apt-repository",
        f"""[[ $2 == --remove ]] && exec rm {PARTS}/p.sources
        printf '%s\\n' 'Types: deb' "URIs: https://ppa.launchpadcontent.net/${{2#ppa:}}/ubuntu/" \\
            'Suites: s' 'Components: main' >{PARTS}/p.sources""",
    )
    local.configure(grains={"os": "Ubuntu"})
    assert converge("managed", "x", ppa="o/n") == {"repo": "ppa:o/n"}
    converge("absent", "ppa:o/n")


@pytest.mark.sandboxed
def test_apt_stanzas_are_read_and_left_alone(resources, local, apt):
    file = PARTS / "a.sources"
    text = (
        "Types: deb deb-src\nuris: http://a.test/\n# Suites: old\nSuites: s\n t\n"
        "Components: main extra\nSigned-By: /etc/passwd\n\n\n"
        "Enabled: no\nTypes: deb\nURIs: http://b.test\nSuites: ./\n"
        "Signed-By:\n -----BEGIN PGP PUBLIC KEY BLOCK-----\n .\n Types: none"
    )
    file.write_text(text, newline="\r\n")
    listed = local.call("pkg.list_repos")
    assert [repo["line"] for repo in listed["http://b.test"]] == ["# deb http://b.test ./"]
    assert len(listed["http://a.test/"]) == 4
    line = "deb http://a.test t extra"
    assert local.call("pkg.get_repo", line)["signedby"] == "/etc/passwd"
    resources.unchanged("pkgrepo.managed", line)
    resources.unchanged("pkgrepo.absent", "deb http://b.test ./")
    assert str(file) in resources.refused("pkgrepo.absent", line)
    assert str(file) in resources.refused("pkgrepo.managed", line, enabled=False)
    assert ".list" in resources.refused("pkgrepo.managed", "deb http://c.test ./", file=file)
    resources.converge("pkgrepo.managed", "deb http://b.test ./", refresh=False)
    assert (file.read_text(), MAIN.read_text()) == (text, "deb http://b.test ./\n")


def test_dnf_sections(resources, local, tmp_path):
    local.configure(grains={"os_family": "RedHat"})
    here = {"basedir": tmp_path}
    options = {"baseurl": "file:///a", "gpgcheck": True, "gpgkey": ["file:///k", "file:///l"]}
    resources.converge("pkgrepo.managed", "a", humanname="A", comments="#c", **options, **here)
    assert (tmp_path / "a.repo").read_text() == (
        "[a]\nbaseurl=file:///a\ngpgcheck=1\ngpgkey=file:///k\n file:///l\n"
        "name=A\nenabled=1\n# c\n\n"
    )
    both = tmp_path / "both.repo"
    both.write_text("# Top\n[b]\nname = b\nbaseurl=x\ngpgcheck=yes\n[c]\nmetalink=z?a=b\n")
    resources.unchanged("pkgrepo.managed", "b", gpgcheck=True, **here)
    assert resources.converge("pkgrepo.managed", "b", mirrorlist="y", enabled=0, **here) == {
        "baseurl": {"old": "x", "new": None},
        "mirrorlist": {"old": None, "new": "y"},
        "enabled": {"old": None, "new": "0"},
    }
    assert local.call("pkg.list_repos", tmp_path)["c"] == {"metalink": "z?a=b", "file": str(both)}
    resources.converge("pkgrepo.absent", "b", **here)
    assert both.read_text() == "# Top\n[c]\nmetalink=z?a=b\n\n"
    resources.converge("pkgrepo.absent", "c", **here)
    assert not both.exists()
    added = local.call("pkg.mod_repo", "e", "baseurl=x", "name=E", f"basedir={tmp_path}")
    assert added == {"e": {"baseurl": "x", "name": "E"}}
    local.call("pkg.del_repo", "e", f"basedir={tmp_path}")
    assert not (tmp_path / "e.repo").exists()
    assert "baseurl" in resources.refused("pkgrepo.managed", "d", **here)
    assert "cannot be" in resources.refused("pkgrepo.managed", "../d", baseurl="x", **here)
