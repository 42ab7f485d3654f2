"""Steps that cut and join keep a weight quantised, and it then decodes to NumPy's cut or join."""

import json
import re
import shutil
from functools import partial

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


def stored_of(layers, name, join):
    """NumPy's `join` of each stored tensor of the layers, for a module `name`."""
    members = [parts for parts, _ in layers]
    return {f"{name}.{key}": join([parts[key] for parts in members]) for key in members[0]}


def one_scale(*shape):
    parts, weight = fp8(int(np.prod(shape[:-1])), shape[-1], None)
    stored = {"weight": parts["weight"].reshape(shape)}
    return stored | {"weight_scale": parts["weight_scale_inv"].reshape(1)}, weight.reshape(shape)


def test_a_join_that_names_the_scales_lists_them(server, root):
    for number, (axis, a, b) in enumerate(
        [
            (0, one_scale(8, 4), one_scale(2, 4)),
            (0, one_scale(3, 2, 4), one_scale(3, 2, 4)),
            (1, fp8(4, 8, (1, 8)), fp8(4, 6, (1, 8))),
        ]
    ):
        save_model(root / str(number), None, {"a": a, "b": b})
        step, numpy_join = join(axis, r"\."), partial(np.concatenate, axis=axis)
        assert_same_bits(server.read(number, steps(step)), stored_of([a, b], "ab", numpy_join))
        wanted = {"ab.weight": numpy_join([a[1], b[1]])}
        assert_same_bits(server.read(number, steps(step, DEQUANTIZE)), wanted)


def test_one_scale_for_each_stack_of_experts_is_spread(server, root):
    a, b = save_model(root / "m", None, {m: one_scale(3, 2, 4) for m in "ab"}).values()
    found = server.read("m", steps(join(), DEQUANTIZE))
    assert_same_bits(found, {"ab.weight": np.concatenate([a, b])})


def test_a_stack_is_cut_by_its_stored_tensors(server, root):
    for scheme in "fp8 blocks", "mlx":
        settings, make = SCHEMES[scheme]
        layers = {module: make(64, 64) for module in "ab"}
        save_model(root / scheme, settings, layers)
        stack = stored_of(layers.values(), "ab", np.stack)
        for axis in range(3):
            view = steps(join(ending=r"\.", stack=True), half(r"^ab\.", axis))
            assert not server.manifest(scheme, view).warnings
            wanted = {name: np.split(x, 2, axis)[1] for name, x in stack.items()}
            assert_same_bits(server.read(scheme, view), wanted)


def test_a_weight_may_lose_the_ending_of_its_name(server, root):
    step = {"concat": {"patterns": [r"^[ab]\.weight"], "replacement": "up", "stack": True}}
    for scheme, names in [
        ("fp8 blocks", {"up", "up_scale_inv"}),
        ("packed", {"up_packed", "up_scale", "up_zero_point", "up_shape"}),
        ("awq", {"up_qweight", "up_qzeros", "up_scales"}),
    ]:
        settings, make = SCHEMES[scheme]
        a, b = save_model(root / scheme, settings, {m: make(32, 32) for m in "ab"}).values()
        assert server.read(scheme, steps(step)).keys() == names
        assert_same_bits(server.read(scheme, steps(step, DEQUANTIZE)), {"up": np.stack([a, b])})


def test_scales_that_a_later_step_drops_have_no_say(server, root):
    plain = np.arange(8, dtype="f2")
    layers = {"a": fp8(80, 32), "norm": ({"weight": plain}, None)}
    save_model(root / "fp8", FP8_BLOCKS, layers)
    wanted = {"a.weight": layers["a"][0]["weight"][40:], "norm.weight": plain[4:]}
    view = steps(half(WEIGHT, 0), {"select": {"exclude": ["scale"]}})
    assert_same_bits(server.read("fp8", view), wanted)
    view = steps(half(WEIGHT, 0), {"select": {"include": ["norm"]}})
    assert_same_bits(server.read("fp8", view), {"norm.weight": plain[4:]})

    parts, _ = layer = gptq(16, 64)
    save_model(root / "gptq", gptq_settings(), {"a": layer})
    codes = {"select": {"include": ["qweight"]}}
    for pattern, wanted in ("weight$", parts["qweight"][4:]), (WEIGHT, parts["qweight"][:, 8:]):
        assert_same_bits(server.read("gptq", steps(half(pattern, 0), codes)), {"a.qweight": wanted})


def test_scales_of_activations_are_not_cut_twice(server, root):
    parts = {"weight": one_scale(4, 2, 2)[0]["weight"]}
    parts |= {name: np.arange(4, dtype="f4") for name in ("weight_scale", "input_scale")}
    save_model(root / "m", None, {"a": (parts, None)})
    found = server.read("m", steps(half("weight", 0), half("input_scale", 0)))
    assert_same_bits(found, {f"a.{key}": part[2:] for key, part in parts.items()})


def test_the_llama_view_takes_unnamed_row_scales_and_leaves_those_of_the_cache(server, root):
    view = json.loads(re.sub("//.*", "", (PROJECT / "examples/views/llama_rank.json").read_text()))
    text = json.dumps(view["steps"])
    for name, value in ("rank", "1"), ("ranks", "2"), ("head_size", "2"):
        text = text.replace(f'"{{{{{name}}}}}"', value)
    view = steps(*json.loads(text))

    def int8(seed):
        codes = np.arange(16, dtype="i1").reshape(4, 4) + seed
        return {"weight": codes, "scales": np.arange(4, dtype="f2") + seed}, None

    layers = {f"m.{name}_proj": int8(seed) for seed, name in enumerate("qkv")}
    save_model(root / "int8", None, layers)
    wanted = stored_of(layers.values(), "m.qkv_proj", lambda x: np.concatenate([y[2:] for y in x]))
    assert_same_bits(server.read("int8", view), wanted)

    layers = {f"m.{name}_proj": fp8(4, 4, None) for name in "qkv"}
    for name in "kv":
        layers[f"m.{name}_proj"][0][f"{name}_scale"] = np.float32(1)
    weights = save_model(root / "fp8", {"quant_method": "modelopt", "quant_algo": "FP8"}, layers)
    assert "m.k_proj.k_scale" in server.read("fp8", view)
    wanted = {"m.qkv_proj.weight": np.concatenate([x[2:] for x in weights.values()])}
    assert_same_bits(server.read("fp8", steps(*view["steps"], DEQUANTIZE)), wanted)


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
