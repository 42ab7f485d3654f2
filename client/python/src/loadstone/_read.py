"""Streams tensors into memory, on several connections at once."""

from collections import deque
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor, as_completed
from functools import partial

import numpy as np

from loadstone import _wire
from loadstone._call import Attempt
from loadstone._cluster import Cluster
from loadstone._errors import bad_answer
from loadstone._job import Job
from loadstone._manifest import Manifest
from loadstone._plan import Range, plan_pieces
from loadstone.v1.model_service_pb2 import ReadTensorsRequest

# Field numbers of ReadTensorsResponse and of TensorChunk.
_CHUNKS, _FINGERPRINT = 1, 2
_NAME, _OFFSET, _CRC32C, _DATA = 1, 2, 4, 15


class Reader:
    """Reads one version of one view."""

    def __init__(self, cluster: Cluster, manifest: Manifest, job: Job) -> None:
        self._cluster = cluster
        self._manifest = manifest
        self._job = job
        self._checksum = cluster.settings.checksum

    def check_readable(self, *, whole: bool) -> None:
        """Raises if the view cannot be read at all or, with `whole`, in full."""
        report = self._manifest.fit_report
        if (report is None or report.fits) and not (whole and self._manifest.unsupported):
            return

        def have_server_word_refusal(attempt: Attempt) -> None:
            with attempt.stream("ReadTensors", self._request()) as messages:
                next(messages, None)
            raise bad_answer("it serves an unreadable view")

        self._cluster.retry(self._job, have_server_word_refusal, pinned=True)

    def read(self, ranges: Sequence[Range]) -> None:
        pieces = plan_pieces(ranges, self._cluster.lanes)
        firsts = [pieces.popleft() for _ in range(min(self._cluster.lanes, len(pieces)))]

        def run_lane(lane: int, piece: deque[Range]) -> None:
            while True:
                self._cluster.retry(self._job, partial(self._fetch, piece), lane=lane, pinned=True)
                try:
                    piece = pieces.popleft()
                except IndexError:
                    return

        with ThreadPoolExecutor(len(firsts) or 1, "loadstone") as pool:
            try:
                for lane in as_completed(
                    pool.submit(run_lane, *each) for each in enumerate(firsts)
                ):
                    lane.result()
            except BaseException:
                self._job.stop()
                raise

    def _request(self) -> ReadTensorsRequest:
        return ReadTensorsRequest(
            model=self._manifest.resolved_model,
            view=self._manifest.view,
            fingerprint=self._manifest.fingerprint,
            checksums=self._checksum is not None,
            max_message_bytes=self._cluster.settings.max_message_bytes,
        )

    def _fetch(self, pending: deque[Range], attempt: Attempt) -> None:
        """Leaves in `pending` what has not arrived."""
        if not pending:
            return  # The connection was lost after the last byte.
        request = self._request()
        for each in pending:
            request.tensors.add(name=each.name, offset=each.offset, length=each.size)
        with attempt.stream("ReadTensors", request) as messages:
            for index, message in enumerate(messages):
                try:
                    count = self._store_message(memoryview(message), pending, first=index == 0)
                except ValueError as error:
                    raise bad_answer(str(error)) from None
                attempt.progressed |= count > 0
                self._job.advance(count)
        if pending:
            name = pending[0].name.decode()
            raise bad_answer(f"it ends before byte {pending[0].offset} of tensor {name!r}")

    def _store_message(self, message: memoryview, pending: deque[Range], *, first: bool) -> int:
        """Returns the count of bytes stored."""
        fields = list(_wire.fields(message))
        if first and (_FINGERPRINT, memoryview(self._manifest.fingerprint.encode())) not in fields:
            raise ValueError("it is of another version of the model")
        return sum(
            self._store_chunk(value, pending)
            for number, value in fields
            if number == _CHUNKS and isinstance(value, memoryview)
        )

    def _store_chunk(self, serialized: memoryview, pending: deque[Range]) -> int:
        chunk = dict(_wire.fields(serialized))
        data = chunk.get(_DATA)
        if not isinstance(data, memoryview) or not data:
            return 0
        if not pending:
            raise ValueError("it has more bytes than were asked for")
        wanted, size = pending[0], len(data)
        place = (chunk.get(_NAME, b""), chunk.get(_OFFSET, 0))
        if place != (wanted.name, wanted.offset) or size > wanted.size:
            raise ValueError(f"a chunk of tensor {wanted.name.decode()!r} is out of place")
        if self._checksum is not None and chunk.get(_CRC32C) != self._checksum(bytes(data)):
            raise ValueError(f"tensor {wanted.name.decode()!r} fails its checksum")
        # NumPy copies without holding the interpreter's lock.
        wanted.memory[wanted.position : wanted.position + size] = np.frombuffer(data, np.uint8)
        wanted.advance(size)
        if not wanted.size:
            pending.popleft()
        return size
