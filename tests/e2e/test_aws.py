"""Credentials and faults that SeaweedFS cannot show, against a stand-in for AWS."""

from dataclasses import replace
from datetime import datetime, timedelta, timezone

import pytest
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
    return lambda **env: start_server(
        "--allow", "s3://", env={**loopback_environment(aws.url), **env}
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
    with refused("SOURCE_FORBIDDEN", "credentials"):
        server.manifest(MODEL)


def test_a_known_model_costs_one_request_a_call(start, aws):
    server = start()
    server.read("s3://public/m")
    aws.requests.clear()
    server.read("s3://public/m")
    assert [request.method for request in aws.requests] == ["HEAD"]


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
        aws.faults = [lambda reply: Reply(301, headers)]
        with refused("INVALID_CONFIGURATION", "eu-west-3", "AWS_REGION"):
            start().manifest("s3://public/m")
        assert not elsewhere.requests
