import contextlib
import itertools
import random

from sisyphus import gs
from sisyphus.errors import SisyphusError
from sisyphus.inspection.differences import affects_id, differences
from sisyphus.inspection.values import current_arguments, saved_arguments
from tests.test_sisyphus.random_values import Holder, value


def test_generated_arguments_equal_their_saved_form_and_differ_from_others(tmp_path, monkeypatch):
    monkeypatch.setattr(gs, "BASE_DIR", str(tmp_path))
    jobs = {}
    for seed in range(300):
        with contextlib.suppress(SisyphusError, TypeError):  # some values cannot be hashed, copied or saved
            job = Holder(value(random.Random(seed), depth=2))
            job._sis_setup_directory()
            jobs[job] = saved_arguments(job.job_id())
    assert len(jobs) > 200
    for job, saved in jobs.items():
        assert list(differences(saved, current_arguments(job))) == []
    for old, new in itertools.pairwise(jobs):
        assert any(affects_id(new, found) for found in differences(jobs[old], current_arguments(new)))
