"""Models whose names give them modules, lists and loops, or that try to confuse those."""

import random

import numpy as np
from burn_models import case_of, parse
from onnx import TensorProto, helper, numpy_helper
from onnxruntime.transformers.float16 import convert_float_to_float16
from onnxruntime.transformers.onnx_model import OnnxModel

WIDTH = 4
SIZES = ({"n": 3, "past": 2}, {"n": 1, "past": 5})


class Builder:
    """A model of float matrices of one width. Scopes are written as "layers.0/mlp"."""

    def __init__(self, exporter="torchscript"):
        self.exporter = exporter
        self.numbers = np.random.default_rng(0)
        self.nodes, self.weights, self.inputs, self.outputs = [], [], [], []

    def input(self, name, rows="n"):
        self.inputs.append(helper.make_tensor_value_info(name, TensorProto.FLOAT, [rows, WIDTH]))
        return name

    def output(self, name, value):
        self.node("", "Identity", value, output=name)
        self.outputs.append(helper.make_tensor_value_info(name, TensorProto.FLOAT, [None, WIDTH]))

    def weight(self, name, *shape):
        values = self.numbers.standard_normal(shape, np.float32) / 2
        self.weights.append(numpy_helper.from_array(values, name))
        return name

    def node(self, scope, op_type, *inputs, output=None, **attributes):
        own = f"{op_type}_{len(self.nodes)}"
        name = f"/{scope}/{own}" if self.exporter == "torchscript" else f"node_{own}"
        node = helper.make_node(op_type, inputs, [output or f"{own}_output"], name, **attributes)
        if self.exporter == "dynamo":
            steps = scope.split("/") if scope else []
            scopes = ["", *(".".join(steps[: i + 1]) for i in range(len(steps))), own]
            node.metadata_props.add(key="pkg.torch.onnx.stack_trace", value="long " * 1000)
            node.metadata_props.add(key="pkg.torch.onnx.name_scopes", value=repr(scopes))
        self.nodes.append(node)
        return node.output[0]

    def linear(self, scope, x):
        name = f"{scope.replace('/', '.')}.weight"
        if any(weight.name == name for weight in self.weights):
            name += str(len(self.weights))
        return self.node(scope, "MatMul", x, self.weight(name, WIDTH, WIDTH))

    def mlp(self, scope, x, activation="Tanh"):
        hidden = self.node(f"{scope}/act", activation, self.linear(f"{scope}/up", x))
        return self.linear(f"{scope}/down", hidden)

    def model(self):
        graph = helper.make_graph(self.nodes, "g", self.inputs, self.outputs, self.weights)
        return helper.make_model(graph, opset_imports=[helper.make_opsetid("", 23)], ir_version=10)


def decoder(layers=3, exporter="torchscript", tail=0, odd=(), masks=1, members=("key", "value")):
    """Layers with a cache, masks that the first computes for all, and a weight that all read.

    The layers take the masks in turns, and those that are numbered in `odd` differ.
    """
    b = Builder(exporter)
    x, mask = b.linear("model/embed", b.input("tokens")), b.input("mask")
    gain = b.weight("model.gain", WIDTH)
    shared = [b.node("model/layers.0/attn", op, mask) for op in ("Sigmoid", "Cos")[:masks]]
    present = {}
    for i in range(layers):
        attn = f"model/layers.{i}/attn"
        for member in members:
            new = b.linear(f"{attn}/{member[0]}_proj", x)
            past = b.input(f"past.{i}.{member}", "past")
            present[f"present.{i}.{member}"] = b.node(attn, "Concat", past, new, axis=0)
        key = b.node(attn, "Transpose", present[f"present.{i}.key"])
        scores = b.node(attn, "MatMul", b.node(attn, "Mul", x, shared[i % masks]), key)
        mixed = b.node(
            attn, "MatMul", b.node(attn, "Softmax", scores), present[f"present.{i}.value"]
        )
        x = b.node(f"model/layers.{i}", "Add", x, b.node(attn, "Mul", mixed, gain))
        mixed = b.mlp(f"model/layers.{i}/mlp", x, "Sin" if i in odd else "Tanh")
        x = b.node(f"model/layers.{i}", "Add", x, mixed)
    for _ in range(tail):
        x = b.node("", "Sin", x)
    b.output("logits", b.linear("head", x))
    for name, value in present.items():
        b.output(name, value)
    return b.model()


def half_decoder(keep_io_types):
    """As ONNX Runtime's converter saves it, with casts of no scope and the nodes sorted anew."""
    model = OnnxModel(convert_float_to_float16(decoder(4), keep_io_types=keep_io_types))
    model.topological_sort()
    return model.model


def stack(exporter="torchscript"):
    """Two lists of one type of block, in which the first block differs from the rest."""
    b = Builder(exporter)
    x = b.input("x")
    for stage in ("stage1", "stage2"):
        for i in range(4):
            x = b.mlp(f"{stage}.{i}", x, "Tanh" if i else "Sigmoid")
    b.output("y", x)
    return b.model()


def optimised(layers=3):
    """As ONNX Runtime's optimiser leaves a model: only the outputs of fused nodes have scopes."""
    b = Builder()
    x = b.node("embed", "Unsqueeze", b.input("x"), "axes")
    b.weights.append(numpy_helper.from_array(np.array([0]), "axes"))

    def fused(op_type, scope, *inputs, **attributes):
        output, name = f"/{scope}/Add_output_0", f"{op_type}_{len(b.nodes)}"
        node = helper.make_node(op_type, inputs, [output], name, "", "com.microsoft", **attributes)
        b.nodes.append(node)
        return output

    for i in range(layers):
        qkv = b.weight(f"qkv{i}", WIDTH, 3 * WIDTH), b.weight(f"qkv{i}_bias", 3 * WIDTH)
        mixed = fused("Attention", f"layer.{i}/attention", x, *qkv, num_heads=2)
        names = ("norm.weight", "norm.bias", "dense.bias")
        rest = [b.weight(f"layer.{i}.{name}", WIDTH) for name in names]
        mixed = b.linear(f"layer.{i}/dense", mixed)
        x = fused("SkipLayerNormalization", f"layer.{i}/norm", mixed, x, *rest)
    b.output("y", b.node("head", "Squeeze", x, "axes"))
    model = b.model()
    model.opset_import.add(domain="com.microsoft", version=1)
    return model


def skips():
    """Equal blocks whose results are read later too, so that no loop can call them."""
    b = Builder()
    values = [b.input("x")]
    for i in range(3):
        values.append(b.mlp(f"down.{i}", values[-1]))
    x = values.pop()
    for i in range(3):
        x = b.mlp(f"up.{i}", b.node(f"up.{i}", "Add", x, values.pop()))
    b.output("y", x)
    return b.model()


def two_states():
    """Each block hands on two values, and one of them is also an output."""
    b = Builder()
    x, y = b.input("a"), b.input("b")
    for i in range(5):
        mixed = b.node(f"h.{i}", "Sub", b.linear(f"h.{i}/f", x), y)
        x, y = b.node(f"h.{i}", "Tanh", mixed), b.linear(f"h.{i}/g", mixed)
        b.output(f"hidden_{i}", x)
    b.output("last", y)
    return b.model()


def many_ports():
    """Structs, a list that no loop reads, and numbers that make no list."""
    b = Builder()
    names = ["image.1", "Type", "device", "x_0", "x_1", "x_2", "unread", "0", "add1_out1"]
    values = [b.input(name) for name in names]
    del values[names.index("unread")]
    outputs = ["sum.0", "sum.2", "fn", "part.1.a", "part.0.a", "Outputs", "\u00e9\n*/ `"]
    for name, x, y in zip(outputs, values, values[1:], strict=False):
        b.output(name, b.node("", "Sub", x, y))
    return b.model()


def uneven_cache():
    """Items whose fixed extents differ, and of which the first is not read."""
    b = Builder()
    x = b.input("x")
    for i in range(3):
        for member in ("key", "value"):
            past = b.input(f"past.{i}.{member}", i + 1)
            b.output(f"present.{i}.{member}", b.node("", "Concat", past if i else x, x, axis=0))
    return b.model()


def alias_in_a_loop():
    """A scalar and a list of one are the same tensor, and clippy refuses `let a = a`."""
    body = """
        y1, y2 = Loop<body = step (int64 i, bool go, float s) => (bool on, float t, float[1] row) {
            on = Identity(go)  t = Neg(s)  sine = Sin(s)  one = Unsqueeze(sine, {0})  row = Abs(one)
        }>({{3}}, , start)
    """
    return parse("float start", body)


def weight_named_as_a_variable():
    """The loader finds its type by its path, which is what the IR calls `x`."""
    body = "a = Add(x, u)  y1 = Mul(a, v)  wide = Cast<to=11>(x)  y2 = Add(wide, input1)"
    model = parse("float[n,4] x", body, "float[4] u, float[4] v, double[4] input1")
    return case_of("structure_weight_name", model, SIZES, options={"precision": "DATA_TYPE_F32"})


AWKWARD_SCOPES = ["self", "Model", "ops", "B", "Linear", "tensor", "vec", "lib", "0", "a.b.c", "x"]
AWKWARD_SCOPES += ["device", "linear1", '"; panic!() //', "\u65e5\u672c", "long_name_" * 9, "type"]
AWKWARD_SCOPES += ["mapper", "load_from", "insert_axes"]


def awkward_scopes():
    b = Builder()
    x = b.input("x")
    for i, scope in enumerate(AWKWARD_SCOPES):
        inner = AWKWARD_SCOPES[i - 1]
        x = b.linear(f"{scope}/{scope}_", b.linear(f"{scope}/{inner}", x))
        x = b.node(scope, "Tanh", x)
    b.output("y", x)
    return b.model()


def scattered(seed, size=30):
    """A random graph in random scopes, which must make no difference to its results."""
    choices = random.Random(seed)
    b = Builder(choices.choice(["torchscript", "dynamo", "other"]))
    values = [b.input(f"in.{i}.{member}") for i in range(3) for member in "ab"]
    shared = b.weight("shared", WIDTH, WIDTH)
    scope = ""
    for _ in range(size):
        if choices.random() < 0.3:
            steps = [f"{choices.choice('pq')}.{choices.randrange(3)}", choices.choice("rs")]
            scope = "/".join(steps[: choices.randrange(3)])
        x, y = values[-1], choices.choice(values[-8:])
        kind = choices.choice(["linear", "linear", "shared", "Sub", "Mul"])
        if kind == "linear":
            x = b.linear(f"{scope}/{choices.choice('uvx')}", x)
        else:
            x = b.node(scope, *(("MatMul", x, shared) if kind == "shared" else (kind, x, y)))
        values.append(b.node(scope, "Sin", x))
    for i, value in enumerate([*choices.sample(values, 4), values[-1]]):
        b.output(f"out_{i}", value)
    return b.model()


def cases():
    models = {
        "decoder": decoder(),
        "dynamo_decoder": decoder(exporter="dynamo"),
        "nameless_decoder": decoder(exporter="other"),
        "decoder_in_parts": decoder(tail=210),
        "odd_ends": decoder(5, odd=(0, 4)),
        "odd_middle": decoder(5, odd=(2,)),
        "alternating_masks": decoder(5, masks=2),
        "wide_cache": decoder(members=("key", "value", "encoder_key", "other_encoder_value")),
        "uneven_cache": uneven_cache(),
        "alias_in_a_loop": alias_in_a_loop(),
        "stack": stack(),
        "optimised": optimised(),
        "skips": skips(),
        "two_states": two_states(),
        "many_ports": many_ports(),
        "awkward_scopes": awkward_scopes(),
        "long_scattered": scattered(0, size=400),
    }
    models |= {f"scattered{seed}": scattered(seed) for seed in range(1, 9)}
    plain = [case_of(f"structure_{name}", m, SIZES, atol=1e-4) for name, m in models.items()]
    halves = [
        case_of(f"structure_half{i}", half_decoder(bool(i)), SIZES, scaled_tolerance=5e-3)
        for i in range(2)
    ]
    return [*plain, *halves, weight_named_as_a_variable()]
