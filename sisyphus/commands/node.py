"""`sis node`, which a worker starts on each of its nodes."""

import os

from sisyphus.commands.arguments import new_parser
from sisyphus.commands.worker_number import add_worker_arguments, named_worker
from sisyphus.worker.attempt import hide_unassigned_gpus
from sisyphus.worker.nodes import run_node


def main(argv: list[str]) -> int:
    """Run one node's part of a task. The status is 0 whatever the outcome: srun ends all nodes at any other."""
    parser = new_parser("node", main)
    add_worker_arguments(parser)
    options = parser.parse_args(argv)
    if "SLURM_PROCID" not in os.environ:
        parser.error("a worker starts this through srun. To run a task by hand, use `sis worker`.")
    worker = named_worker(options)
    hide_unassigned_gpus(worker)
    run_node(worker, rank=int(os.environ["SLURM_PROCID"]))
    return 0
