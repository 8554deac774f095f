"""`sis manager` on the local engine, when nothing goes wrong but the jobs themselves."""

import ast
import contextlib
import gzip
import os
import pty
import re
import subprocess
import tarfile

import pytest

from tests.test_sisyphus.harness import SIS, TWO_SLOTS


def test_runs_what_targets_need_once_and_links_it(setup):
    setup.config("""
        first = Step("first").add_alias("steps/first")
        Step("unneeded")
        for gs.ALIAS_AND_OUTPUT_SUBDIR in ("x", "y"):
            last = Step("last", [first.out]).add_alias("last")
        gs.ALIAS_AND_OUTPUT_SUBDIR = ""
        tk.register_output("result", last.out)
    """)
    assert "All done" in setup.run()
    assert "All done" in setup.run()
    assert setup.events() == ["start first", "end first", "start last", "end last"]
    assert setup.read("output/x/result") == setup.read("output/y/result") == "firstlast"
    assert os.readlink(setup.path / "alias/steps/first") == str(setup.job("first"))
    assert os.readlink(setup.path / "alias/y/last") == str(setup.job("last"))
    assert len(setup.read("log/finished.log").splitlines()) == 2

    job = setup.job("last")
    assert os.readlink(job / "input/toy_Step.first") == str(setup.job("first"))
    assert {"finished", "finished.run.1", "log.run.1", "job.save", "work", "engine"} <= set(os.listdir(job))
    assert [line.partition(":")[0] for line in setup.read(job / "info").splitlines()] == [
        "INPUT",
        *4 * ["PARAMETER"],
        "ALIAS",
    ]
    indices, details = ast.literal_eval(setup.read(job / "submit_log.run"))
    assert (indices, details["engine_name"], details["mem"]) == ([1], "local", 1.0)
    assert ast.literal_eval(setup.read(job / "usage.run.1"))["max"]["rss"] > 0


def test_without_r_it_asks(setup):
    setup.config('target("a")')
    assert "runnable: toy/Step.a" in setup.sis("manager", answers="n\n")
    assert "-r" in setup.sis("manager", status=1)
    assert "hold: toy/Step.a" in setup.sis("manager", "-r", "-i", answers="n\n")
    assert setup.events() == []
    setup.sis("m", answers="y\n")
    assert setup.events() == ["start a", "end a"]


def test_failure_shows_its_log_spares_other_work_and_can_be_retried_or_cleared(setup):
    setup.settings(TWO_SLOTS, "on_job_failure = lambda job: print('hook for', job.name)")
    setup.config("""
        bad = Step("bad", code="print('last words'); first_time(); Path(gs.BASE_DIR, 'fix').read_text()")
        target("behind", [bad.out])
        target("good")
    """)
    text = setup.run(status=1)
    assert "last words" in text and "FileNotFoundError" in text and "hook for bad" in text and "All done" not in text
    assert sorted(setup.events()) == ["end good", "start bad", "start good"]
    assert "last words" in setup.run(status=1)
    assert setup.events().count("start bad") == 1

    setup.run("-co", status=1)
    assert setup.job("bad.cleared.0001").joinpath("work/attempted").exists()
    setup.write("fix")
    setup.run("--retry")
    assert setup.events().count("start bad") == 3
    assert setup.job("bad").joinpath("log.run.1.error.01").exists()


def test_arrays_tries_and_task_order(setup):
    setup.write(
        "config.py",
        """
        from toy import *
        class Staged(Step):
            def tasks(self):
                yield Task("prepare")
                yield Task("run", args=[(1, "a"), 2, 3, 4, 5], parallel=2, tries=3)
            def prepare(self):
                note("prepare")
        tk.register_output("a", Staged("a", code="assert args != (4,) or not first_time()").out)
        target("hopeless", code="1 / 0", tries=3)
        """,
    )
    setup.run(status=1)
    events = [event for event in setup.events() if "hopeless" not in event]
    assert events[0] == "prepare"
    assert sorted(e for e in events if e.startswith("end")) == ["end a 1 a", "end a 2", "end a 3", "end a 4", "end a 5"]
    assert {path.name for path in setup.path.glob("work/config/*/log.run.*")} == {
        "log.run.1",
        "log.run.2",
        "log.run.2.error.01",
    }
    assert setup.events().count("start hopeless") == 3


def test_slots_are_respected_and_oversized_requests_are_clamped(setup):
    setup.settings('engine = lambda: LocalEngine(cpus=4, mem=10, available_gpus="5,7")')
    setup.config("""
        code = "note(f'gpus {self.name} ' + os.environ['CUDA_VISIBLE_DEVICES']); time.sleep(0.1)"
        for kind, rqmt in {"cpu": {"cpu": 3}, "mem": {"mem": "6G"}, "gpu": {"gpu": 2}, "huge": {"cpu": 99}}.items():
            for number in range(2):
                target(f"{kind}{number}", code=code, rqmt=rqmt)
    """)
    assert "asks for cpu=99" in setup.run()
    for kind in ("cpu", "mem", "gpu", "huge"):
        assert [e.split()[0] for e in setup.events() if f" {kind}" in e] == 2 * ["start", "gpus", "end"]
    assert {"gpus gpu0 5,7", "gpus gpu1 5,7", "gpus cpu0 "} <= set(setup.events())


def test_each_task_has_its_own_process_environment_and_current_code(setup):
    setup.environment |= {"PRIVATE": "secret", "HOME": "/somewhere"}
    setup.write("recipe/edited.py", "VERSION = 'old'")
    setup.config("""
        import edited
        show = "import edited; note((edited.VERSION, *map(os.getenv, ['PRIVATE', 'LEAK', 'OWN', 'OMP_NUM_THREADS'])))"
        edit = "; os.environ['LEAK'] = '1'; Path(edited.__file__).write_text('VERSION = 2')"
        first = Step("first", code=show + edit)
        first.set_env("OWN", "$HOME")
        target("second", [first.out], code=show).set_env("OWN", "$HOME/x", verbatim=False)
    """)
    setup.run()
    assert setup.events()[1::3] == ["('old', None, None, '$HOME', '1')", "(2, None, None, '/somewhere/x', '1')"]


UNTIDY = """
import atexit, gzip, threading
sys.kept = open("plain", "w"), gzip.open("packed", "wt")
for file in sys.kept:
    file.write("written out")
atexit.register(lambda: note(f"handler sees the marker: {os.path.exists('../finished.run.1')}"))
threading.Thread(target=lambda: threading.main_thread().join() or note("thread")).start()
"""


@pytest.mark.parametrize("wrapper", ["call", "['env', *call]"], ids=["forked", "started anew"])
def test_marker_comes_after_the_threads_handlers_and_open_files_of_a_task(setup, wrapper):
    die_after_marker = """
        import sisyphus.worker.lifecycle
        touch = sisyphus.worker.lifecycle.touch
        sisyphus.worker.lifecycle.touch = lambda path: touch(path) or (path.endswith("finished.run.1") and os._exit(0))
    """
    setup.settings(TWO_SLOTS, f"worker_wrapper = lambda job, task_name, call: {wrapper}", die_after_marker)
    setup.config(f'target("a", code={UNTIDY!r})')
    setup.run()
    assert setup.events() == ["start a", "end a", "thread", "handler sees the marker: False"]
    assert setup.read(setup.job("a") / "work/plain") == "written out"
    assert gzip.decompress((setup.job("a") / "work/packed").read_bytes()) == b"written out"


def test_update_callbacks_async_configs_and_reports_extend_the_graph(setup):
    setup.config("""
        import asyncio

        class Growing(Step):
            def update(self):
                if len(self.inputs) < 3:
                    self.inputs.append(self.add_input(Step(f"-{len(self.inputs)}", self.inputs[-1:]).out))

        def callback(length):
            target(f"called{length.get()}").add_alias("called")
            Step("abc").add_alias("known")

        async def branch(name):
            step = Step(name)
            await tk.async_run(step.out_length)
            return step.out_length.get()

        async def py():
            tk.register_callback(callback, Step("abc").out_length)
            tk.register_output("grown", Growing("grown", [Step("seed").out]).out)
            tk.register_report("report", {"n": Step("report").out_length + 1}, template="n is {n}")
            lengths = await asyncio.gather(branch("x"), branch("yy"))
            target(f"after{sum(lengths)}")
    """)
    setup.run()
    assert setup.read("output/grown") == "seed" + "seed-1" + "seed-1-2" + "grown"
    assert setup.read("output/report") == "n is 7"
    assert setup.read("output/after3") == "after3"
    assert setup.read("alias/called/output/out.txt") == "called3"
    assert setup.read("alias/known/output/out.txt") == "abc"
    events = setup.events()
    setup.run()
    assert setup.events() == events


def test_outputs_can_be_released_before_their_job_ends(setup):
    setup.config("""
        class Early(Step):
            def path_available(self, path):
                return os.path.exists(path)
        early = Early("early", code="Path('x').write_text('draft'); os.rename('x', self.out); until('output/reader')")
        target("reader", [early.out])
    """)
    setup.run()
    assert setup.read("output/reader") == "draftreader"
    assert setup.events()[-1] == "end early"


def test_hold_and_missing_inputs_keep_jobs_from_starting(setup):
    setup.config('target("held").hold(); target("by_file"); target("hungry", [tk.Path("data.txt")])')
    hold = setup.write(setup.job("by_file") / "hold")
    text = setup.run(status=1)
    assert f"input_missing: {setup.path}/data.txt" in text and "2 hold" in text
    assert setup.events() == []
    hold.unlink()
    setup.write("data.txt", "data ")
    setup.run()
    assert setup.read("output/hungry") == "data hungry"
    assert sorted(os.listdir(setup.path / "output")) == ["by_file", "hungry"]


def test_finished_jobs_are_packed_up_by_default(setup):
    setup.write("settings.py", "on_job_finished = lambda job: print('hook for', job.name)")
    setup.config('target("a", code="first_time()")')
    assert "hook for a" in setup.run()
    assert sorted(os.listdir(setup.job("a"))) == ["finished.tar.gz", "info", "input", "output", "sources.json"]
    with tarfile.open(setup.job("a") / "finished.tar.gz") as archive:
        assert {"log.run.1", "job.save", "finished"} <= set(archive.getnames())
    setup.run()
    assert setup.events() == ["start a", "end a"]


def test_code_that_fails_in_the_manager_stops_only_its_own_job_or_target(setup):
    setup.config("""
        class NoMethod(Step):
            def tasks(self):
                yield Task("typo")
        tk.register_output("a", NoMethod("a").out)
        target("unpicklable").function = lambda: 0
        target("units", rqmt={"mem": "plenty"})
        tk.register_callback(lambda path: 1 / 0, Step("fine").out)
    """)
    text = setup.run(status=1)
    for cause in ("no method of that name", "cannot be saved", "mem='plenty'", "ZeroDivisionError"):
        assert cause in text
    assert setup.events() == ["start fine", "end fine"]
    text = setup.sis("status")
    assert "3 error" in text and "runnable" not in text and "cannot be saved" in text and "mem='plenty'" in text


def test_worker_can_be_run_by_hand(setup):
    setup.config("""target("a", code="print('spoken'); Path(gs.BASE_DIR, 'fix').read_text()")""")
    setup.run(status=1)
    assert "It has run (1 to 1)" in setup.sis("worker", "work/toy/Step.a", "typo", status=1)
    setup.write("fix")
    assert "spoken" in setup.sis("worker", "work/toy/Step.a", "run")
    assert "has finished" in setup.sis("worker", "work/toy/Step.a", "run", "1", status=1)
    setup.run()
    assert setup.events() == ["start a", "start a", "end a"]


REPORTS_PROGRESS = (
    "Path('progress').write_text('0.25'); print('12:00:00 epoch 3', 300 * 'x', 'ETA 9', flush=True); until('go')"
)


def test_terminal_gets_a_live_table(setup):
    setup.config("""target("a", code=CODE).add_alias("[bold]name")""".replace("CODE", repr(REPORTS_PROGRESS)))
    controller, terminal = pty.openpty()
    environment = setup.environment | {"TERM": "xterm", "COLUMNS": "100"}
    with subprocess.Popen([*SIS, "m", "-r"], cwd=setup.path, env=environment, stdout=terminal, stderr=terminal) as sis:
        os.close(terminal)
        screen = b""
        while b"25% | epoch 3" not in screen:
            screen += os.read(controller, 4096)
        setup.write("go")
        with contextlib.suppress(OSError):  # the end of a terminal's text; unread, it would block the manager
            while os.read(controller, 4096):
                pass
    os.close(controller)
    assert sis.returncode == 0
    assert b"progress" in screen and b"[bold]name  run" in screen and b"ETA 9" in screen


def test_a_pipe_gets_the_last_line_of_a_long_job(setup):
    setup.settings(TWO_SLOTS, "from sisyphus.manager import display; display._SHORTEST_PAUSE = 0")
    setup.config(f"target('a', code={REPORTS_PROGRESS!r})")
    manager = setup.start("manager", "-r")
    manager.wait_for("ETA 9")
    setup.write("go")
    assert re.search(r"progress: \S+, task run, 0:\d\d:\d\d, 25% \| epoch 3 x+\.\.\.x+ ETA 9\n", manager.finish())


def test_work_folder_of_rwths_sisyphus_is_adopted_without_a_rerun(setup, shared, tmp_path):
    with tarfile.open(shared / "compat" / "sisyphus-workdir.tar.gz") as archive:
        archive.extractall(tmp_path, filter="tar")
    setup.path = tmp_path / "setup"
    text = setup.run("-io", status=1)
    assert "1 error" in text and "1 waiting" in text and "failing on purpose" in text
    assert len(setup.read("runs.log").splitlines()) == 7
    assert setup.read("output/stats/total") == "10\n"
    links = [path for path in setup.path.rglob("*") if path.is_symlink()]
    assert len(links) == 6 and all(os.readlink(link).startswith(str(setup.path)) for link in links)


def test_waiting_manager_does_not_look_at_finished_jobs_again(setup):
    setup.config("""
        class Watched(Step):
            def _sis_folder(self):
                note(f"look {self.name}")
                return super()._sis_folder()
        first = Watched("first")
        tk.register_output("last", Watched("last", [first.out], code="until('go')").out)
    """)
    manager = setup.start("manager", "-r")
    setup.wait_for_event("start last")
    setup.wait_for_event("look last", count=setup.events().count("look last") + 6)
    assert "look first" not in setup.events()[setup.events().index("start last") :]
    setup.write("go")
    manager.finish()


def test_two_outputs_of_one_name_get_a_warning(setup):
    setup.config("""
        for name in "ab":
            tk.register_output("clash", Step(name).out)
            tk.register_output("repeated", Step("a").out)
    """)
    text = setup.run()
    assert "output/clash is registered for both" in text and "output/repeated" not in text
