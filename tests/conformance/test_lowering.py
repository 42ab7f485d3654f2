"""The pass lower_operators. Its export must give what ONNX Runtime gives for the original."""

import re

import numpy as np
import onnx
import pytest
from harness import PROJECT, refused
from nonstandard_nodes import (
    FAMILIES,
    Fixed,
    call,
    codes,
    floats,
    grouped,
    model_of,
    opset_of,
    scale,
    tolerance_of,
    weight,
    zero,
)
from onnx_graphs import kinds, make_model, node, random, run, with_output_shapes

LOWERED = {"enabled_passes": ["lower_operators"]}
CASES = [(family, each) for family, calls in FAMILIES.items() for each in calls]


@pytest.mark.parametrize(("family", "each"), CASES, ids=[str(each) for _, each in CASES])
def test_agrees_with_onnx_runtime(graphs, family, each):
    model, feeds = model_of([each], opset_of(family))
    exported = graphs.export(model, **LOWERED)
    assert all(onnx.defs.has(n.op_type) and not n.domain for n in exported.graph.node)
    onnx.checker.check_model(with_output_shapes(exported), full_check=True)
    for got, wanted in zip(run(exported, feeds), run(model, feeds), strict=True):
        allowed = tolerance_of(family) * np.abs(wanted).max() if wanted.dtype.kind == "f" else 0
        np.testing.assert_allclose(got, wanted, rtol=0, atol=allowed, strict=True)


def test_a_quantised_mean(graphs):
    """ONNX Runtime has no kernel for it."""
    x = codes(2, 3, 4)
    mean = call("QLinearReduceMean", x, scale(0.5), zero(9), scale(0.7), axes=[1], keepdims=0)
    model, feeds = model_of([mean])
    [got] = run(graphs.export(model, **LOWERED), feeds)
    wanted = np.rint(((x - 9.0) * 0.5).mean(1) / 0.7).clip(0, 255).astype(np.uint8)
    np.testing.assert_array_equal(got, wanted, strict=True)


@pytest.mark.parametrize("grouping", [False, True])
def test_the_past_counts_though_no_present_is_written(graphs, grouping):
    x, past = floats(2, 3, 8), floats(2, 2, 4, 4)
    inputs = x, x * 2, x[::-1], None, None, None, past, past[::-1]
    each = call("MultiHeadAttention", *inputs, outputs=(0, 1, 2), num_heads=2)
    each = grouped(1, 4, [5, 3]) if grouping else each
    wanted, _, _ = run(*model_of([each]))
    each.outputs = (0,)
    model, feeds = model_of([each])
    [got] = run(graphs.export(model, **LOWERED), feeds)
    np.testing.assert_allclose(got, wanted, atol=1e-5)


def test_every_rule_has_a_case():
    sources = (path.read_text() for path in (PROJECT / "core/graph/lower").glob("*.cc"))
    tables = "".join(source.partition("Rules() {")[2] for source in sources)
    rules = set(re.findall(r'\{"(?:com\.microsoft\.)?([A-Z]\w+)",', tables))
    assert rules == {each.operator.lstrip(".") for _, each in CASES} | {"QLinearReduceMean"}


def test_it_runs_only_on_request(graphs):
    model, _ = model_of([call("BiasGelu", floats(2, 8), weight(8))])
    for options, wanted, reported in (
        ({}, ["BiasGelu"], []),
        ({"disabled_passes": ["lower_operators"]}, ["BiasGelu"], []),
        ({"disabled_passes": ["lower_operators"], **LOWERED}, ["BiasGelu"], [0]),
        ({"disabled_passes": ["fold_constants", "infer_types"], **LOWERED}, ["Add", "Gelu"], [1]),
        (LOWERED, ["Add", "Gelu"], [1]),
    ):
        graph = graphs.graph(model, **options)
        assert kinds(graph) == wanted
        assert [p.change_count for p in graph.passes if p.name == "lower_operators"] == reported
    with refused("INVALID_REQUEST", "lower_operators"):
        graphs.graph(model, enabled_passes=["lower"])


X, W = floats(2, 3, 8), weight(8, 24)
NBITS = {"K": 8, "N": 2, "block_size": 16}
PACKED = Fixed(codes(2, 1, 8))
TABLE, ROW = Fixed(codes(2, 8)), np.int64([1])


@pytest.mark.parametrize(
    ("each", "words"),
    [
        (call("Gelu", X, novel=1), "attribute 'novel'"),
        (call("Gelu", X, X), "input 1 is not"),
        (call("QuickGelu", X, alpha=2), "'alpha' must be a float"),
        (call("SkipLayerNormalization", X, X), "input 2 is missing"),
        (call("SkipLayerNormalization", X, X, weight(8), outputs=(0, 1)), "output 1"),
        (call(".LayerNormalization", X, weight(8), outputs=(0, 1), stash_type=11), "stash_type"),
        (call("RotaryEmbedding", X, np.int64([1]), W, W, rotary_embedding_dim=4), "wider"),
        (call("FusedMatMul", X, floats(3), transA=1), "times a vector"),
        (call("FusedGemm", X[0], W, activation="Odd"), "activation 'Odd'"),
        (call("FusedConv", X, X, activation="Clip"), "activation_params"),
        (call("FusedConv", X, X, strides=1.0), "'strides' must be a list"),
        (call("Attention", X, W, num_heads=2, do_rotary=1), "do_rotary=1"),
        (call("Attention", X, W, num_heads=0), "num_heads"),
        (call("MultiHeadAttention", floats(2, 3, 2, 3, 4), num_heads=2), "packed"),
        (grouped(1, 4, [5], sliding_window_cache=1), "sliding_window_cache=1"),
        (grouped(1, 4, [5], k_quant_type="PER_TENSOR"), "quantised cache"),
        (call("MatMulNBits", X, PACKED, weight(2), bits=3, **NBITS), "bits=3"),
        (call("MatMulNBits", X, PACKED, weight(2), bits=8, **NBITS), "2 rows of 16 bytes"),
        (call("MatMulNBits", X, PACKED.array, weight(2), **NBITS), "initializer"),
        (call("MatMulNBits", X, PACKED, weight(2), None, codes(8), **NBITS), "g_idx"),
        (call("GatherBlockQuantized", TABLE, ROW, weight(2, 1), gather_axis=1), "only rows"),
        (call("GatherBlockQuantized", TABLE, ROW, weight(2, 2)), "a scale for each block"),
        (call("GatherBlockQuantized", TABLE, ROW, weight(2, 1), block_size=0), "block_size=0"),
    ],
    ids=str,
)
def test_another_variant_stays_and_is_named(graphs, each, words):
    graph = graphs.graph(model_of([each])[0], **LOWERED)
    assert kinds(graph) == [each.operator.lstrip(".")]
    [warning] = graph.warnings
    assert "is not lowered" in warning and words in warning


def sharing_packed_weights(layouts):
    """A MatMulNBits for each pair of K and N. All read the same 4,096 codes."""
    nodes, inputs, weights = [], {}, {"w": codes(2048)}
    for i, (k, n) in enumerate(layouts):
        inputs[f"x{i}"], weights[f"s{n}"] = [2, k], random(4096 // 16)
        settings = {"K": k, "N": n, "block_size": 16, "domain": "com.microsoft"}
        nodes.append(node("MatMulNBits", f"x{i} w s{n}", f"y{i}", **settings))
    model = make_model(nodes, inputs, " ".join(each.output[0] for each in nodes), weights)
    model.opset_import.add(domain="com.microsoft", version=1)
    return model


def test_nodes_that_share_packed_weights_share_their_codes(graphs):
    exported = graphs.export(sharing_packed_weights([(64, 64)] * 10), **LOWERED)
    assert [np.prod(tensor.dims) for tensor in exported.graph.initializer].count(4096) == 1
    layouts = [(16 << i, 256 >> i) for i in range(5)]
    [warning] = graphs.graph(sharing_packed_weights(layouts), **LOWERED).warnings
    assert "'y4' is not lowered" in warning and "4 other layouts" in warning


def test_a_body_is_lowered_too(graphs):
    model = onnx.parser.parse_model("""<ir_version: 10, opset_import: ["": 17, "com.microsoft": 1]>
        g (float[2,8] x, bool flag) => (y) {
            y = If(flag) <then_branch = t () => (p) { p = com.microsoft.QuickGelu(x) },
                          else_branch = e () => (q) { q = Neg(x) }>
        }""")
    graph = graphs.check(model, {"flag": np.array(True)}, **LOWERED)
    assert not graph.unknown_operators


def test_a_model_is_upgraded_once_its_retired_operators_are_gone(graphs):
    scaler = node("ImageScaler", "x", "s", scale=0.5, bias=[1.0, 2.0])
    model = make_model([scaler, node("Softmax", "s", "y")], {"x": [1, 2, 3, 3]}, "y", opset=8)
    graph = graphs.check(model, **LOWERED)
    assert {each.opset for each in graph.nodes} == {27} and not graph.warnings


def test_no_export_holds_what_its_opset_has_dropped(graphs):
    mode = {"coordinate_transformation_mode": "tf_half_pixel_for_nn", "mode": "linear"}
    nodes = [node("Resize", "x none scales", "h", **mode), node("Squeeze", "h", "y", axes=[0])]
    weights = {"none": random(0), "scales": np.float32([1, 1, 2, 2])}
    with refused("EXPORT_UNSUPPORTED", "lower_operators"):
        graphs.export(make_model(nodes, {"x": [1, 2, 3, 3]}, "y", weights, 11), **LOWERED)
