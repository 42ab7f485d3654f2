"""Legal loads that take much memory, for the tests, the soak and tests/soak/peaks.py.

Each load takes a server, the folder that it serves, and sizes whose defaults are the full ones.
It returns a Counter of its calls' outcomes: "OK", or the reason of the error.
"""

import json
import threading
import time
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from pathlib import Path

import grpc
import numpy as np
from handmade_files import record, safetensors_of, torch_zip
from harness import SERVICE, message, reason_of
from onnx import AttributeProto, helper
from onnx_graphs import make_model, node, value

REFLECTION = "/grpc.reflection.v1alpha.ServerReflection/ServerReflectionInfo"
# What a client may be told while the server makes room. A stream that was reset has no reason.
MAKING_ROOM = {"OVERLOADED", "CLIENT_STALLED", "CANCELLED"}
WRITING = threading.Lock()


def peak_mib(server):
    """The most that the process has had in memory, its program included."""
    lines = Path(f"/proc/{server.process.pid}/status").read_text().splitlines()
    return next(int(line.split()[1]) for line in lines if line.startswith("VmHWM")) / 1024


def new_channel(server):
    """A connection of its own with small windows, so that a paused stream really stops."""
    options = [("grpc.use_local_subchannel_pool", 1), ("grpc.http2.bdp_probe", 0)]
    return closing(grpc.insecure_channel(server.address, options))


def outcome_of(action):
    try:
        action()
        return "OK"
    except grpc.RpcError as error:
        return reason_of(error) or error.code().name


def at_once(actions):
    with ThreadPoolExecutor(len(actions)) as pool:
        return Counter(pool.map(outcome_of, actions))


def serialized(method, **fields):
    return message(f"{method}Request", **fields).SerializeToString()


def start(server, channel, method, request):
    """The call's serialized responses. On the wire, every method can be called as a stream."""
    stub = channel.unary_stream(f"/{SERVICE}/{method}")
    return stub(request, timeout=600, metadata=server.metadata)


def call_all(server, method, requests):
    with new_channel(server) as channel:
        return at_once([lambda r=r: next(start(server, channel, method, r)) for r in requests])


def pause_all(server, method, requests):
    """Takes one message of each stream, and holds them all open for a moment."""
    streams = []

    def begin(request):
        stream = start(server, channel, method, request)
        streams.append(stream)
        next(stream)

    with new_channel(server) as channel:
        outcomes = at_once([lambda r=r: begin(r) for r in requests])
        time.sleep(0.2)
    return outcomes


def write_once(path, make):
    with WRITING:
        if not path.exists():
            path.write_bytes(make())
    return path.name


def tensor_names(count):
    return [f"model.layers.{i // 100}.mlp.experts.{i % 100}.down_proj.weight" for i in range(count)]


def many_tensors(root, count, size=256):
    """A safetensors file whose tensors have `size` zero bytes each."""

    def make():
        places = enumerate(tensor_names(count))
        header = {name: record("U8", [size], i * size, (i + 1) * size) for i, name in places}
        return safetensors_of(header, bytes(count * size))

    return write_once(root / f"many-{count}-{size}.safetensors", make)


def same_fit_view(server, root, callers=80, tensors=150_000):
    targets = [{"name": name, "shape": [256]} for name in tensor_names(tensors)]
    view = {"steps": [{"fit": {"targets": targets}}]}
    request = serialized("GetManifest", model=many_tensors(root, tensors), view=view)
    return call_all(server, "GetManifest", [request] * callers)


def paused_exports(server, root, callers=112, tensors=150_000):
    model = many_tensors(root, tensors)
    request = serialized("ExportModel", model=model, format="EXPORT_FORMAT_SAFETENSORS")
    return pause_all(server, "ExportModel", [request] * callers)


def paused_distinct_exports(server, root, callers=32, tensors=150_000):
    fields = {"model": many_tensors(root, tensors), "format": "EXPORT_FORMAT_SAFETENSORS"}
    requests = [serialized("ExportModel", file_name=str(i), **fields) for i in range(callers)]
    return pause_all(server, "ExportModel", requests)


def paused_folders(server, root, callers=32, tensors=150_000):
    fields = {"model": many_tensors(root, tensors), "format": "EXPORT_FORMAT_FOLDER"}
    sizes = range(1 << 30, (1 << 30) + callers)
    requests = [serialized("ExportModel", max_shard_bytes=size, **fields) for size in sizes]
    return pause_all(server, "ExportModel", requests)


def chain(op_type, count, **attributes):
    names = ["x", *(f"v{i}" for i in range(count - 1)), "y"]
    return [node(op_type, names[i], names[i + 1], **attributes) for i in range(count)]


def inlining_graphs(server, root, callers=2, calls=(12, 12, 12, 12, 80)):
    """Functions that call each other, and so inline to the product of `calls` in nodes."""

    def make():
        opsets = [helper.make_opsetid("", 21), helper.make_opsetid("custom", 1)]
        nodes, functions = chain("Relu", calls[-1]), []
        for depth, count in enumerate(calls[:-1]):
            name = f"f{depth}"
            functions.append(helper.make_function("custom", name, ["x"], ["y"], nodes, opsets))
            nodes = chain(name, count, domain="custom")
        return make_model(nodes, {"x": [1]}, "y", functions=functions).SerializeToString()

    models = [
        write_once(root / f"inlining-{np.prod(calls)}-{i}.onnx", make) for i in range(callers)
    ]
    return call_all(server, "GetGraph", [serialized("GetGraph", model=m) for m in models])


def long_part_names(server, root, callers=5, mib=60):
    view = {"parts": [{"file": "a/" * (mib << 19)}]}
    request = serialized("GetManifest", model=many_tensors(root, 1), view=view)
    return call_all(server, "GetManifest", [request] * callers)


def many_large_requests(server, root, callers=40, mib=60):
    """Together they are larger than the budget, and each has a connection of its own."""
    request = serialized("GetManifest", model="x" * (mib << 20))

    def call():
        with new_channel(server) as channel:
            next(start(server, channel, "GetManifest", request))

    return at_once([call] * callers)


def doubling_view(copies, mark):
    """Each step doubles the count of tensors."""
    replacements = (f".{mark}{step}" for step in range(copies))
    return {"steps": [{"copy": {"pattern": "$", "replacement": r}} for r in replacements]}


def paused_copy_views(server, root, callers=5, copies=18):
    model = many_tensors(root, 4, size=4096)
    views = [doubling_view(copies, chr(ord("a") + i)) for i in range(callers)]
    requests = [serialized("ReadTensors", model=model, view=view) for view in views]
    return pause_all(server, "ReadTensors", requests)


def paused_smaller_copy_views(server, root):
    """Each of these fits a budget of 1 GiB, but not all together."""
    return paused_copy_views(server, root, copies=17)


def large_indexes(server, root, callers=24, tensors=600_000):
    """Each call reads the folder's shard index to choose among its files."""

    def make():
        weight_map = dict.fromkeys(tensor_names(tensors), "shard.safetensors")
        return json.dumps({"weight_map": weight_map}).encode()

    folder = root / f"indexed-{tensors}"
    folder.mkdir(exist_ok=True)
    write_once(folder / "weights.index.json", make)
    write_once(folder / "shard.safetensors", lambda: safetensors_of({}))
    return call_all(server, "GetManifest", [serialized("GetManifest", model=folder.name)] * callers)


def pickle_bombs(server, root, callers=8, lists=8_000_000):
    """Each byte of the pickle makes an empty list."""

    def make():
        return torch_zip(b"\x80\x02(" + b"]" * lists + b"l.")

    models = [write_once(root / f"bomb-{lists}-{i}.pt", make) for i in range(callers)]
    return call_all(server, "GetManifest", [serialized("GetManifest", model=m) for m in models])


def split_sequences(server, root, nodes=40_000):
    """Every node cuts a tensor of rank 64 into 64 parts, no two neighbours of one size."""

    def make():
        splits = [node("SplitToSequence", "x sizes", f"s{i}") for i in range(nodes)]
        outputs = " ".join(f"s{i}" for i in range(nodes))
        weights = {"sizes": np.array([1, 2] * 32, np.int64)}
        return make_model(splits, {"x": [96] + [1] * 63}, outputs, weights).SerializeToString()

    model = write_once(root / f"splits-{nodes}.onnx", make)
    return call_all(server, "GetGraph", [serialized("GetGraph", model=model)])


def lowered_parts(server, root, parts=1_000_000):
    """One node is lowered to a node for each of its parts, and those all take its long name."""

    def make():
        inputs = ["s", "z"] + ["x", "s", "z"] * parts
        joins = node("QLinearConcat", inputs, "y", axis=0, domain="com.microsoft", name="n" * 4000)
        weights = {"x": np.uint8([1]), "s": np.float32(1), "z": np.uint8(0)}
        model = make_model([joins], {}, "y", weights)
        model.opset_import.add(domain="com.microsoft", version=1)
        return model.SerializeToString()

    model = write_once(root / f"parts-{parts}.onnx", make)
    request = serialized("GetGraph", model=model, options={"enabled_passes": ["lower_operators"]})
    return call_all(server, "GetGraph", [request])


def long_custom_attribute(server, root, numbers=20_000_000):
    """A custom node has a list too long for source code. Its refusal counts as an answer."""

    def make():
        model = make_model([node("Op", "x", "y", domain="custom")], {"x": [2]}, [value("y", [2])])
        attribute = model.graph.node[0].attribute.add(name="a", type=AttributeProto.INTS)
        attribute.ints.extend([0] * numbers)
        return model.SerializeToString()

    model = write_once(root / f"attribute-{numbers}.onnx", make)
    options = {"target": "CODE_TARGET_BURN_0_21", "custom_operators": True}
    return call_all(server, "GenerateCode", [serialized("GenerateCode", model=model, **options)])


def long_statement(server, root, parts=200_000):
    """Each input of one node takes three bytes in the file, and 400 as Rust."""

    def make():
        joins = node("Concat", ["x"] + ["c"] * parts, "y", axis=0)
        weights = {"c": np.ones([1] * 64, np.float32)}
        return make_model([joins], {"x": ["n"] + [1] * 63}, "y", weights).SerializeToString()

    model = write_once(root / f"statement-{parts}.onnx", make)
    request = serialized("GenerateCode", model=model, target="CODE_TARGET_BURN_0_22")
    return call_all(server, "GenerateCode", [request])


def large_reflection_requests(server, root, callers=15, mib=60, compression=None):
    """These need no token."""
    request = bytes(mib << 20)
    with new_channel(server) as channel:
        stub = channel.unary_stream(REFLECTION)
        return at_once(
            [lambda: next(stub(request, timeout=600, compression=compression))] * callers
        )
