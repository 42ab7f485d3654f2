"""What the HTTP port shares with gRPC, and what it does with bad requests."""

import http.client
import signal
import socket
import ssl
import subprocess
from contextlib import ExitStack, closing, suppress

import pytest
from certificates import issue
from harness import BIN, clean_environment, wait_until
from http_port import HTTP, commit_of, connect, fetch, http_address
from tenants import tokens_flags, using, write_files
from weights import as_file, make_weights

CONFIG = "/team-a/m/resolve/main/config.json"
SMALL = as_file(make_weights(count=1, kib=1))


@pytest.fixture
def start(start_server, root):
    files = {"model.safetensors": SMALL, "config.json": b"{}", ".env": b"SECRET"}
    write_files(root / "team-a/m", files)
    write_files(root, {"notes.json": b"SECRET", "team-a/config.json": b"SECRET"})
    return lambda *flags: start_server(*HTTP, *flags, root=root)


def begin_download(server, root):
    """A response whose body is more than the sockets' buffers hold, and is still unread."""
    write_files(root / "big", {"model.safetensors": as_file(make_weights(count=1, kib=32 << 10))})
    connection = http.client.HTTPConnection(http_address(server), timeout=120)
    connection.request("GET", f"/big/resolve/{commit_of(server, 'big')}/model.safetensors")
    return connection.getresponse()


def exchange(server, data):
    """All that the server sends in answer, until it closes the connection."""
    with connect(server) as connection:
        with suppress(ConnectionError):
            connection.sendall(data)
        return connection.makefile("rb").read()


def test_tokens_and_their_prefixes_hold(start, root, tmp_path):
    server = start(*tokens_flags(tmp_path))
    for caller in server, using(server, "wrong"):
        answer = fetch(caller, CONFIG)
        assert (answer.status, answer.headers["WWW-Authenticate"]) == (401, "Bearer")
    assert fetch(using(server, "a-reader"), CONFIG).body == b"{}"
    wait_until(lambda: server.events("call")[-1].get("caller") == "team-a")

    stranger = using(server, "b")
    commit = commit_of(using(server, "a"), "team-a/m")
    targets = [CONFIG, CONFIG.replace("main", commit), "/api/models/team-a/m/tree/main"]
    answers = [fetch(stranger, target) for target in targets]
    (root / "team-a/m").rename(root / "elsewhere")
    for target, answer in zip(targets, answers, strict=True):
        assert (answer.error, answer.body) == ((404, "RepoNotFound"), fetch(stranger, target).body)


def test_tls_and_client_certificates_hold(start, tmp_path):
    authority = issue(tmp_path, "authority")
    own, client = issue(tmp_path, "server", authority), issue(tmp_path, "client", authority)
    flags = ["--tls-cert", own.certificate, "--tls-key", own.key]
    plain, mutual = start(*flags), start(*flags, "--tls-client-ca", authority.certificate)
    tls = ssl.create_default_context(cafile=authority.certificate)
    assert fetch(plain, CONFIG, tls=tls).body == b"{}"
    for server, context in (plain, None), (mutual, tls):
        with pytest.raises((OSError, http.client.HTTPException)):
            fetch(server, CONFIG, tls=context)
    tls.load_cert_chain(client.certificate, client.key)
    assert fetch(mutual, CONFIG, tls=tls).body == b"{}"


@pytest.mark.parametrize(
    ("address", "words"), [("0.0.0.0:0", "--allow-unauthenticated"), ("127.0.0.1", "HOST:PORT")]
)
def test_an_open_or_malformed_address_is_refused(tmp_path, address, words):
    command = [BIN / "loadstone-server", "--listen", "127.0.0.1:0", "--store", tmp_path]
    command += ["--http-listen", address]
    done = subprocess.run(command, env=clean_environment(), capture_output=True, text=True)
    assert done.returncode != 0 and words in done.stderr


def test_every_address_of_a_host_name_is_served(start_server, root):
    server = start_server("--http-listen", "localhost:0", root=root)
    host, port = http_address(server).split(":")
    for family, *_, address in socket.getaddrinfo(host, port, type=socket.SOCK_STREAM):
        # A hosts file may name an address that this machine does not have.
        try:
            socket.create_server((address[0], 0), family=family).close()
        except OSError:
            continue
        with closing(http.client.HTTPConnection(*address[:2], timeout=120)) as connection:
            connection.request("HEAD", "/loadstone/v1/tensors")
            assert connection.getresponse().status == 200
    assert host == "localhost"


def test_requests_are_logged_and_counted(start):
    server = start()
    target = CONFIG.replace("main", commit_of(server, "team-a/m"))
    assert fetch(server, target, X_Request_Id="trace-7").headers["X-Request-Id"] == "trace-7"
    wait_until(lambda: len(server.events("call")) == 2)
    (line,) = [line for line in server.events("call") if line["request_id"] == "trace-7"]
    wanted = {"method": "HubFile", "model": "team-a/m", "code": "OK", "sent_bytes": 2}
    assert wanted.items() <= line.items()
    wait_until(lambda: server.metrics().get('loadstone_sent_bytes_total{method="HubFile"}') == 2)


@pytest.mark.parametrize(
    "target",
    [
        "/team-a/m/resolve/main/.env",
        "/team-a/m/resolve/main/../config.json",
        "/team-a/m/resolve/main/%2e%2e%2f%2e%2e%2fnotes.json",
        "/team-a/m/resolve/main/..%5c..%5cnotes.json",
        "/team-a/m/resolve/main/config.json%00",
        "/team-a/../resolve/main/notes.json",
        "/%2e/resolve/main/notes.json",
        "/team-a/resolve/main/config.json",
        "/team-a/m/resolve/main/x%0d%0aSECRET:%201",
        "/team-a/m/resolve/%0d%0aSECRET:%201/config.json",
    ],
)
def test_no_target_reaches_another_file_or_steers_a_header(start, target):
    answer = fetch(start(), target)
    assert answer.status == 404
    assert answer.body != b"SECRET" and "SECRET" not in answer.headers


def test_malformed_and_oversized_requests_are_refused(start):
    server = start()
    post = b"POST /api/models/team-a/m/paths-info/main HTTP/1.1\r\n"
    for request, status in [
        (b"PRI * HTTP/2.0\r\n\r\nSM\r\n\r\n", 400),
        (b"\x16\x03\x01\x02\x00\r\n\r\n", 400),
        (b"GET / HTTP/1.1\r\nA: " + b"a" * 20_000 + b"\r\n\r\n", 413),
        (post + b"Content-Length: 99999999999\r\n\r\n", 413),
        (post + b"Content-Length: 1\r\nContent-Length: 2\r\n\r\nab", 400),
        (post + b"Transfer-Encoding: gzip\r\nContent-Length: 0\r\n\r\n", 400),
        (b"DELETE /team-a/m/resolve/main/config.json HTTP/1.0\r\n\r\n", 404),
    ]:
        assert exchange(server, request).startswith(b"HTTP/1.1 %d " % status), request[:80]
    assert fetch(server, CONFIG).body == b"{}"


def test_pipelined_requests_are_answered_in_order(start):
    server = start()
    target = CONFIG.replace("main", commit_of(server, "team-a/m")).encode()
    requests = b"HEAD %s HTTP/1.1\r\n\r\nGET %s HTTP/1.1\r\nConnection: close\r\n\r\n"
    *heads, body = exchange(server, requests % (target, target)).split(b"\r\n\r\n")
    assert ([head[:12] for head in heads], body) == ([b"HTTP/1.1 200"] * 2, b"{}")


def test_idle_connections_give_way(start):
    server = start("--max-http-connections", "4", "--stall-seconds", "600")
    with ExitStack() as stack:
        for _ in range(12):
            stack.enter_context(connect(server)).sendall(b"GET /slow")
        assert fetch(server, CONFIG).body == b"{}"


def test_a_stalled_download_gives_up_its_connection(start, root):
    server = start("--max-http-connections", "1", "--stall-seconds", "600")
    response = begin_download(server, root)
    assert fetch(server, CONFIG).body == b"{}"
    with pytest.raises(http.client.IncompleteRead):
        response.read()


def test_a_caller_without_a_token_gets_one_answer_on_a_connection(start, tmp_path):
    server = start(*tokens_flags(tmp_path))
    for target in b"/", CONFIG.encode():
        assert exchange(server, b"GET %s HTTP/1.1\r\n\r\n" % target * 9).count(b"HTTP/1.1") == 1


def test_a_client_that_stops_sending_or_reading_is_dropped(start, root):
    server = start("--stall-seconds", "1")
    response = begin_download(server, root)
    assert exchange(server, b"GET /slow") == b""
    wait_until(lambda: server.events("call")[-1].get("reason") == "CLIENT_STALLED")
    with pytest.raises(http.client.IncompleteRead):
        response.read()


def test_a_stalled_download_gives_its_place_to_a_grpc_stream(start, root):
    server = start("--max-streams", "1")
    response = begin_download(server, root)
    server.cli("export", "team-a/m", "-o", root / "out.safetensors")
    with pytest.raises(http.client.IncompleteRead):
        response.read()


def test_a_file_that_changes_during_a_response_cuts_it(start, root):
    response = begin_download(start(), root)
    with (root / "big/model.safetensors").open("r+b") as file:
        file.seek(-4, 2)
        file.write(b"edit")
    with pytest.raises(http.client.IncompleteRead):
        response.read()


def test_sigterm_lets_a_download_finish_and_closes_idle_connections(start, root):
    server = start("--drain-seconds", "120")
    with connect(server) as idle:
        response = begin_download(server, root)
        server.process.send_signal(signal.SIGTERM)
        assert idle.recv(1) == b""
    assert len(response.read()) == int(response.headers["Content-Length"])
    assert server.process.wait(60) == 0
