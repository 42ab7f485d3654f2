"""The HTTP port as a bucket, with AWS's own client."""

import botocore.config
import botocore.exceptions
import botocore.session
import pytest
from http_port import HTTP, http_address, weights_in
from tenants import tokens_flags, using, write_files
from weights import as_file, assert_same, make_weights

WEIGHTS = make_weights()


@pytest.fixture
def port(start_server, root, tmp_path):
    side = {"modules.json": b'[{"path": "a&b <+>"}]', "a&b <+>/config.json": b"{}"}
    for team in "team-a", "team-b":
        write_files(root / team / "m", {"model.safetensors": as_file(WEIGHTS), **side})
    return start_server(*HTTP, "--shard-bytes", "64KiB", *tokens_flags(tmp_path), root=root)


def bucket(server, token="a-reader"):
    return botocore.session.get_session().create_client(
        "s3",
        "us-east-1",
        endpoint_url=f"http://{http_address(server)}",
        aws_access_key_id=token,
        aws_secret_access_key="unused",
        config=botocore.config.Config(s3={"addressing_style": "path"}, proxies={}),
    )


def prefix_of(server, model="team-a/m"):
    address = using(server, "admin").call("ListFiles", model=model).bucket_address
    return address.removeprefix("s3://models/")


def error_of(call, **fields):
    with pytest.raises(botocore.exceptions.ClientError) as caught:
        call(Bucket="models", **fields)
    return caught.value.response["Error"]["Code"]


def test_a_folder_is_listed_in_pages_and_read_in_ranges(port):
    s3, prefix = bucket(port), prefix_of(port)
    pages = s3.get_paginator("list_objects_v2").paginate(
        Bucket="models", Prefix=prefix, PaginationConfig={"PageSize": 2}
    )
    files = {}
    for entry in pages.search("Contents"):
        name = {"Bucket": "models", "Key": entry["Key"]}
        head = s3.head_object(**name)
        assert (head["ContentLength"], head["ETag"]) == (entry["Size"], entry["ETag"])
        parts = [s3.get_object(**name, Range=f"bytes={part}") for part in ("0-0", "1-")]
        files[entry["Key"].removeprefix(prefix)] = b"".join(p["Body"].read() for p in parts)
    assert len(files) == 7 and files["a&b <+>/config.json"] == b"{}"
    assert_same(weights_in(files), WEIGHTS)


def test_a_delimiter_shows_the_commit_and_the_subfolders(port):
    s3, prefix = bucket(port), prefix_of(port)
    for asked, folder in ("team-a/m/", prefix), (prefix, f"{prefix}a&b <+>/"):
        listed = s3.list_objects_v2(Bucket="models", Prefix=asked, Delimiter="/")
        assert listed["CommonPrefixes"] == [{"Prefix": folder}]
    assert error_of(s3.list_objects_v2) == "InvalidRequest"


def test_a_key_never_gives_another_versions_bytes(port, root):
    s3, key = bucket(port), prefix_of(port) + "model-00001-of-00004.safetensors"
    assert error_of(s3.get_object, Key=key, Range="bytes=9999999-") == "InvalidRange"
    (root / "team-a/m/model.safetensors").write_bytes(as_file(make_weights(seed=1)))
    assert error_of(s3.get_object, Key=key, Range="bytes=100-") == "NoSuchKey"


def test_the_key_id_must_be_a_read_only_token_that_covers_the_model(port):
    key = prefix_of(port) + "modules.json"
    assert error_of(bucket(port, "a").get_object, Key=key) == "InvalidAccessKeyId"
    assert error_of(bucket(port, "wrong").get_object, Key=key) == "InvalidAccessKeyId"
    other = prefix_of(port, "team-b/m") + "modules.json"
    assert error_of(bucket(port).get_object, Key=other) == "NoSuchKey"
    assert "a-reader" not in port.log()
