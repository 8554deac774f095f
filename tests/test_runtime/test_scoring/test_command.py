import gzip
import io
import json
import random
import sys

import pytest

from runtime.cli import main
from runtime.errors import DataError
from runtime.scoring import alignment
from tests.test_runtime.test_scoring.support import scored

REFERENCES = {
    "ref.py": "{'ann-1': 'the café is open', 'bob-1': 'good night'}",
    "ref.trn": "the café is open (ann-1)\ngood night (bob-1)\n",
    "ref.stm": ";; a comment\nann-1 1 ann 0.0 2.0 <o,f0> the café is open\nbob-1 1 bob 0.0 1.5 good night\n",
    "ref.jsonl": '{"id": "ann-1", "text": "the café is open"}\n{"id": "bob-1", "text": "good night"}\n',
    "text": "ann-1 the café is open\nbob-1 good night\n",
}
HYPOTHESES = {
    "hyp.py": "{'bob-1': 'good night all', 'ann-1': 'the café opens'}",
    "nbest.py": "{'bob-1': [(-2, 'good'), (-1, 'good night all')], 'ann-1': [(0, 'the café opens')]}",
    "hyp.trn": "good night all (bob-1)\nthe café opens (ann-1)\n",
    "hyp.ctm": "ann-1 1 0.0 0.1 the\nann-1 1 0.2 0.1 café 0.9\nann-1 1 0.4 0.1 opens\n"
    "bob-1 1 0.0 0.1 good\nbob-1 1 0.2 0.1 night\nbob-1 1 0.4 0.1 all\n",
    "hyp.txt": "bob-1\tgood night all\nann-1\tthe café opens\n",
}
COUNTS = {"wer": 50, "errors": 3, "words": 6, "substitutions": 1, "deletions": 1, "insertions": 1}


@pytest.fixture(autouse=True)
def files(tmp_path, monkeypatch, in_process):
    monkeypatch.chdir(tmp_path)
    for name, text in (REFERENCES | HYPOTHESES).items():
        (tmp_path / name).write_text(text, encoding="utf-8")


@pytest.fixture
def score(capsys):
    def run(*arguments, status=0):
        assert main(["score", *arguments]) == status
        printed = capsys.readouterr()
        return printed.err if status else json.loads(printed.out) if "--json" in arguments else printed.out

    return run


@pytest.mark.parametrize("references", REFERENCES)
@pytest.mark.parametrize("hypotheses", HYPOTHESES)
def test_every_pair_of_formats_is_known_by_name_and_by_content(tmp_path, references, hypotheses):
    (tmp_path / "a").write_text(REFERENCES[references], encoding="utf-16", newline="\r\n")
    (tmp_path / "b").write_bytes(gzip.compress(HYPOTHESES[hypotheses].encode("cp1252")))
    for pair in [(references, hypotheses), ("a", "b")]:
        assert [(each.tag, each.counts.errors) for each in scored(*pair)] == [("ann-1", 2), ("bob-1", 1)]


def test_corpora_of_other_tools_as_references(score, tmp_path):
    (tmp_path / "ref.csv").write_text("id;text\nann-1;the café is open\nbob-1;good night\n", encoding="utf-8")
    (tmp_path / "kaldi").mkdir()
    (tmp_path / "kaldi/text").write_text(REFERENCES["text"], encoding="utf-8")
    (tmp_path / "kaldi/wav.scp").write_text("ann-1 touch ran |\nbob-1 touch ran |\n")
    for references in ("ref.csv", "kaldi", "kaldi/text"):
        assert score(references, "hyp.ctm", "--json").items() >= COUNTS.items()
    assert not list(tmp_path.rglob("ran"))


@pytest.mark.parametrize("delimiter", ",;\t")
def test_a_table_is_known_by_its_header_under_any_name(score, tmp_path, delimiter):
    for name, text in {"ref.txt": "good night", "heard.txt": "good knight"}.items():
        (tmp_path / name).write_text(f"id{delimiter}text\nbob-1{delimiter}{text}\n")
    result = score("ref.txt", "heard.txt", "--json")
    assert (result["sentences"], result["words"], result["errors"]) == (1, 2, 1)


def test_references_with_further_columns_need_no_audio(score, tmp_path):
    (tmp_path / "ref.csv").write_text("id,text,notes\nann-1,the café is open,\nbob-1,good night,noisy\n", "utf-8")
    assert score("ref.csv", "hyp.py", "--json").items() >= COUNTS.items()


@pytest.mark.parametrize(
    "name, text",
    [
        ("nemo.json", '{"audio_filepath": "a.wav", "duration": 1, "text": "a b", "pred_text": "a"}'),
        ("out.jsonl", '{"id": "u1", "reference": "a b", "prediction": "a"}'),
        ("out.csv", "id,text,Hypothesis\nu1,a b,a"),
        ("out.txt", "id\tref\thyp\nu1\ta b\ta"),
    ],
)
def test_a_file_with_both_sides_is_scored_against_itself(score, tmp_path, name, text):
    (tmp_path / name).write_text(text)
    assert score(name, name, "--json")["wer"] == 50


def test_hypotheses_in_an_unknown_column_are_not_overlooked_in_silence(tmp_path, capsys):
    (tmp_path / "out.csv").write_text("id,text,mine\nu1,a b,a")
    main(["score", "out.csv", "out.csv"])
    assert "name it pred_text" in capsys.readouterr().err


def test_sclites_notation_and_ids_count_on_both_sides(tmp_path):
    text = "well {breath} open (KIM-1)\nclose { the / that } gate @ noon;tag (kim-2)\n"
    (tmp_path / "a.trn").write_text(text)
    (tmp_path / "b.trn").write_text(text.lower())
    assert [(each.counts.errors, each.counts.length) for each in scored("a.trn", "b.trn")] == [(0, 3), (0, 4)]


def test_written_files_keep_words_that_look_like_tags(score, tmp_path):
    (tmp_path / "odd.py").write_text("{'u1': 'a;b c* d'}")
    score("odd.py", "odd.py", "--output", "out")
    for name in ("hypotheses.trn", "hypotheses.ctm"):
        assert score("odd.py", f"out/reports/{name}", "--json")["errors"] == 0


def test_case_is_ignored_in_any_script_and_the_difference_from_sclite_is_said(tmp_path, capsys):
    (tmp_path / "a.trn").write_text("İzmir IŞIK Straße Їжа (u-1)", encoding="utf-8")
    (tmp_path / "b.trn").write_text("izmir ışık STRASSE їжа (u-1)", encoding="utf-8")
    main(["score", "a.trn", "b.trn", "--ignore-case"])
    printed = capsys.readouterr()
    assert "0 errors in 4 words" in printed.out and "Normalisation: case ignored" in printed.out
    assert "sclite ignores that of A to Z alone" in printed.err


def test_an_ascii_terminal_gets_escapes_and_valid_json(monkeypatch, tmp_path):
    (tmp_path / "a.trn").write_text("café 𠮷 (u-1)", encoding="utf-8")

    def printed(option):
        monkeypatch.setattr(sys, "stdout", io.TextIOWrapper(io.BytesIO(), encoding="ascii"))
        assert main(["score", "a.trn", "a.trn", option]) == 0
        return sys.stdout.buffer.getvalue().decode("ascii")

    assert "REF: caf\\u00e9" in printed("--alignments")
    assert [word for _, word, _ in json.loads(printed("--json"))["utterances"][0]["alignment"]] == ["café", "𠮷"]


def test_json(score):
    result = score("ref.stm", "hyp.ctm", "--json")
    assert result.items() >= COUNTS.items()
    assert (result["characters"], result["character_errors"], result["sentence_errors"]) == (22, 6, 2)
    assert {name: figures["errors"] for name, figures in result["speakers"].items()} == {"ann": 2, "bob": 1}
    assert {"kind": "S", "reference": "open", "hypothesis": "opens", "count": 1} in result["confusions"]
    assert result["utterances"][1]["alignment"][-1] == ["I", "", "all"]


def test_json_holds_any_words_and_none(score, tmp_path):
    (tmp_path / "odd").write_text('u1 "a" b\\ \x07\nu2\n')
    (tmp_path / "less").write_text('u1 "a" \x07\nu2\n')
    first, second = (each["alignment"] for each in score("odd", "less", "--json")["utterances"])
    assert (first, second) == ([["C", '"a"', '"a"'], ["D", "b\\", ""], ["C", "\x07", "\x07"]], [])


def test_text(score):
    printed = score("ref.trn", "hyp.trn", "--details", "--alignments")
    assert "REF: the café is open\nHYP: the café ** opens\n              D  S\n" in printed
    assert "WER  50.00%  3 errors in 6 words" in printed
    assert "bob 1 2 0 0 1 1 50.00" in " ".join(printed.split())


def test_comparison(score):
    comparison = score("ref.py", "hyp.py", "--compare", "text", "--json")["comparison"]
    assert (comparison["wer"], comparison["difference"]) == (0, -50)
    assert comparison["p_value"] == pytest.approx(0.5, abs=0.02)
    assert "not significant" in score("ref.py", "hyp.py", "--compare", "text")


def test_normalisation_is_explicit(score, tmp_path, capsys):
    (tmp_path / "loud").write_text("ann-1 The cafe\u0301's [noise] OPEN!\nbob-1 uh Good night.", encoding="utf-8")
    (tmp_path / "map").write_text("café's café is\n\nuh\n", encoding="utf-8")
    main(["score", "text", "loud"])
    assert "2 of the errors differ in case alone" in capsys.readouterr().err
    options = ["--ignore-case", "--strip-punctuation", "--drop-bracketed", "--word-map", "map"]
    assert score("text", "loud", *options, "--json")["errors"] == 0


def test_written_files_score_the_same(score):
    score("ref.py", "hyp.py", "--output", "out")
    for pair in ["references.py hypotheses.py", "reports/references.stm reports/hypotheses.ctm"]:
        assert score(*(f"out/{name}" for name in pair.split()), "--json").items() >= COUNTS.items()


def test_words_are_still_scored_when_characters_are_too_many(score, monkeypatch):
    monkeypatch.setattr(alignment, "MAX_CELLS", 50)
    assert score("ref.py", "hyp.py", "--json").items() >= (COUNTS | {"cer": None}).items()
    assert "CER unknown" in score("ref.py", "hyp.py")


@pytest.mark.parametrize(
    "name, text, message",
    [
        ("h.py", "{'ann-1': '', 'eve-1': 'x'}", "1 missing (bob-1) and 1 surplus (eve-1)"),
        ("h.trn", "a (ann-1)\nb (bob-1)\nc (ann-1)", "more than one entry for ann-1"),
        ("h.trn", "a (ann-1)\nb", "line 2: the id in parentheses is missing"),
        ("h.ctm", "ann-1 2 0 1 a", "ann-1 (channel 2)"),
        ("h.ctm", "ann-1 1 soon 1 a", "line 1: 'soon' is not a number"),
        ("h.ctm", "ann-1 1 * * <ALT>", "line 1: <ALT> is misplaced"),
        ("h.ctm", "ann-1 1 * * <ALT_BEGIN>\nann-1 1 0 1 a", "ends between <ALT_BEGIN> and <ALT_END>"),
        ("h.trn", "a { (ann-1)\nb (bob-1)", "h.trn, utterance ann-1: its braces"),
        ("h.stm", "ann-1 1 ann 2 1 a", "ends before it starts"),
        ("h.txt", "", "h.txt is empty"),
    ],
)
def test_refusals(score, tmp_path, name, text, message):
    (tmp_path / name).write_text(text)
    assert message in score("ref.stm", name, status=2)


@pytest.mark.parametrize(
    "said, heard",
    [
        ("the café is open\ngood night\n", "the café opens\ngood knight\n"),
        ("It's open\nWell, no\n1984 was long ago", "It's shut\nWell, no\n1984 was"),
        ("THE CAFÉ\nTHE END", "THE CAFÉ\nTHE END"),
        ("a café", "the café"),
        ("ann-1 the café", "the café"),
        ("the café", "ann-1 the café"),
    ],
)
def test_sentences_without_ids_are_refused(score, tmp_path, said, heard):
    (tmp_path / "said").write_text(said, encoding="utf-8")
    (tmp_path / "heard").write_text(heard, encoding="utf-8")
    assert "seem to begin with words, not ids" in score("said", "heard", status=2)


@pytest.mark.parametrize(
    "ids, name",
    [("a b", "said"), ("uttA uttB", "said"), ("1 2", "said"), ("beep busy", "text"), ("beep busy", "s.trn")],
)
def test_ids_without_digits_still_count(tmp_path, ids, name):
    line = "good night ({})\n" if name.endswith(".trn") else "{} good night\n"
    (tmp_path / name).write_text("".join(map(line.format, ids.split())))
    (tmp_path / "heard").write_text("".join(f"{tag} good\n" for tag in ids.split()))
    assert [(each.tag, each.counts.errors) for each in scored(name, "heard")] == [(tag, 1) for tag in ids.split()]


def test_empty_references_are_refused(score, tmp_path):
    (tmp_path / "empty").write_text("{}")
    assert "no utterances" in score("empty", "empty", status=2)


def test_mangled_files_are_scored_or_refused(tmp_path):
    rng = random.Random(0)
    scraps = ["", " ", "\n", "{", "}", "/", "@", "(", ")", ";;", "-", "nan", "1e999", ",", "<", "\0"]
    outcomes = set()
    for _ in range(400):
        name, text = rng.choice(list((REFERENCES | HYPOTHESES).items()))
        for _ in range(rng.randint(1, 3)):
            position = rng.randrange(len(text))
            text = text[:position] + rng.choice(scraps) + text[position + rng.randint(0, 4) :]
        (tmp_path / f"mangled.{name}").write_text(text, encoding="utf-8")
        try:
            outcomes.add(bool(scored(f"mangled.{name}", f"mangled.{name}", optional_words=True)))
        except DataError:
            outcomes.add(False)
    assert outcomes == {True, False}
