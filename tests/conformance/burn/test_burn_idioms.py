"""Which runs of nodes become one call. test_burn_results.py runs the same cases."""

import re

import burn_idiom_cases
from burn_build import BURN_0_22
from burn_crates import generate

IDIOMS = {"attend", "rotary", "round_to_bytes", "round_to_steps"}


def helpers_called(server, root, case):
    assert generate(server, root, case, BURN_0_22), case.refusals
    return set(re.findall(r"ops::(\w+)\(", case.files["src/lib.rs"].decode()))


def test_each_spelling_is_one_call(server, root):
    for case in burn_idiom_cases.spellings():
        helpers = helpers_called(server, root, case)
        assert helpers & IDIOMS, case.name
        assert not helpers & {"slice", "batched_matmul", "integer_matmul"}, case.name


def test_lookalikes_stay_written_out(server, root):
    for case in burn_idiom_cases.lookalikes():
        assert not helpers_called(server, root, case) & IDIOMS, case.name
