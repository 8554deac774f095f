"""`sis why`"""

import contextlib
import sys

from sisyphus import global_settings as gs
from sisyphus.commands.arguments import new_parser
from sisyphus.commands.common import load_graph, print_json
from sisyphus.commands.last_configs import or_last_configs
from sisyphus.errors import SisyphusError
from sisyphus.inspection.explain import MOST_EXPLAINED, QUICK, Explainer
from sisyphus.inspection.lookup import JOB_HELP, find_job_id
from sisyphus.inspection.overview import take_overview
from sisyphus.inspection.wording import cause_lines, drift_behind, drift_lines, job_lines
from sisyphus.manager.drift import Drift
from sisyphus.manager.messages import label_of
from sisyphus.registry import created_jobs
from sisyphus.store.ownership import other_owner
from sisyphus.store.state import State
from sisyphus.worker.sources import record_sources

_JSON_HELP = (
    "print the answer as JSON: `drift`, and `explanations`, each with `job`, `compared_with` and `causes`. A cause has "
    "a `change` (`job`, `old_job`, `kind`, `argument`, `old`, `new`), the `route` to that job, and the `repeats` of "
    "the change in other jobs"
)


def main(argv: list[str]) -> int:
    """Say why a job has to run, or without JOB why any has to, and whose code was edited after it ran.

    It compares the job with the nearest one of its class in work/, and the jobs that the two read from in turn.
    Nearest means the fewest changed values; of equals, a job that the graph has dropped, then the latest. Each edit is
    listed once, at the job furthest upstream. Differences that the id ignores are left out, unless the configs no
    longer build the job. Old arguments are read from job.save without importing anything, so RWTH's folders and
    deleted classes can be compared, but deleted folders cannot.

    Without JOB, it explains the first 200 unfinished jobs, and compares each only with the 2 to 50 jobs whose info
    files are most like its own. Name a job to have its whole class compared.

    Examples:
      sis why
      sis why Train setups/digits.py
    """
    parser = new_parser("why", main)
    parser.usage = "sis why [options] [JOB] [CONFIG...]"
    parser.add_argument("words", nargs="*", metavar="JOB", help=JOB_HELP)
    parser.add_argument("--against", metavar="OTHER", help="compare with this job instead of the nearest one")
    parser.add_argument(
        "--accept",
        action="store_true",
        help="declare that the edits to the code change no result; with JOB, only for it and the jobs behind it",
    )
    parser.add_argument("--json", action="store_true", help=_JSON_HELP)
    options = parser.parse_intermixed_args(argv)
    name = next((word for word in options.words if not _is_config(word)), None)
    if options.against and name is None:
        raise SisyphusError("--against needs a job to compare: `sis why JOB --against OTHER`.")
    load_graph(or_last_configs([word for word in options.words if word != name]))
    with contextlib.redirect_stdout(sys.stderr):  # the jobs' own methods may print
        overview = take_overview()
    job_id = None if name is None else find_job_id(name)
    drift = overview.drift if job_id is None else drift_behind(job_id)
    if options.accept:
        _accept(drift)
        return 0
    unfinished = [row.id for row in overview.jobs if row.state is not State.FINISHED]
    with contextlib.redirect_stdout(sys.stderr):
        if job_id:
            explanations = [Explainer().explain(job_id, options.against and find_job_id(options.against))]
        else:
            explanations = Explainer(QUICK).explain_all(unfinished[:MOST_EXPLAINED])
    if options.json:
        print_json({"explanations": explanations, "drift": drift})
    else:
        lines = job_lines(explanations[0], overview) if job_id else cause_lines(explanations, len(unfinished))
        print(*lines, *drift_lines(drift, job_id), sep="\n")
    return 0


def _is_config(word: str) -> bool:
    packages = (gs.CONFIG_PREFIX, gs.RECIPE_PREFIX, "setups")
    return word.endswith((".py", ")")) or word.startswith(tuple(f"{package}." for package in packages))


def _accept(drift: list[Drift]) -> None:
    for job_id in dict.fromkeys(job_id for edit in drift for job_id in edit.jobs):
        if owner := other_owner(job_id):
            print(f"skipped: {label_of(job_id)} belongs to {owner}")
        else:
            record_sources(created_jobs[job_id])
            print(f"accepted: {label_of(job_id)}")
    if not drift:
        print("There is no drift to accept.")
