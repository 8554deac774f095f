"""A setup folder in which tests run the real `sis`."""

import contextlib
import glob
import os
import shutil
import subprocess
import sys
import tempfile
import textwrap
import time
from pathlib import Path

import psutil

from sisyphus.store.locks import Lock
from sisyphus.store.workdir import WorkerId
from tests.support import ROOT

SIS = [sys.executable, str(ROOT / "sisyphus" / "__main__.py")]
TIMEOUT = 600  # seconds; enough for a training on an overloaded machine
SETTINGS = """\
JOB_AUTO_CLEANUP = False
WAIT_PERIOD_BETWEEN_CHECKS = 0.1
from sisyphus.localengine import LocalEngine
"""
TWO_SLOTS = "engine = lambda: LocalEngine(cpus=2, gpus=0)"


def wait_until(condition, explain=lambda: "", possible=lambda: True):
    """Fails at once when it is no longer `possible`: the process that could meet the condition has ended."""
    deadline = time.monotonic() + TIMEOUT
    while True:
        is_last_look = not possible() or time.monotonic() > deadline
        if result := condition():
            return result
        assert not is_last_look, explain()
        time.sleep(0.02)


def is_alive(pid):
    try:
        return psutil.Process(pid).status() != psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return False


class Running:
    """A `sis` command in the background, with both of its streams in one file."""

    def __init__(self, process, log):
        self.process = process
        self.log = log

    @property
    def text(self):
        return self.log.read_text(errors="replace")

    def is_running(self):
        return self.process.poll() is None

    def wait_until(self, condition):
        return wait_until(condition, lambda: self.text, self.is_running)

    def wait_for(self, text):
        self.wait_until(lambda: text in self.text)

    def finish(self, status=0):
        wait_until(lambda: not self.is_running(), lambda: self.text)
        assert self.process.returncode == status, self.text
        return self.text

    def kill(self):
        self.process.kill()
        self.process.wait()


class Setup:
    def __init__(self, path):
        self.path = path
        self.environment = {name: value for name, value in os.environ.items() if not name.startswith("SIS_")}
        self.environment.pop("PYTHONDONTWRITEBYTECODE", None)  # compiling would take most of each command's time
        self._commands = []
        self.write("recipe/toy.py", (Path(__file__).parent / "toy_recipe.py").read_text())
        self.settings(TWO_SLOTS)

    def write(self, name, text=""):
        file = self.path / name
        file.parent.mkdir(parents=True, exist_ok=True)
        file.write_text(textwrap.dedent(text))
        shutil.rmtree(file.parent / "__pycache__", ignore_errors=True)  # it cannot tell edits within one second apart
        return file

    def read(self, name):
        return (self.path / name).read_text()

    def settings(self, *parts):
        self.write("settings.py", SETTINGS + "\n".join(map(textwrap.dedent, parts)))

    def config(self, text):
        self.write("config.py", "from toy import *\n" + textwrap.dedent(text))

    def start(self, *arguments, answers="", program=SIS):
        log = self.path.parent / f"{self.path.name}-{len(self._commands)}.log"
        with open(log, "w") as file, tempfile.TemporaryFile(buffering=0) as typed:
            typed.write(answers.encode())
            typed.seek(0)
            process = subprocess.Popen(
                [*program, *arguments], cwd=self.path, env=self.environment, stdin=typed, stdout=file, stderr=file
            )
        self._commands.append(Running(process, log))
        return self._commands[-1]

    def sis(self, *arguments, status=0, **options):
        return self.start(*arguments, **options).finish(status)

    def run(self, *flags, status=0):
        return self.sis("manager", "-r", *flags, status=status)

    def events(self):
        return self.read("events").splitlines() if (self.path / "events").exists() else []

    def wait_until(self, condition):
        """For what a command or one of its workers brings about."""
        return wait_until(
            condition,
            explain=lambda: f"{self.events()}\n{self._commands[-1].text}",
            possible=lambda: any(command.is_running() for command in self._commands) or self.live_workers(),
        )

    def wait_for_event(self, event, count=1):
        self.wait_until(lambda: self.events().count(event) >= count)

    def job(self, name):
        return self.path / "work" / "toy" / f"Step.{name}"

    def worker(self, name, index=1):
        return WorkerId(str(self.job(name)), "run", index)

    def worker_pid(self, name):
        return Lock(self.worker(name).file("lock")).holder()["pid"]

    def live_workers(self):
        """Process ids by the name of the job's folder."""
        names = [name for depth in (2, 3) for name in glob.glob(f"work/{'*/' * depth}lock.*", root_dir=self.path)]
        held = [lock for name in names if (lock := Lock(str(self.path / name))).is_held()]
        return {Path(lock.path).parent.name: pid for lock in held if (pid := lock.holder().get("pid"))}

    def stop(self):
        """End the commands that the test started, and the workers that those started."""
        for command in self._commands:
            command.kill()
        for pid in self.live_workers().values():
            with contextlib.suppress(psutil.NoSuchProcess):
                psutil.Process(pid).terminate()
