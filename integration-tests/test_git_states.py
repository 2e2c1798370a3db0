"""The git states, against local repositories."""

import base64
import functools
import http.server
import os
import ssl
import threading

import pytest

from harness.resources import sh


def git(folder, words):
    return sh(f"git -C {folder} -c user.name=t -c user.email=t@example.test {words}")


def commit(folder, text):
    (folder / "v").write_text(text)
    git(folder, "add v")
    git(folder, f"commit -qm {text}")
    return git(folder, "rev-parse HEAD")


@pytest.fixture
def origin(tmp_path):
    git(tmp_path, "init -qb main origin")
    commit(tmp_path / "origin", "one")
    git(tmp_path / "origin", "tag -am t v1")
    return tmp_path / "origin"


def test_latest_follows_and_loses_nothing_unless_forced(resources, origin, tmp_path):
    target = tmp_path / "clone"
    latest = functools.partial(resources.converge, "git.latest", origin, target=target)
    refused = functools.partial(resources.refused, "git.latest", origin, target=target)
    first = git(origin, "rev-parse HEAD")
    assert latest() == {"new": f"{origin} => {target}", "revision": {"old": None, "new": first}}
    second = commit(origin, "two")
    assert latest(rev="main") == {"revision": {"old": first, "new": second}}

    (target / "v").write_text("edited")
    resources.unchanged("git.latest", origin, target=target, force_reset="remote-changes")
    commit(origin, "three")
    assert "uncommitted" in refused()
    assert (target / "v").read_text() == "edited"
    assert latest(force_reset=True)["forced update"]
    assert "lose commits" in refused(rev="v1")
    assert latest(rev=first[:8], force_reset=True)["revision"]["new"] == first
    latest(rev="main", branch="work")
    assert git(target, "status -sb") == "## work...origin/main"

    git(origin, "commit -q --amend -m rewritten")
    assert "force_fetch" in refused(force_reset=True)
    latest(force_reset=True, force_fetch=True)
    git(origin, "tag v2")
    git(origin, "tag -d v1")
    assert latest() == {"new_tags": ["v2"], "deleted_tags": ["v1"]}
    assert "nope" in refused(rev="nope")
    assert "cannot be" in refused(rev="--all")


def test_kinds_of_clone(resources, origin, tmp_path):
    second = commit(origin, "two")
    (tmp_path / "full").mkdir()
    (tmp_path / "full/file").touch()
    assert "force_clone" in resources.refused("git.latest", origin, target=tmp_path / "full")
    resources.converge("git.latest", origin, target=tmp_path / "full", rev="v1", force_clone=True)
    assert (tmp_path / "full/v").read_text() == "one"
    shallow = {"target": tmp_path / "shallow", "rev": "main", "depth": 1}
    resources.converge("git.latest", f"file://{origin}", **shallow)
    assert git(tmp_path / "shallow", "rev-list HEAD") == second
    for text in ("three", "four"):
        head = commit(origin, text)
        for kind in ("bare", "mirror"):
            changes = resources.converge(
                "git.latest", origin, target=tmp_path / kind, **{kind: True}
            )
            assert changes["revision"]["new"] == head
    assert (
        resources.converge("git.latest", f"file://{origin}", **shallow)["revision"]["new"] == head
    )


def test_cloned_present_and_settings(resources, local, origin, tmp_path):
    git(origin, "branch dev")
    target = tmp_path / "clone"
    resources.converge("git.cloned", origin, target=target)
    changes = resources.converge("git.cloned", origin, target=target, branch="dev")
    assert changes == {"branch": {"old": "main", "new": "dev"}}
    assert local.call("git.current_branch", target) == "dev"
    assert local.call("git.revision", target) == local.call("git.remote_refs", origin)["HEAD"]
    resources.converge("git.present", tmp_path / "new")
    assert git(tmp_path / "new", "rev-parse --is-bare-repository") == "true"

    changes = resources.converge("git.config_set", "a.b", repo=target, value="--x")
    assert changes == {"a.b": {"old": None, "new": ["--x"]}}
    resources.converge("git.config_set", "a.b", repo=target, multivar=["x", "y", "z"])
    assert "all" in resources.refused("git.config_unset", "a.b", repo=target)
    assert resources.converge("git.config_unset", "a.*", repo=target, value_regex="y") == {
        "a.b": ["y"]
    }
    assert local.call("git.config_get", "a.b", target, "all=True") == ["x", "z"]


def test_identity_reaches_ssh_as_one_word(resources, local, origin, tmp_path):
    ssh = tmp_path / "ssh"
    ssh.write_text(f'#!/bin/bash\nprintf "%s\\n" "$@" >{tmp_path}/words\nexec sh -c "${{@: -1}}"\n')
    ssh.chmod(0o755)
    local.env = {**local.env, "PATH": f"{tmp_path}:{os.environ['PATH']}"}
    identity = "/keys/it's $(mine)"
    resources.converge("git.cloned", f"host:{origin}", target=tmp_path / "c", identity=identity)
    assert f"-i\n{identity}\n" in (tmp_path / "words").read_text()


def test_https_password_is_sent_but_not_kept(resources, local, origin, tmp_path):
    class Guarded(http.server.SimpleHTTPRequestHandler):
        def do_GET(self):
            if self.headers["Authorization"] == "Basic " + base64.b64encode(b"u:sesame").decode():
                super().do_GET()
            else:
                self.send_error(403)

    git(origin, "update-server-info")
    pem = tmp_path / "pem"
    sh(f"openssl req -x509 -newkey ed25519 -nodes -subj /CN=localhost -keyout {pem} -out {pem}")
    local.env = {**local.env, "GIT_SSL_CAINFO": str(pem), "no_proxy": "localhost"}
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    context.load_cert_chain(pem)
    handler = functools.partial(Guarded, directory=origin)
    with http.server.ThreadingHTTPServer(("127.0.0.1", 0), handler) as server:
        server.socket = context.wrap_socket(server.socket, server_side=True)
        threading.Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
        address, target = f"localhost:{server.server_port}/.git", tmp_path / "c"
        try:
            login = {"https_user": "u", "https_pass": "sesame"}
            resources.converge("git.cloned", f"https://{address}", target=target, **login)
            comment = resources.refused("git.latest", f"https://u:wrong@{address}", target=target)
        finally:
            server.shutdown()
    assert "wrong" not in comment
    assert "sesame" not in (target / ".git/config").read_text()


def test_checkout_switches_and_makes_branches(local, origin):
    assert "topic" in local.call("git.checkout", origin, "opts=-b topic")
    commit(origin, "two")
    (origin / "v").write_text("edited")
    assert local.salt_call("git.checkout", origin, "main").code == 1
    assert local.call("git.current_branch", origin) == "topic"
    local.call("git.checkout", origin, "main", "force=True")
    assert (origin / "v").read_text() == "one"
    assert "give `rev`" in local.salt_call("git.checkout", origin).text
