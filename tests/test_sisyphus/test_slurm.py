"""The Slurm engine on a real cluster. Commands that misbehave are wrappers around the real ones."""

import os
import shutil
import signal

import pytest

from tests.slurm_cluster import running_cluster
from tests.test_sisyphus.harness import TIMEOUT, Setup, wait_until

#: In a wrapper of sbatch: submits once the test has created `arrive`.
ARRIVE_LATE = 'for _ in $(seq 6000); do [ -e arrive ] && break; sleep 0.05; done; real "$@" <<< "$script"'
SMALL = {"mem": "300M", "time": 0.5}
CHECKPOINTING_CHILD = """
import os, pathlib, signal, sys, time
signal.signal(signal.SIGUSR1, lambda *_: sys.exit(75))
pathlib.Path(f"ready{os.environ.get('SLURM_PROCID', 0)}").touch()
for _ in range(6000):  # a signal just before one long sleep would be handled only after it
    time.sleep(0.05)
"""


def use_slurm(setup, cluster, *settings, **arguments):
    setup.environment |= cluster.environment
    setup.settings(f"SLURM = { ({'default_rqmt': SMALL} | arguments)!r}", *settings)


@pytest.fixture
def setup(setup, slurm):
    use_slurm(setup, slurm)
    yield setup
    slurm.run("scancel", "--me")


def wrap(setup, command, script):
    """Put a shell script in front of a command. In it, `real` is the command and `once` succeeds the first time."""
    helpers = f'real() {{ {shutil.which(command)} "$@"; }}\nonce() {{ mkdir {command}.once 2>/dev/null; }}'
    setup.write(f"bin/{command}", f"#!/bin/bash\n{helpers}\n{script}\n").chmod(0o755)
    setup.environment["PATH"] = f"{setup.path / 'bin'}:{os.environ['PATH']}"


def count_queries(setup):
    """Returns how often `squeue` has been called. It fails while there is a file `down`."""
    wrap(
        setup, "squeue", 'printf x >> queries; [ -e down ] && { echo "slurm_load_jobs error" >&2; exit 1; }; real "$@"'
    )
    queries = setup.write("queries")
    return lambda: len(queries.read_text())


def wait_for_queries(manager, queries):
    """Until the manager has acted on the answer to a query that it began after this call."""
    before = queries()
    manager.wait_until(lambda: queries() >= before + 2)


def slurm_jobs(cluster, setup, fields="%j"):
    """All that this setup has submitted, oldest first."""
    lines = cluster.run("squeue", "-h", "-r", "-t", "all", "-S", "i", "-o", f"%Z|{fields}").splitlines()
    return [line.partition("|")[2] for line in lines if line.startswith(f"{setup.path}|")]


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


def test_gateway_and_worker_wrapper(setup, slurm):
    wrap(
        setup,
        "ssh",
        'echo "$3 ${4%% *}" >> ssh.calls; cd /; exec env -i PATH="$PATH" SLURM_CONF="$SLURM_CONF" sh -c "$4"',
    )
    wrapper = "worker_wrapper = lambda job, task_name, call: ['env', 'SIS_WRAPPED=1', *call]"
    use_slurm(setup, slurm, wrapper, gateway="login")
    setup.environment["SIS_COLOUR"] = "dark 'red'"
    setup.config('target("a", code="note((gs.WRAPPED, gs.COLOUR))")')
    setup.run()
    assert "(1, \"dark 'red'\")" in setup.events()
    assert set(setup.read("ssh.calls").splitlines()) == {"login squeue", "login sbatch"}


def test_requests_that_slurm_refuses_or_would_never_run_are_explained(setup):
    setup.config("""
        target("typo", rqmt={"partition": "nowhere"})
        target("long", rqmt={"partition": "brief", "time": 5})
        target("fine")
    """)
    text = setup.run(status=1)
    assert "Invalid partition name" in text
    assert "PartitionTimeLimit" in text and "`scancel " in text
    assert setup.events() == ["start fine", "end fine"]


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


def test_more_time_after_a_time_out_that_only_accounting_remembers(setup):
    with running_cluster(accounting=True) as cluster:
        use_slurm(setup, cluster)
        setup.config("""target("a", code="first_time() and until('never')", resume="run")""")
        manager = setup.start("manager", "-r")
        setup.wait_for_event("start a")
        manager.kill()
        (job_id,) = slurm_jobs(cluster, setup, "%A")
        # Slurm refuses a time that has passed by the time that it is asked.
        wait_until(lambda: cluster.succeeds("scontrol", "update", f"jobid={job_id}", "EndTime=now+1"))
        wait_until(lambda: "TIMEOUT" in cluster.run("sacct", "-X", "-j", job_id) and not cluster.run("squeue", "-h"))
        os.remove(setup.worker("a").engine_log())
        wrap(setup, "squeue", 'real "$@" | sed /TIMEOUT/d')
        setup.run()
    assert [entry["time"] for entry in setup.worker("a").submissions()] == [0.5, 1]


@pytest.mark.parametrize("error", ["Socket timed out on send/recv operation", "one that nobody has seen before"])
def test_sbatch_failing_after_it_has_submitted_causes_no_copy(setup, slurm, error):
    wrap(setup, "sbatch", f'real "$@"; echo "sbatch: error: {error}" >&2; exit 1')
    setup.config('target("a")')
    setup.run()
    assert slurm_jobs(slurm, setup) == ["toy.Step.a.run"]


@pytest.mark.parametrize("crash", [False, True], ids=["sbatch times out", "the manager dies during sbatch"])
def test_submission_that_arrives_late_causes_no_copy(setup, slurm, crash):
    use_slurm(setup, slurm, timeout=TIMEOUT)
    ending = "kill -9 $PPID" if crash else 'echo "Socket timed out" >&2; exit 1'
    wrap(setup, "sbatch", f"script=$(cat); echo >> sbatch.calls; ({ARRIVE_LATE}) >/dev/null 2>&1 & {ending}")
    queries = count_queries(setup)
    setup.config('target("a")')
    if crash:
        setup.run(status=-signal.SIGKILL)
    manager = setup.start("manager", "-r")
    manager.wait_for("queue: toy/Step.a")
    wait_for_queries(manager, queries)
    setup.write("arrive")
    manager.finish()
    assert slurm_jobs(slurm, setup) == ["toy.Step.a.run"] and setup.read("sbatch.calls") == "\n"


def test_submission_that_was_lost_is_sent_again(setup, slurm):
    use_slurm(setup, slurm, timeout=3)
    wrap(setup, "sbatch", 'once && { echo "Unable to contact slurm controller" >&2; exit 1; }; real "$@"')
    setup.config('target("a")')
    setup.run()
    assert setup.events() == ["start a", "end a"]


def test_failing_squeue_causes_no_copy_and_ctrl_c_names_the_job(setup, slurm):
    queries = count_queries(setup)
    setup.config('target("a", rqmt={"sbatch_args": "--hold"})')
    first = setup.start("manager", "-r")
    (job_id,) = first.wait_until(lambda: slurm_jobs(slurm, setup, "%i"))
    setup.write("down")
    wait_for_queries(first, queries)
    first.process.send_signal(signal.SIGINT)
    assert f"`scancel {job_id}`" in first.finish(130)

    second = setup.start("manager", "-r")
    second.wait_for("queue cannot be read")
    wait_for_queries(second, queries)
    os.remove(setup.path / "down")
    slurm.run("scontrol", "release", job_id)
    assert second.finish().count("queue cannot be read") == 1
    assert slurm_jobs(slurm, setup) == ["toy.Step.a.run"]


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


def test_marker_and_output_that_show_up_late_are_waited_for(setup, slurm):
    use_slurm(setup, slurm, f"WAIT_PERIOD_JOB_FS_SYNC = {TIMEOUT}")
    queries = count_queries(setup)
    setup.config('target("a", code="os._exit(0)")')
    manager = setup.start("manager", "-r")
    manager.wait_until(lambda: slurm_jobs(slurm, setup, "%T") == ["COMPLETED"])
    manager.kill()
    manager = setup.start("manager", "-r")
    wait_for_queries(manager, queries)
    setup.write(setup.worker("a").file("finished"))
    manager.wait_for("finished: toy/Step.a")
    setup.write(setup.job("a") / "output/out.txt", "late")
    manager.finish()
    assert setup.read("output/a") == "late" and setup.events() == ["start a"]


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
