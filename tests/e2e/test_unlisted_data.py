"""Tensor data is listed or warned of, and the advice in a warning works."""

import pickle

import numpy as np
import pytest
from drivers import both_clients, fails_with
from handmade_files import (
    SIX_FLOATS,
    Call,
    Storage,
    tensor,
    torch_stream,
    torch_zip,
)
from harness import Server, refused
from saved_checkpoints import CHECKPOINTS, EXPECTED, summary


@pytest.fixture(scope="module")
def server(tmp_path_factory):
    socket = tmp_path_factory.mktemp("s") / "share"
    scratch = tmp_path_factory.mktemp("server")
    with Server(scratch, "--share-socket", socket, root=CHECKPOINTS) as running:
        yield running


@pytest.mark.parametrize("name", [name for name in EXPECTED if "." in name])
def test_wrapped_modules_have_the_names_of_their_state_dict(server, name):
    assert summary(server, name) == EXPECTED[name]
    assert not server.manifest(name).warnings


def other():
    return tensor(storage=Storage("1"))


BOTH = {"0": SIX_FLOATS, "1": SIX_FLOATS[::-1]}
ARRAY = np.frombuffer(SIX_FLOATS[::-1], "f4")


@pytest.mark.parametrize(
    ("holder", "place", "view"),
    [
        (Call("lib.Thing", (), {"t": other()}), "x.t", {"top_level_key": "x.t"}),
        (Call("lib.make", (1, other())), "x.__args__", {"top_level_key": "x.__args__"}),
        (Call("lib.Thing", (), [other()]), "x.__state__", {"top_level_key": "x.__state__"}),
        ({"a": ARRAY}, "x.a", {"numpy_arrays": True}),
        (
            Call("lib.Thing", (), {"a": ARRAY}),
            "x.a",
            {"top_level_key": "x.a", "numpy_arrays": True},
        ),
    ],
    ids=["attribute", "argument", "state", "array", "array in an attribute"],
)
def test_a_warning_says_how_much_and_where_and_its_advice_works(server, holder, place, view):
    storages = {"0": SIX_FLOATS} if "numpy_arrays" in view else BOTH
    model = server.upload(torch_zip({"w": tensor(), "x": holder}, storages))
    assert server.read(model).keys() == {"w"}
    [warning] = server.manifest(model).warnings
    assert all(word in warning for word in ["(24 bytes)", f"see '{place}';", *view])
    assert SIX_FLOATS[::-1] in [found.data for found in server.read(model, view).values()]
    assert not server.manifest(model, view).warnings


STREAM = torch_stream({"w": tensor()}, {"0": (6, SIX_FLOATS)})


@pytest.mark.parametrize(
    ("content", "words"),
    [
        (torch_zip({"w": tensor(), "s": Storage("1")}, BOTH), "(24 bytes) of tensor data"),
        (torch_zip({"w": tensor(), "saved": STREAM}), f"({len(STREAM)} bytes) of tensor data"),
        (torch_zip({"w": tensor()}, BOTH), "see 'm/data/1'"),
        (torch_zip({"w": tensor()}, extra=[("constants/0", bytes(8))]), "1 constant (8 bytes)"),
        (torch_zip({"w": tensor()}, extra=[("ema.pth", STREAM)]), "see 'm/ema.pth'"),
        (STREAM + STREAM, f"see 'offset {len(STREAM)}'"),
    ],
    ids=["bare storage", "file as bytes", "orphan", "constant", "file in the zip", "saved twice"],
)
def test_data_that_no_name_leads_to_is_warned_of(server, content, words):
    model = server.upload(content)
    assert server.read(model).keys() == {"w"}
    [warning] = server.manifest(model).warnings
    assert words in warning


ONLY_ARRAYS = pickle.dumps({"model": {"w": np.ones(3)}})


@pytest.mark.parametrize("content", [ONLY_ARRAYS, torch_zip(Call("lib.make", (tensor(),)))])
def test_no_call_gives_an_empty_model_for_a_file_with_data(server, content):
    model = server.upload(content)
    assert server.manifest(model).tensor_count == 0
    for view in (None, {"steps": [{"renumber": {}}]}):
        with refused("TENSOR_UNSUPPORTED", "24 bytes"):
            server.read(model, view)
    with refused("TENSOR_UNSUPPORTED", "24 bytes"):
        server.call("ShareTensors", model=model)
    with refused("TENSOR_UNSUPPORTED", "24 bytes"):
        server.files("ExportModel", model=model, format="EXPORT_FORMAT_SAFETENSORS")
    assert "24 bytes" in server.cli("publish", "acme/empty", model, check=False).stderr
    with refused("MODEL_NOT_FOUND"):
        server.manifest("acme/empty")


@pytest.mark.parametrize("protocol", [2, 4])
@pytest.mark.parametrize("count", [3, 100_000])
def test_arrays_in_a_pickle_within_a_pickle_are_not_an_empty_model(server, protocol, count):
    inner = pickle.dumps({"notes": "x" * 1000, "w": np.ones(count)}, protocol)
    with refused("TENSOR_UNSUPPORTED", f"({len(inner)} bytes)"):
        server.read(server.upload(pickle.dumps({"worker": inner}, protocol)))
    plain = pickle.dumps({"worker": pickle.dumps({"notes": "x" * count}, protocol)}, protocol)
    assert server.read(server.upload(plain)) == {}


@both_clients
def test_no_client_exports_such_a_file(server, connect, tmp_path):
    with fails_with("TENSOR_UNSUPPORTED", "--numpy-arrays"):
        connect(server.address).export(server.upload(ONLY_ARRAYS), tmp_path / "m.safetensors")
    assert not list(tmp_path.iterdir())


def test_a_file_without_data_is_an_empty_model(server):
    model = server.upload(torch_zip({"epoch": 1}, {}))
    assert server.read(model) == {}
    assert server.manifest(model).warnings == ["the file holds no tensors"]


@pytest.mark.parametrize("name", ["plain.joblib", "compressed.joblib"])
def test_a_joblib_file_is_named(server, name):
    with refused("FORMAT_UNSUPPORTED", "joblib.load"):
        server.manifest(name)


def test_reading_and_sharing_carry_the_warnings(server):
    model = server.upload(torch_zip({"w": tensor()}))
    view = {"steps": [{"shard": {"pattern": "weight", "index": 0, "count": 2}}]}
    wanted = ["step 1 (shard): the pattern 'weight' matched nothing"]
    assert next(server.call("ReadTensors", model=model, view=view)).warnings == wanted
    assert server.call("ShareTensors", model=model, view=view).warnings == wanted
