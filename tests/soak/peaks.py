"""Runs each heavy load against a server of its own under --memory-bytes 1GiB.

Prints the server's peak memory, and how long a tiny model took meanwhile. Fails if the peak passes
the budget by a tenth, or if a call ends in a way that the budget does not explain.
From the project's root, after scripts/test: build/venv/bin/python tests/soak/peaks.py [LOAD...]
"""

import copy
import itertools
import shutil
import statistics
import sys
import tempfile
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

sys.path[:0] = [str(Path(__file__).parents[1] / "e2e/support")]
import loads
from harness import PROJECT, Server

BUDGET_MIB = 1024
LOADS = [
    loads.large_reflection_requests,
    loads.same_fit_view,
    loads.paused_exports,
    loads.paused_distinct_exports,
    loads.paused_folders,
    loads.inlining_graphs,
    loads.long_part_names,
    loads.paused_copy_views,
    loads.pickle_bombs,
    loads.split_sequences,
]


def time_tiny_model(server, done):
    """The seconds of each read. Every one has a new view, so that the cache cannot answer it."""
    seconds = []
    with loads.new_channel(server) as channel:
        server = copy.copy(server)
        server.channel = channel
        for number in itertools.count():
            view = {"steps": [{"rename": {"pattern": "^", "replacement": f"{number}."}}]}
            start = time.monotonic()
            assert server.read("tiny.safetensors", view)
            seconds.append(time.monotonic() - start)
            if done.wait(0.1):
                return seconds


def measure(load, scratch, root):
    """Prints the load's row, and returns whether it passed."""
    (scratch / "tokens").write_text("read-write secret")
    flags = [f"--memory-bytes={BUDGET_MIB}MiB", "--tokens-file", scratch / "tokens"]
    done = threading.Event()
    with Server(scratch, *flags, root=root) as server, ThreadPoolExecutor(1) as pool:
        server.metadata = [("authorization", "Bearer secret")]
        tiny = pool.submit(time_tiny_model, server, done)
        try:
            outcomes = load(server, root)
        finally:
            done.set()
        seconds, peak = tiny.result(), loads.peak_mib(server)
    told = ", ".join(f"{count} {name}" for name, count in outcomes.most_common())
    times = f"{statistics.median(seconds) * 1000:.0f} | {max(seconds) * 1000:.0f}"
    print(f"| {load.__name__} | {peak:.0f} | {times} | {told} |", flush=True)
    expected = {"OK", "LIMIT_EXCEEDED", *loads.MAKING_ROOM}
    return peak <= 1.1 * BUDGET_MIB and outcomes.keys() <= expected


def main(names):
    by_name = {load.__name__: load for load in LOADS}
    print("| Load | Peak, MiB | Tiny model, median ms | Slowest ms | Outcomes |")
    with tempfile.TemporaryDirectory() as folder:
        root = Path(folder) / "root"
        root.mkdir()
        shutil.copy(PROJECT / "examples/models/tiny.safetensors", root)
        passed = [measure(by_name[name], Path(folder), root) for name in names or by_name]
    return 0 if all(passed) else 1


if __name__ == "__main__":
    sys.exit(main(sys.argv[1:]))
