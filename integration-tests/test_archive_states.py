"""archive.extracted, with archives that Python makes."""

import hashlib
import io
import os
import tarfile
import zipfile

import pytest

from harness.resources import sh

KINDS = {"link": tarfile.SYMTYPE, "hard": tarfile.LNKTYPE, "device": tarfile.CHRTYPE}


def make_tar(path, *members):
    """A member is "folder/", (name, text), or (name, kind, target)."""
    with tarfile.open(path, "w:gz") as tar:
        for member in members:
            name, *rest = [member] if isinstance(member, str) else member
            info = tarfile.TarInfo(name)
            info.mode = 0o750
            data = rest[0].encode() if len(rest) == 1 else b""
            info.size = len(data)
            if len(rest) == 2:
                info.type, info.linkname = KINDS[rest[0]], str(rest[1])
            elif not rest:
                info.type = tarfile.DIRTYPE
            tar.addfile(info, io.BytesIO(data))
    return path


def test_tar(resources, local, tmp_path):
    out = tmp_path / "out"
    members = ["t/", ("t/é", "1"), ("t/d/b", "2"), ("t/l", "link", "é"), ("t/h", "hard", "t/é")]
    make_tar(resources.files / "t.tgz", *members)
    source = "salt://t.tgz"
    assert resources.converge("archive.extracted", out, source=source) == {
        "directories_created": [f"{out}/"],
        "extracted_files": ["t", "t/é", "t/d/b", "t/l", "t/h"],
    }
    assert (out / "t/l").read_text() == "1"
    assert (out / "t/h").samefile(out / "t/é")
    assert (out / "t/é").stat().st_mode & 0o777 == (out / "t").stat().st_mode & 0o777 == 0o750
    (out / "t/d/b").unlink()
    (out / "t/extra").touch()
    resources.converge("archive.extracted", out, source=source)
    assert sorted(os.listdir(out / "t")) == ["d", "extra", "h", "l", "é"]
    resources.run("archive.extracted", out, source=source, overwrite=True, clean=True)
    assert not (out / "t/extra").exists()

    flat = {"source": source, "options": "z --strip-components 1 --exclude=d"}
    assert "enforce_toplevel" in resources.refused("archive.extracted", tmp_path / "f", **flat)
    resources.converge("archive.extracted", tmp_path / "f", enforce_toplevel=False, **flat)
    assert sorted(os.listdir(tmp_path / "f")) == ["h", "l", "é"]
    assert "-P" in resources.refused("archive.extracted", out, source=source, options="-P")
    resources.unchanged("archive.extracted", tmp_path / "g", source=source, if_missing=out)
    assert local.call("archive.list", source) == ["t/", "t/d/b", "t/h", "t/l", "t/é"]


def test_zip_and_hashes(resources, tmp_path):
    source, out = tmp_path / "t.zip", tmp_path / "out"
    assert resources.run("archive.extracted", out, True, source=source)["result"] is None
    assert "t.zip" in resources.refused("archive.extracted", out, source=source)
    for text in ("one", "two"):
        with zipfile.ZipFile(source, "w") as archive:
            archive.writestr("t/é", text)
        digest = hashlib.sha256(source.read_bytes()).hexdigest()
        arguments = {"source": source, "source_hash": digest, "source_hash_update": True}
        resources.converge("archive.extracted", out, **arguments)
        assert (out / "t/é").read_text() == text
    resources.refused("archive.extracted", tmp_path / "no", source=source, source_hash="0" * 64)
    source.write_bytes(source.read_bytes()[:40])
    resources.refused("archive.extracted", tmp_path / "no", source=source)
    assert not (tmp_path / "no").exists()


def test_no_member_escapes(resources, tmp_path):
    outside, out = tmp_path / "outside", tmp_path / "out"
    outside.mkdir()
    (outside / "kept").write_text("kept")

    def extract(*members, **arguments):
        source = make_tar(tmp_path / "t.tgz", *members)
        return resources.run("archive.extracted", out, source=source, overwrite=True, **arguments)

    for members in (
        [("t/../../outside/new", "x")],
        [("t/l", "link", outside), ("t/l/new", "x")],
        [("t/h", "hard", "../outside/kept")],
        [("t/l", "link", outside), ("t/h", "hard", "t/l/kept")],
        [("t/null", "device", "")],
    ):
        assert extract(*members)["result"] is False
        assert not out.exists()
    assert extract((f"{outside}/new", "x"))["result"]
    assert extract(("t/f", "link", outside / "kept"), ("t/f", "x"))["result"]
    assert extract(("t/l", "link", outside))["result"]
    assert "force" in extract(("t/l/new", "x"))["comment"]
    assert extract(("t/l/new", "x"), force=True)["changes"]["removed"] == [f"{out}/t/l"]
    assert {path.name: path.read_text() for path in outside.iterdir()} == {"kept": "kept"}


@pytest.mark.skipif(os.geteuid() != 0, reason="gives files away, which needs root")
def test_ownership(resources, tmp_path):
    source = make_tar(tmp_path / "t.tgz", ("t/d/a", "1"), ("t/l", "link", tmp_path))
    arguments = {"source": source, "user": "daemon", "group": "adm"}
    resources.converge("archive.extracted", tmp_path / "out", **arguments)
    os.chown(tmp_path / "out/t/d/a", 0, 0)
    changes = resources.converge("archive.extracted", tmp_path / "out", **arguments)
    assert changes == {"updated ownership": True}
    assert sh(f"find {tmp_path}/out/t -printf '%u %g\n' | uniq") == "daemon adm"
    assert tmp_path.owner() == "root"
