"""Fills in a view file's parameters. client/cli/options/view_parameters.cc has the same rules."""

import operator
import re
from collections.abc import Mapping
from typing import Any

_NAME = "[A-Za-z_][A-Za-z0-9_]*"
_USE = re.compile(r"\{\{(" + _NAME + r")\}\}")


def expand(file: dict[str, Any], given: Mapping[str, int | str]) -> Any:
    """The parsed file without its "parameters", and with their values for each {{NAME}}."""
    defaults = file.get("parameters", {})
    if not isinstance(defaults, dict):
        raise ValueError("parameters: expected names and their defaults in { }")
    for name in given:
        if name not in defaults:
            known = ", ".join(map(repr, defaults)) or "none"
            raise ValueError(f"it declares no parameter {name!r}; it has {known}")
    if "parameters" not in file:
        return file
    texts = {name: _text(name, value, given.get(name, value)) for name, value in defaults.items()}
    return _substitute({key: value for key, value in file.items() if key != "parameters"}, texts)


def _text(name: str, default: object, value: Any) -> str:
    """Protobuf reads a number from a string too, so every value becomes text."""
    if not re.fullmatch(_NAME, name):
        raise ValueError(f"parameter {name!r}: write its name in letters, digits and '_'")
    if isinstance(default, str):
        if not isinstance(value, str | int):
            raise ValueError(f"parameter {name!r}: {value!r} is not text")
        return str(value)
    if type(default) is not int:
        raise ValueError(f"parameter {name!r}: its default must be a whole number or text")
    try:
        return str(int(value) if isinstance(value, str) else operator.index(value))
    except (TypeError, ValueError):
        raise ValueError(f"parameter {name!r}: {value!r} is not a whole number") from None


def _substitute(value: Any, texts: Mapping[str, str]) -> Any:
    if isinstance(value, dict):
        return {_substitute(key, texts): _substitute(item, texts) for key, item in value.items()}
    if isinstance(value, list):
        return [_substitute(item, texts) for item in value]
    if not isinstance(value, str):
        return value
    for name in _USE.findall(value):
        if name not in texts:
            raise ValueError(f'it uses the parameter {name!r}, which "parameters" does not declare')
    return _USE.sub(lambda use: texts[use[1]], value)
