"""A real Kubernetes API server on loopback, with its etcd and nothing else."""

import contextlib
import json
import shutil
import ssl
import subprocess
import urllib.request
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from harness.fleet import Fleet
from harness.programs import run, until

TOKEN = "token-of-the-tests"
PROGRAMS = ("etcd", "kube-apiserver")


def missing_programs() -> list[str]:
    return [program for program in PROGRAMS if not shutil.which(program)]


class Cluster:
    def __init__(self, folder: Path, address: str) -> None:
        self.folder, self.address = folder, address
        self.url = f"https://{address}:26443"
        self.authority, self.kubeconfig = folder / "server.crt", folder / "kubeconfig"

    def config(self, **user: Any) -> dict[str, Any]:
        """A kubeconfig for a file in `folder`."""
        cluster = {"server": self.url, "certificate-authority": "server.crt"}
        return {
            "current-context": "test",
            "contexts": [{"name": "test", "context": {"cluster": "c", "user": "u"}}],
            "clusters": [{"name": "c", "cluster": cluster}],
            "users": [{"name": "u", "user": user}],
        }

    def get(self, path: str) -> Any:
        """Asks the server directly. None if it refuses."""
        request = urllib.request.Request(
            self.url + path, headers={"Authorization": f"Bearer {TOKEN}"}
        )
        trust = urllib.request.HTTPSHandler(
            context=ssl.create_default_context(cafile=self.authority)
        )
        try:
            with urllib.request.build_opener(urllib.request.ProxyHandler({}), trust).open(
                request, timeout=30
            ) as answer:
                return json.load(answer)
        except OSError:
            return None

    def write_credentials(self) -> None:
        for name, subject in (("server", "/CN=server"), ("client", "/CN=ops/O=system:masters")):
            stem = self.folder / name
            run(
                *f"openssl req -x509 -newkey rsa:2048 -nodes -days 2 -subj {subject}".split(),
                *("-addext", f"subjectAltName=IP:{self.address}"),
                *("-keyout", f"{stem}.key", "-out", f"{stem}.crt"),
            ).check()
        (self.folder / "tokens").write_text(f"{TOKEN},ops,1,system:masters\n")
        self.kubeconfig.write_text(json.dumps(self.config(token=TOKEN)))

    def commands(self) -> list[str]:
        store, peers = f"http://{self.address}:22379", f"http://{self.address}:22380"
        return [
            f"etcd --unsafe-no-fsync --listen-client-urls={store} --advertise-client-urls={store}"
            f" --listen-peer-urls={peers} --initial-advertise-peer-urls={peers}"
            f" --initial-cluster=default={peers}",
            f"kube-apiserver --etcd-servers={store} --bind-address={self.address}"
            f" --secure-port=26443 --advertise-address={self.address} --token-auth-file=tokens"
            " --tls-cert-file=server.crt --tls-private-key-file=server.key"
            " --client-ca-file=client.crt --endpoint-reconciler-type=none"
            " --service-account-key-file=server.key --service-account-signing-key-file=server.key"
            " --service-account-issuer=https://cluster.invalid --authorization-mode=RBAC"
            " --service-cluster-ip-range=10.96.0.0/24 --disable-admission-plugins=ServiceAccount",
        ]


@contextlib.contextmanager
def running_cluster() -> Iterator[Cluster]:
    with Fleet() as fleet, contextlib.ExitStack() as ends:
        cluster = Cluster(fleet.folder, fleet.new_address())
        cluster.write_credentials()
        log = ends.enter_context((fleet.folder / "cluster.log").open("wb"))
        for command in cluster.commands():
            process = subprocess.Popen(command.split(), cwd=fleet.folder, stdout=log, stderr=log)
            ends.callback(process.wait)
            ends.callback(process.kill)
        last_made = "/api/v1/namespaces/default/services/kubernetes"
        until(lambda: cluster.get(last_made) is not None, "the API server to start", 180)
        yield cluster
