"""Pings through a relay that is carrying a large result."""

import json
import random
from concurrent.futures import ThreadPoolExecutor

from measure import Bench, Figure, all_return, run_once, salt_argv, timed

from harness import Fleet


def run(bench: Bench) -> None:
    megabytes = bench.size(100, 2)
    bench.heading(f"Real agent processes under one relay, during a result of {megabytes} MB")
    with Fleet(bench.bin_dir) as fleet, ThreadPoolExecutor(1) as pool:
        top = fleet.master("top")
        relay = fleet.master("relay", top)
        for name in ("large", "small"):
            fleet.agent(name, relay)
        fleet.ready(top)
        text = random.Random(1).randbytes(megabytes * 500_000).hex()
        (fleet.folder / "text").write_text(text)
        ping = salt_argv(top, "small", "test.ping")
        usual = timed(ping, all_return(1), 20 * bench.runs)

        printed: list[str] = []  # Checked afterwards, so as not to hold up the pings.

        def keep(output: str) -> bool:
            printed.append(output)
            return True

        large = salt_argv(top, "large", "cmd.run", f"cat {fleet.folder}/text")
        transfer = pool.submit(run_once, large, keep)
        during = [run_once(ping, all_return(1))]
        while not transfer.done():
            during.append(run_once(ping, all_return(1)))
        elapsed = transfer.result()
        if json.loads(printed[0]) != {"large": text}:
            raise RuntimeError("the large result did not arrive whole")
    bench.report("The large result", Figure([elapsed], "ms"))
    bench.report("Ping", Figure(during, "ms"), ("as usual", usual), at_most=5)
    slow = Figure([sorted(during)[len(during) * 95 // 100]], "ms")
    bench.report("Ping, 95th percentile", slow, ("as usual", usual), at_most=5)
