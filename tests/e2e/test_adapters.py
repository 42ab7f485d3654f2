"""MergeLora and FoldWeightNorm against PEFT, diffusers, torch and NumPy."""

import json
import shutil
import subprocess

import loadstone
import ml_dtypes
import numpy as np
import pytest
from harness import BIN, PROJECT, Server, clean_environment, refused
from lora_files import PREFIX, coarse, factors, kohya, merge, merging, peft_files, product
from safetensors.numpy import load, load_file, save
from tenants import write_files
from weights import as_file, assert_same

FIXTURES = PROJECT / "tests/fixtures/adapters"
CASES = json.loads((FIXTURES / "cases.json").read_text())
BASE = {"model.fc.weight": coarse(7, 5, 3), "model.fc.bias": coarse(8, 5)}
FC = factors("model.fc")
A, B = FC
FOLD = {"steps": [{"fold_weight_norm": {}}]}


@pytest.fixture(scope="module")
def served(tmp_path_factory):
    root = shutil.copytree(FIXTURES, tmp_path_factory.mktemp("adapters") / "root")
    with Server(tmp_path_factory.mktemp("server"), root=root) as server:
        server.root = root
        yield server


@pytest.fixture
def put(served, tmp_path):
    """Writes a model, from its tensors or its files, and gives its name."""

    def write(name, content):
        is_files = all(isinstance(value, bytes) for value in content.values())
        files = content if is_files else {"model.safetensors": as_file(content)}
        write_files(served.root / tmp_path.name / name, files)
        return f"{tmp_path.name}/{name}"

    return write


def assert_close(tensors, weights):
    assert tensors.keys() == weights.keys()
    for name, wanted in weights.items():
        found = tensors[name].array
        assert (found.dtype, found.shape) == (wanted.dtype, wanted.shape), name
        np.testing.assert_allclose(found, wanted, 1e-6, 1e-6, err_msg=name)


@pytest.mark.parametrize("name", CASES)
def test_a_merge_gives_what_the_library_does(served, name):
    case = CASES[name]
    wanted = load_file(FIXTURES / case["base"] / "model.safetensors")
    wanted |= load_file(FIXTURES / name / "changed.safetensors")
    view = merging(f"{name}/{case.get('file', '')}", weight=case.get("weight"))
    (assert_same if case["exact"] else assert_close)(served.read(case["base"], view), wanted)

    files = served.files(
        "ExportModel", model=case["base"], view=view, format="EXPORT_FORMAT_FOLDER"
    )
    if case.get("tied") is not None:
        assert json.loads(files["config.json"])["tie_word_embeddings"] == case["tied"]


@pytest.mark.parametrize(
    ("name", "words"),
    [
        ("tied_output", "differs from the model that was trained"),
        ("tied_saved_output", "tie_word_embeddings"),
        ("new_head", "adds 'score.weight'"),
        ("resized", "resizes 'lm_head.weight'"),
    ],
)
def test_a_merge_that_changes_the_models_form_says_so(served, name, words):
    assert words in " ".join(served.manifest(CASES[name]["base"], merging(name)).warnings)


def test_tensors_that_are_one_stay_one(served):
    copy = {"copy": {"pattern": "model.embed_tokens", "replacement": "lm_head"}}
    manifest = served.manifest("tied", {"steps": [copy, merge("tied_both")]})
    [alias] = [tensor for tensor in manifest.tensors if tensor.alias_of]
    assert (alias.name, alias.alias_of) == ("model.embed_tokens.weight", "lm_head.weight")
    assert PREFIX + "lm_head.lora_A.weight" in alias.source_names


def tied_model(tensors):
    return {"model.safetensors": as_file(tensors), "config.json": b'{"tie_word_embeddings": true}'}


def embedding_factors(layer):
    """For a table of 5 rows of 3, and what they add to it at a scale of 2."""
    down, up = coarse(1, 2, 5), coarse(2, 3, 2)
    pair = {f"{PREFIX}{layer}.lora_embedding_A": down, f"{PREFIX}{layer}.lora_embedding_B": up}
    return peft_files(pair), 2 * (up @ down).T


def test_a_tie_holds_whatever_the_embedding_is_called(served, put):
    table = coarse(3, 5, 3)
    adapter, delta = embedding_factors("tokens")
    copy = {"copy": {"pattern": "tokens", "replacement": "lm_head"}}
    model = put("m", tied_model({"tokens.weight": table}))
    merged = served.read(model, {"steps": [copy, merge(put("a", adapter))]})
    assert_same(merged, {"tokens.weight": table + delta, "lm_head.weight": table + delta})


@pytest.mark.parametrize("layer", ["model.embed_tokens", "backbone.embeddings"])
def test_what_one_adapter_unties_stays_untied_for_the_next(served, put, layer):
    table, head = coarse(3, 5, 3), coarse(4, 5, 3)
    model = put("m", tied_model(BASE | {f"{layer}.weight": table}))
    saved = peft_files(FC | {PREFIX + "lm_head.weight": head}, modules_to_save=["lm_head"])
    adapter, delta = embedding_factors(layer)
    first, second = merge(put("first", saved)), merge(put("second", adapter))
    served.call("PublishModel", name="org/first", model=model, view={"steps": [first]})
    cast = {"cast": {"dtype": "DATA_TYPE_F32"}}
    served.call("PublishModel", name="org/cast", model="org/first", view={"steps": [cast]})
    for name, steps in [(model, [first, second]), ("org/first", [second]), ("org/cast", [second])]:
        merged = served.read(name, {"steps": steps})
        assert merged["lm_head.weight"].data == head.tobytes(), name
        assert merged[f"{layer}.weight"].data == (table + delta).tobytes(), name
    files = served.files("ExportModel", model="org/first", format="EXPORT_FORMAT_FOLDER")
    assert json.loads(files["config.json"])["tie_word_embeddings"] is False


def test_a_stored_copy_stays_tied_if_the_adapter_leaves_it_alone(served, put):
    table = coarse(3, 5, 3)
    model = put("m", tied_model(BASE | {"wte.weight": table, "lm_head.weight": table.copy()}))
    view = {"steps": [merge(put("a", peft_files(FC))), {"cast": {"dtype": "DATA_TYPE_F16"}}]}
    files = served.files("ExportModel", model=model, view=view, format="EXPORT_FORMAT_FOLDER")
    assert json.loads(files["config.json"])["tie_word_embeddings"] is True

    served.call("PublishModel", name="org/copies", model=model, view={"steps": view["steps"][:1]})
    adapter, delta = embedding_factors("wte")
    merged = served.read("org/copies", merging(put("b", adapter)))
    assert merged["lm_head.weight"].data == (table + delta).tobytes()


def test_a_weight_in_burns_layout_is_not_merged_the_wrong_way_round(served, put):
    weight, pair = coarse(3, 3, 3), factors("fc", outputs=3)
    model, step = put("m", {"fc.weight": weight}), merge(put("a", peft_files(pair)))
    modules = [{"pattern": "fc", "kind": "MODULE_KIND_LINEAR"}]
    conventions = {"stored_as": "CONVENTION_PYTORCH", "wanted_as": "CONVENTION_BURN"}
    adapt = {"adapt": conventions | {"modules": modules}}
    merged = served.read(model, {"steps": [step, adapt]})
    assert_same(merged, {"fc.weight": (weight + 2 * product(pair)).T})
    with refused("STEP_NOT_APPLICABLE", "before the Adapt step"):
        served.read(model, {"steps": [adapt, step]})


@pytest.mark.parametrize("component", ["connectors", "transformer_ref", "future"])
def test_the_scale_in_a_diffusers_file_is_never_passed_over(served, put, component):
    weight, pair = coarse(3, 5, 3), factors("fc", prefix=f"{component}.")
    config = json.dumps({f"{component}.r": 2, f"{component}.lora_alpha": 8})
    adapter = put("a", {"lora.safetensors": save(pair, {"lora_adapter_metadata": config})})
    model, view = put("m", {"fc.weight": weight}), merging(adapter)
    if component == "future":
        with refused("STEP_NOT_APPLICABLE", "--lora-component", "'future'"):
            served.read(model, view)
        view = merging(adapter, component=component)
    assert_same(served.read(model, view), {"fc.weight": weight + 4 * product(pair)})


def test_each_of_kohyas_layers_has_its_own_alpha(served, put):
    weight = coarse(3, 5, 3)
    base, adapter, wanted = {}, {}, {}
    for layer, alpha in {"to_q": 1, "to_k": 1, "to_v": 8, "to_out.0": None}.items():
        key = "lora_unet_attn1_" + layer.replace(".", "_")
        adapter |= kohya(key)
        if alpha is not None:
            adapter[f"{key}.alpha"] = np.array(alpha, "f2")
        base[f"attn1.{layer}.weight"] = weight.copy()
        wanted[f"attn1.{layer}.weight"] = weight + (alpha or 2) / 2 * product(kohya(key))
    assert_same(served.read(put("m", base), merging(put("a", adapter))), wanted)


def test_long_target_parameters_count_as_work(served, put):
    base = BASE | {f"t{i}": coarse(1, 1) for i in range(3000)}
    adapter = peft_files(FC, target_parameters=["x" * (3 << 20)])
    with refused("LIMIT_EXCEEDED", "max-view-work"):
        served.manifest(put("m", base), merging(put("a", adapter)))


def test_an_untied_output_layer_is_not_taken_for_the_embedding(served):
    view = {"steps": [{"select": {"exclude": ["lm_head"]}}, merge("resized")]}
    with refused("STEP_NOT_APPLICABLE", "lm_head.weight' finds no place"):
        served.read("llama", view)


@pytest.mark.parametrize("name", ["weight_norm", "weight_norm_parametrized"])
def test_weight_norm_is_folded_as_torch_does(served, name):
    assert_close(served.read(name, FOLD), load_file(FIXTURES / name / "folded/model.safetensors"))


def test_weight_norm_needs_both_halves_and_leaves_other_tensors(served, put):
    v, g = coarse(1, 4, 3), coarse(2, 4, 1)
    others = {"spectral.weight_v": v, "spectral.weight_u": g, "ln_g": g}
    model = put("m", {"rnn.weight_hh_l0_g": g, "rnn.weight_hh_l0_v": v, **others})
    folded = {"rnn.weight_hh_l0": v * g / np.linalg.norm(v, axis=1, keepdims=True)}
    assert_close(served.read(model, FOLD), others | folded)
    narrow = {"steps": [{"fold_weight_norm": {"pattern": "conv"}}]}
    assert "no weight norm" in served.manifest(model, narrow).warnings[0]
    for name, tensors, reason, words in [
        ("half", {"weight_g": g}, "STEP_NOT_APPLICABLE", "has no 'weight_v'"),
        ("shape", {"weight_g": g.T, "weight_v": v}, "STEP_NOT_APPLICABLE", "is no magnitude"),
        ("both", {"weight_g": g, "weight_v": v, "weight": v}, "NAME_COLLISION", "'weight'"),
    ]:
        with refused(reason, words):
            served.read(put(name, tensors), FOLD)


def test_a_large_merge_is_exact_in_any_range_and_layout(served, put):
    weight = np.random.default_rng(0).normal(size=(301, 1009)).astype(ml_dtypes.bfloat16)
    pairs = [factors("fc", seed, 301, 1009) for seed in (1, 2)]
    steps = [
        merge(put("a", peft_files(pairs[0]))),
        merge(put("b", peft_files(pairs[1])), weight=-1),
    ]
    wanted = weight
    for pair, scale in zip(pairs, (2, -2), strict=True):
        wanted = (wanted.astype("f4") + product(pair) * scale).astype(weight.dtype)
    model = put("m", {"fc.weight": weight})
    assert_same(served.read(model, {"steps": steps}), {"fc.weight": wanted})
    later = [{"slice": {"axis": 1, "start": 7, "stop": 530}}, {"permute": {}}]
    assert_same(served.read(model, {"steps": steps + later}), {"fc.weight": wanted[:, 7:530].T})
    chosen = [{"name": "fc.weight", "offset": 3001, "length": 200_003}]
    part = served.read(model, {"steps": steps}, tensors=chosen)["fc.weight"]
    assert part.data == wanted.tobytes()[3001:203_004]


@pytest.mark.parametrize(
    ("options", "reason", "words"),
    [
        ({"peft_type": "IA3", "r": "x"}, "FORMAT_UNSUPPORTED", "IA3"),
        *[
            ({"init_lora_weights": init}, "FORMAT_UNSUPPORTED", init)
            for init in ["pissa", "pissa_niter_4", "olora", "corda", "loftq", "lora_ga", "future"]
        ],
        ({"layer_replication": [[0, 1]]}, "FORMAT_UNSUPPORTED", "layer_replication"),
        ({"alora_invocation_tokens": [1]}, "FORMAT_UNSUPPORTED", "alora_invocation_tokens"),
        ({"use_qalora": True}, "FORMAT_UNSUPPORTED", "use_qalora"),
        ({"trainable_token_indices": [0]}, "FORMAT_UNSUPPORTED", "trainable_token_indices"),
        ({"r": 4}, "FILE_MALFORMED", "has rank 2"),
        ({"lora_alpha": "4"}, "FILE_MALFORMED", "'lora_alpha' is not a number"),
        ({"use_dora": True}, "FILE_MALFORMED", "no magnitude vector"),
        ({"alpha_pattern": {"(?<!x)fc": 1}}, "INVALID_PATTERN", "(?<!x)fc"),
        ({"modules_to_save": ["x"] * 1025}, "LIMIT_EXCEEDED", "max-adapter-listed-modules"),
        ({"notes": "x" * (4 << 20)}, "LIMIT_EXCEEDED", "max-adapter-config-bytes"),
    ],
)
def test_a_config_that_is_no_plain_sum_is_refused_by_name(served, put, options, reason, words):
    with refused(reason, words, "step 1 (merge_lora): adapter"):
        served.manifest(put("m", BASE), merging(put("a", peft_files(FC, **options))))


NO_FIT = "STEP_NOT_APPLICABLE"


@pytest.mark.parametrize(
    ("adapter", "reason", "words"),
    [
        (peft_files(FC | factors("model.fc1")), NO_FIT, ["fc1.lora_A", "nearest is 'model.fc.w"]),
        (peft_files(FC | {PREFIX + "norm.bias": coarse(1, 5)}), NO_FIT, ["norm.bias", "no place"]),
        (peft_files(FC | {PREFIX + "model.fc.bias": coarse(1, 6)}), NO_FIT, ["cannot replace"]),
        (peft_files(factors("model.fc", inputs=4)), NO_FIT, ["[2, 4]", "do not fit"]),
        (peft_files(factors("decoder.model.fc")), NO_FIT, ["no place"]),
        (peft_files({A: FC[A]}), "FILE_MALFORMED", ["lacks its layer's factor B"]),
        (peft_files({A: coarse(1, 0), B: coarse(1, 0)}), "FILE_MALFORMED", ["gathered"]),
        (peft_files(FC | {A: FC[A].astype("i4")}), "FILE_MALFORMED", ["floats"]),
        (FC, "FILE_MISSING", ["adapter_config.json"]),
        (BASE, NO_FIT, ["no LoRA factors"]),
        (kohya("lora_unet_model_fc1"), NO_FIT, ["lora_unet_model_fc1", "nearest is 'model.fc.w"]),
        (kohya("lora_unet_model_fc") | kohya("lora_te_fc"), NO_FIT, ["--lora-component"]),
        *[
            (kohya("lora_unet_model_fc") | {key: coarse(1, 5, 1)}, "FORMAT_UNSUPPORTED", [key])
            for key in [f"lora_unet_model_fc.{x}" for x in ("dora_scale", "hada_w1_a", "diff_b")]
        ],
        (
            kohya("lora_unet_model_fc") | {"lora_unet_model_fc.alpha": np.array(np.nan, "f4")},
            "FILE_MALFORMED",
            ["finite"],
        ),
    ],
)
def test_a_tensor_that_does_not_belong_is_named(served, put, adapter, reason, words):
    with refused(reason, *words):
        served.manifest(put("m", BASE), merging(put("a", adapter)))


def test_what_shapes_and_names_leave_open_is_refused(served, put):
    base = {"a.weight": coarse(1, 3, 5), "b.weight": coarse(2, 3, 3)}
    adapter = peft_files(factors("a") | factors("b", outputs=3))
    with refused(NO_FIT, "'b.weight'", "is square"):
        served.manifest(put("square", base), merging(put("mixed", adapter)))
    base = {"a.b_c.weight": coarse(1, 5, 3), "a_b.c.weight": coarse(2, 5, 3)}
    with refused(NO_FIT, "several of the model's names"):
        served.manifest(put("twins", base), merging(put("flat", kohya("lora_unet_a_b_c"))))
    grouped = {A: coarse(1, 2, 4, 3), B: coarse(2, 6, 1, 1)}
    with refused(NO_FIT, "grouped convolution"):
        model = put("grouped", {"model.fc.weight": coarse(1, 6, 2, 3)})
        served.manifest(model, merging(put("a", peft_files(grouped))))


def test_a_quantised_weight_must_be_dequantised_first(served, put):
    view = merging(put("a", peft_files(FC)))
    fp8 = {
        "model.fc.weight": coarse(1, 5, 3).astype(ml_dtypes.float8_e4m3fn),
        "model.fc.weight_scale_inv": np.array(2, "f4"),
    }
    for name, base in {"fp8": fp8, "gptq": {"model.fc.qweight": np.ones((1, 5), "i4")}}.items():
        with refused(NO_FIT, "--dequantize"):
            served.manifest(put(name, base), view)

    config = {"quantization_config": {"quant_method": "fp8"}}
    files = {"model.safetensors": as_file(fp8), "config.json": json.dumps(config).encode()}
    view["steps"].insert(0, {"dequantize": {"dtype": "DATA_TYPE_F32"}})
    wanted = 2 * fp8["model.fc.weight"].astype("f4") + 2 * product(FC)
    assert_same(served.read(put("configured", files), view), {"model.fc.weight": wanted})


@pytest.mark.parametrize(
    ("stored", "adapted", "suffix"),
    [
        ("attn.to_k", "unet.attn.processor.to_k_lora", "{}"),
        ("attn.to_out.0", "attn.processor.to_out_lora", "{}"),
        ("attn.to_out.0", "unet.attn.to_out.0", "lora.{}"),
        ("a.self_attn.q_proj", "text_encoder.a.self_attn.to_q_lora", "{}"),
        ("a.fc", "text_encoder.text_model.a.fc", "lora_linear_layer.{}"),
        ("model.diffusion_model.out.2", "lora_unet_out_2", "lora_{}"),
    ],
)
def test_older_spellings_find_their_layers(served, put, stored, adapted, suffix):
    pair = factors(adapted, prefix="", names=[suffix.format(half) for half in ("down", "up")])
    weight = coarse(3, 5, 3)
    merged = served.read(put("m", {f"{stored}.weight": weight}), merging(put("a", pair)))
    assert_same(merged, {f"{stored}.weight": weight + product(pair)})


def test_a_folder_may_hold_the_model_and_its_adapter(served, put):
    files = peft_files(FC, init_lora_weights="gaussian")
    files["adapter_config.json"] = b"\xef\xbb\xbf" + files["adapter_config.json"]
    both = put("both", files | {"model.safetensors": as_file(BASE), "config.json": b"{}"})
    folder = served.files(
        "ExportModel", model=both, view=merging(both), format="EXPORT_FORMAT_FOLDER"
    )
    assert set(folder) == {"model.safetensors", "config.json"}
    assert not served.manifest(both, merging(both)).warnings
    [warning] = served.manifest(both, merging(put("other", peft_files(FC)))).warnings
    assert "without the adapter" in warning
    wanted = BASE | {"model.fc.weight": BASE["model.fc.weight"] + 2 * product(FC)}
    assert_same(load(folder["model.safetensors"]), wanted)


def test_each_component_of_a_pipeline_takes_its_own_part(served, put):
    weight = coarse(3, 5, 3)
    components = ["unet", "text_encoder", "vae"]
    files = {f"{name}/model.safetensors": as_file({"fc.weight": weight}) for name in components}
    index = json.dumps({name: ["diffusers", "Model"] for name in components}).encode()
    pipeline = put("pipeline", files | {"model_index.json": index})
    pairs = {"unet": kohya("lora_unet_fc", 1), "text_encoder": kohya("lora_te1_text_model_fc", 2)}
    adapter = put("a", pairs["unet"] | pairs["text_encoder"])
    wanted = {name: weight + product(pair) for name, pair in pairs.items()} | {"vae": weight}

    def folder(model, view=None):
        files = served.files("ExportModel", model=model, view=view, format="EXPORT_FORMAT_FOLDER")
        return {name: load(files[f"{name}/model.safetensors"])["fc.weight"] for name in components}

    assert_same(folder(pipeline, merging(adapter)), wanted)
    served.call("PublishModel", name="org/pipeline", model=pipeline, view=merging(adapter))
    assert_same(folder("org/pipeline"), wanted)
    only_unet = merging(adapter, component="unet")
    assert_same(folder(pipeline, only_unet), wanted | {"text_encoder": weight})
    assert_same(served.read(f"{pipeline}/unet", only_unet), {"fc.weight": wanted["unet"]})
    parts = {"parts": [{"file": name, "prefix": f"{name}."} for name in components]}
    joined = served.read(pipeline, parts | merging(adapter))
    assert_same(joined, {f"{name}.fc.weight": array for name, array in wanted.items()})
    with refused(NO_FIT, "'text_encoder_2', which the pipeline does not have"):
        folder(pipeline, merging(put("b", pairs["unet"] | kohya("lora_te2_fc"))))
    with refused(NO_FIT, "its components are text_encoder, unet"):
        served.read(f"{pipeline}/vae", merging(adapter, component="vae"))


def test_the_cli_and_python_give_the_steps_and_local_use_needs_no_server(served, put, tmp_path):
    normed = {"weight_g": np.full((1, 1), 10, "f4"), "weight_v": np.array([[3, 4]], "f4")}
    model, adapter = put("m", BASE | normed), put("a=1", peft_files(FC))
    merged = BASE["model.fc.weight"] + 3 * product(FC)
    wanted = BASE | {"model.fc.weight": merged, "weight": np.array([[6, 8]], "f4")}
    view = loadstone.View().merge_lora(adapter, 0.5).merge_lora(adapter).fold_weight_norm()
    assert_same(dict(loadstone.connect(served.address).load(model, view)), wanted)

    flags = ["--merge-lora", adapter, "--lora-weight", "0.5", "--merge-lora", adapter]
    command = [BIN / "loadstone", "--local", "export", model, *flags, "--fold-weight-norm"]
    output = tmp_path / "out.safetensors"
    subprocess.run([*command, "-o", output], cwd=served.root, env=clean_environment(), check=True)
    assert_same(load_file(output), wanted)
    assert "must follow" in served.cli("ls", model, "--lora-weight", "2", check=False).stderr
    for view in [merging(""), merging(adapter, weight=float("inf"))]:
        with refused("INVALID_REQUEST"):
            served.manifest(model, view)
