"""TLS, tokens, and what stays open to probes."""

import os
import shutil
import subprocess

import grpc
import numpy as np
import pytest
from certificates import Identity, issue, use_tls
from harness import (
    BIN,
    SERVICE,
    api,
    clean_environment,
    free_address,
    health,
    message,
    refused,
    wait_until,
)
from safetensors.numpy import save_file

WRITES = {
    "UploadFile",
    "QueryUpload",
    "CreateBundle",
    "DeleteModel",
    "PublishModel",
    "UnpublishModel",
    "ListCachedModels",
    "EvictCachedModel",
    "PinModel",
    "UnpinModel",
}


def code_of(server, method="ListModels"):
    descriptor = api().FindServiceByName(SERVICE).methods_by_name[method]
    request = message(descriptor.input_type.name)
    try:
        sent = iter([request]) if descriptor.client_streaming else request
        response = server.stub(method)(sent, metadata=server.metadata, timeout=30)
        if descriptor.server_streaming:
            list(response)
    except grpc.RpcError as error:
        return error.code().name
    return "OK"


@pytest.fixture
def tokens(tmp_path):
    path = tmp_path / "tokens"
    path.write_bytes(b"\xef\xbb\xbf# Ours.\r\nread-only reader\r\n\r\n  read-write\twriter")
    return path


def test_every_method_needs_a_token_and_writes_a_read_write_one(start_server, tokens):
    server = start_server("--tokens-file", tokens)
    for method in api().FindServiceByName(SERVICE).methods_by_name:
        codes = []
        for header in ("", "Bearer wrong", "reader", "bearer reader", "Bearer writer"):
            server.metadata = [("authorization", header)] if header else []
            codes.append(code_of(server, method))
        assert codes[:3] == ["UNAUTHENTICATED"] * 3, method
        assert (codes[3] == "PERMISSION_DENIED") == (method in WRITES), method
        assert codes[4] not in ("UNAUTHENTICATED", "PERMISSION_DENIED", "UNIMPLEMENTED"), method
    assert health(server.channel) == health(server.channel, SERVICE) == "SERVING"
    assert "writer" not in server.log()


def test_tokens_follow_their_file_but_not_into_a_fault(start_server, tokens):
    server = start_server("--tokens-file", tokens)
    server.metadata = [("authorization", "Bearer reader")]
    tokens.write_text("read-only reader\nsecret-without-access\n")
    wait_until(lambda: server.events("tokens_not_reloaded"))
    assert code_of(server) == "OK"
    assert "secret-without-access" not in server.log()
    tokens.write_text("read-only another\n")
    wait_until(lambda: code_of(server) == "UNAUTHENTICATED")


@pytest.fixture
def authority(tmp_path):
    return issue(tmp_path, "authority")


@pytest.fixture
def tls_flags(tmp_path, authority):
    identity = issue(tmp_path, "server", authority)
    return ["--tls-cert", identity.certificate, "--tls-key", identity.key]


def test_mutual_tls_with_health_in_plaintext(start_server, tmp_path, authority, tls_flags):
    probes = free_address()
    flags = ["--tls-client-ca", authority.certificate, "--health-listen", probes]
    server = start_server(*tls_flags, *flags)
    assert code_of(server) == "UNAVAILABLE"
    stranger = issue(tmp_path, "stranger", issue(tmp_path, "other"))
    for client, code in [
        (None, "UNAVAILABLE"),
        (stranger, "UNAVAILABLE"),
        (issue(tmp_path, "client", authority), "OK"),
    ]:
        use_tls(server, authority, client)
        assert code_of(server) == code
    server.channel = grpc.insecure_channel(probes)
    assert health(server.channel) == "SERVING"
    assert code_of(server) == "UNIMPLEMENTED"


def test_a_rotated_certificate_is_served(start_server, tmp_path, tls_flags):
    server = start_server(*tls_flags)
    successor = issue(tmp_path, "successor")

    def trusted():
        use_tls(server, successor)
        return code_of(server) == "OK"

    assert not trusted()
    issue(tmp_path, "server", successor)
    wait_until(trusted)


@pytest.mark.parametrize(
    ("name", "fault"),
    [
        ("server.key", "empty"),
        ("server.key", "another"),
        ("server.crt", "empty"),
        ("server.crt", "cut short"),
        ("authority.crt", "empty"),
    ],
)
def test_the_last_good_tls_files_are_kept(
    start_server, tmp_path, authority, tls_flags, name, fault
):
    server = start_server(*tls_flags, "--tls-client-ca", authority.certificate)
    client = issue(tmp_path, "client", authority)
    trusted = Identity(shutil.copy(authority.certificate, tmp_path / "trusted.crt"), None)
    good = (tmp_path / name).read_bytes()
    bad = {"empty": b"", "another": client.key.read_bytes(), "cut short": good + good[:200]}
    (tmp_path / name).write_bytes(bad[fault])
    wait_until(lambda: server.events("tls_not_reloaded"))
    assert name in server.events("tls_not_reloaded")[0]["error"]
    use_tls(server, trusted, client)
    assert code_of(server) == "OK"
    use_tls(server, trusted)
    assert code_of(server) == "UNAVAILABLE"


def test_a_file_truncated_mid_stream_over_tls(start_server, root, authority, tls_flags):
    save_file({"w": np.zeros(128 << 20, np.uint8)}, root / "m")
    server = start_server(*tls_flags, root=root)
    use_tls(server, authority)
    stream = server.call("ReadTensors", model="m")
    next(stream)
    os.truncate(root / "m", 1000)
    with refused("MODEL_CHANGED"):
        list(stream)
    assert code_of(server) == "OK"


def failure_to_start(tmp_path, *flags):
    command = [BIN / "loadstone-server", "--store", tmp_path / "store", *flags]
    environment = clean_environment(LOADSTONE_LISTEN=free_address())
    done = subprocess.run(command, capture_output=True, text=True, timeout=60, env=environment)
    assert done.returncode > 0
    return done.stderr


@pytest.mark.parametrize("address", ["0.0.0.0:0", "[::]:0", "127.0.0.1.invalid:0"])
def test_listening_beyond_loopback_takes_a_flag(tmp_path, address):
    assert "--allow-unauthenticated" in failure_to_start(tmp_path, "--listen", address)


def test_bad_settings_stop_the_start(tmp_path, server, authority, tls_flags):
    for flags, words in [
        ([*tls_flags[:3], authority.key], "--tls-key"),
        (["--tls-client-ca", authority.certificate], "--tls-cert"),
        (["--tokens-file", tmp_path / "absent"], "tokens file"),
        (["--tokens-file", tmp_path], "tokens file"),
        (["--listen", server.address], "cannot listen"),
        (["--metrics-listen", server.metrics_address], "--metrics-listen"),
        (["--max-streams", "0"], "--max-streams"),
        (["--cache-bytes", "lots"], "--cache-bytes"),
        (["--cache-bytes", "-1"], "--cache-bytes"),
    ]:
        assert words in failure_to_start(tmp_path, *flags)
