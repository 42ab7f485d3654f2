"""Every case of the onnx package gives an IR, and is as right after export as before."""

import re

import numpy as np
import onnx
import pytest
from onnx import numpy_helper
from onnx_case_files import DATA
from onnx_cases import (
    all_cases,
    case_names,
    failure,
    load_case,
    run_in_reference,
    run_in_runtime,
)
from onnx_graphs import passes_checker, run, tensor_type

# Matches the 18 cases whose original neither runner gets right.
NO_RUNNER = re.compile(
    "bernoulli|image_decoder|gradient_of|FLOAT(16)?_to_U?INT[24]|^test_range_.*_expanded"
)


def test_the_cases_are_those_of_onnx_1_24():
    assert len(case_names("node")) == 2228
    assert len(all_cases()) == 2228 + 23


@pytest.mark.sampled
@pytest.mark.parametrize("frozen", [False, True], ids=["given", "frozen"])
@pytest.mark.parametrize(("suite", "name"), all_cases())
def test_case(graphs, suite, name, frozen):
    case = load_case(suite, name)
    case = case.frozen() if frozen else case
    saved = graphs.save(case.model)
    names = [output.name for output in case.model.graph.output]
    graph = graphs.graph(saved)
    assert [output.original_name for output in graph.outputs] == names
    assert not graph.unknown_operators

    exported = graphs.export(saved)
    onnx.checker.check_model(exported, full_check=passes_checker(case.model))
    assert [output.name for output in exported.graph.output] == names
    # Each runner must get the export right unless it gets the original wrong.
    problems = {
        runner: failure(runner, exported, case) for runner in (run_in_runtime, run_in_reference)
    }
    for runner, problem in problems.items():
        assert not problem or failure(runner, case.model, case), f"{runner.__name__}: {problem}"
    assert not all(problems.values()) or NO_RUNNER.search(name), problems


@pytest.mark.parametrize("path", sorted((DATA / "light").glob("*.onnx")), ids=lambda p: p.stem)
def test_zoo_model(graphs, path):
    saved = graphs.save(path.read_bytes())
    graph = graphs.graph(saved)
    assert all(tensor_type(v.type)[1] is not None for n in graph.nodes for v in n.outputs)

    (image,) = graph.inputs
    shape = tensor_type(image.type)[1]
    # The input for which the package stores the output.
    pixels = (np.arange(np.prod(shape)).reshape(shape) / np.prod(shape)).astype(np.float32)
    (got,) = run(graphs.export(saved), {image.original_name: pixels})
    wanted = numpy_helper.to_array(onnx.load_tensor(path.with_name(f"{path.stem}_output_0.pb")))
    np.testing.assert_allclose(got, wanted, rtol=2e-3)
