"""Small adapters that NumPy can merge exactly, and the steps that merge them."""

import json

import numpy as np
from weights import as_file

PREFIX = "base_model.model."


def coarse(seed, *shape):
    """Multiples of 1/64, so that the order of a sum cannot matter."""
    return (np.random.default_rng(seed).integers(-32, 33, shape) / 64).astype("f4")


def factors(layer, seed=1, outputs=5, inputs=3, prefix=PREFIX, names=("lora_A", "lora_B")):
    down, up = (f"{prefix}{layer}.{name}.weight" for name in names)
    return {down: coarse(seed, 2, inputs), up: coarse(seed + 100, outputs, 2)}


def kohya(layer, seed=1, **shape):
    return factors(layer, seed, prefix="", names=("lora_down", "lora_up"), **shape)


def product(pair):
    down, up = pair.values()
    return up @ down


def peft_files(tensors, **options):
    """An adapter of rank 2 and scale 2."""
    config = {"peft_type": "LORA", "r": 2, "lora_alpha": 4, **options}
    return {
        "adapter_model.safetensors": as_file(tensors),
        "adapter_config.json": json.dumps(config).encode(),
    }


def merge(adapter, **fields):
    return {"merge_lora": {"adapter": str(adapter), **fields}}


def merging(adapter, **fields):
    return {"steps": [merge(adapter, **fields)]}
