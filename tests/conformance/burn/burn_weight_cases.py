"""Weights that crates for Burn 0.22 hold in another type or form than the model has them."""

import numpy as np
from burn_made_cases import AND_EMPTY, SIZES
from burn_models import case_of, parse
from onnx import numpy_helper

LAYER_KINDS = ("linear", "conv", "norm", "quantised")


def with_values(model, **values):
    """Fills the named weights; a number stands for all the elements."""
    for tensor in model.graph.initializer:
        if tensor.name in values:
            old = numpy_helper.to_array(tensor)
            new = np.broadcast_to(values[tensor.name], old.shape).astype(old.dtype)
            tensor.CopyFrom(numpy_helper.from_array(new, tensor.name))
    return model


def embeddings():
    """Indices of each rank, half of them negative, and a table that is no weight."""
    body = """
        y1 = Gather(table, ids)  y2 = Gather<axis=-2>(table, list)  cube = Unsqueeze(ids, {2})
        y3 = Gather(table, cube)  y4 = Gather(table, one)  y5 = Gather<axis=1>(table, list)
        angles = Constant<value=float[6,1] {1, 2, 3, 4, 5, 6}>()  y6 = Gather(angles, ids)
    """
    model = parse("int64[n,m] ids, int32[m] list, int64 one", body, "float[6,7] table")
    return case_of("embeddings", model, AND_EMPTY)


def tied(name, tolerance=1e-5):
    """Output layers that read the table of an embedding, in each way that exporters write."""
    body = """
        words = Gather(table, ids)  turned = Transpose(table)  y1 = MatMul(words, turned)
        rows = Flatten<axis=2>(words)  y2 = Gemm<transB=1>(rows, table, bias)
        y3 = Gemm<transB=1, alpha=0.5>(rows, table)  y4 = MatMul(y1, table)
    """
    model = parse("int64[n,m] ids", body, f"{name}[600,8] table, {name}[600] bias")
    return case_of(f"tied_{name}", model, SIZES, scaled_tolerance=tolerance)


def half_weights():
    body = """
        y1 = Gemm<alpha=0.5, transB=1>(x, w, b)  y2 = MatMul(x, stack)  y3 = MatMul(x, vector)
        y4 = Einsum<equation="ij,kj->ki">(x, w)  steps = Unsqueeze(x, {1})
        y5 = GRU<hidden_size=1>(steps, input_gates, hidden_gates)
    """
    weights = """float16[3,4] w, float16[3] b, float16[2,4,3] stack, float16[4] vector,
        float16[1,3,4] input_gates, float16[1,3,1] hidden_gates"""
    model = parse("float16[n,4] x", body, weights, opset=21)
    return case_of("half_weights", model, SIZES, scaled_tolerance=2e-3)


def long_integer_sums():
    """Odd sums beyond 2^24, which one product in F32 would round."""
    body = """
        y1 = MatMulInteger(x, w)  y2 = MatMulInteger(x, w, x_zero, w_zeros)
        turned = Transpose<perm=[0, 2, 1]>(x)  y3 = MatMulInteger(x, turned)
        y4 = ConvInteger(turned, filters, x_zero)  few = Slice(turned, {0}, {257}, {1})
        y5 = ConvInteger(few, short_filters, x_zero, filter_zero)
    """
    weights = """uint8[1101,3] w, uint8 x_zero, uint8[3] w_zeros, uint8[2,1101,1] filters,
        uint8[2,257,1] short_filters, uint8 filter_zero"""
    model = with_values(
        parse("uint8[n,2,1101] x", body, weights),
        w=[255, 253, 1],
        x_zero=2,
        w_zeros=[0, 2, 254],
        filters=255,
        short_filters=255,
        filter_zero=2,
    )
    runs = [{"x": np.full([3, 2, 1101], 255)}, {"n": 1}]
    # The weights are whole numbers, which no precision may round.
    return case_of("long_integer_sums", model, runs, options={"precision": "DATA_TYPE_BF16"})


def dequantized():
    """A scale for the whole, for each row, and for blocks of which the last is short."""
    body = """
        whole = DequantizeLinear(codes, {{0.5}}, zero)  y1 = MatMul(x, whole)
        rows = DequantizeLinear<axis=0>(codes, row_scales, row_zeros)  y2 = Gemm<transB=1>(y1, rows)
        blocks = DequantizeLinear<axis=0, block_size=2>(codes, block_scales, block_zeros)
        turned = Transpose(blocks)  y3 = MatMul(y1, turned)
        part = Slice(blocks, {1}, {9}, {1})  shifted = Sub(part, column)  y4 = MatMul(x, shifted)
    """
    weights = """int8[5,4] codes, int8 zero, float[5] row_scales, int8[5] row_zeros,
        float[3,4] block_scales, int8[3,4] block_zeros, float[5,1] column"""
    return case_of("dequantized", parse("float[n,5] x", body, weights), SIZES)


def dequantized_layers(name="float"):
    body = """
        w = DequantizeLinear(codes, scale)  y1 = MatMul(x, w)
        b = DequantizeLinear(bias_codes, scale)  z = Neg(x)  sums = MatMul(z, w)  y2 = Add(b, sums)
        v = Transpose(w)  others = MatMul(y1, v)  y3 = Add(others, column)
    """
    weights = f"int8[5,20] codes, int32[20] bias_codes, {name} scale, {name}[5,1,1] column"
    model = parse(f"{name}[n,5] x", body, weights)
    tolerance = 1e-5 if name == "float" else 2e-3
    return case_of(f"dequantized_layers_{name}", model, SIZES, scaled_tolerance=tolerance)


def many_forms(count=40):
    """More forms of one weight than are held, and a longer chain of them."""
    body = "".join(f" f{i} = Mul(w, {{{{{i + 2}.0}}}})" for i in range(count))
    body += f" y1 = Sum(x, {', '.join(f'f{i}' for i in range(count))})  c0 = Transpose(v)"
    body += "".join(f" c{i + 1} = Sub(c{i}, {{{{0.5}}}})" for i in range(6))
    body += " t = Transpose(c1)  m = Mul(t, {{3.0}})  y2 = MatMul(x, m)  y3 = MatMul(x, c6)"
    # Smaller weights would be folded.
    weights = "float[129,129] w, float[129,129] v"
    model = parse("float[129,129] x", body, weights)
    return case_of("many_forms", model, scaled_tolerance=1e-5)


def many_biases(kind, count=12):
    """More layers than may each have a copy of the weight that they share."""
    step, inputs, weight = {
        "linear": ("p# = MatMul(x, w)  y# = Add(p#, b#)", "float[n,9000] x", "float[9000,2] w"),
        "conv": ("y# = Conv(x, w, b#)", "float[n,9000,1] x", "float[2,9000,1] w"),
        "norm": ("y# = RMSNormalization<epsilon=#.5>(x, w)", "float[n,18000] x", "float[18000] w"),
        "quantised": (
            """codes#, step#, zero# = DynamicQuantizeLinear(x)  scales# = Mul(step#, w_scale)
            sums# = MatMulInteger(codes#, w, zero#)  floats# = Cast<to=1>(sums#)
            p# = Mul(floats#, scales#)  y# = Add(p#, b#)""",
            "float[n,9000] x",
            "int8[9000,2] w, float w_scale",
        ),
    }[kind]
    body = " ".join(step.replace("#", str(i)) for i in range(count))
    biases = "".join(f", float[2] b{i}" for i in range(count))
    model = parse(inputs, body, weight + biases)
    return case_of(f"many_biases_{kind}", model, [{"n": 2}], scaled_tolerance=1e-4)


def strict_layers():
    """What the layers of Burn 0.22 would panic on."""
    body = """
        v = Abs(b)  y1 = BatchNormalization<epsilon=0.0>(x, b, b, b, v)
        y2 = RMSNormalization(x, gain)
    """
    return case_of("strict_layers", parse("float[n,3] x", body, "float[3] b, float[1] gain"), SIZES)


def idle_arithmetic():
    """What clippy would object to if it were written as the model has it."""
    body = """
        s = Shape(x)  y1 = Add(s, {0})  y2 = Mul(s, {1, 0})  y3 = Mul({-1}, s)  y4 = Sub(s, s)
        y5 = Div(s, {1})  y6 = Less(s, s)  y7 = Mul(x, {{1.4142135}})  y8 = Div(x, {{3.14}})
    """
    return case_of("idle_arithmetic", parse("float[n,m] x", body), SIZES)


def cases():
    return [
        embeddings(),
        tied("float"),
        tied("float16", 2e-3),
        half_weights(),
        long_integer_sums(),
        dequantized(),
        dequantized_layers(),
        dequantized_layers("float16"),
        many_forms(),
        *map(many_biases, LAYER_KINDS),
        strict_layers(),
        idle_arithmetic(),
    ]
