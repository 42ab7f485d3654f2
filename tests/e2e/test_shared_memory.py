"""The same-host route, by the steps that the API's comments give."""

import fcntl
import mmap
import os
import socket

import numpy as np
import pytest
from harness import message, refused
from safetensors.numpy import save_file

MIB = 1 << 20


@pytest.fixture
def sharing(start_server, root, tmp_path_factory):
    path = tmp_path_factory.mktemp("s") / "share"
    return start_server("--share-socket", path, "--share-bytes=50MiB", root=root)


def redeem(offer):
    """The file, or None if the server refuses it."""
    with socket.socket(socket.AF_UNIX) as connection:
        connection.connect(offer.socket_path)
        connection.sendall(offer.ticket)
        _, descriptors, _, _ = socket.recv_fds(connection, 1, 1)
    return os.fdopen(descriptors[0], "rb") if descriptors else None


def test_a_view_is_filled_once_and_laid_out_as_its_index_says(sharing, root):
    arrays = {"a": np.arange(6_000_000, dtype="i4").reshape(3000, -1), "b": np.ones((1, 3), "i1")}
    save_file(arrays, root / "m")
    steps = [{"permute": {}}, {"copy": {"pattern": "a", "replacement": "c"}}]
    offers = [sharing.call("ShareTensors", model="m", view={"steps": steps}) for _ in range(2)]
    with redeem(offers[0]) as first, redeem(offers[1]) as second:
        assert os.fstat(first.fileno()).st_ino == os.fstat(second.fileno()).st_ino
        content = first.read()
    assert len(content) == offers[0].size_bytes
    index = message("SharedTensorIndex").FromString(content[offers[0].index_offset :])
    found = {e.info.name: content[e.offset : e.offset + e.info.size_bytes] for e in index.tensors}
    assert found == {n: arrays[s].T.tobytes() for n, s in zip("abc", "aba", strict=True)}
    assert [entry.offset for entry in index.tensors] == [0, 24_000_000, 0]


def test_a_caller_cannot_alter_what_others_see(sharing, root):
    save_file({"w": np.ones(8, np.uint8)}, root / "m")
    with redeem(sharing.call("ShareTensors", model="m")) as file:
        mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_COPY)[0] = 9
        with open(f"/proc/self/fd/{file.fileno()}", "r+b", buffering=0) as again:
            for change in (
                lambda: again.write(b"x"),
                lambda: again.truncate(1),
                lambda: mmap.mmap(again.fileno(), 0, access=mmap.ACCESS_WRITE),
            ):
                with pytest.raises(PermissionError):
                    change()
        assert file.read(8) == b"\1" * 8


def test_a_caller_cannot_lock_others_out(sharing, root):
    save_file({"w": np.ones(8, np.uint8)}, root / "m")
    with redeem(sharing.call("ShareTensors", model="m")) as first:
        fcntl.flock(first, fcntl.LOCK_EX | fcntl.LOCK_NB)
        with redeem(sharing.call("ShareTensors", model="m")) as second:
            assert second.read(8) == b"\1" * 8


def test_a_ticket_works_once_and_only_as_given(sharing, root):
    save_file({"w": np.ones(8)}, root / "m")
    offer = sharing.call("ShareTensors", model="m")
    assert (
        redeem(message("ShareTensorsResponse", socket_path=offer.socket_path, ticket=b"0" * 32))
        is None
    )
    redeem(offer).close()
    assert redeem(offer) is None


def test_mapped_files_count_against_the_budget(sharing, root):
    for name, size in {"a": 30, "b": 30, "huge": 51}.items():
        save_file({"w": np.ones(size * MIB, np.uint8)}, root / name)
    with refused("SHARING_UNAVAILABLE", "share-bytes"):
        sharing.call("ShareTensors", model="huge")
    with redeem(sharing.call("ShareTensors", model="a")) as file:
        mapping = mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_COPY)
    assert redeem(sharing.call("ShareTensors", model="b")) is None
    mapping.close()
    redeem(sharing.call("ShareTensors", model="b")).close()
    assert 30 * MIB < sharing.metrics()["loadstone_shared_memory_bytes"] < 31 * MIB


def test_the_route_is_off_by_default(server):
    with refused("SHARING_UNAVAILABLE", "--share-socket"):
        server.call("ShareTensors", model="m")
