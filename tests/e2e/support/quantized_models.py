"""Quantised weights of any size, packed by NumPy. Each maker gives (stored tensors, weight).

The stored tensors are by what follows the module's name.
"""

import json
from functools import partial

import ml_dtypes
import numpy as np
from computed import FP8, save_arrays, spread

RANDOM = np.random.default_rng(0)
E2M1 = np.array([0, 0.5, 1, 1.5, 2, 3, 4, 6], "f4")


def pack(codes, bits, padded=False):
    """Each row as a stream of bits in 32-bit words, from their low ends."""
    stream = (codes[..., None] >> np.arange(bits) & 1).reshape(len(codes), -1).astype("u1")
    if padded:
        used = 32 // bits * bits
        stream = np.pad(stream, [(0, 0), (0, -stream.shape[1] % used)]).reshape(-1, used)
        stream = np.pad(stream, [(0, 0), (0, 32 - used)]).reshape(len(codes), -1)
    stream = np.pad(stream, [(0, 0), (0, -stream.shape[1] % 32)])
    return np.ascontiguousarray(np.packbits(stream, axis=1, bitorder="little")).view("<i4")


def factors(*shape, dtype="f2"):
    return np.asarray(RANDOM.random(shape) + 0.01).astype(dtype)


def grouped(rows, columns, bits, group, shuffled=False):
    """Codes, zero points, scales, each column's group, and the weight."""
    index = np.arange(columns) // (group if group > 0 else columns)
    if shuffled:
        # Layers that have one input have one order.
        index = np.random.default_rng(columns).permutation(index)
    codes = RANDOM.integers(1 << bits, size=(rows, columns))
    zeros = RANDOM.integers(1 << bits, size=(rows, index.max() + 1))
    scales = factors(*zeros.shape)
    weight = (codes - zeros[:, index]).astype("f4") * scales[:, index].astype("f4")
    return codes, zeros, scales, index.astype("i4"), weight


def gptq(rows, columns, bits=4, group=32, version=1, shuffled=False):
    codes, zeros, scales, index, weight = grouped(rows, columns, bits, group, shuffled)
    packed = pack(zeros.T, bits)
    if version == 1 and bits == 3:
        packed = pack((zeros.T - 1) % 8, bits)
    elif version == 1:
        # As GPTQModel does: across the word, so that a zero point of 0 borrows.
        packed = (packed.view("u4") - np.uint32(0xFFFFFFFF // ((1 << bits) - 1))).view("i4")
    stored = {"qweight": pack(codes, bits).T, "qzeros": packed, "scales": scales.T, "g_idx": index}
    return stored, weight


def awq(rows, columns, group=32):
    codes, zeros, scales, _, weight = grouped(rows, columns, 4, group)
    order = np.arange(rows).reshape(-1, 8)[:, [0, 2, 4, 6, 1, 3, 5, 7]].ravel()
    stored = {"qweight": pack(codes[order].T, 4), "qzeros": pack(zeros[order].T, 4)}
    return stored | {"scales": scales.T}, weight


def packed_integers(rows, columns, bits=4, shuffled=False, padded=False):
    codes, zeros, scales, index, weight = grouped(rows, columns, bits, 32, shuffled)
    stored = {
        "weight_packed": pack(codes, bits, padded),
        "weight_zero_point": pack(zeros.T, bits, padded).T,
        "weight_scale": scales,
        "weight_shape": np.array([rows, columns]),
    }
    return stored | ({"weight_g_idx": index} if shuffled else {}), weight


def mlx(rows, columns):
    codes, _, scales, index, _ = grouped(rows, columns, 4, 32)
    biases = -factors(*scales.shape)
    weight = codes.astype("f4") * scales[:, index].astype("f4") + biases[:, index].astype("f4")
    return {"weight": pack(codes, 4).view("u4"), "scales": scales, "biases": biases}, weight


def four_bits(rows, columns):
    """As bitsandbytes stores them, with a code book of its own."""
    codes = RANDOM.integers(16, size=rows * columns, dtype="u1")
    book, scales = factors(16, dtype="f4"), factors(codes.size // 64, dtype="f4")
    state = json.dumps({"blocksize": 64, "shape": [rows, columns]}).encode()
    stored = {
        "weight": (codes[::2] << 4 | codes[1::2])[:, None],
        "weight.absmax": scales,
        "weight.quant_map": book,
        "weight.quant_state.bitsandbytes__nf4": np.frombuffer(state, "u1"),
    }
    return stored, (book[codes] * scales.repeat(64)).reshape(rows, columns)


def fp8(rows, columns, block=(32, 32), name="weight_scale_inv", dtype=FP8):
    """With no `block`, the scale is a scalar."""
    codes = RANDOM.normal(0, 30, (rows, columns)).astype(dtype)
    if block is None:
        scale = factors(dtype="f4")
        stored = {"weight": codes, name: scale, "input_scale": factors(dtype="f4")}
        return stored, codes.astype("f4") * scale
    scales = factors(-(-rows // block[0]), -(-columns // block[1]), dtype="f4")
    return {"weight": codes, name: scales}, codes.astype("f4") * spread(scales, block, codes.shape)


def modelopt_nvfp4(rows, columns):
    codes = RANDOM.integers(16, size=(rows, columns))
    scales, overall = factors(rows, columns // 16, dtype=FP8), factors(dtype="f4")
    values = np.concatenate([E2M1, 0 - E2M1])[codes]
    stored = {"weight": pack(codes, 4).view("u1"), "weight_scale": scales}
    weight = values * (scales.astype("f4") * overall).repeat(16, 1)
    return stored | {"weight_scale_2": overall}, weight


def gptq_settings(bits=4, group_size=32, **more):
    return {"quant_method": "gptq", "bits": bits, "group_size": group_size, **more}


def packed_settings(bits=4, weights=(), **more):
    weights = {"num_bits": bits, "group_size": 32, "symmetric": False, **dict(weights)}
    groups = {"group_0": {"targets": ["Linear"], "weights": weights}}
    settings = {"quant_method": "compressed-tensors", "format": "pack-quantized"}
    return settings | {"config_groups": groups, **more}


FP8_BLOCKS = {"quant_method": "fp8", "weight_block_size": [32, 32]}

# By name: the config's settings, and the maker.
SCHEMES = {
    "fp8 blocks": (FP8_BLOCKS, fp8),
    "fp8 tensor": ({"quant_method": "fp8"}, partial(fp8, block=None, name="weight_scale")),
    "fp8 rows": (
        {"quant_method": "fbgemm_fp8"},
        partial(fp8, block=(1, 4096), name="weight_scale", dtype=ml_dtypes.float8_e5m2),
    ),
    **{f"gptq {bits}": (gptq_settings(bits), partial(gptq, bits=bits)) for bits in (2, 3, 4, 8)},
    "gptq v2": (
        gptq_settings(group_size=-1, checkpoint_format="gptq_v2"),
        partial(gptq, group=-1, version=2),
    ),
    "gptq shuffled": (gptq_settings(desc_act=True), partial(gptq, shuffled=True)),
    "awq": ({"quant_method": "awq", "bits": 4, "group_size": 32}, awq),
    "packed": (packed_settings(), packed_integers),
    "packed shuffled": (
        packed_settings(weights={"actorder": "group"}),
        partial(packed_integers, shuffled=True),
    ),
    "mlx": ({"bits": 4, "group_size": 32}, mlx),
    "modelopt": ({"quant_method": "modelopt", "quant_algo": "NVFP4"}, modelopt_nvfp4),
}


def save_model(folder, settings, layers):
    """`layers` maps modules to what a maker gave. Returns the plain model's weights."""
    stored = {f"{m}.{key}": part for m, (parts, _) in layers.items() for key, part in parts.items()}
    save_arrays(stored, folder / "model.safetensors")
    if settings is not None:
        key = "quantization_config" if "quant_method" in settings else "quantization"
        config = {"model_type": "llama", "dtype": "float16", key: settings}
        (folder / "config.json").write_text(json.dumps(config, indent=2))
    return {f"{module}.weight": weight for module, (_, weight) in layers.items()}


DEQUANTIZE = {"dequantize": {"dtype": "DATA_TYPE_F32"}}


def assert_same_bits(tensors, wanted):
    assert tensors.keys() == wanted.keys()
    for name, array in wanted.items():
        found = tensors[name].array
        assert (found.dtype, found.shape) == (array.dtype, array.shape), name
        np.testing.assert_array_equal(found, array, name)
        assert found.tobytes() == array.tobytes(), name
