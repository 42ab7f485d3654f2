"""Everything that is timed. Each method measures once, however many rows ask for it."""

import os
import shutil
import subprocess
import sys
from functools import wraps
from types import SimpleNamespace

from measure import HERE, MIB, loadstone_server, native, python, running, time_runs
from workloads import MATRICES

# What the clients choose by themselves.
CONNECTIONS = min(max(os.cpu_count(), 2), 8)

CAST = {"cast": {"dtype": "DATA_TYPE_BF16"}}
TRANSPOSE = {"permute": {"pattern": MATRICES}}
# By the name of their digest.
VIEWS = {
    "plain": {},
    "cast": {"steps": [CAST]},
    "transposed": {"steps": [TRANSPOSE]},
    "transposed-cast": {"steps": [TRANSPOSE, CAST]},
}
ADAPT = {
    "stored_as": "CONVENTION_PYTORCH",
    "wanted_as": "CONVENTION_BURN",
    "modules": [{"pattern": MATRICES, "kind": "MODULE_KIND_LINEAR"}],
}


def once(method):
    @wraps(method)
    def remembered(self, *arguments):
        key = " ".join([method.__name__, *arguments])
        if key not in self.timings:
            timing = self.timings[key] = method(self, *arguments)
            least, most = timing.spread
            print(
                f"{self.workload.name} {key}: {timing.seconds:.4f} s ({least:.4f} to {most:.4f}),"
                f" {timing.cpu_seconds:.3f} s of CPU",
                file=sys.stderr,
            )
        return self.timings[key]

    return remembered


class Entrants:
    """Of one workload. `kind` is a file's extension."""

    def __init__(self, workload, runs):
        self.workload = workload
        self.timings = {}
        self._runs = runs
        self._file = workload.path("safetensors")

    def _time(self, command, digest, **options):
        return time_runs(command, self.workload.digests[digest], self._runs, **options)

    def _server(self, shares=False):
        return loadstone_server(self.workload.folder, shares * (self.workload.size + 64 * MIB))

    def _model(self, kind):
        return self.workload.path(kind).name

    def _time_peer(self, server_command, client_command, digest):
        with running(server_command) as process:
            command = client_command(process.stdout.readline().strip())
            return self._time(command, digest, server=SimpleNamespace(process=process))

    def _time_shared(self, command, digest, first):
        with self._server(shares=True) as server:

            def restart():
                if first:
                    server.kill()
                    server.start()

            return self._time(command(server.address), digest, server=server, before_each=restart)

    @once
    def stream(self, kind, view):
        with self._server() as server:
            command = native("stream", server.address, self._model(kind), VIEWS[view], CONNECTIONS)
            return self._time(command, view, server=server)

    @once
    def python_stream(self, kind):
        with self._server() as server:
            command = python("python_contenders", "stream", server.address, self._model(kind))
            return self._time(command, "plain", server=server)

    @once
    def python_shared(self, kind, which):
        return self._time_shared(
            lambda address: python("python_contenders", "load_shared", address, self._model(kind)),
            "plain",
            first=which == "first",
        )

    @once
    def adapted_shared(self, kind):
        view = {"steps": [{"adapt": ADAPT}]}
        return self._time_shared(
            lambda address: native("load-shared", address, self._model(kind), view),
            "transposed",
            first=True,
        )

    @once
    def manifest(self, kind, language):
        # A new modification time makes it another file to the server's cache.
        with self._server() as server:
            program = python("python_contenders") if language == "Python" else native()
            command = [*program, "manifest", server.address, self._model(kind)]
            touch = self.workload.path(kind).touch
            return self._time(command, "listing", server=server, before_each=touch)

    @once
    def upload(self):
        with self._server() as server:

            def empty_store():
                server.kill()
                shutil.rmtree(server.store)
                os.sync()
                server.start()

            command = native("upload", server.address, self._file)
            return self._time(command, "sha256", server=server, before_each=empty_store)

    @once
    def transpose(self):
        return self._time(native("transpose", self.workload.stem), "transposed")

    @once
    def plain_grpc(self):
        return self._time_peer(
            native("serve-plain", self.workload.stem),
            lambda address: native("stream-plain", address, self.workload.stem, CONNECTIONS),
            "plain",
        )

    @once
    def flight(self, mode):
        return self._time_peer(
            python("transport_peers", "serve_flight", self._file),
            lambda address: python("transport_peers", "stream_flight", address, self._file, mode),
            "file",
        )

    def best_flight(self):
        return min(self.flight("copy"), self.flight("keep"), key=lambda timing: timing.seconds)

    @once
    def sendfile(self):
        return self._time_peer(
            python("transport_peers", "serve_sendfile", self._file),
            lambda address: python(
                "transport_peers", "stream_sendfile", address, self._file, CONNECTIONS
            ),
            "file",
        )

    @once
    def library(self, function, kind, digest):
        return self._time(python("python_contenders", function, self.workload.path(kind)), digest)

    @once
    def burn_store(self):
        target = self.workload.folder / "cargo"
        build = ["cargo", "build", "--quiet", "--release", "--target-dir", target]
        subprocess.run(build, cwd=HERE / "burn_peer", check=True)
        return self._time([target / "release/burn-peer", self.workload.path("pt")], "transposed")

    @once
    def sha256(self):
        return self._time(python("transport_peers", "sha256", self._file), "sha256")

    @once
    def synced_write(self):
        command = python("transport_peers", "synced_write", self._file, self.workload.folder)
        return self._time(command, "file", before_each=os.sync)

    def slowest_part_of_upload(self):
        parts = [self.sha256(), self.stream("safetensors", "plain"), self.synced_write()]
        return max(parts, key=lambda timing: timing.seconds)
