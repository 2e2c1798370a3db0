"""The file, cp and hashutil functions, and salt-cp."""

import base64
import hashlib
import hmac
import os
import posixpath
import random
from pathlib import Path

import pytest


@pytest.fixture
def out(fleet):
    (fleet.folder / "out").mkdir()
    return fleet.folder / "out"


@pytest.fixture
def node(fleet):
    node = fleet.masterless(file_roots={"base": [str(fleet.folder / "tree")]})
    for name in ("web/init.sls", "web/files/motd", "web/files/sub/deep", "webs.sls"):
        node.write(f"../tree/{name}", "{{ 1 + 1 }}\n")
    return node


@pytest.mark.parametrize("function", ["normpath", "dirname", "basename"])
def test_paths_are_taken_apart_as_in_python(node, function):
    for path in ["/", "a", "/a", "/a/b/", "a//b/../../..", "/../a/./b", "./"]:
        assert node.call(f"file.{function}", path) == getattr(posixpath, function)(path)


def test_writing_and_editing(node, out):
    path = out / "f"
    node.call("file.write", path, "b", "c")
    node.call("file.prepend", path, "a")
    node.call("file.append", path, "args=[d=1]")
    assert "+x" in node.call("file.replace", path, "^b", "x", "dry_run=True")
    node.call("file.line", path, "C", "match=c", "mode=replace")
    node.call("file.comment", path, "^[ab]", "backup=False")
    node.call("file.uncomment", path, "b", "backup=False")
    node.call("file.blockreplace", path, "S", "E", "z", "True", "append_newline=True")
    assert node.call("file.read", path) == "#a\nb\nC\nd=1\nS\nz\nE\n"
    assert node.call("file.search", path, "^c$", "flags=[I, M]") is True
    assert node.call("file.contains", path, "lost") is False
    assert node.call("file.grep", "--", path, "c", "-i")["stdout"] == "C"


def test_making_moving_and_removing(node, out):
    node.call("file.mkdir", out / "a/b", "mode=700")
    node.call("file.touch", out / "a/b/f", "mtime=1000")
    assert node.call("file.set_mode", out / "a/b/f", "640") == "0640"
    stats = node.call("file.stats", out / "a/b/f")
    assert (stats["type"], stats["mode"], stats["mtime"]) == ("file", "0640", 1000)
    node.call("file.copy", out / "a", out / "c", "recurse=True")
    node.call("file.move", out / "c/b/f", out)
    node.call("file.symlink", "f", out / "link")
    assert node.call("file.readlink", out / "link") == "f"
    assert node.call("file.get_mode", out / "link") == "0640"
    doomed = node.salt_call("file.copy", out / "a/b", out / "a", "True", "remove_existing=True")
    assert "would remove the source" in doomed.text
    assert [node.call("file.remove", out / "a") for _ in range(2)] == [True, False]
    assert node.call("file.readdir", out) == [".", "..", "c", "f", "link"]


def test_find(node, out):
    (out / "sub.log").mkdir()
    (out / "sub.log/old.log").write_text("needle")
    os.utime(out / "sub.log/old.log", (0, 0))
    (out / "big.LOG").write_bytes(bytes(2048))

    def find(*tests):
        return node.call("file.find", out, "print=name", *tests)

    assert find("name=*.log") == ["sub.log", "old.log"]
    assert find("iname=*.log", "type=f", "size=+2k") == ["big.LOG"]
    assert find("mtime=1w2d") == find("grep=^need") == find("mindepth=2") == ["old.log"]
    assert find("maxdepth=1", "regex=[so]") == ["out", "sub.log"]
    assert "size" in node.salt_call("file.find", out, "size=big", "delete").text
    assert find("name=*.log", "delete") == ["old.log"]
    assert find("mindepth=1") == ["big.LOG", "sub.log"]


def test_cp(node, out):
    assert node.call("cp.list_states") == ["web", "webs"]
    assert node.call("cp.list_master_dirs", "prefix=web/files") == ["web/files", "web/files/sub"]
    cached = node.call("cp.cache_file", "salt://web/files/motd")
    assert node.call("cp.is_cached", "salt://web/files/motd") == cached
    assert Path(cached).read_text() == node.call("cp.get_file_str", "salt://web/files/motd")
    assert node.call("cp.cache_file", "salt://lost") is False
    assert Path(node.call("cp.get_template", "salt://webs.sls", out / "t")).read_text() == "2\n"
    copies = [f"{out}/files/motd", f"{out}/files/sub/deep"]
    assert node.call("cp.get_dir", "salt://web/files/", out) == copies
    assert node.call("cp.hash_file", "salt://webs.sls")["hsum"] == node.call(
        "file.get_hash", cached
    )


def test_hashutil(node):
    text = "é" * 50
    data = text.encode()
    assert node.call("hashutil.digest", text, "sha1") == hashlib.sha1(data).hexdigest()
    lines = base64.encodebytes(data).decode()
    assert node.call("hashutil.base64_encodestring", text) == lines
    assert node.call("hashutil.base64_decodestring", lines) == text
    mac = base64.b64encode(hmac.digest(b"key", data, "sha256")).decode()
    for key, right in (("key", True), ("other", False)):
        assert node.call("hashutil.hmac_signature", text, key, f"challenge_hmac={mac}") is right


def test_a_piece_out_of_turn_leaves_the_file_alone(node, out):
    (out / "f").write_text("old")
    piece = ["cp.recv_piece", out / "f", "f", "abc", "YWJj"]
    node.call(*piece)
    assert "missing" in node.salt_call(*piece, "offset=9", "sha256=x").text
    assert "hash" in node.salt_call(*piece, "sha256=x").text
    assert (out / "f").read_text() == "old"


@pytest.fixture
def top(fleet):
    top = fleet.master("top")
    fleet.agent("web1", top, grains={"role": "web"})
    fleet.agent("db1", top)
    fleet.ready(top)
    return top


@pytest.mark.parametrize("size", [0, 512 << 10, (3 << 20) + 1])
def test_salt_cp_sends_any_bytes(top, out, size):
    content = random.Random(size).randbytes(size)
    (out / "source").write_bytes(content)
    (out / "source").chmod(0o600)
    result = top.run("salt-cp", "-G", "role:web", out / "source", out / "copy", "--out=json")
    assert result.check().json == {"web1": {f"{out}/copy": True}}
    assert (out / "copy").read_bytes() == content
    assert (out / "copy").stat().st_mode & 0o777 == 0o600
    assert not list(out.parent.glob("**/incoming/*"))


def test_salt_cp_sends_folders_and_reports_failures(top, out):
    (out / "d/empty").mkdir(parents=True)
    (out / "d/f").write_text("x")
    result = top.run("salt-cp", "web1", out / "d", out / "to", "--out=json")
    assert result.check().json == {"web1": {f"{out}/to/d/empty": True, f"{out}/to/d/f": True}}
    failed = top.run("salt-cp", "*", out / "d/f", out / "lost/f", "--out=json")
    assert (failed.code, sorted(failed.json)) == (1, ["db1", "web1"])
    assert top.run("salt-cp", "-C", "web1", out / "d/f", out / "lost/f").code == 0
    assert top.run("salt-cp", "-L", "web1,nobody", out / "d/f", out / "g").code == 1
    assert top.run("salt-cp", "nobody", out / "d/f", out / "g").code == 2


def test_salt_cp_goes_on_without_an_agent_that_fails(top, fleet, out):
    (out / "source").write_bytes(bytes(1 << 20))
    fleet.agents[1].write("var/cache/salt/minion/incoming", "in the way")
    result = top.run("salt-cp", "*", out / "source", out / "copy", "--out=json")
    assert (result.code, result.json["web1"]) == (1, {f"{out}/copy": True})
    assert "incoming" in result.json["db1"][f"{out}/copy"]
