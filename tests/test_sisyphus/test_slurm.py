"""The Slurm engine on a real cluster. Commands that misbehave are wrappers around the real ones."""

import functools
import os

import pytest

from tests.test_sisyphus.harness import Setup
from tests.test_sisyphus.schedulers import slurm_jobs, use_slurm, wrap

CHECKPOINTING_CHILD = """
import os, pathlib, signal, sys, time
signal.signal(signal.SIGUSR1, lambda *_: sys.exit(75))
pathlib.Path(f"ready{os.environ.get('SLURM_PROCID', 0)}").touch()
for _ in range(6000):  # a signal just before one long sleep would be handled only after it
    time.sleep(0.05)
"""


@pytest.fixture
def setup(setup, slurm):
    use_slurm(setup, slurm)
    yield setup
    slurm.run("scancel", "--me")


def test_arrays_gpus_partitions_and_mini_tasks(setup, slurm):
    wrap(setup, "sbatch", 'echo "$@" >> sbatch.calls; real "$@"')
    setup.config("""
        array = Step("array", args=[1, 2, 3], rqmt={"partition": "brief", "time": "0:02:00", "cpu": 2})
        show = "note(os.environ['CUDA_VISIBLE_DEVICES'])"
        gpu = Step("gpu", code=show, rqmt={"gpu": 2, "sbatch_args": "--comment=hi"})
        target("last", [array.out, gpu.out], mini_task=True)
    """)
    setup.run()
    assert setup.read("output/last") == "arraygpulast"
    assert "0,1" in setup.events()
    assert sorted(slurm_jobs(slurm, setup, "%j %P %C %l %m %k")) == [
        *3 * ["toy.Step.array.run brief 2 2:00 300M (null)"],
        "toy.Step.gpu.run main 1 30:00 300M hi",
    ]
    assert len(setup.read("sbatch.calls").splitlines()) == 2


def test_requests_that_slurm_refuses_or_would_never_run_are_explained(setup):
    setup.config("""
        target("typo", rqmt={"partition": "nowhere"})
        target("long", rqmt={"partition": "brief", "time": 5})
        target("gpus", rqmt={"gpu": 3})
        target("fine")
    """)
    text = setup.run(status=1)
    assert "Invalid partition name" in text and "`gpu_partition`, are: brief, main." in text
    assert "The partitions are: brief, main." in text
    assert "PartitionTimeLimit" in text and "`scancel " in text
    assert setup.events() == ["start fine", "end fine"]


def test_unusual_wait_is_remarked_on(setup, slurm):
    setup.config('target("a", rqmt={"sbatch_args": "--hold"})')
    manager = setup.start("manager", "-r")
    manager.wait_for("is held up. Slurm says: JobHeldUser")
    assert "JobHeldUser" in setup.sis("status")
    slurm.run("scontrol", "release", *slurm_jobs(slurm, setup, "%i"))
    manager.finish()


def test_partition_that_is_down_is_waited_for(setup, slurm, request):
    bring_up = functools.partial(slurm.run, "scontrol", "update", "PartitionName=brief", "State=UP")
    request.addfinalizer(bring_up)
    slurm.run("scontrol", "update", "PartitionName=brief", "State=DOWN")
    setup.config('target("a", rqmt={"partition": "brief", "time": "0:02:00"})')
    manager = setup.start("manager", "-r")
    manager.wait_for("Slurm says: PartitionDown")
    bring_up()
    manager.finish()


def test_warning_before_the_time_limit_lets_a_task_checkpoint_and_go_on(setup, slurm):
    wrap(setup, "sbatch", 'echo "$@" >> sbatch.calls; real "$@"')
    setup.write("child.py", CHECKPOINTING_CHILD)
    code = "first_time() and self.sh(f'{sys.executable} \"{gs.BASE_DIR}/child.py\" | cat')"
    setup.config(f'target("a", code={code!r}, resume="run", rqmt={{"time": "0:01:30", "partition": "brief"}})')
    manager = setup.start("manager", "-r")
    manager.wait_until((setup.job("a") / "work/ready0").exists)
    assert "--signal=B:USR1@40 " in setup.read("sbatch.calls")
    slurm.run("scancel", "--batch", "--signal=USR1", *slurm_jobs(slurm, setup, "%i"))  # Slurm's timer takes a minute
    manager.finish()
    assert setup.events() == ["start a", "start a", "end a"]
    minutes = [round(60 * entry["time"], 1) for entry in setup.worker("a").submissions()]
    assert minutes == [1.5, 1.5]


def test_kill_for_memory_brings_more_memory_or_is_named(setup):
    code = "if first_time(): ballast = b'x' * 500_000_000; until('never')"
    setup.config(f"""
        target("a", code={code!r}, resume="run", rqmt={{"mem": 0.4}})
        target("once", code={code!r}, rqmt={{"mem": 0.4}})
    """)
    text = setup.run(status=1)
    assert "memory limit" in text.partition("The engine says:")[2] and setup.read("output/a") == "a"
    assert [entry["mem"] for entry in setup.worker("a").submissions()] == [0.4, 0.8]


def test_two_setups_with_equal_ids_keep_apart(setup, slurm, tmp_path):
    other = Setup(tmp_path / "other")
    use_slurm(other, slurm)
    for folder in (setup, other):
        folder.config("""target("a", code="until('go')")""")
    manager = setup.start("manager", "-r")
    setup.wait_for_event("start a")
    other.write("go")
    other.run()
    setup.write("go")
    manager.finish()
    assert setup.events() == other.events() == ["start a", "end a"]


def multi_node(setup, code, **options):
    code = f"rank = int(os.environ['SLURM_PROCID'])\n{code}"
    setup.config(f'target("a", code={code!r}, rqmt={{"multi_node_slots": 2}}, **{options!r})')


def test_multi_node_task_finishes_only_when_all_nodes_have(setup):
    names = "SLURMD_NODENAME", "SLURM_NNODES", "SISYPHUS_MAIN_NODE"
    multi_node(setup, f"note((rank, *map(os.getenv, {names}))); rank and until('go')")
    manager = setup.start("manager", "-r")
    setup.wait_for_event("end a")
    setup.wait_for_event(repr((1, "n2", "2", os.uname().nodename)))
    assert not setup.worker("a").has("finished")
    setup.write("go")
    manager.finish()
    assert setup.events().count("end a") == 2


def test_failure_on_one_node_ends_the_others_and_is_shown(setup):
    multi_node(setup, "assert rank == 0, 'broken on the second node'\nuntil('never')")
    assert "broken on the second node" in setup.run(status=1)


def test_warning_reaches_every_node(setup, slurm):
    multi_node(setup, f"first_time(str(rank)) and python({CHECKPOINTING_CHILD!r})", resume="run")
    manager = setup.start("manager", "-r")
    manager.wait_until(lambda: len(list(setup.job("a").glob("work/ready*"))) == 2)
    slurm.run("scancel", "--batch", "--signal=USR1", *slurm_jobs(slurm, setup, "%i"))
    manager.finish()
    assert sorted(setup.events()) == 2 * ["end a"] + 4 * ["start a"]
