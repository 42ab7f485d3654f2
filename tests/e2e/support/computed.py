"""NumPy's results for the steps that compute elements.

tests/real_models/test_fp8.py holds the two quantisers to the libraries that they follow.
"""

import ml_dtypes
import numpy as np
from handmade_files import record, safetensors_of
from harness import NUMPY_TYPES

BF16, FP8 = ml_dtypes.bfloat16, ml_dtypes.float8_e4m3fn
LARGEST = np.float32(448)


def save_arrays(arrays, path):
    """A safetensors file, with the types that the library's NumPy module lacks."""
    names = {np.dtype(dtype): name for name, dtype in NUMPY_TYPES.items()}
    header, data = {}, b""
    for name, array in arrays.items():
        end = len(data) + array.nbytes
        header[name] = record(names[array.dtype], list(array.shape), len(data), end)
        data += array.tobytes()
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(safetensors_of(header, data))


def one_nan(array):
    return np.where(np.isnan(array), np.nan, array).astype(array.dtype)


def to_fp8(values):
    return one_nan(np.clip(values.astype(np.float32), -LARGEST, LARGEST)).astype(FP8)


def spread(scales, block, shape):
    """One of `scales` for each element of a matrix."""
    return scales.repeat(block[0], 0).repeat(block[1], 1)[: shape[0], : shape[1]]


@np.errstate(all="ignore")
def quantize_rows(matrix):
    """Codes and scales as compressed-tensors makes them."""
    values = matrix.astype(np.float32)
    scales = one_nan(np.abs(values).max(1, keepdims=True) / LARGEST).astype(matrix.dtype)
    scales[scales == 0] = ml_dtypes.finfo(matrix.dtype).eps
    return to_fp8((values / scales.astype(np.float32)).astype(matrix.dtype)), scales


@np.errstate(all="ignore")
def quantize_blocks(matrix, side):
    """Codes and scales as transformers makes them of the matrix, padded with zeros."""
    values = matrix.astype(np.float32)
    padded = np.pad(np.abs(values), [(0, -extent % side) for extent in matrix.shape])
    largest = padded.reshape(len(padded) // side, side, -1, side).max((1, 3))
    factors = np.where(largest > 0, 1 / largest * LARGEST, np.float32(1))
    return to_fp8(values * spread(factors, (side, side), matrix.shape)), 1 / factors


@np.errstate(all="ignore")
def dequantize_fp8(codes, scales, block):
    return codes.astype(np.float32) * spread(scales.astype(np.float32), block, codes.shape)


@np.errstate(all="ignore")
def scaled(array, factor, offset):
    wide = np.float64 if array.dtype == np.float64 else np.float32
    product = array.astype(wide) * wide(factor)
    return np.asarray(product + wide(offset) if offset else product).astype(array.dtype)


def padded(array, axis, size, value=0):
    shape = list(array.shape)
    shape[axis] = size - shape[axis]
    return np.concatenate([array, np.full(shape, value, array.dtype)], axis)


def awkward_matrix(dtype):
    """Of 64 by 96, with rows and blocks of 32 that are zero, tiny, infinite and not a number."""
    random = np.random.default_rng(0)
    matrix = random.standard_normal((64, 96)) * 10.0 ** random.uniform(-7, 3, (64, 1))
    matrix[:32, :32], matrix[3], matrix[4, ::2] = 0, 0, -0.0
    matrix[32:, :32] *= 1e-41
    matrix[5, 40], matrix[6, 41], matrix[6, 42] = np.nan, 1e4, np.inf
    matrix[40, 70] = -np.inf
    return matrix.astype(dtype)
