"""Writes cast_oracle/ for cast_test.cc. Needs torch, and ml_dtypes for types that torch lacks.

The inputs are every pattern of a type of up to 16 bits, and TYPE.bin for wider ones. Each line of
digests.txt gives two types, the digest of the results, and the runs [start, stop) of the inputs
that have a result. NaN is hashed as all ones, since torch's own payloads vary.
"""

import hashlib
from pathlib import Path

import ml_dtypes
import numpy as np
import torch

FOLDER = Path(__file__).with_name("cast_oracle")
TORCH_TYPES = {
    "BOOL": torch.bool,
    **{f"U{bits}": getattr(torch, f"uint{bits}") for bits in (8, 16, 32, 64)},
    **{f"I{bits}": getattr(torch, f"int{bits}") for bits in (8, 16, 32, 64)},
    **{f"F{bits}": getattr(torch, f"float{bits}") for bits in (16, 32, 64)},
    "BF16": torch.bfloat16,
    "F8_E4M3": torch.float8_e4m3fn,
    "F8_E5M2": torch.float8_e5m2,
    "F8_E4M3FNUZ": torch.float8_e4m3fnuz,
    "F8_E5M2FNUZ": torch.float8_e5m2fnuz,
    "F8_E8M0": torch.float8_e8m0fnu,
}
PACKED_TYPES = {
    "F4": ml_dtypes.float4_e2m1fn,
    "F6_E2M3": ml_dtypes.float6_e2m3fn,
    "F6_E3M2": ml_dtypes.float6_e3m2fn,
    "U4": ml_dtypes.uint4,
    "I4": ml_dtypes.int4,
    "U2": ml_dtypes.uint2,
    "I2": ml_dtypes.int2,
}
ONE_NAN = ("F8_E4M3FNUZ", "F8_E5M2FNUZ", "F8_E8M0")


def is_integer(name):
    return name[0] in "UI"


def hard_floats(dtype, rng):
    """Ties of each narrower float and the bounds of each integer, with their neighbours."""
    values = [0, np.inf, np.nan, 1e300, 1e-300, 65520, 2.0**-25, 2.0**-134, 2.0**-150]
    values += [2.0**128 - 2.0**103, 2.0**128 - 2.0**119, 464, 61440, 248, 1.5 * 2.0**127]
    values += [2.0**-127, 1.5 * 2.0**-127]
    for bits in (0, 1, 2, 3, 4, 7, 8, 15, 16, 31, 32, 63, 64):
        values += [2.0**bits - 1, 2.0**bits, 2.0**bits + 1]
    for mantissa_bits in (0, 1, 2, 3, 7, 10, 23):
        odd = 2 * rng.integers(0, 2 ** (mantissa_bits + 1), 40) + 1
        values += list(np.ldexp(odd.astype("f8"), rng.integers(-26, 16, 40) - mantissa_bits))
    with np.errstate(over="ignore"):
        centres = np.array(values + [-value for value in values]).astype(dtype)
    words = centres.view(f"u{centres.itemsize}")
    return np.unique(np.concatenate([words - 1, words, words + 1]))


def hard_integers(bits):
    values = [
        sign * (2**top + (2 ** (top - gap) if 0 < gap <= top else 0) + nudge) % 2**bits
        for top in range(bits)
        for gap in (0, 8, 24, 53)
        for nudge in (-1, 0, 1)
        for sign in (1, -1)
    ]
    return np.unique(np.array(values, f"u{bits // 8}"))


def inputs(name):
    if name in PACKED_TYPES:
        values = np.arange(2 ** int(name[1]), dtype="u1").view(PACKED_TYPES[name])
        return torch.from_numpy(values.astype("i8" if is_integer(name) else "f4"))
    width = TORCH_TYPES[name].itemsize
    if width <= 2:
        patterns = np.arange(256**width).astype(f"u{width}")
    else:
        rng = np.random.default_rng(0)
        patterns = hard_integers(8 * width) if is_integer(name) else hard_floats(f"f{width}", rng)
        (FOLDER / f"{name}.bin").write_bytes(patterns.tobytes())
    tensor = torch.from_numpy(patterns)
    return tensor != 0 if name == "BOOL" else tensor.view(TORCH_TYPES[name])


def has_result(source, target):
    values = (source.double() if source.is_floating_point() else source).tolist()
    if is_integer(target):
        bits = int(target[1:])
        least = -(2 ** (bits - 1)) if target[0] == "I" else 0
        return np.array([least - 1 < value < least + 2**bits for value in values])
    return np.array([value == value or target not in PACKED_TYPES for value in values])


def result_bytes(source, target, kept):
    if target in PACKED_TYPES:
        values = (source.long() if is_integer(target) else source.float()).numpy()[kept]
        return (values.astype(PACKED_TYPES[target]).view("u1") % 2 ** int(target[1])).tobytes()
    result = source.to(TORCH_TYPES[target])
    rows = result.view(torch.uint8).numpy().reshape(len(kept), -1).copy()
    if result.is_floating_point() and target not in ONE_NAN:
        rows[result.double().isnan().numpy()] = 0xFF
    return rows[kept].tobytes()


def main():
    lines = []
    names = [*TORCH_TYPES, *PACKED_TYPES]
    for name in names:
        source = inputs(name)
        for target in (other for other in names if other != name):
            kept = has_result(source, target)
            digest = hashlib.sha256(result_bytes(source, target, kept)).hexdigest()[:16]
            edges = np.flatnonzero(np.diff(kept, prepend=False, append=False))
            lines.append(" ".join([name, target, digest, *map(str, edges)]) + "\n")
    (FOLDER / "digests.txt").write_text("".join(lines))


if __name__ == "__main__":
    main()
