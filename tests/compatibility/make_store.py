"""Makes store_v1.tar with the released server. Run it from the project's root:

    LOADSTONE_TEST_BIN=RELEASED_BUILD/bin PYTHONPATH=tests/e2e/support \
        python tests/compatibility/make_store.py

The store is kept as an archive because git would lose its empty folders and its dates.
"""

import hashlib
import tarfile
import tempfile
from pathlib import Path

import numpy as np
from harness import Server, wait_until
from safetensors.numpy import save

ARCHIVE = Path(__file__).with_name("store_v1.tar")

# The one tensor of each uploaded file.
TENSORS = {
    "single": np.arange(6, dtype=np.float32).reshape(2, 3),
    "first": np.array([1, -2, 3], np.int64),
    "second": np.array([0.5, 1.5], np.float16),
    "deleted": np.array([7], np.uint8),
}
FILES = {name: save({name: array}) for name, array in TENSORS.items()} | {
    "index": b'{"weight_map": {"first": "a.safetensors", "second": "b \\u00e9.safetensors"}}',
    "empty": b"",
}
UPLOADS = {name: "sha256:" + hashlib.sha256(data).hexdigest() for name, data in FILES.items()}
# "second" is deleted too, after which only a bundle holds its bytes.
DELETED = ("deleted", "second")
# By the name that the released server gave it: each bundle's request, and its tensors.
BUNDLES = {
    "bundle:8a727e6473c21a70af2fd9fa20926f982a292586630fe637cc7ac5ae9dfcfbd6": (
        {
            "files": {
                "model.safetensors.index.json": UPLOADS["index"],
                "a.safetensors": UPLOADS["first"],
                "b é.safetensors": UPLOADS["second"],
                "notes/empty": UPLOADS["empty"],
            }
        },
        ["first", "second"],
    ),
    "bundle:85ec5f40c61c117a394ceaef14f5f1f3bd9c571891842a82261b39cdfd9c6283": (
        {"files": {"x/one": UPLOADS["single"], "two": UPLOADS["first"]}, "entry": "x/one"},
        ["single"],
    ),
}


def without_owner(member):
    member.uid = member.gid = 0
    member.uname = member.gname = ""
    return member


def main():
    with tempfile.TemporaryDirectory() as scratch:
        with Server(Path(scratch)) as server:
            for data in FILES.values():
                server.upload(data)
            for name, (fields, _) in BUNDLES.items():
                assert server.call("CreateBundle", **fields).model == name
            for name in DELETED:
                server.call("DeleteModel", model=UPLOADS[name])
        # The sweep at a start marks the deleted upload's blob, and the grace period keeps it.
        with Server(Path(scratch)) as server:
            wait_until(lambda: any((server.store / "unnamed").glob("*")))
        with tarfile.open(ARCHIVE, "w", format=tarfile.GNU_FORMAT) as archive:
            archive.add(server.store, "store", filter=without_owner)


if __name__ == "__main__":
    main()
