"""A view of an FP8 model decodes to the weights that NumPy computes, or says that it may not."""

import ml_dtypes
import numpy as np
from handmade_files import record, safetensors_of
from harness import PROJECT

LAYERS = [f"model.layers.0.self_attn.{name}_proj" for name in "qkvo"]
LAYERS += [f"model.layers.0.mlp.{name}_proj" for name in ("gate", "up", "down")]


def fp8_model(scale_shape):
    random, arrays = np.random.default_rng(0), {"model.norm.weight": np.ones(4, "f4")}
    for layer in LAYERS:
        arrays[f"{layer}.weight"] = random.normal(size=(8, 8)).astype(ml_dtypes.float8_e4m3fn)
        arrays[f"{layer}.weight_scale"] = random.random(scale_shape, "f4")
    header, data = {}, b""
    for name, array in arrays.items():
        dtype = "F32" if array.itemsize == 4 else "F8_E4M3"
        header[name] = record(dtype, list(array.shape), len(data), len(data) + array.nbytes)
        data += array.tobytes()
    return arrays, safetensors_of(header, data)


def decoded(arrays, layer):
    return arrays[f"{layer}.weight"].astype("f4") * arrays[f"{layer}.weight_scale"]


def llama_rank(server, model, path):
    """Exports rank 1 of 2. Returns its arrays, and what the CLI warned of."""
    view = ["--view", PROJECT / "examples/views/llama_rank.json"]
    view += ["--set", "rank=1", "--set", "ranks=2", "--set", "head_size=2"]
    done = server.cli("export", model, *view, "--cast", "bf16", "-o", path)
    tensors = server.read(server.upload(path.read_bytes()))
    return {name: found.array for name, found in tensors.items()}, done.stderr


def test_a_rank_cast_to_bf16_keeps_its_scales_exact(server, tmp_path):
    stored, content = fp8_model((8, 1))
    rank, messages = llama_rank(server, server.upload(content), tmp_path / "rank.safetensors")
    assert "warning" not in messages
    assert rank["model.norm.weight"].dtype == ml_dtypes.bfloat16
    fused = np.concatenate([decoded(stored, layer)[4:] for layer in LAYERS[:3]])
    np.testing.assert_array_equal(decoded(rank, "model.layers.0.self_attn.qkv_proj"), fused)
    np.testing.assert_array_equal(decoded(rank, LAYERS[3]), decoded(stored, LAYERS[3])[:, 4:])


def test_block_scales_that_a_shard_leaves_whole_are_warned_of(server, tmp_path):
    _, content = fp8_model((4, 4))
    _, messages = llama_rank(server, server.upload(content), tmp_path / "rank.safetensors")
    assert f"(shard): the stored scales '{LAYERS[3]}.weight_scale' were not cut" in messages


def test_a_forced_cast_and_fit_do_not_lose_the_scales_in_silence(server):
    _, content = fp8_model(())
    target = {"name": f"{LAYERS[0]}.weight", "shape": [8, 8], "dtype": "DATA_TYPE_BF16"}
    cast = {"cast": {"dtype": "DATA_TYPE_BF16", "any_kind": True}}
    view = {"steps": [cast, {"fit": {"targets": [target]}}]}
    first, second = next(
        server.call("ReadTensors", model=server.upload(content), view=view)
    ).warnings
    assert "cast without their scales" in first and "left without their scales" in second
