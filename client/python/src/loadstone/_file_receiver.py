"""Checks a stream of FileChunks, and passes its files on."""

import io
from collections.abc import Callable, Iterable
from pathlib import PurePath
from typing import Protocol

from loadstone._errors import bad_answer
from loadstone._job import Job
from loadstone.v1.file_pb2 import FileChunk, FilePosition


class FileSink(Protocol):
    """Where received files go, one after another."""

    def begin(self, path: str) -> None:
        """Ends the current file and starts one. No part of `path` leads out of a folder."""

    def append(self, data: bytes) -> None: ...


class MemorySink:
    def __init__(self) -> None:
        self.files: dict[str, io.BytesIO] = {}

    def begin(self, path: str) -> None:
        self._current = self.files[path] = io.BytesIO()

    def append(self, data: bytes) -> None:
        self._current.write(data)


def _stays_inside(path: str) -> bool:
    # On Windows a segment with a backslash or a drive in it is more than a name.
    return "\0" not in path and all(
        segment not in ("", "..") and PurePath(segment).name == segment
        for segment in path.split("/")
    )


class FileReceiver:
    """Checks that each file is whole and safely named. It serves all attempts at one download.

    Unless `expected` is empty, the stream must hold exactly those paths and sizes, in that order.

    Attributes:
        position: Where a later attempt must resume.
    """

    def __init__(
        self,
        sink: FileSink,
        checksum: Callable[[bytes], int] | None,
        job: Job,
        expected: Iterable[tuple[str, int]] = (),
    ) -> None:
        self._sink = sink
        self._checksum = checksum
        self._job = job
        self._expected = list(expected)
        self._begun: set[str] = set()
        self._size = 0
        self.position = FilePosition()
        job.total += sum(size for _, size in self._expected)

    @property
    def started(self) -> bool:
        return bool(self._begun)

    def accept(self, chunk: FileChunk) -> None:
        if not self.started or chunk.path != self.position.path:
            self._begin(chunk)
        data = chunk.data
        if chunk.offset != self.position.offset or chunk.offset + len(data) > self._size:
            raise bad_answer(f"the file {chunk.path!r} has a chunk out of place")
        if data and self._checksum is not None and chunk.crc32c != self._checksum(data):
            raise bad_answer(f"the file {chunk.path!r} fails its checksum")
        self._sink.append(data)
        self.position.offset += len(data)
        self._job.advance(len(data))

    def check_complete(self) -> None:
        """Call this once the stream has ended."""
        if len(self._begun) < len(self._expected):
            raise bad_answer(f"the file {self._expected[len(self._begun)][0]!r} is missing")
        if not self.started:
            raise bad_answer("it has no file")
        self._check_current_is_whole()

    def _begin(self, chunk: FileChunk) -> None:
        self._check_current_is_whole()
        path, index = chunk.path, len(self._begun)
        if not _stays_inside(path):
            raise bad_answer(f"the file {path!r} leads out of its folder")
        if not chunk.HasField("size_bytes") or path in self._begun:
            raise bad_answer(f"the file {path!r} has no size or comes twice")
        if not self._expected:
            self._job.total += chunk.size_bytes
        elif self._expected[index : index + 1] != [(path, chunk.size_bytes)]:
            raise bad_answer(f"the file {path!r} is not as listed")
        self._sink.begin(path)
        self._begun.add(path)
        self._size = chunk.size_bytes
        self.position = FilePosition(path=path)

    def _check_current_is_whole(self) -> None:
        if self.position.offset != self._size:
            raise bad_answer(f"the file {self.position.path!r} ends early")
