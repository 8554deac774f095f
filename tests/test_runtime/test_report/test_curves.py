import math
import re

import pytest

from runtime.formats.learning_rates import EpochData, read_learning_rates
from runtime.report.curves import colours, draw_charts, epochs_not_finite


def history(*losses):
    return {epoch: EpochData(0.1, {"dev_loss": loss}) for epoch, loss in enumerate(losses, start=1)}


def loss_chart(*losses):
    return draw_charts({"a": history(*losses)})["Loss"].decode()


def test_curves_of_a_returnn_training(shared):
    charts = draw_charts({"old": read_learning_rates(shared / "compat/returnn-samples/learning_rates")})
    assert list(charts) == ["Loss: ctc", "Learning rate"]


def test_a_loss_that_is_not_finite_leaves_a_gap():
    [line] = re.findall(
        rf'<path d="([^"]*)"[^>]*fill: none; stroke: {colours("a")["a"]}', loss_chart(4, 3, math.inf, 2, 1)
    )
    assert re.findall("[ML]", line) == ["M", "L", "M", "L"]
    assert epochs_not_finite(history(4, math.nan, math.inf, 1)) == [2, 3]


def test_a_loss_that_was_never_finite_has_no_empty_chart():
    assert list(draw_charts({"a": history(math.nan, math.nan)})) == ["Learning rate"]


@pytest.mark.parametrize("peak", [30, 5e3, 1e9, 1e30])
def test_the_axis_of_an_exploding_loss_has_numbers(peak):
    assert len(re.findall(r'id="ytick_\d+">(?:(?!tick_).)*?id="text_', loss_chart(2, 1, peak), re.DOTALL)) >= 3


@pytest.mark.parametrize("count", [1, 8, 9, 60])
def test_each_training_has_a_colour_of_its_own(count):
    assert len(set(colours(list(map(str, range(count)))).values())) == count
