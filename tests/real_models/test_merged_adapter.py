"""GPT-2 with a PEFT adapter, published merged and loaded through the HTTP port.

Needs peft too. It downloads 550 MB; -s shows the figures.
"""

import subprocess
import sys

from harness import BIN
from http_port import HTTP, http_address, hub_environment
from huggingface_hub import hf_hub_download
from test_unmodified_clients import link

TRAIN_AND_COMPARE = """
import subprocess, sys, peft, torch
from transformers import AutoModelForCausalLM

base, adapter, *publish = sys.argv[1:]
torch.manual_seed(0)
torch.set_grad_enabled(False)
tokens = torch.tensor([[464, 3139, 286, 4881, 318]])
model = AutoModelForCausalLM.from_pretrained(base)
plain = model(tokens).logits
options = {"r": 16, "lora_alpha": 32, "target_modules": ["c_attn", "c_proj", "c_fc"]}
trained = peft.get_peft_model(model, peft.LoraConfig(**options, task_type="CAUSAL_LM"))
for name, parameter in trained.named_parameters():
    if "lora_B" in name:
        parameter.normal_(std=0.05)
trained.save_pretrained(adapter, save_embedding_layers=False)
wanted = trained.merge_and_unload().eval()(tokens).logits

subprocess.run(publish, check=True)
found = AutoModelForCausalLM.from_pretrained("acme/tuned")(tokens).logits
moved, error = (float((logits - wanted).abs().max()) for logits in (plain, found))
print(f"the adapter moves logits by up to {moved:.3g}; ours are within {error:.3g} of PEFT's")
assert moved > 1 and error < 1e-3
"""


def test_a_published_merge_gives_pefts_logits(start_server, root, tmp_path):
    base = root / "gpt2"
    base.mkdir()
    for name in ("model.safetensors", "config.json"):
        link(hf_hub_download("openai-community/gpt2", name), base / name)
    server = start_server(*HTTP, root=root)
    # The hub's GPT-2 has no "transformer." before its names, and the adapter has.
    publish = [BIN / "loadstone", "--server", server.address, "publish", "acme/tuned", "gpt2"]
    arguments = [base, root / "adapter", *publish, "--merge-lora", "adapter"]
    env = hub_environment(f"http://{http_address(server)}", tmp_path)
    subprocess.run([sys.executable, "-c", TRAIN_AND_COMPARE, *arguments], env=env, check=True)
    sent = sum(line["sent_bytes"] for line in server.events("call") if line["method"] == "HubFile")
    assert sent > 500e6
