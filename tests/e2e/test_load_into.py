"""The Python client fills arrays that the caller has. torch's are in tests/real_models."""

import loadstone
import ml_dtypes
import numpy as np
import pytest
from drivers import fails_with
from http_port import HTTP
from safetensors.numpy import save_file
from weights import assert_same, make_weights

WEIGHTS = {
    **make_weights(count=2, kib=1024),
    "half": np.arange(6).astype(ml_dtypes.bfloat16).reshape(2, 3),
    "scalar": np.array(1.5),
    "none": np.zeros((0, 2), "f4"),
}


@pytest.fixture
def client(start_server, root):
    save_file({**WEIGHTS, "copy": WEIGHTS["w0"].copy()}, root / "m")
    with loadstone.connect(start_server(*HTTP, root=root).address) as client:
        yield client


def blanks():
    return {name: np.zeros_like(array) for name, array in WEIGHTS.items()}


def test_the_callers_arrays_are_filled_and_returned(client):
    into, told = blanks(), []
    into["half"] = np.zeros((3, 2), ml_dtypes.bfloat16).T
    result = client.load("m", into=into, progress=lambda *counts: told.append(counts))
    assert_same(into, WEIGHTS)
    assert all(result[name] is into[name] for name in into)
    assert told[-1] == (sum(array.nbytes for array in into.values()),) * 2
    assert result.fingerprint == client.manifest("m").fingerprint


def test_a_view_applies(client):
    into = {"w": np.zeros((256, 1024), "u4")}
    client.load("m", loadstone.View().rename("^w1$", "w").transpose("^w$"), into=into)
    assert_same(into, {"w": WEIGHTS["w1"].T})


@pytest.mark.parametrize(
    ("name", "wrong", "reason"),
    [
        ("w1", np.zeros((256, 1024), "u4"), "MODEL_DOES_NOT_FIT"),
        ("w1", np.zeros((1024, 256), "i4"), "MODEL_DOES_NOT_FIT"),
        ("w1", np.zeros((1024, 256), ">u4"), "MODEL_DOES_NOT_FIT"),
        ("w2", np.zeros((1024, 256), "u4"), "TENSOR_NOT_FOUND"),
    ],
)
def test_a_misfit_is_refused_before_any_byte_moves(client, name, wrong, reason):
    into = blanks() | {name: wrong}
    with fails_with(reason, name):
        client.load("m", into=into)
    assert not any(array.any() for array in into.values())


@pytest.mark.parametrize("wrong", [[0.0], np.broadcast_to(np.float64(0), ())])
def test_what_cannot_be_written_to_is_refused(client, wrong):
    with pytest.raises(TypeError, match="scalar"):
        client.load("m", into={"scalar": wrong})


def test_tied_arrays_need_one_tensor_or_equal_ones(client):
    tied = np.zeros_like(WEIGHTS["w0"])
    with fails_with("MODEL_DOES_NOT_FIT", "untie"):
        client.load("m", into={"w0": tied, "w1": tied[...]})
    assert not tied.any()
    for other in "absent", "copy":
        tied[...] = 0
        client.load("m", into={other: tied[...], "w0": tied})
        assert np.array_equal(tied, WEIGHTS["w0"])
