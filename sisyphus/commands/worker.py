"""`sis worker`"""

import argparse

from sisyphus import global_settings as gs
from sisyphus.commands.arguments import new_parser
from sisyphus.commands.worker_number import add_worker_arguments, named_worker
from sisyphus.errors import SisyphusError
from sisyphus.files import wait_for
from sisyphus.store.ownership import check_saved_here
from sisyphus.worker.attempt import hide_unassigned_gpus
from sisyphus.worker.lifecycle import Worker


def main(argv: list[str]) -> int:
    """Run one task of a job that has been set up.

    It prints to the terminal, and refuses a job that would write into another setup.

    Examples:
      sis worker work/jobs/training/Train.<hash> run
    """
    parser = new_parser("worker", main)
    add_worker_arguments(parser)
    parser.add_argument("--redirect_output", action="store_true", help="write to the task's log, as under an engine")
    parser.add_argument("--force_resume", action="store_true", help="run even if finished, or not resumable")
    parser.add_argument("--on_each_node", metavar="COMMAND", help=argparse.SUPPRESS)
    parser.add_argument("--engine", help="ignored: a worker needs no engine")
    options = parser.parse_intermixed_args(argv)
    worker = named_worker(options)
    by_hand = not options.redirect_output
    if not wait_for(worker.folder.file("job.save"), 0 if by_hand else gs.WAIT_PERIOD_JOB_FS_SYNC):
        problem = "is finished and cleaned up" if worker.folder.is_finished() else "is not a job's folder"
        raise SisyphusError(f"{options.jobdir} {problem}: it has no job.save.")
    if by_hand:
        check_saved_here(worker.job_path)
    else:
        hide_unassigned_gpus(worker)
    return Worker(worker, by_hand, force=options.force_resume, node_command=options.on_each_node).run()
