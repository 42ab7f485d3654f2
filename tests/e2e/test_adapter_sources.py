"""An adapter is a model of its own: where it may lie, who may read it, and what keeps it."""

import grpc
import pytest
from harness import message, reason_of, refused, wait_until
from http_port import HTTP, commit_of, fetch
from lora_files import coarse, factors, merge, merging, peft_files, product
from safetensors.numpy import load
from stand_ins import Hub, HubStorage, loopback_environment
from tenants import tokens_flags, using, write_files
from weights import as_file, assert_same

WEIGHT = coarse(7, 5, 3)
PAIR = factors("fc")
MERGED = {"fc.weight": WEIGHT + 2 * product(PAIR)}
BASE = "public/base"
ADAPTER = "team-a/secret-run"
NAME = "team-a/best"
DENIED = "SOURCE_NOT_ALLOWED"
MORE_TOKENS = """\
read-write maker name=maker models=public/,team-a/
read-write rival name=rival models=public/,team-a/best,team-b/
"""


@pytest.fixture
def server(start_server, root, tmp_path, tmp_path_factory):
    write_files(root / BASE, {"model.safetensors": as_file({"fc.weight": WEIGHT})})
    write_files(root / ADAPTER, peft_files(PAIR))
    flags = [*tokens_flags(tmp_path, MORE_TOKENS), *HTTP, "--sweep-grace-seconds", 1]
    flags += ["--share-socket", tmp_path_factory.mktemp("s") / "s"]
    return using(start_server(*flags, root=root), "maker")


def publish(server, adapter=ADAPTER, name=NAME, model=BASE):
    return server.call("PublishModel", name=name, model=model, view=merging(adapter))


def upload_adapter(server):
    files = {name: server.upload(data) for name, data in peft_files(PAIR).items()}
    return server.call("CreateBundle", files=files).model


def finish(answer):
    return list(answer) if isinstance(answer, grpc.Call) else answer


def failure(call):
    with pytest.raises(grpc.RpcError) as caught:
        call()
    return reason_of(caught.value), caught.value.details()


@pytest.mark.parametrize("uploaded", [False, True])
def test_every_way_out_checks_the_adapter_even_once_the_view_is_cached(server, uploaded):
    adapter, reason = (upload_adapter(server), "MODEL_NOT_FOUND") if uploaded else (ADAPTER, DENIED)
    rival = using(server, "rival")
    # Through a published name, both callers have the very same base.
    server.call("PublishModel", name=NAME, model=BASE)
    for model in [BASE, NAME]:
        wanted = {"model": model, "view": merging(adapter)}
        fingerprint = server.manifest(model, merging(adapter)).fingerprint
        for method in ["ReadTensors", "GetStats", "GetTree", "ListFiles", "ShareTensors"]:
            finish(server.call(method, **wanted))
            with refused(reason, "adapter"):
                finish(rival.call(method, **wanted))
        with refused(reason, "adapter"):
            publish(rival, adapter, "public/copy", model)
        body = message("TensorBytesRequest", fingerprint=fingerprint, **wanted).SerializeToString()
        own, other = (fetch(who, "/loadstone/v1/tensors", "POST", body) for who in (server, rival))
        assert own.body == MERGED["fc.weight"].tobytes()
        assert other.status == (404 if uploaded else 403)


def test_a_refusal_does_not_tell_whether_the_adapter_exists(server, root):
    (root / "team-b").mkdir()
    (root / "team-b/link").symlink_to("../team-a/secret-run")
    for adapter in [ADAPTER, "team-a/none", "team-b/link"]:
        with refused(DENIED):
            using(server, "rival").read(BASE, merging(adapter))


def test_a_change_to_the_adapter_or_its_config_is_seen(server, root):
    view = merging(ADAPTER)
    other = factors("fc", seed=2)
    changes = [
        ("adapter_config.json", peft_files(PAIR, lora_alpha=16), WEIGHT + 8 * product(PAIR)),
        ("adapter_model.safetensors", peft_files(other), WEIGHT + 8 * product(other)),
    ]
    for name, files, wanted in changes:
        fingerprint = server.manifest(BASE, view).fingerprint
        write_files(root / ADAPTER, {"new": files[name]})
        (root / ADAPTER / "new").rename(root / ADAPTER / name)
        assert_same(server.read(BASE, view), {"fc.weight": wanted})
        with refused("MODEL_CHANGED"):
            server.read(BASE, view, fingerprint=fingerprint)
    (root / ADAPTER / "adapter_config.json").unlink()
    with refused("FILE_MISSING", "adapter_config.json"):
        server.read(BASE, view)


def test_a_reader_of_a_published_merge_learns_nothing_of_the_adapter(server, root):
    commit = publish(server).published.commit
    customer = using(server, "customer")
    assert_same(customer.read(NAME), MERGED)
    assert commit_of(customer, NAME) == commit
    assert_same(load(fetch(customer, f"/{NAME}/resolve/main/model.safetensors").body), MERGED)
    with refused(DENIED):
        customer.read(NAME, merging(ADAPTER))
    with refused("INVALID_REQUEST"):
        customer.read(BASE, merging(NAME))

    answers = [customer.manifest(NAME), customer.call("GetPublishedModel", name=NAME)]
    answers.append(customer.files("ExportModel", model=NAME, format="EXPORT_FORMAT_FOLDER"))
    write_files(root / ADAPTER, peft_files(factors("secret_layer")))
    answers.append(failure(lambda: customer.read(NAME)))
    assert answers[-1][0] == "STEP_NOT_APPLICABLE"
    assert "secret_layer" in failure(lambda: server.read(NAME))[1]
    (root / ADAPTER).rename(root / "team-a/moved")
    answers.append(failure(lambda: customer.read(NAME)))
    assert answers[-1][0] == "MODEL_NOT_FOUND"
    answer = fetch(customer, f"/{NAME}/resolve/main/model.safetensors")
    assert answer.status == 404
    for word in ["secret", "lora", "adapter"]:
        assert word not in str([*answers, answer.body, answer.headers.items()])


def test_each_layer_of_names_reads_adapters_as_its_own_publisher(server, root):
    publish(server)
    rival = using(server, "rival")
    theirs = factors("fc", seed=2)
    write_files(root / "team-b/run", peft_files(theirs))
    rival.call("PublishModel", name="team-b/adapter", model="team-b/run")
    wanted = {"fc.weight": MERGED["fc.weight"] + 2 * product(theirs)}
    assert_same(rival.read(NAME, merging("team-b/adapter")), wanted)
    publish(rival, "team-b/adapter", name="public/both", model=NAME)
    assert_same(using(server, "customer").read("public/both"), wanted)


def test_a_name_keeps_its_uploaded_adapter_alive(server):
    def blobs():
        return list(server.store.glob("**/blobs/*"))

    adapter = upload_adapter(server)
    base = server.upload(as_file({"fc.weight": WEIGHT}))
    other = server.upload(b"other")
    publish(server, adapter, model=base)
    for model in [adapter, base, other]:
        server.call("DeleteModel", model=model, with_files=True)
    wait_until(lambda: len(blobs()) == 3)
    server.kill()
    server.start()
    assert_same(using(server, "customer").read(NAME), MERGED)
    with refused("MODEL_NOT_FOUND"):
        server.read(NAME, merging(adapter))
    server.call("UnpublishModel", name=NAME)
    wait_until(lambda: not blobs())


def test_adapters_cannot_lead_in_a_cycle_or_be_too_many(server):
    server.call("PublishModel", name="team-a/adapter", model=ADAPTER)
    publish(server, "team-a/adapter")
    with refused("INVALID_REQUEST", "cycle"):
        publish(server, "team-a/adapter", name="team-a/adapter")
    with refused("INVALID_REQUEST", "cycle"):
        server.call("PublishModel", name="team-a/adapter", model=NAME)
    with refused("INVALID_REQUEST", "no adapter itself"):
        publish(server, NAME, name="team-a/adapter")
    publish(server, name="team-a/adapter")
    with refused("INVALID_REQUEST", "no adapter itself"):
        server.read(NAME)
    with refused("LIMIT_EXCEEDED", "max-adapters"):
        server.read(BASE, {"steps": [merge(f"team-a/{i}") for i in range(33)]})


def test_an_adapter_on_the_hub_follows_its_branch_or_stays_at_its_commit(start_server, root):
    write_files(root / BASE, {"model.safetensors": as_file({"fc.weight": WEIGHT})})
    with HubStorage() as storage, Hub(storage) as hub:
        first = hub.commit("org/lora", peft_files(PAIR))
        hub.commit("org/lora", peft_files(PAIR, lora_alpha=2))
        server = start_server("--allow", "hf://org/", root=root, env=loopback_environment(hub.url))
        newest = {"fc.weight": WEIGHT + product(PAIR)}
        assert_same(server.read(BASE, merging("hf://org/lora")), newest)
        assert_same(server.read(BASE, merging(f"hf://org/lora@{first}")), MERGED)
        with refused(DENIED, "adapter"):
            server.read(BASE, merging("hf://other/lora"))
