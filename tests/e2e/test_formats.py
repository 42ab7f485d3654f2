"""Valid files of every kind come back as their own libraries read them."""

import hashlib
import json
import os
import pickle
import struct
import zipfile
import zlib

import numpy as np
import pytest
import safetensors.numpy
from handmade_files import (
    FIXTURES,
    SIX_FLOATS,
    Call,
    Storage,
    burnpack_of,
    dumps,
    record,
    safetensors_of,
    tensor,
    torch_stream,
    torch_zip,
)
from harness import refused
from strided_checkpoint import STORAGE_TYPES, Window


def read_bytes(server, content, view=None):
    tensors = server.read(server.upload(content), view)
    return {name: bytes(found.data) for name, found in tensors.items()}


def test_fixtures_by_path_and_by_upload(start_server):
    server = start_server(root=FIXTURES / "models")
    for path, expected in json.loads((FIXTURES / "expected.json").read_text()).items():
        file = FIXTURES / "models" / path
        if "/" in path:
            files = {part.name: server.upload(part.read_bytes()) for part in file.parent.iterdir()}
            models = [path, file.parent.name, server.call("CreateBundle", files=files).model]
        else:
            models = [path, server.upload(file.read_bytes())]
        for model in models:
            manifest = server.manifest(model)
            found = {entry.name: "unsupported" for entry in manifest.unsupported}
            names = [{"name": info.name} for info in manifest.tensors]
            for name, read in server.read(model, tensors=names).items():
                digest = hashlib.sha256(read.data).hexdigest()[:16]
                found[name] = f"{read.dtype} {read.shape} {digest}"
            assert {"format": manifest.format, "tensors": found} == expected, path


def random_checkpoint(random):
    """A random tree of tensors on shared storages, the storages, and the arrays by name."""
    dtypes = [name for name in STORAGE_TYPES if name not in ("bool", "bfloat16")]
    storages = [np.frombuffer(random.bytes(4096), random.choice(dtypes)) for _ in range(3)]
    arrays, used = {}, {}

    def node(path):
        kind = random.integers(5 if path else 1) if len(path) < 4 else random.integers(3, 5)
        if kind == 0:
            keys = ["w", "é", 7, "a b"][: random.integers(1, 5)]
            return {key: node([*path, str(key)]) for key in keys}
        if kind < 3:
            items = [node([*path, str(index)]) for index in range(random.integers(4))]
            return items if kind == 1 else tuple(items)
        if kind == 3 and random.integers(2):
            return [None, 1.5, 2**80, b"\xff", Call("lib.Thing", (1,), {"a": 2})][
                random.integers(5)
            ]
        key, rank = int(random.integers(3)), random.integers(4)
        shape, strides = (tuple(random.integers(top, size=rank).tolist()) for top in (5, 40))
        window = Window(storages[key], shape, strides, int(random.integers(100)))
        arrays[".".join(path)] = window.array
        used[str(key)] = storages[key]
        storage = Storage(str(key), storages[key].size, STORAGE_TYPES[storages[key].dtype.name])
        return tensor(shape, strides, window.offset, storage)

    return node([]), used, arrays


def test_random_pytorch_files(server):
    compared = 0
    for seed in range(120):
        random = np.random.default_rng(seed)
        value, storages, arrays = random_checkpoint(random)
        protocol = int(random.integers(1, 6))
        if seed % 3 == 0:
            counted = {key: (data.size, data.tobytes()) for key, data in storages.items()}
            content = torch_stream(value, counted, protocol)
        else:
            big = bool(random.integers(2))
            content = torch_zip(
                value,
                {
                    key: (data.byteswap() if big else data).tobytes()
                    for key, data in storages.items()
                },
                protocol,
                folder=random.choice(["", "m/", "outer/m/", "windows\\"]),
                extra=[("byteorder", b"big" if big else b"little")],
                compression=zipfile.ZIP_DEFLATED if seed % 3 == 1 else zipfile.ZIP_STORED,
            )
        found = server.read(server.upload(content))
        assert {name: (tuple(t.shape), bytes(t.data)) for name, t in found.items()} == {
            name: (array.shape, array.tobytes()) for name, array in arrays.items()
        }, seed
        compared += len(arrays)
    assert compared > 300


def test_random_safetensors_files(server):
    for seed in range(30):
        random = np.random.default_rng(seed)
        arrays = {
            f'"{index}\\é': random.integers(
                100, size=random.integers(4, size=random.integers(4))
            ).astype(random.choice(["u1", "i2", "f2", "u4", "f4", "i8", "f8"]))
            for index in range(random.integers(20))
        }
        expected = {name: array.tobytes() for name, array in arrays.items()}
        assert read_bytes(server, safetensors.numpy.save(arrays)) == expected, seed


class SparseFile:
    """A file that leaves a hole for a write that is all zeros."""

    def __init__(self, file):
        self.tell, self.seek, self.flush, self._file = file.tell, file.seek, file.flush, file

    def write(self, data):
        if data is ZEROS:
            self.seek(len(data), os.SEEK_CUR)
            return len(data)
        return self._file.write(data)


ZEROS = bytes(1 << 24)


@pytest.mark.large
def test_a_zip_past_4_gib(server, root):
    count = 257 * len(ZEROS) // 4 + 6
    huge = Storage("0", count)
    value = {"end": tensor(offset=count - 6, storage=huge), "next": tensor(storage=Storage("1"))}
    with (root / "huge.pt").open("wb") as file, zipfile.ZipFile(SparseFile(file), "w") as archive:
        with archive.open("m/data/0", "w", force_zip64=True) as entry:
            for block in [*[ZEROS] * 257, SIX_FLOATS]:
                entry.write(block)
        archive.writestr("m/data/1", SIX_FLOATS[::-1])
        archive.writestr("m/data.pkl", dumps(value))
    assert (root / "huge.pt").stat().st_size > 1 << 32
    found = {name: read.data for name, read in server.read("huge.pt").items()}
    assert found == {"end": SIX_FLOATS, "next": SIX_FLOATS[::-1]}


def test_a_hub_cache_snapshot(server, root):
    snapshot = root / "models--org--name" / "snapshots" / "abc"
    snapshot.mkdir(parents=True)
    (snapshot.parents[1] / "blobs").mkdir()
    for file in (FIXTURES / "models" / "sharded").iterdir():
        digest = hashlib.sha256(file.read_bytes()).hexdigest()
        (snapshot.parents[1] / "blobs" / digest).write_bytes(file.read_bytes())
        (snapshot / file.name).symlink_to(f"../../blobs/{digest}")
    expected = {}
    for shard in snapshot.glob("*.safetensors"):
        expected |= {name: a.tobytes() for name, a in safetensors.numpy.load_file(shard).items()}
    found = server.read(snapshot.relative_to(root))
    assert len(found) == 4
    assert {name: read.data for name, read in found.items()} == expected


def test_a_literal_key_comes_before_a_path(server):
    first, second = tensor((1,), (1,), 1), tensor((1,), (1,), 2)
    content = torch_zip({"a": {"b": {"x": first}}, "a.b": {"y": second}, "c.d": {"e": [first]}})
    assert read_bytes(server, content, {"top_level_key": "a.b"}) == {"y": struct.pack("<f", 2)}
    assert read_bytes(server, content, {"top_level_key": "c.d.e"}) == {"0": struct.pack("<f", 1)}


def test_odd_keys_get_distinct_names(server):
    keys = [b"raw", "\ud800", True, tensor(), tensor(), Call("lib.Color", (2,)), ""]
    pairs = [[key, tensor()] for key in keys]
    content = torch_zip(Call("collections.OrderedDict", (pairs,)))
    names = {"b'raw'", r"\xed\xa0\x80", "True", "#3", "#4", "lib.Color(2)", ""}
    assert read_bytes(server, content) == dict.fromkeys(names, SIX_FLOATS)


@pytest.mark.large
def test_values_of_any_shape_do_not_hinder_the_tensors(server, tmp_path):
    doubling = [0]
    for _ in range(80):
        doubling = [doubling, doubling]
    value = {"w": tensor(), "doubling": doubling}
    value["code"] = Call("os.mkdir", (str(tmp_path / "ran"),))
    value["cycle"] = value
    deep = dumps("deep")[2:-1] + pickle.EMPTY_LIST * 200_000 + pickle.APPEND * 199_999
    model = server.upload(torch_zip(dumps(value)[:-1] + deep + pickle.SETITEM + pickle.STOP))
    assert server.read(model).keys() == {"w"}
    assert "'cycle' refers back" in server.manifest(model).warnings[0]
    assert not (tmp_path / "ran").exists()


def without_checksums(content, *entries):
    """Zeroes the CRCs of the zip entries that hold these bytes."""
    for data in entries:
        content = content.replace(struct.pack("<I", zlib.crc32(data)), bytes(4))
    return content


def test_a_file_saved_without_its_data_gives_no_zeros(server):
    # torch.serialization.skip_data leaves zeros, and zero for their checksum.
    program = dumps({"b": tensor(), "w": tensor(storage=Storage("1"))})
    zeros = bytes(24)
    blank = torch_zip(program, {"0": zeros, "1": zeros})
    assert read_bytes(server, blank) == {"b": zeros, "w": zeros}
    assert not server.manifest(server.upload(blank)).warnings

    skipped = server.upload(without_checksums(blank, zeros))
    assert [entry.name for entry in server.manifest(skipped).unsupported] == ["b", "w"]
    with refused("TENSOR_UNSUPPORTED", "skip_data"):
        server.read(skipped)

    full = torch_zip(program, {"0": zeros, "1": SIX_FLOATS})
    filled_in = without_checksums(full, zeros, SIX_FLOATS)
    assert read_bytes(server, filled_in) == {"b": zeros, "w": SIX_FLOATS}
    assert "skip_data" in server.manifest(server.upload(filled_in)).warnings[0]

    # After set_crc32_options(False), nothing tells skipped data from zeros.
    assert not server.manifest(server.upload(without_checksums(filled_in, program))).warnings
    doubtful = server.manifest(server.upload(without_checksums(blank, zeros, program)))
    assert len(doubtful.tensors) == 2 and "skip_data" in doubtful.warnings[0]


def test_layers_that_pack_their_tensors_do_not_vanish(server):
    def module(parameters=None, modules=None, **attributes):
        state = {"_parameters": parameters or {}, "_modules": modules or {}, **attributes}
        return Call("torch.nn.Module", (), state)

    # As torch saves a quantized Conv2d, a quantized Linear, and a custom __getstate__.
    layers = {
        "conv": Call("torch.ao.nn.quantized.Conv2d", (), (1, 1, tensor())),
        "fc": module(_packed_params=Call("torch.ScriptObject", (), ((tensor(), None), "name"))),
        "own": Call("lib.Layer", (), {"w": tensor()}),
        "plain": module({"weight": tensor()}),
        "stateless": Call("lib.Activation", (), (0.5,)),
    }
    model = server.upload(torch_zip(module(modules=layers)))
    manifest = server.manifest(model)
    assert [info.name for info in manifest.tensors] == ["plain.weight"]
    assert [entry.name for entry in manifest.unsupported] == ["conv", "fc._packed_params", "own"]
    with refused("TENSOR_UNSUPPORTED", "state_dict"):
        server.read(model)
    assert server.read(model, {"top_level_key": "own"})["w"].data == SIX_FLOATS


def test_a_burnpack_scalar_has_one_value(server):
    content = burnpack_of({"tensors": {}, "scalars": {"step": {"Int": 1, "UInt": 2}}})
    with refused("FILE_MALFORMED", "several values"):
        server.manifest(server.upload(content))


def test_arrays_in_a_pickle_do_not_count_as_its_header(start_server):
    server = start_server("--max-header-bytes", "10000")
    content = torch_zip({"array": np.zeros(50_000), "w": tensor()}, protocol=4)
    assert read_bytes(server, content) == {"w": SIX_FLOATS}


@pytest.mark.parametrize(
    ("content", "why"),
    [
        (torch_zip({"odd": tensor(storage=Storage(kind="Future")), "w": tensor()}), "Future"),
        (torch_zip({"odd": tensor(flags=[{"new": True}]), "w": tensor()}), "flag 'new'"),
        (torch_zip({"odd": Call("torch._utils._rebuild_v9", ()), "w": tensor()}), "_rebuild_v9"),
        (
            safetensors_of(
                {"odd": record("F7", [1], 0, 1), "w": record("F32", [6], 1, 25)}, b"?" + SIX_FLOATS
            ),
            "'F7'",
        ),
        (
            burnpack_of(
                {
                    "tensors": {
                        "odd": record({"QFloat": {"level": ["Tensor", 1.5]}}, [9], 256, 261),
                        "w": record("F32", [6], 0, 24),
                    }
                },
                SIX_FLOATS.ljust(261, b"\0"),
            ),
            "quantized",
        ),
    ],
    ids=["storage", "flag", "function", "safetensors", "burnpack"],
)
def test_what_cannot_be_served_is_listed_as_unsupported(server, content, why):
    model = server.upload(content)
    [entry] = server.manifest(model).unsupported
    assert entry.name == "odd" and why in entry.reason
    assert server.read(model, tensors=[{"name": "w"}])["w"].data == SIX_FLOATS
    with refused("TENSOR_UNSUPPORTED", "odd"):
        server.read(model)


def test_burnpack_of_every_release(server):
    records = {"a": record("F32", [6], 0, 24), "b": record("Bool", [2], 24, 26)}
    unpadded = burnpack_of({"tensors": records}, SIX_FLOATS + b"\1\0", padded=False)
    assert read_bytes(server, unpadded) == {"a": SIX_FLOATS, "b": b"\1\0"}

    # Zeros in the place of padding leave only the stated version to go by.
    header = {"tensors": {"a": record("U8", [256], 0, 256)}, "metadata": {"version": "0.19.1"}}
    assert read_bytes(server, burnpack_of(header, bytes(256), padded=False)) == {"a": bytes(256)}

    records = {
        "flex": record("Flex32", [6], 0, 24),
        "narrow": record({"Bool": "U8"}, [2], 256, 258),
        "wide": record({"Bool": "U32"}, [3], 512, 524),
    }
    data = SIX_FLOATS.ljust(256, b"\0") + b"\0\1".ljust(256, b"\0") + struct.pack("<3I", 1, 0, 256)
    scalars = {"step": {"Int": -3}, "rate": {"Float": 0.5}, "done": {"Bool": True}}
    newest = burnpack_of({"later": [{"x": 1}], "tensors": records, "scalars": scalars}, data)
    assert read_bytes(server, newest) == {"flex": SIX_FLOATS, "narrow": b"\0\1", "wide": b"\1\0\1"}
    assert dict(server.manifest(server.upload(newest)).metadata) == {
        "scalars.step": "-3",
        "scalars.rate": "0.5",
        "scalars.done": "true",
    }
