"""Holds a sample of generated crates to `rustfmt --check`.

For Burn 0.22, burn_crates.check() does so too with every crate that it runs.
"""

from dataclasses import replace

import burn_made_cases
import burn_operator_cases
import burn_random_cases
import burn_structure_cases
import pytest
from burn_build import BURN_0_22
from burn_crates import Case, generate, generate_all, misformatted, write_crate
from burn_models import parse
from burn_node_cases import as_given, generate_variants
from onnx_case_files import suite_folder

pytestmark = [pytest.mark.cargo, pytest.mark.timeout(600)]


def assert_formatted(folder, cases):
    assert cases
    for case in cases:
        assert "src/lib.rs" in case.files, case.refusals
        # rustfmt follows `mod custom`, which is the user's to write.
        write_crate(folder / case.name, case.files | {"src/custom.rs": b"\n"})
        # rustfmt accepts a statement as it stands if it cannot break it. Helpers are not laid out.
        for path in case.files.keys() - {"Cargo.toml", "model.bpk", "src/ops.rs"}:
            for line in case.files[path].decode().splitlines():
                assert len(line) <= 100 or line.lstrip().startswith("//"), f"{case.name}: {line}"
    # Both targets are laid out alike, but only a linted one would be looked at.
    assert not misformatted(folder, [replace(case, target=BURN_0_22) for case in cases])


def test_a_sample_of_the_node_cases(server, root, tmp_path):
    sample = map(as_given, sorted(suite_folder("node").iterdir())[::8])
    generated = [case for case in sample if generate(server, root, case)]
    assert len(generated) >= 150
    assert_formatted(tmp_path, generated + generate_variants(server, root, generated[::8]))


def test_the_made_cases(server, root, tmp_path):
    cases = [*burn_made_cases.cases(), *burn_operator_cases.cases(), *burn_random_cases.cases()]
    for case in cases:
        generate(server, root, case)
    assert_formatted(tmp_path, cases)


def test_the_models_own_modules_and_names(server, root, tmp_path):
    assert_formatted(tmp_path, generate_all(server, root, burn_structure_cases.cases(), BURN_0_22))


def test_many_parts_and_a_custom_operator(server, root, tmp_path):
    chain = "".join(f" v{i + 1} = Sin(v{i})" for i in range(2600))
    attributes = 'by=2.5, mode="a, b {", axes=[1, -2], weights=[0.125, 0.25, 0.5, 1.0, 2.0]'
    model = parse("float[n,2] x", f"v0 = my.Scale<{attributes}>(x, x, x) {chain} y = Neg(v2600)")
    model.opset_import.add(domain="my", version=1)
    declared = model.graph.value_info.add()
    declared.CopyFrom(model.graph.input[0])
    declared.name = "v0"
    case = Case("parts", model, [], options={"custom_operators": True})
    assert generate(server, root, case), case.refusals
    assert {"src/part10.rs", "src/custom.template.rs"} <= case.files.keys()
    assert_formatted(tmp_path, [case])


def test_a_long_branch_inside_another(server, root, tmp_path):
    body = "".join(f" v{i + 1} = Sin(v{i})" for i in range(900))
    body = f"v0 = Neg(x) {body} inner = Neg(v900)"
    for taken, result in (("inner", "outer"), ("outer", "y")):
        body = f"""{result} = If(flag) <then_branch = t () => ({taken}) {{ {body} }},
            else_branch = e () => (not_{taken}) {{ not_{taken} = Abs(x) }}>"""
    case = Case("branches", parse("float[n,2] x, bool flag", body), [])
    assert generate(server, root, case), case.refusals
    assert_formatted(tmp_path, [case])


def test_the_note_on_the_custom_module_stays_with_it(server, root):
    builder = burn_structure_cases.Builder()
    x = builder.node("", "Scale", builder.input("x"), output="scaled", domain="my")
    builder.output("y", builder.mlp("blocks.1", builder.mlp("blocks.0", x)))
    model = builder.model()
    model.opset_import.add(domain="my", version=1)
    declared = model.graph.value_info.add()
    declared.CopyFrom(model.graph.input[0])
    declared.name = x
    case = Case("custom", model, [], options={"custom_operators": True})
    assert generate(server, root, case, BURN_0_22), case.refusals
    assert "src/block.rs" in case.files
    assert b"custom.template.rs.\nmod custom;\n" in case.files["src/lib.rs"]
