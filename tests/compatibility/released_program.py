"""Makes every call of the released Python client, and checks the answers.

It stands for users' programs, so never adapt it to a change of the server or the client.
Its arguments are a server's address and the folder that `loadstone` must be imported from.
The server shares memory and serves the example models from ./root.
"""

import pickle
import sys
import zipfile
from pathlib import Path

import loadstone
import numpy as np
import onnx
import onnxruntime
import pytest
from loadstone import Target, View
from loadstone.v1 import model_service_pb2
from safetensors.numpy import load_file, save_file

ROOT = Path("root")
# Large enough for the released client's own HTTP/2 reader.
WEIGHT = np.arange(1 << 20, dtype=np.float32).reshape(1024, 1024)
TENSORS = {"l.0.weight": WEIGHT, "l.2.weight": -WEIGHT}


def assert_same(tensors, wanted):
    assert tensors.keys() == wanted.keys()
    for name, array in wanted.items():
        np.testing.assert_array_equal(tensors[name], array, strict=True)


def fails_with(reason, code, kind=loadstone.LoadstoneError):
    return pytest.raises(kind, check=lambda error: (error.reason, error.code) == (reason, code))


def read_tensors(client):
    save_file(TENSORS, ROOT / "m.safetensors", {"note": "kept"})
    manifest = client.manifest("m.safetensors")
    assert (manifest.format, manifest.metadata) == ("safetensors", {"note": "kept"})
    assert manifest["l.0.weight"].dtype == "F32"
    for route in ("stream", "shared"):
        assert_same(client.load(manifest, route=route), TENSORS)
    assert_same(dict(client.iter_tensors("m.safetensors", buffer_bytes=1)), TENSORS)
    assert [node.key for node in client.tree("m.safetensors")][:4] == ["", "l", "0", "weight"]
    assert client.prefetch("m.safetensors") == "m.safetensors"
    with fails_with("MODEL_NOT_FOUND", "NOT_FOUND"):
        client.manifest("absent")
    with fails_with("MODEL_DOES_NOT_FIT", "FAILED_PRECONDITION"):
        client.load("m.safetensors", View().fit({"absent": Target([1])}))


def apply_views(client):
    w = WEIGHT
    first = View().select(r"\.0\.").rename(r"l\.0\.(\w+)", "$1")
    for view, wanted in [
        (View().renumber().exclude("0"), {"l.1.weight": -w}),
        (first.copy("weight", "tied").cast("f64"), dict.fromkeys(["weight", "tied"], np.double(w))),
        (first.transpose("").slice("", axis=1, stop=2), {"weight": w.T[:, :2]}),
        (first.permute("", [1, 0]).reshape("", [-1]), {"weight": w.T.ravel()}),
        (first.shard("", axis=0, index=1, count=2), {"weight": w[512:]}),
        (first.split("weight", ["a", "b"], sizes=[1, 1023]), {"a": w[:1], "b": w[1:]}),
        (View().concat(r"l\.\d", "l", stack=True), {"l.weight": np.stack([w, -w])}),
        (View().exclude("2").adapt("pytorch", "burn", {"l": "linear"}), {"l.0.weight": w.T}),
        (first.fit({"weight": Target([1024, -1])}), {"weight": w}),
    ]:
        assert_same(client.load("m.safetensors", view, route="stream"), wanted)


def read_config(client):
    config = {"epoch": 3, "rates": [0.5, None], "name": "é"}
    with zipfile.ZipFile(ROOT / "config.pt", "w") as archive:
        archive.writestr("config/data.pkl", pickle.dumps(config, 2))
        archive.writestr("config/version", "3\n")
    assert client.config("config.pt") == config


def store_and_export(client):
    Path("folder").mkdir()
    client.export("m.safetensors", "folder/model.safetensors")
    assert_same(load_file("folder/model.safetensors"), TENSORS)
    client.export("m.safetensors", "m.bpk")
    for path, prefix in [("folder", "bundle:"), ("m.bpk", "sha256:")]:
        model = client.upload(path)
        assert model in [entry.model for entry in client.models(prefix)]
        assert_same(client.load(model), TENSORS)
        client.delete(model)
        assert model not in [entry.model for entry in client.models()]


def use_a_graph(client):
    graph = client.graph("tiny.onnx", dimensions={"batch": 1})
    assert [node.kind for node in graph.nodes] == ["Linear", "Relu", "Linear"]
    assert graph.nodes[0].inputs[1].value in client.load("tiny.onnx", View().graph())
    client.export("tiny.onnx", "out.onnx")
    feed = {"features": np.float32([[1, -2, 3, 4]])}
    stored, exported = (
        onnxruntime.InferenceSession(path).run(None, feed)
        for path in (ROOT / "tiny.onnx", "out.onnx")
    )
    np.testing.assert_allclose(exported, stored, rtol=1e-6)
    written = client.generate_code("tiny.onnx", "crate", crate_name="tiny")
    assert {Path("crate/Cargo.toml"), Path("crate/src/lib.rs")} <= set(written.paths)

    broken = onnx.load(ROOT / "tiny.onnx")
    broken.graph.node.append(onnx.helper.make_node("Relu", ["undefined"], ["out"]))
    onnx.save(broken, ROOT / "broken.onnx")
    with fails_with("GRAPH_INVALID", "INVALID_ARGUMENT", loadstone.GraphError):
        client.graph("broken.onnx")


def main(address, source):
    assert Path(loadstone.__file__).is_relative_to(source), loadstone.__file__
    with loadstone.connect(address, checksums=True) as client:
        for part in (read_tensors, apply_views, read_config, store_and_export, use_a_graph):
            part(client)
    print(*model_service_pb2.DESCRIPTOR.services_by_name["ModelService"].methods_by_name)


if __name__ == "__main__":
    main(*sys.argv[1:])
