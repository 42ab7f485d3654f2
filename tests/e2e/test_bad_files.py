"""Damaged, foreign and hostile files get a specific error and leave the server serving."""

import gzip
import pickle
import struct
import warnings
import zipfile

import numpy as np
import pytest
from handmade_files import (
    SIX_FLOATS,
    Storage,
    burnpack_of,
    dumps,
    fixture_bytes,
    record,
    safetensors_of,
    tar_of,
    tensor,
    torch_stream,
    torch_zip,
    written,
    zip_of,
)
from harness import Server, refused

GOOD = torch_zip({"w": tensor()})
DEFLATED = torch_zip({"w": tensor()}, compression=zipfile.ZIP_DEFLATED)
NPY = written(lambda file: np.save(file, np.ones(2)))
LFS = b"version https://git-lfs.github.com/spec/v1\noid sha256:" + b"0" * 64 + b"\nsize 12\n"
CRC, COMPRESSED_SIZE, SIZE, HEADER_OFFSET = 16, 20, 24, 42


@pytest.fixture(scope="module")
def server(tmp_path_factory):
    limits = ["--max-tensors", "10000", "--max-pickle-work", "1000000"]
    limits += ["--max-header-bytes", "4000000"]
    with Server(tmp_path_factory.mktemp("server"), *limits) as running:
        yield running


def patched(archive, field, value):
    """Sets a field of the last entry in the central directory."""
    at = archive.rindex(b"PK\1\2") + field
    return archive[:at] + struct.pack("<I", value) + archive[at + 4 :]


def with_duplicate_entry():
    with warnings.catch_warnings(action="ignore"):
        return torch_zip({"w": tensor()}, extra=[("data/0", bytes(24))])


def doubling(levels, leaf):
    for _ in range(levels):
        leaf = [leaf, leaf]
    return leaf


def nested_tensor(levels):
    return pickle.EMPTY_LIST * levels + dumps(tensor())[2:-1] + pickle.APPEND * levels + pickle.STOP


def one(*fields):
    return {"w": record(*fields)}


def one_packed(*fields):
    return {"tensors": one(*fields)}


ONES = (one_packed("U8", [256], 0, 256), b"\1" * 256)

# By reason: a name, the file, and words of the message.
CASES = {
    "NOT_A_MODEL": [
        ("empty", b"", "empty"),
        ("lfs", LFS, "Git LFS pointer"),
        ("lfs with a BOM", b"\xef\xbb\xbf" + LFS.replace(b"\n", b"\r\n"), "git lfs pull"),
        ("page", b"\n <!DOCTYPE html><html>", "HTML"),
        ("s3 error", b'<?xml version="1.0"?><Error>', "XML"),
        ("hub error", b'{"error": "Entry not found"}', "Entry not found"),
        ("config", b'{"model_type": "gpt2"}', "weight_map"),
        ("utf-16 index", '{"weight_map": {}}'.encode("utf-16"), "UTF-8"),
        ("server's text", b"404: Not Found", "error message"),
        ("other text", b"token=secret", "unknown format; give"),
        ("zeros", bytes(5000), "zeros"),
    ],
    "FORMAT_UNSUPPORTED": [
        ("gguf 1", b"GGUF" + struct.pack("<III", 1, 0, 0), "GGUF version 1"),
        ("hdf5", b"\x89HDF\r\n\x1a\n" + bytes(20), "HDF5"),
        ("npy 4", NPY.replace(b"NUMPY\1", b"NUMPY\4"), "version 4"),
        ("pt2", zip_of([("e/models/model.json", b""), ("e/archive_format", b"")]), ".pt2"),
        ("gzip", gzip.compress(GOOD), "gzip"),
        ("other zip", zip_of([("notes.txt", b"")]), "holds 'notes.txt'"),
        ("other tar", tar_of([("notes.txt", b"")]), "holds 'notes.txt'"),
        ("nested archive", tar_of([("m.zip", zip_of([("m.pt", GOOD)]))]), "unpack the outer"),
        ("two zips", GOOD + GOOD, "end to end"),
        ("bzip2 entries", torch_zip({}, compression=zipfile.ZIP_BZIP2), "method 12"),
        ("protocol 6", torch_zip(b"\x80\x06N."), "protocol 6"),
        ("burnpack 2", burnpack_of({"tensors": {}}, version=2), "version 2"),
    ],
    "FILE_TRUNCATED": [
        ("three bytes", GOOD[:3], "3 bytes"),
        ("zip", GOOD[:-30], "directory"),
        ("npy header", NPY[:40], "NumPy header"),
        ("npy data", NPY[:-1], "truncated"),
        ("tar", tar_of([("m.pt", GOOD)])[:600], "truncated"),
        ("safetensors", fixture_bytes("dtypes.safetensors")[:-1], "past the"),
        ("header length", b"\xff" * 8 + b'{"w":1}', str(2**64 - 1)),
        ("string length", torch_zip(b"\x8d" + b"\xff" * 8), str(2**64 - 1)),
        ("short storage", torch_zip({"w": tensor()}, {"0": bytes(20)}), "20 of its 24"),
        # As long as the same file would be without padding.
        ("burnpack", burnpack_of(*ONES)[: len(burnpack_of(*ONES, padded=False))], "256"),
    ],
    "FILE_MALFORMED": [
        ("commented index", b'// Ours.\n{"weight_map": {}}', "before its opening brace"),
        ("json", safetensors_of('{"w": nope}', b"1"), "JSON"),
        ("size", safetensors_of(one("F32", [3], 0, 8), bytes(8)), "takes 12 bytes"),
        ("half a byte", safetensors_of(one("F4", [3], 0, 2), bytes(2)), "12 bits"),
        ("backwards", safetensors_of(one("U8", [0], 4, 0), bytes(4)), "backwards"),
        ("negative extent", safetensors_of(one("U8", [-1, -1], 0, 1), b"1"), "negative"),
        ("overflow", safetensors_of(one("U8", [2**62, 4], 0, 0)), "overflows"),
        ("gap", safetensors_of(one("U8", [1], 1, 2), b"12"), "gaps"),
        ("trailing", safetensors_of(one("U8", [1], 0, 1), b"12"), "trailing"),
        ("no dtype", safetensors_of({"w": {"shape": []}}), "tensor 'w'"),
        (
            "overlap",
            safetensors_of({**one("U8", [2], 0, 2), "v": record("U8", [2], 1, 3)}, b"123"),
            "'w' and 'v' overlap",
        ),
        (
            "repeated name",
            safetensors_of({**one("U8", [1], 0, 1), "v": record("U8", [1], 1, 2)}, b"12").replace(
                b'"v"', b'"w"'
            ),
            "duplicate",
        ),
        ("burnpack size", burnpack_of(one_packed("I16", [3], 0, 4), bytes(4)), "takes 6 bytes"),
        ("burnpack count", burnpack_of({"tensors": b"\xbb" + b"\xff" * 8}), "CBOR"),
        ("past the storage", torch_zip({"w": tensor(offset=1)}), "past the end"),
        ("stride overflow", torch_zip({"w": tensor(strides=(2**63 - 1, 1))}), "past the end"),
        ("negative stride", torch_zip({"w": tensor(strides=(-3, 1), offset=3)}), "negative"),
        ("too few strides", torch_zip({"w": tensor(strides=(1,))}), "do not suit"),
        ("huge extent", torch_zip({"w": tensor(shape=(2**64 + 2, 3))}), "64-bit"),
        ("no storage", torch_zip({"w": tensor()}, {}), "tensor 'w': its storage 'data/0'"),
        ("long storage", torch_zip({"w": tensor()}, {"0": bytes(28)}), "28 bytes"),
        ("byte order", torch_zip({}, extra=[("byteorder", b"middle")]), "'middle'"),
        ("flipped pickle", GOOD.replace(b"K\3K\1", b"K\1K\2"), "CRC"),
        ("duplicate entry", with_duplicate_entry(), "duplicate entry 'm/data/0'"),
        ("overlapping entries", patched(GOOD, HEADER_OFFSET, 0), "overlaps"),
        ("entry past the end", patched(GOOD, COMPRESSED_SIZE, 2**31), "runs past"),
        ("legacy count", torch_stream([tensor()], {"0": (5, SIX_FLOATS)}), "5 elements"),
        ("legacy without storage", torch_stream([tensor()], {}), "missing"),
        ("npy shape", NPY.replace(b"(2,)", b"(x,)"), "NumPy header"),
        ("opcode", torch_zip(b"\xff"), "opcode 0xff"),
        ("underflow", torch_zip(b"N(\x86."), "stack"),
        ("memo", torch_zip(b"j\xff\xff\xff\xff."), "memo"),
    ],
    "FILE_MISSING": [("unpacked pickle", dumps({"w": tensor()}), "whole checkpoint")],
    "MODEL_AMBIGUOUS": [
        ("two", zip_of([("a/data.pkl", b""), ("b/data.pkl", b"")]), "'b/data.pkl'")
    ],
    "NAME_COLLISION": [
        ("dots", torch_zip({"a.b": tensor(), "a": {"b": tensor()}}), "'a.b'"),
        ("number and text", torch_zip({1: tensor(), "1": tensor()}), "'1'"),
    ],
    "LIMIT_EXCEEDED": [
        ("doubling", torch_zip(doubling(60, tensor())), "max-tensors"),
        ("doubling of nothing", torch_zip(doubling(60, Storage())), "max-pickle-work"),
        ("opcodes", torch_zip(b"N" + b"2" * 2_000_000, compression=8), "max-pickle-work"),
        ("depth", torch_zip(nested_tensor(50_000)), "max-nesting-depth"),
        (
            "json depth",
            safetensors_of('{"w":' + "[" * 9999 + "]" * 9999 + "}"),
            "max-nesting-depth",
        ),
        ("json values", safetensors_of({"w": [0] * 600_000}), "parsed size"),
        ("cbor depth", burnpack_of({"x": b"\x81" * 99_999}), "max-nesting-depth"),
        ("broadcast", torch_zip(tensor((2**20, 2**20), (0, 0))), "max-broadcast-bytes"),
        ("rank", torch_zip(tensor((1,) * 65, (1,) * 65)), "max-rank"),
        ("name", torch_zip({"n" * 5000: tensor()}), "max-name-bytes"),
    ],
}


@pytest.mark.parametrize(
    ("reason", "content", "words"),
    [
        pytest.param(reason, content, words, id=name)
        for reason, cases in CASES.items()
        for name, content, words in cases
    ],
)
def test_a_bad_file_is_refused(server, reason, content, words):
    model = server.upload(content)
    with refused(reason, words, model):
        server.manifest(model)
    assert server.read(server.upload(GOOD))["w"].data == SIX_FLOATS


def lying_about_size(actual):
    archive = torch_zip({"w": tensor()}, {"0": bytes(actual)}, compression=zipfile.ZIP_DEFLATED)
    return patched(archive, SIZE, 24)


@pytest.mark.parametrize(
    ("content", "words"),
    [
        (patched(DEFLATED, CRC, 1), "CRC"),
        (patched(DEFLATED, COMPRESSED_SIZE, 4), "does not inflate"),
        (lying_about_size(20), "size that it states"),
        (lying_about_size(10_000_000), "size that it states"),
        (GOOD.replace(b"m/data/0", b"m/data/1", 1), "not where the directory places it"),
    ],
    ids=["crc", "cut stream", "too short", "bomb", "local header"],
)
def test_damage_behind_the_headers_fails_the_read(server, content, words):
    model = server.upload(content)
    assert server.manifest(model).tensor_count == 1
    for _ in range(2):
        with refused("FILE_MALFORMED", words):
            server.read(model)
