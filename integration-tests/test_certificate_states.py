"""x509 with the real openssl, and acme.cert with a stand-in for certbot."""

from functools import partial
from pathlib import Path

import pytest

from harness.resources import sh
from harness.stand_ins import StandIns


def test_private_keys(resources, tmp_path):
    path = tmp_path / "new/key"
    key = partial(resources.converge, "x509.private_key_managed", path)
    assert key(bits=1024, makedirs=True) == {"new": "New private key generated"}
    assert path.stat().st_mode & 0o777 == 0o600
    assert "1024 bit" in sh(f"openssl pkey -in {path} -noout -text_pub")
    assert key(bits=1024, mode="0640") == {"mode": "0640"}
    refused = partial(resources.refused, "x509.private_key_managed", path, algo="ec")
    assert "no passphrase" in refused(passphrase="a b")
    key(algo="ec", passphrase="a b", overwrite=True)
    assert "P-256" in sh(f"openssl pkey -in {path} -passin 'pass:a b' -noout -text_pub")
    assert "overwrite" in refused(passphrase="wrong")
    key(algo="ed25519", passphrase="a b")

    text = sh(f"openssl pkey -in {path} -passin 'pass:a b'") + "\n"
    copy = tmp_path / "copy"
    resources.converge("x509.pem_managed", copy, text=text.replace("\n", " "))
    assert (copy.read_text(), copy.stat().st_mode & 0o777) == (text, 0o600)
    assert "MC4C" not in str(resources.converge("x509.pem_managed", copy, text=path))
    assert "s3cret" not in resources.refused("x509.pem_managed", copy, text="s3cret")


def test_certificates(resources, local, tmp_path):
    ca, web, ca_key, web_key = (tmp_path / name for name in ("ca", "web", "ca.key", "web.key"))
    make_key = "openssl genpkey -algorithm ec -pkeyopt ec_paramgen_curve:P-256 -out"
    sh(f"{make_key} {ca_key}; {make_key} {web_key} -aes-128-cbc -pass pass:pw")
    authority = {
        "signing_private_key": ca_key,
        "CN": "Our CA",
        "O": "Å/b+c",
        "basicConstraints": "critical CA:true",
        "keyUsage": "critical cRLSign, keyCertSign",
        "subjectKeyIdentifier": "hash",
        "authorityKeyIdentifier": "keyid,issuer:always",
    }
    changes = resources.converge("x509.certificate_managed", ca, **authority)
    assert changes["Certificate"]["New"] == local.call("x509.read_certificate", ca)
    assert changes["Certificate"]["New"]["Issuer"] == {"CN": "Our CA", "O": "Å/b+c"}

    signed = {"signing_private_key": ca_key, "signing_cert": ca, "CN": "web", "days_remaining": 5}
    signed |= {"public_key": web_key, "public_key_passphrase": "pw", "nsComment": "$a #b"}
    issue = partial(resources.converge, "x509.certificate_managed", web, **signed)
    issue(days_valid=10)
    assert "renewal" in issue(days_remaining=20)["Status"]["Old"]
    names = {"subjectAltName": ["dns:web.test", "IP Address:10.0.0.1"]}
    issue(**names)
    assert "$a #b" in sh(f"openssl x509 -in {web} -noout -text")
    sh(f"openssl verify -trusted {ca} -verify_hostname web.test -verify_ip 10.0.0.1 {web}")
    alone = web.read_text()
    issue(append_certs=[ca], **names)
    assert web.read_text() == alone + ca.read_text()

    # The authority gets a new key under its old name.
    sh(f"{make_key} {ca_key}")
    resources.converge("x509.certificate_managed", ca, **authority)
    issue(**names)
    sh(f"openssl verify -trusted {ca} {web}")

    # Renewal keeps the order of a name that another tool wrote.
    sh(f"openssl req -x509 -key {ca_key} -subj /O=a/CN=b -days 1 -out {ca}")
    resources.converge("x509.certificate_managed", ca, signing_private_key=ca_key, CN="b", O="a")
    assert list(local.call("x509.read_certificate", ca)["Subject"]) == ["O", "CN"]
    assert "ca_server" in resources.refused("x509.certificate_managed", web, ca_server="ca")
    assert "private key" in resources.refused("x509.certificate_managed", web_key, **signed)


def test_a_policy_signs_a_request(resources, local, tmp_path):
    ca, ca_key, csr, web = (tmp_path / name for name in ("ca", "ca.key", "csr", "web"))
    request = "openssl req -newkey ed25519 -noenc -utf8"
    sh(f"{request} -x509 -keyout {ca_key} -subj /CN=CA -out {ca}")
    policy = [{"minions": "*"}, {"signing_private_key": ca_key}, {"signing_cert": ca}, {"O": "Us"}]
    local.configure(x509_signing_policies={"web": policy})
    wanted = {"signing_policy": "web", "csr": csr, "O": "Them"}
    assert resources.run("x509.certificate_managed", web, True, **wanted)["result"] is None
    asks = "-addext subjectAltName=DNS:a.test,IP:10.0.0.1 -addext basicConstraints=CA:true"
    sh(f"{request} -keyout {web}.key -subj /CN=wéb/O=Any {asks} -out {csr}")
    changes = resources.converge("x509.certificate_managed", web, **wanted)
    assert changes["Certificate"]["New"]["Subject"] == {"CN": "wéb", "O": "Us"}
    sh(f"openssl verify -trusted {ca} -verify_hostname a.test -verify_ip 10.0.0.1 {web}")
    shown = sh(f"openssl x509 -in {web} -noout -text -pubkey")
    assert sh(f"openssl pkey -in {web}.key -pubout") in shown
    assert "CA:TRUE" not in shown

    refused = partial(resources.refused, "x509.certificate_managed", web)
    assert "'other'" in refused(signing_policy="other")
    assert "signing_private_key" in refused(csr=csr)
    sh(f"{request} -keyout {web}.key -subj /DC=a/DC=b -out {csr}")
    assert "more than once" in refused(**wanted)
    local.configure(x509_signing_policies={"web": [*policy, {"days_vaild": 1}]})
    assert "days_valid" in refused(**wanted)


@pytest.mark.sandboxed
def test_acme(resources, local, tmp_path, monkeypatch):
    programs = StandIns(tmp_path, monkeypatch)
    programs.add(
        "certbot",
        """mkdir -p /etc/letsencrypt/live/a.test; cd /etc/letsencrypt/live/a.test
           [[ $* == *--force-renewal* ]] && days=90 || days=40
           openssl req -x509 -newkey ed25519 -noenc -subj /CN=a.test -days $days \\
               -keyout privkey.pem -out cert.pem""",
    )
    assert local.call("cmd.which", "certbot") == str(programs.folder / "certbot")
    cert = partial(resources.converge, "acme.cert", "a.test", aliases=["b.test"], group="adm")
    assert cert(webroot="/srv/w w")["new"]["Subject"] == {"CN": "a.test"}
    (call,) = programs.calls()
    assert call.endswith("a.test --domains b.test --authenticator webroot --webroot-path /srv/w w")
    key = Path("/etc/letsencrypt/live/a.test/privkey.pem")
    assert (key.group(), key.stat().st_mode & 0o777) == ("adm", 0o640)
    changes = cert(renew=50)
    assert changes["old"]["Not After"] < changes["new"]["Not After"]
