"""The HTTP port as a hub, with the hub's own client."""

import json
import random
import re
from pathlib import Path

import numpy as np
import pytest
import safetensors.numpy
from harness import PROJECT
from http_port import HTTP, commit_of, fetch, files_in, http_address, run_hub_client, weights_in
from proxy import Proxy
from stand_ins import Hub, HubStorage, hub_etag, loopback_environment
from tenants import write_files
from weights import as_file, as_onnx, assert_same, make_weights

WEIGHTS = make_weights()
FILE = "/acme/m/resolve/main/model.safetensors"
PICKLE = (PROJECT / "tests/fixtures/models/views.pt").read_bytes()


@pytest.fixture
def port(start_server, root):
    write_files(root / "acme/m", {"model.safetensors": as_file(WEIGHTS), "config.json": b"{}"})
    return start_server(*HTTP, root=root)


def snapshot(server, home, repository, revision="main"):
    script = f"print(hub.snapshot_download({repository!r}, revision={revision!r}))"
    return Path(run_hub_client(http_address(server), home, script).stdout.strip())


def test_the_hubs_client_lists_and_downloads(start_server, root, tmp_path):
    side = {"config.json": b"{}", "README.md": b"", "modules.json": b'[{"path": "1 P+\\u00e9"}]'}
    side |= {"1 P+é/config.json": b"[]"}
    write_files(root / "acme/m", {"weights.safetensors": as_file(WEIGHTS), **side})
    write_files(root / "solo", {"model.safetensors": as_file(WEIGHTS)})
    server = start_server(*HTTP, "--shard-bytes", "128KiB", root=root)
    script = f"""
info = hub.model_info("acme/m", files_metadata=True)
assert hub.list_repo_refs("acme/m").branches[0].target_commit == info.sha
assert hub.list_repo_files("acme/m") == [file.rfilename for file in info.siblings]
assert [entry.path for entry in hub.list_repo_tree("acme/m", "1 P+é")] == ["1 P+é/config.json"]
assert [entry.size for entry in hub.get_paths_info("acme/m", ["1 P+é/config.json", "no"])] == [2]
assert hub.get_safetensors_metadata("acme/m").weight_map.keys() == {set(WEIGHTS)}
assert hub.HfFileSystem().read_bytes("acme/m/config.json") == b"{{}}"
assert hub.file_exists("solo", "model.safetensors.index.json") and not hub.repo_exists("acme/none")
for error, repository, name, revision in [
    (hub.errors.RepositoryNotFoundError, "acme/none", "config.json", "main"),
    (hub.errors.RevisionNotFoundError, "acme/m", "config.json", "v2"),
    (hub.errors.EntryNotFoundError, "acme/m", "weights.safetensors", "main"),
]:
    pytest.raises(error, hub.hf_hub_download, repository, name, revision=revision)
print(hub.snapshot_download("acme/m"))
"""
    folder = Path(run_hub_client(http_address(server), tmp_path, script).stdout.strip())
    files = files_in(folder)
    assert re.fullmatch("[0-9a-f]{40}", folder.name)
    assert len(files) == len(side) + 3 and side.items() <= files.items()
    assert_same(weights_in(files), WEIGHTS)


def test_a_file_that_changes_between_two_attempts_is_never_spliced(port, root, tmp_path):
    # The client resumes from its last whole 10 MiB.
    old, new = make_weights(1, 1, 24 << 10), make_weights(2, 1, 24 << 10)
    path = root / "acme/m/model.safetensors"
    path.write_bytes(as_file(old))

    def replace():
        (root / "new").write_bytes(as_file(new))
        (root / "new").rename(path)
        proxy.cut_after = float("inf")

    script = """
download = lambda: hub.hf_hub_download("acme/m", "model.safetensors")
pytest.raises(hub.errors.RevisionNotFoundError, download)
print(download())
"""
    with Proxy(http_address(port), cut_after=12 << 20, on_cut=replace) as proxy:
        cached = run_hub_client(proxy.address, tmp_path, script).stdout.strip()
    assert proxy.cuts == 1
    assert_same(safetensors.numpy.load_file(cached), new)


def test_a_cut_download_resumes(port, root, tmp_path):
    weights = make_weights(1, 1, 24 << 10)
    (root / "acme/m/model.safetensors").write_bytes(as_file(weights))
    script = 'print(hub.hf_hub_download("acme/m", "model.safetensors"))'
    with Proxy(http_address(port), cut_after=16 << 20) as proxy:
        cached = run_hub_client(proxy.address, tmp_path, script).stdout.strip()
    assert proxy.cuts == 1
    assert_same(safetensors.numpy.load_file(cached), weights)


def test_a_model_that_has_gone_bad_does_not_load_from_the_clients_cache(port, root, tmp_path):
    write_files(root / "acme/m", {"customers.csv": b""})
    script = f"""
import os
path = {str(root / "acme/m/model.safetensors")!r}
hub.hf_hub_download("acme/m", "model.safetensors")
for spoil, words in [
    (lambda: os.truncate(path, 1000), "model.safetensors"),
    (lambda: os.remove(path), "no model"),
    (lambda: os.symlink("../../../outside", path), "outside the served roots"),
]:
    spoil()
    with pytest.raises(hub.errors.RevisionNotFoundError, match=words) as caught:
        hub.hf_hub_download("acme/m", "model.safetensors")
    assert "customers" not in str(caught.value)
"""
    run_hub_client(http_address(port), tmp_path, script)


def test_any_range_is_that_part_of_the_whole(start_server, root):
    write_files(root / "acme/m", {"pytorch_model.bin": PICKLE})
    write_files(root / "acme/big", {"model.safetensors": as_file(make_weights(kib=200))})
    server, chooser = start_server(*HTTP, root=root), random.Random(0)
    for target in FILE, FILE.replace("/m/", "/big/"):
        whole = fetch(server, target).body
        assert fetch(server, target, "HEAD").headers["Content-Length"] == str(len(whole))
        for _ in range(40):
            first, last = sorted(chooser.choices(range(len(whole)), k=2))
            part = fetch(server, target, Range=f"bytes={first}-{last}")
            assert (part.status, part.body) == (206, whole[first : last + 1])
            assert part.headers["Content-Range"] == f"bytes {first}-{last}/{len(whole)}"
        past = fetch(server, target, Range=f"bytes={len(whole)}-")
        assert (past.status, past.headers["Content-Range"]) == (416, f"bytes */{len(whole)}")


def test_conditions_on_the_etag_hold(port):
    whole = fetch(port, FILE)
    etag, other = whole.headers["ETag"], f'"{"0" * 40}"'
    assert fetch(port, FILE, If_None_Match=etag).status == 304
    assert fetch(port, FILE, If_Match=other).status == 412
    assert fetch(port, FILE, Range="bytes=-5", If_Range=etag).body == whole.body[-5:]
    assert fetch(port, FILE, Range="bytes=-5", If_Range=other).body == whole.body


def test_paths_may_be_asked_about_in_json(port):
    body = json.dumps({"paths": ["config.json", "none"]})
    answer = fetch(
        port, "/api/models/acme/m/paths-info/main", "POST", body, Content_Type="application/json"
    )
    assert [(entry["path"], entry["size"]) for entry in answer.json] == [("config.json", 2)]


@pytest.mark.parametrize("call", ["commits/main", "discussions", "xet-read-token/main"])
def test_what_would_send_a_client_elsewhere_is_not_answered(port, call):
    assert fetch(port, f"/api/models/acme/m/{call}").error == (404, None)


def test_the_client_prints_a_models_warnings(port, root, tmp_path):
    files = {"pytorch_model.bin": (PROJECT / "tests/fixtures/models/training.pt").read_bytes()}
    write_files(root / "acme/w", files)
    (warning, *_) = port.manifest("acme/w").warnings
    script = 'hub.hf_hub_download("acme/w", "model.safetensors")'
    assert warning[:40] in run_hub_client(http_address(port), tmp_path, script).stderr


@pytest.fixture
def hub():
    with HubStorage() as storage, Hub(storage) as hub:
        yield hub


@pytest.fixture
def mirror(start_server, hub, root):
    return start_server(*HTTP, "--allow", "hf://org/", root=root, env=loopback_environment(hub.url))


def test_a_repository_is_pulled_through_whole_and_once(mirror, hub, tmp_path):
    files = {"model.safetensors": as_file(WEIGHTS), "q4.gguf": b"GGUF" * 9000, "empty": b""}
    files |= {f"onnx/{name}": data for name, data in as_onnx(WEIGHTS).items()}
    files |= {".gitattributes": b"*", "modeling.py": b"pass"}
    commit = hub.commit("org/m", files)
    first = snapshot(mirror, tmp_path / "first", "org/m")
    assert (first.name, files_in(first)) == (commit, files)
    assert {(first / path).resolve().name for path in files} == set(map(hub_etag, files.values()))

    hub.requests.clear()
    hub.storage.requests.clear()
    assert files_in(snapshot(mirror, tmp_path / "second", "org/m")) == files
    assert hub.storage.requests == []
    assert not [each for each in hub.requests if "/resolve/" in each.path]


def test_the_hubs_revisions_work(mirror, hub):
    old = hub.commit("org/m", {"config.json": b"old"})
    hub.commit("org/m", {"config.json": b"proposed"}, "refs/pr/1")
    hub.commit("org/m", {"config.json": b"new"})
    for revision, data in (old, b"old"), ("refs%2Fpr%2F1", b"proposed"), ("main", b"new"):
        assert fetch(mirror, f"/org/m/resolve/{revision}/config.json").body == data
    assert fetch(mirror, "/org/m/resolve/v9/config.json").error == (404, "RevisionNotFound")
    assert fetch(mirror, "/org/m/resolve/main/none").error == (404, "EntryNotFound")
    assert fetch(mirror, "/org/none/resolve/main/config.json").error == (404, "RepoNotFound")


def test_a_pickle_on_the_hub_is_offered_as_safetensors_too(mirror, hub, root, tmp_path):
    hub.commit("org/m", {"pytorch_model.bin": PICKLE})
    hub.commit("org/odd", {"pytorch_model.bin": b"no checkpoint"})
    files = files_in(snapshot(mirror, tmp_path, "org/m"))
    assert files["pytorch_model.bin"] == PICKLE
    (root / "converted").write_bytes(files["model.safetensors"])
    (root / "pickled").write_bytes(PICKLE)
    assert mirror.read("converted") == mirror.read("pickled")
    assert fetch(mirror, "/org/odd/resolve/main/pytorch_model.bin").body == b"no checkpoint"
    assert fetch(mirror, "/org/odd/resolve/main/model.safetensors").error == (404, "EntryNotFound")


def test_a_root_comes_before_the_hub_and_allow_bounds_the_rest(mirror, hub, root):
    commit = hub.commit("org/m", {"config.json": b"hub"})
    hub.commit("other/m", {"config.json": b"hub"})
    write_files(root / "org/m", {"model.safetensors": as_file({"w": np.ones(1)})})
    assert commit_of(mirror, "org/m") != commit
    assert fetch(mirror, "/org/m/resolve/main/config.json").error == (404, "EntryNotFound")
    assert fetch(mirror, f"/org/m/resolve/{commit}/config.json").error == (404, "RevisionNotFound")
    assert fetch(mirror, "/other/m/resolve/main/config.json").error == (404, "RepoNotFound")
    assert hub.requests == []


def test_a_cached_repository_outlasts_the_hub(mirror, hub):
    hub.commit("org/m", {"config.json": b"{}"})
    commit = commit_of(mirror, "org/m")
    assert fetch(mirror, "/org/m/resolve/main/config.json").body == b"{}"
    hub.is_down = True
    assert commit_of(mirror, "org/m") == commit
    assert fetch(mirror, "/org/m/resolve/main/config.json").body == b"{}"


def test_a_clients_token_never_reaches_the_hub(mirror, hub):
    hub.commit("org/m", {"config.json": b"{}"})
    hub.access["org/m"] = "gated"
    answer = fetch(mirror, "/org/m/resolve/main/config.json", Authorization=f"Bearer {hub.token}")
    assert answer.error == (403, "GatedRepo")
    assert hub.requests and not any("authorization" in each.headers for each in hub.requests)
