"""One server stream on a socket of its own, so that the kernel copies straight into arrays.

grpcio copies each message twice under the interpreter's lock before a caller sees it, which halves
the speed of a large read. This speaks just enough HTTP/2 (RFC 9113) to send one small request and
read the body of its answer. It decodes no header, and so never learns how a call ended: whatever
it does not deliver, the caller asks for again through grpcio, which reports any failure.
"""

import contextlib
import os
import random
import socket
import struct
import sys
from collections.abc import Iterable, Iterator

from loadstone import _wire
from loadstone._job import Job

_PREFACE = b"PRI * HTTP/2.0\r\n\r\nSM\r\n\r\n"
_DATA, _HEADERS, _RST_STREAM, _SETTINGS, _PING, _WINDOW_UPDATE = 0, 1, 3, 4, 6, 8
_END_STREAM, _ACK, _END_HEADERS, _PADDED = 0x1, 0x1, 0x4, 0x8
_ENABLE_PUSH, _INITIAL_WINDOW_SIZE, _MAX_FRAME_SIZE = 2, 4, 5
# The limits that hold until the server's SETTINGS frame raises them.
_FIRST_FRAME_BYTES, _FIRST_WINDOW = 16_384, 65_535
# More than a piece of a read holds, so the window never needs opening again.
_WINDOW = 2**31 - 1
_CONNECT_SECONDS, _SILENCE_SECONDS = 2.0, 10.0
_READ_AHEAD = 4096

MAX_REQUEST_BYTES = _FIRST_WINDOW - 5


def can_reach(address: str) -> bool:
    """Whether gRPC itself would open a plain socket to the address, on a system that we know."""
    proxied = any(map(os.environ.get, ("grpc_proxy", "https_proxy", "http_proxy")))
    needs_proxy = proxied and not address.startswith(("unix:", "127.", "localhost:", "[::1]:"))
    return sys.platform == "linux" and not needs_proxy and not address.startswith("dns:")


def _frame(kind: int, flags: int, stream: int, payload: bytes = b"") -> bytes:
    return struct.pack(">IBI", len(payload) << 8 | kind, flags, stream) + payload


def _header_block(headers: Iterable[tuple[str, str]]) -> bytes:
    """Each header as a literal that is never indexed (RFC 7541, 6.2.3)."""

    def string(text: str) -> bytes:
        data = text.encode()
        size = len(data)
        return (bytes([size]) if size < 127 else b"\x7f" + _wire.varint(size - 127)) + data

    return b"".join(b"\x10" + string(name) + string(value) for name, value in headers)


def _opening(headers: Iterable[tuple[str, str]], request: bytes) -> Iterator[bytes]:
    settings = {_ENABLE_PUSH: 0, _INITIAL_WINDOW_SIZE: _WINDOW, _MAX_FRAME_SIZE: 2**24 - 1}
    yield _PREFACE
    yield _frame(_SETTINGS, 0, 0, b"".join(struct.pack(">HI", *each) for each in settings.items()))
    yield _frame(_WINDOW_UPDATE, 0, 0, struct.pack(">I", _WINDOW - _FIRST_WINDOW))
    yield _frame(_HEADERS, _END_HEADERS, 1, _header_block(headers))
    body = struct.pack(">BI", 0, len(request)) + request
    for start in range(0, len(body), _FIRST_FRAME_BYTES):
        end = start + _FIRST_FRAME_BYTES
        yield _frame(_DATA, _END_STREAM if end >= len(body) else 0, 1, body[start:end])


def _connect(address: str, seconds: float) -> socket.socket:
    if address.startswith("unix:"):
        peer = socket.socket(socket.AF_UNIX)
        target: str | tuple[object, ...] = address.removeprefix("unix:").removeprefix("//")
    else:
        host, port = address.rsplit(":", 1)
        found = socket.getaddrinfo(host.strip("[]"), port, type=socket.SOCK_STREAM)
        # A name may stand for many replicas, and for each of them in two families.
        family, _, _, _, target = random.SystemRandom().choice(
            [each for each in found if each[0] == socket.AF_INET] or found
        )
        peer = socket.socket(family)
    try:
        peer.settimeout(seconds)
        peer.connect(target)
    except OSError:
        peer.close()
        raise
    return peer


class Body:
    """The bytes of an answer. Raises OSError once there are no more, for whatever reason."""

    def __init__(self, peer: socket.socket) -> None:
        self._peer = peer
        # Received, but not yet taken.
        self._ahead = memoryview(b"")
        self._left_in_frame = 0

    def read(self, size: int) -> memoryview:
        data = memoryview(bytearray(size))
        self.read_into(data)
        return data

    def read_into(self, destination: memoryview) -> None:
        while destination:
            while not self._left_in_frame:
                self._next_frame()
            count = min(len(destination), self._left_in_frame)
            self._receive(destination[:count])
            self._left_in_frame -= count
            destination = destination[count:]

    def _next_frame(self) -> None:
        head = memoryview(bytearray(9))
        self._receive(head)
        size_and_kind, flags, _ = struct.unpack(">IBI", head)
        size, kind = divmod(size_and_kind, 256)
        if kind == _DATA and not flags & _PADDED:
            self._left_in_frame = size
            return
        if kind in (_DATA, _RST_STREAM) or (kind == _HEADERS and flags & _END_STREAM):
            raise ConnectionError("the stream has ended")
        payload = bytearray(size)
        self._receive(memoryview(payload))
        if kind in (_SETTINGS, _PING) and not flags & _ACK:
            self._peer.sendall(_frame(kind, _ACK, 0, bytes(payload) if kind == _PING else b""))

    def _receive(self, destination: memoryview) -> None:
        while destination:
            if not self._ahead and len(destination) < _READ_AHEAD:
                self._ahead = memoryview(self._peer.recv(_READ_AHEAD))
            if self._ahead:
                count = min(len(self._ahead), len(destination))
                destination[:count] = self._ahead[:count]
                self._ahead = self._ahead[count:]
            elif not (count := self._peer.recv_into(destination, 0, socket.MSG_WAITALL)):
                raise ConnectionError("the connection has closed")
            destination = destination[count:]


@contextlib.contextmanager
def stream(
    address: str, path: str, metadata: Iterable[tuple[str, str]], request: bytes, job: Job
) -> Iterator[Body]:
    """Starts a call without TLS. Leaving cancels it."""
    headers = {
        ":method": "POST",
        ":scheme": "http",
        ":path": path,
        ":authority": "localhost" if address.startswith("unix:") else address,
        "content-type": "application/grpc",
        "te": "trailers",
        **dict(metadata),
    }
    # A socket's timeout of zero would mean none.
    timeout = job.at_most(_SILENCE_SECONDS) + 0.001

    def hang_up() -> None:
        with contextlib.suppress(OSError):
            peer.shutdown(socket.SHUT_RDWR)

    with _connect(address, min(timeout, _CONNECT_SECONDS)) as peer, job.running(hang_up):
        peer.sendall(b"".join(_opening(headers.items(), request)))
        # Python's own timeout would wake this thread for every packet.
        peer.setblocking(True)
        limit = struct.pack("ll", *divmod(int(timeout * 1e6), 1_000_000))
        peer.setsockopt(socket.SOL_SOCKET, socket.SO_RCVTIMEO, limit)
        body = Body(peer)
        yield body
        # Waits for the end, or the server would count the call as cancelled.
        with contextlib.suppress(OSError):
            body.read(1)
