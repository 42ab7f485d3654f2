"""Fixtures for every suite."""

from contextlib import ExitStack

import pytest
from harness import Server
from onnx_graphs import GraphService
from sampling import Sampler


def pytest_addoption(parser):
    parser.addoption("--all-cases", action="store_true", help="take large sets of cases whole")


def sampler_of(config):
    return Sampler(stride=1 if config.getoption("all_cases") else 5)


def pytest_collection_modifyitems(config, items):
    if config.option.keyword or any("::" in argument for argument in config.args):
        return  # Cases that are asked for by name all run.
    marked = [item for item in items if item.get_closest_marker("sampled")]
    left_out = set(marked) - set(sampler_of(config)(marked))
    config.hook.pytest_deselected(items=list(left_out))
    items[:] = [item for item in items if item not in left_out]


@pytest.fixture(scope="session")
def sample(pytestconfig):
    """For a test that loops over a large set. A parametrized one takes the mark `sampled`."""
    return sampler_of(pytestconfig)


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
