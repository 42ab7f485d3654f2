"""Resumable uploads of files and folders."""

import hashlib
import os
import platform
import secrets
import stat
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import grpc

from loadstone import _wire
from loadstone._call import Attempt
from loadstone._cluster import Cluster, Lookup
from loadstone._errors import LoadstoneError, bad_answer, from_grpc
from loadstone._job import Job
from loadstone.v1 import model_service_pb2 as api

_MESSAGE_BYTES = 1 << 20
_DATA_FIELD = 15
_MOST_UNCONFIRMED_ATTEMPTS = 3


def _version(facts: os.stat_result) -> str:
    """Identifies a file's contents alike in every process, so that a later one can resume."""
    identity = (facts.st_dev, facts.st_ino, facts.st_size, facts.st_mtime_ns, facts.st_ctime_ns)
    return hashlib.sha256(repr((platform.node(), identity)).encode()).hexdigest()[:32]


class _FileUpload:
    def __init__(self, path: Path, descriptor: int, job: Job, bytes_before: int) -> None:
        self._path = path
        self._descriptor = descriptor
        self._job = job
        self._bytes_before = bytes_before
        facts = os.fstat(descriptor)
        self._size = facts.st_size
        self._version = _version(facts)
        self._first = api.UploadFileRequest(upload_id=self._version, size_bytes=self._size)
        self._furthest = 0
        self._unconfirmed_attempts = 0

    def run(self, cluster: Cluster, hash_first: bool) -> str:
        with ThreadPoolExecutor(1, "loadstone") as pool:
            try:
                hashing = pool.submit(self._hash)
                if hash_first:
                    self._first.sha256 = hashing.result()
                model = cluster.retry(self._job, self._send, sticky=True, lookup=Lookup.NONE)
                digest = hashing.result()
            except BaseException:
                self._job.stop()
                raise
        if _version(os.fstat(self._descriptor)) != self._version:
            raise self._changed()
        if model != f"sha256:{digest}":
            raise LoadstoneError(
                f"{str(self._path)!r} has SHA-256 {digest} but the server stored {model!r}; "
                "upload it again",
                "INVALID_ARGUMENT",
                "DIGEST_MISMATCH",
            )
        self._job.report(self._bytes_before + self._size)
        return model

    def _changed(self) -> LoadstoneError:
        message = f"{str(self._path)!r} changed during its upload; upload it once it is complete"
        return LoadstoneError(message, "ABORTED", "MODEL_CHANGED")

    def _blocks(self, start: int) -> Iterator[tuple[int, bytes]]:
        """Offsets and bytes from `start` on. If none are left it yields one empty block."""
        for offset in range(start, self._size, _MESSAGE_BYTES) or [start]:
            self._job.check()
            size = min(_MESSAGE_BYTES, self._size - offset)
            block = os.pread(self._descriptor, size, offset)
            if len(block) != size:
                raise self._changed()
            yield offset, block

    def _hash(self) -> str:
        digest = hashlib.sha256()
        for _, block in self._blocks(0):
            digest.update(block)
        return digest.hexdigest()

    def _send(self, attempt: Attempt) -> str:
        query = api.QueryUploadRequest(upload_id=self._first.upload_id)
        start = attempt.unary("QueryUpload", query, api.QueryUploadResponse).committed_bytes
        if start > self._size:
            raise bad_answer("it has more bytes than were sent")
        # How much this attempt stores is known only when the next one asks. So a few attempts in a
        # row count as progress without that confirmation.
        self._unconfirmed_attempts = 1 if start > self._furthest else self._unconfirmed_attempts + 1
        attempt.progressed = self._unconfirmed_attempts <= _MOST_UNCONFIRMED_ATTEMPTS
        self._furthest = max(self._furthest, start)
        self._first.offset = start
        # gRPC runs the generator on a thread of its own, and would only log its failure.
        failures: list[BaseException] = []

        def messages(fields: bytes) -> Iterator[bytes]:
            try:
                for offset, block in self._blocks(start):
                    self._job.report(self._bytes_before + offset)
                    yield fields + _wire.bytes_field_head(_DATA_FIELD, len(block)) + block
                    fields = b""
            except BaseException as error:
                failures.append(error)

        try:
            requests = messages(self._first.SerializeToString())
            return attempt.send("UploadFile", requests, api.UploadFileResponse).model
        except grpc.RpcError as error:
            if failures:
                raise failures[0] from None
            failure = from_grpc(error)
            if failure.reason == "UPLOAD_SUPERSEDED":
                # Another process is sending this very file. Leave the id to it.
                self._first.upload_id, self._furthest = secrets.token_hex(16), 0
            elif failure.reason != "UPLOAD_OFFSET_MISMATCH":
                raise
            raise LoadstoneError(failure.message, "UNAVAILABLE", failure.reason) from None


def _list_files(folder: Path) -> dict[str, int]:
    """Sizes by relative name. Links are followed: a Hugging Face snapshot is made of them."""
    sizes = {}
    folders = [folder]
    while folders:
        for path in folders.pop().iterdir():
            # A torch.distributed.checkpoint folder hides its index under this name.
            is_index = path.name == ".metadata" and path.is_file()
            if path.name.startswith(".") and not is_index:
                continue
            facts = path.stat()
            if stat.S_ISDIR(facts.st_mode):
                folders.append(path)
            elif stat.S_ISREG(facts.st_mode):
                name = path.relative_to(folder).as_posix()
                if name.encode(errors="ignore").decode() != name:
                    raise ValueError(f"the name {name!r} is not UTF-8; rename the file")
                sizes[name] = facts.st_size
    return dict(sorted(sizes.items()))


def upload(cluster: Cluster, path: Path, entry: str | None, hash_first: bool, job: Job) -> str:
    def upload_file(file: Path, bytes_before: int) -> str:
        with file.open("rb", buffering=0) as opened:
            return _FileUpload(file, opened.fileno(), job, bytes_before).run(cluster, hash_first)

    facts = path.stat()
    if not stat.S_ISDIR(facts.st_mode):
        if not stat.S_ISREG(facts.st_mode):
            raise ValueError(f"{str(path)!r} is not a regular file; save it to one first")
        if entry:
            raise ValueError(f"an entry is a file in a folder, and {str(path)!r} is no folder")
        if path.suffix == ".distcp":
            raise LoadstoneError(
                f"{str(path)!r} is one rank's part of a distributed checkpoint; "
                "upload the whole folder that it is in",
                "INVALID_ARGUMENT",
                "FORMAT_UNSUPPORTED",
            )
        job.total = facts.st_size
        return upload_file(path, 0)

    sizes = _list_files(path)
    if not sizes:
        raise ValueError(f"the folder {str(path)!r} has no files to upload")
    if entry and entry not in sizes:
        raise ValueError(f"{str(path)!r} has no file {entry!r}; name the entry relative to it")
    job.total = sum(sizes.values())
    request = api.CreateBundleRequest(entry=entry)
    bytes_before = 0
    for name, size in sizes.items():
        request.files[name] = upload_file(path / name, bytes_before)
        bytes_before += size
    return cluster.retry(
        job,
        lambda attempt: attempt.unary("CreateBundle", request, api.CreateBundleResponse).model,
        sticky=True,
    )
