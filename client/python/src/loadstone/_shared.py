"""The same-host route: maps the memory that a server has filled."""

import contextlib
import mmap
import os
import socket
from collections.abc import Iterator

import numpy as np

from loadstone._call import Attempt, parse
from loadstone._cluster import Cluster
from loadstone._errors import LoadstoneError, bad_answer, from_rpc_status
from loadstone._job import Job
from loadstone._manifest import Manifest
from loadstone._tensors import Bytes
from loadstone.v1.model_service_pb2 import (
    SharedTensorIndex,
    ShareTensorsRequest,
    ShareTensorsResponse,
)

_MAX_TICKET_BYTES = 64
_MAX_REFUSAL_BYTES = 8192
# Linux's numbers, which Python names in few versions or none.
_F_GET_SEALS, _SEAL_SHRINK, _SEAL_WRITE, _SEAL_FUTURE_WRITE = 1034, 0x2, 0x8, 0x10
_MADV_POPULATE_READ = 22


def _unavailable(message: str) -> LoadstoneError:
    return LoadstoneError(message, "FAILED_PRECONDITION", "SHARING_UNAVAILABLE")


@contextlib.contextmanager
def _redeem(offer: ShareTensorsResponse, job: Job) -> Iterator[int]:
    """Gives the shared file's descriptor."""
    # The server chooses both the socket and the bytes sent to it. Allowing only a short word keeps
    # it from sending commands to another local service.
    if len(offer.ticket) > _MAX_TICKET_BYTES or not offer.ticket.isalnum():
        raise bad_answer("its ticket is not valid")
    if not hasattr(socket, "MSG_CMSG_CLOEXEC"):
        raise _unavailable("shared memory needs Linux; stream the tensors")
    with socket.socket(socket.AF_UNIX) as peer:
        peer.settimeout(job.remaining())
        peer.connect(offer.socket_path)
        peer.sendall(offer.ticket)
        # The server sends a refusal in one piece.
        refusal, descriptors, _, _ = socket.recv_fds(peer, _MAX_REFUSAL_BYTES, 1)
    with contextlib.ExitStack() as stack:
        for descriptor in descriptors:
            stack.callback(os.close, descriptor)
        if not descriptors:
            raise from_rpc_status(refusal) or _unavailable(
                "the server did not honour its ticket; stream the tensors"
            )
        yield descriptors[0]


def _map(descriptor: int, size: int) -> Bytes:
    import fcntl

    # Without these seals the tensors could change, or touching them could raise SIGBUS.
    seals = fcntl.fcntl(descriptor, _F_GET_SEALS)
    sealed = seals & _SEAL_SHRINK and seals & (_SEAL_WRITE | _SEAL_FUTURE_WRITE)
    if not sealed or os.fstat(descriptor).st_size < size:
        raise bad_answer("the shared file is not sealed or has the wrong size")
    if size == 0:
        return np.empty(0, np.uint8)
    mapping = mmap.mmap(descriptor, size, access=mmap.ACCESS_COPY)
    # Only a hint, which spares most page faults.
    with contextlib.suppress(OSError):
        mapping.madvise(_MADV_POPULATE_READ)
    return np.frombuffer(mapping, np.uint8)


def _offsets(memory: Bytes, data_bytes: int, manifest: Manifest) -> list[int]:
    entries = parse(SharedTensorIndex, memory[data_bytes:].tobytes()).tensors
    if data_bytes > len(memory) or len(entries) != len(manifest):
        raise bad_answer("the shared file's index does not match the manifest")
    for entry, wanted in zip(entries, manifest.message.tensors, strict=True):
        if entry.info.name != wanted.name or entry.offset + wanted.size_bytes > data_bytes:
            raise bad_answer(f"tensor {wanted.name!r} is out of place in the shared file")
    return [entry.offset for entry in entries]


def map_shared(cluster: Cluster, manifest: Manifest, job: Job) -> tuple[Bytes, list[int]]:
    """A copy-on-write mapping, and where in it each of the manifest's tensors lies."""
    request = ShareTensorsRequest(
        model=manifest.resolved_model, view=manifest.view, fingerprint=manifest.fingerprint
    )

    def work(attempt: Attempt) -> tuple[Bytes, list[int]]:
        offer = attempt.unary("ShareTensors", request, ShareTensorsResponse)
        try:
            with _redeem(offer, job) as descriptor:
                memory = _map(descriptor, offer.size_bytes)
        except OSError as error:
            job.check()
            raise _unavailable(
                f"the server's socket {offer.socket_path!r} is out of reach "
                f"({error.strerror or error}); run on its host, with the socket at that path"
            ) from None
        return memory, _offsets(memory, offer.index_offset, manifest)

    return cluster.try_each(job, work)
