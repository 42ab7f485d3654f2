"""Real libraries load real models through the HTTP port, with only HF_ENDPOINT set.

Each script runs twice, on the local folder and on the repository's id, and its outputs must be the
same. It downloads 700 MB.
"""

import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest
import safetensors.torch
import torch
from harness import clean_environment
from http_port import HTTP, files_in, http_address, hub_environment
from huggingface_hub import snapshot_download
from stand_ins import Hub, HubStorage, loopback_environment

GENERATE = """
from transformers import AutoModelForCausalLM, AutoTokenizer
tokenizer = AutoTokenizer.from_pretrained(name)
model = AutoModelForCausalLM.from_pretrained(name, dtype="auto", use_safetensors=True)
prompt = tokenizer("The capital of France is", return_tensors="pt")
text = tokenizer.decode(model.generate(**prompt, max_new_tokens=4, do_sample=False)[0])
result = [text, str(model.dtype), model(**prompt).logits]
"""
CLASSIFY = """
import timm
model = timm.create_model(("local-dir:" if name[0] == "/" else "hf-hub:") + name, pretrained=True)
result = [model.eval()(torch.rand(1, 3, 64, 64))]
"""
EMBED = """
from sentence_transformers import SentenceTransformer
result = [SentenceTransformer(name).encode(["a lodestone", "a magnet"], convert_to_tensor=True)]
"""
PAINT = """
from diffusers import DiffusionPipeline
pipeline = DiffusionPipeline.from_pretrained(name, use_safetensors=True)
result = [torch.from_numpy(pipeline(num_inference_steps=2, output_type="np").images)]
"""


def fetch_model(repository, folder):
    ignored = ["onnx/*", "openvino/*", "runs/*", "*.bin", "*.h5", "*.ot", "*.msgpack"]
    source = snapshot_download(repository, ignore_patterns=ignored)
    return shutil.copytree(source, folder, copy_function=link)


def link(source, target):
    try:
        os.link(Path(source).resolve(), target)
    except OSError:  # On another file system.
        shutil.copyfile(source, target)


def assert_same_outputs(server, scratch, script, local, repository):
    """One process does both, as it takes seconds to import these libraries."""
    program = f"""
import torch
torch.set_grad_enabled(False)
results = []
for name in {str(local)!r}, {repository!r}:
    torch.manual_seed(0)
    exec({script!r})
    results.append(result)
for wanted, found in zip(*results, strict=True):
    assert torch.equal(wanted, found) if torch.is_tensor(wanted) else wanted == found
    print(found if isinstance(found, str) else found.shape)
"""
    env = hub_environment(f"http://{http_address(server)}", scratch)
    subprocess.run([sys.executable, "-c", program], env=env, check=True)
    sent = sum(line["sent_bytes"] for line in server.events("call") if line["method"] == "HubFile")
    weights = [path for path in Path(local).rglob("*") if path.suffix in (".safetensors", ".bin")]
    assert sent > 0.5 * sum(path.stat().st_size for path in weights) > 0


@pytest.mark.parametrize(
    ("repository", "script"),
    [
        ("HuggingFaceTB/SmolLM2-135M-Instruct", GENERATE),
        ("timm/resnet18.a1_in1k", CLASSIFY),
        ("sentence-transformers/all-MiniLM-L6-v2", EMBED),
    ],
    ids=["transformers", "timm", "sentence-transformers"],
)
def test_a_folder_under_a_root(start_server, root, tmp_path, repository, script):
    local = fetch_model(repository, root / "acme/model")
    server = start_server(*HTTP, "--shard-bytes", "32MiB", root=root)
    assert_same_outputs(server, tmp_path, script, local, "acme/model")


def test_a_pickled_diffusers_pipeline(start_server, root, tmp_path):
    from diffusers import DDPMPipeline, DDPMScheduler, UNet2DModel

    blocks = {"down_block_types": ["DownBlock2D"] * 2, "up_block_types": ["UpBlock2D"] * 2}
    unet = UNet2DModel(sample_size=16, block_out_channels=(32, 32), **blocks)
    pipeline = DDPMPipeline(unet, DDPMScheduler())
    pipeline.save_pretrained(tmp_path / "local")
    pipeline.save_pretrained(root / "acme/painter", safe_serialization=False)
    server = start_server(*HTTP, "--shard-bytes", "512KiB", root=root)
    assert_same_outputs(server, tmp_path, PAINT, tmp_path / "local", "acme/painter")


def test_a_training_checkpoint_published_with_a_rename_and_a_cast(start_server, root, tmp_path):
    from transformers import AutoModelForCausalLM

    run = fetch_model("distilbert/distilgpt2", root / "runs/7")
    local = shutil.copytree(run, tmp_path / "local", ignore=shutil.ignore_patterns("*.safetensors"))
    model = AutoModelForCausalLM.from_pretrained(run)
    state = {f"module.{name}": tensor for name, tensor in model.state_dict().items()}
    torch.save({"epoch": 3, "state_dict": state}, run / "last.ckpt")
    model.to(torch.bfloat16).save_pretrained(local)

    server = start_server(*HTTP, root=root)
    view = ["--top-level-key", "state_dict", "--rename", r"^module\.=", "--cast", "bf16"]
    server.cli("publish", "acme/best", "runs/7/last.ckpt", *view)
    assert_same_outputs(server, tmp_path, GENERATE, local, "acme/best")


def test_a_model_pulled_through_and_then_hf_download(start_server, tmp_path):
    repository = "sentence-transformers/all-MiniLM-L6-v2"
    local = fetch_model(repository, tmp_path / "local")
    files = files_in(local)
    with HubStorage() as storage, Hub(storage) as hub:
        hub.commit(repository, files)
        allow = ["--allow", f"hf://{repository}"]
        server = start_server(*HTTP, *allow, env=loopback_environment(hub.url))
        assert_same_outputs(server, tmp_path / "first", EMBED, local, repository)
        fetched = storage.sent_bytes
        assert_same_outputs(server, tmp_path / "second", EMBED, local, repository)
        assert storage.sent_bytes == fetched

        command = [Path(sys.executable).with_name("hf"), "download", repository]
        env = hub_environment(f"http://{http_address(server)}", tmp_path / "third")
        subprocess.run([*command, "--local-dir", tmp_path / "out"], env=env, check=True)
    assert files.items() <= files_in(tmp_path / "out").items()


def test_the_run_ai_streamer_reads_a_published_view(start_server, root, tmp_path):
    local = fetch_model("sentence-transformers/all-MiniLM-L6-v2", root / "source")
    (tmp_path / "tokens").write_text("read-write writer\nread-only reader\n")
    flags = ["--tokens-file", tmp_path / "tokens", "--shard-bytes", "30MiB"]
    server = start_server(*HTTP, *flags, root=root)
    server.metadata = [("authorization", "Bearer writer")]
    writer = clean_environment(LOADSTONE_TOKEN="writer")
    server.cli("publish", "acme/half", "source", "--cast", "bf16", env=writer)
    address = server.call("ListFiles", model="acme/half").bucket_address
    script = f"""
import torch
from runai_model_streamer import SafetensorsStreamer, list_safetensors
with SafetensorsStreamer() as streamer:
    streamer.stream_files(list_safetensors({address!r}))
    tensors = {{name: tensor.clone() for name, tensor in streamer.get_tensors()}}
torch.save(tensors, {str(tmp_path / "streamed.pt")!r})
"""
    env = clean_environment(
        **loopback_environment(f"http://{http_address(server)}"),
        HOME=str(tmp_path),
        AWS_ACCESS_KEY_ID="reader",
        AWS_SECRET_ACCESS_KEY="unused",
        AWS_EC2_METADATA_DISABLED="true",
        RUNAI_STREAMER_S3_USE_VIRTUAL_ADDRESSING="0",
    )
    subprocess.run([sys.executable, "-c", script], env=env, check=True)
    wanted = safetensors.torch.load_file(local / "model.safetensors")
    wanted = {name: t.bfloat16() if t.is_floating_point() else t for name, t in wanted.items()}
    torch.testing.assert_close(torch.load(tmp_path / "streamed.pt"), wanted, rtol=0, atol=0)
