"""Measures loads from a bucket and a hub with S3's delays; see docs/performance.md."""

import argparse
import os
import re
import tempfile
from contextlib import contextmanager
from functools import cache
from pathlib import Path

import numpy as np
from contender import crc32, map_file
from harness import Server
from http_port import HTTP
from measure import MIB, Entrant, back_free_memory, contending, python, race, running
from remote_contenders import CUT, RANK, RANKS
from stand_ins import loopback_environment
from workloads import Workload

ROWS = ("bucket", "hub", "runai", "small-cache", "warm", "together", "rank")
DOWNLOAD_CONNECTIONS = (32, 64, 128)
# Run:ai's threads, the MiB that each asks for at a time, and whose the tensors are. The first is
# its default.
RUNAI_SETTINGS = ((8, 8, "owned"), (4, 16, "borrowed"), (8, 8, "borrowed"), (32, 16, "borrowed"))


def tensors_digest(workload, cut):
    """Of the slices that NumPy takes for the rank. With no `cut`, of the whole tensors."""
    content, total = map_file(workload.path("safetensors")), 0
    for line in workload.path("layout").read_text().splitlines():
        name, offset, rows, columns = line.split()
        matrix = np.ndarray((int(rows), int(columns)), "f4", content, int(offset))
        for axis, pattern in cut.items():
            if re.search(pattern, name):
                matrix = np.split(matrix, RANKS, axis)[RANK]
        total += crc32(name.encode(), np.ascontiguousarray(matrix))
    return total


class Field:
    """The entrants for one workload, and the stand-in that they load from."""

    def __init__(self, workload, bucket):
        self.workload, self._bucket = workload, bucket
        self.address = bucket.stdout.readline().strip()
        self.file = workload.path("safetensors")
        self.size = self.file.stat().st_size
        self._plain_digest = tensors_digest(workload, {})
        self._file_digest = crc32(map_file(self.file))
        self.in_bucket = f"s3://bucket/{self.file.name}"
        self.environment = {
            **loopback_environment(f"http://{self.address}"),
            "AWS_ACCESS_KEY_ID": "unchecked",
            "AWS_SECRET_ACCESS_KEY": "unchecked",
        }
        # What the bucket sent in each entrant's last run.
        self.sent_bytes = {}
        memory = os.sysconf("SC_PAGE_SIZE") * os.sysconf("SC_PHYS_PAGES")
        # The file, a client's copy, and a disk cache for each of a row's two servers.
        self.fits_in_memory = 6 * self.size < memory
        # A run takes pages for the client and for the disk cache.
        self._backed_bytes = min(2 * self.size, memory // 8)

    def _sent_so_far(self):
        print(file=self._bucket.stdin, flush=True)
        return int(self._bucket.stdout.readline())

    def _before_run(self, reads_file):
        if not self.fits_in_memory:
            # The page cache must hold what this run reads, and has no room for more.
            with self.file.open("rb") as file:
                advice = os.POSIX_FADV_NORMAL if reads_file else os.POSIX_FADV_DONTNEED
                os.posix_fadvise(file.fileno(), 0, 0, advice)
            if reads_file:
                crc32(map_file(self.file))
        back_free_memory(self._backed_bytes)

    def ours(self, name, model, function="load", cold=True, cache_bytes=None):
        digest = tensors_digest(self.workload, CUT) if function == "load_rank" else None
        is_remote = "://" in model

        @contextmanager
        def start():
            folder = self.workload.folder
            flags = [*HTTP, "--allow", "s3://bucket/", "--allow", "hf://org/"]
            flags += ["--disk-cache-bytes", cache_bytes or 2 * self.size]
            with (
                tempfile.TemporaryDirectory(dir=folder) as scratch,
                Server(Path(scratch), *flags, root=folder, env=self.environment) as server,
                contending(
                    python("remote_contenders", function, server.address, model),
                    digest or self._plain_digest,
                    server,
                ) as run,
            ):

                def run_and_count():
                    self._before_run(reads_file=cold or not is_remote)
                    before = self._sent_so_far()
                    result = run()
                    self.sent_bytes[name] = self._sent_so_far() - before
                    if cold:
                        # This drops the parsed model too.
                        server.call("EvictCachedModel", model=model)
                    return result

                yield run_and_count

        return Entrant(name, "safetensors", start)

    def _peer(self, name, command, digest):
        def start():
            return contending(command, digest, before_each=lambda: self._before_run(True))

        return Entrant(name, "safetensors", start)

    def download(self, connections):
        arguments = (self.address, f"/bucket/{self.file.name}", self.size, connections)
        command = python("remote_contenders", "download", *arguments)
        name = f"a plain download on {connections} connections"
        return self._peer(name, command, self._file_digest)

    def runai(self, threads, mebibytes, ownership):
        settings = {
            **self.environment,
            "AWS_EC2_METADATA_DISABLED": "true",
            "RUNAI_STREAMER_S3_USE_VIRTUAL_ADDRESSING": 0,
            "RUNAI_STREAMER_MEMORY_LIMIT": -1,
            "RUNAI_STREAMER_CONCURRENCY": threads,
            "RUNAI_STREAMER_CHUNK_BYTESIZE": mebibytes * MIB,
        }
        if ownership == "borrowed":
            # One buffer for the whole model, which is then never reused.
            settings["RUNAI_STREAMER_RING_BUFFERS"] = 1
        command = ["env", *(f"{name}={value}" for name, value in settings.items())]
        command += python("remote_contenders", "runai", self.in_bucket, ownership)
        name = f"Run:ai with {threads} threads of {mebibytes} MiB, tensors {ownership}"
        return self._peer(name, command, self._plain_digest)


def measure_rows(field, rows, runs):
    """Yields the work, what it stands beside, both times and the result."""

    @cache
    def alone(entrant, runs):
        return race([entrant], runs)[entrant]

    def seconds(*entrants, runs=runs):
        together = race(entrants, runs) if field.fits_in_memory else {}
        return {each: (together.get(each) or alone(each, runs)).seconds for each in entrants}

    def of_time(work, ours, peer, times, remark=""):
        ratio = f"{times[ours] / times[peer]:.2f} of the time{remark}"
        return work, peer.name, times[ours], times[peer], ratio

    def share_sent(entrant):
        return field.sent_bytes[entrant.name] / field.size

    cold = field.ours("a cold load", field.in_bucket)
    hub = field.ours("a cold load from the hub", f"hf://org/{field.workload.name}")
    if sources := {name: each for name, each in (("bucket", cold), ("hub", hub)) if name in rows}:
        downloads = list(map(field.download, DOWNLOAD_CONNECTIONS))
        times = seconds(*sources.values(), *downloads)
        for name, ours in sources.items():
            for peer in dict.fromkeys([downloads[0], min(downloads, key=times.get)]):
                yield of_time(f"Cold, from the {name}", ours, peer, times)
    if "runai" in rows:
        peers = [field.runai(*settings) for settings in RUNAI_SETTINGS]
        times = seconds(cold, *peers)
        best = min(peers, key=times.get)
        ratio = f"{times[best] / times[cold]:.2f} times as fast"
        yield "Cold, from the bucket", best.name, times[cold], times[best], ratio
    if "small-cache" in rows:
        for name, size in (("a quarter of the model", field.size // 4), ("1 MiB", MIB)):
            small = field.ours(f"a cache of {name}", field.in_bucket, cache_bytes=size)
            times = seconds(small, cold)
            remark = f"; the bucket is read {share_sent(small):.2f} times"
            yield of_time(f"Cold, with {small.name}", small, cold, times, remark)
    if "warm" in rows:
        warm = field.ours("a warm load", field.in_bucket, cold=False)
        local = field.ours("the file under a root", field.file.name, cold=False)
        # The first run fills the cache.
        times = seconds(warm, local, runs=max(runs, 2))
        assert share_sent(warm) == 0, "the warm load read the bucket"
        yield of_time("Warm, from the disk cache", warm, local, times)
    if "together" in rows:
        crowd = field.ours("eight cold loads", field.in_bucket, "load_together")
        times = seconds(crowd, cold)
        result = f"the bucket is read {share_sent(crowd):.3f} times"
        yield "Eight clients, cold together", cold.name, times[crowd], times[cold], result
    if "rank" in rows:
        rank = field.ours("a cold rank", field.in_bucket, "load_rank")
        times = seconds(rank, cold)
        remark = f"; {field.sent_bytes[rank.name] / MIB:,.0f} MiB, or {share_sent(rank):.0%}"
        yield of_time("A cold tensor-parallel rank of eight", rank, cold, times, remark)


def main():
    parser = argparse.ArgumentParser(prog="scripts/bench remote", description=__doc__)
    parser.add_argument("--data", type=Path, default=Path("build/bench-data"))
    for flag, choices in (("rows", ROWS), ("workloads", ("1GiB", "10GiB"))):
        parser.add_argument(f"--{flag}", nargs="+", choices=choices, default=choices)
    parser.add_argument("--runs", type=int, default=5, help="the first also warms up")
    options = parser.parse_args()
    folder = options.data.resolve()
    folder.mkdir(parents=True, exist_ok=True)

    print("| Model | Work | Beside | Ours, ms | Peer, ms | Result |")
    print("| --- " * 6 + "|")
    for name in options.workloads:
        workload = Workload(folder, name)
        workload.prepare_safetensors()
        workload.settle_in_page_cache("safetensors")
        with running(python("slow_bucket", folder)) as bucket:
            rows = measure_rows(Field(workload, bucket), options.rows, options.runs)
            for work, beside, ours, peer, result in rows:
                cells = [name, work, beside, f"{1000 * ours:,.0f}", f"{1000 * peer:,.0f}", result]
                print("| " + " | ".join(cells) + " |", flush=True)


if __name__ == "__main__":
    main()
