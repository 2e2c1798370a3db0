"""The modules of playbooks that need no root: files, commands, downloads and facts."""

import base64
import hashlib
import json
import os
import socket
import tarfile
import threading
from functools import partial
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer

import pytest

from harness.resources import sh
from harness.tasks import Tasks

tasks = Tasks()


def mode(path):
    return f"{path.stat().st_mode & 0o7777:o}"


def test_file(tmp_path):
    folder, file, link = tmp_path / "a/b", tmp_path / "a/b/f", tmp_path / "link"
    result = tasks.converge("file", path=folder, state="directory", mode="0750")
    assert (result["state"], result["mode"], mode(folder.parent)) == ("directory", "0750", "750")
    assert "absent" in tasks.refused("file", path=file, mode="0600")
    kept = {"access_time": "preserve", "modification_time": "preserve"}
    tasks.converge("file", dest=file, state="touch", mode=0o640, **kept)
    assert tasks.run("file", name=file, state="touch")["changed"]
    tasks.converge("file", path=file, modification_time="200102030405.06")
    tasks.converge("file", path=link, src="a/b/f", state="link")
    tasks.converge("file", path=link, src="a", state="link")
    assert os.readlink(link) == "a"
    assert "force" in tasks.refused("file", path=link, src="none", state="link")
    tasks.converge("file", path=tmp_path / "hard", src=file, state="hard")
    assert file.stat().st_nlink == 2
    tasks.converge("file", path=folder.parent, recurse=True, mode="u=rwX,g=,o=rX")
    assert (mode(folder), mode(file)) == ("705", "604")
    tasks.converge("file", path=link, state="absent")
    assert file.exists()
    tasks.converge("file", path=folder.parent, state="absent")
    assert "rwz" in tasks.refused("file", path=tmp_path, mode="u=rwz")


@pytest.mark.parametrize("clauses", ["a+x", "u-w,g+w", "go=u", "u+s,o+t", "a=r,u+w", "ug=rw+x,o="])
def test_modes_agree_with_chmod(tmp_path, clauses):
    sh(f"cd {tmp_path}; touch ours theirs; chmod 644 ours theirs; chmod {clauses} theirs")
    tasks.run("file", path=tmp_path / "ours", mode=clauses)
    assert mode(tmp_path / "ours") == mode(tmp_path / "theirs")


def test_copy_and_slurp(tmp_path):
    file = tmp_path / "f"
    result = tasks.converge("copy", dest=file, content="one\n", mode="600")
    assert result["checksum"] == hashlib.sha1(b"one\n").hexdigest()
    assert [result["diff"][side] for side in ("before", "after")] == ["", "one\n"]
    tasks.unchanged("copy", dest=file, content="two", force=False)
    assert "validate" in tasks.refused("copy", dest=file, content="bad", validate="grep good %s")
    result = tasks.converge("copy", dest=file, content="good", validate="grep good %s", backup=True)
    assert (sh(f"cat {result['backup_file']}"), mode(file)) == ("one", "600")
    assert base64.b64decode(tasks.run("slurp", src=file)["content"]) == b"good"
    assert "does not exist" in tasks.refused("copy", dest=tmp_path / "no/f", content="x")
    tasks.converge("copy", dest=f"{tmp_path}/new/in/", src=file, remote_src=True, mode="preserve")
    assert mode(tmp_path / "new/in/f") == "600"
    (tmp_path / "new/link").symlink_to("in")
    tasks.converge("copy", dest=tmp_path / "twin", src=f"{tmp_path}/new/", remote_src=True)
    assert (tmp_path / "twin/link/f").read_text() == "good"
    assert "itself" in tasks.refused("copy", dest=tmp_path / "new", src=tmp_path / "new")


EDITS = [
    ("lineinfile", "a=1\na=2\n", {"regexp": "^a=", "line": "a=3"}, "a=1\na=3\n"),
    (
        "lineinfile",
        "a=1\na=2\n",
        {"regexp": "^a=", "line": "a=3", "firstmatch": True},
        "a=3\na=2\n",
    ),
    ("lineinfile", "a", {"line": "b"}, "a\nb\n"),
    ("lineinfile", "a\n", {"line": "b", "insertbefore": "BOF"}, "b\na\n"),
    ("lineinfile", "a\nc\na\nc\n", {"line": "b", "insertafter": "^a"}, "a\nc\na\nb\nc\n"),
    ("lineinfile", "a\n", {"line": "b", "insertbefore": "none"}, "a\nb\n"),
    ("lineinfile", "x.y\nxzy\n", {"search_string": "x.y", "state": "absent"}, "xzy\n"),
    ("lineinfile", "k 1\n", {"regexp": "^(k) 1", "line": r"\1 2", "backrefs": True}, "k 2\n"),
    ("blockinfile", "a", {"block": "b", "marker": "#{mark}"}, "a\n#BEGIN\nb\n#END\n"),
    (
        "blockinfile",
        "BEGIN\nb\nEND\nz\n",
        {"block": "c\n", "marker": "{mark}"},
        "BEGIN\nc\nEND\nz\n",
    ),
    ("blockinfile", "a\nBEGIN\nb\nEND\n", {"state": "absent", "marker": "{mark}"}, "a\n"),
    ("replace", "a1\na2\n", {"regexp": r"^a(\d)$", "replace": r"b\1"}, "b1\nb2\n"),
    ("replace", "x(x)x", {"regexp": "x", "after": r"\(", "before": r"\)"}, "x()x"),
    ("ini_file", "", {"section": "s", "option": "k", "value": 1}, "\n[s]\nk = 1\n"),
    (
        "ini_file",
        "[s]\na=1\n\n[t]\n",
        {"section": "s", "option": "k", "value": 1},
        "[s]\na=1\nk = 1\n\n[t]\n",
    ),
    (
        "ini_file",
        "[s]\n;k=0\nz=1\n",
        {"section": "s", "option": "k", "value": 1},
        "[s]\nk = 1\nz=1\n",
    ),
    (
        "ini_file",
        "k=0\nk=2\n[s]\n",
        {"option": "k", "value": 1, "no_extra_spaces": True},
        "k=1\n[s]\n",
    ),
    (
        "ini_file",
        "[s]\nk=1\n[t]\nk=1\n",
        {"section": "t", "option": "k", "state": "absent"},
        "[s]\nk=1\n[t]\n",
    ),
    ("ini_file", "[s]\nk=1\n[t]\n", {"section": "s", "state": "absent"}, "[t]\n"),
]


@pytest.mark.parametrize(("module", "before", "args", "after"), EDITS)
def test_edits(tmp_path, module, before, args, after):
    file = tmp_path / "f"
    file.write_text(before)
    tasks.converge(module, path=file, **args)
    assert file.read_text() == after


def test_edits_of_a_missing_file(tmp_path):
    file = tmp_path / "new/f"
    assert "does not exist" in tasks.refused("lineinfile", path=file, line="a")
    tasks.unchanged("lineinfile", path=file, line="a", state="absent")
    tasks.converge("lineinfile", path=file, line="a", create=True, mode="0600")
    assert (file.read_text(), mode(file)) == ("a\n", "600")


def test_stat_find_and_tempfile(tmp_path):
    def found(**args):
        files = tasks.run("find", True, paths=tmp_path, **args)["files"]
        return sorted(os.path.basename(file["path"]) for file in files)

    sh(f"cd {tmp_path}; mkdir d; echo hi >a.log; touch .h d/b.log")
    sh(f"cd {tmp_path}; touch -d 2001-01-01 c; ln -s c l")
    about = tasks.run("stat", True, path=tmp_path / "a.log")["stat"]
    assert (about["isreg"], about["isdir"], about["size"]) == (True, False, 3)
    assert about["checksum"] == hashlib.sha1(b"hi\n").hexdigest()
    assert tasks.run("stat", path=tmp_path / "l")["stat"]["lnk_source"] == f"{tmp_path}/c"
    assert tasks.run("stat", path=tmp_path / "none")["stat"] == {"exists": False}
    assert found() == ["a.log", "c"]
    assert found(patterns="*.log", recurse=True) == ["a.log", "b.log"]
    assert found(hidden=True, excludes=["[ac]"], use_regex=True) == [".h"]
    assert (found(age="1w"), found(size="1"), found(contains="h")) == (["c"], ["a.log"], ["a.log"])
    assert found(file_type="directory") == ["d"]
    assert tasks.run("tempfile", True, path=tmp_path)["skipped"]
    made = tasks.run("tempfile", path=tmp_path, state="directory", suffix=".x")
    assert (made["mode"], made["path"][-2:], os.path.isdir(made["path"])) == ("0700", ".x", True)


def test_commands(tmp_path):
    result = tasks.run("command", _raw_params="printf '%s\\n' 'a b' ;")
    assert (result["stdout"], result["stdout_lines"]) == ("a b\n;", ["a b", ";"])
    tasks.converge("command", argv=["touch", "f1"], chdir=tmp_path, creates="f*")
    tasks.converge("shell", cmd="rm f1 && true", chdir=tmp_path, removes="f1")
    tasks.converge("script", content="touch $1", _raw_params="s", chdir=tmp_path, creates="s")
    assert tasks.run("shell", cmd="wc -l", stdin="a")["stdout"] == "1"
    assert tasks.run("raw", _raw_params="echo $((1 + 1))")["stdout"] == "2\n"
    for module in ("command", "raw"):
        assert tasks.run(module, True, _raw_params=f"touch {tmp_path}/no")["skipped"]
    assert os.listdir(tmp_path) == ["s"]
    failed = tasks.send({"module": "shell", "args": {"cmd": "echo why >&2; exit 3"}})
    assert (failed["failed"], failed["rc"], failed["stderr"]) == (True, 3, "why")


class Handler(SimpleHTTPRequestHandler):
    def do_POST(self):
        body = self.rfile.read(int(self.headers["Content-Length"]))
        self.send_response(201)
        self.send_header("Content-Type", self.headers["Content-Type"])
        self.send_header("Failed", "yes")
        self.end_headers()
        self.wfile.write(body)


@pytest.fixture
def served(tmp_path):
    """The URL of the folder `www`."""
    (tmp_path / "www").mkdir()
    handler = partial(Handler, directory=tmp_path / "www")
    with ThreadingHTTPServer(("127.0.0.1", 0), handler) as server:
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        yield f"http://127.0.0.1:{server.server_port}"
        server.shutdown()


def test_downloads_and_requests(tmp_path, served):
    sh(f"cd {tmp_path}/www; echo one >f; touch -d 2001-01-01 f; sha256sum f >sums")
    url, file = f"{served}/f", tmp_path / "f"
    assert tasks.converge("get_url", url=url, dest=tmp_path, mode="0600")["dest"] == str(file)
    file.write_text("edited")
    tasks.unchanged("get_url", url=url, dest=file)
    assert "checksum" in tasks.refused("get_url", url=url, dest=file, checksum="md5:" + "0" * 32)
    tasks.converge("get_url", url=url, dest=file, checksum=f"sha256:{served}/sums")
    assert (file.read_text(), mode(file)) == ("one\n", "600")
    assert "404" in tasks.refused("get_url", url=f"{served}/none", dest=file, force=True)

    assert tasks.run("uri", True, url=url)["skipped"]
    assert tasks.run("uri", url=url, return_content=True)["content"] == "one\n"
    assert "404" in tasks.refused("uri", url=f"{served}/none")
    sent = {"method": "post", "body": {"a": [1]}, "body_format": "json", "status_code": [200, 201]}
    assert tasks.run("uri", url=url, **sent)["json"] == {"a": [1]}


def test_wait_for(tmp_path):
    with socket.create_server(("127.0.0.1", 0)) as listener:
        port = listener.getsockname()[1]
        assert not tasks.run("wait_for", port=port)["changed"]
        assert "Timeout" in tasks.refused("wait_for", port=port, state="stopped", timeout=0)
    (tmp_path / "log").write_text("a\nready\n")
    tasks.run("wait_for", path=tmp_path / "log", search_regex="^ready")
    assert (
        tasks.refused("wait_for", path=tmp_path / "log", search_regex="x", timeout=0, msg="m")
        == "m"
    )
    assert tasks.run("wait_for", True, path=tmp_path / "none")["skipped"]


def test_unarchive(tmp_path, served):
    sh(f"cd {tmp_path}; mkdir -p top/sub one two; echo a >top/sub/a; echo b >top/b")
    with tarfile.open(archive := tmp_path / "www/t.tgz", "w:gz") as tar:
        tar.add(tmp_path / "top", "top")
    args = {"src": "t.tgz", "content": archive.read_bytes(), "dest": tmp_path / "one"}
    assert "top/sub/a" in tasks.converge("unarchive", **args, list_files=True)["files"]
    (tmp_path / "one/top/b").write_text("edited")
    tasks.converge("unarchive", **args, mode="go=")
    assert (sh(f"cat {tmp_path}/one/top/b"), mode(tmp_path / "one/top/b")) == ("b", "600")
    args = {"src": f"{served}/t.tgz", "dest": tmp_path / "two", "remote_src": True}
    tasks.converge("unarchive", **args, extra_opts=["--strip-components=1"], exclude=["top/b"])
    assert os.listdir(tmp_path / "two") == ["sub"]


def test_git(tmp_path):
    git = f"git -C {tmp_path}/origin -c user.name=t -c user.email=t@example.test"
    commit = f"{git} commit -qm t --allow-empty; {git} rev-parse HEAD"
    first = sh(f"git init -qb main {tmp_path}/origin; {commit}; {git} branch old")
    args = {"repo": tmp_path / "origin", "dest": tmp_path / "clone"}
    assert tasks.converge("git", **args).items() >= {"before": None, "after": first}.items()
    second = sh(commit)
    tasks.unchanged("git", **args, update=False)
    assert tasks.converge("git", **args, version="main")["after"] == second
    tasks.converge("git", **args, version="old")
    assert sh(f"git -C {tmp_path}/clone branch --show-current") == "old"


def test_facts(tmp_path):
    (tmp_path / "site.fact").write_text(json.dumps({"rack": 4}))
    (tmp_path / "old.fact").write_text("[a]\nb=c\n")
    facts = tasks.run("setup", True, fact_path=tmp_path)["ansible_facts"]
    assert facts["ansible_local"] == {"site": {"rack": 4}, "old": {"a": {"b": "c"}}}
    assert facts["ansible_kernel"] == os.uname().release
    assert facts["ansible_user_uid"] == os.geteuid()
    assert facts["ansible_lo"]["ipv4"]["netmask"] == "255.0.0.0"
    assert facts["ansible_distribution_release"] == sh(". /etc/os-release; echo $VERSION_CODENAME")
    assert tasks.run("setup", filter="*_system")["ansible_facts"] == {"ansible_system": "Linux"}
    entries = tasks.run("getent", True, database="passwd", key="root")["ansible_facts"]
    assert entries["getent_passwd"]["root"][1:3] == ["0", "0"]
    assert "no-such" in tasks.refused("getent", database="group", key="no-such")
