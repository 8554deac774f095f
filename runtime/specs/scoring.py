"""How transcripts are compared, and what a report shows."""

import dataclasses
from collections.abc import Mapping
from typing import Any

from runtime.specs._base import Spec, field_values
from runtime.specs._types import File, SpecError


class Normalization(Spec, kind="normalization/1"):
    """Changes made to each word of both references and hypotheses before scoring, in the order of these fields."""

    whisper_english: File | None = None
    """Whisper's normalizer.json, which lists British spellings. With it, the whole text first goes through Whisper's
    English normalisation, which needs the extra `hf`. `ImportWhisper.out_normalization` has this set."""
    drop_bracketed: bool = False
    """Drops words such as [noise], [door slams] and <unk>, also in text without spaces. b[1] stays."""
    ignore_case: bool = False
    """Lower case, in every script. In scoring, the capitals SS and I also match the other side's ß and dotless i."""
    dotless_i: bool = False
    """With `ignore_case`, the small form of I is the dotless i, as in Turkish and Azerbaijani."""
    strip_punctuation: bool = False
    """Dashes, slashes and the comma of "yes,no" become spaces. Other marks are removed, invisible ones too, except
    apostrophes inside words, and points and commas inside numbers."""
    split_characters: bool = False
    """Each character of Chinese, Japanese, Thai, Lao, Khmer and Myanmar becomes a word. The WER is then a character
    error rate, or in code-switched text the mixed error rate."""
    word_map: Mapping[str, str] = dataclasses.field(default_factory=dict)
    """What single words turn into: any number of words, or none. Both go through the rules above, so the key "U.S."
    can also match "us". A key that is all punctuation, such as "&", matches where it stands alone."""

    def validate(self) -> None:
        if self.dotless_i and not self.ignore_case:
            raise SpecError("Normalization.dotless_i has no effect without ignore_case. Set both, or neither.")
        for word in self.word_map:
            if word.split() != [word]:
                raise SpecError(f"Normalization.word_map takes single words as keys, not {word!r}")


def normalization_record(rules: Normalization, optional_words: bool) -> dict[str, Any]:
    """The options that are set, as score.json has them. Results are comparable only if these are equal."""
    options = field_values(rules) | {"whisper_english": rules.whisper_english is not None}  # a path is not passed on
    return {name: value for name, value in (options | {"optional_words": optional_words}).items() if value}


class ReportRow(Spec, kind="report-row/1"):
    """The result of one system on one test set."""

    system: str
    test_set: str
    score: File
    """`Score.out_score`."""
    stats: File | None = None
    """`Recog.out_stats`, for the real-time factor."""
    corpus: File | None = None
    """The corpus that was recognised. With it, the page holds the audio of the worst utterances."""


class ReportTuning(Spec, kind="report-tuning/1"):
    """The outputs of one `ScaleTuning`."""

    plot: File
    """`ScaleTuning.out_plot`."""
    scales: File
    """`ScaleTuning.out_real_scales`."""
