"""Steps that cut and join keep a weight quantised, and it then decodes to NumPy's cut or join."""

import shutil

import numpy as np
from harness import PROJECT, refused
from quantized_models import (
    DEQUANTIZE,
    FP8_BLOCKS,
    SCHEMES,
    assert_same_bits,
    awq,
    fp8,
    gptq,
    gptq_settings,
    save_model,
)
from safetensors.numpy import load_file

FIXTURES = PROJECT / "tests/fixtures/quantized"
WEIGHT = r"\.weight$"


def steps(*listed):
    return {"steps": list(listed)}


def half(pattern, axis):
    return {"shard": {"pattern": pattern, "axis": axis, "index": 1, "count": 2}}


def join(axis=0, ending=WEIGHT, **more):
    patterns = [f"^{module}({ending})" for module in "ab"]
    return {"concat": {"patterns": patterns, "replacement": "ab${1}", "axis": axis, **more}}


def test_the_llama_view_gives_a_rank_that_is_still_quantized(server, root):
    shapes = {"q": (128, 64), "k": (64, 64), "v": (64, 64), "o": (64, 128)}
    shapes |= {"gate": (192, 64), "up": (192, 64), "down": (64, 192)}
    view = ["--view", PROJECT / "examples/views/llama_rank.json"]
    view += ["--set", "rank=1", "--set", "ranks=2", "--set", "head_size=32"]
    for scheme, (settings, make) in SCHEMES.items():
        layers = {f"m.{name}_proj": make(*shape) for name, shape in shapes.items()}
        save_model(root / scheme, settings, layers)
        halves = {
            name: np.split(layers[f"m.{name}_proj"][1], 2, int(name in ("o", "down")))[1]
            for name in shapes
        }
        wanted = {
            "m.qkv_proj.weight": np.concatenate([halves[name] for name in "qkv"]),
            "m.gate_up_proj.weight": np.concatenate([halves["gate"], halves["up"]]),
            "m.o_proj.weight": halves["o"],
            "m.down_proj.weight": halves["down"],
        }
        published = "ranks/" + scheme.replace(" ", "-")
        assert "warning" not in server.cli("publish", published, scheme, *view).stderr, scheme
        assert_same_bits(server.read(published, steps(DEQUANTIZE)), wanted)
        stored = server.read(published)
        for key, part in layers["m.q_proj"][0].items():
            assert stored[f"m.qkv_proj.{key}"].array.dtype == part.dtype
        # A shuffled cut keeps all groups, and joined scalars become one for each row.
        if "shuffled" not in scheme and scheme != "modelopt":
            rank = root / f"{scheme} rank"
            server.cli("export", published, "--format", "folder", "-o", rank)
            assert_same_bits(server.read(rank.name, steps(DEQUANTIZE)), wanted)


def test_slice_split_and_concat_along_either_axis(server, root):
    for scheme, (settings, make) in SCHEMES.items():
        a, b = save_model(root / scheme, settings, {"a": make(64, 96), "b": make(64, 96)}).values()
        split = {"split": {"pattern": r"^a\.weight$", "replacements": ["x.weight", "y.weight"]}}
        cases = [
            (join(stack=True), {"ab": np.stack([a, b])}),
            (split, {"x": a[:32], "y": a[32:], "b": b}),
            (
                {"slice": {"pattern": WEIGHT, "axis": -1, "start": 32}},
                {"a": a[:, 32:], "b": b[:, 32:]},
            ),
        ]
        if scheme in ("fp8 blocks", "gptq 3", "gptq 4", "awq", "packed", "mlx"):
            cases.append((join(1), {"ab": np.concatenate([a, b], 1)}))
        else:
            cases.append((join(0), {"ab": np.concatenate([a, b])}))
        for step, wanted in cases:
            assert not server.manifest(scheme, steps(step)).warnings, (scheme, step)
            found = server.read(scheme, steps(step, DEQUANTIZE))
            assert_same_bits(found, {f"{name}.weight": x for name, x in wanted.items()})


def test_experts_and_copies(server, root):
    for case, name, axis in [("fp8", "experts.up_proj", 0), ("mxfp4", "experts.up_proj", 1)]:
        shutil.copytree(FIXTURES / case, root / case)
        wanted = load_file(FIXTURES / f"{case}.safetensors")[name]
        start = 32 if axis else 1
        cut = {"slice": {"pattern": "up_proj$", "axis": axis, "start": start}}
        found = server.read(case, steps(cut, DEQUANTIZE))[name].array
        np.testing.assert_array_equal(found, wanted[:, start:] if axis else wanted[start:])

    [a] = save_model(root / "m", gptq_settings(), {"a": gptq(16, 64)}).values()
    view = steps({"copy": {"pattern": "^a", "replacement": "b"}}, half(r"^b\.weight$", 1))
    assert not server.manifest("m", view).warnings
    view["steps"].append(DEQUANTIZE)
    assert_same_bits(server.read("m", view), {"a.weight": a, "b.weight": a[:, 32:]})


def test_what_blocks_do_not_allow_is_explained(server, root):
    save_model(root / "fp8", FP8_BLOCKS, {"a": fp8(80, 32), "b": fp8(80, 32)})
    save_model(root / "gptq", gptq_settings(), {"a": gptq(8, 32)})
    save_model(root / "bare", None, {"a": gptq(16, 32)})
    save_model(root / "rows", SCHEMES["fp8 rows"][0], {m: fp8(2, 4, (1, 4)) for m in "ab"})
    plain = ({"weight": np.ones((32, 32), "f2")}, None)
    save_model(root / "mixed", FP8_BLOCKS, {"a": fp8(32, 32), "b": plain})
    shutil.copytree(FIXTURES / "bitsandbytes", root / "bnb")
    for model, step, words in [
        ("fp8", half(WEIGHT, 0), "blocks of 32 elements along the weight's axis 0, and element 40"),
        ("fp8", join(), "element 80 lies within one"),
        ("gptq", half(WEIGHT, 0), "'a.qzeros' has blocks of 8"),
        ("bare", half(WEIGHT, 0), "no config says"),
        ("rows", join(1), "holds for all of axis 1"),
        ("mixed", join(), "'b.weight' (F16 [32, 32]) cannot be joined with a quantized weight"),
        ("bnb", half(r"fp4\.weight$", 0), "blocks that cross rows"),
    ]:
        with refused("STEP_NOT_APPLICABLE", words):
            server.manifest(model, steps(step))


def test_a_cut_that_blocks_forbid_can_be_had_raw(server, root):
    parts, _ = layer = fp8(80, 32)
    save_model(root / "m", FP8_BLOCKS, {"a": layer})
    with refused("STEP_NOT_APPLICABLE", "a Select step that excludes their scales"):
        server.manifest("m", steps(half(WEIGHT, 0)))
    raw = {"a.weight": parts["weight"][40:]}
    without_scales = steps({"select": {"exclude": ["scale"]}}, half(WEIGHT, 0))
    assert_same_bits(server.read("m", without_scales), raw)
    with_scales = steps({"slice": {"pattern": "scale"}}, half(WEIGHT, 0))
    raw["a.weight_scale_inv"] = parts["weight_scale_inv"]
    assert_same_bits(server.read("m", with_scales), raw)
    for view in without_scales, with_scales:
        assert server.manifest("m", view).warnings


def test_pad_and_scale_do_not_pass_over_codes_of_another_name(server, root):
    plain = ({"weight": np.ones((8, 32), "f2")}, None)
    save_model(root / "m", gptq_settings(), {"embed": plain, "head": gptq(8, 32)})
    for step in (
        {"pad": {"pattern": WEIGHT, "size": 9}},
        {"scale": {"pattern": WEIGHT, "factor": 2}},
    ):
        with refused("STEP_NOT_APPLICABLE", "'head.qweight'"):
            server.manifest("m", steps(step))


def test_group_indices_are_checked_as_they_are_read(server, root):
    layers = {"a": gptq(8, 64, shuffled=True), "b": gptq(8, 64)}
    save_model(root / "m", gptq_settings(), layers)
    with refused("STEP_NOT_APPLICABLE", "g_idx differ"):
        server.read("m", steps(join()))
    with refused("FILE_MALFORMED", "desc_act"):
        server.read("m", steps(half(WEIGHT, 1)))


def test_views_that_cut_the_stored_tensors_themselves_are_left_to_it(server, root):
    def cut(parts, axis):
        return {f"a.{key}": np.split(part, 2, axis)[1] for key, part in parts.items()}

    layer = fp8(128, 64)
    save_model(root / "fp8", FP8_BLOCKS, {"a": layer})
    for view in [
        steps(half(WEIGHT, 0), half("scale", 0)),
        steps(half("scale", 0), half(WEIGHT, 0)),
        steps(half("^a", 0)),
    ]:
        assert_same_bits(server.read("fp8", view), cut(layer[0], 0))
    with refused("STEP_NOT_APPLICABLE", "a step has changed 'a.weight'"):
        server.read("fp8", steps(half(WEIGHT, 0), half("scale", 1), DEQUANTIZE))

    layer = awq(32, 64)
    save_model(root / "awq", SCHEMES["awq"][0], {"a": layer})
    for axis in (0, 1):
        for view in [
            steps(half("^a", axis)),
            steps(half("weight$", axis), half("qzeros|scales", axis)),
        ]:
            assert_same_bits(server.read("awq", view), cut(layer[0], axis))
    [warning] = server.manifest("awq", steps(half("^a", 0))).warnings
    assert "axes are not those of their weights" in warning

    layers = {module: fp8(4, 4, None) for module in "ab"}
    save_model(root / "scalars", None, layers)
    view = steps(join(), join(ending=r"\.\w+_scale\w*$", stack=True))
    scales = server.read("scalars", view)["ab.weight_scale_inv"].array
    assert scales.tolist() == [parts["weight_scale_inv"] for parts, _ in layers.values()]


def test_a_published_name_cannot_decode_with_what_it_left_out(server, root):
    save_model(root / "m", FP8_BLOCKS, {"a": fp8(32, 32)})
    assert (
        "without their scales" in server.cli("publish", "a/bare", "m", "--exclude", "scale").stderr
    )
    with refused("STEP_NOT_APPLICABLE", "leaves out its scales"):
        server.manifest("a/bare", steps(DEQUANTIZE))


def test_a_misfit_advises_dequantize(server, root):
    save_model(root / "fp8", FP8_BLOCKS, {"a": fp8(8, 32)})
    save_model(root / "gptq", gptq_settings(), {"a": gptq(8, 32)})
    fit = {"fit": {"targets": [{"name": "a.weight", "shape": [8, 32], "dtype": "DATA_TYPE_BF16"}]}}
    with refused("MODEL_DOES_NOT_FIT", "add a Dequantize step"):
        server.read("fp8", steps(fit))
    assert "add a Dequantize step" in server.manifest("gptq", steps(fit)).warnings[0]
    for model in ("fp8", "gptq"):
        manifest = server.manifest(model, steps(DEQUANTIZE, fit))
        assert manifest.fit_report.fits and not manifest.warnings
