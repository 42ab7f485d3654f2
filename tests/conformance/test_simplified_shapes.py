"""The passes simplify_shapes and merge_equal_nodes. Exports must give what ONNX Runtime gives."""

import itertools
import random

import numpy as np
import onnx
import pytest
from false_declarations import spoiled
from onnx_cases import all_cases, failure, load_case, run_in_reference, run_in_runtime
from onnx_graphs import SIMPLIFIED, kinds, open_session, passes_checker, with_output_shapes
from test_claims import FALSE_CLAIMS, DataDependentGraph
from test_inference_rules import parse

CONSTANTS = """int64[1] i0 = {0}, int64[1] i1 = {1}, int64[1] i2 = {2}, int64[1] i3 = {3},
    int64[1] rest = {-1}, int64[1] far = {9223372036854775807},
    int64[1] before = {-9223372036854775807}, int64 s0 = {0}, int64 s1 = {1}, float unit = {1},
    float[2] w = {3, 4}, float[2, 2] matrix = {1, 2, 3, 4}"""
# The first three extents of x as p, q and r, as torch's older exporter reads them.
EXTENTS = " ".join(
    f"{name}_all = Shape(x) {name} = Gather({name}_all, i{axis})" for axis, name in enumerate("pqr")
)


def model_of(inputs, body, outputs="y"):
    return parse(f"g ({inputs}) => ({outputs}) <{CONSTANTS}> {{ {body} }}")


def every_size(model, extents=(0, 1, 2, 3)):
    """Feeds in which each free axis takes each extent, whatever its name."""
    shapes = [input.type.tensor_type.shape.dim for input in model.graph.input]
    choices = [[dim.dim_value] if dim.dim_value else extents for dims in shapes for dim in dims]
    for chosen in map(iter, itertools.product(*choices)):
        feeds = {}
        for input, dims in zip(model.graph.input, shapes, strict=True):
            shape = [next(chosen) for _ in dims]
            feeds[input.name] = np.arange(np.prod(shape), dtype=np.float32).reshape(shape)
        yield feeds


def results(session, feeds):
    return session.run(None, {input.name: feeds[input.name] for input in session.get_inputs()})


def compare(reference, exported, all_feeds, label=""):
    """Returns on how many of `all_feeds` the reference ran."""
    original, simplified = open_session(reference), open_session(exported)
    compared = 0
    for feeds in all_feeds:
        try:
            expected = results(original, feeds)
        except Exception:  # ONNX Runtime's errors have no narrower base.
            continue
        where = f"{label} {[array.shape for array in feeds.values()]}"
        for got, wanted in zip(results(simplified, feeds), expected, strict=True):
            np.testing.assert_array_equal(got, wanted, where, strict=True)
        compared += 1
    return compared


def simplified(graphs, model):
    """The IR, once the export has proved valid, and equal at every size."""
    name = graphs.save(model)
    exported = graphs.export(name, **SIMPLIFIED)
    onnx.checker.check_model(with_output_shapes(exported))
    assert compare(model, exported, every_size(model)) > 0
    return graphs.graph(name, **SIMPLIFIED)


X = "float[a, b, 6] x"
FREE = "float[a, b, c] x"
TWO = "float[n, 2] x, float[n, 2] z"

# Inputs, a body, and the operators that remain.
CASES = {
    "extents in place": (
        X,
        f"{EXTENTS} t = Concat<axis = 0>(p, q, rest, i2) y = Reshape(x, t)",
        "Reshape",
    ),
    "extents in place that may be 0": (
        X,
        f"{EXTENTS} t = Concat<axis = 0>(p, q, rest, i2) y = Reshape<allowzero = 1>(x, t)",
        "Reshape",
    ),
    "a moved extent beside one that may be 0": (
        "float[a, 2, c] x",
        f"{EXTENTS} t = Concat<axis = 0>(p, i1, i2, r) y = Reshape<allowzero = 1>(x, t)",
        "Shape Shape Concat Reshape",
    ),
    "a moved extent beside numbers": (
        "float[2, 3, c] x",
        f"{EXTENTS} t = Concat<axis = 0>(r, i3, i2) y = Reshape<allowzero = 1>(x, t)",
        "Reshape",
    ),
    "an extent of 0 copies another": (
        FREE,
        f"{EXTENTS} t = Concat<axis = 0>(r, p, q) h = Reshape(x, t) y = Shape(h)",
        "Shape Shape Shape Concat Reshape Shape",
    ),
    "a namesake's extent": (
        TWO,
        "n = Shape<end = 1>(z) t = Concat<axis = 0>(n, rest) y = Reshape(x, t)",
        "Shape Concat Reshape",
    ),
    "an extent of an input is read there, once": (
        X,
        """h = Relu(x) k = Transpose(h) m = Shape(h) n = Shape(k) p = Gather(m, i0)
        q = Gather(n, i2) y = Concat<axis = 0>(p, i3, q)""",
        "Shape Concat",
    ),
    "an empty part need not fit": (
        "float[a, b] x, float[c, d] z",
        "h = Concat<axis = 1>(x, z) y = Shape<end = 1>(h)",
        "Concat Shape",
    ),
    "a window need not fit": (
        "float[1, 1, c] x",
        """r = Shape<start = 2>(x) half = Div(r, i2)
        h = MaxPool<kernel_shape = [2], strides = [2]>(x) n = Shape<start = 2>(h)
        y = Concat<axis = 0>(half, n)""",
        "Shape Div MaxPool1d Shape Concat",
    ),
    "a multiple of an extent wraps in I32": (
        X,
        """n = Shape<end = 1>(x) k = Constant<value_ints = [2654435761]>() m = Mul(n, k)
        h = Cast<to = 6>(m) y = Cast<to = 7>(h)""",
        "Shape Mul Cast Cast",
    ),
    "an extent passes through I32": (
        X,
        "n = Shape<end = 1>(x) h = Cast<to = 6>(n) y = Cast<to = 7>(h)",
        "Shape",
    ),
    "a product proves extents equal": (
        "float[2, k] x, float[m, 2] z",
        """h = MatMul(x, z) k = Shape<start = 1>(x) m = Shape<end = 1>(z)
        t = Concat<axis = 0>(k, m, i2, i2) y = Expand(h, t)""",
        "Shape MatMul Concat Expand",
    ),
    "torch's expand": (
        "float[a, 1, c] x",
        f"""{EXTENTS} t = Concat<axis = 0>(p, i3, r) f = Reshape(t, rest) n = Shape(f)
        ones = ConstantOfShape<value = int64[1] {{1}}>(n) minus = Mul(ones, rest)
        kept = Equal(f, minus) u = Where(kept, ones, f) y = Expand(x, u)""",
        "Expand",
    ),
    "an expansion to a namesake": (TWO, "t = Shape(z) y = Expand(x, t)", "Shape Expand"),
    "nodes that change nothing": (
        FREE,
        """t = Shape(x) e = Expand(x, t) c = Cast<to = 1>(e) s = Slice(c, i0, far, i1)
        r = Reshape(s, t) j = Concat<axis = 0>(r) one = Constant<value_float = 1.0>()
        m = Mul(one, j) u = Transpose<perm = [1, 2, 0]>(m) v = Transpose<perm = [2, 0, 1]>(u)
        y = Neg(v)""",
        "Neg",
    ),
    "a weight of 1": (X, "y = Mul(x, unit)", "Mul"),
    "a reversal": (X, "y = Slice(x, rest, before, i2, rest)", "Slice"),
    "a slice that may cut": (X, "y = Slice(x, i0, i2, i1)", "Slice"),
    "a round trip": (X, "h = Cast<to = 10>(x) y = Cast<to = 1>(h)", "Cast Cast"),
    "a round trip through wider floats": (
        X,
        "h = Cast<to = 11>(x) k = Cast<to = 1>(h) y = Neg(k)",
        "Neg",
    ),
    "two transposes": (FREE, "h = Transpose<perm = [1, 2, 0]>(x) y = Transpose(h)", "Transpose"),
    "three unsqueezes": (
        X,
        "h = Unsqueeze(x, i1) k = Unsqueeze(h, rest) y = Unsqueeze(k, i1)",
        "Unsqueeze",
    ),
    "torch's transposed matrices": (
        "float[a, 2, c, 3] x",
        f"""{EXTENTS} t = Concat<axis = 0>(rest, r, i3) f = Reshape(x, t)
        h = Transpose<perm = [0, 2, 1]>(f) u = Concat<axis = 0>(p, i2, i3, r) y = Reshape(h, u)""",
        "Transpose",
    ),
    "equal nodes": (X, "h = Softmax(x) k = Softmax<axis = -1>(x) y = Add(h, k)", "Softmax Add"),
    "other attributes": (
        X,
        "h = Elu<alpha = 2.0>(x) k = Elu(x) y = Add(h, k)",
        "Elu Elu Add",
    ),
    "nodes with weights": (TWO, "h = Mul(x, w) k = Mul(x, w) y = Add(h, k)", "Mul Mul Add"),
    "what follows weights": (
        TWO,
        "m = MatMul(x, matrix) h = Neg(m) k = Neg(m) y = Add(h, k)",
        "Linear Neg Neg Add",
    ),
    "a body reads what was replaced": (
        X,
        """c = Cast<to = 1>(x) m = Shape(c) n = Gather(m, s1) flag = Greater(n, s1)
        y = If(flag) <then_branch = t () => (p) { p = Add(m, n) },
                      else_branch = e () => (q) { q = Shape(c) }>""",
        "Shape Shape Squeeze Greater If Add Shape",
    ),
}


@pytest.mark.parametrize("case", CASES)
def test_made_case(graphs, case):
    inputs, body, wanted = CASES[case]
    assert sorted(kinds(simplified(graphs, model_of(inputs, body)))) == sorted(wanted.split())


def test_random_nodes_are_not_merged(graphs):
    model = model_of(X, "h = RandomNormalLike(x) k = RandomNormalLike(x) y = Sub(h, k)")
    assert kinds(graphs.graph(model, **SIMPLIFIED)).count("RandomNormalLike") == 2


@pytest.mark.parametrize("copies", [1, 3])
def test_what_layers_share_goes_before_them_and_out_of_their_scope(graphs, copies):
    layers = "".join(
        f"h{n} = MatMul(y{n}, matrix) m{n} = Neg(z) y{n + 1} = Add(h{n}, m{n % copies}) "
        for n in range(3)
    )
    model = model_of("float[n, 2] y0, float[m, 2] z", layers, "y3")
    for index, each in enumerate(model.graph.node):
        each.name = f"/net/layers.{index // 3}/{each.op_type}"
    assert [each.original_name for each in simplified(graphs, model).nodes] == [
        "/net/Neg",
        *(f"/net/layers.{n}/{op}" for n in range(3) for op in ("MatMul", "Add")),
    ]


@pytest.mark.parametrize("case", FALSE_CLAIMS)
def test_a_false_claim_changes_nothing(graphs, case):
    source, feeds, _ = FALSE_CLAIMS[case]
    graphs.check(parse(source), feeds, **SIMPLIFIED)


def test_random_graphs_at_the_size_they_were_made_for(graphs):
    seeds, compared = range(120), 0
    for seed in seeds:
        graph = DataDependentGraph(seed, steps=12)
        model = spoiled(graph.model("symbolic"), graph.feeds(), seed)
        try:
            open_session(model)
        except Exception:  # ONNX Runtime's errors have no narrower base.
            continue
        exported = graphs.export(model, **SIMPLIFIED)
        assert passes_checker(exported) or not passes_checker(model), f"seed {seed}"
        compared += compare(model, exported, [graph.feeds()], f"seed {seed}")
    assert compared > len(seeds) / 2


def test_random_graphs_at_other_sizes(graphs):
    seeds, compared = range(120), 0
    for seed in seeds:
        graph, chance = DataDependentGraph(seed, steps=6), random.Random(seed)
        name = graphs.save(graph.model("anonymous"))
        all_feeds = [
            {
                input: graph.array([chance.choice([0, 1, 2, n, n]) for n in x.shape], np.float32)
                for input, x in graph.feeds().items()
            }
            for _ in range(12)
        ]
        # Folding makes assumptions of its own about extents, so it is left out.
        exported = graphs.export(name, disabled_passes=["fold_constants"], **SIMPLIFIED)
        plain = graphs.export(name, disabled_passes=["fold_constants"])
        compared += compare(plain, exported, all_feeds, f"seed {seed}")
    assert compared > 3 * len(seeds)


def random_layouts(seed):
    """Tensors of three axes that are laid out by one another's extents, and their shapes."""
    chance, tensors, body = random.Random(seed), ["x", "z"], ""
    for n in range(4):
        source, other = chance.choice(tensors), chance.choice(tensors)
        measured = chance.choice([source, source, other])
        body += f" s{n}_ = Shape({measured})"
        body += "".join(f" e{n}_{axis} = Gather(s{n}_, i{axis})" for axis in range(3))
        target = [f"e{n}_{axis}" for axis in chance.choice([range(3), chance.sample(range(3), 3)])]
        if chance.random() < 0.5:
            target[chance.randrange(3)] = chance.choice(["rest", "rest", "i0", "i1"])
        body += f" u{n} = Concat<axis = 0>({', '.join(target)})"
        step = chance.choice(
            [
                f"Reshape({source}, u{n})",
                f"Reshape({source}, u{n})",
                f"Reshape<allowzero = 1>({source}, u{n})",
                f"Expand({source}, s{n}_)",
                f"Slice({source}, i0, e{n}_1, i1)",
                f"Concat<axis = 1>({source}, {source})",
                f"Add({source}, {other})",
                f"Transpose({source})",
            ]
        )
        body += f" t{n} = {step} shape{n} = Shape(t{n})"
        tensors.append(f"t{n}")
    outputs = ", ".join(f"t{n}, shape{n}" for n in range(4))
    return model_of("float[?, ?, ?] x, float[?, ?, 2] z", body, outputs)


def test_random_layouts_at_every_size(graphs):
    seeds, compared = range(60), 0
    for seed in seeds:
        model = random_layouts(seed)
        exported = graphs.export(model, disabled_passes=["fold_constants"], **SIMPLIFIED)
        compared += compare(model, exported, every_size(model, (0, 1, 2)), f"seed {seed}")
    assert compared > 30 * len(seeds)


@pytest.mark.sampled
@pytest.mark.parametrize(("suite", "name"), all_cases())
def test_onnx_case(graphs, suite, name):
    case = load_case(suite, name)
    exported = graphs.export(case.model, **SIMPLIFIED)
    onnx.checker.check_model(exported, full_check=passes_checker(case.model))
    for runner in (run_in_runtime, run_in_reference):
        problem = failure(runner, exported, case)
        assert not problem or failure(runner, case.model, case), f"{runner.__name__}: {problem}"
