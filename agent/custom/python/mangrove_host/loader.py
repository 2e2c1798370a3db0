"""Loads modules, and gives them the globals that they expect: `__salt__` and the like."""

from __future__ import annotations

import functools
import importlib
import os
import sys
from collections.abc import Callable, Iterator, Mapping, MutableMapping
from types import FunctionType, ModuleType
from typing import Any

from mangrove_host.agent import agent

Function = Callable[..., Any]
STORE = sys.argv[1]
CACHED = type(functools.cache(len))


class Unavailable(Exception):
    """A module says that it does not apply to this machine."""


class Fetched(MutableMapping[Any, Any]):
    """Grains, pillar or settings, which are asked for only if a module looks at them."""

    def __init__(self, name: str, can_change: bool = True) -> None:
        self._name, self._can_change = name, can_change
        self._data: dict[Any, Any] | None = None
        self._revision = 0

    def value(self) -> dict[Any, Any]:
        if self._data is None or (self._can_change and self._revision != agent.revision):
            self._data = dict(agent.ask("get", name=self._name))
            self._revision = agent.revision
        return self._data

    def __getitem__(self, key: Any) -> Any:
        return self.value()[key]

    def __setitem__(self, key: Any, item: Any) -> None:
        self.value()[key] = item

    def __delitem__(self, key: Any) -> None:
        del self.value()[key]

    def __iter__(self) -> Iterator[Any]:
        return iter(self.value())

    def __len__(self) -> int:
        return len(self.value())

    def __repr__(self) -> str:
        return repr(self.value())

    def copy(self) -> dict[Any, Any]:
        return self.value().copy()

    __copy__ = copy

    def __deepcopy__(self, memo: dict[int, Any]) -> Any:
        return importlib.import_module("copy").deepcopy(self.value(), memo)


def remote(kind: str, name: str, builtin: bool = False) -> Function:
    """A function or a state that the agent runs."""

    def call(*args: Any, **kwargs: Any) -> Any:
        if kind == "states" and args:
            args, kwargs = args[1:], {"name": args[0], **kwargs}
        fields = {"args": args, "kwargs": kwargs, "builtin": builtin, "test": opts["test"]}
        return agent.ask("call", kind=kind, function=name, **fields)

    return call


class Functions(Mapping[str, Function]):
    """`__salt__` or `__states__`. Python calls Python directly, so any object can pass."""

    def __init__(self, kind: str, lister: str) -> None:
        self._kind, self._lister = kind, lister

    def __getitem__(self, name: str) -> Function:
        found = agent.ask("find", kind=self._kind, function=name)
        if not found:
            raise KeyError(name)
        if found is True or not found.endswith(".py"):
            return remote(self._kind, name)
        try:
            return load(self._kind, found).functions[name.partition(".")[2]]
        except Unavailable as error:
            raise KeyError(name) from error

    def __contains__(self, name: object) -> bool:
        return bool(agent.ask("find", kind=self._kind, function=name))

    def __getattr__(self, module: str) -> Any:
        if module.startswith("_"):
            raise AttributeError(module)
        view = ModuleType(module)
        vars(view)["__getattr__"] = lambda name: self[f"{module}.{name}"]
        return view

    def __iter__(self) -> Iterator[str]:
        return iter(agent.call(self._lister))

    def __len__(self) -> int:
        return len(agent.call(self._lister))


class Utilities:
    """`__utils__`: the site's own `_utils`, and then `salt.utils`."""

    def __getitem__(self, name: str) -> Any:
        module, _, function = name.partition(".")
        for path in (f"{STORE}/utils/{module}.py", f"{STORE}/utils/{module}/__init__.py"):
            if os.path.exists(path):
                return load("utils", path).functions[function]
        try:
            return getattr(importlib.import_module(f"salt.utils.{module}"), function)
        except (ImportError, AttributeError) as error:
            raise KeyError(name) from error

    def __contains__(self, name: str) -> bool:
        try:
            self[name]
        except KeyError:
            return False
        return True


opts = Fetched("opts", can_change=False)
context: dict[Any, Any] = {}
GLOBALS: dict[str, Any] = {
    "__salt__": Functions("modules", "sys.list_functions"),
    "__states__": Functions("states", "sys.list_state_functions"),
    "__utils__": Utilities(),
    "__grains__": Fetched("grains"),
    "__pillar__": Fetched("pillar"),
    "__opts__": opts,
    "__context__": context,
}


def is_own(module: ModuleType, item: Any) -> bool:
    """Whether `item` is a function that the module defines, and not one that it imports."""
    if not isinstance(item, FunctionType):
        return isinstance(item, (functools.partial, CACHED))
    home = item.__module__ or ""
    imported = getattr(sys.modules.get(home), item.__name__, None) is item
    return not imported or f"{home}.".startswith(f"{module.__name__}.")


class Module:
    def __init__(self, kind: str, path: str) -> None:
        is_package = path.endswith("/__init__.py")
        self.name = os.path.basename(os.path.dirname(path) if is_package else path[: -len(".py")])
        self.module = ModuleType(f"custom_{kind}_{self.name}")
        self.functions: dict[str, Function] = {}
        self.is_initialised = False  # Whether a state module's mod_init has had its say.
        vars(self.module).update(GLOBALS, __file__=path)
        if is_package:
            vars(self.module).update(__path__=[os.path.dirname(path)])

    def run(self) -> None:
        names, path = vars(self.module), str(self.module.__file__)
        sys.modules[self.module.__name__] = self.module
        with open(path, "rb") as source:
            exec(compile(source.read(), path, "exec", dont_inherit=True), names)
        for name, part in list(sys.modules.items()):
            if f"{name}.".startswith(f"{self.module.__name__}."):
                vars(part).update(GLOBALS)
        self.name = names.get("__virtualname__", self.name) if "__virtual__" in names else self.name
        if "__init__" in names:
            names["__init__"](opts)
        self._heed(names["__virtual__"]() if "__virtual__" in names else True)
        aliases = names.get("__func_alias__", {})
        for name in names.get("__load__", list(names)):
            if not name.startswith("_") and is_own(self.module, names[name]):
                self.functions[aliases.get(name, name)] = names[name]

    def _heed(self, answer: Any) -> None:
        verdict, *reason = answer if isinstance(answer, tuple) else (answer,)
        if not verdict:
            raise Unavailable(str(reason[0]) if reason else "its __virtual__ declines")
        if isinstance(verdict, str):
            self.name = verdict


loaded: dict[str, Module] = {}


def load(kind: str, path: str, module: Module | None = None) -> Module:
    """Each file runs once, unless it fails, or a fresh `module` is given for it."""
    if module or path not in loaded:
        module = module or Module(kind, path)
        loaded.pop(path, None)
        importlib.invalidate_caches()  # An earlier state may have installed what it imports.
        module.run()
        loaded[path] = module
    return loaded[path]


def forget_imports() -> None:
    """Drops what came from the store by `import`, which a sync may have replaced."""
    for name, module in list(sys.modules.items()):
        path = str(getattr(module, "__dict__", {}).get("__file__"))
        if path.startswith(f"{STORE}/") and (path not in loaded or "/utils/" in path):
            del sys.modules[name]
            loaded.pop(path, None)
