"""`sis node`, which a worker starts on each of its nodes."""

import os

from sisyphus.commands.arguments import new_parser
from sisyphus.store.workdir import WorkerId
from sisyphus.worker.nodes import run_node


def main(argv: list[str]) -> int:
    """Run one node's part of a task. The status is 0 whatever the outcome: srun ends all nodes at any other."""
    parser = new_parser("node", main)
    parser.add_argument("jobdir", help="the job's folder")
    parser.add_argument("task", help="the name of the task")
    options = parser.parse_args(argv)
    if "SLURM_PROCID" not in os.environ:
        parser.error("a worker starts this through srun. To run a task by hand, use `sis worker`.")
    worker = WorkerId(os.path.abspath(options.jobdir), options.task, int(os.environ["SLURM_ARRAY_TASK_ID"]))
    run_node(worker, rank=int(os.environ["SLURM_PROCID"]))
    return 0
