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
from burn_crates import Case, check, generate_all, read_array
from burn_models import runs_of
from harness import Server
from real_inputs import given_phase, inputs_for, without_padding

# Of an output's difference, as a share of its Euclidean norm.
TOLERANCE = 1e-4
HALF_TOLERANCE = 1e-2
# Where a model amplifies rounding, ONNX Runtime's own results move when it optimises the graph and
# the weights' last bits change. A crate may differ by this many times as much.
ROUNDING_MARGIN = 2
LONGEST_SETTING = 64
CALLS = 6


def typical(seconds):
    """The first call warms up."""
    return statistics.median(seconds[1:])


def nudged(model):
    """A copy with the last bit of each F32 weight changed. Short lists may be settings, and stay."""
    copy = onnx.ModelProto()
    copy.CopyFrom(model)
    for tensor in copy.graph.initializer:
        if tensor.data_type == tensor.FLOAT and np.prod(tensor.dims) > LONGEST_SETTING:
            values = onnx.numpy_helper.to_array(tensor) * np.float32(1 + 2**-23)
            tensor.CopyFrom(onnx.numpy_helper.from_array(values, tensor.name))
    return copy


def run_optimised(case):
    """For each run, ONNX Runtime's outputs and CPU seconds, nudged and with all optimisations."""
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = 1
    options.log_severity_level = 3
    session = onnxruntime.InferenceSession(nudged(case.model).SerializeToString(), options)
    for inputs, _ in case.runs:
        feeds = {value.name: x for value, x in zip(session.get_inputs(), inputs, strict=True)}
        seconds = []
        for _ in range(CALLS):
            start = time.thread_time()
            outputs = session.run(None, feeds)
            seconds.append(time.thread_time() - start)
        yield outputs, typical(seconds)


def is_half(case):
    return any(tensor.data_type == tensor.FLOAT16 for tensor in case.model.graph.initializer)


def differences(case, all_outputs):
    """For each run, that of its worst output, or NaN if any has one."""
    worst = []
    for (inputs, all_expected), outputs in zip(case.runs, all_outputs, strict=True):
        shares = []
        for pair in zip(outputs, all_expected, strict=True):
            actual, expected = np.array(pair, np.float64)
            if is_half(case):
                actual, expected = (without_padding(x, inputs[1]) for x in (actual, expected))
            shares.append(np.linalg.norm(actual - expected) / np.linalg.norm(expected))
        worst.append(np.max(shares))
    return np.array(worst)


def case_for(path):
    """The case, which checks only types and shapes, and the descriptions of its runs."""
    model = onnx.load(path)
    inputs = inputs_for(path.stem, model)
    if path.stem == "kokoro":
        model, inputs = given_phase(model, inputs)
    runs = runs_of(model, inputs.values())
    return Case(path.stem, model, runs, is_random=True, timed_calls=CALLS), list(inputs)


def report(case, labels, folder):
    """Prints the figures, and returns whether the crate's results are near enough."""
    optimised, their_seconds = zip(*run_optimised(case), strict=True)
    outputs = (
        [read_array(folder / f"run{run}/output{i}") for i in range(len(expected))]
        for run, (_, expected) in enumerate(case.runs)
    )
    ours, theirs = differences(case, outputs), differences(case, optimised).max()
    tolerance = HALF_TOLERANCE if is_half(case) else TOLERANCE
    matches = ours.max() <= max(tolerance, ROUNDING_MARGIN * theirs)
    verdict = "matches" if matches else "IS WRONG"
    print(f"{case.name} {verdict}; ONNX Runtime differs from itself by {theirs:.1e}")
    our_seconds = map(typical, case.seconds)
    for label, share, a, b in zip(labels, ours, our_seconds, their_seconds, strict=True):
        print(f"  {label}: {share:.1e}; {a * 1e3:.1f} ms against {b * 1e3:.1f}, {a / b:.2f}")
    return matches


def check_model(path, target, scratch):
    case, labels = case_for(path)
    (root := scratch / case.name / "models").mkdir(parents=True)
    with Server(root.parent, root=root) as server:
        generate_all(server, root, [case], target)
    if faults := check(root.parent, [case]):
        print(f"{case.name}: {faults[case.name]}")
        return False
    return report(case, labels, root.parent / case.name)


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
