"""Fetches tensors' bare bytes from a server's HTTP port, straight into their memory.

It reports no error of the server's. Whatever it does not deliver, the caller asks for again over
gRPC, which says what is wrong. docs/api.md has the protocol, and client/cpp/http_route.cc the same
policy.
"""

import contextlib
import http.client
import io
import itertools
import math
import random
import socket
import ssl
import threading
import time
from collections import deque
from collections.abc import Callable
from typing import TYPE_CHECKING

import grpc

from loadstone._errors import bad_answer
from loadstone._http_connection import Connection
from loadstone._job import Job
from loadstone._plan import Range
from loadstone.v1.model_service_pb2 import GetPortsRequest, GetPortsResponse
from loadstone.v1.tensor_bytes_pb2 import TensorBytesRequest

if TYPE_CHECKING:
    from loadstone._call import Attempt
    from loadstone._endpoint import Settings

_MAX_REQUEST_BYTES = 64 << 10
_CHECKED_BLOCK_BYTES = 256 << 10
# Progress is noted after each block.
_UNCHECKED_BLOCK_BYTES = 4 << 20
_CONNECT_SECONDS, _SILENCE_SECONDS = 1.0, 20.0
# How long the port's number, or its failure, is remembered.
_MEMORY_SECONDS = 60.0
# A new connection is slow until TCP has widened its windows, so connections are used again. But
# only new ones find other replicas behind a name.
_CONNECTION_SECONDS = 10.0
# These tell of one connection alone, and cost no wait.
_ENDED = (ConnectionResetError, ConnectionAbortedError, BrokenPipeError, ssl.SSLEOFError)


class NoHttpError(Exception):
    """Says why the rest must come over gRPC."""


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


def check_head(
    answer: io.BufferedReader, fingerprint: str, pending: deque[Range], checksums: bool
) -> int:
    """Reads the answer's head, and returns the size of its body."""
    size = sum(each.size for each in pending)
    size += 4 * math.ceil(size / _CHECKED_BLOCK_BYTES) if checksums else 0
    head = _read_head(answer)
    if (head["X-Loadstone-Fingerprint"], head["Content-Length"]) != (fingerprint, str(size)):
        raise NoHttpError("the HTTP port answered with other data")
    return size


def receive_body(
    answer: io.BufferedReader,
    pending: deque[Range],
    checksum: Callable[[bytes], int] | None,
    attempt: "Attempt",
) -> None:
    """Takes from `pending` each block that has arrived whole, and passed its check if any."""
    attempt.answered = True
    while pending:
        places = _first_bytes(pending, _CHECKED_BLOCK_BYTES if checksum else _UNCHECKED_BLOCK_BYTES)
        sizes = list(map(len, places))
        crc = memoryview(bytearray(4 if checksum else 0))
        if sum(map(answer.readinto, [*places, crc])) != sum(sizes) + len(crc):
            raise NoHttpError("the HTTP port's answer was cut short")
        if checksum and checksum(b"".join(places)) != int.from_bytes(crc, "little"):
            raise bad_answer(f"a block at or after {pending[0].name!r} fails its checksum")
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
        # They start at random, so that clients spread over the replicas behind a name.
        self._turns = itertools.count(random.SystemRandom().getrandbits(32))
        # Their last answers have been read whole.
        self._idle: deque[Connection] = deque()

    def close_idle(self) -> None:
        while connection := self._take_idle():
            connection.close()

    def fetch(self, request: TensorBytesRequest, pending: deque[Range], attempt: "Attempt") -> None:
        """Fetches all of `pending`, which `request` asks for, or raises NoHttpError."""
        port = self._port(attempt)
        body = request.SerializeToString()
        if len(body) > _MAX_REQUEST_BYTES:
            raise NoHttpError("the view or the list of tensors is too long for an HTTP request")
        try:
            connection = self._post(port, body, attempt)
            with connection.serving(attempt.job):
                answer, checksum = connection.answer, self._settings.checksum
                size = check_head(answer, request.fingerprint, pending, request.checksums)
                connection.expect_body(size)
                receive_body(answer, pending, checksum, attempt)
            self._idle.append(connection)
        except OSError as error:
            attempt.job.check()
            problem = f"port {port} failed: {error}"
            if not isinstance(error, _ENDED):
                with self._lock:
                    self._remember(problem)
            raise NoHttpError(problem) from None

    def _post(self, port: int, body: bytes, attempt: "Attempt") -> Connection:
        """Returns the connection on which the answer has begun."""
        while True:
            idle = self._take_idle()
            connection = idle or self._connect(port, attempt.job)
            try:
                with connection.serving(attempt.job):
                    headers = dict(attempt.metadata)
                    connection.ask("POST", headers, body, attempt.job, _SILENCE_SECONDS)
                return connection
            except _ENDED:
                # The server may close an idle connection at any time.
                if idle is None:
                    raise
                attempt.job.check()

    def _take_idle(self) -> Connection | None:
        """Closes those on the way that are unfit for another request."""
        while True:
            try:
                connection = self._idle.popleft()
            except IndexError:
                return None
            if connection.is_ours_and_younger_than(_CONNECTION_SECONDS):
                return connection
            connection.close()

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
            connection = self._connect(port, attempt.job)
            with contextlib.closing(connection), connection.serving(attempt.job):
                connection.ask("HEAD", {}, b"", attempt.job, _CONNECT_SECONDS)
                is_ours = "X-Loadstone-Protocol" in _read_head(connection.answer)
        except (OSError, NoHttpError) as error:
            attempt.job.check()
            return f"port {port} failed: {error}"
        return port if is_ours else f"port {port} is another program's"

    def _connect(self, port: int, job: Job) -> Connection:
        # A name may stand for many replicas, and for each of them in two families. They are sorted,
        # since DNS may give them in another order each time.
        found = sorted(socket.getaddrinfo(self._host, port, type=socket.SOCK_STREAM))
        found = [each for each in found if each[0] == socket.AF_INET] or found
        family, _, _, _, target = found[next(self._turns) % len(found)]
        with contextlib.ExitStack() as failure:
            peer = failure.enter_context(socket.socket(family))
            # A timeout of zero would mean none.
            peer.settimeout(job.at_most(_CONNECT_SECONDS) + 0.001)
            peer.connect(target)
            if self._settings.tls is not None:
                name = self._settings.tls_server_name or self._host
                peer = self._settings.tls.context.wrap_socket(peer, server_hostname=name)
            failure.pop_all()
        host = f"[{self._host}]" if ":" in self._host else self._host
        return Connection(peer, f"{host}:{port}")
