"""How `sis worker` and `sis node` learn which worker of a task they are."""

import argparse
import os

from sisyphus.errors import SisyphusError
from sisyphus.store.workdir import WorkerId


def add_worker_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("jobdir", help="the job's folder")
    parser.add_argument("task", help="the name of the task, such as run")
    parser.add_argument("index", nargs="?", type=int, help="in an array task, from 1")
    parser.add_argument("--index_from", metavar="VARIABLE+OFFSET", help=argparse.SUPPRESS)


def named_worker(options: argparse.Namespace) -> WorkerId:
    if options.index_from:
        variable, _, offset = options.index_from.partition("+")
        if variable not in os.environ:
            raise SisyphusError(f"The array's index, {variable}, is not set. Have worker_wrapper pass it on.")
        number = int(os.environ[variable]) + int(offset)
    else:  # scripts that 0.1.0 has queued name no index
        number = options.index or int(os.environ.get("SLURM_ARRAY_TASK_ID", 1))
    return WorkerId(os.path.abspath(options.jobdir), options.task, number)
