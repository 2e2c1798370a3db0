"""The exceptions that modules know as `salt.exceptions`."""

from __future__ import annotations

from typing import Any


class SaltException(Exception):
    def __init__(self, message: Any = "", info: Any = None) -> None:
        super().__init__(f"{message} ({info})" if info else message)
        self.message = self.strerror = self.error = str(message)
        self.info = info


class CommandExecutionError(SaltException):
    pass


class SaltInvocationError(SaltException, TypeError):
    pass


class ArgumentValueError(CommandExecutionError):
    pass


# These differ from their base in name alone.
OTHERS = """
    AuthenticationError AuthorizationError CheckError CommandNotFoundError FileLockError LoaderError
    MinionError NotImplemented PkgParseError SaltCacheError SaltClientError SaltConfigurationError
    SaltMasterError SaltRenderError SaltReqTimeoutError SaltRunnerError SaltSystemExit
    TimedProcTimeoutError TimeoutError
"""
ALL: dict[str, type] = {name: type(name, (SaltException,), {}) for name in OTHERS.split()} | {
    kind.__name__: kind
    for kind in (SaltException, CommandExecutionError, SaltInvocationError, ArgumentValueError)
}
