"""What the agent asks of the host: to describe a module, call it, collect grains, or render."""

from __future__ import annotations

import contextlib
import inspect
import logging
import os
import re
import sys
import traceback
from collections.abc import Iterator
from typing import Any

from mangrove_host import library, loader
from mangrove_host.agent import Message, agent, encode
from mangrove_host.errors import SaltException
from mangrove_host.loader import GLOBALS, STORE, Function, Module, Unavailable, context, opts

log = logging.getLogger(__name__)


class BadArguments(Exception):
    pass


def about(function: Function) -> Message:
    spec = inspect.getfullargspec(inspect.unwrap(function))
    by_keyword = [(spec.kwonlydefaults or {}).get(name) for name in spec.kwonlyargs]
    return {
        "doc": function.__doc__,
        "args": spec.args + spec.kwonlyargs or None,
        "defaults": [*(spec.defaults or ()), *by_keyword] or None,
        "varargs": bool(spec.varargs) or None,
        "kwargs": bool(spec.varkw) or None,
    }


def describe(request: Message) -> Message:
    path = request["file"]
    module = Module(request["kind"], path)
    loader.forget_imports()
    try:
        loader.load(request["kind"], path, module)
    except Unavailable as reason:
        return {"name": module.name, "unavailable": str(reason)}
    except (Exception, SystemExit) as error:
        # Its name is needed to try it again, and to tell those who call it why it is missing.
        with open(path, errors="replace") as source:
            claim = re.search(r"""^__virtualname__\s*=\s*["'](\w+)""", source.read(), re.MULTILINE)
        log.warning("%s", reason_text := explain(error, request))
        return {"name": claim[1] if claim else module.name, "unavailable": reason_text}
    functions = {name: about(function) for name, function in module.functions.items()}
    return {"name": module.name, "functions": functions}


def invoke(function: Function, args: list[Any], kwargs: Message) -> Any:
    try:
        inspect.signature(function, follow_wrapped=False).bind(*args, **kwargs)
    except TypeError as error:
        raise BadArguments(error) from None
    return function(*args, **kwargs)


@contextlib.contextmanager
def state_globals(low: Message) -> Iterator[None]:
    """Every state module gets them, as one state may call another."""

    def spread(names: Message) -> None:
        for table in (GLOBALS, *(vars(each.module) for each in loader.loaded.values())):
            table.update(names)

    own = {"__low__": low, "__env__": low["__env__"], "__sls__": low["__sls__"]}
    outer = {name: GLOBALS.get(name) for name in own}
    spread(own)
    try:
        yield
    finally:
        spread(outer)


def run_state(module: Module, request: Message) -> Any:
    function, given = module.functions[request["function"]], request["kwargs"]
    spec, low = about(function), {**given, **request["low"]}
    taken = {k: v for k, v in given.items() if spec["kwargs"] or k in (spec["args"] or ())}
    with state_globals(low):
        if not module.is_initialised and "mod_init" in module.functions:
            module.is_initialised = bool(module.functions["mod_init"](low))
        result = invoke(function, [], taken)
    unknown = [name for name in given if name not in taken and name != "name"]
    if unknown and isinstance(result, dict) and request["function"] != "mod_watch":
        warnings = [f"there is no argument '{name}'." for name in unknown]
        result["warnings"] = [*result.get("warnings", ()), *warnings]
    return result


def call(request: Message) -> Any:
    module = loader.load(request["kind"], request["file"])
    if request["kind"] == "states":
        return run_state(module, request)
    return invoke(module.functions[request["function"]], request["args"], request["kwargs"])


def grains(request: Message) -> Message:
    found: Message = {}
    loader.forget_imports()
    try:
        module = loader.load("grains", request["file"], Module("grains", request["file"]))
    except Unavailable:
        return found
    for _, function in sorted(module.functions.items()):
        offered = {"grains": {**GLOBALS["__grains__"], **found}, "proxy": None}
        wanted = inspect.signature(function).parameters
        try:
            result = function(**{name: offered[name] for name in offered if name in wanted})
        except Exception as error:
            log.error("a custom grain failed: %s", explain(error, request))
        else:
            found.update(result if isinstance(result, dict) else {})
    return found


def render(request: Message) -> Any:
    variables = request["variables"]
    names = {name.strip("_"): GLOBALS[name] for name in GLOBALS if name != "__context__"}
    names |= {"context": variables, **variables, **GLOBALS, "__name__": "template"}
    names |= {"__env__": variables.get("saltenv"), "__sls__": variables.get("sls", "")}
    exec(compile(request["text"], request["path"], "exec", dont_inherit=True), names)
    if "run" not in names:
        raise SaltException("it defines no run()")
    return names["run"]()


def explain(error: BaseException, request: Message) -> str:
    """The deepest place in the site's own code, and the cause."""
    places = [(at.filename, at.lineno) for at in traceback.extract_tb(error.__traceback__)]
    cause = str(error)
    if isinstance(error, SyntaxError):
        places.append((str(error.filename), error.lineno))
        cause = error.msg
    if not isinstance(error, (SaltException, BadArguments, Unavailable)) or not cause:
        cause = f"{type(error).__name__}: {cause}"
    for path, line in reversed(places):
        if path.startswith(f"{STORE}/") or path == request.get("path"):
            return f"{path.replace(f'{STORE}/', '_')}:{line}: {cause}"
    return cause


def handle(request: Message) -> Message:
    operation = {"describe": describe, "call": call, "grains": grains, "render": render}
    outer = {name: opts[name] for name in ("test", "saltenv")}
    opts.update(test=request["test"], saltenv=request["saltenv"])
    mask = os.umask(request["umask"])
    try:
        value = encode(operation[request["op"]](request))
        return {"return": value, "retcode": encode(context.pop("retcode", 0))}
    except (Exception, SystemExit) as error:
        text = encode(explain(error, request))
        return {"error": text, "bad_arguments": isinstance(error, BadArguments)}
    finally:
        os.umask(mask)
        opts.update(outer)
        sys.stdout.flush()


class AgentLog(logging.Handler):
    def emit(self, record: logging.LogRecord) -> None:
        names = {logging.ERROR: "error", logging.WARNING: "warning", logging.INFO: "info"}
        level = next((name for least, name in names.items() if record.levelno >= least), "debug")
        with contextlib.suppress(Exception):
            agent.call(f"log.{level}", self.format(record))


def main() -> None:
    for level in ("trace", "garbage", "profile"):  # Salt's own.
        setattr(logging.Logger, level, logging.Logger.debug)
    logging.basicConfig(handlers=[AgentLog()], level=logging.INFO, format="%(message)s")
    sys.meta_path.insert(0, library.Finder())
    sys.path += [f"{STORE}/{kind}" for kind in ("utils", "modules")]
    agent.handler = handle
    agent.serve()
