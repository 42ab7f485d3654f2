"""Measures what a private server adds to a command, and `stats` beside NumPy.

PYTHONPATH=tests/e2e/support build/venv/bin/python tests/bench/local_benchmark.py [MIB]
"""

import hashlib
import json
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np
from harness import BIN, PROJECT, Server, clean_environment
from safetensors.numpy import save_file

TENSOR_ELEMENTS = 4 << 20


def cli(*words):
    return subprocess.check_output([BIN / "loadstone", *words], env=clean_environment())


def medians(runs, **contenders):
    """Seconds for each, with their runs interleaved after one to warm up."""
    times = {name: [] for name in contenders}
    for _ in range(1 + runs):
        for name, run in contenders.items():
            start = time.perf_counter()
            run()
            times[name].append(time.perf_counter() - start)
    return {name: statistics.median(seconds[1:]) for name, seconds in times.items()}


def numpy_stats(path, count, with_digest):
    """NumPy at its best: it sums in float32, and seeks NaN only if the extremes show any."""
    mapped = np.memmap(path, np.uint8, "r")
    results = []
    for array in np.split(np.asarray(mapped[-4 * count * TENSOR_ELEMENTS :]).view("f4"), count):
        least, most, mean = array.min(), array.max(), array.mean(keepdims=True)
        nan = infinite = 0
        if not np.isfinite([least, most]).all():
            nan, infinite = np.count_nonzero(np.isnan(array)), np.count_nonzero(np.isinf(array))
        centred = array - mean
        deviation = np.sqrt(np.einsum("i,i", centred, centred) / array.size)
        digest = hashlib.sha256(array).hexdigest() if with_digest else ""
        zeros = np.count_nonzero(array == 0)
        results.append((digest, least, most, mean[0], deviation, nan, infinite, zeros))
    return results


def main():
    count = int(sys.argv[1] if len(sys.argv) > 1 else 1024) * 2**20 // (4 * TENSOR_ELEMENTS)
    with tempfile.TemporaryDirectory() as scratch:
        tiny = PROJECT / "examples/models/tiny.safetensors"
        with Server(Path(scratch), root=tiny.parent) as server:
            seconds = medians(
                30,
                served=lambda: cli("ls", "--server", server.address, tiny),
                local=lambda: cli("ls", "--local", tiny),
            )
        served, local = (1000 * seconds[name] for name in ("served", "local"))
        print(f"ls: {served:.0f} ms served, {local:.0f} ms local, {local - served:.0f} ms added")

        path = Path(scratch, "m.safetensors")
        random = np.random.default_rng(0)
        save_file(
            {f"w{i:04}": random.standard_normal(TENSOR_ELEMENTS, np.float32) for i in range(count)},
            path,
        )
        ours = json.loads(cli("stats", "--local", "--json", path))["tensors"]
        for tensor, (digest, *figures) in zip(ours, numpy_stats(path, count, True), strict=True):
            assert tensor["sha256"] == digest
            wanted = [tensor[key] for key in ("min", "max", "mean", "standardDeviation")]
            np.testing.assert_allclose(figures[:4], wanted, atol=1e-3)
        seconds = medians(
            5,
            loadstone=lambda: cli("stats", "--local", "--json", path),
            numpy=lambda: numpy_stats(path, count, True),
            numpy_without_digest=lambda: numpy_stats(path, count, False),
        )
        for name, taken in seconds.items():
            print(f"stats of {path.stat().st_size >> 20} MiB, {name}: {taken:.2f} s")


if __name__ == "__main__":
    main()
