"""Starts servers and contenders, and takes their times and memory."""

import json
import os
import re
import statistics
import subprocess
import sys
import tempfile
import threading
import time
from collections.abc import Callable
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np
from harness import BIN, Server, clean_environment
from http_port import HTTP

HERE = Path(__file__).resolve().parent
MIB = 1 << 20


def native(*arguments):
    return [BIN / "loadstone-bench", *arguments]


def python(script, *arguments):
    return [sys.executable, HERE / f"{script}.py", *arguments]


@contextmanager
def running(command):
    """A process that is talked to in lines, and that ends when its input does."""
    with subprocess.Popen(
        [json.dumps(word) if isinstance(word, dict) else str(word) for word in command],
        stdin=subprocess.PIPE,
        stdout=subprocess.PIPE,
        text=True,
        env=clean_environment(),
    ) as process:
        yield process
    assert process.returncode == 0, f"{command} ended with {process.returncode}"


@contextmanager
def loadstone_server(folder, share_bytes=0, flags=HTTP, **options):
    """A server whose root is `folder`, and whose store is on its disk."""
    with (
        tempfile.TemporaryDirectory() as scratch,
        tempfile.TemporaryDirectory(dir=folder) as store,
    ):
        sharing = ["--share-socket", f"{scratch}/share", "--share-bytes", share_bytes]
        flags = [*flags, *(sharing if share_bytes else [])]
        with Server(Path(scratch), *flags, root=folder, store=store, **options) as server:
            yield server


def cpu_seconds(process):
    """By the clock that clock_getcpuclockid() gives, which is finer than /proc's ticks."""
    return time.clock_gettime(~process.pid << 3 | 2)


class PeakMemory:
    """The most RssAnon plus RssShmem of a process within a `with`, sampled every 5 ms."""

    def __init__(self, process):
        self.mebibytes = 0.0
        self._status = Path(f"/proc/{process.pid}/status")
        self._over = threading.Event()
        self._sampler = threading.Thread(target=self._sample)

    def __enter__(self):
        self._sampler.start()
        return self

    def __exit__(self, *_):
        self._over.set()
        self._sampler.join()
        assert self.mebibytes > 0, "no memory was sampled"

    def _sample(self):
        while not self._over.wait(0.005):
            sizes = re.findall(r"Rss(?:Anon|Shmem):\s*(\d+)", self._status.read_text())
            self.mebibytes = max(self.mebibytes, sum(map(int, sizes)) / 1024)


@dataclass
class Timing:
    """The lower median of some runs."""

    seconds: float
    cpu_seconds: float
    server_cpu_seconds: float


def run_once(contender, digest):
    """The seconds and the CPU seconds that one run takes."""
    print(file=contender.stdin, flush=True)
    answer = contender.stdout.readline().split()
    assert answer, f"{contender.args} gave no result"
    assert int(answer[1]) == digest, f"{contender.args} got wrong bytes"
    return float(answer[0]), float(answer[2] if answer[2:] else "nan")


@contextmanager
def contending(command, digest, server=None, before_each=lambda: None):
    """Starts a contender, and gives a function that runs it once and checks its digest.

    The function returns the seconds, and the CPU seconds of the contender and of the server.
    `server` is whatever has the serving process as its `process`.
    """

    def served():
        return cpu_seconds(server.process) if server else 0

    def run():
        before_each()
        before = served()
        seconds, own_cpu_seconds = run_once(contender, digest)
        return seconds, own_cpu_seconds, served() - before

    with running(command) as contender:
        yield run


def back_free_memory(size):
    """A virtual machine's host takes back pages that lie free for seconds, and whoever touches
    them next waits several times as long. This spares a contender that allocates that lottery.

    Flight keeps much of its last run's memory, so taking more than is free would push its file out
    of the page cache.
    """
    free = os.sysconf("SC_PAGE_SIZE") * os.sysconf("SC_AVPHYS_PAGES")
    np.ones(min(size, free * 9 // 10), np.uint8)


@dataclass(frozen=True)
class Entrant:
    """`start` is as contending(). Entrants of one name are the same. `kind` is of its file."""

    name: str
    kind: str
    start: Callable = field(compare=False)


def race(entrants, runs):
    """Times entrants that take turns, so that all see the same noise.

    The first round also warms up. A median leaves out the slowest round, which that usually is.
    """
    with ExitStack() as stack:
        started = [stack.enter_context(entrant.start()) for entrant in entrants]
        rounds = [[run() for run in started] for _ in range(runs)]
    timings = {}
    for entrant, results in zip(entrants, zip(*rounds, strict=True), strict=True):
        times, *cpu_times = zip(*results, strict=True)
        timings[entrant] = timing = Timing(*map(statistics.median_low, (times, *cpu_times)))
        print(
            f"{entrant.name}: {timing.seconds:.4f} s ({min(times):.4f} to {max(times):.4f}), CPU"
            f" {timing.cpu_seconds:.3f} s and the server's {timing.server_cpu_seconds:.3f} s",
            file=sys.stderr,
        )
    return timings
