"""hf:// models, against a stand-in for the hub."""

import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace

import certificates
import grpc
import pytest
from harness import clean_environment, refused
from stand_ins import Hub, HubStorage, Reply, loopback_environment
from weights import as_file, as_onnx, as_shards, assert_same, bytes_of, data_of, make_weights

SMALL = make_weights()
LARGE = make_weights(count=8, kib=2048)
FILE = "model.safetensors"


@pytest.fixture
def hub():
    with HubStorage() as storage, Hub(storage) as hub:
        hub.commit("org/small", {FILE: as_file(SMALL), "README.md": b"hello"})
        hub.commit("org/large", {FILE: as_file(LARGE)})
        yield hub


@pytest.fixture
def start(start_server, hub):
    return lambda *flags, **env: start_server(
        "--allow", "hf://org/", *flags, env={**loopback_environment(hub.url), **env}
    )


def test_the_official_client_can_download_from_the_stand_in(hub, tmp_path):
    files = {**as_shards(SMALL), "sub/config.json": b"{}"}
    commit = hub.commit("org/shards", files)
    hub.access["org/gated"] = "gated"
    hub.commit("org/gated", files)
    script = """
import pytest
from huggingface_hub import errors, get_hf_file_metadata, hf_hub_download, hf_hub_url
from huggingface_hub import model_info, snapshot_download
for file in model_info("org/small", revision="main", files_metadata=True).siblings:
    head = get_hf_file_metadata(hf_hub_url("org/small", file.rfilename))
    assert (head.size, head.etag) == (file.size, file.lfs.sha256 if file.lfs else file.blob_id)
print(snapshot_download("org/shards"))
for error, repo, name, revision in [
    (errors.GatedRepoError, "org/gated", "sub/config.json", "main"),
    (errors.RepositoryNotFoundError, "org/none", "x", "main"),
    (errors.RevisionNotFoundError, "org/shards", "x", "none"),
    (errors.EntryNotFoundError, "org/shards", "x", "main"),
]:
    pytest.raises(error, hf_hub_download, repo, name, revision=revision)
"""
    env = clean_environment(**loopback_environment(hub.url), HF_HOME=str(tmp_path))
    env |= {"HF_HUB_DISABLE_TELEMETRY": "1", "HF_HUB_DISABLE_XET": "1"}
    subprocess.run([sys.executable, "-c", script], env=env, check=True)
    snapshot = tmp_path / "hub/models--org--shards/snapshots" / commit
    assert {name: (snapshot / name).read_bytes() for name in files} == files


def test_every_kind_of_name_and_model(hub, start):
    other = make_weights(seed=1)
    files = {f"sub dir/{name}": data for name, data in as_shards(other).items()}
    files |= {f"onnx/{name}": data for name, data in as_onnx(other).items()}
    commit = hub.commit("org/small", files, revision="refs/pr/1")
    hub.renamed["org/old"] = "org/small"
    server = start()
    for name in ["small", f"small/{FILE}", "small@main/", "old", f"old/{FILE}"]:
        assert_same(server.read(f"hf://org/{name}"), SMALL)
    for name in ["refs/pr/1/sub dir", "refs%2Fpr%2F1/onnx/model.onnx", f"{commit}/onnx"]:
        assert_same(server.read(f"hf://org/small@{name}"), other)


def test_fetches_only_what_is_needed_and_only_once(hub, start):
    server, size = start(), len(as_file(LARGE))
    assert server.manifest("hf://org/large").tensor_count == 8
    assert hub.storage.sent_bytes < size / 100
    one = server.read("hf://org/large", tensors=[{"name": "w3"}])
    assert_same(one, {"w3": LARGE["w3"]})
    assert hub.storage.sent_bytes < LARGE["w3"].nbytes * 1.4
    with ThreadPoolExecutor() as pool:
        for tensors in pool.map(server.read, ["hf://org/large"] * 4):
            assert_same(tensors, LARGE)
    assert hub.storage.sent_bytes == size


def test_a_branch_costs_one_request_a_call_and_a_commit_none(hub, start):
    hub.commit("org/shards", as_shards(SMALL))
    server = start()
    pinned = server.manifest("hf://org/shards").resolved_model
    hub.requests.clear()
    server.manifest(pinned)
    assert not hub.requests
    server.manifest("hf://org/shards")
    assert len(hub.requests) == 1


def test_a_prefetched_model_is_served_offline_after_a_restart(hub, start, tmp_path):
    flags = ["--cache-dir", tmp_path / "cache"]
    server = start(*flags)
    *_, last = server.call("PrefetchModel", model="hf://org/large")
    assert last.done_bytes == last.total_bytes == len(bytes_of(LARGE))
    server.kill()
    hub.requests.clear()
    hub.storage.requests.clear()
    offline = start(*flags, HF_HUB_OFFLINE="1")
    assert_same(offline.read("hf://org/large"), LARGE)
    with refused("SOURCE_UNAVAILABLE", "HF_HUB_OFFLINE"):
        offline.manifest("hf://org/small")
    assert not hub.requests and not hub.storage.requests


def test_a_cache_far_too_small_keeps_its_bound(start, tmp_path):
    cache = tmp_path / "cache"
    server = start("--cache-dir", cache, "--disk-cache-bytes", 1_000_000)
    assert_same(server.read("hf://org/large"), LARGE)
    assert 0 < sum(path.stat().st_size for path in cache.glob("blocks/*")) <= 1_000_000


def test_a_stream_keeps_its_commit_when_the_branch_moves(hub, start):
    server, newer = start(), make_weights(seed=1, count=8, kib=2048)
    stream = server.call("ReadTensors", model="hf://org/large")
    first = next(stream)
    commit = hub.commit("org/large", {FILE: as_file(newer)})
    hub.storage.signature = "secret-2"
    assert data_of([first, *stream]) == bytes_of(LARGE)
    assert server.manifest("hf://org/large").resolved_model == f"hf://org/large@{commit}"
    assert_same(server.read("hf://org/large"), newer)
    assert_same(server.read(first.resolved_model, fingerprint=first.fingerprint), LARGE)


FAULTS = {
    "429": lambda reply: Reply(429),
    "503": lambda reply: Reply(503, body=b"<html>busy</html>"),
    "dropped": lambda reply: replace(reply, cut_at=len(reply.body) // 2),
}


@pytest.mark.parametrize("fault", FAULTS)
def test_faults_are_retried(hub, start, fault):
    server = start()
    hub.faults = [FAULTS[fault], lambda reply: reply] * 2
    hub.storage.faults = [FAULTS[fault], FAULTS[fault], lambda reply: reply] * 3
    assert_same(server.read("hf://org/large"), LARGE)
    assert not hub.faults and not hub.storage.faults


def test_an_expired_address_is_renewed_and_never_shown(hub, start):
    server = start()
    server.manifest("hf://org/large")
    hub.storage.signature = "secret-2"
    assert_same(server.read("hf://org/large"), LARGE)
    assert "secret-" not in server.log()


def test_wrong_answers_never_become_tensors(hub, start):
    server, data = start(), as_file(SMALL)
    server.manifest("hf://org/small")
    elsewhere = Reply(206, {"Content-Range": f"bytes 0-99999/{len(data)}"}, data[:100_000])
    hub.storage.faults = [
        lambda reply: elsewhere,
        lambda reply: replace(reply, headers={}),
        lambda reply: Reply(200, body=b"<html>sign in</html>" * 20_000),
    ]
    with refused("MODEL_CHANGED", FILE):
        server.read("hf://org/small")
    assert_same(server.read("hf://org/small"), SMALL)


def test_a_server_that_ignores_ranges_works(hub, start):
    hub.ignores_ranges = hub.storage.ignores_ranges = True
    hub.commit("org/shards", as_shards(SMALL))
    server = start()
    assert_same(server.read("hf://org/shards"), SMALL)
    assert_same(server.read("hf://org/large"), LARGE)


def test_a_range_with_the_status_of_a_whole_file_lands_in_its_place(hub, start):
    def as_200(reply):
        return Reply(200, reply.headers, reply.body)

    hub.storage.faults = [as_200] * 1000
    assert_same(start().read("hf://org/large"), LARGE)


@pytest.mark.parametrize("header", [{"Retry-After": 1}, {"RateLimit": '"api";r=0;t=1'}])
def test_waits_as_long_as_the_hub_asks(hub, start, header):
    server, times = start(), []
    hub.faults = [
        lambda reply: times.append(time.monotonic()) or Reply(429, header),
        lambda reply: times.append(time.monotonic()) or reply,
    ]
    server.manifest("hf://org/small")
    assert times[1] - times[0] >= 1


def test_retries_end_with_the_deadline_or_an_error(hub, start):
    server = start()
    hub.faults = [lambda reply: Reply(503, {"Retry-After": 200})]
    with pytest.raises(grpc.RpcError) as caught:
        server.call("GetManifest", model="hf://org/small", timeout=1)
    assert caught.value.code() == grpc.StatusCode.DEADLINE_EXCEEDED
    hub.faults = [lambda reply: Reply(429, {"Retry-After": 3600})]
    with refused("SOURCE_UNAVAILABLE", "HTTP 429"):
        server.manifest("hf://org/small")


def test_each_refusal_has_its_own_message(hub, start):
    for access in ("private", "gated", "forbidden"):
        hub.commit(f"org/{access}", {FILE: as_file(SMALL)})
        hub.access[f"org/{access}"] = access
    shards = as_shards(SMALL)
    del shards["part w1+é.safetensors"]
    hub.commit("org/holed", shards)
    server = start()
    for file in ("", f"/{FILE}"):
        for name, reason, words in [
            ("none", "MODEL_NOT_FOUND", "no repository 'org/none'"),
            ("private", "MODEL_NOT_FOUND", "HF_TOKEN"),
            ("small@v9", "MODEL_NOT_FOUND", "no revision 'v9'"),
            ("small/none", "MODEL_NOT_FOUND", "'none"),
            ("gated", "MODEL_GATED", "accept its terms"),
            ("forbidden", "SOURCE_FORBIDDEN", "is disabled"),
        ]:
            with refused(reason, words):
                server.manifest(f"hf://org/{name}{file}")
    with refused("FILE_MISSING", "part w1+é"):
        server.manifest("hf://org/holed")
    with refused("SOURCE_FORBIDDEN", "HF_TOKEN"):
        start(HF_TOKEN="hf_wrong").manifest("hf://org/small")


def test_names_that_are_not_allowed_cause_no_request(hub, start):
    server = start()
    for name in ("hf://organ/small", "hf://other/small", "s3://org/small"):
        with refused("SOURCE_NOT_ALLOWED", "--allow"):
            server.manifest(name)
    for name in ("hf://org/small/../../other/small", "hf://org/small@..", f"{hub.url}/org/small"):
        with refused("INVALID_PATH"):
            server.manifest(name)
    assert not hub.requests


@pytest.mark.parametrize("from_file", [False, True])
def test_the_token_goes_to_the_hub_alone(hub, start, tmp_path, from_file):
    hub.access["org/small"] = "gated"
    (tmp_path / "token").write_text(f"{hub.token}\n")
    server = start(**({"HF_HOME": str(tmp_path)} if from_file else {"HF_TOKEN": hub.token}))
    assert_same(server.read("hf://org/small"), SMALL)
    assert hub.storage.requests
    assert not any("authorization" in request.headers for request in hub.storage.requests)


def test_https_is_verified_and_never_left(hub, start, tmp_path):
    authority = certificates.issue(tmp_path, "authority")
    with Hub(hub.storage, certificates.issue(tmp_path, "hub", authority)) as secure:
        tiny = make_weights(kib=1)
        secure.commit("org/tiny", {FILE: as_file(tiny)})
        secure.commit("org/small", {FILE: as_file(SMALL)})
        with refused("SOURCE_UNAVAILABLE", "certificate"):
            start(HF_ENDPOINT=secure.url).manifest("hf://org/tiny")
        server = start(HF_ENDPOINT=secure.url, SSL_CERT_FILE=str(authority.certificate))
        assert_same(server.read("hf://org/tiny"), tiny)
        with refused("SOURCE_UNAVAILABLE", "away from HTTPS"):
            server.manifest("hf://org/small")
    assert not hub.storage.requests
