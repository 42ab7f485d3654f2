"""Recipes for the real ONNX files that come from the hub as they are, or through ONNX Runtime."""

import shutil
from collections.abc import Callable
from functools import partial
from pathlib import Path

import onnxruntime
from huggingface_hub import hf_hub_download
from onnxruntime.quantization import quantize_dynamic
from onnxruntime.transformers.optimizer import optimize_model

Recipe = Callable[[Path], None]


def download(repository: str, name: str, path: Path) -> None:
    shutil.copyfile(hf_hub_download(repository, name), path)


minilm = partial(download, "Xenova/all-MiniLM-L6-v2", "onnx/model.onnx")


def minilm_saved_by_a_session(path: Path) -> None:
    """Above this level, ONNX Runtime writes layouts that belong to one processor."""
    minilm(path)
    options = onnxruntime.SessionOptions()
    options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_ENABLE_EXTENDED
    options.optimized_model_filepath = str(path)
    onnxruntime.InferenceSession(path.read_bytes(), options)


def minilm_optimised(path: Path) -> None:
    minilm(path)
    optimize_model(str(path), "bert").save_model_to_file(str(path))


def quantised(recipe: Recipe, path: Path) -> None:
    recipe(path)
    # The quantiser cannot infer types through ONNX Runtime's own operators.
    quantize_dynamic(path, path, extra_options={"DefaultTensorType": 1})


HUB_RECIPES: dict[str, Recipe] = {
    "minilm": minilm,
    "minilm_session": minilm_saved_by_a_session,
    "minilm_optimised": minilm_optimised,
    "minilm_int8": partial(quantised, minilm),
    "minilm_optimised_int8": partial(quantised, minilm_optimised),
    "piper": partial(
        download, "rhasspy/piper-voices", "en/en_US/ljspeech/medium/en_US-ljspeech-medium.onnx"
    ),
    "kokoro": partial(download, "onnx-community/Kokoro-82M-v1.0-ONNX", "onnx/model.onnx"),
}
