"""Pronunciation lexicons."""

from collections.abc import Sequence
from typing import Any, Literal

from jobs._base import RuntimeJob
from jobs.corpus import _local_copy
from runtime.specs._types import File


class FetchCmudict(RuntimeJob, kind="fetch-cmudict/1", builds="runtime.tasks.fetch_cmudict:run"):
    """CMUdict as `out_lexicon`: 126,000 words of American English, by Carnegie Mellon University (BSD-like licence).

    It is downloaded, unless the setting CMUDICT_PATH names cmudict.dict or the package `cmudict` holds the same file.
    """

    stress: bool = False
    """Keep the stress of vowels, which makes 69 phones of 39."""

    mini_task = True  # compute nodes often cannot download

    def declare(self) -> None:
        self.out_lexicon = self.output_path("lexiconp.txt")

    def task_arguments(self) -> dict[str, Any]:
        return super().task_arguments() | {"source": _local_copy("CMUDICT_PATH")}


class BuildLexicon(RuntimeJob, kind="build-lexicon/1", builds="runtime.tasks.build_lexicon:run"):
    """The pronunciations of the words of `text`, as `out_lexicon`. `out_missing` counts those that `lexicon` lacks."""

    lexicon: File
    """In the format of CMUdict, Kaldi (lexicon.txt, lexiconp.txt) or Bliss. The case of its words does not matter."""
    text: File | Sequence[File]
    """Corpora, files with one sentence per line, or ARPA files."""
    missing: Literal["error", "guess", "skip"] = "error"
    """"guess" learns from `lexicon` how letters sound. "skip" leaves such words out, which only a search allows."""
    strip_stress: bool = False
    """Remove the digits 0, 1 and 2 from the ends of phones."""
    keep_unused: bool = False
    """Also keep the words of `lexicon` that `text` lacks, for a LexiconSearch with `beyond_lm`."""

    def declare(self) -> None:
        self.out_lexicon = self.output_path("lexiconp.txt")
        self.out_missing = self.output_path("missing.txt")
