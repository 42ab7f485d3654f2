"""Which model a folder, a bundle or an archive opens, and what is said of the rest."""

import zipfile

import loadstone
import numpy as np
import pytest
from handmade_files import SIX_FLOATS, tar_of, tensor, torch_zip, written, zip_of
from harness import Server, refused
from saved_checkpoints import bundle
from weights import as_file, as_onnx, as_shards, assert_same, make_weights

TORCH = torch_zip({"w": tensor()})
NPZ = written(lambda file: np.savez(file, npz=np.ones(1)))
ARCHIVERS = {
    "tar": lambda files: tar_of(files.items()),
    "zip": lambda files: zip_of(files.items()),
    "deflated": lambda files: zip_of(files.items(), zipfile.ZIP_DEFLATED),
}
archivers = pytest.mark.parametrize("archive", ARCHIVERS.values(), ids=ARCHIVERS)


@pytest.fixture(scope="module")
def server(tmp_path_factory):
    with Server(tmp_path_factory.mktemp("server")) as running:
        yield running


def named(name):
    """A safetensors file whose one tensor tells that it was the one read."""
    return as_file({name: np.ones(1)})


def opened(server, model, **view):
    return list(server.read(model, view))


@archivers
def test_a_nemo_file(server, archive):
    model = server.upload(archive({"./model_config.yaml": b"a: 1", "./model_weights.ckpt": TORCH}))
    assert server.read(model)["w"].data == SIX_FLOATS
    assert not server.manifest(model).warnings


@archivers
@pytest.mark.parametrize("layout", [as_shards, as_onnx])
def test_an_archive_of_a_folder(server, archive, layout):
    weights = make_weights(kib=4)
    files = {f"run/best/{name}": content for name, content in layout(weights).items()}
    model = server.upload(archive({**files, "__MACOSX/run/._model.safetensors": b"fork"}))
    assert_same(server.read(model), weights)
    assert not server.manifest(model).warnings


@archivers
def test_other_weights_in_an_archive(server, archive):
    model = server.upload(archive({"model.safetensors": named("top"), "ema/last.pt": TORCH}))
    assert opened(server, model) == ["top"]
    [warning] = server.manifest(model).warnings
    assert f"({len(TORCH)} bytes)" in warning and "'ema/last.pt'" in warning
    for files in ({"a.pt": TORCH, "b.pt": TORCH}, {"a/m.pt": TORCH, "b/m.pt": TORCH}):
        with refused("MODEL_AMBIGUOUS", "'a", "'b", "unpack"):
            server.manifest(server.upload(archive(files)))


@archivers
@pytest.mark.parametrize(
    ("files", "place"),
    [
        ({"model.h5": bytes(99)}, "model.h5"),
        ({"v/variables.data-00000-of-00001": bytes(99)}, "v/variables.data-00000-of-00001"),
        ({"fc.weight/.zarray": b"{}", "fc.weight/0.0": bytes(99)}, "fc.weight"),
    ],
    ids=["HDF5", "TensorFlow", "Zarr"],
)
def test_an_archives_weights_in_a_format_that_is_not_read(server, archive, files, place):
    with refused("TENSOR_UNSUPPORTED", "(99 bytes)", f"see '{place}';"):
        server.read(server.upload(archive({"common.pt": torch_zip({"step": 1}, {}), **files})))
    [warning] = server.manifest(server.upload(archive({"head.pt": TORCH, **files}))).warnings
    assert f"see '{place}';" in warning


def test_newer_kinds_of_file_count_only_where_there_is_no_other(server):
    newer = {"stats.npz": NPZ, "data.zip": zip_of([("m.pt", TORCH)]), "scaler.joblib": b"?"}
    assert opened(server, bundle(server, {**newer, "best.sft": named("best")})) == ["best"]
    assert opened(server, bundle(server, {"w.npz": NPZ, "config.json": b"{}"})) == ["npz"]
    with refused("MODEL_AMBIGUOUS", "'data.zip', 'stats.npz'"):
        server.manifest(bundle(server, newer))


def test_variants(server):
    half = {"model.fp16.safetensors": named("fp16"), "pytorch_model.fp16.bin": TORCH}
    assert opened(server, bundle(server, half)) == ["fp16"]

    weights = make_weights(kib=1)
    shards = as_shards(weights)
    shards["model.safetensors.index.ema.json"] = shards.pop("model.safetensors.index.json")
    with refused("MODEL_AMBIGUOUS", "--variant", "'ema', 'fp16'"):
        server.manifest(bundle(server, half | shards))

    model = bundle(server, half | shards | {"model.safetensors": named("plain")})
    assert opened(server, model) == ["plain"]
    assert opened(server, model, variant="fp16") == ["fp16"]
    with loadstone.connect(server.address) as client:
        assert_same(client.load(model, loadstone.View(variant="ema")), weights)
    assert "fp16" in server.cli("ls", model, "--variant", "fp16").stdout
    with refused("MODEL_NOT_FOUND", "no variant 'bf16'", "one of 'ema', 'fp16'"):
        server.manifest(model, {"variant": "bf16"})
    [warning] = server.manifest(f"{model}/model.safetensors", {"variant": "fp16"}).warnings
    assert "'fp16' chose nothing" in warning


PIPELINE = {
    "model_index.json": b"{}",
    "tokenizer/vocab.json": b"{}",
    "unet/diffusion_pytorch_model.safetensors": named("unet"),
    "vae/diffusion_pytorch_model.safetensors": named("vae"),
}


def test_a_pipeline_lists_its_components_which_can_be_named(server, start_server, root):
    for path, content in PIPELINE.items():
        (root / "sd" / path).parent.mkdir(parents=True, exist_ok=True)
        (root / "sd" / path).write_bytes(content)
    for service, model in [(server, bundle(server, PIPELINE)), (start_server(root=root), "sd")]:
        with refused("MODEL_NOT_FOUND", "components 'unet', 'vae';", "'/vae'"):
            service.manifest(model)
        assert opened(service, f"{model}/vae") == ["vae"]
        assert opened(service, f"{model}/unet/diffusion_pytorch_model.safetensors") == ["unet"]
        parts = [{"file": name, "prefix": f"{name}."} for name in ("unet", "vae")]
        assert opened(service, model, parts=parts) == ["unet.unet", "vae.vae"]


def test_a_path_in_a_bundle(server):
    model = bundle(server, PIPELINE)
    assert server.manifest(f"{model}/vae/").resolved_model == f"{model}/vae"
    server.cli("publish", "acme/vae", f"{model}/vae")
    assert opened(server, "acme/vae") == ["vae"]
    with refused("MODEL_NOT_FOUND", "'text_encoder'"):
        server.manifest(f"{model}/text_encoder")
    with refused("INVALID_PATH"):
        server.manifest(f"{model}/../vae")


def test_an_adapter_beside_the_model_is_a_warning(start_server, root):
    server = start_server(root=root)
    (root / "m").mkdir()
    (root / "m/model.safetensors").write_bytes(named("base"))
    assert not server.manifest("m").warnings
    (root / "m/adapter_model.safetensors").write_bytes(named("lora"))
    [warning] = server.manifest("m").warnings
    assert "without the adapter 'adapter_model.safetensors'" in warning
    assert opened(server, "m") == ["base"]
    assert opened(server, "m/adapter_model.safetensors") == ["lora"]
