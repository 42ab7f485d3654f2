"""Tensors' bare bytes over the HTTP port, and both clients' use of them."""

import random
import re
import socket
import time
from contextlib import ExitStack
from types import SimpleNamespace

import google_crc32c
import loadstone
import numpy as np
import pytest
import safetensors.numpy
from certificates import issue
from drivers import both_clients, fails_with
from handmade_files import Storage, tensor, torch_zip
from harness import message, wait_until
from http_port import HTTP, fetch, http_address
from proxy import Proxy
from stand_ins import Reply, Service
from tenants import tokens_flags, using, write_files
from weights import as_file, assert_same, bytes_of, make_weights

PATH = "/loadstone/v1/tensors"
# Two pieces for a client, runs on each side of the size for sendfile, and a tensor without bytes.
WEIGHTS = {
    "a": np.arange(3, dtype="u1"),
    "b": np.zeros((0, 4), "f4"),
    **make_weights(count=2, kib=300),
    "x": np.random.default_rng(0).random((2 << 10, 2 << 10)),
    "y": np.arange(5, dtype="i2"),
    "z": make_weights(1, 1, 4 << 10)["w0"],
}
DATA = bytes_of(WEIGHTS)


@pytest.fixture
def start(start_server, root):
    write_files(root, {"team-a/m": as_file(WEIGHTS)})
    return lambda *flags: start_server(*HTTP, *flags, root=root)


def post(server, model="team-a/m", ranges=(), **fields):
    if "fingerprint" not in fields:
        fields["fingerprint"] = server.manifest(model, fields.get("view")).fingerprint
    ranges = [{"offset": offset, "length": length} for offset, length in ranges]
    request = message("TensorBytesRequest", model=model, ranges=ranges, **fields)
    return fetch(server, PATH, "POST", request.SerializeToString())


def port_of(address):
    return int(address.rsplit(":", 1)[1])


def sent_by(server, method):
    return sum(line["sent_bytes"] for line in server.events("call") if line["method"] == method)


@pytest.mark.parametrize("source", ["root", "immutable root", "upload", "published"])
def test_any_ranges_are_those_bytes_of_the_tensors_end_to_end(start, source):
    server = start(*["--immutable-roots"] * (source != "root"))
    model = server.upload(as_file(WEIGHTS)) if source == "upload" else "team-a/m"
    if source == "published":
        server.cli("publish", model := "acme/m", "team-a/m")
    assert post(server, model).body == DATA
    chooser = random.Random(0)
    for _ in range(10):
        cuts = [sorted(chooser.choices(range(800_000), k=2)) for _ in range(3)]
        answer = post(server, model, [(first, end - first) for first, end in cuts])
        assert answer.body == b"".join(DATA[first:end] for first, end in cuts)


def test_checksums_follow_each_block(start):
    size = 256 << 10
    for length in size, 2 * size + 5:
        blocks = [DATA[7:][:length][at : at + size] for at in range(0, length, size)]
        checked = [block + google_crc32c.value(block).to_bytes(4, "little") for block in blocks]
        answer = post(start("--immutable-roots"), ranges=[(7, length)], checksums=True)
        assert answer.body == b"".join(checked)


def test_faults_are_refused_before_any_byte(start, tmp_path):
    server = using(start(*tokens_flags(tmp_path)), "a")
    fingerprint = server.manifest("team-a/m").fingerprint
    for caller, fields, reason in [
        (server, {"fingerprint": ""}, "INVALID_REQUEST"),
        (server, {"fingerprint": "0" * len(fingerprint)}, "MODEL_CHANGED"),
        (server, {"names_sha256": "0" * 64}, "INVALID_REQUEST"),
        (server, {"ranges": [(0, 1), (len(DATA), 1)]}, "RANGE_OUT_OF_BOUNDS"),
        (server, {"ranges": [(2**64 - 1, 2)]}, "RANGE_OUT_OF_BOUNDS"),
        (using(server, "b"), {}, "SOURCE_NOT_ALLOWED"),
        (using(server, "wrong"), {}, "BAD_CREDENTIALS"),
    ]:
        answer = post(caller, **{"fingerprint": fingerprint, **fields})
        assert answer.status >= 400 and answer.json["reason"] == reason
    known = message("TensorBytesRequest", model="team-a/m", fingerprint=fingerprint)
    with_unknown_step = known.SerializeToString() + b"\x12\x03\xf8\x07\x01"
    assert "does not know" in fetch(server, PATH, "POST", with_unknown_step).json["error"]


@both_clients
@pytest.mark.parametrize("checksums", [{}, {"checksums": True}], ids=["plain", "checked"])
def test_clients_use_the_port_by_themselves(start, connect, tmp_path, checksums):
    server = start("--immutable-roots", *tokens_flags(tmp_path))
    client = connect(server.address, token="a-reader", **checksums)
    assert client.read("team-a/m", "x") == WEIGHTS["x"].tobytes()
    wait_until(lambda: sent_by(server, "TensorBytes") >= WEIGHTS["x"].nbytes)
    assert sent_by(server, "ReadTensors") == 0


@both_clients
def test_clients_use_tls_there_too(start, connect, tmp_path):
    authority = issue(tmp_path, "authority")
    own, client = issue(tmp_path, "server", authority), issue(tmp_path, "client", authority)
    tls = ["--tls-cert", own.certificate, "--tls-key", own.key]
    server = start(*tls, "--tls-client-ca", authority.certificate, "--immutable-roots")
    files = {"tls_ca_file": authority.certificate}
    files |= {"tls_cert_file": client.certificate, "tls_key_file": client.key}
    for name in {}, {"tls_server_name": "localhost"}:
        assert connect(server.address, **files, **name).read("team-a/m", "z") == DATA[-4 << 20 :]
    assert sent_by(server, "ReadTensors") == 0

    # A port whose certificate another authority signed gets no request.
    with Service(issue(tmp_path, "stranger", issue(tmp_path, "other"))) as stranger:
        reader = connect(server.address, **files, http_port=port_of(stranger.url))
        assert reader.read("team-a/m", "z") == DATA[-4 << 20 :]
    assert stranger.requests == []


@both_clients
def test_another_program_on_the_port_never_sees_the_token(start, connect, tmp_path):
    server = start(*tokens_flags(tmp_path))
    with Service() as stranger:
        stranger.answer = lambda _: Reply(200)
        client = connect(server.address, token="a-reader", http_port=port_of(stranger.url))
        assert client.read("team-a/m", "x") == WEIGHTS["x"].tobytes()
    assert [("authorization" in each.headers) for each in stranger.requests] == [False]


@both_clients
@pytest.mark.parametrize("checksums", [{}, {"checksums": True}], ids=["plain", "checked"])
def test_a_cut_answer_is_finished_over_grpc(start, connect, checksums):
    server = start()
    with Proxy(http_address(server), cut_after=9 << 20) as proxy:
        client = connect(server.address, http_port=port_of(proxy.address), **checksums)
        assert client.read("team-a/m", "x") == WEIGHTS["x"].tobytes()
    wait_until(lambda: 0 < sent_by(server, "ReadTensors") < WEIGHTS["x"].nbytes - (7 << 20))


class Tampering(Service):
    """Passes requests on to a server's HTTP port, and `change`s its answers."""

    def __init__(self, server, change):
        super().__init__()
        self._server, self._change = server, change

    def answer(self, request):
        real = fetch(self._server, request.path, request.method, request.body)
        names = ["X-Loadstone-Protocol", "X-Loadstone-Fingerprint"]
        reply = Reply(200, {name: real.headers[name] for name in names}, bytearray(real.body))
        if request.method == "POST":
            self._change(reply)
        return reply


@both_clients
def test_an_answer_that_is_not_the_one_asked_for_is_never_kept(start, connect):
    server = start()

    def read(change, **options):
        with Tampering(server, change) as port:
            client = connect(server.address, http_port=port_of(port.url), **options)
            return client.read("team-a/m", "z")

    def of_another_version(reply):
        reply.headers["X-Loadstone-Fingerprint"], reply.body = "other", bytes(len(reply.body))

    def with_a_flipped_bit(reply):
        reply.body[300_000] ^= 1

    assert read(of_another_version) == read(lambda reply: reply.body.pop(0)) == DATA[-4 << 20 :]
    with fails_with("DATA_CORRUPTED", "checksum"):
        read(with_a_flipped_bit, checksums=True)


@pytest.fixture
def long(root):
    """The bytes of the tensor "w" in the model "long", which one connection reads in two pieces."""
    values = np.arange(33 << 17, dtype="u8")
    write_files(root, {"long": as_file({"w": values})})
    return values.tobytes()


def peers_of(server, requests):
    def peers():
        return [line["peer"] for line in server.events("call") if line["method"] == "TensorBytes"]

    wait_until(lambda: len(peers()) == requests)
    return set(peers())


@both_clients
def test_pieces_share_a_connection(start, connect, long):
    server = start()
    assert connect(server.address, connections=1).read("long", "w") == long
    assert len(peers_of(server, requests=2)) == 1


@both_clients
def test_a_connection_that_the_server_closed_is_replaced(start, connect, long):
    server = start()
    with Tampering(server, lambda reply: setattr(reply, "cut_at", len(reply.body))) as port:
        client = connect(server.address, connections=1, http_port=port_of(port.url))
        assert client.read("long", "w") == long
    assert sent_by(server, "ReadTensors") == 0


def test_reads_share_a_connection_but_processes_do_not(start, monkeypatch):
    server = start()
    monkeypatch.setattr("loadstone._http_route._CONNECTION_SECONDS", 600)
    with loadstone.connect(server.address, connections=1) as client:
        for _ in range(2):
            assert client.load("team-a/m", names=["z"])["z"].tobytes() == DATA[-4 << 20 :]
        assert len(peers_of(server, requests=2)) == 1
        monkeypatch.setattr("loadstone._http_connection.os", SimpleNamespace(getpid=lambda: 0))
        client.load("team-a/m", names=["z"])
        assert len(peers_of(server, requests=3)) == 2


def test_the_deadline_holds_while_bytes_trickle_in(start, monkeypatch):
    server, pauses, slow_bytes = start(), [], 1000
    monkeypatch.setattr("stand_ins.sleep", lambda _: pauses.append(time.sleep(0.05)))
    with (
        Tampering(server, lambda reply: setattr(reply, "slow_bytes", slow_bytes)) as port,
        loadstone.connect(server.address, http_port=port_of(port.url)) as client,
    ):
        manifest = client.manifest("team-a/m")
        with fails_with("DEADLINE_PASSED"):
            client.load(manifest, names=["z"], timeout=1)
    assert len(pauses) < slow_bytes


@both_clients
def test_errors_are_those_of_the_stream(start, connect, root):
    values = np.zeros(1 << 20, "i8")
    values[-1] = 300
    write_files(root, {"wide": as_file({"w": values})})
    server = start()
    server.cli("publish", "acme/narrow", "wide", "--cast", "u8")
    with fails_with("VALUE_OUT_OF_RANGE"):
        connect(server.address).read("acme/narrow", "w")


def test_the_result_says_which_way_the_bytes_came(start, start_server, root):
    server, without = start(), start_server(root=root)

    def load(address, **options):
        with loadstone.connect(address, **options) as client:
            tensors = client.load("team-a/m")
        assert_same(tensors, WEIGHTS)
        assert tensors.route == "stream"
        return tensors.transport, tensors.transport_reason

    assert load(server.address) == ("http", None)
    with ExitStack() as stack:
        proxy = stack.enter_context(Proxy(server.address))
        cutting = stack.enter_context(Proxy(http_address(server), cut_after=9 << 20))
        # It takes connections, and never answers.
        silent = stack.enter_context(socket.create_server(("127.0.0.1", 0)))
        for address, port, transport, words in [
            (server.address, 0, "grpc", "gRPC alone"),
            (without.address, None, "grpc", "--http-listen"),
            (proxy.address, None, "grpc", "proxy"),
            (server.address, silent.getsockname()[1], "grpc", "failed"),
            (server.address, port_of(cutting.address), "mixed", ""),
        ]:
            found, reason = load(address, http_port=port)
            assert found == transport and words in reason
        silent.setblocking(False)
        silent.accept()[0].close()
        pytest.raises(BlockingIOError, silent.accept)


def test_replicas_share_a_read(start):
    servers = [start(), start()]
    with loadstone.connect([server.address for server in servers]) as client:
        assert_same(client.load("team-a/m"), WEIGHTS)
    wait_until(lambda: all(sent_by(server, "TensorBytes") for server in servers))


def test_an_edited_manifest_still_gives_the_right_tensors(start):
    with loadstone.connect(start().address) as client:
        manifest = client.manifest("team-a/m")
        manifest.message.tensors.reverse()
        assert_same(client.load(manifest), WEIGHTS)


def test_many_small_tensors_and_a_choice_of_them(start, root):
    weights = {f"t{i}": np.full(i % 9, i, "i2") for i in range(3000)}
    safetensors.numpy.save_file(weights, root / "many")
    names = random.Random(0).sample(sorted(weights), 500)
    with loadstone.connect(start().address, checksums=True) as client:
        whole, chosen = client.load("many"), client.load("many", names=names)
    assert_same(whole, weights)
    assert_same(chosen, {name: weights[name] for name in names})
    assert (whole.transport, chosen.transport) == ("http", "http")


@pytest.mark.parametrize("transport", ["http", "grpc", "mixed"])
def test_runs_of_small_tensors_arrive_by_every_way(start, root, transport):
    """Most follow each other without padding. Their names fill more than one ReadTensors."""
    counts = random.Random(0).choices([0, 5, 16, 1024], [1, 1, 20, 20], k=3000)
    weights = {f"{'t' * 500}{i}": np.arange(i, i + n, dtype="i4") for i, n in enumerate(counts)}
    safetensors.numpy.save_file(weights, root / "many")
    server, view = start(), loadstone.View().copy("t(\\d*77)$", "tied_$1")
    with Proxy(http_address(server), cut_after=5 << 20) as proxy:
        port = {"http": None, "grpc": 0, "mixed": port_of(proxy.address)}[transport]
        with loadstone.connect(server.address, http_port=port, checksums=True) as client:
            loaded = client.load("many", view)
    assert loaded.transport == transport
    ties = {re.sub(r"t(\d*77)$", r"tied_\1", name): value for name, value in weights.items()}
    assert_same(loaded, weights | ties)


def test_a_pytorch_archives_entries_are_sent_from_their_place(start, root):
    data = WEIGHTS["z"].tobytes()
    part = tensor((100_000,), (1,), 7, Storage(count=len(data) // 4))
    (root / "m.pt").write_bytes(torch_zip({"w": part}, {"0": data}))
    assert post(start("--immutable-roots"), "m.pt").body == data[28:400_028]
