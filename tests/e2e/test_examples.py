"""The examples in other languages work as they stand."""

import json
import os
import shutil
import subprocess

import numpy as np
import onnxruntime
import pytest
from burn_build import BURN_0_21, TARGET_FOLDER
from harness import BIN, PROJECT, clean_environment
from safetensors.numpy import save_file


def copy_of(example, tmp_path):
    for folder in ("proto", "examples/models", f"examples/{example}"):
        ignored = shutil.ignore_patterns("target", "api")
        shutil.copytree(PROJECT / folder, tmp_path / folder, ignore=ignored)
    return tmp_path / "examples" / example


def run(folder, *command, **variables):
    env = clean_environment(**variables)
    done = subprocess.run(command, cwd=folder, env=env, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    return done.stdout


@pytest.mark.go
def test_go_reads_a_manifest_and_a_tensor(server, root, tmp_path):
    # As float32 the tensor takes several messages.
    weight = np.random.default_rng(0).standard_normal((600, 1000)).astype(np.float16)
    save_file({"fc.weight": weight, "steps": np.array(3)}, root / "m.safetensors")
    folder = copy_of("go", tmp_path)
    run(folder, "go", "generate")
    output = run(folder, "go", "run", ".", server.address, "m.safetensors", "fc.weight")
    *listing, values = output.splitlines()
    assert listing == ["fc.weight [600 1000]", "steps []"]
    np.testing.assert_equal(np.array(values.strip("[]").split(), np.float32), weight.ravel())


def test_java_gets_a_class_for_each_message(tmp_path):
    protos = sorted(PROJECT.glob("proto/loadstone/v1/*.proto"))
    run(PROJECT, "protoc", f"-I{PROJECT}/proto", f"--java_out={tmp_path}", *protos)
    assert (tmp_path / "loadstone/v1/GetManifestRequest.java").exists()
    for proto in protos:
        outer_class = proto.stem.title().replace("_", "") + "Proto"
        assert (tmp_path / f"loadstone/v1/{outer_class}.java").exists()


@pytest.mark.cargo
@pytest.mark.timeout(1800)  # It may have to build Burn, or wait for the test that does.
def test_a_crate_generates_its_model_in_build_rs(tmp_path):
    folder = copy_of("build_rs", tmp_path)
    path = f"{BIN}:{os.environ['PATH']}"
    scores = json.loads(
        run(
            folder,
            "cargo",
            "run",
            BURN_0_21.features,
            CARGO_TARGET_DIR=str(TARGET_FOLDER),
            PATH=path,
        )
    )
    session = onnxruntime.InferenceSession(PROJECT / "examples/models/tiny.onnx")
    (wanted,) = session.run(None, {"features": np.float32([[1, -2, 3, -4]])})
    np.testing.assert_allclose(scores, wanted[0], rtol=1e-5)
