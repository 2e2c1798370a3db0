"""Shell scripts that take the place of programs which a test cannot really run."""

import os
from pathlib import Path

import pytest


class StandIns:
    def __init__(self, folder: Path, monkeypatch: pytest.MonkeyPatch) -> None:
        self.folder = folder / "stand-ins"
        self.folder.mkdir()
        self.log = self.folder / "log"
        self.log.touch()
        monkeypatch.setenv("PATH", str(self.folder), prepend=os.pathsep)

    def add(self, name: str, script: str = "") -> None:
        path = self.folder / name
        path.write_text(f'#!/bin/bash\necho "{name}" "$@" >>{self.log}\n{script}\n')
        path.chmod(0o755)

    def calls(self) -> list[str]:
        """The command lines that they have had."""
        return self.log.read_text().splitlines()
