"""What a cluster allows. Each question is asked when first needed; one that gets no answer means no known limit."""

import contextlib
import math
import re
import time
from collections.abc import Callable, Sequence

from sisyphus.engines.gateway import CommandFailed
from sisyphus.errors import SisyphusError
from sisyphus.slurm.options import Placement

_LIFETIME = 600  # seconds for which an answer is kept: a manager may run for weeks
_DEFAULT_MAX_ARRAY_SIZE = 1001


class Limits:
    def __init__(self, run: Callable[[Sequence[str]], str]) -> None:
        self._run = run
        self._answers: dict[tuple[str, ...], tuple[float, str]] = {}

    def forget(self) -> None:
        self._answers.clear()

    def max_array_index(self) -> int:
        """0 or less if the cluster has no arrays. One array takes at most a quarter of the whole cluster's queue."""
        config = self._config()
        limits = [int(config.get("MaxArraySize", _DEFAULT_MAX_ARRAY_SIZE)) - 1]
        limits += map(int, re.findall(r"max_array_tasks=(\d+)", config.get("SchedulerParameters", ""), re.IGNORECASE))
        if "MaxJobCount" in config:
            limits.append(max(1, int(config["MaxJobCount"]) // 4))
        return min(limits)

    def accounts_are_enforced(self) -> bool:
        return self._config().get("AccountingStorageEnforce", "none") != "none"

    def seconds_until_scheduled(self) -> float:
        """A submission brings on a pass of the scheduler within seconds, unless the site defers that for a minute."""
        return 130 if "defer" in self._config().get("SchedulerParameters", "") else 15

    def partitions(self, resource: str = "") -> list[str] | None:
        """Those with a generic `resource`, such as "gpu", or else all. None if Slurm does not answer."""
        kinds = self._table("sinfo", "--all", "--noheader", "--format=%P|%G", columns=2)
        names = {name.rstrip("*") for name, offered in kinds if not resource or re.search(rf"\b{resource}\b", offered)}
        return sorted(names) if kinds else None

    def ceilings(self, placement: Placement) -> dict[str, float]:
        """Hours, and GiB on a node, in the most generous of the job's partitions."""
        hours, memory = [], []
        for marked, limit, mb in self._table("sinfo", "--all", "--exact", "--noheader", "--format=%P|%l|%m", columns=3):
            name = marked.rstrip("*")
            if mb.isdecimal() and (name in placement.partitions if placement.partitions else "*" in marked):
                hours.append(min(_hours(limit), self._max_wall(name, placement)))
                memory.append(int(mb) / 1024)
        return {"time": max(hours), "mem": max(memory)} if hours else {}

    def _max_wall(self, partition: str, placement: Placement) -> float:
        """As in acct_policy.c, the first that has a limit decides: the partition's QOS, the job's, the association."""
        if "limits" not in self._config().get("AccountingStorageEnforce", ""):
            return math.inf
        default_qos, association_wall = self._association(partition, placement.account)
        table = self._table("sacctmgr", "-nP", "show", "qos", "format=Name,MaxWall,Flags", columns=3)
        walls, flags = {row[0]: row[1] for row in table}, {row[0]: row[2] for row in table}
        of_partition = re.search(r"\bQoS=(\S+)", self._ask("scontrol", "--oneliner", "show", "partition", partition))
        of_job = placement.qos or default_qos
        order = [of_partition[1] if of_partition else "", of_job]
        if "OverPartQOS" in flags.get(of_job, ""):
            order.reverse()
        return _hours(next(filter(None, map(walls.get, order)), association_wall))

    def _association(self, partition: str, account: str) -> tuple[str, str]:
        """Its default QOS and its time limit."""
        user = self._ask("id", "-un").strip().rpartition("\n")[2]
        fields = "format=Cluster,Account,DefaultAccount,Partition,DefaultQOS,QOS,MaxWall"
        found = {}
        for row in self._table("sacctmgr", "-nP", "show", "user", user, "withassoc", fields, columns=7):
            cluster, its_account, default_account, its_partition, default_qos, allowed, wall = row
            if cluster == self._config().get("ClusterName") and its_account == (account or default_account):
                found[its_partition] = default_qos or ("normal" if "," in allowed else allowed), wall
        return found.get(partition) or found.get("", ("", ""))

    def _config(self) -> dict[str, str]:
        return dict(re.findall(r"^(\w+) *= (\S+)", self._ask("scontrol", "show", "config"), re.MULTILINE))

    def _table(self, *command: str, columns: int) -> list[list[str]]:
        return [row for line in self._ask(*command).splitlines() if len(row := line.split("|")) == columns]

    def _ask(self, *command: str) -> str:
        asked_at, answer = self._answers.get(command, (-math.inf, ""))
        if time.monotonic() - asked_at > _LIFETIME:
            with contextlib.suppress(CommandFailed, SisyphusError):  # some sites do not install sacctmgr
                answer = self._run(command)
            self._answers[command] = time.monotonic(), answer
        return answer


def _hours(limit: str) -> float:
    """From Slurm's [[D-]H:]M:S. Anything else, such as "infinite", is no limit."""
    if ":" not in limit:
        return math.inf
    days, _, clock = limit.rpartition("-")
    seconds = sum(int(part) * 60**place for place, part in enumerate(reversed(clock.split(":"))))
    return 24 * int(days or 0) + seconds / 3600
