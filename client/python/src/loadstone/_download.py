"""The calls that end in files, which appear only once all of them are on disk."""

import contextlib
import os
import stat
import tempfile
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from io import BufferedWriter
from pathlib import Path
from typing import TypeVar

from loadstone._call import Attempt, parse
from loadstone._cluster import Cluster
from loadstone._errors import LoadstoneError, bad_answer, codegen_error
from loadstone._job import Job
from loadstone.v1.codegen_pb2 import GenerateCodeRequest, GenerateCodeResponse
from loadstone.v1.file_pb2 import FileChunk, FilePosition
from loadstone.v1.model_service_pb2 import (
    EXPORT_FORMAT_ONNX,
    ExportModelRequest,
    ExportModelResponse,
)

Response = TypeVar("Response", ExportModelResponse, GenerateCodeResponse)


@dataclass(frozen=True)
class WrittenFiles:
    paths: list[Path]
    size_bytes: int
    warnings: list[str]


class _Receiver:
    """Writes a stream of chunks under `staging`, checking that each file is whole."""

    def __init__(self, staging: Path, checksum: Callable[[bytes], int] | None, job: Job) -> None:
        self._staging = staging
        self._checksum = checksum
        self._job = job
        self._file: BufferedWriter | None = None
        self._size = 0
        self.names: list[str] = []
        self.position = FilePosition()

    def accept(self, chunk: FileChunk) -> None:
        file = self._file
        if file is None or chunk.path != self.position.path:
            file = self._begin(chunk)
        data = chunk.data
        if chunk.offset != self.position.offset or chunk.offset + len(data) > self._size:
            raise bad_answer(f"the file {chunk.path!r} has a chunk out of place")
        if data and self._checksum is not None and chunk.crc32c != self._checksum(data):
            raise bad_answer(f"the file {chunk.path!r} fails its checksum")
        file.write(data)
        self.position.offset += len(data)
        self._job.advance(len(data))

    def end_file(self) -> None:
        if self.position.offset != self._size:
            raise bad_answer(f"the file {self.position.path!r} ends early")
        if self._file is not None:
            self._file.flush()
            os.fsync(self._file.fileno())
        self.close()

    def close(self) -> None:
        if self._file is not None:
            self._file.close()

    def _begin(self, chunk: FileChunk) -> BufferedWriter:
        self.end_file()
        segments = chunk.path.split("/")
        if {"", ".", ".."} & set(segments) or "\0" in chunk.path:
            raise bad_answer(f"the file name {chunk.path!r} leads out of its folder")
        path = self._staging.joinpath(*segments)
        if not chunk.HasField("size_bytes") or path.exists():
            raise bad_answer(f"the file {chunk.path!r} has no size or comes twice")
        path.parent.mkdir(parents=True, exist_ok=True)
        self._file = path.open("xb")
        self._size = chunk.size_bytes
        self._job.total += self._size
        self.names.append(chunk.path)
        self.position = FilePosition(path=chunk.path)
        return self._file


def _check_replaceable(path: Path) -> None:
    if path.exists() and not path.is_file():
        raise ValueError(f"{str(path)!r} is not a regular file; name the file to write")


def _inherit_access(staged: Path, old: os.stat_result) -> None:
    """Gives a file the owner and permissions of the one that it replaces."""
    mode = old.st_mode & 0o777
    new = staged.stat()
    # Only root may set the owner, and only a member the group.
    if new.st_uid != old.st_uid:
        with contextlib.suppress(OSError):
            os.chown(staged, old.st_uid, -1)
    if new.st_gid != old.st_gid:
        try:
            os.chown(staged, -1, old.st_gid)
        except OSError:
            # The old group's rights must not go to another group.
            mode &= ~stat.S_IRWXG
    # A file system without permissions, such as FAT, shows one mode for all and refuses others.
    if new.st_mode & 0o777 != mode:
        staged.chmod(mode)


def _commit(staging: Path, folder: Path, names: list[str]) -> list[Path]:
    # Every check comes before the first file is replaced.
    for name in names:
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        _check_replaceable(folder / name)
        if (folder / name).exists():
            _inherit_access(staging / name, (folder / name).stat())
    # The first file refers to the others, so it appears last.
    for name in reversed(names):
        (staging / name).replace(folder / name)
    return [folder / name for name in names]


def _download(
    cluster: Cluster,
    method: str,
    request: ExportModelRequest | GenerateCodeRequest,
    kind: type[Response],
    inspect: Callable[[Response, bool], None],
    folder: Path,
    job: Job,
) -> WrittenFiles:
    """`inspect` sees each response beforehand, and whether it is an attempt's first."""
    request.checksums = cluster.settings.checksum is not None
    request.max_message_bytes = cluster.settings.max_message_bytes
    warnings: list[str] = []

    def work(receiver: _Receiver, attempt: Attempt) -> None:
        if receiver.names:
            request.resume_from.CopyFrom(receiver.position)
        with attempt.stream(method, request) as messages:
            for index, message in enumerate(messages):
                response = parse(kind, message)
                inspect(response, index == 0)
                if index == 0:
                    if receiver.names and response.fingerprint != request.fingerprint:
                        raise bad_answer("it is of another version of the model")
                    request.model = response.resolved_model or request.model
                    request.fingerprint = response.fingerprint
                    warnings[:] = response.warnings
                for chunk in response.chunks:
                    before = (receiver.position.path, receiver.position.offset)
                    receiver.accept(chunk)
                    attempt.progressed |= before != (chunk.path, receiver.position.offset)

    # Renaming works only within one file system, so the files are staged in the nearest ancestor
    # of `folder` that exists.
    ancestor = next(each for each in (folder, *folder.absolute().parents) if each.exists())
    with tempfile.TemporaryDirectory(prefix=".loadstone-", dir=ancestor) as staging:
        receiver = _Receiver(Path(staging), cluster.settings.checksum, job)
        try:
            cluster.retry(job, partial(work, receiver))
            if not receiver.names:
                raise bad_answer("it has no file")
            receiver.end_file()
        finally:
            receiver.close()
        return WrittenFiles(_commit(Path(staging), folder, receiver.names), job.total, warnings)


def export(cluster: Cluster, request: ExportModelRequest, path: Path, job: Job) -> WrittenFiles:
    _check_replaceable(path)
    if path.is_symlink() and path.exists():
        path = path.resolve()
    if not path.parent.is_dir():
        raise FileNotFoundError(f"there is no folder {str(path.parent)!r}; create it first")
    request.file_name = path.name
    allowed = [path.name, *([f"{path.name}.data"] if request.format == EXPORT_FORMAT_ONNX else [])]

    def inspect(response: ExportModelResponse, _: bool) -> None:
        for chunk in response.chunks:
            if chunk.path not in allowed:
                raise bad_answer(f"it has a file {chunk.path!r} that was not asked for")

    return _download(
        cluster, "ExportModel", request, ExportModelResponse, inspect, path.parent, job
    )


def generate_code(
    cluster: Cluster, request: GenerateCodeRequest, folder: Path, overwrite: bool, job: Job
) -> WrittenFiles:
    if folder.exists() and any(folder.iterdir()) and not overwrite:
        raise FileExistsError(f"{str(folder)!r} is not empty; choose another, or overwrite=True")
    refused = GenerateCodeResponse()

    def inspect(response: GenerateCodeResponse, first: bool) -> None:
        if first:
            refused.Clear()
        refused.refusals.extend(response.refusals)

    try:
        return _download(
            cluster, "GenerateCode", request, GenerateCodeResponse, inspect, folder, job
        )
    except LoadstoneError as error:
        if error.reason != "CODEGEN_UNSUPPORTED":
            raise
        raise codegen_error(error, refused) from None
