"""sclite's own test data. Set SCTK_SOURCE to a checkout of usnistgov/SCTK."""

import os
import re
import subprocess
from pathlib import Path

import pytest

from runtime.errors import DataError
from tests.test_runtime.test_scoring.support import kinds, scored

pytestmark = pytest.mark.skipif("SCTK_SOURCE" not in os.environ, reason="SCTK_SOURCE names no checkout of SCTK")

DATA = Path(os.environ.get("SCTK_SOURCE", ""), "src/sclite/testdata")
MISSING = ["", "-missall", *(f"-missfile{n}" for n in ("1", "1chanA", "1chanb", "2", "2chanA", "2chanB"))]
PAIRS = [
    *((f"{name}.ref", f"{name}.hyp") for name in ("csrnab", "csrnab1", "tests", "test.turkish")),
    *((f"tests.ref.utf8-{size}bytes", f"tests.hyp.utf8-{size}bytes") for size in (1, 3, 4)),
    *(("stm2ctm_missing.ref.stm", f"stm2ctm_missing.hyp{part}.ctm") for part in MISSING),
    *(
        (f"lvc_ref{ref}.stm", f"lvc_hyp{hyp}.ctm")
        for ref, hyp in zip(["", "", "", *"emrr"], ["", *"cr", "", *"mr", ""], strict=True)
    ),
    ("tests.hyp", "tests.ref"),
    ("demo.ref.txt", "demo.hyp.txt"),
    ("mand_ref.stm", "mand_hyp.ctm"),
    ("test.cantonese.stm", "test.cantonese.ctm"),
    ("tima_ref.ctm", "tima_hyp.ctm"),
]
WITH_OTHER_CAPITALS = [
    ("tests.ref.utf8-2bytes", "tests.hyp.utf8-2bytes", []),
    ("test.ukranian.ref", "test.ukranian.hyp", []),  # Debian's sclite does not know the language
    ("test.vietnamese.ref.trn", "test.vietnamese.hyp.trn", ["babel_vietnamese"]),
]


def theirs(references, hypotheses, *flags):
    """Correct words, substitutions, deletions and insertions. `flags` follow the encoding, so may name a language."""
    formats = [name[-3:] if name.endswith(("stm", "ctm")) else "trn" for name in (references, hypotheses)]
    ids = ["-i", "wsj" if "csrnab" in references else "spu_id"] if formats[0] == "trn" else []
    files = ["-r", DATA / references, formats[0], "-h", DATA / hypotheses, formats[1]]
    encoding = "gb" if "mand" in references else "utf-8"
    command = ["sctk", "sclite", *files, *ids, "-e", encoding, *flags, "-o", "rsum", "stdout"]
    report = subprocess.run(command, capture_output=True, check=True).stdout
    return list(map(int, re.findall(rb"\d+", re.search(rb"\| Sum .*", report)[0])[2:6]))


def ours(references, hypotheses, **options):
    edits = "".join(map(kinds, scored(DATA / references, DATA / hypotheses, **options)))
    return [edits.count(kind) for kind in "CSDI"]


@pytest.mark.parametrize("pair", PAIRS, ids=" ".join)
def test_counts_are_equal(pair):
    assert ours(*pair, ignore_case=True) == theirs(*pair)
    assert ours(*pair, ignore_case=True, optional_words=True) == theirs(*pair, "-D")


@pytest.mark.parametrize("references, hypotheses, language", WITH_OTHER_CAPITALS)
def test_case_beyond_ascii(references, hypotheses, language):
    assert ours(references, hypotheses) == theirs(references, hypotheses, "-s")
    if language:
        assert ours(references, hypotheses, ignore_case=True) == theirs(references, hypotheses, *language)


def test_what_sclite_refuses():
    with pytest.raises(DataError, match="9999"):
        ours("stm2ctm_missing.ref.stm", "stm2ctm_missing.hyp-extra.ctm")
