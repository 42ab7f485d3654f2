"""Divides a read between connections."""

from collections import deque
from collections.abc import Sequence
from dataclasses import dataclass

_MEBIBYTE = 1 << 20
# The server transposes a tensor slowly if it is asked for in smaller parts.
_SMALLEST_PIECE = 16 * _MEBIBYTE
_LARGEST_PIECE = 512 * _MEBIBYTE
# The fixed cost of a range, as the number of bytes that take as long to send.
_RANGE_COST = 2048
# Keeps a request within gRPC's default message limit.
_MAX_REQUEST_BYTES = _MEBIBYTE
_RANGE_REQUEST_BYTES = 32


@dataclass(slots=True)
class Range:
    """`size` bytes of a tensor from `offset` on, which go to `position` in `memory`."""

    name: str
    offset: int
    size: int
    memory: memoryview
    position: int

    def advance(self, count: int) -> None:
        self.offset += count
        self.position += count
        self.size -= count


def plan_pieces(ranges: Sequence[Range], lanes: int) -> deque[deque[Range]]:
    """What each ReadTensors call fetches, for `lanes` workers that each take the next when free.

    Pieces shrink towards the end, so that the workers finish together even if one replica is slow.
    """
    remaining = sum(each.size + _RANGE_COST for each in ranges)
    pieces: deque[deque[Range]] = deque()
    room = request_bytes = 0
    for rest in ranges:
        while rest.size:
            size = rest.size
            if room <= 0 or size > room + _SMALLEST_PIECE or request_bytes > _MAX_REQUEST_BYTES:
                pieces.append(deque())
                share = remaining // (2 * lanes) // _MEBIBYTE * _MEBIBYTE
                room, request_bytes = min(max(share, _SMALLEST_PIECE), _LARGEST_PIECE), 0
                if size >= room + _SMALLEST_PIECE:
                    size = room
            room -= size + _RANGE_COST
            remaining -= size + _RANGE_COST
            request_bytes += len(rest.name.encode()) + _RANGE_REQUEST_BYTES
            if size == rest.size:
                pieces[-1].append(rest)
                break
            pieces[-1].append(Range(rest.name, rest.offset, size, rest.memory, rest.position))
            rest.advance(size)
    return pieces
