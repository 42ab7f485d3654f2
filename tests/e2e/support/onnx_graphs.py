"""Builds small ONNX models, sends them through the server, and runs them in ONNX Runtime."""

import itertools
from collections import Counter

import numpy as np
import onnx
import onnxruntime
from harness import dtype_name
from onnx import TensorProto, helper, numpy_helper

FLOAT = TensorProto.FLOAT
# The graph options that turn on the passes for readable code.
SIMPLIFIED = {
    "enabled_passes": ["simplify_shapes", "fuse_norms", "fuse_activations", "merge_equal_nodes"]
}


def node(op_type, inputs, outputs, **attributes):
    """Inputs and outputs are lists, or names separated by spaces."""
    inputs, outputs = (n.split() if isinstance(n, str) else n for n in (inputs, outputs))
    return helper.make_node(op_type, inputs, outputs, **attributes)


def value(name, shape=None, element=FLOAT):
    return helper.make_tensor_value_info(name, element, shape)


def random(*shape, dtype=np.float32):
    return np.random.default_rng([*shape, 1]).standard_normal(shape).astype(dtype)


def ints(*values):
    return np.array(values, np.int64)


def make_graph(nodes, inputs, outputs, weights=None, **more):
    """`inputs` maps names to F32 shapes, `outputs` names untyped values, or either lists infos."""
    if isinstance(inputs, dict):
        inputs = [value(name, shape) for name, shape in inputs.items()]
    if isinstance(outputs, str):
        outputs = [helper.make_empty_tensor_value_info(name) for name in outputs.split()]
    tensors = [numpy_helper.from_array(np.asarray(a), n) for n, a in (weights or {}).items()]
    return helper.make_graph(nodes, "graph", inputs, outputs, tensors, **more)


def make_model(nodes, inputs, outputs, weights=None, opset=21, functions=(), **more):
    opsets = [helper.make_opsetid("", opset), helper.make_opsetid("custom", 1)]
    graph = make_graph(nodes, inputs, outputs, weights, **more)
    return helper.make_model(graph, opset_imports=opsets, functions=functions, ir_version=10)


def open_session(model):
    """Unoptimised, so that it runs the graph as written. `model` may be a path."""
    options = onnxruntime.SessionOptions()
    options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_DISABLE_ALL
    options.intra_op_num_threads = 1
    options.log_severity_level = 4
    source = model.SerializeToString() if isinstance(model, onnx.ModelProto) else str(model)
    return onnxruntime.InferenceSession(source, options)


def run(model, feeds):
    session = open_session(model)
    return session.run(None, {input.name: feeds[input.name] for input in session.get_inputs()})


def passes_checker(model):
    try:
        onnx.checker.check_model(model, full_check=True)
    except (onnx.checker.ValidationError, onnx.shape_inference.InferenceError):
        return False
    return True


def random_feeds(model):
    """Each symbolic or unknown extent is 2."""
    feeds = {}
    for seed, input in enumerate(model.graph.input):
        tensor = input.type.tensor_type
        shape = [dim.dim_value if dim.HasField("dim_value") else 2 for dim in tensor.shape.dim]
        numbers = np.random.default_rng(seed).standard_normal(shape)
        feeds[input.name] = np.asarray(numbers, helper.tensor_dtype_to_np_dtype(tensor.elem_type))
    return feeds


def kinds(graph):
    return [node.kind for node in graph.nodes]


def op_counts(model):
    return Counter(node.op_type for node in model.graph.node)


def attributes(ir_node):
    """Those of a node of the IR, as Python values."""
    found = {a.name: getattr(a, a.WhichOneof("value")) for a in ir_node.attributes}
    return {name: list(v.values) if hasattr(v, "values") else v for name, v in found.items()}


def tensor_type(value_type):
    """("F32", [2, "batch", None]), with None for the shape if the rank is unknown."""
    tensor = value_type.tensor
    extents = [(dim, dim.WhichOneof("extent")) for dim in tensor.shape.dimensions]
    shape = [kind and getattr(dim, kind) for dim, kind in extents]
    return dtype_name(tensor.dtype), shape if tensor.HasField("shape") else None


class GraphService:
    """Takes models as messages, as bytes, or as names that the server knows."""

    def __init__(self, server, root):
        self.server = server
        self.root = root
        self._numbers = itertools.count()

    def save(self, model):
        if isinstance(model, str):
            return model
        name = f"model{next(self._numbers)}.onnx"
        content = model if isinstance(model, bytes) else model.SerializeToString()
        (self.root / name).write_bytes(content)
        return name

    def graph(self, model, **options):
        """The IR, merged from the stream as graph.proto describes."""
        whole, pieces = None, b""
        for response in self.server.call("GetGraph", model=self.save(model), options=options):
            whole = type(response)() if whole is None else whole
            if response.HasField("fragment"):
                pieces += response.fragment.data
                if response.fragment.last:
                    whole.MergeFromString(pieces)
                    pieces = b""
            else:
                whole.MergeFrom(response)
        return whole.graph

    def export(self, model, **options):
        files = self.server.files(
            "ExportModel",
            model=self.save(model),
            view={"graph": options},
            format="EXPORT_FORMAT_ONNX",
        )
        return onnx.load_from_string(files["model.onnx"])

    def check(self, model, feeds=None, **options):
        """Returns the IR, once the export has proved valid and given the model's outputs."""
        name = self.save(model)
        exported = self.export(name, **options)
        onnx.checker.check_model(with_output_shapes(exported))
        assert [o.name for o in exported.graph.output] == [o.name for o in model.graph.output]
        feeds = {**random_feeds(model), **(feeds or {})}
        for got, wanted in zip(run(exported, feeds), run(model, feeds), strict=True):
            np.testing.assert_allclose(got, wanted, rtol=1e-5, atol=1e-6, strict=True)
        return self.graph(name, **options)


def with_output_shapes(model):
    """ONNX's checker refuses an output of unknown rank, which runtimes accept."""
    copy = onnx.ModelProto()
    copy.CopyFrom(model)
    for output in copy.graph.output:
        if output.type.WhichOneof("value") in (None, "tensor_type"):
            output.type.tensor_type.elem_type = output.type.tensor_type.elem_type or FLOAT
            output.type.tensor_type.shape.SetInParent()
    return copy
