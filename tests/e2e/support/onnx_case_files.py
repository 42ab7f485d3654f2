"""Where the test cases of the onnx package lie, as a folder for each.

The package has generators for its node cases, where older releases have files. They take a while to
run, so their output is kept under build/.
"""

import fcntl
import functools
import shutil
import warnings
from pathlib import Path

import onnx
from harness import PROJECT
from onnx import numpy_helper
from onnx.backend.test.loader import load_model_tests

DATA = Path(onnx.__file__).parent / "backend" / "test" / "data"
SUITES = ("node", "simple")


def serialize(data, info):
    if isinstance(data, onnx.TensorProto):
        return data.SerializeToString()
    convert = {
        "tensor_type": numpy_helper.from_array,
        "sequence_type": numpy_helper.from_list,
        "optional_type": numpy_helper.from_optional,
    }[info.type.WhichOneof("value")]
    return convert(data, info.name).SerializeToString()


def write_node_cases(folder):
    with warnings.catch_warnings(action="ignore"):
        cases = load_model_tests(kind="node")
    for case in cases:
        (data := folder / case.name / "test_data_set_0").mkdir(parents=True, exist_ok=True)
        onnx.save(case.model, data.parent / "model.onnx")
        graph = case.model.graph
        for stem, arrays, infos in zip(
            ("input", "output"), case.data_sets[0], (graph.input, graph.output), strict=True
        ):
            for i, (array, info) in enumerate(zip(arrays, infos, strict=True)):
                (data / f"{stem}_{i}.pb").write_bytes(serialize(array, info))


@functools.cache
def suite_folder(suite):
    if suite != "node" or (DATA / suite).exists():
        return DATA / suite
    folder = PROJECT / "build" / f"onnx-{onnx.__version__}-node-cases"
    folder.parent.mkdir(exist_ok=True)
    with (folder.parent / "onnx-node-cases.lock").open("w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        if not folder.exists():
            partial = folder.parent / "onnx-node-cases.partial"
            shutil.rmtree(partial, ignore_errors=True)
            write_node_cases(partial)
            partial.rename(folder)
    return folder
