"""Streams tensors into memory, on several connections at once."""

from collections import deque
from collections.abc import Iterable, Sequence
from concurrent.futures import ThreadPoolExecutor, as_completed
from functools import cached_property, partial

from loadstone._call import Attempt
from loadstone._cluster import Cluster, Lookup
from loadstone._errors import bad_answer
from loadstone._http_route import NoHttpError
from loadstone._job import Job
from loadstone._layout import Layout
from loadstone._manifest import Manifest
from loadstone._plan import Range, plan_pieces
from loadstone._receive import Receiver
from loadstone._tensors import Transport
from loadstone.v1.model_service_pb2 import ReadTensorsRequest
from loadstone.v1.tensor_bytes_pb2 import TensorBytesRequest

# For a read of fewer bytes and fewer tensors, opening a connection takes longer than HTTP saves.
_FEWEST_HTTP_BYTES, _FEWEST_HTTP_TENSORS = 1 << 20, 256
# Keeps a ReadTensors request within gRPC's default message limit.
_MAX_REQUEST_BYTES = 1 << 20
_RANGE_REQUEST_BYTES = 32


class Reader:
    """Reads one version of one view.

    Attributes:
        http_problem: Why some bytes came over gRPC, if HTTP was tried.
    """

    def __init__(self, cluster: Cluster, manifest: Manifest, job: Job) -> None:
        self._cluster = cluster
        self._manifest = manifest
        self._job = job
        self._checksum = cluster.settings.checksum
        self._transports: set[Transport] = set()
        self.http_problem: str | None = None

    @cached_property
    def layout(self) -> Layout:
        return Layout(self._manifest.message.tensors)

    @property
    def transport(self) -> Transport:
        return "mixed" if len(self._transports) > 1 else next(iter(self._transports), "grpc")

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
        by_http = sum(each.tensors for each in ranges) >= _FEWEST_HTTP_TENSORS
        by_http = by_http or sum(each.size for each in ranges) >= _FEWEST_HTTP_BYTES
        pieces = plan_pieces(ranges, self._cluster.lanes)
        firsts = [pieces.popleft() for _ in range(min(self._cluster.lanes, len(pieces)))]

        def run_lane(lane: int, piece: deque[Range]) -> None:
            while True:
                fetch = partial(self._fetch, piece, by_http)
                self._cluster.retry(self._job, fetch, lane=lane, lookup=Lookup.PINNED)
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

    def _fetch(self, pending: deque[Range], by_http: bool, attempt: Attempt) -> None:
        """Leaves in `pending` what has not arrived."""
        if by_http and pending:
            try:
                attempt.endpoint.http.fetch(self._bytes_request(pending), pending, attempt)
            except NoHttpError as error:
                self.http_problem = str(error)
            if attempt.progressed:
                self._transports.add("http")
        while pending:
            batch = self._take_batch(pending)
            try:
                self._stream(batch, attempt)
            finally:
                pending.extendleft(reversed(batch))

    def _take_batch(self, pending: deque[Range]) -> deque[Range]:
        """Takes as many ranges as one ReadTensors request can name, each within one tensor."""
        batch: deque[Range] = deque()
        request_bytes = 0
        while pending and request_bytes < _MAX_REQUEST_BYTES:
            first = pending.popleft()
            if first.tensors > 1:
                pending.extendleft(reversed(list(self.layout.split(first))))
            else:
                batch.append(first)
                request_bytes += len(first.name.encode()) + _RANGE_REQUEST_BYTES
        return batch

    def _stream(self, pending: deque[Range], attempt: Attempt) -> None:
        receiver = Receiver(pending, self._manifest.fingerprint, self._checksum, attempt)
        with attempt.stream("ReadTensors", self._request(pending)) as messages:
            self._transports.add("grpc")
            receiver.receive_messages(messages)
        if pending:
            first = pending[0]
            raise bad_answer(f"it ends before byte {first.offset} of tensor {first.name!r}")

    def _bytes_request(self, ranges: Iterable[Range]) -> TensorBytesRequest:
        joined: list[list[int]] = []
        starts, end = self.layout.start_of, -1
        for each in ranges:
            start = starts[each.name] + each.offset
            if start == end:
                joined[-1][1] += each.size
            else:
                joined.append([start, each.size])
            end = start + each.size
        return TensorBytesRequest(
            model=self._manifest.resolved_model,
            view=self._manifest.view,
            fingerprint=self._manifest.fingerprint,
            checksums=self._checksum is not None,
            names_sha256=self.layout.names_sha256,
            ranges=[TensorBytesRequest.Range(offset=at, length=size) for at, size in joined],
        )
