"""Fuzzes the Python client's parsers. It takes libFuzzer's arguments; scripts/fuzz-python runs it."""

import sys

import atheris

with atheris.instrument_imports(include=["loadstone"]):
    from answer_checks import check

atheris.Setup(sys.argv, check)
atheris.Fuzz()
