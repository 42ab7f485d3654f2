"""Fetches tensors' bare bytes from a server's HTTP port, straight into their memory.

It reports no error of the server's. Whatever it does not deliver, the caller asks for again over
gRPC, which says what is wrong. docs/api.md has the protocol, and client/cpp/http_route.cc the same
policy.
"""

import contextlib
import http.client
import io
import math
import random
import socket
import ssl
import struct
import sys
import threading
import time
from collections import deque
from collections.abc import Callable, Iterator
from typing import TYPE_CHECKING, Any

import grpc

from loadstone._errors import bad_answer
from loadstone._job import Job
from loadstone._plan import Range
from loadstone.v1.model_service_pb2 import GetPortsRequest, GetPortsResponse
from loadstone.v1.tensor_bytes_pb2 import TensorBytesRequest

if TYPE_CHECKING:
    from loadstone._call import Attempt
    from loadstone._endpoint import Settings

_PATH = "/loadstone/v1/tensors"
_MAX_REQUEST_BYTES = 64 << 10
_CHECKED_BLOCK_BYTES = 256 << 10
# Progress is noted after each block.
_UNCHECKED_BLOCK_BYTES = 4 << 20
_CONNECT_SECONDS, _SILENCE_SECONDS = 1.0, 20.0
# How long the port's number, or its failure, is remembered.
_MEMORY_SECONDS = 60.0


class NoHttpError(Exception):
    """Says why the rest must come over gRPC."""


class _Socket(io.RawIOBase):
    """A read fails after `patience` seconds of silence, or at the job's deadline."""

    def __init__(self, peer: socket.socket, job: Job, patience: float) -> None:
        self._peer, self._job, self._patience, self._flags = peer, job, patience, 0
        if sys.platform == "linux" and not isinstance(peer, ssl.SSLSocket):
            # Python's own timeout would wake this thread, and take the interpreter's lock, for
            # every packet. The server closes after its answer, so no read waits for more.
            peer.setblocking(True)
            peer.setsockopt(socket.SOL_SOCKET, socket.SO_RCVLOWAT, 256 << 10)
            self._flags = socket.MSG_WAITALL
        self._wait_at_most(patience)

    def _wait_at_most(self, seconds: float) -> None:
        if self._flags:
            limit = struct.pack("ll", *divmod(int(seconds * 1e6), 1_000_000))
            self._peer.setsockopt(socket.SOL_SOCKET, socket.SO_RCVTIMEO, limit)
        else:
            self._peer.settimeout(seconds)

    def readable(self) -> bool:
        return True

    def readinto(self, buffer: Any) -> int:
        self._job.check()
        if (seconds := self._job.at_most(self._patience)) < self._patience:
            # A timeout of zero would mean none.
            self._wait_at_most(seconds + 0.001)
        return self._peer.recv_into(buffer, 0, self._flags)


def _read_head(answer: io.BufferedReader) -> http.client.HTTPMessage:
    status = answer.readline(256)
    if not status.startswith(b"HTTP/1.1 200 "):
        raise NoHttpError(f"the HTTP port answered {status.decode('latin-1').strip()!r}")
    try:
        return http.client.parse_headers(answer)
    except http.client.HTTPException as error:
        raise NoHttpError(f"the HTTP port's answer is malformed: {error}") from None


def _first_bytes(pending: deque[Range], most: int) -> list[memoryview]:
    places = []
    for each in pending:
        size = min(each.size, most)
        places.append(each.memory[each.position : each.position + size])
        most -= size
        if not most:
            break
    return places


def receive(
    answer: io.BufferedReader,
    fingerprint: str,
    pending: deque[Range],
    checksum: Callable[[bytes], int] | None,
    attempt: "Attempt",
) -> None:
    """Takes from `pending` each block that has arrived whole, and passed its check if any."""
    size = sum(each.size for each in pending)
    size += 4 * math.ceil(size / _CHECKED_BLOCK_BYTES) if checksum else 0
    head = _read_head(answer)
    if (head["X-Loadstone-Fingerprint"], head["Content-Length"]) != (fingerprint, str(size)):
        raise NoHttpError("the HTTP port answered with other data")
    attempt.answered = True
    while pending:
        places = _first_bytes(pending, _CHECKED_BLOCK_BYTES if checksum else _UNCHECKED_BLOCK_BYTES)
        sizes = list(map(len, places))
        crc = memoryview(bytearray(4 if checksum else 0))
        if sum(map(answer.readinto, [*places, crc])) != sum(sizes) + len(crc):
            raise NoHttpError("the HTTP port's answer was cut short")
        if checksum and checksum(b"".join(places)) != int.from_bytes(crc, "little"):
            raise bad_answer(f"a block that starts in {pending[0].name!r} fails its checksum")
        for _ in sizes[1:]:
            pending.popleft()
        pending[0].advance(sizes[-1])
        if not pending[0].size:
            pending.popleft()
        attempt.progressed = True
        attempt.job.advance(sum(sizes))


class HttpRoute:
    """The way to the HTTP port of the servers at one gRPC address. Thread-safe."""

    def __init__(self, address: str, settings: "Settings") -> None:
        self._address = address
        self._settings = settings
        host, _, self._grpc_port = address.rpartition(":")
        self._host = host.rpartition("/")[2].removeprefix("dns:").strip("[]")
        self._lock = threading.Lock()
        # Either the port, or why there is none.
        self._found: int | str = ""
        self._expiry = -math.inf

    def fetch(self, request: TensorBytesRequest, pending: deque[Range], attempt: "Attempt") -> None:
        """Fetches all of `pending`, which `request` asks for, or raises NoHttpError."""
        port = self._port(attempt)
        body = request.SerializeToString()
        if len(body) > _MAX_REQUEST_BYTES:
            raise NoHttpError("the view or the list of tensors is too long for an HTTP request")
        headers = {**dict(attempt.metadata), "Content-Length": str(len(body))}
        try:
            with self._ask(port, "POST", headers, body, attempt.job, _SILENCE_SECONDS) as answer:
                receive(answer, request.fingerprint, pending, self._settings.checksum, attempt)
        except OSError as error:
            attempt.job.check()
            problem = f"port {port} failed: {error}"
            # A reset tells of one connection alone, and costs no wait.
            if not isinstance(error, ConnectionResetError | BrokenPipeError | ssl.SSLEOFError):
                with self._lock:
                    self._remember(problem)
            raise NoHttpError(problem) from None

    def _remember(self, found: int | str) -> None:
        self._found, self._expiry = found, time.monotonic() + _MEMORY_SECONDS

    def _port(self, attempt: "Attempt") -> int:
        with self._lock:
            if time.monotonic() >= self._expiry:
                self._remember(self._find_port(attempt))
            if isinstance(self._found, str):
                raise NoHttpError(self._found)
            return self._found

    def _find_port(self, attempt: "Attempt") -> int | str:
        port = self._settings.http_port
        if port == 0:
            return "the client is set to use gRPC alone"
        if self._address.startswith("unix:"):
            return "the server's address is a Unix socket"
        if port is None:
            try:
                ports = attempt.unary("GetPorts", GetPortsRequest(), GetPortsResponse)
            except grpc.RpcError as error:
                if error.code() != grpc.StatusCode.UNIMPLEMENTED:
                    raise
                return "the server is of an older release"
            if not ports.http_port:
                return "the server was started without --http-listen"
            if ports.grpc_port != int(self._grpc_port):
                return "a proxy or a port mapping hides the server's ports; set http_port"
            port = ports.http_port
        # Asked without the token, since another program may have this port.
        try:
            with self._ask(port, "HEAD", {}, b"", attempt.job, _CONNECT_SECONDS) as answer:
                is_ours = "X-Loadstone-Protocol" in _read_head(answer)
        except (OSError, NoHttpError) as error:
            attempt.job.check()
            return f"port {port} failed: {error}"
        return port if is_ours else f"port {port} is another program's"

    def _connect(self, port: int, seconds: float) -> socket.socket:
        found = socket.getaddrinfo(self._host, port, type=socket.SOCK_STREAM)
        # A name may stand for many replicas, and for each of them in two families.
        family, _, _, _, target = random.SystemRandom().choice(
            [each for each in found if each[0] == socket.AF_INET] or found
        )
        with contextlib.ExitStack() as failure:
            peer = failure.enter_context(socket.socket(family))
            peer.settimeout(seconds)
            peer.connect(target)
            if self._settings.tls is not None:
                name = self._settings.tls_server_name or self._host
                return self._settings.tls.context.wrap_socket(peer, server_hostname=name)
            failure.pop_all()
            return peer

    @contextlib.contextmanager
    def _ask(
        self, port: int, method: str, headers: dict[str, str], body: bytes, job: Job, wait: float
    ) -> Iterator[io.BufferedReader]:
        host = f"[{self._host}]" if ":" in self._host else self._host
        headers = {"Host": f"{host}:{port}", "Connection": "close", **headers}
        lines = [f"{method} {_PATH} HTTP/1.1", *map(": ".join, headers.items()), "", ""]

        def hang_up() -> None:
            with contextlib.suppress(OSError):
                # Not the TLS socket's own method, after which it would read without decrypting.
                socket.socket.shutdown(peer, socket.SHUT_RDWR)

        # A timeout of zero would mean none.
        peer = self._connect(port, job.at_most(_CONNECT_SECONDS) + 0.001)
        with peer, job.running(hang_up):
            peer.sendall("\r\n".join(lines).encode() + body)
            yield io.BufferedReader(_Socket(peer, job, wait), 64 << 10)
