"""Loads model weights from a Loadstone server.

import loadstone

tensors = loadstone.connect("127.0.0.1:50051").load("gpt2/model.safetensors")
"""

from loadstone._client import Client, connect
from loadstone._download import WrittenFiles
from loadstone._errors import CodegenError, GraphError, LoadstoneError, LoadstoneWarning
from loadstone._files import FileInfo, Files
from loadstone._local import local
from loadstone._manifest import Manifest, TensorEncoding, TensorInfo
from loadstone._tensors import Tensors
from loadstone._values import Diff, TensorStats
from loadstone._view import Target, View

__all__ = [
    "Client",
    "CodegenError",
    "Diff",
    "FileInfo",
    "Files",
    "GraphError",
    "LoadstoneError",
    "LoadstoneWarning",
    "Manifest",
    "Target",
    "TensorEncoding",
    "TensorInfo",
    "TensorStats",
    "Tensors",
    "View",
    "WrittenFiles",
    "connect",
    "local",
]
