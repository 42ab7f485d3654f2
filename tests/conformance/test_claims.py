"""What a file declares, beyond its inputs' types, ranks and fixed extents, decides nothing."""

import numpy as np
import onnx
import pytest
from false_declarations import all_values, declared, spoiled
from inferred import infer
from onnx_graphs import passes_checker, run, tensor_type
from random_graphs import RandomGraph
from test_inference_rules import parse

SEEDS = range(120)


class DataDependentGraph(RandomGraph):
    """Also has extents that the data decides, and differences of the inputs' extents."""

    def grow_selection(self, x):
        flat = self.add("Reshape", self.random.choice("xy"), self.constant([-1]))
        chosen = self.add("Greater", flat, self.constant(0, np.float32))
        inputs = self.random.choice([("NonZero", chosen), ("Compress", flat, chosen)])
        self.add("Shape", self.add(*inputs))

    def grow_difference(self, x):
        gap = self.add("Sub", self.extent("x"), self.extent("y"))
        self.add("ConstantOfShape", self.add("Abs", gap))

    def grow_rank(self, x):
        self.add("Size", self.add("Shape", self.add("Squeeze", self.random.choice("xy"))))

    def feeds(self):
        return {name: self.values[name] for name in self.input_axes}


def test_the_export_of_a_spoiled_graph_gives_what_onnx_runtime_does(graphs):
    compared = 0
    for seed in SEEDS:
        graph = DataDependentGraph(seed, steps=12)
        model = spoiled(graph.model("symbolic"), graph.feeds(), seed)
        try:
            expected = run(model, graph.feeds())
        except Exception:  # ONNX Runtime's errors have no narrower base.
            continue
        exported = graphs.export(model)
        assert passes_checker(exported) or not passes_checker(model), f"seed {seed}"
        results = zip(model.graph.output, run(exported, graph.feeds()), expected, strict=True)
        for output, got, wanted in results:
            np.testing.assert_array_equal(got, wanted, f"{output.name}, seed {seed}", strict=True)
        compared += 1
    assert compared > len(SEEDS) / 2


@pytest.mark.parametrize("inputs", ["static", "symbolic"])
def test_the_export_of_a_random_graph_passes_the_checker(graphs, inputs):
    checked = 0
    for seed in SEEDS[::3]:
        graph = DataDependentGraph(seed, steps=12)
        model = graph.model(inputs)
        values = all_values(model, graph.feeds())
        model = declared(model, values, lambda array: [None] * array.ndim)
        if passes_checker(model):
            onnx.checker.check_model(graphs.export(model), full_check=True)
            checked += 1
    assert checked > len(SEEDS) / 6


def floats(*shape):
    return np.arange(np.prod(shape), dtype=np.float32).reshape(shape)


# A graph, its inputs, and the extents that the IR may report for y.
FALSE_CLAIMS = {
    "one name for two lengths": (
        """g (float[seq] q, float[seq] k) => (float[?] y) {
        a = Shape(q) b = Shape(k) gap = Sub(b, a) y = ConstantOfShape(gap) }""",
        {"q": floats(2), "k": floats(5)},
        [None],
    ),
    "one name within an input": (
        """g (float[n, n] x) => (bool[1] y) {
        a = Shape<end = 1>(x) b = Shape<start = 1>(x) y = Equal(a, b) }""",
        {"x": floats(2, 3)},
        [1],
    ),
    "a count that a trace left": (
        "g (float[4] x) => (int64[1, 0] y) { y = NonZero(x) }",
        {"x": floats(4)},
        [1, None],
    ),
    "a length that arrives at run time": (
        """g (float[4] x, int64[1] k) => (float[1] y) <float[1] top> {
        top, places = TopK(x, k) y = Neg(top) }""",
        {"x": floats(4), "k": np.array([3])},
        [None],
    ),
    "an input's name on a count": (
        "g (float[time] x) => (int64[time, 1] y) { i = NonZero(x) y = Transpose(i) }",
        {"x": floats(4)},
        [None, 1],
    ),
    "a stale rank": (
        """g (float[a, b] x) => (int64[?] y) <float[?] h> { h = Squeeze(x) y = Shape(h) }""",
        {"x": floats(2, 3)},
        [None],
    ),
    "a stale rank on an output that is read": (
        """g (float[a, b] x) => (int64 y, float[?] h) {
        h = Squeeze(x) s = Shape(h) y = Size(s) }""",
        {"x": floats(2, 3)},
        [],
    ),
}


@pytest.mark.parametrize("case", FALSE_CLAIMS)
def test_a_false_claim_changes_nothing(graphs, case):
    source, feeds, dims = FALSE_CLAIMS[case]
    model = parse(source)
    assert tensor_type(graphs.check(model, feeds).outputs[0].type)[1] == dims
    exported = graphs.export(model)
    assert passes_checker(exported) or not passes_checker(model)
    for info in (*exported.graph.value_info, *exported.graph.output):
        assert "seq" not in str(info)


def runtime_model(source):
    model = parse(source)
    model.opset_import.add(domain="com.microsoft", version=1)
    return model


def test_a_stale_rank_after_a_runtime_operator_is_not_folded(graphs):
    model = runtime_model(
        """g (float[a, b] x) => (int64 y) <float[?] h> {
        q = Squeeze(x) h = com.microsoft.Gelu(q) s = Shape(h) y = Size(s) }"""
    )
    feeds = {"x": floats(2, 3)}
    assert run(graphs.export(model), feeds) == run(model, feeds) == [2]


def test_a_stale_extent_after_a_runtime_operator_is_not_exported(graphs):
    model = runtime_model(
        """g (uint8[1, 1, h, w] x) => (int64[4] y)
        <float s = {1}, uint8 z = {0}, uint8[1, 1, 7, 7] pooled> {
        pooled = com.microsoft.QLinearAveragePool<kernel_shape = [2, 2], ceil_mode = 1>(
            x, s, z, s, z)
        y = Shape(pooled) }"""
    )
    [pooled] = graphs.export(model).graph.value_info
    assert [dim.dim_value for dim in pooled.type.tensor_type.shape.dim] == [1, 1, 0, 0]


def test_claims_annotate_the_ir_but_not_the_export(graphs):
    model = parse(
        """g (float[batch, 6] x, float[batch, 6] mask) => (float[batch, 6] y) {
        sum = Add(x, mask) y = Relu(sum) }"""
    )
    assert infer(graphs, model).types["sum"].dims == ["batch", 6]
    exported = graphs.export(model).graph
    assert "batch" not in str(exported.value_info)
    assert exported.output == model.graph.output


def test_a_claimed_rank_annotates_what_follows(graphs):
    model = parse("g (float[a, b] x) => (y) <float[?] h> { h = Squeeze(x) y = Relu(h) }")
    assert infer(graphs, model).outputs["y"].dims == [None]


def test_names_after_an_unknown_operator_are_shown_but_not_folded(graphs):
    inference = infer(
        graphs,
        parse(
            """g (float[seq] x) => (y, z) <float[seq] h> {
            h = my.Op(x) z = Relu(h) a = Shape(x) b = Shape(h) y = Sub(a, b) }"""
        ),
    )
    assert "Sub" in inference.operators
    assert inference.outputs["z"].dims == ["seq"]


ZERO_FOR_FREE = "g (float[0, 3] x) => (float[0, 3] y, int64 n) { y = Relu(x) n = Size(x) }"


def test_an_input_extent_of_zero_is_a_warning(graphs):
    (warning,) = graphs.graph(parse(ZERO_FOR_FREE)).warnings
    assert "'x'" in warning and "--free-zero-dims" in warning


def test_an_input_extent_of_zero_can_be_freed_and_then_fixed(graphs, tmp_path):
    name = graphs.save(parse(ZERO_FOR_FREE))
    graphs.server.cli("export", name, "--free-zero-dims", "-o", tmp_path / "free.onnx")
    y, count = run(tmp_path / "free.onnx", {"x": floats(2, 3)})
    assert (y.tolist(), count) == (floats(2, 3).tolist(), 6)

    fixed = infer(graphs, name, free_zero_dimensions=True, dimensions={"x_0": 5})
    assert (fixed.outputs["y"].dims, list(fixed.graph.warnings)) == ([5, 3], [])
