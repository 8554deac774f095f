import json
import textwrap
from pathlib import Path

import pytest

from tests.test_sisyphus.harness import TWO_SLOTS, Setup


class Lab(Setup):
    """A setup with `lab_recipe.py` too, whose jobs are packed once they have finished."""

    def __init__(self, path):
        super().__init__(path)
        self.write("recipe/lab.py", (Path(__file__).parent / "lab_recipe.py").read_text())
        self.settings(TWO_SLOTS, "JOB_AUTO_CLEANUP = True")

    def config(self, text):
        super().config("from lab import *\noutput = tk.register_output\n" + textwrap.dedent(text))

    def edit(self, name, old, new):
        assert old in self.read(name)
        self.write(name, self.read(name).replace(old, new))

    def json(self, *arguments):
        return json.loads(self.sis(*arguments, "--json"))

    def console(self, code, **options):
        return self.sis("console", "-s", "-c", textwrap.dedent(code), **options)

    def folders(self):
        return sorted(path.name for path in self.path.glob("work/[!.]*/*"))


@pytest.fixture
def new_lab(tmp_path):
    labs = []
    yield lambda name: labs.append(Lab(tmp_path / name)) or labs[-1]
    for lab in labs:
        lab.stop()


@pytest.fixture
def lab(new_lab):
    return new_lab("my 100% setup")
