"""Crashes, kills and damage, with real processes. Nothing may be lost, and nothing may run twice."""

import collections
import contextlib
import os
import random
import signal
import subprocess
import time

import psutil
import pytest

from tests.test_sisyphus.harness import TWO_SLOTS, is_alive

GATED = """target("a", code="until('go')")"""


def test_second_manager_is_told_who_holds_the_lock(setup):
    setup.config(GATED)
    first = setup.start("manager", "-r")
    setup.wait_for_event("start a")
    assert f"process {first.process.pid} on {os.uname().nodename}" in setup.run(status=1)


def test_new_manager_adopts_the_workers_of_a_killed_one_and_counts_their_slots(setup):
    setup.config("""
        for name in "ab":
            target(name, code="until('go')", rqmt={"cpu": 2})
    """)
    first = setup.start("manager", "-r")
    setup.wait_for_event("start a")
    first.kill()
    second = setup.start("manager", "-r")
    second.wait_for("queue: toy/Step.b")
    setup.write("go")
    second.finish()
    assert setup.events() == ["start a", "end a", "start b", "end b"]


def test_ctrl_c_says_what_keeps_running(setup):
    setup.config(GATED)
    manager = setup.start("manager", "-r")
    setup.wait_for_event("start a")
    manager.process.send_signal(signal.SIGINT)
    assert f"toy/Step.a: stop it with `kill {setup.worker_pid('a')}`" in manager.finish(130)
    setup.write("go")
    setup.wait_for_event("end a")


def test_killed_launcher_loses_no_worker(setup):
    setup.config("""target("b", [Step("a", code="until('go')").out])""")
    manager = setup.start("manager", "-r")
    setup.wait_for_event("start a")
    psutil.Process(setup.worker_pid("a")).parent().kill()
    setup.write("go")
    manager.finish()
    assert setup.events() == ["start a", "end a", "start b", "end b"]


SPAWN_CHILDREN = """
import multiprocessing, psutil
if first_time():
    children = [
        subprocess.Popen(["sleep", "200"], start_new_session=True, cwd="/"),
        subprocess.Popen(["sleep", "200"], env={}),
        multiprocessing.get_context("fork").Process(target=time.sleep, args=(200,)),
    ]
    children[-1].start()
    while not psutil.Process(children[0].pid).environ():  # which is empty until the program has been loaded
        time.sleep(0.01)
    Path("pids").write_text(" ".join(str(child.pid) for child in children))
    note("spawned")
    until("never")
pids = set(map(int, Path("pids").read_text().split()))
assert all(process.info["status"] == "zombie" for process in psutil.process_iter(["status"]) if process.pid in pids)
"""


@pytest.mark.parametrize("with_manager", [False, True])
def test_killed_workers_children_are_gone_before_it_resumes(setup, with_manager):
    setup.config(f'target("a", code={SPAWN_CHILDREN!r}, resume="run")')
    manager = setup.start("manager", "-r")
    setup.wait_for_event("spawned")
    if with_manager:
        manager.kill()
    os.kill(setup.worker_pid("a"), signal.SIGKILL)
    (setup.start("manager", "-r") if with_manager else manager).finish()
    assert setup.events() == ["start a", "spawned", "start a", "end a"]


@pytest.mark.parametrize("number", [signal.SIGKILL, signal.SIGTERM])
def test_interrupted_task_that_cannot_resume_waits_for_the_user(setup, number):
    setup.config(f'target("a", code={SPAWN_CHILDREN!r})')
    manager = setup.start("manager", "-r")
    setup.wait_for_event("spawned")
    os.kill(setup.worker_pid("a"), number)
    assert "sis manager -r -cio" in manager.finish(1)
    assert not any(is_alive(int(pid)) for pid in setup.read(setup.job("a") / "work/pids").split())
    setup.config('target("a")')
    setup.run("-cio")
    assert setup.events() == ["start a", "spawned", "start a", "end a"]


def test_interruptions_escalate_and_end_unless_there_is_progress(setup):
    setup.config("""
        killed = "first_time() and python('import os; os.kill(os.getpid(), 9)')"
        target("killed", code=killed, resume="run", rqmt={"mem": 0.5})
        target("stuck", code="self.sh('exit 75')", resume="run")
        steps = "done = (self.completed_fraction() or 0) + 1 / 8; Path('progress').write_text(str(done)); "
        target("progressing", code=steps + "done < 1 and self.sh('exit 75')", resume="run")
    """)
    assert "retry_error: toy/Step.stuck" in setup.run(status=1)
    assert [entry["mem"] for entry in setup.worker("killed").submissions()] == [0.5, 1]
    counts = collections.Counter(setup.events())
    assert (counts["start stuck"], counts["start progressing"], counts["end progressing"]) == (4, 8, 1)


def test_failure_is_shown_although_a_thread_keeps_its_worker_alive(setup):
    code = "import threading; threading.Thread(target=until, args=['go']).start(); 1 / 0"
    setup.config(f'target("a", code={code!r})')
    assert "ZeroDivisionError" in setup.run(status=1) and not setup.live_workers()
    setup.write("go")


def test_worker_that_never_starts_becomes_an_error(setup):
    setup.settings(TWO_SLOTS, "worker_wrapper = lambda job, task_name, call: ['no-such-container', *call]")
    setup.config('target("a")')
    text = setup.run(status=1)
    assert "no-such-container" in text and "never started" in text


def test_output_that_was_never_written_is_blamed_on_its_job(setup):
    setup.config("""
        lazy = Step("lazy", code="sys.exit(0)")
        target("reader", [lazy.out])
        tk.register_output("length", lazy.out_length)
    """)
    text = setup.run(status=1)
    assert "toy/Step.lazy has finished, but its output work/toy/Step.lazy/output/out.txt is missing" in text
    assert "toy/Step.reader needs it" in text and "the target length needs it" in text
    assert setup.events() == ["start lazy"]


def test_deleted_outputs_are_reported_and_repaired(setup):
    setup.config('target("c", [Step("b", [Step("a").out]).out])')
    setup.run()
    for name in "bc":
        os.remove(setup.job(name) / "output/out.txt")
    text = setup.run(status=1)
    assert "`sis manager -r --repair config.py`" in text and "All done" not in text
    setup.run("--repair")
    assert setup.read("output/c") == "abc"
    assert setup.events()[6:] == ["start b", "end b", "start c", "end c"]


def test_changed_input_is_reported_and_repaired_or_accepted(setup):
    setup.config('target("b", [Step("a", [tk.Path("data.txt")]).out]); target("other")')
    setup.write("data.txt", "1")
    setup.run()
    setup.write("data.txt", "1")  # only touched
    setup.run()
    setup.write("data.txt", "2")
    text = setup.run(status=1)
    assert "data.txt has changed since toy/Step.a read it" in text and "All done" not in text
    setup.run("--repair")
    assert setup.read("output/b") == "2ab"
    setup.write("data.txt", "3")
    setup.run("--accept_inputs")
    assert setup.read("output/b") == "2ab"
    assert setup.events().count("start other") == 1


@pytest.mark.parametrize(("watches", "content", "status"), [(True, "1", 0), (True, "2", 1), (False, "2", 0)])
def test_another_file_in_place_of_an_input(setup, watches, content, status):
    config = f'Step.watch_replaced_inputs = {watches}; target("a", [tk.Path("NAME")])'
    setup.write("old.txt", "1")
    setup.config(config.replace("NAME", "old.txt"))
    setup.run()
    setup.write("new.txt", content)
    setup.config(config.replace("NAME", "new.txt"))
    assert ("new.txt has changed" in setup.run(status=status)) == bool(status)


def test_an_input_that_was_corrected_for_a_retry_is_no_changed_input(setup):
    setup.config("""target("a", [tk.Path("data.txt")], code="int(Path(self.inputs[0]).read_text())")""")
    setup.write("data.txt", "one")
    setup.run(status=1)
    setup.write("data.txt", "1")
    assert "All done" in setup.run("--retry")


def test_repair_waits_for_a_job_that_reads_another_output(setup):
    setup.config("""a = target("a"); target("reader", [a.out_length], code="until('go')")""")
    manager = setup.start("manager", "-r")
    setup.wait_for_event("start reader")
    manager.kill()
    os.remove(setup.job("a") / "output/out.txt")
    assert "toy/Step.reader is queued or running and reads from" in setup.run("--repair", status=1)
    assert (setup.job("a") / "output/length").exists()


def test_repair_comes_before_an_async_config_reads_a_result(setup):
    setup.config("""
        async def py():
            length = await tk.async_run(Step("a", [tk.Path("data.txt")]).out_length)
            target(f"after{length.get()}")
    """)
    setup.write("data.txt", "1")
    setup.run()
    setup.write("data.txt", "22")
    setup.run("--repair")
    assert setup.events()[4:] == ["start a", "end a", "start after3", "end after3"]


def test_moved_setup_heals_its_links_and_goes_on(setup):
    setup.config("""
        a = Step("a").add_alias("a")
        target("b", [a.out])
        target("c", [a.out], code="Path(gs.BASE_DIR, 'fix').read_text()")
    """)
    setup.run(status=1)
    setup.path = setup.path.rename(setup.path.with_name("elsewhere"))
    setup.write("fix")
    setup.run("--retry")
    links = [path for path in setup.path.rglob("*") if path.is_symlink()]
    assert len(links) == 5 and all(link.exists() for link in links)
    assert setup.read("output/c") == "ac"


def test_chain_10000_deep(setup):
    setup.config("""
        step = Step("0")
        for number in range(1, 10_000):
            step = Step(str(number), [step.out], code="1 / 0" if number == 2 else "")
        tk.register_output("last", step.out)
    """)
    assert "1 error, 2 finished, 9997 waiting" in setup.run(status=1)


@contextlib.contextmanager
def small_disk(folder):
    """Yields a command that resizes it."""
    folder.mkdir()
    if subprocess.run(["mount", "-t", "tmpfs", "-o", "size=256k", "none", folder], capture_output=True).returncode:
        pytest.skip("needs the right to mount a small file system")
    try:
        yield ["mount", "-o", "remount,size=8m", folder]
    finally:
        subprocess.run(["umount", "--lazy", folder], check=True)


def test_full_disk_is_named_and_loses_nothing(setup):
    setup.config("""
        a = Step("a")
        target("b", [a.out], code="Path('ballast').write_bytes(bytes(1_000_000))")
    """)
    with small_disk(setup.path / "work") as enlarge:
        assert "disk is full" in setup.run(status=1)
        assert "disk is full" in setup.run("--retry", status=1)
        subprocess.run(enlarge, check=True)
        setup.run("--retry")
        assert setup.read("output/b") == "ab"
    assert setup.events().count("start a") == 1


ALONE = """
import fcntl
guard = open("guard", "w")
try:
    fcntl.flock(guard, fcntl.LOCK_EX | fcntl.LOCK_NB)
except OSError:
    note("two at once")
if os.path.exists("../finished.run.1"):
    note("after its end")
time.sleep(0.05)
"""


@pytest.mark.parametrize("seed", range(2))
def test_each_job_completes_exactly_once_under_random_kills(setup, seed):
    """A job starts again only if its own worker was killed before it could leave its marker."""
    chance = random.Random(seed)
    inputs = [chance.sample(range(number), min(number, chance.randrange(3))) for number in range(30)]
    setup.settings("engine = lambda: LocalEngine(cpus=4)", "MAX_SUBMIT_RETRIES = 1000")
    setup.config(f"""
        steps = []
        for number, inputs in enumerate({inputs}):
            steps.append(target(str(number), [steps[i].out for i in inputs], {ALONE!r}, resume="run"))
        target("gated", code="until('go')", resume="run")  # so that there is always a worker and a manager to kill
    """)
    manager = setup.start("manager", "-r")
    killed = collections.Counter()
    for victim in chance.sample(6 * ["manager", "worker"], 12):
        seen = len(setup.events())
        manager.wait_until(lambda seen=seen: len(setup.events()) > seen or len(list(setup.path.glob("output/*"))) == 30)
        time.sleep(chance.uniform(0, 0.08))
        if victim == "manager":
            manager.kill()
            manager = setup.start("manager", "-r")
        else:
            workers = manager.wait_until(setup.live_workers)
            name = chance.choice(sorted(workers.keys() - {"Step.gated"} or workers))
            with contextlib.suppress(ProcessLookupError):
                os.kill(workers[name], signal.SIGKILL)
            killed[name.removeprefix("Step.")] += 1
    setup.write("go")
    manager.finish()

    counts = collections.Counter(setup.events())
    assert not counts["two at once"] and not counts["after its end"]
    texts = []
    for number, needed in enumerate(inputs):
        texts.append("".join(texts[i] for i in needed) + str(number))
        assert setup.read(f"output/{number}") == texts[-1]
        assert 1 <= counts[f"end {number}"] <= counts[f"start {number}"] <= 1 + killed[str(number)]


def test_flags_reach_the_jobs_that_callbacks_add(setup):
    setup.config("""
        def callback(_):
            note("called")
            target("late", [tk.Path("data.txt")], code="Path(gs.BASE_DIR, 'fix').read_text()")
        tk.register_callback(callback, Step("a").out)
    """)
    setup.write("data.txt", "1")
    setup.run(status=1)
    setup.write("fix")
    setup.run("--retry")
    setup.write("data.txt", "22")
    setup.run("--repair")
    assert setup.read("output/late") == "22late" and setup.events().count("called") == 3


def test_job_that_ended_without_a_manager_is_marked_finished_despite_flags(setup):
    setup.config('target("a")')
    setup.run()
    os.remove(setup.job("a") / "finished")
    setup.run("--retry")
    assert (setup.job("a") / "finished").exists() and setup.events() == ["start a", "end a"]


def test_repair_leaves_no_outdated_result_in_another_config(setup):
    for name in ("one", "two"):
        setup.write(f"config/{name}.py", f"from toy import *\ntarget({name!r}, [Step('a', [tk.Path('data.txt')]).out])")
    setup.write("data.txt", "1")
    setup.run("config/one.py", "config/two.py")
    setup.write("data.txt", "22")
    setup.run("--repair", "config/one.py")
    setup.run("config/two.py")
    assert (setup.read("output/one"), setup.read("output/two")) == ("22aone", "22atwo")


def test_retries_end_whatever_the_requirements_and_the_progress_hold(setup):
    setup.config("""
        rqmt = {"time": float("inf"), "sbatch_args": ["--prolog", Path("/prolog")]}
        code = "Path('progress').write_text('nan'); Path(gs.BASE_DIR, 'events').read_text().count('start') < 9"
        target("stuck", code=code + " and self.sh('exit 75')", resume="run", rqmt=rqmt)
    """)
    assert "retry_error" in setup.run(status=1) and setup.events() == ["start stuck"] * 4
