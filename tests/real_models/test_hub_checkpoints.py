"""Real models stream bit for bit as the Python libraries read them.

Needs torch, the Hugging Face hub and 3 GB of disk:

    pytest tests/real_models/test_hub_checkpoints.py
"""

import hashlib
import shutil
from pathlib import Path

import pytest
import torch
from harness import dtype_name
from huggingface_hub import hf_hub_download
from safetensors.torch import load_file

DTYPES = {torch.float32: "F32", torch.int64: "I64"}


def described(tensors):
    return {
        name: (DTYPES[t.dtype], list(t.shape), hashlib.sha256(t.numpy().tobytes()).hexdigest())
        for name, t in tensors.items()
    }


def streamed(server, model):
    found = {}
    for response in server.call("ReadTensors", model=str(model), timeout=500):
        for chunk in response.chunks:
            if chunk.HasField("info"):
                info = chunk.info
                found[chunk.name] = (dtype_name(info.dtype), list(info.shape), hashlib.sha256())
            found[chunk.name][2].update(chunk.data)
    return {name: (dtype, shape, sha.hexdigest()) for name, (dtype, shape, sha) in found.items()}


@pytest.mark.parametrize("repository", ["timm/resnet18.a1_in1k", "openai-community/gpt2"])
def test_hub_checkpoint(start_server, root, repository):
    file = Path(hf_hub_download(repository, "model.safetensors"))
    cache = file.parents[3]
    weights = load_file(file)
    expected = described(weights)
    server = start_server("--root", cache, root=root)

    assert file.is_symlink()
    assert streamed(server, file.relative_to(cache)) == expected
    assert streamed(server, file.parent.relative_to(cache)) == expected
    assert streamed(server, server.upload(file.read_bytes())) == expected

    for name, zipped in (("zip.pt", True), ("legacy.pt", False)):
        torch.save(weights, root / name, _use_new_zipfile_serialization=zipped)
        assert described(torch.load(root / name)) == expected
        assert streamed(server, name) == expected
        assert streamed(server, server.upload((root / name).read_bytes())) == expected
        (root / name).unlink()
    shutil.rmtree(server.store)
