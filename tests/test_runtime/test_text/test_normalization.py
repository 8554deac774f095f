import pytest

from runtime.errors import DataError
from runtime.scoring.edits import Alternatives, OptionalWord
from runtime.scoring.markup import parse_markup
from runtime.specs import Normalization, SpecError
from runtime.text.normalization import normalize, spell_capitals_as


@pytest.mark.parametrize(
    "rules, text, expected",
    [
        ({}, "Hello,  [noise]\tcafe\u0301", "Hello, [noise] café"),
        ({"drop_bracketed": True}, "[noise] a <unk> b[1]", "a b[1]"),
        (
            {"split_characters": True},
            "我用iPhone打 电话 コーヒー ไทย col·la 한국",
            "我 用 iPhone 打 电 话 コ ー ヒ ー ไ ท ย col·la 한국",
        ),
        ({"split_characters": True, "strip_punctuation": True, "word_map": {"那个": ""}}, "我那个走。", "我 走"),
        ({"ignore_case": True}, "ÜBER Straße", "über straße"),
        ({"strip_punctuation": True}, "“Well—it’s 3.5, 'and/or' ...” ¿qué? 好。", "Well it's 3.5 and or qué 好"),
        ({"word_map": {"uh": "", "gonna": "going to", "to": "2"}}, "uh gonna to", "going to 2"),
        ({"ignore_case": True, "strip_punctuation": True, "word_map": {"mr": "mister"}}, "Mr. X", "mister x"),
        ({"ignore_case": True}, "İzmir ΟΔΟΣ ЇЖА I", "izmir οδος їжа i"),
        ({"ignore_case": True, "dotless_i": True}, "IŞIK İzmir", "ışık izmir"),
        ({"drop_bracketed": True}, "a [door slams] b [noise], <unk>. 1 < 2 > 0", "a b 1 < 2 > 0"),
        ({"drop_bracketed": True, "strip_punctuation": True}, "“[noise]” 你好[noise]世界【笑】。", "你好世界"),
        ({"strip_punctuation": True}, "yes,no wait...what U.S.A. 1,000 好，的", "yes no wait what USA 1,000 好的"),
        ({"strip_punctuation": True}, "نعم،لا ٣٫٥ \u200fשלום ሰላም፡ነው።", "نعم لا ٣٫٥ שלום ሰላም ነው"),
        ({"strip_punctuation": True}, "пʼять п’ять की'स", "п'ять п'ять की'स"),
        ({"ignore_case": True, "word_map": {"OK": "Okay", "Cafe\u0301": "bar"}}, "ok okay CAFÉ", "okay okay bar"),
        ({"ignore_case": True, "word_map": {"US": "a", "us": "b"}}, "US us", "b b"),
        ({"strip_punctuation": True, "word_map": {"Mr.": "mister", "&": "and"}}, "Mr. & Mr", "mister and mister"),
        ({"strip_punctuation": True, "word_map": {"uh-huh": "yes", "uh": ""}}, "uh, uh-huh!", "yes"),
    ],
)
def test_rules(rules, text, expected):
    assert normalize(text, Normalization(**rules)) == expected.split()


def test_a_key_that_could_never_match_is_refused():
    with pytest.raises(SpecError, match="single words"):
        Normalization(word_map={"going to": "gonna"})


def test_rules_that_contradict_each_other_are_refused():
    with pytest.raises(DataError, match="'Ok' and 'OK'"):
        normalize("", Normalization(ignore_case=True, word_map={"Ok": "a", "OK": "b"}))
    with pytest.raises(SpecError, match="ignore_case"):
        Normalization(dotless_i=True)


@pytest.mark.parametrize(
    "hypothesis, reference, expected",
    [
        ("STRASSE, dass", "Straße daß", "Straße, dass"),
        ("ışık straße", "IŞIK STRASSE", "IŞIK STRASSE"),
        ("sir Işık", "sır ışık", "sir ışık"),
    ],
)
def test_only_capitals_take_the_spelling_of_the_reference(hypothesis, reference, expected):
    assert spell_capitals_as(hypothesis, reference) == expected


def test_markup():
    assert parse_markup("a/b / {c / (d) e / @}") == [
        "a/b",
        "/",
        Alternatives((("c",), (OptionalWord("d"), "e"), ())),
    ]


@pytest.mark.parametrize("text", ["{ a / b", "a }", "{ { a / b }", "{" * 5000 + "}" * 5000])
def test_broken_markup(text):
    with pytest.raises(DataError, match="braces"):
        parse_markup(text)
