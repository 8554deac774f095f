import pytest

from tests.test_runtime.test_gpu.support import World


@pytest.fixture(scope="session")
def world(tmp_path_factory, tones):
    return World(tmp_path_factory.mktemp("gpu"), tones)
