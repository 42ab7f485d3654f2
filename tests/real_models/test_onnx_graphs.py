"""Real models have a rank on every value, and the same outputs after export.

python tests/real_models/make_onnx_models.py FOLDER
LOADSTONE_ONNX_MODELS=FOLDER pytest tests/real_models/test_onnx_graphs.py
"""

import os
from pathlib import Path

import numpy as np
import pytest
from onnx_graphs import GraphService, open_session, run, tensor_type

TORCH_MODELS = ("resnet18", "mobilenet_v2", "transformer", "decoder", "unet", "lstm")
NAMES = ["minilm", *(f"{name}.{way}" for name in TORCH_MODELS for way in ("torchscript", "dynamo"))]
# Below the vocabulary of every model.
TOKENS = 128


def make_feeds(path, extents):
    """Symbolic axis i has the extent `extents[i]`."""
    generator = np.random.default_rng(0)
    feeds = {}
    for input in open_session(path).get_inputs():
        shape = [n if isinstance(n, int) else extents[i] for i, n in enumerate(input.shape)]
        if input.type == "tensor(float)":
            feeds[input.name] = generator.standard_normal(shape, np.float32)
        else:
            feeds[input.name] = generator.integers(
                TOKENS if "input" in input.name else 2, size=shape
            )
    return feeds


@pytest.mark.parametrize("name", NAMES)
def test_model(start_server, tmp_path, name):
    folder = Path(os.environ["LOADSTONE_ONNX_MODELS"])
    original, exported = folder / f"{name}.onnx", tmp_path / "exported.onnx"
    server = start_server(root=folder)
    graph = GraphService(server, folder).graph(original.name)
    assert not graph.unknown_operators
    values = [output for node in graph.nodes for output in node.outputs if output.name]
    assert values
    assert [value.name for value in values if tensor_type(value.type)[1] is None] == []

    server.cli("export", original.name, "-o", exported)
    for extents in ([1, 5], [3, 11]):
        feeds = make_feeds(original, extents)
        for got, wanted in zip(run(exported, feeds), run(original, feeds), strict=True):
            tolerance = 1e-5 * np.abs(wanted).max()
            np.testing.assert_allclose(got, wanted, rtol=0, atol=tolerance, strict=True)
