"""Uploads, bundles and deletion in a local store, and what becomes of them in a crash."""

import hashlib
import queue
import random
import subprocess
import sys

import google_crc32c
import grpc
import loadstone
import pytest
from harness import PROJECT, message, refused, wait_until
from tenants import write_files
from weights import as_file, as_onnx, as_shards, assert_same, bytes_of, data_of, make_weights

WEIGHTS = make_weights(kib=512)
DATA = as_file(WEIGHTS)
DIGEST = hashlib.sha256(DATA).hexdigest()
MODEL = f"sha256:{DIGEST}"


class OpenUpload:
    """An upload whose stream stays open until finish()."""

    def __init__(self, server, **first):
        self._requests = queue.SimpleQueue()
        self.call = server.stub("UploadFile").future(iter(self._requests.get, None), timeout=120)
        self.call.add_done_callback(lambda _: self._requests.put(None))
        self.send(**first)

    def send(self, **fields):
        self._requests.put(message("UploadFileRequest", **fields))

    def finish(self):
        self._requests.put(None)
        return self.call.result()


def committed(server, upload_id="u"):
    return server.call("QueryUpload", upload_id=upload_id).committed_bytes


def begin(server):
    """An upload with the id "u" whose first 1,000 bytes have arrived."""
    upload = OpenUpload(server, upload_id="u", size_bytes=len(DATA), data=DATA[:1000])
    wait_until(lambda: committed(server) == 1000)
    return upload


def resume(server, offset):
    return server.upload(DATA[offset:], upload_id="u", offset=offset, size_bytes=len(DATA))


def listed(server):
    return [entry.model for page in server.pages("ListModels") for entry in page.models]


def files_in(server, folder):
    return list(server.store.glob(f"{folder}/*"))


def test_a_cut_upload_resumes(server):
    begin(server).call.cancel()
    with refused("UPLOAD_OFFSET_MISMATCH", "1000 bytes"):
        resume(server, 2000)
    assert listed(server) == []
    assert resume(server, committed(server)) == MODEL
    assert_same(server.read(MODEL), WEIGHTS)


def test_the_answer_has_the_crc_of_all_streams_bytes(server):
    begin(server).call.cancel()
    rest = OpenUpload(server, upload_id="u", offset=500, size_bytes=len(DATA), data=DATA[500:])
    assert rest.finish().crc32c == google_crc32c.value(DATA)


def test_messages_of_any_sizes_are_hashed_in_order(server):
    sizes = [3 << 20, 7, 1 << 20, 1 << 20, 1 << 20, 1 << 20, 0, (3 << 20) + 1, 1 << 16, 1]
    parts = [random.Random(index).randbytes(size) for index, size in enumerate(sizes)]
    upload = OpenUpload(server)
    for part in parts:
        upload.send(data=part)
    assert upload.finish().model == f"sha256:{hashlib.sha256(b''.join(parts)).hexdigest()}"


def test_a_cancelled_upload_is_never_taken_for_a_finished_one(server):
    upload = OpenUpload(server, data=DATA[:1000])
    wait_until(lambda: any(path.stat().st_size for path in files_in(server, "staging")))
    upload.call.cancel()
    wait_until(lambda: not files_in(server, "staging"))
    assert listed(server) == []


def test_a_newer_stream_takes_over(server):
    older = begin(server)
    assert resume(server, 500) == MODEL
    older.send(data=b"late")
    with refused("UPLOAD_SUPERSEDED"):
        older.finish()
    assert_same(server.read(MODEL), WEIGHTS)


def test_the_digest_is_checked_and_a_stored_file_ends_at_once(server):
    with refused("DIGEST_MISMATCH", DIGEST):
        server.upload(DATA[:-1] + b"?", sha256=DIGEST)
    assert listed(server) == []
    server.upload(DATA, sha256=DIGEST.upper())
    answer = OpenUpload(server, sha256=DIGEST).call.result()
    assert (answer.model, answer.size_bytes) == (MODEL, len(DATA))


@pytest.mark.parametrize("make_files", [as_shards, as_onnx])
def test_bundles_outlive_their_uploads_and_each_other(start_server, make_files):
    server = start_server("--sweep-grace-seconds", 0, "--upload-expiry-seconds", 1)
    names = {name: server.upload(data) for name, data in make_files(WEIGHTS).items()}
    entry = next(name for name in names if name.startswith("model."))
    with refused("FILE_MISSING", "bundle" if make_files is as_shards else "CreateBundle"):
        server.read(names[entry])
    first = server.call("CreateBundle", files=names).model
    nested = {f"sub/{name}": model for name, model in names.items()}
    second = server.call("CreateBundle", files=nested, entry=f"sub/{entry}").model
    assert_same(server.read(first), WEIGHTS)

    for model in [first, *names.values(), server.upload(b"unused")]:
        server.call("DeleteModel", model=model)
    wait_until(lambda: len(files_in(server, "blobs")) == len(names))
    assert listed(server) == [second]
    assert_same(server.read(second), WEIGHTS)
    with refused("MODEL_NOT_FOUND", "deleted"):
        server.read(first)


def test_deleting_does_not_break_a_running_stream(start_server):
    server, weights = start_server("--sweep-grace-seconds", 1), make_weights(kib=12 << 10)
    model = server.upload(as_file(weights))
    stream = server.call("ReadTensors", model=model)
    first = next(stream)
    server.call("DeleteModel", model=model)
    wait_until(lambda: not files_in(server, "blobs"))
    assert data_of([first, *stream]) == bytes_of(weights)


def test_only_uploads_can_be_deleted(server, root):
    (root / "m.safetensors").write_bytes(DATA)
    with refused("INVALID_REQUEST", "only uploads"):
        server.call("DeleteModel", model="m.safetensors")
    assert listed(server) == ["m.safetensors"]


def test_abandoned_uploads_and_old_models_expire(start_server):
    server = start_server("--upload-expiry-seconds", 1, "--store-lifetime-seconds", 1)
    begin(server).call.cancel()
    server.upload(b"old")
    wait_until(lambda: not (committed(server) or files_in(server, "staging") or listed(server)))


def test_kills_lose_nothing_acknowledged_and_show_nothing_partial():
    subprocess.run([sys.executable, PROJECT / "tests/soak/kills.py", "10"], check=True)


def test_deleting_a_folder_with_its_files_frees_its_space(start_server, tmp_path):
    server = start_server("--sweep-grace-seconds", 1)
    write_files(tmp_path / "one", {"model.safetensors": DATA, "a.txt": b"a", "same.txt": b"a"})
    write_files(tmp_path / "two", {"model.safetensors": DATA, "b.txt": b"b"})
    one, two = (server.cli("upload", tmp_path / name).stdout.strip() for name in ["one", "two"])
    server.cli("delete", one, "--with-files")
    wait_until(lambda: len(files_in(server, "blobs")) == 2)
    assert_same(server.read(two), WEIGHTS)
    with loadstone.connect(server.address) as client:
        client.delete(two, with_files=True)
    wait_until(lambda: not files_in(server, "blobs"))
    assert listed(server) == []


def test_an_abandoned_upload_is_shown_and_can_be_deleted(server):
    begin(server).call.cancel()
    assert listed(server) == []
    assert "unfinished:u" in server.cli("models").stdout
    with loadstone.connect(server.address) as client:
        [upload] = client.unfinished_uploads()
        assert (upload.model, upload.size_bytes) == ("unfinished:u", 1000)
        client.delete(upload.model)
        assert client.unfinished_uploads() == []
    wait_until(lambda: not files_in(server, "staging"))
    with refused("MODEL_NOT_FOUND"):
        server.call("DeleteModel", model="unfinished:u")


def test_after_a_kill_an_unfinished_upload_starts_again(server):
    begin(server)
    server.kill()
    server.start()
    assert (committed(server), listed(server)) == (0, [])
    assert resume(server, 0) == MODEL


@pytest.mark.parametrize("bound", ["disk", "quota"])
def test_a_full_store_refuses_and_keeps_serving(start_server, bound):
    # A limit on the size of files fails writes as a full disk does, and needs no privilege.
    room = len(DATA) + 100_000
    if bound == "disk":
        server = start_server(prefix=["prlimit", f"--fsize={room}"])
    else:
        server = start_server("--store-quota-bytes", room)
    server.upload(DATA)
    with refused("STORE_FULL", bound):
        server.upload(DATA * 2, upload_id="u", size_bytes=2 * len(DATA))
    assert not files_in(server, "staging")
    small = server.upload(b"small")
    server.kill()
    server.start()
    assert listed(server) == sorted([MODEL, small])
    assert_same(server.read(MODEL), WEIGHTS)


def test_a_second_server_on_the_folder_is_refused(server, start_server):
    upload = begin(server)
    with pytest.raises(AssertionError, match="in use by another server"):
        start_server(store=server.store)
    upload.send(data=DATA[1000:])
    assert upload.finish().model == MODEL


def test_an_upload_with_a_message_too_large_is_not_stored_without_it(start_server):
    server = start_server("--max-request-bytes=1MiB")
    requests = [message("UploadFileRequest", data=data) for data in (b"a", bytes(1_100_000))]
    for _ in range(100):  # The refusal races with the end of the stream.
        with pytest.raises(grpc.RpcError) as caught:
            server.stub("UploadFile")(iter(requests), timeout=120)
        assert caught.value.code() == grpc.StatusCode.RESOURCE_EXHAUSTED
    wait_until(lambda: server.metrics()["loadstone_open_streams"] == 0)
    assert listed(server) == []
