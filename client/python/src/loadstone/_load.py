"""Gives tensors memory and has it filled, by one route or the other."""

from collections.abc import Iterable, Iterator, Sequence
from typing import Any

import numpy as np

from loadstone._cluster import Cluster
from loadstone._errors import LoadstoneError
from loadstone._job import Job
from loadstone._manifest import Manifest
from loadstone._plan import Range
from loadstone._read import Reader
from loadstone._shared import map_shared
from loadstone._tensors import Bytes, Framework, Makers, Route, Tensors
from loadstone.v1.tensor_pb2 import TensorInfo

_ALIGNMENT = 64
# Neighbours share a block of about this size: huge pages then spare most page faults, and yet a
# tensor that is kept holds little else.
_BLOCK_BYTES = 64 << 20


def _padded(size: int) -> int:
    return size + -size % _ALIGNMENT


def _batches(infos: Iterable[TensorInfo], most_bytes: int) -> Iterator[list[TensorInfo]]:
    """Runs of at most `most_bytes`, or of one tensor."""
    batch: list[TensorInfo] = []
    total = 0
    for info in infos:
        size = _padded(info.size_bytes)
        if batch and total + size > most_bytes:
            yield batch
            batch, total = [], 0
        batch.append(info)
        total += size
    if batch:
        yield batch


def _distinct(infos: Iterable[TensorInfo]) -> Iterable[TensorInfo]:
    """One of each set of tied tensors."""
    return {info.alias_of or info.name: info for info in infos}.values()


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
            self._infos = list(manifest.message.tensors)
        else:
            unique = [names] if isinstance(names, str) else dict.fromkeys(names)
            self._infos = [manifest._find(name) for name in unique]
        makers = Makers(framework)
        self._makers = {info.name: makers.find(info) for info in self._infos}

    def load(self, route: Route | None) -> Tensors[Any]:
        if route not in (None, "stream", "shared"):
            raise ValueError(f"route is {route!r}; it must be 'stream', 'shared' or None")
        if route == "shared" and not self._whole:
            raise ValueError("shared memory holds a whole view; use View.select in place of names")
        tensors: Tensors[Any] = Tensors()
        tensors.fingerprint = self._manifest.fingerprint
        self._job.total = sum(info.size_bytes for info in _distinct(self._infos))
        if self._whole and route != "stream":
            try:
                memory, offsets = map_shared(self._cluster, self._manifest, self._job)
            except LoadstoneError as error:
                if route == "shared":
                    raise
                tensors.fallback_reason = error.message
            else:
                for (name, make), offset in zip(self._makers.items(), offsets, strict=True):
                    tensors[name] = make(memory, offset)
                tensors.route = "shared"
                self._job.report(self._job.total)
                return tensors
        tensors.update(self._stream(self._infos))
        return tensors

    def iterate(self, buffer_bytes: int) -> Iterator[tuple[str, Any]]:
        batches = list(_batches(self._infos, buffer_bytes))
        self._job.total = sum(info.size_bytes for batch in batches for info in _distinct(batch))
        for batch in batches:
            yield from self._stream(batch)

    def _stream(self, infos: Sequence[TensorInfo]) -> Iterator[tuple[str, Any]]:
        places: dict[str, tuple[Bytes, int]] = {}
        ranges = []
        for block in _batches(_distinct(infos), _BLOCK_BYTES):
            sizes = [info.size_bytes for info in block]
            memory = np.empty(sum(map(_padded, sizes)) + _ALIGNMENT, np.uint8)
            position = -memory.ctypes.data % _ALIGNMENT
            for info, size in zip(block, sizes, strict=True):
                name = info.name
                places[info.alias_of or name] = (memory, position)
                ranges.append(Range(name.encode(), 0, size, memory, position))
                position += _padded(size)
        self._reader.read(ranges)
        for info in infos:
            name = info.name
            yield name, self._makers[name](*places[info.alias_of or name])
