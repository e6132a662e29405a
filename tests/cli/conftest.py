import pytest

from tests.cli.executable import Executable
from tests.support.model_server import ModelServer


@pytest.fixture
def server():
    with ModelServer() as running:
        yield running


@pytest.fixture
def surefoot(bench, server):
    """It shares its folders with `bench`, which prepares sessions faster than a process can."""
    executable = Executable(bench.home, bench.work, server)
    yield executable
    executable.close()
