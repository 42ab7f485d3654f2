"""Our Python client, and the libraries that it stands beside.

Importing torch takes seconds, so only the contenders that use it do, before they are timed.
"""

import gc

import loadstone
import numpy as np
import safetensors.numpy
from contender import compete, dispatch, listing_digest, model_digest
from safetensors import safe_open


def compete_at_loading(load, touch=False):
    def run(stopwatch):
        gc.collect()
        with stopwatch.running():
            tensors = load()
            for tensor in tensors.values() if touch else ():
                # An element of every page.
                tensor.numpy().ravel()[::1024].tobytes()
        return model_digest((name, np.asarray(tensor)) for name, tensor in tensors.items())

    compete(run)


def compete_at_listing(list_shapes):
    def run(stopwatch):
        gc.collect()
        with stopwatch.running():
            listing = list_shapes()
        return listing_digest((name, shape) for name, _, shape in listing)

    compete(run)


def stream(address, model):
    client = loadstone.connect(address)
    compete_at_loading(lambda: client.load(model, route="stream"))


def stream_into(address, model):
    client = loadstone.connect(address)
    into = {name: np.ones(info.shape, np.float32) for name, info in client.manifest(model).items()}

    def run(stopwatch):
        for array in into.values():
            array.fill(0)
        with stopwatch.running():
            client.load(model, into=into)
        return model_digest(into.items())

    compete(run)


def safetensors_load(path):
    compete_at_loading(lambda: safetensors.numpy.load_file(path))


def safetensors_map(path):
    import safetensors.torch

    compete_at_loading(lambda: safetensors.torch.load_file(path), touch=True)


def load_shared(address, model):
    import torch  # noqa: F401

    compete_at_loading(
        lambda: loadstone.connect(address).load(model, route="shared", framework="torch"),
        touch=True,
    )


def torch_load(path):
    import torch

    compete_at_loading(lambda: torch.load(path))


def manifest(address, model):
    client = loadstone.connect(address)
    compete_at_listing(
        lambda: [(t.name, t.dtype, t.shape) for t in client.manifest(model).values()]
    )


def safetensors_listing(path):
    def list_shapes():
        with safe_open(path, "numpy") as file:
            slices = ((name, file.get_slice(name)) for name in file.keys())  # noqa: SIM118
            return [(name, part.get_dtype(), part.get_shape()) for name, part in slices]

    compete_at_listing(list_shapes)


def torch_listing(path):
    import torch

    compete_at_listing(
        lambda: [(name, t.dtype, t.shape) for name, t in torch.load(path, mmap=True).items()]
    )


def torch_transpose(path):
    """What .t().contiguous() does once it has its memory."""
    import torch

    torch.set_num_threads(1)

    def run(stopwatch):
        digest = 0
        with safe_open(path, "pt") as file:
            for name in file.keys():  # noqa: SIM118
                matrix = torch.atleast_2d(file.get_tensor(name)).clone()
                transposed = torch.ones(matrix.t().shape)
                with stopwatch.running():
                    transposed.copy_(matrix.t())
                digest += model_digest([(name, transposed.numpy())])
        return digest

    compete(run)


if __name__ == "__main__":
    dispatch(
        stream,
        stream_into,
        safetensors_load,
        safetensors_map,
        load_shared,
        torch_load,
        manifest,
        safetensors_listing,
        torch_listing,
        torch_transpose,
    )
