"""Hosts in network namespaces, and faults between them. Only for sandboxed tests."""

import fcntl
import os
import queue
import struct
import threading
import time

from harness import run

TUNSETIFF, IFF_TUN, IFF_NO_PI = 0x400454CA, 0x0001, 0x1000


def command(line):
    run(*line.split()).check()


class Host:
    """A namespace on the sandbox's bridge, at 10.77.0.`number`."""

    def __init__(self, number):
        assert os.environ.get("MANGROVE_SANDBOX")
        self.name = f"host{number}"
        if run("ip", "link", "show", "lan").code != 0:
            command("ip link add lan up type bridge")
        command(f"ip netns add {self.name}")
        command(f"ip link add {self.name} up master lan type veth peer name eth0 netns {self.name}")
        command(f"ip -n {self.name} link set eth0 up")
        self.move_to(number)
        self.enter = ["nsenter", f"--net=/run/netns/{self.name}"]

    def move_to(self, number):
        self.address = f"10.77.0.{number}"
        command(f"ip -n {self.name} -4 address flush dev eth0")
        command(f"ip -n {self.name} address add {self.address}/24 dev eth0")

    def start(self, node):
        if node.kind == "master":
            node.configure(interface=self.address)
        node.wrapper = self.enter
        node.start()
        return node

    def drop(self, condition):
        """Silently drops the incoming packets that meet an nftables condition."""
        chain = f"chain in {{ type filter hook input priority 0; {condition} drop; }}"
        run(*self.enter, "nft", f"table ip faults {{ {chain}; }}").check()

    def heal(self):
        run(*self.enter, "nft", "flush ruleset").check()


def partition(one, other):
    one.drop(f"ip saddr {other.address}")
    other.drop(f"ip saddr {one.address}")


def _tunnel(host, peer):
    """Sends what `host` has for `peer` to a descriptor, instead of the bridge."""
    tunnel = os.open("/dev/net/tun", os.O_RDWR)
    fcntl.ioctl(tunnel, TUNSETIFF, struct.pack("16sH22x", b"slow", IFF_TUN | IFF_NO_PI))
    command(f"ip link set slow netns {host.name} up")
    command(f"ip -n {host.name} route add {peer.address} dev slow")
    return tunnel


def _carry(source, sink, seconds):
    packets = queue.SimpleQueue()

    def receive():
        while packet := os.read(source, 65536):
            packets.put((time.monotonic() + seconds, packet))

    def deliver():
        while True:
            due, packet = packets.get()
            time.sleep(max(due - time.monotonic(), 0))
            os.write(sink, packet)

    for half in (receive, deliver):
        threading.Thread(target=half, daemon=True).start()


def delay(one, other, round_trip_s):
    """Lasts until the test's process ends. It does without netem, which some kernels lack."""
    near, far = _tunnel(one, other), _tunnel(other, one)
    _carry(near, far, round_trip_s / 2)
    _carry(far, near, round_trip_s / 2)
