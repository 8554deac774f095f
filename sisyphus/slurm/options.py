"""From requirements to sbatch's options."""

import argparse
import enum
import itertools
import math
import os
import shlex
from collections.abc import Iterable, Sequence
from typing import NamedTuple

from sisyphus.engines.rqmt import Rqmt


class MemoryAllocationType(enum.Enum):
    """Whether the requirement `mem` is for a whole node, or for each core."""

    PER_NODE = "per_node"
    PER_CPU = "per_cpu"


class Placement(NamedTuple):
    """What decides a job's limits. Empty stands for the cluster's or the user's default."""

    partitions: list[str]
    account: str
    qos: str


def amounts(rqmt: Rqmt, memory: MemoryAllocationType | None) -> list[str]:
    cpus, nodes = max(1, math.ceil(rqmt["cpu"])), node_count(rqmt)
    options = [f"--time={minutes(rqmt)}", f"--nodes={nodes}", f"--ntasks={nodes}", f"--cpus-per-task={cpus}"]
    if memory:
        option = "--mem" if memory is MemoryAllocationType.PER_NODE else "--mem-per-cpu"
        options.append(f"{option}={max(1, math.ceil(1024 * rqmt['mem']))}M")
    if gpus := math.ceil(rqmt.get("gpu") or 0):
        options.append(f"--gres=gpu:{rqmt['gpu_type']}:{gpus}" if rqmt.get("gpu_type") else f"--gres=gpu:{gpus}")
    return options


def placement(options: list[str]) -> Placement:
    parser = argparse.ArgumentParser(add_help=False, allow_abbrev=False)
    for short, name in (("-p", "partition"), ("-A", "account"), ("-q", "qos")):
        parser.add_argument(short, f"--{name}", nargs="?", const="", default=os.getenv(f"SBATCH_{name.upper()}", ""))
    found = parser.parse_known_args(options)[0]
    return Placement(list(filter(None, found.partition.split(","))), found.account, found.qos)


def index_ranges(indices: Iterable[int]) -> str:
    """Ascending indices in Slurm's notation, such as 1-3,7."""
    runs = ([index for _, index in run] for _, run in itertools.groupby(enumerate(indices), lambda at: at[1] - at[0]))
    return ",".join(f"{run[0]}-{run[-1]}" if len(run) > 1 else str(run[0]) for run in runs)


def node_count(rqmt: Rqmt) -> int:
    return int(rqmt.get("multi_node_slots") or 1)


def minutes(rqmt: Rqmt) -> int:
    return max(1, math.ceil(round(60 * rqmt["time"], 6)))  # 0 would mean no limit


def words(arguments: str | Sequence[str]) -> list[str]:
    return shlex.split(arguments) if isinstance(arguments, str) else [str(word) for word in arguments]
