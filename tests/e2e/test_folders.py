"""A view as a model folder, over gRPC."""

import json
import random

import numpy as np
import pytest
import safetensors
import safetensors.numpy
from harness import refused
from http_port import weights_in
from tenants import write_files
from weights import as_file, as_onnx, as_shards, assert_same, make_weights

FLOATS = {f"w{i}": np.random.default_rng(i).normal(size=(40, 64)).astype("f4") for i in range(5)}
HALVES = {name: array.astype("f2") for name, array in FLOATS.items()}
TO_HALF = {"steps": [{"cast": {"dtype": "DATA_TYPE_F16"}}]}
CONFIG = b'{"model_type": "llama", "torch_dtype": "float32"}'


def export(server, model, **fields):
    return server.files("ExportModel", model=model, format="EXPORT_FORMAT_FOLDER", **fields)


def listing(server, model, **fields):
    first, *rest = server.pages("ListFiles", model=model, **fields)
    for page in rest:
        first.MergeFrom(page)
    return first


def test_the_original_weights_are_hidden_and_side_files_keep_their_bytes(server, root):
    side = {"config.json": CONFIG, "tokenizer.json": b"\xff{", "README.md": b"", "LICENSE": b"x"}
    others = {"consolidated.safetensors": as_file(FLOATS), "tf_model.h5": b"h5"}
    write_files(root / "m", {**as_shards(FLOATS), **side, **others})
    files = export(server, "m")
    assert_same(weights_in(files), FLOATS)
    (root / "out").write_bytes(files.pop("model.safetensors"))
    assert files == side
    with safetensors.safe_open(root / "out", "np") as opened:
        assert opened.metadata()["format"] == "pt"


@pytest.mark.parametrize(("size", "count"), [(1, 5), (20_479, 5), (20_480, 3), (51_199, 2)])
def test_shards_hold_at_most_the_chosen_size(server, root, size, count):
    write_files(root / "m", {"model.safetensors": as_file(FLOATS)})
    files = export(server, "m", max_shard_bytes=size)
    names = [f"model-{i + 1:05}-of-{count:05}.safetensors" for i in range(count)]
    assert list(files) == [*names, "model.safetensors.index.json"]
    assert json.loads(files["model.safetensors.index.json"])["metadata"] == {"total_size": 51_200}
    assert_same(weights_in(files), FLOATS)
    listed = listing(server, "m", max_shard_bytes=size, page_size=2).files
    assert {file.path: file.size_bytes for file in listed} == {p: len(d) for p, d in files.items()}
    assert len({file.etag for file in listed}) == len(listed)


def test_a_cast_reaches_the_config_and_its_nested_ones(server, root):
    config = {
        "model_type": "llava",
        "torch_dtype": "float32",
        "limit": float("inf"),
        "note": 'a "dtype": "float32" in text',
        "text_config": {"dtype": "bfloat16"},
        "quantization_config": {"dtype": "float8"},
    }
    files = {"model.safetensors": as_file(FLOATS), "config.json": json.dumps(config).encode()}
    write_files(root / "m", files)
    assert export(server, "m")["config.json"] == files["config.json"]
    cast = export(server, "m", view=TO_HALF)
    assert_same(weights_in(cast), HALVES)
    changes = {"dtype": "float16", "torch_dtype": "float16", "text_config": {"dtype": "float16"}}
    assert json.loads(cast["config.json"]) == config | changes


def test_a_root_gives_only_well_known_names_and_the_operators_patterns(start_server, root):
    private = ["credentials.json", ".env", ".config.json", "train.log", "sub/config.json", ".a.py"]
    public = ["tokenizer_config.json", "additional_chat_templates/tools.jinja"]
    write_files(root / "m", dict.fromkeys([*private, *public, "modeling.py"], b"{}"))
    write_files(root, {"m/weights": as_file(FLOATS), "tokenizer.json": b"{}"})
    plain, widened = start_server(root=root), start_server("--side-file", "*.py,w*", root=root)
    assert export(plain, "m/weights").keys() == {"model.safetensors", *public}
    assert export(widened, "m/weights").keys() == {"model.safetensors", *public, "modeling.py"}
    with refused("FILE_MISSING", "credentials.json"):
        export(plain, "m/weights", paths=["credentials.json"])


@pytest.mark.parametrize(
    ("target", "reason"),
    [
        ("../../outside.json", "PATH_OUTSIDE_ROOTS"),
        ("../keys.json", "SOURCE_FORBIDDEN"),
        (".env", "SOURCE_FORBIDDEN"),
        ("nowhere", "FILE_MISSING"),
    ],
)
def test_a_side_file_that_links_to_no_part_of_a_model_is_an_error(server, root, target, reason):
    secrets = dict.fromkeys(["../outside.json", "keys.json", "m/.env"], b"SECRET")
    write_files(root, {"m/model.safetensors": as_file(FLOATS), **secrets})
    (root / "m/tokenizer.json").symlink_to(target)
    with refused(reason, "tokenizer.json"):
        export(server, "m")


def test_the_hubs_cache_with_its_links_is_a_folder(server, root):
    write_files(root / "blobs", {"a" * 64: as_file(FLOATS), "b" * 40: CONFIG})
    (root / "snapshot").mkdir()
    (root / "snapshot/model.safetensors").symlink_to("../blobs/" + "a" * 64)
    (root / "snapshot/config.json").symlink_to("../blobs/" + "b" * 40)
    files = export(server, "snapshot")
    assert files["config.json"] == CONFIG
    assert_same(weights_in(files), FLOATS)


def test_further_weights_are_served_by_a_pattern_with_their_extension(start_server, root):
    others = {"head.pt": b"head", "optimizer.pt": b"", "notes": b"notes"}
    write_files(root / "m", {"model.safetensors": as_file(FLOATS), **others})
    files = export(start_server("--side-file", "*,head.pt,*.safetensors", root=root), "m")
    assert files.keys() == {"model.safetensors", "head.pt", "notes"}


def test_an_onnx_model_stays_whole_unless_a_view_takes_its_tensors(server, root):
    weights = make_weights(count=2, kib=1)
    files = {**as_onnx(weights), "config.json": CONFIG}
    write_files(root / "m", files)
    assert export(server, "m") == files
    server.cli("publish", "acme/one", "m", "--select", "w1")
    assert export(server, "acme/one").keys() == {"model.safetensors", "config.json"}
    assert_same(weights_in(export(server, "acme/one")), {"w1": weights["w1"]})


@pytest.mark.parametrize(
    "files",
    [
        {".secret.safetensors": as_file(FLOATS)},
        {"model.safetensors": as_file({}), "config.json": CONFIG},
        {"model_index.json": b'{"unet": ["diffusers", "U"]}', "unet/config.json": b"{}"},
    ],
    ids=["hidden", "no tensors", "a pipeline without weights"],
)
def test_a_folder_without_weights_to_give_is_refused(server, root, files):
    write_files(root / "m", files)
    with refused("NOT_A_MODEL"):
        export(server, "m")


def test_a_bundle_gives_files_of_any_name_but_hidden_ones(server):
    files = {"model.safetensors": as_file(FLOATS), "modeling.py": b"pass", ".env": b"x"}
    uploads = {path: server.upload(data) for path, data in files.items()}
    bundle = server.call("CreateBundle", files=uploads).model
    assert export(server, bundle).keys() == {"model.safetensors", "modeling.py"}


def test_one_uploaded_file_is_a_folder_of_weights_alone(server):
    server.upload(b'{"model_type": "of another upload"}')
    files = export(server, server.upload(as_file(FLOATS)))
    assert files.keys() == {"model.safetensors"}
    assert_same(weights_in(files), FLOATS)


def test_a_diffusers_pipeline_keeps_its_layout(server, root):
    index = {"_class_name": "P", "unet": ["diffusers", "U"], "safety_checker": [None, None]}
    index |= {"text_encoder": ["transformers", "T"], "scheduler": ["diffusers", "S"]}
    side = {
        "model_index.json": json.dumps(index).encode(),
        "unet/config.json": b'{"_diffusers_version": "0.30"}',
        "scheduler/scheduler_config.json": b"{}",
    }
    weights = ["unet/diffusion_pytorch_model.safetensors", "text_encoder/model.safetensors"]
    unserved = {"logs/config.json": b"{}", "all-in-one.safetensors": as_file(FLOATS)}
    write_files(root / "p", {**side, **unserved, **dict.fromkeys(weights, as_file(FLOATS))})
    write_files(root / "p", {"text_encoder/config.json": CONFIG})
    files = export(server, "p", view=TO_HALF)
    for path in weights:
        assert_same(safetensors.numpy.load(files.pop(path)), HALVES)
    assert json.loads(files.pop("text_encoder/config.json"))["torch_dtype"] == "float16"
    assert files == side


def test_sentence_transformers_keep_their_modules(server, root):
    modules = [{"path": path} for path in ("", "1_Pooling", "2_Dense", "3_Normalize")]
    side = {"modules.json": json.dumps(modules).encode(), "config.json": CONFIG}
    side |= {"1_Pooling/config.json": b"{}", "2_Dense/config.json": b"{}"}
    dense = make_weights(count=1, kib=1)
    weights = {"model.safetensors": as_file(FLOATS), "2_Dense/model.safetensors": as_file(dense)}
    write_files(root / "s", {**side, **weights, "onnx/model.onnx": b""})
    files = export(server, "s")
    assert files.keys() == side.keys() | weights.keys()
    assert_same(weights_in(files), FLOATS)
    assert_same(weights_in(files, "2_Dense/model"), dense)


def test_a_sentence_models_first_module_may_be_a_subfolder(server, root):
    files = {"modules.json": b'[{"path": "0_T"}]', "0_T/model.safetensors": as_file(FLOATS)}
    write_files(root / "s", files)
    assert_same(weights_in(export(server, "s"), "0_T/model"), FLOATS)


def test_a_pipelines_index_cannot_lead_out_of_its_folder(server, root):
    files = {"s/model.safetensors": as_file(FLOATS), "other/config.json": b"{}"}
    write_files(root, {**files, "s/modules.json": b'[{"path": "../other"}]'})
    with refused("INVALID_PATH", "modules.json"):
        export(server, "s")


@pytest.mark.parametrize(
    ("weights", "side"),
    [
        ("adapter_model.safetensors", {"adapter_config.json": b"{}"}),
        ("pytorch_lora_weights.safetensors", {}),
        ("open_clip_model.safetensors", {"open_clip_config.json": b"{}"}),
        ("model.safetensors", {"config.json": b'{"architecture": "vit", "pretrained_cfg": {}}'}),
    ],
    ids=["peft", "lora", "open_clip", "timm"],
)
def test_a_library_that_reads_no_shards_gets_one_file_by_its_name(server, root, weights, side):
    write_files(root / "a", {weights: as_file(FLOATS), **side})
    assert export(server, "a", max_shard_bytes=1).keys() == {weights, *side}


def test_the_commit_and_the_etags_follow_the_bytes(start_server, server, root):
    write_files(root / "m", {"model.safetensors": as_file(FLOATS), "config.json": CONFIG})

    def versions(server=server, **fields):
        listed = listing(server, "m", **fields)
        return {"": listed.commit, **{file.path: file.etag for file in listed.files}}

    def changed(before, after):
        return {path for path in after if before.get(path) != after[path]}

    first = versions()
    assert versions(start_server(root=root)) == first == versions(max_shard_bytes=1 << 20)
    assert changed(first, versions(view=TO_HALF)) == first.keys()
    (root / "m/config.json").write_bytes(b"{}")
    second = versions()
    assert changed(first, second) == {"", "config.json"}
    (root / "m/vocab.txt").write_bytes(b"a")
    third = versions()
    assert changed(second, third) == {"", "vocab.txt"}
    (root / "m/model.safetensors").write_bytes(as_file(HALVES))
    assert changed(third, versions()) == {"", "model.safetensors"}


def test_an_export_resumes_at_any_byte_unless_the_folder_changed(server, root):
    write_files(root / "m", {"model.safetensors": as_file(FLOATS), "config.json": CONFIG})
    fields = {"model": "m", "view": TO_HALF, "max_shard_bytes": 12_000}
    whole = export(server, **fields)
    fields |= {"fingerprint": listing(server, **fields).fingerprint}
    fields |= {"format": "EXPORT_FORMAT_FOLDER"}
    chooser = random.Random(0)
    for path, data in whole.items():
        at = chooser.randrange(len(data))
        position = {"path": path, "offset": at}
        responses = server.call("ExportModel", paths=[path], resume_from=position, **fields)
        assert b"".join(chunk.data for each in responses for chunk in each.chunks) == data[at:]
    (root / "m/config.json").write_bytes(b"{}")
    with refused("MODEL_CHANGED"):
        server.files("ExportModel", **fields)


def test_a_views_warnings_come_with_the_listing(server, root):
    write_files(root / "m", {"model.safetensors": as_file(FLOATS)})
    view = {"steps": [{"rename": {"pattern": "^nothing", "replacement": "x"}}]}
    assert listing(server, "m", view=view).warnings == server.manifest("m", view).warnings != []


@pytest.mark.parametrize(
    "fields",
    [
        {"format": "EXPORT_FORMAT_SAFETENSORS", "max_shard_bytes": 1},
        {"format": "EXPORT_FORMAT_FOLDER", "file_name": "x"},
        {"format": "EXPORT_FORMAT_FOLDER", "paths": ["model.safetensors"] * 2},
    ],
)
def test_fields_that_contradict_are_refused(server, root, fields):
    write_files(root / "m", {"model.safetensors": as_file(FLOATS)})
    with refused("INVALID_REQUEST"):
        server.files("ExportModel", model="m", **fields)
