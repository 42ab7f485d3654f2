"""Calls of ModelService, with messages as raw bytes."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from typing import TypeVar

import grpc
from google.protobuf.message import DecodeError, Message

from loadstone._endpoint import Endpoint
from loadstone._errors import bad_answer
from loadstone._job import Job

M = TypeVar("M", bound=Message)
SERVICE = "/loadstone.v1.ModelService/"


def parse(kind: type[M], data: bytes) -> M:
    message = kind()
    try:
        message.ParseFromString(data)
    except DecodeError:
        raise bad_answer(f"it is no {kind.__name__}") from None
    return message


@dataclass
class Attempt:
    """One try at some work, on one connection. Its calls raise grpc.RpcError."""

    endpoint: Endpoint
    channel: grpc.Channel
    metadata: tuple[tuple[str, str], ...]
    job: Job
    # Set when a message arrives.
    answered: bool = False
    # Set by the work when a later attempt will have less to do.
    progressed: bool = False

    def unary(self, method: str, request: Message, response: type[M]) -> M:
        call: Callable[..., bytes] = self.channel.unary_unary(SERVICE + method)
        answer = call(request.SerializeToString(), self.job.remaining(), self.metadata)
        self.answered = True
        return parse(response, answer)

    def send(self, method: str, requests: Iterator[bytes], response: type[M]) -> M:
        call: grpc.StreamUnaryMultiCallable[bytes, bytes]
        call = self.channel.stream_unary(SERVICE + method)
        future = call.future(requests, self.job.remaining(), self.metadata)
        with self.job.running(future.cancel):
            return parse(response, future.result())

    @contextmanager
    def stream(self, method: str, request: Message) -> Iterator[Iterator[bytes]]:
        call: grpc.UnaryStreamMultiCallable[bytes, bytes]
        call = self.channel.unary_stream(SERVICE + method)
        responses = call(request.SerializeToString(), self.job.remaining(), self.metadata)

        def noting_answers() -> Iterator[bytes]:
            for response in responses:
                self.answered = True
                yield response

        with self.job.running(responses.cancel):
            yield noting_answers()
