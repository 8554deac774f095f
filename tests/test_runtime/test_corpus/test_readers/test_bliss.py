import pytest

from runtime.corpus.readers import bliss
from runtime.errors import DataError
from runtime.formats.corpus import Utterance
from tests.test_runtime.test_formats.support import (
    findings_of,
    fuzz_corpus,
    sample,
    save,
    utterances_of,
)

MAIN = """<?xml version="1.0" encoding="utf-8"?>
<corpus name="c">
  <speaker-description name="unused"><gender>male</gender></speaker-description>
  <subcorpus name="dev">
    <speaker name="outer"/>
    <include file="parts/more.xml"/>
  </subcorpus>
  <recording name="r" audio="a.wav">
    <segment start="0" end="1.5" track="1">
      <left-context-orth>before</left-context-orth>
      <orth> größer   &amp;
        <b>mehr</b> </orth>
    </segment>
    <segment start="2" end="inf"><speaker name="own"/><orth/></segment>
    <speaker name="late"/>
  </recording>
</corpus>
"""
MORE = """<corpus name="dev">
  <recording name="q" audio="/b.wav"><segment name="x"><orth>hi</orth></segment></recording>
</corpus>"""


def test_i6_core_sample(shared):
    path, expected = sample(shared, "corpus.xml.gz")
    assert [(each.tag, each.text, each.speaker, each.duration) for each in utterances_of(path)] == [
        (each["tag"], each["orth"], each["speaker"], each["end"]) for each in expected["segments"]
    ]


@pytest.mark.parametrize(
    ("declared", "used"), [("utf-8", "utf-8"), ("utf-8", "utf-16"), ("ISO-8859-1", "latin-1"), ("cp850", "cp850")]
)
def test_nesting_includes_numbering_and_speakers(tmp_path, declared, used):
    save(tmp_path / "parts/more.xml", MORE)
    common = {"audio": f"{tmp_path}/a.wav", "recording": "r"}
    assert utterances_of(save(tmp_path / "c.xml", MAIN.replace("utf-8", declared).encode(used))) == [
        Utterance(tag="c/dev/q/x", text="hi", audio="/b.wav", speaker="outer", recording="q"),
        Utterance(tag="c/r/1", text="größer & mehr", duration=1.5, channel=1, speaker="late", **common),
        Utterance(tag="c/r/2", start=2, speaker="own", **common),
    ]


@pytest.mark.parametrize(
    ("xml", "message"),
    [
        ('<!DOCTYPE c [\n<!ENTITY a "aaaa">]><corpus name="&a;"/>', "line 2: the XML entity 'a'"),
        ('<!DOCTYPE c [<!ENTITY a SYSTEM "c.xml">]><corpus name="c">&a;</corpus>', "the XML entity 'a'"),
        ('<!DOCTYPE c SYSTEM "c.dtd"><corpus name="c">&a;</corpus>', "the XML entity 'a'"),
        ('<corpus name="c"><include file="c.xml"/></corpus>', "includes itself"),
        ('<corpus name="c"><include file="none.xml"/></corpus>', "does not exist"),
        ('<corpus name="c">' + "<a>" * 200, "nested more than 100 deep"),
        ('<corpus name="c">\n<recording name="r">', "not well-formed"),
        ('<corpus name="c"><segment/></corpus>', "<segment> cannot stand inside <corpus>"),
        ("<lexicon/>", "no Bliss corpus"),
    ],
    ids=lambda text: text[:30],
)
def test_refusals(tmp_path, xml, message):
    with pytest.raises(DataError, match=message):
        findings_of(save(tmp_path / "c.xml", xml))


def test_includes_cannot_multiply_without_bound(tmp_path, monkeypatch):
    monkeypatch.setattr(bliss, "MAX_INCLUDES", 50)
    save(tmp_path / "30.xml", '<corpus name="c"/>')
    for level in range(30):
        save(tmp_path / f"{level}.xml", '<corpus name="c">' + f'<include file="{level + 1}.xml"/>' * 2 + "</corpus>")
    with pytest.raises(DataError, match="more than 50 files are included"):
        findings_of(tmp_path / "0.xml")


def test_damaged_files(tmp_path):
    save(tmp_path / "parts/more.xml", MORE)
    fuzz_corpus(save(tmp_path / "c.xml", MAIN))


def test_recordings_of_one_name_are_told_apart_by_their_audio(tmp_path):
    parts = "".join(
        f'<subcorpus name="{name}"><recording name="1" audio="{audio}"><segment/></recording></subcorpus>'
        for name, audio in {"ann": "a.wav", "bob": "b.wav", "eve": "a.wav"}.items()
    )
    utterances = utterances_of(save(tmp_path / "c.xml", f'<corpus name="c">{parts}</corpus>'))
    assert [utterance.recording for utterance in utterances] == ["1", "c/bob/1", "1"]


def test_few_files_that_include_very_many_are_refused_unread(tmp_path, monkeypatch):
    for level in range(20):
        include = f'<include file="{level + 1}.xml"/>'
        save(tmp_path / f"{level}.xml", f'<corpus name="c">{include * 2}</corpus>')
    opened, read_blocks = [], bliss._read_blocks
    monkeypatch.setattr(
        bliss, "_read_blocks", lambda path, encoding: opened.append(path) or read_blocks(path, encoding)
    )
    with pytest.raises(DataError, match="more than 100,000 files"):
        utterances_of(tmp_path / "0.xml")
    assert len(opened) < 50


def test_a_comment_may_be_long_up_to_the_limit(tmp_path, monkeypatch):
    source = save(tmp_path / "c.xml", '<corpus name="c"><!--' + "a line\n" * 200_000 + "--></corpus>")
    assert utterances_of(source) == []
    monkeypatch.setattr(bliss, "MAX_TOKEN_BYTES", 100_000)
    with pytest.raises(DataError, match="a comment or a tag is longer"):
        utterances_of(source)
