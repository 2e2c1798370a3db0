"""Builds fleets on loopback, checks every answer, and prints each figure beside its peer's."""

import argparse
import os
import resource
from pathlib import Path

import events
import http_api
import large_result
import playbooks
import simulated
import states
import versus_floor
import versus_nats
import versus_puppet
import versus_salt
from measure import Bench

from harness import BIN

PARTS = {
    "salt": versus_salt.run,
    "states": states.run,
    "puppet": versus_puppet.run,
    "events": events.run,
    "api": http_api.run,
    "playbooks": playbooks.run,
    "large": large_result.run,
    "nats": versus_nats.run,
    "floor": versus_floor.run_ping,
    "rejoin": versus_floor.run_rejoin,
    "keys": simulated.run_keys,
    "simulated": simulated.run,
}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--salt", type=Path, help="the folder of an installed Salt's programs")
    parser.add_argument("--runs", type=int, default=5, help="of each timed command")
    parser.add_argument("--largest", type=int, default=1_000_000, help="simulated fleet")
    parser.add_argument("--tiny", action="store_true", help="only show that the benchmark works")
    parser.add_argument("parts", nargs="*", help=f"any of {', '.join(PARTS)}; all by default")
    args = parser.parse_args()
    if unknown := set(args.parts) - set(PARTS):
        parser.error(f"there is no part named {unknown.pop()}")

    _, most = resource.getrlimit(resource.RLIMIT_NOFILE)
    resource.setrlimit(resource.RLIMIT_NOFILE, (most, most))
    bench = Bench(BIN.resolve(), args.salt, 1 if args.tiny else args.runs, args.tiny, args.largest)
    print(f"{os.cpu_count()} cores. Times are for the whole command: median (least-most).")
    for part in args.parts or PARTS:
        PARTS[part](bench)
    if bench.missed:
        print(f"\nTargets missed: {'; '.join(bench.missed)}")


if __name__ == "__main__":
    main()
