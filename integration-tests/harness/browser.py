"""Headless Chromium, driven by the few requests of WebDriver that the tests need."""

import base64
import contextlib
import http.client
import json
import os
import re
import shutil
import signal
import subprocess
from pathlib import Path
from typing import Any

from harness.programs import until

TAB, ENTER, ESCAPE = "\ue004", "\ue007", "\ue00c"
LEFT, UP, RIGHT, DOWN = "\ue012", "\ue013", "\ue014", "\ue015"

FLAGS = [
    "--headless",
    "--disable-gpu",
    "--disable-quic",
    "--no-first-run",
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-sync",
    "--disable-dev-shm-usage",
    "--no-proxy-server",
]
# No name resolves, so the browser can reach nothing but the addresses that a test gives it.
FLAGS.append("--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.*")


def missing_browser() -> list[str]:
    return [name for name in ("chromium", "chromedriver") if not shutil.which(name)]


class Browser:
    """A context manager. All that it writes goes into `folder`."""

    def __init__(self, folder: Path) -> None:
        self.folder = folder
        self._steps = contextlib.ExitStack()
        self._port = 0
        self._session = ""

    def __enter__(self) -> "Browser":
        with contextlib.ExitStack() as steps:
            self._start_driver(steps)
            flags = [*FLAGS, f"--user-data-dir={self.folder / 'profile'}"]
            options = {
                "binary": shutil.which("chromium"),
                "args": flags + ["--no-sandbox"] * (os.geteuid() == 0),
            }
            wanted = {"goog:chromeOptions": options, "goog:loggingPrefs": {"browser": "ALL"}}
            session = self._ask("/session", capabilities={"alwaysMatch": wanted})
            self._session = f"/session/{session['sessionId']}"
            steps.callback(self._ask, "", "DELETE")
            self._steps = steps.pop_all()
        return self

    def __exit__(self, *_: object) -> None:
        self._steps.close()

    def _start_driver(self, steps: contextlib.ExitStack) -> None:
        log = self.folder / "driver.log"
        with log.open("wb") as output:
            driver = subprocess.Popen(
                ["chromedriver", "--port=0"],
                env=os.environ | {"HOME": str(self.folder)},
                stdout=output,
                stderr=output,
                start_new_session=True,
            )
        steps.callback(driver.wait)
        steps.callback(os.killpg, driver.pid, signal.SIGKILL)
        started = until(lambda: re.search(r"successfully on port (\d+)\.", log.read_text()))
        self._port = int(started[1])

    def _ask(self, path: str, method: str = "POST", **fields: Any) -> Any:
        with contextlib.closing(http.client.HTTPConnection("127.0.0.1", self._port, 120)) as link:
            link.request(method, self._session + path, json.dumps(fields) * (method == "POST"))
            response = link.getresponse()
            value = json.load(response)["value"]
        assert response.status == 200, value["message"]
        return value

    def open(self, url: str) -> None:
        """Loads the page anew, even if only the fragment differs."""
        self._ask("/url", url="about:blank")
        self._ask("/url", url=url)

    def run(self, script: str, *args: Any) -> Any:
        """Runs the body of a function, which may return a promise."""
        return self._ask("/execute/sync", script=script, args=args)

    def devtools(self, command: str, **params: Any) -> Any:
        return self._ask("/goog/cdp/execute", cmd=command, params=params)

    def resize(self, width: int, height: int) -> None:
        size = {"width": width, "height": height, "deviceScaleFactor": 1, "mobile": False}
        self.devtools("Emulation.setDeviceMetricsOverride", **size)

    def press(self, keys: str) -> None:
        """Types at whatever has the focus."""
        strokes = [{"type": kind, "value": key} for key in keys for kind in ("keyDown", "keyUp")]
        self._ask("/actions", actions=[{"type": "key", "id": "keyboard", "actions": strokes}])

    def click(self, selector: str) -> None:
        until(lambda: self.count(selector), selector)
        (element,) = self._ask("/element", using="css selector", value=selector).values()
        self._ask(f"/element/{element}/click")

    def count(self, selector: str) -> int:
        return int(self.run("return document.querySelectorAll(arguments[0]).length", selector))

    def text(self, selector: str) -> str:
        """What can be seen of the elements, with each run of white space as one space."""
        script = """return [...document.querySelectorAll(arguments[0])]
            .filter((found) => found.checkVisibility()).map((found) => found.innerText)"""
        return " ".join(" ".join(self.run(script, selector)).split())

    def wait_for(self, selector: str, words: str) -> None:
        try:
            until(lambda: words in self.text(selector))
        except TimeoutError:
            raise TimeoutError(f"no {words!r} in {selector}: {self.text('body')}") from None

    @property
    def focus(self) -> str:
        """The name of the element that has the focus."""
        script = (
            "const at = document.activeElement; return at.ariaLabel || at.title || at.innerText"
        )
        return str(self.run(script))

    def complaints(self) -> list[str]:
        """What the console has had since the last call, less requests that failed."""
        entries = self._ask("/se/log", type="browser")
        return [entry["message"] for entry in entries if entry["source"] != "network"]

    def screenshot(self) -> bytes:
        return base64.b64decode(self._ask("/screenshot", "GET"))
