"""Makes cases from ONNX's text syntax, with ONNX Runtime's results as the expected ones."""

import re

import numpy as np
import onnx
import onnxruntime
from burn_crates import Case
from onnx import helper, numpy_helper, parser


def random_array(random, dtype, shape):
    if dtype == np.bool_:
        return np.asarray(random.random(shape) < 0.5)
    if np.issubdtype(dtype, np.integer):
        low = 1 if np.issubdtype(dtype, np.unsignedinteger) else -5
        return np.asarray(random.integers(low, 6, shape), dtype)
    return np.asarray(random.standard_normal(shape), dtype)


def random_inputs(random, values, sizes):
    """Arrays for `values`. `sizes` gives each symbol's extent, and may give whole inputs."""
    arrays = []
    for value in values:
        tensor = value.type.tensor_type
        dtype = helper.tensor_dtype_to_np_dtype(tensor.elem_type)
        if value.name in sizes:
            arrays.append(np.asarray(sizes[value.name], dtype))
        else:
            shape = [sizes.get(dim.dim_param, dim.dim_value) for dim in tensor.shape.dim]
            arrays.append(random_array(random, dtype, shape))
    return arrays


def parse(inputs, body, weights="", opset=23):
    """A model whose outputs are the values named y and something.

    `weights` are declared as inputs are, and filled at random. In `body`, {1, 2} stands for a
    constant list and {{1}} for a scalar: of int64, or with a decimal point of float.
    """
    constants = {}

    def constant(match):
        numbers = re.findall(r"[^{}, ]+", match[0])
        dtype = np.float32 if "." in match[0] else np.int64
        array = np.array([float(n) if "." in n else int(n) for n in numbers], dtype)
        constants[name := f"k{len(constants)}"] = array[0] if "{{" in match[0] else array
        return name

    body = re.sub(
        r"\{\{[-\de.]+\}\}|(?<=[(,] )\{[-\de., ]*\}|(?<=\()\{[-\de., ]*\}", constant, body
    )
    header = f'<ir_version: 10, opset_import: ["": {opset}]>'
    model = parser.parse_model(f"{header} g ({inputs}) => () {{ {body} }}")
    graph = model.graph
    declared = parser.parse_graph(f"g ({weights}) => () {{}}").input
    arrays = random_inputs(np.random.default_rng(1), declared, {})
    constants |= {value.name: array for value, array in zip(declared, arrays, strict=True)}
    for name, array in constants.items():
        graph.initializer.append(numpy_helper.from_array(np.asarray(array), name))
    for node in graph.node:
        graph.output.extend(onnx.ValueInfoProto(name=n) for n in node.output if n.startswith("y"))
    return model


def runs_of(model, all_inputs):
    options = onnxruntime.SessionOptions()
    options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_DISABLE_ALL
    options.log_severity_level = 3
    options.intra_op_num_threads = 1
    session = onnxruntime.InferenceSession(model.SerializeToString(), options)
    names = [value.name for value in session.get_inputs()]
    return [(x, session.run(None, dict(zip(names, x, strict=True)))) for x in all_inputs]


def case_of(name, model, all_sizes=({},), **fields):
    """A case with a run for each of `all_sizes`; see random_inputs()."""
    random = np.random.default_rng(2)
    all_inputs = [random_inputs(random, model.graph.input, sizes) for sizes in all_sizes]
    fields = {"rtol": 1e-4, "scaled_tolerance": 1e-5, **fields}
    return Case(name, model, runs_of(model, all_inputs), **fields)
