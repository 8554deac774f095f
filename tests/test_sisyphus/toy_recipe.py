"""The recipe of the test setups, copied there as `recipe/toy.py`. A job's behaviour is given as Python text."""

import os
import signal
import subprocess
import sys
import time
from pathlib import Path

from sisyphus import Job, Task, gs, tk


def note(text):
    """Append a line to the setup's `events`."""
    with open(Path(gs.BASE_DIR, "events"), "a") as file:
        file.write(f"{text}\n")


def until(name):
    """Wait for the test to create this file in the setup folder."""
    deadline = time.monotonic() + 300
    while not Path(gs.BASE_DIR, name).exists():
        assert time.monotonic() < deadline and os.path.isdir(gs.BASE_DIR)
        time.sleep(0.02)


def first_time(name="attempted"):
    """True only once in a job's folder."""
    is_first = not os.path.exists(name)
    Path(name).touch()
    return is_first


def python(code):
    subprocess.run([sys.executable, "-c", code], check=True)


class Step(Job):
    """Notes its start, runs `code`, writes its name after the content of its inputs, and notes its end."""

    def __init__(self, name, inputs=(), code="", **task_options):
        self.name = name
        self.inputs = inputs
        self.code = code
        self.task_options = task_options
        self.out = self.output_path("out.txt")
        self.out_length = self.output_var("length")

    @classmethod
    def hash(cls, parsed_args):
        return parsed_args["name"]

    def tasks(self):
        yield Task("run", **self.task_options)

    def run(self, *args):
        label = " ".join([self.name, *map(str, args)])
        note(f"start {label}")
        exec(self.code, globals() | {"self": self, "args": args, "signal": signal})
        text = "".join(Path(path).read_text() for path in self.inputs) + self.name
        Path(self.out).write_text(text)
        self.out_length.set(len(text))
        note(f"end {label}")

    def completed_fraction(self):
        progress = Path(self.work_path(), "progress")
        return float(progress.read_text()) if progress.exists() else None


def target(name, *args, **kwargs):
    """A step whose output is registered under its name."""
    step = Step(name, *args, **kwargs)
    tk.register_output(name, step.out)
    return step
