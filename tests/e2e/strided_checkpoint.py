"""Writes PyTorch checkpoints with any strides and offsets, without torch."""

import pickle
import zipfile
from dataclasses import dataclass

import numpy as np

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


def _values(*values):
    """Opcodes that push each value: its own pickle, without the protocol mark and STOP."""
    return b"".join(pickle.dumps(value, protocol=2)[2:-1] for value in values)


def _call(function, arguments):
    return pickle.GLOBAL + function + pickle.MARK + arguments + pickle.TUPLE + pickle.REDUCE


def _tensor(window, key):
    storage_type = f"torch\n{STORAGE_TYPES[window.storage.dtype.name]}Storage\n".encode()
    storage = pickle.MARK + _values("storage") + pickle.GLOBAL + storage_type
    storage += _values(key, "cpu", window.storage.size) + pickle.TUPLE + pickle.BINPERSID
    layout = _values(window.offset, window.shape, window.strides, False)
    hooks = _call(b"collections\nOrderedDict\n", b"")
    return _call(b"torch._utils\n_rebuild_tensor_v2\n", storage + layout + hooks)


def save_windows(windows, path):
    """Saves a dict of Window as torch.save would a dict of tensors."""
    program = pickle.PROTO + b"\x02" + pickle.EMPTY_DICT
    with zipfile.ZipFile(path, "w") as archive:
        for key, (name, window) in enumerate(windows.items()):
            program += _values(name) + _tensor(window, str(key)) + pickle.SETITEM
            archive.writestr(f"archive/data/{key}", window.storage.tobytes())
        archive.writestr("archive/data.pkl", program + pickle.STOP)
        archive.writestr("archive/version", "3\n")
