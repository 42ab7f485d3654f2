"""Compiles and runs the crate of every case. For Burn 0.22 it writes docs/operators.md."""

import argparse
import sys
import tempfile
import textwrap
from collections import Counter, defaultdict
from dataclasses import replace
from pathlib import Path

sys.path.append(str(Path(__file__).resolve().parents[2] / "e2e/support"))

import burn_made_cases
import burn_operator_cases
import burn_random_cases
import burn_reported_cases
import burn_weight_cases
import onnx
from burn_build import BURN_0_22, TARGETS
from burn_crates import check, generate_all
from burn_node_cases import emitter_names, generate_suite, generate_variants, operators_of
from harness import PROJECT, Server

PAGE = """\
# Operators in generated code

`tests/conformance/burn/check_all_cases.py` writes this page; [codegen.md](codegen.md#checks) says
how to run it. For each of the {total:,} node cases of `onnx` {version} it compiles the crate for
Burn 0.22, runs it on Flex with `simd`, and compares types, shapes and values (rtol 1e-3,
atol 1e-7; rtol 2^-6 for BF16).

| Outcome | Cases |
| --- | ---: |
| Match, as given | {given:,} |
| Match, once axes, scales or Dropout's settings are initializers | {frozen:,} |
| Refused, with the node and the reason | {refused:,} |
| Wrong, failing to compile or compiling with a warning | 0 |

Two cases are not held to their recorded outputs in that way. One AveragePool's record counts
places past the padding, and is replaced by ONNX Runtime's result. One written-out F16 Attention has
rtol 2e-3. The {random} random cases are compared in type and shape only.

{others:,} other crates match too: the same cases with dynamic extents or with their later inputs as
weights, the package's model suite, and cases of our own against ONNX Runtime.

## Supported

A case counts for an operator if that is its only node. Of the other {composite:,} cases, mostly
functions written out, {composite_matched:,} match. An operator with no count is checked only
within other cases.

| Operator | Match | Refused | Why |
| --- | ---: | ---: | --- |
{supported}

## Not supported

{unsupported}

Of other domains, only the operators that are [lowered](graphs.md#lowering) are supported. You can
[write any other node yourself](codegen.md#custom-operators). Constant nodes, local functions and
nodes that fold to constants are gone before code is generated, and Scatter and Upsample have become
their successors.
"""
REWRITTEN = {"Constant", "Scatter", "Upsample"}


def summary_of(reason):
    if reason.startswith("this operator is not supported"):
        return "an unsupported operator in its body"
    if "Burn lacks" in reason or "Burn has no type" in reason or "quantising to" in reason:
        return "an element type that Burn lacks"
    if "is not a tensor or" in reason:
        return "an optional or a map"
    return reason.split(";")[0]


def row(operator, cases):
    matched = sum(bool(case.files) for case in cases)
    reasons = Counter(summary_of(case.refusals[0].reason) for case in cases if case.refusals)
    return f"| {operator} | {matched or ''} | {reasons.total() or ''} | {'; '.join(reasons)} |"


def operator_page(cases, frozen_names, others):
    by_operator = defaultdict(list)
    for case in cases:
        nodes = case.model.graph.node
        by_operator[nodes[0].op_type if len(nodes) == 1 else None].append(case)
    standard = {schema.name for schema in onnx.defs.get_all_schemas() if not schema.domain}
    matched = [case for case in cases if case.files]
    supported = emitter_names() & standard
    checked = set().union(*(operators_of(case.model.graph) for case in (*matched, *others)))
    assert supported <= checked, supported - checked
    return PAGE.format(
        version=onnx.__version__,
        total=len(cases),
        given=len(matched) - len(frozen_names),
        frozen=len(frozen_names),
        refused=len(cases) - len(matched),
        random=sum(case.is_random for case in matched),
        others=len(others),
        composite=len(by_operator[None]),
        composite_matched=sum(bool(case.files) for case in by_operator[None]),
        supported="\n".join(row(name, by_operator[name]) for name in sorted(supported)),
        unsupported=textwrap.fill(", ".join(sorted(standard - supported - REWRITTEN)), 100),
    )


def generate_others(server, root, cases, target):
    others = generate_variants(server, root, [case for case in cases if case.files], target)
    generated = (case for case in generate_suite(server, root, target, "simple")[0] if case.files)
    others += (replace(case, name=f"simple_{case.name}") for case in generated)
    own = burn_made_cases.cases() + burn_operator_cases.cases() + burn_reported_cases.cases()
    own += burn_weight_cases.cases() + burn_random_cases.cases(range(4))
    return others + generate_all(server, root, own, target)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--target", choices=TARGETS, default=str(BURN_0_22))
    target = TARGETS[parser.parse_args().target]
    with tempfile.TemporaryDirectory() as name:
        scratch = Path(name)
        (root := scratch / "models").mkdir()
        with Server(scratch, root=root) as server:
            cases, frozen_names = generate_suite(server, root, target)
            others = generate_others(server, root, cases, target)
        generated = [case for case in (*cases, *others) if case.files]
        print(f"Compiling and running {len(generated)} crates.", flush=True)
        faults = check(scratch, generated)
    for name, fault in faults.items():
        print(f"{name}: {fault}")
    if faults:
        sys.exit(f"{len(faults)} crates are at fault; docs/operators.md is left as it was.")
    matched = sum(bool(case.files) for case in cases)
    print(f"All match, of them {matched} of the {len(cases)} node cases.")
    if target == BURN_0_22:
        (PROJECT / "docs/operators.md").write_text(operator_page(cases, frozen_names, others))
        print("Wrote docs/operators.md.")


if __name__ == "__main__":
    main()
