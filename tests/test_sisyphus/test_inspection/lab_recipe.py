"""Jobs with ordinary ids and arguments of many kinds, copied into test setups as `recipe/lab.py`."""

import dataclasses
import enum
from pathlib import Path

from sisyphus import Job


class Unit(enum.Enum):
    WORD = 1
    CHARACTER = 2


@dataclasses.dataclass(frozen=True)
class Schedule:
    peak: float
    verbose: bool = False

    def __sis_state__(self):
        return {"peak": self.peak}


class Make(Job):
    def __init__(self, value, source=None, threads=1):
        self.out = self.output_path("out")

    @classmethod
    def hash(cls, parsed_args):
        del parsed_args["threads"]
        return super().hash(parsed_args)

    def run(self):
        Path(self.out).write_text(greeting())


class Use(Job):
    def __init__(self, source, beam=1):
        self.out = self.output_path("out")

    def run(self):
        Path(self.out).touch()


def greeting():
    return "hello"
