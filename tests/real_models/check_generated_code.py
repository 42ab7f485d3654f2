"""Compares the Burn crates of real models with ONNX Runtime.

FOLDER holds what make_onnx_models.py wrote. Needs tests/requirements.txt, cargo and a built server.
"""

import argparse
import sys
import tempfile
from pathlib import Path

sys.path += [
    str(Path(__file__).resolve().parents[1] / part) for part in ("e2e/support", "conformance/burn")
]

import numpy as np
import onnx
from burn_build import BURN_0_22, TARGETS
from burn_crates import Case, check, generate_all
from burn_models import runs_of
from harness import Server

TOLERANCE = 1e-4
# For the first two axes, where the model leaves them open.
SIZES = ((1, 5), (3, 12))


def inputs_for(model, sizes, random):
    arrays = []
    for value in model.graph.input:
        tensor = value.type.tensor_type
        shape = [dim.dim_value or sizes[axis] for axis, dim in enumerate(tensor.shape.dim)]
        if tensor.elem_type == onnx.TensorProto.FLOAT:
            arrays.append(random.standard_normal(shape, np.float32))
        elif value.name == "attention_mask":
            # Each sequence is one shorter than the last.
            lengths = shape[1] - np.arange(shape[0])
            arrays.append((np.arange(shape[1]) < lengths[:, None]).astype(np.int64))
        else:
            arrays.append(random.integers(0, 2 if value.name == "token_type_ids" else 128, shape))
    return arrays


def case_for(path):
    model, random = onnx.load(path), np.random.default_rng(0)
    by_shape = {}
    for sizes in SIZES:
        inputs = inputs_for(model, sizes, random)
        by_shape[inputs[0].shape] = inputs
    runs = runs_of(model, by_shape.values())
    return Case(path.stem, model, runs, rtol=0, atol=0, scaled_tolerance=TOLERANCE)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--target", choices=TARGETS, default=str(BURN_0_22))
    arguments = parser.parse_args()
    cases = [case_for(path) for path in sorted(arguments.folder.glob("*.onnx"))]
    assert cases, "the folder has no models"
    with tempfile.TemporaryDirectory() as name:
        scratch = Path(name)
        (root := scratch / "models").mkdir()
        with Server(scratch, root=root) as server:
            generate_all(server, root, cases, TARGETS[arguments.target])
        faults = check(scratch, cases)
    for case in cases:
        shapes = " and ".join(str(list(inputs[0].shape)) for inputs, _ in case.runs)
        print(f"{case.name} on {shapes}: {faults.get(case.name) or f'{case.error:.1e}'}")
    sys.exit(bool(faults))


if __name__ == "__main__":
    main()
