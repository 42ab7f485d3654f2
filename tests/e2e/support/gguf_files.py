"""Writes GGUF files with the `gguf` package, which also says what their blocks stand for."""

import ctypes
from dataclasses import dataclass

import gguf
import numpy as np
from gguf import GGMLQuantizationType as Type

# The block types that the package decodes.
BLOCK_TYPES = [kind.name for kind in gguf.quants._type_traits if kind != Type.BF16]


@dataclass
class Blocks:
    """A tensor of a block type, as bytes: its last axis holds a row's blocks."""

    kind: str
    data: np.ndarray

    @property
    def values(self):
        with np.errstate(all="ignore"):
            return gguf.dequantize(self.data, Type[self.kind])


def ggml_decoder(library, kind):
    """The routine of libggml-base for a type: (blocks' address, floats' address, elements)."""
    name = "dequantize_row_" + kind.lower().replace("_k", "_K")
    routine = getattr(ctypes.CDLL(str(library)), name)
    routine.argtypes, routine.restype = (ctypes.c_void_p, ctypes.c_void_p, ctypes.c_int64), None
    return routine


def random_blocks(kind, *shape, seed=0, decode=lambda blocks: blocks.values):
    """Random bytes, so every code and every size of scale, but no block that is not finite."""
    random = np.random.default_rng([seed, Type[kind]])
    elements, size = gguf.GGML_QUANT_SIZES[Type[kind]]
    count = int(np.prod(shape)) // elements
    data = random.integers(0, 256, (2 * count + 8, size), np.uint8)
    finite = np.isfinite(decode(Blocks(kind, data))).all(axis=1)
    return Blocks(kind, data[finite][:count].reshape(*shape[:-1], -1))


def save_gguf(path, tensors, metadata=None, architecture="test", alignment=None, **options):
    """A value of `metadata` is a Python value, or a pair of one and its GGUFValueType's name."""
    path.parent.mkdir(parents=True, exist_ok=True)
    writer = gguf.GGUFWriter(path, architecture, **options)
    if alignment:
        writer.add_custom_alignment(alignment)
    for key, value in (metadata or {}).items():
        if isinstance(value, tuple):
            writer.add_key_value(key, value[0], gguf.GGUFValueType[value[1]])
        elif type(value) is int:
            writer.add_uint32(key, value)
        else:
            writer.add_key_value(key, value, gguf.GGUFValueType.get_type(value))
    for name, tensor in tensors.items():
        if isinstance(tensor, Blocks):
            writer.add_tensor(name, tensor.data, raw_dtype=Type[tensor.kind])
        else:
            writer.add_tensor(name, tensor)
    writer.write_header_to_file()
    writer.write_kv_data_to_file()
    writer.write_tensors_to_file()
    writer.close()
    return path


def interleaved(rows, heads):
    """Queries or keys as llama.cpp stores them: each head's two halves, row by row in turn."""
    halves = rows.reshape(heads, 2, -1, *rows.shape[1:])
    return np.stack([halves[:, 0], halves[:, 1]], axis=2).reshape(rows.shape)


def llama_tensors(state, config):
    """transformers' tensors under the package's names for them, in llama.cpp's rotary layout."""
    names = gguf.get_tensor_name_map(gguf.MODEL_ARCH.LLAMA, config["num_hidden_layers"])
    heads = {"q_proj": config["num_attention_heads"], "k_proj": config["num_key_value_heads"]}
    tensors = {}
    for name, array in state.items():
        count = heads.get(name.split(".")[-2])
        stored = names.get_name(name, try_suffixes=(".weight", ".bias"))
        tensors[stored] = interleaved(array, count) if count else array
    return tensors


def llama_metadata(config):
    """What llama.cpp needs of a config.json."""
    return {
        "llama.context_length": config["max_position_embeddings"],
        "llama.embedding_length": config["hidden_size"],
        "llama.block_count": config["num_hidden_layers"],
        "llama.feed_forward_length": config["intermediate_size"],
        "llama.attention.head_count": config["num_attention_heads"],
        "llama.attention.head_count_kv": config["num_key_value_heads"],
        "llama.attention.layer_norm_rms_epsilon": config["rms_norm_eps"],
        "llama.rope.freq_base": float(config["rope_theta"]),
    }
