"""Client.from_pretrained() and folder exports beside transformers' own loading of the same files.

It downloads 1.9 GB of models.
"""

import json
import os
import re

import loadstone
import pytest
import torch
import transformers as tf
from harness import PROJECT, Server
from huggingface_hub import snapshot_download
from stand_ins import Hub, HubStorage, loopback_environment

GPT2, SMOL = "openai-community/gpt2", "HuggingFaceTB/SmolLM2-135M"
TEXT = {"input_ids": torch.tensor([[5, 60, 700, 8000]])}
START = {"decoder_input_ids": torch.tensor([[1, 2]])}
# Each model's class and inputs, and what keeps its tensors from fitting that class as they are.
MODELS = {
    # Tied weights, no prefix and obsolete buffers.
    GPT2: (tf.AutoModelForCausalLM, TEXT),
    # Tied weights, in BF16.
    SMOL: (tf.AutoModelForCausalLM, TEXT),
    # One tensor under four names.
    "google-t5/t5-small": (tf.AutoModelForSeq2SeqLM, TEXT | START),
    # LayerNorm's old names, and a head that is not wanted.
    "google-bert/bert-base-uncased": (tf.BertForMaskedLM, TEXT),
    # A generation config that decoding depends on.
    "openai/whisper-tiny": (
        tf.AutoModelForSpeechSeq2Seq,
        {"input_features": torch.ones(1, 80, 3000)} | START,
    ),
    "microsoft/resnet-50": (
        tf.AutoModelForImageClassification,
        {"pixel_values": torch.ones(1, 3, 64, 64)},
    ),
}
SIZES = {
    "hidden_size": 8,
    "intermediate_size": 8,
    "num_hidden_layers": 1,
    "num_attention_heads": 2,
    "vocab_size": 9000,
}
WANTED = ["model.safetensors", "*config.json", "tokenizer.json", "vocab.*", "merges.txt"]


@pytest.fixture(scope="module")
def hub_root(tmp_path_factory):
    return tmp_path_factory.mktemp("models")


@pytest.fixture(scope="module")
def client(hub_root, tmp_path_factory):
    flags = ["--share-socket", tmp_path_factory.mktemp("s") / "s"]
    with (
        Server(tmp_path_factory.mktemp("server"), *flags, root=hub_root) as server,
        loadstone.connect(server.address) as connected,
    ):
        yield connected


@pytest.fixture
def local(hub_root):
    """Puts a hub's model under the root, and gives its folder."""

    def fetch(repo):
        if not (hub_root / repo).exists():
            (hub_root / repo).mkdir(parents=True)
            for entry in os.scandir(snapshot_download(repo, allow_patterns=WANTED)):
                os.link(os.path.realpath(entry), hub_root / repo / entry.name)
        return hub_root / repo

    return fetch


@pytest.fixture
def tiny(hub_root, request):
    """A small random Llama under the root: its name, and its folder."""
    name = re.sub(r"\W", "_", request.node.name)
    config = tf.LlamaConfig(tie_word_embeddings=True, **SIZES)
    tf.LlamaForCausalLM(config).save_pretrained(hub_root / name)
    return name, hub_root / name


def ties(model):
    names = {}
    for name, parameter in model.named_parameters(remove_duplicate=False):
        names.setdefault(id(parameter), []).append(name)
    return sorted(names.values())


def settings(config):
    return {name: value for name, value in config.to_dict().items() if name != "_name_or_path"}


def assert_same_model(ours, theirs, inputs=TEXT):
    assert (type(ours), ours.training) == (type(theirs), False)
    assert settings(ours.config) == settings(theirs.config)
    if theirs.can_generate():
        assert settings(ours.generation_config) == settings(theirs.generation_config)
    assert_same_weights(ours, theirs, inputs)


def assert_same_weights(ours, theirs, inputs=TEXT):
    assert ties(ours) == ties(theirs)
    actual, expected = ours.state_dict(), theirs.state_dict()
    assert actual.keys() == expected.keys()
    for name, tensor in expected.items():
        assert actual[name].dtype == tensor.dtype and torch.equal(actual[name], tensor), name
    with torch.no_grad():
        # A matrix product's last bits depend on how its operands are aligned.
        torch.testing.assert_close(ours(**inputs)[0], theirs(**inputs)[0], rtol=1e-4, atol=1e-4)


@pytest.mark.parametrize("repo", MODELS)
def test_hub_models_are_as_transformers_loads_them(client, local, repo):
    kind, inputs = MODELS[repo]
    theirs = kind.from_pretrained(local(repo))
    assert_same_model(client.from_pretrained(kind, repo), theirs, inputs)


@pytest.mark.parametrize("repo", [GPT2, SMOL])
def test_generating_text_with_the_tokenizer(client, local, repo):
    def generate(tokenizer, model):
        prompt = tokenizer("The capital of France is", return_tensors="pt")
        return tokenizer.decode(model.generate(**prompt, max_new_tokens=4, do_sample=False)[0])

    kinds = (tf.AutoTokenizer, tf.AutoModelForCausalLM)
    expected = generate(*(kind.from_pretrained(local(repo)) for kind in kinds))
    assert (
        generate(*(client.from_pretrained(kind, repo, route="stream") for kind in kinds))
        == expected
    )


def test_a_processor_and_a_config(client, local):
    repo, sound = "openai/whisper-tiny", torch.arange(1600.0).sin().numpy()
    theirs = tf.AutoProcessor.from_pretrained(local(repo))
    ours = client.from_pretrained(tf.AutoProcessor, repo)
    for given in ({"text": "Hello"}, {"audio": sound, "sampling_rate": 16_000}):
        actual, expected = (dict(each(**given, return_tensors="pt")) for each in (ours, theirs))
        torch.testing.assert_close(actual, expected, rtol=0, atol=0)
    config = client.from_pretrained(tf.AutoConfig, repo)
    assert settings(config) == settings(tf.AutoConfig.from_pretrained(local(repo)))


def test_an_exported_folder_opens(client, local, tmp_path):
    kind, view = tf.AutoModelForCausalLM, loadstone.View().cast("bf16")
    theirs = kind.from_pretrained(local(GPT2), dtype="bfloat16")
    client.export_folder(GPT2, tmp_path, view, max_shard_bytes=100_000_000)
    assert len(list(tmp_path.glob("*.safetensors"))) == 3
    assert_same_model(kind.from_pretrained(tmp_path), theirs)
    assert tf.AutoTokenizer.from_pretrained(tmp_path)("Hello")["input_ids"] == [15496]


def test_the_documented_recipe_for_load_state_dict(client, local):
    page = (PROJECT / "docs/python-client.md").read_text()
    code = re.search(r"## Your own module\n.*?```python\n(.*?)```", page, re.S)[1]
    config = tf.AutoConfig.from_pretrained(local(GPT2))
    module = tf.AutoModelForCausalLM.from_config(config)
    exec(code, {"client": client, "module": module, "View": loadstone.View})
    assert_same_weights(module.eval(), tf.AutoModelForCausalLM.from_pretrained(local(GPT2)))


@pytest.mark.parametrize(
    "options",
    [
        {"dtype": "bfloat16"},
        {"dtype": "auto"},
        {"attn_implementation": "eager", "rms_norm_eps": 0.5},
        {"device_map": "cpu"},
        {"generation_config": tf.GenerationConfig(max_length=7)},
    ],
    ids=lambda options: next(iter(options)),
)
@pytest.mark.parametrize("kind", [tf.AutoModelForCausalLM, tf.LlamaForCausalLM])
def test_options_mean_what_they_do_in_transformers(client, tiny, kind, options):
    name, folder = tiny
    ours = client.from_pretrained(kind, name, **options)
    theirs = kind.from_pretrained(folder, **options)
    assert_same_model(ours, theirs)
    assert ours.config._attn_implementation == theirs.config._attn_implementation


def test_a_training_checkpoint_with_a_rename_and_a_cast(client, tiny, tmp_path):
    name, folder = tiny
    kind = tf.AutoModelForCausalLM
    state = {f"module.{key}": t for key, t in kind.from_pretrained(folder).state_dict().items()}
    torch.save({"state_dict": state, "epoch": 3}, folder / "last.pt")
    view = loadstone.View(top_level_key="state_dict").cast("bf16")
    with pytest.raises(loadstone.LoadstoneError, match=r"such as 'module\..*MODEL_DOES_NOT_FIT"):
        client.from_pretrained(kind, f"{name}/last.pt", view)

    ours = client.from_pretrained(kind, f"{name}/last.pt", view.rename(r"^module\.", ""))
    theirs = kind.from_pretrained(folder, dtype="bfloat16")
    assert_same_model(ours, theirs)
    ours.save_pretrained(tmp_path)
    assert_same_model(kind.from_pretrained(tmp_path), theirs)


def test_a_hubs_model_and_a_name_published_from_it(start_server, tiny):
    kind, folder = tf.AutoModelForCausalLM, tiny[1]
    with HubStorage() as storage, Hub(storage) as hub:
        hub.commit("acme/tiny", {path.name: path.read_bytes() for path in folder.iterdir()})
        server = start_server("--allow", "hf://acme/", env=loopback_environment(hub.url))
        with loadstone.connect(server.address) as client:
            client.publish("acme/half", "hf://acme/tiny", loadstone.View().cast("bf16"))
            plain = client.from_pretrained(kind, "hf://acme/tiny")
            half = client.from_pretrained(kind, "acme/half")
    assert_same_model(plain, kind.from_pretrained(folder))
    assert_same_model(half, kind.from_pretrained(folder, dtype="bfloat16"))


def test_experts_that_transformers_fuses_as_it_loads(client, hub_root):
    config = tf.MixtralConfig(num_key_value_heads=2, num_local_experts=3, **SIZES)
    tf.MixtralForCausalLM(config).save_pretrained(hub_root / "moe", max_shard_size=100_000)
    kind = tf.AutoModelForCausalLM
    assert_same_model(client.from_pretrained(kind, "moe"), kind.from_pretrained(hub_root / "moe"))


def test_the_text_model_of_a_composite_config(client, hub_root):
    text = tf.Llama4TextConfig(num_key_value_heads=2, pad_token_id=0, **SIZES)
    tf.Llama4ForCausalLM(text).save_pretrained(hub_root / "both")
    tf.Llama4Config(text_config=text).save_pretrained(hub_root / "both")
    kind = tf.AutoModelForCausalLM
    assert_same_model(client.from_pretrained(kind, "both"), kind.from_pretrained(hub_root / "both"))


def test_a_new_head_must_be_allowed(client, tiny):
    kind = tf.AutoModelForSequenceClassification
    with pytest.raises(loadstone.LoadstoneError, match=r"score\.weight.*allow_missing"):
        client.from_pretrained(kind, tiny[0])
    model, report = client.from_pretrained(
        kind, tiny[0], allow_missing=True, num_labels=5, output_loading_info=True
    )
    assert (model.score.out_features, set(report["missing_keys"])) == (5, {"score.weight"})


def test_generation_settings_in_an_older_config(client, tiny):
    name, folder = tiny
    (folder / "generation_config.json").unlink()
    fields = json.loads((folder / "config.json").read_text())
    (folder / "config.json").write_text(json.dumps(fields | {"num_beams": 3}))
    ours = client.from_pretrained(tf.AutoModelForCausalLM, name)
    assert ours.generation_config.num_beams == 3
    assert_same_model(ours, tf.AutoModelForCausalLM.from_pretrained(folder))


def test_mistakes_name_their_remedy(client, tiny):
    name, folder = tiny
    with pytest.raises(TypeError, match="give a class"):
        client.from_pretrained(name, tf.AutoModel)
    with pytest.raises(ValueError, match="export_folder"):
        client.from_pretrained(tf.AutoModel, name, trust_remote_code=True)
    (folder / "config.json").unlink()
    with pytest.raises(loadstone.LoadstoneError, match=r"no file 'config\.json'"):
        client.from_pretrained(tf.AutoModel, name)
