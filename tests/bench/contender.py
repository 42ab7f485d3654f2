"""What contenders share.

A contender is a process. For each line of its input it does its work once, and prints the seconds
that the work took, a digest of what arrived, and (if it can tell) the CPU seconds that it spent.
The digest is made outside the timing. A peer's server prints its address and serves until its
input ends.
"""

import ctypes
import ctypes.util
import mmap
import sys
import time
from contextlib import contextmanager

import numpy as np

_crc32 = ctypes.CDLL(ctypes.util.find_library("isal")).crc32_gzip_refl
_crc32.argtypes = [ctypes.c_uint32, ctypes.c_void_p, ctypes.c_uint64]
_crc32.restype = ctypes.c_uint32


def crc32(*buffers, start=0):
    """zlib's CRC-32, several times as fast."""
    for buffer in buffers:
        data = np.frombuffer(buffer, np.uint8)
        start = _crc32(start, data.ctypes.data, data.size)
    return start


def model_digest(arrays):
    """Of pairs of a name and a contiguous array, in any order."""
    return sum(crc32(name.encode(), array) for name, array in arrays)


def listing_digest(shapes):
    """Of pairs of a name and a shape, in any order."""
    return sum(crc32(f"{name}{list(shape)}".encode()) for name, shape in shapes)


def map_file(path):
    with open(path, "rb") as file:
        return mmap.mmap(file.fileno(), 0, prot=mmap.PROT_READ)


def ready_memory(size):
    """Touched memory that starts at a page, as a file in the page cache does.

    On AMD EPYC a copy can take twice as long if its destination lies 1 to 31 bytes past its
    source, modulo the page size. NumPy's large arrays start 16 bytes into a page, so a peer that
    received a file into a plain one would be handicapped.
    """
    spare = np.ones(size + mmap.PAGESIZE, np.uint8)
    return spare[-spare.ctypes.data % mmap.PAGESIZE :][:size]


class Stopwatch:
    """Adds up the time of some parts of a run."""

    seconds = cpu_seconds = 0.0

    @contextmanager
    def running(self):
        # Reading the CPU clock is a system call, so it stays outside.
        cpu_start, start = time.process_time(), time.perf_counter()
        yield
        self.seconds += time.perf_counter() - start
        self.cpu_seconds += time.process_time() - cpu_start


def compete(run):
    """Calls `run`, which takes a Stopwatch and returns a digest, for each line of input."""
    for _ in sys.stdin:
        stopwatch = Stopwatch()
        digest = run(stopwatch)
        print(stopwatch.seconds, digest, stopwatch.cpu_seconds, flush=True)


def announce_and_wait(port):
    print(f"127.0.0.1:{port}", flush=True)
    sys.stdin.read()


def dispatch(*commands):
    """Runs the function that the first argument names, with the other arguments."""
    {command.__name__: command for command in commands}[sys.argv[1]](*sys.argv[2:])
