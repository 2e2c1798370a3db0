"""The file states. Each is run dry, applied and applied again, and only the second changes."""

import difflib
import functools
import hashlib
import http.server
import json
import os
import random
import ssl
import stat
import struct
import threading

import pytest

from harness import run

as_root = pytest.mark.skipif(os.geteuid() != 0, reason="gives files away")


def snapshot(top):
    def facts(path):
        status = path.lstat()
        content = path.read_bytes() if stat.S_ISREG(status.st_mode) else None
        return status.st_ino, status.st_ctime_ns, status.st_mode, content

    return {path: facts(path) for path in [top, *top.rglob("*")]}


def mode_of(path):
    return stat.S_IMODE(path.stat().st_mode)


def names_in(top):
    return sorted(str(path.relative_to(top)) for path in top.rglob("*"))


def put(top, files):
    for name, content in files.items():
        (top / name).parent.mkdir(parents=True, exist_ok=True)
        (top / name).write_bytes(content if isinstance(content, bytes) else content.encode())


class Site:
    """A state tree in `tree`, and the folder `out` that its states work in."""

    def __init__(self, fleet):
        self.tree, self.out = fleet.folder / "tree", fleet.folder / "out"
        pillar = fleet.folder / "pillar"
        put(pillar, {"top.sls": "base: {'*': [p]}", "p.sls": "tls: {key: hush}"})
        self.tree.mkdir()
        self.out.mkdir()
        self.node = fleet.masterless(
            file_roots={"base": [str(self.tree)]}, pillar_roots={"base": [str(pillar)]}
        )

    def state(self, function, name, **arguments):
        arguments["name"] = os.path.join(self.out, name)
        return {f"file.{function}": [{key: value} for key, value in arguments.items()]}

    def apply(self, states, *args):
        put(self.tree, {"it.sls": "#!yaml\n" + json.dumps(states, ensure_ascii=False)})
        results = self.node.salt_call("state.apply", "it", *args).json["local"]
        return {result["__id__"]: result for result in results.values()}

    def apply_harmlessly(self, states, *args):
        before = snapshot(self.out)
        results = self.apply(states, *args)
        assert snapshot(self.out) == before
        return results["it"]

    def converge_all(self, states):
        """Returns the changes that the state `it` made."""
        dry = self.apply_harmlessly(states, "test=True")
        assert dry["result"] is None, dry
        real = self.apply(states)["it"]
        assert real["result"] is True, real
        assert real["changes"]
        again = self.apply_harmlessly(states)
        assert (again["result"], again["changes"]) == (True, {})
        return real["changes"]

    def converge(self, function, name, **arguments):
        return self.converge_all({"it": self.state(function, name, **arguments)})

    def refuse(self, function, name, **arguments):
        """Returns the comment of a state that must fail and change nothing."""
        result = self.apply_harmlessly({"it": self.state(function, name, **arguments)})
        assert (result["result"], result["changes"]) == (False, {})
        return result["comment"]


@pytest.fixture
def site(fleet):
    previous = os.umask(0o022)
    yield Site(fleet)
    os.umask(previous)


class Handler(http.server.SimpleHTTPRequestHandler):
    def do_GET(self):
        self.server.requests.append(self.path)
        if self.path == "/broken":
            self.send_error(503)
        elif self.path in ("/moved", "/short"):
            self.send_response(302 if self.path == "/moved" else 200)
            self.send_header("Location", "/tool")
            self.send_header("Content-Length", "0" if self.path == "/moved" else "100")
            self.end_headers()
        else:
            super().do_GET()

    def log_message(self, *_):
        pass


TOOL = "release 1\n"
TOOL_SHA256 = hashlib.sha256(TOOL.encode()).hexdigest()


def serve(folder, context=None):
    put(folder, {"tool": TOOL})
    handler = functools.partial(Handler, directory=folder)
    with http.server.ThreadingHTTPServer(("127.0.0.1", 0), handler) as server:
        if context:
            server.socket = context.wrap_socket(server.socket, server_side=True)
        server.requests, server.folder = [], folder
        server.url = f"http{'s' if context else ''}://127.0.0.1:{server.server_port}"
        thread = threading.Thread(target=server.serve_forever, args=[0.01])
        thread.start()
        yield server
        server.shutdown()
        thread.join()


@pytest.fixture
def web(site):
    site.node.env["no_proxy"] = "127.0.0.1"
    yield from serve(site.out.parent / "www")


@pytest.fixture
def self_signed_web(site):
    site.node.env["no_proxy"] = "127.0.0.1"
    key, certificate = site.out.parent / "key.pem", site.out.parent / "certificate.pem"
    options = ["req", "-x509", "-newkey", "ed25519", "-nodes", "-subj", "/CN=127.0.0.1"]
    run("openssl", *options, "-keyout", key, "-out", certificate).check()
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    context.load_cert_chain(certificate, key)
    yield from serve(site.out.parent / "www", context)


@pytest.mark.parametrize(
    ("arguments", "content"),
    [
        ({"contents": "a"}, b"a\n"),
        ({"contents": ["a", 2]}, b"a\n2\n"),
        ({"contents": "a\n", "contents_newline": False}, b"a"),
        ({"contents": "é€", "encoding": "latin-1", "encoding_errors": "replace"}, b"\xe9?\n"),
        ({"contents": "{{ n }}", "template": "jinja", "context": {"n": 1}}, b"1\n"),
        ({"contents": "{{ n }}", "template": False, "check_cmd": ""}, b"{{ n }}\n"),
        ({"contents_pillar": "tls:key"}, b"hush\n"),
        ({"contents_grains": "id"}, b"solo\n"),
        ({"source": "salt://binary"}, b"\0\xff"),
        ({"source": ["salt://lost", "/lost", "salt://t"]}, b"{{ n }}\n"),
        ({"source": "salt://t", "template": "jinja", "defaults": {"n": 2}}, b"2\n"),
    ],
)
@pytest.mark.parametrize("existing", [{}, {"f": "old\n"}])
def test_managed_content(site, arguments, content, existing):
    put(site.tree, {"binary": b"\0\xff", "t": "{{ n }}\n"})
    put(site.out, existing)
    site.converge("managed", "f", **arguments)
    assert (site.out / "f").read_bytes() == content
    assert names_in(site.out) == ["f"]


@pytest.mark.parametrize(
    ("arguments", "word"),
    [
        ({"source": "salt://lost"}, "salt://lost"),
        ({"source": "salt://../pillar/p.sls"}, "not found"),
        ({"source": "s3://bucket/key"}, "neither"),
        ({"source": "salt://bad", "template": "jinja"}, "forgotten"),
        ({"source": "salt://bad", "contents": "x"}, "only one"),
        ({"contents_pillar": "tls:lost"}, "tls:lost"),
        ({"contents": "x", "user": "nobody-like-this"}, "nobody-like-this"),
        ({"contents": "x", "mode": "999"}, "octal"),
        ({"contents": "€", "encoding": "ascii"}, "ascii"),
        ({"contents": "x", "check_cmd": "grep y"}, "check_cmd"),
    ],
)
def test_managed_leaves_the_file_alone_on_failure(site, arguments, word):
    put(site.tree, {"bad": "{{ forgotten }}"})
    put(site.out, {"f": "old\n"})
    assert word in site.refuse("managed", "f", **arguments)


def test_a_dry_run_does_not_need_the_owner_or_the_folder(site):
    states = {"it": site.state("managed", "a/f", contents="x", user="nobody-like-this")}
    assert site.apply_harmlessly(states, "test=True")["result"] is None


@as_root
def test_managed_sets_owner_and_mode_also_of_new_folders(site):
    changes = site.converge("managed", "a/b/f", contents="x", user=1, mode=640, makedirs=True)
    assert changes == {"diff": "New file", "user": 1, "mode": "0640"}
    found = [(path.stat().st_uid, mode_of(path)) for path in sorted(site.out.rglob("*"))]
    assert found == [(1, 0o750), (1, 0o750), (1, 0o640)]
    assert site.converge("managed", "a/b/f", user=2, mode=4755) == {"user": 2, "mode": "4755"}


def acl(mask):
    entries = [(1, 6, -1), (2, 6, 12345), (4, 4, -1), (0x10, mask, -1), (0x20, 0, -1)]
    return struct.pack("<I", 2) + b"".join(struct.pack("<HHi", *entry) for entry in entries)


@as_root
def test_a_write_is_atomic_and_keeps_what_was_not_asked_for(site):
    path = site.out / "f"
    path.write_text("old\n")
    os.chown(path, 1, 2)
    try:
        os.setxattr(path, "user.note", b"kept")
        os.setxattr(path, "system.posix_acl_access", acl(6))
    except OSError as error:
        pytest.skip(f"no extended attributes here: {error}")
    with path.open() as reader:
        site.converge("managed", "f", contents="new")
        assert reader.read() == "old\n"
    assert (path.stat().st_uid, path.stat().st_gid, mode_of(path)) == (1, 2, 0o660)
    assert os.getxattr(path, "user.note") == b"kept"
    assert os.getxattr(path, "system.posix_acl_access") == acl(6)
    site.converge("managed", "f", contents="newer", mode=640)
    assert os.getxattr(path, "system.posix_acl_access") == acl(4)


@pytest.mark.sandboxed
def test_a_bind_mounted_file_is_written_in_place(site):
    put(site.out, {"real": "old\n", "f": ""})
    run("mount", "--bind", site.out / "real", site.out / "f").check()
    try:
        site.converge("managed", "f", contents="new")
    finally:
        run("umount", site.out / "f").check()
    assert (site.out / "real").read_text() == "new\n"
    assert names_in(site.out) == ["f", "real"]


def test_managed_follows_a_link_unless_told_not_to(site):
    (site.out / "link").symlink_to("real")
    site.converge("managed", "link", contents="a")
    site.converge("managed", "link", contents="b", follow_symlinks=False)
    assert [(site.out / name).read_text() for name in ("real", "link")] == ["a\n", "b\n"]


def test_managed_options(site):
    put(site.tree, {"script": "new\n"})
    (site.tree / "script").chmod(0o751)
    put(site.out, {"f": "old\n"})
    assert site.converge("managed", "f", contents="x", replace=False, mode=600) == {"mode": "0600"}
    changes = site.converge(
        "managed",
        "f",
        source="salt://script",
        mode="keep",
        show_changes=False,
        backup="minion",
        check_cmd="grep -x new",
    )
    assert changes == {"diff": "<show_changes=False>", "mode": "0751"}
    (backup,) = site.node.folder.glob("**/file_backup/**/f_*")
    assert (backup.read_text(), mode_of(backup)) == ("old\n", 0o600)
    assert site.apply_harmlessly({"it": site.state("managed", "g", create=False)})["result"]


def test_a_large_source_is_streamed(site):
    size = 200 << 20
    with (site.tree / "large").open("wb") as file:
        file.truncate(size)
    argv = site.node.argv(
        "salt-call",
        "--local",
        "state.single",
        "file.managed",
        site.out / "f",
        "source=salt://large",
    )
    child = os.posix_spawn(argv[0], argv, os.environ)
    _, status, usage = os.wait4(child, 0)
    assert (status, (site.out / "f").stat().st_size) == (0, size)
    assert usage.ru_maxrss * 1024 < size * 3 / 4


@pytest.mark.parametrize(
    "source_hash",
    [
        TOOL_SHA256.upper(),
        "md5=" + hashlib.md5(TOOL.encode()).hexdigest(),
        "URL/gnu",
        "URL/bsd",
        "salt://lone",
    ],
)
def test_a_download_with_a_hash_happens_once(site, web, source_hash):
    other = "0" * 64
    gnu = f"{other}  arm/tool\r\n{other}  my-tool\r\n{TOOL_SHA256} *tool\r\n"
    put(web.folder, {"gnu": gnu, "bsd": f"SHA256 (a) = {other}\nSHA256 (tool) = {TOOL_SHA256}\n"})
    put(site.tree, {"lone": TOOL_SHA256})
    source_hash = source_hash.replace("URL", web.url)
    site.converge("managed", "f", source=f"{web.url}/tool", source_hash=source_hash)
    assert (site.out / "f").read_text() == TOOL
    assert web.requests.count("/tool") == 1


def test_source_hash_name_and_redirects(site, web):
    put(web.folder, {"sums": f"{'0' * 64}  a\n{TOOL_SHA256}  b\n"})
    source = {"source": f"{web.url}/moved", "source_hash": f"{web.url}/sums"}
    assert "no sum for 'moved'" in site.refuse("managed", "f", **source)
    site.converge("managed", "f", source_hash_name="b", **source)


def test_bad_downloads_change_nothing(site, web):
    put(site.out, {"f": "old\n"})
    url = web.url.replace("//", "//me:secret@") + "/tool"
    comments = [
        site.refuse("managed", "f", source=url),
        site.refuse("managed", "f", source=url, source_hash="0" * 64),
        site.refuse("managed", "f", source=f"{web.url}/short", skip_verify=True),
    ]
    assert "source_hash" in comments[0]
    assert TOOL_SHA256 in comments[1]
    assert "secret" not in "".join(comments)


def test_only_a_missing_source_falls_through(site, web):
    sources = [f"{web.url}/broken", f"{web.url}/tool"]
    assert "503" in site.refuse("managed", "f", source=sources, skip_verify=True)
    site.converge("managed", "f", source=[f"{web.url}/lost", sources[1]], skip_verify=True)
    put(web.folder, {"tool": "release 2\n"})
    site.converge("managed", "f", source=sources[1], skip_verify=True)


def test_a_certificate_is_checked(site, self_signed_web):
    source = {"source": f"{self_signed_web.url}/tool", "source_hash": TOOL_SHA256}
    assert "certificate" in site.refuse("managed", "f", **source)
    site.converge("managed", "f", verify_ssl=False, **source)


def test_diffs_are_those_of_difflib(site):
    rng = random.Random(1)
    states, expected = {}, {}
    for number in range(150):
        kinds = rng.choice([3, 10, 400])
        before = [f"{rng.randrange(kinds)}\n" for _ in range(rng.choice([0, 5, 40, 300]))]
        after = before.copy()
        for _ in range(rng.randint(1, 8)):
            at = rng.randint(0, len(after))
            new = [f"{rng.randrange(kinds)}\n" for _ in range(rng.randrange(4))]
            after[at : at + rng.randrange(4)] = new
        put(site.out, {f"f{number}": "".join(before)})
        states[f"f{number}"] = site.state("managed", f"f{number}", contents="".join(after))
        expected[f"f{number}"] = "".join(difflib.unified_diff(before, after))
    results = site.apply(states, "test=True")
    assert {name: result["changes"].get("diff", "") for name, result in results.items()} == expected


@as_root
def test_directory_recursion_stays_inside(site):
    assert site.converge("directory", "a/d", mode=750, makedirs=True) == {
        f"{site.out}/a/d": {"directory": "new"}
    }
    put(site.out, {"a/d/sub/f": "", "outside": ""})
    (site.out / "a/d/link").symlink_to(site.out / "outside")
    site.converge("directory", "a/d", user=1, dir_mode=700, file_mode=600, recurse=["user", "mode"])
    paths = [site.out / name for name in ("a/d/sub", "a/d/sub/f", "outside")]
    found = [(path.stat().st_uid, mode_of(path)) for path in paths]
    assert found == [(1, 0o700), (1, 0o600), (0, 0o644)]


def test_directory_in_place_of_a_file(site):
    put(site.out, {"d": "precious"})
    assert "is a file" in site.refuse("directory", "d")
    site.converge("directory", "d", backupname=f"{site.out}/d.old")
    assert (site.out / "d.old").read_text() == "precious"


def test_clean_spares_what_is_required_or_excluded(site):
    put(site.tree, {"from/sent": ""})
    names = ["guarded", "stray", "old/x", "mixed/x", "mixed/y.local", "r/sent", "r/stray"]
    put(site.out, {f"d/{name}": "" for name in names} | {"outside/x": ""})
    (site.out / "d/link").symlink_to("../outside")
    required = [{"file": "guarded"}, {"file": "recursed"}]
    site.converge_all(
        {
            "guarded": site.state("managed", "d/guarded", contents="x", unless="true"),
            "recursed": site.state("recurse", "d/r", source="salt://from"),
            "it": site.state(
                "directory", "d/", clean=True, exclude_pat="*.local", require=required
            ),
        }
    )
    assert names_in(site.out / "d") == ["guarded", "mixed", "mixed/y.local", "r", "r/sent"]
    assert names_in(site.out / "outside") == ["x"]


def test_recurse(site):
    put(site.tree, {"s/a": "{{ n }}\n", "s/sub/b": "", "s/c.bak": "", "sibling": ""})
    (site.tree / "s/empty").mkdir()
    (site.tree / "s/link").symlink_to("sub")
    put(site.out, {"d/stray": "", "d/sub": "not a folder", "d/a/not-a-file": ""})
    site.converge(
        "recurse",
        "d",
        source=["salt://lost", "salt://s/"],
        template="jinja",
        context={"n": 1},
        clean=True,
        include_empty=True,
        keep_symlinks=True,
        exclude_pat=r"E@\.bak$",
        file_mode=640,
    )
    assert sorted(os.listdir(site.out / "d")) == ["a", "empty", "link", "sub"]
    assert ((site.out / "d/a").read_text(), mode_of(site.out / "d/sub/b")) == ("1\n", 0o640)
    assert os.readlink(site.out / "d/link") == "sub"
    assert "salt://lost" in site.refuse("recurse", "d", source="salt://lost", clean=True)


def test_symlink(site):
    site.converge("symlink", "a/link", target="one", makedirs=True)
    site.converge("symlink", "a/link", target="two")
    assert os.readlink(site.out / "a/link") == "two"
    assert "force" in site.refuse("symlink", "a", target="three")
    site.converge("symlink", "a", target="three", backupname="b")
    site.converge("symlink", "b", target="four", force=True)
    assert names_in(site.out) == ["a", "b"]


def test_symlink_never_removes_its_own_target(site):
    put(site.out, {"app/v1/data": "precious"})
    (site.out / "current").symlink_to("app")
    for target in ("app/v1", "current", str(site.out / "app")):
        assert "its target" in site.refuse("symlink", "app", target=target, force=True)
    assert (site.out / "app/v1/data").read_text() == "precious"


def test_absent_follows_no_link(site):
    put(site.out, {"d/sub/f": "", "precious/f": ""})
    (site.out / "d/link").symlink_to("../precious")
    (site.out / "link").symlink_to("precious")
    site.converge("absent", "d")
    site.converge("absent", "link/")
    assert names_in(site.out) == ["precious", "precious/f"]
    assert "refusing" in site.refuse("absent", "precious/..")


def test_touch_exists_and_missing(site):
    site.refuse("exists", "a/f")
    assert site.apply_harmlessly({"it": site.state("missing", "a/f")})["result"]
    site.converge("touch", "a/f", makedirs=True, mtime=1000)
    assert (site.out / "a/f").stat().st_mtime == 1000
    site.refuse("missing", "a/f")
    assert site.apply_harmlessly({"it": site.state("exists", "a/f")})["result"]


def test_copy_and_rename(site):
    put(site.out, {"f": "new", "g": "old", "d/sub/f": "x", "e/stray": ""})
    site.converge("copy", "g", source=f"{site.out}/f", force=True, mode=600)
    site.converge("copy", "e", source=f"{site.out}/d", force=True)
    site.converge("rename", "a/moved", source=f"{site.out}/d", makedirs=True)
    assert ((site.out / "g").read_text(), mode_of(site.out / "g")) == ("new", 0o600)
    assert names_in(site.out / "e") == names_in(site.out / "a/moved") == ["sub", "sub/f"]


def test_a_forced_rename_onto_its_own_folder_loses_nothing(site):
    put(site.out, {"d/f": "precious"})
    result = site.apply({"it": site.state("rename", "d", source=f"{site.out}/d/f", force=True)})
    assert result["it"]["result"] is False
    assert names_in(site.out) == ["d", "d/f"]


MARKERS = {"marker_start": "# begin", "marker_end": "# end"}
EDITS = [
    ("append", "a  b\nc", {"text": ["a b", "d"]}, "a  b\nc\nd\n"),
    ("append", "a  b\n", {"text": "a b", "ignore_whitespace": False}, "a  b\na b\n"),
    ("append", "a\n", {"source": "salt://t", "context": {"n": 1}}, "a\n1\n"),
    ("prepend", "a\nb\n", {"text": ["b", "é"]}, "é\na\nb\n"),
    ("prepend", "a\nb\n", {"text": "b", "header": True}, "b\na\nb\n"),
    ("replace", "k=1\nj=1\n", {"pattern": "^(k)=.*$", "repl": r"\1=2"}, "k=2\nj=1\n"),
    ("replace", "a\n", {"pattern": "^k.1", "repl": "k", "append_if_not_found": True}, "a\nk\n"),
    ("replace", "a\n", {"pattern": "z", "repl": "k", "prepend_if_not_found": True}, "k\na\n"),
    ("line", " a\nb\n", {"mode": "ensure", "content": "a2", "after": "a"}, " a\n a2\nb\n"),
    ("line", "a\n b\n", {"mode": "insert", "content": "x\ny", "before": "b"}, "a\n x\ny\n b\n"),
    (
        "line",
        "a\nb\nc\n",
        {"mode": "ensure", "content": "x", "after": "a", "before": "c"},
        "a\nx\nc\n",
    ),
    ("line", "a\n", {"mode": "insert", "content": "x", "location": "end"}, "a\nx\n"),
    ("line", "a\n", {"mode": "insert", "content": "x", "location": "start"}, "x\na\n"),
    ("line", " f(1\n", {"mode": "replace", "content": "x", "match": "f("}, " x\n"),
    ("line", "a1\nb\na2\n", {"mode": "delete", "match": "^a"}, "b\n"),
    (
        "blockreplace",
        "# begin\no\n# end\nz\n",
        MARKERS | {"content": "n"},
        "# begin\nn\n# end\nz\n",
    ),
    (
        "blockreplace",
        "a\nz\n",
        MARKERS | {"content": "n\n", "insert_after_match": "a$"},
        "a\n# begin\nn\n# end\nz\n",
    ),
    ("keyvalue", "#k=1\nk=2\n", {"key": "k", "value": 3, "uncomment": "#"}, "k=3\n"),
    ("keyvalue", "a=1\nb", {"key_values": {"k": 1}, "append_if_not_found": True}, "a=1\nb\nk=1\n"),
    ("comment", "a\n#a\nb\n", {"regex": ".*a$"}, "#a\n#a\nb\n"),
    ("uncomment", ";a\n;;a\n;b\n", {"regex": "^a$", "char": ";"}, "a\n;;a\n;b\n"),
]


@pytest.mark.parametrize(("function", "before", "arguments", "after"), EDITS)
@pytest.mark.parametrize(("mark", "ending"), [("", "\n"), ("\ufeff", "\r\n")])
def test_edits(site, function, before, arguments, after, mark, ending):
    put(site.tree, {"t": "{{ n }}\n"})
    put(site.out, {"f": mark + before.replace("\n", ending)})
    site.converge(function, "f", **arguments)
    assert (site.out / "f").read_bytes().decode() == mark + after.replace("\n", ending)


@pytest.mark.parametrize(
    ("function", "before", "arguments", "word"),
    [
        ("replace", "a\n", {"pattern": "(", "repl": ""}, "("),
        ("replace", "a\0", {"pattern": "a", "repl": ""}, "binary"),
        ("line", "a\na\n", {"mode": "ensure", "content": "x", "after": "a"}, "matches 2"),
        ("blockreplace", "# begin\nmine\n# begin\n# end\n", MARKERS, "line 1"),
        ("comment", "a\n", {"regex": "^b"}, "not found"),
        ("keyvalue", "a\n", {"key": "k"}, "key_values"),
    ],
)
def test_edits_that_are_refused(site, function, before, arguments, word):
    put(site.out, {"f": before})
    assert word in site.refuse(function, "f", **arguments)


def test_a_pattern_may_remove_carriage_returns_and_the_backup_is_as_private(site):
    put(site.out, {"f": "a\r\n"})
    (site.out / "f").chmod(0o600)
    site.converge("replace", "f", pattern=r"\r$", repl="")
    assert [(site.out / name).read_bytes() for name in ("f", "f.bak")] == [b"a\n", b"a\r\n"]
    assert mode_of(site.out / "f.bak") == 0o600


def test_edits_that_create_the_file(site):
    site.converge("append", "a/f", text="x", makedirs=True)
    site.converge(
        "line", "g", mode="insert", content="x", location="end", create=True, file_mode=600
    )
    assert mode_of(site.out / "g") == 0o600


@pytest.mark.parametrize("function", ["managed", "blockreplace"])
def test_accumulated(site, function):
    put(site.out, {"f": "# begin\n# end\n"})
    template = "# begin\n{{ accumulator.hosts | join('\\n') }}\n# end\n"
    arguments = MARKERS if function != "managed" else {"contents": template, "template": "jinja"}
    states = {"it": site.state(function, "f", **arguments)}
    for number, text in enumerate([["a", "b"], "a", "c"]):
        given = {"name": "hosts", "filename": f"{site.out}/f", "text": text}
        given["require_in"] = [{"file": "it"}]
        states[f"add{number}"] = {"file.accumulated": [{key: given[key]} for key in given]}
    site.converge_all(states)
    assert (site.out / "f").read_text() == "# begin\na\nb\nc\n# end\n"


@pytest.mark.parametrize(
    ("serializer", "dataset", "text"),
    [
        ("yaml", {"b": [1], "a": "yes"}, "a: 'yes'\nb:\n- 1\n"),
        ("json", {"b": None, "a": "é"}, '{\n  "a": "é",\n  "b": null\n}\n'),
        ("configparser", {"s": {"K": 1}}, "[s]\nk = 1\n\n\n"),
        ("keyvalue", {"a": 1, "b": "x"}, "a=1\nb=x\n"),
        (
            "toml",
            {"t": {"a.b": [1]}, "r": [{"u": {"k": True}}], "s": "x"},
            's = "x"\n\n[[r]]\n\n[r.u]\nk = true\n\n[t]\n"a.b" = [ 1,]\n\n',
        ),
    ],
)
def test_serialize(site, serializer, dataset, text):
    site.converge("serialize", "f", serializer=serializer, dataset=dataset)
    assert (site.out / "f").read_text() == text


def test_serialize_merges(site):
    put(site.out, {"f": "a: {b: 1, c: 2}\n", "broken": "a: [\n"})
    merge = {"dataset": {"a": {"b": 3}}, "merge_if_exists": True}
    assert site.converge("serialize", "f", **merge) == {"diff": {"a": {"b": {"old": 1, "new": 3}}}}
    assert (site.out / "f").read_text() == "a:\n  b: 3\n  c: 2\n"
    assert "broken" in site.refuse("serialize", "broken", **merge)
