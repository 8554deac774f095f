"""Starting the ranks of a distributed training with torchrun."""

import contextlib
import logging
import os
import signal
import sys
import time
from pathlib import Path

import psutil
import torch.distributed.run
from torch.distributed import DistNetworkError
from torch.distributed.elastic.multiprocessing.api import SignalException
from torch.distributed.elastic.multiprocessing.errors import ChildFailedError
from torch.distributed.elastic.rendezvous import RendezvousConnectionError

from runtime.training.ranks import SECONDS_FOR_LOST_RANK
from runtime.training.rendezvous import meeting_point

LOOPBACK = "lo"
#: NCCL's watchdog aborts a rank whose exchange hangs, as it does after a fault of the network or of another node.
_INTERRUPTED = {os.EX_TEMPFAIL, -signal.SIGKILL, -signal.SIGTERM, -signal.SIGUSR1, -signal.SIGABRT}

log = logging.getLogger(__name__)


def launch_ranks(world_size: int, nodes: int, shared_folder: Path) -> int:
    """Run this command line once for each rank of this node, and return the exit status.

    A rank that is killed, stopped or aborted ends them all, with a status that says that the run can be resumed.
    """
    signal.signal(signal.SIGUSR1, _pass_on)
    with meeting_point(nodes, shared_folder) as rendezvous_options:
        options = [f"--nnodes={nodes}", f"--nproc-per-node={world_size // nodes}", *rendezvous_options]
        if nodes == 1:  # gloo would listen on the address of the host's name
            os.environ.setdefault("GLOO_SOCKET_IFNAME", LOOPBACK)
        try:
            torch.distributed.run.main([*options, "--module", "runtime", *sys.argv[1:]])
        except ChildFailedError as error:
            statuses = {failure.exitcode for failure in error.failures.values()}
            if not statuses <= _INTERRUPTED:
                return 1
            return 128 + signal.SIGKILL if -signal.SIGKILL in statuses else os.EX_TEMPFAIL
        except SignalException as error:  # torchrun has passed it on to the ranks
            return 128 + signal.SIGINT if error.sigval == signal.SIGINT else os.EX_TEMPFAIL
        except (RendezvousConnectionError, DistNetworkError):
            log.warning("The first node has ended. The cause is in its own output.")
            time.sleep(SECONDS_FOR_LOST_RANK)
            return os.EX_TEMPFAIL
    return 0


def _pass_on(number: int, _: object) -> None:
    for rank in psutil.Process().children():
        with contextlib.suppress(psutil.NoSuchProcess):
            rank.send_signal(number)
