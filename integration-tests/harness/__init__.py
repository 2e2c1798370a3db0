"""Real Mangrove processes for tests and benchmarks. Nothing here needs pytest or root."""

from harness.fleet import Fleet
from harness.node import Node
from harness.programs import BIN, REPO, Result, is_running, run, until

__all__ = ["BIN", "REPO", "Fleet", "Node", "Result", "is_running", "run", "until"]
