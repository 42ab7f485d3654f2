"""Quantised models and an adapter, with the digests of their plain tensors as NumPy gives them.

The layers of a model are alike, which makes it quick to write and to check. Each has its own bytes
in the file, so no cache gains from that.
"""

import json
from dataclasses import dataclass

import numpy as np
from contender import model_digest
from gguf_files import random_blocks, save_gguf
from ml_dtypes import bfloat16, float8_e4m3fn
from safetensors.numpy import save_file

SIDE = 4096
GROUP = 128
RANK = 16


@dataclass
class Quantised:
    """A folder of `layers` matrices, each of which stands for `values`."""

    folder: str
    layers: int
    values: np.ndarray

    def digest(self, layers, dtype, transposed=False):
        """Of the first layers."""
        array = np.ascontiguousarray((self.values.T if transposed else self.values).astype(dtype))
        return model_digest((f"layers.{i}.weight", array.view(np.uint8)) for i in range(layers))


def repeated(layer, layers):
    return {f"layers.{i}.{name}": array for i in range(layers) for name, array in layer.items()}


def save_model(folder, tensors, config, stem="model", config_name="config.json"):
    folder.mkdir()
    save_file(tensors, folder / f"{stem}.safetensors", {"format": "pt"})
    (folder / config_name).write_text(json.dumps(config))


def make_plain(root, layers):
    values = np.random.default_rng(0).standard_normal((SIDE, SIDE), np.float32)
    save_model(root / "plain", repeated({"weight": values.astype(bfloat16)}, layers), {})
    return Quantised("plain", layers, values)


def make_gguf(root, layers, kind):
    rows = random_blocks(kind, 64, SIDE)
    values = np.tile(rows.values, (SIDE // 64, 1))
    rows.data = np.tile(rows.data, (SIDE // 64, 1))
    save_gguf(root / kind / "model.gguf", repeated({"weight": rows}, layers))
    return Quantised(kind, layers, values)


def make_fp8(root, layers):
    random = np.random.default_rng(0)
    codes = (64 * random.standard_normal((SIDE, SIDE), np.float32)).astype(float8_e4m3fn)
    scales = random.uniform(1e-4, 1e-3, (SIDE // GROUP, SIDE // GROUP)).astype(np.float32)
    config = {"quant_method": "fp8", "weight_block_size": [GROUP, GROUP]}
    tensors = repeated({"weight": codes, "weight_scale_inv": scales}, layers)
    save_model(root / "fp8", tensors, {"quantization_config": config})
    return Quantised("fp8", layers, codes.astype("f4") * scales.repeat(GROUP, 0).repeat(GROUP, 1))


def make_gptq(root, layers):
    random = np.random.default_rng(0)
    qweight = random.integers(-(2**31), 2**31, (SIDE // 8, SIDE), np.int32)
    qzeros = random.integers(-(2**31), 2**31, (SIDE // GROUP, SIDE // 8), np.int32)
    scales = random.uniform(1e-3, 1e-2, (SIDE // GROUP, SIDE)).astype(np.float16)
    groups = np.arange(SIDE, dtype=np.int32) // GROUP
    config = {"quant_method": "gptq", "checkpoint_format": "gptq_v2", "bits": 4}
    config |= {"group_size": GROUP, "desc_act": False, "sym": False}
    layer = {"qweight": qweight, "qzeros": qzeros, "scales": scales, "g_idx": groups}
    save_model(root / "gptq", repeated(layer, layers), {"quantization_config": config})

    shifts = np.arange(0, 32, 4, dtype=np.int32)
    codes = (qweight[:, None] >> shifts[:, None] & 15).reshape(SIDE, SIDE)
    zeros = (qzeros[:, :, None] >> shifts & 15).reshape(-1, SIDE)
    values = (codes - zeros[groups]).astype("f4") * scales.astype("f4")[groups]
    return Quantised("gptq", layers, np.ascontiguousarray(values.T))


def make_lora(root, layers):
    """A BF16 Llama of 128 MiB a layer in `base`, and in `adapter` factors for each of its linear
    layers. Returns the merged model's digest."""
    random = np.random.default_rng(0)
    width, inner, vocabulary = 2048, 8192, 32
    shapes = {f"self_attn.{name}_proj": (width, width) for name in "qkvo"}
    shapes |= {f"mlp.{name}_proj": (inner, width) for name in ("gate", "up")}
    shapes["mlp.down_proj"] = (width, inner)
    norm, table = np.ones(width, bfloat16), np.ones((vocabulary, width), bfloat16)
    base = {"model.embed_tokens.weight": table, "model.norm.weight": norm, "lm_head.weight": table}
    for i in range(layers):
        for name in ("input", "post_attention"):
            base[f"model.layers.{i}.{name}_layernorm.weight"] = norm
    merged, adapter = dict(base), {}
    for module, (rows, columns) in shapes.items():
        weight = random.standard_normal((rows, columns), np.float32).astype(bfloat16)
        # Multiples of 1/64, so that the order of a sum cannot matter.
        a = random.integers(-8, 9, (RANK, columns)).astype("f4") / 64
        b = random.integers(-8, 9, (rows, RANK)).astype("f4") / 64
        result = (weight.astype("f4") + 2 * (b @ a)).astype(bfloat16)
        for i in range(layers):
            name = f"model.layers.{i}.{module}"
            base[f"{name}.weight"], merged[f"{name}.weight"] = weight, result
            adapter[f"base_model.model.{name}.lora_A.weight"] = a
            adapter[f"base_model.model.{name}.lora_B.weight"] = b
    config = {"model_type": "llama", "hidden_size": width, "intermediate_size": inner}
    config |= {"num_hidden_layers": layers, "num_attention_heads": 16, "vocab_size": vocabulary}
    save_model(root / "base", base, config | {"dtype": "bfloat16", "tie_word_embeddings": False})
    config = {"peft_type": "LORA", "r": RANK, "lora_alpha": 2 * RANK}
    config["target_modules"] = [module.split(".")[1] for module in shapes]
    save_model(root / "adapter", adapter, config, "adapter_model", "adapter_config.json")
    return model_digest((name, array.view(np.uint8)) for name, array in merged.items())
