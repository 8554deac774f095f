import pytest

from tests import by_hand


@pytest.fixture
def experiment(tmp_path, monkeypatch, in_process):
    """The present folder, with the data and the config of tests/by_hand.py."""
    by_hand.write_experiment(tmp_path)
    monkeypatch.chdir(tmp_path)
    return tmp_path


@pytest.fixture
def trained_experiment(experiment):
    assert by_hand.run() == 0
    return experiment
