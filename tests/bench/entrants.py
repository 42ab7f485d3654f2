"""Everything that is timed."""

import os
import shutil
import ssl
import subprocess
import tempfile
import time
from contextlib import contextmanager
from functools import partial, wraps
from pathlib import Path
from types import SimpleNamespace
from urllib.request import Request, urlopen

from certificates import issue
from harness import free_address, wait_until
from http_port import HTTP, http_address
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
CONNECTIONS = min(max(os.cpu_count(), 4), 8)

CAST = {"cast": {"dtype": "DATA_TYPE_BF16"}}
TRANSPOSE = {"permute": {"pattern": MATRICES}}
# By the name of their digest.
VIEWS = {
    "plain": {},
    "cast": {"steps": [CAST]},
    "transposed": {"steps": [TRANSPOSE]},
    "transposed-cast": {"steps": [TRANSPOSE, CAST]},
}
# The server's flags for each way of sending.
ROUTES = {"immutable": [*HTTP, "--immutable-roots"], "http": HTTP, "grpc": [], "released": []}
NGINX = """daemon off; user root; worker_processes auto; pid {folder}/pid; error_log stderr;
events {{}}
http {{ sendfile on; tcp_nopush on; access_log off; output_buffers 2 256k;
  server {{ listen {address} {ssl} reuseport; root {root};
    ssl_certificate {own.certificate}; ssl_certificate_key {own.key}; ssl_protocols TLSv1.3; }} }}
"""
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
        kind = "pt" if "pt" in arguments else "safetensors"
        return Entrant(name, kind, partial(method, self, *arguments))

    return describe


class Entrants:
    """Of one workload. `kind` is a file's extension, and `released` the server of 045adb9."""

    def __init__(self, workload, released):
        self._released = released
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
    def _call_server(
        self, command, digest, shares=False, reset=lambda server: None, route="http", **options
    ):
        """`command` is a function of the server, and `reset` is called with it before each run."""
        share_bytes = shares * (self.workload.size + 64 * MIB)
        program = {"program": self._released} if route == "released" else {}
        with (
            loadstone_server(self.workload.folder, share_bytes, ROUTES[route], **program) as server,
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
    def stream(self, kind, view, route):
        return self._call_server(
            lambda server: native(
                "stream", server.address, self._model(kind), VIEWS[view], CONNECTIONS
            ),
            view,
            route=route,
        )

    @entrant
    def stream_upload(self, kind):
        def command(server):
            model = server.cli("upload", self.workload.path(kind)).stdout.strip()
            return native("stream", server.address, model, VIEWS["plain"], CONNECTIONS)

        return self._call_server(command, "plain")

    @entrant
    def python_stream(self, kind, function, route):
        return self._call_server(
            lambda server: python("python_contenders", function, server.address, self._model(kind)),
            "plain",
            route=route,
            allocates=function == "stream",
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
    def bare_loop(self, connections):
        return self._call_peer(
            native("serve-bare", self._file),
            lambda port: native("stream-bare", port, self._file, connections),
            "file",
        )

    @entrant
    @contextmanager
    def download(self, kind, scheme, program):
        """The model as one safetensors file, from our HTTP port or from nginx."""
        with tempfile.TemporaryDirectory() as name:
            folder = Path(name)
            authority = issue(folder, "authority")
            own = issue(folder, "server", authority)
            serve = self._serve_by_nginx if program == "nginx" else self._serve_folder
            with serve(kind, scheme, folder, own) as (url, server):
                tls = ssl.create_default_context(cafile=authority.certificate)
                with urlopen(Request(url, method="HEAD"), context=tls) as redirected:
                    arguments = (redirected.url, CONNECTIONS, authority.certificate)
                command = python("transport_peers", "download", *arguments)
                with self._contend(command, "plain", server=server) as run:
                    yield run

    @contextmanager
    def _serve_folder(self, kind, scheme, _, own):
        tls = ["--tls-cert", own.certificate, "--tls-key", own.key] * (scheme == "https")
        flags = [*ROUTES["immutable"], *tls, "--shard-bytes", "40GiB"]
        with loadstone_server(self.workload.folder, flags=flags) as server:
            path = f"{self._model(kind)}/resolve/main/model.safetensors"
            yield f"{scheme}://{http_address(server)}/{path}", server

    @contextmanager
    def _serve_by_nginx(self, _, scheme, folder, own):
        address, root = free_address(), self.workload.folder
        settings = {"ssl": "ssl" * (scheme == "https"), "own": own, "root": root}
        (folder / "conf").write_text(NGINX.format(folder=folder, address=address, **settings))
        with subprocess.Popen(["nginx", "-e", "stderr", "-c", folder / "conf"]) as nginx:
            try:
                wait_until((folder / "pid").exists)
                yield f"{scheme}://{address}/{self._file.name}", None
            finally:
                nginx.terminate()

    @entrant
    def library(self, function, kind, digest):
        command = python("python_contenders", function, self.workload.path(kind))
        return self._contend(command, digest, allocates=function.endswith("_load"))

    @entrant
    def burn_store(self, kind):
        target = self.workload.folder / "cargo"
        build = ["cargo", "build", "--quiet", "--release", "--target-dir", target]
        subprocess.run(build, cwd=HERE / "burn_peer", check=True)
        command = [target / "release/burn-peer", self.workload.path(kind)]
        return self._contend(command, "transposed", allocates=True)

    @entrant
    def sha256(self):
        return self._contend(python("transport_peers", "sha256", self._file), "sha256")

    @entrant
    def synced_write(self):
        command = python("transport_peers", "synced_write", self._file, self.workload.folder)
        return self._contend(command, "file", allocates=True, before_each=os.sync)
