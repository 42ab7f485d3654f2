"""Keeps one server on loopback busy with 64 mixed clients and a cache far too small.

Fails on a wrong byte, on an error that no client asked for, or if memory or descriptors grow.
From the project's root, after scripts/test: build/venv/bin/python tests/soak/run.py [SECONDS]
"""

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
import loadstone
from harness import PROJECT, Server, message, reason_of

CLIENTS = 64
MODELS = 24
FLAGS = ["--cache-bytes=200KiB", "--cache-files=6", "--buffer-bytes=16MiB", "--share-bytes=16MiB"]
FLAGS += ["--stall-seconds=20", "--sweep-grace-seconds=5", "--upload-expiry-seconds=5"]
TRANSPOSE_AND_CAST = {"steps": [{"permute": {}}, {"cast": {"dtype": "DATA_TYPE_F16"}}]}


def make_models(root):
    numbers = np.random.default_rng(0)
    models = {}
    for index in range(MODELS):
        shapes = [(300 + 40 * index, 700)] + [(5, 9)] * (index * 10)
        arrays = {f"t.{i}": numbers.standard_normal(s, np.float32) for i, s in enumerate(shapes)}
        safetensors.numpy.save_file(arrays, root / f"{index}.safetensors")
        models[f"{index}.safetensors"] = arrays
    return models


def assert_equal(found, wanted):
    assert found.keys() == wanted.keys()
    assert all(found[name].tobytes() == array.tobytes() for name, array in wanted.items())


class Client:
    """Each action checks what it receives against the arrays that were saved."""

    def __init__(self, server, root, models, seed):
        self.server, self.root, self.models = server, root, models
        self.random = random.Random(seed)
        self.library = loadstone.connect(server.address, connections=1)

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

    def do_graph(self):
        options = {"dimensions": {"batch": self.random.randrange(1, 1000)}}
        weights = self.read("tiny.onnx", {"graph": options})
        stored = safetensors.numpy.load_file(PROJECT / "examples/models/tiny.safetensors")
        assert weights["linear1_weight"].tobytes() == stored["fc.0.weight"].T.tobytes()

    def do_deflated(self):
        assert self.server.read("deflated.pt") == self.server.read("stored.pt")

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
        call = self.server.stub("UploadFile").future(requests())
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
        mine.rename(self.root / "replaced")
        try:
            arrays = self.read("replaced", max_message_bytes=100_000)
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
                failures.append(f"{action}: {error!r}")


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


def soak(scratch, seconds):
    root = scratch / "root"
    root.mkdir()
    models = make_models(root)
    add_other_formats(root)
    done, failures, samples = [], [], []
    with Server(scratch, *FLAGS, "--share-socket", scratch / "share", root=root) as server:
        deadline = time.monotonic() + seconds
        clients = [Client(server, root, models, seed) for seed in range(CLIENTS)]
        threads = [threading.Thread(target=c.run, args=(deadline, done, failures)) for c in clients]
        for thread in threads:
            thread.start()
        while time.monotonic() < deadline and not failures:
            samples.append(usage(server.process.pid))
            time.sleep(0.5)
        for thread in threads:
            thread.join()
        metrics = server.metrics()

    print(f"{len(done)} actions: {dict(Counter(done))}")
    print({name: value for name, value in metrics.items() if "cache_" in name or "open_" in name})
    assert not failures, failures[:5]
    cuts = [len(samples) * fifth // 5 for fifth in range(6)]
    for column, name in enumerate(["memory in MiB", "descriptors"]):
        values = [sample[column] for sample in samples]
        medians = [round(statistics.median(values[a:b])) for a, b in itertools.pairwise(cuts)]
        print(f"{name}, median of each fifth of the run: {medians}, peak {max(values):.0f}")
        # The first fifth is for warming up.
        assert medians[-1] <= 1.15 * medians[1], f"{name} grew"


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as folder:
        soak(Path(folder), int(sys.argv[1]) if len(sys.argv) > 1 else 600)
