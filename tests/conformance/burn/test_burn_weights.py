"""How crates for Burn 0.22 hold their weights. test_burn_results.py runs the same cases."""

import re

import burn_weight_cases
import pytest
from burn_build import BURN_0_22
from burn_crates import generate


@pytest.fixture
def source_of(server, root):
    def generated(case):
        assert generate(server, root, case, BURN_0_22), case.refusals
        return b"".join(text for path, text in case.files.items() if path.endswith(".rs")).decode()

    return generated


@pytest.mark.parametrize(("name", "width"), [("float", 4), ("float16", 2)])
def test_a_tied_table_is_stored_once(source_of, name, width):
    case = burn_weight_cases.tied(name)
    source = source_of(case)
    assert source.count("EmbeddingConfig::new(600, 8)") == 1
    assert not re.search(r"\.val\(\)\s*\.cast", source)
    assert 1 < len(case.files["model.bpk"]) / (600 * 8 * width) < 1.5


@pytest.mark.parametrize(
    "make",
    [
        burn_weight_cases.half_weights,
        burn_weight_cases.long_integer_sums,
        burn_weight_cases.dequantized,
    ],
)
def test_no_weight_is_converted_in_forward(source_of, make):
    source = re.sub(r"\s+", "", source_of(make()))
    # New axes cost nothing.
    source = re.sub(r"\.unsqueeze(_dims)?::<\d>\([^)]*\)", "", source)
    assert ".val()" in source
    assert set(re.findall(r"\.val\(\)\.(\w+)", source)) == set()
