"""How crates for Burn 0.22 hold their weights. test_burn_results.py runs the same cases."""

import re

import burn_weight_cases
import numpy as np
import pytest
from burn_build import BURN_0_22
from burn_crates import Case, generate
from burn_models import parse
from nonstandard_nodes import Fixed, call, codes, floats, model_of
from onnx import helper
from onnx_graphs import make_model, node, random, value


@pytest.fixture
def source_of(server, root):
    def generated(case):
        assert generate(server, root, case, BURN_0_22), case.refusals
        return b"".join(text for path, text in case.files.items() if path.endswith(".rs")).decode()

    return generated


@pytest.mark.parametrize(("name", "width"), [("float", 4), ("float16", 2)])
def test_a_tied_table_is_stored_once(source_of, name, width):
    case = burn_weight_cases.tied(name)
    source = source_of(case)
    assert source.count("EmbeddingConfig::new(600, 8)") == 1
    assert not re.search(r"\.val\(\)\s*\.cast", source)
    assert 1 < len(case.files["model.bpk"]) / (600 * 8 * width) < 1.5


@pytest.mark.parametrize(
    "make",
    [
        burn_weight_cases.half_weights,
        burn_weight_cases.long_integer_sums,
        burn_weight_cases.dequantized,
    ],
)
def test_no_weight_is_converted_in_forward(source_of, make):
    source = re.sub(r"\s+", "", source_of(make()))
    # New axes cost nothing.
    source = re.sub(r"\.unsqueeze(_dims)?::<\d>\([^)]*\)", "", source)
    assert ".val()" in source
    assert set(re.findall(r"\.val\(\)\.(\w+)", source)) == set()


def test_a_dequantised_matrix_is_a_linear_layer(source_of):
    source = source_of(burn_weight_cases.dequantized_layers())
    biases = re.findall(r"LinearConfig::new\(.*\).with_bias\((\w+)", source)
    assert biases == ["false", "true", "false"]


def test_the_forms_of_a_weight_have_a_bound(source_of):
    case = burn_weight_cases.many_forms(100)
    source = source_of(case)
    assert len(case.files["model.bpk"]) < 30 * 129 * 129 * 4
    # The fifth step of a chain, and a step after the transpose of a computed weight.
    assert source.count(".sub_scalar(0.5)") == 2
    assert source.count(".mul_scalar(3.0)") == 1


def test_codes_with_many_scales_are_not_held_for_each(source_of):
    step = """
        sums# = MatMulInteger(codes, w, zero)  floats# = Cast<to=1>(sums#)
        scales# = Mul(step, {{#.5}})  y# = Mul(floats#, scales#)
    """
    body = "".join(step.replace("#", str(i)) for i in range(100))
    body = "codes, step, zero = DynamicQuantizeLinear(x)" + body
    case = Case("scales", parse("float[n,129] x", body, "int8[129,129] w"), [])
    assert "round_to_bytes" in source_of(case)
    assert len(case.files["model.bpk"]) < 30 * 129 * 129 * 4


@pytest.mark.parametrize("kind", burn_weight_cases.LAYER_KINDS)
def test_layers_that_share_a_weight_make_few_copies(source_of, kind):
    case = burn_weight_cases.many_biases(kind, 40)
    source_of(case)
    assert len(case.files["model.bpk"]) < 10 * 18000 * 4


def test_packed_zero_points_are_not_trained(server, root):
    inputs = floats(2, 32), Fixed(codes(5, 2, 8)), floats(5, 2), Fixed(codes(5, 1))
    model, _ = model_of([call("MatMulNBits", *inputs, K=32, N=5, block_size=16)])
    case = Case("zero_points", model, [])
    assert generate(server, root, case), case.refusals
    assert b"ops::zero_weight([10, 1]" in case.files["src/lib.rs"]
    assert b"trainable_weight" not in case.files["src/lib.rs"]


@pytest.mark.parametrize("packed", [False, True])
@pytest.mark.parametrize("dtype", [np.float32, np.float16])
def test_nodes_that_share_codes_share_the_dequantised_weight(source_of, packed, dtype):
    nodes = []
    for i in range(30):
        if packed:
            settings = {"K": 120, "N": 120, "block_size": 16, "domain": "com.microsoft"}
            nodes.append(node("MatMulNBits", f"x{i} w s z", f"x{i + 1}", **settings))
        else:
            nodes.append(node("DequantizeLinear", "w s", f"w{i}"))
            nodes.append(node("MatMul", f"x{i} w{i}", f"x{i + 1}"))
    weights = {"w": codes(120, 120), "s": random(120, dtype=dtype)}
    if packed:
        weights = {"w": codes(120, 8, 8), "s": random(120, 8, dtype=dtype), "z": codes(120, 4)}
    x = value("x0", [2, 3, 120], helper.np_dtype_to_tensor_dtype(np.dtype(dtype)))
    model = make_model(nodes, [x], "x30", weights)
    model.opset_import.add(domain="com.microsoft", version=1)
    case = Case("shared", model, [])
    assert "_scalar(" not in source_of(case)
    assert 1 < len(case.files["model.bpk"]) / (120 * 120 * np.dtype(dtype).itemsize) < 1.1
