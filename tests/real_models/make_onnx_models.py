"""Writes the real ONNX models that the checks outside CI run on.

Needs torch, torchvision, transformers, onnxruntime and onnxscript. MiniLM, Piper,
Kokoro, SmolLM2 and Whisper come from the hub; the others are random but seeded.

    python tests/real_models/make_onnx_models.py FOLDER [NAME...]

Each torch model is written by both exporters, as NAME.torchscript.onnx and
NAME.dynamo.onnx, unless --exporter names one.
"""

import argparse
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from importlib import import_module
from pathlib import Path

import torch
import transformers
from hub_models import HUB_RECIPES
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


class CachedLlama(nn.Module):
    """Takes and gives the cache as plain tensors: a key and a value for each layer."""

    def __init__(self, whole: transformers.LlamaForCausalLM) -> None:
        super().__init__()
        # Not `whole` itself, so that scopes in the file are those of the checkpoint.
        self.model = whole.model
        self.lm_head = whole.lm_head

    def forward(
        self, input_ids: Tensor, attention_mask: Tensor, position_ids: Tensor, past: list[Tensor]
    ) -> tuple[Tensor, ...]:
        cache = transformers.DynamicCache(config=self.model.config)
        for layer, key, value in zip(cache.layers, past[::2], past[1::2], strict=True):
            # update() would put an empty tensor before each, and the file would keep that.
            layer.lazy_initialization(key, value)
            layer.keys, layer.values = key, value
        hidden = self.model(
            input_ids=input_ids,
            attention_mask=attention_mask,
            position_ids=position_ids,
            past_key_values=cache,
            use_cache=True,
        ).last_hidden_state
        present = (part for layer in cache.layers for part in (layer.keys, layer.values))
        return self.lm_head(hidden), *present


# The names of the axes that may take any extent.
Axes = dict[int, str]


@dataclass(frozen=True)
class Subject:
    """A model and its interface. A list stands for one argument that holds several inputs."""

    model: nn.Module
    example: tuple[Tensor | list[Tensor], ...]
    axes: tuple[Axes | list[Axes], ...]
    inputs: tuple[str, ...] = ("input",)
    outputs: tuple[str, ...] = ("output",)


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


def simple(make: Callable[[], nn.Module], example: Tensor, *leading_axes: str) -> Subject:
    model = make()
    calibrate(model, example)
    return Subject(model, (example,), (dict(enumerate(leading_axes)),))


def vision(name: str) -> Subject:
    return simple(import_module("torchvision.models").get_model_builder(name), IMAGE)


def scramble(model: nn.Module) -> None:
    """Makes norms and biases differ from layer to layer, or exporters store them once."""
    for parameter in model.parameters():
        if parameter.ndim == 1:
            parameter.data += 0.1 * torch.randn_like(parameter)


def llama(whole: transformers.LlamaForCausalLM) -> Subject:
    if whole.dtype == torch.float16:
        # The older exporter gives the default attention a mask of F32, which then spreads.
        whole.set_attn_implementation("eager")
    config = whole.config
    batch, length, past = 2, 3, 5
    parts = [f"{n}.{part}" for n in range(config.num_hidden_layers) for part in ("key", "value")]
    cached = (batch, config.num_key_value_heads, past, config.head_dim)
    tokens = {0: "batch", 1: "sequence"}
    return Subject(
        CachedLlama(whole),
        (
            torch.zeros(batch, length, dtype=torch.int64),
            torch.ones(batch, past + length, dtype=torch.int64),
            torch.arange(past, past + length).repeat(batch, 1),
            [torch.zeros(cached, dtype=whole.dtype) for _ in parts],
        ),
        (tokens, {0: "batch", 1: "total"}, tokens, [{0: "batch", 2: "past"} for _ in parts]),
        ("input_ids", "attention_mask", "position_ids", *(f"past_key_values.{p}" for p in parts)),
        ("logits", *(f"present.{p}" for p in parts)),
    )


def smollm2(dtype: torch.dtype) -> Subject:
    return llama(transformers.LlamaForCausalLM.from_pretrained(SMOLLM2, dtype=dtype))


def small_llama(layers: int, dtype: torch.dtype = torch.float32) -> Subject:
    """SmolLM2's architecture, narrow and untrained."""
    config = transformers.LlamaConfig.from_pretrained(
        SMOLLM2,
        num_hidden_layers=layers,
        hidden_size=48,
        intermediate_size=128,
        num_attention_heads=6,
        num_key_value_heads=2,
        head_dim=8,
        vocab_size=100,
    )
    whole = transformers.LlamaForCausalLM(config)
    scramble(whole)
    return llama(whole.to(dtype))


def whisper_encoder(whole: transformers.WhisperModel) -> Subject:
    example = torch.zeros(2, whole.config.num_mel_bins, 2 * whole.config.max_source_positions)
    return Subject(
        whole.encoder, (example,), ({0: "batch"},), ("input_features",), ("last_hidden_state",)
    )


def small_whisper() -> Subject:
    """Whisper's architecture, narrow, short and untrained."""
    config = transformers.WhisperConfig.from_pretrained(
        WHISPER, encoder_layers=3, d_model=48, encoder_ffn_dim=96, max_source_positions=20
    )
    whole = transformers.WhisperModel(config)
    scramble(whole)
    return whisper_encoder(whole)


TOKENS = torch.zeros(2, 7, dtype=torch.int64)
IMAGE = torch.zeros(1, 3, 224, 224)
SMOLLM2 = "HuggingFaceTB/SmolLM2-135M-Instruct"
WHISPER = "openai/whisper-tiny"
RECIPES: dict[str, Callable[[], Subject]] = {
    "resnet18": partial(vision, "resnet18"),
    "mobilenet_v2": partial(vision, "mobilenet_v2"),
    "transformer": partial(simple, Encoder, TOKENS, "batch"),
    "decoder": partial(simple, Decoder, TOKENS, "batch", "sequence"),
    "unet": partial(simple, UNet, torch.zeros(2, 3, 32, 32), "batch"),
    "lstm": partial(simple, Recurrent, torch.zeros(2, 7, 16), "batch"),
    "smollm2": partial(smollm2, torch.float32),
    "smollm2_f16": partial(smollm2, torch.float16),
    "whisper_tiny": lambda: whisper_encoder(transformers.WhisperModel.from_pretrained(WHISPER)),
    "llama_small": partial(small_llama, 4),
    "llama_small_f16": partial(small_llama, 4, torch.float16),
    "llama_30": partial(small_llama, 30),
    "whisper_small": small_whisper,
}
EXPORTERS = ("torchscript", "dynamo")


def export(name: str, exporter: str, folder: Path) -> None:
    torch.manual_seed(0)
    subject = RECIPES[name]()
    if exporter == "dynamo":
        options = {"dynamo": True, "dynamic_shapes": subject.axes if any(subject.axes) else None}
    else:
        flat = [a for axes in subject.axes for a in (axes if isinstance(axes, list) else [axes])]
        named = dict(zip(subject.inputs, flat, strict=True))
        options = {"dynamo": False, "dynamic_axes": named, "opset_version": 17}
    torch.onnx.export(
        subject.model.eval(),
        subject.example,
        folder / f"{name}.{exporter}.onnx",
        input_names=subject.inputs,
        output_names=subject.outputs,
        verbose=False,
        **options,
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("names", nargs="*", default=[*HUB_RECIPES, *RECIPES])
    parser.add_argument("--exporter", choices=EXPORTERS)
    arguments = parser.parse_args()
    arguments.folder.mkdir(parents=True, exist_ok=True)
    for name in arguments.names:
        if name in HUB_RECIPES:
            HUB_RECIPES[name](arguments.folder / f"{name}.onnx")
        else:
            for exporter in [arguments.exporter] if arguments.exporter else EXPORTERS:
                export(name, exporter, arguments.folder)
        print(f"wrote {name}")


if __name__ == "__main__":
    main()
