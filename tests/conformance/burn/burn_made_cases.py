"""What the node cases lack: dynamic extents, layers that own weights, odd types and big graphs."""

from burn_models import case_of, parse
from onnx import TensorProto, helper

SIZES = ({"n": 2, "m": 5}, {"n": 1, "m": 8})
AND_EMPTY = (*SIZES, {"n": 0, "m": 4})


def shape_arithmetic():
    body = """
        s = Shape(x)  n = Gather(s, {{0}})  m = Gather(s, {{-2}})  nm = Mul(n, m)
        rows = Unsqueeze(nm, {0})  target = Concat<axis=0>(rows, {-1})  y1 = Reshape(x, target)
        tail = Slice(s, {1}, {9223372036854775807})  y2 = ConstantOfShape(tail)
        half = Div(m, {{2}})  end = Unsqueeze(half, {0})  y3 = Slice(x, {0}, end, {1})
        y4 = Range({{0}}, m, {{1}})  y5 = Range(m, {{-3}}, {{-2}})  y6 = Size(x)
        scale = Cast<to=1>(m)  root = Sqrt(scale)  y7 = Div(x, root)
        y8 = Range({{0.5}}, scale, root)
        unset = Equal(s, {-1, 5, -1})  wanted = Where(unset, {1, 1, 1}, s)  y9 = Expand(w, wanted)
        y10 = Max(s, {3})  y11 = Less(n, m)  y12 = Mod(m, {{3}})  y13 = ReduceProd<keepdims=0>(s)
        pads = Concat<axis=0>({0}, end, {0, 0, 1, -1})  y14 = Pad(x, pads, root)
        times = Concat<axis=0>({1}, end, {2})  y15 = Tile(x, times)  y16 = Shape<start=1, end=-1>(x)
        last = Sub(m, {{1}})  y17 = Gather<axis=1>(x, last)  y18 = Trilu<upper=0>(x, half)
        length = Unsqueeze(m, {0})  rest = Sub(length, end)  cuts = Concat<axis=0>(end, rest)
        y19, y20 = Split<axis=1>(x, cuts)  y21, y22 = TopK<axis=1>(x, end)
        narrow = Cast<to=6>(s)  y23 = Gather(narrow, {1, 0})  y24 = Squeeze(end, {0})
        y25 = OneHot<axis=0>(y4, m, {0.5, 2.0})  y26 = Reshape<allowzero=1>(x, target)
        limits = Concat<axis=0>(end, {0, 9223372036854775807})  y30 = Sub(limits, {1})
        y31 = Less(length, {9223372036854775807})  y32 = Div(s, end)
        y27 = Neg(s)  y28 = Sub({{10}}, s)  y29 = CenterCropPad<axes=[1]>(x, end)
    """
    return case_of("shape_arithmetic", parse("float[n,m,4] x", body, "float[4] w"), SIZES)


def empty_tensors():
    body = """
        y1 = Unsqueeze(x, {0, 2})  y2 = Slice(i, {1}, {5}, {0})  y3 = Concat<axis=0>(i, i)
        y4 = Add(x, v)  y5 = Flatten<axis=1>(y1)  y6 = Transpose(i)  y7 = Gather<axis=1>(x, {0, -1})
        y8 = ReduceSum<keepdims=0>(x, {0})  y9 = Relu(x)  y10 = Cast<to=1>(i)  y11 = Tile(i, {2, 1})
        big = Greater(x, {{9.0}})  y12 = NonZero(big)  places = Transpose(y12)
        y13 = GatherND(x, places)
        y14 = ScatterND(x, places, y13)  y15, y16 = Split<axis=1, num_outputs=2>(i)
        y17 = Concat<axis=0>(x, y4)  y18 = Softmax(x)  t = Transpose(x)  y19 = MatMul(t, x)
        y20 = MatMul(x, t)  y21 = Where(big, x, v)  y22 = Pad(i, {1, 0, 0, 1})  s = Shape(x)
        y23 = Expand(v, s)  y24 = ConstantOfShape(s)  y25 = Squeeze(y1, {0})
        y26 = Slice(i, {3}, {1}, {1})
    """
    inputs = "float[n,m] x, int64[n,m] i, float[m] v"
    return case_of("empty_tensors", parse(inputs, body), AND_EMPTY)


def scalars():
    body = """
        y1 = Add(a, a)  y2 = Sub({{1.0}}, a)  y3 = Div({{2.0}}, x)  y4 = Mul(a, x)  y5 = Exp(a)
        y6 = Where(c, a, {{-3.4028235e38}})  y7 = Where(c, x, a)  y8 = Not(c)  y9 = And(c, y8)
        y10 = Cast<to=1>(i)  y11 = Cast<to=9>(a)  y12 = Cast<to=7>(c)  y13 = Add(i, {{3000000000}})
        y14 = ReduceSum<keepdims=0>(x)  y15 = Clip(x, a, {{0.5}})  y16 = Pow(a, {{2}})
        y17 = Shape(a)
        y18 = Unsqueeze(a, {0, 1})  y19 = Squeeze(y18)  y20 = Reshape(y18, {})  y21 = MatMul(x, x)
        y22 = Expand(a, {2, 2})  y23 = Flatten<axis=0>(a)  y24 = Identity(a)  y25 = Max(a, x, y14)
        y26 = ArgMax<keepdims=0>(x)  y27 = Gather(x, y26)  y28 = Equal(c, y8)  y29 = Size(a)
        y30 = Identity({{7}})  y31 = Identity({1.5, 2.5})  y32 = Greater({{0.0}}, x)
        y33 = Transpose(a)
        y34 = Cast<to=11>(a)  y35 = Mul(d, y34)  y36 = Add(u, u)  y37 = Cast<to=10>(a)  y38 = Abs(i)
        y39 = Einsum<equation="i,i,->">(x, x, a)  y40, y41 = Dropout(a)  y42 = ReduceMax(a)
    """
    inputs = "float a, float[m] x, bool c, int64 i, float[2] unused, double d, uint32 u"
    return case_of("scalars", parse(inputs, body), SIZES)


def element_types(name, number):
    body = f"""
        t = Transpose(x)  y1 = Concat<axis=0>(x, x)
        y2 = Slice(t, {{-1, 0}}, {{-99, 9}}, {{0, 1}}, {{-2, 1}})
        y3 = Gather(t, i)  y4 = Cast<to=1>(t)  y5 = Cast<to={number}>(y4)  y6 = Cast<to=9>(x)
        y7 = Tile(t, {{1, 2}})  y8 = Expand(w, {{3, 1}})  y9 = Unsqueeze(t, {{1}})
        y10 = GatherND(t, i)  y11 = ScatterND(t, {{1}}, row)  y12 = Cast<to=7>(w)
    """.replace("y11 =", "row = Gather(t, {{0}})  y11 =")
    if name in ("bool", "int32", "int64", "double"):
        body += " y13 = Equal(x, x)  y14 = GatherElements(t, i)  y15 = Pad(x, {1, 0, 0, 2})"
    if name in ("int32", "int64", "double"):
        body += """
            y16 = MatMul(x, t)  y17 = ReduceMean(x)  y18 = ReduceMax<keepdims=0>(t, {0})
            y19 = CumSum<exclusive=1, reverse=1>(t, {{0}})  y20, y21 = TopK<axis=0>(t, {3})
            y22 = ReduceSumSquare(t, {1})  y23 = Einsum<equation="ij,kj->ki">(x, x)  y24 = Sign(x)
            y25 = Where(y6, x, y17)  y26 = Pow(x, {{3}})  y27 = ReduceProd(x, {1})
            y28 = Min(x, y17)
            y29 = Pad<mode="reflect">(t, {2, 0, 1, 0})  low = Squeeze(y17)  y30 = Clip(x, low)
            y31 = ReduceL1(t)
            stack = Unsqueeze(x, {1})  y32 = MatMul(stack, t)  column = Unsqueeze(t, {0})
            y33 = MatMul(stack, column)
        """
    if name in ("bool", "int64", "double"):
        body += " y37 = Trilu(t)"
    if name in ("int32", "uint8", "int8"):
        body += " y34 = ArgMin<axis=1, select_last_index=1>(x)  y35 = ReduceMin(t)  y36 = Abs(x)"
    model = parse(f"{name}[n,m] x, int64[2,1] i", body, f"{name}[20] w")
    sizes = [{**sizes, "i": [[-1], [2]]} for sizes in SIZES]
    return case_of(f"type_{name}", model, sizes)


def layers():
    body = """
        v = Abs(w4)  y1 = BatchNormalization<epsilon=0.01>(x, w1, w2, w3, v)
        y2 = InstanceNormalization(x, w1, w2)  y3 = GroupNormalization<num_groups=2>(x, w1, w2)
        t = Transpose<perm=[0,2,1]>(x)  y4 = LayerNormalization(t, w1, w2)
        y5 = LayerNormalization(t, w1)
        y6 = RMSNormalization(t, w1)  p = MatMul(t, matrix)  y7 = Add(p, bias)
        y8 = MatMul(y4, matrix)
        r = ReduceMean<keepdims=0>(x, {2})  y9 = Gemm<transB=1>(r, flipped, bias)
        y10 = Gemm<alpha=0.5, beta=2.0>(r, matrix, bias)  y11 = BatchNormalization(r, w1, w2, w3, v)
        slope = Unsqueeze(w1, {1})  y12 = PRelu(x, slope)  one = Gather(r, {{0}})
        y13 = MatMul(one, matrix)
        y14 = MatMul(t, w1)  y15 = MatMul(flipped, x)  y16 = GlobalMaxPool(x)
        y17 = LpNormalization<axis=1>(x)
        image = Unsqueeze(x, {3})  y18 = LRN<size=3>(image)  large = Mul(x, {{100.0}})
        y19 = Softplus(large)
        y20 = Mish(large)  y21 = ReduceLogSumExp(large, {0, 2})  y22 = Hardmax<axis=1>(x)
        y23 = Softmax<axis=0>(t)  y24 = LogSoftmax<axis=1>(large)  y25 = Mod<fmod=1>(large, slope)
    """
    weights = "float[4] w1, float[4] w2, float[4] w3, float[4] w4, float[3] bias"
    weights += ", float[4,3] matrix, float[3,4] flipped"
    return case_of("layers", parse("float[n,4,m] x", body, weights), SIZES)


def einsum():
    equations = {
        "bij,bjk->bik": "x, t", "bij,bjk": "x, t", "...ij,...jk->...ki": "x, t",
        "bij,j->ib": "x, v",
        "bij->": "x", "bij,j,bjk->k": "x, v, t", "i,j->ji": "v, v", "bii->bi": "y0", "bii": "y0",
        "...j,j": "x, v", "bij,cjk->bcik": "x, t", "Bia->aB": "x", "bij,bij->b": "x, x",
    }  # fmt: skip
    body = "t = Transpose<perm=[0,2,1]>(x)" + "".join(
        f' y{i} = Einsum<equation="{equation}">({operands})'
        for i, (equation, operands) in enumerate(equations.items())
    )
    return case_of("einsum", parse("float[n,m,3] x, float[3] v", body), SIZES)


def indexing():
    body = """
        y1 = GatherElements<axis=1>(x, i)  y2 = ScatterElements<axis=1, reduction="add">(x, i, y1)
        y3 = Gather<axis=2>(x, i)  y4 = ReverseSequence<batch_axis=1, time_axis=0>(t, lengths)
        t = Transpose<perm=[1,2,0]>(x)  tuples = Reshape(i, {2, 2})  y5 = GatherND(t, tuples)
        y6 = ScatterND<reduction="max">(t, tuples, y5)  column = Reshape(i, {4, 1})
        u = Transpose<perm=[2,1,0]>(x)  y7 = GatherND<batch_dims=1>(u, column)  r = Round(x)
        y8, y9 = TopK<largest=0>(r, {3})  y10 = ArgMax<axis=1>(r)  keep = Greater(lengths, {{1}})
        y11 = Compress<axis=2>(x, keep)  y12 = NonZero(r)
        y13 = Pad<mode="wrap">(x, {0, 2, 1, 0, 1, 3})
        y14 = Pad<mode="edge">(x, {-1, 2}, , {1})  y15 = Slice(x, {-100}, {-200}, {1}, {-1})
        y16, y17, y18 = Split<axis=1, num_outputs=3>(x)  y19 = ReduceSum(t, {0})
        y20 = EyeLike<k=1>(tuples)
    """
    given = {"i": [[[0, -1], [2, 1]]], "lengths": [1, 3, 2, 4]}
    model = parse("float[n,m,4] x, int64[1,2,2] i, int64[4] lengths", body)
    return case_of("indexing", model, [{**sizes, **given} for sizes in SIZES])


def views():
    """Sums over tensors that are not contiguous."""
    body = """
        part = Slice(x, {1}, {4}, {1})  t = Transpose(part)  y1 = ReduceSum(t, {0})
        y2 = ReduceMean(t)  column = Slice(t, {0}, {1}, {1})  wide = Expand(column, {3, 4})
        y3 = ReduceSum(wide, {0})  y4 = ReduceL1(t, {0})  y5 = Einsum<equation="ij->j">(t)
        y6 = LpNormalization<axis=0, p=1>(t)  y7 = MeanVarianceNormalization<axes=[0]>(t)
        y8 = LogSoftmax<axis=0>(t)  y9 = ReduceLogSumExp(t, {0})  y10 = ReduceMax(t, {0})
        y11 = ReduceSumSquare(t, {0})  y12 = CumSum(t, {{0}})  y13 = MatMul(t, part)
        y14 = Einsum<equation="ij,k->jk">(t, w)  y15 = RMSNormalization<axis=0>(t, column)
    """
    return case_of("views", parse("float[n,m] x", body, "float[2] w"), [{"n": 4, "m": 7}])


def recurrent():
    body = """
        y1, y2, y3 = LSTM<hidden_size=3, direction="bidirectional", clip=1.5>(x, w4, r4, b4,
        lengths, h, h, p)
        y4, y5 = GRU<hidden_size=3, direction="bidirectional">(x, w3, r3, b3, lengths, h)
        y6 = GRU<hidden_size=3, direction="bidirectional", linear_before_reset=1,
                 activations=["HardSigmoid", "Relu", "Sigmoid", "Softsign"],
                 activation_alpha=[0.3], activation_beta=[0.4]>(x, w3, r3, b3)
        y7, y8 = RNN<hidden_size=3, direction="reverse", activations=["Relu"]>(x, w1, r1, , lengths)
    """
    weights = ", ".join(
        f"float[{d},{3 * g},2] w{g}, float[{d},{3 * g},3] r{g}, float[{d},{6 * g}] b{g}"
        for d, g in ((2, 4), (2, 3), (1, 1))
    )
    model = parse(
        "float[m,n,2] x, int32[n] lengths, float[2,n,3] h", body, weights + ", float[2,9] p"
    )
    return case_of(
        "recurrent", model, [SIZES[0] | {"lengths": [3, 5]}, SIZES[1] | {"lengths": [6]}]
    )


def attention():
    body = """
        y1, y2, y3 = Attention<q_num_heads=4, kv_num_heads=2, is_causal=1>(q, k, k, , past, past)
        y4 = Attention<q_num_heads=4, kv_num_heads=2, scale=0.3>(q, k, k, bias)
        y6 = Attention<q_num_heads=2, kv_num_heads=2, softcap=2.0>(k, k, k)
        y5 = RotaryEmbedding<num_heads=2, interleaved=1>(q, cos, sin, positions)
    """
    inputs = "float[n,m,16] q, float[n,m,8] k, float[n,2,p,4] past, float[m,m] bias"
    inputs += ", int64[n,m] positions"
    sizes = [
        {"n": 2, "m": 2, "p": 3, "positions": [[0, 1], [7, 8]]},
        {"n": 1, "m": 3, "p": 1, "positions": [[2, 3, 4]]},
    ]
    return case_of("attention", parse(inputs, body, "float[9,4] cos, float[9,4] sin"), sizes)


def control_flow():
    body = """
        y1, y2, y3 = Loop(turns, , x) <body = b (int64 i, bool go, float[n,m] acc)
                => (bool on, float[n,m] next, float[n,m] each, int64 count) {
            odd = Mod(i, {{2}})  flag = Cast<to=9>(odd)  on = Less(i, {{3}})  count = Identity(i)
            next = If(flag) <then_branch = t () => (float[n,m] a) { a = Add(acc, x) },
                             else_branch = e () => (float[n,m] b) { b = Mul(acc, w) }>
            each = Loop({{2}}, on, next) <body = c (int64 j, bool inner, float[n,m] z)
                    => (bool again, float[n,m] z2) { again = Identity(inner)  z2 = Sub(z, acc) }>
        }>
        total = ReduceSum<keepdims=0>(x)  start = ReduceSum<keepdims=0>(x, {1})
        y4, y5 = Scan(start, x, x) <num_scan_inputs=2, scan_input_axes=[1, -1],
        scan_input_directions=[0, 1],
                scan_output_axes=[1], scan_output_directions=[1],
                body = s (float[n] sum, float[n] p, float[n] q) => (float[n] more, float[n] shown) {
            more = Add(sum, p)  shown = Mul(more, q) }>
        positive = Greater(total, {{0.0}})
        y6, y7 = If(positive) <then_branch = t () => (float t1, int64[2] t2) { t1 = Neg(total)
        t2 = Shape(x) },
                else_branch = e () => (float e1, int64[2] e2) { e1 = Identity({{1.0}})
                e2 = Identity({4, 4}) }>
        y8 = Loop(, always, x) <body = g (int64 k, bool going, float[?,m] grown) => (bool small,
        float[?,m] longer) {
            longer = Concat<axis=0>(grown, x)  size = Size(longer)  small = Less(size, {{30}}) }>
    """
    model = parse("float[n,m] x, int64 turns, bool always", body, "float[1] w")
    sizes = [SIZES[0] | {"turns": 9, "always": True}, SIZES[1] | {"turns": 1, "always": False}]
    return case_of("control_flow", model, sizes)


def bare_loops():
    """Loops with no state, and with no turn."""
    body = """
        y1 = Loop(turns, "") <body = a (int64 i, bool go) => (bool on, float[2] each) {
            on = Identity(go)  factor = Cast<to=1>(i)  each = Mul(w, factor) }>
        y2 = Scan(x) <num_scan_inputs=1, body = b (float[m] row) => (float top) {
            top = ReduceMax<keepdims=0>(row) }>
    """
    model = parse("float[n,m] x, int64 turns", body, "float[2] w")
    return case_of("bare_loops", model, [SIZES[0] | {"turns": 3}, SIZES[1] | {"turns": 0}])


def four_bit_weights():
    body = "w = DequantizeLinear<axis=0, block_size=2>(codes, scales, zeros)  y = MatMul(x, w)"
    model = parse("float[n,4] x", body, "float[2,3] scales")
    model.graph.initializer.extend(
        [
            helper.make_tensor("codes", TensorProto.INT4, [4, 3], range(-8, 4)),
            helper.make_tensor("zeros", TensorProto.INT4, [2, 3], [7, -1, 0, 2, -8, 3]),
        ]
    )
    return case_of("four_bit_weights", model, SIZES)


def quantization():
    body = """
        scales = Abs(s)  y1 = QuantizeLinear(x, scales, zeros)
        y2 = DequantizeLinear(y1, scales, zeros)
        y3, y4, y5 = DynamicQuantizeLinear(x)  t = Transpose<perm=[0,2,1]>(y3)
        y6 = MatMulInteger(t, matrix, y5, zeros)  y7 = ConvInteger<pads=[1,2]>(y3, kernel, y5)
        y8 = QLinearConv(y3, y4, y5, kernel, scales, none, {{0.3}}, y5, bias)
        none = Sub(zeros, zeros)
        y9 = QLinearMatMul(t, y4, y5, matrix, scales, zeros, {{0.3}}, y5)
        y10 = DequantizeLinear<axis=0, block_size=3>(matrix, blocks)
    """
    weights = "float[4] s, uint8[4] zeros, uint8[4,4] matrix, uint8[4,4,2] kernel, int32[4] bias"
    return case_of(
        "quantization", parse("float[n,4,m] x", body, weights + ", float[2,4] blocks"), SIZES
    )


def old_opset():
    body = """
        y1 = Softmax(x)  y2 = Upsample<mode="linear">(x, {1.0, 1.0, 2.0, 1.5})
        y3 = Clip<min=0.1>(x)
        y4 = Upsample(x, {1.0, 1.0, 2.0, 3.0})  y5 = Pad<pads=[0,0,1,1,0,0,1,1], value=2.0>(x)
        y6 = Slice<starts=[1], ends=[-1], axes=[2]>(x)  y7, y8 = TopK<k=2>(x)  y9 = Dropout(x)
        y10, y11 = Split<axis=1>(x)  y12 = ReduceL2<axes=[1]>(x)  y13 = GlobalLpPool<p=3>(x)
    """
    return case_of("old_opset", parse("float[n,2,m,4] x", body, opset=9), SIZES)


def half_floats():
    """Long sums lose their precision unless they are made in 32 bits."""
    body = """
        y1 = Conv<group=64, pads=[20, 19]>(x, depthwise)  y2 = Conv(x, dense, b)  v = Abs(b)
        y3 = BatchNormalization(x, b, b, b, v)  y4 = InstanceNormalization(x, b, b)
        y5 = ReduceMean(x, {1, 2})
        y6 = MatMul(x, matrix)  y7 = LayerNormalization(x, row)  y8 = Softmax(x)
        y9 = ConvTranspose(x, dense)
        y10 = AveragePool<kernel_shape=[300]>(x)  y11 = Gelu(x)  t = Transpose<perm=[0,2,1]>(x)
        y12 = MatMul(x, t)
    """
    weights = "float16[64,1,40] depthwise, float16[64,64,1] dense, float16[64] b"
    weights += ", float16[600,3] matrix, float16[600] row"
    return case_of(
        "half_floats", parse("float16[1,64,600] x", body, weights), rtol=2e-3, scaled_tolerance=2e-4
    )


def long_chain():
    """Parts that share a layer and a constant, and values that skip some of them."""
    body = "v0 = Tanh(x)  s = Shape(x)  early = Neg(x)"
    for i in range(130):
        body += f" a{i} = MatMul(v{i}, w)  b{i} = Mul(a{i}, gain)  c{i} = Tanh(b{i})"
        body += f" v{i + 1} = Mean(c{i}, v{i}, x)" if i % 9 else f" v{i + 1} = Reshape(c{i}, s)"
    body += (
        " y1 = Add(v130, early)  y2 = Identity(v3)  y3 = Identity(gain)  y4 = Expand({{2.0}}, s)"
    )
    model = parse("float[n,m,3] x", body, "float[3,3] w, float[3] gain")
    return case_of("long_chain", model, SIZES, scaled_tolerance=1e-3)


def hostile_names():
    model = parse(
        "float[n,3] x",
        "a = MatMul(x, w)  y = Add(a, b)  y2 = Mul(y, b)",
        "float[3,3] w, float[3] b",
    )
    names = {
        "x": 'self"\n}\ncompile_error!("x");', "w": "../../*/ \r\u202e```\n/// ```", "b": "fn `\\",
        "a": "input1", "y": "device @ #x $0", "y2": "/**\u2066",
    }  # fmt: skip
    graph = model.graph
    for value in (*graph.input, *graph.output, *graph.initializer):
        value.name = names[value.name]
    for node in graph.node:
        node.name = names[node.output[0]]
        node.input[:] = [names[name] for name in node.input]
        node.output[:] = [names[name] for name in node.output]
    graph.input[0].type.tensor_type.shape.dim[0].dim_param = symbol = "n\n*/ {"
    return case_of("hostile_names", model, [{symbol: 2}])


def precision(name, tolerance):
    body = """
        a = MatMul(x, w)  v = Abs(b)  y1 = BatchNormalization(a, b, b, b, v)  wide = Cast<to=11>(x)
        y2 = MatMul(wide, d)  hidden = Add(x, {0.0, -3.0e38, 0.0})  y3 = Mul(hidden, {{1.0e-38}})
    """
    model = parse("float[n,3] x", body, "float[3,3] w, float[3] b, double[3,2] d")
    options = {"precision": f"DATA_TYPE_{name}"}
    return case_of(f"precision_{name}", model, SIZES, options=options, scaled_tolerance=tolerance)


def without_passes():
    case = shape_arithmetic()
    case.name = "without_passes"
    case.options = {
        "graph": {"disabled_passes": ["fold_constants", "assign_identifiers", "remove_dead_nodes"]}
    }
    return case


TYPES = {"uint8": 2, "int8": 3, "uint16": 4, "int32": 6, "int64": 7, "bool": 9, "float16": 10,
         "double": 11, "uint64": 13}  # fmt: skip


def signals():
    body = """
        y1 = DFT(x)  y2 = DFT(z, {{7}}, {{0}})  y3 = DFT<onesided=1>(x, {{12}})
        y4 = DFT(z, {{3}}, {{-2}})  s = Shape(x)  m = Gather(s, {{1}})  y5 = HannWindow(m)
        y6 = HammingWindow<periodic=0, output_datatype=11>(m)  y7 = BlackmanWindow(m)
        y8 = STFT(x, {{2}}, w)  y9 = STFT<onesided=0>(x, {{1}}, "", {{3}})
    """
    return case_of("signals", parse("float[n,m,1] x, float[n,m,2] z", body, "float[4] w"), SIZES)


def placement():
    body = """
        n = Shape<end=1>(x)  m = Shape<start=2>(x)  size = Concat<axis=0>(n, {1, 3}, m)
        y1 = AffineGrid(theta, size)  y2 = AffineGrid<align_corners=1>(theta, size)
        width = Add(m, {1})  image = Concat<axis=0>({2}, width)
        y3 = Col2Im<dilations=[1, 2], pads=[0, 1, 0, 0], strides=[2, 1]>(x, image, {2, 2})
        spread = Mul(corners, {{4.0}})  start = Slice(spread, {0}, {2}, {1})  span = Abs(start)
        end = Add(start, span)  boxes = Concat<axis=1>(start, end)
        y4 = RoiAlign<output_height=2, output_width=3, spatial_scale=0.7>(picture, boxes, {0, 0, 0})
        y5 = RoiAlign<sampling_ratio=2, coordinate_transformation_mode="output_half_pixel">(
            picture, spread, {0, 0, 0})
        y6 = DeformConv<group=2, offset_group=2, pads=[0, 1, 0, 1], dilations=[2, 1]>(
            picture, w, offset, b, mask)
    """
    inputs = """float[n,8,m] x, float[n,2,3] theta, float[n,4,6,m] picture, float[3,4] corners,
        float[n,24,4,m] offset, float[n,12,4,m] mask"""
    model = parse(inputs, body, "float[6,2,2,3] w, float[6] b", opset=21)
    return case_of("placement", model, SIZES)


def cases():
    makers = (
        shape_arithmetic, empty_tensors, scalars, layers, einsum, indexing, views,
        recurrent, attention,
        control_flow, bare_loops, four_bit_weights,
        quantization, old_opset, half_floats, long_chain, hostile_names,
        without_passes, signals, placement,
    )  # fmt: skip
    return [
        *(make() for make in makers),
        *(element_types(name, number) for name, number in TYPES.items()),
        precision("F16", 5e-3),
        precision("F64", 1e-5),
        case_of("no_inputs", parse("", "y = Exp({1.0, 2.0})  y2 = Sin({{1.0}})")),
    ]
