"""Both clients against a stand-in server whose answers are wrong."""

import fcntl
import os
import socket
from concurrent.futures import ThreadPoolExecutor

import google_crc32c
import grpc
import loadstone
import pytest
from drivers import both_clients, fails_with
from harness import SERVICE, message

INFO = {"name": "w", "dtype": "DATA_TYPE_U8", "shape": [4], "size_bytes": 4}
MANIFEST = {"tensors": [INFO], "tensor_count": 1, "total_bytes": 4, "fingerprint": "f"}


@pytest.fixture
def stand_in():
    """Starts a server that answers each method with a list of responses: fields, or raw bytes."""
    server = grpc.server(ThreadPoolExecutor(2))

    def handler(method, responses):
        def answer(requests, _):
            list(requests)
            for each in responses:
                raw = isinstance(each, bytes)
                yield each if raw else message(f"{method}Response", **each).SerializeToString()

        return grpc.stream_stream_rpc_method_handler(answer)

    def start(**script):
        script.setdefault("GetManifest", [MANIFEST])
        handlers = {method: handler(method, responses) for method, responses in script.items()}
        server.add_generic_rpc_handlers([grpc.method_handlers_generic_handler(SERVICE, handlers)])
        port = server.add_insecure_port("127.0.0.1:0")
        server.start()
        return f"127.0.0.1:{port}"

    yield start
    server.stop(0).wait()


def tensor_stream(*chunks, fingerprint="f"):
    return [{"chunks": [{"name": "w", **chunk} for chunk in chunks], "fingerprint": fingerprint}]


@both_clients
@pytest.mark.parametrize(
    ("responses", "words"),
    [
        ([], "ends before byte 0"),
        (tensor_stream({"data": b"abc"}), "ends before byte 3"),
        (tensor_stream({"data": b"abcde"}), "out of place"),
        (tensor_stream({"data": b"a"}, {"offset": 2, "data": b"cd"}), "out of place"),
        (tensor_stream({"data": b"ab"}, {"data": b"ab"}), "out of place"),
        (tensor_stream({"name": "v", "data": b"abcd"}), "out of place"),
        (tensor_stream({"data": b"abcd"}, {"offset": 4, "data": b"e"}), "damaged"),
        (tensor_stream({"data": b"abcd"}, fingerprint="g"), "another version"),
        ([b"\x12\x01f\x0a\x07\x0a\x01w\x7a\x04ab"], "damaged"),
        ([b"\x12\x01f\x0a\xff\xff\xff\xff\x0f"], "damaged"),
    ],
)
def test_damaged_tensor_streams(connect, stand_in, responses, words):
    with fails_with("DATA_CORRUPTED", words):
        connect(stand_in(ReadTensors=responses)).read("m", "w")


@both_clients
@pytest.mark.parametrize("wrong", [{"offset": 5}, {"name": "v"}, {"data": bytes(3 << 20)}])
def test_damage_late_in_a_large_stream(connect, stand_in, wrong):
    size = 3 << 20
    manifest = {**MANIFEST, "tensors": [{**INFO, "shape": [size], "size_bytes": size}]}
    second = {"name": "w", "offset": 4, "data": bytes(1 << 20), **wrong}
    responses = [*tensor_stream({"data": b"abcd"}), {"chunks": [second]}]
    with fails_with("DATA_CORRUPTED", "out of place"):
        connect(stand_in(GetManifest=[manifest], ReadTensors=responses)).read("m", "w")


@both_clients
def test_fields_in_any_order_and_unknown_ones(connect, stand_in):
    chunk = b"\x7a\x04abcd" + b"\xa0\x06\x01" + b"\x0a\x01w"
    response = b"\xaa\x06\x02hi" + b"\x0a" + bytes([len(chunk)]) + chunk + b"\x12\x01f"
    assert connect(stand_in(ReadTensors=[response])).read("m", "w") == b"abcd"


@both_clients
@pytest.mark.parametrize("checksum", [{}, {"crc32c": 1}])
def test_wrong_or_missing_checksums(connect, stand_in, checksum, tmp_path):
    chunk = {"data": b"abcd", **checksum}
    file = {"chunks": [{"path": "out.bpk", "size_bytes": 4, **chunk}]}
    client = connect(stand_in(ReadTensors=tensor_stream(chunk), ExportModel=[file]), checksums=True)
    with fails_with("DATA_CORRUPTED", "checksum"):
        client.read("m", "w")
    with fails_with("DATA_CORRUPTED", "checksum"):
        client.export("m", tmp_path / "out.bpk")


@both_clients
def test_server_that_lacks_a_call(connect, stand_in):
    with fails_with("", "upgrade it"):
        connect(stand_in()).read("m", "w")


def whole(path):
    return {"path": path, "size_bytes": 2, "data": b"ab"}


@both_clients
@pytest.mark.parametrize(
    "chunks",
    [
        [],
        [whole("other.bpk")],
        [whole("out.bpk"), whole("out.bpk.data")],
        [{**whole("out.bpk"), "size_bytes": 3}],
        [{**whole("out.bpk"), "size_bytes": 1}],
        [{**whole("out.bpk"), "offset": 1, "size_bytes": 3}],
        [{"path": "out.bpk", "data": b"ab"}],
    ],
)
def test_damaged_exports_leave_nothing(connect, stand_in, chunks, tmp_path):
    with fails_with("DATA_CORRUPTED"):
        connect(stand_in(ExportModel=[{"chunks": chunks}])).export("m", tmp_path / "out.bpk")
    assert list(tmp_path.iterdir()) == []


@both_clients
@pytest.mark.parametrize("path", ["../x", "src/../../x", "{here}/x", "", "a//b", "a\0b"])
def test_generated_files_stay_in_their_folder(connect, stand_in, path, tmp_path):
    chunks = [whole("Cargo.toml"), whole(path.format(here=tmp_path))]
    with fails_with("DATA_CORRUPTED", "leads out"):
        connect(stand_in(GenerateCode=[{"chunks": chunks}])).generate_code("m", tmp_path / "crate")
    assert list(tmp_path.iterdir()) == []


@both_clients
@pytest.mark.parametrize(
    ("listed", "sent", "words"),
    [
        (["a", "../x"], ["a", "../x"], "leads out"),
        (["a", "{here}/x"], ["a", "{here}/x"], "leads out"),
        (["a", "b/./c"], ["a", "b/./c"], "leads out"),
        (["a", "b"], ["a"], "'b' is missing"),
        (["a", "b"], ["b"], "not as listed"),
        (["a"], ["a", "b"], "not as listed"),
        ([], [], "no file"),
    ],
)
def test_a_folder_holds_what_was_listed(connect, stand_in, listed, sent, words, tmp_path):
    files = [{"path": path.format(here=tmp_path), "size_bytes": 2} for path in listed]
    chunks = [whole(path.format(here=tmp_path)) for path in sent]
    address = stand_in(
        ListFiles=[{"files": files, "fingerprint": "f"}],
        ExportModel=[{"chunks": chunks, "fingerprint": "f"}],
    )
    with fails_with("DATA_CORRUPTED", words):
        connect(address).export_folder("m", tmp_path / "out")
    assert list(tmp_path.iterdir()) == []


@both_clients
def test_a_file_of_another_version_than_was_listed(connect, stand_in):
    address = stand_in(
        ListFiles=[{"files": [{"path": "a", "size_bytes": 2}], "fingerprint": "f"}],
        ExportModel=[{"chunks": [whole("a")], "fingerprint": "g"}],
    )
    with fails_with("DATA_CORRUPTED", "another version"):
        connect(address).read_file("m", "a")


@both_clients
@pytest.mark.parametrize("crc", [{}, {"crc32c": google_crc32c.value(b"abce"), "size_bytes": 4}])
def test_upload_stored_under_another_digest(connect, stand_in, tmp_path, crc):
    (tmp_path / "file").write_bytes(b"abcd")
    address = stand_in(QueryUpload=[{}], UploadFile=[{"model": "sha256:" + "0" * 64, **crc}])
    with fails_with("DIGEST_MISMATCH"):
        connect(address).upload(tmp_path / "file")


@pytest.mark.parametrize(
    ("ticket", "seals", "offset", "words"),
    [
        (b"GET / HTTP/1.0\r\n\r\n", None, 0, "ticket"),
        (b"t", fcntl.F_SEAL_WRITE, 0, "not sealed"),
        (b"t", fcntl.F_SEAL_SHRINK, 0, "not sealed"),
        (b"t", fcntl.F_SEAL_SHRINK | fcntl.F_SEAL_WRITE, 64, "out of place"),
    ],
)
def test_unsound_shared_memory_falls_back(stand_in, tmp_path, ticket, seals, offset, words):
    index = message("SharedTensorIndex", tensors=[{"info": INFO, "offset": offset}])
    content = b"evil" + index.SerializeToString()
    path = str(tmp_path / "s")
    offer = {"socket_path": path, "ticket": ticket, "size_bytes": len(content), "index_offset": 4}
    address = stand_in(ShareTensors=[offer], ReadTensors=tensor_stream({"data": b"abcd"}))

    def hand_over():
        with listener.accept()[0] as peer, open(os.memfd_create("m", 2), "wb", 0) as file:
            peer.recv(64)
            file.write(content)
            fcntl.fcntl(file, fcntl.F_ADD_SEALS, seals)
            socket.send_fds(peer, [b"\0"], [file.fileno()])

    with (
        socket.create_server(path, family=socket.AF_UNIX) as listener,
        ThreadPoolExecutor() as pool,
    ):
        listener.settimeout(30)
        if seals is not None:
            pool.submit(hand_over)
        with loadstone.connect(address) as client:
            tensors = client.load("m", timeout=30)
    assert (tensors["w"].tobytes(), tensors.route) == (b"abcd", "stream")
    assert words in tensors.fallback_reason
