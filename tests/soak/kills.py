"""Kills a server again and again while three owners upload, bundle, publish and delete.

After each restart, all that was acknowledged must hold, and every listed model must read as it was
sent. From the project's root, after scripts/test: build/venv/bin/python tests/soak/kills.py [KILLS]
"""

import hashlib
import random
import sys
import tempfile
import time
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import grpc

sys.path[:0] = [str(Path(__file__).parents[1] / "e2e/support")]
from harness import Server, reason_of, wait_until
from tenants import listed, using
from weights import as_file, assert_same, make_weights

# Every owner draws on the same few files, so digests return while their old blobs await a sweep.
WEIGHTS = [make_weights(seed, count=1, kib=kib) for seed, kib in enumerate([1, 2, 30, 60, 90, 120])]
FILES = [as_file(weights) for weights in WEIGHTS]
UPLOADS = [f"sha256:{hashlib.sha256(data).hexdigest()}" for data in FILES]
# The files do not all fit in a quota, so uploads also force sweeps of their own.
TOKENS = """\
read-write admin
read-write a name=a models=a/ quota=250KiB
read-write b name=b models=b/ quota=250KiB
"""


class Owner:
    """One token's calls, and what it may expect of the store after them."""

    def __init__(self, token):
        self.token = token
        self.random = random.Random(token)
        self.counts = Counter()
        # The number of the file that each model holds.
        self.held = {}
        # For the call that the kill cut off: what its models hold if it took effect.
        self.in_doubt = {}

    def work(self, server):
        try:
            while True:
                self.step(using(server, self.token))
        except grpc.RpcError as error:
            assert error.code() == grpc.StatusCode.UNAVAILABLE and not reason_of(error), error

    def step(self, server):
        action = self.random.choice(["upload"] * 3 + ["delete"] * 4 + ["bundle", "publish"])
        sources = [model for model in self.held if "/" not in model]
        uploads = [model for model in sources if model in UPLOADS]
        if action == "delete" and self.held:
            self.delete(server, self.random.choice(list(self.held)))
        elif action == "bundle" and uploads:
            self.bundle(server, self.random.choice(uploads))
        elif action == "publish" and sources:
            name, model = f"{self.token}/n{self.random.randrange(2)}", self.random.choice(sources)
            self.in_doubt = {name: self.held[model]}
            server.call("PublishModel", name=name, model=model)
        else:
            action = self.upload(server, self.random.randrange(len(FILES)))
        self.counts[action] += 1
        self.held = {m: n for m, n in (self.held | self.in_doubt).items() if n is not None}
        self.in_doubt = {}

    def upload(self, server, number):
        self.in_doubt = {UPLOADS[number]: number}
        try:
            server.upload(FILES[number], sha256=self.random.choice(["", UPLOADS[number]]))
        except grpc.RpcError as error:
            if reason_of(error) != "STORE_FULL":
                raise
            self.in_doubt = {}
            return "refused for the quota"
        return "upload"

    def bundle(self, server, upload):
        number = self.held[upload]
        ref = f"entry m\n{upload.removeprefix('sha256:')} {len(FILES[number])} m\n"
        self.in_doubt = {f"bundle:{hashlib.sha256(ref.encode()).hexdigest()}": number}
        server.call("CreateBundle", files={"m": upload}, entry="m")

    def delete(self, server, model):
        self.in_doubt = {model: None}
        if "/" in model:
            server.call("UnpublishModel", name=model)
            return
        with_files = self.random.random() < 0.5
        if with_files:
            self.in_doubt[UPLOADS[self.held[model]]] = None
        server.call("DeleteModel", model=model, with_files=with_files)

    def check(self, server):
        server = using(server, self.token)
        found = {}
        for model in listed(server):
            # An unlimited token also lists the others' published names.
            if "/" not in model or model.startswith(f"{self.token}/"):
                tensors = server.read(model)
                found[model] = [w["w0"].nbytes for w in WEIGHTS].index(len(tensors["w0"].data))
                assert_same(tensors, WEIGHTS[found[model]])
        for model in found.keys() | self.held.keys():
            before = self.held.get(model)
            assert found.get(model) in (before, self.in_doubt.get(model, before)), model
        self.counts["read back"] += len(found)
        self.held, self.in_doubt = found, {}


def run(scratch, kills):
    """Returns the count of each kind of acknowledged call."""
    (scratch / "tokens").write_text(TOKENS)
    owners = [Owner(token) for token in ["admin", "a", "b"]]
    chance = random.Random(0)
    flags = ["--tokens-file", scratch / "tokens", "--sweep-grace-seconds", 0]
    flags += ["--upload-expiry-seconds", 1]  # So the server sweeps four times a second.
    with Server(scratch, *flags) as server, ThreadPoolExecutor(len(owners)) as pool:
        for _ in range(kills):
            before = owners[0].counts.total()
            working = [pool.submit(owner.work, server) for owner in owners]
            wait_until(lambda n=before, w=working[0]: owners[0].counts.total() > n or w.done())
            time.sleep(chance.random() * 0.3)
            server.process.kill()
            for work in working:
                work.result()
            server.kill()
            server.start()
            assert not list(server.store.glob("staging/*"))
            for owner in owners:
                owner.check(server)

        for owner in owners:
            for model in owner.held:
                if "/" in model:
                    using(server, owner.token).call("UnpublishModel", name=model)
                else:
                    using(server, owner.token).call("DeleteModel", model=model)
        wait_until(lambda: not list(server.store.glob("**/blobs/*")))
    return sum((owner.counts for owner in owners), Counter())


if __name__ == "__main__":
    count = int(sys.argv[1]) if len(sys.argv) > 1 else 1000
    with tempfile.TemporaryDirectory() as folder:
        print(f"{count} kills lost nothing and leaked no blob:", dict(run(Path(folder), count)))
