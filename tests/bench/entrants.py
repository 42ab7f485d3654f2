"""Everything that is timed."""

import os
import shutil
import subprocess
import time
from contextlib import contextmanager
from functools import partial, wraps
from types import SimpleNamespace

from measure import (
    HERE,
    MIB,
    Entrant,
    back_free_memory,
    contending,
    loadstone_server,
    native,
    python,
    running,
)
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


def entrant(method):
    """Turns a method that returns what contending() does into one that gives an Entrant."""

    @wraps(method)
    def describe(self, *arguments):
        name = " ".join([self.workload.name, method.__name__, *arguments])
        return Entrant(name, partial(method, self, *arguments))

    return describe


class Entrants:
    """Of one workload. `kind` is a file's extension."""

    def __init__(self, workload):
        self.workload = workload
        self._file = workload.path("safetensors")

    def _contend(self, command, digest, allocates=False, before_each=lambda: None, server=None):
        def prepare():
            before_each()
            back_free_memory(allocates * self.workload.size)

        return contending(command, self.workload.digests[digest], server, prepare)

    def _model(self, kind):
        return self.workload.path(kind).name

    @contextmanager
    def _call_server(self, command, digest, shares=False, reset=lambda server: None, **options):
        """`command` is a function of the server, and `reset` is called with it before each run."""
        share_bytes = shares * (self.workload.size + 64 * MIB)
        with (
            loadstone_server(self.workload.folder, share_bytes) as server,
            self._contend(
                command(server), digest, server=server, before_each=lambda: reset(server), **options
            ) as run,
        ):
            yield run

    @contextmanager
    def _call_peer(self, server_command, command, digest, **options):
        """`command` is a function of the address."""
        with running(server_command) as process:
            address, server = process.stdout.readline().strip(), SimpleNamespace(process=process)
            with self._contend(command(address), digest, server=server, **options) as run:
                yield run

    def _share(self, command, digest, first):
        def restart(server):
            if first:
                server.kill()
                server.start()

        return self._call_server(command, digest, shares=True, reset=restart, allocates=first)

    @entrant
    def stream(self, kind, view):
        return self._call_server(
            lambda server: native(
                "stream", server.address, self._model(kind), VIEWS[view], CONNECTIONS
            ),
            view,
        )

    @entrant
    def stream_upload(self, kind):
        def command(server):
            model = server.cli("upload", self.workload.path(kind)).stdout.strip()
            return native("stream", server.address, model, VIEWS["plain"], CONNECTIONS)

        return self._call_server(command, "plain")

    @entrant
    def python_stream(self, kind):
        return self._call_server(
            lambda server: python("python_contenders", "stream", server.address, self._model(kind)),
            "plain",
            allocates=True,
        )

    @entrant
    def python_shared(self, kind, which):
        program = python("python_contenders", "load_shared")
        return self._share(
            lambda server: [*program, server.address, self._model(kind)],
            "plain",
            first=which == "first",
        )

    @entrant
    def adapted_shared(self, kind):
        view = {"steps": [{"adapt": ADAPT}]}
        return self._share(
            lambda server: native("load-shared", server.address, self._model(kind), view),
            "transposed",
            first=True,
        )

    @entrant
    def manifest(self, kind, language):
        def make_another_version(_):
            self.workload.path(kind).touch()
            # The server waits for a file that was written a moment ago.
            time.sleep(0.025)

        program = python("python_contenders") if language == "Python" else native()
        return self._call_server(
            lambda server: [*program, "manifest", server.address, self._model(kind)],
            "listing",
            reset=make_another_version,
        )

    @entrant
    def upload(self):
        def empty_store(server):
            server.kill()
            shutil.rmtree(server.store)
            os.sync()
            server.start()

        return self._call_server(
            lambda server: native("upload", server.address, self._file),
            "sha256",
            reset=empty_store,
            allocates=True,
        )

    @entrant
    def transpose(self):
        return self._contend(native("transpose", self.workload.stem), "transposed")

    @entrant
    def plain_grpc(self):
        return self._call_peer(
            native("serve-plain", self.workload.stem),
            lambda address: native("stream-plain", address, self.workload.stem, CONNECTIONS),
            "plain",
        )

    @entrant
    def flight(self, mode):
        return self._call_peer(
            python("transport_peers", "serve_flight", self._file),
            lambda address: python("transport_peers", "stream_flight", address, self._file, mode),
            "file",
            allocates=mode == "keep",
        )

    @entrant
    def sendfile(self):
        return self._call_peer(
            python("transport_peers", "serve_sendfile", self._file),
            lambda address: python(
                "transport_peers", "stream_sendfile", address, self._file, CONNECTIONS
            ),
            "file",
        )

    @entrant
    def library(self, function, kind, digest):
        command = python("python_contenders", function, self.workload.path(kind))
        return self._contend(command, digest, allocates=function == "torch_load")

    @entrant
    def burn_store(self):
        target = self.workload.folder / "cargo"
        build = ["cargo", "build", "--quiet", "--release", "--target-dir", target]
        subprocess.run(build, cwd=HERE / "burn_peer", check=True)
        command = [target / "release/burn-peer", self.workload.path("pt")]
        return self._contend(command, "transposed", allocates=True)

    @entrant
    def sha256(self):
        return self._contend(python("transport_peers", "sha256", self._file), "sha256")

    @entrant
    def synced_write(self):
        command = python("transport_peers", "synced_write", self._file, self.workload.folder)
        return self._contend(command, "file", allocates=True, before_each=os.sync)
