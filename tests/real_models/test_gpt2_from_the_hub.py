"""The real GPT-2 behind the stand-in for the hub. It downloads 550 MB; -s shows the figures."""

from pathlib import Path

import loadstone
import safetensors.numpy
from huggingface_hub import hf_hub_download
from stand_ins import Hub, HubStorage, loopback_environment
from weights import assert_same

REPO = "openai-community/gpt2"


def test_the_manifest_costs_under_one_percent_and_the_stream_is_exact(start_server):
    paths = [Path(hf_hub_download(REPO, name)) for name in ("model.safetensors", "config.json")]
    size = paths[0].stat().st_size
    with HubStorage() as storage, Hub(storage) as hub:
        hub.commit(REPO, {path.name: path.read_bytes() for path in paths})
        server = start_server("--allow", f"hf://{REPO}", env=loopback_environment(hub.url))

        manifest = server.manifest(f"hf://{REPO}")
        fetched, requests = hub.sent_bytes + storage.sent_bytes, hub.requests + storage.requests
        print(f"manifest: {fetched} of {size} bytes in {len(requests)} requests")
        assert fetched < size / 100

        weights = safetensors.numpy.load_file(paths[0])
        assert manifest.tensor_count == len(weights)
        assert_same(dict(loadstone.connect(server.address).load(f"hf://{REPO}")), weights)
        print(f"stream: {storage.sent_bytes} bytes in {len(storage.requests)} requests")
        assert storage.sent_bytes == size
