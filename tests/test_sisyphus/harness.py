"""A setup folder in which tests run the real `sis`."""

import contextlib
import os
import shutil
import subprocess
import sys
import textwrap
import time
from pathlib import Path

import psutil

from sisyphus.locks import Lock
from sisyphus.workdir import WorkerId
from tests.support import ROOT

SIS = [sys.executable, str(ROOT / "sisyphus" / "__main__.py")]
TIMEOUT = 600  # seconds; enough for a training on an overloaded machine
SETTINGS = """\
JOB_AUTO_CLEANUP = False
WAIT_PERIOD_BETWEEN_CHECKS = 0.1
from sisyphus.localengine import LocalEngine
"""
TWO_SLOTS = "engine = lambda: LocalEngine(cpus=2, gpus=0)"


def wait_until(condition, explain=lambda: ""):
    deadline = time.monotonic() + TIMEOUT
    while not (result := condition()):
        assert time.monotonic() < deadline, explain()
        time.sleep(0.02)
    return result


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
        return self.log.read_text()

    def wait_for(self, text):
        wait_until(lambda: self.process.poll() is not None or text in self.text, lambda: self.text)
        assert text in self.text, self.text

    def finish(self, status=0):
        wait_until(lambda: self.process.poll() is not None, lambda: self.text)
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
        with open(log, "w") as file:
            process = subprocess.Popen(
                [*program, *arguments],
                cwd=self.path,
                env=self.environment,
                stdin=subprocess.PIPE,
                stdout=file,
                stderr=file,
            )
        with process.stdin:
            process.stdin.write(answers.encode())
        self._commands.append(Running(process, log))
        return self._commands[-1]

    def sis(self, *arguments, status=0, **options):
        return self.start(*arguments, **options).finish(status)

    def run(self, *flags, status=0):
        return self.sis("manager", "-r", *flags, status=status)

    def events(self):
        return self.read("events").splitlines() if (self.path / "events").exists() else []

    def wait_for_event(self, event, count=1):
        wait_until(lambda: self.events().count(event) >= count, lambda: f"{self.events()}\n{self._commands[-1].text}")

    def job(self, name):
        return self.path / "work" / "toy" / f"Step.{name}"

    def worker(self, name, index=1):
        return WorkerId(str(self.job(name)), "run", index)

    def worker_pid(self, name):
        return Lock(self.worker(name).file("lock")).holder()["pid"]

    def live_workers(self):
        """Process ids by the name of the job's folder."""
        locks = {path.parent.name: Lock(str(path)) for path in self.path.glob("work/*/*/lock.*")}
        return {name: pid for name, lock in locks.items() if lock.is_held() and (pid := lock.holder().get("pid"))}

    def stop(self):
        """End the commands that the test started, and the workers that those started."""
        for command in self._commands:
            command.kill()
        for pid in self.live_workers().values():
            with contextlib.suppress(psutil.NoSuchProcess):
                psutil.Process(pid).terminate()
