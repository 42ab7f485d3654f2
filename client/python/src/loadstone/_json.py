"""Reads a message from JSON as people write it."""

import json
import os
import re
from collections.abc import Mapping
from typing import Any

from google.protobuf import json_format
from google.protobuf.message import Message

from loadstone._credentials import PathLike, read_text
from loadstone._parameters import expand

_TOKEN = re.compile(r'"(?:[^"\\]|\\.?)*(?:"|\Z)|//[^\r\n]*|/\*.*?(?:\*/|\Z)|\S', re.DOTALL)


def _strict(text: str) -> str:
    """`text` with blanks in place of its comments and trailing commas."""
    characters = list(text)
    previous, previous_at = "", 0
    for match in _TOKEN.finditer(text):
        token = match[0]
        if token.startswith("//") or (token.startswith("/*") and token[2:].endswith("*/")):
            characters[match.start() : match.end()] = re.sub(r"[^\n]", " ", token)
            continue
        # JSON has \b, but in a pattern it is a word boundary written wrongly.
        for escape in re.findall(r"\\.", token):
            if escape[1] not in '"\\/fnrtu':
                line = text.count("\n", 0, match.start()) + 1
                raise ValueError(f"line {line}: in JSON a pattern's {escape} is written \\{escape}")
        if token in "]}" and previous == ",":
            characters[previous_at] = " "
        previous, previous_at = token, match.start()
    return "".join(characters)


def _refuse_repeats(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    seen = set()
    for key, _ in pairs:
        # top_level_key and topLevelKey are one field.
        spelling = re.sub(r"_([a-z])", lambda match: match[1].upper(), key)
        if spelling in seen:
            raise ValueError(f"{key!r} is given twice")
        seen.add(spelling)
    return dict(pairs)


def read_message(path: PathLike, message: Message, parameters: Mapping[str, int | str]) -> None:
    """Comments, trailing commas and a BOM are allowed; an unknown or repeated field is not."""
    text = read_text(path)
    try:
        value = json.loads(_strict(text), object_pairs_hook=_refuse_repeats)
        if not isinstance(value, dict):
            raise ValueError("expected an object in { }")
        json_format.ParseDict(expand(value, parameters), message)
    except (ValueError, RecursionError, json_format.ParseError) as error:
        raise ValueError(f"{os.fspath(path)!r}: {error}") from None
