import gzip
import math

import pytest

from runtime.errors import DataError
from runtime.formats.lexicon import read_lexicon, write_lexicon
from tests.test_runtime.test_formats.support import fuzz, save

CMUDICT = ";;; notes\nread  R IY1 D # verb\nread(2)  R EH1 D\n#sharp  SH\n;semi  S\n(paren)  P\n"
KALDI = "<unk> SPN\nread R IY D #1\nöl 2 l\nnew york\tn j\n"
WITH_PROBABILITIES = "read 1 R IY D\nread\t0.25\tR EH D\nöl 1.0 2 l\n"
BLISS = """<?xml version="1.0" encoding="utf-8"?>
<lexicon>
  <phoneme-inventory><phoneme><symbol>R</symbol></phoneme></phoneme-inventory>
  <lemma special="blank"><orth>[BLANK]</orth><orth/><phon>blank</phon></lemma>
  <lemma special="unknown"><orth>[UNKNOWN]</orth><synt><tok>&lt;UNK&gt;</tok></synt></lemma>
  <lemma><orth> read </orth><phon>R IY D</phon><phon weight="0.25">R EH D</phon></lemma>
  <lemma><orth>öl</orth><orth>oel</orth><orth>o el</orth><phon score="0.5">2
    l</phon></lemma>
</lexicon>
"""
READ = {"R IY D": 1, "R EH D": 0.25}
FILES = {
    CMUDICT: {"read": {"R IY1 D": 1, "R EH1 D": 1}, "#sharp": {"SH": 1}, ";semi": {"S": 1}, "(paren)": {"P": 1}},
    KALDI: {"<unk>": {"SPN": 1}, "read": {"R IY D": 1}, "öl": {"2 l": 1}},
    WITH_PROBABILITIES: {"read": READ, "öl": {"2 l": 1}},
    "read 1 0.2 1 1 R IY D\nread 0.25 0.3 1.1 0.9 R EH D\n": {"read": READ},
    BLISS: {"read": READ, "öl": {"2 l": 0.6065}, "oel": {"2 l": 0.6065}},
}
NAMES = ["cmudict", "kaldi", "lexiconp", "silprob", "bliss"]


def probabilities(path):
    return {
        word: {" ".join(phones): round(math.exp(-cost), 4) for phones, cost in variants.items()}
        for word, variants in read_lexicon(path).items()
    }


@pytest.mark.parametrize("text", FILES, ids=NAMES)
def test_each_format_is_read_and_survives_writing(tmp_path, text):
    for content in (text, gzip.compress(text.encode()), text.replace("\n", "\r\n").encode("utf-16")):
        assert probabilities(save(tmp_path / "lexicon", content)) == FILES[text]
    write_lexicon(tmp_path / "copy", read_lexicon(tmp_path / "lexicon"))
    assert probabilities(tmp_path / "copy") == FILES[text]


def test_a_line_without_a_probability_can_be_added_to_lines_with_one(tmp_path):
    text = "read 1 R IY D\nread 0.25 R EH D\nrare 1e-04 R\nsil 1 0.2 1 1 S\nöl 2 l\nnew N\n"
    expected = {"read": READ, "rare": {"R": 1e-4}, "sil": {"S": 1}, "öl": {"2 l": 1}, "new": {"N": 1}}
    assert probabilities(save(tmp_path / "lexicon", text)) == expected
    sampa = save(tmp_path / "lexicon", "în 1 n\nmână m 1 n @\ncât k 1 t\n")
    write_lexicon(tmp_path / "copy", read_lexicon(sampa))
    assert probabilities(sampa) == probabilities(tmp_path / "copy")
    assert probabilities(sampa) == {"în": {"1 n": 1}, "mână": {"m 1 n @": 1}, "cât": {"k 1 t": 1}}


def test_bliss_is_read_in_the_encoding_that_it_declares(tmp_path):
    text = '<?xml version="1.0" encoding="ISO-8859-15"?><lexicon><lemma><orth>œuf</orth><phon>9 f</phon></lemma>'
    assert list(read_lexicon(save(tmp_path / "lexicon", f"{text}</lexicon>".encode("iso-8859-15")))) == ["œuf"]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("a A\nb\n", "line 2: 'b' has no phones"),
        ("a 0.5 A\nb 7 B\n", "line 2: the probability"),
        ("a 0.5 A\nb n/a 0.5 B\n", "line 2: 0.5 stands among the phones of 'b'"),
        ('<?xml version="1.0" encoding="other"?><lexicon/>', "its encoding cannot be read"),
        (";;; nothing\n", "holds no pronunciations"),
        ('<?xml version="1.0"?><corpus/>', "no Bliss lexicon"),
        ('<lexicon xmlns="http://www.w3.org/2005/01/pronunciation-lexicon"/>', "no Bliss lexicon"),
        ("<lexicon><lemma>", "not well-formed"),
        ('<!DOCTYPE lexicon [<!ENTITY a "b">]><lexicon/>', "entities"),
        ('<lexicon><lemma><orth>a</orth><phon weight="0">A</phon></lemma></lexicon>', "lemma 'a'.*above 0"),
    ],
)
def test_a_fault_is_named(tmp_path, text, message):
    with pytest.raises(DataError, match=message):
        read_lexicon(save(tmp_path / "lexicon", text))


@pytest.mark.parametrize("text", FILES, ids=NAMES)
def test_damaged_files_are_read_or_refused(tmp_path, text):
    fuzz(read_lexicon, save(tmp_path / "lexicon", text), count=60)
