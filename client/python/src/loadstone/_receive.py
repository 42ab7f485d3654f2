"""Stores a ReadTensors stream, checking that each chunk continues the one before."""

from collections import deque
from collections.abc import Callable, Iterable

import numpy as np

from loadstone import _wire
from loadstone._call import Attempt, parse
from loadstone._errors import LoadstoneError, bad_answer
from loadstone._plan import Range
from loadstone.v1.model_service_pb2 import ReadTensorsResponse

# Field numbers of ReadTensorsResponse and of TensorChunk.
_CHUNKS, _FINGERPRINT = 1, 2
_NAME, _OFFSET, _CRC32C, _DATA = 1, 2, 4, 15
# For smaller chunks, protobuf's parser is faster than ours even though it copies the data.
_FEWEST_UNCOPIED_BYTES = 16 << 10

Fields = dict[int, int | memoryview]


class Receiver:
    """Takes from `pending` what has arrived in full.

    Attributes:
        copies: Whether the ranges are so small that their data is best left to protobuf to copy.
    """

    def __init__(
        self,
        pending: deque[Range],
        fingerprint: str,
        checksum: Callable[[bytes], int] | None,
        attempt: Attempt,
    ) -> None:
        self._pending = pending
        self._fingerprint = fingerprint
        self._checksum = checksum
        self._attempt = attempt
        self.copies = sum(each.size for each in pending) < _FEWEST_UNCOPIED_BYTES * len(pending)

    def receive_messages(self, messages: Iterable[bytes]) -> None:
        for index, message in enumerate(messages):
            if self.copies:
                self._note(self._store_parsed(message, first=index == 0))
            else:
                self._note(self._store_message(memoryview(message), first=index == 0))

    def _store_parsed(self, message: bytes, *, first: bool) -> int:
        response = parse(ReadTensorsResponse, message)
        if first and response.fingerprint != self._fingerprint:
            raise _another_version()
        count = 0
        for chunk in response.chunks:
            if data := chunk.data:
                place = self._place(chunk.name, chunk.offset, len(data))
                place[:] = data
                has_crc = self._checksum is not None and chunk.HasField("crc32c")
                count += self._accept(chunk.crc32c if has_crc else None, place)
        return count

    def _store_message(self, message: memoryview, *, first: bool) -> int:
        fields = _fields(message)
        if first and dict(fields).get(_FINGERPRINT) != memoryview(self._fingerprint.encode()):
            raise _another_version()
        return sum(
            self._store_chunk(value)
            for number, value in fields
            if number == _CHUNKS and isinstance(value, memoryview)
        )

    def _store_chunk(self, serialized: memoryview) -> int:
        chunk = dict(_fields(serialized))
        data = chunk.get(_DATA)
        if isinstance(data, int):
            raise bad_answer("a chunk's data is a number")
        if not data:
            return 0
        place = self._place_fields(chunk, len(data))
        if len(data) < 1 << 16:
            place[:] = data
        else:
            # NumPy copies without holding the interpreter's lock.
            np.asarray(place)[:] = np.asarray(data)
        return self._accept(chunk.get(_CRC32C), place)

    def _place_fields(self, chunk: Fields, size: int) -> memoryview:
        name = chunk.get(_NAME, memoryview(b""))
        text = None if isinstance(name, int) else str(name, "utf-8", "surrogateescape")
        return self._place(text, chunk.get(_OFFSET, 0), size)

    def _place(self, name: str | None, offset: object, size: int) -> memoryview:
        """Where a chunk's data goes."""
        if not self._pending:
            raise bad_answer("it has more bytes than were asked for")
        wanted = self._pending[0]
        if name != wanted.name or offset != wanted.offset or size > wanted.size:
            raise bad_answer(f"a chunk of tensor {wanted.name!r} is out of place")
        return wanted.memory[wanted.position : wanted.position + size]

    def _accept(self, crc32c: object, data: memoryview) -> int:
        wanted = self._pending[0]
        if self._checksum is not None and crc32c != self._checksum(bytes(data)):
            raise bad_answer(f"tensor {wanted.name!r} fails its checksum")
        wanted.advance(len(data))
        if not wanted.size:
            self._pending.popleft()
        return len(data)

    def _note(self, count: int) -> None:
        self._attempt.progressed |= count > 0
        self._attempt.job.advance(count)


def _another_version() -> LoadstoneError:
    return bad_answer("it is of another version of the model")


def _fields(message: memoryview) -> list[tuple[int, int | memoryview]]:
    try:
        return list(_wire.fields(message))
    except ValueError as error:
        raise bad_answer(str(error)) from None
