"""Statistics of tensors, against NumPy's."""

import hashlib
import json
import os
import pty
import subprocess

import loadstone
import ml_dtypes
import numpy as np
import pytest
from harness import BIN, NUMPY_TYPES, clean_environment, refused
from safetensors.numpy import save_file

RNG = np.random.default_rng(0)


@pytest.fixture
def client(server):
    with loadstone.connect(server.address) as client:
        yield client


def check(stats, array, bins):
    values = (array.view(array.real.dtype) if array.dtype.kind == "c" else array).astype(np.float64)
    finite = values[np.isfinite(values)]
    counts = (np.isnan(values).sum(), np.isinf(values).sum(), (values == 0).sum())
    assert (stats.nan_count, stats.infinity_count, stats.zero_count) == counts
    assert stats.shape == array.shape
    if finite.size == 0:
        assert (stats.min, stats.max, stats.mean, stats.standard_deviation) == (None,) * 4
        return
    assert (stats.min, stats.max) == (finite.min(), finite.max())
    assert stats.mean == pytest.approx(finite.mean(), rel=1e-12, abs=1e-13)
    assert stats.standard_deviation == pytest.approx(finite.std(), rel=1e-7)
    if finite.min() < finite.max():
        assert list(stats.histogram) == np.histogram(finite, bins)[0].tolist()
    else:
        assert stats.histogram[0] == finite.size


def test_stats_are_numpys(client, root):
    spoiled = RNG.standard_normal(70_001).astype(np.float32)
    spoiled[[0, 5, 40_000, 70_000]] = np.nan, np.inf, -np.inf, np.nan
    spoiled[100:200] = -0.0
    arrays = {
        "spoiled": spoiled,
        "far from zero": 1e9 + RNG.standard_normal((1300, 333)),
        "all nan": np.full(5, np.nan, np.float16),
        "empty": np.zeros((0, 3), np.float32),
        "scalar": np.array(-7),
        "complex": RNG.standard_normal(18).astype(np.float32).view(np.complex64),
        "flags": RNG.random(37) < 0.3,
        "bytes": RNG.integers(-128, 128, 99, np.int8),
        "bf16": RNG.standard_normal(99).astype(ml_dtypes.bfloat16),
    }
    save_file(arrays, root / "m.safetensors")
    reports = []
    stats = client.stats("m.safetensors", histogram_bins=8, progress=lambda *p: reports.append(p))
    assert stats.keys() == arrays.keys()
    for name, array in arrays.items():
        check(stats[name], array, 8)
        assert NUMPY_TYPES[stats[name].dtype] == array.dtype
        assert stats[name].sha256 == hashlib.sha256(array.tobytes()).hexdigest()
    assert reports[-1] == (2 * sum(array.nbytes for array in arrays.values()),) * 2


def test_stats_are_of_the_view(client, root):
    array = RNG.integers(-8, 8, (301, 201), np.int8)
    save_file({"w": array}, root / "m.safetensors")
    view = loadstone.View().transpose("w")
    digest = hashlib.sha256(array.T.tobytes()).hexdigest()
    assert client.stats("m.safetensors", view)["w"].sha256 == digest
    check(client.stats("m.safetensors", view.cast("i4"), histogram_bins=4)["w"], array.T, 4)


def test_many_tensors_come_in_messages_of_the_default_size(server, root):
    names = [f"{'n' * 2000}.{i}" for i in range(2500)]
    save_file({name: np.ones(1) for name in names}, root / "m.safetensors")
    responses = server.call("GetStats", model="m.safetensors")
    assert [tensor.name for response in responses for tensor in response.tensors] == names
    with refused("INVALID_REQUEST", "histogram_bins"):
        list(server.call("GetStats", model="m.safetensors", histogram_bins=2**31))


def test_check_finite_names_the_tensors(server, root):
    arrays = {"good": np.arange(4.0), "has_nan": np.array([np.nan]), "has_inf": np.array([-np.inf])}
    save_file(arrays, root / "m.safetensors")
    assert "3 tensors, 2 with NaN or infinity" in server.cli("stats", "m.safetensors").stdout
    done = server.cli("stats", "m.safetensors", "--check-finite", "--json", check=False)
    assert done.returncode == 1
    assert "'has_inf', 'has_nan'" in done.stderr and "good" not in done.stderr
    assert json.loads(done.stdout)["tensors"][0]["mean"] == 1.5
    server.cli("stats", "m.safetensors", "--check-finite", "--select", "good")


def test_a_terminal_gets_a_histogram(server, root):
    save_file({"w": np.array([0.0] * 100 + [1])}, root / "m.safetensors")
    ours, theirs = pty.openpty()
    command = [BIN / "loadstone", "--server", server.address, "stats", "m.safetensors"]
    subprocess.run(command, stdout=theirs, env=clean_environment(), check=True)
    os.close(theirs)
    with open(ours, encoding="utf-8") as terminal:
        assert "HISTOGRAM" in terminal.readline()
        assert terminal.readline().endswith("█" + " " * 10 + "▁\n")
    assert "█" not in server.cli("stats", "m.safetensors").stdout
