"""Pad, Constant, Scale and ShiftIndex, against NumPy."""

import loadstone
import numpy as np
import pytest
from computed import BF16, FP8, padded, save_arrays, scaled
from harness import Server, refused
from loadstone import View
from weights import assert_same

RNG = np.random.default_rng(0)
MODEL = {
    "wte": RNG.standard_normal((50257, 2)).astype("f2"),
    "layers.0.norm": RNG.standard_normal(37).astype(BF16),
    "layers.1.norm": np.array([-0.0, 0.0, np.inf, 6e4, 1e-7], "f2"),
    "layers.12.wide": RNG.standard_normal((3, 5)),
    "part.07.ids": np.arange(3, dtype="i1"),
}
QUANTIZED = {"fc.weight": np.ones((2, 2), FP8), "fc.weight_scale": np.ones((2, 1), "f4")}


@pytest.fixture(scope="module")
def server(tmp_path_factory):
    root = tmp_path_factory.mktemp("root")
    save_arrays(MODEL, root / "m")
    save_arrays(QUANTIZED, root / "fp8")
    with Server(tmp_path_factory.mktemp("server"), root=root) as running:
        yield running


@pytest.fixture(scope="module")
def client(server):
    with loadstone.connect(server.address) as connected:
        yield connected


def test_a_vocabulary_of_50257_shards_once_it_is_padded(client):
    whole = padded(MODEL["wte"], 0, 50304)
    for rank in range(4):
        view = View().pad("wte", axis=0, multiple=64).shard("wte", axis=0, index=rank, count=4)
        assert_same(client.load("m", view, names=["wte"]), {"wte": np.split(whole, 4)[rank]})


def test_padding_to_a_size_with_a_value(client):
    view = View().pad("wide|ids", axis=-1, size=7, value=-2).pad("0.norm", axis=0, multiple=37)
    changed = {name: padded(MODEL[name], -1, 7, -2) for name in ("layers.12.wide", "part.07.ids")}
    assert_same(client.load("m", view), MODEL | changed)


def test_tied_weights_stay_tied(server):
    view = {"steps": [{"copy": {"pattern": "wte", "replacement": "wte2"}}]}
    view["steps"] += [{"pad": {"multiple": 64}}, {"scale": {"pattern": "wte", "factor": 2}}]
    assert server.manifest("m", view).tensors[-1].alias_of == "wte"


def test_constants(client):
    view = (
        View()
        .constant("zeros", "bf16", [2, 3])
        .constant("mask", "f16", [2], -np.inf)
        .constant("count", "i64", [], 7)
        .constant("table", "f32", [2, 2], [0.1, 2, 3, 4])
        .constant("flags", "bool", [2], [True, False])
        .constant("phase", "c64", [1], 0.5)
        .constant("wte", "f32", [1], if_absent=True)
    )
    added = {
        "zeros": np.zeros((2, 3), BF16),
        "mask": np.full(2, -np.inf, "f2"),
        "count": np.array(7),
        "table": np.array([[0.1, 2], [3, 4]], "f4"),
        "flags": np.array([True, False]),
        "phase": np.array([0.5], "c8"),
    }
    assert_same(client.load("m", view), MODEL | added)


@pytest.mark.parametrize(("factor", "offset"), [(1, 1), (1, -1), (1.1, 0), (-0.3, 0.7)])
def test_scaling_rounds_as_numpy_does(client, factor, offset):
    view = View().scale("norm|wide", factor=factor, offset=offset)
    changed = {name: scaled(MODEL[name], factor, offset) for name in MODEL if "layers" in name}
    assert_same(client.load("m", view), MODEL | changed)


def test_shifted_indices(client):
    view = View().shift_index(r"layers\.(\d+)", 1).shift_index(r"part\.(\d+)", -6)
    names = ["wte", "layers.1.norm", "layers.2.norm", "layers.13.wide", "part.01.ids"]
    assert_same(client.load("m", view), dict(zip(names, MODEL.values(), strict=True)))


def test_a_view_file_with_parameters(server, tmp_path):
    (tmp_path / "view.json").write_text(r"""{
      "parameters": {"first": 0, "size": 1, "plus": "0"},
      "steps": [
        {"select": {"include": ["0.norm"]}},
        {"shift_index": {"pattern": "\\.(\\d+)\\.", "offset": "{{first}}"}},
        {"scale": {"offset": "{{plus}}"}},
        {"pad": {"size": "{{size}}", "value": "-Infinity"}},
        {"constant": {"name": "c", "dtype": "DATA_TYPE_U8", "shape": [2], "values": [1, 2]}}
      ]}""")
    settings = ["--set=first=16", "--set=size=40", "--set=plus=0.5"]
    out = tmp_path / "out.safetensors"
    server.cli("export", "m", "--view", tmp_path / "view.json", *settings, "-o", out)
    norm = padded(scaled(MODEL["layers.0.norm"], 1, 0.5), 0, 40, -np.inf)
    wanted = {"layers.16.norm": norm, "c": np.array([1, 2], "u1")}
    assert_same(server.read(server.upload(out.read_bytes())), wanted)


def constant(dtype, *values, name="c", shape=(1,)):
    fields = {"name": name, "dtype": f"DATA_TYPE_{dtype}", "shape": shape, "values": values}
    return {"constant": fields}


@pytest.mark.parametrize(
    ("step", "reason", "words"),
    [
        ({"pad": {}}, "INVALID_REQUEST", "one of `size` and `multiple`"),
        ({"pad": {"size": 4, "multiple": 4}}, "INVALID_REQUEST", "one of"),
        ({"pad": {"multiple": 2**64 - 1}}, "INVALID_REQUEST", "no axis can be"),
        ({"pad": {"pattern": "wte", "size": 4}}, "STEP_NOT_APPLICABLE", "already longer"),
        ({"pad": {"pattern": "ids", "size": 4, "axis": 1}}, "STEP_NOT_APPLICABLE", "no axis 1"),
        ({"pad": {"pattern": "ids", "size": 4, "value": 0.5}}, "STEP_NOT_APPLICABLE", "0.5"),
        ({"pad": {"pattern": "wte", "size": 2**40}}, "LIMIT_EXCEEDED", "max-broadcast-bytes"),
        ({"pad": {"pattern": "wte", "size": 2**55}}, "STEP_NOT_APPLICABLE", "overflows"),
        (constant("F32", name=""), "INVALID_REQUEST", "`name`"),
        (constant("F32", name="wte"), "NAME_COLLISION", "`if_absent`"),
        (constant("F32", name="x" * 5000), "LIMIT_EXCEEDED", "max-name-bytes"),
        (constant("STRING"), "INVALID_REQUEST", "no numeric type"),
        (constant("F32", 1, 2, shape=[3]), "INVALID_REQUEST", "2 `values`"),
        (constant("F32", shape=[-1]), "INVALID_REQUEST", "-1"),
        (constant("F32", shape=[2**20, 2**20]), "LIMIT_EXCEEDED", "max-broadcast-bytes"),
        (constant("U8", 256), "INVALID_REQUEST", "cannot hold the value 256"),
        (constant("BOOL", 2), "INVALID_REQUEST", "cannot hold"),
        (constant("I64", 2.0**53), "INVALID_REQUEST", "cannot hold"),
        (constant("F16", 1e5), "INVALID_REQUEST", "cannot hold"),
        (constant("F8_E4M3", 1e3), "INVALID_REQUEST", "cannot hold"),
        (constant("F8_E4M3", 500), "INVALID_REQUEST", "cannot hold"),
        (constant("F4", 8), "INVALID_REQUEST", "cannot hold"),
        ({"scale": {"factor": np.nan}}, "INVALID_REQUEST", "finite"),
        ({"scale": {"pattern": "ids", "factor": 2}}, "STEP_NOT_APPLICABLE", "only floats"),
        ({"scale": {"pattern": "wte", "factor": 1e39}}, "STEP_NOT_APPLICABLE", "too large"),
        ({"shift_index": {"pattern": r"\d+"}}, "INVALID_REQUEST", "needs a group"),
        ({"shift_index": {"pattern": r"(layers)"}}, "STEP_NOT_APPLICABLE", "not a whole index"),
        ({"shift_index": {"pattern": r"s\.(\d)"}}, "STEP_NOT_APPLICABLE", "'layers.12.wide'"),
        ({"shift_index": {"pattern": r"(\d+)", "offset": -1}}, "STEP_NOT_APPLICABLE", "index 0"),
        ({"shift_index": {"pattern": r"(\d+)", "offset": 2**63 - 1}}, "STEP_NOT_APPLICABLE", "by"),
        ({"shift_index": {"pattern": r"\.(0)\.", "offset": 1}}, "NAME_COLLISION", "layers.1.norm"),
    ],
)
def test_refusals(server, step, reason, words):
    with refused(reason, "step 1", words):
        server.manifest("m", {"steps": [step]})


@pytest.mark.parametrize("pattern", ["weight$", "scale$"])
@pytest.mark.parametrize("made_here", [False, True])
def test_no_part_of_a_quantized_weight_is_padded_or_scaled(server, pattern, made_here):
    steps = [
        constant("F32", 1, name="fc.weight", shape=[2, 2]),
        {"quantize": {"pattern": "fc", "scheme": "SCHEME_FP8_CHANNEL"}},
    ]
    for kind, fields in ("pad", {"size": 4}), ("scale", {"offset": 1}):
        view = {"steps": [*steps * made_here, {kind: {"pattern": pattern, **fields}}]}
        with refused("STEP_NOT_APPLICABLE", "Dequantize"):
            server.manifest("m" if made_here else "fp8", view)
