"""The Quantize step: its codes and scales, which weights it takes, and its folder's config."""

import json

import loadstone
import numpy as np
import pytest
from computed import (
    BF16,
    awkward_matrix,
    dequantize_fp8,
    quantize_blocks,
    quantize_rows,
    save_arrays,
)
from harness import Server, refused
from loadstone import View
from weights import assert_same

RNG = np.random.default_rng(0)
MATRICES = {
    "bf16": awkward_matrix(BF16),
    "f16": awkward_matrix("f2"),
    "f32": awkward_matrix("f4"),
    # Short blocks at both edges, in more than one tile; and a row that is longer than a tile.
    "ragged": RNG.standard_normal((300, 270)).astype(BF16),
    "long": RNG.standard_normal((2, 70_001)).astype("f4"),
}
LINEAR = [
    "model.layers.0.self_attn.q_proj",
    "model.layers.0.mlp.gate_proj",
    "model.layers.1.mlp.experts.0.w1",
    "encoder.layer.0.attention.output.dense",
]
OTHERS = [
    "dense",
    "h.0.attn.c_attn",
    "h.0.attn.c_proj",
    "model.embed_tokens",
    "model.layers.1.mlp.gate",
    "model.layers.1.mlp.router.proj",
    "t5.0.relative_attention_bias",
]
MODEL = {f"{name}.weight": RNG.standard_normal((32, 64)).astype(BF16) for name in LINEAR + OTHERS}
MODEL |= {
    "model.layers.0.self_attn.q_proj.bias": np.ones(32, BF16),
    "model.layers.0.post_proj_norm.weight": np.ones(32, BF16),
}
CONFIG = {"model_type": "llama", "dtype": "bfloat16"}
ROWS = {"scheme": "SCHEME_FP8_CHANNEL"}
BLOCKS = {"scheme": "SCHEME_FP8_BLOCK", "block_size": 32}


@pytest.fixture(scope="module")
def server(tmp_path_factory):
    root = tmp_path_factory.mktemp("root")
    save_arrays(MATRICES, root / "matrices")
    save_arrays(MODEL, root / "m/model.safetensors")
    (root / "m/config.json").write_text(json.dumps(CONFIG))
    with Server(tmp_path_factory.mktemp("server"), root=root) as running:
        yield running


def view_of(*steps, **quantize):
    return {"steps": [*steps, {"quantize": quantize}]}


def quantized(matrices, side=0):
    tensors = {}
    for name, matrix in matrices.items():
        scales = f"{name}_scale_inv" if side else f"{name}_scale"
        pair = quantize_blocks(matrix, side) if side else quantize_rows(matrix)
        tensors[name], tensors[scales] = pair
    return tensors


def encoded_modules(manifest):
    names = (info.name for info in manifest.tensors if info.HasField("encoding"))
    return sorted(name.removesuffix(".weight") for name in names)


def config_of(server, view, model="m"):
    files = server.files("ExportModel", model=model, view=view, format="EXPORT_FORMAT_FOLDER")
    pairs = json.loads(files["config.json"], object_pairs_hook=list)
    assert len(pairs) == len(dict(pairs))
    return json.loads(files["config.json"])


def test_channel_scales(server):
    assert_same(server.read("matrices", view_of(pattern=".", **ROWS)), quantized(MATRICES))


@pytest.mark.parametrize("side", [32, 128])
def test_block_scales(server, side):
    view = View().quantize("fp8-block", ".", block_size=0 if side == 128 else side)
    with loadstone.connect(server.address) as client, pytest.warns(match="not made of whole"):
        assert_same(client.load("matrices", view), quantized(MATRICES, side))


@pytest.mark.parametrize(("scheme", "side"), [("fp8-channel", 0), ("fp8-block-32", 32)])
def test_only_linear_layers_are_taken_by_default(server, tmp_path, scheme, side):
    out = tmp_path / "out.safetensors"
    assert not server.cli("export", "m", "--quantize", scheme, "-o", out).stderr.count("warning")
    linear = {f"{name}.weight": MODEL[f"{name}.weight"] for name in LINEAR}
    assert_same(server.read(server.upload(out.read_bytes())), MODEL | quantized(linear, side))


def test_what_stays_plain(server):
    tie = {"copy": {"pattern": "^model.layers.0.self_attn.q_proj", "replacement": "tied"}}
    manifest = server.manifest("m", view_of(tie, exclude=["experts", "^encoder"], **ROWS))
    assert encoded_modules(manifest) == ["model.layers.0.mlp.gate_proj"]

    manifest = server.manifest("m", view_of(scheme="SCHEME_FP8_BLOCK"))
    assert not encoded_modules(manifest) and "stay plain" in manifest.warnings[0]
    assert "nothing was quantized" in server.manifest("matrices", view_of(**ROWS)).warnings[0]


@pytest.mark.parametrize(("scheme", "side"), [(ROWS, 0), (BLOCKS, 32)])
def test_the_result_is_cut_and_decoded_as_a_stored_one_is(server, scheme, side):
    name = f"{LINEAR[0]}.weight"
    view = view_of({"select": {"include": [name]}}, **scheme)
    (_, codes), (scales_name, scales) = quantized({name: MODEL[name]}, side).items()
    encoding = server.manifest("m", view).tensors[0].encoding
    assert (encoding.shape, encoding.companions) == ([32, 64], [scales_name])

    view["steps"].append({"shard": {"pattern": "weight$", "axis": 1, "index": 1, "count": 2}})
    wanted = {name: codes[:, 32:], scales_name: scales[:, -1:]}
    assert_same(server.read("m", view), wanted)
    view["steps"].append({"dequantize": {"dtype": "DATA_TYPE_F32"}})
    plain = dequantize_fp8(codes, scales, (side, side) if side else (1, 64))
    assert_same(server.read("m", view), {name: plain[:, 32:]})
    assert not server.manifest("m", view).warnings


def test_the_config_for_blocks(server):
    config = config_of(server, view_of(exclude=["experts"], **BLOCKS))
    quantization = config.pop("quantization_config")
    assert config == CONFIG
    assert (quantization["quant_method"], quantization["weight_block_size"]) == ("fp8", [32, 32])
    skipped = set(quantization["modules_to_not_convert"])
    assert skipped > {"lm_head", "model.layers.1.mlp.experts", *OTHERS[1:]}
    # transformers would skip every module whose name ends in a bare "dense".
    assert "dense$" in skipped and not skipped & {"dense", *LINEAR[:2]}


def test_the_config_for_channels_and_of_a_published_name(server):
    server.call("PublishModel", name="acme/fp8", model="m", view=view_of(**ROWS))
    quantization = config_of(server, None, "acme/fp8")["quantization_config"]
    assert quantization["config_groups"]["group_0"]["weights"]["strategy"] == "channel"
    assert set(quantization["ignore"]) > {"lm_head", *OTHERS}
    assert not set(quantization["ignore"]) & {*LINEAR, "model.layers.1.mlp.experts"}


def test_the_config_follows_later_steps(server, tmp_path):
    server.cli("export", "m", "--quantize=fp8-channel", "--format=folder", "-o", tmp_path / "q")
    stored = server.cli("upload", tmp_path / "q").stdout.strip()
    back = {"dequantize": {"dtype": "DATA_TYPE_BF16"}}
    again = config_of(server, view_of(back, **BLOCKS), stored)
    assert again["quantization_config"]["quant_method"] == "fp8"
    assert "quantization_config" not in config_of(server, {"steps": [{"quantize": ROWS}, back]})

    more = config_of(server, view_of(pattern="embed_tokens", **ROWS), stored)
    assert "model.embed_tokens" not in more["quantization_config"]["ignore"]

    mixed = view_of({"quantize": {"pattern": "q_proj", **ROWS}}, pattern="gate_proj", **BLOCKS)
    with refused("STEP_NOT_APPLICABLE", "one quantization", "q_proj"):
        config_of(server, mixed)


@pytest.mark.parametrize(
    ("view", "reason", "words"),
    [
        (view_of(), "INVALID_REQUEST", "set `scheme`"),
        (view_of(block_size=64, **ROWS), "INVALID_REQUEST", "only for"),
        (view_of(**BLOCKS | {"block_size": 48}), "INVALID_REQUEST", "is 48"),
        (view_of({"cast": {"dtype": "DATA_TYPE_F64"}}, **ROWS), "STEP_NOT_APPLICABLE", "cast it"),
        (view_of({"quantize": ROWS}, **BLOCKS), "STEP_NOT_APPLICABLE", "Dequantize"),
        (
            view_of({"rename": {"pattern": "bias$", "replacement": "weight_scale"}}, **ROWS),
            "NAME_COLLISION",
            "weight_scale",
        ),
        (
            view_of({"pad": {"pattern": "dense", "size": 5_000_000}}, pattern="^dense", **ROWS),
            "LIMIT_EXCEEDED",
            "max-kept-bytes",
        ),
    ],
)
def test_refusals(server, view, reason, words):
    with refused(reason, words):
        server.manifest("m", view)


def test_the_memory_for_scales_counts_as_work(server):
    tall = {"name": "t", "dtype": "DATA_TYPE_F16", "shape": [4_000_000, 1]}
    steps = [{"constant": tall | {"name": f"t{i}"}} for i in range(70)]
    with refused("LIMIT_EXCEEDED", "max-view-work"):
        server.manifest("m", view_of(*steps, pattern=r"^t\d+$", **ROWS))


def test_the_cli_names_the_schemes(server):
    done = server.cli("ls", "m", "--quantize", "int4", check=False)
    assert done.returncode != 0 and "fp8-channel" in done.stderr
