"""Exported files are what safetensors and Burn expect."""

import json
import struct

import numpy as np
import pytest
import safetensors
import safetensors.numpy
from handmade_files import fixture_bytes, tensor, torch_zip
from harness import NUMPY_TYPES, refused


def export(server, content, file_format, view=None):
    fields = {"model": server.upload(content), "format": f"EXPORT_FORMAT_{file_format}"}
    [exported] = server.files("ExportModel", view=view, **fields).values()
    return exported


@pytest.mark.parametrize(
    "name", ["dtypes.safetensors", "views_deflated.pt", "protocol_2.pt", "burn.bpk"]
)
def test_the_safetensors_library_opens_an_export(server, name):
    exported = export(server, fixture_bytes(name), "SAFETENSORS")
    opened = {
        key: (t["dtype"], t["shape"], t["data"]) for key, t in safetensors.deserialize(exported)
    }
    served = server.read(server.upload(fixture_bytes(name)))
    assert opened == {key: (t.dtype, t.shape, t.data) for key, t in served.items()}

    (length,) = struct.unpack_from("<Q", exported)
    header = json.loads(exported[8 : 8 + length])
    for key, (dtype, _, _) in opened.items():
        width = np.dtype(NUMPY_TYPES.get(dtype, "u1")).itemsize
        assert (8 + length + header[key]["data_offsets"][0]) % width == 0


def test_names_and_metadata_stay_text(server, tmp_path):
    odd = '"},\\\n\0é😀'
    content = safetensors.numpy.save({odd: np.arange(3.0)}, {odd: odd})
    through_burnpack = export(server, content, "BURNPACK")
    (tmp_path / "out").write_bytes(export(server, through_burnpack, "SAFETENSORS"))
    with safetensors.safe_open(tmp_path / "out", "numpy") as file:
        assert file.metadata() == {odd: odd}
        assert file.get_tensor(odd).tolist() == [0, 1, 2]


def test_burnpack_is_written_as_burn_writes_it_ids_included(server):
    original = fixture_bytes("burn.bpk")
    assert export(server, original, "BURNPACK") == original
    view = {"steps": [{"rename": {"pattern": "^weight$", "replacement": "weighs"}}]}
    assert export(server, original, "BURNPACK", view) == original.replace(b"weight", b"weighs")


@pytest.mark.parametrize(
    ("content", "file_format", "reason", "words"),
    [
        (fixture_bytes("dtypes.pt"), "SAFETENSORS", "EXPORT_UNSUPPORTED", "no type C128"),
        (fixture_bytes("dtypes.pt"), "BURNPACK", "EXPORT_UNSUPPORTED", "Burnpack has no type"),
        (torch_zip({"__metadata__": tensor()}), "SAFETENSORS", "EXPORT_UNSUPPORTED", "reserved"),
        (torch_zip(tensor((3, 2**30), (0, 0))), "BURNPACK", "EXPORT_UNSUPPORTED", "Burn loads no"),
        (fixture_bytes("unsupported.pt"), "SAFETENSORS", "TENSOR_UNSUPPORTED", "Select"),
    ],
    ids=["complex128", "burn type", "reserved name", "burn size", "unsupported"],
)
def test_what_a_format_cannot_hold_is_refused(server, content, file_format, reason, words):
    with refused(reason, words):
        export(server, content, file_format)
