"""s3:// models and a store in a bucket, against SeaweedFS."""

import hashlib
import subprocess
import threading
import uuid
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace

import loadstone
import pytest
from harness import BIN, clean_environment, refused, wait_until
from safetensors.numpy import load_file
from seaweed import run_seaweed
from stand_ins import Service, aws_error, loopback_environment
from tenants import listed, tokens_flags, using
from weights import as_file, as_onnx, as_shards, assert_same, bytes_of, data_of, make_weights

pytestmark = pytest.mark.s3

BUCKET = "models"
SMALL = make_weights()
LARGE = make_weights(count=10, kib=4096)


@pytest.fixture(scope="module")
def s3(tmp_path_factory):
    with run_seaweed(tmp_path_factory.mktemp("seaweed"), BUCKET) as s3:
        yield s3


@pytest.fixture
def prefix():
    return f"é +{uuid.uuid4()}"


@pytest.fixture
def url(prefix):
    return f"s3://{BUCKET}/{prefix}"


@pytest.fixture
def reader(start_server, s3, url):
    return start_server("--allow", url, "--allow", "s3://none", env=s3.environment)


@pytest.fixture
def start_replica(start_server, s3, url, tmp_path):
    environment = {**s3.environment, "TMPDIR": str(tmp_path)}
    return lambda *flags: start_server(*flags, store=url, env=environment)


@pytest.mark.parametrize("key", ["a b", "a+b", "模型 é", "100%25 &=?#;,@$'(x)*~!"])
def test_odd_keys_are_signed_rightly(s3, reader, prefix, url, key):
    s3.put(f"/{BUCKET}/{prefix}/{key}/{key}.safetensors", as_file(SMALL))
    assert_same(reader.read(f"{url}/{key}/{key}.safetensors"), SMALL)
    assert_same(reader.read(f"{url}/{key}"), SMALL)


@pytest.mark.parametrize("make_files", [as_shards, as_onnx])
def test_models_of_several_files(s3, reader, prefix, url, make_files):
    files = make_files(SMALL)
    for name, data in files.items():
        s3.put(f"/{BUCKET}/{prefix}/{name}", data)
    entry = next(name for name in files if name.startswith("model."))
    for model in (url, f"{url}/", f"{url}/{entry}"):
        assert_same(reader.read(model), SMALL)
    # A file has one identity, whether a listing or a HEAD found it.
    assert reader.manifest(url).fingerprint == reader.manifest(f"{url}/{entry}").fingerprint


def test_refusals(s3, start_server, reader, prefix, url):
    s3.put(f"/{BUCKET}/{prefix}/m", as_file(SMALL))
    for model, reason, words in [
        (f"{url}/none", "MODEL_NOT_FOUND", "none"),
        ("s3://none/m", "MODEL_NOT_FOUND", "none"),
        (f"{url}x/m", "SOURCE_NOT_ALLOWED", "--allow"),
        (f"{url}/../ready", "INVALID_PATH", ".."),
    ]:
        with refused(reason, words):
            reader.manifest(model)
    wrong = {**s3.environment, "AWS_SECRET_ACCESS_KEY": "wrong"}
    with refused("SOURCE_FORBIDDEN", "credentials"):
        start_server("--allow", url, env=wrong).manifest(f"{url}/m")
    with pytest.raises(AssertionError, match="SignatureDoesNotMatch"):
        start_server(store=url, env=wrong)


def test_an_allowed_index_does_not_allow_its_neighbours(s3, start_server, prefix, url):
    for name, data in as_shards(SMALL).items():
        s3.put(f"/{BUCKET}/{prefix}/{name}", data)
    index = f"{url}/model.safetensors.index.json"
    with refused("SOURCE_NOT_ALLOWED", "part w"):
        start_server("--allow", index, env=s3.environment).manifest(index)


def test_an_object_replaced_mid_stream_aborts_it(s3, start_server, prefix, url):
    # This server can read only 32 MiB ahead.
    flags = ["--disk-cache-bytes", 0, "--memory-bytes", 256 << 20]
    reader = start_server("--allow", url, *flags, env=s3.environment)
    older, newer = (make_weights(seed, count=4, kib=24 << 10) for seed in (1, 2))
    s3.put(f"/{BUCKET}/{prefix}/m", as_file(older))
    stream = reader.call("ReadTensors", model=f"{url}/m")
    responses = [next(stream)]
    s3.put(f"/{BUCKET}/{prefix}/m", as_file(newer))
    with refused("MODEL_CHANGED", "replaced"):
        responses.extend(stream)
    assert bytes_of(older).startswith(data_of(responses))
    assert_same(reader.read(f"{url}/m", tensors=[{"name": "w0"}]), {"w0": newer["w0"]})


def test_replicas_share_uploads_bundles_and_deletions(s3, start_replica, prefix):
    one, two = start_replica(), start_replica()
    files = {**as_shards(SMALL), "empty": b""}
    names = {name: one.upload(data) for name, data in files.items()}
    bundle = two.call("CreateBundle", files=names).model
    assert_same(one.read(bundle), SMALL)

    sizes = {names[name]: len(data) for name, data in files.items()}
    sizes[bundle] = sum(sizes.values())
    listed = [entry for page in two.pages("ListModels", page_size=2) for entry in page.models]
    assert [(entry.model, entry.size_bytes) for entry in listed] == sorted(sizes.items())

    two.call("DeleteModel", model=bundle)
    with refused("MODEL_NOT_FOUND"):
        one.manifest(bundle)
    assert not s3.keys(BUCKET, f"{prefix}/intents/")


def test_three_replicas_lose_one_mid_stream(s3, start_replica, prefix):
    replicas = [start_replica() for _ in range(3)]
    data = as_file(LARGE)
    model = replicas[0].upload(data)
    replicas[0].kill()  # What was acknowledged must be in the bucket already.
    digest = hashlib.sha256(data).hexdigest()
    assert s3.send("GET", f"/{BUCKET}/{prefix}/blobs/{digest}") == (200, data)
    replicas[0].start()

    # The client is held at its first bytes until the victim is under way, and then dead.
    victim, lock = replicas[1], threading.Lock()
    client = loadstone.connect([replica.address for replica in replicas], connections=3)

    def kill_victim(done, total):
        with lock:
            if done and victim.process.poll() is None:
                wait_until(lambda: victim.metrics()["loadstone_fetched_bytes_total"] > 1 << 20)
                victim.kill()
                assert done < total / 2

    assert_same(client.load(model, progress=kill_victim), LARGE)
    assert victim.process.poll() == -9


class Proxy(Service):
    """Passes each request on to S3, and the answer to a write through spoil()."""

    def __init__(self, s3):
        super().__init__()
        self.s3, self.seen = s3, set()

    def answer(self, request):
        if request.method in ("GET", "HEAD"):
            return self.s3.forward(replace(request, method="GET"))
        reply = self.s3.forward(request)
        if "partNumber" in request.query and reply.status == 200:
            reply.headers["ETag"] = hashlib.md5(request.body).hexdigest()
        return self.spoil(request, reply)


def is_completion(request):
    return request.method == "POST" and "uploadId" in request.query


class UnreliableProxy(Proxy):
    """Loses the first answer to each write."""

    def spoil(self, request, reply):
        key = (request.method, request.path, str(request.query))
        if key in self.seen:
            return reply
        self.seen.add(key)
        return aws_error(200 if request.method == "POST" else 500, "InternalError")


def test_an_upload_survives_lost_answers(s3, start_server, start_replica, url, tmp_path):
    with UnreliableProxy(s3) as proxy:
        env = {**s3.environment, **loopback_environment(proxy.url)}
        model = start_server("--cache-dir", tmp_path, store=url, env=env).upload(as_file(LARGE))
        assert {request.query.get("partNumber") for request in proxy.requests} == {None, *"123"}
    assert_same(start_replica().read(model), LARGE)


def test_a_completion_may_send_only_white_space_for_long(s3, start_server, url, tmp_path):
    class SlowProxy(Proxy):
        def spoil(self, request, reply):
            slow = replace(reply, body=b"    " + reply.body, slow_bytes=4)
            return slow if is_completion(request) else reply

    with SlowProxy(s3) as proxy:
        env = {**s3.environment, **loopback_environment(proxy.url)}
        start_server("--cache-dir", tmp_path, store=url, env=env).upload(as_file(LARGE))
        assert sum(map(is_completion, proxy.requests)) == 1


def test_a_refused_completion_fails_whatever_lies_at_its_key(s3, start_server, url, tmp_path):
    data = as_file(LARGE)

    class RefusingProxy(Proxy):
        def answer(self, request):
            if not is_completion(request):
                return super().answer(request)
            s3.put(request.path, bytes(len(data)))
            return aws_error(400, "InvalidPart", "A part could not be found.")

        def spoil(self, request, reply):
            return reply

    with RefusingProxy(s3) as proxy:
        env = {**s3.environment, **loopback_environment(proxy.url)}
        with refused("IO_ERROR", "A part could not be found."):
            start_server("--cache-dir", tmp_path, store=url, env=env).upload(data)


def test_sweeps_spare_what_is_named_while_replicas_upload_and_delete(s3, start_replica, prefix):
    replicas = [start_replica("--sweep-grace-seconds", 1) for _ in range(3)]

    def churn(seed):
        data = as_file(make_weights(seed, kib=1))
        for turn in range(12):
            model = replicas[turn % 3].upload(data)
            blob = f"/{BUCKET}/{prefix}/blobs/{model.removeprefix('sha256:')}"
            assert s3.send("GET", blob) == (200, data)
            replicas[(turn + 1) % 3].call("DeleteModel", model=model)

    kept = replicas[0].upload(as_file(SMALL))
    bundle = replicas[1].call("CreateBundle", files={"m": kept}).model
    replicas[2].call("DeleteModel", model=kept)
    with ThreadPoolExecutor() as pool:
        list(pool.map(churn, range(3)))
    wait_until(lambda: len(s3.keys(BUCKET, f"{prefix}/blobs/")) == 1)
    assert_same(replicas[0].read(bundle), SMALL)


def test_a_listing_of_many_pages(s3, reader, prefix, url):
    with ThreadPoolExecutor(4) as pool:
        list(pool.map(lambda i: s3.put(f"/{BUCKET}/{prefix}/a+{i}.txt", b""), range(1010)))
    s3.put(f"/{BUCKET}/{prefix}/z.safetensors", as_file(SMALL))
    assert_same(reader.read(url), SMALL)


def test_a_bucket_becomes_format_2_only_by_the_flag(s3, start_replica, prefix, tmp_path):
    def version():
        return s3.send("GET", f"/{BUCKET}/{prefix}/FORMAT")[1]

    plain = using(start_replica(*tokens_flags(tmp_path)), "admin")
    model = plain.upload(as_file(SMALL))
    with refused("INVALID_CONFIGURATION", "--store-upgrade"):
        plain.call("PublishModel", name="public/m", model=model)
    with refused("INVALID_CONFIGURATION", "--store-upgrade"):
        using(plain, "a").upload(b"a's")
    flagged = using(start_replica(*tokens_flags(tmp_path), "--store-upgrade"), "admin")
    assert version() == b"loadstone-store 1\n"

    commit = flagged.call("PublishModel", name="public/m", model=model).published.commit
    assert version() == b"loadstone-store 2\n"
    customer = using(plain, "customer")
    assert listed(customer) == ["public/m"]
    assert_same(customer.read("public/m"), SMALL)
    assert customer.call("ListFiles", model="public/m").commit == commit
    owned = using(plain, "a").upload(as_file(SMALL))
    assert listed(using(flagged, "a")) == [owned]
    flagged.call("UnpublishModel", name="public/m")
    with refused("MODEL_NOT_FOUND", "was removed"):
        customer.read("public/m")


def test_a_private_server_reads_a_bucket(s3, prefix, url, tmp_path):
    s3.put(f"/{BUCKET}/{prefix}/model.safetensors", as_file(SMALL))
    command = [BIN / "loadstone", "export", "--local", url, "-o", tmp_path / "out.safetensors"]
    subprocess.run(command, env=clean_environment(**s3.environment), check=True)
    assert_same(load_file(tmp_path / "out.safetensors"), SMALL)
