"""What recipes and settings files that were written for RWTH's Sisyphus rely on."""

import io
import logging
import subprocess

import pytest

import sisyphus
from sisyphus import Job, Task, graph, logging_format, tk
from sisyphus.delayed_ops import Delayed, DelayedFunctionV2
from sisyphus.engine import EngineSelector
from sisyphus.errors import SisyphusError
from sisyphus.localengine import LocalEngine
from tests.test_sisyphus.harness import TWO_SLOTS


class Greeting(Job):
    def __init__(self, text, later=None):
        self.later = later
        self.out = self.output_path("out")

    def update(self):
        if self.later:
            self.add_input(tk.Path(self.later))

    def tasks(self):
        yield Task("run", rqmt={"cpu": 1}, mini_task=True)

    def run(self):
        pass


def test_except_return_codes_are_allowed_besides_0():
    job = Greeting("shell")
    for status in (0, 141):
        assert job.sh(f"echo said; exit {status}", capture_output=True, except_return_codes=(141,)) == "said\n"
    with pytest.raises(subprocess.CalledProcessError):
        job.sh("exit 1", except_return_codes=(141,))


def test_hooks_find_the_job_the_requirements_and_the_engine_of_a_task():
    job = Greeting("hooks")
    assert job._sis_tasks()[0]._job is job
    rqmt = next(job.tasks()).rqmt()
    assert rqmt == {"cpu": 1, "engine": "short"}
    short, long = LocalEngine(cpus=1, gpus=0), LocalEngine(cpus=1, gpus=0)
    selector = EngineSelector({"short": short, "long": long}, "long")
    assert selector.get_used_engine_by_rqmt(rqmt) is short and selector.get_used_engine_by_rqmt({}) is long


def test_a_job_can_be_taken_out_of_the_registry():
    first = Greeting("forgotten")
    sisyphus.job.created_jobs.pop(first._sis_id())
    assert Greeting("forgotten") is not first


def test_why_knows_a_job_that_was_taken_out_of_the_registry(setup):
    setup.config("""
        import sisyphus
        job = Step("a")
        sisyphus.job.created_jobs.pop(job._sis_id())
        tk.register_output("a", job.out)
    """)
    setup.run()
    assert "toy/Step.a: finished" in setup.sis("why", "Step")


def test_a_stand_in_with_the_id_of_an_existing_job_gives_that_job():
    class StandIn(Job):
        @classmethod
        def hash(cls, parsed_args):
            return real.job_id().rpartition(".")[2]

    real = Greeting("real")
    StandIn.__name__ = "Greeting"
    assert StandIn() is real


def test_a_delayed_call_takes_its_arguments_by_position_and_delayed_as_a_whole():
    assert DelayedFunctionV2(max, (Delayed(1), 2), {}).get() == 2
    assert DelayedFunctionV2(max, Delayed((-3, 2)), Delayed({"key": abs})).get() == -3


def test_the_graph_is_reachable_through_tk():
    assert tk.graph.graph is tk.sis_graph
    assert tk.sis_graph.jobs(update_graph=False) == tk.sis_graph.jobs()


def test_a_job_is_runnable_once_its_inputs_and_those_that_it_adds_are_there(tmp_path):
    assert not Greeting(Greeting("unfinished").out)._sis_runnable()
    job = Greeting("growing", later=str(tmp_path / "later"))
    assert not job._sis_runnable()
    (tmp_path / "later").touch()
    assert job._sis_runnable()


def test_a_recipe_finds_registered_outputs_and_the_users_of_a_path(monkeypatch):
    monkeypatch.setattr(graph.graph, "targets", [])
    first = Greeting("used")
    readers = {Greeting(first.out), Greeting([first.out])}
    tk.register_output("first", first.out)
    tk.register_report("report", [first.out])
    outputs = {each.name: each._sis_path for each in graph.graph.targets if isinstance(each, graph.OutputPath)}
    assert outputs == {"first": first.out} and first.out.users == readers


def test_a_hook_can_change_the_engine_and_have_a_failed_task_run_again(setup):
    hook = """
        def on_job_failure(job):
            import ast
            from sisyphus import tk
            (task,) = job._sis_tasks()
            (failed,) = filter(task.error, task.task_ids())
            print("failed on", ast.literal_eval(open(task.get_process_logging_path(failed)).read())["host"])
            assert task.error() and not task.finished() and not task.finished(failed)
            tk.cached_engine().default_rqmt["excluded"] = "that host"
            os.remove(job._sis_path("error.run", failed))
            os.remove(job._sis_path("submit_log.run"))
    """
    setup.settings(TWO_SLOTS, hook)
    setup.config("""target("a", code="assert not first_time()", resume="run")""")
    assert "failed on" in setup.run()
    assert setup.events() == ["start a", "start a", "end a"]
    assert [each["excluded"] for each in setup.worker("a").submissions()] == ["that host"]


def test_colours_go_only_to_terminals(monkeypatch):
    class Terminal(io.StringIO):
        def isatty(self):
            return True

    monkeypatch.setattr(logging.StreamHandler, "format", logging.Handler.format)
    logging_format.add_coloring_to_logging()
    record = logging.makeLogRecord({"msg": "wrong", "levelno": logging.ERROR})
    shown = [logging.StreamHandler(stream).format(record) for stream in (Terminal(), io.StringIO())]
    assert shown == ["\x1b[31mwrong\x1b[0m", "wrong"]


@pytest.mark.parametrize(
    "code",
    [
        "from sisyphus.manager import Manager",
        "from sisyphus.hash import _BasicTypes",
        "tk.cleaner.list_all_graph_directories()",
        "tk.sis_graph.for_all_nodes(print)",
        "Greeting('private')._sis_cleanup()",
        "Task.get_worker_call",
        "LocalEngine(cpus=1, gpus=0).start_engine()",
    ],
)
def test_tools_that_reach_into_the_manager_are_told_why_they_fail(code):
    with pytest.raises(SisyphusError, match="inside of RWTH's Sisyphus"):
        exec(code)
    assert not hasattr(Job, "_sis_cleanup") and not hasattr(sisyphus.hash, "misspelt")


def test_a_job_keeps_the_wrapper_and_the_variables_that_were_set_when_it_was_created(setup):
    setup.settings(TWO_SLOTS, "DEFAULT_ENVIRONMENT_KEEP |= {'IMAGE'}")
    setup.config("""
        code = "note('%s in %s with %s' % (self.name, os.getenv('IMAGE'), os.getenv('LIBRARY')))"
        target("early", code=code)
        gs.worker_wrapper = lambda job, task_name, call: ["env", "IMAGE=first", *call]
        gs.DEFAULT_ENVIRONMENT_SET["LIBRARY"] = "/$IMAGE/lib"
        target("middle", code=code)
        gs.worker_wrapper = lambda job, task_name, call: ["env", "IMAGE=last", *call]
    """)
    setup.run()
    assert {"early in last with None", "middle in first with /first/lib"} < set(setup.events())


def test_the_raw_data_of_a_held_job_may_be_removed_once_that_has_finished(setup):
    setup.write("raw", "data")
    setup.write(
        "recipe/holding.py",
        "from sisyphus import Job\n"
        "class Hold(Job):\n"
        "    def __init__(self, held): self.held, self.out = held, self.output_var('out')\n"
        "    def run(self): self.out.set(1)\n",
    )
    first = "from holding import Hold\nfirst = Hold(tk.Path('raw'))\ntk.register_output('first', first.out)\n"
    setup.config(first)
    setup.run()
    (setup.path / "raw").unlink()
    setup.config(
        first + "second = Hold(first)\nassert second in tk.Path('raw').users\ntk.register_output('b', second.out)"
    )
    setup.run()
    assert setup.read("output/b").strip() == "1"
