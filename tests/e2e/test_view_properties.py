"""Random chains of steps over random strided tensors give NumPy's bytes, in any range.

LOADSTONE_TEST_SEED chooses other cases.
"""

import random

import numpy as np
from sampling import SEED
from strided_checkpoint import Window, save_windows
from view_chains import STORED_TYPES, Chain, convert


def random_window(rng):
    """A tensor with axes in any order, gaps, and sometimes repeats or no elements."""
    if rng.random() < 0.15:  # Larger than the kernels' tiles.
        shape = (rng.randint(60, 300), rng.randint(60, 300))
    else:
        extents = rng.choices([0, 1, 2, 3, 4, 6, 7, 12], [1, *[6] * 7], k=rng.randint(0, 4))
        shape = tuple(extents)
    strides, span = [0] * len(shape), 1
    for axis in rng.sample(range(len(shape)), len(shape)):
        strides[axis] = span * rng.choice([0, 1, 1, 1, 1, 1, 2]) + rng.choice([0, 0, 0, 1])
        span += strides[axis] * max(shape[axis] - 1, 0)
    offset = rng.choice([0, rng.randint(1, 9)])
    values = np.random.default_rng(rng.getrandbits(32)).uniform(-100, 100, offset + span)
    dtype = rng.choice(STORED_TYPES)
    storage = values > 0 if dtype == "BOOL" else convert(values, dtype)
    return Window(storage, shape, tuple(strides), offset)


def check_case(server, root, seed):
    rng = random.Random(seed)
    windows = {f"t{i}": random_window(rng) for i in range(rng.randint(1, 2))}
    model = f"{seed}.pt"
    save_windows(windows, root / model)
    chain = Chain(rng, {name: window.array for name, window in windows.items()})
    for _ in range(rng.randint(1, 12)):
        chain.extend()
    view = {"steps": chain.steps}
    wanted = {name: array.tobytes() for name, array in chain.arrays.items()}

    tensors = server.read(model, view)
    assert tensors.keys() == wanted.keys(), seed
    for name, array in chain.arrays.items():
        got = tensors[name].array
        assert (got.dtype, got.shape) == (array.dtype, array.shape), (seed, name)
        assert tensors[name].data == wanted[name], (seed, name)
    for info in server.manifest(model, view).tensors:
        assert not info.alias_of or wanted[info.alias_of] == wanted[info.name], (seed, info.name)

    for _ in range(3):
        bounds = {n: sorted(rng.choices(range(len(data) + 1), k=2)) for n, data in wanted.items()}
        ranges = [{"name": n, "offset": a, "length": b - a} for n, (a, b) in bounds.items()]
        tensors = server.read(model, view, tensors=ranges)
        for name, (start, stop) in bounds.items():
            assert tensors[name].data == wanted[name][start:stop], (seed, name, start, stop)


def test_random_chains_agree_with_numpy(server, root):
    first = 1000 * SEED
    for seed in range(first, first + 500):
        check_case(server, root, seed)
