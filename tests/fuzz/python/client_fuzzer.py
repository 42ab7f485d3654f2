"""Fuzzes the Python client's parsers, with libFuzzer's arguments; see scripts/fuzz-python."""

import sys

import atheris

with atheris.instrument_imports(include=["loadstone"]):
    from answer_checks import check

atheris.Setup(sys.argv, check)
atheris.Fuzz()
