"""Where a manifest's tensors lie in the view's data, which is all their bytes end to end."""

import hashlib
from bisect import bisect_right
from collections.abc import Iterable, Iterator
from functools import cached_property
from itertools import accumulate

from loadstone._plan import Range
from loadstone.v1.tensor_pb2 import TensorInfo


class Layout:
    """Lists in the manifest's order. A message's fields are slow to read again and again."""

    def __init__(self, tensors: Iterable[TensorInfo]) -> None:
        self.infos = list(tensors)
        self.names = [info.name for info in self.infos]
        self.sizes = [info.size_bytes for info in self.infos]

    @cached_property
    def names_sha256(self) -> str:
        return hashlib.sha256("\0".join([*self.names, ""]).encode()).hexdigest()

    @cached_property
    def _starts(self) -> list[int]:
        return list(accumulate(self.sizes, initial=0))

    @cached_property
    def start_of(self) -> dict[str, int]:
        return dict(zip(self.names, self._starts, strict=False))

    def split(self, run: Range) -> Iterator[Range]:
        """The same bytes, as ranges that each lie within one tensor."""
        first = at = self.start_of[run.name] + run.offset
        while at < first + run.size:
            index = bisect_right(self._starts, at) - 1
            end = min(self._starts[index + 1], first + run.size)
            offset, position = at - self._starts[index], run.position + at - first
            yield Range(self.names[index], offset, end - at, run.memory, position)
            at = end
