"""Inference over the cases of the onnx package, with nothing declared but their inputs."""

import warnings
from collections import Counter

import onnx
import pytest
from inferred import infer
from onnx import TensorProto, numpy_helper
from onnx.reference import ReferenceEvaluator
from onnx_cases import Case, all_cases, assert_same, load_case
from onnx_graphs import open_session

# How many node cases must infer the type and every extent of each output.
REQUIRED_EXACT = {"given": 1800, "frozen": 2160}
# Integer inputs up to this size are taken for shapes, axes and the like.
PARAMETER_SIZE = 8


def undeclared(case):
    model = onnx.ModelProto()
    model.CopyFrom(case.model)
    del model.graph.value_info[:]
    for output in model.graph.output:
        output.ClearField("type")
    return Case(model, case.feeds, case.expected)


def symbolic(case):
    """The model with a symbol for each extent of its data, and its parameters frozen."""
    model, symbols = undeclared(case).model, {}
    for input in list(model.graph.input):
        array = case.feeds.get(input.name)
        if not input.type.HasField("tensor_type") or array is None:
            continue
        is_integer = input.type.tensor_type.elem_type in (TensorProto.INT64, TensorProto.INT32)
        is_parameter = is_integer or input.name in ("scales", "depth")
        if is_parameter and array.ndim <= 1 and array.size <= PARAMETER_SIZE:
            model.graph.initializer.append(numpy_helper.from_array(array, input.name))
            continue
        for dim, extent in zip(input.type.tensor_type.shape.dim, array.shape, strict=False):
            dim.dim_param = f"d{len(symbols)}"
            symbols[dim.dim_param] = extent
    return model, symbols


def intermediates(case):
    """The values inside the main graph, from a runner that gets the case's outputs right."""
    model = undeclared(case).model
    outputs = {output.name for output in model.graph.output}
    inner = [n for node in model.graph.node for n in node.output if n and n not in outputs]
    if not inner:
        return {}
    model.graph.output.extend(map(onnx.helper.make_empty_tensor_value_info, inner))
    for runner in (open_session, ReferenceEvaluator):
        try:
            with warnings.catch_warnings(action="ignore"):
                values = runner(model).run(None, case.feeds)
            assert_same(values[: len(case.expected)], case.expected)
        except Exception:  # Runners have no common class of errors.
            continue
        return dict(zip(inner, values[len(case.expected) :], strict=True))
    return {}


def is_exact(inferred, real):
    if inferred.kind == "optional":
        return real is not None and is_exact(inferred.element, real)
    return (inferred.element or inferred).is_static()


@pytest.fixture(scope="module")
def results(graphs, sample):
    """The faults found in the cases, and counts of what was inferred and checked."""
    faults, counts = [], Counter()
    for suite, name in sample(all_cases()):
        case = load_case(suite, name)
        names = [output.name for output in case.model.graph.output]
        values = {**intermediates(case), **dict(zip(names, case.expected, strict=True))}
        bare = undeclared(case)
        variants = {
            "given": (bare.model, {}),
            "frozen": (bare.frozen().model, {}),
            "symbolic": symbolic(case),
        }
        for variant, (model, symbols) in variants.items():
            inference = infer(graphs, model)
            found = inference.contradictions(values, symbols)
            faults += [f"{name}, {variant}: {fault}" for fault in found]
            counts["checked"] += len(inference.types.keys() & values.keys())
            counts["folded"] += len(inference.constants.keys() & values.keys())
            if suite == "node":
                exact = all(is_exact(inference.outputs[n], values[n]) for n in names)
                counts[variant] += exact
    print(dict(counts))
    return faults, counts


def test_nothing_is_inferred_or_folded_wrongly(results, sample):
    faults, counts = results
    assert not faults, "\n".join(faults[:40])
    assert counts["checked"] > sample.least(24_000)
    assert counts["folded"] > sample.least(5_500)


@pytest.mark.parametrize("variant", REQUIRED_EXACT)
def test_most_outputs_are_inferred_exactly(results, sample, variant):
    _, counts = results
    assert counts[variant] >= sample.least(REQUIRED_EXACT[variant])
