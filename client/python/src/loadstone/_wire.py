"""Protobuf's wire format, for messages whose bytes are too many to copy."""

from collections.abc import Iterator

_VARINT, _FIXED64, _LENGTH_DELIMITED, _FIXED32 = 0, 1, 2, 5


def read_varint(data: memoryview, at: int) -> tuple[int, int]:
    value = 0
    for shift in range(0, 70, 7):
        byte = data[at]
        at += 1
        value |= (byte & 0x7F) << shift
        if byte < 0x80:
            return value, at
    raise ValueError("a number is too long")


def fields(data: memoryview) -> Iterator[tuple[int, int | memoryview]]:
    """Each field's number with its value: an integer, or a view of its bytes.

    Raises ValueError if `data` is not a message.
    """
    at, end = 0, len(data)
    value: int | memoryview
    try:
        while at < end:
            # Most tags and lengths have one byte, and a call would cost more than they do.
            tag, at = (data[at], at + 1) if data[at] < 0x80 else read_varint(data, at)
            kind = tag & 7
            if kind in (_LENGTH_DELIMITED, _VARINT):
                size, at = (data[at], at + 1) if data[at] < 0x80 else read_varint(data, at)
                value, at = (size, at) if kind == _VARINT else (data[at : at + size], at + size)
            elif kind in (_FIXED32, _FIXED64):
                size = 4 if kind == _FIXED32 else 8
                value, at = int.from_bytes(data[at : at + size], "little"), at + size
            else:
                raise ValueError("a field has an unknown type")
            if at > end:
                raise IndexError
            yield tag >> 3, value
    except IndexError:
        raise ValueError("a field is cut short") from None


def varint(value: int) -> bytes:
    data = bytearray()
    while value >= 0x80:
        data.append(value & 0x7F | 0x80)
        value >>= 7
    return bytes([*data, value])


def bytes_field_head(number: int, size: int) -> bytes:
    """What comes before `size` bytes to make them field `number`."""
    return varint(number << 3 | _LENGTH_DELIMITED) + varint(size)
