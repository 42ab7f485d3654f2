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


def phi3_rank(heads=32, key_value_heads=32, head_size=96, ours=slice(0, 16), shared=slice(0, 16)):
    """Rank 0 of 2 by default. `ours` are its query heads, and `shared` its key/value heads."""
    q, o = floats(heads, head_size, 3), floats(3, heads, head_size)
    k, v = floats(2, key_value_heads, head_size, 3)
    gate, up, down = floats(heads, 3), floats(heads, 3), floats(3, heads)

    def fused(q, k, v, o, gate, up, down):
        return {
            "layers.0.self_attn.qkv_proj.weight": np.concatenate([q, k, v]).reshape(-1, 3),
            "layers.0.self_attn.o_proj.weight": o.reshape(3, -1),
            "layers.0.mlp.gate_up_proj.weight": np.concatenate([gate, up]),
            "layers.0.mlp.down_proj.weight": down,
            "lm_head.weight": up,
        }

    rank = fused(q[ours], k[shared], v[shared], o[:, ours], gate[ours], up[ours], down[:, ours])
    return fused(q, k, v, o, gate, up, down), rank


def stack_experts():
    experts, router = floats(8, 2, 3), {"moe.gate.weight": floats(8, 3)}
    stored = {f"moe.experts.{i}.w1.weight": expert for i, expert in enumerate(experts)}
    return stored | router, {"moe.experts.w1.weight": experts} | router


CASES = [
    burn_import,
    strip_prefixes,
    resnet_to_burn,
    gpt2_to_linear,
    llama_rank,
    phi3_rank,
    stack_experts,
]


def check_export(server, model, view, wanted, output, **values):
    sets = [f"--set={name}={value}" for name, value in values.items()]
    done = server.cli("export", model, "--view", VIEWS / f"{view}.json", *sets, "-o", output)
    assert "warning" not in done.stderr.lower()
    np.testing.assert_equal(load_file(output), wanted)


@pytest.mark.parametrize("case", CASES)
def test_ready_view(server, root, tmp_path, case):
    stored, wanted = case()
    save_file(stored, root / "in.safetensors")
    check_export(server, "in.safetensors", case.__name__, wanted, tmp_path / "out.safetensors")


def test_the_llama_view_takes_its_rank_and_head_size(server, root, tmp_path):
    stored, _ = llama_rank()
    save_file(stored, root / "in.safetensors")
    halves = {
        name: np.split(array, 2, 1 if "o_proj" in name or "down" in name else 0)[1]
        for name, array in stored.items()
        if "norm" not in name
    }
    for prefix, parts, whole in [("self_attn", "qkv", "qkv"), ("mlp", ("gate", "up"), "gate_up")]:
        name = f"model.layers.0.{prefix}.{{}}_proj.weight".format
        halves[name(whole)] = np.concatenate([halves.pop(name(part)) for part in parts])
    output, values = tmp_path / "out.safetensors", {"rank": 1, "ranks": 2, "head_size": 64}
    wanted = halves | {"model.norm.weight": stored["model.norm.weight"]}
    check_export(server, "in.safetensors", "llama_rank", wanted, output, **values)


def test_the_phi3_view_shares_key_value_heads(server, root, tmp_path):
    sizes = {"heads": 8, "key_value_heads": 2, "head_size": 5}
    stored, wanted = phi3_rank(**sizes, ours=slice(6, 8), shared=slice(1, 2))
    save_file(stored, root / "in.safetensors")
    output = tmp_path / "out.safetensors"
    check_export(server, "in.safetensors", "phi3_rank", wanted, output, rank=3, ranks=4, **sizes)


@pytest.mark.parametrize("fused", ["self_attn.qkv_proj", "mlp.gate_up_proj"])
def test_the_llama_view_refuses_fused_weights(server, root, fused):
    save_file({f"layers.0.{fused}.weight": floats(6144, 1)}, root / "in.safetensors")
    done = server.cli("ls", "in.safetensors", "--view", VIEWS / "llama_rank.json", check=False)
    assert done.returncode == 1 and fused in done.stderr and "STEP_NOT_APPLICABLE" in done.stderr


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
    tested.add("llama_from_gguf")  # In test_gguf_llama.py.
    assert {path.stem for path in VIEWS.glob("*.json")} == tested
