"""Fixtures, options and markers for every integration test."""

import functools
import os
import re
import shutil
import sys
import tempfile
from pathlib import Path

import pytest

from harness import BIN, REPO, Fleet, run
from harness.cluster import missing_programs, running_cluster
from harness.peers import Peers
from harness.resources import Resources

SANDBOX = REPO / "integration-tests/harness/sandbox"


def pytest_addoption(parser):
    group = parser.getgroup("mangrove")
    group.addoption("--chaos-agents", type=int, default=8, help="agents in the chaos run")
    group.addoption("--chaos-jobs", type=int, default=200, help="jobs in the chaos run")
    group.addoption("--chaos-seed", type=int, default=1, help="picks the victims and targets")
    group.addoption("--file-mebibytes", type=int, default=48, help="size of the large file")
    group.addoption("--file-agents", type=int, default=3, help="agents that fetch the large file")
    group.addoption("--rollout-agents", type=int, default=24, help="agents in the large rollout")
    group.addoption("--soak-seconds", type=float, default=10, help="length of the top's outage")


def pytest_sessionstart():
    os.environ.pop("SUDO_USER", None)  # Jobs would be recorded under that name.
    if not (BIN / "mangrove").exists():
        raise pytest.UsageError(f"{BIN} has no mangrove: run `make`, or set MANGROVE_BIN")


@pytest.fixture(scope="session", autouse=True)
def sanitizer_folder():
    """Where sanitizers write, since a worker's or a detached daemon's stderr goes nowhere."""
    folder = Path(tempfile.mkdtemp(prefix="mg-reports-"))
    folder.chmod(0o1777)
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("ASAN_OPTIONS", f"log_path={folder}/report")
        patch.setenv("UBSAN_OPTIONS", f"log_path={folder}/report:print_stacktrace=1")
        yield folder
    try:
        fail_on_reports(folder)  # Those from fleets that several tests shared.
    finally:
        shutil.rmtree(folder)


def fail_on_reports(folder):
    reports = []
    for path in folder.iterdir():
        reports.append(path.read_text(errors="replace"))
        path.unlink()
    if findings := [report for report in reports if re.search("ERROR: |runtime error", report)]:
        pytest.fail("\n".join(findings), pytrace=False)


@pytest.fixture(autouse=True)
def no_sanitizer_report(sanitizer_folder):
    yield
    fail_on_reports(sanitizer_folder)


@pytest.fixture
def fleet():
    """An empty fleet. If the test fails, its report has the daemons' logs."""
    with Fleet() as fleet:
        yield fleet


@pytest.fixture
def peers(fleet):
    """Makes mock children, parents and relays for the fleet."""
    with Peers(fleet) as peers:
        yield peers


@pytest.fixture
def local(fleet):
    """A masterless node: `local.call("test.ping")`."""
    return fleet.masterless()


@pytest.fixture
def resources(local):
    """Single states on that node: `resources.converge("user.present", "ann")`."""
    return Resources(local)


@pytest.fixture(scope="session")
def cluster():
    """A real Kubernetes API server. Tests in the xdist group "kubernetes" share one."""
    if missing := missing_programs():
        pytest.skip(f"not on PATH: {' and '.join(missing)}")
    with running_cluster() as cluster:
        yield cluster


@pytest.hookimpl(hookwrapper=True)
def pytest_runtest_makereport(item):
    report = (yield).get_result()
    if report.failed and report.when == "call":
        for value in getattr(item, "funcargs", {}).values():
            if isinstance(value, Fleet):
                report.sections.append(("daemons' logs", value.logs()))


@functools.cache
def why_no_sandbox():
    if os.geteuid() != 0:
        return "changes the system, in a sandbox that needs root"
    return run(SANDBOX, "true").stderr


class SandboxedTest(pytest.Item):
    """Stands in for a test marked `sandboxed`, and runs it by a second pytest in the sandbox.

    The test's fixtures are set up only in there.
    """

    def runtest(self):
        if reason := why_no_sandbox():
            pytest.skip(reason)
        options = ["-q", "-rs", "-p", "no:cacheprovider", "-p", "no:xdist"]
        test = f"{self.path}::{self.name}"
        result = run(SANDBOX, sys.executable, "-B", "-m", "pytest", *options, test, seconds=600)
        if result.code != 0:
            pytest.fail(result.text, pytrace=False)
        if skipped := re.search(r"^SKIPPED \S+ (.*)", result.stdout, re.MULTILINE):
            pytest.skip(skipped[1])

    def reportinfo(self):
        return self.path, 0, self.name


def pytest_collection_modifyitems(items):
    # The slowest go first, so that parallel workers end together.
    items.sort(key=lambda item: item.get_closest_marker("slow") is None)
    if os.environ.get("MANGROVE_SANDBOX"):
        return
    for index, item in enumerate(items):
        if item.get_closest_marker("sandboxed"):
            items[index] = SandboxedTest.from_parent(item.parent, name=item.name)
            items[index].own_markers = item.own_markers
