"""Crates for Burn 0.21 are cut into parts by their count of statements, which so decides the
paths in users' files of weights. The expected names are those that the released server wrote."""

import re

import pytest
from onnx import parser

MODEL = """
    <ir_version: 10, opset_import: ["": 23]>
    g (int64[2] rows, float16[2,2,2,2] given) => (float16[a,b,c,d] y)
      <float16[2,2,2,2] table = {1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15, 16}> {
        picked = Gather(table, rows)
        computed = Neg(given)
        whole = Cast<to=7>(given)
        counted = Cast<to=10>(whole)
        y = NODE
    }
"""


@pytest.mark.parametrize("operand", ["given", "picked", "computed", "counted"])
@pytest.mark.parametrize(
    ("node", "steps"),
    [
        ("Trilu(#)", []),
        ("Hardmax(#)", []),
        ('Einsum<equation="...i,...i->...i">(#, #)', []),
        ("Attention(#, #, #)", ["scores", "weights"]),
        ("LpNormalization(#)", ["x", "norm"]),
        ("RMSNormalization(#, #)", ["x"]),
    ],
)
def test_a_node_of_16_bits_has_the_released_steps(server, root, operand, node, steps):
    model = parser.parse_model(MODEL.replace("NODE", node.replace("#", operand)))
    (root / "model.onnx").write_bytes(model.SerializeToString())
    responses = server.call("GenerateCode", model="model.onnx", target="CODE_TARGET_BURN_0_21")
    chunks = [chunk for response in responses for chunk in response.chunks]
    source = b"".join(chunk.data for chunk in chunks if chunk.path == "src/lib.rs").decode()
    assert "pub fn forward" in source
    assert re.findall(r"let [a-z]+\d_(?!out)(\w+)", source) == steps
