"""The messages and cryptography of docs/protocol.md, written apart from the C. No I/O."""

import hashlib
import os
import struct
from collections.abc import Iterable
from dataclasses import dataclass
from types import SimpleNamespace
from typing import Any

import msgpack
from nacl import bindings, signing

PROTOCOL = 1
SUCCESSION, ENROL_REQUEST, ENROL_REPLY, CARD, JOB = range(1, 6)  # What a signature is for.
ACCEPTED, PENDING, REJECTED, DENIED, NO_RELAYS = range(5)

NOTE = "issuer attempt address body seal"
# In the order of their numbers, from 1.
FIELDS = {
    "CHALLENGE": "oldest newest nonce",
    "ENROL": "protocol address lineage nonce proofs signature",
    "VERDICT": "code link_port retry_ms wall_s lineage signature",
    "HELLO": "address instance heartbeat_ms",
    "WELCOME": "heartbeat_ms",
    "BYE": "reason",
    "PING": "stamp_us wall_us rtt_us outbox_depth",
    "PONG": "stamp_us",
    "ANCESTORS": "list",
    "CARD": "serial version grains signature",
    "NODE": "address key routes serial version grains signature",
    "SYNCED": "",
    "WANT_CARD": "address",
    "JOB": "issuer attempt body signature addresses",
    "ASK": "address key serial toward nonce trust question",
    "NOTICE": "address ask_id setback reason",
    "FETCH": "hash size index origin",
    "DOUBT": "hash size",
    "CHUNK": "hash size index window data",
    "LACK": "hash size setback data",
    "ANSWER": NOTE,
    "CLAIM": NOTE,
    "GRANT": NOTE,
    "RUNNING": NOTE,
    "RESULT": NOTE,
    "PULL": NOTE,
    "PART": NOTE,
    "UNSTARTED": NOTE,
    "INTERRUPTED": NOTE,
    "OUTPUT": NOTE,
    "DONE": NOTE,
    "LAST_RUN": NOTE,
    "NOTED": NOTE,
    "RETURN": NOTE,
    "RECEIPT": NOTE,
    "SUPPLY": NOTE,
    "QUERY": NOTE,
    "RULING": NOTE,
    "TELL": NOTE,
    "HEARD": NOTE,
}
TYPES = dict(enumerate(FIELDS, 1))
NUMBERS = {name: number for number, name in TYPES.items()}


def pack(*values: Any) -> bytes:
    """The values one after another. Bytes go as strings, the only form that the protocol has."""
    packer = msgpack.Packer(unicode_errors="surrogateescape")
    texts = (v.decode(errors="surrogateescape") if isinstance(v, bytes) else v for v in values)
    return b"".join(map(packer.pack, texts))


def unpack(data: bytes) -> list[Any]:
    """Every value in `data`, with strings as bytes."""
    unpacker = msgpack.Unpacker(raw=True, strict_map_key=False)
    unpacker.feed(data)
    return list(unpacker)


class Message(SimpleNamespace):
    """Has `type`, a key of FIELDS, and that type's fields as attributes. No limit is checked."""

    def __init__(self, name: str, *values: Any) -> None:
        super().__init__(type=name, **dict(zip(FIELDS[name].split(), values, strict=True)))

    @property
    def values(self) -> list[Any]:
        return [getattr(self, field) for field in FIELDS[self.type].split()]

    @property
    def is_note(self) -> bool:
        return FIELDS[self.type] == NOTE

    def but(self, **changes: Any) -> "Message":
        """A copy with other values."""
        copy = Message(self.type, *self.values)
        vars(copy).update(changes)
        return copy

    def __bytes__(self) -> bytes:
        return pack(NUMBERS[self.type], *self.values)


def decode(data: bytes) -> list[Message]:
    values = iter(unpack(data))
    names = (TYPES[number] for number in values)
    return [Message(name, *[next(values) for _ in FIELDS[name].split()]) for name in names]


def digest(purpose: int, text: bytes) -> bytes:
    return hashlib.blake2b(text, person=b"mangrove 1".ljust(15, b"\0") + bytes([purpose])).digest()


def verify(key: bytes, purpose: int, text: bytes, signature: bytes) -> None:
    signing.VerifyKey(key).verify(digest(purpose, text), signature)


def link_key(key: bytes) -> bytes:
    return bindings.crypto_sign_ed25519_pk_to_curve25519(key)


def current_key(lineage: bytes) -> bytes:
    return lineage[-96:][:32]


def id_of(lineage: bytes) -> int:
    return int.from_bytes(lineage[:8], "big") >> 1 | 1


@dataclass(frozen=True)
class Note:
    jid: int
    number: int = 0
    size: int = 0
    data: bytes = b""


def note_header(message: Message) -> bytes:
    address: bytes = message.address
    return struct.pack(">BQH", NUMBERS[message.type], message.issuer, len(address)) + address


class Identity:
    """A new key, which follows `predecessor` if there is one."""

    def __init__(self, predecessor: "Identity | None" = None) -> None:
        self._secret = signing.SigningKey.generate()
        self.key = bytes(self._secret.verify_key)
        self.link_secret = bytes(self._secret.to_curve25519_private_key())
        self.fingerprint = hashlib.sha256(self.key).digest().hex(":")
        self.lineage: bytes = self.key
        if predecessor:
            self.lineage = predecessor.lineage + self.key + predecessor.sign(SUCCESSION, self.key)

    @property
    def id(self) -> int:
        return id_of(self.lineage)

    def sign(self, purpose: int, text: bytes) -> bytes:
        return self._secret.sign(digest(purpose, text)).signature

    def card(self, address: bytes, grains: dict[str, Any], serial: int = 1) -> Message:
        fields = serial, b"mock", pack(grains)
        return Message("CARD", *fields, self.sign(CARD, pack(address, *fields)))

    def job(
        self, jid: int, fun: str, *args: Any, pure: bool = False, window_ms: int = 60_000
    ) -> Message:
        call = pack({"jid": f"{jid:020}", "fun": fun, "arg": args, "kwarg": {}, "user": "root"})
        body = pack(self.id, jid, pure, window_ms, call)
        return Message("JOB", self.id, 0, body, self.sign(JOB, body), b"")

    def pair_key(self, other: bytes) -> bytes:
        shared = bindings.crypto_scalarmult(self.link_secret, link_key(other))
        both = b"".join(sorted([self.key, other]))
        return hashlib.blake2b(both, key=shared, digest_size=32).digest()

    def _tag(self, other: bytes, message: Message) -> bytes:
        text = note_header(message) + message.body
        return hashlib.blake2b(text, key=self.pair_key(other), digest_size=16).digest()

    def seal(self, other: bytes, name: str, issuer: int, address: bytes, note: Note) -> Message:
        """A note to the holder of the key `other`."""
        body = pack(note.jid, note.number, note.size, note.data)
        message = Message(name, issuer, 0, address, body, b"")
        return message.but(seal=self._tag(other, message))

    def open(self, other: bytes, message: Message) -> Note:
        """Raises unless the holder of the key `other` made the note."""
        if len(message.seal) == 16:
            assert message.seal == self._tag(other, message), "the note's tag does not hold"
            return Note(*unpack(message.body))
        subkey = hashlib.blake2b(
            key=self.pair_key(other), digest_size=32, salt=b"\1", person=b"mgv-note"
        ).digest()
        tag, nonce = message.seal[:16], message.seal[16:]
        decrypt = bindings.crypto_aead_xchacha20poly1305_ietf_decrypt
        return Note(*unpack(decrypt(message.body + tag, note_header(message), nonce, subkey)))


def jid_of(job: Message) -> int:
    return int(unpack(job.body)[1])


def node(address: bytes, key: bytes, card: Message | None = None, path: bytes = b"") -> Message:
    """A relay's report that the node is up, behind the relays of `path`."""
    route = pack(path, b"127.0.0.1", b"", 0, 1, 1, 0, 0, 0)
    return Message("NODE", address, key, route, *(card.values if card else (0, b"", b"", b"")))


def ancestors(lineages: Iterable[bytes]) -> Message:
    """For a chain of masters above the sender, the nearest first."""
    return Message("ANCESTORS", b"".join(pack(each, n) for n, each in enumerate(lineages, 1)))


def nonce() -> bytes:
    return os.urandom(16)
