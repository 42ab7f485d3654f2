"""Llama GGUFs, published with the ready view, load in transformers through the HTTP port.

It needs llama.cpp's llama-quantize and llama-gguf-split on PATH, as conda-forge's llama.cpp has
them, and downloads 270 MB. That package lacks llama.cpp's converter, so the F16 file that it
quantises is written with the `gguf` package.
"""

import json
import shutil
import subprocess
import sys
from pathlib import Path

import numpy as np
import safetensors.torch
import torch
from gguf_files import llama_metadata, llama_tensors, save_gguf
from harness import PROJECT
from http_port import HTTP, http_address, hub_environment
from huggingface_hub import snapshot_download

VIEW = PROJECT / "examples/views/llama_from_gguf.json"


def publish_and_run(server, scratch, program):
    server.cli("publish", "acme/llama", "gguf", "--view", VIEW)
    assert not server.manifest("acme/llama").warnings
    start = """
import torch
from transformers import AutoModelForCausalLM, AutoTokenizer
torch.set_grad_enabled(False)
served, report = AutoModelForCausalLM.from_pretrained("acme/llama", output_loading_info=True)
assert not any(report.values()), report
"""
    env = hub_environment(f"http://{http_address(server)}", scratch)
    subprocess.run([sys.executable, "-c", start + program], env=env, check=True)


def convert(source, path):
    config = json.loads((source / "config.json").read_text())
    state = {
        name: tensor.to(torch.float16 if tensor.ndim == 2 else torch.float32).numpy()
        for name, tensor in safetensors.torch.load_file(source / "model.safetensors").items()
    }
    tokenizer = json.loads((source / "tokenizer.json").read_text())["model"]
    metadata = llama_metadata(config) | {
        "llama.vocab_size": config["vocab_size"],
        "llama.rope.dimension_count": config["hidden_size"] // config["num_attention_heads"],
        "tokenizer.ggml.model": "gpt2",
        "tokenizer.ggml.pre": "smollm",
        "tokenizer.ggml.tokens": sorted(tokenizer["vocab"], key=tokenizer["vocab"].get),
        "tokenizer.ggml.merges": tokenizer["merges"],
        "tokenizer.ggml.bos_token_id": config["bos_token_id"],
        "tokenizer.ggml.eos_token_id": config["eos_token_id"],
    }
    save_gguf(path, llama_tensors(state, config), metadata, "llama")


def test_smollm2_as_a_split_q4_k_m(start_server, root, tmp_path):
    wanted = ["config.json", "model.safetensors", "tokenizer*.json"]
    source = Path(snapshot_download("HuggingFaceTB/SmolLM2-135M-Instruct", allow_patterns=wanted))
    convert(source, tmp_path / "f16.gguf")
    (root / "gguf").mkdir()
    for command in (
        ["llama-quantize", "f16.gguf", "q4.gguf", "Q4_K_M"],
        ["llama-gguf-split", "--split-max-size", "40M", "q4.gguf", root / "gguf/smollm2-Q4_K_M"],
    ):
        subprocess.run(command, cwd=tmp_path, check=True, capture_output=True)
    assert len(list(root.glob("gguf/*.gguf"))) > 1
    for path in source.glob("tokenizer*.json"):
        shutil.copyfile(path, root / "gguf" / path.name)

    server = start_server(*HTTP, root=root)
    schemes = {info.encoding.scheme for info in server.manifest("gguf").tensors}
    assert {"gguf:Q4_K", "gguf:Q6_K"} <= schemes
    program = f"""
folder = {str(tmp_path)!r}
owner = AutoModelForCausalLM.from_pretrained(folder, gguf_file="q4.gguf", dtype="float32")
tokenizer = AutoTokenizer.from_pretrained("acme/llama")
prompt = tokenizer("The capital of France is", return_tensors="pt")
assert torch.equal(served(**prompt).logits, owner(**prompt).logits)
text = tokenizer.decode(served.generate(**prompt, max_new_tokens=2, do_sample=False)[0])
assert "Paris" in text, text
"""
    publish_and_run(server, tmp_path, program)


def test_llama_3s_rotary_scaling_reaches_the_config(start_server, root, tmp_path):
    from transformers import LlamaConfig, LlamaForCausalLM

    rope = {"rope_type": "llama3", "rope_theta": 500.0, "factor": 8.0, "low_freq_factor": 1.0}
    rope |= {"high_freq_factor": 4.0, "original_max_position_embeddings": 32}
    sizes = {"hidden_size": 64, "intermediate_size": 64, "vocab_size": 64, "num_hidden_layers": 2}
    sizes |= {"num_attention_heads": 4, "num_key_value_heads": 2, "max_position_embeddings": 256}
    torch.manual_seed(0)
    model = LlamaForCausalLM(LlamaConfig(**sizes, rope_parameters=rope, initializer_range=0.2))
    torch.save(model(torch.arange(64)[None]).logits.detach(), tmp_path / "logits.pt")

    config = model.config.to_dict() | rope
    tensors = llama_tensors({n: t.numpy() for n, t in model.state_dict().items()}, config)
    unscaled = rope["rope_theta"] ** -np.arange(0, 1, 1 / 8)
    tensors["rope_freqs.weight"] = np.float32(unscaled / model.model.rotary_emb.inv_freq.numpy())
    assert tensors["rope_freqs.weight"].max() > 7
    save_gguf(root / "gguf/model.gguf", tensors, llama_metadata(config), "llama")
    program = f"""
wanted = torch.load({str(tmp_path / "logits.pt")!r})
torch.testing.assert_close(served(torch.arange(64)[None]).logits, wanted, atol=1e-4, rtol=0)
"""
    publish_and_run(start_server(*HTTP, root=root), tmp_path, program)
