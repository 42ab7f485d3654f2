"""Node cases with something in them changed at random give an IR or an error, and nothing worse."""

import random
from collections import Counter

import grpc
import numpy as np
from harness import reason_of
from onnx import AttributeProto, TensorProto, numpy_helper
from onnx_cases import case_names, load_case

SMALL = [0, 0, 1, 1, -1, 2, 3, -2, -5, 7]
NUMBERS = [*SMALL, 2**31, 2**55, 2**62, 2**63 - 1, -(2**63)]


def change_attribute(model, chance, numbers):
    attributes = [a for node in model.graph.node for a in node.attribute]
    for attribute in chance.sample(attributes, min(len(attributes), 1)):
        if attribute.type == AttributeProto.INT:
            attribute.i = chance.choice(numbers)
        elif attribute.type == AttributeProto.INTS:
            count = chance.choice([len(attribute.ints)] * 3 + [0, 1, 5])
            attribute.ints[:] = chance.choices(numbers, k=count)


def change_constant(model, chance, numbers):
    tensors = [t for t in model.graph.initializer if t.data_type != TensorProto.STRING]
    for tensor in chance.sample(tensors, min(len(tensors), 1)):
        array = numpy_helper.to_array(tensor).copy()
        if tensor.data_type == TensorProto.INT64 and array.size and chance.random() < 0.7:
            array.flat[chance.randrange(array.size)] = chance.choice(numbers)
        else:
            array = np.resize(array, chance.choices([0, 1, 1, 2, 3], k=chance.randint(0, 4)))
        tensor.CopyFrom(numpy_helper.from_array(array, tensor.name))


def change_wiring(model, chance, _):
    node = chance.choice(model.graph.node)
    sources = ["", *(tensor.name for tensor in model.graph.initializer)]
    if node.input:
        node.input[chance.randrange(len(node.input))] = chance.choice(sources)


def damaged(name, seed, numbers):
    """The case's model, with frozen inputs and untyped outputs, after a change or two."""
    chance = random.Random(f"{name} {seed}")
    model = load_case("node", name).frozen().model
    for output in model.graph.output:
        output.ClearField("type")
    changes = [change_attribute, change_constant, change_constant, change_wiring]
    for change in chance.choices(changes, k=chance.randint(1, 2)):
        change(model, chance, numbers)
    return model


def test_damaged_cases_are_inferred_or_refused(graphs, sample):
    outcomes = Counter()
    for name in sample(case_names("node")):
        try:
            graphs.graph(damaged(name, 0, NUMBERS))
            outcomes["inferred"] += 1
        except grpc.RpcError as error:
            assert reason_of(error) in ("GRAPH_INVALID", "LIMIT_EXCEEDED"), (name, error)
            outcomes["refused"] += 1
    assert min(outcomes["inferred"], outcomes["refused"]) > sample.least(200)
