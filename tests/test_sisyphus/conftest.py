import pytest

from tests.test_sisyphus.harness import Setup


@pytest.fixture
def setup(tmp_path):
    """Every test runs in a folder whose name would break careless quoting."""
    folder = Setup(tmp_path / "my 100% setup")
    yield folder
    folder.stop()
