"""Those who load a model from the slow bucket: our Python client, and its peers."""

import gc
import socket
from concurrent.futures import ThreadPoolExecutor

import loadstone
import numpy as np
from contender import compete, crc32, dispatch, model_digest

RANKS, RANK = 8, 3
# As Megatron and vLLM divide a Llama: by the axis, the tensors that are cut along it.
CUT = {0: "embed_tokens|(q|k|v|gate|up)_proj", 1: "(o|down)_proj"}


def compete_at_loading(load):
    def run(stopwatch):
        gc.collect()
        with stopwatch.running():
            tensors = load()
        return model_digest((name, np.asarray(tensor)) for name, tensor in tensors.items())

    compete(run)


def load(address, model):
    client = loadstone.connect(address)
    compete_at_loading(lambda: client.load(model, route="stream"))


def load_rank(address, model):
    client, view = loadstone.connect(address), loadstone.View()
    for axis, pattern in CUT.items():
        view = view.shard(pattern, axis=axis, index=RANK, count=RANKS)
    compete_at_loading(lambda: client.load(model, view, route="stream"))


def load_together(address, model):
    """Eight clients. They take a batch at a time, since eight models may not fit in memory."""

    def digest(client):
        return model_digest(client.iter_tensors(model, buffer_bytes=256 << 20))

    def run(stopwatch):
        with stopwatch.running(), ThreadPoolExecutor(len(clients)) as pool:
            (agreed,) = set(pool.map(digest, clients))
        return agreed

    clients = [loadstone.connect(address) for _ in range(8)]
    compete(run)


def download(address, path, size, connections):
    """Ranged requests of 16 MiB into new memory. It knows the size, and signs nothing."""
    size, connections, part = int(size), int(connections), 16 << 20
    host, port = address.split(":")

    def fetch(memory, offsets):
        with socket.create_connection((host, int(port))) as peer:
            for offset in offsets:
                place = memory[offset : offset + part]
                wanted = f"Range: bytes={offset}-{offset + len(place) - 1}"
                peer.sendall(f"GET {path} HTTP/1.1\r\nHost: {host}\r\n{wanted}\r\n\r\n".encode())
                # The head comes in a packet of its own, before the body's first is due.
                head = peer.recv(peer.recv(1024, socket.MSG_PEEK).index(b"\r\n\r\n") + 4)
                assert head.startswith(b"HTTP/1.1 206"), head
                assert peer.recv_into(place, 0, socket.MSG_WAITALL) == len(place)

    # Equal parts, as near to 16 MiB as gives every connection the same number of them.
    rounds = max(round(size / part / connections), 1)
    part = -(-size // (rounds * connections * 4096)) * 4096

    def run(stopwatch):
        with stopwatch.running(), ThreadPoolExecutor(connections) as pool:
            # From the start of a page, for the reason that ready_memory() gives.
            spare = np.empty(size + 4096, np.uint8)
            memory = spare[-spare.ctypes.data % 4096 :][:size].data
            shares = [range(i * part, size, connections * part) for i in range(connections)]
            list(pool.map(fetch, [memory] * connections, shares))
        return crc32(memory)

    compete(run)


def runai(url, ownership):
    """The streamer is kept between runs, as our client is.

    "borrowed" tensors are views of its buffers, which stay valid while those hold the whole model.
    """
    from runai_model_streamer import SafetensorsStreamer

    def stream():
        streamer.stream_file(url, owned=ownership == "owned")
        return dict(streamer.get_tensors())

    with SafetensorsStreamer() as streamer:
        compete_at_loading(stream)


if __name__ == "__main__":
    dispatch(load, load_rank, load_together, download, runai)
