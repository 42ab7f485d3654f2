"""Inference through the operators that ONNX Runtime's optimiser and quantiser write."""

import numpy as np
import onnx
import pytest
from inferred import infer
from onnx import helper
from onnx_graphs import run

SYMBOLS = {"b": 2, "s": 3, "p": 5}
CONSTANTS = """float one = {1}, uint8 zero = {0}, int32[2] lengths = {7, 7}, int32 total = {8},
    int64[1] start = {0}"""
QUANTIZED = "one, zero"

# The inputs, the call, and the extents of each output. Outputs are named y0, y1 and so on.
CASES = [
    ("float[b,s,8] x, float[8] g", ".LayerNormalization(x, g, g)", ["b s 8", "b s 1", "b s 1"]),
    ("float[b,s,8] x, float[8] g", ".SimplifiedLayerNormalization(x, g)", ["b s 8", "b s 1"]),
    ("float[b,s,8] x, float[8] g", "SkipLayerNormalization(x, x, g)", ["b s 8", "", "", "b s 8"]),
    ("float[b,s,8] x, float[8] g", "SkipSimplifiedLayerNormalization(x, x, g)", ["b s 8"]),
    (
        "int32[b,s] ids, float[9,8] table, float[8] g",
        'EmbedLayerNormalization(ids, "", table, table, "", g, g, ids)',
        ["b s 8", "b", "b s 8"],
    ),
    ("float[b,8] x, float[8] g", "BiasGelu(x, g)", ["b 8"]),
    ("float[b,8] x, float[8] g", "FastGelu(x, g)", ["b 8"]),
    ("float[b,8] x", "Gelu(x)", ["b 8"]),
    ("float[b,8] x", "QuickGelu(x)", ["b 8"]),
    ("float[b,s,8] x, float[p,8] w", "FusedMatMul<transB = 1>(x, w)", ["b s p"]),
    ("float[b,8,s] x, float[8] w", "FusedMatMul<transA = 1>(x, w)", ["b s"]),
    (
        "float[s,b,4,8] x, float[p,b,4,8] w",
        "FusedMatMul<transBatchA = 1, transBatchB = 1, transB = 1>(x, w)",
        ["b 4 s p"],
    ),
    ("float[b,8] x, float[4,8] w", 'FusedGemm<transB = 1, activation = "Relu">(x, w)', ["b 4"]),
    (
        "float[b,2,9,9] x, float[4,2,3,3] w",
        'FusedConv<strides = [2, 1], activation = "Relu">(x, w)',
        ["b 4 4 7"],
    ),
    (
        "float[b,s,32] x, uint8[6,2,8] w, float[12] scales",
        "MatMulNBits<K = 32, N = 6, bits = 4, block_size = 16>(x, w, scales)",
        ["b s 6"],
    ),
    ("float[b,s,8] x, float[8,24] w, float[24] c", "Attention<num_heads = 2>(x, w, c)", ["b s 8"]),
    (
        "float[b,s,8] x, float[8,20] w, float[20] c",
        "Attention<num_heads = 2, qkv_hidden_sizes = [4, 4, 12]>(x, w, c)",
        ["b s 12"],
    ),
    (
        "float[b,s,8] x, float[8,24] w, float[24] c, float[2,b,2,p,4] past",
        'Attention<num_heads = 2>(x, w, c, "", past)',
        ["b s 8", "2 b 2 p+s 4"],
    ),
    (
        "uint8[b,s,8] x, uint8[8,24] w, float[24] c",
        "QAttention<num_heads = 2>(x, w, c, one, one)",
        ["b s 8"],
    ),
    (
        "float[b,s,8] q, float[b,p,8] k, float[b,p,12] v",
        "MultiHeadAttention<num_heads = 2>(q, k, v)",
        ["b s 12", "b 2 p 4", "b 2 p 6"],
    ),
    ("float[b,s,8] q, float[b,2,p,4] k", "MultiHeadAttention<num_heads = 2>(q, k, k)", ["b s 8"]),
    (
        "float[b,s,8] q, float[b,2,p,4] past",
        'MultiHeadAttention<num_heads = 2>(q, q, q, "", "", "", past, past)',
        ["b s 8", "b 2 p+s 4", "b 2 p+s 4"],
    ),
    (
        "float[b,1,32] q, float[b,1,16] k, float[b,2,7,8] past",
        "GroupQueryAttention<num_heads = 4, kv_num_heads = 2>(q, k, k, past, past, lengths, total)",
        ["b 1 32", "b 2 ? 8", "b 2 ? 8"],
    ),
    (
        "float[b,8,64] q",
        'GroupQueryAttention<num_heads = 4, kv_num_heads = 2>(q, "", "", "", "", lengths, total)',
        ["b 8 32", "b 2 ? 8", "b 2 ? 8"],
    ),
    ("float[b,s,8] x, float[9,2] table", "RotaryEmbedding(x, start, table, table)", ["b s 8"]),
    ("uint8[b,1] x, uint8[s] z", "QLinearAdd(x, Q, z, Q, Q)", ["b s"]),
    ("uint8[b,1] x, uint8[s] z", "QLinearMul(x, Q, z, Q, Q)", ["b s"]),
    ("uint8[b,s] x", "QLinearSigmoid(x, Q, Q)", ["b s"]),
    ("uint8[b,s] x", "QLinearLeakyRelu(x, Q, Q)", ["b s"]),
    ("uint8[b,4] x", "QLinearSoftmax<opset = 13>(x, Q, Q)", ["b 4"]),
    ("bool[b,1] c, uint8[s] x", "QLinearWhere(c, x, Q, x, Q, Q)", ["b s"]),
    ("uint8[b,s] x, uint8[b,p] z", "QLinearConcat<axis = 1>(Q, x, Q, z, Q)", ["b p+s"]),
    ("uint8[b,4,s,p] x", "QLinearGlobalAveragePool(x, Q, Q)", ["b 4 1 1"]),
    ("uint8[b,s,p,4] x", "QLinearGlobalAveragePool<channels_last = 1>(x, Q, Q)", ["b 1 1 4"]),
    ("uint8[b,4,6,7] x", "QLinearAveragePool<kernel_shape = [2, 3]>(x, Q, Q)", ["b 4 5 5"]),
    (
        "uint8[b,6,7,2] x, uint8[4,2,3,3] w",
        "QLinearConv<channels_last = 1>(x, Q, w, Q, Q)",
        ["b ? ? 4"],
    ),
    ("uint8[b,8] x, uint8[4,8] w", "QGemm<transB = 1>(x, Q, w, Q)", ["b 4"]),
    ("uint8[b,8] x, uint8[8,4] w", 'QGemm(x, Q, w, Q, "", Q)', ["b 4"]),
    ("float[b,s,8] x, uint8[8,4] w", "DynamicQuantizeMatMul(x, w, Q)", ["b s 4"]),
    ("uint8[b,s,8] x, uint8[8,4] w", "MatMulIntegerToFloat(x, w, one, one)", ["b s 4"]),
    (
        "float[s,b,8] x, uint8[1,8,12] w, uint8[1,3,12] r, float[1] k, uint8[1] z",
        'DynamicQuantizeLSTM<hidden_size = 3>(x, w, r, "", "", "", "", "", k, z, k, z)',
        ["s 1 b 3", "1 b 3", "1 b 3"],
    ),
    ("float[b,s] x", "QuantizeLinear(x, Q)", ["b s"]),
    ("uint8[b,s] x", "DequantizeLinear(x, Q)", ["b s"]),
]


def model_of(inputs, call, shapes):
    """A call that starts with "." is of the standard domain. Q is a scale and a zero point."""
    names = [f"y{i}" if shape else '""' for i, shape in enumerate(shapes)]
    call = call[1:] if call.startswith(".") else f"com.microsoft.{call}"
    call = call.replace("Q,", f"{QUANTIZED},").replace("Q)", f"{QUANTIZED})")
    return onnx.parser.parse_model(
        f"""<ir_version: 10, opset_import: ["": 14, "com.microsoft": 1]>
        g ({inputs}) => ({", ".join(name for name in names if name != '""')}) <{CONSTANTS}>
        {{ {", ".join(names)} = {call} }}"""
    )


def ones_for(model):
    return {
        value.name: np.ones(
            [SYMBOLS.get(dim.dim_param, dim.dim_value) for dim in value.type.tensor_type.shape.dim],
            helper.tensor_dtype_to_np_dtype(value.type.tensor_type.elem_type),
        )
        for value in model.graph.input
    }


@pytest.mark.parametrize(("inputs", "call", "shapes"), CASES, ids=[case[1] for case in CASES])
def test_agrees_with_onnx_runtime(graphs, inputs, call, shapes):
    model = model_of(inputs, call, shapes)
    feeds = ones_for(model)
    real = run(model, feeds)
    outputs = infer(graphs, model).outputs.values()
    for inferred, array, shape in zip(outputs, real, filter(None, shapes), strict=True):
        assert inferred.dtype
        assert " ".join("?" if dim is None else str(dim) for dim in inferred.dims) == shape
        assert inferred.contradiction(array, SYMBOLS) is None
    for got, wanted in zip(run(graphs.export(model), feeds), real, strict=True):
        np.testing.assert_array_equal(got, wanted, strict=True)


def test_a_form_that_no_rule_expects_is_only_unknown(graphs):
    inference = infer(graphs, model_of("float[8] x", "Attention<num_heads = 2>(x, x)", ["8"]))
    assert inference.outputs["y0"].dims is None
    assert [operator.op_type for operator in inference.graph.unknown_operators] == ["Attention"]
