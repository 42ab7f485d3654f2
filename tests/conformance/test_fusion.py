"""The passes fuse_norms and fuse_activations. Exports must give what ONNX Runtime gives."""

import numpy as np
import onnx
import pytest
from onnx_graphs import SIMPLIFIED, kinds, random, run, with_output_shapes

LAYER, RMS = "LayerNormalization", "RMSNormalization"
FUSED = {LAYER, RMS, "Gelu", "Swish"}
NUMBERS = {
    "one": 1,
    "two": 2,
    "three": 3,
    "half": 0.5,
    "eps": 0.01,
    "root2": 2**0.5,
    "root_half": 0.5**0.5,
    "slope": (2 / np.pi) ** 0.5,
    "cubic": 0.044715,
    "near_root2": 1.41,
    "deep_one": [[[[1]]]],
    "w": random(4),
    "b": random(4) + 1,
    "w_padded": random(1, 1, 4),
    "w_deep": random(1, 1, 1, 4),
    "w_plane": random(3, 4),
    "w_column": random(3, 1),
}
X = 2 * random(2, 3, 4) + 0.5


def model_of(body, dtype=np.float32, opset=17, outputs="y", shape="n, 3, 4"):
    """`body` may read x, NUMBERS as `dtype`, and eps32, two32 and two64."""
    element = {np.float16: "float16", np.float32: "float", np.float64: "double"}[dtype]
    model = onnx.parser.parse_model(
        f"""<ir_version: 10, opset_import: ["": {opset}]> g ({element}[{shape}] x) => ({outputs})
        <float eps32 = {{0.01}}, float two32 = {{2}}, int64 two64 = {{2}}, int64[1] last = {{-1}}>
        {{ {body} }}"""
    )
    for name, number in NUMBERS.items():
        model.graph.initializer.append(onnx.numpy_helper.from_array(np.array(number, dtype), name))
    return model


def checked(graphs, model):
    """The IR, once the export has proved valid and equal."""
    dtype = onnx.helper.tensor_dtype_to_np_dtype(model.graph.input[0].type.tensor_type.elem_type)
    name, feeds = graphs.save(model), {"x": X.astype(dtype)}
    exported = graphs.export(name, **SIMPLIFIED)
    onnx.checker.check_model(with_output_shapes(exported), full_check=True)
    tolerance = 4e-3 if dtype == np.float16 else 1e-5
    for got, wanted in zip(run(exported, feeds), run(model, feeds), strict=True):
        np.testing.assert_allclose(got, wanted, rtol=tolerance, atol=tolerance, strict=True)
    return graphs.graph(name, **SIMPLIFIED)


def root(of="x", square="Pow({0}, two)", mean="ReduceMean<axes = [-1]>(s)", eps="eps"):
    return f"s = {square.format(of)} v = {mean} e = Add(v, {eps}) r = Sqrt(e)"


CENTRE = "m = ReduceMean<axes = [-1]>(x) d = Sub(x, m)"
STANDARD = f"{CENTRE} {root('d')} n = Div(d, r)"
AFFINE = "p = Mul(n, w) y = Add(p, b)"
SCALED = "n = Div(x, r) y = Mul(w, n)"
PLANE = "ReduceMean<axes = [2, 1]>(s)"
WIDENED = f"f = Cast<to = 1>(x) {root('f', 'Pow({0}, two32)', eps='eps32')} n = Div(f, r)"
ERF = "a = Div(x, root2) e = Erf(a) g = Add(e, one)"
TANH = "k = Mul(cubic, c) s = Add(x, k) a = Mul(slope, s) t = Tanh(a) g = Add(one, t)"
GATED = "p = Mul(x, g) y = Mul(p, half)"
HALF = {"dtype": np.float16}

# A body, the nodes that it becomes, and options for model_of().
FUSING = {
    "layer norm": (f"{STANDARD} {AFFINE}", [LAYER], {}),
    "layer norm at opset 9": (f"{STANDARD} {AFFINE}", [LAYER], {"opset": 9}),
    "no bias": (f"{STANDARD} y = Mul(w_padded, n)", [LAYER], {}),
    "no scale": (f"{STANDARD} y = Add(n, b)", [LAYER, "Add"], {}),
    "centred twice": (f"{CENTRE} {root('d')} c = Sub(x, m) n = Div(c, r) {AFFINE}", [LAYER], {}),
    "reciprocal": (f"{root()} i = Reciprocal(r) n = Mul(x, i) y = Mul(w, n)", [RMS], {}),
    "one over": (f"{root()} i = Div(one, r) n = Mul(i, x) y = Mul(n, w)", [RMS], {}),
    "square by product": (f"{root(square='Mul(x, x)')} {SCALED}", [RMS], {}),
    "integer exponent": (f"{root(square='Pow(x, two64)')} {SCALED}", [RMS], {}),
    "axes as input": (f"{root(mean='ReduceMean(s, last)')} {SCALED}", [RMS], {"opset": 18}),
    "two axes": (f"{root(mean=PLANE)} n = Div(x, r) y = Mul(n, w_plane)", [RMS], {}),
    "widened": (f"{WIDENED} h = Cast<to = 10>(n) y = Mul(w, h)", [RMS], HALF),
    "widened for good": (f"{WIDENED} y = Neg(n)", ["Cast", RMS, "Neg"], HALF),
    "a bias after RMS": (f"{root()} n = Div(x, r) {AFFINE}", [RMS, "Add"], {}),
    "a scale for rows": (f"{STANDARD} y = Mul(n, w_column)", [LAYER, "Mul"], {}),
    "a scale with more axes": (f"{STANDARD} y = Mul(n, w_deep)", [LAYER, "Mul"], {}),
    "read before the scale": (f"{STANDARD} {AFFINE}", [LAYER, "Mul", "Add"], {"outputs": "y, n"}),
    "the mean is read": (
        f"{STANDARD} {AFFINE}",
        ["ReduceMean", "Sub", RMS, "Add"],
        {"outputs": "y, m"},
    ),
    "the mean of another axis": (
        f"m = ReduceMean<axes = [1]>(x) d = Sub(x, m) {root('d')} y = Div(d, r)",
        ["ReduceMean", "Sub", RMS],
        {},
    ),
    "gelu": (f"{ERF} {GATED}", ["Gelu"], {"opset": 9}),
    "gelu in F16": (f"{ERF} {GATED}", ["Gelu"], HALF),
    "half of the gate": (f"{ERF} p = Mul(half, g) y = Mul(x, p)", ["Gelu"], {}),
    "half of x": (f"{ERF} p = Mul(x, half) y = Mul(p, g)", ["Gelu"], {}),
    "by division": (
        "a = Mul(root_half, x) e = Erf(a) g = Add(one, e) p = Mul(g, x) y = Div(p, two)",
        ["Gelu"],
        {},
    ),
    "tanh": (f"c = Pow(x, three) {TANH} p = Mul(half, x) y = Mul(p, g)", ["Gelu"], {}),
    "tanh in F16": (f"c = Pow(x, three) {TANH} {GATED}", ["Gelu"], HALF),
    "tanh by products": (f"q = Mul(x, x) c = Mul(x, q) {TANH} {GATED}", ["Gelu"], {}),
    "tanh factored": (
        f"""l = Mul(x, slope) k = Mul(cubic, x) q = Mul(k, x) s = Add(one, q) a = Mul(l, s)
        t = Tanh(a) g = Add(one, t) {GATED}""",
        ["Gelu"],
        {},
    ),
    "sums in F16": (f"{root()} {SCALED}", [RMS], HALF),
    "silu": ("g = Sigmoid(x) y = Mul(x, g)", ["Swish"], {}),
    "silu in F16": ("g = Sigmoid(x) y = Mul(g, x)", ["Swish"], HALF),
}

NEAR_MISSES = {
    "a cube": (f"a = Abs(x) {root('a', 'Pow({0}, three)')} y = Div(a, r)", {}),
    "a middle axis": (f"{root(mean='ReduceMean<axes = [1]>(s)')} {SCALED}", {}),
    "a dropped axis": (
        f"{root(mean='ReduceMean<axes = [1, 2], keepdims = 0>(s)')} t = Transpose(x) y = Div(t, r)",
        {},
    ),
    "an epsilon for each": (f"u = Abs(w) {root(eps='u')} {SCALED}", {}),
    "an epsilon with more axes": (f"{root(eps='deep_one')} {SCALED}", {}),
    "another dividend": (f"{root()} a = Neg(x) y = Div(a, r)", {}),
    "upside down": (f"{root()} y = Div(r, x)", {}),
    "two over": (f"{root()} i = Div(two, r) y = Mul(i, x)", {}),
    "the variance is read": (f"{STANDARD} {AFFINE}", {"outputs": "y, v"}),
    "a free width": (f"{root()} {SCALED}", {"shape": "n, 3, k"}),
    "sums in F64": (f"{root()} {SCALED}", {"dtype": np.float64}),
    "another slope": (f"{ERF.replace('root2', 'near_root2')} {GATED}", {}),
    "another offset": (f"{ERF.replace('one', 'two')} {GATED}", {}),
    "an offset with more axes": (f"{ERF.replace('one', 'deep_one')} {GATED}", {}),
    "not halved": (f"{ERF} y = Mul(x, g)", {}),
    "halved twice": (f"{ERF} h = Mul(x, half) p = Mul(g, half) y = Mul(h, p)", {}),
    "another factor": (f"{ERF} o = Neg(x) p = Mul(o, g) y = Mul(p, half)", {}),
    "the argument is read": (f"{ERF} {GATED}", {"outputs": "y, a"}),
    "a square in tanh": (f"c = Pow(x, two) {TANH} {GATED}", {}),
    "a gate of another": ("o = Neg(x) g = Sigmoid(o) y = Mul(x, g)", {}),
    "silu at opset 25": ("g = Sigmoid(x) y = Mul(x, g)", {"opset": 25}),
    "the gate is read": ("g = Sigmoid(x) y = Mul(x, g)", {"outputs": "y, g"}),
}


@pytest.mark.parametrize("case", FUSING)
def test_it_is_fused(graphs, case):
    body, wanted, options = FUSING[case]
    assert kinds(checked(graphs, model_of(body, **options))) == wanted


@pytest.mark.parametrize("case", NEAR_MISSES)
def test_a_near_miss_is_not(graphs, case):
    body, options = NEAR_MISSES[case]
    assert not FUSED & set(kinds(checked(graphs, model_of(body, **options))))


def test_a_body_is_fused_and_counts_as_a_reader(graphs):
    body = f"""top = ReduceMax<keepdims = 0>(x) flag = Greater(top, one)
        gate = Sigmoid(x) silu = Mul(x, gate)
        z = If(flag) <then_branch = t () => (y) {{ {STANDARD} {AFFINE} }},
                      else_branch = f () => (other) {{ other = Neg(gate) }}>"""
    graph = checked(graphs, model_of(body, outputs="z, silu"))
    assert FUSED & set(kinds(graph)) == {LAYER}


def test_names_are_kept(graphs):
    model = model_of(f"{STANDARD} p = Mul(n, w_padded) y = Add(p, b)")
    for each in model.graph.node:
        each.name = f"/block/norm/{each.op_type}"
    graph = graphs.graph(model, **SIMPLIFIED)
    [norm] = graph.nodes
    assert norm.original_name == "/block/norm/Sqrt"
    assert [each.original_name for each in graph.constants] == ["w_padded", "b"]


@pytest.mark.parametrize("ending", ["Mul({}, w_padded)", "Neg({})"])
def test_norms_share_the_scale_that_is_made_for_them(graphs, ending):
    body = "".join(
        f""" s{x} = Mul({x}, {x}) v{x} = ReduceMean<axes = [-1]>(s{x}) e{x} = Add(v{x}, eps)
        r{x} = Sqrt(e{x}) n{x} = Div({x}, r{x}) {y} = {ending.format(f"n{x}")}"""
        for x, y in ("xh", "hy")
    )
    graph = checked(graphs, model_of(body))
    assert kinds(graph).count(RMS) == 2
    assert len(graph.constants) == 1


@pytest.mark.parametrize("entry", [b"\xff\xff", b"\x0a\x1apkg.torch.onnx.name_scopes\x12\x7f['"])
def test_malformed_metadata_of_a_node_is_passed_over(graphs, entry):
    model = model_of("y = Neg(x)")
    stand_in = model.graph.node[0].metadata_props.add(key="?" * (len(entry) - 2))
    content = model.SerializeToString()
    # A field's tag and length, and then its bytes.
    head = bytes([9 << 3 | 2, len(entry)])
    spoiled = content.replace(head + stand_in.SerializeToString(), head + entry)
    assert spoiled != content
    assert graphs.graph(spoiled).nodes == graphs.graph(content).nodes


def test_it_runs_only_on_request(graphs):
    graph = graphs.graph(model_of("g = Sigmoid(x) y = Mul(x, g)"))
    assert kinds(graph) == ["Sigmoid", "Mul"]
    assert not {each.name for each in graph.passes} & set(SIMPLIFIED["enabled_passes"])
