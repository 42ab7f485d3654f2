"""One table of failures, run against every call of both clients, which repeat one policy."""

import shutil
from concurrent.futures import ThreadPoolExecutor

import grpc
import pytest
from client_models import TINY_ONNX
from drivers import both_clients, fails_with
from google.protobuf.any_pb2 import Any
from google.rpc import error_details_pb2, status_pb2
from harness import Server, free_address

MODEL = "tiny.onnx"
CALLS = {
    "manifest": lambda client, out: client.manifest(MODEL),
    "read": lambda client, out: client.read(MODEL, "fc.0.weight"),
    "tree": lambda client, out: client.tree(MODEL),
    "config": lambda client, out: client.config(MODEL),
    "graph": lambda client, out: client.graph(MODEL),
    "prefetch": lambda client, out: client.prefetch(MODEL),
    "export": lambda client, out: client.export(MODEL, out / "m.safetensors"),
    "files": lambda client, out: client.files(MODEL),
    "export_folder": lambda client, out: client.export_folder(MODEL, out / "folder"),
    "generate_code": lambda client, out: client.generate_code(MODEL, out / "crate"),
}
# The replicas, and the reason that a call must fail with, or None. A client starts at an address of
# its own choice, so the odd replica is outnumbered.
SCENARIOS = {
    "the model is on one replica": (["lacks"] * 7 + ["has"], None),
    "the other replicas are down": (["down"] * 3 + ["has"], None),
    "the other replicas are overloaded": (["busy"] * 7 + ["has"], None),
    "a mistyped name": (["lacks"] * 2, "MODEL_NOT_FOUND"),
    "a mistyped name with a replica down": (["down", "lacks"], "MODEL_NOT_FOUND"),
    "a replica that may have it stays overloaded": (["busy", "lacks"], "OVERLOADED"),
    "no token": (["guarded", "down"], "BAD_CREDENTIALS"),
    "a wrong address": (["down"] * 2, ""),
}


class Overloaded(grpc.GenericRpcHandler):
    """Refuses every call as a full server does."""

    def service(self, _):
        def refuse(_, context):
            detail = Any()
            detail.Pack(error_details_pb2.ErrorInfo(reason="OVERLOADED", domain="loadstone"))
            status = status_pb2.Status(code=14, message="busy", details=[detail])
            context.set_trailing_metadata([("grpc-status-details-bin", status.SerializeToString())])
            context.abort(grpc.StatusCode.UNAVAILABLE, "busy")

        return grpc.stream_stream_rpc_method_handler(refuse)


@pytest.fixture(scope="module")
def replicas(tmp_path_factory):
    """The address of each kind of replica."""
    folder = tmp_path_factory.mktemp
    full, tokens = folder("full"), folder("tokens") / "tokens"
    shutil.copy(TINY_ONNX, full)
    tokens.write_text(f"read-only {'r' * 32}\n")
    busy = grpc.server(ThreadPoolExecutor(2), [Overloaded()])
    port = busy.add_insecure_port("127.0.0.1:0")
    busy.start()
    with (
        Server(folder("server"), root=full) as has,
        Server(folder("server"), root=folder("empty")) as lacks,
        Server(folder("server"), "--tokens-file", tokens, root=full) as guarded,
    ):
        yield {
            "has": has.address,
            "lacks": lacks.address,
            "guarded": guarded.address,
            "busy": f"127.0.0.1:{port}",
            "down": free_address(),
        }
    busy.stop(0).wait()


@both_clients
@pytest.mark.parametrize("call", CALLS)
@pytest.mark.parametrize("scenario", SCENARIOS)
def test_every_call_meets_a_failure_alike(connect, replicas, scenario, call, tmp_path):
    kinds, reason = SCENARIOS[scenario]
    # A client that waits when it should not runs into the test's timeout. Prefetch is for every
    # replica, so it does wait for one that cannot answer.
    unwarmed = call == "prefetch" and reason is None and kinds[0] != "lacks"
    if unwarmed:
        reason = {"down": "", "busy": "OVERLOADED"}[kinds[0]]
    retry_for = 0.05 if unwarmed or reason == "OVERLOADED" else 3600
    client = connect(",".join(replicas[kind] for kind in kinds), retry_for=retry_for)
    if reason is None:
        CALLS[call](client, tmp_path)
    else:
        with fails_with(reason, "" if reason else "no answer"):
            CALLS[call](client, tmp_path)
        assert list(tmp_path.iterdir()) == []


@both_clients
@pytest.mark.parametrize("mode", [0o600, 0o664, 0o444])
def test_a_replaced_file_keeps_its_mode(connect, replicas, mode, tmp_path):
    out = tmp_path / "m.safetensors"
    out.write_bytes(b"old")
    out.chmod(mode)
    connect(replicas["has"]).export(MODEL, out)
    assert out.read_bytes() != b"old"
    assert out.stat().st_mode & 0o777 == mode


@both_clients
def test_the_token_comes_from_the_environment(connect, replicas, tmp_path):
    address = replicas["guarded"]
    (tmp_path / "token").write_text("r" * 32)
    connect(address, env={"LOADSTONE_TOKEN": "r" * 32}).manifest(MODEL)
    connect(address, env={"LOADSTONE_TOKEN_FILE": str(tmp_path / "token")}).manifest(MODEL)
    connect(address, env={"LOADSTONE_TOKEN": "stale"}, token="r" * 32).manifest(MODEL)
    with fails_with("BAD_CREDENTIALS"):
        connect(address, env={"LOADSTONE_TOKEN": "r" * 32}, token="wrong").manifest(MODEL)
