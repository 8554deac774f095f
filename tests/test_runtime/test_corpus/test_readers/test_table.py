import csv
import io
import unicodedata

import pytest
from hypothesis import given
from hypothesis import strategies as st

from runtime.errors import DataError
from runtime.formats.corpus import Utterance
from runtime.formats.text import clean_transcript
from tests.test_runtime.test_formats.support import (
    assert_problems,
    findings_of,
    fuzz_corpus,
    save,
    seeded,
    utterances_of,
)

CLEAN = 'id,audio,text,start,end,speaker\nu1,a.wav,"schön, gut",0.5,1.25,Zoë\nu2,sub/b.flac,"say ""hi""",61.125,62,\n'
SEMICOLONS = (
    'id;audio;text;start;end;speaker\nu1;a.wav;schön, gut;0,5;1,25;Zoë\nu2;sub/b.flac;"say ""hi""";61,125;62;\n'
)
VARIANTS = {
    "clean": CLEAN,
    "byte-order mark and CRLF": CLEAN.replace("\n", "\r\n").encode("utf-8-sig"),
    "UTF-16 with tabs": SEMICOLONS.replace(";", "\t").encode("utf-16"),
    "Windows-1252 with semicolons": ("sep=;\n" + SEMICOLONS).encode("cp1252"),
    "decomposed accents": unicodedata.normalize("NFD", CLEAN),
    "titles and empty rows": "My corpus,,\nAudio,recorded in May\n\n" + CLEAN.replace("\n", "\n,,,,,\n\n"),
    "other names": CLEAN.replace("id,audio,text,start,end", " Utt-ID ,WAV file,Transcript,Start (s),End Time"),
    "spaces around cells": CLEAN.replace(",a.wav,", " , a.wav , ").replace('gut",', 'gut" ,'),
    "joined files": CLEAN.replace("u2,", CLEAN.partition("\n")[0] + "\nu2,"),
    "backslashes": CLEAN.replace("sub/", ".\\sub\\"),
    "clock times": CLEAN.replace("61.125,62", "0:01:01.125,1:02"),
    "milliseconds": CLEAN.replace("start,end", "start_ms,end [ms]")
    .replace("0.5,1.25", "500,1250")
    .replace("61.125,62", "61125,62000"),
    "a cell of two lines": CLEAN.replace("schön, gut", "schön,\ngut"),
    "the same with tabs": SEMICOLONS.replace(";", "\t").replace("schön, gut", '"schön,\ngut"'),
    "empty columns": "".join(f",{line},,\n" for line in CLEAN.splitlines()),
}


@pytest.mark.parametrize("variant", VARIANTS)
def test_every_way_of_saving_gives_the_same_corpus(tmp_path, variant):
    first = {"tag": "u1", "text": "schön, gut", "start": 0.5, "duration": 0.75, "speaker": "Zoë", "recording": "a"}
    second = {"tag": "u2", "text": 'say "hi"', "start": 61.125, "duration": 0.875, "recording": "sub/b"}
    assert utterances_of(save(tmp_path / "manifest.txt", VARIANTS[variant])) == [
        Utterance(audio=f"{tmp_path}/a.wav", **first),
        Utterance(audio=f"{tmp_path}/sub/b.flac", **second),
    ]


@seeded
@given(st.lists(st.text("ab ,;\"|é'"), min_size=1, max_size=4), st.sampled_from(",;\t"), st.sampled_from([0, 1]))
def test_whatever_python_writes_is_read_back(tmp_path, texts, delimiter, quoting):
    table = io.StringIO()
    rows = [["text", "audio"], *([text, f"{number}.wav"] for number, text in enumerate(texts))]
    csv.writer(table, delimiter=delimiter, quoting=quoting).writerows(rows)
    utterances = utterances_of(save(tmp_path / "manifest.csv", table.getvalue()))
    assert [utterance.text for utterance in utterances] == [clean_transcript(text) for text in texts]


def test_common_voice_has_loose_quotes_and_a_folder_of_clips(tmp_path):
    save(tmp_path / "clips/a.mp3", "")
    manifest = save(tmp_path / "dev.tsv", 'client_id\tpath\tsentence_id\tsentence\tage\nc\ta.mp3\t7\t"Go, he said\n')
    [utterance] = utterances_of(manifest)
    assert (utterance.audio, utterance.text, utterance.speaker) == (f"{tmp_path}/clips/a.mp3", '"Go, he said', "c")


def test_without_ids_utterances_are_named_for_their_audio(tmp_path):
    rows = f"audio,text,start,channel\nx/a.wav,1,,\n{tmp_path}/m/y/a.wav,2,0,0\n../z/a.wav,3,,\nx/a.wav,4,1.5,B\n"
    tags = [utterance.tag for utterance in utterances_of(save(tmp_path / "m/manifest.csv", rows))]
    assert tags == ["x/a", "y/a", "z/a", "x/a-ch1-00001500"]


def test_two_columns_need_no_header(tmp_path):
    utterances = utterances_of(save(tmp_path / "list.txt", "a.wav|one, two\nb.wav|audio\n"))
    assert [(utterance.tag, utterance.text) for utterance in utterances] == [("a", "one, two"), ("b", "audio")]


def test_a_row_of_totals_is_no_utterance(tmp_path):
    _, problems = findings_of(save(tmp_path / "m.csv", "audio,text,duration\na.wav,one,1\nTotal,,1"))
    assert_problems(problems, "line 3: .*'Total' is not the name of an audio file")


def test_audio_or_text_may_be_absent_but_not_overlooked(tmp_path):
    assert utterances_of(save(tmp_path / "m.csv", "id,text\na,one")) == [Utterance(tag="a", text="one")]
    with pytest.raises(DataError, match="nothing for 'audio'"):
        utterances_of(save(tmp_path / "m.csv", "id,text,Datei\na,one,a.wav"))
    with pytest.raises(DataError, match="nothing for 'text'"):
        utterances_of(save(tmp_path / "m.csv", "audio,Satz\na.wav,one"))
    assert len(utterances_of(tmp_path / "m.csv", needs_text=False)) == 1


def test_all_faulty_rows_are_named(tmp_path):
    rows = ["audio,start,end,text", "a.wav,0,1,one, two", "b.wav,x,1,t", "c.wav,2,1,t", ",0,1,t", "Total"]
    rows += ['d.wav,0,"1,234",t', "e.wav,0,0.5,t", "e.wav,0,1,t", 'f.wav,0,1,"open', 'g.wav,0,1,shut"', 'h.wav,0,1,"x']
    utterances, problems = findings_of(save(tmp_path / "m.csv", "\n".join(rows)))
    assert [utterance.tag for utterance in utterances] == ["e"]
    assert_problems(
        problems,
        "m.csv, line 2: .*5 cells under 4 column names",
        "line 3: .*the start must be a time in seconds, not 'x'",
        "line 4: .*starts at 2 s, after its end",
        "line 5: .*names no audio file",
        "line 6: .*1 cells under 4",
        "line 7: .*'1,234' could have a decimal mark or a thousands separator",
        "line 9: duplicate id: 'e' is also in .*line 8",
        "line 10: .*swallows the next rows",
        "line 12: .*quotation mark is misplaced",
    )


@pytest.mark.parametrize(
    ("header", "message"),
    [("wav,sentence,transcript", "line 1: both 'sentence' and 'transcript'"), ("Datei,a,Satz", "found 'Datei', 'a'")],
)
def test_unclear_columns_can_be_chosen(tmp_path, header, message):
    manifest = save(tmp_path / "m.csv", f"{header}\na.wav,no,yes\n")
    with pytest.raises(DataError, match=message):
        utterances_of(manifest)
    audio, _, text = header.split(",")
    [utterance] = utterances_of(manifest, columns={"audio": audio, "text": text}, audio_root="/data")
    assert (utterance.audio, utterance.text) == ("/data/a.wav", "yes")


@pytest.mark.parametrize("content", [CLEAN, SEMICOLONS.replace(";", "\t")], ids=["csv", "tsv"])
def test_damaged_files(tmp_path, content):
    fuzz_corpus(save(tmp_path / "manifest", content))


@pytest.mark.parametrize("times", ["10800000,10801500", "3:00:00,3:00:01.5"])
def test_milliseconds_reach_hours_into_a_recording(tmp_path, times):
    [utterance] = utterances_of(save(tmp_path / "manifest.csv", f"audio,text,start_ms,end_ms\na.wav,hi,{times}\n"))
    assert (utterance.start, utterance.duration) == (10800, 1.5)


@pytest.mark.parametrize("name", ["start_sample", "Start (min)", "offset_frames"])
def test_a_start_in_an_unknown_unit_is_not_passed_over(tmp_path, name):
    with pytest.raises(DataError, match=r"line 1: .* seems to be the start"):
        utterances_of(save(tmp_path / "manifest.csv", f"id,audio,text,{name}\nu1,a.wav,hi,8\n"))
