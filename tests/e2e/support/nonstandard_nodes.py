"""Nodes of ONNX Runtime's own operators and of retired ones, each with data to run it on."""

from dataclasses import dataclass
from itertools import product

import ml_dtypes
import numpy as np
from onnx import helper, numpy_helper

RANDOM = np.random.default_rng(0)


@dataclass
class Fixed:
    """An input that is an initializer."""

    array: np.ndarray


@dataclass
class Call:
    # A name that starts with "." is of the standard domain.
    operator: str
    # Arrays, Fixed ones, or None for an input that is left out.
    inputs: tuple
    # The numbers of the outputs that are read.
    outputs: tuple
    attributes: dict

    def __str__(self):
        slots = "".join("-" if x is None else "x" for x in self.inputs)
        return f"{self.operator}({slots}){self.attributes or ''}"


def call(operator, *inputs, outputs=(0,), **attributes):
    return Call(operator, inputs, outputs, attributes)


def model_of(calls, opset=14):
    """The calls side by side, and the inputs. Of those, only a last extent is fixed."""
    nodes, inputs, outputs, weights, feeds = [], [], [], [], {}
    for number, each in enumerate(calls):
        names = ["" if x is None else f"x{number}_{i}" for i, x in enumerate(each.inputs)]
        for name, x in zip(names, each.inputs, strict=True):
            if isinstance(x, Fixed):
                weights.append(numpy_helper.from_array(x.array, name))
            elif x is not None:
                shape = [None] * (x.ndim - 1) + list(x.shape[-1:])
                element = helper.np_dtype_to_tensor_dtype(x.dtype)
                inputs.append(helper.make_tensor_value_info(name, element, shape))
                feeds[name] = x
        slots = range(max(each.outputs) + 1)
        results = [f"y{number}_{i}" if i in each.outputs else "" for i in slots]
        outputs += [helper.make_empty_tensor_value_info(name) for name in results if name]
        domain = "" if each.operator.startswith(".") else "com.microsoft"
        operator = each.operator.removeprefix(".")
        nodes.append(helper.make_node(operator, names, results, domain=domain, **each.attributes))
    opsets = [helper.make_opsetid("", opset), helper.make_opsetid("com.microsoft", 1)]
    graph = helper.make_graph(nodes, "graph", inputs, outputs, weights)
    return helper.make_model(graph, opset_imports=opsets, ir_version=10), feeds


def floats(*shape, dtype=np.float32):
    return np.asarray(RANDOM.standard_normal(shape), dtype)


def weight(*shape, dtype=np.float32):
    return Fixed(floats(*shape, dtype=dtype) / dtype(2))


def codes(*shape, dtype=np.uint8):
    """Seven bits, beyond which ONNX Runtime's products saturate on some processors."""
    return RANDOM.integers(0, 128, shape).astype(dtype) - dtype(64 if dtype == np.int8 else 0)


def int32(*values):
    return np.array(values, np.int32)


def scale(*values):
    return Fixed(np.array(values[0] if len(values) == 1 else values, np.float32))


def zero(value, dtype=np.uint8):
    return Fixed(np.array(value, dtype))


def retired():
    x = floats(2, 3, 5, 6)
    yield call(".ImageScaler", x, scale=0.25, bias=[0.1, -0.2, 0.3])
    yield call(".ImageScaler", x, scale=2.0, bias=[0.0, 0.0, 0.0])
    yield call(".Affine", x, alpha=1.5, beta=-2.0)
    yield call(".Scale", x, scale=3.0)
    yield call(".ScaledTanh", x, alpha=1.5, beta=0.5)
    yield call(".ParametricSoftplus", x, alpha=1.5, beta=0.5)
    yield call(".ThresholdedRelu", x, alpha=0.5)
    yield call(".Crop", x, border=[1, 2, 3, 0])
    yield call(".Crop", x, border=[1, 2, 0, 0], scale=[2, 3])
    yield call(".DynamicSlice", x, np.int64([1]), np.int64([-1]), Fixed(np.int64([3])))


def norms():
    x, gain, shift, bias = floats(2, 3, 8), weight(8), weight(8), weight(8)
    yield call(".LayerNormalization", x, gain, shift, epsilon=0.1)
    yield call(".LayerNormalization", x, weight(3, 8), axis=1, outputs=(0, 1, 2))
    yield call(".SimplifiedLayerNormalization", x, gain, epsilon=0.1, stash_type=1)
    yield call(".SimplifiedLayerNormalization", x, weight(3, 8), axis=1)
    yield call("SkipLayerNormalization", x / 1000, x[::-1] / 1000, gain)
    yield call("SkipLayerNormalization", x, floats(3, 8), gain, shift, bias, outputs=(0, 3))
    yield call("SkipLayerNormalization", x, floats(1, 3, 8), gain, None, bias, epsilon=0.1)
    yield call("SkipSimplifiedLayerNormalization", x, floats(2, 3, 8), gain, epsilon=0.1)
    yield call("SkipSimplifiedLayerNormalization", x, x, gain, bias, outputs=(0, 3))
    words, segments = int32([4, 0, 8], [1, 1, 2]), int32([0, 0, 1], [0, 1, 1])
    tables = weight(9, 8), weight(5, 8)
    embed = "EmbedLayerNormalization"
    yield call(embed, words, None, *tables, None, gain, shift, outputs=(0, 1))
    for mask, places in ((int32([1, 1, 1], [1, 0, 0]), None), (segments, int32([4, 2, 0]))):
        inputs = words, segments, *tables, weight(2, 8), gain, shift, mask, places
        yield call(embed, *inputs, outputs=(0, 1, 2), epsilon=0.1, mask_index_type=1)
    tables = (Fixed(codes(*shape)) for shape in ((9, 8), (5, 8), (2, 8), (8,), (8,)))
    scales, zeros = map(scale, (0.01, 0.02, 0.03, 0.04, 0.05)), map(zero, (60, 50, 70, 9, 64))
    inputs = words, segments, *tables, segments, *scales, *zeros
    yield call(f"Q{embed}", *inputs, outputs=(0, 1), epsilon=0.1)


def fused():
    x = floats(2, 3, 8) * 2
    yield call("Gelu", x)
    yield call("BiasGelu", x, weight(8))
    yield call("FastGelu", x)
    yield call("FastGelu", x, weight(8))
    yield call("QuickGelu", x)
    yield call("QuickGelu", x, alpha=1.0)
    cube = floats(3, 3, 3, 3), floats(3, 3, 3, 3)
    for flags in ("transA", "transB", "transBatchA transB", "transA transBatchA transBatchB"):
        yield call("FusedMatMul", *cube, alpha=0.5, **dict.fromkeys(flags.split(), 1))
    yield call("FusedMatMul", floats(2, 3, 8), floats(8), transB=1)
    a, b = floats(3, 8), weight(4, 8)
    yield call("FusedGemm", a, b, weight(4), transB=1, activation="Relu")
    for name, parameters in {
        "LeakyRelu": {"activation_alpha": 0.3},
        "HardSigmoid": {"activation_alpha": 0.3, "activation_beta": 0.4},
        "Selu": {"activation_alpha": 1.2, "activation_gamma": 0.7},
        "Softsign": {},
    }.items():
        settings = {"transB": 1, "alpha": 0.5, "beta": 2.0, "activation": name, **parameters}
        yield call("FusedGemm", a, b, weight(3, 1), **settings)
    image, kernel = floats(2, 4, 5, 5), weight(4, 2, 3, 3)
    yield call("FusedConv", image, kernel, group=2, strides=[2, 1], activation="Tanh")
    for name, values in {
        "Clip": [-0.5, 1.0],
        "LeakyRelu": [0.2],
        "HardSigmoid": [0.3, 0.4],
    }.items():
        settings = {"group": 2, "pads": [1] * 4, "activation": name, "activation_params": values}
        yield call("FusedConv", image, kernel, weight(4), floats(2, 4, 5, 5), **settings)


def packed_weights():
    def packed(*shape):
        return Fixed(RANDOM.integers(0, 256, shape, np.uint8))

    # Three blocks, of which the last may be partly used, leave half a byte of zero points over.
    for bits, (width, zeros) in product((2, 4, 8), ((48, None), (40, "packed"))):
        points = zeros and packed(5, -(-3 * bits // 8))
        inputs = floats(2, 3, width), packed(5, 3, 2 * bits), weight(5, 3), points
        yield call("MatMulNBits", *inputs, K=width, N=5, bits=bits, block_size=16)
    inputs = floats(3, 64), packed(5, 2, 16), weight(10), weight(10), None, weight(5)
    yield call("MatMulNBits", *inputs, K=64, N=5, block_size=32, accuracy_level=1)
    rows = np.int64([[4, 0, -1], [2, 2, -5]])
    for bits, has_zeros in product((2, 4, 8), (False, True)):
        points = [packed(5, -(-3 * bits // 8))] * has_zeros
        inputs = packed(5, 5 * bits), rows, weight(5, 3), *points
        yield call("GatherBlockQuantized", *inputs, bits=bits, block_size=16)
    for kind, has_zeros in product((ml_dtypes.int4, ml_dtypes.uint4), (False, True)):
        table, points = (Fixed(packed(5, width).array.astype(kind)) for width in (130, 2))
        inputs = table, rows[0].astype(np.int32), weight(5, 2), *[points] * has_zeros
        yield call("GatherBlockQuantized", *inputs, quantize_axis=-1)


def quantized():
    for kind in (np.uint8, np.int8):
        x, other = codes(2, 3, 4, 5, dtype=kind), codes(4, 1, dtype=kind)
        first, second = (scale(0.037), zero(9, kind)), (scale(0.021), zero(30, kind))
        result = scale(0.0713), zero(20, kind)
        yield call("QLinearAdd", x, *first, other, *second, *result)
        yield call("QLinearMul", x, *first, other, *second, *result)
        yield call("QLinearLeakyRelu", x, *second, *result, alpha=0.3)
        yield call(
            "QLinearGlobalAveragePool", x, *first, *result, channels_last=int(kind == np.int8)
        )
    unit = scale(1 / 256), zero(-128, kind)
    yield call("QLinearSigmoid", x, *first, *unit)
    for opset in (11, 13):
        yield call("QLinearSoftmax", x, *first, *unit, axis=2, opset=opset)
    yield call("QLinearWhere", floats(5) > 0, x, *first, other, *second, *result)
    yield call("QLinearConcat", *result, x, *first, x[:, :1], *second, x, *result, axis=1)
    for settings in (
        {"channels_last": 1, "strides": [1, 2]},
        {"pads": [1, 0, 1, 1], "count_include_pad": 1},
        {"pads": [1, 0, 1, 1], "strides": [2, 2], "ceil_mode": 1},
    ):
        yield call("QLinearAveragePool", x, *first, *result, kernel_shape=[3, 2], **settings)
    given, result = (scale(0.037), zero(60)), (scale(0.0713), zero(120))
    columns = scale(0.01, 0.02, 0.013, 0.007), zero([0] * 4, np.int8)
    sums = Fixed(int32(100, -900, 0, 4000))
    kernel = Fixed(codes(4, 2, 2, 2, dtype=np.int8))
    inputs = codes(2, 4, 5, 2), *given, kernel, *columns, *result, sums
    yield call("QLinearConv", *inputs, channels_last=1, pads=[1, 0, 0, 1])
    matrix = Fixed(codes(8, 4, dtype=np.int8))
    yield call("QGemm", codes(3, 8), *given, matrix, *columns, sums, *result, alpha=0.5)
    yield call("QGemm", codes(8, 3), *given, Fixed(codes(4, 8)), *given, transA=1, transB=1)
    yield call("DynamicQuantizeMatMul", floats(2, 3, 8), matrix, *columns, weight(4))
    yield call("DynamicQuantizeMatMul", floats(3, 8), Fixed(codes(8, 4)), *given)
    x = codes(2, 3, 8)
    yield call("MatMulIntegerToFloat", x, matrix, given[0], columns[0])
    yield call(
        "MatMulIntegerToFloat", x, Fixed(codes(8, 4)), *[given[0]] * 2, zero(3), zero(70), weight(4)
    )
    yield call("QuantizeLinear", floats(3, 4), *given)
    yield call("DequantizeLinear", codes(4, 3, dtype=np.int8), *columns, axis=0)


def attention():
    x, merged, bias, past = floats(2, 3, 8), weight(8, 24), weight(24), floats(2, 2, 2, 2, 4)
    padded = int32([1, 1, 1], [0, 1, 1])
    for mask in (None, int32(3, 1), int32(3, 2, 1, 0), padded, np.int32(floats(2, 3, 3) > -1)):
        yield call("Attention", x, merged, bias, mask, num_heads=2)
    settings = {"num_heads": 2, "qkv_hidden_sizes": [4, 4, 12], "scale": 0.3}
    yield call(
        "Attention", x, weight(8, 20), weight(20), None, None, floats(1, 2, 3, 3), **settings
    )
    settings = {"num_heads": 2, "unidirectional": 1, "mask_filter_value": -3.0}
    yield call("Attention", x, merged, bias, padded, **settings)
    longer = int32([1, 1, 1, 1, 1], [0, 1, 1, 1, 1])
    yield call("Attention", x, merged, bias, longer, past, outputs=(0, 1), **settings)
    integers = codes(2, 3, 8), Fixed(codes(8, 24, dtype=np.int8)), bias, scale(0.02)
    yield call("QAttention", *integers, scale(0.01), num_heads=2)
    inputs = *integers, scale(*np.linspace(0.005, 0.01, 24)), longer, zero(60), None, past
    yield call("QAttention", *inputs, outputs=(0, 1), num_heads=2, unidirectional=1)

    many = "MultiHeadAttention"
    key, value, cached = floats(2, 5, 8), floats(2, 5, 12), floats(2, 2, 5, 4)
    yield call(many, x, key, value, weight(28), longer, floats(2, 1, 3, 5), num_heads=2)
    yield call(many, x, key, value, None, int32(5, 2), outputs=(0, 1, 2), num_heads=2, scale=0.3)
    yield call(many, x, cached, cached[::-1], bias, num_heads=2)
    for query in (x, x[:, :1]):
        yield call(many, query, key, key[::-1], num_heads=2, unidirectional=1)
        inputs = query, query[::-1], query * 2, bias, None, None, past[0], past[1]
        yield call(many, *inputs, outputs=(0, 1, 2), num_heads=2, unidirectional=1)

    angles, places = (weight(9, 2), weight(9, 2)), np.int64([[0, 1, 2], [8, 3, 3]])
    yield call("RotaryEmbedding", x, np.int64([4]), *angles)
    yield call("RotaryEmbedding", x, places, *angles, interleaved=1, num_heads=2)
    yield call(
        "RotaryEmbedding", floats(2, 3, 16), places, *angles, num_heads=2, rotary_embedding_dim=4
    )
    yield call("RotaryEmbedding", floats(2, 2, 3, 4), np.int64([1]), *angles)


def grouped(steps, held, lengths, *more, packs=False, **attributes):
    """`held` is the cache's length, or None; `lengths` count each sample's steps, new or not."""
    batch = len(lengths)
    fresh = [floats(batch, steps, 16 * heads) for heads in (4, 2, 2)]
    fresh = [np.concatenate(fresh, 2), None, None] if packs else fresh
    past = [None if held is None else floats(batch, 2, held, 16) for _ in range(2)]
    inputs = *fresh, *past, int32(*lengths) - 1, np.array(max(lengths), np.int32), *more
    heads = {"num_heads": 4, "kv_num_heads": 2}
    return call("GroupQueryAttention", *inputs, outputs=(0, 1, 2), **heads, **attributes)


def group_query():
    angles = weight(9, 8), weight(9, 8)
    yield grouped(3, None, [3, 3], packs=True, scale=0.1)
    yield grouped(3, 0, [3, 2], *angles, do_rotary=1)
    yield grouped(1, 4, [5, 3], *angles, do_rotary=1, rotary_interleaved=1, packs=True)
    yield grouped(3, 2, [5], *angles, do_rotary=1, local_window_size=2)
    yield grouped(1, 8, [5, 3], softcap=1.5)
    yield grouped(3, 8, [3, 3], smooth_softmax=1)
    yield grouped(3, None, [3, 3], causal=0)
    yield grouped(1, 4, [5, 5], *angles, np.int64([[7], [2]]), do_rotary=1)
    yield grouped(3, None, [3, 3], *angles, np.int64([[2, 7, 1], [0, 0, 4]]), do_rotary=1)
    yield grouped(2, 3, [5], None, None, None, floats(1, 4, 2, 5), weight(4))
    yield grouped(2, 6, [5], None, None, None, floats(1, 1, 2, 5), softcap=1.5)


def halves():
    half = {"dtype": np.float16}
    x, gain = floats(2, 3, 32, **half), weight(32, **half)
    yield call(".LayerNormalization", x, weight(32), weight(32))
    yield call(".SimplifiedLayerNormalization", floats(2, 3, 32), gain)
    yield call("SkipSimplifiedLayerNormalization", x, x[::-1], gain, outputs=(0, 3))
    # The sum is too large for F16, or too close to its mean.
    large = np.float16(4e4) + x * 3000
    yield call("SkipSimplifiedLayerNormalization", large, large[::-1], gain)
    yield call("SkipLayerNormalization", np.full_like(x, 64), x / 2, gain, gain, gain)
    # The product alone is too large for F16.
    yield call("FusedMatMul", x * 100, x * 100, transB=1, alpha=1e-4)
    inputs = x, Fixed(codes(5, 2, 8)), weight(5, 2, **half)
    yield call("MatMulNBits", *inputs, K=32, N=5, block_size=16)
    step = grouped(1, 4, [5, 3], weight(9, 8, **half), weight(9, 8, **half), do_rotary=1)
    step.inputs = (*(array.astype(np.float16) for array in step.inputs[:5]), *step.inputs[5:])
    yield step


FAMILIES = {
    family.__name__: list(family())
    for family in (retired, norms, fused, packed_weights, quantized, attention, group_query, halves)
}


def opset_of(family):
    return 8 if family == "retired" else 14


def tolerance_of(family):
    """As a share of an output's largest magnitude."""
    return 4e-3 if family == "halves" else 1e-5
