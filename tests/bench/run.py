"""Measures Loadstone beside its peers and prints Markdown tables; see docs/performance.md."""

import argparse
import os
import platform
import re
from collections.abc import Callable
from dataclasses import dataclass
from functools import cache
from pathlib import Path

from bounds import CHECKS, prepared
from entrants import Entrants
from measure import race

WORKLOADS = ("1GiB", "10GiB", "tiny")
KINDS = ("safetensors", "pt")


@dataclass
class Row:
    """`ours` and `peers` take the Entrants and a kind of file, and give an Entrant and a list."""

    work: str
    beside: str
    ours: Callable
    peers: Callable
    # Whether the ratio is of our time to the peer's, and not of our speed.
    of_time: bool = False
    kinds: tuple = KINDS
    workloads: tuple = WORKLOADS
    # Which of the peers' times counts.
    choose: Callable = min


def stream(view="plain"):
    return lambda entrants, kind: entrants.stream(kind, view)


def our_stream(entrants, kind):
    return [entrants.stream(kind, "plain")]


def flight(entrants, _):
    return [entrants.flight("copy"), entrants.flight("keep")]


def torch_load(entrants, kind):
    return [entrants.library("torch_load", kind, "plain")]


def manifest_row(language, kind):
    beside, function = {
        "safetensors": ("`safe_open`", "safetensors_listing"),
        "pt": ("`torch.load(mmap=True)`", "torch_listing"),
    }[kind]
    return Row(
        f"Manifest to {language}, not cached",
        beside,
        lambda e, _: e.manifest(kind, language),
        lambda e, _: [e.library(function, kind, "listing")],
        kinds=(kind,),
        workloads=("tiny",),
    )


ROWS = {
    "grpc": Row("Stream to C++", "plain gRPC", stream(), lambda e, _: [e.plain_grpc()]),
    "flight": Row("Stream to C++", "Arrow Flight", stream(), flight),
    "flight-upload": Row(
        "Stream of an upload to C++",
        "Arrow Flight",
        Entrants.stream_upload,
        flight,
        workloads=("1GiB",),
    ),
    "sendfile": Row("Stream to C++", "`sendfile`", stream(), lambda e, _: [e.sendfile()]),
    "python": Row("Stream to Python", "Arrow Flight", Entrants.python_stream, flight),
    "cast": Row("Stream cast to BF16", "our stream", stream("cast"), our_stream, of_time=True),
    "transposed": Row(
        "Stream transposed", "our stream", stream("transposed"), our_stream, of_time=True
    ),
    "kernel": Row(
        "Transposition kernel",
        "`.t().contiguous()`",
        lambda e, _: e.transpose(),
        lambda e, kind: [e.library("torch_transpose", kind, "transposed")],
        kinds=("safetensors",),
    ),
    "shared-first": Row(
        "Same-host load, first",
        "`torch.load`",
        lambda e, kind: e.python_shared(kind, "first"),
        torch_load,
        kinds=("pt",),
    ),
    "shared-repeated": Row(
        "Same-host load, repeated",
        "`torch.load`",
        lambda e, kind: e.python_shared(kind, "repeated"),
        torch_load,
        kinds=("pt",),
    ),
    "burn": Row(
        "Same-host load for Burn, first",
        "`burn-store`",
        Entrants.adapted_shared,
        lambda e, _: [e.burn_store()],
        kinds=("pt",),
        # It takes minutes to read 10,000 tensors once.
        workloads=("1GiB", "10GiB"),
    ),
    "manifest-safetensors": manifest_row("C++", "safetensors"),
    "manifest-torch": manifest_row("C++", "pt"),
    "python-manifest-safetensors": manifest_row("Python", "safetensors"),
    "python-manifest-torch": manifest_row("Python", "pt"),
    "upload": Row(
        "Upload",
        "its slowest part",
        lambda e, _: e.upload(),
        lambda e, kind: [e.sha256(), *our_stream(e, kind), e.synced_write()],
        kinds=("safetensors",),
        choose=max,
    ),
}


def print_cells(*cells):
    print("| " + " | ".join(cells) + " |", flush=True)


def print_heading(*cells):
    print()
    print_cells(*cells)
    print_cells(*["---"] * len(cells))


def memory_bytes():
    return os.sysconf("SC_PAGE_SIZE") * os.sysconf("SC_PHYS_PAGES")


@cache
def time_alone(entrant, runs):
    return race([entrant], runs)[0]


def compare(row, entrants, kind, runs):
    field = [row.ours(entrants, kind), *row.peers(entrants, kind)]
    # Each may hold the model, and the page cache both its files.
    if (len(field) + 2) * entrants.workload.size < memory_bytes():
        timings = race(field, runs)
    else:
        timings = [time_alone(entrant, runs) for entrant in field]
    ours, peer = timings[0].seconds, row.choose(timing.seconds for timing in timings[1:])
    ratio = f"{ours / peer:.2f} of the time" if row.of_time else f"{peer / ours:.2f} times as fast"
    times = [f"{1000 * seconds:,.{int(seconds < 0.1)}f}" for seconds in (ours, peer)]
    file = entrants.workload.path(kind).name
    print_cells(file, row.work, row.beside, *times, ratio)


def machine():
    processor = re.search(r"model name\s*: (.*)|$", Path("/proc/cpuinfo").read_text())[1]
    memory = memory_bytes() >> 30
    return f"{os.cpu_count()} cores of {processor or platform.machine()}, {memory} GiB"


def main():
    parser = argparse.ArgumentParser(prog="scripts/bench", description=__doc__)
    parser.add_argument(
        "--data",
        type=Path,
        default=Path("build/bench-data"),
        help="where workloads are made and kept; all of them take 27 GiB, and uploads 10 more",
    )
    for flag, choices in (("rows", [*ROWS, *CHECKS]), ("workloads", WORKLOADS), ("kinds", KINDS)):
        parser.add_argument(f"--{flag}", nargs="+", choices=choices, default=choices)
    parser.add_argument("--runs", type=int, default=5, help="timed runs after one to warm up")
    options = parser.parse_args()
    folder = options.data.resolve()
    folder.mkdir(parents=True, exist_ok=True)

    print(f"{machine()}; medians of {options.runs}.")
    if rows := [ROWS[name] for name in options.rows if name in ROWS]:
        print_heading("File", "Work", "Beside", "Ours, ms", "Peer, ms", "Ratio")
        for name in options.workloads:
            entrants = Entrants(prepared(folder, name))
            # A file at a time, since the page cache may not hold two.
            for kind in options.kinds:
                entrants.workload.settle_in_page_cache(kind)
                for row in rows:
                    if name in row.workloads and kind in row.kinds:
                        compare(row, entrants, kind, options.runs)
    if checks := [CHECKS[name] for name in options.rows if name in CHECKS]:
        print_heading("Server", "Measured")
        for check in checks:
            for what, measured, unit in check(folder):
                print_cells(what, f"{measured:.0f} {unit}")


if __name__ == "__main__":
    main()
