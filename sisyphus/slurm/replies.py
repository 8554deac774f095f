"""What the replies of squeue and sbatch mean. Their words are those of Slurm's job_state_reason.c and slurm_errno.c."""

import re
from collections.abc import Callable
from typing import NamedTuple

from sisyphus.engines.gateway import CommandFailed, NoAnswer, QueueFull
from sisyphus.engines.queue import EntryState, QueueEntry

SQUEUE_FORMAT = "%i|%K|%T|%r|%P|%j|%Z"

_ENDED = {
    "BOOT_FAIL",
    "CANCELLED",
    "COMPLETED",
    "DEADLINE",
    "FAILED",
    "NODE_FAIL",
    "OUT_OF_MEMORY",
    "PREEMPTED",
    "REVOKED",
    "TIMEOUT",
}
_HELD = {"REQUEUE_HOLD", "RESV_DEL_HOLD", "SPECIAL_EXIT"}
_WAITING = {"EXPEDITING", "PENDING", "REQUEUED", "REQUEUE_FED"}
_FROZEN = {"STOPPED", "SUSPENDED"}

# Why a job is pending

#: The job asks for more than any one job may have.
_OVER_LIMIT = re.compile(r"(QOS|Assoc)Max\w+Per(Job|Node)|Partition(TimeLimit|NodeLimit|Config)|MaxMemPerLimit")
#: It does not suit its partition, account or QOS.
_UNSUITED = re.compile(r"QOSMin|(QOS|Account)NotAllowed|BadConstraints|InvalidQOS|.*not.(in.group.)?permitted")
_HALTED = re.compile(
    r"JobHeldAdmin|JobHoldMaxRequeue|DependencyNeverSatisfied|Reservation(Deleted|Invalid)"
    r"|.*requeued.(held|in.held|in.special)|Reservation.*(was.deleted|is.invalid)"
)
#: These may pass by themselves, but seldom soon: the owner's own hold, maintenance, a budget that is used up.
_NOTABLE = re.compile(
    r"JobHeldUser|Partition(Down|Inactive)|ReqNodeNotAvail|QOSUsageThreshold"
    r"|(QOS|Assoc)Grp(Wall|\w+(?<!Run)Minutes)"
)
#: On all of a user's jobs together. With none of them running, this one alone is too much.
_SHARED_LIMIT = re.compile(r"QOSMax\w+PerUser|(QOS|Assoc)Grp|Max\w+PerAccount")

# Why sbatch has failed

_FULL = re.compile(
    r"(Max|Grp)Submit|MaxJobCount|job queue full|temporarily (unavailable|disabled|unable)|Rate limit exceeded"
    r"|Requested nodes are busy|Required ports are in use|Required partition not available|presently disabled"
)
_UNREACHABLE = re.compile(
    r"Unable to contact slurm|(Socket|Connection) timed out|Connection (refused|reset|rejected|forced)|Zero Bytes"
    r"|Communication \w+ failure|Message \w+ failure|Unexpected (message|missing socket)|Transport endpoint"
    r"|in standby mode|Protocol authentication error|I/O error writing script|Unable to establish control",
    re.IGNORECASE,
)


class _Row(NamedTuple):
    job_id: str  # such as 123_4
    element: str  # N/A for a job that is no array
    state: str
    reason: str
    partitions: str
    name: str
    folder: str


def queue_entries(output: str, accounts_are_enforced: Callable[[], bool]) -> list[QueueEntry]:
    """From squeue's lines in SQUEUE_FORMAT, oldest first."""
    fields = (line.split("|", len(_Row._fields) - 1) for line in output.splitlines())
    rows = [_Row(*row) for row in fields if len(row) == len(_Row._fields) and re.fullmatch(r"\d+(_\d+)?", row[0])]
    rows.sort(key=lambda row: int(row.job_id.partition("_")[0]))
    any_runs = any(row.state not in _ENDED | _HELD | _WAITING for row in rows)
    entries = []
    for row in rows:
        state, remark = _meaning(row, any_runs, accounts_are_enforced)
        index = int(row.element) if row.element.isdecimal() else 1
        entries.append(QueueEntry(row.job_id, row.name, index, state, remark, row.folder))
    return entries


def _meaning(row: _Row, any_runs: bool, accounts_are_enforced: Callable[[], bool]) -> tuple[EntryState, str]:
    if row.state in _ENDED:
        return "ended", row.state
    if row.state in _HELD:
        return "blocked", row.state
    if row.state not in _WAITING:
        return "running", row.state if row.state in _FROZEN else ""
    # Without accounting, Slurm 23.11 says InvalidAccount of every job until backfill starts it.
    if _HALTED.match(row.reason) or (row.reason == "InvalidAccount" and accounts_are_enforced()):
        return "blocked", row.reason
    over_limit = _OVER_LIMIT.match(row.reason)
    if over_limit or _UNSUITED.match(row.reason):
        if "," in row.partitions:  # the reason is that of one partition, and another may take the job
            return "queued", row.reason
        return "over_limit" if over_limit else "blocked", row.reason
    is_notable = _NOTABLE.match(row.reason) or (_SHARED_LIMIT.match(row.reason) and not any_runs)
    return "queued", row.reason if is_notable else ""


def submitted_id(output: str) -> str:
    """From `sbatch --parsable`, amid whatever a login shell or a site's wrapper prints."""
    ids = [word for line in output.splitlines() if (word := line.partition(";")[0].strip()).isdecimal()]
    if not ids:
        raise CommandFailed(f"sbatch gave no job id, but said: {output.strip()}")
    return ids[-1]


def classified(failure: CommandFailed) -> CommandFailed:
    """A failure of sbatch as what it is. Only Slurm's verdict counts, not a site's advice around it."""
    if isinstance(failure, NoAnswer):
        return failure
    lines = str(failure).splitlines()
    signed = [line for line in lines if line.startswith("sbatch:")] or lines
    verdict = ([line for line in signed if "submission failed:" in line] or signed)[-1]
    limits = [line for line in signed if re.fullmatch(r"sbatch: error: \w+", line)]  # such as QOSGrpSubmitJobsLimit
    if _UNREACHABLE.search(verdict):
        return NoAnswer(str(failure))
    return QueueFull(str(failure)) if any(map(_FULL.search, [verdict, *limits])) else failure
