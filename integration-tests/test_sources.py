"""Trees in git, secrets under gpg, and pillar from commands."""

import functools
import http.server
import json
import os
import signal
import socket
import textwrap
import threading

import pytest

from content_support import SECRET, give_pillar, master
from harness import run, until

TOP = "base: {'*': [app]}"


class Repository:
    def __init__(self, path):
        self.path = path
        path.mkdir(parents=True)
        self.git("init", "-b", "master")

    def git(self, *words):
        who = ("-c", "user.name=Test", "-c", "user.email=test@example.test")
        return run("git", "-C", self.path, *who, *words).check().stdout.strip()

    def commit(self, files, branch="master"):
        self.git("checkout", "-B", branch)
        for name, text in files.items():
            (self.path / name).parent.mkdir(parents=True, exist_ok=True)
            (self.path / name).write_text(text)
        self.git("add", "-A")
        self.git("commit", "-m", "Change")
        return self

    def __str__(self):
        return str(self.path)


@pytest.fixture
def repository(fleet):
    return lambda name, files: Repository(fleet.folder / name).commit(files)


@pytest.fixture
def node(local):
    local.configure(
        file_roots={"base": [local.folder / "base"]},
        pillar_roots={"base": [local.folder / "pillar"]},
    )
    return local


@pytest.fixture
def encrypt(fleet):
    """Its `home` is a keyring that can decrypt what it returns."""
    home = fleet.folder / "keys"
    home.mkdir(mode=0o700)
    gpg = functools.partial(run, "gpg", "--homedir", home, "--batch")
    gpg("--passphrase", "", "--quick-generate-key", "pillar", "future-default").check()

    def armoured(text):
        return gpg("--armor", "--encrypt", "-r", "pillar", stdin=text).check().stdout

    armoured.home = home
    yield armoured
    run("gpgconf", "--homedir", home, "--kill", "gpg-agent")


def block(text):
    return "|\n" + textwrap.indent(text, "    ")


def test_git_gpg_and_commands_serve_through_two_relays(fleet, repository, encrypt):
    out = fleet.folder / "out"
    contents = "{{ pillar.password }} {{ pillar.who }} {{ salt['kit.word']() }}"
    state = f"{out}:\n  file.managed:\n    - contents: {contents}"
    files = {"top.sls": TOP, "app.sls": state, "_modules/kit.py": "def word(): return 'one'"}
    states = repository("states", files)
    secret = f"#!yaml|gpg\npassword: {block(encrypt(SECRET))}"
    pillar = repository("pillar", {"top.sls": TOP, "app.sls": secret})
    top = master(
        fleet,
        "top",
        fileserver_backend=["gitfs"],
        gitfs_remotes=[{str(states): [{"update_interval": 0.5}]}],
        ext_pillar=[{"git": [f"master {pillar}"]}, {"cmd_yaml": "echo who: %s"}],
        gpg_keydir=encrypt.home,
    )
    web = fleet.agent("web", master(fleet, "lower", master(fleet, "upper", top)))
    top.wait_for(web)
    top.returns("web", "state.apply")
    assert out.read_text() == f"{SECRET} web one\n"
    assert top.returns("-I", "who:web", "test.ping") == {"web": True}

    states.commit({"note": "new"}, branch="dev")
    note = ("web", "cp.get_file_str", "salt://note", "saltenv=dev")
    until(lambda: top.salt(*note).json == {"web": "new"}, "the new branch")
    assert top.returns("web", "cp.envs") == {"web": ["base", "dev"]}
    states.git("checkout", "master")
    states.git("branch", "-D", "dev")
    assert top.runner("fileserver.update") is True
    assert top.returns("web", "cp.envs") == {"web": ["base"]}

    # Pillar's templates can call what the master has synced.
    assert top.runner("saltutil.sync_all")["modules"] == ["modules.kit"]
    pillar.commit({"app.sls": "password: {{ salt['kit.word']() }}"})
    assert top.runner("git_pillar.update") is True

    for gone in (states, pillar):
        gone.path.rename(f"{gone}.away")
    failed = top.run("salt-run", "fileserver.update")
    assert failed.code != 0
    assert f"fetching {states}" in failed.text
    top.restart()
    top.wait_for(web)
    top.returns("web", "state.apply")
    assert out.read_text() == "one web one\n"


def test_a_silent_remote_holds_up_no_job_and_passes_for_no_empty_tree(fleet):
    with socket.create_server((fleet.new_address(), 0)) as server:
        server.settimeout(60)
        url = "git://{}:{}/states".format(*server.getsockname())
        top = master(fleet, "top", fileserver_backend=["roots", "gitfs"], gitfs_remotes=[url])
        top.write("base/top.sls", TOP)
        with server.accept()[0]:
            top.wait_for(fleet.agent("web", top))
    result = top.salt("web", "cp.list_master")
    assert result.code != 0
    assert f"{url} has not been fetched yet" in result.text


def test_remotes_take_roots_mountpoints_and_refs(node, repository):
    raw = {".gitattributes": "* text eol=crlf", "salt/a": "git\n", "salt/b": "v1\n", "other": ""}
    first = repository("first", raw)
    first.git("tag", "-a", "-m", "Release", "v1")
    first.git("tag", "old")
    pinned = first.git("rev-parse", "HEAD")
    first.commit({"salt/b": "v2\n"}).commit({"salt/b": "topic\n"}, branch="feature/x")
    second = repository("second", {"c": "everywhere\n"})
    node.write("base/a", "roots\n")
    node.configure(
        fileserver_backend=["roots", "git"],
        gitfs_saltenv_blacklist=["o.d"],
        gitfs_remotes=[
            {str(first): [{"root": "salt/"}, {"saltenv": [{"prod": [{"ref": pinned}]}]}]},
            {f"file://{second}": [{"mountpoint": "salt://lib/x"}, {"all_saltenvs": "master"}]},
        ],
    )

    def read(path, env="base"):
        return node.call("cp.get_file_str", f"salt://{path}", f"saltenv={env}")

    assert sorted(node.call("cp.envs")) == ["base", "feature/x", "prod", "v1"]
    assert node.call("cp.list_master") == ["a", "b", "lib/x/c"]
    assert [read("a"), read("lib/x/c", "v1")] == ["roots\n", "everywhere\n"]
    assert [read("b", env) for env in ("v1", "prod", "feature/x")] == ["v1\n", "v1\n", "topic\n"]
    node.configure(fileserver_backend=["gitfs", "roots"], gitfs_base="v1")
    assert [read("a"), read("b")] == ["git\n", "v1\n"]


def test_a_reload_brings_in_a_remote_that_needs_a_key(fleet, repository):
    tree = repository("tree", {"a": ""})
    top = master(fleet, "top")
    words = top.folder / "words"
    ssh = f'#!/bin/bash\nprintf "%s\\n" "$@" >{words}\nexec git upload-pack {tree}\n'
    top.write("bin/ssh", ssh).chmod(0o755)
    top.env["PATH"] = f"{top.folder}/bin:{os.environ['PATH']}"
    top.restart()
    web = fleet.agent("web", top)
    top.wait_for(web)
    remote = {f"ssh://{fleet.new_address()}/tree": [{"privkey": "/keys/my key"}]}
    top.configure(fileserver_backend=["gitfs"], gitfs_remotes=[remote])
    top.signal(signal.SIGHUP)
    until(lambda: top.returns("web", "cp.list_master") == {"web": ["a"]}, "the remote's file")
    assert "-i\n/keys/my key\n" in words.read_text()


def test_a_link_in_a_repository_cannot_lead_out_of_it(node, repository):
    outside = node.write("private", SECRET)
    tree = repository("tree", {"real": "text"})
    (tree.path / "inner").symlink_to("real")
    (tree.path / "outer").symlink_to(outside)
    node.configure(fileserver_backend=["gitfs"], gitfs_remotes=[str(tree.commit({}))])
    assert node.call("cp.list_master") == ["inner", "real"]


def test_a_password_reaches_the_server_and_no_message(fleet, node, repository):
    repository("tree", {"a": ""}).git("update-server-info")

    class Guarded(http.server.SimpleHTTPRequestHandler):
        def do_GET(self):
            if self.headers["Authorization"] == "Basic YW5uOmEgJGIn":  # ann:a $b'
                return super().do_GET()
            self.send_response(401)
            self.send_header("WWW-Authenticate", "Basic")
            return self.end_headers()

    handler = functools.partial(Guarded, directory=fleet.folder)
    with http.server.HTTPServer((fleet.new_address(), 0), handler) as server:
        threading.Thread(target=server.serve_forever, args=(0.02,), daemon=True).start()
        place = "{}:{}/tree/.git".format(*server.server_address)
        node.env["no_proxy"] = "*"
        node.configure(fileserver_backend=["gitfs"], gitfs_remotes=[f"http://ann:{SECRET}@{place}"])
        refused = node.salt_call("cp.list_master")
        node.configure(gitfs_remotes=[f"http://{place}"], gitfs_user="ann", gitfs_password="a $b'")
        unsafe = node.salt_call("cp.list_master")
        node.configure(gitfs_insecure_auth=True)
        listed = node.salt_call("cp.list_master")
        trace = fleet.folder / "commands"
        node.env["GIT_TRACE"] = str(trace)
        node.configure(gitfs_remotes=[f"http://ann:a%20$b%27@{place}"], gitfs_password="other")
        by_url = node.salt_call("cp.list_master")
        server.shutdown()
    assert refused.code != 0
    assert SECRET not in refused.text
    assert "only with insecure_auth" in unsafe.text
    assert listed.json == by_url.json == {"local": ["a"]}
    assert place in trace.read_text()
    assert "a%20" not in trace.read_text()


def test_the_mirror_of_a_removed_remote_goes_in_time(node, repository):
    old, files, pillar = (repository(name, {"top.sls": "{}"}) for name in ("old", "new", "pillar"))
    node.configure(fileserver_backend=["gitfs"], gitfs_remotes=[str(old)])
    node.call("cp.list_master")
    (gone,) = node.folder.glob("**/mangrove-git/*")
    node.configure(gitfs_remotes=[str(files)], ext_pillar=[{"git": [f"master {pillar}"]}])
    node.call("pillar.items")
    node.call("cp.list_master")
    mirrors = set(gone.parent.iterdir())
    assert len(mirrors) == 3
    for mirror in mirrors:
        os.utime(mirror, (0, 0))
    node.call("cp.list_master")
    assert set(gone.parent.iterdir()) == mirrors - {gone}


def test_git_pillar_follows_the_environment_and_shares_mounted_files(node, repository):
    top = "{{ saltenv }}: {'*': [app, lib.more]}"
    main = repository("main", {"p/top.sls": top, "p/app.sls": "v: {{ pillar.get('own') }}"})
    main.commit({"p/app.sls": "v: dev"}, branch="dev")
    extra = repository("extra", {"more.sls": "more: 1"})
    give_pillar(node, "own: roots")
    remotes = [
        {f"__env__ {main}": [{"root": "p"}]},
        {f"__env__ {extra}": [{"mountpoint": "lib"}, {"fallback": "master"}]},
    ]
    node.configure(ext_pillar=[{"git": remotes}])
    assert node.call("pillar.items") == {"own": "roots", "v": "roots", "more": 1}
    assert node.call("pillar.items", "pillarenv=dev") == {"v": "dev", "more": 1}
    node.configure(ext_pillar=[{"git": [f"mian {main}"]}])
    assert "has no branch 'mian'" in node.salt_call("pillar.items").text


def test_gpg_decrypts_at_any_depth_or_fails_the_pillar(node, encrypt):
    node.configure(gpg_keydir=encrypt.home)
    message = encrypt("sésame\n")
    data = {"a": [{"b": f"x {message.strip()} y"}], "line": message.replace("\n", "\\n")[:-2]}
    give_pillar(node, f"#!jinja|yaml|gpg\n{json.dumps(data | {'n': 1})}")
    assert node.call("pillar.items") == {"a": [{"b": "x sésame\n y"}], "line": "sésame", "n": 1}
    lines = message.splitlines(keepends=True)
    for damaged in ("".join(lines[:3] + lines[4:]), "".join(lines[:-1])):
        give_pillar(node, f"#!yaml|gpg\nkey: {block(damaged)}")
        result = node.salt_call("pillar.items")
        assert result.code != 0
        assert "PGP MESSAGE" not in result.text
    give_pillar(node, f"#!yaml|gpg\nkey: {block(message)}")
    node.configure(gpg_keydir=node.folder / "no-keys", pillar_safe_render_error=False)
    assert "all.sls: a message cannot be decrypted" in node.salt_call("pillar.items").text


@pytest.mark.parametrize("spelling", ["%s", "'%s'", '"%s"', "\"$(printf '%''s' \"%s\")\""])
def test_the_name_stays_text_in_a_command(node, spelling):
    name = "a b;$(id)`id`'\"*"
    node.configure(id=name, ext_pillar=[{"cmd_json": f"jq -n --arg n {spelling} '{{who: $n}}'"}])
    assert node.call("pillar.items") == {"who": name}


def test_commands_merge_in_order_and_one_failure_fails_all(node):
    give_pillar(node, "app: {a: roots, seen: {{ pillar.get('app', {}).get('b', 0) }}}")
    node.configure(ext_pillar=[{"cmd_yaml": "echo 'app: {a: ext, b: 2}'"}, {"cmd_json": "true"}])
    assert node.call("pillar.items") == {"app": {"a": "ext", "b": 2, "seen": 0}}
    node.configure(ext_pillar_first=True)
    assert node.call("pillar.items") == {"app": {"a": "roots", "b": 2, "seen": 2}}
    for command in (f"echo {SECRET} >&2; exit 3", f"echo 'a: *{SECRET}'", f"echo {SECRET}"):
        node.configure(ext_pillar=[{"cmd_yaml": command}])
        result = node.salt_call("pillar.items")
        assert result.code != 0
        assert "from cmd_yaml" in result.text
        assert SECRET not in result.text
