"""Reading ahead into the disk cache, sending from it, and listing, evicting and pinning it."""

import hashlib
import json
import threading
import time
import zipfile
from concurrent.futures import ThreadPoolExecutor
from http.client import IncompleteRead

import loadstone
import pytest
from drivers import both_clients, fails_with, run_cli
from handmade_files import Storage, tensor, torch_zip
from harness import message, refused, wait_until
from http_port import HTTP, connect, fetch
from saved_checkpoints import CHECKPOINTS, EXPECTED, files_in, summary
from stand_ins import Aws, Hub, HubStorage, Reply, loopback_environment
from tenants import tokens_flags, using
from weights import as_file, as_shards, assert_same, bytes_of, make_weights

MIB = 1 << 20
FILE = "model.safetensors"
PATH = "/loadstone/v1/tensors"
WEIGHTS = make_weights(count=8, kib=2048)
SMALL = make_weights(kib=256)
MODEL = "s3://public/m"


@pytest.fixture
def aws():
    with Aws() as aws:
        aws.objects["/public/m"] = as_file(WEIGHTS)
        yield aws


@pytest.fixture
def hub():
    with HubStorage() as storage, Hub(storage) as hub:
        hub.commit("org/a", {FILE: as_file(SMALL), "config.json": b"{}"})
        hub.commit("org/large", {FILE: as_file(WEIGHTS)})
        yield hub


@pytest.fixture
def start(start_server, aws, hub):
    environment = {**loopback_environment(aws.url), "HF_ENDPOINT": hub.url}
    return lambda *flags, **options: start_server(
        *HTTP, "--allow", "s3://", "--allow", "hf://", *flags, env=environment, **options
    )


def bytes_request(server, model, view=None):
    fingerprint = server.manifest(model, view).fingerprint
    request = message("TensorBytesRequest", model=model, view=view, fingerprint=fingerprint)
    return request.SerializeToString()


def over_http(server, model, view=None):
    return fetch(server, PATH, "POST", bytes_request(server, model, view)).body


def cached(server, **fields):
    return [model for page in server.pages("ListCachedModels", **fields) for model in page.models]


def pin(server, model):
    *_, last = server.call("PinModel", model=model)
    assert last.done_bytes == last.total_bytes
    return last.models


def etag_of(aws):
    return hashlib.md5(aws.objects["/public/m"]).hexdigest()


def segments(server):
    return sorted((server.store / "cache/blocks").iterdir())


def as_torch(weights, **options):
    tensors = {
        name: tensor(array.shape, (256, 1), 0, Storage(name, array.size, "Int"))
        for name, array in weights.items()
    }
    return torch_zip(tensors, {name: array.tobytes() for name, array in weights.items()}, **options)


@pytest.mark.parametrize("route", ["grpc", "http", "export", "prefetch"])
@pytest.mark.parametrize("kind", ["shards", "torch"])
def test_later_tensors_are_asked_for_before_the_first_has_come(start, hub, route, kind):
    files = as_shards(WEIGHTS) if kind == "shards" else {"model.pt": as_torch(WEIGHTS)}
    model = f"hf://org/m@{hub.commit('org/m', files)}"
    server = start()
    request = bytes_request(server, model)
    read = {
        "grpc": lambda: b"".join(each.data for each in server.read(model).values()),
        "http": lambda: fetch(server, PATH, "POST", request).body,
        "export": lambda: server.files(
            "ExportModel", model=model, format="EXPORT_FORMAT_SAFETENSORS"
        ),
        "prefetch": lambda: list(server.call("PrefetchModel", model=model)),
    }[route]
    asked, gate, take = [], threading.Event(), hub.storage.take
    hub.storage.take = lambda request: (asked.append(request), gate.wait(), take(request))[-1]
    with ThreadPoolExecutor() as pool:
        result = pool.submit(read)
        try:
            wait_until(lambda: len(asked) >= 8, seconds=20)
        finally:
            gate.set()
    got = result.result()
    assert route not in ("grpc", "http") or got == bytes_of(WEIGHTS)
    assert hub.storage.sent_bytes <= sum(map(len, files.values()))


@pytest.mark.parametrize("cache_bytes", [0, 3 * MIB, 1 << 30])
def test_a_stream_fetches_each_byte_once_whatever_the_cache_holds(start, aws, cache_bytes):
    server = start("--disk-cache-bytes", cache_bytes)
    assert over_http(server, MODEL) == bytes_of(WEIGHTS)
    # The header's block may be fetched for the manifest, and again for the first tensor.
    assert aws.sent_bytes <= len(as_file(WEIGHTS)) + 4 * 65536
    assert sum("range" in request.headers for request in aws.requests) < 30
    assert sum(path.stat().st_size for path in segments(server)) <= cache_bytes


@pytest.mark.parametrize("route", ["grpc", "http"])
def test_a_stream_does_not_wait_behind_one_whose_source_is_stalled(start, hub, route):
    # With so little memory, 14 requests may be reading ahead.
    server = start("--memory-bytes", 256 * MIB)
    server.manifest("hf://org/large")
    read = {
        "grpc": lambda: b"".join(each.data for each in server.read(MODEL).values()),
        "http": lambda: over_http(server, MODEL),
    }[route]
    asked, gate, take = [], threading.Event(), hub.storage.take
    hub.storage.take = lambda request: (asked.append(request), gate.wait(), take(request))[-1]
    with ThreadPoolExecutor() as pool:
        stalled = pool.submit(server.read, "hf://org/large")
        try:
            wait_until(lambda: len(asked) >= 14, seconds=20)
            assert pool.submit(read).result(timeout=20) == bytes_of(WEIGHTS)
        finally:
            gate.set()
    assert_same(stalled.result(), WEIGHTS)


def test_clients_that_start_together_read_the_bucket_once(start, aws):
    server = start()
    with ThreadPoolExecutor(8) as pool:
        for tensors in pool.map(lambda _: loadstone.connect(server.address).load(MODEL), range(8)):
            assert_same(tensors, WEIGHTS)
    assert aws.sent_bytes == len(as_file(WEIGHTS))


def test_the_piece_after_adjacent_ones_is_fetched_on_a_guess(start, hub):
    hub.commit("org/m", {FILE: as_file(make_weights(count=6, kib=16 << 10))})
    server, model = start(), "hf://org/m"
    fingerprint = server.manifest(model).fingerprint
    for offset in (32 * MIB, 0):
        assert hub.storage.sent_bytes < 33 * MIB
        ranges = [{"offset": offset, "length": 32 * MIB}]
        request = message("TensorBytesRequest", model=model, fingerprint=fingerprint, ranges=ranges)
        assert len(fetch(server, PATH, "POST", request.SerializeToString()).body) == 32 * MIB
    wait_until(lambda: hub.storage.sent_bytes >= 80 * MIB)
    assert hub.storage.sent_bytes < 81 * MIB


def test_a_rank_fetches_only_its_rows(start, aws):
    view = loadstone.View().shard("", axis=0, index=1, count=4)
    tensors = loadstone.connect(start().address).load(MODEL, view)
    assert_same(tensors, {name: array[512:1024] for name, array in WEIGHTS.items()})
    assert aws.sent_bytes <= len(bytes_of(WEIGHTS)) / 4 + (len(WEIGHTS) + 1) * 65536


def test_a_prefetch_converts_nothing_and_leaves_nothing_to_fetch(start, aws):
    server = start()
    client = loadstone.connect(server.address)
    view = loadstone.View().select("w[12]").transpose("w1").slice("w2", axis=0, start=1024)
    # No value fits, so a fill would fail at once.
    client.prefetch(MODEL, view.cast("u8", any_kind=True))
    fetched = aws.sent_bytes
    assert fetched <= 3 * MIB + 3 * 65536
    assert_same(client.load(MODEL, view), {"w1": WEIGHTS["w1"].T, "w2": WEIGHTS["w2"][1024:]})
    assert aws.sent_bytes == fetched


def test_a_prefetch_takes_a_deflated_entry_whole(start, aws):
    aws.objects["/public/z"] = as_torch(SMALL, compression=zipfile.ZIP_DEFLATED)
    server = start()
    list(server.call("PrefetchModel", model="s3://public/z"))
    fetched = aws.sent_bytes
    assert over_http(server, "s3://public/z") == bytes_of(SMALL)
    assert aws.sent_bytes == fetched


def test_a_prefetch_takes_a_deflated_entry_once_though_the_cache_cannot_hold_it(start, aws):
    weights = make_weights(count=1, kib=9 << 10)
    aws.objects["/public/z"] = as_torch(weights, compression=zipfile.ZIP_DEFLATED)
    list(start("--disk-cache-bytes", MIB).call("PrefetchModel", model="s3://public/z"))
    assert aws.sent_bytes < len(aws.objects["/public/z"]) + MIB


def test_a_prefetch_of_a_distributed_checkpoint_leaves_nothing_to_fetch(start, hub):
    hub.commit("org/d", files_in(CHECKPOINTS / "distributed"))
    server = start()
    list(server.call("PrefetchModel", model="hf://org/d"))
    fetched = hub.storage.sent_bytes
    assert summary(server, "hf://org/d") == EXPECTED["distributed"]
    assert hub.storage.sent_bytes == fetched


@pytest.mark.parametrize("restarted", [False, True])
def test_damage_is_never_sent(start, restarted):
    server = start()
    assert over_http(server, MODEL) == bytes_of(WEIGHTS)
    if restarted:
        server.kill()
    # File times tick every few milliseconds.
    time.sleep(0.05)
    for path in segments(server):
        with path.open("r+b") as file:
            file.seek(path.stat().st_size // 2)
            file.write(b"damage")
    if restarted:
        server.start()
    assert over_http(server, MODEL) == bytes_of(WEIGHTS)


def test_a_send_outlasts_the_eviction_of_its_blocks(start, aws):
    aws.objects["/public/other"] = as_file(make_weights(1, count=8, kib=2048))
    server = start("--disk-cache-bytes", 20 * MIB)
    over_http(server, MODEL)
    body = bytes_request(server, MODEL)
    with connect(server) as peer, peer.makefile("rb") as answer:
        head = f"POST {PATH} HTTP/1.1\r\nConnection: close\r\nContent-Length: {len(body)}\r\n\r\n"
        peer.sendall(head.encode() + body)
        received = answer.read(MIB)
        server.call("EvictCachedModel", model=MODEL)
        over_http(server, "s3://public/other")
        received += answer.read()
    assert received.partition(b"\r\n\r\n")[2] == bytes_of(WEIGHTS)


def test_a_piece_of_a_load_never_gets_another_version(start, aws):
    server = start()
    old = bytes_request(server, MODEL)
    aws.objects["/public/m"] = as_file(SMALL)
    # Within two seconds of the manifest the bucket is not asked first, and the answer breaks off.
    try:
        assert fetch(server, PATH, "POST", old).error[1] == "MODEL_CHANGED"
    except IncompleteRead as cut:
        assert bytes_of(WEIGHTS).startswith(cut.partial)
    assert over_http(server, MODEL) == bytes_of(SMALL)


def test_the_list_has_each_version_with_what_is_held(start, aws, hub):
    server, began = start(), int(time.time())
    older = hub.commit("org/a", {FILE: as_file(SMALL)})
    server.manifest("hf://org/a")
    newer = hub.commit("org/a", as_shards(SMALL))
    server.read("hf://models/org/a")
    server.read(MODEL, tensors=[{"name": "w7"}])
    shard_bytes = sum(map(len, as_shards(SMALL).values()))
    etag = etag_of(aws)
    wanted = {
        ("hf://org/a", older): (65536, len(as_file(SMALL)), 1),
        ("hf://org/a", newer): (shard_bytes, shard_bytes, 5),
        (MODEL, etag): (aws.sent_bytes, len(as_file(WEIGHTS)), 1),
    }
    for _ in ("before", "after a restart"):
        models = cached(server, page_size=1)
        assert [(each.model, each.version) for each in models] == sorted(wanted)
        for each in models:
            sizes = (each.cached_bytes, each.total_bytes, each.file_count)
            assert sizes == wanted[each.model, each.version]
            assert began - 1 <= each.last_use_time_unix_seconds <= time.time()
        server.kill()
        server.start()
    assert [each.model for each in cached(server, prefix="s3://")] == [MODEL]
    assert server.call("EvictCachedModel", model=f"hf://org/a@{older}").freed_bytes == 65536
    assert [each.version for each in cached(server, prefix="hf://models/org/")] == [newer]


def test_a_replaced_object_is_another_version(start, aws):
    server = start()
    server.read(MODEL)
    old = etag_of(aws)
    aws.objects["/public/m"] = as_file(SMALL)
    server.read(MODEL)
    assert {each.version for each in cached(server)} == {old, etag_of(aws)}
    freed = server.call("EvictCachedModel", model=MODEL, version=old).freed_bytes
    assert freed == len(as_file(WEIGHTS))
    with refused("MODEL_NOT_FOUND", old):
        server.call("EvictCachedModel", model=MODEL, version=old)
    server.call("EvictCachedModel", model=MODEL)
    assert cached(server) == segments(server) == []
    assert_same(server.read(MODEL), SMALL)


def test_a_pinned_model_outlasts_other_models_a_restart_and_an_outage(start, hub):
    server = start("--disk-cache-bytes", 4 * MIB)
    (pinned,) = pin(server, "hf://org/a")
    assert pinned.pinned and pinned.cached_bytes == pinned.total_bytes == len(as_file(SMALL)) + 2
    for _ in ("before", "after a restart"):
        assert_same(server.read("hf://org/large"), WEIGHTS)
        server.kill()
        server.start()
    assert server.metrics()["loadstone_disk_cache_pinned_bytes"] > pinned.total_bytes
    hub.storage.requests.clear()
    hub.faults = [lambda reply: Reply(503, {"Retry-After": 3600})] * 2
    assert_same(server.read("hf://org/a"), SMALL)
    assert server.cli("files", f"hf://org/a@{pinned.version}", "config.json").stdout == "{}"
    assert not hub.storage.requests
    hub.faults = []

    with refused("MODEL_PINNED", pinned.version):
        server.call("EvictCachedModel", model="hf://org/a")
    server.call("UnpinModel", model="hf://org/a")
    server.kill()
    server.start()
    server.read("hf://org/large")
    assert [each.model for each in cached(server)] == ["hf://org/large"]


def test_pins_cannot_take_the_whole_cache_in_silence(start, aws, tmp_path):
    flags = ["--cache-dir", tmp_path, "--disk-cache-bytes"]
    server = start(*flags, 18 * MIB)
    pin(server, MODEL)
    with refused("CACHE_FULL", "disk-cache-bytes", "unpin"):
        pin(server, "hf://org/a")
    assert [each.model for each in cached(server) if each.pinned] == [MODEL]
    server.kill()
    smaller, fetched = start(*flags, 8 * MIB), aws.sent_bytes
    assert smaller.events("disk_cache_pinned_full")
    assert_same(smaller.read("hf://org/a"), SMALL)
    assert_same(smaller.read(MODEL), WEIGHTS)
    assert aws.sent_bytes == fetched


def test_evicting_another_name_spares_pinned_files(start):
    server = start()
    server.read(f"hf://org/a/{FILE}")
    pin(server, "hf://org/a")
    assert server.call("EvictCachedModel", model=f"hf://org/a/{FILE}").freed_bytes == 0
    (left,) = cached(server)
    assert (left.model, left.cached_bytes) == ("hf://org/a", left.total_bytes)


def test_a_published_name_pins_its_model_and_a_local_one_is_refused(start):
    server = start()
    server.cli("publish", "acme/best", "hf://org/a")
    assert [each.model for each in pin(server, "acme/best")] == ["hf://org/a"]
    with refused("INVALID_REQUEST", "only hf:// and s3://"):
        pin(server, server.upload(as_file(SMALL)))
    with refused("INVALID_REQUEST", "commit"):
        server.call("UnpinModel", model="hf://org/a@main")


def test_a_limited_token_sees_and_changes_nothing(start, tmp_path):
    server = start(*tokens_flags(tmp_path))
    pin(using(server, "admin"), "hf://org/a")
    tenant = using(server, "a")
    for call in (
        lambda: cached(tenant),
        lambda: pin(tenant, "hf://org/a"),
        lambda: tenant.call("UnpinModel", model="hf://org/a"),
        lambda: tenant.call("EvictCachedModel", model="hf://org/a"),
    ):
        with refused("LIMITED_TOKEN"):
            call()
    assert [each.pinned for each in cached(using(server, "admin"))] == [True]


@both_clients
def test_clients_reach_the_cache_at_every_address(connect, start):
    servers = [start(), start()]
    client = connect(",".join(server.address for server in servers))
    client.pin("hf://org/a")
    assert [[each.pinned for each in cached(server)] for server in servers] == [[True], [True]]
    with fails_with("MODEL_PINNED"):
        client.evict("hf://org/a")
    client.unpin("hf://org/a")
    client.evict("hf://org/a")
    servers[1].read(MODEL)
    client.evict(MODEL)
    assert [cached(server) for server in servers] == [[], []]
    with fails_with("MODEL_NOT_FOUND"):
        client.evict(MODEL)


def test_clients_list_the_cache_at_every_address(start):
    empty, warm = start(), start()
    warm.read("hf://org/a")
    addresses = f"{empty.address},{warm.address}"
    wanted = {empty.address: [], warm.address: ["hf://org/a"]}
    caches = loadstone.connect(addresses).cached_models()
    assert {at: [each.model for each in cache.models] for at, cache in caches.items()} == wanted
    listed = json.loads(run_cli("--server", addresses, "cache", "--json").stdout)
    assert {at["address"]: [m["model"] for m in at["cache"]["models"]] for at in listed} == wanted
    assert "hf://org/a" in warm.cli("cache").stdout
    assert run_cli("cache", "--local").returncode != 0


def test_a_huge_listing_is_charged_to_the_memory_budget(start, hub):
    server = start("--memory-bytes", 256 * MIB)
    listing = {"sha": "c" * 40, "siblings": [{"rfilename": "x" * 1000}] * 30_000}
    hub.faults = [lambda reply: Reply(body=json.dumps(listing).encode())]
    with refused("LIMIT_EXCEEDED", "memory-bytes"):
        server.manifest("hf://org/a")
    assert_same(server.read("hf://org/a"), SMALL)
