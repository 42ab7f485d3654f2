"""From a timm ViT and the same weights in transformers' layout, `diff` writes the conversion.

Needs torch, timm, transformers, the Hugging Face hub and 2 GB of disk:

    pytest -s tests/real_models/test_vit_diff.py
"""

import json
import shutil

import timm
import torch
from huggingface_hub import hf_hub_download
from safetensors.torch import load_file, save_file
from transformers import ViTForImageClassification

REPOSITORY = "google/vit-base-patch16-224"
LAYER_NAMES = {
    "norm1": "layernorm_before",
    "attn.proj": "attention.output.dense",
    "norm2": "layernorm_after",
    "mlp.fc1": "intermediate.dense",
    "mlp.fc2": "output.dense",
}


def in_timm_layout(weights):
    state = {
        "cls_token": weights["vit.embeddings.cls_token"],
        "pos_embed": weights["vit.embeddings.position_embeddings"],
    }
    for kind in ("weight", "bias"):
        patches = weights[f"vit.embeddings.patch_embeddings.projection.{kind}"]
        state[f"patch_embed.proj.{kind}"] = patches
        state[f"norm.{kind}"] = weights[f"vit.layernorm.{kind}"]
        state[f"head.{kind}"] = weights[f"classifier.{kind}"]
        for i in range(12):
            layer = f"vit.encoder.layer.{i}"
            for ours, theirs in LAYER_NAMES.items():
                state[f"blocks.{i}.{ours}.{kind}"] = weights[f"{layer}.{theirs}.{kind}"]
            parts = (f"{layer}.attention.attention.{p}.{kind}" for p in ("query", "key", "value"))
            state[f"blocks.{i}.attn.qkv.{kind}"] = torch.cat([weights[name] for name in parts])
    return state


@torch.no_grad()
def test_diff_writes_the_view_from_timm_to_transformers(server, root, tmp_path):
    shutil.copy(hf_hub_download(REPOSITORY, "model.safetensors"), root / "hf.safetensors")
    wanted = load_file(root / "hf.safetensors")
    model = timm.create_model("vit_base_patch16_224").eval()
    model.load_state_dict(in_timm_layout(wanted))
    torch.save(model.state_dict(), root / "timm.pth")

    view, output = tmp_path / "view.json", tmp_path / "model.safetensors"
    done = server.cli("diff", "timm.pth", "hf.safetensors", "--write-view", view, check=False)
    print(*done.stdout.splitlines()[-2:], view.read_text(), sep="\n")
    assert done.returncode == 1 and "warning" not in done.stderr
    assert len(json.loads(view.read_text())["steps"]) == 20
    server.cli("export", "timm.pth", "--view", view, "-o", output)
    made = load_file(output)
    assert made.keys() == wanted.keys()
    for name, tensor in wanted.items():
        assert made[name].shape == tensor.shape
        assert made[name].numpy().tobytes() == tensor.numpy().tobytes()

    # Another checkpoint, converted by the same view, gives timm's logits in transformers.
    torch.manual_seed(0)
    for parameter in model.parameters():
        parameter += 0.1 * parameter.std() * torch.randn_like(parameter)
    save_file(model.state_dict(), root / "other.safetensors")
    server.cli("export", "other.safetensors", "--view", view, "-o", output)
    shutil.copy(hf_hub_download(REPOSITORY, "config.json"), tmp_path)
    other = ViTForImageClassification.from_pretrained(tmp_path, layer_norm_eps=1e-6)
    image = torch.randn(1, 3, 224, 224)
    torch.testing.assert_close(other(image).logits, model(image), atol=1e-3, rtol=0)
