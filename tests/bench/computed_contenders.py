"""The libraries that own the quantised formats, and PEFT.

Those that dequantise do so on one thread, a layer at a time, from a file that is mapped already.
"""

import ctypes
import os
import sys
from pathlib import Path

import numpy as np
from contender import Stopwatch, dispatch, model_digest, ready_memory

# Some of these libraries print, so answers go out by a descriptor of their own.
ANSWERS = os.fdopen(os.dup(1), "w")
os.dup2(2, 1)

# Freed memory stays with the process, so that a library that allocates its result pays for no page
# faults, as those that fill ready memory do not.
M_TRIM_THRESHOLD, M_MMAP_MAX = -1, -4
ctypes.CDLL(None).mallopt(M_MMAP_MAX, 0)
ctypes.CDLL(None).mallopt(M_TRIM_THRESHOLD, 2**31 - 1)


def compete(run):
    for _ in sys.stdin:
        stopwatch = Stopwatch()
        digest = run(stopwatch)
        print(stopwatch.seconds, digest, stopwatch.cpu_seconds, file=ANSWERS, flush=True)


def bytes_of(result):
    if isinstance(result, np.ndarray):
        return result
    import torch

    return result.contiguous().view(torch.uint8).numpy()


def compete_by_layer(layers, decode):
    def run(stopwatch):
        digest = 0
        for i in range(int(layers)):
            with stopwatch.running():
                result = decode(i)
            digest += model_digest([(f"layers.{i}.weight", bytes_of(result))])
            del result
        return digest

    compete(run)


def gguf_tensors(folder):
    import gguf

    return gguf.GGUFReader(Path(folder, "model.gguf")).tensors


def torch_tensors(folder):
    import safetensors.torch
    import torch

    torch.set_num_threads(1)
    torch.set_grad_enabled(False)
    return safetensors.torch.load_file(Path(folder, "model.safetensors"))


def gguf_package(folder, layers):
    import gguf

    tensors = gguf_tensors(folder)
    compete_by_layer(layers, lambda i: gguf.dequantize(tensors[i].data, tensors[i].tensor_type))


def ggml(folder, layers, library):
    from gguf_files import ggml_decoder

    tensors = gguf_tensors(folder)
    routine = ggml_decoder(library, tensors[0].tensor_type.name)
    out = ready_memory(4 * int(tensors[0].n_elements))

    def decode(i):
        routine(tensors[i].data.ctypes.data, out.ctypes.data, out.size // 4)
        return out

    compete_by_layer(layers, decode)


def transformers_fp8(folder, layers):
    import torch
    from transformers.integrations.finegrained_fp8 import _dequantize_fp8_weight

    tensors = torch_tensors(folder)

    def decode(i):
        weight, scales = (tensors[f"layers.{i}.weight{end}"] for end in ("", "_scale_inv"))
        return _dequantize_fp8_weight(weight, scales, [128, 128], torch.float32)

    compete_by_layer(layers, decode)


def gptqmodel(folder, layers, layout, mode):
    """Its own layout is [in, out]. Its default `mode` is compiled, which is not always faster."""
    from gptqmodel.nn_modules.qlinear.torch import TorchLinear

    tensors = torch_tensors(folder)
    modules = []
    for i in range(int(layers)):
        side = len(tensors[f"layers.{i}.g_idx"])
        module = TorchLinear(4, 128, False, False, side, side).eval()
        for name in ("qweight", "qzeros", "scales", "g_idx"):
            setattr(module, name, tensors[f"layers.{i}.{name}"])
        module.qzero_format(2)
        module.optimized = mode == "eager"
        module.post_init()
        modules.append(module)

    def decode(i):
        weight = modules[i].dequantize_weight()
        return weight if layout == "in-out" else weight.T.contiguous()

    compete_by_layer(layers, decode)


def peft_merge(base, adapter):
    """On all cores, as the server and its client are."""
    # PEFT would try its layers on every module, if it could import it.
    sys.modules["gptqmodel"] = None
    import torch
    from peft import PeftModel
    from transformers import AutoModelForCausalLM, logging

    logging.disable_progress_bar()
    torch.set_num_threads(len(os.sched_getaffinity(0)))

    def run(stopwatch):
        with stopwatch.running():
            model = AutoModelForCausalLM.from_pretrained(base, dtype="auto")
            model = PeftModel.from_pretrained(model, adapter).merge_and_unload()
        return model_digest((name, bytes_of(t)) for name, t in model.state_dict().items())

    compete(run)


if __name__ == "__main__":
    dispatch(gguf_package, ggml, transformers_fp8, gptqmodel, peft_merge)
