"""Random rename rules give the names that Rust's regex crate gives, or an error."""

import random
import shutil
import subprocess
from pathlib import Path

import grpc
import numpy as np
import pytest
from harness import reason_of
from safetensors.numpy import save_file
from sampling import SEED

NAMES = ["", "ab", "aab.AB_1", "k a\n\nb-\r\n", "é.a٣ \u212aß", "aαΣς.ſ{1}\u00a0[b]<"]
ESCAPES = r"""
    \. \d \D \w \W \s \S \b \B \A \z
    \pL \PL \p{Greek} \p{sc=greek} \p{Lu} \p{Alphabetic} \p{gc:N} \x61 \x{e9} \u0061 \U{3b1}
    \n \- \#
"""
FLAGS = ["(?i)", "(?-i)", "(?m)", "(?s)", "(?U)", "(?x)", "(?-u)", "(?R)"]
ATOMS = [*"aaabbAkés1_ -.^$]}<#σ", *ESCAPES.split(), *FLAGS]
CLASS_WORDS = r"a-z A-a \d \w \W \s \pL \P{Ll} \- [:alpha:] [:^upper:] [:punct:]"
CLASS_ITEMS = [*"abkéA^-] .", *CLASS_WORDS.split()]
OPENINGS = ["(", "(", "(?:", "(?<n>", "(?P<m.1>", "(?i:", "(?-u:", "(?x:", "(?ms:"]
REPETITIONS = ["*", "+", "?", "*?", "+?", "??", "{2}", "{1,}", "{0,2}", "{1,2}?", "++"]
MISTAKES = [*"()[{\\*", "{,2}", "{2,1}", r"\1", r"\Q", r"\p{^L}", "(?=a)", "(?)", "(?ii)"]
MISTAKES += [r"\<", r"\b{end}", "[a&&b]", "[a--b]", "[a[b]]", "a{0, 2}", "a{01}"]
# Rust accepts these, and we refuse them with advice.
KNOWN_REFUSALS = ("line anchors", "cannot be mixed", "plain text in RE2", "no space or leading")


def random_class(rng):
    items = rng.choices(CLASS_ITEMS, k=rng.randint(1, 4))
    return f"[{rng.choice(['', '', '^'])}{''.join(items)}]"


def random_pattern(rng, depth=2):
    terms = []
    for _ in range(rng.randint(0, 3)):
        roll = rng.random()
        if roll < 0.25 and depth:
            term = f"{rng.choice(OPENINGS)}{random_pattern(rng, depth - 1)})"
        elif roll < 0.4:
            term = random_class(rng)
        else:
            term = rng.choice(ATOMS if roll < 0.98 else MISTAKES)
        terms.append(term + (rng.choice(REPETITIONS) if rng.random() < 0.3 else ""))
        terms.append("|" if rng.random() < 0.15 else "")
    return "".join(terms)


def random_rule(rng):
    """A pattern and a replacement that shows what it matched."""
    if rng.random() < 0.5:
        return random_pattern(rng), "<$0>"
    return f"({random_pattern(rng)})({random_pattern(rng, 1)})", "<$1|${2}>"


def ask_rust(rules, scratch):
    """For each rule, the new NAMES, or None if Rust refuses it."""
    crate = shutil.copytree(Path(__file__).with_name("regex_oracle"), scratch / "oracle")
    lines = (",".join(text.encode().hex() for text in (*rule, *NAMES)) for rule in rules)
    answers = subprocess.run(
        ["cargo", "run", "--quiet"],
        cwd=crate,
        input="\n".join(lines),
        stdout=subprocess.PIPE,
        text=True,
        check=True,
    ).stdout.splitlines()
    return [
        None if line == "refused" else [bytes.fromhex(name).decode() for name in line.split(",")]
        for line in answers
    ]


@pytest.mark.cargo
def test_random_rules_agree_with_rust(server, root, tmp_path):
    rng = random.Random(SEED)
    rules = [random_rule(rng) for _ in range(600)]
    # One model for each name, so that new names cannot collide.
    for number, name in enumerate(NAMES):
        save_file({name: np.zeros(1)}, root / f"{number}.safetensors")

    agreed = 0
    for (pattern, replacement), wanted in zip(rules, ask_rust(rules, tmp_path), strict=True):
        view = {"steps": [{"rename": {"pattern": pattern, "replacement": replacement}}]}
        try:
            manifests = [server.manifest(f"{n}.safetensors", view) for n in range(len(NAMES))]
        except grpc.RpcError as error:
            assert reason_of(error) == "INVALID_PATTERN", pattern
            assert wanted is None or any(words in error.details() for words in KNOWN_REFUSALS), (
                error
            )
        else:
            assert [manifest.tensors[0].name for manifest in manifests] == wanted, pattern
            agreed += 1
    assert agreed > len(rules) / 2
