"""The docs' commands work, and their lists are complete."""

import re
import shutil
import subprocess

import pytest
from harness import BIN, PROJECT, SERVICE, api
from stand_ins import Hub, HubStorage, loopback_environment


def doc(name):
    return (PROJECT / "docs" / name).read_text()


@pytest.fixture
def hub():
    with HubStorage() as storage, Hub(storage) as hub:
        yield hub


@pytest.mark.grpcurl
def test_every_call_has_a_grpcurl_line_that_works(start_server, hub, tmp_path, tmp_path_factory):
    models = shutil.copytree(PROJECT / "examples/models", tmp_path / "examples/models")
    hub.commit(
        "openai-community/gpt2", {"model.safetensors": (models / "tiny.safetensors").read_bytes()}
    )
    flags = ["--share-socket", tmp_path_factory.mktemp("s") / "s", "--allow", "hf://"]
    server = start_server(*flags, root=models, env=loopback_environment(hub.url))
    script = "".join(re.findall(r"```sh\n(.*?)```", doc("api.md"), re.S))
    command = ["bash", "-euo", "pipefail", "-c", script.replace("127.0.0.1:50051", server.address)]
    done = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    called = {(event["method"], event["code"]) for event in server.events("call")}
    assert called == {(name, "OK") for name in api().FindServiceByName(SERVICE).methods_by_name}
    exported = server.upload((tmp_path / "tiny.bpk").read_bytes())
    assert server.read(exported) == server.read("tiny.safetensors")


def test_every_reason_is_listed_with_its_code():
    source = (PROJECT / "core/base/reasons.h").read_text()
    defined = {
        (name, re.sub("(?<=.)(?=[A-Z])", "_", code).upper())
        for name, code in re.findall(r'\{\s*"(\w+)",\s*k(\w+)\}', source)
    }
    assert set(re.findall(r"^\| `(\w+)` \| `(\w+)`", doc("errors.md"), re.M)) == defined != set()


def test_every_limit_is_listed_with_its_default():
    usage = subprocess.check_output([BIN / "loadstone-server", "--help"], text=True)
    flags = dict(re.findall(r"--([\w-]+) \w+=(\d+)", usage.split("Limits")[1].split("Process")[0]))
    units = {"": 1, "KiB": 2**10, "MiB": 2**20, "GiB": 2**30, "TiB": 2**40}
    rows = re.findall(r"^\| `([\w-]+)` \| ([\d,]+|none) ?(\wiB|) \|", doc("limits.md"), re.M)
    listed = {
        name: str(int(number.replace(",", "").replace("none", "0")) * units[unit])
        for name, number, unit in rows
    }
    assert listed == flags != {}


def test_links_between_pages_lead_somewhere():
    pages = [*PROJECT.glob("*.md"), *PROJECT.glob("docs/*.md")]
    for page in pages:
        for target in re.findall(r"\]\(([\w./-]+)[#)]", page.read_text()):
            assert (page.parent / target).exists(), f"{page.name} links to {target}"
