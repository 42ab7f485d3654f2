"""Writes PyTorch checkpoints with any strides and offsets, without torch."""

from dataclasses import dataclass

import numpy as np
from handmade_files import Storage, tensor, torch_zip

STORAGE_TYPES = {
    "float16": "Half",
    "bfloat16": "BFloat16",
    "float32": "Float",
    "float64": "Double",
    "int8": "Char",
    "int16": "Short",
    "int32": "Int",
    "int64": "Long",
    "bool": "Bool",
}


@dataclass
class Window:
    """A tensor as torch keeps it. Strides and offset count elements of the flat storage."""

    storage: np.ndarray
    shape: tuple[int, ...]
    strides: tuple[int, ...]
    offset: int = 0

    @classmethod
    def of(cls, array):
        strides = tuple(int(np.prod(array.shape[axis + 1 :])) for axis in range(array.ndim))
        return cls(array.ravel(), array.shape, strides)

    @property
    def array(self):
        positions = np.full(self.shape, self.offset)
        for index, stride in zip(np.indices(self.shape), self.strides, strict=True):
            positions += index * stride
        return np.asarray(self.storage[positions])


def save_windows(windows, path):
    """Saves a dict of Window as torch.save would a dict of tensors."""
    tensors, storages = {}, {}
    for name, window in windows.items():
        key = str(len(storages))
        storage = Storage(key, window.storage.size, STORAGE_TYPES[window.storage.dtype.name])
        tensors[name] = tensor(window.shape, window.strides, window.offset, storage)
        storages[key] = window.storage.tobytes()
    path.write_bytes(torch_zip(tensors, storages))
