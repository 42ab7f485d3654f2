"""Small models for the tests of the CLI and of the Python client."""

import argparse
import pickle
import zipfile

import ml_dtypes
import numpy as np
import onnx
from harness import NUMPY_TYPES, PROJECT
from onnx import helper, numpy_helper
from safetensors.numpy import save_file

TINY_ONNX = PROJECT / "examples" / "models" / "tiny.onnx"
NET = {
    "module.fc.0.weight": np.arange(12, dtype=np.float32).reshape(3, 4) / 8,
    "module.fc.0.bias": np.array([0.1, -1e-8, 1e20], np.float32),
    "module.fc.2.weight": np.arange(6, dtype=np.float16).reshape(2, 3),
    "steps": np.array(7, np.int64),
}
CONFIG = {
    "epoch": 2**63 - 1,
    "seed": 2**70,
    "rate": 1e-8,
    "one": 1.0,
    "note": 'a "b"\n\x1b[2J é',
    "layers": [1, [], {"deep": None}, True],
}


def save_net(root):
    save_file(NET, root / "net.safetensors", {"format": "pt"})
    return "net.safetensors"


def save_config(root):
    """CONFIG, and a Namespace under "args"."""
    with zipfile.ZipFile(root / "config.pt", "w") as archive:
        content = {**CONFIG, "args": argparse.Namespace(width=8)}
        archive.writestr("config/data.pkl", pickle.dumps(content, 2))
        archive.writestr("config/version", "3\n")
    return "config.pt"


def save_initializers(path, arrays):
    """onnx packs the types under 8 bits."""
    tensors = [numpy_helper.from_array(array, name) for name, array in arrays.items()]
    onnx.save(helper.make_model(helper.make_graph([], "weights", [], [], tensors)), path)
    return path.name


def every_type():
    """Five elements of each type that ONNX has, by the API's name for it."""
    packed = {"F4": ml_dtypes.float4_e2m1fn}
    packed |= {f"U{bits}": getattr(ml_dtypes, f"uint{bits}") for bits in (2, 4)}
    packed |= {f"I{bits}": getattr(ml_dtypes, f"int{bits}") for bits in (2, 4)}
    samples = {
        "B": [0, 1, 1, 0, 1],
        "U": [0, 1, 2, 3, 1],
        "I": [-2, -1, 0, 1, -2],
        "F": [0.5, 1, 2, 4, 0.5],
        "C": [1 + 2j, -0.5j, 3, 4 - 1j, 0],
    }
    return {
        name: np.array(samples[name.replace("BF", "F")[0]]).astype(dtype)
        for name, dtype in (NUMPY_TYPES | packed).items()
    }


def save_custom_operator(root, attribute_bytes=1):
    """A graph with one node that no code can be generated for."""
    node = helper.make_node("Odd", ["x"], ["y"], "odd", domain="my", blob="b" * attribute_bytes)
    x, y = (helper.make_tensor_value_info(name, onnx.TensorProto.FLOAT, [2]) for name in "xy")
    opsets = [helper.make_opsetid("", 17), helper.make_opsetid("my", 1)]
    graph = helper.make_graph([node], "custom", [x], [y])
    onnx.save(helper.make_model(graph, opset_imports=opsets), root / "custom.onnx")
    return "custom.onnx"
