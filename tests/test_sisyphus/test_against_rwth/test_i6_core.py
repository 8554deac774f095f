from pathlib import Path

import pytest

from tests.test_sisyphus.test_against_rwth.support import JOB_IDS, under_both


@pytest.fixture(autouse=True)
def _recipes(setup, i6_core):
    (setup.path / "recipe/i6_core").symlink_to(i6_core)
    setup.write("config.py", (Path(__file__).parent / "i6_core_config.py").read_text())
    setup.environment["PYTHONDONTWRITEBYTECODE"] = "1"  # into the checkout


def test_the_same_modules_import_and_jobs_have_the_same_ids(setup, rwth_sis):
    ours, theirs = under_both(setup, rwth_sis, f"[{JOB_IDS}, __import__('config').importable_modules()]")
    assert ours == theirs
    job_ids, modules = ours
    assert len(job_ids) == 15 and len(modules) > 100


def test_why_explains_a_graph_that_rwths_sisyphus_has_saved(setup, rwth_sis):
    pretend = "[(job._sis_setup_directory(), open(job._sis_path('finished'), 'w')) for job in tk.sis_graph.jobs()]"
    setup.sis("console", "-s", "-c", pretend, program=rwth_sis)
    config = setup.read("config.py").replace("1e-3", "2e-3")
    setup.write("config.py", config.replace("time_rqmt=4", "time_rqmt=8").replace('size": True', 'size": False'))
    lines = setup.sis("why", "ScliteJob").splitlines()
    causes = [line.strip() for line in lines if " -> " in line]
    assert causes == ["ReturnnTrainingJob: returnn_config.config['learning_rate'] 1e-3 -> 2e-3"]
