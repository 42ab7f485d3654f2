"""Cases on which a plain translation to Burn, or trust in the file, gives wrong numbers."""

from dataclasses import replace

import burn_made_cases
import numpy as np
import onnx
from burn_made_cases import AND_EMPTY, SIZES
from burn_models import case_of, parse, runs_of
from burn_weight_cases import with_values
from false_declarations import spoiled
from onnx import numpy_helper


def masked_rows():
    """A padding token may attend to nothing, by a mask alone or by one and `is_causal`."""
    body = """
        y1 = Attention(q, q, q, mask)  y2 = Attention<is_causal=1>(q, q, q, left_padded)
        visible = Cast<to=1>(mask)  bias = Log(visible)  y3 = Attention(q, q, q, bias)
    """
    given = {
        "mask": np.tril(np.ones([20, 20])) * (np.arange(20) > 2),
        "left_padded": np.tile(np.arange(20) > 4, [20, 1]),
    }
    inputs = "float[2,2,20,4] q, bool[20,20] mask, bool[20,20] left_padded"
    return case_of("masked_rows", parse(inputs, body), [given])


def half_masks():
    """A score of -17 plus the least F16 is minus infinity in F16, for a padding token's keys."""
    spellings = [
        "w# = Softmax(biased#)",
        "wide# = Cast<to=1>(biased#)  soft# = Softmax(wide#)  w# = Cast<to=10>(soft#)",
        "same# = Cast<to=10>(biased#)  w# = Softmax(same#)",
        "w# = Softmax(biased#)  y_weights = Neg(w#)",
        "cube# = Reshape(biased#, {1, 2, 2})  w# = Softmax(cube#)",
        "twice# = Add(biased#, k)  w# = Softmax(twice#)",
        "thrice# = Sum(biased#, k, v)  w# = Softmax(thrice#)",
        "w# = Softmax(biased#)  y_logs = LogSoftmax(biased#)",
    ]
    steps = "scores# = MatMul(q#, k)  biased# = Add(scores#, mask)  {}  y# = MatMul(w#, v)  "
    body = "".join(steps.format(text).replace("#", str(i)) for i, text in enumerate(spellings))
    body += "shifted = Add(least, scores)  y_by_number = Softmax(shifted)"
    queries = {f"q{i}": [[-17], [1]] for i in range(len(spellings))}
    given = {"k": [[1, 1]], "v": [[1], [2]], "mask": [[-65504, -65504], [-65504, 0]], **queries}
    given["scores"] = [[-17, -18]]
    inputs = ", ".join(f"float16{list(np.shape(x))} {name}" for name, x in given.items())
    model = parse(f"{inputs}, float16 least", body)
    return case_of("half_masks", model, [given | {"least": -65504}])


def old_half_masks():
    """The same where the upgrade of a Softmax reads the sum's extents and flattens it."""
    body = "biased = Add(scores, mask)  y = Softmax<axis=1>(biased)"
    model = parse("float16[n,m,2] scores, float16[2] mask", body, opset=11)
    given = {"scores": [[[-17, -18], [-19, -20]]], "mask": [-65504, -65504]}
    return case_of("old_half_masks", model, [given], scaled_tolerance=2e-3)


def half_chains():
    """Steps that F16 cannot hold, as a converter leaves them: a norm's squares, and positions."""
    body = """
        squares = Pow(x, two)  mean = ReduceMean(squares, {-1})  root = Sqrt(mean)
        y1 = Div(x, root)  product = Mul(x, x)  y2 = Div(product, x)
        places = Cast<to=10>(positions)  angles = Mul(places, two)  y3 = Cos(angles)
        shifted = Add(product, two)  y4 = Cast<to=7>(shifted)  y5 = IsInf(product)
        rounded = Cast<to=10>(positions)  y6 = Cast<to=1>(rounded)
        same = CastLike(wide, x)  y7 = Cast<to=1>(same)
        like = CastLike(positions, x)  row = Unsqueeze(like, {0})  y8 = Cast<to=7>(row)
        y9 = Mul(tenth, ten)  y10 = Cast<to=7>(y9)
        counts = Cast<to=10>(sizes)  total = ReduceSum(counts)  y11 = Cast<to=7>(total)
        extent = Cast<to=10>(size)  twice = Mul(extent, two)  low = Floor(twice)
        still = Cast<to=10>(low)  y12 = Cast<to=7>(still)
    """
    inputs = "float16[n,4] x, int64[n] positions, float[n] wide, float16[n] tenth"
    inputs += ", int64[2] sizes, int64[n] size"
    model = with_values(parse(inputs, body, "float16 two, float16 ten", opset=21), two=2, ten=10)
    given = {"x": [[300, 1, 2, 3]], "positions": [3001], "wide": [3001], "tenth": [0.1]}
    given |= {"sizes": [3001, 2], "size": [3001]}
    return case_of("half_chains", model, [given], rtol=2e-3)


def half_rows():
    """Sums of 4,096 ones, which stop at 2,048 in F16."""
    body = """
        y1 = MatMul(row, matrix)  column = Transpose(row)  y2 = MatMul(row, column)
        y3 = Gemm<alpha=0.5>(row, matrix, bias)  y4 = Einsum<equation="ij,jk->ik">(row, matrix)
        y5 = Gemm<transA=1>(matrix, column)  y6 = CumSum(row, {{1}})
        step = Unsqueeze(row, {0})  y7 = MatMul(step, matrix)
        y8, y9 = RNN<hidden_size=1, activations=["Relu"]>(step, w, r)
    """
    weights = "float16[4096,3] matrix, float16[3] bias, float16[1,1,4096] w, float16[1,1,1] r"
    model = parse("float16[n,4096] row", body, weights, opset=21)
    for tensor in model.graph.initializer:
        ones = np.ones_like(numpy_helper.to_array(tensor))
        if ones.dtype == np.float16:
            tensor.CopyFrom(numpy_helper.from_array(ones, tensor.name))
    return case_of("half_rows", model, [{"row": np.ones([1, 4096])}])


def large_mean():
    body = "y1 = LayerNormalization(x, gain, bias)  y2 = LayerNormalization(x, gain)"
    model = parse("float[n,64] x", body, "float[64] gain, float[64] bias")
    # Eighths, so that rounding the mean costs little.
    far = 1000 + np.random.default_rng(0).integers(-16, 16, [3, 64]) / 8
    return case_of("large_mean", model, [{"x": far}, {"n": 0}], scaled_tolerance=1e-3)


def broadcast_choices():
    body = """
        y1 = Where(c, {{0.0}}, {{-3.0e38}})  y2 = Where(c, {{1}}, {{2}})  y3 = Where(c, a, a)
        y4 = Where(c, row, {{2.0}})  y5 = Where(c, {{2.0}}, row)  y6 = Where(c, row, column)
        some = Greater(row, {{0.0}})  y7 = Where(some, column, x)  y8 = Where(some, a, column)
        y9 = Max(x, row)  y10 = Min(row, column)
    """
    inputs = "bool[n,m] c, float a, float[m] row, float[n,1] column, float[n,m] x"
    return case_of("broadcast_choices", parse(inputs, body), AND_EMPTY)


def broadcast_operands():
    """NdArray broadcasts for none of these methods."""
    body = """
        y1 = Mod(a, b)  y2 = BitwiseAnd(a, b)  y3 = BitwiseOr(a, b)  y4 = BitwiseXor(a, b)
        p = Cast<to=1>(a)  q = Cast<to=1>(b)  y5 = Mod<fmod=1>(p, q)  y6 = Pow(p, q)
        y7 = Pow({{10.0}}, q)  u = Cast<to=13>(q)  w = Unsqueeze(u, {1})
        y8 = BitShift<direction="LEFT">(w, u)  y9 = BitShift<direction="RIGHT">(w, u)
    """
    sizes = [{"a": [[-7], [5]], "b": [1, 2, 3]}, {"n": 0, "b": [4]}]
    return case_of("broadcast_operands", parse("int64[n,1] a, int64[m] b", body), sizes)


def relu_of_nan():
    body = "y1 = Relu(x)  part = Slice(x, {0}, {3})  y2 = Relu(part)"
    # Long enough for vector instructions.
    values = np.tile([np.nan, -1, 2, -np.inf, np.inf], 20)
    return case_of("relu_of_nan", parse("float[n] x", body), [{"x": values}])


def empty_batches():
    body = "y1 = MatMul(x, w)  y2 = MatMul(x, z)  y3 = MatMul(z, x)"
    model = parse("float[n,3,3] x, float[3,3] z", body, "float[3,2] w")
    return case_of("empty_batches", model, AND_EMPTY)


def long_shifts():
    body = """
        y1 = BitShift<direction="LEFT">(x, by)  y2 = BitShift<direction="RIGHT">(x, by)
        wide = Cast<to=13>(x)  far = Cast<to=13>(by)  y3 = BitShift<direction="RIGHT">(wide, far)
    """
    return case_of("long_shifts", parse("uint8[n,1] x, uint8[4] by", body), [
        {"x": [[255], [1]], "by": [1, 8, 9, 64]}
    ])  # fmt: skip


def central_differences(model, inputs, name):
    """The gradient of the sum of the output for one weight, from ONNX Runtime's results."""
    nudged = onnx.ModelProto()
    nudged.CopyFrom(model)
    tensor = next(tensor for tensor in nudged.graph.initializer if tensor.name == name)
    weight, step = numpy_helper.to_array(tensor), np.float32(2**-7)

    def total(place, change):
        changed = weight.copy()
        changed[place] += change
        tensor.CopyFrom(numpy_helper.from_array(changed, name))
        [(_, [output])] = runs_of(nudged, [inputs])
        return output.sum(dtype=np.float64)

    slopes = [(total(i, step) - total(i, -step)) / (2 * step) for i in np.ndindex(weight.shape)]
    return np.float32(slopes).reshape(weight.shape)


def gradients():
    """An embedding, a written-out norm and a layer get gradients; a Constant's mask does not."""
    body = """
        words = Gather(table, ids)  mask = Constant<value_floats=[1.0, 0.0, 1.0]>()
        row = Unsqueeze(mask, {0})  masked = Mul(words, row)  scaled = Mul(masked, gain)
        lifted = Unsqueeze(shift, {0})  shifted = Add(scaled, lifted)
        normal = LayerNormalization(shifted, gamma)  y = LogSoftmax(normal)
    """
    weights = "float[4,3] table, float[3] gain, float[3] shift, float[3] gamma"
    model = parse("int64[n] ids", body, weights)
    case = case_of("gradients", model, [{"ids": [3, 0, -1]}], scaled_tolerance=1e-2)
    [(inputs, _)] = case.runs
    expected = [central_differences(model, inputs, n) for n in ("table", "gain", "shift", "gamma")]
    expected[2] = expected[2][None]  # Folding has given it its new axis.
    return replace(case, backend="Autodiff", runs=[(inputs, expected)])


def false_declarations():
    """The results are those of the models before they were spoiled."""
    body = """
        a = Shape(q)  b = Shape(k)  gap = Sub(b, a)  y1 = ConstantOfShape(gap)  y2 = Equal(a, b)
        chosen = Greater(k, {{0.0}})  places = NonZero(chosen)  y3 = Neg(places)
        kept = Compress(k, chosen)  y4 = Shape(kept)  y5 = Concat<axis=0>(kept, q)
    """
    small = case_of("selection", parse("float[n] q, float[m] k", body), SIZES)
    for case, seeds in ((small, range(4)), (burn_made_cases.shape_arithmetic(), [5])):
        feeds = {v.name: x for v, x in zip(case.model.graph.input, case.runs[0][0], strict=True)}
        for seed in seeds:
            model = spoiled(case.model, feeds, seed)
            yield replace(case, name=f"spoiled_{case.name}_{seed}", model=model)


def cases():
    portable = [
        masked_rows(),
        large_mean(),
        broadcast_choices(),
        broadcast_operands(),
        relu_of_nan(),
    ]
    # NdArray has no 16-bit floats, and broadcasts less than Flex does.
    on_ndarray = [*portable, burn_made_cases.recurrent(), burn_made_cases.attention()]
    return [
        *portable,
        half_masks(),
        old_half_masks(),
        half_chains(),
        half_rows(),
        empty_batches(),
        long_shifts(),
        gradients(),
        *false_declarations(),
        *(replace(case, name=f"{case.name}_ndarray", backend="NdArray") for case in on_ndarray),
    ]
