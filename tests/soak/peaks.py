"""Runs each heavy load against a server of its own under --memory-bytes 1GiB.

Prints the server's peak memory, and how long a tiny model took meanwhile. Fails if the peak passes
the budget by a tenth, or if a call ends in a way that the budget does not explain.
From the project's root, after scripts/test: build/venv/bin/python tests/soak/peaks.py [LOAD...]
"""

import itertools
import multiprocessing
import shutil
import statistics
import sys
import tempfile
import time
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path

import grpc

sys.path[:0] = [str(Path(__file__).parents[1] / "e2e/support")]
import loads
from harness import PROJECT, SERVICE, Server, wait_until

BUDGET_MIB = 1024
METADATA = [("authorization", "Bearer secret")]
LOADS = [
    loads.large_reflection_requests,
    loads.same_fit_view,
    loads.paused_exports,
    loads.paused_distinct_exports,
    loads.paused_folders,
    loads.inlining_graphs,
    loads.long_part_names,
    loads.many_large_requests,
    loads.paused_copy_views,
    loads.paused_smaller_copy_views,
    loads.pickle_bombs,
    loads.split_sequences,
]


def time_tiny_model(address, started, done):
    """The seconds of each read. Every one has a new view, so that the cache cannot answer it."""
    seconds = []
    read = grpc.insecure_channel(address).unary_stream(f"/{SERVICE}/ReadTensors")
    for number in itertools.count():
        view = {"steps": [{"rename": {"pattern": "^", "replacement": f"{number}."}}]}
        request = loads.serialized("ReadTensors", model="tiny.safetensors", view=view)
        start = time.monotonic()
        assert list(read(request, metadata=METADATA))
        seconds.append(time.monotonic() - start)
        started.set()
        if done.wait(0.1):
            return seconds


def measure(load, scratch, root):
    """Prints the load's row, and returns whether it passed."""
    (scratch / "tokens").write_text("read-write secret")
    flags = [f"--memory-bytes={BUDGET_MIB}MiB", "--tokens-file", scratch / "tokens"]
    # The timing has a process of its own, which the load's threads cannot hold up.
    spawn = multiprocessing.get_context("spawn")
    with (
        Server(scratch, *flags, root=root) as server,
        spawn.Manager() as manager,
        ProcessPoolExecutor(1, spawn) as pool,
    ):
        server.metadata = METADATA
        started, done = manager.Event(), manager.Event()
        tiny = pool.submit(time_tiny_model, server.address, started, done)
        wait_until(lambda: started.is_set() or tiny.done())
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
