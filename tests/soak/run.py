"""Keeps one server on loopback busy with mixed clients of two tenants, and a cache far too small.

A few more clients repeat the loads of peaks.py, scaled down, and so keep the memory budget full.
Fails on a wrong byte, on an error that no client asked for, if memory passes its budget by a
tenth, or if what the idle server keeps grows. From the project's root, after scripts/test:
build/venv/bin/python tests/soak/run.py [SECONDS] [--clients N]
"""

import argparse
import http.client
import itertools
import os
import random
import statistics
import sys
import tempfile
import threading
import time
import zipfile
from collections import Counter
from pathlib import Path

import grpc
import numpy as np
import safetensors.numpy

sys.path[:0] = [str(Path(__file__).parents[1] / "e2e/support")]
sys.path[:0] = [str(Path(__file__).parents[2] / "client/python/src")]
import loads
import loadstone
from harness import PROJECT, Server, message, reason_of, wait_until
from http_port import HTTP, connect, fetch
from tenants import using

TEAMS = ["team-a", "team-b"]
BUDGET_MIB = 1024
MODELS = 24
FLAGS = ["--cache-bytes=200KiB", "--cache-files=6", "--buffer-bytes=16MiB", "--share-bytes=16MiB"]
FLAGS += ["--stall-seconds=20", "--sweep-grace-seconds=5", "--upload-expiry-seconds=5"]
FLAGS += [f"--memory-bytes={BUDGET_MIB}MiB", *HTTP]
TRANSPOSE_AND_CAST = {"steps": [{"permute": {}}, {"cast": {"dtype": "DATA_TYPE_F16"}}]}
HEAVY_LOADS = [
    (loads.large_reflection_requests, {"callers": 4, "mib": 30}),
    (loads.same_fit_view, {"callers": 16, "tensors": 50_000}),
    (loads.paused_exports, {"callers": 32, "tensors": 50_000}),
    (loads.paused_folders, {"callers": 8, "tensors": 50_000}),
    (loads.inlining_graphs, {}),
    (loads.long_part_names, {"mib": 20}),
    (loads.paused_copy_views, {"callers": 3, "copies": 17}),
    (loads.pickle_bombs, {"callers": 3}),
    (loads.split_sequences, {"nodes": 4000}),
]


def make_models(root, team):
    numbers = np.random.default_rng(TEAMS.index(team))
    models = {}
    for index in range(MODELS):
        shapes = [(300 + 40 * index, 700)] + [(5, 9)] * (index * 10)
        arrays = {f"t.{i}": numbers.standard_normal(s, np.float32) for i, s in enumerate(shapes)}
        (root / team / str(index)).mkdir(parents=True)
        safetensors.numpy.save_file(arrays, root / team / str(index) / "model.safetensors")
        models[f"{team}/{index}"] = arrays
    return models


def assert_equal(found, wanted):
    assert found.keys() == wanted.keys()
    assert all(found[name].tobytes() == array.tobytes() for name, array in wanted.items())


class MakingRoom(Exception):
    """The server refused or cut an HTTP response, as it may when it is full."""


def is_making_room(error):
    if isinstance(error, grpc.RpcError):
        return (reason_of(error) or error.code().name) in loads.MAKING_ROOM
    return isinstance(error, MakingRoom)


class Client:
    """Each action checks what it receives against the arrays that were saved."""

    def __init__(self, server, root, team, models, seed):
        self.server, self.root, self.team, self.models = using(server, team), root, team, models
        self.random = random.Random(seed)
        self.library = loadstone.connect(server.address, token=team, connections=1, retry_for=300)

    def pick(self):
        return self.random.choice(list(self.models.items()))

    def read(self, model, view=None, **fields):
        return {name: t.array for name, t in self.server.read(model, view, **fields).items()}

    def do_manifest(self):
        model, arrays = self.pick()
        assert [tensor.name for tensor in self.server.manifest(model).tensors] == list(arrays)

    def do_stream(self):
        model, arrays = self.pick()
        assert_equal(self.read(model), arrays)

    def do_view(self):
        model, arrays = self.pick()
        wanted = {name: array.T.astype(np.float16) for name, array in arrays.items()}
        assert_equal(self.read(model, TRANSPOSE_AND_CAST), wanted)

    def do_library_load(self):
        model, arrays = self.pick()
        assert_equal(self.library.load(model), arrays)

    def do_export(self):
        model, arrays = self.pick()
        files = self.server.files("ExportModel", model=model, format="EXPORT_FORMAT_SAFETENSORS")
        assert_equal(safetensors.numpy.load(files["model.safetensors"]), arrays)

    def do_http_download(self):
        model, arrays = self.pick()
        try:
            answer = fetch(self.server, f"/{model}/resolve/main/model.safetensors")
        except http.client.IncompleteRead as error:
            raise MakingRoom from error
        if answer.status == 503:
            raise MakingRoom
        assert_equal(safetensors.numpy.load(answer.body), arrays)

    def do_http_abandon(self):
        target = f"/{self.pick()[0]}/resolve/main/model.safetensors"
        location = fetch(self.server, target, follow=False).headers.get("Location", target)
        head = f"GET {location} HTTP/1.1\r\nAuthorization: Bearer {self.team}\r\n\r\n"
        with connect(self.server) as connection:
            connection.sendall(head.encode())
            time.sleep(self.random.choice([0, 0.05, 3]))

    def do_read_other_team(self):
        (other,) = set(TEAMS) - {self.team}
        assert loads.outcome_of(lambda: self.server.manifest(f"{other}/0")) in (
            "SOURCE_NOT_ALLOWED",
            "OVERLOADED",
        )

    def do_graph(self):
        options = {"dimensions": {"batch": self.random.randrange(1, 1000)}}
        weights = self.read(f"{self.team}/tiny.onnx", {"graph": options})
        stored = safetensors.numpy.load_file(PROJECT / "examples/models/tiny.safetensors")
        assert weights["linear1_weight"].tobytes() == stored["fc.0.weight"].T.tobytes()

    def do_deflated(self):
        assert self.server.read(f"{self.team}/deflated.pt") == self.server.read(
            f"{self.team}/stored.pt"
        )

    def do_upload(self):
        arrays = {"w": np.frombuffer(self.random.randbytes(300_000), np.uint8)}
        model = self.server.upload(safetensors.numpy.save(arrays))
        assert_equal(self.read(model), arrays)
        self.server.call("DeleteModel", model=model)

    def do_abandon_upload(self):
        def requests():
            name = str(self.random.random())
            yield message("UploadFileRequest", upload_id=name, size_bytes=10**6, data=b"x" * 10**5)
            cancelled.wait()

        cancelled = threading.Event()
        call = self.server.stub("UploadFile").future(requests(), metadata=self.server.metadata)
        time.sleep(0.3)
        call.cancel()
        cancelled.set()

    def do_cancel(self):
        view = self.random.choice([None, TRANSPOSE_AND_CAST])
        stream = self.server.call("ReadTensors", model=self.pick()[0], view=view)
        time.sleep(self.random.choice([0, 0.001, 0.05, 3]))
        stream.cancel()

    def do_deadline(self):
        model, arrays = self.pick()
        try:
            assert_equal(self.read(model, timeout=self.random.random() / 20), arrays)
        except grpc.RpcError as error:
            if error.code() != grpc.StatusCode.DEADLINE_EXCEEDED:
                raise

    def do_read_while_replaced(self):
        """A file that others keep replacing gives one version whole, or MODEL_CHANGED."""
        mine = self.root / f"next-{threading.get_ident()}"
        version = np.full(500_000, self.random.randrange(256), np.uint8)
        safetensors.numpy.save_file({"a": version, "b": version}, mine)
        mine.rename(self.root / self.team / "replaced")
        try:
            arrays = self.read(f"{self.team}/replaced", max_message_bytes=100_000)
            assert len(np.unique(np.concatenate([arrays["a"], arrays["b"]]))) == 1
        except grpc.RpcError as error:
            if reason_of(error) != "MODEL_CHANGED":
                raise

    def run(self, deadline, done, failures):
        actions = [name for name in dir(self) if name.startswith("do_")]
        while time.monotonic() < deadline and not failures:
            action = self.random.choice(actions)
            try:
                getattr(self, action)()
                done.append(action)
            except Exception as error:
                if not is_making_room(error):
                    failures.append(f"{action}: {error!r}")
                done.append("turned away")
                time.sleep(self.random.random())


def repeat_heavy_loads(server, root, seed, deadline, done, failures):
    choices = random.Random(seed)
    while time.monotonic() < deadline and not failures:
        load, sizes = choices.choice(HEAVY_LOADS)
        outcomes = load(using(server, "heavy"), root, **sizes)
        if outcomes.keys() - {"OK", "LIMIT_EXCEEDED", *loads.MAKING_ROOM}:
            failures.append(f"{load.__name__}: {outcomes}")
        done.append(load.__name__)


def usage(pid):
    """RssAnon plus RssShmem in MiB, and the count of descriptors."""
    status = dict(line.split(":") for line in Path(f"/proc/{pid}/status").read_text().splitlines())
    memory = sum(int(status[field].split()[0]) for field in ("RssAnon", "RssShmem")) / 1024
    return memory, len(os.listdir(f"/proc/{pid}/fd"))


def add_other_formats(root):
    (root / "tiny.onnx").write_bytes((PROJECT / "examples/models/tiny.onnx").read_bytes())
    (root / "stored.pt").write_bytes((PROJECT / "tests/fixtures/models/views.pt").read_bytes())
    with (
        zipfile.ZipFile(root / "stored.pt") as stored,
        zipfile.ZipFile(root / "deflated.pt", "w", zipfile.ZIP_DEFLATED) as deflated,
    ):
        for name in stored.namelist():
            deflated.writestr(name, stored.read(name))


def run_round(server, root, clients, seconds, done, failures):
    """Returns the usage, sampled twice a second."""
    deadline = time.monotonic() + seconds
    work = [(client.run, ()) for client in clients]
    work += [(repeat_heavy_loads, (server, root, f"{len(done)} {i}")) for i in range(2)]
    threads = [
        threading.Thread(target=run, args=(*first, deadline, done, failures)) for run, first in work
    ]
    for thread in threads:
        thread.start()
    samples = []
    while any(thread.is_alive() for thread in threads):
        samples.append(usage(server.process.pid))
        time.sleep(0.5)
    return samples


def idle_usage(server):
    """The usage once every call has ended and its memory has been given back."""

    def is_idle():
        metrics = server.metrics()
        # Results that are larger than the cache stay for a while, as does shared memory.
        held = metrics["loadstone_memory_charged_bytes"] - metrics["loadstone_shared_memory_bytes"]
        return held < 1 << 20

    wait_until(is_idle, seconds=120)
    # The server returns free pages to the system every 30 seconds.
    time.sleep(32)
    return usage(server.process.pid)


def soak(scratch, seconds, client_count):
    root = scratch / "root"
    models = {team: make_models(root, team) for team in TEAMS}
    for team in TEAMS:
        add_other_formats(root / team)
    lines = [f"read-write {team} name={team} models={team}/" for team in TEAMS]
    (scratch / "tokens").write_text("\n".join([*lines, "read-only heavy name=heavy"]))
    flags = [*FLAGS, "--share-socket", scratch / "share", "--tokens-file", scratch / "tokens"]
    done, failures, idle = [], [], []
    with Server(scratch, *flags, root=root) as server:
        teams = itertools.islice(itertools.cycle(TEAMS), client_count)
        clients = [Client(server, root, t, models[t], seed) for seed, t in enumerate(teams)]
        # The first round is for warming up.
        for share in 0.2, 0.8:
            samples = run_round(server, root, clients, seconds * share, done, failures)
            print(f"{len(done)} actions: {dict(Counter(done))}", flush=True)
            assert not failures, failures[:5]
            idle.append(idle_usage(server))
            for column, name in enumerate(["memory in MiB", "descriptors"]):
                values = [sample[column] for sample in samples]
                print(
                    f"{name}: median {statistics.median(values):.0f}, peak {max(values):.0f}, "
                    f"idle afterwards {idle[-1][column]:.0f}"
                )
        peak = loads.peak_mib(server)
    print(f"the kernel's own peak: {peak:.0f} MiB")
    assert peak <= 1.1 * BUDGET_MIB, "memory passed its budget"
    assert idle[1][0] <= 1.15 * idle[0][0] + 32, "memory grew"
    # A library connects at its first call, and shared memory keeps a descriptor for each view.
    assert idle[1][1] <= idle[0][1] + client_count + 32, "descriptors grew"


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("seconds", type=int, nargs="?", default=600)
    parser.add_argument("--clients", type=int, default=64)
    arguments = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder:
        soak(Path(folder), arguments.seconds, arguments.clients)
