"""Each pass on graphs that trip importers up. ONNX Runtime says what the outputs must be."""

import re

import numpy as np
import pytest
from harness import refused
from onnx import TensorProto, helper, numpy_helper
from onnx_graphs import (
    attributes,
    ints,
    kinds,
    make_graph,
    make_model,
    node,
    op_counts,
    random,
    run,
    tensor_type,
    value,
)

X = {"x": [2, 3]}
FLAG = value("flag", [], TensorProto.BOOL)
PASSES = [
    *("sort", "inline_functions", "lift_constants", "upgrade_opset", "remove_identities"),
    *("remove_dead_nodes", "remove_unused_inputs", "fold_constants", "infer_types"),
    *("specialize_ranks", "fuse_linear", "assign_identifiers"),
]


def constant(name, array):
    return node("Constant", "", name, value=numpy_helper.from_array(array))


def branches(output, then_nodes, else_nodes):
    """An If on `flag` whose branches both write `result`."""
    then_branch, else_branch = (make_graph(n, {}, "result") for n in (then_nodes, else_nodes))
    return node("If", "flag", output, then_branch=then_branch, else_branch=else_branch)


def function(name, inputs, outputs, nodes, opset=21, **more):
    opsets = [helper.make_opsetid("", opset), helper.make_opsetid("custom", 1)]
    return helper.make_function(
        "custom", name, inputs.split(), outputs.split(), nodes, opsets, **more
    )


def call(name, inputs, outputs, **attributes):
    return node(name, inputs, outputs, domain="custom", **attributes)


def referring(plain, name, kind, reference):
    plain.attribute.add(name=name, type=kind, ref_attr_name=reference)
    return plain


def changes(graph):
    return {report.name: report.change_count for report in graph.passes}


# Nodes, outputs, weights, and the kinds that must be left.
W, B = random(3, 4), random(4)
REWRITES = {
    "identity read twice": (
        [node("Identity", "x", "i"), node("Mul", "i i", "y")],
        "y",
        {},
        ["Mul"],
    ),
    "identity feeds an output": (
        [node("Relu", "x", "r"), node("Identity", "r", "y"), node("Identity", "r", "z")],
        "z r y",
        {},
        ["Relu"],
    ),
    "output is an input or a weight": ([node("Identity", "x", "y")], "x w y", {"w": W}, []),
    "identity chain": (
        [node("Identity", a, b) for a, b in ("xa", "ab", "bc")] + [node("Add", "c a", "y")],
        "y",
        {},
        ["Add"],
    ),
    "shared constant": (
        [constant("c", random(3)), node("Add", "x c", "a"), node("Mul", "a c", "y")],
        "y c",
        {},
        ["Add", "Mul"],
    ),
    "weight behind Constant and Identity": (
        [constant("c", W.T), node("Identity", "c", "w"), node("Gemm", "x w", "y", transB=1)],
        "y",
        {},
        ["Linear"],
    ),
    "omitted slots": (
        [node("Dropout", "x", ["d", ""]), node("Clip", ["d", "", "top"], "y")],
        "y",
        {"top": np.float32(0.1)},
        ["Dropout", "Clip"],
    ),
    "dead branch": (
        [node("Relu", "x", "a"), node("Neg", "a", "dead"), node("Abs", "x", "y")],
        "y",
        {},
        ["Abs"],
    ),
    "unsorted": ([node("Neg", "a", "y"), node("Relu", "x", "a")], "y", {}, ["Relu", "Neg"]),
    "Gemm by default": ([node("Gemm", "x w b", "y")], "y", {"w": W, "b": B}, ["Linear"]),
    "Gemm with a row": ([node("Gemm", "x w b", "y")], "y", {"w": W, "b": B[None]}, ["Linear"]),
    "Gemm beta unused": ([node("Gemm", "x w", "y", beta=2.0)], "y", {"w": W}, ["Linear"]),
    "Gemm alpha": ([node("Gemm", "x w", "y", alpha=2.0)], "y", {"w": W}, ["Gemm"]),
    "Gemm beta": ([node("Gemm", "x w b", "y", beta=0.5)], "y", {"w": W, "b": B}, ["Gemm"]),
    "Gemm transA": ([node("Gemm", "x w", "y", transA=1)], "y", {"w": random(2, 2)}, ["Gemm"]),
    "Gemm with a column": (
        [node("Gemm", "x w b", "y")],
        "y",
        {"w": random(3, 2), "b": random(2, 1)},
        ["Gemm"],
    ),
    "one weight both ways": (
        [node("Gemm", "x w", "a", transB=1), node("MatMul", "a w", "y")],
        "y w",
        {"w": random(3, 3)},
        ["Linear", "Linear"],
    ),
    "bias first and further on": (
        [node("MatMul", "x w", "p"), node("Relu", "x", "z"), node("Add", "b p", "y")],
        "y z",
        {"w": W, "b": B},
        ["Linear", "Relu"],
    ),
    "two biases": (
        [node("MatMul", "x w", "p"), node("Add", "p b", "q"), node("Add", "q b", "y")],
        "y",
        {"w": W, "b": B},
        ["Linear", "Add"],
    ),
    "product is an output": (
        [node("MatMul", "x w", "p"), node("Add", "p b", "y")],
        "y p",
        {"w": W, "b": B},
        ["Linear", "Add"],
    ),
    **{
        f"addend of shape {shape}": (
            [node("MatMul", "x w", "p"), node("Add", "p b", "y")],
            "y",
            {"w": W, "b": random(*shape)},
            ["Linear", "Add"],
        )
        for shape in ([2, 4], [1], [2, 1], [1, 1, 4])
    },
    **{
        f"weight of shape {shape}": (
            [node("MatMul", "x w", "y")],
            "y",
            {"w": random(*shape)},
            ["MatMul"],
        )
        for shape in ([3], [2, 3, 4])
    },
    "transposed weight": (
        [node("Transpose", "w", "t"), node("MatMul", "x t", "y")],
        "y",
        {"w": W.T},
        ["Linear"],
    ),
}


@pytest.mark.parametrize("name", REWRITES)
def test_rewrite(graphs, name):
    nodes, outputs, weights, left = REWRITES[name]
    assert kinds(graphs.check(make_model(nodes, X, outputs, weights))) == left


def test_a_product_that_a_branch_reads_keeps_its_add(graphs):
    choice = branches("z", [node("Identity", "p", "result")], [node("Neg", "p", "result")])
    nodes = [node("MatMul", "x w", "p"), node("Add", "p b", "y"), choice]
    model = make_model(nodes, [value("x", [2, 3]), FLAG], "y z", {"w": W, "b": B})
    assert "Add" in kinds(graphs.check(model))


@pytest.mark.parametrize("flag", [False, True])
def test_captures_count_for_order_aliases_and_liveness(graphs, flag):
    inner = branches(
        "deep", [node("Identity", "alias", "result")], [node("Neg", "alias", "result")]
    )
    nodes = [
        branches("y", [inner, node("Abs", "deep", "result")], [node("Add", "x w", "result")]),
        node("Identity", "r", "alias"),
        node("Relu", "x", "r"),
    ]
    inputs, weights = [value("x", [2, 3]), FLAG], {"w": random(3)}
    feeds = {"x": random(2, 3), "flag": np.array(flag)}
    (wanted,) = run(make_model(nodes[::-1], inputs, "y", weights), feeds)
    unsorted = make_model(nodes, inputs, "y", weights)
    np.testing.assert_array_equal(run(graphs.export(unsorted), feeds)[0], wanted)

    graph = graphs.graph(unsorted)
    assert [n.kind for n in graph.nodes if n.subgraph == 0] == ["Relu", "If"]
    then_branch = graph.subgraphs[attributes(graph.nodes[1])["then_branch"] - 1]
    assert sorted(then_branch.captures) == ["input2", "relu1_out1"]
    written = [output.name for n in graph.nodes for output in n.outputs]
    assert len(set(written)) == len(written)


def test_a_loop_that_passes_values_straight_through(graphs):
    inputs = [
        value("i", [], TensorProto.INT64),
        value("go", [], TensorProto.BOOL),
        value("a", [2, 3]),
    ]
    aliases = [
        node("Identity", a, b) for a, b in [("go", "on"), ("s", "t"), ("s", "u"), ("x", "v")]
    ]
    body = make_graph([node("Add", "a x", "s"), *aliases], inputs, "on t u v")
    loop = node("Loop", ["count", "", "x"], "y all same", body=body)
    graph = graphs.check(make_model([loop], X, "y all same", {"count": np.int64(3)}))
    assert kinds(graph) == ["Loop", "Add"]


def test_all_faults_are_reported_at_once(graphs):
    nodes = [
        node("Add", "x b", "a", name="chicken"),
        node("Relu", "a", "b", name="egg"),
        node("Relu", "nowhere", "c", name="lost"),
        node("Relu", "x", "d", name="first"),
        node("Neg", "x", "d", name="second"),
        node("Concat", "x", "e", name="axisless"),
        node("Relu", "x", "f", name="fussy", colour=1),
        node("Softmax", "x", "g", name="mistyped", axis=1.0),
        node("Add", "x", "h", name="lonely"),
    ]
    words = [n.name for n in nodes] + ["cycle", "undefined", "duplicate", "'colour'", "'ghost'"]
    with refused("GRAPH_INVALID", "8 problems", *words):
        graphs.graph(make_model(nodes, X, "b ghost"))


INVALID = {
    "cycle": [node("Relu", "y", "y")],
    "graph input": [node("Relu", "x", "y"), node("Neg", "y", "x")],
    "outer graph": [
        node("Relu", "x", "result"),
        branches("y", [node("Neg", "x", "result")], [node("Abs", "x", "result")]),
    ],
    "cycle runs through the If": [
        branches("y", [node("Neg", "y", "result")], [node("Abs", "x", "result")])
    ],
    "undefined value 'inner'": [
        branches(
            "y",
            [node("Neg", "x", "inner"), node("Neg", "inner", "result")],
            [node("Abs", "inner", "result")],
        )
    ],
    "leaves out input 1": [node("Add", ["x", ""], "y")],
    "cannot run": [node("MatMul", "x x", "y")],
}


@pytest.mark.parametrize("words", INVALID)
def test_invalid(graphs, words):
    with refused("GRAPH_INVALID", words):
        graphs.graph(make_model(INVALID[words], [value("x", [2, 3]), FLAG], "y"))


def test_functions_nest_and_take_attributes_defaults_and_overloads(graphs):
    leaky = referring(node("LeakyRelu", "a", "b"), "alpha", 1, "slope")
    inner = function(
        "Inner", "a", "b", [leaky], attribute_protos=[helper.make_attribute("slope", 0.5)]
    )
    other = function("Inner", "a", "b", [node("Neg", "a", "b")], overload="negate")
    passed = referring(call("Inner", "a", "t"), "slope", 1, "outer_slope")
    clip = node("Clip", ["t", "", "top"], "b")
    outer = function("Outer", "a top", "b t", [passed, clip], attributes=["outer_slope"])
    nodes = [
        call("Outer", "x limit", "y t", outer_slope=0.25),
        call("Outer", "x", "z"),
        call("Inner", "x", "n", overload="negate"),
    ]
    weights = {"limit": np.float32(0.1)}
    model = make_model(nodes, X, "y t z n", weights, functions=[inner, other, outer])
    x = random(2, 3)
    leaked = np.where(x < 0, x / 4, x)
    wanted = [np.minimum(leaked, np.float32(0.1)), leaked, np.where(x < 0, x / 2, x), -x]
    exported = graphs.export(model)
    assert not exported.functions
    np.testing.assert_array_equal(run(exported, {"x": x}), wanted)


def test_a_function_keeps_its_own_opset(graphs):
    old = function("Old", "a", "b", [node("Softmax", "a", "b")], opset=11)
    exported = graphs.export(
        make_model([call("Old", "x", "y")], {"x": [2, 3, 4]}, "y", functions=[old])
    )
    x = random(2, 3, 4)
    wanted = np.exp(x) / np.exp(x).sum((1, 2), keepdims=True)
    np.testing.assert_allclose(run(exported, {"x": x})[0], wanted, rtol=1e-5)


def test_a_function_of_a_known_opset_is_not_exported_under_an_unknown_one(graphs):
    body = function("Leaky", "a", "b", [node("LeakyRelu", "a", "b", alpha=0.5)], opset=21)
    model = make_model([call("Leaky", "x", "y")], {"x": [2]}, "y", opset=85, functions=[body])
    with refused("EXPORT_UNSUPPORTED", "opset 85", "LeakyRelu"):
        graphs.export(model)


def test_a_function_with_a_subgraph_is_called_twice(graphs):
    choice = branches("b", [node("Neg", "a", "result")], [node("Abs", "a", "result")])
    nodes = [call("Choose", "x flag", "t"), call("Choose", "t flag", "y")]
    choose = function("Choose", "a flag", "b", [choice])
    graph = graphs.check(make_model(nodes, [value("x", [2, 3]), FLAG], "y", functions=[choose]))
    assert len(graph.subgraphs) == 4


def test_runaway_functions_are_refused(graphs):
    ring = [function(a, "a", "b", [call(b, "a", "b")]) for a, b in ("FG", "GF")]
    with refused("GRAPH_INVALID", "recursive"):
        graphs.graph(make_model([call("F", "x", "y")], X, "y", functions=ring))

    def tower(height, body):
        levels = [function(f"F{i}", "a", "b", body(f"F{i + 1}")) for i in range(height)]
        levels.append(function(f"F{height}", "a", "b", [node("Relu", "a", "b")]))
        return make_model([call("F0", "x", "y")], X, "y", functions=levels)

    with refused("LIMIT_EXCEEDED", "max-graph-nodes"):
        graphs.graph(tower(60, lambda below: [call(below, "a", "t"), call(below, "t", "b")]))
    with refused("LIMIT_EXCEEDED", "nesting"):
        graphs.graph(tower(5000, lambda below: [call(below, "a", "b")]))


WINDOWS = {
    "Conv1d": ("Conv", [4, 2, 3], {"group": 2, "auto_pad": "SAME_LOWER", "strides": [2]}),
    "Conv2d": ("Conv", [2, 4, 3, 2], {"pads": [0, 1, 2, 0]}),
    "Conv3d": ("Conv", [2, 4, 2, 2, 2], {"auto_pad": "VALID"}),
    "ConvTranspose2d": ("ConvTranspose", [4, 2, 3, 3], {"strides": [2, 2]}),
    "MaxPool1d": ("MaxPool", None, {"kernel_shape": [2], "strides": [2], "ceil_mode": 1}),
    "AveragePool2d": ("AveragePool", None, {"kernel_shape": [2, 3], "auto_pad": "SAME_UPPER"}),
    "LpPool3d": ("LpPool", None, {"kernel_shape": [2, 2, 2]}),
}


@pytest.mark.parametrize("opset", [11, 22])
@pytest.mark.parametrize("kind", WINDOWS)
def test_windows_are_specialised_by_rank(graphs, kind, opset):
    op_type, weight, given = WINDOWS[kind]
    rank = int(kind[-2])
    weights = {"w": random(*weight)} if weight else {}
    shape = [1, 4] + [5] * rank
    model = make_model(
        [node(op_type, ["x", *weights], "y", **given)], {"x": shape}, "y", weights, opset
    )
    (window,) = graphs.check(model).nodes
    assert (window.kind, window.op_type, window.name) == (kind, op_type, f"{kind.lower()}1")
    kernel = given.get("kernel_shape") or weight[2:]
    assert attributes(window).items() >= {**given, "kernel_shape": kernel}.items()
    assert attributes(window)["dilations"] == [1] * rank
    (output,) = run(model, {"x": random(*shape)})
    assert tensor_type(window.outputs[0].type) == ("F32", list(output.shape))


def test_defaults_are_written_out(graphs):
    weights = {name: np.abs(random(3)) for name in "sbmv"}
    model = make_model([node("BatchNormalization", "x s b m v", "y")], X, "y", weights, opset=9)
    (norm,) = graphs.check(model).nodes
    assert norm.opset == 27
    assert attributes(norm) == pytest.approx({"epsilon": 1e-5, "momentum": 0.9, "training_mode": 0})


def flatten_by_shape():
    nodes = [
        node("Shape", "x", "shape"),
        node("Gather", "shape first", "batch"),
        node("Concat", "batch rest", "target", axis=0),
        node("Reshape", "x target", "y"),
    ]
    return make_model(nodes, {"x": ["batch", 3, 4]}, "y", {"first": ints(0), "rest": ints(-1)})


def test_symbols_pass_through_shape_chains_or_are_fixed(graphs):
    assert tensor_type(graphs.check(flatten_by_shape()).outputs[0].type) == ("F32", ["batch", 12])
    fixed = graphs.check(flatten_by_shape(), dimensions={"batch": 2})
    assert kinds(fixed) == ["Reshape"]
    assert tensor_type(fixed.outputs[0].type) == ("F32", [2, 12])
    (exported,) = graphs.export(flatten_by_shape(), dimensions={"batch": 2}).graph.output
    assert exported == value("y", [2, 12])


def test_bad_options_are_refused(graphs):
    with refused("INVALID_REQUEST", "'bacth'", "'batch'"):
        graphs.graph(flatten_by_shape(), dimensions={"bacth": 1})
    with refused("INVALID_REQUEST", "-1"):
        graphs.graph(flatten_by_shape(), dimensions={"batch": -1})
    with refused("INVALID_REQUEST", "'fold'", "fold_constants"):
        graphs.graph(flatten_by_shape(), disabled_passes=["fold"])


def test_folding_is_bounded(graphs):
    nodes = [node("ConstantOfShape", "shape", "zeros"), node("Add", "x zeros", "y")]
    model = make_model(nodes, {"x": [1]}, "y", {"shape": ints(1 << 20, 1 << 20)})
    assert graphs.export(model).ByteSize() < 1000


def test_unused_inputs_are_reported(graphs):
    nodes = [node("Neg", "idle", "dead"), node("Shape", "sized", "y"), node("Relu", "x", "z")]
    model = make_model(nodes, {"idle": [1], "sized": [4], **X}, "y z")
    graph = graphs.check(model)
    assert [input.original_name for input in graph.unused_inputs] == ["idle"]
    assert [(i.name, i.original_name) for i in graph.inputs] == [
        ("input1", "sized"),
        ("input2", "x"),
    ]
    kept = graphs.export(model, disabled_passes=["remove_unused_inputs"])
    assert kept.graph.input == model.graph.input


def test_identifiers_are_safe_and_originals_kept(graphs):
    nodes = [
        node("Relu", ["fn"], ["relu2_out1"], name="same"),
        node("Relu", ["relu2_out1"], ['a "b"\n'], name="same"),
        call("9 Lives/é", ['a "b"\n'], ["relu1_out1"]),
        call("Relu1_out", ["relu1_out1"], ["input1"]),
    ]
    model = make_model(nodes, {"fn": [2]}, [value("input1", [2])])
    graph = graphs.graph(model)
    assert [(n.name, n.original_name) for n in graph.nodes[:2]] == [
        ("relu1", "same"),
        ("relu2", "same"),
    ]
    assert [n.outputs[0].original_name for n in graph.nodes] == [n.output[0] for n in nodes]
    names = [name for n in graph.nodes for name in (n.name, n.outputs[0].name)]
    assert len(set(names)) == len(names)
    assert all(re.fullmatch("[a-z][a-z0-9_]*", name) for name in names)


def test_output_names_may_look_like_identifiers(graphs):
    nodes = [node("Relu", "constant1", "a"), node("Add", "a w", "relu1_out1")]
    graphs.check(make_model(nodes, {"constant1": [3]}, "relu1_out1", {"w": random(3)}))


def test_unknown_operators_stay_with_their_attributes(graphs):
    given = {"count": 3, "rate": 0.5, "words": ["a", "b"], "blob": b"\xff"}
    table = numpy_helper.from_array(random(2, 2), "table")
    nodes = [
        call("Mystery", "x", "a", table=table, **given),
        node("Novel", "a", "b"),
        node("Relu", "b", "y"),
    ]
    model = make_model(nodes, X, "y", value_info=[value("b", [7])])
    graph = graphs.graph(model)
    listed = [(o.domain, o.op_type, o.count) for o in graph.unknown_operators]
    assert listed == [("", "Novel", 1), ("custom", "Mystery", 1)]
    assert attributes(graph.nodes[0]) == {**given, "table": "mystery1.table"}
    assert not graph.nodes[0].outputs[0].type.WhichOneof("kind")
    assert tensor_type(graph.outputs[0].type) == ("F32", [7])
    assert graphs.export(model).graph.node[0].attribute == nodes[0].attribute


def test_an_operator_of_onnx_runtime_still_runs(graphs):
    nodes = [node("Gelu", "x", "g", domain="com.microsoft"), node("Unsqueeze", "g", "y", axes=[0])]
    model = make_model(nodes, X, "y", opset=11)
    model.opset_import.add(domain="com.microsoft", version=1)
    assert [operator.op_type for operator in graphs.check(model).unknown_operators] == ["Gelu"]


def work_for_every_pass():
    nodes = [
        constant("b", B),
        node("Identity", "x", "same"),
        node("Conv", "same kernel", "c"),
        call("Twice", "c", "t"),
        node("Squeeze", "t", "s", axes=[0]),
        node("Transpose", "w", "wt"),
        node("MatMul", "s wt", "p"),
        node("Add", "p b", "y"),
        node("Neg", "y", "dead"),
    ]
    twice = function("Twice", "a", "b", [node("Add", "a a", "b")], opset=11)
    inputs, weights = {"x": [1, 2, 3], "idle": [1]}, {"w": W.T, "kernel": random(2, 2, 1)}
    return make_model(nodes, inputs, [value("y", [2, 4])], weights, opset=11, functions=[twice])


def test_passes_report_their_changes(graphs):
    model = work_for_every_pass()
    model.graph.node.reverse()
    graph = graphs.graph(model)
    assert [report.name for report in graph.passes] == PASSES
    assert all(0 < report.change_count == len(report.changes) for report in graph.passes)
    with refused("GRAPH_INVALID", "'sort' is off"):
        graphs.graph(model, disabled_passes=["sort"])


@pytest.mark.parametrize("off", [*([name] for name in PASSES), PASSES], ids=[*PASSES, "all"])
def test_each_pass_can_be_switched_off(graphs, off):
    graph = graphs.check(work_for_every_pass(), disabled_passes=off)
    assert [report.name for report in graph.passes if report.disabled] == off
    assert all(changes(graph)[name] == 0 for name in off)


def test_with_every_pass_off_the_nodes_are_the_files(graphs):
    model = work_for_every_pass()
    assert op_counts(graphs.export(model, disabled_passes=PASSES)) == op_counts(model)


def test_the_graphs_weights_are_served_by_their_names(graphs):
    nodes = [
        node("Gemm", "x fc.weight fc.bias", "a", transB=1),
        node("Add", "one two", "three"),
        node("Mul", "a three", "y"),
    ]
    weights = {"fc.weight": W.T, "fc.bias": B, "one": np.float32(1), "two": np.float32(2)}
    name = graphs.save(make_model(nodes, X, "y", weights))
    graph = graphs.graph(name)
    served = graphs.server.read(name, {"graph": {}})
    assert sorted(served) == sorted(c.name for c in graph.constants)
    (_, weight, bias), (_, three) = (n.inputs for n in graph.nodes)
    assert [(i.constant, i.scalar) for i in (weight, three)] == [(True, False), (True, True)]
    for input, wanted in [(weight, W), (bias, B), (three, np.float32(3))]:
        np.testing.assert_array_equal(served[input.value].array, wanted, strict=True)
    assert (weight.value, graph.constants[0].original_name) == ("linear1_weight", "fc.weight")
    assert graph.constants[2].floats == [3]

    unfused = graphs.server.read(name, {"graph": {"disabled_passes": ["fuse_linear"]}})
    np.testing.assert_array_equal(unfused["constant1"].array, W.T)
    assert sorted(graphs.server.read(name)) == sorted(weights)


def test_what_would_be_vast_when_written_out_is_refused(graphs):
    with refused("LIMIT_EXCEEDED", "written out"):
        graphs.graph(make_model([], {"x": ["n" * 4000] * 64}, "x " * 5000))

    text = function("Text", "", "b", [constant("b", np.array(["a" * (1 << 20)], object))])
    calls = [call("Text", "", f"t{i}") for i in range(5000)]
    with refused("LIMIT_EXCEEDED", "written out"):
        graphs.graph(make_model(calls, {}, " ".join(n.output[0] for n in calls), functions=[text]))


def test_an_operator_that_names_values_in_attributes_is_warned_of(graphs):
    training = "ai.onnx.preview.training"
    nodes = [node("Relu", "x", "r"), node("Gradient", "x", "y", domain=training, xs=["x"], y="r")]
    assert "names values" in graphs.graph(make_model(nodes, X, "y")).warnings[0]
