import json
import math
import pprint

import pytest
from hypothesis import given
from hypothesis import strategies as st

from runtime.errors import DataError
from runtime.formats.literal import parse_list_items, parse_literal
from tests.test_runtime.test_formats.support import seeded

SCALARS = st.none() | st.booleans() | st.integers() | st.floats(allow_nan=False) | st.text()
VALUES = st.recursive(SCALARS, lambda inner: st.lists(inner) | st.dictionaries(st.text(), inner), max_leaves=8)


@seeded
@given(VALUES)
def test_whatever_python_or_json_prints_is_read_back(value):
    for text in repr(value), ascii(value), pprint.pformat(value, width=10), json.dumps(value):
        assert parse_literal(text, "file") == value


def test_scalars_as_numpy_and_python_2_print_them():
    text = "[np.float32(1.5), numpy.float64(-inf), -float('inf'), np.str_('a'), u'b', 7L, (1, 2), +.5e1]  # note"
    assert [item for _, item in parse_list_items(text, "file")] == [1.5, -math.inf, -math.inf, "a", "b", 7, (1, 2), 5.0]
    assert all(map(math.isnan, parse_literal("[nan, float('nan'), np.float32(nan), np.nan]", "file")))


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("{\n'a': __import__('os').getcwd()}", "line 2: '__import__' is not plain data"),
        ("[1] * 9", "expected the end of the file"),
        ("{'a': 1,\n'a': 2}", "line 2: 'a' occurs twice"),
        ("{'a': [1,\n", "the file ends"),
        ("{'a: 1}", "a string is not closed"),
        ("float('x')", "wrong arguments for float"),
        ("[" * 10_000, "nested more than 50 deep"),
        ("-" * 10_000, "nested more than 50 deep"),
        ("float(" * 10_000, "nested more than 50 deep"),
    ],
    ids=lambda text: text[:20],
)
def test_refusals_name_the_line_and_the_cause(text, message):
    with pytest.raises(DataError, match=message):
        parse_literal(text, "file")
