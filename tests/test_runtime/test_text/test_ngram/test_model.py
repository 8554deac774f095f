import gzip
import json
import math
import os
import subprocess

import numpy as np
import pytest

from runtime.errors import DataError
from runtime.formats import arpa as arpa_format
from runtime.formats.arpa import Arpa, Ngrams, read_arpa, write_arpa
from runtime.text.ngram.kneser_ney import estimate
from runtime.text.ngram.model import NgramModel
from tests.test_runtime.test_text.test_ngram.support import as_dict, pruned, random_sentences

SMALL = """\\data\\
ngram 1=5
ngram 2=3

\\1-grams:
-2\t<unk>
-99\t<s>\t-0.5
-1\t</s>
-0.6\ta\t-0.25
-0.7\tnäh\u00a0b

\\2-grams:
-0.1\t<s> a
-0.2\ta näh\u00a0b
-0.3\ta </s>

\\end\\
"""


def load(tmp_path, content):
    path = tmp_path / "lm.arpa"
    path.write_bytes(content.encode() if isinstance(content, str) else content)
    return NgramModel.load(path)


def log10_score(model, words):
    return model.score(words) / math.log(10)


def textbook_score(entries, order, words):
    def conditional(ngram):
        if ngram in entries:
            return entries[ngram][0]
        return entries.get(ngram[:-1], (0, 0))[1] + conditional(ngram[1:])

    marked = ("<s>", *(word if (word,) in entries else "<unk>" for word in words), "</s>")
    return sum(conditional(marked[max(0, end - order) : end]) for end in range(2, len(marked) + 1))


@pytest.mark.parametrize(
    "content",
    [
        SMALL,
        SMALL.replace("\n", "\r\n"),
        SMALL.replace("\t", "  ").replace("\n", " \n "),
        SMALL.replace("<unk>", "<UNK>"),
        SMALL.replace("ngram 2=3", "ngram 2 = 3\nngram 3=0"),
        SMALL.rstrip(),
        "\ufeff" + SMALL,
        "Written by some toolkit\n\n" + SMALL,
        gzip.compress(SMALL.encode(), mtime=0),
    ],
    ids=["plain", "crlf", "spaces", "upper-unk", "empty-order", "no-newline", "bom", "preamble", "gzip"],
)
def test_scores_worked_out_by_hand(tmp_path, content):
    model = load(tmp_path, content)
    assert log10_score(model, ["a"]) == pytest.approx(-0.1 - 0.3)
    assert log10_score(model, ["a", "näh\u00a0b"]) == pytest.approx(-0.1 - 0.2 - 1)
    assert log10_score(model, ["a", "zebra"]) == pytest.approx(-0.1 - 0.25 - 2 - 1)
    assert log10_score(model, []) == pytest.approx(-0.5 - 1)


def test_a_closed_vocabulary_gives_unknown_words_a_tiny_probability(tmp_path):
    model = load(tmp_path, SMALL.replace("-2\t<unk>\n", "").replace("1=5", "1=4"))
    assert log10_score(model, ["zebra"]) == pytest.approx(-0.5 - 100 - 1)


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("", "no .data. section"),
        ("one two three\n", "no .data. section"),
        (SMALL.replace("\n", "\r"), "carriage return alone"),
        (SMALL.encode("utf-16"), "in UTF-16"),
        (b"mmap lm http", "KenLM's binary format"),
        (SMALL.removesuffix("\\end\\\n"), "cut short"),
        (gzip.compress(SMALL.encode(), mtime=0)[:-20], "ended before"),
        (SMALL.replace("2=3", "2=4"), "announces 4 2-grams, but it holds 3"),
        (SMALL.replace("2=3", "2=2"), "announces 2 2-grams, but it holds 3"),
        (SMALL.replace("2=3", "2=3000000000"), "more than 2,147,483,645 n-grams"),
        (SMALL.replace("ngram 2=3", ""), "does not announce the .2-grams"),
        (SMALL.replace("<s> a", "a"), "'-0.1 a' is not a probability, 2 word"),
        (SMALL.replace("<s> a", "<s> c"), "'c' occurs in a 2-gram but not"),
        (SMALL.replace("<s> a", "a </s>"), "'a </s>' is listed twice"),
        (SMALL.replace("<unk>", "a"), "'a' is listed twice"),
        (SMALL.replace("-0.3", "-0,3"), "-0,3"),
        (SMALL.replace("-0.3", "nan"), "has the score nan"),
        (SMALL.replace("</s>", "end"), "no 1-gram </s>"),
        (SMALL.encode("latin-1"), "not UTF-8"),
        (SMALL.replace("2=3", "2=3\nngram 3=1").replace("\\end", "\\3-grams:\n-1 a a a\n\\end"), "lists 'a a a' but"),
    ],
    ids=lambda value: value if len(value) < 40 else "file",
)
def test_faulty_files_are_refused_by_name(tmp_path, content, message):
    with pytest.raises(DataError, match=f"lm.arpa.*{message}"):
        load(tmp_path, content)


@pytest.mark.parametrize("name", ["lm.arpa", "lm.arpa.gz"])
def test_writing_and_reading_in_many_blocks_keeps_the_model(tmp_path, monkeypatch, name):
    monkeypatch.setattr(arpa_format, "_BLOCK_BYTES", 97)
    monkeypatch.setattr(arpa_format, "_BLOCK_LINES", 7)
    arpa = estimate([*random_sentences(0, 50), ["\\end\\", "12", "\\2-grams:"]], 3)
    write_arpa(tmp_path / name, arpa)
    written, read = as_dict(arpa), as_dict(read_arpa(tmp_path / name))
    assert list(read) == list(written)
    assert all(read[ngram] == pytest.approx(written[ngram], rel=1e-6) for ngram in written)


def test_numbers_are_written_with_the_digits_that_python_gives(tmp_path):
    numbers = np.float32([0, -99, 1, -0.5, -9.9999999, 1e-45, *-(10 ** np.random.default_rng(0).uniform(-9, 3, 5000))])
    words = [f"w{row}" for row in range(len(numbers))]
    write_arpa(tmp_path / "lm", Arpa(words, [Ngrams(np.arange(len(words), dtype=np.int32)[:, None], numbers, numbers)]))
    written = [float(line.split()[0]) for line in (tmp_path / "lm").read_text().splitlines() if "\tw" in line]
    assert written == [float(f"{number:.8g}") for number in numbers.tolist()]


def test_the_unknown_word_may_stand_anywhere_and_in_longer_ngrams():
    sentences = [["<UNK>" if word == "w2" else word for word in words] for words in random_sentences(0, 300, 6)]
    arpa = estimate(sentences, 3)
    swapped = {"<unk>": "unseen", "<UNK>": "<unk>"}
    arpa = pruned(Arpa([swapped.get(word, word) for word in arpa.words], arpa.ngrams), seed=0)
    model, entries = NgramModel(arpa), as_dict(arpa)
    for words in random_sentences(9, 200, num_words=7):
        assert log10_score(model, words) == pytest.approx(textbook_score(entries, 3, words), abs=1e-4)


def test_words_with_spaces_are_not_written(tmp_path):
    with pytest.raises(DataError, match="cannot hold the word 'a b'"):
        write_arpa(tmp_path / "lm.arpa", estimate([["a b"]], 2))


@pytest.mark.parametrize("order", [1, 2, 3, 5])
def test_scores_follow_the_back_off_rule_in_pruned_models(order):
    arpa = pruned(estimate(random_sentences(order, 300, num_words=6), order), seed=order)
    model, entries = NgramModel(arpa), as_dict(arpa)
    for words in random_sentences(9, 200, num_words=7):
        assert log10_score(model, words) == pytest.approx(textbook_score(entries, order, words), abs=1e-4)


@pytest.mark.skipif("KENLM_PYTHON" not in os.environ, reason="set KENLM_PYTHON to an interpreter that has kenlm")
@pytest.mark.parametrize("order", [2, 3, 5])
@pytest.mark.parametrize("prune", [False, True])
def test_scores_equal_those_of_kenlm(tmp_path, order, prune):
    arpa = estimate(random_sentences(order, 2000), order)
    write_arpa(tmp_path / "lm.arpa", pruned(arpa, seed=0) if prune else arpa)
    sentences = random_sentences(9, 500, num_words=33)
    script = """
import json, kenlm, sys
model = kenlm.Model(sys.argv[1])
print(json.dumps([model.score(line) for line in sys.stdin]))
"""
    command = [os.environ["KENLM_PYTHON"], "-c", script, tmp_path / "lm.arpa"]
    expected = subprocess.check_output(command, input="".join(" ".join(words) + "\n" for words in sentences), text=True)
    model = NgramModel.load(tmp_path / "lm.arpa")
    assert [log10_score(model, words) for words in sentences] == pytest.approx(json.loads(expected), abs=1e-4)


def test_of_two_end_markers_the_first_counts_as_in_kenlm(tmp_path, caplog):
    unigrams = "-1 <unk> 0\n0 <s> -0.3\n0 </s> -0.3\n-0.7 </s> 0\n-0.5 good -0.2\n-0.6 night -0.1\n"
    bigrams = "-0.2 <s> good\n-0.1 good night\n"
    path = tmp_path / "lm.arpa"
    path.write_text(f"\\data\\\nngram 1=6\nngram 2=2\n\\1-grams:\n{unigrams}\\2-grams:\n{bigrams}\\end\\\n")
    assert NgramModel.load(path).score(["good", "night"]) == pytest.approx(-0.4 * math.log(10))
    assert "</s> twice" in caplog.text
