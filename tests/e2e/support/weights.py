"""Seeded models for the tests of where models are kept."""

import json

import numpy as np
import onnx
import safetensors.numpy


def make_weights(seed=0, count=4, kib=64):
    """`count` tensors of `kib` KiB each."""
    random = np.random.default_rng(seed)
    return {f"w{i}": random.integers(0, 2**32, (kib, 256), np.uint32) for i in range(count)}


def as_file(weights):
    return safetensors.numpy.save(weights)


def as_shards(weights):
    """The files of a checkpoint with a shard for each tensor, by name."""
    shard_of = {name: f"part {name}+é.safetensors" for name in weights}
    files = {shard: as_file({name: weights[name]}) for name, shard in shard_of.items()}
    return {**files, "model.safetensors.index.json": json.dumps({"weight_map": shard_of}).encode()}


def as_onnx(weights):
    """The files of a graph that keeps the weights as external data, by name."""
    data, tensors = b"", []
    for name, array in weights.items():
        tensors.append(onnx.numpy_helper.from_array(array, name))
        onnx.external_data_helper.set_external_data(tensors[-1], "w.data", len(data), array.nbytes)
        tensors[-1].ClearField("raw_data")
        data += array.tobytes()
    output = onnx.helper.make_tensor_value_info("y", onnx.TensorProto.UINT32, [None, 256])
    node = onnx.helper.make_node("Concat", list(weights), ["y"], axis=0)
    model = onnx.helper.make_model(onnx.helper.make_graph([node], "g", [], [output], tensors))
    return {"model.onnx": model.SerializeToString(), "w.data": data}


def assert_same(tensors, weights):
    """`tensors` are arrays, or as the harness reads them."""
    assert tensors.keys() == weights.keys()
    for name, wanted in weights.items():
        actual = getattr(tensors[name], "array", tensors[name])
        assert (actual.dtype, actual.shape) == (wanted.dtype, wanted.shape), name
        assert actual.tobytes() == wanted.tobytes(), name


def data_of(responses):
    """The bytes of a ReadTensors stream."""
    return b"".join(chunk.data for response in responses for chunk in response.chunks)


def bytes_of(weights):
    return b"".join(array.tobytes() for array in weights.values())
