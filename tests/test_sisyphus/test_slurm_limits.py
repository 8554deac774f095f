"""The Slurm engine on real clusters that set limits, as sites do."""

import functools
import os

import pytest

from sisyphus.slurm import SlurmEngine
from tests.slurm_cluster import running_cluster
from tests.test_sisyphus.harness import Setup, wait_until
from tests.test_sisyphus.schedulers import slurm_jobs, use_slurm, wrap

SITE = "AccountingStorageEnforce=limits\nMaxArraySize=4\nPartitionName=day Nodes=n1,n2 State=UP\n"
QOS = {
    "day": "MaxWall=24:00:00",
    "two_days": "MaxWall=48:00:00",
    "over": "MaxWall=30:00:00 Flags=OverPartQOS",
    "strict": "MaxTRESPerJob=mem=500M Flags=DenyOnLimit",
    "few": "GrpSubmitJobs=2",
    "wide": "MinTRESPerJob=cpu=2",
}
#: The first five attempts pause for their time limit, as if they had used 47.95 hours.
PAUSING = """
attempt = len(list(Path().glob("attempt*")))
Path(f"attempt{{attempt}}").touch()
if attempt < 5:
    if (progress := {progress}) is not None:
        Path("progress").write_text(str(progress))
    handler = signal.getsignal(signal.SIGUSR1)
    handler.__self__.usage._start -= 47.95 * 3600
    os.kill(os.getpid(), signal.SIGUSR1)
    sys.exit(75)
"""
#: The first attempt dies at the end of its time.
TIMING_OUT = """
if first_time():
    signal.getsignal(signal.SIGUSR1).__self__.usage._start -= {hours} * 3600
    os.kill(os.getpid(), signal.SIGTERM)
    until("never")
"""


@pytest.fixture(scope="module")
def site():
    with running_cluster(accounting=True, settings=SITE) as cluster:
        for name, limits in QOS.items():
            cluster.run("sacctmgr", "-i", "add", "qos", name, *limits.split())
        cluster.run("sacctmgr", "-i", "modify", "user", "root", "set", f"QOS+={','.join(QOS)}", "MaxWall=72:00:00")
        wait_until(lambda: cluster.succeeds("scontrol", "update", "PartitionName=day", "QOS=day"))
        wait_until(lambda: "MaxWallPJ=4320" in cluster.run("scontrol", "show", "assoc_mgr"))
        yield cluster


@pytest.fixture
def setup(setup, site):
    use_slurm(setup, site)
    yield setup
    if job_ids := set(slurm_jobs(site, setup, "%F")):
        site.run("scancel", "--quiet", *job_ids)


@pytest.fixture(scope="module", autouse=True)
def overdue(site, tmp_path_factory):
    """A setup whose job is past its time limit. Slurm takes up to 30 s to notice, during which other tests run."""
    setup = Setup(tmp_path_factory.mktemp("overdue") / "my 100% setup")
    use_slurm(setup, site)
    setup.config("""target("a", code="first_time() and until('never')", resume="run")""")
    try:
        manager = setup.start("manager", "-r")
        setup.wait_for_event("start a")
        manager.kill()
        (job_id,) = slurm_jobs(site, setup, "%A")
        # Slurm refuses a time that has passed by the time that it is asked.
        wait_until(lambda: site.succeeds("scontrol", "update", f"jobid={job_id}", "EndTime=now+1"))
        yield setup, job_id
    finally:
        setup.stop()


def hours(setup, name="a"):
    return [entry["time"] for entry in setup.worker(name).submissions()]


@pytest.mark.parametrize(
    ("arguments", "most"),
    [("", 72), ("-q two_days", 48), ("--qos=two_days -p day", 24), ("--qos over -p day", 30), ("-p brief,day", 24)],
)
def test_time_ceiling_is_what_slurm_enforces(site, monkeypatch, arguments, most):
    monkeypatch.setenv("SLURM_CONF", site.environment["SLURM_CONF"])
    engine = SlurmEngine(sbatch_args=arguments)
    assert engine.ceilings(engine.default_rqmt)["time"] == most
    submit = functools.partial(site.run, "sbatch", "--parsable", "-o/dev/null", "--wrap=true", *arguments.split())
    within, beyond = (submit(f"--time={60 * most + more}").strip() for more in (0, 1))
    wait_until(lambda: site.run("squeue", "-ht", "all", "-j", within, "-o%T") == "COMPLETED\n")
    wait_until(lambda: "Limit" in site.run("squeue", "-hj", beyond, "-o%r"))
    site.run("scancel", beyond)


def test_task_that_pauses_in_time_goes_on_with_the_same_request(setup):
    measured, unmeasured, stuck = (PAUSING.format(progress=text) for text in ("(attempt + 1) / 10", "None", "0"))
    setup.config(f"""
        target("a", code={measured!r}, resume="run", rqmt={{"time": 48}})
        target("unmeasured", code={unmeasured!r}, resume="run", rqmt={{"time": 48, "sbatch_args": "-q two_days"}})
        target("stuck", code={stuck!r}, resume="run", rqmt={{"time": 48}})
    """)
    assert "retry_error: toy/Step.stuck" in setup.run(status=1)
    assert hours(setup) == hours(setup, "unmeasured") == 6 * [48]
    assert {round(entry["mem"], 2) for entry in setup.worker("a").submissions()} == {0.29}
    assert hours(setup, "stuck") == [48, 72, 72, 72]


def test_raised_amounts_stay_within_limits_that_are_known_and_fall_back_from_others(setup):
    capped, strict = {"time": 30, "mem": 1, "sbatch_args": "-q two_days"}, {"mem": 0.4, "sbatch_args": "-q strict"}
    setup.config(f"""
        target("a", code={TIMING_OUT.format(hours=30)!r}, resume="run", rqmt={capped})
        target("refused", code="first_time() and sys.exit(137)", resume="run", rqmt={strict})
    """)
    assert "goes back to mem=0.4 GiB" in setup.run()
    assert hours(setup) == [30, 48]
    assert [entry["mem"] for entry in setup.worker("refused").submissions()] == [0.4, 0.4]

    wrap(setup, "sacctmgr", "echo 'Access denied' >&2; exit 1")
    rqmt = {"time": 48, "mem": 1, "sbatch_args": "-q two_days"}
    setup.config(f'target("b", code={TIMING_OUT.format(hours=48)!r}, resume="run", rqmt={rqmt})')
    assert "goes back to time=48 hours" in setup.run()
    assert hours(setup, "b") == [48, 48]


def test_job_that_needs_a_person_says_so_and_a_lowered_time_replaces_it(setup, site):
    setup.config("""
        target("a", rqmt={"time": 100})
        target("small", args=[1, 2, 3], rqmt={"sbatch_args": "-q wide"})
    """)
    text = setup.run(status=1)
    assert "AssocMaxWallDurationPerJobLimit" in text and "QOSMinCpuNotSatisfied" in text
    site.run(*text.partition("QOSMinCpu")[2].split("`")[1].replace("'", "").split())  # the scancel that it shows
    setup.config('target("a", rqmt={"time": 10}); target("small", args=[1, 2, 3])')
    setup.run()
    assert hours(setup) == [10]


def test_array_is_split_to_the_highest_index_and_the_number_that_may_be_queued(setup, site):
    setup.config('target("a", args=range(1, 8), rqmt={"sbatch_args": "-q few"})')
    assert "QOSGrpSubmitJobsLimit" in setup.run()
    assert sorted(event for event in setup.events() if "start" in event) == [f"start a {n}" for n in range(1, 8)]
    assert (
        slurm_jobs(site, setup, "%j %K")
        == [f"toy.Step.a.run{offset} {index}" for offset in ("", "+3", "+6") for index in (1, 2, 3)][:7]
    )
    assert all(len(setup.worker("a", n).submissions()) == 1 for n in range(1, 8))
    assert all(os.path.isfile(setup.worker("a", n).engine_log()) for n in range(1, 8))


def test_more_time_after_a_time_out_that_only_accounting_remembers(overdue, site):
    setup, job_id = overdue
    wait_until(lambda: "TIMEOUT" in site.run("sacct", "-X", "-j", job_id) and not site.run("squeue", "-h"))
    os.remove(setup.worker("a").engine_log())
    wrap(setup, "squeue", 'real "$@" | sed /TIMEOUT/d')
    setup.run()
    assert hours(setup) == [0.5, 1]


def test_cluster_without_arrays(setup):
    with running_cluster(settings="MaxArraySize=0\n") as cluster:
        use_slurm(setup, cluster)
        setup.config('target("b", [target("a").out], args=[1, 2], rqmt={"multi_node_slots": 2})')
        setup.run()
        assert slurm_jobs(cluster, setup) == ["toy.Step.a.run", "toy.Step.b.run", "toy.Step.b.run+1"]
    assert sorted(setup.events())[-4:] == 2 * ["start b 1"] + 2 * ["start b 2"]
