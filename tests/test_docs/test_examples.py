import os
import subprocess
import sys

import pytest

from tests.support import ROOT
from tests.test_docs.examples import RUN_ELSEWHERE
from tests.test_docs.pages import PAGES, blocks


def test_the_python_blocks_build_their_graphs(tmp_path):
    command = [sys.executable, "-m", "tests.test_docs.examples"]
    executed = subprocess.check_output(command, cwd=tmp_path, env=os.environ | {"PYTHONPATH": str(ROOT)}, text=True)
    assert executed.startswith("README.md:") and len(executed.splitlines()) > 20


@pytest.mark.parametrize(("page", "text"), RUN_ELSEWHERE)
def test_a_block_that_is_left_to_another_test_is_read_there(page, text):
    assert any(text in block.code for block in blocks(ROOT / "docs" / page, "python"))
    test = (ROOT / "tests" / RUN_ELSEWHERE[page, text]).read_text()
    assert page.removesuffix(".md") in test


def test_every_block_names_a_language_so_that_none_is_overlooked():
    languages = {block.language for page in PAGES for block in blocks(page)}
    assert languages <= {"python", "sh", "console", "text", "json", "csv", "diff"}
