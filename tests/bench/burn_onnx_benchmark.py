"""Counts the ONNX node cases that Loadstone's crates and burn-onnx's get right.

docs/performance.md has the rules. Each contender's crates, and an outcomes.txt that says what
became of every one, are left in build/burn-onnx-benchmark.
"""

import argparse
import os
import re
import shutil
import sys
from collections import Counter
from contextlib import contextmanager
from dataclasses import replace
from functools import partial
from itertools import product
from pathlib import Path

sys.path.append(str(Path(__file__).resolve().parents[1] / "conformance/burn"))
sys.path.append(str(Path(__file__).resolve().parents[1] / "e2e/support"))

import burn_onnx_contender
import onnx
from burn_build import TARGETS
from burn_crates import check, generate
from burn_node_cases import as_given, copy_of, frozen, inputs_of, settings_of
from harness import PROJECT, Server
from onnx_case_files import suite_folder

PEER = "burn-onnx"
CONTENDERS = (*TARGETS, PEER)
MATCHES = (
    "Match as given",
    "Match once axes, scales or Dropout's settings are initializers",
    "Match once all inputs but the first are initializers",
)
REFUSED = "Refused"
FAULTS = UNCOMPILED, PANICS, WRONG = "Fail to compile", "Fail at run time", "Wrong, with no error"


@contextmanager
def generators_of(contender, folder):
    """Functions to try in turn, by a suffix for their crates. Each returns whether it made one."""
    if contender == PEER:
        program = burn_onnx_contender.build_generator(folder)
        # Simplifying is the default, but it spoils a few cases.
        yield {
            "": partial(burn_onnx_contender.generate, [program]),
            "-unsimplified": partial(burn_onnx_contender.generate, [program, "--no-simplify"]),
        }
        return
    (root := folder / "models").mkdir()
    with Server(folder, root=root) as server:
        target = replace(TARGETS[contender], is_linted=False)
        yield {"": partial(generate, server, root, target=target)}


def forms_of(case):
    """The case by each of MATCHES, or None where that would repeat the one before."""
    names = [value.name for value in inputs_of(case.model)]
    settings = settings_of(case.model.graph).intersection(names)
    weights = settings.union(names[1:])
    last = frozen(case, weights, "-weights") if weights != settings else None
    return dict(zip(MATCHES, (case, frozen(case, settings, "-settings"), last), strict=True))


def kind_of(fault):
    if fault.startswith("fails at run time"):
        return PANICS
    return WRONG if fault.startswith(("output ", "gives ")) else UNCOMPILED


def count(contender, cases, folder):
    """Returns the cases' outcomes, counted, and the names of all faulty crates.

    A case that matches in no form has the fault of its first crate.
    """
    forms = {case.name: forms_of(case) for case in cases}
    outcomes, faulty = dict.fromkeys(forms, REFUSED), []
    with generators_of(contender, folder) as generators, (folder / "outcomes.txt").open("w") as log:
        for match, suffix in product(MATCHES, generators):
            left = {name: forms[name][match] for name in forms if outcomes[name] not in MATCHES}
            tried = {name: copy_of(case, suffix) for name, case in left.items() if case}
            generated = [case for case in tried.values() if generators[suffix](case)]
            print(f"{contender}: compiling {len(generated)} crates.", file=sys.stderr)
            faults = check(folder, generated)
            faulty += faults
            for name, case in tried.items():
                fault = faults.get(case.name)
                outcome = REFUSED if case.refusals else kind_of(fault) if fault else match
                if outcome == match or outcomes[name] == REFUSED:
                    outcomes[name] = outcome
                print(f"== {case.name}: {outcome}", fault or "", *case.refusals, file=log, sep="\n")
            log.flush()
    return Counter(outcomes.values()), faulty


def print_table(counts, total):
    def row(title, *outcomes):
        cells = (f"{sum(column[name] for name in outcomes):,}" for column in counts.values())
        print(f"| {title} | {' | '.join(cells)} |")

    titles = ("burn-onnx 0.22" if name == PEER else f"Loadstone, `{name}`" for name in counts)
    print(f"| Of {total:,} cases of ONNX {onnx.__version__} | {' | '.join(titles)} |")
    print("| --- |" + " ---: |" * len(counts))
    row("Match, in all", *MATCHES)
    for outcome in (*MATCHES, REFUSED, *FAULTS):
        row(outcome, outcome)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--contenders", nargs="+", choices=CONTENDERS, default=CONTENDERS)
    parser.add_argument("--cases", default="", help="a regular expression to find in their names")
    arguments = parser.parse_args()
    os.environ["RUST_BACKTRACE"] = "0"  # A trace takes longer than a case.
    paths = sorted(suite_folder("node").iterdir())
    cases = [as_given(path) for path in paths if re.search(arguments.cases, path.name)]
    counts, our_faults = {}, []
    for contender in arguments.contenders:
        folder = PROJECT / "build/burn-onnx-benchmark" / contender
        shutil.rmtree(folder, ignore_errors=True)
        folder.mkdir(parents=True)
        counts[contender], faulty = count(contender, cases, folder)
        if contender != PEER:
            our_faults += (f"{contender}/{name}" for name in faulty)
    print_table(counts, len(cases))
    # A later form that matches does not excuse a crate of ours.
    if our_faults:
        sys.exit(f"These crates are at fault: {', '.join(our_faults)}")


if __name__ == "__main__":
    main()
