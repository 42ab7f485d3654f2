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
HALF_TOLERANCE = 1e-2
# For the extents that the model leaves open: the batch, the sequence, and the past in a cache.
SIZES = ((1, 5, 0), (3, 12, 4))
SMALLEST_VOCABULARY = 100


def inputs_for(model, sizes, random):
    batch, sequence, past = sizes
    named = {"past": past, "total": past + sequence}
    arrays = []
    for value in model.graph.input:
        tensor = value.type.tensor_type
        shape = [
            dim.dim_value or named.get(dim.dim_param, sequence if axis else batch)
            for axis, dim in enumerate(tensor.shape.dim)
        ]
        dtype = onnx.helper.tensor_dtype_to_np_dtype(tensor.elem_type)
        if np.issubdtype(dtype, np.floating):
            arrays.append(random.standard_normal(shape, np.float32).astype(dtype))
        elif value.name == "attention_mask":
            # Each sequence is one shorter than the last.
            lengths = shape[1] - np.arange(shape[0])
            arrays.append((np.arange(shape[1]) < lengths[:, None]).astype(np.int64))
        else:
            count = 2 if value.name == "token_type_ids" else SMALLEST_VOCABULARY
            arrays.append(random.integers(0, count, shape))
    return arrays


def case_for(path):
    model, random = onnx.load(path), np.random.default_rng(0)
    by_shape = {}
    for sizes in SIZES:
        inputs = inputs_for(model, sizes, random)
        by_shape[inputs[0].shape] = inputs
    runs = runs_of(model, by_shape.values())
    is_half = any(tensor.data_type == tensor.FLOAT16 for tensor in model.graph.initializer)
    tolerance = HALF_TOLERANCE if is_half else TOLERANCE
    return Case(path.stem, model, runs, rtol=0, atol=0, scaled_tolerance=tolerance)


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
