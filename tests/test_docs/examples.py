"""Executes the manual's Python blocks: `python -m tests.test_docs.examples`. They build graphs, and run no job.

A block that starts with a file's name, as `# recipe/text.py`, becomes that module. It stands alone, as does one that
defines `py()`, which is then called. The other blocks of a page share their names, beginning with the prelude's.
"""

import re
import sys
import types

from tests.test_docs import prelude
from tests.test_docs.pages import PAGES, blocks

FRAGMENT = "# Fragment: "
"""Starts a block that cannot run by itself, and says what it lacks."""

RUN_ELSEWHERE = {
    ("own-model.md", "class Net"): "test_runtime/test_models/test_decoders.py",
    ("parts.md", "class Gru("): "test_runtime/test_search/test_own_parts.py",
    ("tools.md", "onnxruntime"): "test_runtime/test_deploy/test_export.py",
    ("from-returnn.md", ""): "test_runtime/test_config/test_dry_run.py",
    ("runtime.md", ""): "test_runtime/test_config/test_dry_run.py",
    ("tutorial.md", "def py("): "test_docs/test_tutorial.py",
}
"""The test that runs those blocks of a page which hold a text."""


def execute_page(page):
    shared = prelude.names()
    for block in blocks(page, "python"):
        code = compile("\n" * block.line + block.code, str(page), "exec")  # tracebacks give the line in the page
        if block.code.startswith(FRAGMENT):
            continue
        if any(name == page.name and text in block.code for name, text in RUN_ELSEWHERE):
            continue
        if file := re.match(r"# ([\w/]+)\.py\n", block.code):
            module = types.ModuleType(file[1].replace("/", "."))
            names = vars(sys.modules.setdefault(module.__name__, module))
        else:
            names = {} if "def py(" in block.code else shared
        exec(code, names)
        if "py" in names:
            names["py"]()
        print(f"{page.name}:{block.line}")


if __name__ == "__main__":
    for each in PAGES:
        execute_page(each)
