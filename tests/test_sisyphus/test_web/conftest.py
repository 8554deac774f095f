import pytest

from sisyphus import global_settings as gs
from sisyphus.web.files import JobFiles


@pytest.fixture
def job(tmp_path, monkeypatch):
    """A job's folder, and the view's access to it."""
    monkeypatch.setattr(gs, "BASE_DIR", str(tmp_path))
    folder = tmp_path / "work" / "Job.a"
    (folder / "output").mkdir(parents=True)
    (folder / "work").mkdir()
    return folder, JobFiles("Job.a")
