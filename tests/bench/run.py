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
LARGE = WORKLOADS[:2]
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
    # The field of Timing that is compared.
    measure: str = "seconds"


def stream(view="plain", route="http"):
    return lambda entrants, kind: entrants.stream(kind, view, route)


def python_stream(function, route):
    return lambda entrants, kind: entrants.python_stream(kind, function, route)


def grpc_stream(view):
    return lambda entrants, kind: [entrants.stream(kind, view, "grpc")]


def bare_loop(entrants, _):
    return [entrants.bare_loop(connections) for connections in "24"]


def library(function):
    return lambda entrants, _: [entrants.library(function, "safetensors", "plain")]


def nginx_row(scheme):
    return Row(
        f"Virtual safetensors file over {scheme.upper()}",
        "nginx",
        lambda e, kind: e.download(kind, scheme, "loadstone"),
        lambda e, kind: [e.download(kind, scheme, "nginx")],
        workloads=LARGE,
    )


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
    "immutable": Row("C++, immutable root", "the bare loop", stream(route="immutable"), bare_loop),
    "immutable-flight": Row(
        "C++, immutable root", "Arrow Flight", stream(route="immutable"), flight, workloads=LARGE
    ),
    "immutable-cpu": Row(
        "The server's CPU, immutable root",
        "the bare loop's sender",
        stream(route="immutable"),
        bare_loop,
        of_time=True,
        workloads=LARGE,
        measure="server_cpu_seconds",
    ),
    "stored": Row(
        "C++, an upload", "the bare loop", Entrants.stream_upload, bare_loop, workloads=("1GiB",)
    ),
    "ordinary": Row("C++, ordinary root", "the bare loop", stream(), bare_loop, workloads=LARGE),
    "ordinary-flight": Row("C++, ordinary root", "Arrow Flight", stream(), flight, workloads=LARGE),
    "grpc": Row("C++ over gRPC", "plain gRPC", stream(route="grpc"), lambda e, _: [e.plain_grpc()]),
    "python-into": Row(
        "Python with `into=`, immutable root",
        "the bare loop",
        python_stream("stream_into", "immutable"),
        bare_loop,
        workloads=LARGE,
    ),
    "python": Row(
        "Python into new arrays",
        "Flight keeping its batches",
        python_stream("stream", "http"),
        lambda e, _: [e.flight("keep")],
        workloads=LARGE,
    ),
    "python-tiny": Row(
        "Python into new arrays",
        "`safetensors.numpy.load_file`",
        python_stream("stream", "http"),
        library("safetensors_load"),
        workloads=("tiny",),
    ),
    "nginx": nginx_row("http"),
    "nginx-tls": nginx_row("https"),
    "cast": Row("Cast to BF16", "the same over gRPC", stream("cast"), grpc_stream("cast")),
    "transposed": Row(
        "Transposed", "the same over gRPC", stream("transposed"), grpc_stream("transposed")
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
    "shared-mapped": Row(
        "Same-host load, repeated",
        "safetensors mapping the file",
        lambda e, kind: e.python_shared(kind, "repeated"),
        library("safetensors_map"),
        kinds=("safetensors",),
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
        lambda e, kind: [e.sha256(), *grpc_stream("plain")(e, kind), e.synced_write()],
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
    ours, *peers = (getattr(timing, row.measure) for timing in timings)
    peer = row.choose(peers)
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
