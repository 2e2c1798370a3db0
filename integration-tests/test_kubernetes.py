"""The kubernetes functions and states, against a real API server."""

import base64
import http.server
import json
import os
import threading

import pytest

from harness import run
from harness.cluster import TOKEN

pytestmark = pytest.mark.xdist_group("kubernetes")

WIDGETS = """\
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata: {name: widgets.example.com}
spec:
  group: example.com
  scope: Namespaced
  names: {kind: Widget, plural: widgets, shortNames: [wd]}
  versions:
    - name: v1
      served: true
      storage: true
      schema:
        openAPIV3Schema: {type: object, x-kubernetes-preserve-unknown-fields: true}
---
---
apiVersion: v1
kind: Namespace
metadata: {name: shop}
---
apiVersion: example.com/v1
kind: Widget
metadata: {name: first, namespace: shop}
spec: {mode: 0644, size: {{ size }}}
"""
POD = {"containers": [{"name": "web", "image": "web.invalid/web:1"}]}
DEPLOYMENT = {
    "selector": {"matchLabels": {"app": "web"}},
    "template": {"metadata": {"labels": {"app": "web"}}, "spec": POD},
}


@pytest.fixture
def local(fleet, cluster):
    node = fleet.masterless(**{"kubernetes.kubeconfig": str(cluster.kubeconfig)})
    node.env["HOME"] = str(fleet.folder)
    return node


def call(node, function, **keywords):
    words = [f"{key}={json.dumps(value)}" for key, value in keywords.items()]
    return node.salt_call(f"kubernetes.{function}", *words)


def manage(node, **keywords):
    return call(node, "manage", **keywords).check().json["local"]


def found(node, **keywords):
    return call(node, "info", **keywords).check().json["local"]["resources"]


def test_a_namespace_comes_and_goes(local, cluster):
    asked = {"kind": "Namespace", "name": "first"}
    assert call(local, "info", **asked).json["local"] == {"api_found": True, "resources": []}
    assert manage(local, **asked, dry_run=True)["changed"]
    assert cluster.get("/api/v1/namespaces/first") is None
    assert [manage(local, **asked)["changed"] for _ in range(2)] == [True, False]
    assert found(local, **asked)[0]["status"]["phase"] == "Active"
    assert manage(local, **asked, state="absent", dry_run=True)["changed"]
    assert found(local, **asked)[0]["status"]["phase"] == "Active"
    assert [manage(local, **asked, state="absent")["changed"] for _ in range(2)] == [True, False]
    waited = call(local, "manage", **asked, state="absent", wait=True, wait_timeout=0.1)
    assert "Namespace first is not gone after 0.1 s" in waited.text  # No controller runs here.
    assert call(local, "info", kind="Unheard").json["local"]["api_found"] is False


@pytest.mark.parametrize("saved", [str, lambda text: "\ufeff" + text.replace("\n", "\r\n")])
def test_a_file_defines_a_kind_and_uses_it(resources, local, cluster, saved):
    (resources.files / "w.yaml").write_bytes(saved(WIDGETS).encode())
    source = {"source": "salt://w.yaml", "template": "jinja"}
    resources.converge("kubernetes.present", "w", **source, variables={"size": 1}, wait=True)
    assert resources.converge("kubernetes.present", "w", **source, variables={"size": 2}) == {
        "Widget shop/first": {"old": {"spec": {"size": 1}}, "new": {"spec": {"size": 2}}}
    }
    [widget] = found(local, kind="wd", api_version="example.com/v1", name="first")
    assert widget["spec"] == {"mode": 0o644, "size": 2}
    named = {"kind": "Widget", "api_version": "example.com/v1", "namespace": "shop"}
    resources.converge("kubernetes.patched", "first", **named, definition={"spec": {"size": 3}})
    resources.converge("kubernetes.absent", "first", **named, wait=True)
    assert resources.run("kubernetes.patched", "first", **named)["warnings"]


def test_long_lists_selectors_and_deleting_by_label(local):
    maps = [
        {"metadata": {"name": f"m{n}", "labels": {"batch": "long", "rare": str(n % 250 == 0)}}}
        for n in range(510)
    ]
    manage(local, kind="ConfigMap", namespace="kube-public", definition=maps)
    asked = {"kind": "cm", "namespace": "kube-public"}
    assert len(found(local, **asked, label_selectors="batch=long")) == 510
    rare = {"label_selectors": ["batch=long", "rare in (True)"]}
    assert len(found(local, **asked, **rare, field_selectors="metadata.name!=m0")) == 2
    assert len(manage(local, **asked, **rare, state="absent")["result"]["results"]) == 3
    assert len(found(local, **asked, label_selectors="batch=long")) == 507


def test_patching_keeps_other_fields_and_forcing_drops_them(local):
    asked = {"kind": "ConfigMap", "name": "ways"}
    manage(local, **asked, definition={"data": {"a": "1"}})
    patched = manage(local, **asked, definition={"data": {"b": "2"}}, diff=True)
    assert (patched["method"], patched["result"]["data"]) == ("update", {"a": "1", "b": "2"})
    assert patched["diff"] == {"before": {"data": {}}, "after": {"data": {"b": "2"}}}
    forced = manage(local, **asked, definition={"data": {"c": "3"}}, force=True)
    assert (forced["method"], forced["result"]["data"]) == ("replace", {"c": "3"})
    assert 'unknown field "dta"' in call(local, "manage", **asked, definition={"dta": {}}).text
    assert found(local, kind="ConfigMap", namespace="default", name="../secrets") == []


@pytest.mark.parametrize(
    ("kind", "arguments"),
    [
        ("configmap", {"data": {"port": 80}}),
        ("secret", {"data": {"password": "sesame"}}),
        ("deployment", {"spec": DEPLOYMENT}),
        ("pod", {"spec": POD, "metadata": {"labels": {"app": "web"}}}),
        ("service", {"spec": {"ports": [{"port": 80}]}}),
    ],
)
def test_salts_states_and_functions(resources, local, kind, arguments):
    changes = json.dumps(resources.converge(f"kubernetes.{kind}_present", "web", **arguments))
    assert "sesame" not in changes
    assert base64.b64encode(b"sesame").decode() not in changes
    assert "web" in local.call(f"kubernetes.{kind}s")
    assert local.call(f"kubernetes.show_{kind}", "web")["metadata"]["namespace"] == "default"
    if kind == "secret":
        assert (
            local.call("kubernetes.show_secret", "web", "decode=True")["data"] == arguments["data"]
        )
    if kind == "deployment":
        waited = call(local, "info", kind="Deployment", name="web", wait=True, wait_timeout=0)
        assert "is not ready" in waited.text
    resources.converge(f"kubernetes.{kind}_absent", "web")
    assert local.call(f"kubernetes.show_{kind}", "web") is None


def test_namespaces_and_node_labels(resources, local):
    resources.converge("kubernetes.namespace_present", "second")
    resources.converge("kubernetes.namespace_absent", "second")
    label = {"node": "n1", "value": "ssd"}
    assert "no node" in resources.refused("kubernetes.node_label_present", "disk", **label)
    manage(local, kind="Node", name="n1")
    resources.converge("kubernetes.node_label_present", "disk", **label)
    assert local.call("kubernetes.node", "n1")["metadata"]["labels"] == {"disk": "ssd"}
    resources.converge("kubernetes.node_label_absent", "disk", node="n1")


def test_each_kind_of_credential(local, cluster):
    def reaches(**user):
        path = cluster.folder / "other"
        path.write_text(json.dumps(cluster.config(**user)))
        return call(local, "ping", kubeconfig=f"/nowhere:{path}").check().json["local"]

    plugin = cluster.folder / "plugin"
    plugin.write_text(
        '#!/bin/sh\necho "$KUBERNETES_EXEC_INFO" | grep -q ExecCredential &&\n'
        """printf '{"status": {"token": "%s%s"}}' "$1" "$REST"\n"""
    )
    plugin.chmod(0o755)
    rest = [{"name": "REST", "value": TOKEN[5:]}]
    key = base64.b64encode((cluster.folder / "client.key").read_bytes()).decode()
    assert reaches(exec={"command": "./plugin", "args": [TOKEN[:5]], "env": rest})
    assert reaches(**{"client-certificate": "client.crt", "client-key-data": key})
    assert not reaches(token="wrong")
    direct = {"host": cluster.url, "api_key": TOKEN, "kind": "Namespace"}
    assert "certificate" in call(local, "info", **direct).text
    assert found(local, **direct, ca_cert=str(cluster.authority))
    assert "no context 'prod'" in call(local, "ping", context="prod").text


def test_an_empty_selector_deletes_nothing(local):
    asked = {"kind": "ConfigMap", "namespace": "kube-node-lease"}
    manage(local, **asked, name="kept")
    for blank in ([""], [" "], ["a=b", ""]):
        refused = call(local, "manage", **asked, state="absent", label_selectors=blank)
        assert "an empty label selector" in refused.text
    assert found(local, **asked, name="kept")


@pytest.mark.parametrize("place", [{"name": ".."}, {"name": "a", "namespace": "."}])
def test_dots_never_become_part_of_a_path(local, place):
    assert "is no name" in call(local, "manage", kind="Pod", state="absent", **place).text


def test_a_refusal_does_not_quote_a_secret(local):
    asked = {"kind": "Secret", "name": "quoted"}
    manage(local, **asked, definition={"stringData": {"old": "sesame"}})
    mistake = {"data": {"new": 'open "sesame"'}}
    for way in ({}, {"apply": True}, {"force": True}, {"merge_type": "merge"}):
        text = call(local, "manage", **asked, **way, definition=mistake).text
        assert "illegal base64" in text
        assert "sesame" not in text
        assert base64.b64encode(b"sesame").decode() not in text


def test_only_a_plain_no_turns_off_the_check_of_certificates(local, cluster):
    direct = {"host": cluster.url, "api_key": TOKEN, "kind": "Namespace"}
    assert "certificate" in call(local, "info", **direct, validate_certs="").text
    assert found(local, **direct, validate_certs=False)
    config = cluster.config(token=TOKEN)
    server = config["clusters"][0]["cluster"] = {"server": cluster.url}
    server["insecure-skip-tls-verify"] = "false"
    assert "certificate" in call(local, "info", kind="Namespace", kubeconfig=config).text
    server["insecure-skip-tls-verify"] = True
    assert found(local, kind="Namespace", kubeconfig=config)


def test_a_missing_kubeconfig_names_the_paths_tried(fleet):
    node = fleet.masterless()
    node.env |= {"HOME": str(fleet.folder), "KUBECONFIG": "", "KUBERNETES_SERVICE_HOST": ""}
    assert f"no kubeconfig at {fleet.folder}/.kube/config" in call(node, "namespaces").text
    node.env["KUBECONFIG"] = "/none/a:/none/b"
    assert "/none/a or /none/b" in call(node, "namespaces").text


@pytest.mark.skipif(os.geteuid() != 0, reason="needs root, for a /run of its own")
def test_a_pods_own_account(fleet, cluster):
    node = fleet.masterless()
    account = node.write("run/secrets/kubernetes.io/serviceaccount/token", TOKEN).parent
    (account / "namespace").write_text("kube-public")
    (account / "ca.crt").write_text(cluster.authority.read_text())
    node.env |= {"HOME": str(fleet.folder), "KUBERNETES_SERVICE_HOST": cluster.address}
    node.env |= {"KUBECONFIG": "", "KUBERNETES_SERVICE_PORT": cluster.url.rsplit(":", 1)[1]}
    as_pod = (
        "unshare",
        "-m",
        "sh",
        "-c",
        'mount --bind "$0" /run && exec "$@"',
        node.folder / "run",
    )
    making = node.argv("salt-call", "kubernetes.manage", "kind=ConfigMap", "name=from-a-pod")
    run(*as_pod, *making, env=node.env).check()
    assert cluster.get("/api/v1/namespaces/kube-public/configmaps/from-a-pod")


def test_throttling_and_conflicts_are_tried_again(fleet):
    """A real server cannot be made to say these on cue."""
    kinds = {"resources": [{"name": "nodes", "kind": "Node"}]}
    node = {"metadata": {"name": "n1"}}
    script = [(429, {}), (200, kinds), (200, node), (409, {}), (200, node), (200, node | {"a": 1})]

    class Scripted(http.server.BaseHTTPRequestHandler):
        def do_GET(self):
            self.rfile.read(int(self.headers.get("Content-Length", 0)))
            status, body = script.pop(0)
            self.send_response(status)
            self.end_headers()
            self.wfile.write(json.dumps(body).encode())

        do_PATCH = do_GET

    with http.server.HTTPServer((fleet.new_address(), 0), Scripted) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        host = "http://{}:{}".format(*server.server_address)
        assert manage(fleet.masterless(), host=host, kind="Node", name="n1")["changed"]
        server.shutdown()
    assert not script
