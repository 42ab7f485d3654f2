"""Makes the crate of a case with the published burn-onnx, in the form that burn_crates checks."""

import shutil
import subprocess
import tempfile
from pathlib import Path

from burn_build import TARGET_FOLDER, Target
from burn_crates import PROFILE, cargo, write_crate
from burn_node_cases import inputs_of
from onnx import TensorProto

TARGET = Target("0.22", ("Flex",))
TEMPLATE = Path(__file__).with_name("burn_onnx_crate")
MANIFEST = (TEMPLATE / "Cargo.toml").read_bytes()
GENERATOR = (TEMPLATE / "src/main.rs").read_bytes()
ADAPTER = (TEMPLATE / "src/lib.rs").read_bytes()
HALVES = {TensorProto.FLOAT16, TensorProto.BFLOAT16}
BURN_TYPES = {TensorProto.BOOL, TensorProto.FLOAT, TensorProto.DOUBLE, *HALVES} | {
    getattr(TensorProto, f"{kind}{bits}") for kind in ("INT", "UINT") for bits in (8, 16, 32, 64)
}


def build_generator(folder):
    """Returns the program's path."""
    write_crate(folder, {"Cargo.toml": MANIFEST + PROFILE.encode(), "src/main.rs": GENERATOR})
    done = cargo(folder, TARGET, "build")
    assert done.returncode == 0, done.stderr
    return shutil.copy(TARGET_FOLDER / "debug/burn-onnx-crate", folder)


def generate(command, case):
    """Like burn_crates.generate. The command refuses a model by panicking."""
    values = (*inputs_of(case.model), *case.model.graph.output)
    types = {value.type.tensor_type.elem_type for value in values}
    case.target, case.files, case.refusals = TARGET, {}, []
    if not types <= BURN_TYPES:
        # It may write a crate that takes an f32 in the place of such a value. No one could call it.
        case.refusals = ["An input or output is no tensor, or has a type that Burn lacks."]
        return False
    # Neither its choice of types nor its rounding counts against it.
    case.exact_types, case.scaled_tolerance = False, 1e-2 if types & HALVES else 1e-4
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        (folder / "model.onnx").write_bytes(case.model.SerializeToString())
        done = subprocess.run(command, cwd=folder, capture_output=True, text=True, timeout=600)
        if done.returncode != 0:
            case.refusals = [done.stderr]
            return False
        case.files = {
            "Cargo.toml": MANIFEST,
            "src/lib.rs": ADAPTER,
            "src/model.rs": (folder / "model.rs").read_bytes(),
            "model.bpk": (folder / "model.bpk").read_bytes(),
        }
    return True
