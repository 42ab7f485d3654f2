"""The test cases of the onnx package, as cases for the code generator."""

import re
from dataclasses import replace

import onnx
from burn_build import BURN_0_21
from burn_crates import Case, generate
from burn_models import runs_of
from harness import PROJECT
from onnx import numpy_helper
from onnx_case_files import suite_folder

# The inputs that Rust may need at compile time, by their names in the operators' schemas.
SETTINGS = {"axes", "axis", "scales", "ratio", "training_mode"}


def read_value(path, value):
    if value.type.HasField("tensor_type"):
        return numpy_helper.to_array(onnx.load_tensor(path))
    return numpy_helper.to_list(onnx.SequenceProto.FromString(path.read_bytes()))


def read_tensors(folder, stem, values):
    """None if some value is no tensor or sequence of them: such a case is always refused."""
    types = ((value.type, value.type.sequence_type.elem_type) for value in values)
    if not all(any(each.HasField("tensor_type") for each in pair) for pair in types):
        return None
    return [read_value(folder / f"{stem}_{i}.pb", value) for i, value in enumerate(values)]


def inputs_of(model):
    weights = {tensor.name for tensor in model.graph.initializer}
    return [value for value in model.graph.input if value.name not in weights]


def corrected(case):
    """Mends the few cases whose recorded outputs a right crate does not give."""
    [(inputs, _)] = case.runs
    if any(re.match("Random|Bernoulli|Multinomial", op) for op in operators_of(case.model.graph)):
        return replace(case, is_random=True)
    if case.name.endswith("dilations_large_count_include_pad_is_1_ceil_mode_is_True"):
        # The record counts places past the padding. ONNX Runtime and onnx 1.22 do not.
        return replace(case, runs=runs_of(case.model, [inputs]))
    if case.name == "test_attention_4d_causal_fp16_expanded":
        # Two steps of F16 are more than the usual tolerance.
        return replace(case, rtol=2e-3)
    return case


def as_given(folder):
    model, data = onnx.load(folder / "model.onnx"), folder / "test_data_set_0"
    inputs = read_tensors(data, "input", inputs_of(model))
    outputs = read_tensors(data, "output", model.graph.output)
    return corrected(Case(folder.name, model, [(inputs, outputs)]))


def settings_of(graph):
    """The names of the values that are read as settings and as nothing else."""
    settings, data = set(), set()
    for node in graph.node:
        if not onnx.defs.has(node.op_type, node.domain):
            return set()
        formals = onnx.defs.get_schema(node.op_type, node.domain).inputs
        for i, name in enumerate(node.input):
            (settings if formals[min(i, len(formals) - 1)].name in SETTINGS else data).add(name)
    return settings - data


def copy_of(case, suffix=""):
    model = onnx.ModelProto()
    model.CopyFrom(case.model)
    return replace(case, name=case.name + suffix, model=model)


def frozen(case, names, suffix=""):
    """The case with the inputs of these names as initializers, or None if it has none."""
    [(inputs, outputs)] = case.runs
    values = inputs_of(case.model)
    if inputs is None or not any(value.name in names for value in values):
        return None
    case, data = copy_of(case, suffix), []
    for value, array in zip(values, inputs, strict=True):
        if value.name in names and not isinstance(array, list):
            case.model.graph.initializer.append(numpy_helper.from_array(array, value.name))
            case.model.graph.input.remove(value)
        else:
            data.append(array)
    case.runs = [(data, outputs)]
    return case


def with_weights(case):
    """All inputs but the first are initializers, as a real model's are."""
    return frozen(case, {value.name for value in inputs_of(case.model)[1:]}, "-weights")


def with_dynamic_extents(case):
    """Nothing is known of the extents of the first input, or of any that is not a list."""
    case = copy_of(case, "-dynamic")
    for i, value in enumerate(inputs_of(case.model)):
        dims = value.type.tensor_type.shape.dim
        for dim in dims if i == 0 or len(dims) > 1 else ():
            dim.Clear()
    for value in (*case.model.graph.output, *case.model.graph.value_info):
        if value.type.HasField("tensor_type"):
            value.type.tensor_type.ClearField("shape")
    return case


def generate_suite(server, root, target, suite="node"):
    """Every case, generated as given or else with its settings frozen, and the latter's names."""
    cases, frozen_names = [], set()
    for folder in sorted(suite_folder(suite).iterdir()):
        case = as_given(folder)
        if not generate(server, root, case, target):
            case = frozen(case, settings_of(case.model.graph)) or case
            if generate(server, root, case, target):
                frozen_names.add(case.name)
        cases.append(case)
    return cases, frozen_names


def generate_variants(server, root, cases, target=BURN_0_21):
    """Those other forms of generated cases for which there is a crate."""
    variants = (vary(case) for case in cases for vary in (with_weights, with_dynamic_extents))
    return [case for case in variants if case and generate(server, root, case, target)]


def operators_of(graph):
    operators = set()
    for node in graph.node:
        operators.add(f"{node.domain}.{node.op_type}".removeprefix("."))
        for attribute in node.attribute:
            operators |= operators_of(attribute.g)
    return operators


def emitter_names():
    sources = (PROJECT / "core/codegen/burn/emitters").glob("*.cc")
    tables = (path.read_text().partition("Operators() {")[2] for path in sources)
    return {name for table in tables for name in re.findall(r'\{"([A-Z]\w+)",', table)}
