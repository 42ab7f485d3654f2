"""What a token with prefixes can and cannot reach."""

import hashlib
import os
import socket

import grpc
import pytest
from harness import reason_of, refused, wait_until
from stand_ins import Hub, HubStorage, loopback_environment
from tenants import listed, tokens_flags, using, write_files
from weights import as_file, as_onnx, as_shards, assert_same, make_weights

OURS, THEIRS = make_weights(seed=1, kib=1), make_weights(seed=2, kib=1)
DENIED = "SOURCE_NOT_ALLOWED"


@pytest.fixture
def server(start_server, root, tmp_path):
    write_files(root, {"team-a/m.safetensors": as_file(OURS)})
    for name in ["team-b/m.safetensors", "team-ab/m.safetensors", "top.safetensors"]:
        write_files(root, {name: as_file(THEIRS)})
    return start_server(*tokens_flags(tmp_path), root=root)


def failure(server, model, view=None):
    with pytest.raises(grpc.RpcError) as caught:
        server.read(model, view)
    return reason_of(caught.value), caught.value.details()


def test_a_token_lists_and_reads_within_its_prefixes(server, root):
    a = using(server, "a")
    for name in ["team-a/m.safetensors", "./team-a//", root / "team-a"]:
        assert_same(a.read(name), OURS)
    assert listed(a) == listed(a, prefix="team-", page_size=1) == ["team-a/m.safetensors"]
    assert listed(a, prefix="team-b/") == []
    assert len(listed(using(server, "admin"))) == 4
    for name in ["team-b", "team-ab", "top.safetensors", ".", root, root / "team-b"]:
        assert failure(a, name)[0] == DENIED, name
    assert {"team-a"} <= {event.get("caller") for event in server.events("call")}


def test_a_refusal_is_the_same_whether_or_not_the_model_exists(server, root):
    a = using(server, "a")
    (root / "team-a/link").symlink_to("../team-b/new")
    (root / "team-a/detour").symlink_to("../team-b/new/../../team-a/m.safetensors")
    names = ["team-b/new", root / "team-b/new", "team-a/link", "team-a/detour"]
    before = [failure(a, name) for name in names]
    write_files(root, {"team-b/new/m.safetensors": as_file(THEIRS)})
    assert [failure(a, name) for name in names] == before
    assert {reason for reason, _ in before} == {DENIED}
    assert all("team-b" not in text for _, text in before[2:])


@pytest.mark.parametrize("make_files", [as_shards, as_onnx])
def test_links_lead_nowhere_else_even_once_the_model_is_cached(server, root, make_files):
    files = make_files(THEIRS)
    write_files(root / "team-b/linked", files)
    write_files(root / "team-a/linked", files)
    inner = next(name for name in files if not name.startswith("model."))
    (root / "team-a/linked" / inner).unlink()
    (root / "team-a/linked" / inner).symlink_to(root / "team-b/linked" / inner)
    assert_same(using(server, "admin").read("team-a/linked"), THEIRS)
    assert failure(using(server, "a"), "team-a/linked")[0] == DENIED
    assert_same(using(server, "admin").read("team-a/linked"), THEIRS)


def test_parts_and_listings_do_not_follow_a_link_upwards(server, root):
    a = using(server, "a")
    (root / "team-a/up").symlink_to("..")
    (root / "team-a/theirs.safetensors").symlink_to("../top.safetensors")
    (root / "team-a/ours.safetensors").symlink_to("../team-a/m.safetensors")
    assert listed(a) == ["team-a/m.safetensors", "team-a/ours.safetensors"]
    assert listed(a, prefix="team-a/up/") == []
    assert failure(a, "team-a/up")[0] == DENIED
    assert failure(a, "team-a", {"parts": [{"file": "up/top.safetensors"}]})[0] == DENIED


def test_a_prefix_of_one_file_gives_none_of_its_neighbours(start_server, root, tmp_path):
    write_files(root, {"m/a.safetensors": as_file(OURS), "m/b.safetensors": as_file(THEIRS)})
    flags = tokens_flags(tmp_path, "read-only one name=one models=m/a.safetensors")
    one = using(start_server(*flags, root=root), "one")
    assert listed(one) == ["m/a.safetensors"]
    assert_same(one.read("m/a.safetensors"), OURS)
    assert failure(one, "m/a.safetensors", {"parts": [{"file": "b.safetensors"}]})[0] == DENIED


def test_the_hub_is_not_even_asked_about_other_repositories(start_server, tmp_path):
    with HubStorage() as storage, Hub(storage) as hub:
        hub.commit("org/a", {"model.safetensors": as_file(OURS)})
        hub.commit("org/ab", {"model.safetensors": as_file(THEIRS)})
        flags = [*tokens_flags(tmp_path), "--allow", "hf://org/"]
        a = using(start_server(*flags, env=loopback_environment(hub.url)), "a")
        assert failure(a, "hf://org/ab@main")[0] == DENIED
        assert hub.requests == []
        assert_same(a.read("hf://org/a@main"), OURS)


def test_knowing_a_digest_gives_no_access(server):
    a, b = using(server, "a"), using(server, "b")
    data = as_file(OURS)
    model = f"sha256:{hashlib.sha256(data).hexdigest()}"

    def attempts(other):
        answers = []
        for attempt in [
            lambda: other.read(model),
            lambda: other.call("DeleteModel", model=model),
            lambda: other.call("CreateBundle", files={"m": model}),
            lambda: other.upload(b"", sha256=model, size_bytes=len(data)),
        ]:
            with pytest.raises(grpc.RpcError) as caught:
                attempt()
            answers.append(caught.value.details())
        return answers, listed(other)

    others = [b, using(server, "admin")]
    before = [attempts(other) for other in others]
    assert a.upload(data) == model
    assert_same(using(server, "a-reader").read(model), OURS)
    assert [attempts(other) for other in others] == before


def test_deleting_an_upload_leaves_another_teams_copy(start_server, tmp_path):
    server = start_server(*tokens_flags(tmp_path), "--sweep-grace-seconds", 1)
    owners = [using(server, token) for token in ["admin", "a", "b"]]
    [model] = {owner.upload(as_file(OURS)) for owner in owners}
    while owners:
        for owner in owners:
            assert_same(owner.read(model), OURS)
        gone = owners.pop(0)
        gone.call("DeleteModel", model=model)
        wait_until(lambda: len(list(server.store.glob("**/blobs/*"))) == len(owners))
        assert failure(gone, model)[0] == "MODEL_NOT_FOUND"


def test_an_unfinished_upload_is_its_owners_alone(server):
    a, b = using(server, "a"), using(server, "b")
    with refused("UPLOAD_SIZE_MISMATCH"):
        a.upload(b"first", upload_id="u", size_bytes=10)
    assert b.call("QueryUpload", upload_id="u").committed_bytes == 0
    assert not b.call("ListModels").unfinished_uploads
    with refused("MODEL_NOT_FOUND"):
        b.call("DeleteModel", model="unfinished:u")
    b.upload(b"b's", upload_id="u", size_bytes=3)
    model = a.upload(b" half", upload_id="u", size_bytes=10, offset=5)
    assert model == f"sha256:{hashlib.sha256(b'first half').hexdigest()}"


def test_a_quota_is_the_names_and_outlasts_a_restart(start_server, tmp_path):
    more = "read-write c name=c models=c/ quota=1000\nread-write c2 name=c models=d/"
    server = start_server(*tokens_flags(tmp_path, more), "--store-quota-bytes", 5000)
    using(server, "b").upload(bytes(3210))
    first = using(server, "c").upload(b"1" * 600)
    server.kill()
    server.start()
    c2 = using(server, "c2")
    with refused("STORE_FULL", "hold 600 bytes", "quota of 1000"):
        c2.upload(b"2" * 600)
    with refused("STORE_FULL", "hold 0 bytes", "store-quota-bytes"):
        using(server, "a").upload(bytes(2000))
    c2.call("DeleteModel", model=first)
    c2.upload(b"2" * 600)


def test_teams_share_no_memory(start_server, tmp_path, tmp_path_factory):
    path = tmp_path_factory.mktemp("s") / "share"
    server = start_server(*tokens_flags(tmp_path), "--share-socket", path)

    def shared_file(token):
        model = using(server, token).upload(as_file(OURS))
        with socket.socket(socket.AF_UNIX) as connection:
            connection.connect(str(path))
            connection.sendall(using(server, token).call("ShareTensors", model=model).ticket)
            return os.fdopen(socket.recv_fds(connection, 1, 1)[1][0], "rb")

    with shared_file("a") as ours, shared_file("a") as again, shared_file("b") as theirs:
        assert os.path.sameopenfile(ours.fileno(), again.fileno())
        assert not os.path.sameopenfile(ours.fileno(), theirs.fileno())


@pytest.mark.parametrize("ending", ["\n", "\r\n", "\r"])
def test_any_line_ending_is_read(start_server, tmp_path, ending):
    lines = ["# Ours.", "read-only first", "", "read-only second name=n models=*"]
    (tmp_path / "tokens").write_bytes(ending.join(lines).encode())
    server = start_server("--tokens-file", tmp_path / "tokens")
    assert listed(using(server, "first")) == listed(using(server, "second")) == []


def test_a_tokens_file_without_tokens_is_warned_of(start_server, tmp_path):
    (tmp_path / "tokens").write_text("# None yet.\n")
    server = start_server("--tokens-file", tmp_path / "tokens")
    wait_until(lambda: server.events("no_tokens"))
    with refused("BAD_CREDENTIALS"):
        listed(using(server, "any"))


@pytest.mark.parametrize(
    "rest, words",
    [
        ("models=x/", "needs name="),
        ("name=n model=x/", "each once"),
        ("name=n models=x/, y/", "without spaces"),
        ("name=../n", "name= takes"),
        ("name=n models=/abs", "models= takes"),
        ("name=n models=x/*", "models= takes"),
        ("name=n models=./", "models= takes"),
        ("name=n models=hf:", "models= takes"),
        ("name=n quota=1GiB", "quota= needs models="),
        ("name=n models=* quota=-1", "quota= takes"),
        ("\nread-write hush name=n", "repeats a token"),
        ("name=n models= quota=1\nread-only x name=n models= quota=2", "another quota"),
    ],
)
def test_a_faulty_line_is_explained_without_its_token(start_server, tmp_path, rest, words):
    with pytest.raises(AssertionError, match=words) as caught:
        start_server(*tokens_flags(tmp_path, f"read-write hush {rest}"))
    assert "hush" not in str(caught.value)
