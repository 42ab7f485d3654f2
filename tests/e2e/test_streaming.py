"""ReadTensors and GetManifest as the API's comments describe them."""

import json
import os
import time
from concurrent.futures import ThreadPoolExecutor

import grpc
import numpy as np
import pytest
from handmade_files import Storage, tensor, torch_zip
from harness import message, reason_of, refused, wait_until
from safetensors.numpy import save_file
from weights import assert_same

MIB = 1 << 20


def crc32c(data):
    crc = 0xFFFFFFFF
    for byte in data:
        crc ^= byte
        for _ in range(8):
            crc = (crc >> 1) ^ (0x82F63B78 * (crc & 1))
    return crc ^ 0xFFFFFFFF


@pytest.fixture
def arrays(root):
    random = np.random.default_rng(0)
    shapes = {"big": (700, 900), "empty": (0, 3), "scalar": (), "w.2": (5, 7), "w.10": (5000,)}
    arrays = {name: random.standard_normal(shape, np.float32) for name, shape in shapes.items()}
    save_file(arrays, root / "m")
    return arrays


@pytest.mark.parametrize(
    "limit", [0, pytest.param(200, marks=pytest.mark.large), 4096, 70_000, 1 << 31]
)
@pytest.mark.parametrize("uploaded", [False, True])
def test_messages_keep_to_their_limit(server, root, arrays, limit, uploaded):
    model = server.upload((root / "m").read_bytes()) if uploaded else "m"
    responses = list(server.call("ReadTensors", model=model, max_message_bytes=limit))
    assert max(r.ByteSize() for r in responses) <= min(limit or MIB + 4096, 4 * MIB)
    assert [bool(r.fingerprint) for r in responses] == [True] + [False] * (len(responses) - 1)
    data = {}
    for chunk in (chunk for response in responses for chunk in response.chunks):
        assert chunk.HasField("info") == (chunk.name not in data)
        assert chunk.offset == len(data.setdefault(chunk.name, bytearray()))
        data[chunk.name] += chunk.data
    assert list(data) == ["big", "empty", "scalar", "w.2", "w.10"]
    assert data == {name: array.tobytes() for name, array in arrays.items()}


def test_a_limit_too_small_for_a_name_still_makes_progress(server, arrays):
    read = server.read("m", tensors=[{"name": "w.2"}], max_message_bytes=1)
    assert read["w.2"].data == arrays["w.2"].tobytes()


def test_small_tensors_share_a_message(server, root):
    save_file({f"t{i}": np.full(4, i, np.int32) for i in range(3000)}, root / "m")
    (response,) = server.call("ReadTensors", model="m")
    assert [c.data for c in response.chunks] == [np.full(4, i, "i4").tobytes() for i in range(3000)]


@pytest.mark.parametrize("uploaded", [False, True])
def test_checksums(server, root, arrays, uploaded):
    model = server.upload((root / "m").read_bytes()) if uploaded else "m"
    tensors = [{"name": name} for name in ("empty", "w.2", "w.10")]
    (response,) = server.call("ReadTensors", model=model, tensors=tensors, checksums=True)
    assert [c.crc32c for c in response.chunks] == [
        crc32c(arrays[t["name"]].tobytes()) for t in tensors
    ]
    assert all(chunk.HasField("crc32c") for chunk in response.chunks)


def spans(server, **fields):
    responses = server.call("ReadTensors", model="m", **fields)
    return [(c.name, c.offset, len(c.data)) for r in responses for c in r.chunks]


def test_ranges_come_in_request_order_and_resume(server, arrays):
    tensors = [
        {"name": "w.10", "offset": 100, "length": 50},
        {"name": "w.2", "offset": 130},
        {"name": "w.10", "length": 10},
    ]
    whole = [("w.10", 100, 50), ("w.2", 130, 10), ("w.10", 0, 10)]
    assert spans(server, tensors=tensors) == whole
    for name, offset, rest in [
        ("w.10", 120, [("w.10", 120, 30), *whole[1:]]),
        ("w.2", 0, whole[1:]),
        ("w.2", 140, [("w.2", 140, 0), whole[2]]),
        ("w.10", 4, [("w.10", 4, 6)]),
    ]:
        assert spans(server, tensors=tensors, resume_from={"name": name, "offset": offset}) == rest


@pytest.mark.parametrize(
    ("fields", "reason"),
    [
        ({"tensors": [{"name": "w.3"}]}, "TENSOR_NOT_FOUND"),
        ({"tensors": [{"name": "w.2", "offset": 141}]}, "RANGE_OUT_OF_BOUNDS"),
        ({"tensors": [{"name": "w.2", "offset": 1, "length": 2**64 - 1}]}, "RANGE_OUT_OF_BOUNDS"),
        ({"resume_from": {"name": "w.2", "offset": 141}}, "RANGE_OUT_OF_BOUNDS"),
        ({"fingerprint": "other"}, "MODEL_CHANGED"),
    ],
)
def test_a_faulty_request_sends_nothing(server, arrays, fields, reason):
    with refused(reason):
        next(server.call("ReadTensors", model="m", **fields))


def test_an_alias_is_skipped_only_beside_its_whole_original(server, arrays):
    view = {"steps": [{"copy": {"pattern": r"^w\.2$", "replacement": "x"}}]}
    assert spans(server, view=view, skip_aliases=True)[-1] == ("x", 0, 0)
    tensors = [{"name": "w.2", "length": 4}, {"name": "x"}]
    assert spans(server, view=view, tensors=tensors, skip_aliases=True)[-1] == ("x", 0, 140)


def test_an_unknown_step_is_refused(server, arrays):
    request = message("GetManifestRequest", model="m", view={"steps": [{"renumber": {}}]})
    request.view.steps[0].renumber.MergeFromString(b"\x78\x01")
    with refused("INVALID_REQUEST", "field 15", "Renumber"):
        server.stub("GetManifest")(request)


def test_pages_fit_the_default_limit_and_lose_nothing(server, root):
    names = [f"{'n' * 1000}.{i}" for i in range(3000)]
    metadata = {"a": "x" * 3 * MIB, "b": "y" * 3 * MIB, "huge": "z" * 5 * MIB}
    save_file({name: np.zeros(1, np.int8) for name in names}, root / "m", metadata)
    manifest = server.manifest("m")
    assert [tensor.name for tensor in manifest.tensors] == names
    assert dict(manifest.metadata) == {"a": metadata["a"], "b": metadata["b"]}
    assert ["'huge'" in warning for warning in manifest.warnings] == [True]


def test_page_tokens_are_bound_to_the_fingerprint(server, root, arrays):
    pages = server.pages("GetManifest", model="m", page_size=2)
    assert [len(page.tensors) for page in pages] == [2, 2, 1]
    assert len(server.pages("GetManifest", model="m", page_size=5)) == 1
    with refused("INVALID_PAGE_TOKEN"):
        server.call("GetManifest", model="m", page_token="nonsense")
    save_file({"other": np.zeros(1)}, root / "m")
    with refused("MODEL_CHANGED"):
        server.call("GetManifest", model="m", page_token=pages[0].next_page_token)


def test_a_rewrite_in_place_is_seen_on_the_next_call(server, root):
    path = root / "m"
    save_file({"a": np.zeros(4, np.int8)}, path)
    times = path.stat()
    fingerprints = set()
    for letter in b"bcdefgh":
        content = path.read_bytes()
        with path.open("r+b") as file:
            file.write(content[:10] + bytes([letter]) + content[11:-1] + bytes([letter]))
        os.utime(path, ns=(times.st_atime_ns, times.st_mtime_ns))
        assert server.read("m")[chr(letter)].data[-1] == letter
        fingerprints.add(server.manifest("m").fingerprint)
    assert len(fingerprints) == 7


def test_switching_a_link_never_mixes_shards(server, root):
    shards = {f"t{i}": f"{i}.safetensors" for i in range(40)}
    for version in range(21):
        (folder := root / f"v{version}").mkdir()
        (folder / "model.safetensors.index.json").write_text(json.dumps({"weight_map": shards}))
        for name, shard in shards.items():
            save_file({name: np.full(1, version, np.uint8)}, folder / shard)
    (root / "current").symlink_to("v0")
    for version in range(1, 21):
        stream = server.call("ReadTensors", model="current")
        time.sleep(version / 5000)
        (root / "next").symlink_to(f"v{version}")
        (root / "next").rename(root / "current")
        try:
            assert len({chunk.data for response in stream for chunk in response.chunks}) == 1
        except grpc.RpcError as error:
            assert reason_of(error) == "MODEL_CHANGED"


def test_replicas_agree_on_the_fingerprint(start_server, root, arrays):
    first, second = start_server(root=root), start_server(root=root)
    assert first.manifest("m").fingerprint == second.manifest("./m", {}).fingerprint
    view = {"steps": [{"renumber": {}}]}
    assert first.manifest("m").fingerprint != first.manifest("m", view).fingerprint


def overwrite(path):
    with path.open("r+b") as file:
        file.seek(-4, os.SEEK_END)
        file.write(b"\1\1\1\1")


@pytest.mark.parametrize("change", [overwrite, lambda path: os.truncate(path, MIB)])
def test_a_change_during_a_stream_aborts_it(server, root, change):
    save_file({"w": np.zeros(128 * MIB, np.uint8)}, root / "m")
    stream = server.call("ReadTensors", model="m")
    next(stream)
    change(root / "m")
    with refused("MODEL_CHANGED"):
        for response in stream:
            assert not any(chunk.data.strip(b"\0") for chunk in response.chunks)
    assert stream.code() == grpc.StatusCode.ABORTED


def test_a_model_is_parsed_once(server, arrays):
    request = message("GetManifestRequest", model="m")
    for future in [server.stub("GetManifest").future(request) for _ in range(20)]:
        assert future.result().tensor_count == 5
    server.read("m", {"steps": [{"renumber": {}}]})
    assert server.metrics()['loadstone_parse_duration_seconds_count{format="safetensors"}'] == 1


def test_a_paused_transposed_stream_still_gets_every_byte(start_server, root):
    array = np.arange(4096 * 4096, dtype=np.int32).reshape(4096, 4096)
    save_file({"w": array}, root / "m")
    server = start_server("--buffer-bytes=40MiB", root=root)
    # With probing, gRPC may widen its window until the paused stream has arrived whole.
    server.channel = grpc.insecure_channel(server.address, [("grpc.http2.bdp_probe", 0)])
    view = {"steps": [{"permute": {}}]}
    stream = server.call("ReadTensors", model="m", view=view)
    data = bytearray(next(stream).chunks[0].data)
    assert np.array_equal(server.read("m", view)["w"].array, array.T)
    wait_until(lambda: server.metrics()["loadstone_open_streams"] == 1)
    for response in stream:
        data += b"".join(chunk.data for chunk in response.chunks)
    assert data == array.T.tobytes()


@pytest.mark.parametrize(
    "item",
    [
        message("ReadTensorsRequest", tensors=[{}]).SerializeToString(),
        message("ReadTensorsRequest", view={"steps": [{}]}).SerializeToString(),
        b"\x08\x00",  # A number where the model's name belongs.
    ],
)
def test_a_request_of_countless_tiny_items_is_refused_unparsed(server, item):
    read = server.channel.unary_stream("/loadstone.v1.ModelService/ReadTensors")
    with refused("LIMIT_EXCEEDED", "max-request-items"):
        list(read(item * 2_000_001, timeout=120))


@pytest.mark.parametrize("budget", ["0", "4MiB", "96MiB"])
def test_more_transposed_streams_than_bands(start_server, root, budget):
    matrix = np.arange(1500 * 1700, dtype=np.int32).reshape(1500, -1)
    save_file({"w": matrix}, root / "m")
    server = start_server(f"--buffer-bytes={budget}", root=root)
    view = {"steps": [{"permute": {}}]}

    def read_from(offset):
        return server.read("m", view, tensors=[{"name": "w", "offset": offset}])["w"].data

    offsets = [0, 1, 6000, 1_234_567] * 2
    with ThreadPoolExecutor(len(offsets)) as pool:
        for offset, data in zip(offsets, pool.map(read_from, offsets), strict=True):
            assert data == matrix.T.tobytes()[offset:]


@pytest.mark.parametrize("backwards", [False, True])
def test_many_small_tensors_of_a_checkpoint(server, root, backwards):
    arrays = {f"t{i}": np.arange(i, i + 6, dtype="f4").reshape(2, 3) for i in range(500)}
    saved = {name: tensor(storage=Storage(name)) for name in arrays}
    (root / "m").write_bytes(torch_zip(saved, {k: v.tobytes() for k, v in arrays.items()}))
    tensors = [{"name": name} for name in arrays][:: -1 if backwards else 1]
    assert_same(server.read("m", tensors=tensors), arrays)
    steps = [{"permute": {}}, {"cast": {"dtype": "DATA_TYPE_F16"}}]
    wanted = {name: array.T.astype("f2") for name, array in arrays.items()}
    assert_same(server.read("m", {"steps": steps}, tensors=tensors), wanted)
