"""Divides a read between connections."""

from collections import deque
from collections.abc import Sequence
from dataclasses import dataclass

_MEBIBYTE = 1 << 20
# The server transposes a tensor slowly if it is asked for in smaller parts.
_SMALLEST_PIECE = 16 * _MEBIBYTE
_LARGEST_PIECE = 512 * _MEBIBYTE
# The fixed cost of a tensor, as the number of bytes that take as long to send.
_TENSOR_COST = 2048
# Only a range that is no larger may span tensors, so that a piece never ends within one.
LARGEST_RUN = _MEBIBYTE


@dataclass(slots=True)
class Range:
    """`size` bytes of a tensor from `offset` on, which go to `position` in `memory`.

    It may run on through the next tensors of the manifest, and `tensors` then counts them all.
    That spares a load of many small tensors most of its work for each.
    """

    name: str
    offset: int
    size: int
    memory: memoryview
    position: int
    tensors: int = 1

    def advance(self, count: int) -> None:
        self.offset += count
        self.position += count
        self.size -= count


def plan_pieces(ranges: Sequence[Range], lanes: int) -> deque[deque[Range]]:
    """What each request fetches, for `lanes` workers that each take the next when free.

    Pieces shrink towards the end, so that the workers finish together even if one replica is slow.
    """
    remaining = sum(each.size + each.tensors * _TENSOR_COST for each in ranges)
    pieces: deque[deque[Range]] = deque()
    room = 0
    for rest in ranges:
        while rest.size:
            size = rest.size
            if room <= 0 or size > room + _SMALLEST_PIECE:
                pieces.append(deque())
                share = remaining // (2 * lanes) // _MEBIBYTE * _MEBIBYTE
                room = min(max(share, _SMALLEST_PIECE), _LARGEST_PIECE)
                if size >= room + _SMALLEST_PIECE:
                    size = room
            cost = size + rest.tensors * _TENSOR_COST
            room -= cost
            remaining -= cost
            if size == rest.size:
                pieces[-1].append(rest)
                break
            pieces[-1].append(Range(rest.name, rest.offset, size, rest.memory, rest.position))
            rest.advance(size)
    return pieces
