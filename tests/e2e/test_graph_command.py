"""`loadstone graph` and `loadstone export` to ONNX."""

import json
import re

import numpy as np
import pytest
from onnx import TensorProto
from onnx_graphs import make_graph, make_model, node, random, run, value

HOSTILE = 'a"]; evil [label="\\N &amp;\n\x1b[2J'


@pytest.fixture
def classifier(graphs):
    nodes = [
        node("Conv", "image kernel", "c"),
        node("Relu", "c", "r"),
        node("Flatten", "r", "f"),
        node("Relu", "f", "g"),
        node("Gemm", "g w b", "scores", transB=1),
    ]
    weights = {"kernel": random(4, 3, 3, 3), "w": random(10, 144), "b": random(10)}
    return graphs.save(
        make_model(nodes, {"image": ["batch", 3, 8, 8], "idle": [1]}, "scores", weights)
    )


def test_summary(graphs, classifier):
    lines = [
        " ".join(line.split())
        for line in graphs.server.cli("graph", classifier).stdout.splitlines()
    ]
    assert lines[1].startswith(f"5 nodes, {108 + 1440 + 10:,} parameters in 3 constants")
    assert lines[lines.index("Inputs") + 1] == "image F32 [batch, 3, 8, 8] input1"
    assert lines[lines.index("Outputs") + 1] == "scores F32 [batch, 10] linear1_out1"
    assert lines[lines.index("Unused inputs, removed") + 1].startswith("idle")
    assert lines[lines.index("Operators") + 1 :][:4] == [
        "Relu 2",
        "Conv2d 1",
        "Flatten 1",
        "Linear 1",
    ]


def test_json_with_options(graphs, classifier):
    flags = ["--json", "--dim", "batch=7", "--disable-pass", "fuse_linear"]
    graph = json.loads(graphs.server.cli("graph", classifier, *flags).stdout)["graph"]
    assert graph["nodes"][-1]["kind"] == "Gemm"
    assert graph["outputs"][0]["type"]["tensor"]["shape"]["dimensions"][0] == {"size": "7"}


def test_dot_has_shapes_on_its_edges(graphs, classifier):
    dot = graphs.server.cli("graph", classifier, "--dot").stdout
    shapes = ["3, 8, 8", "4, 6, 6", "4, 6, 6", "144", "144", "10"]
    assert sorted(re.findall(r'-> n\d+ \[label=" F32 \[batch, (.*)\]"', dot)) == sorted(shapes)
    assert "linear1_weight: F32 [144, 10]" in dot


def test_names_stay_text(graphs):
    body = make_graph([node(HOSTILE, [HOSTILE], "result", domain="custom")], {}, "result")
    nodes = [node("If", "flag", "y", then_branch=body, else_branch=body)]
    inputs = [value(HOSTILE, [HOSTILE]), value("flag", [], TensorProto.BOOL)]
    saved = graphs.save(make_model(nodes, inputs, "y"))
    assert "\x1b" not in graphs.server.cli("graph", saved).stdout
    dot = graphs.server.cli("graph", saved, "--dot").stdout
    assert dot.count("subgraph cluster_") == 2
    assert r'"a\"]; evil [label=\"\\N &amp;amp;\\n\\x1b[2J"' in dot
    assert "evil" not in re.sub(r'"(\\.|[^"\\])*"', "", dot)


def test_export_runs_and_says_what_it_removed(graphs, classifier, tmp_path):
    done = graphs.server.cli("export", classifier, "-o", tmp_path / "clean.onnx")
    assert "'idle'" in done.stderr
    feeds = {"image": random(3, 3, 8, 8), "idle": random(1)}
    wanted = run(graphs.root / classifier, feeds)
    np.testing.assert_allclose(run(tmp_path / "clean.onnx", feeds), wanted, rtol=1e-5, atol=1e-4)


def test_every_problem_is_listed(graphs):
    nodes = [node("Relu", f"missing{i}", f"y{i}") for i in range(200)]
    saved = graphs.save(make_model(nodes, {}, "y0"))
    done = graphs.server.cli("graph", saved, check=False)
    assert done.returncode == 1
    assert all(f"'missing{i}'" in done.stderr for i in range(200))
