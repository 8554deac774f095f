"""What every batch engine survives. Commands that misbehave are wrappers around the real ones."""

import json
import os
import signal
import time

import pytest

from tests.test_sisyphus.harness import TIMEOUT
from tests.test_sisyphus.schedulers import OnSlurm, OnSpool, use_gateway, wrap

#: In a wrapper of the submit command: submits once the test has created `arrive`.
ARRIVE_LATE = 'for _ in $(seq 6000); do [ -e arrive ] && break; sleep 0.05; done; real "$@" <<< "$script"'


@pytest.fixture(params=["slurm", "spool"])
def scheduler(request, setup):
    scheduler = OnSlurm(setup, request.getfixturevalue("slurm")) if request.param == "slurm" else OnSpool(setup)
    yield scheduler
    scheduler.close()


def count_queries(setup, scheduler):
    """Returns how often the manager has read the queue. That fails while there is a file `down`."""
    wrap(setup, scheduler.query, 'printf x >> queries; [ -e down ] && { echo "no server" >&2; exit 1; }; real "$@"')
    queries = setup.write("queries")
    return lambda: len(queries.read_text())


def wait_for_queries(manager, queries):
    """Until the manager has acted on the answer to a query that it began after this call."""
    before = queries()
    manager.wait_until(lambda: queries() >= before + 2)


@pytest.mark.parametrize("error", ["Socket timed out on send/recv operation", "one that nobody has seen before"])
def test_command_failing_after_it_has_submitted_causes_no_copy(setup, scheduler, error):
    wrap(setup, scheduler.submit, f'real "$@"; echo "{scheduler.submit}: error: {error}" >&2; exit 1')
    setup.config('target("a")')
    setup.run()
    assert scheduler.names() == ["toy.Step.a.run"]


@pytest.mark.parametrize("crash", [False, True], ids=["it times out", "the manager dies meanwhile"])
def test_submission_that_arrives_late_causes_no_copy(setup, scheduler, crash):
    scheduler.configure(timeout=TIMEOUT)
    ending = "kill -9 $PPID" if crash else 'echo "Socket timed out" >&2; exit 1'
    wrap(setup, scheduler.submit, f"script=$(cat); echo >> calls; ({ARRIVE_LATE}) >/dev/null 2>&1 & {ending}")
    queries = count_queries(setup, scheduler)
    setup.config('target("a")')
    if crash:
        setup.run(status=-signal.SIGKILL)
        os.utime(setup.job("a") / "engine/run.in_doubt", (0, 0))  # the file server's clock is behind
    manager = setup.start("manager", "-r")
    manager.wait_for("queue: toy/Step.a")
    wait_for_queries(manager, queries)
    setup.write("arrive")
    manager.finish()
    assert scheduler.names() == ["toy.Step.a.run"] and setup.read("calls") == "\n"


@pytest.mark.parametrize("crash", [False, True], ids=["it times out", "the manager dies meanwhile"])
def test_submission_that_was_lost_is_sent_again(setup, scheduler, crash):
    scheduler.configure(timeout=3)
    ending = "kill -9 $PPID" if crash else 'echo "Socket timed out" >&2'
    wrap(setup, scheduler.submit, f'once && {{ {ending}; exit 1; }}; real "$@"')
    setup.config('target("a")')
    if crash:
        setup.run(status=-signal.SIGKILL)
        os.utime(setup.job("a") / "engine/run.in_doubt", (0, time.time() + 86400))  # the file server's clock is ahead
    setup.run()
    assert setup.events() == ["start a", "end a"]


def test_failing_query_causes_no_copy_and_ctrl_c_names_the_job(setup, scheduler):
    scheduler.configure(held=True)
    queries = count_queries(setup, scheduler)
    setup.config('target("a")')
    first = setup.start("manager", "-r")
    (job_id,) = first.wait_until(scheduler.ids)
    setup.write("down")
    wait_for_queries(first, queries)
    first.process.send_signal(signal.SIGINT)
    assert f"`{scheduler.cancel} {job_id}`" in first.finish(130)

    second = setup.start("manager", "-r")
    second.wait_for("queue cannot be read")
    wait_for_queries(second, queries)
    os.remove(setup.path / "down")
    scheduler.release()
    assert second.finish().count("queue cannot be read") == 1
    assert scheduler.names() == ["toy.Step.a.run"]


def test_marker_and_output_that_show_up_late_are_waited_for(setup, scheduler):
    scheduler.configure(f"WAIT_PERIOD_JOB_FS_SYNC = {TIMEOUT}")
    queries = count_queries(setup, scheduler)
    setup.config('target("a", code="os._exit(0)")')
    manager = setup.start("manager", "-r")
    manager.wait_until(lambda: setup.events() and not setup.live_workers())
    wait_for_queries(manager, queries)
    manager.kill()
    manager = setup.start("manager", "-r")
    wait_for_queries(manager, queries)
    setup.write(setup.worker("a").file("finished"))
    manager.wait_for("finished: toy/Step.a")
    setup.write(setup.job("a") / "output/out.txt", "late")
    manager.finish()
    assert setup.read("output/a") == "late" and setup.events() == ["start a"]


def test_refusal_behind_a_talkative_gateway_is_stored_until_the_next_manager(setup, scheduler):
    use_gateway(setup)
    scheduler.configure(gateway="login")
    setup.config(f'target("a", args=[1, 2], rqmt={scheduler.impossible})')
    text = setup.run(status=1)
    assert scheduler.objection in text and "logged" not in text
    (job,) = json.loads(setup.sis("status", "--json"))["jobs"]
    assert job["state"] == "queue_error" and scheduler.objection in job["failure"]
    assert scheduler.objection in setup.sis("status")

    setup.config('target("a", args=[1, 2])')
    setup.run()
    assert len(setup.worker("a", 2).submissions()) == 1  # a refusal uses up no retry


def test_variables_and_worker_wrapper_reach_a_worker_behind_a_gateway(setup, scheduler):
    use_gateway(setup)
    wrapper = "worker_wrapper = lambda job, task_name, call: ['env', 'SIS_WRAPPED=1', *call]"
    scheduler.configure(wrapper, "DEFAULT_ENVIRONMENT_KEEP |= {'NCCL_DEBUG'}", gateway="login")
    setup.environment |= {"SIS_COLOUR": "dark 'red'", "NCCL_DEBUG": "$(a b)", "CUDA_VISIBLE_DEVICES": "7"}
    shown = "gs.WRAPPED, gs.COLOUR, os.environ['NCCL_DEBUG'], os.environ['CUDA_VISIBLE_DEVICES']"
    setup.config(f'target("a", code="note(({shown}))")')
    setup.run()
    assert repr((1, "dark 'red'", "$(a b)", "")) in setup.events()
    assert set(setup.read("ssh.calls").splitlines()) == {f"login {scheduler.query}", f"login {scheduler.submit}"}


def test_variables_behind_a_gateway_are_in_no_script_and_in_no_file_that_others_can_read(setup):
    scheduler = OnSpool(setup)
    use_gateway(setup)
    scheduler.configure("DEFAULT_ENVIRONMENT_KEEP |= {'HF_TOKEN'}", gateway="login")
    setup.environment["HF_TOKEN"] = token = os.urandom(8).hex()
    setup.config("""target("a", code="note(os.environ['HF_TOKEN'][::-1])")""")
    assert token not in setup.run() and token[::-1] in setup.events()
    holders = [file for file in setup.path.rglob("*") if file.is_file() and token.encode() in file.read_bytes()]
    assert [(file.parent.name, file.stat().st_mode & 0o777) for file in holders] == [("log", 0o600)]


def test_array_goes_in_as_room_appears_whenever_the_manager_dies(setup):
    scheduler = OnSpool(setup)
    scheduler.configure(held=True)
    setup.config('target("a", args=range(1, 9))')
    first = setup.start("manager", "-r")
    first.wait_for("takes no more for now")
    first.kill()
    assert scheduler.names() == [*3 * ["toy.Step.a.run"], "toy.Step.a.run+3"]
    scheduler.configure(timeout=3)
    second = setup.start("manager", "-r")
    second.wait_for("takes no more for now")
    scheduler.release()
    second.finish()
    assert sorted(event for event in setup.events() if "start" in event) == [f"start a {n}" for n in range(1, 9)]
    assert len(scheduler.names()) == 8
    assert all(os.path.isfile(setup.worker("a", number).engine_log()) for number in range(1, 9))
