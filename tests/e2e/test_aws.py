"""Credentials and faults that SeaweedFS cannot show, against a stand-in for AWS."""

from dataclasses import replace
from datetime import datetime, timedelta, timezone

import numpy as np
import pytest
import safetensors.numpy
from harness import refused, wait_until
from stand_ins import Aws, Reply, Service, aws_error, loopback_environment
from weights import as_file, assert_same, make_weights

WEIGHTS = make_weights(kib=256)
MODEL = "s3://private/a b+é.safetensors"


@pytest.fixture
def aws():
    with Aws() as aws:
        aws.objects[MODEL.removeprefix("s3:/")] = aws.objects["/public/m"] = as_file(WEIGHTS)
        yield aws


@pytest.fixture
def start(start_server, aws):
    return lambda *flags, **env: start_server(
        "--allow", "s3://", *flags, env={**loopback_environment(aws.url), **env}
    )


@pytest.fixture
def token_file(aws, tmp_path):
    (tmp_path / "token").write_text(f"{aws.identity_token}\n")
    return tmp_path / "token"


@pytest.fixture(params=["web identity", "pod identity"])
def server(request, start, aws, token_file):
    if request.param == "web identity":
        role = "arn:aws:iam::123456789012:role/models"
        return start(AWS_ROLE_ARN=role, AWS_WEB_IDENTITY_TOKEN_FILE=str(token_file))
    return start(
        AWS_CONTAINER_CREDENTIALS_FULL_URI=f"{aws.url}/v1/credentials",
        AWS_CONTAINER_AUTHORIZATION_TOKEN_FILE=str(token_file),
    )


def test_keys_are_fetched_once_and_again_when_s3_calls_them_expired(server, aws):
    aws.faults = [lambda reply: Reply(503)]
    assert_same(server.read(MODEL), WEIGHTS)
    assert len(aws.keys) == 2  # The first answer was lost to the fault.
    aws.keys["ASIA1"] = (*aws.keys["ASIA1"][:2], datetime.now(timezone.utc))
    assert_same(server.read(MODEL), WEIGHTS)
    assert len(aws.keys) == 3


def test_keys_are_renewed_before_they_expire_with_the_rotated_token(server, aws, token_file):
    aws.key_lifetime = timedelta(seconds=6)
    server.manifest(MODEL)
    aws.identity_token = "jwt+2"
    token_file.write_text(aws.identity_token)
    wait_until(lambda: server.manifest(MODEL) and len(aws.keys) == 2)
    renewed_at = aws.keys["ASIA1"][2] - aws.key_lifetime
    assert renewed_at < aws.keys["ASIA0"][2]


def test_a_refused_identity_is_an_error_with_no_fallback(server, aws, token_file):
    aws.identity_token = "another"
    with refused("SOURCE_FORBIDDEN", "identity"):
        server.manifest("s3://public/m")
    token_file.unlink()
    with refused("SOURCE_FORBIDDEN", "TOKEN_FILE"):
        server.manifest("s3://public/m")
    assert {request.path for request in aws.requests} <= {"/", "/v1/credentials"}
    assert "jwt" not in server.log()


def test_without_credentials_requests_are_anonymous(start, aws):
    server = start()
    assert_same(server.read("s3://public/m"), WEIGHTS)
    assert not any("authorization" in request.headers for request in aws.requests)
    with refused("SOURCE_FORBIDDEN", "no credentials", "--aws-node-role", "Access Denied"):
        server.manifest(MODEL)
    assert not any(request.path.startswith("/latest/") for request in aws.requests)


@pytest.mark.parametrize(("dtype", "more"), [("f4", []), ("i4", ["/public/config.json"])])
def test_a_known_model_costs_one_request_a_call_and_its_config_another(start, aws, dtype, more):
    aws.objects["/public/m"] = safetensors.numpy.save({"fc.weight": np.ones((4, 4), dtype)})
    server = start()
    server.read("s3://public/m")
    aws.requests.clear()
    server.read("s3://public/m")
    sent = [(request.method, request.path) for request in aws.requests]
    assert sent == [("HEAD", path) for path in ["/public/m", *more]]


def test_half_a_setting_stops_the_start(start):
    with pytest.raises(AssertionError, match="AWS_SECRET_ACCESS_KEY"):
        start(AWS_ACCESS_KEY_ID="id")


def test_faults_are_retried(start, aws):
    server = start()
    aws.faults = [
        lambda reply: aws_error(503, "SlowDown"),
        lambda reply: reply,
        lambda reply: replace(reply, cut_at=1000),
        lambda reply: aws_error(400, "RequestTimeout"),
    ]
    assert_same(server.read("s3://public/m"), WEIGHTS)


def test_the_message_of_a_lasting_fault_is_passed_on(start, aws):
    fault = aws_error(503, "SlowDown", "Please reduce your request rate.")
    aws.faults = [lambda reply: reply, lambda reply: replace(fault, headers={"Retry-After": 3600})]
    with refused("SOURCE_UNAVAILABLE", "reduce your request rate"):
        start().manifest("s3://public/m")


def test_versions_never_mix_even_if_the_server_ignores_if_match(start, aws):
    server, newer = start(), make_weights(seed=1, kib=256)
    server.manifest("s3://public/m")
    aws.faults = [lambda reply: aws.objects.update({"/public/m": as_file(newer)}) or reply]
    with refused("MODEL_CHANGED", "s3://public/m"):
        server.read("s3://public/m")
    assert_same(server.read("s3://public/m"), newer)


def test_redirects_are_not_followed(start, aws):
    with Service() as elsewhere:
        headers = {"Location": f"{elsewhere.url}/public/m", "x-amz-bucket-region": "eu-west-3"}
        aws.faults = [lambda reply: Reply(301, headers)] * 20
        with refused("INVALID_CONFIGURATION", "eu-west-3", "AWS_REGION"):
            start().manifest("s3://public/m")
        assert not elsewhere.requests


def as_variables(keys):
    names = ["AWS_ACCESS_KEY_ID", "AWS_SECRET_ACCESS_KEY", "AWS_SESSION_TOKEN"]
    return dict(zip(names, keys.values(), strict=False))


def as_settings(keys):
    return "".join(f"{name.lower()} = {value}\n" for name, value in as_variables(keys).items())


@pytest.fixture
def files(tmp_path):
    """Writes AWS's two files, and returns the variables that name them."""

    def write(config="", credentials=""):
        (tmp_path / "config").write_text(config)
        (tmp_path / "credentials").write_text(credentials)
        return {
            "AWS_CONFIG_FILE": str(tmp_path / "config"),
            "AWS_SHARED_CREDENTIALS_FILE": str(tmp_path / "credentials"),
        }

    return write


@pytest.mark.parametrize("says_so_in_a_header", [False, True])
def test_buckets_in_several_regions(start, aws, says_so_in_a_header):
    aws.regions["private"] = "eu-west-3"
    server = start(**as_variables(aws.new_keys()))
    if says_so_in_a_header:
        aws.faults = [lambda reply: Reply(301, {"x-amz-bucket-region": "eu-west-3"})]
    for model in (MODEL, "s3://public/m"):
        assert_same(server.read(model), WEIGHTS)
    aws.requests.clear()
    server.read(MODEL)
    # No request is sent twice, as it would be after a redirect.
    assert [request.path for request in aws.requests] == [MODEL[4:], "/private/config.json"]


def test_virtual_hosts_by_flag_or_profile(start, aws, files):
    aws.needs_virtual_hosts = True
    # libcurl itself takes every name under "localhost" for loopback.
    env = {
        "AWS_ENDPOINT_URL_S3": aws.url.replace("127.0.0.1", "localhost"),
        **as_variables(aws.new_keys()),
    }
    with refused("INVALID_CONFIGURATION", "use virtual hosted style", "--s3-virtual-hosts"):
        start(**env).manifest(MODEL)
    assert_same(start("--s3-virtual-hosts", **env).read(MODEL), WEIGHTS)
    env |= files("[profile oss]\ns3 =\n    addressing_style = virtual\n")
    assert_same(start(AWS_PROFILE="oss", **env).read(MODEL), WEIGHTS)


PROFILES = {
    "in credentials": ("", "[default]\naws_access_key_id=X\n[dev]\n{keys}"),
    "in config": ("[dev]\naws_access_key_id=X\n[profile dev]\n{keys}", ""),
    "credentials win": ("[profile dev]\naws_access_key_id=X\n", "[dev]\n{keys}"),
    "from Windows": ("", "\ufeff# keys\r\n[ dev ]\r\n; note\r\n{keys}\r\n"),
    "web identity": ("[profile dev]\nrole_arn=arn:r\nweb_identity_token_file={token}\n", ""),
    "source profile": ("[profile dev]\nrole_arn=arn:r\nsource_profile=me\n", "[me]\n{keys}"),
    "its own source": ("[profile dev]\nrole_arn=arn:r\nsource_profile=dev\n", "[dev]\n{keys}"),
}


@pytest.mark.parametrize("kind", PROFILES)
def test_profiles(start, aws, files, token_file, kind):
    keys = as_settings(aws.new_keys())
    env = files(*(text.format(keys=keys, token=token_file) for text in PROFILES[kind]))
    assert_same(start(AWS_PROFILE="dev", **env).read(MODEL), WEIGHTS)
    assert f"Credential={list(aws.keys)[-1]}/" in aws.requests[-1].headers["authorization"]
    assert len(aws.keys) == 1 + ("role_arn" in PROFILES[kind][0])


def test_the_default_profile_gives_region_and_keys_which_may_rotate(start, aws, files):
    aws.regions["private"] = "eu-west-3"
    config = "[default]\nregion = eu-west-3\n"
    server = start(**files(config, "[default]\n" + as_settings(aws.new_keys())))
    server.manifest(MODEL)
    assert all("/eu-west-3/" in request.headers["authorization"] for request in aws.requests)
    aws.keys["ASIA0"] = (*aws.keys["ASIA0"][:2], datetime.now(timezone.utc))
    with refused("SOURCE_FORBIDDEN", "the profile 'default'", "token has expired"):
        server.manifest(MODEL)
    files(config, "[default]\n" + as_settings(aws.new_keys()))
    assert_same(server.read(MODEL), WEIGHTS)


@pytest.mark.parametrize(
    ("config", "words"),
    [
        ("", "does not exist"),
        ("[profile dev]\nsso_session = work\n", "has neither keys nor a role"),
        ("[profile dev]\nrole_arn = arn:r\nsource_profile = dev\n", "has neither keys nor a role"),
    ],
)
def test_a_useless_profile_is_named_and_the_node_does_not_stand_in(
    start, aws, files, config, words
):
    server = start("--aws-node-role", AWS_PROFILE="dev", **files(config))
    with refused("SOURCE_FORBIDDEN", "no credentials", f"'dev' {words}"):
        server.manifest(MODEL)
    assert not aws.keys


def test_an_ecs_task_role(start):
    server = start(AWS_CONTAINER_CREDENTIALS_RELATIVE_URI="/v2/credentials/task")
    assert_same(server.read(MODEL), WEIGHTS)


def test_the_nodes_role_is_used_if_asked_for_and_nothing_else_is_set(start, aws):
    assert_same(start("--aws-node-role", **as_variables(aws.new_keys())).read(MODEL), WEIGHTS)
    assert len(aws.keys) == 1
    assert_same(start("--aws-node-role").read(MODEL), WEIGHTS)
    assert len(aws.keys) == 2


def test_a_refusal_names_the_credentials_and_passes_on_the_message(start, aws):
    aws.key_lifetime = timedelta(hours=-1)
    server = start(**as_variables(aws.new_keys()))
    with refused("SOURCE_FORBIDDEN", "AWS_ACCESS_KEY_ID", "token has expired", "fresh session"):
        server.manifest(MODEL)
    aws.keys.clear()
    with refused("SOURCE_FORBIDDEN", "AWS_ACCESS_KEY_ID", "does not exist in our records"):
        server.manifest(MODEL)
    assert "se/cret" not in server.log() and "to/ken" not in server.log()
