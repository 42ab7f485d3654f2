"""Turns GetConfig's flat entries into nested values."""

from collections.abc import Iterable
from decimal import Decimal
from typing import Any

from loadstone.v1.config_pb2 import ConfigEntry


def _value(entry: ConfigEntry) -> Any:
    match entry.WhichOneof("value"):
        case None | "none_value":
            return None
        case "big_int_value":
            # int() alone refuses more than 4,300 digits.
            return int(Decimal(entry.big_int_value))
        case "map_value":
            return {}
        case "list_value":
            return []
        case "opaque_value":
            return {"$opaque": entry.opaque_value}
        case field:
            return getattr(entry, field)


def nest(entries: Iterable[ConfigEntry]) -> Any:
    ancestors: list[Any] = []
    for entry in entries:
        del ancestors[entry.depth :]
        value = _value(entry)
        if ancestors and isinstance(parent := ancestors[-1], list):
            # A tensor becomes None, so that the items after it keep their indices.
            parent.extend([None] * (int(entry.key) - len(parent)))
            parent.append(value)
        elif ancestors:
            ancestors[-1][entry.key] = value
        ancestors.append(value)
    return ancestors[0] if ancestors else {}
