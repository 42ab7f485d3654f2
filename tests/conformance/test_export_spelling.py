"""Exports of nodes on which ONNX's checker, its opsets and its runtime differ."""

import itertools

import numpy as np
import onnx
import pytest
from onnx import TensorProto
from onnx_graphs import attributes, make_model, node, passes_checker, random, run, value

SAME = ["SAME_UPPER", "SAME_LOWER"]


def with_shape_reader(first, extents, opset, weights=None):
    """Runs `first` from x to h, and gives h's shape and h reshaped by it."""
    nodes = [first, node("Shape", "h", "s"), node("Reshape", "h s", "r"), node("Add", "r h", "y")]
    outputs = [value("y", [None] * len(extents)), value("s", [len(extents)], TensorProto.INT64)]
    return make_model(nodes, {"x": extents}, outputs, weights, opset)


def check_fully(graphs, model):
    assert passes_checker(model)
    graphs.check(model)
    exported = graphs.export(model)
    onnx.checker.check_model(exported, full_check=True)
    assert exported.opset_import[0].version == model.opset_import[0].version


@pytest.mark.parametrize(
    ("op_type", "opset"),
    [("MaxPool", 10), ("MaxPool", 22), ("AveragePool", 14), ("AveragePool", 22), ("LpPool", 18)],
)
def test_a_pool_whose_last_window_is_dropped(graphs, op_type, opset):
    windows = [
        {"kernel_shape": [2, 2], "strides": [2, 2], "pads": [1, 1, 1, 1]},
        {"kernel_shape": [1, 3], "strides": [3, 2]},
        {"kernel_shape": [1, 3], "strides": [3, 2], "auto_pad": "VALID"},
        *({"kernel_shape": [2, 3], "strides": [2, 3], "auto_pad": mode} for mode in SAME),
    ]
    for window, extents in itertools.product(windows, ([1, 1, 5, 7], ["n", 1, 6, 8])):
        pool = node(op_type, "x", "h", ceil_mode=1, **window)
        check_fully(graphs, with_shape_reader(pool, extents, opset))


def test_the_indices_of_such_a_pool(graphs):
    pool = node("MaxPool", "x", "y i", ceil_mode=1, kernel_shape=[2], strides=[2], pads=[1, 1])
    outputs = [value("y", [1, 1, 4]), value("i", [1, 1, 4], TensorProto.INT64)]
    check_fully(graphs, make_model([pool], {"x": [1, 1, 5]}, outputs, opset=14))


@pytest.mark.parametrize("opset", [9, 13, 22])
@pytest.mark.parametrize("mode", SAME)
@pytest.mark.parametrize("kernel", [1, 2, 3, 4])
def test_a_transposed_convolution_with_same_and_output_padding(graphs, opset, mode, kernel):
    deconv = node("ConvTranspose", "x w", "h", auto_pad=mode, output_padding=[1], strides=[3])
    check_fully(graphs, with_shape_reader(deconv, [1, 2, 4], opset, {"w": random(2, 3, kernel)}))


def test_an_output_shape_may_include_batch_and_channels(graphs):
    def model(shape):
        deconv = node("ConvTranspose", "x w", "y", output_shape=shape, strides=[2, 2])
        return make_model([deconv], {"x": [1, 2, 4, 4]}, "y", {"w": random(2, 3, 3, 3)}, 11)

    feeds = {"x": random(1, 2, 4, 4)}
    exported = graphs.export(model([1, 3, 8, 8]))
    onnx.checker.check_model(exported, full_check=True)
    np.testing.assert_array_equal(run(exported, feeds), run(model([8, 8]), feeds))


@pytest.mark.parametrize(
    ("mode", "rounding", "upgraded"),
    [
        ("nearest", "floor", True),
        ("nearest", "round_prefer_floor", True),
        ("nearest", "round_prefer_ceil", False),
        ("nearest", "ceil", False),
        ("linear", "floor", False),
    ],
)
def test_the_resize_mode_that_opset_13_dropped(graphs, mode, rounding, upgraded):
    settings = {"coordinate_transformation_mode": "tf_half_pixel_for_nn", "mode": mode}
    resize = node("Resize", "x none scales", "h", nearest_mode=rounding, **settings)
    nodes = [resize, node("Squeeze", "h", "y", axes=[0])]
    for scales in ([1.5, 0.5], [2, 3], [0.7, 1], [0.25, 1.25]):
        weights = {"none": np.float32([]), "scales": np.float32([1, 1, *scales])}
        model = make_model(nodes, {"x": [1, 2, 12, 18]}, "y", weights, 11)
        graph = graphs.check(model)
        exported = graphs.export(model)
        assert (b"tf_half_pixel" not in exported.SerializeToString()) == upgraded
        assert exported.opset_import[0].version == (13 if upgraded else 11)
        assert (attributes(graph.nodes[0])["mode"], bool(graph.warnings)) == (mode, not upgraded)


@pytest.mark.parametrize("end", [2**31 - 1, 2**63 - 1])
def test_a_backward_slice_to_the_greatest_integer_is_left_to_the_runtime(graphs, end):
    bounds = {"start": [-1], "end": [end], "axis": [0], "step": [-1]}
    nodes = [node("Slice", "c start end axis step", "y"), node("Shape", "y", "s")]
    graph = graphs.check(make_model(nodes, {}, "y s", {"c": random(5), **bounds}))
    assert [n.op_type for n in graph.nodes] == ["Slice", "Shape"]
