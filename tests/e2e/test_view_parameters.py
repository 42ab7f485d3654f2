"""Parameters in view files, through the CLI and through Python."""

import json
import re

import loadstone
import numpy as np
import pytest
from safetensors.numpy import save_file

VIEW = r"""
// A comment may say {{anything}}.
{"parameters": {"rank": 1, "prefix": "new."},
 "steps": [
   {"shard": {"index": "{{rank}}", "count": 4}},
   {"rename": {"pattern": "^w{{{rank}}}", "replacement": "{{prefix}}${0}"}},
 ]}
"""


@pytest.fixture
def view_file(tmp_path):
    (tmp_path / "view.json").write_text(VIEW)
    return tmp_path / "view.json"


@pytest.mark.parametrize(
    ("values", "name", "value"),
    [
        ({}, "new.www", 1),
        ({"rank": 3}, "new.www", 3),
        # A value stays text, and is not searched for parameters.
        ({"prefix": '"},\\=é{{rank}}'}, '"},\\=é{{rank}}www', 1),
    ],
)
def test_values_replace_defaults(server, root, view_file, values, name, value):
    save_file({"www": np.arange(4)}, root / "m.safetensors")
    sets = [word for pair in values.items() for word in ("--set", "{}={}".format(*pair))]
    for words in (["--view", view_file, *sets], [*sets, "--view", view_file]):
        (tensor,) = json.loads(server.cli("get", "m.safetensors", "--json", *words).stdout)[
            "tensors"
        ]
        assert (tensor["name"], tensor["values"]) == (name, [value])
    with loadstone.connect(server.address) as client:
        loaded = client.load("m.safetensors", loadstone.View.from_file(view_file, values))
    np.testing.assert_equal(dict(loaded), {name: [value]})


def test_mistakes_are_named(server, view_file):
    for text, values, words in [
        (VIEW, {"rnak": 1}, "'rnak'.*'rank'"),
        ("{}", {"rank": 1}, "'rank'"),
        (VIEW, {"rank": "1.5"}, "'1.5' is not a whole number"),
        (VIEW.replace("{{prefix}}", "{{suffix}}"), {}, "'suffix'.*does not declare"),
        ('{"parameters": {"a": true}}', {}, "whole number or text"),
        ('{"parameters": {"a-b": 1}}', {}, "'a-b'"),
        ('{"parameters": {"a": 1, "a": 2}}', {}, "'a'"),
        ('{"parameters": []}', {}, "names and their defaults"),
    ]:
        view_file.write_text(text)
        sets = [f"--set={name}={value}" for name, value in values.items()]
        done = server.cli("ls", "m", "--view", view_file, *sets, check=False)
        assert done.returncode == 2 and re.search(words, done.stderr), done.stderr
        with pytest.raises(ValueError, match=words):
            loadstone.View.from_file(view_file, values)
