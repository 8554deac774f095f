"""`sis needs`: answers in JSON, for other processes of Merope, what the setup's configs need as they are now."""

import dataclasses
import json
import os
import sys
from collections.abc import Callable
from typing import Any

from sisyphus import global_settings as gs
from sisyphus.commands.arguments import new_parser
from sisyphus.errors import NoSuchConfig, SisyphusError
from sisyphus.graph import graph
from sisyphus.loader import config_manager
from sisyphus.localengine import LocalEngine
from sisyphus.retention.configs import all_configs, needs_of_other_configs
from sisyphus.retention.needs import needs_of_graph
from sisyphus.retention.rule import Rule
from sisyphus.store.folders import folder_of, is_inside
from sisyphus.worker.asking import AskFailed, ask_sis


def main(argv: list[str]) -> int:
    """Say what the configs need.

    Examples:
      sis needs graph setups/digits.py
      sis needs job jobs/training/Train.<hash>
      sis needs files work/jobs/training/Train.<hash>/output/models
    """
    questions: dict[str, Callable[..., Any]] = {"graph": _graph, "job": _is_built, "builds": _builds, "files": _files}
    parser = new_parser("needs", main)
    parser.add_argument("question", choices=questions)
    parser.add_argument("words", nargs="+")
    options = parser.parse_args(argv)
    with os.fdopen(os.dup(sys.stdout.fileno()), "w") as answer:
        os.dup2(sys.stderr.fileno(), sys.stdout.fileno())  # configs may print, and so may what they start
        json.dump(questions[options.question](*options.words), answer)
    return 0


def _graph(*configs: str) -> dict[str, Any]:
    _load(configs)
    return dataclasses.asdict(needs_of_graph(_idle_engine()))


def _builds(job_id: str, *configs: str) -> bool:
    _load(configs)
    if any(job.job_id() == job_id for job in graph.jobs()):  # then no callback has to be called
        return True
    return job_id in needs_of_graph(_idle_engine()).job_ids()


def _is_built(job_id: str) -> bool:
    """Whether any config has the job. One that cannot be loaded only matters if no other does."""
    failures = []
    for configs in all_configs():
        try:
            if ask_sis("builds", job_id, *configs):
                return True
        except AskFailed as error:
            failures.append(str(error))
    if failures:
        raise SisyphusError(failures[0])
    return False


def _files(folder: str) -> dict[str, Any]:
    """The claims on the files of the job that holds the folder, and whether a config builds that job."""
    rule, real = Rule(_idle_engine()), os.path.realpath(folder)
    holders = sorted(rule.references.named_by(os.path.abspath(folder)))
    holders = [job_id for job_id in holders if is_inside(real, os.path.realpath(folder_of(job_id).path))]
    if not holders:
        raise SisyphusError(f"{real} is no part of the setup {gs.BASE_DIR}, so nothing in it is removed.")
    configs = needs_of_other_configs()
    job_folder = os.path.realpath(folder_of(holders[0]).path)
    claims = [claim for job_id in holders for claim in rule.claims_in(job_id, configs)]
    return {
        "is_built": any(needs.job_ids().intersection(holders) for needs in configs),
        "claims": [claim._replace(name=os.path.join(job_folder, claim.name))._asdict() for claim in claims],
    }


def _load(configs: tuple[str, ...]) -> None:
    """A config that is gone needs nothing."""
    for config in configs:
        try:
            config_manager.load_configs(config)
        except NoSuchConfig:
            if config_manager.current_config != config:  # it is there, but one that it loads is not
                raise


def _idle_engine() -> LocalEngine:
    """Only what has finished matters here, and a cluster's queue may be out of this machine's reach."""
    return LocalEngine(cpus=1, gpus=0)
