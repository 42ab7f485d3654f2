"""Writes the sample models beside this file: one small network in two formats."""

from pathlib import Path

import numpy as np
import onnx
from onnx import numpy_helper, parser
from safetensors.numpy import save_file

GRAPH = """
<ir_version: 8, opset_import: ["": 17]>
tiny (float[batch, 4] features) => (float[batch, 2] scores) {
    hidden = Gemm<transB = 1>(features, "fc.0.weight", "fc.0.bias")
    active = Relu(hidden)
    scores = Gemm<transB = 1>(active, "fc.2.weight", "fc.2.bias")
}
"""


def main() -> None:
    shapes = {"fc.0.weight": (3, 4), "fc.0.bias": (3,), "fc.2.weight": (2, 3), "fc.2.bias": (2,)}
    random = np.random.default_rng(0)
    weights = {name: random.standard_normal(shape, np.float32) for name, shape in shapes.items()}
    folder = Path(__file__).parent
    save_file(weights, folder / "tiny.safetensors", {"format": "pt"})

    model = parser.parse_model(GRAPH)
    model.graph.initializer.extend(numpy_helper.from_array(v, k) for k, v in weights.items())
    onnx.checker.check_model(model, full_check=True)
    onnx.save(model, folder / "tiny.onnx")


if __name__ == "__main__":
    main()
