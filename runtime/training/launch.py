"""Starting the ranks of a distributed training with torchrun.

The nodes and the ranks find each other through files. torchrun's default, a TCP store, takes a port that others on
the node may want too, and lets anybody connect to it.
"""

import contextlib
import os
import shutil
import signal
import sys
import tempfile
from collections.abc import Iterator
from pathlib import Path

import psutil
import torch.distributed.run
from torch.distributed.elastic.multiprocessing.api import SignalException
from torch.distributed.elastic.multiprocessing.errors import ChildFailedError

from runtime.errors import MeropeError
from runtime.training.ranks import STORE_VARIABLE

LOOPBACK = "lo"
_INTERRUPTED = {os.EX_TEMPFAIL, -signal.SIGKILL, -signal.SIGTERM, -signal.SIGUSR1}


def launch_ranks(world_size: int, nodes: int, shared_folder: Path) -> int:
    """Run this command line once for each rank of this node, and return the exit status.

    A rank that is killed or stopped ends them all, with a status that says that the run can be resumed.
    """
    signal.signal(signal.SIGUSR1, _pass_on)
    with _meeting_place(nodes, shared_folder) as folder:
        os.environ.update({STORE_VARIABLE: str(folder / "ranks"), "TORCH_DISABLE_SHARE_RDZV_TCP_STORE": "1"})
        options = [
            f"--nnodes={nodes}",
            f"--nproc-per-node={world_size // nodes}",
            "--rdzv-backend=c10d",
            "--rdzv-conf=store_type=file",
            f"--rdzv-endpoint={folder / 'nodes'}",
        ]
        if nodes == 1:  # gloo would listen on the address of the host's name
            os.environ.setdefault("GLOO_SOCKET_IFNAME", LOOPBACK)
        else:  # torchrun ranks nodes by this name, and the first rank belongs where Slurm's first log is
            options.append(f"--local-addr=node-{int(os.environ['SLURM_PROCID']):06d}")
        try:
            torch.distributed.run.main([*options, "--module", "runtime", *sys.argv[1:]])
        except ChildFailedError as error:
            statuses = {failure.exitcode for failure in error.failures.values()}
            if not statuses <= _INTERRUPTED:
                return 1
            return 128 + signal.SIGKILL if -signal.SIGKILL in statuses else os.EX_TEMPFAIL
        except SignalException as error:  # torchrun has passed it on to the ranks
            return 128 + signal.SIGINT if error.sigval == signal.SIGINT else os.EX_TEMPFAIL
    return 0


def _pass_on(number: int, _: object) -> None:
    for rank in psutil.Process().children():
        with contextlib.suppress(psutil.NoSuchProcess):
            rank.send_signal(number)


@contextlib.contextmanager
def _meeting_place(nodes: int, shared_folder: Path) -> Iterator[Path]:
    """A folder that all nodes see, and that no earlier attempt has used."""
    if nodes == 1:
        with tempfile.TemporaryDirectory() as scratch:
            yield Path(scratch)
        return
    if "SLURM_STEP_ID" not in os.environ:
        raise MeropeError(f"This training spans {nodes} nodes. Start it with srun, or on one node with ++nodes 1.")
    attempt = "-".join(os.environ.get(f"SLURM_{name}", "0") for name in ("JOB_ID", "RESTART_COUNT", "STEP_ID"))
    folder = shared_folder / f".rendezvous-{attempt}"
    folder.mkdir(parents=True, exist_ok=True)
    for stale in set(shared_folder.glob(".rendezvous-*")) - {folder}:
        shutil.rmtree(stale, ignore_errors=True)
    yield folder  # left in place: another node may still be reading it
