"""Gives tensors memory and has it filled, by one route or the other."""

from collections.abc import Iterable, Iterator, Sequence
from typing import Any, NamedTuple

import numpy as np

from loadstone._cluster import Cluster
from loadstone._errors import LoadstoneError
from loadstone._job import Job
from loadstone._manifest import Manifest
from loadstone._plan import Range
from loadstone._read import Reader
from loadstone._shared import map_shared
from loadstone._tensors import Bytes, Framework, Maker, Makers, Route, Tensors

_ALIGNMENT = 64
# Neighbouring tensors share one allocation of about this size. That is large enough for huge pages,
# which avoid most page faults, and small enough that keeping one tensor keeps little other memory.
_BLOCK_BYTES = 64 << 20

# The memory and offset of each tensor, by its original's name.
Places = dict[str, tuple[Bytes, int]]


class _Wanted(NamedTuple):
    """What is needed of a TensorInfo, whose fields are slow to read again and again."""

    name: str
    # The same for tied tensors.
    original: str
    size: int
    make: Maker


def _batches(tensors: Iterable[_Wanted], most_bytes: int) -> Iterator[list[_Wanted]]:
    """Runs of at most `most_bytes`, or of one tensor."""
    batch: list[_Wanted] = []
    total = 0
    for tensor in tensors:
        size = _padded(tensor.size)
        if batch and total + size > most_bytes:
            yield batch
            batch, total = [], 0
        batch.append(tensor)
        total += size
    if batch:
        yield batch


def _padded(size: int) -> int:
    return size + -size % _ALIGNMENT


def _distinct(tensors: Iterable[_Wanted]) -> Iterable[_Wanted]:
    """One of each set of tied tensors."""
    return {tensor.original: tensor for tensor in tensors}.values()


def _make_all(tensors: Iterable[_Wanted], places: Places) -> dict[str, Any]:
    made: dict[str, Any] = {}
    firsts: dict[str, str] = {}
    for name, original, _, make in tensors:
        first = firsts.setdefault(original, name)
        # torch keeps tensors tied through saving and copying only if one is a view of the other.
        made[name] = make(*places[original]) if first == name else made[first][...]
    return made


class Loader:
    """Loads a choice of one manifest's tensors, all if `names` is None."""

    def __init__(
        self,
        cluster: Cluster,
        manifest: Manifest,
        names: Iterable[str] | None,
        framework: Framework,
        job: Job,
    ) -> None:
        self._cluster = cluster
        self._manifest = manifest
        self._job = job
        self._whole = names is None
        self._reader = Reader(cluster, manifest, job)
        self._reader.check_readable(whole=self._whole)
        if names is None:
            infos = list(manifest.message.tensors)
        else:
            unique = [names] if isinstance(names, str) else dict.fromkeys(names)
            infos = [manifest._find(name) for name in unique]
        makers = Makers(framework)
        self._wanted = [
            _Wanted(name := info.name, info.alias_of or name, info.size_bytes, makers.find(info))
            for info in infos
        ]

    def load(self, route: Route | None) -> Tensors[Any]:
        if route not in (None, "stream", "shared"):
            raise ValueError(f"route is {route!r}; it must be 'stream', 'shared' or None")
        if route == "shared" and not self._whole:
            raise ValueError("shared memory holds a whole view; use View.select in place of names")
        tensors: Tensors[Any] = Tensors()
        tensors.fingerprint = self._manifest.fingerprint
        self._job.total = sum(each.size for each in _distinct(self._wanted))
        if self._whole and route != "stream":
            try:
                memory, offsets = map_shared(self._cluster, self._manifest, self._job)
            except LoadstoneError as error:
                if route == "shared":
                    raise
                tensors.fallback_reason = error.message
            else:
                placed = zip(self._wanted, offsets, strict=True)
                places = {each.original: (memory, offset) for each, offset in placed}
                tensors.update(_make_all(self._wanted, places))
                tensors.route = tensors.transport = "shared"
                self._job.report(self._job.total)
                return tensors
        tensors.update(self._stream(self._wanted))
        tensors.transport = self._reader.transport
        tensors.transport_reason = self._reader.http_problem
        return tensors

    def iterate(self, buffer_bytes: int) -> Iterator[tuple[str, Any]]:
        batches = list(_batches(self._wanted, buffer_bytes))
        self._job.total = sum(each.size for batch in batches for each in _distinct(batch))
        for batch in batches:
            yield from self._stream(batch).items()

    def _stream(self, tensors: Sequence[_Wanted]) -> dict[str, Any]:
        places: Places = {}
        ranges = []
        for block in _batches(_distinct(tensors), _BLOCK_BYTES):
            memory = np.empty(sum(_padded(each.size) for each in block) + _ALIGNMENT, np.uint8)
            data = memory.data
            position = -memory.ctypes.data % _ALIGNMENT
            for name, original, size, _ in block:
                places[original] = (memory, position)
                ranges.append(Range(name, 0, size, data, position))
                position += _padded(size)
        self._reader.read(ranges)
        return _make_all(tensors, places)
