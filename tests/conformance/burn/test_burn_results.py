"""Compiles and runs a sample of generated crates; check_all_cases.py runs them all."""

from dataclasses import replace

import burn_idiom_cases
import burn_made_cases
import burn_operator_cases
import burn_random_cases
import burn_reported_cases
import burn_structure_cases
import burn_weight_cases
import numpy as np
import pytest
from burn_build import BURN_0_22, TARGETS
from burn_crates import PROFILE, cargo, check, generate, generate_all, write_crate
from burn_models import case_of, parse
from burn_node_cases import emitter_names, generate_suite, generate_variants, operators_of
from onnx import parser

# The first test also builds Burn.
pytestmark = [pytest.mark.cargo, pytest.mark.timeout(1800)]


@pytest.fixture(params=TARGETS)
def target(request):
    return TARGETS[request.param]


def test_a_sample_with_every_emitter_matches(server, root, tmp_path, target):
    cases, _ = generate_suite(server, root, target)
    generated = [case for case in cases if case.files]
    assert len(generated) >= 1400
    first_of_operator = {
        case.model.graph.node[0].op_type: case
        for case in reversed(generated)
        if len(case.model.graph.node) == 1
    }
    sample = list(
        {case.name: case for case in [*first_of_operator.values(), *generated[::8]]}.values()
    )
    sample += generate_variants(server, root, generated[3::16], target)
    for own in (burn_made_cases, burn_random_cases, burn_operator_cases, burn_weight_cases):
        sample += generate_all(server, root, own.cases(), target)

    covered = set().union(*(operators_of(case.model.graph) for case in sample))
    if any(b"LinearConfig" in case.files["src/lib.rs"] for case in sample):
        covered.add("Linear")
    assert len(emitter_names()) > 150
    assert emitter_names() <= covered
    assert check(tmp_path, sample) == {}


def test_what_once_gave_wrong_numbers_matches(server, root, tmp_path, target):
    cases = generate_all(server, root, burn_reported_cases.cases(), target)
    assert check(tmp_path, cases) == {}


def test_modules_loops_and_idioms_change_no_result(server, root, tmp_path):
    cases = burn_structure_cases.cases() + burn_idiom_cases.cases()
    assert check(tmp_path, generate_all(server, root, cases, BURN_0_22)) == {}


def test_a_user_supplies_what_is_unknown(server, root, tmp_path, target):
    """The template compiles as it is, and gives the right results once it is filled in."""
    body = """
        a = my.Scale<by=2.5, mode="a, b\\"{@#", axes=[1, -2]>(x)
        b = my.Scale<axes=[0], mode="", by=-1.0>(a)
        v0, spare, y1 = my.Count(b, , {{3}})
    """
    twin = "v0 = Mul(x, {{-2.5}})  y1 = Size(x)"
    # Enough nodes for parts, of which the last has a call too.
    chain = "".join(f" v{i + 1} = Neg(v{i})" for i in range(210))
    last = ' y2 = my.Scale<by=1.0, mode="", axes=[0]>(v210)'
    case = case_of(
        "supplied", parse("float[n,2] x", twin + chain + " y2 = Identity(v210)"), [{"n": 3}]
    )
    case.model = parse("float[n,2] x", body + chain + last)
    case.model.opset_import.add(domain="my", version=1)
    declared = parser.parse_graph(
        "g (float[n,2] a, float[n,2] b, float[n,2] v0, int64 y1, float[n,2] y2) => () {}"
    ).input
    case.model.graph.value_info.extend(declared[:3])
    for output, value in zip(case.model.graph.output, declared[3:], strict=True):
        output.CopyFrom(value)
    case.options = {"custom_operators": True}
    assert generate(server, root, case, target), case.refusals
    assert "src/part2.rs" in case.files

    def filled(name, *bodies):
        source = case.files["src/custom.template.rs"].decode()
        assert source.count("todo!()") == 2
        for text in bodies:
            source = source.replace("todo!()", text, 1)
        source = "#![allow(unused_variables)]\n" + source
        return replace(case, name=name, files=case.files | {"src/custom.rs": source.encode()})

    scales = """assert!(attr_by != 2.5 || (attr_mode == r##"a, b"{@#"## && attr_axes == [1, -2]));
    input0 * attr_by"""
    cases = [
        filled("supplied", scales, "(input0, input2 * 2)"),
        filled("unwritten"),
        filled("misshapen", scales, "(input0.transpose(), 6)"),
    ]
    faults = check(tmp_path, cases)
    assert "supplied" not in faults, faults["supplied"]
    assert "not yet implemented" in faults["unwritten"]
    assert "the model fixes axis 1" in faults["misshapen"]


def test_faults_are_noticed(server, root, tmp_path, target):
    good = case_of("good", parse("float[2,3] x", "y = MatMul(x, w)", "float[3,2] w"))
    assert generate(server, root, good, target)
    [([x], [y])] = good.runs
    source = good.files["src/lib.rs"]
    cases = [
        good,
        replace(good, name="wrong", runs=[([x], [y * np.float32(1.01)])]),
        replace(good, name="other_extent", runs=[([x[:1]], [y[:1]])]),
        replace(good, name="cut", files=good.files | {"model.bpk": good.files["model.bpk"][:-4]}),
        replace(good, name="warns", files=good.files | {"src/lib.rs": source + b"fn idle() {}"}),
        replace(
            good, name="broken", files=good.files | {"src/lib.rs": source + b"pub fn f() -> u8 {}"}
        ),
    ]
    faults = check(tmp_path, cases)
    assert "good" not in faults
    assert "is wrong" in faults["wrong"]
    name = "x" if target == BURN_0_22 else "input1"
    assert f"the model fixes axis 0 of {name}" in faults["other_extent"]
    assert "on an `Err` value" in faults["cut"]
    assert "never used" in faults["warns"]
    assert "mismatched types" in faults["broken"]


def test_lints_and_layout_are_noticed(server, root, tmp_path):
    case = case_of("good", parse("float[2] x", "y = Neg(x)"))
    assert generate(server, root, case, BURN_0_22)

    def with_more(name, path, text):
        return replace(case, name=name, files=case.files | {path: case.files[path] + text})

    linted = with_more("linted", "src/lib.rs", b"pub fn f() -> u8 { return 1; }")
    faults = check(tmp_path, [linted, with_more("untidy", "src/ops.rs", b"\n\n")])
    assert "needless_return" in faults["linted"]
    assert "rustfmt would change" in faults["untidy"]


def test_a_crate_builds_on_its_own(server, root, tmp_path, target):
    case = burn_made_cases.long_chain()
    case.options = {"crate_name": "my-net", "precision": "DATA_TYPE_BF16"}
    assert generate(server, root, case, target)
    write_crate(tmp_path, case.files | {"Cargo.toml": case.files["Cargo.toml"] + PROFILE.encode()})
    if target == BURN_0_22:
        (tmp_path / "src/main.rs").write_text("""fn main() -> Result<(), my_net::BurnpackError> {
            my_net::Model::from_file("model.bpk", &Default::default()).map(drop)
        }""")
    done = cargo(tmp_path, target, "build")
    assert done.returncode == 0, done.stderr
    assert "Compiling my-net" in done.stderr
    assert "warning" not in done.stderr
