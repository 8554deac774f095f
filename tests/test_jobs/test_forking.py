"""A runtime that is forked from a server behaves as one that its worker has started. A stub stands in for torch."""

import ast
import json
import os
import signal
import sys

import psutil
import pytest

from tests.test_sisyphus.harness import Setup, is_alive, wait_until

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="only Linux forks the runtime")

LIBRARY = """
import os
print("the library greets")
SERVER, COLOUR = os.getpid(), os.environ.get("COLOUR")
"""
RECIPE = """
from jobs import RuntimeJob
from runtime.specs import File

class Probe(RuntimeJob, kind="probe/1", builds="probing:probe"):
    code: str = ""
    after: File | None = None

    def declare(self):
        self.out_facts = self.output_path("facts.json")

    def _preloaded_libraries(self, config):
        return ["library"]
"""
TASK = """
import json, os, pathlib, signal, sys, time
import library
VERSION = 1

def probe(code, after, out_facts):
    setup = pathlib.Path(__file__).parent.parent
    facts = dict(pid=os.getpid(), server=library.SERVER, colour=library.COLOUR, version=VERSION, folder=os.getcwd())
    facts |= dict(threads=os.environ["OMP_NUM_THREADS"], attempt=os.environ["SISYPHUS_ATTEMPT"])
    out_facts.write_text(json.dumps(facts))
    exec(code, globals() | locals())

def wait(setup):
    (setup / "waiting").touch()
    while not (setup / "go").exists():
        time.sleep(0.02)
"""


@pytest.fixture
def setup(tmp_path):
    setup = Setup(tmp_path / "my setup")
    setup.write("libraries/library.py", LIBRARY)
    setup.write("recipe/probes.py", RECIPE)
    setup.write("recipe/probing.py", TASK)
    setup.settings(
        "engine = lambda: LocalEngine(cpus=2, gpus=0)\nMAX_SUBMIT_RETRIES = 0",
        f"DEFAULT_ENVIRONMENT_SET |= dict(PYTHONPATH={str(setup.path / 'libraries')!r}, PYTHONDONTWRITEBYTECODE='1')",
    )
    yield setup
    (setup.path / "go").touch()
    setup.stop()


def chain(setup, *codes, more=""):
    lines = ["from probes import Probe", "from sisyphus import tk", "jobs = []"]
    for number, code in enumerate(codes):
        lines += [f"jobs.append(Probe({code!r}, jobs[-1].out_facts if jobs else None))"]
        lines += [f"jobs[-1].add_alias('{number}'); tk.register_output('{number}', jobs[-1].out_facts)"]
    setup.write("config.py", "\n".join([*lines, more]))


def facts(setup, number=0):
    return json.loads(setup.read(f"alias/{number}/output/facts.json"))


def start_waiting(setup, code=""):
    chain(setup, f"{code}\nwait(setup)")
    manager = setup.start("manager", "-r")
    manager.wait_until((setup.path / "waiting").exists)
    assert facts(setup)["server"] != facts(setup)["pid"]
    [worker] = setup.live_workers().values()
    return manager, worker


def test_tasks_share_the_import_but_have_current_code_and_their_own_environment(setup):
    edit = "file = setup / '{}'; file.write_text(file.read_text().replace('{}', '{}'))"
    edits = edit.format("recipe/probing.py", "= 1", "= 22"), edit.format("libraries/library.py", "greets", "is new")
    chain(setup, *edits, "", "", "", more="jobs[4].set_env('COLOUR', 'red')")
    setup.run()
    first, second, after_upgrade, fourth, red = found = [facts(setup, number) for number in range(5)]
    assert first["server"] == second["server"] != fourth["server"] != red["server"]
    assert (first["version"], second["version"], fourth["colour"], red["colour"]) == (1, 22, None, "red")
    assert after_upgrade["server"] == after_upgrade["pid"]  # started anew
    assert len({each["pid"] for each in found}) == len({each["attempt"] for each in found}) == 5
    for number, each in enumerate(found):
        assert os.path.samefile(each["folder"], setup.path / f"alias/{number}/work") and each["threads"] == "1"
        log = setup.read(f"alias/{number}/log.run.1")
        assert log.count("the library greets" if number < 2 else "the library is new") == 1
        assert f"process {each['pid']}," in log
    wait_until(lambda: not any(is_alive(each["server"]) for each in found))


@pytest.mark.parametrize(
    ("code", "message"),
    [
        ("sys.exit(3)", "failed with status 3"),
        ("1 / 0", "ZeroDivisionError"),
        ("os.kill(os.getpid(), signal.SIGHUP)", "ended by the signal SIGHUP"),
        ("os.kill(os.getpid(), signal.SIGKILL)", "a process was killed"),
    ],
)
def test_the_worker_learns_how_the_runtime_ended(setup, code, message):
    chain(setup, code)
    setup.run(status=1)
    assert facts(setup)["server"] != facts(setup)["pid"]
    assert message in setup.read("alias/0/log.run.1")


def test_a_file_that_a_task_leaves_open_is_written_out_and_its_exit_handlers_run(setup):
    left_open = "sys.kept = open(setup / 'left open', 'w'); sys.kept.write('whole')"
    chain(setup, left_open, "import atexit; atexit.register((setup / 'handled').touch)")
    setup.run()
    assert facts(setup)["server"] == facts(setup, 1)["server"]
    assert setup.read("left open") == "whole" and (setup.path / "handled").exists()


def test_a_module_that_is_edited_while_the_server_imports_it_is_read_again(setup):
    edit = "text = open(__file__).read(); open(__file__, 'w').write(text.replace('gree' + 'ts', 'is new'))"
    backdate = "import os; os.utime(__file__, (1e9, 1e9))"
    setup.write("libraries/library.py", f"{LIBRARY}\nimport time; time.sleep(0.02)\n{edit}\n{backdate}")
    chain(setup, "")
    setup.run()
    assert "the library is new" in setup.read("alias/0/log.run.1")


def test_the_runtime_counts_towards_the_usage_and_gets_the_signals(setup):
    handle = "signal.signal(signal.{0}, lambda *_: ((setup / '{0}').touch(), {1}))"
    code = f"ballast = b'x' * 2**28; {handle.format('SIGUSR1', 0)}; {handle.format('SIGTERM', 'sys.exit(75)')}"
    _, worker = start_waiting(setup, code)
    usage = setup.path / "alias/0/usage.run.1"
    setup.wait_until(lambda: usage.exists() and ast.literal_eval(usage.read_text())["max"]["rss"] > 0.25)
    for number in signal.SIGUSR1, signal.SIGTERM:
        os.kill(worker, number)
        wait_until((setup.path / number.name).exists, possible=lambda: is_alive(facts(setup)["pid"]))


def test_the_runtime_and_its_children_end_with_a_killed_worker(setup):
    manager, worker = start_waiting(setup, "os.fork() or wait(setup) or os._exit(0)")
    runtime = psutil.Process(facts(setup)["pid"])
    family = [runtime.parent(), runtime, *runtime.children()]
    manager.kill()
    os.kill(worker, signal.SIGKILL)
    wait_until(lambda: not any(is_alive(process.pid) for process in family))
    assert len(family) == 3


def test_a_task_outlives_the_manager_and_the_server_does_not(setup):
    manager, _ = start_waiting(setup)
    folder = psutil.Process(facts(setup)["server"]).cwd()
    assert os.stat(folder).st_mode & 0o777 == 0o700
    manager.kill()
    wait_until(lambda: not is_alive(facts(setup)["server"]))
    assert not os.path.exists(folder) and is_alive(facts(setup)["pid"])
    (setup.path / "go").touch()
    setup.wait_until((setup.path / "alias/0/finished.run.1").exists)
