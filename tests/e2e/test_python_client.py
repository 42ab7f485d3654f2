"""The Python client against the server."""

import json
import pickle
import shutil
import struct
import subprocess
import sys
import tracemalloc
from collections import OrderedDict
from concurrent.futures import ThreadPoolExecutor

import loadstone
import ml_dtypes
import numpy as np
import onnx
import pytest
from client_models import (
    CONFIG,
    NET,
    TINY_ONNX,
    every_type,
    save_config,
    save_custom_operator,
    save_initializers,
    save_net,
)
from drivers import fails_with
from google.protobuf import descriptor_pb2, json_format
from harness import PROJECT, api, clean_environment
from loadstone import Target, View
from proxy import Proxy
from safetensors.numpy import load_file, save_file

both_routes = pytest.mark.parametrize("route", ["stream", "shared"])


@pytest.fixture
def server(start_server, root, tmp_path_factory):
    return start_server("--share-socket", tmp_path_factory.mktemp("s") / "share", root=root)


@pytest.fixture
def client(server):
    with loadstone.connect(server.address) as connected:
        yield connected


def assert_same(tensors, wanted):
    assert tensors.keys() == wanted.keys()
    for name, array in wanted.items():
        got = tensors[name]
        assert (got.dtype, got.shape, got.tolist()) == (array.dtype, array.shape, array.tolist())


@both_routes
def test_every_type_and_odd_shapes(client, root, route):
    arrays = every_type() | {"scalar": np.array(2.5), "é": np.zeros((3, 0), ml_dtypes.bfloat16)}
    tensors = client.load(save_initializers(root / "types.onnx", arrays), route=route)
    assert (tensors.route, isinstance(tensors, dict)) == (route, True)
    assert_same(tensors, arrays)
    assert all(array.flags.writeable and array.flags.aligned for array in tensors.values())
    assert client.load("types.onnx", View().exclude(""), route=route) == {}


def test_six_bit_floats(client, root):
    codes = np.arange(64, dtype=np.uint8)
    packed = sum(int(code) << 6 * index for index, code in enumerate(codes)).to_bytes(48, "little")
    header = json.dumps({"w": {"dtype": "F6_E3M2", "shape": [8, 8], "data_offsets": [0, 48]}})
    (root / "f6").write_bytes(struct.pack("<Q", len(header)) + header.encode() + packed)
    assert_same(client.load("f6"), {"w": codes.view(ml_dtypes.float6_e3m2fn).reshape(8, 8)})


def test_shared_arrays_are_private_and_outlive_everything(server, client, root):
    model = save_net(root)
    first = client.load(model)
    assert (first.route, first.fallback_reason) == ("shared", None)
    first["steps"][...] = 99
    second = client.load(model)
    client.close()
    server.kill()
    assert first["steps"] == 99
    assert_same(second, NET)
    assert type(pickle.loads(pickle.dumps(second))) is OrderedDict


def test_falls_back_to_the_stream(start_server, root):
    with loadstone.connect(start_server(root=root).address) as client:
        tensors = client.load(save_net(root))
        assert tensors.route == "stream"
        assert "--share-socket" in tensors.fallback_reason
        assert_same(tensors, NET)
        with fails_with("SHARING_UNAVAILABLE"):
            client.load("net.safetensors", route="shared")


def test_a_full_budget_is_named_as_the_cause_of_streaming(start_server, root):
    for name in "ab":
        save_file({"w": np.ones(3 << 20, np.uint8)}, root / name)
    server = start_server("--share-socket", root / "s", "--share-bytes=4MiB", root=root)
    with loadstone.connect(server.address) as client:
        first, second = client.load("a"), client.load("b")
    assert (first.route, second.route) == ("shared", "stream")
    assert "share-bytes" in second.fallback_reason


@both_routes
def test_tied_weights_are_fetched_once(server, root, route):
    save_file({"embed": np.arange(1 << 18)}, root / "tied")
    view = View().copy("embed", "head").copy("embed", "other")
    with Proxy(server.address) as proxy, loadstone.connect(proxy.address) as client:
        tensors = client.load("tied", view, route=route)
        assert proxy.carried["down"] < 1.1 * tensors["embed"].nbytes
        some = client.load("tied", view, names=["other", "head"])
    assert np.shares_memory(tensors["embed"], tensors["head"])
    assert list(some) == ["other", "head"]
    assert np.shares_memory(some["other"], some["head"])
    np.testing.assert_array_equal(some["head"], np.arange(1 << 18))


@both_routes
def test_more_tensors_than_a_page_or_a_request_holds(client, root, route):
    arrays = {f"{'n' * 1000}.{index}": np.array([index]) for index in range(5000)}
    save_file(arrays, root / "many")
    assert_same(client.load("many", route=route), arrays)


@pytest.mark.parametrize("message_bytes", [0, 70_001])
@pytest.mark.parametrize("scheme", ["tcp", "unix"])
def test_chunks_of_any_size_and_name_arrive_over_grpc(start_server, root, scheme, message_bytes):
    random = np.random.default_rng(1)
    sizes = [3 << 20, 5, 0, 1000, 1024, 1100, 2 << 20, 1, 70_000, 1]
    arrays = {
        f"{index}.{'é' * (index % 3 * 400)}": np.frombuffer(random.bytes(size), np.uint8)
        for index, size in enumerate(sizes)
    }
    save_file(arrays, root / "m")
    token = "t" * 300
    (root / "tokens").write_text(f"read-only {token}\n")
    address = f"unix:{root}/grpc" if scheme == "unix" else None
    server = start_server("--tokens-file", root / "tokens", root=root, address=address)
    options = {"token": token, "checksums": True, "max_message_bytes": message_bytes}
    with loadstone.connect(server.address, **options) as client:
        tensors = client.load("m", route="stream")
    assert {k: v.tobytes() for k, v in tensors.items()} == {
        k: v.tobytes() for k, v in arrays.items()
    }
    assert "CANCELLED" not in server.log()


@both_routes
def test_failure_in_a_large_read_keeps_its_reason(client, root, route):
    values = np.zeros(4 << 20, np.int16)
    values[3 << 20] = 300
    save_file({"w": values}, root / "m")
    with fails_with("VALUE_OUT_OF_RANGE", "'w'") as caught:
        client.load("m", View().cast("i8"), route=route)
    with fails_with("VALUE_OUT_OF_RANGE", "'w'") as by_either_route:
        client.load("m", View().cast("i8"))
    assert caught.value.code == by_either_route.value.code


def test_manifest_pins_a_version(client, root):
    manifest = client.manifest(save_net(root), View().rename("steps", "count"))
    assert manifest["count"] == loadstone.TensorInfo("count", "I64", (), 8, ("steps",), None)
    assert (len(manifest), manifest.total_bytes, manifest.metadata) == (4, 80, {"format": "pt"})
    assert client.load(manifest, names=["count"]) == {"count": 7}
    assert client.load(manifest, names=[]) == {}
    with fails_with("TENSOR_NOT_FOUND", "did you mean 'count'"):
        client.load(manifest, names=["counts"])
    save_file({"steps": np.array(8)}, root / "net.safetensors")
    with fails_with("MODEL_CHANGED"):
        client.load(manifest)


def test_nothing_is_left_out_silently(client, root):
    model = save_initializers(root / "m.onnx", {"w": np.ones(2), "words": np.array(["a"], object)})
    assert list(client.manifest(model).unsupported) == ["words"]
    for names in (None, ["words"]):
        with fails_with("TENSOR_UNSUPPORTED", "words"):
            client.load(model, names=names)
    with fails_with("MODEL_DOES_NOT_FIT", "absent"):
        client.load(save_net(root), View().fit({"absent": Target([1])}))
    with pytest.warns(loadstone.LoadstoneWarning, match="typo") as caught:
        assert list(client.load(model, View().exclude("words", "typo"))) == ["w"]
    assert caught[0].filename == __file__


def test_iterator_holds_little(client, root):
    save_file({f"t.{index}": np.full(1 << 17, index) for index in range(48)}, root / "many")
    tracemalloc.start()
    pairs = client.iter_tensors("many", buffer_bytes=2 << 20)
    seen = [(name, array.min(), array.max()) for name, array in pairs]
    _, peak = tracemalloc.get_traced_memory()
    tracemalloc.stop()
    assert seen == [(f"t.{index}", index, index) for index in range(48)]
    assert peak < 16 << 20


def test_view_steps(client, root):
    w = np.arange(24, dtype=np.float32).reshape(6, 4)
    save_file({"l.0.weight": w, "l.2.weight": -w}, root / "m")
    first = View().select(r"\.0\.").rename(r"l\.0\.(\w+)", "$1")
    fit = {"weight": np.zeros((6, 4), np.float16)}
    for view, wanted in [
        (first, {"weight": w}),
        (View().renumber().exclude("0"), {"l.1.weight": -w}),
        (first.cast(ml_dtypes.bfloat16), {"weight": w.astype(ml_dtypes.bfloat16)}),
        (first.cast(np.dtype("int8"), any_kind=True), {"weight": w.astype(np.int8)}),
        (first.transpose(""), {"weight": w.T}),
        (first.reshape("", [2, -1], stop_axis=1), {"weight": w.reshape(2, 3, 4)}),
        (first.permute("", [1, 0]).slice("", axis=1, start=-2), {"weight": w.T[:, -2:]}),
        (first.shard("", axis=0, index=2, count=3), {"weight": w[4:]}),
        (first.split("weight", ["a", "b"], sizes=[1, 5]), {"a": w[:1], "b": w[1:]}),
        (View().concat(r"l\.\d", "l", stack=True), {"l.weight": np.stack([w, -w])}),
        (View().exclude("2").adapt("pytorch", "burn", {"l": "linear"}), {"l.0.weight": w.T}),
        (first.fit(fit), {"weight": w.astype(np.float16)}),
        (
            View().fit(
                {"l.2.weight": Target([4, -1], kind="linear")},
                stored_as="pytorch",
                wanted_as="burn",
            ),
            {"l.2.weight": -w.T},
        ),
    ]:
        assert_same(client.load("m", view), wanted)


def test_view_files(tmp_path):
    ready = list((PROJECT / "examples" / "views").glob("*.json"))
    assert ready and all(View.from_file(path).to_message().steps for path in ready)
    path = tmp_path / "view.json"
    path.write_text('\ufeff{"steps": [/* a */ {"rename": {"pattern": "//\\\\."},},]} // "b')
    assert View.from_file(path) == View().rename(r"//\.", "")
    for content, words in [
        ('{"step": []}', "step"),
        ('{"topLevelKey": "a", "top_level_key": "b"}', "twice"),
        ('{\n"top_level_key": "\\b"}', "line 2"),
        ("[]", "object"),
    ]:
        path.write_text(content)
        with pytest.raises(ValueError, match=f"view.json.*{words}"):
            View.from_file(path)


def test_upload_export_models_and_delete(client, tmp_path, capsys):
    folder = tmp_path / "local"
    (folder / ".cache").mkdir(parents=True)
    save_net(folder / ".cache")
    size = (folder / save_net(folder)).stat().st_size
    reports = []
    bundle = client.upload(folder, progress=lambda *report: reports.append(report))
    assert reports[-1] == (size, size)
    assert [(entry.model, entry.size_bytes) for entry in client.models("bundle:")] == [
        (bundle, size)
    ]
    assert client.prefetch(bundle) == bundle
    written = client.export(bundle, tmp_path / "out.safetensors", progress=True)
    assert "Exporting: 100%" in capsys.readouterr().err
    assert_same(load_file(written.paths[0]), NET)
    client.delete(bundle)
    with fails_with("MODEL_NOT_FOUND") as caught:
        client.manifest(bundle)
    copy = pickle.loads(pickle.dumps(caught.value))
    assert (copy.code, str(copy)) == ("NOT_FOUND", f"{copy.message} [MODEL_NOT_FOUND]")


def test_tree_and_config(client, root):
    nodes = client.tree(save_net(root), View().select("bias"))
    assert [node.key for node in nodes] == ["", "module", "fc", "0", "bias"]
    assert client.config(save_config(root)) == {**CONFIG, "args": {"width": 8}}
    assert client.config("config.pt", "seed") == 2**70


def test_graph_and_its_weights(client, root, tmp_path):
    shutil.copy(TINY_ONNX, root)
    graph = client.graph("tiny.onnx", dimensions={"batch": 5})
    assert [node.kind for node in graph.nodes] == ["Linear", "Relu", "Linear"]
    assert [each.size for each in graph.outputs[0].type.tensor.shape.dimensions] == [5, 2]
    stored = {t.name: onnx.numpy_helper.to_array(t) for t in onnx.load(TINY_ONNX).graph.initializer}
    weights = client.load("tiny.onnx", View().graph())
    np.testing.assert_array_equal(weights[graph.nodes[0].inputs[1].value], stored["fc.0.weight"].T)
    onnx.checker.check_model(client.export("tiny.onnx", tmp_path / "out.onnx").paths[0])


def test_graph_with_a_node_larger_than_a_message(server, client, root):
    model = save_custom_operator(root, attribute_bytes=5 << 20)
    graph = client.graph(model)
    assert graph.nodes[0].attributes[0].string_value == "b" * (5 << 20)
    printed = json.loads(server.cli("graph", model, "--json").stdout)
    assert json_format.ParseDict(printed["graph"], type(graph)()) == graph


def test_invalid_graph_gives_every_problem(client, root):
    model = onnx.load(TINY_ONNX)
    model.graph.node.extend(
        onnx.helper.make_node("Relu", [f"undefined{index}"], [f"out{index}"]) for index in range(99)
    )
    onnx.save(model, root / "bad.onnx")
    with pytest.raises(loadstone.GraphError) as caught:
        client.graph("bad.onnx")
    problems = " ".join(pickle.loads(pickle.dumps(caught.value)).problems)
    assert all(f"'undefined{index}'" in problems for index in range(99))


def test_generate_code(server, client, root, tmp_path):
    shutil.copy(TINY_ONNX, root)
    crate = tmp_path / "crate"
    written = client.generate_code("tiny.onnx", crate)
    wanted = server.files("GenerateCode", model="tiny.onnx", target="CODE_TARGET_BURN_0_21")
    assert {str(path.relative_to(crate)): path.read_bytes() for path in written.paths} == wanted
    with pytest.raises(FileExistsError):
        client.generate_code("tiny.onnx", crate)
    client.generate_code("tiny.onnx", crate, target="burn-0.22", overwrite=True)
    assert 'burn = { version = "0.22"' in (crate / "Cargo.toml").read_text()
    with pytest.raises(ValueError, match="not one of burn-0"):
        client.generate_code("tiny.onnx", crate, target="burn")
    with pytest.raises(loadstone.CodegenError) as caught:
        client.generate_code(save_custom_operator(root), tmp_path / "no")
    assert "odd" in [r.original_name for r in pickle.loads(pickle.dumps(caught.value)).refusals]
    assert not (tmp_path / "no").exists()


def test_custom_operators_and_optional_passes(client, root, tmp_path):
    model = onnx.parser.parse_model("""<ir_version: 10, opset_import: ["": 17, "com.microsoft": 1]>
        g (float[2,2] x) => (float y) <float[2] b = {1, 2}>
        { a = com.microsoft.SkipLayerNormalization(x, x, b)  y = Det(a) }""")
    onnx.save(model, root / "det.onnx")
    lowered = {"enabled_passes": ["lower_operators"]}
    assert not client.graph("det.onnx", **lowered).unknown_operators
    weights = client.load("det.onnx", loadstone.View().graph(**lowered))
    assert list(weights) == ["layernormalization1_weight"]
    with pytest.warns(match="src/custom.rs"):
        written = client.generate_code("det.onnx", tmp_path / "crate", custom_operators=True)
    assert tmp_path / "crate/src/custom.template.rs" in written.paths


def test_threads_deadlines_and_a_failing_callback(server, client, root):
    model = save_net(root)
    with ThreadPoolExecutor(8) as pool:
        for tensors in pool.map(lambda _: client.load(model, route="stream"), range(16)):
            assert_same(tensors, NET)

    def refuse(*_):
        raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        client.load(model, route="stream", progress=refuse)
    with pytest.raises(KeyboardInterrupt):
        client.upload(root / model, progress=refuse, timeout=60)
    server.kill()
    with fails_with("DEADLINE_PASSED"):
        client.load(model, timeout=0.2)


def test_messages_are_those_of_proto():
    """If this fails, run client/python/generate_messages."""
    protos = sorted((PROJECT / "proto" / "loadstone" / "v1").glob("*.proto"))
    assert protos
    for proto in protos:
        shipped = getattr(loadstone.v1, f"{proto.stem}_pb2").DESCRIPTOR
        files = [descriptor_pb2.FileDescriptorProto() for _ in range(2)]
        shipped.CopyToProto(files[0])
        api().FindFileByName(shipped.name).CopyToProto(files[1])
        # Whether default JSON names are spelled out depends on how protoc was run.
        ours, theirs = (
            [line for line in str(file).splitlines() if "json_name" not in line] for file in files
        )
        assert ours == theirs, proto.name


@pytest.mark.parametrize("source", ["wheel", "git"])
def test_installs_with_pip(server, root, tmp_path, source):
    def run(*command, **environment):
        env = clean_environment(**environment)
        subprocess.run(list(map(str, command)), cwd=tmp_path, env=env, check=True)

    package = tmp_path / "clone" / "client" / "python"
    shutil.copytree(PROJECT / "client" / "python", package)
    pip = [sys.executable, "-m", "pip", "--quiet"]
    if source == "wheel":
        run(*pip, "wheel", "--no-deps", package)
        (requirement,) = tmp_path.glob("*.whl")
    else:
        git = ["git", "-C", "clone", "-c", "user.name=test", "-c", "user.email=test@example.com"]
        for step in (["init"], ["add", "."], ["commit", "--no-gpg-sign", "-m", "Test"]):
            run(*git, *step)
        requirement = f"git+{(tmp_path / 'clone').as_uri()}#subdirectory=client/python"
    run(*pip, "install", "--no-deps", "--target", "site", requirement)
    for name in ("py.typed", "v1/view_pb2.pyi"):
        assert (tmp_path / "site" / "loadstone" / name).exists()
    script = f"""
import sys, loadstone, google.rpc.status_pb2, google.rpc.error_details_pb2
assert "/site/" in loadstone.__file__
assert loadstone.connect().load({save_net(root)!r})["steps"] == 7
assert "torch" not in sys.modules
"""
    run(sys.executable, "-c", script, PYTHONPATH="site", LOADSTONE_SERVER=server.address)
