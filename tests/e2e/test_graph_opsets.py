"""Old spellings and meanings survive the upgrade, and exports declare an opset that runs."""

import grpc
import numpy as np
import pytest
from harness import reason_of, refused
from onnx import TensorProto, helper
from onnx.reference import ReferenceEvaluator
from onnx_graphs import ints, kinds, make_graph, make_model, node, random, run, value

IMAGE = [2, 4, 5, 6]
POSITIVE = {name: np.abs(random(4)) + i for i, name in enumerate("sbmv")}
EMPTY = np.zeros(0, np.float32)


def floats(*values):
    return np.array(values, np.float32)


def one(op_type, opset, weights=None, outputs="y", shape=IMAGE, element=TensorProto.FLOAT, **given):
    nodes = [node(op_type, ["x", *(weights or {})], outputs, **given)]
    return make_model(nodes, [value("x", shape, element)], outputs, weights, opset)


def opset_of(model):
    return next(opset.version for opset in model.opset_import if not opset.domain)


OLD = {
    **{
        f"{op_type} axis {axis}": one(op_type, 11, axis=axis)
        for op_type in ("Softmax", "LogSoftmax", "Hardmax")
        for axis in (None, 0, 2, 3, -1, -2)
    },
    "Softmax of symbols": one("Softmax", 9, shape=["a", "b", "c"]),
    **{
        f"Reduce{name} {axes}": one(f"Reduce{name}", 11, axes=axes, keepdims=0)
        for name in ("L1", "L2", "LogSumExp", "Max", "Mean", "Min", "Prod", "Sum", "SumSquare")
        for axes in (None, [1, -1])
    },
    "Clip": one("Clip", 7, min=-0.5, max=0.25),
    "Clip above": one("Clip", 10, max=0.25),
    "Clip halves": one("Clip", 10, element=TensorProto.FLOAT16, min=-0.3),
    "Pad": one("Pad", 10, pads=[0, 0, 1, 2, 0, 0, 3, 0], value=1.5),
    "Pad doubles": one("Pad", 10, element=TensorProto.DOUBLE, pads=[1] * 8, value=0.1),
    "Pad reflect": one("Pad", 7, pads=[0, 0, 1, 2, 0, 0, 3, 0], mode="reflect"),
    "Slice": one("Slice", 9, starts=[1, -3], ends=[1 << 62, -1], axes=[3, 1]),
    "Slice leading": one("Slice", 9, starts=[1], ends=[2]),
    "Split": one("Split", 11, outputs="y z", axis=1, split=[1, 3]),
    "Split evenly": one("Split", 13, outputs="y z w", axis=-1),
    "Squeeze": one("Squeeze", 11, shape=[1, 3, 1], axes=[-1]),
    "Squeeze all": one("Squeeze", 11, shape=[1, 3, 1]),
    "Unsqueeze": one("Unsqueeze", 9, axes=[0, 3]),
    "TopK": one("TopK", 9, outputs="y z", k=2),
    "Dropout": one("Dropout", 10, ratio=0.25),
    "Scatter": one("Scatter", 9, {"i": ints([1, 0]), "u": random(1, 2)}, shape=[2, 2]),
    "Upsample 7": one("Upsample", 7, scales=[1.0, 1.0, 2.0, 1.7]),
    "Upsample 9": one("Upsample", 9, {"s": floats(1, 1, 2, 3)}, mode="linear"),
    **{
        f"Resize {mode} {scales}": one("Resize", 10, {"s": floats(1, 1, *scales)}, mode=mode)
        for mode in ("nearest", "linear")
        for scales in ((1.7, 3), (0.6, 0.7), (0.6, 1.7))
    },
    "Resize to sizes": one("Resize", 11, {"r": EMPTY, "s": EMPTY, "n": ints(2, 4, 7, 3)}),
    "RoiAlign": one("RoiAlign", 10, {"r": floats([0.5, 1, 4, 3]), "i": ints(1)}, output_width=2),
    "GridSample": one("GridSample", 16, {"g": random(2, 3, 3, 2)}),
    "GridSample cubic": one("GridSample", 16, {"g": random(2, 3, 3, 2)}, mode="bicubic"),
    "DFT": one("DFT", 17, shape=[2, 4, 4, 1]),
    "GroupNormalization": one(
        "GroupNormalization",
        18,
        {"s": floats(2, 3), "b": floats(5, 7)},
        shape=["n", 6, 3],
        num_groups=2,
    ),
    "BatchNormalization": one("BatchNormalization", 7, POSITIVE),
    "BatchNormalization per element": one(
        "BatchNormalization",
        7,
        {name: np.abs(random(4, 5, 6)) + i for i, name in enumerate("sbmv")},
        spatial=0,
    ),
}


@pytest.mark.parametrize("name", OLD)
def test_upgrade_keeps_the_outputs(graphs, name):
    graph = graphs.check(OLD[name])
    assert {n.opset for n in graph.nodes} == {27}


@pytest.mark.parametrize("name", [name for name in OLD if name != "GroupNormalization"])
def test_without_the_upgrade_the_opset_stays(graphs, name):
    graphs.check(OLD[name], disabled_passes=["upgrade_opset"])
    exported = graphs.export(OLD[name], disabled_passes=["upgrade_opset"])
    assert opset_of(exported) == opset_of(OLD[name])


def test_an_old_softmax_over_the_last_axis_stays_one_node(graphs):
    nodes = [node("Flatten", "x", "f"), node("Softmax", "f", "y")]
    assert kinds(graphs.check(make_model(nodes, {"x": IMAGE}, "y", opset=9))) == [
        "Flatten",
        "Softmax",
    ]


def test_upgrades_need_no_types(graphs):
    nodes = [
        node("Gelu", "x", "g", domain="com.microsoft"),
        node("Clip", "g", "c", max=0.5),
        node("Softmax", "c", "y"),
    ]
    model = make_model(nodes, {"x": IMAGE}, "y", opset=10)
    model.opset_import.add(domain="com.microsoft", version=1)
    graphs.check(model)


def test_scales_that_arrive_at_run_time(graphs):
    model = make_model([node("Resize", "x s", "y")], {"x": IMAGE, "s": [4]}, "y", opset=10)
    graphs.check(model, {"s": floats(1, 1, 0.6, 1.7)})


def test_a_batched_scan(graphs):
    nodes = [node("Add", "sum next", "new"), node("Neg", "new", "out")]
    body = make_graph(nodes, {"sum": [3], "next": [3]}, [value("new", [3]), value("out", [3])])
    scan = node("Scan", ["", "start", "x"], "y z", body=body, num_scan_inputs=1, directions=[1])
    graphs.check(make_model([scan], {"start": [2, 3], "x": [2, 4, 3]}, "y z", opset=8))


X = random(2, 3, 3)
V = random(3)
# ONNX Runtime starts at opset 7, so NumPy follows the old documentation here.
ANCIENT = {
    "broadcast at an axis": ("Sub", 6, {"v": V}, {"broadcast": 1, "axis": 1}, X - V[:, None]),
    "broadcast at the end": ("Mul", 1, {"v": V}, {"broadcast": 1, "consumed_inputs": [0]}, X * V),
    "slopes by channel": ("PRelu", 6, {"v": V}, {}, np.where(X < 0, X * V[:, None], X)),
    "Reshape": ("Reshape", 4, {}, {"shape": [0, -1]}, X.reshape(2, 9)),
    "Cast": ("Cast", 1, {}, {"to": "DOUBLE"}, X.astype(np.float64)),
    "Concat": ("Concat", 3, {"v": X}, {}, np.concatenate([X, X], 1)),
    "Selu": ("Selu", 1, {}, {}, 1.0507 * np.where(X > 0, X, 1.6732 * np.expm1(X))),
    "Pad": ("Pad", 1, {}, {"paddings": [0, 1, 0, 0, 0, 2]}, np.pad(X, [(0, 0), (1, 0), (0, 2)])),
}


@pytest.mark.parametrize("name", ANCIENT)
def test_opsets_before_7(graphs, name):
    op_type, opset, weights, given, wanted = ANCIENT[name]
    nodes = [node(op_type, ["x", *weights], "y", **given)]
    exported = graphs.export(make_model(nodes, {"x": X.shape}, "y", weights, opset))
    np.testing.assert_allclose(run(exported, {"x": X})[0], wanted, rtol=1e-6, strict=True)


@pytest.mark.parametrize(
    ("model", "opset"),
    [
        (one("Relu", 9), 9),
        (one("Relu", 27), 26),
        (one("Relu", 28), 28),
        (one("AveragePool", 11, kernel_shape=[2, 2]), 11),
        (one("ReduceMean", 13), 13),
        (one("ReduceMean", 13, axes=[1]), 18),
        (one("Softmax", 11, axis=3), 13),
    ],
)
def test_the_export_declares_the_nearest_opset_that_runs(graphs, model, opset):
    exported = graphs.export(model)
    assert opset_of(exported) == opset
    assert run(exported, {"x": random(*IMAGE)})[0].dtype == np.float32


def test_a_model_of_the_newest_opset_keeps_it(graphs):
    exported = graphs.export(one("Log1p", 29))
    assert exported.opset_import[0].version == 29
    x = np.abs(random(*IMAGE))
    np.testing.assert_allclose(
        ReferenceEvaluator(exported).run(None, {"x": x})[0], np.log1p(x), 1e-6
    )


@pytest.mark.parametrize(
    ("opset", "effective", "written"),
    [(13, 27, {"blocksize"}), (28, 28, {"blocksize", "mode"})],
)
def test_only_a_node_of_a_later_opset_has_its_attributes(graphs, opset, effective, written):
    (moved,) = graphs.graph(one("SpaceToDepth", opset, blocksize=1)).nodes
    assert moved.opset == effective
    assert {a.name for a in moved.attributes} == written


def test_the_standard_domain_has_two_names(graphs):
    model = one("Softmax", 11, domain="ai.onnx")
    model.opset_import[0].domain = "ai.onnx"
    x = random(*IMAGE)
    np.testing.assert_allclose(run(graphs.export(model), {"x": x})[0].sum((1, 2, 3)), 1, rtol=1e-5)


def test_an_opset_that_is_unknown_or_missing_is_refused(graphs):
    with pytest.raises(grpc.RpcError) as caught:
        graphs.graph(one("Relu", 30))
    assert reason_of(caught.value) == "GRAPH_INVALID"
    assert "opset 30" in caught.value.details() and "newer Loadstone" in caught.value.details()
    assert "repair" not in caught.value.details().lower()
    model = one("Relu", 21)
    del model.opset_import[0]
    with refused("GRAPH_INVALID", "no opset"):
        graphs.graph(model)


def test_a_node_without_a_successor_stays_and_is_never_mislabelled(graphs):
    body = make_graph([node("Neg", "next", "out")], {"next": [3]}, [value("out", [3])])
    nodes = [node("Scan", "lengths x", "s", body=body, num_scan_inputs=1)]
    nodes.append(node("Unsqueeze", "s", "y", axes=[0]))
    model = make_model(nodes, {"x": [1, 4, 3]}, "y", {"lengths": ints(4)}, opset=8)
    graph = graphs.graph(model)
    assert graph.nodes[0].opset == 8
    assert "stays at opset 8" in graph.warnings[0]
    with refused("EXPORT_UNSUPPORTED", "Scan", "upgrade_opset"):
        graphs.export(model)
    graphs.check(model, disabled_passes=["upgrade_opset"])


def test_traditional_models_keep_their_domain(graphs):
    encode = node(
        "LabelEncoder", "x", "y", domain="ai.onnx.ml", keys_floats=[1.0], values_int64s=[7]
    )
    model = make_model([encode], {"x": [2]}, "y")
    model.opset_import.append(helper.make_opsetid("ai.onnx.ml", 2))
    assert not graphs.check(model, {"x": floats(1, 2)}).unknown_operators


def test_a_retired_operator_keeps_the_model_at_its_opset(graphs):
    scale = node("ImageScaler", "x", "s", scale=0.5, bias=[1.0, 2.0, 3.0, 4.0])
    model = make_model([scale, node("Softmax", "s", "y")], {"x": IMAGE}, "y", opset=8)
    feeds = {"x": random(*IMAGE)}
    np.testing.assert_array_equal(run(graphs.export(model), feeds), run(model, feeds))
    assert "ImageScaler" in graphs.graph(model).warnings[0]
