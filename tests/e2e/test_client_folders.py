"""Model folders through both clients."""

import json
import os

import loadstone
import numpy as np
import pytest
from drivers import Cli, both_clients, fails_with
from harness import free_address
from loadstone import _job, _pretrained
from proxy import Proxy
from safetensors.numpy import load_file, save_file
from weights import assert_same

MIB = 1 << 20
MODEL = "acme/net"
WEIGHTS = {f"w{i}": np.random.default_rng(i).random(MIB // 4, np.float32) for i in range(6)}
SIDE_FILES = {
    "1_Pooling/config.json": b'{"pooling_mode_mean_tokens": true}',
    "README.md": b"",
    "config.json": b'{"model_type": "bert", "dtype": "float32"}',
    "modules.json": b'[{"idx": 0, "path": ""}, {"idx": 1, "path": "1_Pooling"}]',
    "vocab.txt": b"\x1b[2J\r\n\xff",
}


@pytest.fixture
def folder(root):
    (root / MODEL / "1_Pooling").mkdir(parents=True)
    save_file(WEIGHTS, root / MODEL / "model.safetensors")
    for path, content in SIDE_FILES.items():
        (root / MODEL / path).write_bytes(content)
    return root / MODEL


def files_in(folder):
    return {str(p.relative_to(folder)): p.read_bytes() for p in folder.rglob("*") if p.is_file()}


def refused_as_not_empty(connect, words):
    if connect is Cli:
        return fails_with("INVALID_PATH", words)
    return pytest.raises(OSError, match=words)


@both_clients
def test_export_with_shards_and_subfolders_resumes_after_each_cut(
    connect, server, folder, tmp_path
):
    out = tmp_path / "new" / "model"
    with Proxy(server.address, cut_after=3 * MIB // 2) as proxy:
        client = connect(proxy.address, checksums=True)
        client.export_folder(MODEL, out, max_shard_bytes=2 * MIB)
    assert proxy.cuts >= 4
    written = files_in(out)
    weight_map = json.loads(written.pop("model.safetensors.index.json"))["weight_map"]
    shards = {name: load_file(out / name) for name in set(weight_map.values())}
    assert len(shards) == 3
    assert_same({name: shards[shard][name] for name, shard in weight_map.items()}, WEIGHTS)
    assert {path: written[path] for path in written.keys() - shards.keys()} == SIDE_FILES


@both_clients
def test_reading_and_exporting_chosen_files(connect, server, folder, tmp_path):
    client = connect(server.address)
    assert {path: client.read_file(MODEL, path) for path in SIDE_FILES} == SIDE_FILES
    chosen = ["vocab.txt", "1_Pooling/config.json", "vocab.txt"]
    client.export_folder(MODEL, tmp_path / "some", paths=chosen)
    assert files_in(tmp_path / "some") == {path: SIDE_FILES[path] for path in chosen}
    with fails_with("FILE_MISSING", "it has '1_Pooling/config.json'"):
        client.read_file(MODEL, "confg.json")
    with fails_with("FILE_MISSING", "'../net/vocab.txt'"):
        client.export_folder(MODEL, tmp_path / "none", paths=["../net/vocab.txt"])
    assert not (tmp_path / "none").exists()


@both_clients
def test_only_an_empty_folder_is_written(connect, server, folder, tmp_path):
    client, out = connect(server.address), tmp_path / "out"
    for ignored in ("lost+found", ".loadstone-0123"):
        (out / ignored).mkdir(parents=True)
    client.export_folder(MODEL, out)
    before = files_in(out)
    assert before.keys() == {*SIDE_FILES, "model.safetensors"}
    with refused_as_not_empty(connect, "is not empty"):
        client.export_folder(MODEL, out, max_shard_bytes=MIB)
    with refused_as_not_empty(connect, "ot a "):
        client.export_folder(MODEL, out / "vocab.txt")
    assert files_in(out) == before


@both_clients
def test_a_folder_that_is_filled_during_the_export(connect, server, folder, tmp_path):
    out = tmp_path / "out"
    out.mkdir()
    with (
        Proxy(server.address, 4 * MIB, (out / "pytorch_model.bin").touch) as proxy,
        refused_as_not_empty(connect, "pytorch_model.bin"),
    ):
        connect(proxy.address).export_folder(MODEL, out)
    assert os.listdir(out) == ["pytorch_model.bin"]


@both_clients
def test_a_side_file_that_changes_between_attempts(connect, server, folder, tmp_path):
    with (
        Proxy(server.address, 4 * MIB, lambda: (folder / "vocab.txt").write_text("new")) as proxy,
        fails_with("MODEL_CHANGED"),
    ):
        connect(proxy.address).export_folder(MODEL, tmp_path / "out")
    assert os.listdir(tmp_path) == ["root"]


def test_listing_gives_the_commit_and_the_bucket_address(start_server, root, folder):
    server = start_server("--http-listen", free_address(), root=root)
    answer = server.call("ListFiles", model=MODEL)
    address = f"s3://models/{MODEL}/{answer.commit}/"
    paths = sorted([*SIDE_FILES, "model.safetensors"])

    lines = server.cli("files", MODEL).stdout.splitlines()
    assert [line.split()[0] for line in lines[1:7]] == paths
    assert lines[-3:] == ["6 files, 6.0 MiB", f"Commit: {answer.commit}", f"Bucket: {address}"]
    assert json.loads(server.cli("files", MODEL, "--json").stdout)["bucketAddress"] == address
    assert "Bucket" not in server.cli("files", MODEL, "--cast", "f16").stdout

    with loadstone.connect(server.address) as client:
        files = client.files(MODEL)
        assert client.files(MODEL, max_shard_bytes=MIB).bucket_address is None
    assert (list(files), files.commit, files.bucket_address) == (paths, answer.commit, address)
    assert files["vocab.txt"].size_bytes == len(SIDE_FILES["vocab.txt"])


def test_a_python_listing_pins_its_view_and_version(server, folder, tmp_path):
    seen = []
    with loadstone.connect(server.address) as client:
        files = client.files(MODEL, loadstone.View().cast("f16"))
        assert json.loads(client.read_file(files, "config.json"))["dtype"] == "float16"
        written = client.export_folder(files, tmp_path / "out", progress=lambda *p: seen.append(p))
        (folder / "README.md").write_text("new")
        with fails_with("MODEL_CHANGED"):
            client.read_file(files, "config.json")
    halves = {name: array.astype(np.float16) for name, array in WEIGHTS.items()}
    assert_same(load_file(tmp_path / "out" / "model.safetensors"), halves)
    size = sum(path.stat().st_size for path in written.paths)
    assert (written.size_bytes, seen[0][1], seen[-1]) == (size, size, (size, size))


def test_from_pretrained_never_pairs_a_config_with_other_weights(server, folder, monkeypatch):
    # This is the part that needs no torch; tests/real_models has the rest.
    fetch = _pretrained.all_pages_in

    def replace_the_weights_first(attempt, method, *arguments):
        if method == "GetManifest":
            save_file({"other": np.zeros(1)}, folder / "model.safetensors")
        return fetch(attempt, method, *arguments)

    with loadstone.connect(server.address) as client:
        view = loadstone.View().to_message()
        source = _pretrained.Source(client._cluster, MODEL, view, _job.Job(None))
        files, manifest = _pretrained._describe(source)
        assert ("config.json" in files, list(manifest)) == (True, list(WEIGHTS))
        monkeypatch.setattr(_pretrained, "all_pages_in", replace_the_weights_first)
        with fails_with("MODEL_CHANGED"):
            _pretrained._describe(source)


def test_from_pretrained_refuses_the_options_that_transformers_would_ignore():
    with pytest.raises(ValueError, match=r"View\(variant="):
        _pretrained.make_model(None, None, None, False, {"variant": "fp16"})
    with pytest.raises(ValueError, match="@REVISION"):
        _pretrained.make_from_side_files(None, None, {"revision": "v2"})


def test_the_cli_sums_up_a_folder(server, folder, tmp_path):
    command = ["export", MODEL, "--format", "folder", "--rename", "^absent=x", "-o"]
    done = server.cli(*command, "a/", cwd=tmp_path)
    assert done.stdout == "Wrote 6 files to a/ (6.0 MiB)\n"
    assert "absent" in done.stderr
    written = json.loads(server.cli(*command, "b", "--json", cwd=tmp_path).stdout)["files"]
    assert written == [f"b/{path}" for path in sorted(files_in(tmp_path / "b"))]


@pytest.mark.parametrize(("size", "shards"), [("2MiB", 3), ("2MB", 6), ("3145728", 2)])
def test_shard_sizes_take_units(server, folder, size, shards):
    listing = server.cli("files", MODEL, "--max-shard-size", size).stdout
    assert listing.count(f"-of-{shards:05}.safetensors") == shards


@pytest.mark.parametrize(
    ("flags", "words"),
    [
        *(
            (["--format", "folder", f"--max-shard-size={size}"], "is not a size")
            for size in ("0", "-1", "1.5GB", "big", "99999999999TB")
        ),
        (["--max-shard-size", "1GB"], "add --format folder"),
        ([], "such as --format folder"),
    ],
)
def test_mistaken_export_options(server, folder, tmp_path, flags, words):
    done = server.cli("export", MODEL, "-o", tmp_path / "out", *flags, check=False)
    assert done.returncode != 0
    assert words in done.stderr
    assert not (tmp_path / "out").exists()
