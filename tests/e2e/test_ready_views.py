"""Each file in examples/views, run through the CLI, gives what its comment says."""

import numpy as np
import pytest
from harness import PROJECT
from safetensors.numpy import load_file, save_file
from strided_checkpoint import Window, save_windows

VIEWS = PROJECT / "examples" / "views"
RNG = np.random.default_rng(0)


def floats(*shape):
    return RNG.standard_normal(shape).astype(np.float32)


def norm(name, scale="weight", shift="bias"):
    """A batch norm whose values depend on the parameter alone, not on its spelling."""
    parameters = [scale, shift, "running_mean", "running_var"]
    return {f"{name}.{p}": np.full(4, i, np.float32) for i, p in enumerate(parameters)}


def burn_import():
    first, second, embedding = floats(3, 3), floats(2, 3), floats(5, 3)
    stored = {"fc.0.weight": first, "fc.2.weight": second, "embed.weight": embedding, **norm("bn")}
    wanted = {"fc.0.weight": first.T, "fc.1.weight": second.T, "embed.weight": embedding}
    return {f"model.{n}": a for n, a in stored.items()}, wanted | norm("bn", "gamma", "beta")


def strip_prefixes():
    names = {
        "module.a": "a",
        "_orig_mod.module.b": "b",
        "module._orig_mod.c": "c",
        "module.encoder._orig_mod.d": "encoder.d",
        "head.module.e": "head.module.e",
    }
    stored = {name: floats(2) for name in names}
    return stored, {names[name]: array for name, array in stored.items()}


def resnet_to_burn():
    conv, shortcut, fc = floats(4, 4, 3, 3), floats(4, 4, 1, 1), floats(10, 4)
    stored = {"layer2.0.conv1.weight": conv, "layer2.0.downsample.0.weight": shortcut}
    stored |= {"fc.weight": fc, "bn1.num_batches_tracked": np.array(7)}
    stored |= norm("bn1") | norm("layer2.0.bn3") | norm("layer2.0.downsample.1")
    block = "layer2.blocks.0"
    wanted = {f"{block}.conv1.weight": conv, f"{block}.downsample.conv.weight": shortcut}
    for name in ("bn1", f"{block}.bn3", f"{block}.downsample.bn"):
        wanted |= norm(name, "gamma", "beta")
    return stored, wanted | {"fc.weight": fc.T}


def gpt2_to_linear():
    kept = {"wte.weight": floats(9, 4), "h.0.attn.c_attn.bias": floats(12)}
    turned = {
        "h.0.attn.c_attn.weight": floats(4, 12),
        "h.0.attn.c_proj.weight": floats(4, 4),
        "h.0.mlp.c_fc.weight": floats(4, 16),
    }
    wanted = kept | {name: array.T for name, array in turned.items()}
    stored = kept | turned | {"h.0.attn.bias": floats(1, 1, 8, 8)}
    return stored, wanted | {"lm_head.weight": kept["wte.weight"]}


def llama_rank():
    q, k, v, o = floats(32, 128, 3), floats(8, 128, 3), floats(8, 128, 3), floats(3, 32, 128)
    gate, up, down, embedding = floats(32, 3), floats(32, 3), floats(3, 32), floats(32, 3)
    attention, mlp = "model.layers.0.self_attn", "model.layers.0.mlp"
    stored = {
        f"{attention}.q_proj.weight": q.reshape(-1, 3),
        f"{attention}.k_proj.weight": k.reshape(-1, 3),
        f"{attention}.v_proj.weight": v.reshape(-1, 3),
        f"{attention}.o_proj.weight": o.reshape(3, -1),
        f"{mlp}.gate_proj.weight": gate,
        f"{mlp}.up_proj.weight": up,
        f"{mlp}.down_proj.weight": down,
        "model.embed_tokens.weight": embedding,
        "model.norm.weight": floats(3),
    }
    # Rank 5 has query heads 10 and 11, which attend through key/value head 2.
    return stored, {
        f"{attention}.qkv_proj.weight": np.concatenate([q[10], q[11], k[2], v[2]]),
        f"{attention}.o_proj.weight": o[:, 10:12].reshape(3, -1),
        f"{mlp}.gate_up_proj.weight": np.concatenate([gate[10:12], up[10:12]]),
        f"{mlp}.down_proj.weight": down[:, 10:12],
        "model.embed_tokens.weight": embedding[10:12],
        "model.norm.weight": stored["model.norm.weight"],
    }


def stack_experts():
    experts, router = floats(8, 2, 3), {"moe.gate.weight": floats(8, 3)}
    stored = {f"moe.experts.{i}.w1.weight": expert for i, expert in enumerate(experts)}
    return stored | router, {"moe.experts.w1.weight": experts} | router


CASES = [burn_import, strip_prefixes, resnet_to_burn, gpt2_to_linear, llama_rank, stack_experts]


def check_export(server, model, view, wanted, output):
    done = server.cli("export", model, "--view", VIEWS / f"{view}.json", "-o", output)
    assert "warning" not in done.stderr.lower()
    np.testing.assert_equal(load_file(output), wanted)


@pytest.mark.parametrize("case", CASES)
def test_ready_view(server, root, tmp_path, case):
    stored, wanted = case()
    save_file(stored, root / "in.safetensors")
    check_export(server, "in.safetensors", case.__name__, wanted, tmp_path / "out.safetensors")


META_VIEWS = {"join_meta_llama2": 1, "join_meta_llama3": 0}


@pytest.mark.parametrize(("view", "embedding_axis"), META_VIEWS.items())
def test_join_meta_parts(server, root, tmp_path, view, embedding_axis):
    axes = {"layers.0.attention.wq.weight": 0, "layers.0.feed_forward.w2.weight": 1}
    axes |= {"output.weight": 0, "tok_embeddings.weight": embedding_axis}
    whole = {name: floats(4, 6) for name in axes} | {"norm.weight": floats(6)}
    (root / "llama").mkdir()
    for rank in range(2):
        part = whole | {name: np.split(whole[name], 2, axis)[rank] for name, axis in axes.items()}
        windows = {name: Window.of(array) for name, array in part.items()}
        save_windows(windows, root / "llama" / f"consolidated.0{rank}.pth")
    check_export(server, "llama", view, whole, tmp_path / "out.safetensors")


def test_every_ready_view_is_tested():
    tested = {*META_VIEWS, *(case.__name__ for case in CASES)}
    assert {path.stem for path in VIEWS.glob("*.json")} == tested
