"""Peers that move or store a file's bytes, and know nothing of its tensors."""

import hashlib
import itertools
import json
import os
import socket
import ssl
import sys
import tempfile
import time
from concurrent.futures import ThreadPoolExecutor
from urllib.parse import urlsplit
from urllib.request import Request, urlopen

import pyarrow as pa
from contender import (
    announce_and_wait,
    compete,
    crc32,
    dispatch,
    map_file,
    model_digest,
    ready_memory,
)
from pyarrow import flight

MIB = 1 << 20
SCHEMA = pa.schema([pa.field("bytes", pa.uint8(), nullable=False)])


def in_lanes(size, lanes, fetch):
    """Calls fetch(lane, start, stop) for equal shares of `size` at once."""
    edges = [size * lane // lanes for lane in range(lanes + 1)]
    with ThreadPoolExecutor(lanes) as pool:
        return list(pool.map(fetch, range(lanes), edges, edges[1:]))


def serve_flight(path):
    """Sends batches that point into the mapped file, with no Python between them."""
    content = pa.memory_map(path).read_buffer()
    column = pa.Array.from_buffers(pa.uint8(), content.size, [None, content])

    class Server(flight.FlightServerBase):
        def do_get(self, context, ticket):
            start, stop, size = json.loads(ticket.ticket)
            table = pa.Table.from_arrays([column[start:stop]], schema=SCHEMA)
            return flight.RecordBatchStream(table.to_reader(max_chunksize=size))

    with Server("grpc://127.0.0.1:0") as server:
        announce_and_wait(server.port)


def stream_flight(address, path, mode):
    """Either copies batches into memory that is ready ("copy") or holds on to them ("keep")."""
    size = os.path.getsize(path)
    memory = ready_memory(size if mode == "copy" else 0)
    own_connection = [("grpc.use_local_subchannel_pool", 1)]
    clients = [flight.connect(f"grpc://{address}", generic_options=own_connection) for _ in "1234"]

    def receive(size, lanes, batch_size):
        def fetch(lane, start, stop):
            reader = clients[lane].do_get(flight.Ticket(json.dumps([start, stop, batch_size])))
            if mode == "keep":
                return [chunk.to_numpy() for chunk in reader.read_all().column(0).chunks]
            for batch in reader:
                data = batch.data.column(0).to_numpy()
                memory[start : start + data.size] = data
                start += data.size
            return []

        return [*itertools.chain(*in_lanes(size, lanes, fetch)), memory]

    def trial(settings):
        start = time.perf_counter()
        kept = receive(min(size, 256 * MIB), *settings)
        return time.perf_counter() - start, len(kept)

    receive(min(size, 256 * MIB), len(clients), MIB)
    choices = list(itertools.product((1, 2, 4), (MIB // 4, MIB, 4 * MIB)))
    # Noise only ever slows a trial, so the fastest of several tells most.
    best = min(sorted(choices, key=trial)[:4] * 4, key=trial)
    print(f"Flight ({mode}): {best[0]} streams of {best[1] >> 10} KiB batches", file=sys.stderr)

    def run(stopwatch):
        memory.fill(0)
        with stopwatch.running():
            buffers = receive(size, *best)
        return crc32(*buffers)

    compete(run)


def download(url, connections, authority):
    """A safetensors file in ranges, from any HTTP server, into memory that is ready."""
    parts = urlsplit(url)
    tls = ssl.create_default_context(cafile=authority) if parts.scheme == "https" else None
    with urlopen(Request(url, method="HEAD"), context=tls) as head:
        memory = ready_memory(int(head.headers["Content-Length"]))

    def fetch(_, start, stop):
        peer = socket.create_connection((parts.hostname, parts.port))
        with tls.wrap_socket(peer, server_hostname=parts.hostname) if tls else peer as peer:
            lines = [
                f"GET {parts.path} HTTP/1.1",
                "Host: bench",
                f"Range: bytes={start}-{stop - 1}",
            ]
            peer.sendall("\r\n".join([*lines, "", ""]).encode())
            head = b""
            while not head.endswith(b"\r\n\r\n"):
                head += peer.recv(1)
            rest = memory[start:stop].data
            while rest:
                count = peer.recv_into(rest[: 1 << 30], 0, 0 if tls else socket.MSG_WAITALL)
                assert count > 0, "the connection closed"
                rest = rest[count:]

    def run(stopwatch):
        memory.fill(0)
        with stopwatch.running():
            in_lanes(memory.size, int(connections), fetch)
        start = 8 + int.from_bytes(memory[:8], "little")
        header = json.loads(memory[8:start].tobytes())
        header.pop("__metadata__", None)
        return model_digest(
            (name, memory[start:][slice(*entry["data_offsets"])]) for name, entry in header.items()
        )

    compete(run)


def sha256(path):
    content = map_file(path)

    def run(stopwatch):
        with stopwatch.running():
            return int(hashlib.sha256(content).hexdigest()[:16], 16)

    compete(run)


def synced_write(path, folder):
    content = map_file(path)

    def run(stopwatch):
        with tempfile.NamedTemporaryFile(dir=folder) as copy:
            with stopwatch.running():
                copy.write(content)
                copy.flush()
                os.fsync(copy.fileno())
            return crc32(map_file(copy.name))

    compete(run)


if __name__ == "__main__":
    dispatch(serve_flight, stream_flight, download, sha256, synced_write)
