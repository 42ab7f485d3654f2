"""Streams tensors into memory, on several connections at once."""

from collections import deque
from collections.abc import Iterable, Sequence
from concurrent.futures import ThreadPoolExecutor, as_completed
from functools import partial

from loadstone import _direct
from loadstone._call import SERVICE, Attempt
from loadstone._cluster import Cluster, Lookup
from loadstone._errors import bad_answer
from loadstone._job import Job
from loadstone._manifest import Manifest
from loadstone._plan import Range, plan_pieces
from loadstone._receive import Receiver
from loadstone.v1.model_service_pb2 import ReadTensorsRequest

# For a smaller read, opening a socket takes longer than avoiding grpcio saves.
_FEWEST_DIRECT_BYTES = 2 << 20


class Reader:
    """Reads one version of one view."""

    def __init__(self, cluster: Cluster, manifest: Manifest, job: Job) -> None:
        self._cluster = cluster
        self._manifest = manifest
        self._job = job
        self._checksum = cluster.settings.checksum
        self._direct_addresses = {
            endpoint.address
            for endpoint in cluster.endpoints
            if cluster.settings.tls is None and _direct.can_reach(endpoint.address)
        }

    def check_readable(self, *, whole: bool) -> None:
        """Raises if the model does not fit the view or, with `whole`, a tensor is unsupported."""
        report = self._manifest.fit_report
        fits = report is None or report.fits
        refused = not fits or bool(whole and self._manifest.unsupported)
        # Only the server knows whether an empty manifest leaves tensor data out.
        if not refused and (self._manifest.message.tensors or self._manifest.unsupported):
            return

        def get_servers_error(attempt: Attempt) -> None:
            with attempt.stream("ReadTensors", self._request()) as messages:
                next(messages, None)
            if refused:
                raise bad_answer("it serves an unreadable view")

        self._cluster.retry(self._job, get_servers_error, lookup=Lookup.PINNED)

    def read(self, ranges: Sequence[Range]) -> None:
        pieces = plan_pieces(ranges, self._cluster.lanes)
        firsts = [pieces.popleft() for _ in range(min(self._cluster.lanes, len(pieces)))]

        def run_lane(lane: int, piece: deque[Range]) -> None:
            while True:
                self._cluster.retry(
                    self._job, partial(self._fetch, piece), lane=lane, lookup=Lookup.PINNED
                )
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

    def _request(self, ranges: Iterable[Range] = ()) -> ReadTensorsRequest:
        request = ReadTensorsRequest(
            model=self._manifest.resolved_model,
            view=self._manifest.view,
            fingerprint=self._manifest.fingerprint,
            checksums=self._checksum is not None,
            max_message_bytes=self._cluster.settings.max_message_bytes,
        )
        add = request.tensors.add
        for each in ranges:
            add(name=each.name, offset=each.offset, length=each.size)
        return request

    def _fetch(self, pending: deque[Range], attempt: Attempt) -> None:
        """Leaves in `pending` what has not arrived."""
        if not pending:
            return  # The connection was lost after the last byte.
        receiver = Receiver(pending, self._manifest.fingerprint, self._checksum, attempt)
        if attempt.endpoint.address in self._direct_addresses and not receiver.copies:
            self._fetch_directly(pending, receiver, attempt)
        with attempt.stream("ReadTensors", self._request(pending)) as messages:
            receiver.receive_messages(messages)
        if pending:
            first = pending[0]
            raise bad_answer(f"it ends before byte {first.offset} of tensor {first.name!r}")

    def _fetch_directly(self, pending: deque[Range], receiver: Receiver, attempt: Attempt) -> None:
        """Fetches what it can except the last byte, so that grpcio gets the call's final status."""
        size = sum(each.size for each in pending) - 1
        if size < _FEWEST_DIRECT_BYTES:
            return
        request = self._request(pending)
        request.tensors[-1].length -= 1
        if request.ByteSize() > _direct.MAX_REQUEST_BYTES:
            return
        try:
            with _direct.stream(
                attempt.endpoint.address,
                SERVICE + "ReadTensors",
                attempt.metadata,
                request.SerializeToString(),
                self._job,
            ) as body:
                receiver.receive_body(body, size)
        except OSError:
            if not attempt.progressed:
                self._direct_addresses.discard(attempt.endpoint.address)
