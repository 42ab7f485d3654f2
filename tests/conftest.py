"""Fixtures for every suite."""

from contextlib import ExitStack

import pytest
from harness import Server
from onnx_graphs import GraphService


@pytest.fixture
def root(tmp_path):
    """An empty folder for `server` to serve."""
    path = tmp_path / "root"
    path.mkdir()
    return path


@pytest.fixture
def start_server(tmp_path_factory):
    """Starts servers, with the arguments of Server but the first, until the test ends."""
    with ExitStack() as stack:
        yield lambda *flags, **options: stack.enter_context(
            Server(tmp_path_factory.mktemp("server"), *flags, **options)
        )


@pytest.fixture
def server(start_server, root):
    return start_server(root=root)


@pytest.fixture(scope="session")
def graphs(tmp_path_factory):
    """One server for all the tests of ONNX graphs."""
    root = tmp_path_factory.mktemp("graphs")
    with Server(tmp_path_factory.mktemp("server"), root=root) as server:
        yield GraphService(server, root)
