"""Jobs that make a corpus from others. They copy no audio, and each lists what it dropped."""

import re
from collections.abc import Mapping, Sequence
from typing import Literal

from jobs._base import RuntimeJob
from runtime.specs import Count, File, NonNegative, Normalization, Positive, SpecError
from runtime.specs._types import is_deferred
from runtime.specs.configs.import_corpus import check_encoding

_OPERATIONS = "runtime.corpus.operations"


class _CorpusOperation(RuntimeJob):
    """`out_dropped` lists each utterance that is not in `out_corpus` with the reason, and `out_summary` counts them.

    The job fails if it would keep nothing.
    """

    mini_task = True

    def declare(self) -> None:
        self.out_corpus = self.output_path("corpus.jsonl")
        self.out_dropped = self.output_path("dropped.jsonl")
        self.out_summary = self.output_path("summary.json")


class NormalizeCorpus(
    _CorpusOperation, kind="normalize-corpus/1", builds=f"{_OPERATIONS}.normalizing:normalize_corpus"
):
    """Rewrites the transcripts as scoring would."""

    corpus: File
    normalization: Normalization
    keep_empty: bool = False
    """Keep utterances that are left without words."""


class NormalizeText(RuntimeJob, kind="normalize-text/1", builds=f"{_OPERATIONS}.normalizing:normalize_text"):
    """Rewrites the text of a language model as scoring would, as `out_text`. Lines without words are dropped."""

    text: File
    """One sentence per line, plain or gzipped; or a corpus."""
    normalization: Normalization
    encoding: str | None = None
    """That of `text`, such as "cp1252". By default it is detected. `out_text` is UTF-8."""

    default_rqmt = {"cpu": 1, "mem": 2, "time": 8}

    def declare(self) -> None:
        check_encoding(self.encoding)
        self.out_text = self.output_path("text.txt")


class FilterCorpus(_CorpusOperation, kind="filter-corpus/1", builds=f"{_OPERATIONS}.filtering:filter_corpus"):
    """Keeps the utterances that meet all conditions. A value that equals a limit is within it."""

    corpus: File
    min_seconds: NonNegative | None = None
    max_seconds: NonNegative | None = None
    min_words: Count | None = None
    max_words: Count | None = None
    min_characters_per_second: NonNegative | None = None
    """The speaking rate, without spaces. An odd one often means that the transcript does not fit the audio."""
    max_characters_per_second: NonNegative | None = None
    keep_text: str | None = None
    """A regular expression that must be found somewhere in the transcript."""
    drop_text: str | None = None
    """A regular expression that must not be found in it."""
    keep: Mapping[str, Sequence[str | bool | int]] | None = None
    """Values of "speaker", "language", "recording", "tag" or a free attribute, such as {"speaker": ["anna"]}.
    A value that the corpus lacks is an error."""
    drop: Mapping[str, Sequence[str | bool | int]] | None = None
    """The same for values to leave out. One that the corpus lacks gives a warning."""

    def declare(self) -> None:
        super().declare()
        for unit in ("seconds", "words", "characters_per_second"):
            least, most = getattr(self, f"min_{unit}"), getattr(self, f"max_{unit}")
            if isinstance(least, int | float) and isinstance(most, int | float) and least > most:
                raise SpecError(f"FilterCorpus would keep nothing: min_{unit} is {least}, and max_{unit} is {most}")
        for name, pattern in {"keep_text": self.keep_text, "drop_text": self.drop_text}.items():
            try:
                re.compile(pattern if isinstance(pattern, str) else "")
            except re.error as error:
                raise SpecError(f"FilterCorpus.{name} is no regular expression ({error}). Try re.escape.") from None


class SubsetCorpus(_CorpusOperation, kind="subset-corpus/1", builds=f"{_OPERATIONS}.subsets:subset_corpus"):
    """Draws at least `share` of the utterances, or `hours` of audio. `out_rest` has the others.

    With one seed, a smaller subset lies within each larger one.
    """

    corpus: File
    share: Positive | None = None
    hours: Positive | None = None
    by: Literal["tag", "recording", "speaker"] = "tag"
    """Utterances that agree in this stay together."""
    seed: Count = 0

    def declare(self) -> None:
        super().declare()
        self.out_rest = self.output_path("rest/corpus.jsonl")
        if (self.share is None) == (self.hours is None):
            raise SpecError("SubsetCorpus needs either a share, such as 0.1, or hours")
        if isinstance(self.share, float) and self.share > 1:
            raise SpecError(f"SubsetCorpus.share is at most 1, not {self.share:g}. A tenth is 0.1.")


class HoldOutSpeakers(
    _CorpusOperation, kind="hold-out-speakers/1", builds=f"{_OPERATIONS}.filtering:hold_out_speakers"
):
    """`out_held_out` has the utterances of `speakers`, and `out_corpus` all others. An unknown name is an error."""

    corpus: File
    speakers: Sequence[str | int]

    def declare(self) -> None:
        super().declare()
        self.out_held_out = self.output_path("held_out/corpus.jsonl")
        if not is_deferred(self.speakers) and not self.speakers:
            raise SpecError("HoldOutSpeakers needs at least one speaker")


class ConcatCorpora(_CorpusOperation, kind="concat-corpora/1", builds=f"{_OPERATIONS}.concatenating:concat_corpora"):
    """Several corpora as one. An utterance that occurs twice is kept once."""

    corpora: Sequence[File] | Mapping[str, File]
    """Where one tag names different utterances, give a dict. Its names are put before tags and recordings, and become
    the attribute "corpus"."""

    def declare(self) -> None:
        super().declare()
        if not self.corpora:
            raise SpecError("ConcatCorpora needs at least one corpus")
        if isinstance(self.corpora, Mapping) and any("/" in name for name in self.corpora):
            raise SpecError('The names of ConcatCorpora cannot hold "/", which parts them from the tags')


class PseudoLabel(_CorpusOperation, kind="pseudo-label/1", builds=f"{_OPERATIONS}.pseudo_labels:pseudo_label"):
    """The corpus with a recognition's words as its transcripts. Utterances without any are dropped.

    Hypotheses and timed words are held in a file in TMPDIR, not in memory.
    """

    corpus: File
    hypotheses: File
    """`Recog.out_best`."""
    ctm: File | None = None
    """`Recog.out_ctm`. The mean confidence of an utterance's words becomes its attribute "confidence". A word that the
    file lacks counts as 0."""
    min_confidence: NonNegative = 0.0
    """The least such mean. It is not calibrated, so choose it on dev."""

    mini_task = False

    def declare(self) -> None:
        super().declare()
        if isinstance(self.min_confidence, float) and self.min_confidence > 1:
            raise SpecError(f"PseudoLabel.min_confidence lies between 0 and 1, not at {self.min_confidence:g}")
        if self.ctm is None and (is_deferred(self.min_confidence) or self.min_confidence):
            raise SpecError("PseudoLabel.min_confidence needs the confidences in ctm=recog.out_ctm")
