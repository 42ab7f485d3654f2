"""Today's server on a store that the released server wrote."""

import hashlib
import subprocess

import numpy as np
import pytest
from harness import refused, wait_until
from make_store import ARCHIVE, BUNDLES, DELETED, FILES, TENSORS, UPLOADS
from tenants import listed, tokens_flags, using

KEPT = [name for name in FILES if name not in DELETED]


@pytest.fixture
def store(tmp_path):
    subprocess.run(["tar", "--extract", "--file", ARCHIVE], cwd=tmp_path, check=True)
    return tmp_path / "store"


def blob(store, name):
    return store / "blobs" / hashlib.sha256(FILES[name]).hexdigest()


def assert_whole(server):
    sizes = {UPLOADS[name]: len(FILES[name]) for name in FILES}
    wanted = {UPLOADS[name]: sizes[UPLOADS[name]] for name in KEPT}
    for name, (fields, _) in BUNDLES.items():
        wanted[name] = sum(sizes[upload] for upload in fields["files"].values())
    entries = server.call("ListModels").models
    assert {entry.model: entry.size_bytes for entry in entries} == wanted

    models = {UPLOADS[name]: [name] for name in KEPT if name in TENSORS}
    models |= {name: tensors for name, (_, tensors) in BUNDLES.items()}
    for model, names in models.items():
        tensors = server.read(model)
        assert list(tensors) == names
        for name in names:
            np.testing.assert_array_equal(tensors[name].array, TENSORS[name], strict=True)
    for name in DELETED:
        with refused("MODEL_NOT_FOUND"):
            server.manifest(UPLOADS[name])


def test_opens_whole_and_can_be_rolled_back(start_server, store):
    def records():
        paths = [store / "FORMAT", *(store / "refs").rglob("*")]
        return {path: path.read_bytes() for path in paths if path.is_file()}

    before = records()
    assert_whole(start_server(store=store))
    assert records() == before


def test_old_uploads_belong_to_unlimited_tokens_in_format_2_too(start_server, store, tmp_path):
    server = start_server(*tokens_flags(tmp_path), store=store)
    assert listed(using(server, "a")) == []
    assert (store / "FORMAT").read_text() == "loadstone-store 1\n"
    owned = using(server, "a").upload(b"a's own")
    assert (store / "FORMAT").read_text() == "loadstone-store 2\n"
    server.kill()
    server.start()
    assert listed(using(server, "a")) == [owned]
    assert_whole(using(server, "admin"))


def test_a_sweep_frees_only_the_deleted_upload(start_server, store):
    assert blob(store, "deleted").exists()
    server = start_server("--sweep-grace-seconds", 0, store=store)
    wait_until(lambda: not blob(store, "deleted").exists())
    for name in FILES.keys() - {"deleted"}:
        assert blob(store, name).read_bytes() == FILES[name]
    assert_whole(server)


def test_old_uploads_can_be_bundled_and_deleted(start_server, store):
    server = start_server(store=store)
    name, (fields, tensors) = list(BUNDLES.items())[1]
    server.call("DeleteModel", model=name)
    with refused("MODEL_NOT_FOUND"):
        server.manifest(name)
    assert server.call("CreateBundle", **fields).model == name
    assert list(server.read(name)) == tensors
