"""Slurm's replies, in the words of its source, that the test cluster cannot be made to give."""

import random

import pytest

from sisyphus.engines import CommandFailed, NoAnswer, QueueFull
from sisyphus.engines.arrays import array_name, key_of_element, offset_of
from sisyphus.slurm.limits import Limits
from sisyphus.slurm.options import index_ranges
from sisyphus.slurm.replies import classified, queue_entries

REASONS = {
    "over_limit": [
        "QOSMaxGRESPerJob",
        "QOSMaxGRESPerNode",
        "AssocMaxGRESPerJob",
        "QOSMaxCpuPerJobLimit",
        "QOSMaxMemoryPerJob",
        "QOSMaxNodePerJobLimit",
        "AssocMaxMemPerNode",
        "QOSMaxBillingPerJob",
        "AssocMaxCpuMinutesPerJobLimit",
        "MaxMemPerLimit",
        "QOSMaxWallDurationPerJobLimit",
        "PartitionConfig",
        "PartitionNodeLimit",
        "PartitionTimeLimit",
    ],
    "blocked": [
        *[
            "QOSMinGRES",
            "QOSMinCpuNotSatisfied",
            "QOSMinMemory",
            "QOSNotAllowed",
            "AccountNotAllowed",
            "InvalidQOS",
            "BadConstraints",
            "JobHeldAdmin",
            "JobHoldMaxRequeue",
            "DependencyNeverSatisfied",
            "ReservationDeleted",
            "ReservationInvalid",
        ],
        "launch failed requeued held",
        "user env retrieval failed requeued held",
        "job requeued in held state",
        "Reservation night was deleted",
        "Job's QOS not permitted to use this partition (gpu allows high not normal)",
        "uid 7 not in group permitted to use this partition (gpu). groups allowed: speech",
    ],
    "noted": [
        *["JobHeldUser", "PartitionDown", "PartitionInactive", "AssocGrpBillingMinutes", "QOSGrpCPUMinutesLimit"],
        "ReqNodeNotAvail, Reserved for maintenance",
    ],
    "usual": [
        *[
            "None",
            "Priority",
            "Resources",
            "Dependency",
            "BeginTime",
            "Reservation",
            "JobArrayTaskLimit",
            "QOSMaxJobsPerUserLimit",
            "QOSMaxGRESPerUser",
            "AssocGrpGRES",
            "AssocGrpCPURunMinutesLimit",
            "AssocMaxJobsLimit",
            "InvalidAccount",
        ],
        "Nodes required for job are DOWN, DRAINED or reserved for jobs in higher priority partitions",
    ],
}
POLICY = (
    "sbatch: error: Batch job submission failed: "
    "Job violates accounting/QOS policy (job submit limit, user's size and/or time limits)"
)


def meaning(state, reason, partition="gpu", another_runs=True, enforced=False):
    lines = ["Welcome | to | the | cluster | of | the | lab", f"9_1|1|{state}|{reason}|{partition}|name|/a|b"]
    if another_runs:
        lines.append("3|N/A|RUNNING|None|gpu|other|/")
    entry = queue_entries("\n".join(lines), lambda: enforced)[-1]
    assert (entry.job_id, entry.name, entry.folder) == ("9_1", "name", "/a|b")
    return entry.state, entry.remark


@pytest.mark.parametrize("kind", REASONS)
def test_reasons_for_waiting(kind):
    for reason in REASONS[kind]:
        expected = {"noted": ("queued", reason), "usual": ("queued", "")}.get(kind, (kind, reason))
        assert meaning("PENDING", reason) == expected


def test_reasons_that_depend_on_more():
    assert meaning("PENDING", "InvalidAccount", enforced=True) == ("blocked", "InvalidAccount")
    assert meaning("PENDING", "PartitionTimeLimit", partition="brief,gpu") == ("queued", "PartitionTimeLimit")
    assert meaning("PENDING", "QOSMaxGRESPerUser", another_runs=False) == ("queued", "QOSMaxGRESPerUser")


def test_states():
    states = [
        "REQUEUE_HOLD",
        "SPECIAL_EXIT",
        "RESV_DEL_HOLD",
        "REQUEUED",
        "CONFIGURING",
        "COMPLETING",
        "SUSPENDED",
        "REVOKED",
    ]
    assert [meaning(state, "None")[0] for state in states] == [*3 * ["blocked"], "queued", *3 * ["running"], "ended"]


@pytest.mark.parametrize(
    ("reply", "kind"),
    [
        *[
            (f"sbatch: error: {limit}\n{POLICY}", QueueFull)
            for limit in [
                "QOSGrpSubmitJobsLimit",
                "AssocGrpSubmitJobsLimit",
                "QOSMaxSubmitJobPerUserLimit",
                "AssocMaxSubmitJobLimit",
                "MaxSubmitJobsPerAccount",
            ]
        ],
        (f"sbatch: error: QOSMinGRES\n{POLICY}", CommandFailed),
        (f"sbatch: error: Connection refused? Try again with an account. MaxSubmit is 9.\n{POLICY}", CommandFailed),
        ("sbatch: error: Batch job submission failed: MaxJobCount limit reached", QueueFull),
        ("sbatch: error: Batch job submission failed: Resource temporarily unavailable", QueueFull),
        ("sbatch: error: Batch job submission failed: Required partition not available (inactive or drain)", QueueFull),
        ("sbatch: error: Batch job submission failed: Slurm backup controller in standby mode", NoAnswer),
        ("sbatch: error: Batch job submission failed: Unable to contact slurm controller (connect failure)", NoAnswer),
        ("sbatch: error: Batch job submission failed: Zero Bytes were transmitted or received", NoAnswer),
        ("sbatch: error: Batch job submission failed: Requested node configuration is not available", CommandFailed),
        ("sbatch: unrecognized option '--connection-timeout'", CommandFailed),
    ],
)
def test_failures_of_sbatch(reply, kind):
    assert type(classified(CommandFailed(reply))) is kind


@pytest.mark.parametrize(
    ("config", "highest"),
    [
        ("", 1000),
        ("MaxArraySize            = 100001\nMaxJobCount             = 10000", 2500),
        ("MaxArraySize            = 1001\nSchedulerParameters     = bf_continue,max_array_tasks=50", 50),
    ],
)
def test_highest_index(config, highest):
    assert Limits(lambda command: config).max_array_index() == highest


def test_every_worker_is_found_again_whatever_the_limit():
    rng = random.Random(0)
    for _ in range(1000):
        number, limit = rng.randint(1, 5000), rng.choice([1, 2, 3, 1000])
        offset = offset_of(number, limit)
        assert 1 <= number - offset <= limit
        assert key_of_element(array_name("a.C++.run", offset), number - offset) == ("a.C++.run", number)
    assert index_ranges([1, 2, 3, 5, 7, 8]) == "1-3,5,7-8"
