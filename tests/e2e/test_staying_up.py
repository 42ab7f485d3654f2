"""Callers without a token, a lack of descriptors, and fairness between calls."""

import queue
import signal
import socket
import threading
import time
import urllib.request
from contextlib import ExitStack

import grpc
import loads
import numpy as np
import pytest
from grpc_health.v1 import health_pb2, health_pb2_grpc
from harness import free_address, health, message, reason_of, refused, wait_until
from loads import many_tensors, outcome_of, peak_mib, serialized, start
from safetensors.numpy import save_file
from stand_ins import Aws, loopback_environment
from tenants import tokens_flags, using


@pytest.fixture
def tiny(root):
    save_file({"w": np.arange(3)}, root / "tiny")
    return "tiny"


def connect(address):
    host, port = address.rsplit(":", 1)
    return socket.create_connection((host, int(port)))


def limit_descriptors(count):
    return ["prlimit", f"--nofile={count}:{count}"]


@pytest.mark.parametrize("compression", [None, grpc.Compression.Gzip])
def test_large_requests_without_a_token_cost_little(start_server, root, tmp_path, compression):
    server = start_server(*tokens_flags(tmp_path))
    before = peak_mib(server)
    callers = 2 if compression else 15
    outcomes = loads.large_reflection_requests(server, root, callers, compression=compression)
    assert outcomes.keys() <= {"OVERLOADED", "LIMIT_EXCEEDED"}
    # Without the guard, the plain requests alone would take 900 MiB.
    assert peak_mib(server) - before < (30 if compression else 600)
    assert health(server.channel) == "SERVING"


def test_idle_reflection_streams_do_not_keep_health_out(server):
    silence = queue.Queue()
    stub = server.channel.stream_stream(loads.REFLECTION)
    streams = [stub(iter(silence.get, None)) for _ in range(260)]
    wait_until(lambda: sum(stream.done() for stream in streams) >= 4)
    assert health(server.channel) == "SERVING"
    for _ in streams:
        silence.put(None)


def test_health_of_an_unknown_service(server):
    assert health(server.channel, "loadstone.v1.ModelService") == "SERVING"
    with pytest.raises(grpc.RpcError) as caught:
        health(server.channel, "other")
    assert caught.value.code() == grpc.StatusCode.NOT_FOUND


def test_a_health_watch_is_told_of_sigterm_and_does_not_hold_it_up(start_server):
    server = start_server("--drain-seconds=600")
    watch = health_pb2_grpc.HealthStub(server.channel).Watch(health_pb2.HealthCheckRequest())
    silence = queue.Queue()
    reflection = server.channel.stream_stream(loads.REFLECTION)(iter(silence.get, None))
    assert next(watch).status == health_pb2.HealthCheckResponse.SERVING
    server.process.send_signal(signal.SIGTERM)
    assert next(watch).status == health_pb2.HealthCheckResponse.NOT_SERVING
    assert server.process.wait(60) == 0
    reflection.cancel()
    silence.put(None)


def test_the_port_recovers_from_a_lack_of_descriptors_and_health_tells(start_server, root, tiny):
    probes = free_address()
    server = start_server("--health-listen", probes, root=root, prefix=limit_descriptors(64))
    probe = grpc.insecure_channel(probes)
    assert health(probe) == "SERVING"
    with ExitStack() as stack:
        for _ in range(80):
            stack.enter_context(connect(server.address))
        wait_until(lambda: health(probe) == "NOT_SERVING")
        assert server.events("cannot_accept")
    wait_until(lambda: health(probe) == "SERVING")
    assert server.read(tiny)["w"].array.tolist() == [0, 1, 2]


def test_the_cache_gives_up_idle_descriptors(start_server, root):
    server = start_server(root=root, prefix=limit_descriptors(256))
    for i in range(170):
        save_file({"w": np.ones(1)}, root / str(i))
    for i in range(60):
        server.manifest(str(i))
    assert server.metrics()["loadstone_cache_files"] == 120
    # Each part is open once for the parse and once for the call, so these need nearly all.
    view = {"parts": [{"file": str(i), "prefix": f"{i}."} for i in range(60, 160)]}
    assert server.manifest(".", view).tensor_count == 100


def test_it_does_so_for_the_reader_of_a_published_name_too(start_server, root, tmp_path):
    server = start_server(*tokens_flags(tmp_path), root=root, prefix=limit_descriptors(256))
    for i in range(260):
        save_file({"w": np.ones(1)}, root / str(i))
    view = {"parts": [{"file": str(i), "prefix": f"{i}."} for i in range(60, 260)]}
    using(server, "admin").call("PublishModel", name="public/m", model=".", view=view)
    server.kill()
    server.start()
    for i in range(60):
        using(server, "admin").manifest(str(i))
    assert using(server, "customer").manifest("public/m").tensor_count == 200


def test_idle_connections_do_not_block_the_metrics_port(server):
    with ExitStack() as stack:
        for _ in range(40):
            stack.enter_context(connect(server.metrics_address))
        url = f"http://{server.metrics_address}/metrics"
        assert b"loadstone_open_calls" in urllib.request.urlopen(url, timeout=8).read()


def test_metrics_on_ipv6(start_server):
    try:
        socket.create_server(("::1", 0), family=socket.AF_INET6).close()
    except OSError:
        pytest.skip("this machine has no IPv6")
    server = start_server(metrics_address="[::1]:0")
    server.metrics_address = server.events("serving")[0]["metrics_address"]
    assert server.metrics()["loadstone_open_calls"] == 0


def select_view(steps, patterns):
    return {"steps": [{"select": {"exclude": [f"x{i}" for i in range(patterns)]}}] * steps}


def test_patterns_count_as_view_work(start_server, root):
    server = start_server("--max-view-work=1000", root=root)
    model = many_tensors(root, 1000)
    assert server.manifest(model, select_view(1, 10)).tensor_count == 1000
    with refused("LIMIT_EXCEEDED", "max-view-work"):
        server.manifest(model, select_view(10, 10))


def test_a_cheap_call_passes_costly_ones(start_server, root, tiny):
    server = start_server("--max-parses=1", "--max-view-work=2000000000", root=root)
    model = many_tensors(root, 10_000)
    server.manifest(model)
    requests = [
        serialized("GetManifest", model=model, view=select_view(300, n)) for n in (999, 998)
    ]
    costly = [start(server, server.channel, "GetManifest", request) for request in requests]
    wait_until(lambda: server.metrics()["loadstone_cache_misses_total"] == 4)
    time.sleep(0.3)
    assert server.read(tiny)["w"].array.tolist() == [0, 1, 2]
    assert all(call.cancel() for call in costly)


def test_a_local_model_passes_stalled_reads_of_a_bucket(start_server, root, tiny):
    class StalledAws(Aws):
        def take(self, request):
            if (
                request.headers.get("range", "").startswith("bytes=0-")
                or "range" not in request.headers
            ):
                return super().take(request)
            stalled.add(request.path)
            released.wait()
            return super().take(request)

    stalled, released = set(), threading.Event()
    data = (root / many_tensors(root, 50_000, size=1)).read_bytes()
    with StalledAws() as aws:
        aws.objects = {f"/public/{i}": data for i in range(2)}
        flags = ["--max-parses=1", "--allow=s3://public"]
        server = start_server(*flags, root=root, env=loopback_environment(aws.url))
        requests = [serialized("GetManifest", model=f"s3://public/{i}") for i in range(2)]
        calls = [start(server, server.channel, "GetManifest", request) for request in requests]
        try:
            # Both are costly, so the second got the one permit from the first.
            wait_until(lambda: len(stalled) == 2)
            assert server.read(tiny)["w"].array.tolist() == [0, 1, 2]
            assert all(call.cancel() for call in calls)
        finally:
            released.set()


def test_an_upload_that_trickles_gives_up_its_place(start_server, root, tiny):
    def trickle():
        while not done.wait(0.05):
            yield message("UploadFileRequest")

    server = start_server("--max-streams=1", root=root)
    done = threading.Event()
    upload = server.stub("UploadFile").future(trickle())
    try:
        wait_until(lambda: server.metrics()["loadstone_open_streams"] == 1)
        wait_until(lambda: outcome_of(lambda: server.read(tiny)) == "OK")
        assert reason_of(upload.exception(60)) == "CLIENT_STALLED"
    finally:
        done.set()


def test_each_token_name_gets_its_share_of_streams(start_server, root, tmp_path):
    def upload():
        while not done.wait(0.02):
            yield message("UploadFileRequest", data=bytes(20_000))

    server = start_server("--max-streams=4", *tokens_flags(tmp_path, "read-write c name=c\n"))
    done = threading.Event()

    def begin(token, count):
        stub, metadata = server.stub("UploadFile"), using(server, token).metadata
        return [stub.future(upload(), metadata=metadata) for _ in range(count)]

    def ended(calls):
        return [reason_of(call.exception()) for call in calls if call.done()]

    try:
        first = begin("admin", 4)
        wait_until(lambda: server.metrics()["loadstone_open_streams"] == 4)
        second = begin("c", 4)
        wait_until(lambda: len(ended(first + second)) == 4)
        assert ended(first) == ended(second) == ["OVERLOADED"] * 2
    finally:
        done.set()
