"""Inference and folding on small models that each show one thing."""

import numpy as np
import onnx
import pytest
from harness import refused
from inferred import infer
from onnx import helper, numpy_helper
from onnx_graphs import make_model, open_session, random_feeds
from random_graphs import RandomGraph


@pytest.fixture
def run(graphs):
    return lambda model, **options: infer(graphs, model, **options)


def parse(graph):
    return onnx.parser.parse_model(
        f'<ir_version: 10, opset_import: ["": 23, "my": 1, "ai.onnx.ml": 3]> {graph}'
    )


def text(inputs, constants, body):
    """A model whose one output, y, has no declared type."""
    return parse(f"g ({inputs}) => (y) {f'<{constants}>' if constants else ''} {{ {body} }}")


def loop(body, limit="n"):
    """Carries x, as `state`, through turns that make `next` and `slice`."""
    return f"""last, all = Loop({limit}, "", x) <body = b (int64 i, bool go, state)
        => (bool more, next, slice) {{ more = Identity(go) {body} }}>"""


def branches(condition, first, second):
    return f"""y = If({condition}) <then_branch = t () => (a) {{ a = {first} }},
        else_branch = e () => (b) {{ b = {second} }}>"""


SHAPES = {
    "heads are split and merged": (
        "float[n, s, 384] x",
        "int64[2] heads = {-1, 32}, int64[1] rest = {-1}",
        """lead = Shape<end = 2>(x) split = Concat<axis = 0>(lead, heads) h = Reshape(x, split)
        merged = Concat<axis = 0>(lead, rest) y = Reshape(h, merged)""",
        ["n", "s", 384],
    ),
    "a product stays a formula": (
        "float[n, s, 8] x",
        "int64[2] to = {-1, 4}",
        "y = Reshape(x, to)",
        ["2*n*s", 4],
    ),
    "a sum cancels": (
        "float[n, past, 8] p, float[n, s, 8] x",
        "int64[1] rest = {-1}",
        """all = Concat<axis = 1>(p, x) flat = Reshape(all, rest) lead = Shape<end = 2>(all)
        to = Concat<axis = 0>(lead, rest) y = Reshape(flat, to)""",
        ["n", "past+s", 8],
    ),
    "the count of elements settles a formula": (
        "float[n, 4, 8] x, float[width] other",
        "",
        "n = Shape<end = 1>(x) w = Shape(other) to = Concat<axis = 0>(n, w) y = Reshape(x, to)",
        ["n", 32],
    ),
    "an unnamed extent cancels": (
        "float[?, 6, 4] x",
        "int64[2] to = {0, -1}",
        "y = Reshape(x, to)",
        [None, 24],
    ),
    "extents pass through Div and I32": (
        "float[n, 12] x",
        "int32[2] by = {1, 4}",
        """s = Shape(x) t = Cast<to = 6>(s) q = Div(t, by) r = Cast<to = 7>(q)
        y = ConstantOfShape(r)""",
        ["n", 3],
    ),
    "a range is as long as its limit": (
        "float[n, s] x",
        "int64 zero = {0}, int64 one = {1}",
        "shape = Shape(x) s = Gather(shape, one) y = Range(zero, s, one)",
        ["s"],
    ),
    "a cut table takes the length back": (
        "float[s] x, float[512] table",
        "int64[1] zero = {0}",
        "s = Shape(x) cut = Slice(table, zero, s) y = Add(cut, x)",
        ["s"],
    ),
    "a cut table may be shorter than asked": (
        "float[s] x, float[512] table",
        "int64[1] zero = {0}",
        "s = Shape(x) y = Slice(table, zero, s)",
        ["min(512,s)"],
    ),
    "strides merge": (
        "float[1, 1, h] x",
        "",
        """a = MaxPool<kernel_shape = [2], strides = [2]>(x)
        y = MaxPool<kernel_shape = [2], strides = [2]>(a)""",
        [1, 1, "floor(h/4)"],
    ),
    "a symbol may be 1": ("float[n, 1] x", "", "y = Squeeze(x)", None),
    "a formula does not pass for a symbol": (
        'float[n] x, float["2*n"] other',
        "",
        "twice = Concat<axis = 0>(x, x) sum = ReduceSum(other) y = Add(twice, sum)",
        [None],
    ),
    "branches that differ in an extent": (
        "bool c, float[n, 2] x",
        "",
        branches("c", "Relu(x)", "Concat<axis = 1>(x, x)"),
        ["n", None],
    ),
    "branches that differ in rank": (
        "bool c, float[n, 2] x",
        "",
        branches("c", "Relu(x)", "ReduceSum<keepdims = 0>(x)"),
        None,
    ),
    "a carried value keeps its shape": (
        "int64 n, float[k, 2] x",
        "",
        loop("next = Relu(state) slice = Neg(state)") + " y = Identity(last)",
        ["k", 2],
    ),
    "a carried value grows": (
        "int64 n, float[1, 2] x",
        "",
        loop("next = Concat<axis = 0>(state, x) slice = Neg(x)") + " y = Identity(last)",
        [None, 2],
    ),
    "a change reaches an axis on the second turn": (
        "int64 n, float[2, 2, 5] x",
        "",
        loop("next = Transpose<perm = [1, 2, 0]>(state) slice = Neg(x)") + " y = Identity(last)",
        [None, None, None],
    ),
    "a loop runs to its limit": (
        "float[k, 2] x",
        "int64 three = {3}",
        loop("next = Relu(state) slice = Neg(state)", "three") + " y = Identity(all)",
        [3, "k", 2],
    ),
    "a sequence remembers its items": (
        "float[n, 10] x",
        "int64 size = {4}, int64 last = {-1}",
        "parts = SplitToSequence<axis = 1>(x, size) y = SequenceAt(parts, last)",
        ["n", 2],
    ),
    "a sequence is stacked": (
        "float[n, 3] x",
        "",
        """rows = SplitToSequence<keepdims = 0>(x)
        y = ConcatFromSequence<axis = 1, new_axis = 1>(rows)""",
        [3, "n"],
    ),
    "an optional is unwrapped": (
        "float[n] x",
        "",
        "o = Optional(x) y = OptionalGetElement(o)",
        ["n"],
    ),
    "a custom operator is unknown": ("float[2] x", "", "h = my.Op(x) y = Relu(h)", None),
    "unless its output is declared": (
        "float[2] x",
        "float[2, 5] h",
        "h = my.Op(x) y = Relu(h)",
        [2, 5],
    ),
    "a stale declaration is overruled": (
        "float[n, 4] x",
        "float[1, 4] h, float[1, 5] k",
        "h = Relu(x) k = my.Op(h) y = Relu(k)",
        [None, None],
    ),
}


@pytest.mark.parametrize("case", SHAPES)
@pytest.mark.parametrize("disabled", [[], ["fold_constants"]], ids=["folding", "not folding"])
def test_infers_shape(run, case, disabled):
    *parts, dims = SHAPES[case]
    assert run(text(*parts), disabled_passes=disabled).outputs["y"].dims == dims


TREE = """nodes_treeids = [0], nodes_nodeids = [0], nodes_featureids = [0], nodes_modes = ["LEAF"],
    nodes_values = [0.0], nodes_truenodeids = [0], nodes_falsenodeids = [0]"""
LINEAR = "coefficients = [1.0, 2.0, 3.0, 4.0, 5.0, 6.0]"
CLASSIFY = f"ai.onnx.ml.LinearClassifier<{LINEAR}, intercepts = [0.0, 0.0]"
# Operators that the onnx package has no case for. Each reads x, which is [n, 3].
UNCOMMON = [
    ("y = Multinomial<sample_size = 4>(x)", ["n", 4]),
    ("y = RandomNormal<shape = [2, 5], dtype = 11>()", [2, 5]),
    ("y = RandomUniformLike<dtype = 11>(x)", ["n", 3]),
    ("y = GlobalLpPool(image)", [2, 3, 1, 1]),
    ("y = MaxRoiPool<pooled_shape = [2, 1]>(image, region)", [1, 3, 2, 1]),
    ("s = SequenceConstruct(x, x) y = ConcatFromSequence<axis = 0>(s)", ["2*n", 3]),
    ("s = SequenceConstruct(x, image) t = SequenceErase(s) y = SequenceAt(t, zero)", ["n", 3]),
    ("s = SequenceEmpty() t = SequenceInsert(s, x) y = SequenceAt(t, zero)", ["n", 3]),
    ("y = ai.onnx.ml.Normalizer(x)", ["n", 3]),
    ("d = Cast<to = 11>(x) y = ai.onnx.ml.Scaler<scale = [2.0], offset = [1.0]>(d)", ["n", 3]),
    ("y = ai.onnx.ml.Imputer<imputed_value_floats = [1.0]>(x)", ["n", 3]),
    ("y = ai.onnx.ml.OneHotEncoder<cats_int64s = [0, 1]>(x)", ["n", 3, 2]),
    ("y = ai.onnx.ml.FeatureVectorizer<inputdimensions = [3, 3]>(x, x)", ["n", 6]),
    (
        """i = Cast<to = 7>(x)
        y = ai.onnx.ml.CategoryMapper<cats_int64s = [0], cats_strings = ["a"]>(i)""",
        ["n", 3],
    ),
    (f"y = ai.onnx.ml.LinearRegressor<{LINEAR}, targets = 2>(x)", ["n", 2]),
    (
        """y = ai.onnx.ml.SVMRegressor<coefficients = [1.0, 2.0, 3.0], rho = [0.0],
        kernel_params = [0.0, 0.0, 0.0]>(x)""",
        ["n", 1],
    ),
    (f'y, scores = {CLASSIFY}, classlabels_strings = ["a", "b"]>(x)', ["n"]),
    (f"label, y = {CLASSIFY}, classlabels_ints = [0, 1]>(x)", ["n", None]),
    (
        f"""y = ai.onnx.ml.TreeEnsembleRegressor<{TREE}, n_targets = 2, target_treeids = [0],
        target_nodeids = [0], target_ids = [1], target_weights = [1.0]>(x)""",
        ["n", 2],
    ),
]


@pytest.mark.parametrize(("body", "dims"), UNCOMMON)
def test_uncommon_operator_agrees_with_onnx_runtime(run, body, dims):
    constants = "int64 zero = {0}, float[1, 5] region = {0, 0, 0, 2, 2}"
    model = text("float[n, 3] x, float[2, 3, 4, 4] image", constants, body)
    model.opset_import[0].version = 21
    (real,) = open_session(model).run(None, random_feeds(model))
    inferred = run(model).outputs["y"]
    assert inferred.dtype and inferred.dims == dims
    assert inferred.contradiction(real, {"n": 2}) is None


HUGE = 2**62
MALFORMED = [
    ("float[2] x, float[3] z", "", "Add(x, z)", "[2] and [3] do not broadcast"),
    ("float[2] x, int64[2] z", "", "Add(x, z)", "F32 and I64"),
    ("float[2, 3] x", "", "MatMul(x, x)", "inner extents"),
    ("float x", "", "MatMul(x, x)", "rank 1 or more"),
    ("float[2] x", "", "ReduceSum<keepdims = 2>(x)", "'keepdims' must be 0 or 1"),
    ("float[2] x", "", "Gemm(x, x)", "rank 2"),
    ("float[2] x", "", "Softmax<axis = 1>(x)", "axis 1 is out of range"),
    ("float[2] x", "", f"Concat<axis = {-(2**63)}>(x, x)", "out of range"),
    ("float[2] x, float[2, 2] z", "", "Concat<axis = 0>(x, z)", "rank 1"),
    ("float[2, 2] x", "", "Transpose<perm = [0, 0]>(x)", "twice"),
    ("float[2, 2] x", "", "Transpose<perm = [0]>(x)", "rank 1"),
    ("float[6] x", "int64[1] s = {4}", "Reshape(x, s)", "numbers of elements differ"),
    ("float[6] x", "int64[2] s = {4, -1}", "Reshape(x, s)", "not a multiple of 4"),
    ("float[6] x", "int64[2] s = {-1, -1}", "Reshape(x, s)", "more than one -1"),
    ("float[6] x", "int64[2] s = {6, 0}", "Reshape(x, s)", "copies axis 1"),
    ("float[6] x", "float[1] s = {6}", "Reshape(x, s)", "must hold integers"),
    ("float[6] x", "int64[1] a = {0}", "Squeeze(x, a)", "not 1"),
    ("float[6] x", "int64[1] a = {2}", "Unsqueeze(x, a)", "out of range"),
    ("float[6] x", "int64[1] z = {0}", "Slice(x, z, z, z, z)", "step on axis 0 is 0"),
    ("float[6] x", "int64 i = {6}", "Gather(x, i)", "index 6 is out of range"),
    ("float[6] x", "int64[1] p = {1}", "Pad(x, p)", "1 pads for 1 axes"),
    ("float[6] x", "int64[2] p = {-4, -4}", "Pad(x, p)", "negative extent -2"),
    ("float[6] x", "int64[1] k = {5}", "Split(x, k)", "sum of the sizes"),
    ("float[6] x", f"int64[1] r = {{{HUGE}}}", "Tile(x, r)", "overflows"),
    ("", f"int64[2] s = {{{HUGE}, {HUGE}}}", "ConstantOfShape(s)", "overflows"),
    ("", "int64 z = {0}", "Range(z, z, z)", "step is 0"),
    ("float[1, 1, 4] x", "", "Conv<strides = [0]>(x, x)", "'strides' is [0]"),
    ("float[1, 1, 4] x", "", "Conv<pads = [1]>(x, x)", "'pads' has 1 entries"),
    ("float[1, 1, 4] x", "", "Conv<group = 0>(x, x)", "'group' must be positive"),
    ("float[1, 1, 4] x", "", "Conv<dilations = [2]>(x, x)", "kernel spans 7"),
    ("float[1, 1, 4] x", "", f"ConvTranspose<strides = [{HUGE}]>(x, x)", "overflows"),
    ("float[1, 1, 4] x", "", "MaxPool<kernel_shape = [2, 2]>(x)", "rank 4"),
    ("float[1, 3, 2, 2] x", "", "DepthToSpace<blocksize = 0>(x)", "'blocksize'"),
    ("float[4] x", "float[1] s = {0}", 'Resize(x, "", s)', "not positive"),
    ("float[4] x", "", 'Einsum<equation = "i->j">(x)', "'i->j'"),
    ("float[4] x", "", 'Einsum<equation = "i..">(x)', "'i..'"),
    ("float[4] x", "", "Cast<to = 99>(x)", "no element type"),
    ("seq(float[4]) x", "", "Relu(x)", "must be a tensor"),
    ("float[4] x", "", "SequenceLength(x)", "must be a sequence"),
    ("float[4] x", "", 'Loop("", "", x) <body = b () => (r) { r = Relu(x) }>', "3 inputs"),
]


@pytest.mark.parametrize(("inputs", "constants", "call", "words"), MALFORMED)
def test_names_a_node_that_cannot_run(run, inputs, constants, call, words):
    with refused("GRAPH_INVALID", "'culprit'", words):
        run(text(inputs, constants, f"[culprit] y = {call}"))


def test_reports_each_fault_once_and_no_consequences(run):
    body = """[first] a = Softmax<axis = 4>(x) [second] b = Gemm(x, x)
        [blameless] y = Concat<axis = 9>(a, b)"""
    with refused("GRAPH_INVALID", "'first'", "'second'", "2 problems"):
        run(text("float[2] x", "", body))


def test_a_fault_in_a_branch_only_warns(run):
    body = branches("c", "Relu(x)", "Softmax<axis = 4>(x)")
    (warning,) = run(text("bool c, float[2] x", "", body)).graph.warnings
    assert "Softmax" in warning and "if it is reached" in warning


def test_warns_of_a_false_declaration(run):
    inference = run(parse("g (float[2] x) => (float[3] y) { y = Relu(x) }"))
    assert inference.outputs["y"].dims == [2]
    assert "'y' is declared as F32[3] but is F32[2]" in inference.graph.warnings[0]


def test_limits_rank(run):
    with refused("LIMIT_EXCEEDED", "'culprit'"):
        ones = ", ".join("1" * 65)
        run(text("float x", f"int64[65] s = {{{ones}}}", "[culprit] y = Reshape(x, s)"))


@pytest.mark.parametrize(("extent", "operator", "dims"), [(1, "Squeeze", [3]), (2, "Relu", [2, 3])])
def test_a_fixed_dimension_chooses_a_branch(run, extent, operator, dims):
    body = "s = Shape<end = 1>(x) c = Equal(s, one) " + branches("c", "Squeeze(x, zero)", "Relu(x)")
    model = text("float[n, 3] x", "int64[1] zero = {0}, int64[1] one = {1}", body)
    inference = run(model, dimensions={"n": extent})
    assert (inference.operators, inference.outputs["y"].dims) == ([operator], dims)
    assert not inference.graph.warnings


def test_the_first_turn_of_a_loop_is_not_folded_into_its_body(run):
    body = loop("next = Concat<axis = 0>(state, state) slice = Size(state)")
    inference = run(text("int64 n", "float[1] x = {1}", body + " y = Identity(all)"))
    assert inference.operators == ["Loop", "Concat", "Size"]


def test_deeply_nested_loops_are_inferred(run):
    """Trying each body a few times must not multiply from level to level."""
    body = "v30 = Concat<axis = 0>(s30, s30)"
    for depth in range(30, 0, -1):
        body = f"""v{depth - 1} = Loop(n, "", s{depth - 1}) <body = b (int64 i{depth},
            bool c{depth}, s{depth}) => (c{depth}, v{depth}) {{ {body} }}>"""
    assert run(text("int64 n, float[1] s0", "", body + " y = Relu(v0)")).outputs["y"].dtype == "F32"


@pytest.mark.parametrize(
    ("constants", "call"),
    [
        ("", "RandomUniform<shape = [2], seed = 1.0>()"),
        ("float[2] c = {0.5, 0.5}", "Bernoulli(c)"),
        ("float[2] c = {0.5, 0.5}", "RandomNormalLike(c)"),
        ("float[2] c = {1, 2}, float r = {0.5}, bool t = {1}", "Dropout(c, r, t)"),
        ("float[2] c = {1, 2}", "Exp(c)"),
        ("int64 c = {1}, int64 z = {0}", "Div(c, z)"),
        ("int64 c = {1}, int64 z = {0}", "Mod(c, z)"),
        (f"int64 c = {{{HUGE}}}", "Mul(c, c)"),
        ("float c = {1e30}", "Cast<to = 6>(c)"),
        ("int64[2] s = {100000, 100000}", "ConstantOfShape(s)"),
        ("float c = {1}, int64[2] s = {100000, 100000}", "Expand(c, s)"),
    ],
)
def test_leaves_unfolded(run, constants, call):
    assert run(text("", constants, f"y = {call}")).operators == [
        call.replace("<", "(").split("(")[0]
    ]


def test_folds_the_layout_of_a_large_weight_but_not_arithmetic_on_it(run):
    weight = np.random.default_rng(0).standard_normal((600, 500), np.float32)
    model = parse(
        """g () => (y, z)
        <int64[1] start = {1}, int64[1] end = {499}, int64[1] axis = {0}, int64[1] step = {3},
         int64[3] to = {2, -1, 50}, int64 row = {-1}> {
            t = Transpose(w) cut = Slice(t, start, end, axis, step)
            left, right = Split<axis = 1, num_outputs = 2>(cut)
            swapped = Concat<axis = 1>(right, left) pair = Reshape(swapped, to)
            y = Gather(pair, row) z = Neg(w) }"""
    )
    model.graph.initializer.append(numpy_helper.from_array(weight, "w"))
    inference = run(model)
    assert inference.operators == ["Neg"]
    expected = np.roll(weight.T[1:499:3], 300, axis=1).reshape(2, -1, 50)[-1]
    np.testing.assert_array_equal(inference.constants["y"], expected)


def chain(op_type, count, start, **attributes):
    """v0 is the constant `start`, and each node takes the value before it."""
    arity = 2 if op_type == "Concat" else 1
    nodes = [
        helper.make_node(op_type, [f"v{i}"] * arity, [f"v{i + 1}"], **attributes)
        for i in range(count)
    ]
    return make_model(nodes, {}, f"v{count}", {"v0": start})


def test_folding_stops_before_a_doubling_constant_gets_large(run):
    inference = run(chain("Concat", 40, np.ones(1, np.float32), axis=0))
    assert inference.outputs["v40"].dims == [2**40]
    assert max(array.size for array in inference.constants.values()) == 16384


def test_folding_has_a_budget_for_the_whole_model(run):
    inference = run(chain("Neg", 200, np.ones(16384, np.float32)))
    assert 0 < len(inference.operators) < 200
    assert inference.outputs["v200"].dims == [16384]


def test_folds_a_long_chain_of_layout_steps(run):
    start = np.arange(6, dtype=np.float32).reshape(2, 3)
    np.testing.assert_array_equal(run(chain("Transpose", 3001, start)).constants["v3001"], start.T)


def test_random_graphs_agree_with_onnx_runtime(run):
    seeds = range(100)
    faults, folded, formulas = [], 0, 0
    for seed in seeds:
        graph = RandomGraph(seed)
        for inputs in ("frozen", "static", "symbolic", "anonymous"):
            inference = run(graph.model(inputs))
            found = inference.contradictions(graph.values, graph.symbols)
            faults += [f"seed {seed}, {inputs}: {fault}" for fault in found]
            folded += len(inference.constants.keys() & inference.outputs.keys())
            dims = (dim for output in inference.outputs.values() for dim in output.dims or ())
            formulas += sum(isinstance(dim, str) and not dim.isidentifier() for dim in dims)
    assert not faults, "\n".join(faults[:40])
    assert folded > 50 * len(seeds)
    assert formulas > len(seeds)
