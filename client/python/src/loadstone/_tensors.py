"""Makes arrays and torch tensors over received bytes."""

import importlib
import math
from collections import OrderedDict
from collections.abc import Callable
from functools import partial
from typing import Any, Literal, TypeVar

import ml_dtypes
import numpy as np
from numpy.typing import NDArray

from loadstone._errors import LoadstoneError, bad_answer
from loadstone._manifest import dtype_name
from loadstone.v1 import tensor_pb2

T = TypeVar("T")
Bytes = NDArray[np.uint8]
Framework = Literal["numpy", "torch"]
Route = Literal["stream", "shared"]
Transport = Literal["http", "grpc", "mixed", "shared"]
# A shape, and a type of NumPy's or torch's.
Form = tuple[tuple[int, ...], Any]
# Makes a tensor over the bytes from an offset on.
Maker = Callable[[Bytes, int], Any]

# The width in bits, and the name that NumPy or ml_dtypes has for the type and torch may share.
_TYPES = {
    "BOOL": (8, "bool"),
    **{f"U{bits}": (bits, f"uint{bits}") for bits in (2, 4, 8, 16, 32, 64)},
    **{f"I{bits}": (bits, f"int{bits}") for bits in (2, 4, 8, 16, 32, 64)},
    **{f"F{bits}": (bits, f"float{bits}") for bits in (16, 32, 64)},
    **{f"C{bits}": (bits, f"complex{bits}") for bits in (64, 128)},
    "BF16": (16, "bfloat16"),
    "F8_E4M3": (8, "float8_e4m3fn"),
    "F8_E5M2": (8, "float8_e5m2"),
    "F8_E4M3FNUZ": (8, "float8_e4m3fnuz"),
    "F8_E5M2FNUZ": (8, "float8_e5m2fnuz"),
    "F8_E8M0": (8, "float8_e8m0fnu"),
    "F6_E2M3": (6, "float6_e2m3fn"),
    "F6_E3M2": (6, "float6_e3m2fn"),
    "F4": (4, "float4_e2m1fn"),
}


class Tensors(dict[str, T]):
    """Tensors by name, in a dict that also says how they came.

    Attributes:
        route: "stream", or "shared" for the memory of a server on this host.
        fallback_reason: Why shared memory was not used, if it was tried.
        transport: What carried the bytes: "http", "grpc", "mixed" for some by each, or "shared".
        transport_reason: Why some came over gRPC in place of the faster HTTP, if that was tried.
        fingerprint: The version of the model and view that was read.
    """

    route: Route = "stream"
    fallback_reason: str | None = None
    transport: Transport = "grpc"
    transport_reason: str | None = None
    fingerprint: str = ""

    def __reduce__(self) -> tuple[Any, ...]:
        # So that what torch.save writes loads without this package.
        return OrderedDict, (), None, None, iter(self.items())


def api_dtype(dtype: object) -> str:
    """The API's name for a type given by that name, or as NumPy or torch have it."""
    text = str(getattr(dtype, "__name__", dtype)).removeprefix("torch.")
    for name, (_, numpy_name) in _TYPES.items():
        if text.upper() == name or text.rstrip("_") == numpy_name:
            return f"DATA_TYPE_{name}"
    raise ValueError(f"{dtype!r} is not one of {', '.join(name.lower() for name in _TYPES)}")


def _unpack(packed: Bytes, bits: int, count: int) -> Bytes:
    """One byte for each element, from elements packed from the low end of each byte."""
    group_bits = math.lcm(bits, 8)
    groups = np.pad(packed, (0, -len(packed) % (group_bits // 8))).reshape(-1, group_bits // 8)
    elements = np.empty((len(groups), group_bits // bits), np.uint8)
    for column, start in enumerate(range(0, group_bits, bits)):
        byte, shift = divmod(start, 8)
        value = groups[:, byte] >> shift
        if shift + bits > 8:
            value |= groups[:, byte + 1] << (8 - shift)
        elements[:, column] = value & ((1 << bits) - 1)
    return elements.reshape(-1)[:count]


def _torch_form(bits: int, name: str, shape: tuple[int, ...]) -> Form | None:
    if name == "float4_e2m1fn" and shape and shape[-1] % 2 == 0:
        # torch keeps these in pairs, as the safetensors library also gives them.
        bits, name, shape = 8, "float4_e2m1fn_x2", (*shape[:-1], shape[-1] // 2)
    dtype = getattr(importlib.import_module("torch"), name, None)
    return None if bits < 8 or dtype is None else (shape, dtype)


def form_of(info: tensor_pb2.TensorInfo, framework: Framework) -> Form:
    """The shape and type that the tensor has in the framework. Raises if it has none."""
    dtype, shape = dtype_name(info.dtype), tuple(info.shape[:])
    if dtype in _TYPES:
        bits, name = _TYPES[dtype]
        if min(shape, default=0) < 0 or (math.prod(shape) * bits + 7) // 8 != info.size_bytes:
            raise bad_answer(f"the size of tensor {info.name!r} does not suit its shape")
        if framework == "numpy":
            return shape, np.dtype(getattr(ml_dtypes, name, name))
        if form := _torch_form(bits, name, shape):
            return form
    raise LoadstoneError(
        f"tensor {info.name!r} is {dtype} {list(shape)}, which {framework} cannot hold; "
        "cast it with any_kind=True, or exclude it",
        "FAILED_PRECONDITION",
        "TENSOR_UNSUPPORTED",
    )


def _numpy_maker(info: tensor_pb2.TensorInfo) -> Maker:
    shape, dtype = form_of(info, "numpy")
    bits, _ = _TYPES[dtype_name(info.dtype)]
    if bits >= 8:
        make: Callable[..., Any] = np.ndarray
        return partial(make, shape, dtype)
    count, size = math.prod(shape), info.size_bytes
    return lambda memory, offset: (
        _unpack(memory[offset : offset + size], bits, count).view(dtype).reshape(shape)
    )


def _torch_maker(info: tensor_pb2.TensorInfo) -> Maker:
    torch = importlib.import_module("torch")
    shape, dtype = form_of(info, "torch")
    count = math.prod(shape)
    if count == 0:
        return lambda memory, offset: torch.empty(shape, dtype=dtype, device="cpu")
    return lambda memory, offset: torch.frombuffer(
        memory, dtype=dtype, count=count, offset=offset
    ).view(shape)


class Makers:
    """Finds how to make each tensor, so that any refusal comes before its bytes are fetched."""

    def __init__(self, framework: Framework) -> None:
        if framework not in ("numpy", "torch"):
            raise ValueError(f"framework is {framework!r}; it must be 'numpy' or 'torch'")
        self._make = _numpy_maker if framework == "numpy" else _torch_maker
        self._known: dict[tuple[int, ...], Maker] = {}

    def find(self, info: tensor_pb2.TensorInfo) -> Maker:
        key = (info.dtype, info.size_bytes, *info.shape[:])
        if key not in self._known:
            self._known[key] = self._make(info)
        return self._known[key]
