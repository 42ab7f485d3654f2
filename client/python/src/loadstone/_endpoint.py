"""One entry of a client's address list, and the channels to it."""

import math
import re
import threading
import time
import weakref
from collections.abc import Callable
from dataclasses import dataclass

import grpc

from loadstone._credentials import Tls, Token
from loadstone._http_route import HttpRoute
from loadstone._job import Job

_AVOID_AFTER_FAILURE_SECONDS = 10.0
_REPLACEMENT_TIMEOUT_SECONDS = 1.0
_CHANNEL_OPTIONS: dict[str, int | str] = {
    # Otherwise channels to one address share one connection.
    "grpc.use_local_subchannel_pool": 1,
    # Cluster.retry() resumes; gRPC's own retries would only buffer what is sent.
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
    tls: Tls | None
    tls_server_name: str | None
    token: Token
    connections: int | None
    max_message_bytes: int
    # CRC-32C, if chunks are to be checked.
    checksum: Callable[[bytes], int] | None
    retry_for: float
    wait_for_server: bool
    resolve_every: float
    http_port: int | None


def _check_address(address: str) -> str:
    found = re.fullmatch(r"unix:.+|(?:dns:.+|[^/]+):([0-9]{1,5})", address)
    if found is None or not 0 < int(found[1] or 1) <= 65535:
        raise ValueError(f"{address!r} is not a server address; write HOST:PORT or unix:PATH")
    return address


def _has_host_name(address: str) -> bool:
    return not address.startswith(("unix:", "[")) and any(map(str.isalpha, address))


def _connects(channel: grpc.Channel, timeout: float) -> bool:
    """Whether a server answers on the channel, even if only with a refusal."""
    check: Callable[..., bytes] = channel.unary_unary("/grpc.health.v1.Health/Check")
    try:
        check(b"", timeout)
    except grpc.RpcError as error:
        return error.code() not in (grpc.StatusCode.UNAVAILABLE, grpc.StatusCode.DEADLINE_EXCEEDED)
    return True


class Endpoint:
    """If the address is a host name, there may be many servers behind it. Thread-safe."""

    def __init__(self, address: str, settings: Settings) -> None:
        self.address = _check_address(address)
        self.http = HttpRoute(address, settings)
        self._settings = settings
        self._failed_at = -math.inf
        self._lock = threading.Lock()
        self._closed = False
        self._sticky: grpc.Channel | None = None
        # Each lane's channel, and when to replace it.
        self._lanes: dict[int, tuple[grpc.Channel, float]] = {}
        # Also holds replaced channels, which close by themselves once their last call has ended.
        self._opened: weakref.WeakSet[grpc.Channel] = weakref.WeakSet()

    def close(self) -> None:
        with self._lock:
            self._closed = True
            self.http.close_idle()
            for channel in list(self._opened):
                channel.close()
            self._sticky = None
            self._lanes.clear()

    def note_failure(self) -> None:
        """After a transient failure, other endpoints are preferred for a while."""
        self._failed_at = time.monotonic()

    def failed_recently(self) -> bool:
        return time.monotonic() < self._failed_at + _AVOID_AFTER_FAILURE_SECONDS

    def sticky_channel(self) -> grpc.Channel:
        """A channel whose calls all reach the same server while that server lives."""
        with self._lock:
            self._sticky = self._sticky or self._open("pick_first")
            return self._sticky

    def lane_channel(self, lane: int, job: Job) -> grpc.Channel:
        """The channel of `lane`, which spreads its calls over the servers.

        gRPC resolves a name again only when a connection fails, so it would never find a server
        that was added later. A channel to a name is therefore replaced every `resolve_every`.
        """
        now = time.monotonic()
        with self._lock:
            old, replace_at = self._lanes.get(lane, (None, now))
            if old is not None and now < replace_at:
                return old
            new = self._open("round_robin")
            lifetime = self._settings.resolve_every if _has_host_name(self.address) else math.inf
            self._lanes[lane] = (old or new, now + lifetime)
        if old is None:
            return new
        # The old channel stays unless the new one connects, so that an outage of DNS does not cut
        # off servers that still answer.
        if not _connects(new, job.at_most(_REPLACEMENT_TIMEOUT_SECONDS)):
            new.close()
            return old
        with self._lock:
            self._lanes[lane] = (new, now + lifetime)
        return new

    def _open(self, balancing_policy: str) -> grpc.Channel:
        if self._closed:
            raise ValueError("the client is closed")
        options = [*_CHANNEL_OPTIONS.items(), ("grpc.lb_policy_name", balancing_policy)]
        if self._settings.tls_server_name:
            options.append(("grpc.ssl_target_name_override", self._settings.tls_server_name))
        if self._settings.tls is None:
            channel = grpc.insecure_channel(self.address, options)
        else:
            channel = grpc.secure_channel(self.address, self._settings.tls.credentials, options)
        self._opened.add(channel)
        return channel
