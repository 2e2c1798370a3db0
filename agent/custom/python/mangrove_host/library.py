"""Stands in for the `salt` package, with the names that helpers.py offers."""

from __future__ import annotations

import importlib
from importlib.machinery import ModuleSpec
from types import ModuleType
from typing import Any

from mangrove_host.loader import remote

# Modules often import more than they use, so anything in these can be imported.
OPEN_PACKAGES = ("salt.utils", "salt.modules", "salt.states", "salt.log")
# Where the name of Salt's file is not that of its functions.
BUILTIN_NAMES = {"cmdmod": "cmd", "aptpkg": "pkg", "yumpkg": "pkg", "useradd": "user"}


def offered() -> dict[str, Any]:
    """Imported late, as a module that needs none of it should not wait for it."""
    table: dict[str, Any] = importlib.import_module("mangrove_host.helpers").OFFERED
    return table


def is_package(name: str) -> bool:
    return name in OPEN_PACKAGES or any(known.startswith(f"{name}.") for known in offered())


class SaltModule(ModuleType):
    def __getattr__(self, name: str) -> Any:
        full = f"{self.__name__}.{name}"
        if full in offered():
            return offered()[full]
        if is_package(full):
            return importlib.import_module(full)
        _, kind, *rest = full.split(".")
        if kind in ("modules", "states") and len(rest) == 2 and not name.startswith("_"):
            return remote(kind, f"{BUILTIN_NAMES.get(rest[0], rest[0])}.{name}", builtin=True)
        raise AttributeError(f"Mangrove has no {full}")


class Finder:
    """Goes before any Salt that is installed, whose code expects to run inside Salt."""

    def find_spec(self, name: str, *_: Any) -> ModuleSpec | None:
        if name.partition(".")[0] != "salt":
            return None
        if not is_package(name) and name.rpartition(".")[0] not in OPEN_PACKAGES:
            raise ModuleNotFoundError(f"Mangrove has no {name}", name=name)
        return ModuleSpec(name, self, is_package=True)  # type: ignore[arg-type]

    def create_module(self, spec: ModuleSpec) -> ModuleType:
        return SaltModule(spec.name)

    def exec_module(self, module: ModuleType) -> None:
        """Its names are looked up when they are used."""
