"""A real ResNet-18, exported through the ready view, gives PyTorch's logits in Burn.

Needs tests/requirements.txt, torch, torchvision, the Hugging Face hub and cargo:

    pytest -s tests/real_models/test_resnet_in_burn.py
"""

import shutil
import subprocess
from pathlib import Path

import torch
import torchvision
from harness import PROJECT
from huggingface_hub import hf_hub_download
from safetensors.torch import load_file


def test_resnet_in_burn(server, root, tmp_path):
    model = torchvision.models.resnet18().eval()
    model.load_state_dict(load_file(hf_hub_download("timm/resnet18.a1_in1k", "model.safetensors")))
    # Channels last, so that the convolutions are stored with unusual strides.
    torch.save(model.to(memory_format=torch.channels_last).state_dict(), root / "resnet18.pth")
    image = torch.randn(1, 3, 224, 224, generator=torch.Generator().manual_seed(0))
    image.numpy().tofile(tmp_path / "image.raw")

    view = PROJECT / "examples" / "views" / "resnet_to_burn.json"
    server.cli("export", "resnet18.pth", "--view", view, "-o", tmp_path / "resnet18.bpk")
    crate = shutil.copytree(Path(__file__).with_name("burn_resnet"), tmp_path / "crate")
    command = ["cargo", "run", "--quiet", "--", tmp_path / "resnet18.bpk", tmp_path / "image.raw"]
    output = subprocess.check_output(command, cwd=crate, text=True)

    logits = torch.tensor([float(line) for line in output.split()])
    with torch.no_grad():
        wanted = model(image)[0]
    print(f"largest difference in 1,000 logits: {(logits - wanted).abs().max():.1e}")
    torch.testing.assert_close(logits, wanted, rtol=0, atol=1e-4)
