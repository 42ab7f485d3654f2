"""What the real models are run on: inputs of the sizes that they meet in use."""

import numpy as np
import onnx
from burn_models import runs_of

SMALLEST_VOCABULARY = 100
# In BERT's vocabulary, lower numbers are unused or single letters.
COMMON_WORDS = 2000, 10000
# Phases in Kokoro that rounding decides, with their shapes: that of its sine waves, which sums to
# thousands of radians, and the atan2 of its STFT, where the magnitude can be near 0.
KOKORO_PHASES = {
    "/decoder/decoder/generator/m_source/l_sin_gen/Transpose_3_output_0": [1, "samples", 9],
    "/decoder/decoder/generator/Where_1_output_0": [1, 11, "frames"],
}


def shaped(value, random, batch, sequence):
    """An input whose open extents are the batch, and then the sequence."""
    tensor = value.type.tensor_type
    shape = [dim.dim_value or (sequence if i else batch) for i, dim in enumerate(tensor.shape.dim)]
    dtype = onnx.helper.tensor_dtype_to_np_dtype(tensor.elem_type)
    if np.issubdtype(dtype, np.floating):
        return random.standard_normal(shape, np.float32).astype(dtype)
    if value.name == "attention_mask":
        # Each sequence is one shorter than the last.
        return (np.arange(sequence) < sequence - np.arange(batch)[:, None]).astype(np.int64)
    return random.integers(0, 2 if value.name == "token_type_ids" else SMALLEST_VOCABULARY, shape)


def batches(model, random, *sizes):
    """One set of inputs for each of `sizes` that gives the first input another shape."""
    every = ([shaped(value, random, *size) for value in model.graph.input] for size in sizes)
    return {" by ".join(map(str, inputs[0].shape)): inputs for inputs in every}


def prompt_and_step(model, random, paddings, length):
    """A prompt for each of `paddings`, padded on the left, and then one step on their cache."""
    batch = len(paddings)
    tokens = random.integers(0, SMALLEST_VOCABULARY, (batch, length + 1))
    mask = (np.arange(length + 1) >= np.array(paddings)[:, None]).astype(np.int64)
    positions = np.maximum(mask.cumsum(1) - 1, 0)
    empty = [shaped(value, random, batch, 0) for value in model.graph.input[3:]]
    prompt = [tokens[:, :-1], mask[:, :-1], positions[:, :-1], *empty]
    [(_, (_, *cache))] = runs_of(model, [prompt])
    return prompt, [tokens[:, -1:], mask, positions[:, -1:], *cache]


def llama(model, random):
    prompts, steps = prompt_and_step(model, random, [0, 24], 64)
    _, step = prompt_and_step(model, random, [0], 256)
    return {"2 prompts of 64": prompts, "their next step": steps, "1 step after 256": step}


def minilm(model, random, phrases):
    def words(batch, sequence):
        _, *rest = (shaped(value, random, batch, sequence) for value in model.graph.input)
        return [random.integers(*COMMON_WORDS, (batch, sequence)), *rest]

    short = {f"1 by 3, number {i + 1}": words(1, 3) for i in range(phrases)}
    return {"1 by 16": words(1, 16), "8 by 128": words(8, 128), **short}


def piper(random):
    """Both noise scales are 0. A blank stands between phonemes."""
    phonemes = np.zeros((1, 101), np.int64)
    phonemes[0, 1::2] = random.integers(14, 39, 50)
    return {"50 phonemes": [phonemes, np.array([101]), np.array([0, 1, 0], np.float32)]}


def kokoro(random):
    phonemes = np.pad(random.integers(43, 69, (1, 20)), ((0, 0), (1, 1)))
    voice = 0.1 * random.standard_normal((1, 256), np.float32)
    return {"20 phonemes": [phonemes, voice, np.ones(1, np.float32)]}


def inputs_for(name, model):
    """Sets of inputs, each under a description."""
    random = np.random.default_rng(0)
    if name.startswith(("smollm2", "llama")):
        return llama(model, random)
    if name.startswith("minilm"):
        return minilm(model, random, 9 if "int8" in name else 0)
    if name.startswith("whisper_tiny"):
        return batches(model, random, (1, 0))
    if name in ("piper", "kokoro"):
        return piper(random) if name == "piper" else kokoro(random)
    return batches(model, random, (1, 5), (3, 12))


def given_phases(model, inputs):
    """Kokoro with its phases as further inputs, and `inputs` with ONNX Runtime's phases."""
    phases = [
        onnx.helper.make_tensor_value_info(name, onnx.TensorProto.FLOAT, shape)
        for name, shape in KOKORO_PHASES.items()
    ]
    changed = onnx.ModelProto()
    changed.CopyFrom(model)
    graph, count = changed.graph, len(model.graph.output)
    graph.output.extend(phases)
    runs = runs_of(changed, inputs.values())
    del graph.output[count:]
    graph.input.extend(phases)
    for node in [node for node in graph.node if node.output[0] in KOKORO_PHASES]:
        graph.node.remove(node)
    return changed, {label: [*x, *y[count:]] for label, (x, y) in zip(inputs, runs, strict=True)}
