"""Requests to a server's HTTP port. An HTTP library would copy each answer through a buffer."""

import contextlib
import io
import os
import socket
import ssl
import struct
import sys
import time
from collections.abc import Iterator
from typing import Any

from loadstone._job import Job

_PATH = "/loadstone/v1/tensors"
# Small reads share one system call through a buffer of this size.
_BUFFER_BYTES = 64 << 10
# Waking for every packet costs as much CPU time as the copy does.
_WAKE_BYTES = 256 << 10


class _Socket(io.RawIOBase):
    """A read fails after `patience` seconds of silence, or at the job's deadline.

    Attributes:
        expected: At least so many bytes of the answer are yet to be read.
    """

    def __init__(self, peer: socket.socket) -> None:
        self._peer = peer
        self._job, self._patience = Job(None), 0.0
        self.expected = 0
        # Python's own timeout would wake the thread, and take the interpreter's lock, for every
        # packet. So where it can, the kernel does the waiting.
        self._kernel_waits = sys.platform == "linux" and not isinstance(peer, ssl.SSLSocket)
        self._wake_bytes = 1

    def send(self, request: bytes, job: Job, patience: float) -> None:
        self._job, self._patience = job, patience
        # A timeout of zero would mean none.
        self._peer.settimeout(job.at_most(patience) + 0.001)
        self._peer.sendall(request)
        self._peer.setblocking(True)
        self._wait_at_most(patience)

    def _wait_at_most(self, seconds: float) -> None:
        if self._kernel_waits:
            limit = struct.pack("ll", *divmod(int(seconds * 1e6), 1_000_000))
            self._peer.setsockopt(socket.SOL_SOCKET, socket.SO_RCVTIMEO, limit)
        else:
            self._peer.settimeout(seconds)

    def readable(self) -> bool:
        return True

    def readinto(self, buffer: Any) -> int:
        self._job.check()
        if (seconds := self._job.at_most(self._patience)) < self._patience:
            self._wait_at_most(seconds + 0.001)
        # A long read stops short of the answer's end, where a wait for many bytes would never end.
        spare = self.expected - _WAKE_BYTES
        is_long = self._kernel_waits and spare > 0
        if (wake_bytes := _WAKE_BYTES if is_long else 1) != self._wake_bytes:
            self._peer.setsockopt(socket.SOL_SOCKET, socket.SO_RCVLOWAT, wake_bytes)
            self._wake_bytes = wake_bytes
        if is_long:
            count = self._peer.recv_into(buffer, min(len(buffer), spare), socket.MSG_WAITALL)
        else:
            count = self._peer.recv_into(buffer)
        self.expected -= count
        return count

    def close(self) -> None:
        self._peer.close()
        super().close()


class Connection:
    """Takes one request after another, each once the last answer has been read whole.

    Attributes:
        answer: The bytes that the server sends.
    """

    def __init__(self, peer: socket.socket, authority: str) -> None:
        self._peer, self._authority = peer, authority
        self._socket = _Socket(peer)
        self.answer: io.BufferedReader = io.BufferedReader(self._socket, _BUFFER_BYTES)
        self._opened_by, self._opened_at = os.getpid(), time.monotonic()

    def close(self) -> None:
        self.answer.close()

    def is_ours_and_younger_than(self, seconds: float) -> bool:
        """After a fork, two processes on one connection would get each other's bytes."""
        return self._opened_by == os.getpid() and time.monotonic() < self._opened_at + seconds

    @contextlib.contextmanager
    def serving(self, job: Job) -> Iterator[None]:
        """Within it, stopping the job ends any wait. An exception closes the connection."""
        try:
            with job.interrupting(self._hang_up):
                yield
        except BaseException:
            self.close()
            raise

    def _hang_up(self) -> None:
        with contextlib.suppress(OSError):
            # Not the TLS socket's own method, after which it would read without decrypting.
            socket.socket.shutdown(self._peer, socket.SHUT_RDWR)

    def ask(
        self, method: str, headers: dict[str, str], body: bytes, job: Job, patience: float
    ) -> None:
        """Returns once the answer has begun."""
        headers = {"Host": self._authority, "Content-Length": str(len(body)), **headers}
        lines = [f"{method} {_PATH} HTTP/1.1", *map(": ".join, headers.items()), "", ""]
        self._socket.send("\r\n".join(lines).encode() + body, job, patience)
        if not self.answer.peek(1):
            raise ConnectionResetError("the connection has ended")

    def expect_body(self, size: int) -> None:
        """Says how long the answer's body is, so that reading it wakes less often."""
        # Its start may be in the buffer already.
        self._socket.expected = size - _BUFFER_BYTES
