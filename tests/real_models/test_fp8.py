"""Our FP8 quantisation beside that of transformers (blocks) and compressed-tensors (channels).

It needs compressed-tensors, and downloads 270 MB.
"""

import os
from types import SimpleNamespace

import computed
import loadstone
import numpy as np
import pytest
import safetensors.torch
import torch
import transformers as tf
from compressed_tensors.compressors import FloatQuantizationCompressor
from compressed_tensors.quantization import preset_name_to_scheme
from compressed_tensors.quantization.utils import calculate_qparams
from harness import Server
from http_port import HTTP, http_address
from huggingface_hub import snapshot_download
from loadstone import View
from transformers.integrations.finegrained_fp8 import (
    Fp8Dequantize,
    Fp8Quantize,
    replace_with_fp8_linear,
)

TEXT = torch.tensor([[504, 3575, 282, 4649, 314]])
ROW_SCHEME = preset_name_to_scheme("FP8_DYNAMIC", ["Linear"])
# SmolLM2 is 576 wide, which blocks of 128 do not divide. 0 stands for channel scales.
sides = pytest.mark.parametrize("side", [0, 64], ids=["channels", "blocks"])


def our_view(side, pattern=""):
    return View().quantize("fp8-block" if side else "fp8-channel", pattern, block_size=side)


def their_tensors(weight, side):
    """The codes and scales of a module's weight, by their names within it."""
    if side:
        config = tf.FineGrainedFP8Config(weight_block_size=(side, side))
        made = Fp8Quantize(SimpleNamespace(quantization_config=config)).convert({".weight": weight})
        return {name[1:]: tensor for name, tensor in made.items()}
    bounds = weight.amin(1, keepdim=True), weight.amax(1, keepdim=True)
    scale, _ = calculate_qparams(*bounds, ROW_SCHEME.weights)
    tensors = {"weight": weight, "weight_scale": scale}
    return FloatQuantizationCompressor.compress(tensors, ROW_SCHEME)


def their_round_trip(weight, side):
    tensors = their_tensors(weight, side)
    if side:
        return Fp8Dequantize(None).convert(tensors)["weight"].to(weight.dtype)
    return FloatQuantizationCompressor.decompress(tensors, ROW_SCHEME)["weight"]


def assert_same_bits(ours, theirs):
    """But for the bits of a NaN."""
    assert (ours.dtype, ours.shape) == (theirs.dtype, theirs.shape)
    ours, theirs = (computed.one_nan(tensor.float().numpy()) for tensor in (ours, theirs))
    assert ours.tobytes() == theirs.tobytes()


@pytest.fixture(scope="module")
def models(tmp_path_factory):
    return tmp_path_factory.mktemp("models")


@pytest.fixture(scope="module")
def server(models, tmp_path_factory):
    with Server(tmp_path_factory.mktemp("server"), *HTTP, root=models) as running:
        yield running


@pytest.fixture(scope="module")
def client(server):
    with loadstone.connect(server.address) as connected:
        yield connected


@pytest.fixture(scope="module")
def smol(models):
    (models / "smol").mkdir()
    wanted = ["model.safetensors", "*config.json"]
    for entry in os.scandir(snapshot_download("HuggingFaceTB/SmolLM2-135M", allow_patterns=wanted)):
        os.link(os.path.realpath(entry), models / "smol" / entry.name)
    return models / "smol"


@pytest.fixture
def through_http(server, client, tmp_path):
    """Publishes a view, and gives the folder that the hub's client gets of it."""

    def download(model, view):
        client.publish("acme/model", model, view)
        endpoint = f"http://{http_address(server)}"
        return snapshot_download("acme/model", endpoint=endpoint, cache_dir=tmp_path, token=False)

    return download


def load(folder, **options):
    model, report = tf.AutoModelForCausalLM.from_pretrained(
        folder, dtype=torch.bfloat16, output_loading_info=True, **options
    )
    assert not any(report.values()), report
    return model


def load_dequantized(folder, side):
    # Without a GPU, the method "fp8" does this by itself.
    options = {} if side else {"quantization_config": tf.CompressedTensorsConfig(dequantize=True)}
    return load(folder, **options)


@torch.no_grad()
def logits(model):
    return model(TEXT).logits.float()


@pytest.mark.parametrize("side", [0, 32], ids=["channels", "blocks"])
@pytest.mark.parametrize("dtype", [torch.bfloat16, torch.float16, torch.float32])
def test_zeros_and_values_that_are_not_finite(client, models, side, dtype):
    weight = torch.from_numpy(computed.awkward_matrix(np.float32)).to(dtype)
    name = f"awkward-{side}-{dtype}.safetensors"
    safetensors.torch.save_file({"weight": weight}, models / name)
    ours = client.load(name, our_view(side, "weight"), framework="torch")
    theirs = their_tensors(weight, side)
    assert ours.keys() == theirs.keys()
    for key, tensor in theirs.items():
        assert_same_bits(ours[key], tensor)


@sides
def test_smollm2(smol, through_http, side):
    expected = load(smol)
    plain_logits = logits(expected)
    folder = through_http("smol", our_view(side))
    served = safetensors.torch.load_file(f"{folder}/model.safetensors")
    for name, module in expected.model.named_modules(prefix="model"):
        if isinstance(module, torch.nn.Linear):
            for key, tensor in their_tensors(module.weight.data, side).items():
                assert_same_bits(served.pop(f"{name}.{key}"), tensor)
            module.weight.data = their_round_trip(module.weight.data, side)
    assert {tensor.dtype for tensor in served.values()} == {torch.bfloat16}

    expected_logits = logits(expected)
    assert not torch.equal(expected_logits, plain_logits)
    assert torch.equal(logits(load_dequantized(folder, side)), expected_logits)
    back = load(through_http("smol", our_view(side).dequantize("bf16")))
    assert not hasattr(back.config, "quantization_config")
    assert torch.equal(logits(back), expected_logits)
    if not side:
        # By default compressed-tensors keeps the codes, and quantises activations too.
        assert logits(load(folder))[0, -1].argmax() == expected_logits[0, -1].argmax()


SIZES = {"hidden_size": 64, "num_hidden_layers": 1, "num_attention_heads": 2, "vocab_size": 5000}
MLP = {"intermediate_size": 64, "num_key_value_heads": 2, **SIZES}
ARCHITECTURES = {
    "tied": tf.LlamaConfig(tie_word_embeddings=True, **MLP),
    "uneven": tf.LlamaConfig(**MLP | {"intermediate_size": 40}),
    "mixtral": tf.MixtralConfig(num_local_experts=2, **MLP),
    "qwen2_moe": tf.Qwen2MoeConfig(
        num_experts=4, moe_intermediate_size=32, shared_expert_intermediate_size=64, **MLP
    ),
    "neox": tf.GPTNeoXConfig(intermediate_size=64, **SIZES),
}


@pytest.fixture(scope="module", params=ARCHITECTURES)
def tiny(models, request):
    """The name of a small random model."""
    torch.manual_seed(0)
    model = tf.AutoModelForCausalLM.from_config(ARCHITECTURES[request.param])
    model.bfloat16().save_pretrained(models / request.param)
    return request.param


@pytest.mark.filterwarnings("ignore:.*stay plain")
@pytest.mark.parametrize("side", [0, 32], ids=["channels", "blocks"])
def test_transformers_decodes_other_architectures_as_we_do(client, through_http, tiny, side):
    wanted = load(through_http(tiny, our_view(side).dequantize("bf16"))).state_dict()
    loaded = [load_dequantized(through_http(tiny, our_view(side)), side)]
    if side:
        loaded += [client.from_pretrained(tf.AutoModelForCausalLM, tiny, our_view(side))]
    for model in loaded:
        torch.testing.assert_close(model.state_dict(), wanted, rtol=0, atol=0)


@pytest.mark.filterwarnings("ignore:.*stay plain")
def test_the_config_names_the_modules_that_a_gpu_would_keep_quantized(through_http, tiny):
    folder = through_http(tiny, our_view(32))
    served = safetensors.torch.load_file(f"{folder}/model.safetensors")
    model = tf.AutoModelForCausalLM.from_config(ARCHITECTURES[tiny])
    stated = tf.AutoConfig.from_pretrained(folder).quantization_config
    quantizer = tf.quantizers.AutoHfQuantizer.from_config(stated, pre_quantized=True)
    quantizer._normalize_modules_to_not_convert(model)
    settings = quantizer.quantization_config
    replace_with_fp8_linear(model, settings.modules_to_not_convert, settings, pre_quantized=True)

    def totals(tensors):
        """transformers renames and joins experts, so only the counts of elements compare."""
        return (
            sum(t.numel() for t in tensors.values() if t.dtype == torch.float8_e4m3fn),
            sum(t.numel() for key, t in tensors.items() if key.endswith("_scale_inv")),
        )

    assert totals(model.state_dict()) == totals(served) != (0, 0)
