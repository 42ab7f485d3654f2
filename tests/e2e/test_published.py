"""Published names: what they give, to whom, and what they keep to themselves."""

import json
import shutil

import grpc
import loadstone
import numpy as np
import pytest
import safetensors.numpy
from harness import PROJECT, reason_of, refused, wait_until
from http_port import HTTP, commit_of, fetch, http_address, run_hub_client
from stand_ins import Hub, HubStorage, loopback_environment
from tenants import listed, tokens_flags, using, write_files
from weights import as_file, assert_same

RANDOM = np.random.default_rng(0)
STORED = {name: RANDOM.random((3, 5), "f4") for name in ["module.a", "module.b", "secret.c"]}
SOURCE = "team-a/secret-run/secret.safetensors"
VIEW = {
    "steps": [
        {"select": {"include": ["^module"]}},
        {"rename": {"pattern": r"^module\.", "replacement": ""}},
        {"rename": {"pattern": "secret-matches-nothing", "replacement": "x"}},
        {"cast": {"dtype": "DATA_TYPE_F16"}},
    ]
}
WANTED = {name: STORED[f"module.{name}"].astype("f2") for name in "ab"}
TRANSPOSE = {"steps": [{"permute": {}}]}
NAME = "team-a/best"
DENIED = "SOURCE_NOT_ALLOWED"


@pytest.fixture
def server(start_server, root, tmp_path):
    side_files = {"config.json": b'{"dtype": "float32"}', "vocab.txt": b"a\n", "keys.json": b"{}"}
    write_files(root, {SOURCE: as_file(STORED), "team-b/m.safetensors": as_file(STORED)})
    write_files((root / SOURCE).parent, side_files)
    flags = [*tokens_flags(tmp_path), *HTTP, "--sweep-grace-seconds", 1]
    return using(start_server(*flags, root=root), "a")


@pytest.fixture
def customer(server):
    """May read the name, and not its source."""
    publish(server)
    return using(server, "customer")


def publish(server, name=NAME, model=SOURCE, view=VIEW):
    return server.call("PublishModel", name=name, model=model, view=view)


def failure(call):
    with pytest.raises(grpc.RpcError) as caught:
        call()
    return reason_of(caught.value), caught.value.details()


def test_a_name_is_listed_shown_replaced_and_removed(server):
    made = publish(server)
    assert "secret-matches-nothing" in made.warnings[0]
    server.kill()
    server.start()
    assert_same(server.read(NAME), WANTED)
    assert listed(server, page_size=1) == [NAME, SOURCE]
    assert listed(server, published_only=True) == [NAME]
    shown = server.call("GetPublishedModel", name=NAME).published
    assert shown == made.published
    assert (shown.model, shown.publisher, shown.size_bytes) == (SOURCE, "team-a", 60)

    fingerprint = server.manifest(NAME).fingerprint
    assert publish(server, view=None).published.commit != shown.commit
    assert_same(server.read(NAME), STORED)
    with refused("MODEL_CHANGED"):
        server.read(NAME, fingerprint=fingerprint)

    server.call("UnpublishModel", name=NAME)
    assert listed(server) == [SOURCE]
    for method in ["GetPublishedModel", "UnpublishModel"]:
        with refused("MODEL_NOT_FOUND", "was removed"):
            server.call(method, name=NAME)
    with refused("MODEL_NOT_FOUND", "was removed"):
        server.read(NAME)


def test_a_readers_steps_apply_on_top(customer):
    assert_same(customer.read(NAME, TRANSPOSE), {name: a.T for name, a in WANTED.items()})
    assert customer.read(NAME, {"steps": [{"select": {"include": ["secret|module"]}}]}) == {}
    with refused("INVALID_PATTERN", "step 1"):
        customer.read(NAME, {"steps": [{"select": {"include": ["("]}}]})
    for view in [{"top_level_key": "secret"}, {"parts": [{"file": "keys.json"}]}, {"graph": {}}]:
        with refused("INVALID_REQUEST", "steps alone"):
            customer.read(NAME, view)


def test_a_reader_learns_nothing_of_the_source(customer, root):
    fit = {"steps": [{"fit": {"targets": [{"name": "c", "shape": [3, 5]}]}}]}
    answers = [
        customer.manifest(NAME),
        customer.manifest(NAME, fit),
        customer.call("GetTree", model=NAME),
        customer.call("GetConfig", model=NAME),
        customer.call("ListFiles", model=NAME),
        customer.call("GetPublishedModel", name=NAME),
        customer.files("ExportModel", model=NAME, format="EXPORT_FORMAT_FOLDER"),
        failure(lambda: customer.read(NAME, tensors=[{"name": "c"}])),
        failure(lambda: list(customer.call("GetGraph", model=NAME))),
    ]
    answers += [
        list(customer.call("GetStats", model=NAME)),
        list(customer.call("DiffModels", a={"model": NAME}, b={"model": NAME, "view": TRANSPOSE})),
    ]
    assert listed(customer) == [NAME]
    assert failure(lambda: customer.read(SOURCE))[0] == DENIED
    for damage in [lambda path: path.write_bytes(as_file(STORED)[:-1]), lambda path: path.unlink()]:
        damage(root / SOURCE)
        refusal = fetch(customer, f"/api/models/{NAME}")
        answers += [failure(lambda: customer.read(NAME)), refusal.body, refusal.headers]
        answers += [customer.call("GetPublishedModel", name=NAME)]
        assert "secret" in failure(lambda: using(customer, "a").read(NAME))[1]
    for answer in answers:
        assert "secret" not in str(answer) and "module." not in str(answer)


def test_a_checkpoints_other_keys_stay_hidden(server, root):
    shutil.copy(PROJECT / "tests/fixtures/models/training.pt", root / "team-a")
    customer = using(server, "customer")

    def config_keys():
        return {entry.key for entry in customer.call("GetConfig", model=NAME).entries}

    for view in [{"top_level_key": "model"}, {"steps": [{"select": {"include": ["^model"]}}]}]:
        publish(server, model="team-a/training.pt", view=view)
        assert len(customer.read(NAME)) == 2
        assert config_keys() == {""}
        with refused("INVALID_REQUEST"):
            customer.call("GetConfig", model=NAME, top_level_key="args")
    publish(server, model="team-a/training.pt", view=None)
    assert {"epoch", "args"} < config_keys()
    assert set(customer.read(NAME, {"top_level_key": "model"})) == {"weight", "bias"}


def test_a_name_on_a_name_cannot_reach_below_it(server):
    publish(server, "team-a/n0")
    with refused("INVALID_REQUEST", "steps alone"):
        publish(server, NAME, "team-a/n0", {"top_level_key": "secret"})
    # Nor can it once the name below, which showed its whole file, shows less.
    publish(server, "team-a/n0", view=None)
    publish(server, NAME, "team-a/n0", {"top_level_key": "secret"})
    assert_same(server.read(NAME), {"c": STORED["secret.c"]})
    publish(server, "team-a/n0")
    with refused("INVALID_REQUEST"):
        using(server, "customer").read(NAME)
    assert fetch(server, f"/api/models/{NAME}").error == (404, "RevisionNotFound")


def test_a_published_graph_keeps_its_options(server, root):
    shutil.copy(PROJECT / "examples/models/tiny.onnx", root / "team-a")
    options = {"dimensions": {"batch": 7}}
    publish(server, model="team-a/tiny.onnx", view={"graph": options})
    [wanted] = server.call("GetGraph", model="team-a/tiny.onnx", options=options)
    [found] = using(server, "customer").call("GetGraph", model=NAME)
    assert (found.graph, found.resolved_model) == (wanted.graph, NAME)


def test_the_folder_has_side_files_and_a_config_for_the_view(server, customer):
    published = server.call("GetPublishedModel", name=NAME).published
    assert published.bucket_address == f"s3://models/{NAME}/{published.commit}/"
    files = customer.files("ExportModel", model=NAME, format="EXPORT_FORMAT_FOLDER")
    assert set(files) == {"config.json", "vocab.txt", "model.safetensors"}
    assert json.loads(files["config.json"])["dtype"] == "float16"
    assert_same(safetensors.numpy.load(files["model.safetensors"]), WANTED)
    for path, content in files.items():
        assert fetch(customer, f"/{NAME}/resolve/{published.commit}/{path}").body == content
    assert fetch(customer, f"/{NAME}/resolve/main/secret.safetensors").status == 404
    assert fetch(using(server, "b"), f"/{NAME}/resolve/main/config.json").status == 404


def test_a_bundles_copies_of_its_weights_are_no_side_files(server):
    weights, text = server.upload(as_file(STORED)), server.upload(b"text")
    copies = ["m.safetensors.bak", "m.safetensors.1", "m.pt~", "m.pt.tmp.7", "m.onnx_data_1"]
    others = ["README.pt.md", "modeling.py", "notes.bak", "42"]
    files = dict.fromkeys(["m.safetensors", *copies], weights) | dict.fromkeys(others, text)
    publish(server, model=server.call("CreateBundle", files=files, entry="m.safetensors").model)
    listing = using(server, "customer").call("ListFiles", model=NAME)
    assert {file.path for file in listing.files} == {"model.safetensors", *others}


def test_an_uploaded_graph_is_not_named_by_its_digest(server):
    graph = (PROJECT / "examples/models/tiny.onnx").read_bytes()
    publish(server, model=server.upload(graph), view=None)
    customer = using(server, "customer")
    files = customer.files("ExportModel", model=NAME, format="EXPORT_FORMAT_FOLDER")
    assert files == {"model.onnx": graph}


def test_a_pipeline_keeps_its_subfolders(server, root):
    index = {"unet": ["diffusers", "UNet"], "vae": ["diffusers", "Autoencoder"]}
    weights = [f"{part}/diffusion_pytorch_model.safetensors" for part in index]
    files = dict.fromkeys(weights, as_file(STORED))
    write_files(root / "team-a/pipe", files | {"model_index.json": json.dumps(index).encode()})
    publish(server, model="team-a/pipe")
    files = using(server, "customer").files(
        "ExportModel", model=NAME, format="EXPORT_FORMAT_FOLDER"
    )
    assert set(files) == {"model_index.json", *weights}
    for path in weights:
        assert_same(safetensors.numpy.load(files[path]), WANTED)


def test_publishing_needs_the_name_and_every_source(server, customer, root):
    (root / "team-a/link.safetensors").symlink_to("../team-b/m.safetensors")
    theirs = using(server, "b").upload(as_file(STORED))
    for name, model, view, reason in [
        ("team-b/x", SOURCE, None, DENIED),
        ("team-a/x", "team-b/m.safetensors", None, DENIED),
        ("team-a/x", "team-a", {"parts": [{"file": "link.safetensors"}]}, DENIED),
        ("team-a/x", theirs, None, "MODEL_NOT_FOUND"),
        ("team-a/x", SOURCE, {"steps": [{"select": {"include": ["("]}}]}, "INVALID_PATTERN"),
    ]:
        with refused(reason):
            publish(server, name, model, view)
    for token, reason in [("a-reader", "READ_ONLY_TOKEN"), ("b", DENIED)]:
        with refused(reason):
            publish(using(server, token))
        with refused(reason):
            using(server, token).call("UnpublishModel", name=NAME)
    for name in [NAME, "team-a/never"]:
        with refused(DENIED):
            using(server, "b").call("GetPublishedModel", name=name)
    assert listed(using(server, "b"), published_only=True) == []
    assert listed(server, published_only=True) == [NAME]


@pytest.mark.parametrize("name", ["best", "a/b/c", "a/../b", "a/b--c", "a/.b", "a/é", "/a/b", ""])
def test_a_name_must_suit_the_hubs_clients(start_server, name):
    with refused("INVALID_REQUEST", "ORG/NAME"):
        publish(start_server(), name)


def test_links_stay_within_the_publishers_prefixes_on_every_read(customer, root):
    assert_same(customer.read(NAME), WANTED)
    (root / SOURCE).unlink()
    (root / SOURCE).symlink_to("../../team-b/m.safetensors")
    for token in ["customer", "admin"]:
        with refused(DENIED):
            using(customer, token).read(NAME)
    # On a 403, the hub's clients would load an older version from their cache in silence.
    assert fetch(customer, f"/api/models/{NAME}").error == (404, "RevisionNotFound")


def test_a_name_that_is_a_link_tells_nothing_of_its_target(server, customer, root):
    for name in [NAME, "team-a/unpublished"]:
        (root / name).symlink_to("../team-b/new")

    def attempts():
        return [
            failure(lambda: publish(server, "team-a/unpublished")),
            failure(lambda: server.read("team-a/unpublished")),
            failure(lambda: server.read(NAME)),
            failure(lambda: customer.read(NAME)),
        ]

    before = attempts()
    (root / "team-b/new").mkdir()
    assert attempts() == before


def test_a_link_called_org_is_no_clash_until_its_folder_has_the_name(server, root):
    (root / "elsewhere").mkdir()
    (root / "public").symlink_to("elsewhere")
    publish(using(server, "admin"), "public/m")
    assert_same(using(server, "customer").read("public/m"), WANTED)
    (root / "elsewhere/m").mkdir()
    with refused("MODEL_AMBIGUOUS"):
        using(server, "customer").read("public/m")


def test_a_name_that_a_root_has_is_an_error_whichever_came_first(server, customer, root):
    with refused("MODEL_AMBIGUOUS"):
        publish(server, "team-a/secret-run")
    write_files(root, {f"{NAME}/model.safetensors": as_file(STORED)})
    with refused("MODEL_AMBIGUOUS", "published name"):
        customer.read(NAME)
    assert fetch(customer, f"/{NAME}/resolve/main/model.safetensors").status == 404
    server.call("UnpublishModel", name=NAME)
    assert_same(customer.read(NAME), STORED)


def test_names_build_on_names_but_never_in_a_cycle(server):
    publish(server, "team-a/n0")
    publish(server, NAME, "team-a/n0", TRANSPOSE)
    assert_same(using(server, "customer").read(NAME), {name: a.T for name, a in WANTED.items()})
    for model in [NAME, "./team-a/n0/"]:
        with refused("INVALID_REQUEST", "cycle"):
            publish(server, "team-a/n0", model)
    for i in range(1, 8):
        publish(server, f"team-a/n{i}", f"team-a/n{i - 1}", None)
    assert_same(server.read("team-a/n7"), WANTED)
    with refused("LIMIT_EXCEEDED", "max-published-chain"):
        publish(server, "team-a/n8", "team-a/n7", None)


@pytest.mark.parametrize("token", ["a", "admin"])
def test_a_name_keeps_its_upload_alive(server, token):
    owner = using(server, token)

    def blobs():
        return {path.name for path in server.store.glob("**/blobs/*")}

    kept, other = owner.upload(as_file(STORED)), owner.upload(b"other")
    bundle = owner.call("CreateBundle", files={"sub/model.safetensors": kept}).model
    publish(owner, model=f"{bundle}/sub")
    owner.call("DeleteModel", model=bundle, with_files=True)
    owner.call("DeleteModel", model=other)
    wait_until(lambda: blobs() == {kept.removeprefix("sha256:")})
    server.kill()
    server.start()
    assert_same(using(server, "customer").read(NAME), WANTED)
    using(server, token).call("UnpublishModel", name=NAME)
    wait_until(lambda: not blobs())


def test_a_name_outranks_the_hub_even_when_broken_or_removed(start_server, root, tmp_path):
    path = "/org/m/resolve/main/model.safetensors"
    download = '(hub.hf_hub_download, "org/m", "model.safetensors")'
    write_files(root, {SOURCE: as_file(STORED)})
    with HubStorage() as storage, Hub(storage) as hub:
        hub.commit("org/m", {"model.safetensors": as_file(STORED)})
        flags = ["--allow", "hf://org/", *HTTP]
        server = start_server(*flags, root=root, env=loopback_environment(hub.url))
        address = http_address(server)
        run_hub_client(address, tmp_path, 'hub.hf_hub_download("org/m", "model.safetensors")')
        publish(server, "org/m")
        assert_same(safetensors.numpy.load(fetch(server, path).body), WANTED)
        (root / SOURCE).unlink()
        assert fetch(server, path).error == (404, "RevisionNotFound")
        server.call("UnpublishModel", name="org/m")
        # Nor does the client fall back on the hub's version, which it has in its cache.
        script = f"pytest.raises(hub.errors.RevisionNotFoundError, *{download})"
        run_hub_client(address, tmp_path, script)
        publish(server, "org/m", "hf://org/m")
        assert_same(safetensors.numpy.load(fetch(server, path).body), WANTED)


def test_a_damaged_record_is_reported_and_can_be_removed(server, customer):
    record = server.store / "published/team-a--best"
    record.write_text(record.read_text().replace("limited\n", ""))
    with refused("DATA_CORRUPTED", NAME):
        customer.read(NAME)
    assert listed(customer) == [NAME]
    server.call("UnpublishModel", name=NAME)
    assert listed(customer) == []


def test_the_command_line(start_server, root):
    write_files(root, {SOURCE: as_file(STORED)})
    server = start_server(*HTTP, root=root)
    printed = server.cli("publish", NAME, SOURCE, "--cast", "f16").stdout
    assert_same(server.read(NAME), {name: a.astype("f2") for name, a in STORED.items()})
    commit = commit_of(server, NAME)
    assert f"s3://models/{NAME}/{commit}/" in printed and "DATA_TYPE_F16" in printed
    assert server.cli("published", NAME).stdout == printed
    assert json.loads(server.cli("published", NAME, "--json").stdout)["commit"] == commit
    for command in [["published"], ["published", "team-a/"], ["models"]]:
        assert NAME in server.cli(*command).stdout
    assert "unpublish" in server.cli("delete", NAME, check=False).stderr
    server.cli("unpublish", NAME)
    assert NAME not in server.cli("published").stdout


def test_the_python_client(server):
    with loadstone.connect(server.address, token="a") as client:
        published = client.publish(NAME, SOURCE, loadstone.View().cast("f16"))
        assert client.published(NAME) == published
        assert client.published_names() == [NAME]
        assert_same(client.load(NAME), {name: a.astype("f2") for name, a in STORED.items()})
        client.unpublish(NAME)
        assert client.published_names() == []
