"""Starts a private server. server/app/private_server.h has the protocol."""

import os
import socket
import subprocess
import weakref
from pathlib import Path

from loadstone._client import Client, connect
from loadstone._credentials import PathLike
from loadstone._errors import LoadstoneError

# Only the wheel that scripts/wheel builds has this file.
_BUNDLED_SERVER = Path(__file__).parent / "bin" / "loadstone-server"


def local(server_program: PathLike | None = None) -> Client:
    """Starts a private server and gives its client, for work on this machine's own files.

    A model is then any path that this process can read, an hf:// name or an s3:// one. Nothing can
    be stored. The server ends when the client is closed or collected, or when this process ends.

    Args:
        server_program: The loadstone-server to run. By default the one that came with this
            package, or else the one on PATH.
    """
    if server_program is None:
        server_program = _BUNDLED_SERVER if _BUNDLED_SERVER.exists() else "loadstone-server"
    return _LocalClient(os.fspath(server_program))


class _LocalClient(Client):
    def __init__(self, program: str) -> None:
        link, process = _spawn(program)
        try:
            address = _read_address(link, program)
            # A private server that has died will not come back.
            super().__init__(connect(address, token="", retry_for=2)._cluster)
        except BaseException:
            _stop(link, process, os.getpid())
            raise
        # The cluster lives for as long as the client or any of its iterators does.
        self._stop_server = weakref.finalize(self._cluster, _stop, link, process, os.getpid())

    def close(self) -> None:
        super().close()
        self._stop_server()


def _spawn(program: str) -> tuple[socket.socket, "subprocess.Popen[bytes]"]:
    link, servers_end = socket.socketpair()
    # An application's socket.setdefaulttimeout() would make both ends non-blocking.
    link.setblocking(True)
    with servers_end:
        end = servers_end.fileno()
        try:
            # In a session of its own, the server is spared a Ctrl-C that this process may survive.
            return link, subprocess.Popen(
                [program, "--private"], stdin=end, stdout=end, stderr=end, start_new_session=True
            )
        except OSError as error:
            link.close()
            raise _cannot_start(
                f"cannot run {program!r}: {error.strerror}; local use needs the wheel that has the "
                "programs, or loadstone-server on PATH"
            ) from None


def _read_address(link: socket.socket, program: str) -> str:
    output = ""
    with link.makefile(encoding="utf-8", errors="replace") as lines:
        for line in lines:
            if line.startswith("unix:"):
                return line.rstrip("\n")
            output += line
    raise _cannot_start(f"the private server {program!r} did not start: {output.strip()}")


def _stop(link: socket.socket, process: "subprocess.Popen[bytes]", owner: int) -> None:
    with link:
        # A forked child must leave the server to its owner.
        if os.getpid() == owner:
            link.shutdown(socket.SHUT_RDWR)
            process.wait()


def _cannot_start(message: str) -> LoadstoneError:
    return LoadstoneError(message, "FAILED_PRECONDITION", "INVALID_CONFIGURATION")
