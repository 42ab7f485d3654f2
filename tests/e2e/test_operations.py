"""Overload, stalls, shutdown, logs, metrics and settings."""

import json
import queue
import signal

import grpc
import numpy as np
import pytest
from harness import health, message, reason_of, refused, wait_until
from safetensors.numpy import save_file

SIZE = 96 << 20


@pytest.fixture
def big(root):
    save_file({"w": np.ones(SIZE, np.uint8)}, root / "big")
    return "big"


def open_stream(server, model, **fields):
    stream = server.call("ReadTensors", model=model, **fields)
    return stream, len(next(stream).chunks[0].data)


def count_rest(stream):
    return sum(len(chunk.data) for response in stream for chunk in response.chunks)


def last_reason(server):
    return server.events("call")[-1].get("reason")


def test_a_stalled_reader_loses_its_place(start_server, root, big):
    server = start_server("--stall-seconds=1", root=root)
    stream, _ = open_stream(server, big)
    wait_until(lambda: server.events("call"))
    assert last_reason(server) == "CLIENT_STALLED"
    with pytest.raises(grpc.RpcError):
        count_rest(stream)


def test_a_stalled_upload_is_ended_and_not_stored(start_server):
    server = start_server("--stall-seconds=1")
    requests = queue.Queue()
    requests.put(message("UploadFileRequest", data=b"part"))
    with refused("CLIENT_STALLED", "stall-seconds"):
        server.stub("UploadFile")(iter(requests.get, None))
    requests.put(None)
    assert not server.call("ListModels").models


def test_overload_is_refused_until_a_stalled_stream_can_be_replaced(start_server, root, big):
    server = start_server("--max-streams=1", root=root)
    stalled, _ = open_stream(server, big)
    assert server.manifest(big).total_bytes == SIZE

    def admitted():
        try:
            return server.read(big, tensors=[{"name": "w", "length": 3}])["w"].data == b"\1\1\1"
        except grpc.RpcError as error:
            assert (error.code().name, reason_of(error)) == ("UNAVAILABLE", "OVERLOADED")
            assert "max-streams" in error.details()
            return False

    wait_until(admitted, seconds=30)
    with pytest.raises(grpc.RpcError):
        count_rest(stalled)


def test_cancelling_and_deadlines_stop_the_work(server, big):
    stream, _ = open_stream(server, big)
    stream.cancel()
    late = server.call("ReadTensors", model=big, timeout=1)
    wait_until(lambda: len(server.events("call")) == 2)
    assert all(event["sent_bytes"] < SIZE for event in server.events("call"))
    assert {e["code"] for e in server.events("call")} <= {"CANCELLED", "DEADLINE_EXCEEDED"}
    assert server.metrics()["loadstone_open_streams"] == 0
    late.cancel()


def test_sigterm_turns_health_and_drains(start_server, root, big):
    server = start_server("--drain-delay-seconds=3", "--drain-seconds=120", root=root)
    stream, first = open_stream(server, big)
    server.process.send_signal(signal.SIGTERM)
    wait_until(lambda: server.events("draining"))
    assert health(server.channel) == "NOT_SERVING"
    assert first + count_rest(stream) == SIZE
    assert server.process.wait(120) == 0


def test_draining_has_an_end(start_server, root, big):
    server = start_server("--drain-seconds=1", root=root)
    stream, _ = open_stream(server, big)
    server.process.send_signal(signal.SIGTERM)
    assert server.process.wait(50) == 0
    with pytest.raises(grpc.RpcError):
        count_rest(stream)


def test_a_callers_text_cannot_forge_a_line_or_a_label(server):
    model = 'x"}\n{"event":"forged","a":"\\\u2028\x1b[2J'
    server.metadata = [("x-request-id", '","event":"forged')]
    with refused("MODEL_NOT_FOUND"):
        server.manifest(model)
    events = [json.loads(line)["event"] for line in server.log().splitlines()]
    assert events == ["serving", "call"]
    assert "\x1b" not in server.log()
    metrics = server.metrics()
    assert metrics['loadstone_calls_total{code="NOT_FOUND",method="GetManifest"}'] == 1
    assert not any("forged" in name for name in metrics)


def test_the_request_id_is_logged_and_returned(server):
    stub, request = server.stub("ListModels"), message("ListModelsRequest")
    for sent in ([("x-request-id", "trace-7")], []):
        _, call = stub.with_call(request, metadata=sent)
        returned = dict(call.trailing_metadata())["x-request-id"]
        assert returned == server.events("call")[-1]["request_id"]
        assert (returned == "trace-7") == bool(sent)


def test_a_long_error_stays_small_and_keeps_its_remedy(server, root):
    names = [f"{'层' * 80}{i}.w" for i in range(50)]
    save_file({name: np.zeros(1) for name in names}, root / "m")
    view = {"steps": [{"fit": {"targets": [{"name": f"x{name}"} for name in names]}}]}
    server.channel = grpc.insecure_channel(
        server.address,
        [("grpc.max_metadata_size", 4096), ("grpc.absolute_max_metadata_size", 4096)],
    )
    with refused("MODEL_DOES_NOT_FIT"):
        server.read("m", view)


def test_the_cache_keeps_to_its_bounds(start_server, root):
    server = start_server("--cache-files=4", "--cache-bytes=1MiB", root=root)
    for i in range(10):
        save_file({f"t{j}": np.full(1, i) for j in range(300 * (i % 3) + 1)}, root / str(i))
        assert server.read(str(i))["t0"].array == [i]
        metrics = server.metrics()
        assert 0 < metrics["loadstone_cache_files"] <= 4
        assert 0 < metrics["loadstone_cache_bytes"] <= 1 << 20


def test_variables_set_what_flags_do(start_server, tmp_path):
    for name in "ab":
        (tmp_path / name).mkdir()
        save_file({"x": np.zeros(1), "y": np.zeros(1)}, tmp_path / name / f"{name}.safetensors")
    roots = f"{tmp_path / 'a'}:{tmp_path / 'b'}"
    server = start_server(env={"LOADSTONE_ROOT": roots, "LOADSTONE_MAX_TENSORS": "1"})
    assert [m.model for m in server.call("ListModels").models] == ["a.safetensors", "b.safetensors"]
    with refused("LIMIT_EXCEEDED", "max-tensors"):
        server.manifest("b.safetensors")


def test_a_unix_socket(start_server, tmp_path_factory):
    server = start_server(address=f"unix:{tmp_path_factory.mktemp('s')}/s")
    assert health(server.channel) == "SERVING"


def test_deleting_an_upload_lets_go_of_its_file(server, root):
    save_file({"w": np.ones(2)}, root / "m")
    model = server.upload((root / "m").read_bytes())
    server.read("m")
    files = server.metrics()["loadstone_cache_files"]
    server.read(model)
    server.call("DeleteModel", model=model)
    assert server.metrics()["loadstone_cache_files"] == files
