import json
import textwrap

from tests.test_sisyphus.harness import SIS

#: RWTH's Sisyphus would spend minutes on these.
NO_WAITING = {
    **{f"SIS_WAIT_PERIOD_{name}": "0" for name in ("JOB_FS_SYNC", "JOB_CLEANUP", "MTIME_OF_INPUTS", "CACHE")},
    "SIS_WAIT_PERIOD_BETWEEN_CHECKS": "0.2",
}
JOB_IDS = "sorted(job.job_id() for job in tk.sis_graph.jobs())"


def under_both(setup, rwth_sis, expression, config="config.py"):
    """The value of the expression in our console, and in RWTH's."""
    code = f"import json; open('answer.json', 'w').write(json.dumps({textwrap.dedent(expression)}))"
    answers = []
    for program in (SIS, rwth_sis):
        text = setup.sis("console", "-s", "-c", code, config, program=program)
        assert (setup.path / "answer.json").exists(), text  # RWTH's exits with 0 after an exception
        answers.append(json.loads(setup.read("answer.json")))
        (setup.path / "answer.json").unlink()
    return answers
