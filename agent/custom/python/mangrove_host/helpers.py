"""The parts of `salt.utils` and its neighbours that custom modules use most."""

from __future__ import annotations

import collections
import contextlib
import copy
import functools
import importlib
import json
import os
import pwd
import re
import shlex
import shutil
import tempfile
from collections.abc import Callable, Iterable, Iterator, Mapping
from typing import IO, Any, TypeVar

from mangrove_host import errors
from mangrove_host.agent import agent
from mangrove_host.loader import Function

T = TypeVar("T")
OFFERED: dict[str, Any] = {f"salt.exceptions.{name}": kind for name, kind in errors.ALL.items()}


def offer(*names: str) -> Callable[[T], T]:
    """Names are relative to `salt.utils`. One without a dot is from before that was split up."""

    def register(item: T) -> T:
        OFFERED.update({f"salt.utils.{name}": item for name in names})
        return item

    return register


# The machine

for system in ("windows", "darwin", "sunos", "smartos", "freebsd", "openbsd", "netbsd", "aix"):
    offer(f"platform.is_{system}", f"is_{system}")(lambda: False)
offer("platform.is_proxy", "is_proxy", "platform.is_junos")(lambda: False)
offer("platform.is_linux", "is_linux")(lambda: True)
offer("user.get_user", "get_user")(lambda: pwd.getpwuid(os.geteuid()).pw_name)
offer("path.join")(os.path.join)
offer("path.os_walk")(os.walk)


@offer("path.which", "which")
def which(exe: str | None = None) -> str | None:
    folders = (
        f"{os.environ.get('PATH', '')}:/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin:/sbin"
    )
    return shutil.which(exe, path=folders.lstrip(":")) if exe else None


@offer("path.which_bin", "which_bin")
def which_bin(exes: Iterable[str]) -> str | None:
    return next(filter(None, map(which, exes)), None)


@offer("path.check_or_die", "check_or_die")
def check_or_die(command: str) -> None:
    if not which(command):
        raise errors.ALL["CommandNotFoundError"](f"there is no program '{command}'")


def is_address(kind: str, text: str) -> bool:
    try:
        getattr(importlib.import_module("ipaddress"), kind)(str(text))
    except ValueError:
        return False
    return True


for version in (4, 6):
    offer(f"validate.net.ipv{version}_addr")(
        functools.partial(is_address, f"IPv{version}Interface")
    )
    offer(f"network.is_ipv{version}")(functools.partial(is_address, f"IPv{version}Address"))

# Files

offer("files.fopen", "fopen")(open)
offer("files.normalize_mode")(
    lambda mode: mode if mode is None else str(mode).strip("'\"").lstrip("0o").zfill(4)
)


@offer("files.flopen", "flopen")
@contextlib.contextmanager
def flopen(path: str, mode: str = "r", **options: Any) -> Iterator[IO[Any]]:
    fcntl = importlib.import_module("fcntl")
    with open(path, mode, **options) as file:
        fcntl.flock(file, fcntl.LOCK_EX if set(mode) & set("wa+") else fcntl.LOCK_SH)
        yield file


@offer("atomicfile.atomic_open")
@contextlib.contextmanager
def atomic_open(path: str, mode: str = "w") -> Iterator[IO[Any]]:
    draft = mkstemp(dir=os.path.dirname(path))
    try:
        with open(draft, mode) as file:
            yield file
        with contextlib.suppress(FileNotFoundError):
            old = os.stat(path)
            os.chown(draft, old.st_uid, old.st_gid)
            os.chmod(draft, old.st_mode)
        os.replace(draft, path)
    finally:
        safe_rm(draft)


@offer("files.mkstemp", "mkstemp")
def mkstemp(*args: Any, **options: Any) -> Any:
    closes = options.pop("close_fd", True)
    fd, path = tempfile.mkstemp(*args, **options)
    if not closes:
        return fd, path
    os.close(fd)
    return path


@offer("files.safe_rm", "files.remove", "safe_rm")
def safe_rm(path: str) -> None:
    with contextlib.suppress(FileNotFoundError):
        os.remove(path)


@offer("files.rm_rf", "rm_rf")
def rm_rf(path: str) -> None:
    agent.call("file.remove", os.path.abspath(path))


@offer("files.set_umask")
@contextlib.contextmanager
def set_umask(mask: int) -> Iterator[None]:
    before = os.umask(mask)
    try:
        yield
    finally:
        os.umask(before)


@offer("hashutils.get_hash", "get_hash")
def get_hash(path: str, form: str = "sha256", **_: Any) -> Any:
    return agent.call("file.get_hash", os.path.abspath(path), form)


# Text


@offer("stringutils.to_str", "stringutils.to_unicode", "to_str", "to_unicode")
def to_str(text: str | bytes, encoding: str | None = None, errors: str = "strict", **_: Any) -> str:
    return text if isinstance(text, str) else str(text, encoding or "utf-8", errors)


@offer("stringutils.to_bytes", "to_bytes")
def to_bytes(text: str | bytes, encoding: str | None = None, errors: str = "strict") -> bytes:
    return text.encode(encoding or "utf-8", errors) if isinstance(text, str) else bytes(text)


@offer("stringutils.to_num", "str_to_num")
def to_num(text: str) -> Any:
    for kind in (int, float):
        with contextlib.suppress(ValueError):
            return kind(text)
    return text


@offer("stringutils.get_diff")
def get_diff(a: Any, b: Any, *args: Any, **options: Any) -> str:
    old, new = ([to_str(line) for line in lines] for lines in (a, b))
    return "".join(importlib.import_module("difflib").unified_diff(old, new, *args, **options))


for name in ("md5", "sha256", "sha512"):
    offer(f"hashutils.{name}_digest")(functools.partial(agent.call, f"hashutil.{name}_digest"))
offer("itertools.split")(lambda orig, sep=None: iter(orig.split(sep) if orig else ()))
offer("args.shlex_split", "shlex_split")(shlex.split)


@offer("args.split_input", "split_input")
def split_input(val: Any) -> list[Any]:
    return val if isinstance(val, list) else [part.strip() for part in str(val).split(",")]


@offer("args.clean_kwargs", "clean_kwargs")
def clean_kwargs(**kwargs: Any) -> dict[str, Any]:
    return {name: value for name, value in kwargs.items() if not name.startswith("__")}


@offer("args.invalid_kwargs", "invalid_kwargs")
def invalid_kwargs(names: Iterable[str], raise_exc: bool = True) -> str:
    text = f"unknown arguments: {', '.join(names)}"
    if raise_exc:
        raise errors.SaltInvocationError(text)
    return text


# Data

offer("odict.OrderedDict")(collections.OrderedDict)
offer("data.exactly_one", "exactly_one")(lambda items: sum(map(bool, items)) == 1)
for name in ("load", "loads", "dump", "dumps"):
    offer(f"json.{name}")(getattr(json, name))


@offer("yaml.safe_load", "yaml.load", "yamlloader.load")
def yaml_load(stream: Any, **_: Any) -> Any:
    text = stream.read() if hasattr(stream, "read") else stream
    try:
        return agent.call("slsutil.deserialize", "yaml", text)
    except errors.CommandExecutionError as error:
        raise YAMLError(error) from None


@offer("yaml.YAMLError")
class YAMLError(errors.SaltException):
    pass


@offer("yaml.safe_dump", "yaml.dump", "yamldumper.safe_dump")
def yaml_dump(data: Any, stream: IO[str] | None = None, **options: Any) -> str | None:
    text = f"{agent.call('slsutil.serialize', 'yaml', data, **options)}\n"
    if not stream:
        return text
    stream.write(text)
    return None


def converted(data: Any, convert: Function) -> Any:
    if isinstance(data, Mapping):
        return {converted(key, convert): converted(item, convert) for key, item in data.items()}
    if isinstance(data, (list, tuple)):
        return [converted(item, convert) for item in data]
    return convert(data) if isinstance(data, (str, bytes)) else data


offer("data.decode", "data.decode_list", "data.decode_dict")(
    lambda data, *_, **__: converted(data, to_str)
)
offer("data.encode")(lambda data, *_, **__: converted(data, to_bytes))


@offer("data.is_true", "is_true")
def is_true(value: Any = None) -> bool:
    value = to_num(value) if isinstance(value, str) else value
    if isinstance(value, str):
        return value.lower() == "true"
    return value > 0 if isinstance(value, (int, float)) else bool(value)


@offer("data.compare_dicts", "compare_dicts")
def compare_dicts(old: Any = None, new: Any = None) -> dict[Any, Any]:
    old, new = old or {}, new or {}
    return {
        key: {"old": old.get(key, ""), "new": new.get(key, "")}
        for key in {**old, **new}
        if key not in old or key not in new or old[key] != new[key]
    }


@offer("data.compare_lists", "compare_lists")
def compare_lists(old: Any = (), new: Any = ()) -> dict[str, list[Any]]:
    sides = {"new": [x for x in new if x not in old], "old": [x for x in old if x not in new]}
    return {side: items for side, items in sides.items() if items}


@offer("data.traverse_dict_and_list", "data.traverse_dict", "traverse_dict_and_list")
def traverse(data: Any, key: str, default: Any = None, delimiter: str = ":") -> Any:
    for part in str(key).split(delimiter):
        index = to_num(part)
        if isinstance(data, list) and not isinstance(index, int):
            data = next((item for item in data if isinstance(item, Mapping) and part in item), {})
        try:
            data = data[part if isinstance(data, Mapping) and part in data else index]
        except (LookupError, TypeError):
            return default
    return data


@offer("dictupdate.update")
def update(dest: Any, upd: Any, recursive_update: bool = True, merge_lists: bool = False) -> Any:
    for key, item in upd.items():
        held = dest.get(key) if recursive_update else None
        if isinstance(held, Mapping) and isinstance(item, Mapping):
            item = update(held, item, merge_lists=merge_lists)
        elif merge_lists and isinstance(held, list) and isinstance(item, list):
            item = held + [each for each in item if each not in held]
        dest[key] = item
    return dest


@offer("dictupdate.merge")
def merge(a: Any, b: Any, strategy: str = "smart", merge_lists: bool = False, **_: Any) -> Any:
    return update(copy.deepcopy(a), b, strategy != "overwrite", merge_lists)


# Versions


@offer("versions.LooseVersion", "versions.StrictVersion", "versions.Version")
@functools.total_ordering
class Version:
    def __init__(self, text: Any) -> None:
        self.vstring = str(text)
        self.version = [to_num(part) for part in re.findall(r"\d+|[a-zA-Z]+", self.vstring)]
        self._key = [(isinstance(part, int), part) for part in self.version]

    def __eq__(self, other: object) -> bool:
        return self._key == Version(other)._key

    def __lt__(self, other: object) -> bool:
        return self._key < Version(other)._key

    def __hash__(self) -> int:
        return hash(tuple(self._key))

    def __str__(self) -> str:
        return self.vstring


@offer("versions.version_cmp", "version_cmp")
def version_cmp(a: Any, b: Any, **_: Any) -> int:
    return 0 if Version(a) == b else -1 if Version(a) < b else 1


@offer("versions.compare", "compare_versions")
def compare(
    ver1: Any = "", oper: str = "==", ver2: Any = "", cmp_func: Any = None, **_: Any
) -> bool:
    order = (cmp_func or version_cmp)(ver1, ver2)
    return bool(order) if oper == "!=" else "<=>"[order + 1] in oper


# Its purpose is to warn the maintainers of Salt.
offer("versions.warn_until", "warn_until")(lambda *_, **__: None)
OFFERED |= {"salt.version.__version__": "3006.0", "salt.version.__version_info__": (3006, 0)}

# Decorators

offer("decorators.memoize", "memoize")(functools.cache)


def guarded(problem: Callable[[], str | None], fallback: Function | None = None) -> Function:
    def decorate(function: Function) -> Function:
        @functools.wraps(function)
        def checked(*args: Any, **kwargs: Any) -> Any:
            reason = problem()
            if reason and not fallback:
                raise errors.CommandExecutionError(f"{function.__name__} needs {reason}")
            return (fallback if reason and fallback else function)(*args, **kwargs)

        return checked

    return decorate


@offer("decorators.depends")
def depends(*needs: Any, fallback_function: Function | None = None, **_: Any) -> Function:
    def is_met(need: Any) -> bool:
        if not isinstance(need, str):
            return bool(need)
        with contextlib.suppress(ImportError):
            return bool(importlib.import_module(need))
        return bool(which(need))

    return guarded(lambda: next((str(n) for n in needs if not is_met(n)), None), fallback_function)


@offer("decorators.path.which", "decorators.which")
def needs_program(exe: str) -> Function:
    return guarded(lambda: None if which(exe) else exe)


@offer("functools.alias_function", "alias_function")
def alias_function(function: Function, name: str, doc: str | None = None) -> Function:
    alias: Function = guarded(lambda: None)(function)
    alias.__name__, alias.__doc__ = name, doc or function.__doc__
    return alias


# Grain modules have these in place of `__salt__`.
OFFERED["salt.modules.cmdmod._run_quiet"] = functools.partial(agent.call, "cmd.run")
OFFERED["salt.modules.cmdmod._run_all_quiet"] = functools.partial(agent.call, "cmd.run_all")
OFFERED["salt.modules.cmdmod._retcode_quiet"] = functools.partial(agent.call, "cmd.retcode")

# What is left of Python 2 in older modules.
SIX = {
    "PY2": False,
    "PY3": True,
    "string_types": (str,),
    "integer_types": (int,),
    "text_type": str,
    "binary_type": bytes,
    "iteritems": lambda mapping: iter(mapping.items()),
    "iterkeys": iter,
    "itervalues": lambda mapping: iter(mapping.values()),
    **{f"moves.{kind.__name__}": kind for kind in (range, zip, map, filter)},
}
OFFERED |= {f"salt.ext.six.{name}": item for name, item in SIX.items()}
