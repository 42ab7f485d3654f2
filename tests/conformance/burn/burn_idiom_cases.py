"""Runs of nodes that crates for Burn 0.22 write as one call, and runs that only resemble them."""

import numpy as np
from burn_made_cases import SIZES
from burn_models import case_of, parse
from burn_weight_cases import with_values

# So many queries and keys that attention takes two blocks, of which the last is short.
IN_BLOCKS = {"n": 1100, "m": 1000}

ROTARY = """
    first = Slice(x, {0}, {3}, {-1})  second = Slice(x, {3}, {99}, {2}, {1})  negated = Neg(second)
    turned = Concat<axis=-1>(negated, first)  a = Mul(x, cos)  b = Mul(turned, sin)  y = Add(a, b)
"""
# Each has what to replace in ROTARY.
ROTARY_SPELLINGS = {
    "as_is": ("", ""),
    "swapped": ("(x, cos)", "(cos, x)"),
    "last": ("a, b", "b, a"),
}
ROTARY_LOOKALIKES = {
    "uneven": ("{3}", "{2}"),
    "other_order": ("negated, first", "first, negated"),
    "other_half": ("Neg(second)", "Neg(first)"),
    "other_input": ("Mul(x, cos)", "Mul(z, cos)"),
    "other_source": ("Slice(x, {0}", "Slice(z, {0}"),
    "stepped": ("{3}, {99}, {2}, {1}", "{1}, {99}, {2}, {2}"),
    "other_axis": ("Slice(x, {0}, {3}, {-1})", "Slice(half, {0}, {3}, {1})"),
}

ATTENTION = """
    products = MatMul(q, k)  scaled = Mul(products, {{0.3}})  scores = Add(scaled, bias)
    weights = Softmax(scores)  y = MatMul(weights, v)
"""
GUARD = "nan = IsNaN(weights)  guarded = Where(nan, ZERO, weights)  y = MatMul(guarded"
NARROWED = "few = Cast<to=10>(scores)  soft = Softmax(few)  weights = Cast<to=1>(soft)"
ATTENTION_SPELLINGS = {
    "as_is": ("", ""),
    "divided": ("Mul(products", "Div(products"),
    "unscaled": ("Add(scaled, bias)", "Add(bias, products)"),
    "unbiased": ("Softmax(scores)", "Softmax(scaled)"),
    "bias_of_keys": ("bias", "key_bias"),
    "guarded": ("y = MatMul(weights", GUARD.replace("ZERO", "{{0.0}}")),
}
ATTENTION_LOOKALIKES = {
    "other_axis": ("Softmax(", "Softmax<axis=1>("),
    "other_factor": ("{{0.3}}", "key_bias"),
    "inverted": ("Mul(products, {{0.3}})", "Div({{0.001}}, products)"),
    "narrowed": ("weights = Softmax(scores)", NARROWED),
    "other_guard": ("y = MatMul(weights", GUARD.replace("ZERO", "{{0.5}}")),
    "weights_kept": ("y =", "y2 = Neg(weights)  y ="),
    "vector": ("weights, v", "weights, key_bias"),
}

QUANTIZED = """
    codes, step, zero = DynamicQuantizeLinear(x)  sums = MatMulInteger(codes, w, zero, w_zero)
    floats = Cast<to=1>(sums)  scales = Mul(step, w_scale)  product = Mul(floats, scales)
    y = Add(bias, product)
"""
QUANTIZED_SPELLINGS = {
    "as_is": ("", ""),
    "by_column": ("w_", "column_"),
    "symmetric": (", w_zero", ""),
    "no_bias": ("Add(bias, product)", "Neg(product)"),
    "other_addend": ("Add(bias, product)", "Add(product, w_scale)"),
    "read_twice": ("y =", "y2 = Neg(product)  y ="),
}
QUANTIZED_LOOKALIKES = {
    "other_zero": ("w, zero", "w, x_zero"),
    "no_zero": (", zero, w_zero", ""),
    "other_step": ("Mul(step, w_scale)", "Mul(column_scale, w_scale)"),
    "by_row": ("Mul(step, w_scale)", "Mul(step, row_scale)"),
    "sums_kept": ("floats =", "y2 = Neg(sums)  floats ="),
}

ROUND_TRIP = "codes = QuantizeLinear(x, step, zero)  y = DequantizeLinear(codes, step, zero)"
ROUND_TRIP_SPELLINGS = {
    "as_is": ("", ""),
    "unsigned": ("zero)", "unsigned_zero)"),
    "codes_kept": ("y =", "y2 = Cast<to=1>(codes)  y ="),
}
ROUND_TRIP_LOOKALIKES = {
    "other_step": ("codes, step", "codes, {{0.5}}"),
    "other_zero": ("codes, step, zero", "codes, step, other_zero"),
    "by_column": ("step, zero", "steps, zeros"),
    "wide": ("zero)", "wide_zero)"),
}


def round_trip(name, change):
    weights = """float step, int8 zero, int8 other_zero, uint8 unsigned_zero, int16 wide_zero,
        float[3] steps, int8[3] zeros"""
    model = parse("float[n,3] x", ROUND_TRIP.replace(*change), weights)
    with_values(model, step=0.25, zero=-100, other_zero=3, unsigned_zero=7)
    ties_and_ends = {"x": [[0.125, 0.375, -0.625], [-90, 90, 9000]]}
    return case_of(f"round_trip_{name}", model, [*SIZES, ties_and_ends])


def rotary(name, change):
    body = "half = Slice(z, {0}, {3}, {2})" + ROTARY.replace(*change)
    inputs = "float[n,2,6] x, float[n,2,6] z, float[2,6] cos, float[3,1,1,6] sin"
    return case_of(f"rotary_{name}", parse(inputs, body), SIZES)


def attention(name, change, sizes=SIZES):
    inputs = "float[2,n,3] q, float[1,3,m] k, float[2,m,4] v, float[n,m] bias, float[m] key_bias"
    blind = {"n": 2, "m": 2, "bias": [[-np.inf, -np.inf], [0, -np.inf]]}
    model = parse(inputs, ATTENTION.replace(*change))
    tolerance = 5e-3 if NARROWED in change else 1e-5
    return case_of(f"attention_{name}", model, [*sizes, blind], scaled_tolerance=tolerance)


def quantized(name, change):
    weights = """int8[5,3] w, int8 w_zero, float w_scale, int8[3] column_zero,
        float[3] column_scale, float[3,1] row_scale, float[3] bias, uint8 x_zero"""
    model = with_values(parse("float[n,3,5] x", QUANTIZED.replace(*change), weights), w_zero=2)
    # A span too small for any step leaves the codes without a meaning, but not the products.
    factors = [0.7, -0.7, 0, *[1e-44] * (name in QUANTIZED_SPELLINGS)]
    one_signed = [{"x": [[[k * i + k for i in range(5)]] * 3]} for k in factors]
    return case_of(f"quantized_{name}", model, [*SIZES, *one_signed])


def spellings():
    return [
        *(rotary(*item) for item in ROTARY_SPELLINGS.items()),
        *(attention(*item, [*SIZES, IN_BLOCKS]) for item in ATTENTION_SPELLINGS.items()),
        *(quantized(*item) for item in QUANTIZED_SPELLINGS.items()),
        *(round_trip(*item) for item in ROUND_TRIP_SPELLINGS.items()),
    ]


def lookalikes():
    return [
        *(rotary(*item) for item in ROTARY_LOOKALIKES.items()),
        *(attention(*item) for item in ATTENTION_LOOKALIKES.items()),
        *(quantized(*item) for item in QUANTIZED_LOOKALIKES.items()),
        *(round_trip(*item) for item in ROUND_TRIP_LOOKALIKES.items()),
    ]


def cases():
    return spellings() + lookalikes()
