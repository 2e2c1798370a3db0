"""The examples in deploy/: booted for real, or checked by the tools that read them."""

import json
import re
import shutil
import ssl
import urllib.request
from pathlib import Path

import pytest
import yaml

from harness import REPO, run, until
from harness.cluster import TOKEN
from tree.network import Host
from tree.support import wait_for_keys, wait_for_paths

DEPLOY = REPO / "deploy"
TOPS, SITES = ("top1", "top2"), ("eu", "us")
RELAYS = [f"{site}-relay{number}" for site in SITES for number in (1, 2)]
CONFIGS = {
    **dict.fromkeys(TOPS, "top/master"),
    **dict.fromkeys(RELAYS, "relay/master"),
    **{f"{site}-web1": f"{site}/minion" for site in SITES},
}


def boot(fleet, host, name):
    """Starts a node whose config is the example's, with nothing added but a root_dir."""
    config = DEPLOY / "example" / CONFIGS[name]
    is_master = config.name == "master"
    node = fleet.master(name, start=False) if is_master else fleet.agent(name, "", start=False)
    node.write(node.kind, config.read_text())
    node.write(f"{node.kind}.d/test.conf", f"root_dir: {node.folder}\n")
    node.wrapper = [*host.enter, "unshare", "--uts", "sh", "-c", 'hostname $0 && exec "$@"', name]
    node.start()
    return node


@pytest.mark.sandboxed
@pytest.mark.slow
def test_the_example_boots_and_outlives_a_top_and_a_relay(fleet):
    hosts = {name: Host(number) for number, name in enumerate(CONFIGS, 1)}
    Path("/etc/hosts").write_text("".join(f"{at.address} {name}\n" for name, at in hosts.items()))
    shutil.copytree(DEPLOY / "example/srv", "/srv", dirs_exist_ok=True)
    for top in TOPS:
        hosts[top].drop(f"ip saddr {{ {hosts['eu-web1'].address}, {hosts['us-web1'].address} }}")
    nodes = {name: boot(fleet, host, name) for name, host in hosts.items()}
    top1, top2 = nodes["top1"], nodes["top2"]

    for top in (top1, top2):
        wait_for_keys(top, "pending", *RELAYS)
        top.run("salt-key", "-y", "-A").check()
    for relay in RELAYS:
        wait_for_keys(nodes[relay], "pending", f"{relay[:2]}-web1")
        wait_for_paths(top1, f"{relay}/", "")
    top1.run("salt-key", "--subtree", "-y", "-A").check()
    for top in (top1, top2):
        for site in SITES:
            wait_for_paths(top, f"{site}-web1", f"{site}-relay1/", f"{site}-relay2/")
    top1.wait_for("eu-web1", "us-web1")
    assert top1.returns("-t", "30", "-G", "site:us", "test.ping") == {"us-web1": True}

    top1.kill()
    nodes["eu-relay1"].kill()
    top2.wait_for("eu-web1", "us-web1")
    assert top2.returns("-t", "30", "*", "state.apply").keys() == {"eu-web1", "us-web1"}
    for site in SITES:
        written = Path(f"/var/tmp/{site}-web1.conf").read_text()
        assert written == f"time_server ntp.{site}.example.com\n"


def test_nothing_accepts_keys_by_itself():
    folders = [DEPLOY / name for name in ("example", "docker", "kubernetes")]
    files = [path for folder in folders for path in folder.rglob("*") if path.is_file()]
    assert files
    assert [path for path in files if re.search("auto_accept|autosign", path.read_text())] == []


@pytest.mark.skipif(not shutil.which("docker-compose"), reason="not on PATH: docker-compose")
def test_compose_has_the_examples_shape():
    file = DEPLOY / "docker/compose.yaml"
    checked = run("docker-compose", "-f", file, "config", "--format=json").check()
    services = checked.json["services"]
    assert (checked.stderr, services.keys()) == ("", CONFIGS.keys())
    for name, service in services.items():
        sources = {volume["target"]: volume["source"] for volume in service["volumes"]}
        config = DEPLOY / "example" / CONFIGS[name]
        assert service["hostname"] == sources["/var/lib/mangrove"] == name
        assert sources[f"/etc/salt/{config.name}"] == str(config)
        settings = yaml.safe_load(config.read_text())
        for parent in settings.get("master", settings.get("syndic_master", [])):
            assert service["networks"].keys() & services[parent]["networks"].keys()
    build = services["top1"]["build"]
    dockerfile = Path(build["context"], build["dockerfile"]).read_text()
    copied = re.findall(r"^COPY (\S+) ", dockerfile, re.MULTILINE)
    assert {(REPO / path).exists() for path in copied} == {True}


def manifests():
    files = sorted((DEPLOY / "kubernetes").glob("*.yaml"))
    return [item for file in files for item in yaml.safe_load_all(file.read_text())]


def create(cluster, item, query=""):
    group = "api/v1" if item["apiVersion"] == "v1" else f"apis/{item['apiVersion']}"
    scope = "" if item["kind"] == "Namespace" else f"namespaces/{item['metadata']['namespace']}/"
    request = urllib.request.Request(
        f"{cluster.url}/{group}/{scope}{item['kind'].lower()}s?fieldValidation=Strict{query}",
        json.dumps(item).encode(),
        {"Authorization": f"Bearer {TOKEN}", "Content-Type": "application/json"},
    )
    trust = urllib.request.HTTPSHandler(
        context=ssl.create_default_context(cafile=cluster.authority)
    )
    opener = urllib.request.build_opener(urllib.request.ProxyHandler({}), trust)
    with opener.open(request, timeout=60) as answer:
        assert (answer.status, answer.headers["Warning"]) == (201, None)


@pytest.mark.xdist_group("kubernetes")
def test_kubernetes_takes_the_manifests_and_their_pods(cluster):
    for item in manifests():
        create(cluster, item)
        if item["kind"] == "StatefulSet":  # The server checks a pod more closely than a template.
            spec = item["spec"]["template"]["spec"]
            spec["volumes"].append({"name": "data", "persistentVolumeClaim": {"claimName": "data"}})
            pod = {"apiVersion": "v1", "kind": "Pod", "metadata": item["metadata"], "spec": spec}
            create(cluster, pod, "&dryRun=All")
    found = until(lambda: cluster.get("/apis/apps/v1/namespaces/mangrove/statefulsets"))
    assert sum(item["spec"]["replicas"] for item in found["items"]) == len(CONFIGS)


def test_the_manifests_configs_load_and_name_their_pods(fleet):
    sets = {m["metadata"]["name"]: m["spec"] for m in manifests() if m["kind"] == "StatefulSet"}
    pods = {
        f"{name}-{number}.{spec['serviceName']}"
        for name, spec in sets.items()
        for number in range(spec["replicas"])
    }
    configs = [item["data"] for item in manifests() if item["kind"] == "ConfigMap"]
    assert len(configs) == len(sets)
    for config in configs:
        [(kind, text)] = config.items()
        settings = yaml.safe_load(text)
        assert set(settings.get("master", settings.get("syndic_master", []))) <= pods
        assert set(settings.get("relay_scopes", {})) <= {pod.split(".")[0] for pod in pods}
        node = fleet.masterless(
            file_client=None, file_roots={"base": []}, pillar_roots={"base": []}
        )
        node.write(f"{kind}.d/zz-test.conf", (node.folder / "minion").read_text())
        node.write(f"{kind}.d/container.conf", (DEPLOY / "docker/container.conf").read_text())
        node.write(kind, text)
        assert node.run("mangrove check", "--out=json").check().json["missing"] == []
