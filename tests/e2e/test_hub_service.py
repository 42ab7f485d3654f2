"""What the real hub and its mirrors do that a plain file server does not."""

from concurrent.futures import ThreadPoolExecutor
from urllib.parse import quote, urlencode

import pytest
from harness import refused
from stand_ins import Hub, HubStorage, Reply, Service, loopback_environment
from weights import as_file, as_shards, assert_same, make_weights

SMALL = make_weights()
FILE = "model.safetensors"


@pytest.fixture
def hub():
    with HubStorage() as storage, Hub(storage) as hub:
        hub.commit("org/small", {FILE: as_file(SMALL), "README.md": b"hello"})
        yield hub


@pytest.fixture
def start(start_server, hub):
    return lambda *flags, allow="hf://org/", **env: start_server(
        "--allow", allow, *flags, env={**loopback_environment(hub.url), **env}
    )


def test_one_signed_address_serves_every_range_and_call(hub, start):
    large = make_weights(count=8, kib=2048)
    pinned = f"hf://org/large@{hub.commit('org/large', {FILE: as_file(large)})}"
    server = start()
    server.manifest(pinned)
    with ThreadPoolExecutor(8) as pool:
        for tensors in pool.map(lambda name: server.read(pinned, tensors=[{"name": name}]), large):
            assert_same(tensors, {name: large[name] for name in tensors})
    assert len(hub.storage.requests) > 8
    resolves = [request for request in hub.requests if "/resolve/" in request.path]
    assert [request.headers.get("range") for request in resolves] == [None]


def test_a_listing_describes_every_file_as_a_head_would(hub, start):
    tiny = make_weights(kib=1)
    hub.commit("org/shards", as_shards(tiny))
    listed = start().manifest("hf://org/shards")
    assert not [request for request in hub.requests if request.method == "HEAD"]
    by_listing = start().manifest("hf://org/small").fingerprint
    hub.lists_blobs = False
    server = start()
    assert server.manifest("hf://org/shards").fingerprint == listed.fingerprint
    assert server.manifest("hf://org/small").fingerprint == by_listing


def test_a_cached_branch_outlasts_an_outage_with_a_warning(hub, start, tmp_path):
    server = start("--cache-dir", tmp_path)
    pinned = server.manifest("hf://org/small").resolved_model
    server.read(pinned)
    server.kill()
    server.start()
    hub.is_down = True
    assert_same(server.read(f"hf://org/small/{FILE}"), SMALL)
    hub.faults = [lambda reply: Reply(429, {"Retry-After": 200})]
    assert server.call("GetManifest", model="hf://org/small", timeout=60).resolved_model == pinned
    warnings = server.events("hub_unavailable")
    assert len(warnings) == 2 and "HTTP 429" in warnings[1]["message"]


@pytest.mark.parametrize(
    ("access", "reason"),
    [("private", "MODEL_NOT_FOUND"), ("gated", "MODEL_GATED"), ("forbidden", "SOURCE_FORBIDDEN")],
)
def test_an_outage_does_not_bring_back_withdrawn_access(hub, start, tmp_path, access, reason):
    hub.commit("org/small", {FILE: as_file(SMALL)}, revision="v1")
    server = start("--cache-dir", tmp_path)
    names = ["hf://org/small", "hf://org/small@v1"]
    for name in names:
        server.read(name)
    hub.access["org/small"] = access
    with refused(reason):
        server.manifest(names[0])
    server.kill()
    server.start()
    outage = [lambda reply: Reply(503, {"Retry-After": 3600})]
    for name in names:
        hub.faults = outage.copy()
        with refused("SOURCE_UNAVAILABLE"):
            server.manifest(name)
    hub.access.clear()
    server.manifest(names[0])
    hub.faults = outage.copy()
    assert_same(server.read(names[0]), SMALL)


def test_a_gated_repositorys_card_is_no_sign_that_access_is_back(hub, start):
    server, model = start(), f"hf://org/small/{FILE}"
    server.read(model)
    hub.access["org/small"] = "gated"
    with refused("MODEL_GATED"):
        server.manifest(model)
    with refused("FILE_TRUNCATED"):
        server.manifest("hf://org/small/README.md")
    outage = [lambda reply: Reply(503, {"Retry-After": 3600, "X-Error-Message": "Back soon"})]
    hub.faults = outage.copy()
    with refused("SOURCE_UNAVAILABLE", "Back soon"):
        server.manifest(model)
    hub.access.clear()
    server.manifest(model)
    hub.faults = outage.copy()
    assert_same(server.read(model), SMALL)


def test_an_outage_does_not_bring_back_a_deleted_branch(hub, start):
    server = start()
    server.read("hf://org/small")
    hub.faults = [
        lambda reply: Reply(404, {"X-Error-Code": "RevisionNotFound"}),
        lambda reply: Reply(503, {"Retry-After": 3600}),
    ]
    for reason in ("MODEL_NOT_FOUND", "SOURCE_UNAVAILABLE"):
        with refused(reason):
            server.manifest("hf://org/small")


@pytest.mark.parametrize("allow", ["hf://org/", "hf://models/org/"])
def test_a_name_may_say_that_it_is_a_model(hub, start, allow):
    server = start(allow=allow)
    short = server.manifest("hf://org/small")
    assert server.manifest("hf://models/org/small@main") == short
    with refused("SOURCE_NOT_ALLOWED"):
        server.manifest("hf://models/other/small")
    with refused("INVALID_PATH", "datasets", "only model repositories"):
        server.manifest("hf://datasets/org/small")


def test_a_tokens_prefix_may_say_so_too(start, tmp_path):
    (tmp_path / "tokens").write_text(f"read-only {'a' * 32} name=a models=hf://models/org/small")
    server = start("--tokens-file", tmp_path / "tokens")
    server.metadata = [("authorization", f"Bearer {'a' * 32}")]
    assert server.manifest("hf://org/small") == server.manifest("hf://models/org/small")


def test_an_expired_login_is_not_taken_for_a_missing_repository(start):
    with refused("SOURCE_FORBIDDEN", "OAuth token has expired", "HF_TOKEN"):
        start(HF_TOKEN="hf_oauth_expired").manifest("hf://org/small")


def test_a_rate_limit_with_requests_left_is_no_wait(hub, start):
    hub.faults = [lambda reply: Reply(429, {"RateLimit": '"api";r=7;t=280'})]
    assert start().call("GetManifest", model="hf://org/small", timeout=60).tensor_count


def test_an_egress_limit_is_named(hub, start):
    headers = {"X-Error-Code": "EgressLimitReached", "X-Error-Message": "20 TB of 20 TB used"}
    hub.faults = [lambda reply: reply, lambda reply: Reply(402, headers)]
    with refused("SOURCE_FORBIDDEN", "download allowance", "20 TB of 20 TB"):
        start().manifest("hf://org/small")


@pytest.mark.parametrize("ignores_ranges", [False, True])
def test_a_mirror_whose_head_has_no_length(hub, start, ignores_ranges):
    hub.head_has_length, hub.lists_blobs, hub.ignores_ranges = False, False, ignores_ranges
    tiny = make_weights(kib=1)
    hub.commit("org/shards", as_shards(tiny))
    assert_same(start().read("hf://org/shards"), tiny)


def test_a_mirror_that_redirects_to_another_hub(hub, start):
    class Mirror(Service):
        def answer(self, request):
            target = f"{hub.url}{quote(request.path)}?{urlencode(request.query)}"
            return Reply(308, {"Location": target}, b"Permanent Redirect")

    with Mirror() as mirror:
        server = start(HF_ENDPOINT=mirror.url, HF_TOKEN=hub.token)
        for name in (f"hf://org/small/{FILE}", "hf://org/small"):
            assert_same(server.read(name), SMALL)
    # Only the public hub is trusted with a mirror's token.
    assert not any("authorization" in request.headers for request in hub.requests)
    assert not any("range" in request.headers for request in hub.requests)


def test_the_advice_for_a_cache_with_shared_blobs_works(start_server, tmp_path):
    repo = tmp_path / "hub/models--org--small"
    for folder in (repo / "snapshots/c", repo / "blobs", tmp_path / "hub/blobs/ab"):
        folder.mkdir(parents=True)
    (tmp_path / "hub/blobs/ab/abcd").write_bytes(as_file(SMALL))
    (repo / "blobs/etag").symlink_to("../../blobs/ab/abcd")
    (repo / "snapshots/c" / FILE).symlink_to("../../blobs/etag")
    with refused("PATH_OUTSIDE_ROOTS", "the whole cache", "models--ORG--REPO"):
        start_server(root=repo).manifest("snapshots/c")
    assert_same(start_server(root=repo.parent).read(f"{repo.name}/snapshots/c"), SMALL)
