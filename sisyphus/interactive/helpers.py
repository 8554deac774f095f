"""What the console offers on `tk`, with the names and arguments of RWTH's Sisyphus."""

from collections.abc import Iterable
from typing import Any

from sisyphus import cleaner
from sisyphus.engine import configured_engine
from sisyphus.errors import SisyphusError
from sisyphus.graph import graph, with_ancestors
from sisyphus.inspection.explain import Explainer
from sisyphus.inspection.removal import remove_after_asking
from sisyphus.inspection.values import current_arguments
from sisyphus.inspection.wording import comparison_lines
from sisyphus.interactive.running import JobLike, as_job, load_job, run, run_job, setup_job_directory, start_manager
from sisyphus.interactive.transfer import export_graph, import_work_directory, migrate_graph
from sisyphus.job import Job
from sisyphus.job_path import AbstractPath, creators
from sisyphus.manager.messages import label
from sisyphus.retention.rule import Rule
from sisyphus.store.state import State
from sisyphus.tools import extract_paths

__all__ = [
    "cleaner",
    "compare_graph",
    "export_graph",
    "find_job",
    "find_path",
    "import_work_directory",
    "job_info",
    "load_job",
    "migrate_graph",
    "print_graph",
    "remove_job_and_descendants",
    "run",
    "run_job",
    "setup_job_directory",
    "start_manager",
]


def find_job(pattern: str) -> list[Job]:
    """The jobs of the graph with this text in their folder's name, an alias or their display name."""
    return graph.find(pattern, "job")


def find_path(pattern: str) -> list[AbstractPath]:
    """The inputs and outputs in the graph with this text in their location."""
    return graph.find(pattern, "path")


def job_info(job: JobLike) -> None:
    """Print a job's state, arguments, inputs and outputs."""
    job = as_job(job)
    status = graph.take_survey().statuses.get(job)
    print(label(job))
    print(f"State: {status.state if status else State.FINISHED if job._sis_finished() else 'needed by no target'}")
    print(f"Folder: {job._sis_path(abspath=True)}")
    sections = {
        "Arguments": [f"{step[1:]} = {value.summary}" for step, value in current_arguments(job).parts.items()],
        "Inputs": [path.rel_path() for path in sorted(job._sis_inputs)],
        "Outputs": [path.rel_path() for path in sorted(job._sis_outputs.values())],
    }
    for heading, lines in sections.items():
        print(f"{heading}:", *lines, sep="\n  ")


def print_graph(targets: Any = None, required_inputs: Any = None) -> None:
    """Print each job below those that it reads from.

    Args:
        targets: Only what these jobs or paths need.
        required_inputs: Only what depends on these jobs or paths.
    """
    jobs = graph.jobs() if targets is None else list(with_ancestors(creators(extract_paths(targets))))
    if required_inputs is not None:
        dependent = set(graph.with_descendants(_readers(extract_paths(required_inputs))))
        jobs = [job for job in jobs if job in dependent]
    for job in jobs:
        print(label(job), *(path.rel_path() for path in sorted(job._sis_inputs)), sep="\n  <- ")


def compare_graph(obj1: JobLike, obj2: JobLike) -> None:
    """Print the edits that lead from the first job to the second, as `sis why --against` does."""
    print(*comparison_lines(Explainer().explain(as_job(obj2).job_id(), as_job(obj1).job_id())), sep="\n")


def remove_job_and_descendants(jobs: JobLike | Iterable[JobLike], mode: str = "remove") -> None:
    """Remove jobs and all that depend on them, whichever config built those, after listing them and asking.

    Args:
        jobs: Jobs, paths, or texts to find them by. A path stands for the job that writes it, or else its readers.
        mode: "remove", "move" (rename the folders) or "dryrun".
    """
    roots: list[Job] = []
    for given in [jobs] if isinstance(jobs, (Job, AbstractPath, str)) else jobs:
        found = graph.find(given) if isinstance(given, str) else [given]
        if not found:
            raise SisyphusError(f"No job or path of the graph has {given!r} in its name. `tk.find_job` searches.")
        paths = [path for path in found if isinstance(path, AbstractPath)]
        roots += [job for job in found if isinstance(job, Job)] + creators(paths) + _readers(set(paths))
    remove_after_asking(Rule(configured_engine()).with_dependents_in_any_config(roots), mode)


def _readers(paths: set[AbstractPath]) -> list[Job]:
    return [job for job in graph.jobs() if not paths.isdisjoint(job._sis_inputs)]
