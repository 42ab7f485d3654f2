"""NumPy's arrays come back as NumPy reads them: from .npy and .npz files, and from pickles."""

import io
import pickle

import loadstone
import numpy as np
import pytest
from drivers import fails_with
from handmade_files import written
from harness import Server, refused
from weights import assert_same

ARRAYS = {"numpy_arrays": True}
TYPES = ["?", "u1", "i1", "u2", "i2", "u4", "i4", "u8", "i8", "f2", "f4", "f8", "c8", "c16"]


@pytest.fixture(scope="module")
def server(tmp_path_factory):
    with Server(tmp_path_factory.mktemp("server")) as running:
        yield running


def random_arrays(seed):
    """One of each type, with a random shape, byte order and layout."""
    random, arrays = np.random.default_rng(seed), {}
    for code in TYPES:
        values = random.integers(100, size=random.integers(1, 4, size=random.integers(4)))
        dtype = np.dtype(code).newbyteorder(random.choice(["<", ">"]))
        arrays[f"layer/{code}"] = np.array(values, dtype, order=random.choice(["C", "F"]))
    return arrays


def little_endian(arrays):
    return {name: array.astype(array.dtype.newbyteorder("<")) for name, array in arrays.items()}


@pytest.mark.parametrize("version", [(1, 0), (2, 0), (3, 0)])
def test_npy(server, version):
    for array in [*random_arrays(version[0]).values(), np.zeros((0, 3))]:
        stream = io.BytesIO()
        np.lib.format.write_array(stream, array, version)
        assert_same(server.read(server.upload(stream.getvalue())), little_endian({"tensor": array}))


@pytest.mark.parametrize("save", [np.savez, np.savez_compressed])
def test_npz(server, save):
    arrays = {**random_arrays(4), "large": np.arange(100_000)}
    model = server.upload(written(lambda file: save(file, **arrays)))
    assert_same(server.read(model), little_endian(arrays))
    manifest = server.manifest(model)
    assert (manifest.format, manifest.warnings) == ("npz", [])


@pytest.mark.parametrize("protocol", range(2, 6))
def test_a_pickle_lists_arrays_only_on_request(server, protocol):
    arrays = {
        **random_arrays(protocol),
        "axes": np.arange(24.0).reshape(2, 3, 4).transpose(1, 2, 0),
    }
    model = server.upload(pickle.dumps({**arrays, "rate": np.float32(1)}, protocol))
    assert_same(server.read(model, ARRAYS), little_endian(arrays))
    manifest = server.manifest(model)
    size = sum(array.nbytes for array in arrays.values())
    assert manifest.tensor_count == 0
    assert f"{len(arrays)} NumPy arrays ({size} bytes)" in manifest.warnings[0]


def test_a_dict_that_numpy_saved(server):
    layers = {"conv": [np.ones((2, 2), "f4"), np.zeros(2, "f4")]}
    wanted = {"conv.0": layers["conv"][0], "conv.1": layers["conv"][1]}
    assert_same(server.read(server.upload(written(lambda file: np.save(file, layers)))), wanted)
    archive = server.upload(written(lambda file: np.savez(file, net=layers)))
    assert_same(server.read(archive, {"top_level_key": "net"}), wanted)


def test_what_is_no_array_of_numbers_is_not_dropped_in_silence(server):
    parts = {"w": np.ones(2), "names": np.array(["a"]), "table": np.zeros(2, "i4,f4")}
    model = server.upload(written(lambda file: np.savez(file, **parts)))
    manifest = server.manifest(model)
    assert [entry.name for entry in manifest.unsupported] == ["table"]
    assert "see 'names'" in manifest.warnings[0]
    with refused("TENSOR_UNSUPPORTED", "table"):
        server.read(model)

    one = written(lambda file: np.save(file, np.ones(2)))
    assert f"({len(one)} bytes)" in server.manifest(server.upload(one + one)).warnings[0]


def test_a_masked_array_is_accounted_for_but_not_served(server):
    model = server.upload(pickle.dumps({"w": np.ma.array([1.0, 2.0], mask=[0, 1])}))
    assert "(16 bytes): see 'w'" in server.manifest(model).warnings[0]
    with refused("TENSOR_UNSUPPORTED", "'w'", "masked"):
        server.read(model, ARRAYS)


def test_the_clients_have_the_option(server, tmp_path):
    arrays = {"w": np.arange(3.0)}
    model = server.upload(pickle.dumps(arrays))
    with loadstone.connect(server.address) as client:
        assert_same(client.load(model, loadstone.View(numpy_arrays=True)), arrays)
        with pytest.warns(match="24 bytes"), fails_with("TENSOR_UNSUPPORTED", "numpy_arrays"):
            client.load(model)
    server.cli("get", model, "w", "--numpy-arrays", "-o", tmp_path / "w.npy")
    assert_same({"w": np.load(tmp_path / "w.npy")}, arrays)
