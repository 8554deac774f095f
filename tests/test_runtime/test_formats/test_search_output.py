import ast
import math

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from runtime.errors import DataError
from runtime.formats import search_output
from runtime.formats.search_output import (
    read_best,
    read_nbest,
    read_nbest_columns,
    stream_best,
    write_best,
    write_nbest,
)
from runtime.formats.text import composed
from tests.test_runtime.test_formats.support import damaged_copies, fuzz, sample, seeded

WORDS = (st.text("ab '") | st.text("a'\"$],\n(") | st.text()).map(composed)
NBEST = {"u1": [(-1.5, "it's so"), (-2.0, "")], "u2": [(-0.25, "a b"), (3e-9, "don't")], "u3": [(1.0, "c")]}


def test_returnn_samples(shared):
    path, expected = sample(shared, "nbest.py.gz")
    assert read_nbest(path) == {tag: [tuple(each) for each in hypotheses] for tag, hypotheses in expected.items()}
    best_path, best = sample(shared, "best.py.gz")
    assert read_best(best_path) == read_best(path) == best


@seeded
@given(st.dictionaries(WORDS, st.lists(st.tuples(st.floats(allow_nan=False), WORDS), max_size=3), max_size=3))
def test_nbest_round_trip(tmp_path, nbest):
    write_nbest(tmp_path / "nbest.py", nbest)
    assert read_nbest(tmp_path / "nbest.py") == nbest


def test_python_reads_what_we_write(tmp_path):
    write_best(tmp_path / "best.py", {np.str_("u"): np.str_("it's")})
    write_nbest(tmp_path / "nbest.py", {"u": [(np.float32(0.5), "a")]})
    assert ast.literal_eval((tmp_path / "best.py").read_text()) == {"u": "it's"}
    assert ast.literal_eval((tmp_path / "nbest.py").read_text()) == {"u": [(0.5, "a")]}


def test_the_usual_layout_needs_no_general_parser(tmp_path, monkeypatch):
    monkeypatch.delattr(search_output, "parse_literal")
    write_nbest(tmp_path / "nbest.py.gz", NBEST)
    columns = read_nbest_columns(tmp_path / "nbest.py.gz")
    assert (columns.tags, columns.sizes) == (["u1", "u2", "u3"], [2, 2, 1])
    assert list(zip(columns.scores, columns.words, strict=True)) == sum(NBEST.values(), [])


def test_the_fast_path_agrees_with_python_on_damaged_files(tmp_path):
    path = tmp_path / "nbest.py"
    write_nbest(path, NBEST)
    compared = 0
    for data in damaged_copies(path.read_bytes().replace(b"\\", b""), 600):
        path.write_bytes(data)
        try:
            ours, pythons = read_nbest(path), b"\\" in data or ast.literal_eval(data.decode())
        except (ValueError, SyntaxError):
            continue
        if pythons is not True:
            compared += 1
            assert ours == {str(tag): [(float(s), words) for s, words in each] for tag, each in pythons.items()}
    assert compared > 20


def test_odd_spellings_and_unsorted_lists(tmp_path):
    path = tmp_path / "nbest.py"
    path.write_text("{'u': [(nan, 'a'), (np.float32(-3), np.str_('b')), [-2, 'c'], (float('-inf'), '')], 'v': []}")
    assert read_nbest(path)["u"][1:] == [(-3.0, "b"), (-2.0, "c"), (-math.inf, "")]
    assert read_best(path) == {"u": "c", "v": ""}


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("{'u': 'words'}", "This is a 1-best file"),
        ("{'u': [('a', 1)]}", "entry of 'u' is neither"),
        ("[]", "no search output"),
        ("{\n'u': [\n(1, 'a'),\n],\n'u': [\n(2, 'b'),\n],\n}\n", "line 5: 'u' occurs twice"),
        ("{\n'u': [\n(1, 'a'),\n],\n", "cut short"),
    ],
)
def test_refusals(tmp_path, text, message):
    (tmp_path / "nbest.py").write_text(text)
    with pytest.raises(DataError, match=message):
        read_nbest(tmp_path / "nbest.py")


def test_damaged_files(tmp_path):
    write_nbest(tmp_path / "nbest.py", NBEST)
    fuzz(read_best, tmp_path / "nbest.py")


@pytest.mark.parametrize(
    "text",
    [
        """{\n'a': "it's",\n'e\\u0301': '\\'"\\n',\n'c': '',\n}\n""",
        "{\n'a': 'one',\n'b': 'two'\n}\n",
        "{\n'a': [\n(-2.0, 'one'),\n(-1.0, 'two'),\n],\n}\n",
        "{'a': 'one'}",
        "{\n}\n",
    ],
)
def test_streaming_gives_the_best_words_in_any_layout(tmp_path, text):
    (tmp_path / "best.py").write_text(text)
    assert dict(stream_best(tmp_path / "best.py")) == read_best(tmp_path / "best.py")


def test_streaming_refuses_a_file_that_is_cut_short(tmp_path):
    (tmp_path / "best.py").write_text("{\n'a': 'one',\n")
    with pytest.raises(DataError, match="cut short"):
        list(stream_best(tmp_path / "best.py"))
