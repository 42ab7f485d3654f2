"""What GenerateCode writes and refuses. Nothing here needs Rust."""

import re

import burn_made_cases
import numpy as np
import pytest
from burn_crates import Case, generate
from burn_models import parse
from harness import refused
from onnx import helper, numpy_helper


@pytest.fixture
def crate(server, root):
    def generated(model, **options):
        case = Case("model", model, [], options=options)
        generate(server, root, case)
        return case

    return generated


def test_the_source_reads_well(crate):
    body = """
        a = Conv<pads=[1,1,1,1]>(image, w)  b = Relu(a)  c = Add(b, a)
        d = ReduceMean<keepdims=0>(c, {2, 3})  y = Gemm<transB=1>(d, head, bias)
    """
    weights = "float[8,3,3,3] w, float[10,8] head, float[10] bias"
    files = crate(parse("float[n,3,h,w] image", body, weights)).files
    assert list(files) == ["Cargo.toml", "src/lib.rs", "src/ops.rs", "model.bpk"]
    source = files["src/lib.rs"].decode()
    for expected in (
        """
use burn::module::Module;
use burn::nn::conv::{Conv2d, Conv2dConfig};
use burn::nn::{Linear, LinearConfig, PaddingConfig2d};
use burn::tensor::backend::Backend;
use burn::tensor::{Bytes, DType, Tensor};
""",
        """
#[derive(Module, Debug)]
pub struct Model<B: Backend> {
    conv2d1: Conv2d<B>,
    linear1: Linear<B>,
}
""",
        """
            conv2d1: Conv2dConfig::new([3, 8], [3, 3])
                .with_padding(PaddingConfig2d::Explicit(1, 1, 1, 1))
                .with_bias(false)
                .init(device),
            linear1: LinearConfig::new(8, 10).with_bias(true).init(device),
""",
        """
    pub fn forward(&self, input1: Tensor<B, 4>) -> Tensor<B, 2> {
        ops::expect_dims("input1", input1.dims(), [None, Some(3), None, None]);
        let input1 = input1.cast(DType::F32);
        let conv2d1_out1 = self.conv2d1.forward(input1);
        let relu1_out1 = ops::relu(conv2d1_out1.clone());
        let add1_out1 = relu1_out1.add(conv2d1_out1);
""",
    ):
        assert expected in source
    assert re.findall(r"fn (\w+)", files["src/ops.rs"].decode()) == ["relu", "expect_dims"]


def test_two_servers_give_the_same_bytes(start_server, root):
    for make in (burn_made_cases.long_chain, burn_made_cases.control_flow):
        first, second = make(), make()
        assert generate(start_server(root=root), root, first)
        assert generate(start_server(root=root), root, second)
        assert first.files == second.files


@pytest.mark.large
def test_a_large_graph_is_split(crate):
    body = "v0 = Neg(x)" + "".join(f" v{i + 1} = Sin(v{i})" for i in range(20_000))
    files = crate(parse("float[n] x", body + " y = Add(x, v20000)")).files
    sizes = [
        len(re.findall(rb"\.(?:sin|neg|add)\(", text))
        for path, text in files.items()
        if path.startswith("src/part")
    ]
    assert sum(sizes) == 20_002
    assert min(sizes) >= 64 and max(sizes) <= 256


def test_parts_share_one_copy_of_a_weight(crate, server, root):
    (root / "weights.bpk").write_bytes(crate(burn_made_cases.long_chain().model).files["model.bpk"])
    assert sorted(tensor.shape for tensor in server.read("weights.bpk").values()) == [[3], [3, 3]]


@pytest.mark.parametrize("lead", range(4))
def test_a_sum_in_f32_moves_no_weight_to_another_part(crate, lead):
    """Users' own files of weights depend on those paths."""

    def paths(name, code):
        step = f"""
            q# = MatMul(x#, a#)  r# = MatMul(x#, b#)  t# = Add(q#, r#)  u# = Cast<to=1>(t#)
            p# = Softmax(u#)  h# = Cast<to={code}>(p#)  x@ = MatMul(h#, c#)
        """
        body = "".join(f" x{i + 1} = Sin(x{i})" for i in range(lead))
        layers = range(lead, lead + 50)
        body += "".join(step.replace("#", str(i)).replace("@", str(i + 1)) for i in layers)
        weights = ", ".join(f"{name}[4,4] {letter}{i}" for i in layers for letter in "abc")
        case = crate(parse(f"{name}[4,4] x0", f"{body} y = Neg(x{lead + 50})", weights))
        return set(re.findall(rb"part\d+\.linear\d+", case.files["model.bpk"]))

    half = paths("float16", 10)
    assert len(half) == 150 and half == paths("double", 11)


def test_names_stay_in_comments(crate):
    case = crate(burn_made_cases.hostile_names().model)
    assert list(case.files) == ["Cargo.toml", "src/lib.rs", "src/ops.rs", "model.bpk"]
    lines = case.files["src/lib.rs"].decode().splitlines()
    named = [line for line in lines if "compile_error" in line or "*/" in line]
    assert named and all(line.lstrip().startswith("/// ") for line in named)
    assert not any(text in line for line in lines for text in ("```", "\u202e", "\u2066"))


def test_weights_take_the_precision_unless_they_would_overflow(crate, server, root):
    model = parse("float[n,2] x", "a = MatMul(x, w)  y = Mul(a, {1.0, -1.0e30})", "float[2,2] w")
    (root / "weights.bpk").write_bytes(crate(model, precision="DATA_TYPE_F16").files["model.bpk"])
    stored = server.read("weights.bpk")
    weight = next(tensor for tensor in model.graph.initializer if tensor.name == "w")
    expected = numpy_helper.to_array(weight).astype(np.float16)
    np.testing.assert_array_equal(stored.pop("linear1.weight").array, expected, strict=True)
    assert [tensor.dtype for tensor in stored.values()] == ["F32"]


def test_every_refused_node_is_named(crate):
    body = """
        a = Det(x)  fine = Relu(a)  y1 = ReduceSum(x, axes)  y2 = Cast<to=8>(fine)
        y3 = If(c) <then_branch = t () => (float[3,3] p) { p = Unique<axis=0>(x) },
                    else_branch = e () => (float[3,3] q) { q = Pad<mode="odd">(x, {0, 0, 0, 0}) }>
    """
    model = parse("float[3,3] x, int64[1] axes, bool c", body)
    model.graph.node[0].name = "first\none"
    model.graph.node.append(helper.make_node("Thing", ["x"], ["y4"], domain="my.ops"))
    model.graph.output.add(name="y4")
    model.opset_import.add(domain="my.ops", version=1)
    refusals = {refusal.op_type: refusal for refusal in crate(model).refusals}
    words = {
        "Det": "not supported",
        "ReduceSum": "make it an initializer",
        "Cast": "no type STRING",
        "Unique": "not supported",
        "Pad": "mode 'odd'",
        "my.ops.Thing": "not supported",
    }
    assert refusals.keys() == words.keys()
    assert all(words[op] in refusal.reason for op, refusal in refusals.items())
    assert (refusals["Det"].node, refusals["Det"].original_name) == ("det1", "first\\none")


def with_domains(model):
    for domain in ("com.microsoft", "com.microsoft.nchwc", "my"):
        model.opset_import.add(domain=domain, version=1)
    return model


@pytest.mark.parametrize(
    ("inputs", "body", "opset", "blamed", "words"),
    [
        # Its readers are of an old opset, lack a rank, or read a type that Burn lacks.
        (
            "float[1,3] x",
            "a = GRUUnit(x)  b = Squeeze<axes=[0]>(x)  y = Add(a, b)",
            8,
            "GRUUnit",
            "value_info",
        ),
        (
            "float[2,3] x",
            "a = my.Op(x)  y = com.microsoft.FusedMatMul<transA=1>(a, x)",
            17,
            "my.Op",
            "value_info",
        ),
        (
            "float[2] x",
            "a = Cast<to=8>(x)  b = Concat<axis=0>(a, a)  y = Cast<to=1>(b)",
            17,
            "Cast",
            "STRING",
        ),
        ("string[2] x", "y = Concat<axis=0>(x, x)", 17, "", "STRING"),
        ("float[] x", "y = com.microsoft.FusedMatMul<transA=1>(x, x)", 17, "", "declare its shape"),
        (
            "float[2] x, int64 n",
            "none = SequenceEmpty()  all = Loop(n, , none) <body = b (i, go, s) => (go, t)"
            " { a = my.Op(x)  t = SequenceInsert(s, a) }>  y = ConcatFromSequence<axis=0>(all)",
            17,
            "my.Op",
            "value_info",
        ),
        (
            "float[2] x",
            "y = com.microsoft.nchwc.Conv(x)",
            17,
            "com.microsoft.nchwc.Conv",
            "EXTENDED",
        ),
        ("float[2,2] x", "a = Det(x)  y = Neg(a)", 17, "Det", "--custom-ops"),
        (
            "float[2] x",
            "y = com.microsoft.Gelu<odd=1>(x)",
            17,
            "com.microsoft.Gelu",
            "'odd' is not supported; export",
        ),
        (
            "int32[2] x",
            "y = com.microsoft.QuickGelu(x)",
            17,
            "com.microsoft.QuickGelu",
            "in the Sigmoid",
        ),
        ("float[2] x", "y = Tile(x, {{2}}, {{0}})", 5, "Tile", "the first Tile"),
    ],
)
def test_only_the_node_at_fault_is_blamed(crate, inputs, body, opset, blamed, words):
    [refusal] = crate(with_domains(parse(inputs, body, opset=opset))).refusals
    assert refusal.op_type == blamed
    assert words in refusal.reason


def test_the_remedies_work(crate):
    model = with_domains(parse("float[2] x", "a = my.Op(x)  y = com.microsoft.Gelu(a)"))
    [refusal] = crate(model, custom_operators=True).refusals
    assert "declare the type and shape of its output 0" in refusal.reason
    model.graph.value_info.append(helper.make_tensor_value_info("a", 1, [2]))
    [refusal] = crate(model).refusals
    assert "lets you write the node yourself" in refusal.reason
    assert "src/custom.template.rs" in crate(model, custom_operators=True).files
    _, refusal = crate(model, graph={"disabled_passes": ["lower_operators"]}).refusals
    assert "lower_operators on" in refusal.reason


def test_a_custom_operator_s_names_stay_text(crate):
    model = with_domains(parse("float[2] x", "y = my.Op(x)"))
    hostile = '9"); compile_error!("\n'
    model.graph.node[0].op_type = hostile
    for name in (hostile, hostile + "!", "fn"):
        model.graph.node[0].attribute.append(helper.make_attribute(name, hostile))
    model.graph.output[0].CopyFrom(helper.make_tensor_value_info("y", 1, [2]))
    files = crate(model, custom_operators=True).files
    source = (files["src/lib.rs"] + files["src/custom.template.rs"]).decode()
    code = "".join(line for line in source.splitlines() if not line.lstrip().startswith("//"))
    assert "compile_error!" not in code and "pub fn operator_9_compile_error_1<" in code
    assert re.findall(r"attr_\w+", code) == [
        "attr_9_compile_error",
        "attr_9_compile_error_2",
        "attr_fn",
    ]


def test_custom_calls_share_a_bound_on_their_size(crate):
    model = with_domains(parse("float[2] x", "a = my.Op(x)  y = my.Op(a)"))
    model.graph.value_info.append(helper.make_tensor_value_info("a", 1, [2]))
    model.graph.output[0].CopyFrom(helper.make_tensor_value_info("y", 1, [2]))
    for each in model.graph.node:
        each.attribute.append(helper.make_attribute("text", "a" * 300_000))
    [refusal] = crate(model, custom_operators=True).refusals
    assert refusal.node == "op2" and "at most 500000" in refusal.reason


def test_a_sequence_that_nothing_reads_is_no_parameter(crate):
    source = crate(parse("seq(float[2]) s, float[2] x", "y = Neg(x)")).files["src/lib.rs"]
    assert re.search(rb"forward\(&self, input1: Tensor<B, 1>\)", source)


def test_a_seed_brings_a_warning(server, root):
    model = parse("float[2] x", "y1 = Bernoulli<seed=1.0>(x)  y2 = RandomNormalLike<seed=2.0>(x)")
    (root / "m.onnx").write_bytes(model.SerializeToString())
    first, *_ = server.call("GenerateCode", model="m.onnx", target="CODE_TARGET_BURN_0_21")
    [warning] = first.warnings
    assert "B::seed" in warning


@pytest.mark.large
def test_all_of_very_many_refusals_arrive(crate):
    body = "v0 = Neg(x)" + "".join(f" v{i + 1} = StringNormalizer(v{i})" for i in range(5000))
    assert len(crate(parse("float[n] x", body + " y = Neg(v5000)")).refusals) == 5000


@pytest.mark.parametrize(
    ("inputs", "body", "words"),
    [
        ("float[] x", "y = Relu(x)", "unknown rank"),
        ("float[n] x, int64[k] s", "y = Reshape(x, s)", "length is known"),
        ("float[n,1] x", "y = Squeeze(x)", "name the axes"),
        ("float[2] x, bool t", "y = Dropout(x, {{0.5}}, t)", "training mode"),
        ("float[n] x", "y = Slice(x, {-1}, {2147483647}, {0}, {-1})", "INT64_MIN"),
        ("float[n] x", "y = Slice(x, {-1}, {9223372036854775807}, {0}, {-1})", "INT64_MIN"),
        ("float[2] x", "a = Unsqueeze(x, {0})  y = SequenceConstruct(x, a)", "differ in rank"),
        ("float[4] x", "y = SplitToSequence<keepdims=0>(x, {{1}})", "runtimes disagree"),
        ("float[4] x", "y = SplitToSequence<keepdims=0>(x)", "sequence of scalars"),
        ("int32[2] x", "y = Sin(x)", "type I32"),
        (
            "float[1,1,n] x",
            'y = Resize<mode="linear", coordinate_transformation_mode="align_corners">'
            "(x, , {1.0, 1.0, 1.5})",
            "runtimes disagree",
        ),
        (
            "float[2] x, bool c",
            "y = If(c) <then_branch = t () => (float[2] p) { p = Neg(x) },"
            " else_branch = e () => (float[1,2] q) { q = Unsqueeze(x, {0}) }>",
            "different ranks",
        ),
    ],
)
def test_what_cannot_be_honoured_is_refused(crate, inputs, body, words):
    [refusal] = crate(parse(inputs, body)).refusals
    assert words in refusal.reason


@pytest.mark.parametrize(
    "options",
    [
        *(
            {"crate_name": name}
            for name in ('a"\nb', "../a", "1a", "A", "fn", "burn-store", "a" * 65)
        ),
        {"precision": "DATA_TYPE_I8"},
        {"precision": "DATA_TYPE_F8_E4M3"},
    ],
)
def test_bad_options_are_refused(server, root, options):
    (root / "m.onnx").write_bytes(parse("float[2] x", "y = Neg(x)").SerializeToString())
    with refused("INVALID_REQUEST"):
        server.files("GenerateCode", model="m.onnx", target="CODE_TARGET_BURN_0_21", **options)


def test_a_list_that_keeps_growing_is_not_spelt_out_each_time(crate):
    def size(count):
        body = "".join(f" s{i + 1} = Concat<axis=0>(s0, s{i})" for i in range(count))
        model = parse("float[a,b,c,d] x", f"s0 = Shape(x) {body} y = Neg(s{count})")
        return sum(map(len, crate(model).files.values()))

    assert size(400) < 3 * size(200)
