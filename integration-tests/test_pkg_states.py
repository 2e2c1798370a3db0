"""Packages, with real ones in local repositories for apt and for dnf."""

import json
import random
import shutil
from pathlib import Path

import pytest

from harness import run
from harness.resources import sh

REPO = Path("/srv/repo")
PACKAGES = [
    ("ta", "1.9"),
    ("ta", "1.10"),
    ("ta", "2.0"),
    ("tb", "1.0"),
    ("tb", "2.0"),
    ("tlib", "1"),
]


def make_apt_repository():
    stanzas = []
    for name, version in PACKAGES:
        root, file = Path(f"/srv/build/{name}-{version}"), REPO / f"{name}-{version}.deb"
        (root / "DEBIAN").mkdir(parents=True)
        (root / "etc").mkdir()
        (root / f"etc/{name}.conf").write_text(version)
        (root / "DEBIAN/conffiles").write_text(f"/etc/{name}.conf\n")
        control = f"Package: {name}\nVersion: {version}-1\nArchitecture: all\nMaintainer: t\n"
        control += "Description: t\n" + ("Depends: tlib\n" if name == "ta" else "")
        (root / "DEBIAN/control").write_text(control)
        digest = sh(f"dpkg-deb -Znone -b {root} {file} >/dev/null; sha256sum <{file}")[:64]
        size = file.stat().st_size
        stanzas.append(f"{control}Filename: ./{file.name}\nSize: {size}\nSHA256: {digest}\n")
    (REPO / "Packages").write_text("\n".join(stanzas))
    # A machine with nothing but dpkg installed makes every step quick.
    native = sh("dpkg --print-architecture")
    Path("/var/lib/dpkg/status").write_text(
        f"Package: dpkg\nStatus: install ok installed\nArchitecture: {native}\nVersion: 1.21\n"
        "Maintainer: t\nDescription: t\n"
    )
    sh("rm -rf /etc/apt/{sources.list.d,apt.conf.d}/* /var/lib/apt/lists/*")
    sh("rm -rf /var/lib/dpkg/{triggers,updates}/*")
    Path("/etc/apt/sources.list").write_text(f"deb [trusted=yes] file:{REPO} ./\n")


def make_dnf_repository():
    spec = "Name: ta\nVersion: 0\nRelease: 1\nSummary: t\nLicense: t\nBuildArch: noarch\n"
    specs = []
    for name, version in PACKAGES:
        text = spec.replace("ta", name, 1).replace("Version: 0", f"Version: {version}")
        text += ("Requires: tlib\n" if name == "ta" else "") + "%description\nt\n%files\n"
        specs.append(REPO / f"{name}-{version}.spec")
        specs[-1].write_text(text)
    sh(
        f"""rpmbuild --quiet -bb -D '_topdir /srv/build' -D '_rpmdir {REPO}' \
            -D '_rpmfilename %%{{NAME}}-%%{{VERSION}}.rpm' {" ".join(map(str, specs))}
        createrepo_c -q {REPO}; rm -rf /etc/yum.repos.d; mkdir /etc/yum.repos.d"""
    )
    # Debian turns every plugin on, and one of them adds a repository.
    plugins = "/usr/lib/python3/dist-packages/dnf-plugins"
    sh(f"find {plugins} -maxdepth 1 -name '*.py' ! -name versionlock.py -delete")
    Path("/etc/yum.repos.d/t.repo").write_text(f"[t]\nname=t\nbaseurl=file://{REPO}\ngpgcheck=0\n")


@pytest.fixture
def manager(request, local):
    tool, make, family = {
        "deb": ("apt-get", make_apt_repository, "Debian"),
        "rpm": ("dnf", make_dnf_repository, "RedHat"),
    }[request.param]
    if not shutil.which(tool):
        pytest.skip(f"needs {tool}")
    REPO.mkdir()
    make()
    local.configure(grains={"os_family": family})
    return request.param


def on_both(test):
    test = pytest.mark.parametrize("manager", ["deb", "rpm"], indirect=True)(test)
    return pytest.mark.slow(pytest.mark.sandboxed(test))


def change(old, new):
    return {"old": old and f"{old}-1", "new": new and f"{new}-1"}


@on_both
def test_versions_and_removal(resources, local, manager):
    changes = resources.converge("pkg.installed", "x", pkgs=[{"ta": "1.*"}, {"tb": "<2"}])
    assert changes == {"ta": change("", "1.10"), "tb": change("", "1.0"), "tlib": change("", "1")}
    resources.unchanged("pkg.installed", "ta", version=">=1.9, !=2.0-1")
    resources.unchanged("pkg.installed", "ta", version="1.9-1", allow_updates=True)
    resources.unchanged("pkg.installed", "ta:all" if manager == "deb" else "ta.noarch")
    quick = {"refresh": False}
    changes = resources.converge("pkg.installed", "ta", version="1.9-1", **quick)
    assert changes == {"ta": change("1.10", "1.9")}
    assert "1.10-1" in resources.refused("pkg.installed", "ta", version="7", **quick)
    assert "nothing" in resources.refused("pkg.installed", "nothing", **quick)
    assert resources.converge("pkg.latest", "ta", **quick) == {"ta": change("1.9", "2.0")}
    assert resources.converge("pkg.uptodate", "all") == {"tb": change("1.0", "2.0")}
    assert local.call("pkg.version", "t[ab]") == {"ta": "2.0-1", "tb": "2.0-1"}

    resources.unchanged("pkg.removed", "tb", version="1.0-1")
    assert resources.converge("pkg.removed", "tb") == {"tb": change("2.0", "")}
    assert Path("/etc/tb.conf").exists() == (manager == "deb")
    resources.converge("pkg.purged", "x", pkgs=["ta", "tb"])
    assert not Path("/etc/tb.conf").exists()
    for name in ("-y", "ta-", "a b", "./x"):
        assert "cannot be" in resources.refused("pkg.installed", name)


@on_both
def test_sources_and_holds(resources, local, manager):
    shutil.copy(REPO / f"tb-1.0.{manager}", resources.files / "tb")
    changes = resources.converge("pkg.installed", "x", sources=[{"tb": "salt://tb"}], hold=True)
    assert changes["tb"]["new"] == "1.0-1\nhold"
    newer = {"version": "2.0-1", "refresh": False}
    resources.refused("pkg.installed", "tb", **newer)
    changes = resources.converge("pkg.installed", "tb", update_holds=True, **newer)
    assert changes == {"tb": change("1.0", "2.0")}
    assert resources.converge("pkg.unheld", "tb")["tb"]["changes"]["old"] == "hold"
    resources.converge("pkg.held", "tb")
    assert local.call("pkg.unhold", "tb")["tb"]["changes"]

    # The list that a run remembers notices what a command has done.
    remove = {"deb": "dpkg -r tb", "rpm": "rpm -e tb"}[manager]
    installed = ("pkg.installed", {"name": "tb", "refresh": False})
    states = resources.run_all(installed, ("cmd.run", {"name": remove}), installed)
    assert [states[0]["changes"], states[2]["changes"]] == [{}, {"tb": change("", "2.0")}]


@pytest.mark.parametrize("family", ["Debian", "RedHat"])
def test_versions_are_ordered_as_the_managers_do(resources, local, family):
    chance = random.Random(7)
    pieces = ["0", "1", "01", "9", "10", "a", "B", "rc", ".", ".", "+", "~"]
    pieces += ["^", "_"] * (family == "RedHat")

    def version():
        upstream, release = ("".join(chance.choices(pieces, k=chance.randint(0, 3))) for _ in "ur")
        return f"{chance.choice(['', '', '', '0:', '1:'])}1{upstream}-1{release}"

    pairs = [(version(), version()) for _ in range(200)]
    if not shutil.which("dpkg" if family == "Debian" else "rpm"):
        pytest.skip("needs the manager to compare with")
    if family == "Debian":
        compare = "dpkg --compare-versions"
        script = "\n".join(
            f"{compare} {a} lt {b} && echo -1 || ({compare} {a} eq {b}; echo $?)" for a, b in pairs
        )
        expected = run("bash", "-c", script).stdout
    else:
        macros = " ".join(f"%{{lua:print(rpm.vercmp('{a}', '{b}'))}}" for a, b in pairs)
        expected = run("rpm", "--eval", macros).check().stdout
    local.configure(grains={"os_family": family})
    calls = "".join(f" {{{{ salt.pkg.version_cmp(*{json.dumps(pair)}) }}}}" for pair in pairs)
    (resources.files / "v.sls").write_text(f"v:\n  test.nop:\n    - name: '{calls}'\n")
    assert local.call("state.show_low_sls", "v")[0]["name"].split() == expected.split()


@pytest.mark.slow
@pytest.mark.sandboxed
@pytest.mark.parametrize("manager", ["deb"], indirect=True)
def test_env_reaches_the_manager(manager, resources):
    hook = 'DPkg::Pre-Invoke {"echo $BASE >/srv/seen";};'
    Path("/etc/apt/apt.conf.d/hook").write_text(hook)
    resources.converge("pkg.installed", "tb", env=[{"BASE": "/opt/tb"}])
    assert Path("/srv/seen").read_text() == "/opt/tb\n"
