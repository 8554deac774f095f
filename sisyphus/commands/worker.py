"""`sis worker`"""

import argparse
import os

from sisyphus import global_settings as gs
from sisyphus.commands.arguments import new_parser
from sisyphus.errors import SisyphusError
from sisyphus.files import wait_for
from sisyphus.store.workdir import WorkerId
from sisyphus.worker.lifecycle import Worker


def main(argv: list[str]) -> int:
    """Run one task of a job that has been set up.

    Examples:
      sis worker work/jobs/training/Train.<hash> run
    """
    parser = new_parser("worker", main)
    parser.add_argument("jobdir", help="the job's folder")
    parser.add_argument("task", help="the name of the task, such as run")
    parser.add_argument("index", nargs="?", type=int, help="in an array task, from 1")
    parser.add_argument("--redirect_output", action="store_true", help="write to the task's log, as under an engine")
    parser.add_argument("--force_resume", action="store_true", help="run even if finished, or not resumable")
    parser.add_argument("--on_each_node", metavar="COMMAND", help=argparse.SUPPRESS)
    parser.add_argument("--engine", help="ignored: a worker needs no engine")
    options = parser.parse_intermixed_args(argv)
    index = options.index or int(os.environ.get("SLURM_ARRAY_TASK_ID", 1))
    worker = WorkerId(os.path.abspath(options.jobdir), options.task, index)
    by_hand = not options.redirect_output
    if not wait_for(worker.folder.file("job.save"), 0 if by_hand else gs.WAIT_PERIOD_JOB_FS_SYNC):
        problem = "is finished and cleaned up" if worker.folder.is_finished() else "is not a job's folder"
        raise SisyphusError(f"{options.jobdir} {problem}: it has no job.save.")
    return Worker(worker, by_hand, force=options.force_resume, node_command=options.on_each_node).run()
