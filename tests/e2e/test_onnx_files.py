"""How ONNX files store tensors, what can be wrong with them, and very large ones."""

import os

import numpy as np
import onnx
import pytest
from harness import refused
from onnx import TensorProto, helper, numpy_helper
from onnx_graphs import (
    attributes,
    ints,
    make_graph,
    make_model,
    node,
    random,
    run,
    tensor_type,
    value,
)

TYPES = [name for name in TensorProto.DataType.keys()[1:] if name != "STRING"]


def holding(*tensors, **more):
    """A model whose outputs are these initializers."""
    model = make_model([], {}, " ".join(tensor.name for tensor in tensors), **more)
    model.graph.initializer.extend(tensors)
    return model


def varint(number):
    low, high = number & 0x7F, number >> 7
    return bytes([low | 0x80]) + varint(high) if high else bytes([low])


def field(number, content):
    return varint(number << 3 | 2) + varint(len(content)) + content


def external(name, shape, element=TensorProto.FLOAT, **entries):
    tensor = TensorProto(name=name, dims=shape, data_type=element, data_location="EXTERNAL")
    for key, text in entries.items():
        tensor.external_data.add(key=key, value=str(text))
    return tensor


@pytest.mark.parametrize("count", [0, 5, 40_001])
@pytest.mark.parametrize("name", TYPES)
def test_every_element_type_raw_and_typed(graphs, name, count):
    element = TensorProto.DataType.Value(name)
    numbers = np.random.default_rng(0).integers(-100, 100, count)
    numbers = 2.0 ** (numbers % 9) if name == "FLOAT8E8M0" else numbers
    array = numbers.astype(helper.tensor_dtype_to_np_dtype(element))
    if name.startswith("COMPLEX"):
        array += 1j * numbers[::-1]
    raw = numpy_helper.from_array(array, "raw")
    typed = helper.make_tensor("typed", element, [count], array)
    assert not typed.raw_data
    saved = graphs.save(holding(raw, typed))
    assert [t.data for t in graphs.server.read(saved).values()] == [raw.raw_data] * 2
    for tensor in graphs.export(saved).graph.initializer:
        assert (tensor.data_type, tensor.dims, tensor.raw_data) == (element, [count], raw.raw_data)


def test_a_range_of_a_long_run_of_varints(graphs):
    array = np.random.default_rng(0).integers(-(2**62), 2**62, 30_000)
    saved = graphs.save(holding(helper.make_tensor("t", TensorProto.INT64, array.shape, array)))
    wanted = {"name": "t", "offset": 65_533, "length": 70_001}
    assert graphs.server.read(saved, tensors=[wanted])["t"].data == array.tobytes()[65_533:135_534]


def test_fields_may_be_unpacked_split_and_in_any_order(graphs):
    numbers = np.arange(3, dtype=np.float32)
    header = TensorProto(name="t", data_type=TensorProto.FLOAT).SerializeToString()
    unpacked = varint(4 << 3 | 5) + numbers[:1].tobytes()
    tensor = (
        unpacked + field(99, b"new") + field(4, numbers[1:].tobytes()) + header + field(1, b"\3")
    )
    content = make_model([], {}, "t").SerializeToString() + field(7, field(5, tensor))
    (parsed,) = onnx.load_from_string(content).graph.initializer
    served = graphs.server.read(graphs.save(content))["t"].array
    np.testing.assert_array_equal(served, numpy_helper.to_array(parsed), strict=True)


def test_strings_are_in_the_graph(graphs):
    words = helper.make_tensor("words", TensorProto.STRING, [2], [b"caf\xc3\xa9", b"\xff"])
    saved = graphs.save(holding(words))
    assert graphs.graph(saved).constants[0].strings == words.string_data
    assert graphs.export(saved).graph.initializer[0] == words
    assert [entry.name for entry in graphs.server.manifest(saved).unsupported] == ["words"]


def test_stored_weights_have_a_manifest_and_views(graphs):
    model = make_model([node("MatMul", "x w", "y")], {"x": [2, 3]}, "y", {"w": random(3, 4)})
    helper.set_model_props(model, {"licence": "MIT"})
    uploaded = graphs.server.upload(model.SerializeToString())
    manifest = graphs.server.manifest(uploaded)
    assert (manifest.format, manifest.metadata) == ("onnx", {"licence": "MIT"})
    transposed = graphs.server.read(uploaded, {"steps": [{"permute": {}}]})["w"].array
    np.testing.assert_array_equal(transposed, random(3, 4).T)
    assert graphs.export(uploaded).metadata_props == model.metadata_props


def test_an_input_with_an_initializer_is_a_constant(graphs):
    model = make_model([node("Add", "x w", "y")], {"x": [3], "w": [3]}, "y", {"w": random(3)})
    graph = graphs.check(model)
    assert [input.original_name for input in graph.inputs] == ["x"]
    assert "'w'" in graph.warnings[0]


def test_dimensions_are_numbers_symbols_or_unknown(graphs):
    shapes = {"a": ["n", None, 0, -1, "?"], "b": [], "c": None}
    graph = graphs.graph(make_model([], shapes, "a b c"))
    assert [tensor_type(i.type)[1] for i in graph.inputs] == [["n", None, 0, None, None], [], None]


def test_sequences_optionals_and_maps(graphs):
    tensor = helper.make_tensor_type_proto(TensorProto.FLOAT, [2])
    nested = helper.make_sequence_type_proto(helper.make_map_type_proto(TensorProto.INT64, tensor))
    inputs = [helper.make_value_info("x", helper.make_optional_type_proto(nested))]
    model = make_model([], inputs, inputs)
    assert tensor_type(graphs.graph(model).inputs[0].type.optional.sequence.map.value) == (
        "F32",
        [2],
    )
    assert graphs.export(model).graph.output == inputs


def sparse_model(indices, dims=(2, 3)):
    values = numpy_helper.from_array(np.float32([5, 7]), "s")
    sparse = helper.make_sparse_tensor(values, numpy_helper.from_array(ints(*indices)), dims)
    return make_model([node("Add", "x s", "y")], {"x": [1]}, "y", sparse_initializer=[sparse])


@pytest.mark.parametrize("indices", [[1, 5], [[0, 1], [1, 2]]])
def test_sparse_initializers(graphs, indices):
    graphs.check(sparse_model(indices))
    served = graphs.server.read(graphs.save(sparse_model(indices)))["s"].array
    np.testing.assert_array_equal(served, [[0, 5, 0], [0, 0, 7]])


def nested_graphs(depth):
    graph = make_graph([], {}, "x").SerializeToString()
    for _ in range(depth):
        attribute = field(1, b"body") + field(6, graph)
        graph = field(1, field(4, b"Nest") + field(5, attribute))
    return make_model([], {"x": [1]}, "x").SerializeToString() + field(7, graph)


def tensor(**fields):
    return holding(TensorProto(**{"name": "bad", "data_type": TensorProto.FLOAT, **fields}))


GOOD = holding(numpy_helper.from_array(random(50), "w")).SerializeToString()
BROKEN = {
    "short raw": (tensor(dims=[2], raw_data=bytes(7)), "FILE_MALFORMED", "'bad'"),
    "long raw": (tensor(dims=[2], raw_data=bytes(12)), "FILE_MALFORMED", "takes 8"),
    "no data": (tensor(), "FILE_MALFORMED", "holds 0 bytes"),
    "wrong field": (tensor(dims=[1], int32_data=[1]), "FILE_MALFORMED", "'bad'"),
    "both": (tensor(dims=[1], raw_data=bytes(4), float_data=[1]), "FILE_MALFORMED", "both"),
    "negative": (tensor(dims=[-1]), "FILE_MALFORMED", "'bad'"),
    "overflow": (tensor(dims=[1 << 32] * 2), "FILE_MALFORMED", "'bad'"),
    "rank": (tensor(dims=[1] * 100, float_data=[1]), "LIMIT_EXCEEDED", "max-rank"),
    "type": (tensor(data_type=99), "FORMAT_UNSUPPORTED", "99"),
    "raw strings": (
        tensor(data_type=TensorProto.STRING, raw_data=b"a"),
        "FILE_MALFORMED",
        "strings",
    ),
    "twins": (holding(*[numpy_helper.from_array(ints(1), "w")] * 2), "GRAPH_INVALID", "duplicate"),
    "sparse order": (sparse_model([5, 1]), "FILE_MALFORMED", "ascending"),
    "sparse range": (sparse_model([[0, 3], [1, 1]]), "FILE_MALFORMED", "outside"),
    "sparse size": (sparse_model([1, 5], [1 << 40]), "LIMIT_EXCEEDED", "dense size"),
    "truncated": (GOOD[:100], "FILE_TRUNCATED", "truncated"),
    "no graph": (onnx.ModelProto(ir_version=8, producer_name="p"), "FILE_MALFORMED", "no graph"),
    "garbage after": (GOOD + bytes(8), "FILE_MALFORMED", f"byte {len(GOOD)}"),
    "deep": (nested_graphs(3000), "LIMIT_EXCEEDED", "nesting"),
}


@pytest.mark.parametrize("name", BROKEN)
def test_broken_files(graphs, name):
    model, reason, words = BROKEN[name]
    saved = graphs.save(model)
    with refused(reason, words):
        graphs.graph(saved)
    with refused(reason, words):
        graphs.server.manifest(saved)


def test_only_onnx_has_a_graph(graphs):
    header = b'{"w":{"dtype":"U8","shape":[1],"data_offsets":[0,1]}}'
    with refused("NOT_A_MODEL", "not an ONNX model"):
        graphs.graph(len(header).to_bytes(8, "little") + header + b"\1")
    with refused("NOT_A_MODEL", "git lfs pull"):
        graphs.graph(b"version https://git-lfs.github.com/spec/v1\n")


def test_names_that_are_not_utf8(graphs):
    model = make_model([node("Add", "QQ ZZ", "y", name="QQ")], {"QQ": [1]}, "y", {"ZZ": random(1)})
    saved = graphs.save(model.SerializeToString().replace(b"QQ", b"\xffa").replace(b"ZZ", b"\xffb"))
    assert graphs.graph(saved).inputs[0].original_name == r"\xffa"
    assert list(graphs.server.read(saved)) == [r"\xffb"]


def test_external_data_everywhere(graphs):
    inner = make_graph([node("Add", "x deep", "result")], {}, "result", {"deep": random(2, 3)})
    nodes = [
        node("Constant", "", "c", value=numpy_helper.from_array(random(3), "c")),
        node("If", "flag", "i", then_branch=inner, else_branch=inner),
        node("Sum", "i c w", "y"),
    ]
    inputs = [value("x", [2, 3]), value("flag", [], TensorProto.BOOL)]
    model = make_model(nodes, inputs, "y", {"w": random(2, 1)})
    feeds = {"x": random(1, 3).repeat(2, 0), "flag": np.array(True)}
    wanted = run(model, feeds)
    folder = graphs.root / "everywhere"
    folder.mkdir()
    options = {"location": "weights", "size_threshold": 0, "convert_attribute": True}
    onnx.save(model, folder / "model.onnx", save_as_external_data=True, **options)

    uploads = {path.name: graphs.server.upload(path.read_bytes()) for path in folder.iterdir()}
    bundle = graphs.server.call("CreateBundle", files=uploads).model
    for name in ("everywhere", bundle):
        np.testing.assert_array_equal(run(graphs.export(name), feeds), wanted)
    with refused("FILE_MISSING", "weights"):
        graphs.graph(uploads["model.onnx"])


def test_external_data_is_confined(graphs, tmp_path):
    secret, inside = tmp_path / "secret", graphs.root / "inside.bin"
    for path in (secret, inside):
        path.write_bytes(random(4).tobytes())
    (graphs.root / "leaves").symlink_to(secret)
    (graphs.root / "stays").symlink_to(inside)

    def read(**entries):
        return graphs.server.read(graphs.save(holding(external("w", [2], **entries))))["w"].array

    np.testing.assert_array_equal(read(location="./stays", offset=4), random(4)[1:3])
    for reason, entries in [
        ("INVALID_PATH", {"location": secret}),
        ("INVALID_PATH", {"location": os.path.relpath(secret, graphs.root)}),
        ("INVALID_PATH", {"location": "inside.bin\0"}),
        ("PATH_OUTSIDE_ROOTS", {"location": "leaves"}),
        ("FILE_MISSING", {"location": "secret", "basepath": tmp_path}),
        ("FILE_TRUNCATED", {"location": "inside.bin", "offset": 12}),
        ("FILE_TRUNCATED", {"location": "inside.bin", "offset": 2**64 - 4}),
        ("FILE_MALFORMED", {"location": "inside.bin", "offset": -4}),
        ("FILE_MALFORMED", {"location": "inside.bin", "length": 16}),
        ("FILE_MALFORMED", {}),
    ]:
        with refused(reason, "'w'"):
            read(**entries)


def test_changed_external_data_is_not_served_from_the_cache(graphs):
    saved = graphs.save(holding(external("w", [1], location="changing.bin")))
    for number in (1, 2):
        (graphs.root / "new.bin").write_bytes(np.float32(number).tobytes())
        (graphs.root / "new.bin").replace(graphs.root / "changing.bin")
        assert graphs.graph(saved).constants[0].floats == [number]


@pytest.mark.large
def test_a_model_past_2_gib_is_exported_with_a_data_file(graphs, tmp_path):
    rows, row = (1 << 19) + 1, random(1024)
    with (graphs.root / "huge.bin").open("wb") as holey:
        holey.seek((rows - 1) * row.nbytes)
        holey.write(row.tobytes())
    nodes = [node("Gather", "table index", "found"), node("Add", "found bias", "y")]
    model = make_model(nodes, [value("index", [], TensorProto.INT64)], "y", {"bias": row * 2})
    model.graph.initializer.append(external("table", [rows, 1024], location="huge.bin"))
    request = {"model": graphs.save(model), "format": "EXPORT_FORMAT_ONNX", "file_name": "big.onnx"}
    for response in graphs.server.call("ExportModel", **request):
        for chunk in response.chunks:
            (tmp_path / chunk.path).touch()
            # Runs of zeros stay holes.
            if np.frombuffer(chunk.data, np.uint8).any():
                with (tmp_path / chunk.path).open("r+b") as file:
                    os.pwrite(file.fileno(), chunk.data, chunk.offset)
    assert sorted(path.name for path in tmp_path.iterdir()) == ["big.onnx", "big.onnx.data"]
    (got,) = run(tmp_path / "big.onnx", {"index": np.array(rows - 1)})
    np.testing.assert_array_equal(got, row + row * 2)


@pytest.mark.large
def test_100_000_unsorted_nodes_reach_a_client_with_the_default_limit(graphs):
    count = 100_000
    nodes = [node("Relu", f"v{i}", f"v{i + 1}") for i in reversed(range(count))]
    graph = graphs.graph(make_model(nodes, {"v0": ["batch", 8]}, f"v{count}"))
    assert graph.ByteSize() > 4 << 20
    assert [n.outputs[0].original_name for n in graph.nodes] == [f"v{i + 1}" for i in range(count)]


def test_a_node_larger_than_a_message_arrives_in_fragments(graphs):
    vocabulary = "word " * (1 << 20)
    nodes = [node("Tokenize", "x", "y", domain="custom", vocabulary=vocabulary)]
    graph = graphs.graph(make_model(nodes, {"x": [1]}, "y"))
    assert attributes(graph.nodes[0]) == {"vocabulary": vocabulary}
