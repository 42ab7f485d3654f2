"""The test cases that the onnx package ships, and two independent ways to run them."""

import functools
import warnings
from dataclasses import dataclass

import numpy as np
import onnx
from onnx import numpy_helper
from onnx.reference import ReferenceEvaluator
from onnx_case_files import SUITES, suite_folder
from onnx_graphs import open_session


@dataclass
class Case:
    model: onnx.ModelProto
    feeds: dict
    expected: list

    def frozen(self):
        """The same case with its tensor inputs made initializers."""
        model = onnx.ModelProto()
        model.CopyFrom(self.model)
        model.ir_version = max(model.ir_version, 4)
        feeds = dict(self.feeds)
        del model.graph.input[:]
        for input in self.model.graph.input:
            if input.name in feeds and input.type.HasField("tensor_type"):
                tensor = numpy_helper.from_array(feeds.pop(input.name), input.name)
                model.graph.initializer.append(tensor)
            else:
                model.graph.input.append(input)
        return Case(model, feeds, self.expected)


def case_names(suite):
    return sorted(path.parent.name for path in suite_folder(suite).glob("*/model.onnx"))


def read_value(path, value_type):
    message, convert = {
        "tensor_type": (onnx.TensorProto, numpy_helper.to_array),
        "sequence_type": (onnx.SequenceProto, numpy_helper.to_list),
        "optional_type": (onnx.OptionalProto, numpy_helper.to_optional),
    }[value_type.WhichOneof("value")]
    return convert(message.FromString(path.read_bytes()))


def load_case(suite, name):
    folder = suite_folder(suite) / name
    model = onnx.load(folder / "model.onnx")
    data = folder / "test_data_set_0"
    weights = {tensor.name for tensor in model.graph.initializer}
    inputs = [input for input in model.graph.input if input.name not in weights]
    feeds = {v.name: read_value(data / f"input_{i}.pb", v.type) for i, v in enumerate(inputs)}
    outputs = enumerate(model.graph.output)
    return Case(model, feeds, [read_value(data / f"output_{i}.pb", v.type) for i, v in outputs])


def run_in_runtime(model, feeds):
    return open_session(model).run(None, feeds)


def run_in_reference(model, feeds):
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")
        return ReferenceEvaluator(model).run(None, feeds)


def assert_same(got, wanted):
    if wanted is None:
        assert got is None
    elif isinstance(wanted, list):
        for got_item, wanted_item in zip(got, wanted, strict=True):
            assert_same(got_item, wanted_item)
    elif wanted.dtype.kind in "OUS":
        np.testing.assert_array_equal(np.asarray(got).astype(str), wanted.astype(str))
    else:
        assert (got.dtype, got.shape) == (wanted.dtype, wanted.shape)
        wide = np.complex128 if wanted.dtype.kind == "c" else np.float64
        with np.errstate(invalid="ignore"):
            np.testing.assert_allclose(got.astype(wide), wanted.astype(wide), 1e-3, 1e-7)


def failure(runner, model, case):
    """Why `runner` does not get the case's outputs from `model`, or None if it does."""
    inputs = {input.name for input in model.graph.input}
    feeds = {name: array for name, array in case.feeds.items() if name in inputs}
    try:
        assert_same(runner(model, feeds), case.expected)
    except Exception as error:  # Runners have no common class of errors.
        return f"{type(error).__name__}: {error}"
    return None


@functools.cache
def all_cases():
    return [(suite, name) for suite in SUITES for name in case_names(suite)]
