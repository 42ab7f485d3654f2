"""Both clients over connections that drop, replicas that die and servers that want credentials."""

import hashlib
import itertools
import math
import os
import socket
import struct
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager

import numpy as np
import pytest
from certificates import issue
from drivers import both_clients, fails_with
from harness import free_address, wait_until
from proxy import Proxy
from safetensors.numpy import load_file, save_file

pytestmark = both_clients
MIB = 1 << 20
MODEL = "model.safetensors"


def save_model(folder, mebibytes, seed=0):
    """Returns the bytes of its one tensor, "w"."""
    data = np.random.default_rng(seed).bytes(mebibytes * MIB)
    save_file({"w": np.frombuffer(data, np.uint8)}, folder / "new")
    os.replace(folder / "new", folder / MODEL)
    return data


def test_read_resumes_after_each_cut(connect, server, root):
    data = save_model(root, 40)
    with Proxy(server.address, cut_after=5 * MIB) as proxy:
        assert connect(proxy.address, checksums=True).read(MODEL, "w") == data
    assert proxy.cuts >= 7


def test_export_resumes_after_each_cut(connect, server, root, tmp_path):
    data = save_model(root, 12)
    with Proxy(server.address, cut_after=3 * MIB) as proxy:
        connect(proxy.address, checksums=True).export(MODEL, tmp_path / "out.safetensors")
    assert load_file(tmp_path / "out.safetensors")["w"].tobytes() == data
    assert proxy.cuts >= 4


def test_upload_resumes_after_each_cut(connect, server, tmp_path):
    data = save_model(tmp_path, 20)
    with Proxy(server.address, cut_after=8 * MIB) as proxy:
        model = connect(proxy.address).upload(tmp_path / MODEL)
    assert model == "sha256:" + hashlib.sha256((tmp_path / MODEL).read_bytes()).hexdigest()
    assert server.read(model)["w"].data == data
    assert proxy.cuts >= 2


def test_upload_that_is_cut_long_after_an_earlier_failure(connect, server, tmp_path):
    data = save_model(tmp_path, 12)

    def cut_early_then_late():
        if proxy.cut_after == MIB // 2:
            proxy.cut_after = 8 * MIB
        else:
            proxy.cut_after = math.inf
            time.sleep(2.5)

    with Proxy(server.address, MIB // 2, cut_early_then_late) as proxy:
        model = connect(proxy.address, retry_for=2).upload(tmp_path / MODEL)
    assert server.read(model)["w"].data == data
    assert proxy.cuts == 2


def test_a_later_upload_carries_on_from_a_failed_one(connect, server, tmp_path):
    data = save_model(tmp_path, 40)
    with Proxy(server.address, cut_after=32 * MIB) as proxy, fails_with("", "no answer"):
        connect(proxy.address, retry_for=0).upload(tmp_path / MODEL)
    with Proxy(server.address) as proxy:
        model = connect(proxy.address).upload(tmp_path / MODEL)
    assert server.read(model)["w"].data == data
    assert proxy.carried["up"] < 32 * MIB


def test_hashing_first_spares_sending_a_stored_file(connect, server, tmp_path):
    save_model(tmp_path, 64)
    model = connect(server.address).upload(tmp_path / MODEL)
    with Proxy(server.address) as proxy:
        assert connect(proxy.address).upload(tmp_path / MODEL, hash_first=True) == model
    assert proxy.carried["up"] < 32 * MIB


def test_one_file_uploaded_by_several_at_once(connect, server, tmp_path):
    data = save_model(tmp_path, 24)
    with ThreadPoolExecutor(3) as pool:
        (model,) = set(pool.map(connect(server.address).upload, [tmp_path / MODEL] * 3))
    assert server.read(model)["w"].data == data


def test_file_that_changes_during_its_upload(connect, server, tmp_path):
    save_model(tmp_path, 8)

    def rewrite():
        with (tmp_path / MODEL).open("r+b") as file:
            file.write(b"changed")

    with Proxy(server.address, 6 * MIB, rewrite) as proxy, fails_with("MODEL_CHANGED", "upload"):
        connect(proxy.address).upload(tmp_path / MODEL)


def test_model_that_changes_between_attempts(connect, server, root, tmp_path):
    save_model(root, 8)
    out = tmp_path / "out" / "old.safetensors"
    out.parent.mkdir()
    out.write_bytes(b"precious")
    with Proxy(server.address, 3 * MIB, lambda: save_model(root, 8, proxy.cuts)) as proxy:
        with fails_with("MODEL_CHANGED"):
            connect(proxy.address).read(MODEL, "w")
        with fails_with("MODEL_CHANGED"):
            connect(proxy.address).export(MODEL, out)
    assert out.read_bytes() == b"precious"
    assert list(out.parent.iterdir()) == [out]


def test_ranges_are_spread_over_replicas(connect, start_server, root):
    data = save_model(root, 48)
    replicas = [start_server(root=root) for _ in range(3)]
    with (
        Proxy(replicas[0].address) as a,
        Proxy(replicas[1].address) as b,
        Proxy(replicas[2].address) as c,
    ):
        assert connect(f"{a.address}, {b.address},{c.address}").read(MODEL, "w") == data
    assert all(16 * MIB <= proxy.carried["down"] < 17 * MIB for proxy in (a, b, c))


def test_replica_killed_mid_stream(connect, start_server, root):
    data = save_model(root, 40)
    doomed, survivor = start_server(root=root), start_server(root=root)
    with Proxy(doomed.address, 3 * MIB, doomed.process.kill) as proxy:
        addresses = f"{proxy.address},{free_address()},{survivor.address}"
        assert connect(addresses, connections=3).read(MODEL, "w") == data
    assert proxy.cuts >= 1


def test_replicas_with_different_files_are_never_mixed(connect, start_server, tmp_path_factory):
    roots = [tmp_path_factory.mktemp("root") for _ in range(2)]
    versions = [save_model(folder, 40, seed) for seed, folder in enumerate(roots)]
    addresses = ",".join(start_server(root=folder).address for folder in roots)
    assert connect(addresses).read(MODEL, "w") in versions


@contextmanager
def name_server(*replies):
    """A DNS server on loopback that gives each list of hosts in turn, then stays with the last."""

    def serve():
        hosts = itertools.chain(replies, itertools.repeat(replies[-1]))
        while (asked := listener.recvfrom(512))[0]:
            query, peer = asked
            question = query[12 : query.index(0, 12) + 5]
            found = next(hosts) if question[-4:-2] == b"\0\1" else []
            head = query[:2] + struct.pack(">5H", 0x8180, 1, len(found), 0, 0)
            record = struct.pack(">3HIH", 0xC00C, 1, 1, 60, 4)
            answers = b"".join(record + socket.inet_aton(host) for host in found)
            listener.sendto(head + question + answers, peer)

    with socket.socket(type=socket.SOCK_DGRAM) as listener:
        listener.bind(("127.0.0.1", 0))
        thread = threading.Thread(target=serve)
        thread.start()
        try:
            yield f"127.0.0.1:{listener.getsockname()[1]}"
        finally:
            listener.sendto(b"", listener.getsockname())
            thread.join()


def test_one_name_with_many_addresses(connect, start_server, root):
    data = save_model(root, 128)
    port = free_address().split(":")[1]
    # Nothing listens at the first.
    hosts = ["127.0.0.1", "127.0.0.2", "127.0.0.3"]
    replicas = [start_server(root=root, address=f"{host}:{port}") for host in hosts[1:]]
    with name_server(hosts) as resolver:
        client = connect(f"dns://{resolver}/models.test:{port}", connections=2)
        assert client.read(MODEL, "w") == data
    assert all("ReadTensors" in replica.log() for replica in replicas)


@pytest.mark.parametrize(
    ("resolve_every", "later", "reader"),
    [(0, ["127.0.0.3"], "127.0.0.3"), (3600, ["127.0.0.3"], "127.0.0.2"), (0, [], "127.0.0.2")],
    ids=["found", "not yet due", "the name stops resolving"],
)
def test_a_replica_that_is_added_later(connect, start_server, root, resolve_every, later, reader):
    # The first replica stays up, so no failure makes gRPC resolve the name again.
    data = save_model(root, 1)
    port = free_address().split(":")[1]
    hosts = ["127.0.0.2", "127.0.0.3"]
    replicas = {host: start_server(root=root, address=f"{host}:{port}") for host in hosts}
    with name_server(hosts[:1], later) as resolver:
        address = f"dns://{resolver}/models.test:{port}"
        assert connect(address, connections=1, resolve_every=resolve_every).read(MODEL, "w") == data
    wait_until(lambda: any("ReadTensors" in each.log() for each in replicas.values()))
    assert "GetManifest" in replicas[hosts[0]].log()
    assert "ReadTensors" in replicas[reader].log()


def test_waiting_for_a_server(connect, start_server, root):
    data = save_model(root, 1)
    address = free_address()
    with fails_with("", f"no answer from '{address}'"):
        connect(address, retry_for=600).read(MODEL, "w")
    with ThreadPoolExecutor() as pool:
        reading = pool.submit(connect(address, wait_for_server=True).read, MODEL, "w")
        with pytest.raises(TimeoutError):
            reading.result(0.5)
        start_server(root=root, address=address)
        assert reading.result() == data


def test_gives_up_without_progress(connect, server, root):
    save_model(root, 4)
    with Proxy(server.address, cut_after=100_000) as proxy, fails_with("", "no answer"):
        connect(proxy.address, retry_for=0.5).read(MODEL, "w")


def test_tokens(connect, start_server, root, tmp_path):
    data = save_model(root, 1)
    (tmp_path / "tokens").write_text(f"read-only {'r' * 32}\nread-write {'w' * 32}\n")
    (tmp_path / "token").write_text(f"\ufeff{'w' * 32}\r\n")
    address = start_server("--tokens-file", tmp_path / "tokens", root=root).address
    for options in ({}, {"token": "wrong"}):
        with fails_with("BAD_CREDENTIALS"):
            connect(address, **options).read(MODEL, "w")
    assert connect(address, token="r" * 32).read(MODEL, "w") == data
    with fails_with("READ_ONLY_TOKEN"):
        connect(address, token="r" * 32).upload(root / MODEL)
    assert connect(address, token_file=tmp_path / "token").upload(root).startswith("bundle:")


def test_tls_and_mutual_tls(connect, start_server, root, tmp_path):
    data = save_model(root, 1)
    authority, stranger = issue(tmp_path, "authority"), issue(tmp_path, "stranger")
    host, caller = issue(tmp_path, "host", authority), issue(tmp_path, "caller", authority)
    flags = ["--tls-cert", host.certificate, "--tls-key", host.key]
    plain = start_server(*flags, root=root).address
    mutual = start_server(*flags, "--tls-client-ca", authority.certificate, root=root).address
    trust = {"tls_ca_file": authority.certificate}
    identity = {"tls_cert_file": caller.certificate, "tls_key_file": caller.key}
    assert connect(plain, **trust).read(MODEL, "w") == data
    assert connect(plain, **trust, tls_server_name="localhost").read(MODEL, "w") == data
    assert connect(mutual, **trust, **identity).read(MODEL, "w") == data
    for address, options in [
        (plain, {}),
        (plain, {"tls": True}),
        (plain, {"tls_ca_file": stranger.certificate}),
        (plain, {**trust, "tls_server_name": "other.test"}),
        (mutual, trust),
    ]:
        with fails_with("", "TLS"):
            connect(address, **options).read(MODEL, "w")
