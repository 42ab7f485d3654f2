"""Quantised checkpoints are recognised, and decode to what their libraries or NumPy compute."""

import json
import shutil

import loadstone
import numpy as np
import pytest
from computed import BF16, FP8, save_arrays
from harness import PROJECT, refused
from quantized_models import (
    DEQUANTIZE,
    FP8_BLOCKS,
    SCHEMES,
    assert_same_bits,
    awq,
    four_bits,
    fp8,
    gptq,
    gptq_settings,
    mlx,
    modelopt_nvfp4,
    packed_integers,
    packed_settings,
    save_model,
)
from safetensors.numpy import load_file
from stand_ins import Aws, Hub, HubStorage, loopback_environment

FIXTURES = PROJECT / "tests/fixtures/quantized"
PLAIN = {"steps": [DEQUANTIZE]}


def encodings(manifest):
    return {info.name: info.encoding for info in manifest.tensors if info.HasField("encoding")}


def test_each_library_gives_the_same_bits(start_server):
    server = start_server(root=FIXTURES)
    cases = sorted(FIXTURES.glob("*.safetensors"))
    assert len(cases) == 7
    for expected in cases:
        uploaded = server.cli("upload", FIXTURES / expected.stem).stdout.strip()
        for model in (expected.stem, uploaded):
            assert not server.manifest(model, PLAIN).warnings
            assert_same_bits(server.read(model, PLAIN), load_file(expected))


def test_weights_of_many_tiles_in_any_range(server, root):
    for scheme, (settings, make) in SCHEMES.items():
        wanted = save_model(root / scheme, settings, {"fc": make(160, 1056)})
        assert_same_bits(server.read(scheme, PLAIN), wanted)
        view = {"steps": [{"dequantize": {"dtype": "DATA_TYPE_BF16"}}]}
        rounded = wanted["fc.weight"].astype(BF16).tobytes()
        for offset, length in [(1, 6), (2107, 9001), (len(rounded) - 77, 77)]:
            part = {"name": "fc.weight", "offset": offset, "length": length}
            found = server.read(scheme, view, tensors=[part])["fc.weight"]
            assert found.data == rounded[offset : offset + length], scheme
        cut = {"steps": [DEQUANTIZE, {"slice": {"axis": 1, "start": 35, "stop": 70}}]}
        assert_same_bits(server.read(scheme, cut), {"fc.weight": wanted["fc.weight"][:, 35:70]})


def test_gptq_to_16_bits_across_panels_and_from_any_corner(server, root):
    for number, (group, options) in enumerate(
        [(128, {}), (96, {}), (-1, {}), (16, {}), (128, {"shuffled": True})]
    ):
        settings = gptq_settings(group_size=group, desc_act=bool(options))
        layer = gptq(8 if number else 528, 2208, group=group, **options)
        layers = {"a": layer} if options else {"a": layer, "b": without(layer, "g_idx")}
        wanted = save_model(root / str(number), settings, layers)
        for name, dtype in ("BF16", BF16), ("F16", "f2"):
            for row, column in (0, 0), (3, 64), (1, 8):
                steps = [{"dequantize": {"dtype": f"DATA_TYPE_{name}"}}]
                steps += [{"slice": {"start": row}}, {"slice": {"axis": 1, "start": column}}]
                cut = {key: x[row:, column:].astype(dtype) for key, x in wanted.items()}
                assert_same_bits(server.read(str(number), {"steps": steps}), cut)


def test_conv1d_layers_of_a_wrapped_gpt2_are_transposed_back(server, root):
    wanted = save_model(root / "m", None, {"decoder.c_proj": gptq(32, 32)})
    config = {"model_type": "vision-encoder-decoder", "decoder": {"model_type": "gpt2"}}
    config["quantization_config"] = gptq_settings()
    (root / "m/config.json").write_text(json.dumps(config))
    assert_same_bits(server.read("m", PLAIN), {key: x.T for key, x in wanted.items()})


def test_layers_that_differ_in_their_own_number_have_their_own_shapes(server, root):
    shapes = {"fc1": (64, 16), "fc2": (16, 64), "mlp.0": (64, 16), "mlp.2": (16, 64)}
    layers = {f"h.{i}.{name}": four_bits(*x) for i in range(12) for name, x in shapes.items()}
    wanted = save_model(root / "m", {"quant_method": "bitsandbytes"}, layers)
    assert_same_bits(server.read("m", PLAIN), wanted)


def test_awqs_scaled_activations_are_warned_of(server, root):
    layers = {"mlp.act": ({"scales": np.full(32, 2, "f2")}, None), "mlp.down": awq(8, 32)}
    save_model(root / "m", AWQ, layers)
    [warning] = server.manifest("m", PLAIN).warnings
    assert "AWQ divides activations by 'mlp.act.scales'" in warning


def without(layer, *names):
    return {key: part for key, part in layer[0].items() if key not in names}, layer[1]


def replaced(layer, **parts):
    return layer[0] | parts, layer[1]


MLX = SCHEMES["mlx"][0]
DYNAMIC = gptq_settings(dynamic={r"+:.*\.b$": {"bits": 8, "group_size": 64}, "-:.*head": {}})
ODD_MODELS = {
    "short blocks": (FP8_BLOCKS, {"a": fp8(34, 40), "b": fp8(1, 1), "c": fp8(5, 7, None)}),
    "short group": (gptq_settings(), {"a": gptq(8, 40), "b": without(gptq(8, 72), "g_idx")}),
    "dynamic": (DYNAMIC, {"m.a": gptq(32, 128), "m.b": gptq(32, 128, 8, 64)}),
    "padded words": (
        packed_settings(3, version="0.13.0"),
        {
            "a": packed_integers(12, 96, 3, padded=True),
            "b": packed_integers(12, 20, 3, padded=True),
        },
    ),
    "many layers": (packed_settings(), {f"{i}.m": packed_integers(3, 37) for i in range(20)}),
    "many settings": (
        {f"m.{i}": False for i in range(100)} | {"bits": 8, "group_size": 64, "a": MLX},
        {"a": mlx(2, 64)},
    ),
    "no config": (None, {"a": fp8(4, 9, None), "b": fp8(4, 9, (1, 9), "scale_weight")}),
}


def test_odd_shapes_and_settings(server, root):
    for name, (settings, layers) in ODD_MODELS.items():
        wanted = save_model(root / name, settings, layers)
        assert_same_bits(server.read(name, PLAIN), wanted)


AWQ = SCHEMES["awq"][0]
REFUSALS = [
    ({"quant_method": "hqq"}, gptq(8, 32), "method 'hqq'"),
    ({"quant_method": "aqlm"}, ({"codes": np.zeros((2, 2), "i2")}, None), "method 'aqlm'"),
    ({"quant_method": 7}, gptq(8, 32), "quant_method is '7'"),
    (None, gptq(8, 32), "no config says"),
    (None, fp8(64, 64), "no config gives the size of its blocks"),
    (None, modelopt_nvfp4(2, 16), "no config says"),
    (FP8_BLOCKS, fp8(64, 64, (16, 16)), "needs [2, 2]"),
    (FP8_BLOCKS, without(fp8(64, 64), "weight_scale_inv"), "no weight_scale_inv"),
    (FP8_BLOCKS | {"weight_block_size": [0, 32]}, fp8(64, 64), "two positive sizes"),
    (FP8_BLOCKS, replaced(fp8(8, 8), pre_quant_scale=np.ones(8, "f4")), "pre_quant_scale"),
    (gptq_settings(checkpoint_format="marlin"), gptq(8, 32), "'marlin'"),
    (gptq_settings(pack_dtype="int16"), gptq(8, 32), "'int16'"),
    (gptq_settings(5), gptq(8, 32), "5 bits"),
    (gptq_settings(8), gptq(8, 32), "'fc.qweight' has the shape [4, 8]"),
    (gptq_settings(group_size=0), gptq(8, 32), "group_size is 0"),
    (gptq_settings(group_size=16), gptq(8, 32), "'fc.scales' has the shape [1, 8]"),
    (gptq_settings(desc_act=True), without(gptq(8, 32), "g_idx"), "no g_idx"),
    ({"quant_method": "gptq"}, gptq(8, 32), "lacks bits"),
    (AWQ | {"version": "gemv"}, awq(8, 32), "'gemv'"),
    (AWQ, replaced(awq(8, 32), qzeros=np.zeros((1, 1), "f4")), "'fc.qzeros' is F32"),
    (packed_settings(format="marlin-24"), packed_integers(8, 32), "'marlin-24'"),
    (packed_settings(transform_config={"config_groups": {}}), packed_integers(8, 32), "rotated"),
    (packed_settings(3, version="0.16.0"), packed_integers(8, 20, 3), "how its codes of 3 bits"),
    (packed_settings(weights={"actorder": True}), packed_integers(8, 32), "no weight_g_idx"),
    ({"bits": [[4]], "group_size": 32}, mlx(2, 64), "bits is a list"),
    (packed_settings(), without(packed_integers(8, 32), "weight_zero_point"), "no weight_zero"),
    (
        packed_settings(),
        replaced(packed_integers(8, 32), weight_shape=np.array([8, -1])),
        "weight_shape [8, -1]",
    ),
    (
        packed_settings(
            config_groups={
                f"g{i}": {"targets": [f"re:{i}"], "weights": {"num_bits": 4}} for i in range(257)
            }
        ),
        packed_integers(8, 32),
        "max-target-patterns",
    ),
    ({"quant_method": "modelopt", "quant_algo": "W4A8_AWQ"}, modelopt_nvfp4(2, 16), "'w4a8_awq'"),
    ({"bits": 7, "group_size": 32}, mlx(2, 64), "7 bits"),
    ({"bits": 4, "group_size": 32, "mode": "new"}, mlx(2, 64), "'new'"),
]


def test_what_cannot_be_decoded_is_refused_by_name_and_still_served(server, root):
    for number, (settings, layer, words) in enumerate(REFUSALS):
        save_model(root / str(number), settings, {"fc": layer})
        [encoding] = encodings(server.manifest(number)).values()
        assert words in encoding.refusal
        with refused("STEP_NOT_APPLICABLE", "cannot decode 'fc.", words):
            server.manifest(number, PLAIN)
        assert_same_bits(server.read(number), {f"fc.{key}": x for key, x in layer[0].items()})


def test_values_that_contradict_the_shapes_end_the_read(server, root):
    index = np.full(32, 1, "i4")
    save_model(root / "index", gptq_settings(), {"fc": replaced(gptq(8, 32), g_idx=index)})
    with refused("FILE_MALFORMED", "g_idx names group 1"):
        server.read("index", PLAIN)

    layers = {f"m.{i}.fc": packed_integers(3, 37 + i // 19) for i in range(20)}
    save_model(root / "shape", packed_settings(), layers)
    with refused("TENSOR_UNSUPPORTED", "weight_shape differs"):
        server.read("shape", PLAIN)
    alone = server.read("shape", PLAIN | {"top_level_key": "m.19"})
    assert_same_bits(alone, {"fc.weight": layers["m.19.fc"][1]})

    tiled = {"weight": np.ones((2, 2), "i1"), "SCB": np.ones(2, "f4"), "weight_format": np.uint8(2)}
    save_model(root / "tiled", None, {"fc": (tiled, None)})
    with refused("TENSOR_UNSUPPORTED", "weight_format"):
        server.read("tiled", PLAIN)


def test_the_config_is_part_of_the_model(server, root):
    wanted = save_model(root / "m", None, {"fc": gptq(8, 64)})
    config, fingerprints = root / "m/config.json", set()
    settings = json.dumps(gptq_settings())
    for path, text, words in [
        (None, "", "no config says"),
        (root / "m/quantize_config.json", '{"bits": 4, "group_size": 32}', None),
        (config, '{"quantization_config": ', "config.json cannot be used: it is not valid JSON"),
        (config, " " * (16 << 20) + "{}", "max-config-bytes"),
        (config, f'\ufeff{{"most": -Infinity, "quantization_config": {settings}}}', None),
        (config, f'{{"text_config": {{"quantization_config": {settings}}}}}', None),
    ]:
        if path:
            path.write_text(text)
        for model in ("m", "m/model.safetensors"):
            manifest = server.manifest(model)
            if words:
                assert words in encodings(manifest)["fc.qweight"].refusal
            else:
                assert_same_bits(server.read(model, PLAIN), wanted)
        assert manifest.fingerprint not in fingerprints
        fingerprints.add(manifest.fingerprint)


def test_the_config_is_found_on_the_hub_and_in_a_bucket(start_server, tmp_path):
    wanted = save_model(tmp_path / "m", AWQ, {"fc": awq(8, 32)})
    files = {path.name: path.read_bytes() for path in (tmp_path / "m").iterdir()}
    with HubStorage() as storage, Hub(storage) as hub:
        hub.commit("org/m", files)
        server = start_server("--allow", "hf://org/", env=loopback_environment(hub.url))
        assert_same_bits(server.read("hf://org/m", PLAIN), wanted)
    with Aws() as aws:
        model = "s3://public/m/model.safetensors"
        aws.objects["/public/m/model.safetensors"] = files["model.safetensors"]
        server = start_server("--allow", "s3://", env=loopback_environment(aws.url))
        assert "no config says" in encodings(server.manifest(model))["fc.qweight"].refusal
        aws.objects["/public/m/config.json"] = files["config.json"]
        assert_same_bits(server.read(model, PLAIN), wanted)


def test_an_archive_has_its_own_config(server, root):
    wanted = save_model(root / "m", AWQ, {"fc": awq(8, 32)})
    shutil.make_archive(root / "packed", "zip", root, "m")
    assert_same_bits(server.read("packed.zip", PLAIN), wanted)


def test_torchs_own_are_unsupported_without_the_step(start_server):
    manifest = start_server(root=FIXTURES).manifest("torch")
    assert len(manifest.unsupported) == 6
    assert all("Dequantize" in tensor.reason for tensor in manifest.unsupported)


def test_the_cli_and_python_show_and_decode(server, root, tmp_path):
    wanted = save_model(root / "m", gptq_settings(), {"fc": gptq(8, 64)})["fc.weight"]
    assert "gptq codes of [8, 64]" in server.cli("ls", "m").stdout
    output = tmp_path / "out.safetensors"
    server.cli("export", "m", "--transpose", r"fc\.weight", "--dequantize", "f32", "-o", output)
    np.testing.assert_equal(load_file(output), {"fc.weight": wanted.T})
    assert "f16, bf16" in server.cli("ls", "m", "--dequantize", "i8", check=False).stderr

    with loadstone.connect(server.address) as client:
        manifest = client.manifest("m", loadstone.View().rename("^fc", "x"))
        companions = ("x.scales", "x.qzeros", "x.g_idx")
        encoding = loadstone.TensorEncoding("gptq", (8, 64), companions, None)
        assert manifest["x.qweight"].encoding == encoding
        assert manifest["x.scales"].encoding is None
        plain = client.load("m", loadstone.View().dequantize("f16"))
        np.testing.assert_array_equal(plain["fc.weight"], wanted.astype("f2"))


def test_a_pattern_chooses_weights_and_other_tensors_stay(server, root):
    layers = {"a": gptq(8, 32), "b": gptq(8, 32), "norm": ({"weight": np.ones(2, "f2")}, None)}
    save_model(root / "m", gptq_settings(), layers)
    step = {"dequantize": {"pattern": r"^a\.weight$", "dtype": "DATA_TYPE_F64"}}
    wanted = {f"b.{key}": part for key, part in layers["b"][0].items()}
    wanted |= {"a.weight": layers["a"][1].astype("f8"), "norm.weight": np.ones(2, "f2")}
    assert_same_bits(server.read("m", {"steps": [step]}), wanted)
    assert "only some" in server.call("ListFiles", model="m", view={"steps": [step]}).warnings[0]
    with refused("INVALID_REQUEST", "dtype"):
        server.manifest("m", {"steps": [{"dequantize": {}}]})

    save_arrays({"w": np.ones((2, 2), FP8)}, root / "unscaled.safetensors")
    assert_same_bits(server.read("unscaled.safetensors", PLAIN), {"w": np.ones((2, 2), FP8)})


@pytest.mark.parametrize("scheme", ["gptq 4", "mlx"])
def test_a_dequantized_folder_is_a_plain_model(server, root, tmp_path, scheme):
    settings, make = SCHEMES[scheme]
    name = "layers.0.q_proj"
    wanted = save_model(root / "m", settings, {name: make(32, 32)})
    (root / "m/quantize_config.json").write_text("{}")

    def export(to, *options):
        server.cli("export", "m", *options, "--format", "folder", "-o", tmp_path / to)
        return json.loads((tmp_path / to / "config.json").read_text())

    assert export("raw") == json.loads((root / "m/config.json").read_text())
    assert (tmp_path / "raw/quantize_config.json").exists()
    config = export("plain", "--dequantize", "f32")
    assert config == {"model_type": "llama", "dtype": "float32", "torch_dtype": "float32"}
    assert {path.name for path in (tmp_path / "plain").iterdir()} == {
        "config.json",
        "model.safetensors",
    }
    np.testing.assert_equal(load_file(tmp_path / "plain/model.safetensors"), wanted)

    config = export("fp8", "--dequantize", "bf16", "--quantize", "fp8-block-32")
    assert config["quantization_config"]["quant_method"] == "fp8" and "quantization" not in config
    assert (tmp_path / "fp8/config.json").read_text().count('"quantization_config"') == 1
