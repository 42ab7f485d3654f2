"""Checks of what the Python client parses of a server's answers, for the fuzzer beside this file.

The first byte of an input chooses a check, and the rest is the answer. A check may end in
LoadstoneError, but in no other exception.
"""

import contextlib
import io
import posixpath
import struct
from collections import deque
from types import SimpleNamespace

from google.protobuf.message import DecodeError
from loadstone import _direct
from loadstone._errors import LoadstoneError, from_rpc_status
from loadstone._file_receiver import FileReceiver, MemorySink
from loadstone._job import Job
from loadstone._plan import Range
from loadstone._receive import Receiver
from loadstone.v1.model_service_pb2 import ExportModelResponse, ReadTensorsResponse

FINGERPRINT = "f"
# The second is long enough for its data to be read in place.
SIZES = {"a": 4, "b": 1100}
GUARD = b"\xee" * 8


class Read:
    """A read of the tensors in SIZES, into memory with guard bytes around each."""

    def __init__(self):
        self.memory = {name: bytearray(GUARD + bytes(size) + GUARD) for name, size in SIZES.items()}
        self.pending = deque(
            Range(name, 0, size, memoryview(self.memory[name]), len(GUARD))
            for name, size in SIZES.items()
        )
        attempt = SimpleNamespace(job=Job(None), answered=False, progressed=False)
        self.receiver = Receiver(self.pending, FINGERPRINT, None, attempt)

    def check(self, messages):
        """What the read counts as received is what protobuf finds in `messages`."""
        assert all(m.startswith(GUARD) and m.endswith(GUARD) for m in self.memory.values())
        try:
            responses = [ReadTensorsResponse.FromString(message) for message in messages]
        except DecodeError:
            return
        received = SIZES | {each.name: each.offset for each in self.pending}
        for name, count in received.items():
            chunks = [c for response in responses for c in response.chunks if c.name == name]
            sent = b"".join(chunk.data for chunk in chunks)
            assert self.memory[name][len(GUARD) :][:count] == sent[:count], name
        if any(received.values()):
            assert responses[0].fingerprint == FINGERPRINT


class Peer:
    """A socket that gives `data`, a few bytes at a time, and is then closed."""

    def __init__(self, data):
        self._data = io.BytesIO(data)

    def recv(self, size):
        return self._data.read(min(size, 61))

    def recv_into(self, destination, *_):
        return self._data.readinto(destination)

    def sendall(self, _):
        pass


def read_directly(frames):
    read = Read()
    # After an OSError the client carries on through grpcio, and keeps what it has.
    with contextlib.suppress(OSError):
        read.receiver.receive_body(_direct.Body(Peer(frames)), sum(SIZES.values()))
    return read


def data_frame(*messages):
    body = b"".join(struct.pack(">BI", 0, len(message)) + message for message in messages)
    return struct.pack(">IBI", len(body) << 8, 0, 1) + body


def check_message(data):
    """A message from grpcio, through the parser that does not copy."""
    read = Read()
    read.receiver.copies = False
    read.receiver.receive_messages([data])
    read.check([data])


def check_message_in_place(data):
    """A later message on the client's own socket, whose data goes straight to its place."""
    messages = [ReadTensorsResponse(fingerprint=FINGERPRINT).SerializeToString(), data]
    read_directly(data_frame(*messages)).check(messages)


def check_frames(data):
    """All that arrives on the client's own socket."""
    read = read_directly(data)
    assert all(m.startswith(GUARD) and m.endswith(GUARD) for m in read.memory.values())


def check_files(data):
    """No file leaves its folder, and a stream that is accepted has every byte."""
    try:
        response = ExportModelResponse.FromString(data)
    except DecodeError:
        return
    sink, job = MemorySink(), Job(None)
    receiver = FileReceiver(sink, None, job)
    for chunk in response.chunks:
        receiver.accept(chunk)
        whole = posixpath.join("/out", chunk.path)
        assert whole.startswith("/out/") and posixpath.normpath(whole) == whole
    receiver.check_complete()
    assert sum(file.tell() for file in sink.files.values()) == job.total


CHECKS = [check_message, check_message_in_place, check_frames, check_files, from_rpc_status]


def check(data):
    with contextlib.suppress(LoadstoneError):
        CHECKS[data[0] % len(CHECKS) if data else 0](data[1:])
