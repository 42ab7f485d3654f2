"""Comparing two models, and the view that turns one into the other."""

import json
import os

import loadstone
import numpy as np
import pytest
from harness import refused
from loadstone.v1.values_pb2 import TensorDiff
from safetensors.numpy import load_file, save_file
from weights import assert_same

SEED = int(os.environ.get("LOADSTONE_TEST_SEED", 0))
RNG = np.random.default_rng(SEED)
A, B = "a.safetensors", "b.safetensors"


def floats(*shape):
    return RNG.standard_normal(shape).astype(np.float32)


@pytest.fixture
def save(root):
    return lambda name, arrays: save_file(
        {key: array.copy(order="C") for key, array in arrays.items()}, root / name
    )


@pytest.fixture
def client(server):
    with loadstone.connect(server.address) as client:
        yield client


@pytest.fixture
def diff(client, save):
    def run(a, b, **options):
        save(A, a)
        save(B, b)
        return client.diff(A, B, **options)

    return run


def kinds(result):
    return {name: TensorDiff.Kind.Name(t.kind)[5:] for name, t in result.tensors.items()}


def test_every_kind_of_difference(diff):
    w, noise = floats(300, 301), floats(300, 301) * 1e-3
    odd = np.array([np.nan, np.inf, 0.0])
    a = {"same": -w, "odd": odd, "noisy": w + noise, "shape": floats(2), "type": np.ones(2)}
    b = {"same": -w, "odd": odd * [1, 1, -1], "noisy": w, "shape": floats(3), "new": floats(1)}
    a |= {"big": np.array([2**62 + 1]), "nan": np.array([np.nan]), "old": floats(1)}
    b |= {"big": np.array([2**62]), "nan": np.array([1.0]), "type": np.ones(2, np.float16)}
    result = diff(a, b)
    assert (result.agree, result.equal_count) == (False, 2)
    assert kinds(result) == {
        **dict.fromkeys(["noisy", "big", "nan"], "VALUES"),
        **{"shape": "SHAPE", "type": "DTYPE", "old": "ONLY_IN_A", "new": "ONLY_IN_B"},
    }
    distance = np.abs(a["noisy"].astype(np.float64) - w)
    assert result.tensors["noisy"].max_absolute_difference == distance.max()
    assert result.tensors["noisy"].max_relative_difference == (distance / np.abs(w)).max()
    assert result.tensors["big"].max_absolute_difference == 1
    assert result.tensors["nan"].max_absolute_difference == np.inf
    assert set(result.unexplained) == {"noisy", "big", "nan", "shape", "type", "new"}


def test_tolerances_are_numpys(diff, server):
    b = floats(1000).astype(np.float64)
    a = b.astype(np.float16)
    for atol, rtol in [(0, 0), (1e-4, 0), (0, 1e-4), (5e-5, 1e-4), (1e-2, 0)]:
        result = diff({"w": a}, {"w": b}, atol=atol, rtol=rtol, ignore_dtypes=True)
        close = np.isclose(a.astype(np.float64), b, rtol, atol)
        assert result.tensors["w"].differing_count == (~close).sum()
        assert result.agree == close.all()
    assert kinds(result) == {"w": "WITHIN_TOLERANCE"}
    with refused("INVALID_REQUEST", "tolerance"):
        list(server.call("DiffModels", a={"model": A}, b={"model": B}, absolute_tolerance=-1))
    with refused("MODEL_NOT_FOUND", "model B"):
        list(server.call("DiffModels", a={"model": A}, b={"model": "absent"}))


def fused_model(bias=floats):
    model = {"embed.weight": floats(9, 4), "conv.weight": floats(2, 3, 4, 5), "step": floats(1)}
    for i in range(11):
        model[f"blocks.{i}.qkv.weight"], model[f"blocks.{i}.qkv.bias"] = floats(8, 4), bias(8)
        model[f"blocks.{i}.mlp.0.weight"], model[f"blocks.{i}.mlp.2.weight"] = floats(2, 4, 4)
        model[f"blocks.{i}.experts.weight"] = floats(3, 2, 5)
    return model


def converted(model):
    """What a conversion script would make of fused_model()."""
    result = {"embed.weight": model["embed.weight"], "$head (tied)": model["embed.weight"]}
    result["conv.kernel"] = model["conv.weight"].transpose(2, 3, 1, 0)
    for i in range(11):
        for kind in ("weight", "bias"):
            parts = np.split(model[f"blocks.{i}.qkv.{kind}"], [4, 6])
            for name, part in zip(("query", "key", "value"), parts, strict=True):
                result[f"layer.{i}.{name}.{kind}"] = part.T
        result[f"layer.{i}.fc1.weight"] = model[f"blocks.{i}.mlp.0.weight"]
        result[f"layer.{i}.fc2.weight"] = model[f"blocks.{i}.mlp.2.weight"].T
        for e, expert in enumerate(model[f"blocks.{i}.experts.weight"]):
            result[f"layer.{i}.expert.{e}.weight"] = expert
    return result


def test_the_written_view_converts_another_checkpoint(server, save, tmp_path):
    first, second = fused_model(), fused_model()
    save(A, {f"model.{name}": array for name, array in first.items()})
    save("other.safetensors", {f"model.{name}": array for name, array in second.items()})
    save(B, converted(first))
    view, output = tmp_path / "view.json", tmp_path / "out.safetensors"
    done = server.cli("diff", A, B, "--rename", r"^model\.=", "--write-view", view, check=False)
    assert done.returncode == 1 and "warning" not in done.stderr
    assert "is A's blocks.3.qkv.weight[4:6] transposed" in done.stdout
    # The steps are for kinds of tensors, and not for each of the 11 layers.
    assert len(json.loads(view.read_text())["steps"]) < 20
    assert "0 undecided" in done.stdout
    server.cli("diff", A, B, "--view", view)
    server.cli("diff", B, A, "--b-view", view)
    assert server.cli("export", "other.safetensors", "--view", view, "-o", output).stderr == ""
    assert_same(load_file(output), converted(second))


def test_parts_are_joined_too(diff, client, server, save, tmp_path):
    first, second = fused_model(), fused_model()
    del first["step"], second["step"]
    result = diff(converted(first), first)
    assert result.unexplained == result.undecided == []
    result.view.to_file(tmp_path / "view.json")
    server.cli("diff", A, B, "--view", tmp_path / "view.json")
    save(A, converted(second))
    assert_same(client.load(A, result.view), second)


def test_equal_tensors_are_matched_by_name_and_reported(diff, client, server, save, tmp_path):
    fresh, trained = fused_model(bias=lambda size: np.zeros(size, np.float32)), fused_model()
    result = diff(fresh, converted(fresh))
    assert set(result.undecided) == {name for name in converted(fresh) if name.endswith("bias")}
    done = server.cli("diff", A, B, "--write-view", tmp_path / "view.json", check=False)
    assert "undecided: equal values are also in" in done.stdout
    assert "values do not decide the match for 33 tensors" in done.stderr
    assert "// Check: layer.3.key.bias" in (tmp_path / "view.json").read_text()
    view = loadstone.View.from_file(tmp_path / "view.json")
    assert view == result.view
    assert_same(client.load(A, view), converted(fresh))
    # Each bias follows its weight.
    save(A, trained)
    assert_same(client.load(A, view), converted(trained))


def test_very_many_equal_tensors_keep_their_layers(diff):
    a, b = ({f"{name}.{i}.scale": np.ones(2) for i in range(600)} for name in "ab")
    result = diff(a, b)
    assert result.undecided == list(b)
    assert [result.tensors[name].origin.parts[0].name for name in b] == list(a)


def test_what_values_leave_open_or_cannot_explain(diff):
    square, twin, shuffled = floats(3, 3), floats(5), floats(4, 2)
    a = {"symmetric": square + square.T, "twin.0": twin, "twin.1": twin, "rows": shuffled}
    b = {"s": a["symmetric"], "t": twin, "r": shuffled[[0, 2, 1, 3]]}
    result = diff(a, b)
    assert (result.undecided, result.unexplained) == (["s", "t"], ["r"])
    assert result.tensors["t"].origin.alternatives == ["twin.1"]
    assert result.tensors["r"].reordered_from == "rows"


def test_random_conversions_are_reproduced(diff, client):
    """Both sides draw on the same few names, so that renames swap, chain and collide."""
    names = [f"{word}.{i}.w" for word in ("x", "y+") for i in range(8)]
    for case in range(40):
        a = {name: floats(*RNG.choice([2, 4], RNG.integers(0, 4))) for name in names[case % 5 :: 2]}
        made, cut = [], set()
        for name, array in a.items():
            choice = RNG.integers(6) if array.ndim > 1 else RNG.integers(3)
            if choice == 1:
                made += [array]
            elif choice == 2:
                made += [array, array.reshape(-1)]
            elif choice == 3:
                made += [array.transpose(RNG.permutation(array.ndim))]
            elif choice == 4:
                made += np.split(array, [1], RNG.choice([0, -1]))
            elif choice == 5:
                made += [part.T for part in np.split(array, 2)]
            cut |= {name} if choice > 3 else set()
        free = [str(name) for name in RNG.permutation(names) if name not in cut]
        b = dict(zip(free + [f"z.{i}" for i in range(16)], made, strict=False))
        result = diff(a, b)
        assert result.unexplained == [], case
        assert_same(client.load(A, result.view), b)
