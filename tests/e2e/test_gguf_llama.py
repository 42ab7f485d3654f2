"""The ready view from a Llama GGUF, and the config.json that its folder gets."""

import json

import gguf
import numpy as np
import pytest
from gguf_files import Blocks, llama_metadata, llama_tensors, save_gguf
from harness import PROJECT, refused
from http_port import HTTP, fetch
from safetensors.numpy import load

VIEW = ["--view", PROJECT / "examples/views/llama_from_gguf.json"]
Q8_0 = gguf.GGMLQuantizationType.Q8_0
CONFIG = {
    "architectures": ["LlamaForCausalLM"],
    "model_type": "llama",
    "vocab_size": 10,
    "hidden_size": 32,
    "intermediate_size": 64,
    "num_hidden_layers": 1,
    "num_attention_heads": 4,
    "num_key_value_heads": 2,
    "head_dim": 8,
    "max_position_embeddings": 128,
    "rms_norm_eps": 1e-5,
    "rope_theta": 500000.0,
    "tie_word_embeddings": True,
    "attention_bias": False,
    "mlp_bias": False,
    "dtype": "float32",
    "torch_dtype": "float32",
}
SHAPES = {
    "model.embed_tokens.weight": (10, 32),
    "model.norm.weight": (32,),
    "model.layers.0.input_layernorm.weight": (32,),
    "model.layers.0.post_attention_layernorm.weight": (32,),
    "model.layers.0.self_attn.q_proj.weight": (32, 32),
    "model.layers.0.self_attn.k_proj.weight": (16, 32),
    "model.layers.0.self_attn.v_proj.weight": (16, 32),
    "model.layers.0.self_attn.o_proj.weight": (32, 32),
    "model.layers.0.mlp.gate_proj.weight": (64, 32),
    "model.layers.0.mlp.up_proj.weight": (64, 32),
    "model.layers.0.mlp.down_proj.weight": (32, 64),
}


@pytest.fixture
def server(start_server, root):
    return start_server(*HTTP, root=root)


def save_llama(root, shapes=SHAPES, metadata=None, more=None):
    """Returns the tensors that transformers should get."""
    random = np.random.default_rng(0)
    state = {name: random.standard_normal(shape, np.float32) for name, shape in shapes.items()}

    def stored(array):
        return Blocks("Q8_0", gguf.quantize(array, Q8_0)) if array.ndim == 2 else array

    tensors = {name: stored(array) for name, array in llama_tensors(state, CONFIG).items()}
    metadata = llama_metadata(CONFIG) | (metadata or {})
    save_gguf(root / "llama/m.gguf", tensors | (more or {}), metadata, "llama")
    return {name: stored(a).values if a.ndim == 2 else a for name, a in state.items()}


def published(server, name, *flags):
    server.cli("publish", "acme/llama", "llama", *VIEW, *flags)
    return fetch(server, f"/acme/llama/resolve/main/{name}")


def test_a_tied_model(server, root):
    tokens = {"tokenizer.ggml.bos_token_id": 1, "tokenizer.ggml.padding_token_id": 2**32 - 1}
    wanted = save_llama(root, metadata=tokens)
    (root / "llama/config.json").write_text('{"model_type": "llama"}')
    np.testing.assert_equal(load(published(server, "model.safetensors").body), wanted)
    assert published(server, "config.json").json == CONFIG | {"bos_token_id": 1}
    assert not server.manifest("acme/llama").warnings
    assert published(server, "config.json", "--set", "dtype=BF16").json["dtype"] == "bfloat16"


def test_an_output_layer_and_biases(server, root):
    biases = {"model.layers.0.self_attn.q_proj.bias": (32,)}
    biases |= {"model.layers.0.self_attn.k_proj.bias": (16,)}
    wanted = save_llama(root, SHAPES | biases | {"lm_head.weight": (10, 32)})
    np.testing.assert_equal(load(published(server, "model.safetensors").body), wanted)
    changes = {"tie_word_embeddings": False, "attention_bias": True}
    assert published(server, "config.json").json == CONFIG | changes


def test_rotary_scaling(server, root):
    scaling = {"llama.rope.scaling.type": "linear", "llama.rope.scaling.factor": 4.0}
    save_llama(root, metadata=scaling)
    found = published(server, "config.json").json["rope_scaling"]
    assert found == {"rope_type": "linear", "factor": 4}

    wanted = save_llama(root, more={"rope_freqs.weight": np.float32([1, 1, 2.5, 8])})
    found = published(server, "config.json").json["rope_scaling"]
    assert found["short_factor"] == found["long_factor"] == [1, 1, 2.5, 8]
    assert load(published(server, "model.safetensors").body).keys() == wanted.keys()


@pytest.mark.parametrize(
    ("metadata", "words"),
    [
        ({"llama.expert_count": 8}, "mixture"),
        ({"llama.rope.dimension_count": 4}, "part of each head"),
        ({"llama.block_count": '1, "auto_map": {}'}, "no whole number llama.block_count"),
    ],
)
def test_no_config_is_guessed(server, root, metadata, words):
    save_llama(root, metadata=metadata)
    assert published(server, "config.json").status == 404
    listing = server.call("ListFiles", model="acme/llama")
    assert any(words in warning for warning in listing.warnings)
    (root / "llama/config.json").write_text(json.dumps(CONFIG))
    assert published(server, "config.json").json == CONFIG


def test_a_folder_under_gguf_names_has_no_config(server, root):
    save_llama(root)
    files = server.call("ListFiles", model="llama").files
    assert [file.path for file in files] == ["model.safetensors"]


def test_another_architecture_is_refused(server, root):
    tensors = {"blk.0.attn_q.weight": np.ones((32, 32), np.float32)}
    save_gguf(root / "m.gguf", tensors, {"qwen2.attention.head_count": 4}, "qwen2")
    done = server.cli("ls", "m.gguf", *VIEW, check=False)
    assert done.returncode == 1 and "'llama.attention.head_count'" in done.stderr


def test_the_rotary_step_checks_its_heads(server, root):
    save_gguf(root / "m.gguf", {"q": np.arange(12, dtype=np.float32)})

    def read(**fields):
        view = {"steps": [{"deinterleave_rotary": {"pattern": "q", **fields}}]}
        return server.read("m.gguf", view)["q"].array.tolist()

    assert read(heads=2) == [0, 2, 4, 1, 3, 5, 6, 8, 10, 7, 9, 11]
    with refused("STEP_NOT_APPLICABLE", "4 heads of an even size"):
        read(heads=4)
    with refused("STEP_NOT_APPLICABLE", "'test', not a number"):
        read(heads_keys=["general.architecture"])
    with refused("INVALID_REQUEST", "one of `heads`"):
        read()
