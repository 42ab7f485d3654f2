"""Gives tensors memory and has it filled, by one route or the other."""

from bisect import bisect_right
from collections.abc import Iterable, Iterator, Sequence
from itertools import accumulate
from typing import Any

import numpy as np

from loadstone._cluster import Cluster
from loadstone._errors import LoadstoneError
from loadstone._job import Job
from loadstone._layout import Layout
from loadstone._manifest import Manifest
from loadstone._plan import LARGEST_RUN, Range
from loadstone._read import Reader
from loadstone._shared import map_shared
from loadstone._tensors import Bytes, Framework, Makers, Route, T, Tensors

_ALIGNMENT = 64
# Neighbouring tensors share one allocation of about this size. That is large enough for huge pages,
# which avoid most page faults, and small enough that keeping one tensor keeps little other memory.
_BLOCK_BYTES = 64 << 20

_ByIndex = list[T] | dict[int, T]


class Loader:
    """Loads a choice of one manifest's tensors, all if `names` is None.

    A tensor is known by its index in that choice. With an object for each, a load of many small
    tensors would spend most of its time on making and collecting those.
    """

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
            chosen = self._reader.layout
        else:
            unique = [names] if isinstance(names, str) else dict.fromkeys(names)
            chosen = Layout(map(manifest._find, unique))
        self._names, self._sizes = chosen.names, chosen.sizes
        self._padded_sizes = [size + -size % _ALIGNMENT for size in chosen.sizes]
        # These are the same for tied tensors.
        self._originals = [
            info.alias_of or name for info, name in zip(chosen.infos, chosen.names, strict=True)
        ]
        self._has_ties = len(set(self._originals)) < len(self._originals)
        self._can_join = self._whole and len(chosen.start_of) == len(chosen.names)
        self._makers = list(map(Makers(framework).find, chosen.infos))

    def load(self, route: Route | None) -> Tensors[Any]:
        if route not in (None, "stream", "shared"):
            raise ValueError(f"route is {route!r}; it must be 'stream', 'shared' or None")
        if route == "shared" and not self._whole:
            raise ValueError("shared memory holds a whole view; use View.select in place of names")
        tensors: Tensors[Any] = Tensors()
        tensors.fingerprint = self._manifest.fingerprint
        everything = range(len(self._names))
        self._job.total = self._bytes_of(everything)
        if self._whole and route != "stream":
            try:
                memory, offsets = map_shared(self._cluster, self._manifest, self._job)
            except LoadstoneError as error:
                if route == "shared":
                    raise
                tensors.fallback_reason = error.message
            else:
                tensors.update(self._make_all(everything, [memory] * len(offsets), offsets))
                tensors.route = tensors.transport = "shared"
                self._job.report(self._job.total)
                return tensors
        tensors.update(self._stream(everything))
        tensors.transport = self._reader.transport
        tensors.transport_reason = self._reader.http_problem
        return tensors

    def iterate(self, buffer_bytes: int) -> Iterator[tuple[str, Any]]:
        batches = list(self._batches(range(len(self._names)), buffer_bytes))
        self._job.total = sum(map(self._bytes_of, batches))
        for batch in batches:
            yield from self._stream(batch).items()

    def _batches(self, tensors: Sequence[int], most_bytes: int) -> Iterator[Sequence[int]]:
        """Slices of at most `most_bytes`, or of one tensor."""
        starts = list(accumulate(map(self._padded_sizes.__getitem__, tensors), initial=0))
        first = 0
        while first < len(tensors):
            end = max(bisect_right(starts, starts[first] + most_bytes) - 1, first + 1)
            yield tensors[first:end]
            first = end

    def _distinct(self, tensors: Sequence[int]) -> Sequence[int]:
        """The first of each set of tied tensors."""
        if not self._has_ties:
            return tensors
        return sorted({self._originals[index]: index for index in reversed(tensors)}.values())

    def _bytes_of(self, tensors: Sequence[int]) -> int:
        return sum(map(self._sizes.__getitem__, self._distinct(tensors)))

    def _stream(self, tensors: Sequence[int]) -> dict[str, Any]:
        ranges: list[Range] = []
        memories: dict[int, Bytes] = {}
        positions: dict[int, int] = {}
        for block in self._batches(self._distinct(tensors), _BLOCK_BYTES):
            sizes = [self._padded_sizes[index] for index in block]
            memory = np.empty(sum(sizes) + _ALIGNMENT, np.uint8)
            starts = list(accumulate(sizes[:-1], initial=-memory.ctypes.data % _ALIGNMENT))
            memories.update(dict.fromkeys(block, memory))
            positions.update(zip(block, starts, strict=True))
            ranges += self._ranges(block, memory.data, starts)
        self._reader.read(ranges)
        return self._make_all(tensors, memories, positions)

    def _ranges(self, tensors: Sequence[int], memory: memoryview, starts: list[int]) -> list[Range]:
        """Joins small tensors that follow each other both in the view's data and in memory."""
        ranges: list[Range] = []
        next_index = next_start = -1
        for index, start in zip(tensors, starts, strict=True):
            size = self._sizes[index]
            follows = self._can_join and index == next_index and start == next_start
            if follows and (last := ranges[-1]).size + size <= LARGEST_RUN:
                last.size += size
                last.tensors += 1
            else:
                ranges.append(Range(self._names[index], 0, size, memory, start))
            next_index, next_start = index + 1, start + size
        return ranges

    def _make_all(
        self, tensors: Sequence[int], memories: _ByIndex[Bytes], positions: _ByIndex[int]
    ) -> dict[str, Any]:
        """Needs the places of only the first of each set of tied tensors."""
        names, originals, makers = self._names, self._originals, self._makers
        made = {names[i]: makers[i](memories[i], positions[i]) for i in self._distinct(tensors)}
        if len(made) == len(tensors):
            return made
        firsts = {originals[i]: made[names[i]] for i in self._distinct(tensors)}
        # torch keeps tensors tied through saving and copying only if one is a view of the other.
        return {
            names[i]: made[names[i]] if names[i] in made else firsts[originals[i]][...]
            for i in tensors
        }
