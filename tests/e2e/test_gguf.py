"""GGUF files, against what the `gguf` package writes and decodes."""

import json
import struct
import sys
import zipfile

import gguf
import ml_dtypes
import numpy as np
import pytest
from gguf.scripts import gguf_convert_endian
from gguf_files import BLOCK_TYPES, Blocks, random_blocks, save_gguf
from harness import refused
from stand_ins import Aws, Hub, HubStorage, loopback_environment

DEQUANTIZE = {"dequantize": {"dtype": "DATA_TYPE_F32"}}
ONES = np.ones((2, 4), np.float32)


def steps(*listed):
    return {"steps": list(listed)}


def assert_bits(tensors, wanted):
    assert tensors.keys() == wanted.keys()
    for name, array in wanted.items():
        array = array.values if isinstance(array, Blocks) else array
        found = tensors[name].array
        assert (found.dtype, found.shape) == (array.dtype, array.shape), name
        assert found.tobytes() == array.tobytes(), name


def test_every_block_type_raw_and_decoded(server, root):
    # Enough blocks to meet nearly every entry of the code books, and more than one tile.
    tensors = {kind: random_blocks(kind, 3, 31, 768) for kind in BLOCK_TYPES}
    assert len(tensors) == 23
    save_gguf(root / "m.gguf", tensors)
    manifest = server.manifest("m.gguf")
    assert manifest.format == "gguf" and not manifest.warnings
    for info in manifest.tensors:
        assert (info.encoding.scheme, info.encoding.shape) == (f"gguf:{info.name}", [3, 31, 768])
    assert_bits(server.read("m.gguf"), {name: blocks.data for name, blocks in tensors.items()})
    assert_bits(server.read("m.gguf", steps(DEQUANTIZE)), tensors)
    rounded = {name: b.values.astype(ml_dtypes.bfloat16) for name, b in tensors.items()}
    assert_bits(server.read("m.gguf", steps({"dequantize": {"dtype": "DATA_TYPE_BF16"}})), rounded)


def test_every_half_precision_scale(server, root):
    data = np.ones((2**16, 34), np.uint8)
    data[:, :2] = np.arange(2**16, dtype="<u2").view(np.uint8).reshape(-1, 2)
    save_gguf(root / "m.gguf", {"w": (blocks := Blocks("Q8_0", data))})
    found = server.read("m.gguf", steps(DEQUANTIZE))["w"].array
    np.testing.assert_array_equal(found, blocks.values)


@pytest.mark.parametrize("endianess", gguf.GGUFEndian, ids=lambda order: order.name)
@pytest.mark.parametrize("alignment", [None, 8, 4096])
def test_plain_types(server, root, endianess, alignment):
    types = ["f2", "f4", "f8", "i1", "i2", "i4", "i8"]
    tensors = {name: np.arange(30).astype(name).reshape(2, 3, 5) for name in types}
    tensors |= {"five axes": ONES.reshape(1, 2, 1, 2, 2), "empty": np.ones((0, 3), "f4")}
    save_gguf(root / "m.gguf", tensors, alignment=alignment, endianess=endianess)
    assert_bits(server.read("m.gguf"), tensors)
    assert not server.manifest("m.gguf").warnings


def test_version_2(server, root):
    whole = save_gguf(root / "m.gguf", {"w": ONES}).read_bytes()
    assert_bits(server.read(server.upload(whole[:4] + b"\2" + whole[5:])), {"w": ONES})


def test_a_file_that_llama_cpps_script_made_big_endian(server, root, monkeypatch):
    kinds = ["Q4_0", "Q8_0", "Q4_K", "Q6_K", "MXFP4", "NVFP4"]
    tensors = {kind: random_blocks(kind, 3, 512) for kind in kinds}
    halves = np.arange(8).astype(ml_dtypes.bfloat16)
    path = save_gguf(root / "m.gguf", tensors | {"h": Blocks("BF16", halves.view("u1"))}, {"n": 7})
    monkeypatch.setattr(sys, "argv", ["convert", str(path), "big"])
    monkeypatch.setattr("builtins.input", lambda _: "YES")
    gguf_convert_endian.main()
    assert path.read_bytes()[4:8] == b"\0\0\0\3"
    raw = {name: blocks.data for name, blocks in tensors.items()}
    assert_bits(server.read("m.gguf"), raw | {"h": halves})
    assert_bits(server.read("m.gguf", steps(DEQUANTIZE)), tensors | {"h": halves})
    assert server.manifest("m.gguf").metadata["n"] == "7"


def test_other_big_endian_blocks_are_unsupported(server, root):
    tensors = {"q": random_blocks("Q5_K", 1, 256), "w": ONES}
    save_gguf(root / "m.gguf", tensors, endianess=gguf.GGUFEndian.BIG)
    (unsupported,) = server.manifest("m.gguf").unsupported
    assert unsupported.name == "q" and "big-endian Q5_K" in unsupported.reason


def test_metadata(server, root):
    integers = {f"INT{bits}": -(2 ** (bits - 1)) for bits in (8, 16, 32, 64)}
    integers |= {f"UINT{bits}": 2**bits - 1 for bits in (8, 16, 32, 64)}
    typed = {name: (value, name) for name, value in integers.items()} | {"d": (0.1, "FLOAT64")}
    others = {"a.yes": True, "a.text": "é\n", "a.list": ["x", ""], "nested": [[1, 2], [3]]}
    many = list(range(100_001))
    save_gguf(root / "m.gguf", {"w": ONES}, typed | others | {"f": 1e-5, "many": many})

    def config(*flags):
        return json.loads(server.cli("config", "--json", "m.gguf", *flags).stdout)

    found = config()
    assert "top_level_key" in found.pop("many")["$opaque"]
    floats = {"d": 0.1, "f": float(np.float32(1e-5))}
    assert found == {"general.architecture": "test"} | integers | others | floats
    assert config("--top-level-key", "many") == many
    assert config("--top-level-key", "a") == {"yes": True, "text": "é\n", "list": ["x", ""]}
    with refused("KEY_NOT_FOUND", "a.yes"):
        server.call("GetConfig", model="m.gguf", top_level_key="b")
    texts = {"general.architecture": "test", "a.yes": "true", "a.text": "é\n"}
    texts |= {"d": "0.1", "f": "1e-05"} | {name: str(value) for name, value in integers.items()}
    assert dict(server.manifest("m.gguf").metadata) == texts


def test_steps_cut_and_join_whole_blocks(server, root):
    a, b = random_blocks("Q4_K", 4, 512), random_blocks("Q4_K", 4, 512, seed=1)
    save_gguf(root / "m.gguf", {"x.a": a, "x.b": b})
    join = {"patterns": [r"\.a", r"\.b"], "replacement": ""}
    for step, change in [
        ({"shard": {"axis": 0, "index": 1, "count": 2}}, lambda w: w[2:]),
        ({"shard": {"axis": 1, "index": 1, "count": 2}}, lambda w: w[:, 256:]),
        ({"slice": {"axis": -1, "stop": 256}}, lambda w: w[:, :256]),
    ]:
        wanted = {"x.a": change(a.values), "x.b": change(b.values)}
        assert_bits(server.read("m.gguf", steps(step, DEQUANTIZE)), wanted)
        assert_bits(server.read("m.gguf", steps(DEQUANTIZE, step)), wanted)
    for axis in (0, 1):
        step = {"concat": join | {"axis": axis}}
        raw, values = (
            np.concatenate(pair, axis) for pair in [(a.data, b.data), (a.values, b.values)]
        )
        assert_bits(server.read("m.gguf", steps(step)), {"x": raw})
        assert_bits(server.read("m.gguf", steps(step, DEQUANTIZE)), {"x": values})
    with refused("STEP_NOT_APPLICABLE", "Dequantize"):
        server.manifest("m.gguf", steps({"permute": {}}))
    with refused("STEP_NOT_APPLICABLE", "256"):
        server.manifest("m.gguf", steps({"shard": {"axis": 1, "index": 0, "count": 4}}))
    assert_bits(server.read("m.gguf", steps(DEQUANTIZE) | {"top_level_key": "x"}), {"a": a, "b": b})


def test_blocks_of_two_types_are_not_joined(server, root):
    # Their blocks have one size.
    tensors = {"x.a": random_blocks("Q4_0", 2, 32), "x.b": random_blocks("IQ4_NL", 2, 32)}
    save_gguf(root / "m.gguf", tensors)
    with refused("STEP_NOT_APPLICABLE", "not quantized in the same way"):
        server.manifest("m.gguf", steps({"concat": {"patterns": [r"\.[ab]"], "replacement": ""}}))


def test_the_separate_scale_of_nvfp4_is_applied(server, root):
    one, stack = random_blocks("NVFP4", 4, 128), random_blocks("NVFP4", 3, 4, 64)
    factors = np.float32([0.3, 1, 7e-4])
    tensors = {"a.weight": one, "a.scale": factors[:1], "a.input_scale": factors[1:2]}
    tensors |= {"b.weight": stack, "b.scale": factors}
    save_gguf(root / "m.gguf", tensors, split_max_tensors=1)
    wanted = {
        "a.weight": one.values * factors[0],
        "b.weight": stack.values * factors[:, None, None],
    }
    assert_bits(server.read("m-00001-of-00005.gguf", steps(DEQUANTIZE)), wanted)
    cut = steps({"slice": {"pattern": "weight", "axis": 0, "start": 1}}, DEQUANTIZE)
    assert_bits(server.read("m-00001-of-00005.gguf", cut), {n: w[1:] for n, w in wanted.items()})
    under_key = server.read("m-00001-of-00005.gguf", steps(DEQUANTIZE) | {"top_level_key": "a"})
    assert_bits(under_key, {"weight": wanted["a.weight"]})


def test_a_scale_that_is_not_applied_is_named(server, root):
    save_gguf(root / "odd.gguf", {"a.weight": random_blocks("NVFP4", 4, 64), "a.scale": ONES})
    with refused("STEP_NOT_APPLICABLE", "'a.scale'"):
        server.read("odd.gguf", steps(DEQUANTIZE))
    save_gguf(root / "other.gguf", {"a.weight": random_blocks("Q8_0", 4, 64), "a.scale": ONES})
    assert "'a.scale'" in server.manifest("other.gguf").warnings[0]


SPLIT = {f"w{i}": random_blocks("Q6_K", 2, 256, seed=i) for i in range(4)}
PARTS = [f"m-0000{i}-of-00003.gguf" for i in (1, 2, 3)]


def save_split(folder, tensors=SPLIT):
    save_gguf(folder / "m.gguf", tensors, {"n": 7}, split_max_tensors=2, small_first_shard=True)
    return {name: (folder / name).read_bytes() for name in PARTS}


def test_a_split_model_from_every_source(start_server, root):
    files = save_split(root / "split")
    with zipfile.ZipFile(root / "split.zip", "w") as archive:
        for name, data in files.items():
            archive.writestr(name, data)
    with HubStorage() as storage, Hub(storage) as hub, Aws() as aws:
        hub.commit("org/split", files)
        aws.objects |= {f"/public/split/{name}": data for name, data in files.items()}
        local = start_server(root=root)
        uploaded = local.cli("upload", root / "split").stdout.strip()
        paths = ("split", f"split/{PARTS[0]}", f"split/{PARTS[2]}", "split.zip", uploaded)
        remote = [
            (start_server("--allow", model[:5], env=loopback_environment(service.url)), model)
            for service, model in [(hub, "hf://org/split"), (aws, f"s3://public/split/{PARTS[0]}")]
        ]
        for server, model in [*((local, path) for path in paths), *remote]:
            assert_bits(server.read(model, steps(DEQUANTIZE)), SPLIT)
            manifest = server.manifest(model)
            assert manifest.metadata["n"] == "7" and not manifest.warnings
            assert (
                server.call("GetConfig", model=model, top_level_key="n").entries[0].int_value == 7
            )


def test_missing_and_mismatched_parts(server, root, tmp_path):
    files = save_split(root / "m")
    with refused("FILE_MISSING", "part 1 of 3", "NAME-00001-of-00003.gguf", "upload that folder"):
        server.manifest(server.upload(files[PARTS[0]]))
    fewer = save_split(tmp_path / "fewer", dict(list(SPLIT.items())[:3]))
    others = save_split(tmp_path / "others", dict(reversed(SPLIT.items())))
    for last, reason, words in [
        (files[PARTS[1]], "FILE_MALFORMED", "but is part 2 of 3"),
        (fewer[PARTS[2]], "FILE_MALFORMED", "a model with 3 tensors"),
        (others[PARTS[2]], "FILE_MALFORMED", "two parts hold a tensor"),
        (files[PARTS[2]][:-100], "FILE_TRUNCATED", PARTS[2]),
        (b"<html>Not found</html>", "FILE_MALFORMED", "no GGUF file"),
        (None, "FILE_MISSING", PARTS[2]),
    ]:
        (root / "m" / PARTS[2]).unlink()
        if last:
            (root / "m" / PARTS[2]).write_bytes(last)
        with refused(reason, words):
            server.manifest("m")


def test_the_choice_in_a_folder(server, root):
    save_gguf(root / "m/model-Q8_0.gguf", {"eight": ONES})
    (root / "m/README.md").write_text("A model.")
    assert list(server.read("m")) == ["eight"]
    assert "m/model-Q8_0.gguf" in server.cli("models").stdout
    save_gguf(root / "m/model.Q4_K_M.gguf", {"a": ONES, "b": ONES}, split_max_tensors=1)
    with refused("MODEL_AMBIGUOUS", "'model-Q8_0.gguf', 'model.Q4_K_M-00001-of-00002.gguf';"):
        server.manifest("m")
    chosen = server.manifest("m", {"variant": "q4_k_m"})
    assert [info.name for info in chosen.tensors] == ["a", "b"] and not chosen.warnings
    with refused("MODEL_NOT_FOUND", "'Q4_K'", "model-Q8_0.gguf"):
        server.manifest("m", {"variant": "Q4_K"})
    # Any other kind of model comes first.
    np.savez(root / "m/arrays.npz", other=ONES)
    assert list(server.read("m")) == ["other"]


def text(value):
    return struct.pack("<Q", len(value)) + value


def field(key, kind, value):
    return text(key) + struct.pack("<I", kind) + value


def entry(name=b"w", extents=(8,), kind=0, offset=0):
    return text(name) + struct.pack(f"<I{len(extents)}QIQ", len(extents), *extents, kind, offset)


def handmade(fields=(), entries=(), data=32, version=3, counts=None):
    counts = counts or (len(entries), len(fields))
    header = b"GGUF" + struct.pack("<IQQ", version, *counts) + b"".join([*fields, *entries])
    return header + bytes(-len(header) % 32 + data)


def array_head(kind, count):
    return struct.pack("<IQ", kind, count)


BAD_FILES = {
    "FORMAT_UNSUPPORTED": [(handmade(version=4), "version 4")],
    "FILE_TRUNCATED": [
        (handmade(counts=(2**60, 0)), f"{2**60} tensors"),
        (handmade(counts=(0, 2**64 - 1)), "keys"),
        (handmade([field(b"k", 8, struct.pack("<Q", 2**64 - 1))]), "key 'k'"),
        (handmade([field(b"k", 9, array_head(10, 2**61))]), "array items"),
        (handmade(entries=[entry(extents=(9,))]), "tensor 'w'"),
        (handmade(entries=[entry(offset=2**64 - 32)]), "tensor 'w'"),
    ],
    "FILE_MALFORMED": [
        (handmade(version=0), "version is 0"),
        (handmade([field(b"k", 13, b"\0")]), "unknown type 13"),
        (handmade([field(b"k", 0, b"\0")] * 2), "duplicate key 'k'"),
        (handmade([field(b"\xff", 0, b"\0")]), "UTF-8"),
        (handmade([field(b"general.alignment", 4, struct.pack("<I", 0))]), "power of two"),
        (handmade([field(b"general.alignment", 4, struct.pack("<I", 48))]), "power of two"),
        (handmade([field(b"split.count", 2, b"\2\0")]), "split.no"),
        (handmade(entries=[entry(), entry(offset=32)], data=64), "duplicate entry"),
        (handmade(entries=[entry(), entry(b"v")]), "overlap"),
        (handmade(entries=[entry(extents=(1,), offset=4)]), "alignment 32"),
        (handmade(entries=[entry(extents=(16, 2), kind=8)], data=64), "whole Q8_0 blocks"),
        (handmade(entries=[entry(extents=(), kind=8)], data=64), "whole Q8_0 blocks"),
        (handmade(entries=[entry(extents=(2**40, 2**40))]), "overflows"),
    ],
    "LIMIT_EXCEEDED": [
        (handmade([field(b"k", 9, array_head(9, 1) * 200 + array_head(0, 0))]), "nesting-depth"),
        (handmade(entries=[entry(extents=(1,) * 65)]), "max-rank"),
        (handmade(entries=[entry(b"w" * 5000)]), "max-name-bytes"),
        (handmade([field(b"k", 8, text(bytes(2**20)))]), "max-header-bytes"),
    ],
}


def test_bad_files(start_server):
    server = start_server("--max-header-bytes", "1MiB")
    for reason, cases in BAD_FILES.items():
        for data, words in cases:
            with refused(reason, words):
                server.manifest(server.upload(data))


@pytest.mark.parametrize(
    ("kind", "name", "size"), [(9, "Q8_1", 72), (42, "Q2_0", 18), (43, "F8_E4M3", 64)]
)
def test_types_without_a_decoder_are_served_raw_and_refused_by_name(server, kind, name, size):
    model = server.upload(handmade(entries=[entry(extents=(64,), kind=kind)], data=size))
    assert len(server.read(model)["w"].data) == size
    with refused("STEP_NOT_APPLICABLE", name):
        server.read(model, steps(DEQUANTIZE))


def test_unknown_types_and_unlisted_data_are_named(server):
    entries = [entry(b"retired", kind=4), entry(b"fork", (64,), 43, 32), entry(b"w", offset=128)]
    manifest = server.manifest(server.upload(handmade(entries=entries, data=260)))
    reasons = {info.name: info.reason for info in manifest.unsupported}
    assert "type 4" in reasons["retired"] and "32 bytes too many for F8_E4M3" in reasons["fork"]
    assert [info.name for info in manifest.tensors] == ["w"]
    assert manifest.warnings[0].startswith("100 bytes")
