"""The state of one call of the client: its deadline, its progress, and stopping it."""

import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager

from loadstone._errors import LoadstoneError

# True for a bar on standard error, or a function of the bytes done and the total.
Progress = bool | Callable[[int, int], object]


class Job:
    """Thread-safe. Leaving its `with` stops whatever still runs for it."""

    def __init__(self, timeout: float | None, progress: Progress = False, label: str = "") -> None:
        self._deadline = None if timeout is None else time.monotonic() + timeout
        self._stopped = threading.Event()
        self._lock = threading.RLock()
        self._cancellers: set[Callable[[], object]] = set()
        self._done = 0
        self.total = 0
        self._callback = progress if callable(progress) else None
        self._bar = None
        if progress is True:
            from tqdm.auto import tqdm

            self._bar = tqdm(desc=label, unit="B", unit_scale=True, unit_divisor=1024)

    def __enter__(self) -> "Job":
        return self

    def __exit__(self, *_: object) -> None:
        self.stop()
        if self._bar is not None:
            self._bar.close()

    def quiet(self) -> "Job":
        """A job with the same deadline, whose progress is not shown."""
        return Job(self.remaining())

    def remaining(self) -> float | None:
        """Seconds until the deadline, if there is one."""
        return None if self._deadline is None else max(self._deadline - time.monotonic(), 0)

    def check(self) -> None:
        if self._stopped.is_set():
            raise LoadstoneError("the call was cancelled", "CANCELLED", "CALL_CANCELLED")
        if self.remaining() == 0:
            raise deadline_passed()

    def at_most(self, seconds: float) -> float:
        """`seconds`, or the time until the deadline if that is less."""
        remaining = self.remaining()
        return seconds if remaining is None else min(seconds, remaining)

    def sleep(self, seconds: float) -> None:
        self._stopped.wait(self.at_most(seconds))

    def stop(self) -> None:
        with self._lock:
            self._stopped.set()
            for cancel in self._cancellers:
                cancel()

    @contextmanager
    def interrupting(self, cancel: Callable[[], object]) -> Iterator[None]:
        """Within it, stop() calls `cancel`."""
        with self._lock:
            self._cancellers.add(cancel)
        try:
            self.check()
            yield
        finally:
            with self._lock:
                self._cancellers.remove(cancel)

    @contextmanager
    def running(self, cancel: Callable[[], object]) -> Iterator[None]:
        """Calls `cancel` at stop(), and in any case on leaving."""
        try:
            with self.interrupting(cancel):
                yield
        finally:
            cancel()

    def advance(self, count: int) -> None:
        with self._lock:
            self.report(self._done + count)

    def report(self, done: int) -> None:
        with self._lock:
            self._done = done
            if self._callback is not None:
                self._callback(done, self.total)
            if self._bar is not None:
                self._bar.total = self.total
                self._bar.update(done - self._bar.n)


def deadline_passed() -> LoadstoneError:
    message = "the deadline passed; allow the call more time"
    return LoadstoneError(message, "DEADLINE_EXCEEDED", "DEADLINE_PASSED")
