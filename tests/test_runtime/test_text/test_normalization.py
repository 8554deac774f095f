import pytest

from runtime.errors import DataError
from runtime.scoring.alignment import Alternatives, OptionalWord
from runtime.scoring.markup import parse_markup
from runtime.specs import Normalization, SpecError
from runtime.text.normalization import normalize


@pytest.mark.parametrize(
    "rules, text, expected",
    [
        ({}, "Hello,  [noise]\tcafe\u0301", "Hello, [noise] café"),
        ({"drop_bracketed": True}, "[noise] a <unk> b[1]", "a b[1]"),
        ({"ignore_case": True}, "ÜBER Straße", "über straße"),
        ({"strip_punctuation": True}, "“Well—it’s 3.5, 'and/or' ...” ¿qué? 好。", "Well it's 3.5 and or qué 好"),
        ({"word_map": {"uh": "", "gonna": "going to", "to": "2"}}, "uh gonna to", "going to 2"),
        ({"ignore_case": True, "strip_punctuation": True, "word_map": {"mr": "mister"}}, "Mr. X", "mister x"),
    ],
)
def test_rules(rules, text, expected):
    assert normalize(text, Normalization(**rules)) == expected.split()


def test_a_key_that_could_never_match_is_refused():
    with pytest.raises(SpecError, match="single words"):
        Normalization(word_map={"going to": "gonna"})


def test_markup():
    assert parse_markup("a/b / {c / (d) e / @}", optional_words=True) == [
        "a/b",
        "/",
        Alternatives((("c",), (OptionalWord("d"), "e"), ())),
    ]


@pytest.mark.parametrize("text", ["{ a / b", "a }", "{ { a / b }", "{" * 5000 + "}" * 5000])
def test_broken_markup(text):
    with pytest.raises(DataError, match="braces"):
        parse_markup(text, optional_words=False)
