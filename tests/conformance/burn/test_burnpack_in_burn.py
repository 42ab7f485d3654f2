"""Burnpack both ways against Burn 0.22, whose side is burnpack_peer.rs."""

from pathlib import Path

import numpy as np
import pytest
import safetensors.numpy
from burn_build import BURN_0_22
from burn_crates import PROFILE, TYPE_NAMES, Case, cargo, generate, write_crate
from burn_models import parse
from harness import NUMPY_TYPES

pytestmark = [pytest.mark.cargo, pytest.mark.timeout(1800)]

GROUPS = {
    "floats": (("F16", "BF16", "F32", "F64"), [[0.5, 1.5, 2.5], [-1, -2, -3]]),
    "signed": (("I8", "I16", "I32", "I64"), [1, -2, 3]),
    "unsigned": (("U8", "U16", "U32", "U64"), [1, 2, 255]),
}
SAMPLE = {
    f"{group}.{i}": np.array(values, NUMPY_TYPES[name])
    for group, (names, values) in GROUPS.items()
    for i, name in enumerate(names)
} | {"mask": np.array([True, False])}


@pytest.fixture
def peer(server, root, tmp_path):
    """Runs the program, which has the dependencies of a generated crate."""
    case = Case("any", parse("float[2] x", "y = Neg(x)"), [], options={"crate_name": "peer"})
    assert generate(server, root, case, BURN_0_22)
    manifest = case.files["Cargo.toml"] + PROFILE.encode()
    source = Path(__file__).with_name("burnpack_peer.rs").read_bytes()
    write_crate(tmp_path / "peer", {"Cargo.toml": manifest, "src/main.rs": source})

    def run(*arguments):
        done = cargo(tmp_path / "peer", BURN_0_22, "run", "--", *arguments)
        assert done.returncode == 0, done.stderr
        return done.stdout

    return run


def test_what_burn_writes_is_read(server, root, peer):
    peer("save", root)
    for name in ("store.bpk", "record.bpk", "scalars.bpk"):
        tensors = server.read(name)
        assert tensors.keys() == SAMPLE.keys()
        for key, expected in SAMPLE.items():
            np.testing.assert_array_equal(tensors[key].array, expected, strict=True)
    assert dict(server.manifest("scalars.bpk").metadata) == {
        "scalars.int": "-7",
        "scalars.uint": str(2**64 - 1),
        "scalars.float": "0.25",
        "scalars.bool": "true",
    }


def test_burn_reads_what_is_written(server, root, peer):
    # Not the values that the program starts with.
    tensors = {name: np.ascontiguousarray(array[::-1]) for name, array in SAMPLE.items()}
    safetensors.numpy.save_file(tensors, root / "sample.safetensors")
    server.cli("export", "sample.safetensors", "-o", root / "out.bpk", "--format", "burnpack")
    expected = [
        f"{TYPE_NAMES[array.dtype].replace('BOOL', 'Bool(Native)')} {list(array.shape)} "
        f"{array.astype(float).ravel().tolist()}"
        for array in tensors.values()
    ]
    assert peer("load", root / "out.bpk").splitlines() == expected * 2
