"""Reads crates for Burn 0.22, which follow the model's modules. test_burn_results.py runs them."""

import re

import burn_structure_cases as models
import pytest
from burn_build import BURN_0_22
from burn_crates import Case, generate
from burn_models import parse


@pytest.fixture
def sources(server, root):
    def sources_of(model, **options):
        case = Case("model", model, [], options=options)
        assert generate(server, root, case, BURN_0_22), case.refusals
        (root / "model.bpk").write_bytes(case.files["model.bpk"])
        return {
            path[4:-3]: text.decode()
            for path, text in case.files.items()
            if path.startswith("src/") and path != "src/ops.rs"
        }

    return sources_of


def fields(source, name):
    body = re.search(rf"pub struct {name} \{{\n(.*?)^\}}", source, re.DOTALL | re.MULTILINE)[1]
    return dict(re.findall(r"^    (?:pub )?(\w+): (.*),$", body, re.MULTILINE))


@pytest.mark.parametrize("exporter", ["torchscript", "dynamo"])
def test_equal_layers_are_written_once(server, sources, exporter):
    short = sources(models.decoder(3, exporter))
    model = models.decoder(30, exporter)
    files = sources(model)
    assert files.keys() == {"lib", "layer", "attn", "mlp"}
    assert all(files[name].count("\n") == short[name].count("\n") for name in files)
    assert fields(files["lib"], "Model")["layers"] == "Vec<Layer>"
    assert fields(files["layer"], "Layer") == {"attn": "Attn", "mlp": "Mlp"}
    assert "for (layer, item) in self.layers.iter().zip(past) {" in files["lib"]
    assert "let key = present_key.clone().swap_dims(0, 1);" in files["attn"]
    stored = {tensor.name for tensor in server.manifest("model.bpk").tensors}
    assert stored == {weight.name.removeprefix("model.") for weight in model.graph.initializer}


@pytest.mark.parametrize("keep_io_types", [False, True])
def test_a_model_converted_to_f16_keeps_its_loop(sources, keep_io_types):
    files = sources(models.half_decoder(keep_io_types))
    assert files.keys() == {"lib", "layer", "attn", "mlp"}
    assert "in self.layers.iter().zip(past) {" in files["lib"]


def test_a_loop_may_take_a_part_of_a_cache(sources):
    source = "".join(sources(models.decoder(30, odd=(0, 29)))["lib"].split())
    assert source.count(".forward(") == 5
    assert "self.layers_from_1.iter().zip(past.into_iter().skip(1))" in source


def test_a_loop_may_take_masks_in_turns(sources):
    source = "".join(sources(models.decoder(30, masks=2))["lib"].split())
    assert source.count(".forward(") == 3
    assert re.search(r"\.zip\(\[\w+,\w+\]\.into_iter\(\)\.cycle\(\)\)", source)


def test_a_cache_that_comes_out_can_go_in(sources):
    source = " ".join(sources(models.decoder())["lib"].split())
    parameters = "tokens: Tensor<2>, mask: Tensor<2>, past: Vec<KeyValue>,"
    assert f"forward( &self, {parameters} ) -> (Tensor<2>, Vec<KeyValue>)" in source


def test_each_item_of_an_uneven_cache_is_checked_and_cast(sources):
    source = sources(models.uneven_cache())["lib"]
    assert "past: Vec<KeyValue>) -> Vec<KeyValue>" in source
    assert re.findall(r"\[Some\((\d)\), Some\(4\)\]", source) == list("112233")
    assert "let key = key.cast(DType::F32);" in source


def test_a_loop_over_a_cache_may_stand_in_a_part(sources):
    assert "KeyValue { key, value }" in sources(models.decoder(tail=210))["part1"]


@pytest.mark.parametrize("exporter", ["torchscript", "other"])
def test_a_block_that_differs_stands_beside_the_list(sources, exporter):
    source = sources(models.stack(exporter))["lib"]
    first, rest, second_first, second_rest = fields(source, "Model").items()
    assert [first[0], rest[0]] == ["stage1_0", "stage1_from_1"]
    assert (first[1], rest[1]) == (second_first[1], second_rest[1])
    assert "for layer in &self.stage2_from_1 {" in source


def test_fused_nodes_stand_in_the_layers_that_they_came_from(sources):
    files = sources(models.optimised())
    assert fields(files["lib"], "Model") == {"layer": "Vec<Layer>"}
    expected = {"attention": "Linear", "dense": "Linear", "norm": "LayerNorm"}
    assert fields(files["layer"], "Layer") == expected


def test_blocks_that_no_loop_can_call_are_still_a_list(sources):
    source = sources(models.skips())["lib"]
    assert fields(source, "Model") == {"down": "Vec<Down>", "up": "Vec<Up>"}
    assert "self.down[2].forward(" in source


def test_a_mask_is_not_numbered_where_it_is_the_only_one(sources):
    b = models.Builder()
    x, zero = b.input("x"), b.weight("zero", 1)
    masks = [b.node("", op_type, x, zero) for op_type in ("Less", "Greater")]
    for i, mask in enumerate(masks):
        x = b.mlp(f"block{i}", b.node(f"block{i}", "Where", mask, x, zero))
    b.output("y", x)
    files = sources(b.model())
    assert "mask_2" in files.pop("lib")
    assert all("mask: Tensor<2, Bool>" in text for text in files.values())


def test_many_inputs_and_outputs_are_structs(sources):
    source = sources(models.many_ports())["lib"]
    inputs = ["image_1", "type_", "device", "x", "unread", "input_0", "add1_out1"]
    assert list(fields(source, "Inputs")) == inputs
    assert fields(source, "Inputs")["x"] == "Vec<Tensor<2>>"
    assert list(fields(source, "Outputs")) == ["sum_0", "sum_2", "fn_", "part", "outputs", "output"]


def test_names_from_the_model_stay_names(sources):
    files = sources(models.awkward_scopes())
    assert all(re.fullmatch(r"[a-z][a-z0-9_]{0,50}", name) for name in files)
    code = re.sub(r"//.*", "", "".join(files.values()))
    assert code.isascii()
    assert "panic!" not in code


def test_an_attribute_is_not_taken_for_a_variable(sources):
    model = parse("float[n,2] x", 'y = my.Pick<source="input1">(x)')
    model.opset_import.add(domain="my", version=1)
    model.graph.output[0].type.CopyFrom(model.graph.input[0].type)
    source = sources(model, custom_operators=True)["lib"]
    assert 'custom::pick_1(x, "input1", device)' in source
    assert 'ops::expect_dims("x", x.dims()' in source


def test_many_scopes_that_interleave(sources):
    """No scope can be a module, and finding that out takes a few rounds, not one for each."""
    b = models.Builder()
    x = b.input("x")
    for step in range(2):
        for i in range(400):
            x = b.linear(f"a.{i}/b/fc{step}", x)
    b.output("y", x)
    files = sources(b.model())
    assert all(name == "lib" or name.startswith("part") for name in files)
    assert "a_399_b_fc1: Linear" in "".join(files.values())


def test_a_norm_without_a_scale_gains_nothing_to_train(sources):
    body = """
        squares = Mul(x, x)  mean = ReduceMean(squares, {-1})  shifted = Add(mean, {{0.001}})
        root = Sqrt(shifted)  y = Div(x, root)
    """
    source = "".join(sources(parse("float[n,4] x", body))["lib"].split())
    assert re.search(r"RmsNormConfig::new\(4\)[^,]*\.no_grad\(\),", source)
