"""salt-api beside a fleet's master, and a client for it."""

import dataclasses
import http.client
import json
import signal
import ssl
import subprocess
from pathlib import Path
from typing import Any

from harness.node import Node
from harness.programs import run, until

PORT = 28000
PASSWORD = "correct horse"
EVERYTHING = [".*", "@runner", "@wheel"]
CLIENTS = ["local", "local_async", "local_batch", "local_subset", "runner", "wheel"]


def certify(stem: Path, address: str = "", signer: Path | None = None) -> Path:
    """Writes STEM.key and STEM.crt, and returns the second. It can sign others."""
    key, certificate = stem.with_suffix(".key"), stem.with_suffix(".crt")
    words = ["req", "-x509", "-newkey", "ec", "-pkeyopt", "ec_paramgen_curve:P-256", "-nodes"]
    words += ["-subj", f"/CN={stem.stem}", "-keyout", str(key), "-out", str(certificate)]
    words += ["-addext", f"subjectAltName=IP:{address}"] if address else []
    words += ["-CA", str(signer), "-CAkey", str(signer.with_suffix(".key"))] if signer else []
    run("openssl", *words).check()
    return certificate


@dataclasses.dataclass
class Reply:
    status: int
    headers: http.client.HTTPMessage
    text: str

    @property
    def json(self) -> Any:
        return json.loads(self.text)


class Api:
    """A context manager. `users` maps names to permissions, and each has `PASSWORD`.

    `server` adds to `rest_cherrypy`, and `settings` to the master's config.
    """

    def __init__(
        self,
        master: Node,
        users: dict[str, list[Any]] | None = None,
        *,
        tls: bool = False,
        server: dict[str, Any] | None = None,
        **settings: Any,
    ) -> None:
        self.master, self.tls, self.host = master, tls, master.address
        self.url = f"http{'s' * tls}://{self.host}:{PORT}"
        self.certificate = master.folder / "api.crt"
        self.log_file = master.folder / "api.log"
        self.process: subprocess.Popen[bytes] | None = None
        users = users or {"admin": EVERYTHING}
        passwords = master.write("api-users", "".join(f"{name}:{PASSWORD}\n" for name in users))
        own: dict[str, Any] = {
            "host": self.host,
            "port": PORT,
            "disable_ssl": not tls,
        } | (self._certify() if tls else {})
        usual = {
            "rest_cherrypy": own | (server or {}),
            "external_auth": {"file": dict[str, Any](users) | {"^filename": str(passwords)}},
            "netapi_enable_clients": CLIENTS,
        }
        master.configure(**(usual | settings))

    def _certify(self) -> dict[str, str]:
        certify(self.certificate, self.host)
        key = self.certificate.with_suffix(".key")
        return {"ssl_crt": str(self.certificate), "ssl_key": str(key)}

    def __enter__(self) -> "Api":
        words = self.master.argv("mangrove api", "-l", "info")
        with self.log_file.open("wb") as log:
            process = self.process = subprocess.Popen(words, stdout=log, stderr=log)
        until(lambda: process.poll() is not None or "listening on" in self.log)
        assert process.poll() is None, self.log
        return self

    def __exit__(self, *_: object) -> None:
        assert self.process
        self.process.terminate()
        try:
            assert self.process.wait(60) == 0, self.log
        finally:
            self.process.kill()

    @property
    def log(self) -> str:
        return self.log_file.read_text(errors="replace")

    def reload(self, **settings: Any) -> None:
        assert self.process
        self.master.configure(**settings)
        before = self.log.count("reloaded the config")
        self.process.send_signal(signal.SIGHUP)
        until(lambda: self.log.count("reloaded the config") > before)

    def connect(self, source: str = "") -> http.client.HTTPConnection:
        """`source` is the loopback address to call from."""
        if not self.tls:
            return http.client.HTTPConnection(self.host, PORT, 60, (source, 0))
        trust = ssl.create_default_context(cafile=self.certificate)
        return http.client.HTTPSConnection(
            self.host, PORT, timeout=60, source_address=(source, 0), context=trust
        )

    def request(
        self,
        method: str,
        path: str,
        body: Any = None,
        token: str | None = None,
        headers: dict[str, str] | None = None,
        source: str = "",
    ) -> Reply:
        """A body that is not bytes goes as JSON."""
        usual = {"Content-Type": "application/json"} | ({"X-Auth-Token": token} if token else {})
        data = body if body is None or isinstance(body, bytes) else json.dumps(body).encode()
        connection = self.connect(source)
        try:
            connection.request(method, path, data, usual | (headers or {}))
            response = connection.getresponse()
            return Reply(response.status, response.headers, response.read().decode())
        finally:
            connection.close()

    def login(self, user: str = "admin") -> str:
        fields = {"username": user, "password": PASSWORD, "eauth": "file"}
        reply = self.request("POST", "/login", fields)
        assert reply.status == 200, reply.text
        return str(reply.json["return"][0]["token"])
