"""Parts, Fit and GetTree, as a caller meets them."""

import numpy as np
import pytest
from harness import message, refused
from safetensors.numpy import load, save_file

WEIGHT = np.arange(6, dtype=np.float32).reshape(2, 3)
TO_BURN = {"stored_as": "CONVENTION_PYTORCH", "wanted_as": "CONVENTION_BURN"}
LINEAR = {"name": "fc.weight", "shape": [3, 2], "kind": "MODULE_KIND_LINEAR"}


@pytest.fixture
def model(root):
    stored = {"fc.weight": WEIGHT, "fc.bias": WEIGHT[:, 0].copy(), "bn.weight": WEIGHT[0]}
    save_file(stored, root / "model.safetensors")
    return "model.safetensors"


def fit(*targets, **options):
    return {"steps": [{"fit": {"targets": targets, **TO_BURN, **options}}]}


def joined_parts(*files):
    return {
        "parts": [{"file": file, "prefix": f"{i}."} for i, file in enumerate(files)],
        "steps": [{"concat": {"patterns": [r"^\d+\."], "axis": 1}}],
    }


def test_parts_of_a_folder_and_of_a_bundle_join_in_their_order(server, root):
    (root / "parts").mkdir()
    uploads = {}
    for name, array in {"a.safetensors": WEIGHT, "b.safetensors": -WEIGHT}.items():
        save_file({"w": array}, root / "parts" / name)
        uploads[name] = server.upload((root / "parts" / name).read_bytes())
    view = joined_parts("b.safetensors", "a.safetensors")
    for model in ("parts", server.call("CreateBundle", files=uploads).model):
        np.testing.assert_array_equal(server.read(model, view)["w"].array, np.c_[-WEIGHT, WEIGHT])


def test_a_rewritten_part_is_seen(server, root):
    (root / "parts").mkdir()
    view = joined_parts("a.safetensors", "b.safetensors")
    save_file({"w": WEIGHT}, root / "parts" / "a.safetensors")
    fingerprints = set()
    for second in (WEIGHT, np.c_[WEIGHT, WEIGHT + 1]):
        save_file({"w": second}, root / "parts" / "b.safetensors")
        np.testing.assert_array_equal(server.read("parts", view)["w"].array, np.c_[WEIGHT, second])
        fingerprints.add(server.manifest("parts", view).fingerprint)
    assert len(fingerprints) == 2


def test_parts_that_clash_or_are_absent_are_refused(server, root):
    (root / "parts").mkdir()
    save_file({"w": WEIGHT}, root / "parts" / "a.safetensors")
    with refused("NAME_COLLISION", "'w'", "prefix"):
        server.manifest("parts", {"parts": [{"file": "a.safetensors"}] * 2})
    with refused("MODEL_NOT_FOUND", "b.safetensors"):
        server.manifest("parts", joined_parts("a.safetensors", "b.safetensors"))


def test_a_fitting_model_is_adapted_and_cast(server, model):
    norm = {"name": "Big.bn.gamma", "shape": [-1], "kind": "MODULE_KIND_NORM"}
    view = fit({**LINEAR, "dtype": "DATA_TYPE_F16"}, norm, skip_enum_variants=True)
    tensors = server.read(model, view)
    assert tensors["fc.weight"].data == WEIGHT.T.astype(np.float16).tobytes()
    assert tensors["Big.bn.gamma"].data == WEIGHT[0].tobytes()
    assert server.manifest(model, view).fit_report == message(
        "FitReport", fits=True, applied=["fc.weight", "Big.bn.gamma"], unused=["fc.bias"]
    )


def test_a_misfit_is_reported_but_neither_read_nor_exported(server, model):
    view = fit(LINEAR, {"name": "fc1.bias", "shape": [2]}, {"name": "bn.weight", "shape": [4]})
    report = server.manifest(model, view).fit_report
    assert not report.fits
    assert [(m.name, m.suggestion) for m in report.missing] == [("fc1.bias", "fc.bias")]
    assert [(m.wanted_shape, m.found_shape) for m in report.mismatched] == [([4], [3])]
    summary = ("1 applied", "1 missing", "'fc1.bias'", "1 mismatched", "1 unused")
    with refused("MODEL_DOES_NOT_FIT", *summary):
        server.read(model, view, tensors=[{"name": "fc.weight"}])
    with refused("MODEL_DOES_NOT_FIT", *summary):
        server.files("ExportModel", model=model, view=view, format="EXPORT_FORMAT_SAFETENSORS")


def test_a_partial_fit_exports_what_was_found(server, model):
    view = fit(LINEAR, {"name": "head.weight"}, allow_partial=True)
    files = server.files("ExportModel", model=model, view=view, format="EXPORT_FORMAT_SAFETENSORS")
    np.testing.assert_equal(load(files["model.safetensors"]), {"fc.weight": WEIGHT.T})


def test_a_long_report_is_spread_over_pages(server, model):
    # Each missing name comes back with a suggestion as long, which doubles the request's 3 MB.
    prefix = "long." * 400
    names = [f"{prefix}fc{i}.weight" for i in range(1500)]
    renamed = {"rename": {"pattern": "^", "replacement": prefix}}
    view = {"steps": [renamed, *fit(*({"name": name} for name in names))["steps"]]}
    assert len(server.pages("GetManifest", model=model, view=view)) > 1
    assert [m.name for m in server.manifest(model, view).fit_report.missing] == names


@pytest.mark.parametrize("page_size", [0, 1, 4])
def test_the_tree_is_the_same_in_pages_of_any_size(server, root, page_size):
    save_file(dict.fromkeys(["h.10.w", "h.2.w", "h", "x"], WEIGHT), root / "tree.safetensors")
    view = {"steps": [{"select": {"exclude": ["x"]}}]}
    pages = server.pages("GetTree", model="tree.safetensors", view=view, page_size=page_size)
    nodes = [node for page in pages for node in page.nodes]
    kind = message("TreeNode")
    assert [(n.depth, n.key, n.kind, n.parameter_count, n.tensor.name) for n in nodes] == [
        (0, "", kind.KIND_MAP, 18, ""),
        (1, "h", kind.KIND_LIST, 18, "h"),
        (2, "2", kind.KIND_MAP, 6, ""),
        (3, "w", kind.KIND_TENSOR, 6, "h.2.w"),
        (2, "10", kind.KIND_MAP, 6, ""),
        (3, "w", kind.KIND_TENSOR, 6, "h.10.w"),
    ]


def test_a_view_that_doubles_at_each_step_is_refused(server, model):
    double = [
        {"copy": {"pattern": "weight$", "replacement": "weight2"}},
        {"concat": {"patterns": ["weight2?$"], "replacement": "weight"}},
    ]
    with refused("LIMIT_EXCEEDED", "step ", "over the limit max-"):
        server.manifest(model, {"steps": double * 100})
    assert len(server.read(model)) == 3
