"""Writes the real ONNX models that the checks outside CI run on.

Needs torch, torchvision, onnxscript and huggingface_hub. Weights are random
but seeded, except MiniLM's, which come from the hub.

    python tests/real_models/make_onnx_models.py FOLDER [NAME...]

Each torch model is written by both exporters, as NAME.torchscript.onnx and
NAME.dynamo.onnx.
"""

import argparse
import shutil
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

import torch
import torchvision
from huggingface_hub import hf_hub_download
from torch import Tensor, nn
from torch.nn import functional

VOCABULARY = 128
WIDTH = 32
HEADS = 4
MAX_POSITIONS = 64


class Encoder(nn.Module):
    def __init__(self) -> None:
        super().__init__()
        self.embedding = nn.Embedding(VOCABULARY, WIDTH)
        layer = nn.TransformerEncoderLayer(WIDTH, HEADS, 2 * WIDTH, batch_first=True)
        self.layers = nn.TransformerEncoder(layer, 2, enable_nested_tensor=False)
        self.head = nn.Linear(WIDTH, 5)

    def forward(self, tokens: Tensor) -> Tensor:
        return self.head(self.layers(self.embedding(tokens)).mean(1))


class DecoderBlock(nn.Module):
    def __init__(self) -> None:
        super().__init__()
        self.attention_norm = nn.LayerNorm(WIDTH)
        self.query_key_value = nn.Linear(WIDTH, 3 * WIDTH)
        self.projection = nn.Linear(WIDTH, WIDTH)
        self.feed_forward = nn.Sequential(
            nn.LayerNorm(WIDTH),
            nn.Linear(WIDTH, 4 * WIDTH),
            nn.GELU(approximate="tanh"),
            nn.Linear(4 * WIDTH, WIDTH),
        )

    def forward(self, x: Tensor, visible: Tensor) -> Tensor:
        batch, length, _ = x.shape
        query, key, value = (
            part.view(batch, length, HEADS, WIDTH // HEADS).transpose(1, 2)
            for part in self.query_key_value(self.attention_norm(x)).split(WIDTH, 2)
        )
        scores = query @ key.transpose(-1, -2) / (WIDTH // HEADS) ** 0.5
        scores = scores.masked_fill(~visible, torch.finfo(scores.dtype).min)
        mixed = (scores.softmax(-1) @ value).transpose(1, 2)
        x = x + self.projection(mixed.reshape(batch, length, -1))
        return x + self.feed_forward(x)


class Decoder(nn.Module):
    """GPT-2 in small: learned positions, a causal mask and a tied head."""

    def __init__(self) -> None:
        super().__init__()
        self.tokens = nn.Embedding(VOCABULARY, WIDTH)
        self.positions = nn.Embedding(MAX_POSITIONS, WIDTH)
        self.blocks = nn.ModuleList(DecoderBlock() for _ in range(2))
        self.norm = nn.LayerNorm(WIDTH)
        self.causal = nn.Buffer(torch.ones(MAX_POSITIONS, MAX_POSITIONS).tril().bool())

    def forward(self, tokens: Tensor) -> Tensor:
        length = tokens.shape[1]
        x = self.tokens(tokens) + self.positions(torch.arange(length))
        for block in self.blocks:
            x = block(x, self.causal[:length, :length])
        return functional.linear(self.norm(x), self.tokens.weight)


def conv_block(inputs: int, outputs: int) -> nn.Module:
    return nn.Sequential(
        nn.Conv2d(inputs, outputs, 3, padding=1), nn.BatchNorm2d(outputs), nn.ReLU()
    )


class UNet(nn.Module):
    """Goes up once by a transposed convolution and once by interpolation."""

    def __init__(self) -> None:
        super().__init__()
        self.down1 = conv_block(3, 8)
        self.down2 = conv_block(8, 16)
        self.bottom = conv_block(16, 32)
        self.widen = nn.ConvTranspose2d(32, 16, 2, stride=2)
        self.up2 = conv_block(32, 8)
        self.up1 = conv_block(16, 8)
        self.head = nn.Conv2d(8, 2, 1)

    def forward(self, image: Tensor) -> Tensor:
        fine = self.down1(image)
        coarse = self.down2(functional.max_pool2d(fine, 2))
        x = self.bottom(functional.max_pool2d(coarse, 2))
        x = self.up2(torch.cat([self.widen(x), coarse], 1))
        x = functional.interpolate(x, scale_factor=2, mode="bilinear")
        return self.head(self.up1(torch.cat([x, fine], 1))).sigmoid()


class Recurrent(nn.Module):
    def __init__(self) -> None:
        super().__init__()
        self.lstm = nn.LSTM(16, WIDTH, 2, batch_first=True, bidirectional=True)
        self.head = nn.Linear(2 * WIDTH, 5)

    def forward(self, features: Tensor) -> Tensor:
        return self.head(self.lstm(features)[0][:, -1])


@dataclass(frozen=True)
class Recipe:
    make: Callable[[], nn.Module]
    example: Tensor
    # The names of the input's leading axes, which may take any extent.
    dynamic_axes: tuple[str, ...]


TOKENS = torch.zeros(2, 7, dtype=torch.int64)
IMAGE = torch.zeros(1, 3, 224, 224)
RECIPES = {
    "resnet18": Recipe(torchvision.models.resnet18, IMAGE, ()),
    "mobilenet_v2": Recipe(torchvision.models.mobilenet_v2, IMAGE, ()),
    "transformer": Recipe(Encoder, TOKENS, ("batch",)),
    "decoder": Recipe(Decoder, TOKENS, ("batch", "sequence")),
    "unet": Recipe(UNet, torch.zeros(2, 3, 32, 32), ("batch",)),
    "lstm": Recipe(Recurrent, torch.zeros(2, 7, 16), ("batch",)),
}
MINILM = "minilm"


def calibrate(model: nn.Module, example: Tensor) -> None:
    """Gives batch norms real statistics.

    Without them a deep untrained network's output hardly depends on its input,
    and comparing outputs would prove little.
    """
    norms = [part for part in model.modules() if isinstance(part, nn.BatchNorm2d)]
    for norm in norms:
        norm.momentum = 1.0
    if norms:
        with torch.no_grad():
            model.train()(torch.randn(2, *example.shape[1:]))


def export(name: str, folder: Path) -> None:
    recipe = RECIPES[name]
    torch.manual_seed(0)
    model = recipe.make()
    calibrate(model, recipe.example)
    model.eval()
    axes = dict(enumerate(recipe.dynamic_axes))
    torch.onnx.export(
        model,
        (recipe.example,),
        folder / f"{name}.torchscript.onnx",
        input_names=["input"],
        output_names=["output"],
        dynamic_axes={"input": axes},
        opset_version=17,
        dynamo=False,
    )
    torch.onnx.export(
        model,
        (recipe.example,),
        folder / f"{name}.dynamo.onnx",
        input_names=["input"],
        output_names=["output"],
        dynamic_shapes=(axes,) if axes else None,
        dynamo=True,
        verbose=False,
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("names", nargs="*", default=[MINILM, *RECIPES])
    arguments = parser.parse_args()
    arguments.folder.mkdir(parents=True, exist_ok=True)
    for name in arguments.names:
        if name == MINILM:
            stored = hf_hub_download("Xenova/all-MiniLM-L6-v2", "onnx/model.onnx")
            shutil.copyfile(stored, arguments.folder / f"{MINILM}.onnx")
        else:
            export(name, arguments.folder)
        print(f"wrote {name}")


if __name__ == "__main__":
    main()
