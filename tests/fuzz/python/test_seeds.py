"""Replays the Python fuzzer's seeds, which include the inputs that have found faults."""

from pathlib import Path

import pytest
from answer_checks import CHECKS, check

SEEDS = Path(__file__).parent / "seeds"


@pytest.mark.parametrize("name", sorted(path.name for path in SEEDS.iterdir()))
def test_seed(name):
    data = (SEEDS / name).read_bytes()
    if name.startswith("valid_"):
        # These must not even be refused, or the fuzzer would start from nothing.
        CHECKS[data[0]](data[1:])
    else:
        check(data)
