"""Peers that move or store a file's bytes, and know nothing of its tensors."""

import hashlib
import itertools
import json
import os
import socket
import sys
import tempfile
import threading
import time
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pyarrow as pa
from contender import announce_and_wait, compete, crc32, dispatch, map_file
from pyarrow import flight

MIB = 1 << 20
PAGE = 4096
SCHEMA = pa.schema([pa.field("bytes", pa.uint8(), nullable=False)])


def ready_memory(size):
    """Touched memory that starts at a page, as a file in the page cache does.

    On AMD EPYC a copy can take twice as long if its destination lies 1 to 31 bytes past its
    source, modulo the page size. NumPy's large arrays start 16 bytes into a page, so a peer that
    received a file into a plain one would be handicapped.
    """
    spare = np.ones(size + PAGE, np.uint8)
    return spare[-spare.ctypes.data % PAGE :][:size]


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


def serve_sendfile(path):
    listener = socket.create_server(("127.0.0.1", 0))

    def serve(connection):
        with connection, open(path, "rb") as file:
            for line in connection.makefile():
                start, stop = json.loads(line)
                connection.sendfile(file, start, stop - start)

    def accept():
        while True:
            threading.Thread(target=serve, args=[listener.accept()[0]], daemon=True).start()

    threading.Thread(target=accept, daemon=True).start()
    announce_and_wait(listener.getsockname()[1])


def stream_sendfile(address, path, connections):
    memory = ready_memory(os.path.getsize(path))
    sockets = [socket.create_connection(address.split(":")) for _ in range(int(connections))]

    def fetch(lane, start, stop):
        sockets[lane].sendall(f"[{start}, {stop}]\n".encode())
        while start < stop:
            count = sockets[lane].recv_into(memory[start:stop][: 1 << 30], 0, socket.MSG_WAITALL)
            assert count > 0, "the connection closed"
            start += count

    def run(stopwatch):
        memory.fill(0)
        with stopwatch.running():
            in_lanes(memory.size, len(sockets), fetch)
        return crc32(memory)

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
    dispatch(serve_flight, stream_flight, serve_sendfile, stream_sendfile, sha256, synced_write)
