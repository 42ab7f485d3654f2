"""Measures how GetGraph scales, and beside the onnx package; see docs/performance.md."""

import argparse
import multiprocessing
import re
import statistics
import tempfile
import time
from pathlib import Path

import numpy as np
import onnx
from measure import loadstone_server
from onnx_graphs import ints, make_model, node, random

NODE_COUNTS = (10_000, 100_000)


def layers(count):
    """Work for every pass: ten nodes a layer, at opset 11, with a symbolic batch."""
    nodes, weights = [], {"first": ints(0), "rest": ints(-1)}
    for i in range(count // 10):
        weights |= {f"w{i}": random(4, 4), f"b{i}": random(4)}
        nodes += [
            node("Transpose", f"w{i}", f"t{i}"),
            node("MatMul", f"x{i} t{i}", f"p{i}"),
            node("Add", f"p{i} b{i}", f"a{i}"),
            node("Identity", f"a{i}", f"i{i}"),
            node("Softmax", f"i{i}", f"m{i}"),
            node("Neg", f"m{i}", f"dead{i}"),
            node("Shape", f"m{i}", f"s{i}"),
            node("Gather", f"s{i} first", f"g{i}"),
            node("Concat", f"g{i} rest", f"c{i}", axis=0),
            node("Reshape", f"m{i} c{i}", f"x{i + 1}"),
        ]
    return make_model(nodes, {"x0": ["batch", 4]}, f"x{count // 10}", weights, opset=11)


def reversed_clips(count):
    nodes = [node("Clip", f"x{i}", f"x{i + 1}", min=0.0, max=6.0) for i in reversed(range(count))]
    return make_model(nodes, {"x0": ["batch", 4]}, f"x{count}", opset=9)


def fan(count):
    """One value that every node reads, and one node that reads them all."""
    nodes = [node("Relu", "x", f"r{i}") for i in range(count - 1)]
    nodes.append(node("Concat", [n.output[0] for n in nodes], "y", axis=1))
    return make_model(nodes, {"x": ["batch", 4]}, "y")


def heavy():
    """400 MB of weights in 100 layers."""
    nodes, weights = [], {}
    for i in range(100):
        weights |= {f"w{i}": np.full((1000, 1000), i, np.float32), f"b{i}": random(1000)}
        nodes.append(node("Gemm", f"x{i} w{i} b{i}", f"g{i}", transB=1))
        nodes.append(node("Relu", f"g{i}", f"x{i + 1}"))
    return make_model(nodes, {"x0": ["batch", 1000]}, "x100", weights)


def peak_mebibytes(pid):
    return int(re.search(r"VmHWM:\s*(\d+)", Path(f"/proc/{pid}/status").read_text())[1]) / 1024


def get_graph(path):
    """Seconds and peak memory. The server is new, so it has nothing in its cache."""
    with loadstone_server(path.parent) as server:
        server.call("ListModels")  # Connects.
        start = time.perf_counter()
        responses = list(server.call("GetGraph", model=path.name))
        seconds = time.perf_counter() - start
        assert responses[-1].graph.passes, "the graph did not arrive whole"
        return seconds, peak_mebibytes(server.process.pid)


def load_and_infer(path):
    start = time.perf_counter()
    inferred = onnx.shape_inference.infer_shapes(onnx.load(path))
    seconds = time.perf_counter() - start
    assert inferred.graph.value_info, "nothing was inferred"
    return seconds, peak_mebibytes("self")


def onnx_package(path):
    with multiprocessing.get_context("spawn").Pool(1) as fresh:
        return fresh.apply(load_and_infer, [path])


def medians(measure, path, runs):
    results = [measure(path) for _ in range(runs)]
    return [statistics.median(column) for column in zip(*results, strict=True)]


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--runs", type=int, default=5)
    runs = parser.parse_args().runs
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder) / "model.onnx"
        print("| Graph | {:,} nodes | {:,} nodes | Ratio |".format(*NODE_COUNTS))
        print("| --- | --- | --- | --- |")
        for make in (layers, reversed_clips, fan):
            times = []
            for count in NODE_COUNTS:
                onnx.save(make(count), path)
                times.append(medians(get_graph, path, runs)[0])
            small, large = times
            cells = f"{small * 1000:.0f} ms | {large * 1000:.0f} ms | {large / small:.1f}"
            print(f"| `{make.__name__}` | {cells} |")

        onnx.save(heavy(), path)
        ours, theirs = (medians(measure, path, runs) for measure in (get_graph, onnx_package))
    ratios = [their / our for our, their in zip(ours, theirs, strict=True)]
    print("\n| 400 MB of weights | Time | Peak memory of the process |\n| --- | --- | --- |")
    for name, (seconds, memory) in [("GetGraph", ours), ("`onnx.load`, `infer_shapes`", theirs)]:
        print(f"| {name} | {seconds * 1000:,.0f} ms | {memory:,.0f} MiB |")
    print("| Ratio | {:.0f} | {:.0f} |".format(*ratios))


if __name__ == "__main__":
    main()
