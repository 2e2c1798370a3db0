"""A client of a master's local socket, as docs/local-api.md describes it."""

import socket
import struct
from collections.abc import Generator
from pathlib import Path
from typing import Any

import msgpack

from harness.programs import PATIENCE_S

HEADER = struct.Struct(">Ic")


class RefusedError(Exception):
    """The master gave a reason instead of a reply."""


def request(path: Path, fields: dict[str, Any]) -> list[Any]:
    """Returns the items of the reply. A journal row stays packed, as bytes."""
    return list(stream(path, fields))


def stream(path: Path, fields: dict[str, Any]) -> Generator[Any, None, None]:
    """Yields the items as they come. Closing it hangs up."""
    with socket.socket(socket.AF_UNIX) as connection, connection.makefile("rb") as replies:
        connection.settimeout(PATIENCE_S)
        connection.connect(str(path))
        packed = msgpack.packb(fields)
        connection.sendall(HEADER.pack(len(packed), b"Q") + packed)
        while len(header := replies.read(HEADER.size)) == HEADER.size:
            size, kind = HEADER.unpack(header)
            if len(body := replies.read(size)) < size:
                break
            if kind == b"E":
                return
            if kind == b"X":
                raise RefusedError(body.decode())
            yield msgpack.unpackb(body, strict_map_key=False) if kind == b"I" else body
        raise ConnectionResetError("the master closed the socket before the end of its reply")
