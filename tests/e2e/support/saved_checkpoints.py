"""The files that tests/fixtures/make_checkpoints.py wrote, and what their libraries read back."""

import hashlib
import json

from handmade_files import FIXTURES

CHECKPOINTS = FIXTURES / "checkpoints"
EXPECTED = json.loads((FIXTURES / "checkpoints.json").read_text())


def summary(server, model, view=None):
    """The model as EXPECTED describes one."""
    tensors = {
        name: f"{read.dtype} {read.shape} {hashlib.sha256(read.data).hexdigest()[:16]}"
        for name, read in server.read(model, view).items()
    }
    return {"format": server.manifest(model, view).format, "tensors": tensors}


def files_in(folder):
    """The bytes of every file below `folder`, by relative path."""
    paths = sorted(path for path in folder.rglob("*") if path.is_file())
    return {str(path.relative_to(folder)): path.read_bytes() for path in paths}


def bundle(server, files):
    """Uploads `files`, which are bytes by path, and returns the bundle's name."""
    uploads = {path: server.upload(content) for path, content in files.items()}
    return server.call("CreateBundle", files=uploads).model
