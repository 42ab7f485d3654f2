"""The comparisons, in the tables that docs/performance.md has."""

from collections.abc import Callable
from dataclasses import dataclass

from entrants import Entrants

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
    # The least that the peer's time divided by ours should be.
    target: float | None = None
    kinds: tuple = KINDS
    workloads: tuple = LARGE
    # Which of the peers' times counts.
    choose: Callable = min
    # The field of Timing that is compared.
    measure: str = "seconds"


def stream(view="plain", route="http"):
    return lambda entrants, kind: entrants.stream(kind, view, route)


def python_stream(function, route):
    return lambda entrants, kind: entrants.python_stream(kind, function, route)


def python_shared(which):
    return lambda entrants, kind: entrants.python_shared(kind, which)


def bare_loop(entrants, _):
    return [entrants.bare_loop(connections) for connections in "24"]


def flight(entrants, _):
    return [entrants.flight("copy"), entrants.flight("keep")]


def library(function, kind="safetensors", digest="plain"):
    return lambda entrants, _: [entrants.library(function, kind, digest)]


def nginx_row(scheme):
    return Row(
        f"Virtual file over {scheme.upper()}",
        "nginx",
        lambda e, kind: e.download(kind, scheme, "loadstone"),
        lambda e, _: [e.download("safetensors", scheme, "nginx")],
        0.9,
    )


def released_row(work, view, target):
    def released(entrants, kind):
        return [entrants.stream(kind, view, "released")]

    return Row(work, "gRPC of 045adb9", stream(view), released, target)


def mapped_row(which):
    return Row(
        f"Same host, {which}",
        "mapped safetensors",
        python_shared(which),
        library("safetensors_map"),
    )


def torch_row(which):
    peers = library("torch_load", "pt")
    return Row(f"Same host, {which}", "`torch.load`", python_shared(which), peers, kinds=("pt",))


def manifest_row(language):
    functions = {"safetensors": "safetensors_listing", "pt": "torch_listing"}
    return Row(
        f"Uncached manifest to {language}",
        "`safe_open`; `torch.load(mmap=True)`",
        lambda e, kind: e.manifest(kind, language),
        lambda e, kind: [e.library(functions[kind], kind, "listing")],
        workloads=("tiny",),
    )


IMMUTABLE = stream(route="immutable")
NEW_ARRAYS = python_stream("stream", "http")
TABLES = {
    "bulk": {
        "immutable": Row("C++, immutable root", "bare loop", IMMUTABLE, bare_loop, 0.85),
        "immutable-flight": Row("C++, immutable root", "Flight", IMMUTABLE, flight, 1.8),
        "immutable-cpu": Row(
            "Its server's CPU",
            "bare loop's sender",
            IMMUTABLE,
            bare_loop,
            1 / 1.3,
            measure="server_cpu_seconds",
        ),
        "ordinary": Row("C++, ordinary root", "bare loop", stream(), bare_loop, 0.7),
        "ordinary-flight": Row("C++, ordinary root", "Flight", stream(), flight, 1.5),
        "python-into": Row(
            "Python `into=`, immutable root",
            "bare loop",
            python_stream("stream_into", "immutable"),
            bare_loop,
            0.8,
        ),
        "python": Row(
            "Python, new arrays",
            "Flight keeping batches",
            NEW_ARRAYS,
            lambda e, _: [e.flight("keep")],
            1.5,
        ),
        "nginx": nginx_row("http"),
        "nginx-tls": nginx_row("https"),
        "cast": released_row("Cast to BF16", "cast", 1.3),
        "transposed": released_row("Transposed", "transposed", 1.15),
        "upload": Row(
            "Upload",
            "its slowest part",
            lambda e, _: e.upload(),
            lambda e, kind: [e.sha256(), e.stream(kind, "plain", "grpc"), e.synced_write()],
            0.7,
            kinds=("safetensors",),
            choose=max,
        ),
        "mapped-first": mapped_row("first"),
        "mapped-repeated": mapped_row("repeated"),
    },
    "tiny": {
        "python-tiny": Row(
            "Python, new arrays",
            "`safetensors.numpy.load_file`",
            NEW_ARRAYS,
            library("safetensors_load"),
            1,
            workloads=("tiny",),
        ),
        "immutable-tiny": Row(
            "C++, immutable root", "bare loop", IMMUTABLE, bare_loop, workloads=("tiny",)
        ),
        "manifest": manifest_row("C++"),
        "python-manifest": manifest_row("Python"),
    },
    "other": {
        "stored": Row(
            "C++, an upload", "bare loop", Entrants.stream_upload, bare_loop, workloads=("1GiB",)
        ),
        "grpc": Row(
            "C++ over gRPC", "plain gRPC", stream(route="grpc"), lambda e, _: [e.plain_grpc()]
        ),
        "kernel": Row(
            "Transposition kernel",
            "`.t().contiguous()`",
            lambda e, _: e.transpose(),
            library("torch_transpose", digest="transposed"),
            kinds=("safetensors",),
        ),
        "torch-first": torch_row("first"),
        "torch-repeated": torch_row("repeated"),
        "burn": Row(
            "Same host for Burn, first",
            "`burn-store`",
            Entrants.adapted_shared,
            lambda e, kind: [e.burn_store(kind)],
            kinds=("pt",),
        ),
    },
}
ROWS = {name: row for table in TABLES.values() for name, row in table.items()}
# The rows that need the server of 045adb9.
NEED_RELEASED = ("cast", "transposed")
