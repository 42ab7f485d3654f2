"""Fixtures for every suite."""

from contextlib import ExitStack

import pytest
from harness import Server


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
