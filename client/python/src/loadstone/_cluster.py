"""The connections to every address, and the policy for retrying."""

import itertools
import math
import os
import random
import re
import threading
import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from typing import TypeVar

import grpc

from loadstone._call import Attempt
from loadstone._credentials import Token
from loadstone._errors import LoadstoneError, from_grpc
from loadstone._job import Job, deadline_passed

T = TypeVar("T")

_MAX_CONNECTIONS = 256
_ROUNDS_WITHOUT_ANSWER = 3
_FIRST_PAUSE, _LONGEST_PAUSE, _SUSPICION = 0.02, 1.0, 10.0
_STICKY = -1
_OTHER_FILES = ("MODEL_CHANGED", "MODEL_NOT_FOUND")
_CHANNEL_OPTIONS: dict[str, int | str] = {
    # Otherwise channels to one address share one connection.
    "grpc.use_local_subchannel_pool": 1,
    # retry() resumes; gRPC's own retries would only buffer what is sent.
    "grpc.enable_retries": 0,
    "grpc.max_receive_message_length": 64 << 20,
    # A new connection runs at full speed without first probing for bandwidth.
    "grpc.http2.lookahead_bytes": 8 << 20,
    "grpc.http2.max_frame_size": 4 << 20,
    # Notices a server that vanished without closing the connection.
    "grpc.keepalive_time_ms": 30_000,
    "grpc.http2.max_pings_without_data": 0,
    "grpc.initial_reconnect_backoff_ms": 100,
    "grpc.max_reconnect_backoff_ms": 2_000,
    # Despite its name, the time allowed for connecting.
    "grpc.min_reconnect_backoff_ms": 5_000,
    "grpc.dns_min_time_between_resolutions_ms": 2_000,
    # Spares each streamed message a hand-over between threads.
    "SingleThreadedUnaryStream": 1,
}


@dataclass(frozen=True)
class Settings:
    tls: grpc.ChannelCredentials | None
    tls_server_name: str | None
    token: Token
    connections: int | None
    max_message_bytes: int
    # CRC-32C, if chunks are to be checked.
    checksum: Callable[[bytes], int] | None
    retry_for: float
    wait_for_server: bool


@dataclass
class Endpoint:
    address: str
    # By lane, made when first used.
    channels: dict[int, grpc.Channel] = field(default_factory=dict)
    # Until this time, other endpoints go first.
    suspect_until: float = -math.inf


def _check_address(address: str) -> str:
    found = re.fullmatch(r"unix:.+|(?:dns:.+|[^/]+):([0-9]{1,5})", address)
    if found is None or not 0 < int(found[1] or 1) <= 65535:
        raise ValueError(f"{address!r} is not a server address; write HOST:PORT or unix:PATH")
    return address


def _is_passing(failure: LoadstoneError) -> bool:
    """Whether the same call may work a moment later."""
    if failure.code in ("UNAVAILABLE", "CANCELLED"):
        # The server has already retried its source.
        return failure.reason != "SOURCE_UNAVAILABLE"
    # gRPC and proxies also report a reset stream in these ways.
    return not failure.reason and failure.code in ("INTERNAL", "UNKNOWN")


class Cluster:
    """Thread-safe."""

    def __init__(self, addresses: Sequence[str], settings: Settings) -> None:
        if not addresses:
            raise ValueError("give at least one address")
        self.settings = settings
        self.endpoints = [Endpoint(_check_address(address.strip())) for address in addresses]
        # So that many clients do not all start at the first address.
        random.SystemRandom().shuffle(self.endpoints)
        cores = min(max(os.cpu_count() or 1, 2), 4)
        self.lanes = settings.connections or min(max(cores, len(addresses)), _MAX_CONNECTIONS)
        if not 0 < self.lanes <= _MAX_CONNECTIONS:
            raise ValueError(f"connections must be from 1 to {_MAX_CONNECTIONS}")
        self._answered = False
        self._closed = False
        self._lock = threading.Lock()

    def close(self) -> None:
        with self._lock:
            self._closed = True
            for endpoint in self.endpoints:
                while endpoint.channels:
                    endpoint.channels.popitem()[1].close()

    def retry(
        self,
        job: Job,
        work: Callable[[Attempt], T],
        *,
        lane: int = 0,
        sticky: bool = False,
        pinned: bool = False,
        searching: bool = False,
        only: Endpoint | None = None,
    ) -> T:
        """Runs `work` until it succeeds, fails for good, or has not progressed for `retry_for`.

        Work on different lanes has different connections, and starts at different addresses. With
        `sticky`, an attempt's calls reach one server even if its address has many. With `pinned`,
        the work names a fingerprint, so a replica with other files is passed over. With
        `searching` so is one that lacks the model, which may well exist nowhere: its refusal
        stands once the others have each been tried.
        """
        candidates = [only] if only else self._candidates(lane)
        refusal = None
        patience_ends, pause = math.inf, _FIRST_PAUSE
        for rounds in itertools.count(1):
            for endpoint in list(candidates):
                attempt = self._attempt(endpoint, _STICKY if sticky else lane, job)
                try:
                    return self._run(work, attempt)
                except LoadstoneError as error:
                    failure = error
                if (pinned or searching) and failure.reason in _OTHER_FILES:
                    refusal = failure
                    candidates = [other for other in candidates if other is not endpoint]
                elif _is_passing(failure):
                    endpoint.suspect_until = time.monotonic() + _SUSPICION
                else:
                    raise failure
                if attempt.progressed or patience_ends == math.inf:
                    patience_ends, pause = time.monotonic() + self.settings.retry_for, _FIRST_PAUSE
            if searching and refusal:
                break
            patient = self._answered or self.settings.wait_for_server
            hopeless = not candidates or (not patient and rounds >= _ROUNDS_WITHOUT_ANSWER)
            if hopeless or time.monotonic() >= patience_ends:
                break
            job.sleep(pause * random.SystemRandom().uniform(0.5, 1))
            pause = min(2 * pause, _LONGEST_PAUSE)
        raise refusal or self._give_up(endpoint, failure)

    def try_each(self, job: Job, work: Callable[[Attempt], T]) -> T:
        """Tries `work` once at each address that has not failed of late, until it succeeds."""
        first, *others = self._candidates(0)
        now = time.monotonic()
        for endpoint in [first, *(other for other in others if other.suspect_until <= now)]:
            try:
                return self._run(work, self._attempt(endpoint, 0, job))
            except LoadstoneError as error:
                failure = error
        raise failure

    def _run(self, work: Callable[[Attempt], T], attempt: Attempt) -> T:
        try:
            return work(attempt)
        except grpc.RpcError as error:
            failure = from_grpc(error)
            attempt.answered |= bool(failure.reason)
        finally:
            self._answered |= attempt.answered
        attempt.job.check()
        raise deadline_passed() if failure.code == "DEADLINE_EXCEEDED" else failure

    def _candidates(self, lane: int) -> list[Endpoint]:
        now = time.monotonic()
        sound: list[Endpoint] = []
        suspect: list[Endpoint] = []
        for endpoint in self.endpoints:
            (suspect if endpoint.suspect_until > now else sound).append(endpoint)
        start = lane % (len(sound) or 1)
        return sound[start:] + sound[:start] + suspect

    def _attempt(self, endpoint: Endpoint, lane: int, job: Job) -> Attempt:
        job.check()
        with self._lock:
            if self._closed:
                raise ValueError("the client is closed")
            if lane not in endpoint.channels:
                endpoint.channels[lane] = self._open(endpoint.address, lane)
            channel = endpoint.channels[lane]
        return Attempt(endpoint.address, channel, self.settings.token.metadata(), job)

    def _open(self, address: str, lane: int) -> grpc.Channel:
        options = list(_CHANNEL_OPTIONS.items())
        options.append(("grpc.lb_policy_name", "pick_first" if lane == _STICKY else "round_robin"))
        if self.settings.tls is None:
            return grpc.insecure_channel(address, options)
        if self.settings.tls_server_name:
            options.append(("grpc.ssl_target_name_override", self.settings.tls_server_name))
        return grpc.secure_channel(address, self.settings.tls, options)

    def _give_up(self, endpoint: Endpoint, failure: LoadstoneError) -> LoadstoneError:
        if failure.reason:
            return failure
        others = " or the other addresses" if len(self.endpoints) > 1 else ""
        tls = "that it uses TLS and the certificates suit"
        return LoadstoneError(
            f"no answer from {endpoint.address!r}{others} ({failure.message}); check that a "
            f"server runs there and {tls if self.settings.tls else 'whether it needs TLS'}",
            "UNAVAILABLE",
        )
