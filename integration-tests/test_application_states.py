"""pip, virtualenv, npm, gem and Apache: the real tools, with tiny packages that are built here."""

import io
import json
import tarfile
import threading
import zipfile
from functools import partial
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

import pytest

from harness.resources import sh

pytestmark = [pytest.mark.sandboxed, pytest.mark.slow]

SERVED = Path("/srv/packages")


@pytest.fixture
def registry():
    """The URL of a server for the folder SERVED."""
    SERVED.mkdir()
    handler = partial(SimpleHTTPRequestHandler, directory=SERVED)
    with ThreadingHTTPServer(("127.0.0.1", 0), handler) as server:
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        yield f"http://127.0.0.1:{server.server_port}"
        server.shutdown()


def add_wheel(name, version):
    folder = SERVED / name.replace("_", "-")
    folder.mkdir(exist_ok=True)
    info = f"{name}-{version}.dist-info"
    with zipfile.ZipFile(folder / f"{name}-{version}-py3-none-any.whl", "w") as wheel:
        wheel.writestr(f"{name}.py", f"print('{version}')")
        wheel.writestr(
            f"{info}/METADATA", f"Metadata-Version: 2.1\nName: {name}\nVersion: {version}"
        )
        wheel.writestr(f"{info}/WHEEL", "Wheel-Version: 1.0\nRoot-Is-Purelib: true\n")
        wheel.writestr(f"{info}/RECORD", "")


def thrice(resources, function, name, **arguments):
    """Like converge, with one run less of a slow tool."""
    assert resources.run(function, name, True, **arguments)["result"] is None
    first, second = (resources.run(function, name, **arguments) for _ in range(2))
    assert (first["result"], first.get("warnings")) == (True, None), first
    assert (second["result"], second["changes"]) == (True, {}), second
    assert "nothing to install" not in second["comment"], "it should know without trying"
    return first["changes"]


def test_pip_and_virtualenv(resources, local, registry, monkeypatch):
    for name, version in [("tiny_a", "1.9"), ("tiny_a", "1.10"), ("tiny_b", "1.0")]:
        add_wheel(name, version)
    monkeypatch.setenv("PIP_CONFIG_FILE", "/dev/null")
    sh("useradd -m ann")
    env = "/home/ann/env"
    place = {"bin_env": env, "user": "ann"}
    assert resources.run("pip.installed", "tiny-a", True, bin_env=env, user="bob")["result"] is None
    resources.unchanged("pip.removed", "tiny-a", **place)

    wishes = {"pip_pkgs": ["Tiny.A < 1.10"], "python": "/usr/bin/python3", "index_url": registry}
    changes = thrice(resources, "virtualenv.managed", env, user="ann", **wishes)
    assert changes["packages"] == {"old": "", "new": ["tiny_a==1.9"]}
    assert Path(env).owner() == "ann"
    changes = thrice(resources, "pip.installed", "tiny-a >= 1.10, <2", index_url=registry, **place)
    assert changes == {"tiny_a==1.10": "Installed"}
    (resources.files / "needs.txt").write_text("tiny-b\n")
    state = resources.run(
        "pip.installed",
        "any",
        requirements="salt://needs.txt",
        index_url=registry,
        bin_env=env,
        runas="ann",
    )
    assert state["changes"] == {"requirements": True}, state
    assert thrice(resources, "pip.removed", "tiny-a", **place) == {"tiny-a": "Removed"}
    assert local.call("pip.list", "tiny", f"bin_env={env}") == {"tiny_b": "1.0"}


def test_npm(resources, local, registry, monkeypatch):
    versions = {}
    for version in ("1.2.0", "2.0.0"):
        about = {"name": "tiny", "version": version}
        with tarfile.open(SERVED / f"{version}.tgz", "w:gz") as archive:
            member = tarfile.TarInfo("package/package.json")
            member.size = len(text := json.dumps(about).encode())
            archive.addfile(member, io.BytesIO(text))
        versions[version] = {**about, "dist": {"tarball": f"{registry}/{version}.tgz"}}
    (SERVED / "tiny").write_text(json.dumps({"name": "tiny", "versions": versions}))
    monkeypatch.setenv("npm_config_registry", registry)
    monkeypatch.setenv("npm_config_prefix", "/srv/global")
    sh("mkdir -p /srv/app /srv/global/lib")

    assert thrice(resources, "npm.installed", "tiny@^1.1") == {"old": [], "new": ["tiny@^1.1"]}
    assert "1.2.0" in Path("/srv/global/lib/node_modules/tiny/package.json").read_text()
    local.call("npm.install", "tiny", "dir=/srv/app", f"registry={registry}")
    sh("cd /srv/app/node_modules; mkdir @our broken; cp -r tiny @our/kit; cp -r tiny .tiny-old")
    listed = {"version": "2.0.0"}
    assert local.call("npm.list", "dir=/srv/app") == {"tiny": listed, "@our/kit": listed}
    assert thrice(resources, "npm.removed", "tiny", dir="/srv/app") == {"tiny": "Removed"}


def test_gem(resources, local, registry):
    (SERVED / "gems").mkdir()
    (SERVED / "quick/Marshal.4.8").mkdir(parents=True)
    (SERVED / "build.rb").write_text("""
        require "rubygems/package"
        all = %w[1.0 2.0].map do |version|
          spec = Gem::Specification.new("tiny", version) { |s| s.summary = s.author = "none" }
          Gem::Package.build(spec, true, false, "gems/#{spec.file_name}")
          File.binwrite("quick/Marshal.4.8/#{spec.spec_name}.rz", Zlib.deflate(Marshal.dump(spec)))
          [spec.name, spec.version, "ruby"]
        end
        {"" => all, "latest_" => all.last(1), "prerelease_" => []}.each do |kind, listed|
          File.binwrite("#{kind}specs.4.8.gz", Zlib.gzip(Marshal.dump(listed)))
        end""")
    sh(f"cd {SERVED}; ruby build.rb; echo ':sources: []' >~/.gemrc")

    changes = thrice(resources, "gem.installed", "tiny", version="~> 1.0", source=registry)
    assert changes == {"tiny": "Installed"}
    assert thrice(resources, "gem.installed", SERVED / "gems/tiny-2.0.gem")
    assert local.call("gem.list", "tiny") == {"tiny": ["2.0", "1.0"]}
    assert thrice(resources, "gem.removed", "tiny") == {"tiny": "Removed"}
    assert "cannot" in local.salt_call("gem.uninstall", "gems=--all").text


def test_apache(resources, local):
    for folder in ("sites", "conf"):
        Path(f"/etc/apache2/{folder}-available/mine.conf").touch()
    for kind, name, link in [
        ("module", "rewrite", "mods-enabled/rewrite.load"),
        ("site", "mine.conf", "sites-enabled/mine.conf"),
        ("conf", "mine", "conf-enabled/mine.conf"),
    ]:
        assert resources.converge(f"apache_{kind}.enabled", name) == {"old": None, "new": name}
        assert Path("/etc/apache2", link).is_symlink()
        assert resources.converge(f"apache_{kind}.disabled", name) == {"old": name, "new": None}
        assert not Path("/etc/apache2", link).is_symlink()
    assert "does not exist" in resources.refused("apache_module.enabled", "none")
    assert "cannot" in resources.refused("apache_site.enabled", "*")
    assert local.call("apache.a2ensite", "000-default")
    assert local.call("apache.check_site_enabled", "default") is True
    resources.converge("apache_site.disabled", "default")
