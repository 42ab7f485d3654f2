"""Checks of what the Python client parses of a server's answers, for the fuzzer beside this file.

The first byte of an input chooses a check, and the rest is the answer. A check may end in
LoadstoneError, but in no other exception.
"""

import contextlib
import io
import posixpath
from collections import deque
from types import SimpleNamespace

from google.protobuf.message import DecodeError
from loadstone import _http_route
from loadstone._errors import LoadstoneError, from_rpc_status
from loadstone._file_receiver import FileReceiver, MemorySink
from loadstone._job import Job
from loadstone._plan import Range
from loadstone._receive import Receiver
from loadstone.v1.model_service_pb2 import ExportModelResponse, ReadTensorsResponse

FINGERPRINT = "f"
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
        self.attempt = SimpleNamespace(job=Job(None), answered=False, progressed=False)
        self.receiver = Receiver(self.pending, FINGERPRINT, None, self.attempt)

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


def check_message(data):
    """A message from grpcio, through the parser that does not copy."""
    read = Read()
    read.receiver.copies = False
    read.receiver.receive_messages([data])
    read.check([data])


def check_later_message(data):
    messages = [ReadTensorsResponse(fingerprint=FINGERPRINT).SerializeToString(), data]
    read = Read()
    read.receiver.copies = False
    read.receiver.receive_messages(messages)
    read.check(messages)


def check_http_answer(data):
    """What counts as received from the HTTP port is a run of the answer's bytes."""
    read = Read()
    with contextlib.suppress(_http_route.NoHttpError):
        answer = io.BufferedReader(io.BytesIO(data))
        _http_route.check_head(answer, FINGERPRINT, read.pending, checksums=False)
        _http_route.receive_body(answer, read.pending, None, read.attempt)
    assert all(m.startswith(GUARD) and m.endswith(GUARD) for m in read.memory.values())
    if read.attempt.progressed:
        stored = b"".join(m[len(GUARD) : -len(GUARD)] for m in read.memory.values())
        assert not read.pending and stored in data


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


CHECKS = [check_message, check_later_message, check_http_answer, check_files, from_rpc_status]


def check(data):
    with contextlib.suppress(LoadstoneError):
        CHECKS[data[0] % len(CHECKS) if data else 0](data[1:])
