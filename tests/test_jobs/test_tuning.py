import pytest

from jobs import ScaleTuning
from runtime.specs import SpecError

SCORES = {"am": "/am.py", "lm": "/lm.py"}


def test_mistakes_show_while_the_graph_is_built():
    with pytest.raises(SpecError, match="no scores named 'prior'"):
        ScaleTuning(SCORES, "/ref.py", negative=["prior"])
    with pytest.raises(SpecError, match="cannot range from 2.0 to 1.0"):
        ScaleTuning(SCORES, "/ref.py", bounds={"lm": (2, 1)})


def test_the_order_of_the_scores_changes_neither_the_id_nor_the_ties():
    job = ScaleTuning(dict(reversed(SCORES.items())), "/ref.py", fixed={"am": 1})
    assert list(job.config().scores) == ["am", "lm"]
    assert job.job_id() == ScaleTuning(SCORES, "/ref.py", fixed={"am": 1.0}).job_id()
