"""Stores a ReadTensors stream, checking that each chunk continues the one before."""

import struct
from collections import deque
from collections.abc import Callable, Iterable

import numpy as np

from loadstone import _wire
from loadstone._call import Attempt, parse
from loadstone._direct import Body
from loadstone._errors import LoadstoneError, bad_answer
from loadstone._plan import Range
from loadstone.v1.model_service_pb2 import ReadTensorsResponse

# Field numbers of ReadTensorsResponse and of TensorChunk.
_CHUNKS, _FINGERPRINT = 1, 2
_NAME, _OFFSET, _CRC32C, _DATA = 1, 2, 4, 15
_CHUNK_TAG = _wire.bytes_field_head(_CHUNKS, 0)[0]
_MAX_MESSAGE_BYTES = 64 << 20
# Enough for the fields that come before a chunk's data, unless its name is very long.
_HEAD_BYTES = 1024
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

    def receive_body(self, body: Body, size: int) -> None:
        """Reads messages until they have held `size` bytes of tensors."""
        first = True
        while size > 0:
            self._attempt.job.check()
            compressed, length = struct.unpack(">BI", body.read(5))
            if compressed or length > _MAX_MESSAGE_BYTES:
                raise ConnectionError("only grpcio can read this message")
            if first:
                count = self._note(self._store_message(body.read(length), first=True))
            else:
                count = self._receive_in_place(body, length)
            size -= count
            first = False

    def _receive_in_place(self, body: Body, length: int) -> int:
        """Reads one message, with the data of its chunks going straight to their places."""
        count = 0
        while length > 0:
            head = bytearray(body.read(2))
            while head[-1] >= 0x80 and len(head) < 6:
                head += body.read(1)
            if head[0] != _CHUNK_TAG or head[-1] >= 0x80:
                raise ConnectionError("only grpcio can read this field")
            size, _ = _wire.read_varint(memoryview(head), 1)
            length -= len(head) + size
            if length < 0:
                raise bad_answer("a field is cut short")
            count += self._note(self._receive_chunk(body, size))
        return count

    def _receive_chunk(self, body: Body, size: int) -> int:
        start = body.read(min(size, _HEAD_BYTES))
        split = _wire.split_last_field(start, size, _DATA) if size > _HEAD_BYTES else None
        if split is None:
            return self._store_chunk(memoryview(bytes(start) + body.read(size - len(start))))
        fields_end, data_start = split
        chunk = dict(_fields(start[:fields_end]))
        place = self._place_fields(chunk, size - data_start)
        early = len(start) - data_start
        place[:early] = start[data_start:]
        body.read_into(place[early:])
        return self._accept(chunk.get(_CRC32C), place)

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
        if first and dict(fields).get(_FINGERPRINT) != self._fingerprint.encode():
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

    def _note(self, count: int) -> int:
        self._attempt.answered = True
        self._attempt.progressed |= count > 0
        self._attempt.job.advance(count)
        return count


def _another_version() -> LoadstoneError:
    return bad_answer("it is of another version of the model")


def _fields(message: memoryview) -> list[tuple[int, int | memoryview]]:
    try:
        return list(_wire.fields(message))
    except ValueError as error:
        raise bad_answer(str(error)) from None
