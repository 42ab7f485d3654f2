"""The memory budget. tests/soak/peaks.py runs these loads at full size."""

import socket
import threading
from contextlib import ExitStack, suppress

import grpc
import loads
import loadstone
import numpy as np
import pytest
from drivers import fails_with
from harness import refused, wait_until
from loads import MAKING_ROOM, many_tensors, new_channel, peak_mib, serialized, start
from safetensors.numpy import save_file
from tenants import tokens_flags, using

BUDGET_MIB = 192
# The budget leaves out the program's and its libraries' own pages.
MOST_MIB = BUDGET_MIB + 48
TOO_LARGE = {"LIMIT_EXCEEDED"}


@pytest.fixture
def small_server(start_server, root):
    save_file({"w": np.arange(3)}, root / "tiny")
    return start_server(f"--memory-bytes={BUDGET_MIB}MiB", root=root)


@pytest.mark.parametrize(
    ("load", "sizes", "outcomes"),
    [
        (loads.same_fit_view, {"callers": 32, "tensors": 20_000}, {"OK"}),
        (loads.paused_exports, {"callers": 24, "tensors": 30_000}, {"OK"}),
        (loads.paused_distinct_exports, {"callers": 16, "tensors": 30_000}, {"OK", *MAKING_ROOM}),
        (loads.paused_folders, {"callers": 16, "tensors": 30_000}, {"OK", *MAKING_ROOM}),
        (loads.inlining_graphs, {}, TOO_LARGE),
        (loads.long_part_names, {"mib": 8}, TOO_LARGE),
        (loads.paused_copy_views, {"callers": 3, "copies": 14}, {"OK", *MAKING_ROOM}),
        (loads.large_indexes, {"callers": 8, "tensors": 400_000}, TOO_LARGE),
        (loads.pickle_bombs, {"callers": 3, "lists": 2_000_000}, TOO_LARGE),
        (loads.split_sequences, {"nodes": 2000}, TOO_LARGE),
        (loads.lowered_parts, {"parts": 60_000}, TOO_LARGE),
        (loads.long_custom_attribute, {"numbers": 4_000_000}, {"OK"}),
        (loads.long_statement, {"parts": 2000}, {"OK"}),
        # The first is stopped as its source is written, and the second before it is translated.
        (loads.long_statement, {"parts": 16_000}, TOO_LARGE),
        (loads.long_statement, {"parts": 60_000}, TOO_LARGE),
    ],
    ids=lambda value: getattr(value, "__name__", ""),
)
def test_a_heavy_load_stays_within_the_budget(small_server, root, load, sizes, outcomes):
    found = load(small_server, root, **sizes)
    assert found.keys() <= outcomes
    assert ("OK" in found) == ("OK" in outcomes)
    assert peak_mib(small_server) < MOST_MIB
    assert small_server.read("tiny")["w"].array.tolist() == [0, 1, 2]


def relay(source, destination, most_bytes):
    with suppress(OSError):
        while most_bytes > 0 and (data := source.recv(min(most_bytes, 1 << 20))):
            destination.sendall(data)
            most_bytes -= len(data)


def test_half_received_requests_give_up_when_they_fill_the_budget(small_server):
    request = serialized("UploadFile", data=bytes(48 << 20))
    host, port = small_server.address.split(":")
    calls = []
    with ExitStack() as stack:
        # Each call's connection carries 40 MiB of its request, and then no more.
        entrance = stack.enter_context(socket.create_server(("127.0.0.1", 0)))
        for _ in range(5):
            address = f"127.0.0.1:{entrance.getsockname()[1]}"
            channel = grpc.insecure_channel(address, [("grpc.use_local_subchannel_pool", 1)])
            calls.append(start(small_server, stack.enter_context(channel), "UploadFile", request))
            client = stack.enter_context(entrance.accept()[0])
            server = stack.enter_context(socket.create_connection((host, int(port))))
            for ends in (client, server, 40 << 20), (server, client, 1 << 30):
                threading.Thread(target=relay, args=ends, daemon=True).start()
        wait_until(lambda: small_server.events("call"))
        ended = small_server.events("call")[0]
    assert ended["reason"] == "OVERLOADED"
    assert "arriving requests" in ended["error"]
    assert small_server.read("tiny")["w"].array.tolist() == [0, 1, 2]


def test_what_could_never_fit_is_told_the_limit(small_server, root):
    # Three quarters, less the bands, the program and the adapters' factors.
    largest = (BUDGET_MIB * 3 // 4 - BUDGET_MIB // 8 - 32 - BUDGET_MIB // 64) << 20
    with refused("LIMIT_EXCEEDED", "memory-bytes", f"over the {largest} "):
        small_server.manifest(many_tensors(root, 4), loads.doubling_view(18, "a"))


@pytest.mark.parametrize("sides", ["slices", "joins", "names"])
def test_what_a_diff_finds_is_held_to_the_limit(small_server, root, sides):
    # Each row is 512 slices that are the other model's bits.
    rows = {f"{i}{'.' * 500}": np.arange(512, dtype="u1") % 2 for i in range(100)}
    bits = {"zero": np.zeros(1, "u1"), "one": np.ones(1, "u1")}
    # Each copy's origin repeats the long name.
    named, copies = {"n" * 4000: bits["one"]}, {f"t{i}": np.ones(1, "u1") for i in range(8000)}
    a, b = {"slices": (rows, bits), "joins": (bits, rows), "names": (named, copies)}[sides]
    save_file(a, root / "a")
    save_file(b, root / "b")
    with loadstone.connect(small_server.address) as client:
        with fails_with("LIMIT_EXCEEDED", "memory-bytes"):
            client.diff("a", "b")
        assert client.diff("b", "b").agree
    assert peak_mib(small_server) < MOST_MIB


def test_callers_share_a_view_that_the_cache_does_not_keep(start_server, root):
    server = start_server("--cache-files=0", root=root)
    request = serialized("ReadTensors", model=many_tensors(root, 4, size=8 << 20))
    with new_channel(server) as channel:
        streams = []
        for _ in range(3):
            streams.append(start(server, channel, "ReadTensors", request))
            next(streams[-1])
        # One for the file, and one for the view.
        assert server.metrics()["loadstone_cache_misses_total"] == 2
    wait_until(lambda: server.metrics()["loadstone_memory_charged_bytes"] == 0)


def test_a_view_larger_than_the_cache_is_made_once_for_all_pages(start_server, root):
    server = start_server("--cache-bytes=10KiB", root=root)
    pages = server.pages("GetManifest", model=many_tensors(root, 500), page_size=50)
    assert sum(len(page.tensors) for page in pages) == 500
    assert server.metrics()["loadstone_cache_misses_total"] == 2


def test_a_shared_view_keeps_each_callers_other_fields(server, root):
    names = loads.tensor_names(2000)
    view = {"steps": [{"fit": {"targets": [{"name": n, "shape": [256]} for n in names]}}]}
    model = many_tensors(root, 2000)
    for name in names[:2]:
        assert list(server.read(model, view, tensors=[{"name": name}])) == [name]
    request = serialized("GetManifest", model=model, view=view)
    unknown_step = b"\x12\x05\x12\x03\xf8\x07\x01"
    with refused("INVALID_REQUEST", "field 127"):
        next(start(server, server.channel, "GetManifest", request + unknown_step))


@pytest.mark.parametrize("compression", [grpc.Compression.Gzip, grpc.Compression.Deflate])
def test_a_compressed_request_is_inflated_only_up_to_the_limit(start_server, root, compression):
    server = start_server("--max-request-bytes=2MiB", root=root)
    server.channel = grpc.insecure_channel(server.address, compression=compression)
    model = many_tensors(root, 3, size=1 << 20)
    assert server.read(server.upload((root / model).read_bytes())) == server.read(model)
    with refused("LIMIT_EXCEEDED", "max-request-bytes"):
        next(
            start(
                server, server.channel, "UploadFile", serialized("UploadFile", data=bytes(8 << 20))
            )
        )


def test_a_team_gets_memory_that_another_hoards(start_server, root, tmp_path):
    (root / "team-a").mkdir()
    (root / "team-b").mkdir()
    server = start_server(f"--memory-bytes={BUDGET_MIB}MiB", *tokens_flags(tmp_path), root=root)
    first, second = using(server, "a"), using(server, "b")
    hoarded = "team-a/" + many_tensors(root / "team-a", 1, size=64 << 20)
    wanted = "team-b/" + many_tensors(root / "team-b", 20_000)
    with new_channel(server) as channel:
        # Each stream holds 3 MiB, and together they fill the budget.
        request = serialized("ReadTensors", model=hoarded)
        streams = []
        for _ in range(44):
            # Read at once, since a stream that stalls may have to make way for the next.
            streams.append(start(first, channel, "ReadTensors", request))
            next(streams[-1])
        assert second.manifest(wanted).tensor_count == 20_000
        ended = [event for event in server.events("call") if event["caller"] == "team-a"]
    assert 0 < len(ended) < len(streams)
    assert all("memory-bytes" in event["error"] for event in ended)


def test_shared_memory_counts_against_the_budget(start_server, root, tmp_path_factory):
    socket = tmp_path_factory.mktemp("s") / "s"
    server = start_server("--memory-bytes=128MiB", "--share-socket", socket, root=root)
    with refused("SHARING_UNAVAILABLE", "memory-bytes"):
        server.call("ShareTensors", model=many_tensors(root, 1, size=64 << 20))
