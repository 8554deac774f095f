"""Tasks that run on several Slurm nodes at once.

The worker on the first node keeps the lock and the markers. Through `srun` it starts one `sis node` on every node,
its own included, and each of those calls the task's method. They talk over srun's standard streams, which unlike
files have no delay: a line from the worker announces the time limit, and a line from a node gives its outcome.
"""

import contextlib
import os
import shlex
import socket
import subprocess
import sys
import threading
from typing import Any

from sisyphus.files import tail
from sisyphus.machine import host_name
from sisyphus.store.workdir import WorkerId
from sisyphus.worker import attempt, processes
from sisyphus.worker.attempt import Outcome

#: Seconds that the other nodes get to stop by themselves, or to save a checkpoint, after one has not finished.
_PATIENCE = {Outcome.PAUSED: 120, Outcome.FAILED: 2, Outcome.KILLED: 2}
_REPORT = "sisyphus-outcome"


class NodeGroup:
    """The worker's side."""

    def __init__(self, worker: WorkerId, node_command: str) -> None:
        self._worker = worker
        self._count = int(os.environ["SLURM_NTASKS"])
        self._command = shlex.split(node_command)
        self._srun: Any = None

    def run(self, variables: dict[str, str]) -> Outcome:
        """FINISHED only if every node has finished; otherwise what the first node to stop has met with."""
        meeting_point = {"SISYPHUS_MAIN_NODE": host_name(), "SISYPHUS_MAIN_PORT": str(_free_port())}
        cpus = os.environ.get("SLURM_CPUS_PER_TASK", "1")
        self._srun = subprocess.Popen(
            ["srun", "--kill-on-bad-exit=1", "--export=ALL", f"--cpus-per-task={cpus}", *self._command],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            env=os.environ | meeting_point | variables,
            text=True,
            errors="replace",
        )
        outcomes = self._read_outcomes()
        self._srun.wait()
        for rank, outcome in outcomes.items():
            if outcome is not Outcome.FINISHED:
                if rank:  # the first node writes into this very log
                    print(f"End of the log of node {rank}:\n{tail(_node_log(self._worker, rank), 30)}", flush=True)
                return outcome
        return Outcome.FINISHED if len(outcomes) == self._count else Outcome.LOST

    def pass_on_warning(self) -> None:
        if self._srun:
            with contextlib.suppress(OSError):
                os.write(self._srun.stdin.fileno(), b"\n")

    def _read_outcomes(self) -> dict[int, Outcome]:
        """By rank, in the order of arrival."""
        outcomes: dict[int, Outcome] = {}
        for line in self._srun.stdout:
            words = line.split()
            if words[:1] != [_REPORT]:
                print(line, end="")
                continue
            outcome = Outcome[words[2]]
            if outcome in _PATIENCE and set(outcomes.values()) <= {Outcome.FINISHED}:
                timer = threading.Timer(_PATIENCE[outcome], self._srun.terminate)
                timer.daemon = True
                timer.start()
            outcomes[int(words[1])] = outcome
        return outcomes


def run_node(worker: WorkerId, rank: int) -> None:
    """A node's side: call the task's method, and report the outcome to the worker."""
    variables = {name: value for name, value in os.environ.items() if name.startswith(("SLURM", "SISYPHUS_"))}
    warnings, reports = os.dup(sys.stdin.fileno()), os.dup(sys.stdout.fileno())
    threading.Thread(target=_relay_warnings, args=(warnings,), daemon=True).start()
    attempt.close_input()
    attempt.redirect_output(_node_log(worker, rank))
    try:
        outcome = attempt.run_task(attempt.load_task(worker), worker, variables)
    except Exception as error:
        outcome = attempt.report_failure(error)
    os.write(reports, f"{_REPORT} {rank} {outcome.name}\n".encode())


def _relay_warnings(descriptor: int) -> None:
    while os.read(descriptor, 64):
        processes.pass_on_warning()


def _node_log(worker: WorkerId, rank: int) -> str:
    return worker.file("log") + (f".node{rank}" if rank else "")


def _free_port() -> int:
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        return probe.getsockname()[1]
