"""Random chains of view steps, with NumPy's results of them."""

import math
import re

import numpy as np
from harness import NUMPY_TYPES

STORED_TYPES = ["F16", "BF16", "F32", "F32", "F64", "I8", "I16", "I32", "I64", "BOOL"]
CAST_TYPES = [*STORED_TYPES, "F8_E4M3", "F8_E5M2"]
MAX_ELEMENTS = 300_000


def convert(array, dtype):
    # Every value here is a float32 within (-128, 128), so this rounds once and cannot overflow.
    return array.astype(np.float32).astype(NUMPY_TYPES[dtype])


def divisors(number):
    return [d for d in range(1, max(number, 1) + 1) if number % d == 0]


class Chain:
    """Steps, and NumPy's result of them. Each step method acts on the tensor that it is given."""

    def __init__(self, rng, arrays):
        self.rng, self.arrays, self.steps = rng, arrays, []

    def extend(self):
        name = self.rng.choice(sorted(self.arrays))
        array = self.arrays[name]
        choices = [self.cast, self.reshape, self.permute, self.copy, self.adapt]
        if array.ndim:
            choices += [self.slice, self.shard, self.split]
        if array.size < MAX_ELEMENTS:
            choices += [self.concat]
        self.rng.choice(choices)(name, array)

    def add(self, kind, name, result, **fields):
        self.steps.append({kind: {"pattern": f"^{re.escape(name)}$", **fields}})
        self.arrays[name] = result

    def axis(self, rank):
        return self.rng.randrange(-rank, rank)

    def cast(self, name, array):
        dtype = self.rng.choice(CAST_TYPES)
        self.add("cast", name, convert(array, dtype), dtype=f"DATA_TYPE_{dtype}", any_kind=True)

    def permute(self, name, array):
        axes = self.rng.sample(range(array.ndim), array.ndim)
        if array.ndim >= 2 and self.rng.random() < 0.3:
            self.add("permute", name, array.swapaxes(-1, -2))
        elif axes:
            self.add("permute", name, array.transpose(axes), axes=axes)

    def reshape(self, name, array):
        start, stop = sorted(self.rng.choices(range(array.ndim + 1), k=2))
        if self.rng.random() < 0.5:
            start, stop = 0, array.ndim
        rest, extents = math.prod(array.shape[start:stop]), []
        for _ in range(self.rng.randint(0, 2)):
            extents.append(self.rng.choice(divisors(rest)))
            rest //= extents[-1]
        result = array.reshape(*array.shape[:start], *extents, rest, *array.shape[stop:])
        shape = [*extents, self.rng.choice([rest, -1])]
        self.add("reshape", name, result, shape=shape, start_axis=start, stop_axis=stop)

    def slice(self, name, array):
        axis = self.axis(array.ndim)
        extent = array.shape[axis]
        start = self.rng.randint(0, extent // 2)
        stop = self.rng.randint(min(start + 1, extent), extent)
        result = array.take(np.arange(start, stop), axis)
        if stop < extent and self.rng.random() < 0.5:
            start, stop = start - extent, stop - extent
        self.add("slice", name, result, axis=axis, start=start, stop=stop)

    def shard(self, name, array):
        axis = self.axis(array.ndim)
        parts = self.rng.choice(divisors(array.shape[axis])[:4])
        unit = self.rng.choice([0, array.shape[axis] // parts])
        sharers = self.rng.randint(1, 3) if unit else 1
        index = self.rng.randrange(parts * sharers)
        result = np.split(array, parts, axis)[index // sharers]
        self.add("shard", name, result, axis=axis, index=index, count=parts * sharers, unit=unit)

    def split(self, name, array):
        axis = self.axis(array.ndim)
        cuts = sorted(self.rng.choices(range(array.shape[axis] + 1), k=self.rng.randint(1, 2)))
        parts = np.split(array, cuts, axis)
        names = [name, *(f"s{len(self.steps)}_{i}" for i in range(len(cuts)))]
        self.arrays.update(zip(names, parts, strict=True))
        sizes = [part.shape[axis] for part in parts]
        self.add("split", name, parts[0], replacements=names, axis=axis, sizes=sizes)

    def copy(self, name, array):
        new_name = f"c{len(self.steps)}.weight"
        self.arrays[new_name] = array
        self.add("copy", name, array, replacement=new_name)
        return new_name

    def adapt(self, name, array):
        if array.ndim == 2:
            weight = self.copy(name, array)
            linear = {
                "pattern": f"^{weight.removesuffix('.weight')}$",
                "kind": "MODULE_KIND_LINEAR",
            }
            conventions = {"stored_as": "CONVENTION_PYTORCH", "wanted_as": "CONVENTION_BURN"}
            self.steps.append({"adapt": {**conventions, "modules": [linear]}})
            self.arrays[weight] = array.T

    def concat(self, name, array):
        stack = array.ndim == 0 or self.rng.random() < 0.3
        axis = self.axis(array.ndim + stack)
        # A shuffled copy, so that there is always something else to join.
        twin = self.copy(name, array)
        if array.size:
            rows = self.rng.choice(divisors(array.size))
            self.add("reshape", twin, array.reshape(rows, -1), shape=[rows, -1])
            self.add("permute", twin, self.arrays[twin].T)
            self.add("reshape", twin, self.arrays[twin].reshape(array.shape), shape=array.shape)
        if not stack and self.rng.random() < 0.5:
            self.slice(twin, self.arrays[twin])

        def outline(other):
            shape = list(other.shape)
            if not stack and other.ndim == array.ndim:
                shape[axis] = None
            return other.dtype, shape

        names = [n for n, other in self.arrays.items() if outline(other) == outline(array)]
        self.rng.shuffle(names)
        join = np.stack if stack else np.concatenate
        self.arrays[name] = join([self.arrays.pop(n) for n in names], axis)
        patterns = [f"^{re.escape(n)}$" for n in names]
        self.steps.append(
            {"concat": {"patterns": patterns, "replacement": name, "axis": axis, "stack": stack}}
        )
