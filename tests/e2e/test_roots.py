"""Paths and links that stay in the served roots, and those that leave."""

import json
import os

import onnx
import pytest
from harness import refused
from weights import as_file, as_onnx, as_shards, assert_same, make_weights

WEIGHTS = make_weights(kib=1)


@pytest.fixture
def outside(root):
    path = root.with_name("secret")
    path.mkdir()
    (path / "m.safetensors").write_bytes(as_file(WEIGHTS))
    (path / "w.data").write_bytes(as_onnx(WEIGHTS)["w.data"])
    return path


@pytest.mark.parametrize("make_files", [as_shards, as_onnx])
def test_a_hub_cache_works_if_the_root_holds_its_blobs(server, start_server, root, make_files):
    snapshot = root / "snapshots/abc"
    snapshot.mkdir(parents=True)
    (root / "blobs").mkdir()
    for number, (name, data) in enumerate(make_files(WEIGHTS).items()):
        (root / f"blobs/{number}").write_bytes(data)
        (snapshot / name).symlink_to(f"../../blobs/{number}")
    for model in ("snapshots/abc", snapshot):
        assert_same(server.read(model), WEIGHTS)
    with refused("PATH_OUTSIDE_ROOTS", "'blobs'"):
        start_server(root=snapshot).read(".")
    assert_same(start_server("--root", snapshot, root=root / "blobs").read("."), WEIGHTS)


def test_names_and_links_cannot_leave(server, root, outside):
    (root / "file.safetensors").symlink_to(outside / "m.safetensors")
    (root / "folder").symlink_to("../secret")
    os.mkfifo(root / "pipe.safetensors")
    for model, reason in [
        ("../secret/m.safetensors", "INVALID_PATH"),
        (outside / "m.safetensors", "PATH_OUTSIDE_ROOTS"),
        ("file.safetensors", "PATH_OUTSIDE_ROOTS"),
        ("folder", "PATH_OUTSIDE_ROOTS"),
        ("folder/m.safetensors", "PATH_OUTSIDE_ROOTS"),
        ("folder/none", "PATH_OUTSIDE_ROOTS"),
        ("pipe.safetensors", "NOT_A_MODEL"),
    ]:
        with refused(reason):
            server.manifest(model)
    assert not server.call("ListModels").models


@pytest.mark.parametrize(
    ("start", "reason"),
    [("../secret", "INVALID_PATH"), ("{}", "INVALID_PATH"), ("link", "PATH_OUTSIDE_ROOTS")],
)
def test_shards_and_external_data_cannot_leave(server, root, outside, start, reason):
    (root / "link").symlink_to(outside)
    start = start.format(outside)
    index = {"weight_map": dict.fromkeys(WEIGHTS, f"{start}/m.safetensors")}
    (root / "m.index.json").write_text(json.dumps(index))
    graph = onnx.load_from_string(as_onnx(WEIGHTS)["model.onnx"])
    for tensor in graph.graph.initializer:
        tensor.external_data[0].value = f"{start}/w.data"
    (root / "m.onnx").write_bytes(graph.SerializeToString())
    for model in ("m.index.json", "m.onnx"):
        with refused(reason):
            server.read(model)


def test_files_of_one_name_size_and_time_differ_between_roots(start_server, tmp_path):
    first, second = tmp_path / "first" / "m", tmp_path / "second" / "m"
    first.parent.mkdir()
    second.parent.mkdir()
    first.write_bytes(as_file(make_weights()))
    second.hardlink_to(first)  # The one sure way to equal timestamps.
    server = start_server("--root", first.parent, "--root", second.parent)
    assert server.manifest(first).fingerprint != server.manifest(second).fingerprint


def test_a_signed_url_stays_out_of_the_log(server):
    with refused("INVALID_PATH", "https"):
        server.manifest("https://127.0.0.1/m?signature=hush")
    assert server.events("call")[-1]["model"] == "https://..."
    assert "hush" not in server.log()
