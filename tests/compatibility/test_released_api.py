"""Today's API and server against the released commit, which must be in the clone's history."""

import shutil
import subprocess
import sys
from pathlib import Path

import pytest
from harness import PROJECT, clean_environment

RELEASED_COMMIT = "045adb95d71c056a1343b2982373325afa81f754"
PROGRAM = Path(__file__).with_name("released_program.py")


@pytest.fixture(scope="module")
def released(tmp_path_factory):
    """The released commit's protos, Python client and example models."""
    folder = tmp_path_factory.mktemp("released")
    command = ["git", "archive", RELEASED_COMMIT, "proto", "client/python", "examples/models"]
    archive = subprocess.run(command, cwd=PROJECT, capture_output=True)
    assert archive.returncode == 0, f"a shallow clone needs git fetch --unshallow: {archive.stderr}"
    subprocess.run(["tar", "--extract"], input=archive.stdout, cwd=folder, check=True)
    return folder


def buf_breaking(proto, released):
    command = ["buf", "breaking", proto, "--against", released / "proto"]
    return subprocess.run(command, capture_output=True, text=True)


def test_protos_break_nothing(released):
    done = buf_breaking(PROJECT / "proto", released)
    assert done.returncode == 0, done.stdout + done.stderr


def test_a_renamed_field_would_be_noticed(released, tmp_path):
    proto = shutil.copytree(PROJECT / "proto", tmp_path / "proto")
    file = proto / "loadstone" / "v1" / "file.proto"
    file.write_text(file.read_text().replace("string path", "string name"))
    done = buf_breaking(proto, released)
    assert done.returncode != 0
    assert '"path" to "name"' in done.stdout


@pytest.mark.parametrize("client", ["released", "current"])
def test_a_program_written_for_the_release(client, released, start_server, tmp_path_factory):
    scratch = tmp_path_factory.mktemp("p")
    root = shutil.copytree(released / "examples" / "models", scratch / "root")
    server = start_server("--share-socket", scratch / "share", root=root)
    source = (released if client == "released" else PROJECT) / "client" / "python" / "src"
    done = subprocess.run(
        [sys.executable, PROGRAM, server.address, source],
        cwd=scratch,
        env=clean_environment(PYTHONPATH=str(source)),
        capture_output=True,
        text=True,
    )
    assert done.returncode == 0, done.stderr
    # The program prints the methods of its client's version of the service.
    called = {event["method"] for event in server.events("call") if event["code"] == "OK"}
    assert client == "current" or called == set(done.stdout.split())
