"""Mock children, parents and relays. They behave until a test has them do otherwise.

    with Peers(fleet) as peers:
        relay = peers.relay("eu", top)
        relay.tamper = lambda message: [] if message.type == "GRANT" else [message]
        agent = fleet.agent("web", relay.address)

One thread serves all of their links. A mock sends whatever it is given, whatever its credit.
"""

import contextlib
import select
import socket
import socketserver
import struct
import threading
import time
from collections.abc import Callable, Sequence
from typing import Any

import zmq
import zstandard
from zmq.utils.monitor import recv_monitor_message

from harness import wire
from harness.fleet import PUBLISH_PORT, RET_PORT, Fleet
from harness.node import Node
from harness.programs import PATIENCE_S, until
from harness.wire import Identity, Message, Note

FRAME_HEADER = struct.Struct(">BII")
FIRST, COMPRESSED = 1, 2
HEARTBEAT_MS = 300_000  # The longest, so that the real end's interval applies.
LOCK = threading.RLock()  # Over every ZeroMQ socket here.


class Exchange:
    """One connection to or from an enrolment port."""

    def __init__(self, connection: socket.socket) -> None:
        connection.settimeout(PATIENCE_S)
        self.connection = connection
        self.transcript = b""

    def send(self, message: Message, signer: Identity | None = None, purpose: int = 0) -> None:
        self.transcript += bytes(message)
        if signer:
            message = message.but(signature=signer.sign(purpose, self.transcript))
        self.connection.sendall(struct.pack(">H", len(bytes(message))) + bytes(message))

    def _read(self, size: int) -> bytes:
        data = b""
        while len(data) < size:
            if not (more := self.connection.recv(size - len(data))):
                raise ConnectionResetError("the other end hung up")
            data += more
        return data

    def receive(self, purpose: int = 0) -> Message:
        """With a purpose, the message must be signed by the key that it presents."""
        data = self._read(int.from_bytes(self._read(2), "big"))
        if data == wire.pack(wire.NUMBERS["ENROL"], wire.PROTOCOL):
            raise ConnectionAbortedError("the child shares no version with us")
        [message] = wire.decode(data)
        self.transcript += bytes(message.but(signature=b""))
        if purpose:
            key = wire.current_key(message.lineage)
            wire.verify(key, purpose, self.transcript, message.signature)
        return message


class Link:
    """One end of a link. `inbox` has each message that came and that `expect` has not taken."""

    def __init__(self, zsocket: zmq.Socket[bytes], envelope: Sequence[bytes] = ()) -> None:
        self.inbox: list[Message] = []
        self.gives_credit = True
        self._socket, self._envelope = zsocket, envelope
        self._flags, self._frames, self._bytes = FIRST, 0, 0
        self._reported = 0, 0
        self._inflater = zstandard.ZstdDecompressor().decompressobj()

    def send_parts(self, parts: Sequence[bytes]) -> None:
        """One ZeroMQ message, as it is. It is lost if the connection has closed."""
        with LOCK, contextlib.suppress(zmq.Again):
            self._socket.send_multipart([*self._envelope, *parts], zmq.DONTWAIT, copy=False)

    def send(self, *messages: Message | bytes, flags: int = 0) -> None:
        """One frame."""
        with LOCK:
            if self.gives_credit:
                self._reported = self._frames, self._bytes % 2**32
            header = FRAME_HEADER.pack(self._flags | flags, *self._reported)
            self._flags = 0
            self.send_parts([header + b"".join(map(bytes, messages))])

    def take(self, frame: bytes) -> list[Message]:
        if not (data := frame[FRAME_HEADER.size :]):
            return []
        self._frames += 1
        self._bytes += len(frame)
        if len(frame) > 1024 or self._frames % 32 == 0:
            self.send()
        messages = wire.decode(self._inflater.decompress(data) if frame[0] & COMPRESSED else data)
        for ping in (message for message in messages if message.type == "PING"):
            self.send(Message("PONG", ping.stamp_us))
        self.inbox += messages
        return messages

    def received(self, name: str) -> list[Message]:
        with LOCK:
            return [message for message in self.inbox if message.type == name]

    def expect(self, name: str, wanted: Callable[[Message], bool] = bool) -> Message:
        """Waits for a message of this type, and takes it from the inbox."""
        found = until(lambda: [each for each in self.received(name) if wanted(each)], name)[0]
        with LOCK:
            self.inbox.remove(found)
        return found

    def sync(self) -> None:
        """Waits until the other end has dealt with all that was sent."""
        stamp = time.monotonic_ns()
        self.send(Message("PING", stamp, time.time_ns() // 1000, 1, 0))
        self.expect("PONG", lambda pong: bool(pong.stamp_us == stamp))


class Uplink(Link):
    """A child's end. `events` has the ZeroMQ events of its connection, as bits."""

    def __init__(self, zsocket: zmq.Socket[bytes], on_message: Callable[[Message], None]) -> None:
        super().__init__(zsocket)
        self.events = 0
        self.sockets = [zsocket, zsocket.get_monitor_socket()]
        self._on_message = on_message
        self._interval_s = self._next_ping_s = float("inf")

    @property
    def closed(self) -> bool:
        return bool(self.events & zmq.EVENT_DISCONNECTED)

    @property
    def admitted(self) -> bool:
        """Waits for the end of the handshake."""
        until(lambda: self.closed or self.events & zmq.EVENT_HANDSHAKE_SUCCEEDED, "a handshake")
        return bool(self.events & zmq.EVENT_HANDSHAKE_SUCCEEDED)

    def wait_closed(self) -> None:
        until(lambda: self.closed, "the parent to close the link")

    def close(self) -> None:
        with LOCK:
            self._socket.disable_monitor()
            while self.sockets:
                self.sockets.pop().close()

    def serve(self) -> None:
        while self.sockets and self._socket.poll(0):
            for message in self.take(self._socket.recv()):
                if message.type == "WELCOME":
                    self._interval_s = message.heartbeat_ms / 1000
                    self._next_ping_s = time.monotonic() + self._interval_s
                self._on_message(message)
        while self.sockets and self.sockets[1].poll(0):
            self.events |= recv_monitor_message(self.sockets[1])["event"]
        if self.sockets and time.monotonic() > self._next_ping_s:
            self._next_ping_s = time.monotonic() + self._interval_s
            self.send(Message("PING", 0, time.time_ns() // 1000, 1, 0))


class Child:
    """An agent of a real master, or a relay if `address` ends in a slash."""

    link: Uplink

    def __init__(self, peers: "Peers", address: bytes, parent: Node) -> None:
        self.peers, self.address, self.parent = peers, address, parent
        self.identity = Identity()
        self.parent_lineage = b""
        self.on_message: Callable[[Message], None] = lambda _: None

    def enrol(self, **changes: Any) -> int:
        """Returns the verdict. `changes` replace fields of the request before it is signed."""
        place = self.parent.address, self.parent.settings["ret_port"]
        fields = wire.PROTOCOL, self.address, self.identity.lineage, wire.nonce(), b"", b""
        with socket.create_connection(place) as connection:
            exchange = Exchange(connection)
            exchange.receive()
            request = Message("ENROL", *fields).but(**changes)
            exchange.send(request, self.identity, wire.ENROL_REQUEST)
            verdict = exchange.receive(wire.ENROL_REPLY)
        self.parent_lineage = verdict.lineage
        return int(verdict.code)

    def connect(self, **options: Any) -> Uplink:
        """Opens a connection to the link port, with these options on its socket."""
        curve = {
            "curve_serverkey": wire.link_key(wire.current_key(self.parent_lineage)),
            "curve_publickey": wire.link_key(self.identity.key),
            "curve_secretkey": self.identity.link_secret,
        }
        with LOCK:
            dealer = self.peers.socket(zmq.DEALER, reconnect_ivl=-1, **(curve | options))
            self.link = Uplink(dealer, lambda message: self.on_message(message))
            dealer.connect(f"tcp://{self.parent.address}:{self.parent.settings['publish_port']}")
            self.peers.served.append(self.link)
        return self.link

    def hello(self) -> Message:
        return Message("HELLO", self.address, 1, HEARTBEAT_MS)

    def join(self, **options: Any) -> Uplink:
        assert self.enrol() == wire.ACCEPTED
        self.connect(**options).send(self.hello())
        self.link.expect("WELCOME")
        return self.link

    def note(self, name: str, note: Note, address: bytes | None = None) -> Message:
        """A note to the parent under this child's key, in its own name by default."""
        key, issuer = wire.current_key(self.parent_lineage), wire.id_of(self.parent_lineage)
        return self.identity.seal(key, name, issuer, address or self.address, note)


class Parent:
    """A master for real children, which accepts every key. They reach it at `address`."""

    def __init__(self, peers: "Peers", identity: Identity) -> None:
        self.peers, self.identity, self.address = peers, identity, peers.fleet.new_address()
        self.versions = wire.PROTOCOL, wire.PROTOCOL  # The oldest and newest that it offers.
        self.link_port = PUBLISH_PORT  # What it tells children.
        self.above: list[bytes] = []  # The lineages of its ancestors.
        self.welcomes = True
        self.keys: dict[bytes, bytes] = {}  # By address, like the next.
        self.links: dict[bytes, Link] = {}
        self.sockets: list[zmq.Socket[bytes]] = []
        self._by_routing_id: dict[bytes, tuple[bytes, Link]] = {}
        self.use(identity)
        server = socketserver.TCPServer((self.address, RET_PORT), self._enrol, False)
        server.allow_reuse_address = True
        peers.cleanup.enter_context(server).server_bind()
        server.server_activate()
        threading.Thread(target=server.serve_forever, args=(0.05,), daemon=True).start()
        peers.cleanup.callback(server.shutdown)

    def use(self, identity: Identity) -> None:
        """Drops every link, and carries on under this key."""
        with LOCK:
            if self.sockets:
                self.sockets.pop().close()
            self.identity = identity
            self.links.clear()
            secret = identity.link_secret
            router = self.peers.socket(zmq.ROUTER, curve_server=True, curve_secretkey=secret)
            until(lambda: self._bind(router), "the old socket to close")
            self.sockets.append(router)

    def _bind(self, router: zmq.Socket[bytes]) -> bool:
        with contextlib.suppress(zmq.ZMQError):
            router.bind(f"tcp://{self.address}:{PUBLISH_PORT}")
            return True
        return False

    def _enrol(self, connection: socket.socket, *_: object) -> Any:
        with contextlib.suppress(OSError):
            exchange, identity = Exchange(connection), self.identity
            exchange.send(Message("CHALLENGE", *self.versions, wire.nonce()))
            request = exchange.receive(wire.ENROL_REQUEST)
            self.keys[request.address] = wire.current_key(request.lineage)
            verdict = Message(
                "VERDICT", wire.ACCEPTED, self.link_port, 9000, 0, identity.lineage, b""
            )
            exchange.send(verdict, identity, wire.ENROL_REPLY)

    def serve(self) -> None:
        while self.sockets[0].poll(0):
            routing_id, frame = self.sockets[0].recv_multipart()
            if frame[0] & FIRST:
                address = wire.decode(frame[FRAME_HEADER.size :])[0].address
                self._by_routing_id[routing_id] = address, Link(self.sockets[0], [routing_id])
            address, link = self._by_routing_id[routing_id]
            for message in link.take(frame):
                if message.type == "HELLO":
                    if self.welcomes:
                        link.send(Message("WELCOME", HEARTBEAT_MS), wire.ancestors(self.above))
                    self.links[address] = link
                self.from_child(address, message)

    def from_child(self, address: bytes, message: Message) -> None:
        """For subclasses."""

    def link(self, agent: Node, after: Link | None = None) -> Link:
        """Waits for the agent's link, or for its next one after `after`."""

        def fresh() -> Link | None:
            link = self.links.get(agent.name.encode())
            return link if link is not after else None

        return until(fresh, f"{agent} to connect")

    def note(self, agent: Node, name: str, note: Note) -> Message:
        address = agent.name.encode()
        return self.identity.seal(self.keys[address], name, self.identity.id, address, note)

    def expect(self, agent: Node, name: str, jid: int) -> Note:
        """Waits for the agent's note about one of this mock's own jobs."""

        def opened(message: Message) -> Note:
            return self.identity.open(self.keys[agent.name.encode()], message)

        def wanted(message: Message) -> bool:
            return message.issuer == self.identity.id and opened(message).jid == jid

        return opened(self.link(agent).expect(name, wanted))


class Relay(Parent):
    """Stands between a real master and real agents.

    Each message that it would pass on, up or down, goes into `seen` and then through `tamper`,
    which returns the messages to send in its place. That runs on the links' thread.
    """

    def __init__(self, peers: "Peers", name: str, parent: Node) -> None:
        self.up = Child(peers, name.encode() + b"/", parent)
        self.seen: list[Message] = []
        self.tamper: Callable[[Message], list[Message]] = lambda message: [message]
        self._fetchers: dict[bytes, set[bytes]] = {}  # Addresses, by the hash of the content.
        super().__init__(peers, self.up.identity)
        self.up.on_message = self._from_parent
        higher = wire.unpack(self.up.join().expect("ANCESTORS").list)[::2]
        self.above = [self.up.parent_lineage, *higher]
        self.up.link.send(Message("SYNCED"))

    def _pass_on(self, message: Message, link: Link | None) -> None:
        self.seen.append(message)
        if link and (messages := self.tamper(message)):
            link.send(*messages)

    def from_child(self, address: bytes, message: Message) -> None:
        if message.type == "FETCH":
            self._fetchers.setdefault(message.hash, set()).add(address)
        if message.type == "CARD":
            self._pass_on(wire.node(address, self.keys[address], message), self.up.link)
        elif message.type in ("ASK", "FETCH", "DOUBT") or (
            message.is_note and message.issuer != self.identity.id
        ):
            self._pass_on(message, self.up.link)

    def _from_parent(self, message: Message) -> None:
        if message.type == "JOB":
            for address in wire.unpack(message.addresses):
                self._pass_on(message.but(addresses=b""), self.links.get(address))
        elif message.type in ("CHUNK", "LACK"):
            for address in self._fetchers.get(message.hash, ()):
                self._pass_on(message, self.links.get(address))
        elif message.is_note or message.type == "NOTICE":
            self._pass_on(message, self.links.get(message.address))


class Peers:
    """A context manager that makes mocks on a fleet's addresses, serves them, and closes them."""

    def __init__(self, fleet: Fleet) -> None:
        self.fleet = fleet
        self.served: list[Uplink | Parent] = []
        self.cleanup = contextlib.ExitStack()
        self._context: zmq.Context[zmq.Socket[bytes]] = zmq.Context()
        self._thread = threading.Thread(target=self._serve, daemon=True)
        self._stopping = False

    def __enter__(self) -> "Peers":
        self._thread.start()
        return self

    def __exit__(self, *_: object) -> None:
        served_throughout = self._thread.is_alive()
        self._stopping = True
        self._thread.join()
        self.cleanup.close()
        for each in self.served:
            if isinstance(each, Uplink) and each.sockets:
                each.close()
        self._context.destroy(linger=0)
        assert served_throughout, "a mock or a hook raised an exception"

    def _serve(self) -> None:
        # A send from the test's thread can swallow a socket's wake-up, hence the short wait.
        while not self._stopping:
            poller = select.poll()
            with LOCK:
                for each in self.served:
                    each.serve()
                    for zsocket in each.sockets:
                        poller.register(zsocket.fileno(), select.POLLIN)
            poller.poll(20)

    def socket(self, kind: int, **options: Any) -> zmq.Socket[bytes]:
        zsocket = self._context.socket(kind)
        for name, value in {"linger": 0, "sndhwm": 0, **options}.items():
            setattr(zsocket, name, value)
        return zsocket

    def child(self, address: str | bytes, parent: Node) -> Child:
        """It has yet to enrol."""
        return Child(self, address.encode() if isinstance(address, str) else address, parent)

    def parent(self) -> Parent:
        self.served.append(parent := Parent(self, Identity()))
        return parent

    def relay(self, name: str, parent: Node) -> Relay:
        """It has joined `parent`, which must accept its key."""
        self.served.append(relay := Relay(self, name, parent))
        return relay
