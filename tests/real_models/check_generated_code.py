"""Compares the Burn crates of real models with ONNX Runtime, in results and in CPU time.

FOLDER holds what make_onnx_models.py wrote. Needs tests/requirements.txt, cargo and a built server.
"""

import argparse
import statistics
import sys
import tempfile
import time
from pathlib import Path

sys.path += [
    str(Path(__file__).resolve().parents[1] / part) for part in ("e2e/support", "conformance/burn")
]

import numpy as np
import onnx
import onnxruntime
from burn_build import BURN_0_22, TARGETS
from burn_crates import Case, check, generate_all
from burn_models import runs_of
from harness import Server
from real_inputs import given_phase, inputs_for

# As a share of an output's largest magnitude.
TOLERANCE = 1e-4
# For models that round as they go, where the last bit of a sum can move a value by a whole step.
ROUNDING_TOLERANCE = 5e-2
CALLS = 6


def tolerance_for(model):
    narrow = (onnx.TensorProto.FLOAT16, onnx.TensorProto.INT8)
    rounds = any(tensor.data_type in narrow for tensor in model.graph.initializer)
    return ROUNDING_TOLERANCE if rounds else TOLERANCE


def typical(seconds):
    """The first call warms up."""
    return statistics.median(seconds[1:])


def time_in_runtime(case):
    """For each run, ONNX Runtime's CPU seconds with all its optimisations, and how far they move
    its own results."""
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = 1
    options.log_severity_level = 3
    session = onnxruntime.InferenceSession(case.model.SerializeToString(), options)
    for inputs, expected in case.runs:
        feeds = {value.name: x for value, x in zip(session.get_inputs(), inputs, strict=True)}
        seconds = []
        for _ in range(CALLS):
            start = time.thread_time()
            outputs = session.run(None, feeds)
            seconds.append(time.thread_time() - start)
        pairs = zip(outputs, expected, strict=True)
        yield typical(seconds), max(np.abs(a - b).max() / np.abs(b).max() for a, b in pairs)


def cases_for(path):
    """Each with the descriptions of its runs."""

    def case(name, model, inputs, **fields):
        runs, tolerance = runs_of(model, inputs.values()), tolerance_for(model)
        fields |= {"rtol": 0, "atol": 0, "scaled_tolerance": tolerance, "timed_calls": CALLS}
        return Case(name, model, runs, **fields), list(inputs)

    model = onnx.load(path)
    inputs = inputs_for(path.stem, model)
    yield case(path.stem, model, inputs, is_random=path.stem == "kokoro")
    if path.stem == "kokoro":
        yield case("kokoro_given_phase", *given_phase(model, inputs))


def report(case, labels):
    theirs = list(time_in_runtime(case))
    difference = "shape only" if case.is_random else f"{case.error:.1e}"
    print(f"{case.name}: {difference}; ONNX Runtime from itself {max(t[1] for t in theirs):.1e}")
    for label, ours, (seconds, _) in zip(labels, map(typical, case.seconds), theirs, strict=True):
        print(f"  {label}: {ours * 1e3:.1f} ms against {seconds * 1e3:.1f}, {ours / seconds:.2f}")


def check_model(path, target, scratch):
    """Prints the outcomes, and returns whether all is well."""
    faults = {}
    for case, labels in cases_for(path):
        (root := scratch / case.name / "models").mkdir(parents=True)
        with Server(root.parent, root=root) as server:
            generate_all(server, root, [case], target)
        faults |= check(root.parent, [case])
        if case.name in faults:
            print(f"{case.name}: {faults[case.name]}")
        else:
            report(case, labels)
    return not faults


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("patterns", nargs="*", default=["*"], help="such as 'minilm*'")
    parser.add_argument("--target", choices=TARGETS, default=str(BURN_0_22))
    parser.add_argument("--keep", type=Path, help="a new folder for the programs, to profile them")
    arguments = parser.parse_args()
    paths = [p for pattern in arguments.patterns for p in arguments.folder.glob(f"{pattern}.onnx")]
    assert paths, "the folder has no such models"
    outcomes = []
    for path in sorted(paths):
        with tempfile.TemporaryDirectory() as scratch:
            folder = (arguments.keep or Path(scratch)).resolve()
            outcomes.append(check_model(path, TARGETS[arguments.target], folder))
    sys.exit(not all(outcomes))


if __name__ == "__main__":
    main()
