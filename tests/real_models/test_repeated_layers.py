"""With the passes for readable code, a transformer's layers are alike and its outputs the same.

python tests/real_models/make_onnx_models.py FOLDER
LOADSTONE_ONNX_MODELS=FOLDER pytest tests/real_models/test_repeated_layers.py
"""

import itertools
import os
from pathlib import Path

import numpy as np
import onnx
import pytest
from onnx_graphs import SIMPLIFIED, GraphService, kinds, open_session

DECODERS = ("llama_small", "llama_small_f16", "llama_30", "smollm2", "smollm2_f16")
ENCODERS = ("whisper_small", "whisper_tiny")
WAYS = ("torchscript", "dynamo")
NAMES = ["minilm", *(f"{name}.{way}" for name in (*DECODERS, *ENCODERS) for way in WAYS)]
DTYPES = {"tensor(float)": np.float32, "tensor(float16)": np.float16}


def make_feeds(session, batch, sequence, past):
    generator = np.random.default_rng(0)
    extents = {"batch": batch, "batch_size": batch, "past": past, "total": past + sequence}
    feeds = {}
    for input in session.get_inputs():
        shape = [n if isinstance(n, int) else extents.get(n, sequence) for n in input.shape]
        if input.type in DTYPES:
            feeds[input.name] = generator.standard_normal(shape).astype(DTYPES[input.type])
        else:
            binary = input.name in ("attention_mask", "token_type_ids")
            feeds[input.name] = generator.integers(2 if binary else 100, size=shape)
    feeds.get("attention_mask", np.zeros((1, 1)))[:, 0] = 1
    return feeds


@pytest.mark.parametrize("name", NAMES)
def test_model(start_server, name):
    folder = Path(os.environ["LOADSTONE_ONNX_MODELS"])
    graphs = GraphService(start_server(root=folder), folder)
    operators = kinds(graphs.graph(f"{name}.onnx", **SIMPLIFIED))
    assert not {"ReduceMean", "Erf", "Sigmoid"} & set(operators)
    # Each layer has one Softmax.
    marks = [index for index, kind in enumerate(operators) if kind == "Softmax"]
    assert len({tuple(operators[a:b]) for a, b in itertools.pairwise(marks)}) == 1

    exported = graphs.export(f"{name}.onnx", **SIMPLIFIED)
    onnx.checker.check_model(exported, full_check=True)
    original, simplified = open_session(folder / f"{name}.onnx"), open_session(exported)
    for sizes in ((1, 1, 0), (2, 5, 0), (1, 1, 7), (3, 4, 2)):
        feeds = make_feeds(original, *sizes)
        for got, wanted in zip(simplified.run(None, feeds), original.run(None, feeds), strict=True):
            tolerance = (1e-2 if wanted.dtype == np.float16 else 1e-5) * np.abs(wanted).max()
            np.testing.assert_allclose(got, wanted, rtol=0, atol=tolerance, strict=True)
