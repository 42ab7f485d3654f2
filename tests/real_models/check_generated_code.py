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
from real_inputs import given_phases, inputs_for

# Of the greatest difference in an output, as a share of its largest magnitude.
TOLERANCE = 5e-4
HALF_TOLERANCE = 2e-2
QUANTISED_TOLERANCE = 0.25
CALLS = 6


def typical(seconds):
    """The first call warms up."""
    return statistics.median(seconds[1:])


def seconds_in_runtime(case):
    """For each run, ONNX Runtime's CPU time with all its optimisations."""
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = 1
    options.log_severity_level = 3
    session = onnxruntime.InferenceSession(case.model.SerializeToString(), options)
    for inputs, _ in case.runs:
        feeds = {value.name: x for value, x in zip(session.get_inputs(), inputs, strict=True)}
        seconds = []
        for _ in range(CALLS):
            start = time.thread_time()
            session.run(None, feeds)
            seconds.append(time.thread_time() - start)
        yield typical(seconds)


def difference(folder, all_expected):
    """That of the worst output of one run, or NaN if any has one."""
    shares = []
    for i, output in enumerate(all_expected):
        actual, expected = np.array([read_array(folder / f"output{i}"), output], np.float64)
        shares.append(np.abs(actual - expected).max() / np.abs(expected).max())
    return np.max(shares)


def matches(model, differences):
    types = {tensor.data_type for tensor in model.graph.initializer}
    tolerance = HALF_TOLERANCE if onnx.TensorProto.FLOAT16 in types else TOLERANCE
    if onnx.TensorProto.INT8 not in types:
        return np.max(differences) <= tolerance
    # A last bit can move a quantised value by a whole step, which later layers amplify. That is
    # rare on short inputs, and so most of a quantised model's are short.
    return np.median(differences) <= tolerance and np.max(differences) <= QUANTISED_TOLERANCE


def case_for(path):
    """The case, which checks only types and shapes, and the descriptions of its runs."""
    model = onnx.load(path)
    inputs = inputs_for(path.stem, model)
    if path.stem == "kokoro":
        model, inputs = given_phases(model, inputs)
    runs = runs_of(model, inputs.values())
    return Case(path.stem, model, runs, is_random=True, timed_calls=CALLS), list(inputs)


def report(case, labels, folder):
    """Prints the figures, and returns whether the crate's results match."""
    shares = [difference(folder / f"run{i}", outputs) for i, (_, outputs) in enumerate(case.runs)]
    is_right = matches(case.model, shares)
    print(case.name, "matches" if is_right else "IS WRONG")
    times = zip(map(typical, case.seconds), seconds_in_runtime(case), strict=True)
    for label, share, (a, b) in zip(labels, shares, times, strict=True):
        print(f"  {label}: {share:.1e}; {a * 1e3:.1f} ms against {b * 1e3:.1f}, {a / b:.2f}")
    return is_right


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
    found = [list(arguments.folder.glob(f"{pattern}.onnx")) for pattern in arguments.patterns]
    assert all(found), "the folder has no model for some pattern"
    outcomes = []
    for path in sorted(set().union(*found)):
        with tempfile.TemporaryDirectory() as scratch:
            folder = (arguments.keep or Path(scratch)).resolve()
            outcomes.append(check_model(path, TARGETS[arguments.target], folder))
    sys.exit(not all(outcomes))


if __name__ == "__main__":
    main()
