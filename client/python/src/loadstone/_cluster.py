"""The policy for choosing a replica and for retrying. client/cpp/cluster.cc has the same one."""

import enum
import itertools
import math
import random
import time
from collections.abc import Callable, Sequence
from typing import TypeVar

import grpc

from loadstone._call import Attempt
from loadstone._endpoint import Endpoint, Settings
from loadstone._errors import LoadstoneError, from_grpc
from loadstone._job import Job, deadline_passed

T = TypeVar("T")

# With fewer, even two cores stand idle while each side waits for the other.
_FEWEST_LANES = 4
_MAX_CONNECTIONS = 256
# A round is one attempt at each address. A client that no server has ever answered gives up after
# this many, since its address is probably wrong.
_ROUNDS_WITHOUT_ANSWER = 3
_FIRST_PAUSE, _LONGEST_PAUSE = 0.02, 1.0
# After these, another replica with other files may succeed.
_LACKS_MODEL = ("MODEL_CHANGED", "MODEL_NOT_FOUND")


class Lookup(enum.Enum):
    """What it means when a replica lacks the model, or has another version of it."""

    # The work names a model that may exist nowhere. Such a replica is skipped, and its refusal is
    # the result once the others have refused too or proved unreachable. So a mistyped name never
    # waits for a replica that is down.
    SEARCH = enum.auto()
    # The work names a version that some replica has served. Replicas without it are skipped, and
    # unreachable ones are waited for. A search becomes pinned once a replica has begun to answer.
    PINNED = enum.auto()
    # The work names no model, so such a failure is final.
    NONE = enum.auto()


def _is_transient(failure: LoadstoneError) -> bool:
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
        self.endpoints = [Endpoint(address.strip(), settings) for address in addresses]
        # So that many clients do not all start at the first address.
        random.SystemRandom().shuffle(self.endpoints)
        self.lanes = settings.connections or min(
            max(_FEWEST_LANES, len(addresses)), _MAX_CONNECTIONS
        )
        if not 0 < self.lanes <= _MAX_CONNECTIONS:
            raise ValueError(f"connections must be from 1 to {_MAX_CONNECTIONS}")
        # Whether any server has ever answered.
        self._answered = False

    def close(self) -> None:
        for endpoint in self.endpoints:
            endpoint.close()

    def retry(
        self,
        job: Job,
        work: Callable[[Attempt], T],
        *,
        lane: int = 0,
        sticky: bool = False,
        lookup: Lookup = Lookup.SEARCH,
        only: Endpoint | None = None,
    ) -> T:
        """Runs `work` until it succeeds, fails permanently, or makes no progress for `retry_for`.

        It tries each endpoint, or just `only`, pauses, and tries them again. A lane is one of the
        parallel streams of a read: each has connections of its own and starts at another endpoint.
        With `sticky`, the calls of one attempt reach one server even if the endpoint has many.
        """
        candidates = [only] if only else self._candidates(lane)
        model_exists = lookup is Lookup.PINNED
        # From the last replica that lacked the model.
        refusal = None
        give_up_at, pause = math.inf, _FIRST_PAUSE
        for rounds in itertools.count(1):
            # From a replica that is up but cannot serve now. It may have the model.
            busy = None
            for endpoint in list(candidates):
                attempt = self._attempt(endpoint, job, lane, sticky)
                try:
                    return self._run(work, attempt)
                except LoadstoneError as error:
                    failure = error
                if lookup is not Lookup.NONE and failure.reason in _LACKS_MODEL:
                    refusal = failure
                    candidates.remove(endpoint)
                elif _is_transient(failure):
                    endpoint.note_failure()
                    model_exists |= attempt.answered
                    busy = failure if failure.reason else busy
                else:
                    raise failure
                if attempt.progressed or give_up_at == math.inf:
                    give_up_at, pause = time.monotonic() + self.settings.retry_for, _FIRST_PAUSE

            likely_mistyped = refusal and not model_exists and not busy
            likely_misaddressed = rounds >= _ROUNDS_WITHOUT_ANSWER and not (
                self._answered or self.settings.wait_for_server
            )
            out_of_time = time.monotonic() >= give_up_at
            if not candidates or likely_mistyped or likely_misaddressed or out_of_time:
                break
            job.sleep(pause * random.SystemRandom().uniform(0.5, 1))
            pause = min(2 * pause, _LONGEST_PAUSE)
        raise busy or refusal or self._no_answer(endpoint, failure)

    def try_each(self, job: Job, work: Callable[[Attempt], T]) -> T:
        """Tries `work` once at each endpoint that has not failed recently, until it succeeds."""
        first, *others = self._candidates(0)
        for endpoint in [first, *(other for other in others if not other.failed_recently())]:
            try:
                return self._run(work, self._attempt(endpoint, job))
            except LoadstoneError as error:
                failure = error
        raise failure

    def _run(self, work: Callable[[Attempt], T], attempt: Attempt) -> T:
        try:
            return work(attempt)
        except grpc.RpcError as error:
            failure = from_grpc(error)
            self._answered |= bool(failure.reason)
        finally:
            self._answered |= attempt.answered
        attempt.job.check()
        raise deadline_passed() if failure.code == "DEADLINE_EXCEEDED" else failure

    def _candidates(self, lane: int) -> list[Endpoint]:
        """Every endpoint, in the order in which to try them."""
        healthy: list[Endpoint] = []
        failed: list[Endpoint] = []
        for endpoint in self.endpoints:
            (failed if endpoint.failed_recently() else healthy).append(endpoint)
        start = lane % (len(healthy) or 1)
        return healthy[start:] + healthy[:start] + failed

    def _attempt(
        self, endpoint: Endpoint, job: Job, lane: int = 0, sticky: bool = False
    ) -> Attempt:
        job.check()
        channel = endpoint.sticky_channel() if sticky else endpoint.lane_channel(lane, job)
        return Attempt(endpoint, channel, self.settings.token.metadata(), job)

    def _no_answer(self, endpoint: Endpoint, failure: LoadstoneError) -> LoadstoneError:
        others = " or the other addresses" if len(self.endpoints) > 1 else ""
        tls = "that it uses TLS and the certificates suit"
        return LoadstoneError(
            f"no answer from {endpoint.address!r}{others} ({failure.message}); check that a "
            f"server runs there and {tls if self.settings.tls else 'whether it needs TLS'}",
            "UNAVAILABLE",
        )
