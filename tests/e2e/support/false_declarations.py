"""Gives a valid ONNX model the false declarations that exporters and editors leave behind."""

import random

import onnx
from onnx import helper
from onnx_graphs import open_session


def all_values(model, feeds):
    """What each node of the main graph gives in ONNX Runtime, by name."""
    bare = onnx.ModelProto()
    bare.CopyFrom(model)
    names = [name for node in bare.graph.node for name in node.output if name]
    del bare.graph.output[:]
    bare.graph.output.extend(map(helper.make_empty_tensor_value_info, names))
    return dict(zip(names, open_session(bare).run(None, feeds), strict=True))


def declared(model, values, shape_of=lambda array: array.shape):
    """A copy of `model` that declares each of `values` with the shape `shape_of` gives for it."""
    copy = onnx.ModelProto()
    copy.CopyFrom(model)
    outputs = {output.name: output for output in copy.graph.output}
    for name, array in values.items():
        element = helper.np_dtype_to_tensor_dtype(array.dtype)
        info = outputs.get(name) or copy.graph.value_info.add()
        info.CopyFrom(helper.make_tensor_value_info(name, element, shape_of(array)))
    return copy


def spoiled(model, feeds, seed):
    """A copy with merged names for its inputs' axes, and stale extents and ranks elsewhere.

    It computes what `model` does, and takes the same inputs.
    """
    chance = random.Random(seed)
    names = ["seq", "batch"][: chance.randint(1, 2)]
    # One contradiction discredits a file's other claims, so some files have few false ones.
    staleness = chance.choice([0, 0.05, 0.3])

    def stale_shape(array):
        if chance.random() >= staleness:
            return [None] * array.ndim
        rank = chance.choice([array.ndim] * 3 + [array.ndim + 1, max(array.ndim - 1, 0)])
        return chance.choices([0, 1, 2, 3, *names], k=rank)

    values = all_values(model, feeds)
    copy = declared(model, values, stale_shape)
    # What inference cannot know is where a false claim goes unnoticed.
    infos = {info.name: info for info in (*copy.graph.value_info, *copy.graph.output)}
    for node in copy.graph.node:
        dims = infos[node.output[0]].type.tensor_type.shape.dim
        if node.op_type in ("NonZero", "Compress"):
            for dim in dims[-1:]:
                dim.dim_value = chance.randint(0, 1)
        elif node.op_type == "Squeeze" and len(node.input) == 1:
            dims.add()
    for value in copy.graph.input:
        for dim in value.type.tensor_type.shape.dim:
            if dim.dim_param:
                dim.dim_param = chance.choice(names)
    return copy
