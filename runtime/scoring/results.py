"""The outcome of scoring one system on one test set, and its file `score.json`."""

import collections
import heapq
import json
from collections.abc import Iterable, Iterator, Sequence
from typing import Any, NamedTuple

from runtime.errors import DataError
from runtime.formats.nist import UNKNOWN_SPEAKER
from runtime.formats.text import FilePath, read_text
from runtime.formats.versions import check_version
from runtime.scoring.edits import CORRECT, DELETION, INSERTION, SUBSTITUTION, Columns, Edit
from runtime.scoring.statistics import bootstrap_interval, paired_p_value

FORMAT = "merope-score"
VERSION = 1
LISTED_CONFUSIONS = 50

_encode = json.JSONEncoder(ensure_ascii=False).encode


def percent(count: int, total: int) -> float:
    """With no reference words, each error weighs as much as if there were one."""
    return 100 * count / max(total, 1)


class Counts(NamedTuple):
    correct: int = 0
    substitutions: int = 0
    deletions: int = 0
    insertions: int = 0

    @classmethod
    def of(cls, edits: Iterable[Edit]) -> "Counts":
        return cls.of_kinds("".join(edit.kind for edit in edits))

    @classmethod
    def of_kinds(cls, kinds: str) -> "Counts":
        return cls(kinds.count(CORRECT), kinds.count(SUBSTITUTION), kinds.count(DELETION), kinds.count(INSERTION))

    @property
    def errors(self) -> int:
        return self.substitutions + self.deletions + self.insertions

    @property
    def length(self) -> int:
        """Of the reference."""
        return self.correct + self.substitutions + self.deletions

    def figures(self) -> dict[str, Any]:
        rate = percent(self.errors, self.length)
        return {"wer": rate, "errors": self.errors, "words": self.length, **self._asdict()}


class ScoredUtterance(NamedTuple):
    tag: str
    speaker: str
    columns: Columns
    characters: int | None  # of the reference, without spaces; None if there were too many to align
    character_errors: int | None
    reference_markup: str | None = None  # the normalised reference, if it has alternatives or optional words

    @property
    def alignment(self) -> list[Edit]:
        return self.columns.edits()

    @property
    def counts(self) -> Counts:
        return Counts.of_kinds(self.columns.kinds)

    @property
    def reference(self) -> str:
        """As it was scored: normalised, and with the best of its alternatives."""
        return _without_gaps(self.columns.said)

    @property
    def hypothesis(self) -> str:
        return _without_gaps(self.columns.heard)


def _without_gaps(words: str) -> str:
    return " ".join(words.split()) if "  " in words else words.strip()


def totals(utterances: Sequence[ScoredUtterance]) -> dict[str, Any]:
    """Word, character and sentence errors. Rates are in percent."""
    kinds = [utterance.columns.kinds for utterance in utterances]
    wrong = sum(bool(own.strip(CORRECT)) for own in kinds)
    return {
        **Counts.of_kinds("".join(kinds)).figures(),
        **_character_totals(utterances),
        "ser": percent(wrong, len(utterances)),
        "sentence_errors": wrong,
        "sentences": len(utterances),
    }


def wer_interval(utterances: Sequence[ScoredUtterance]) -> tuple[float, float]:
    counts = [utterance.counts for utterance in utterances]
    return bootstrap_interval([each.errors for each in counts], [each.length for each in counts])


def compare(first: Sequence[ScoredUtterance], second: Sequence[ScoredUtterance]) -> dict[str, Any]:
    """Two systems on the same utterances. The difference is in points of WER, and negative if `second` is better."""
    baseline = {utterance.tag: utterance.counts for utterance in first}
    differences = [utterance.counts.errors - baseline[utterance.tag].errors for utterance in second]
    words = [baseline[utterance.tag].length for utterance in second]
    return {
        "difference": percent(sum(differences), sum(words)),
        "difference_interval": bootstrap_interval(differences, words),
        "p_value": paired_p_value(differences),
    }


def describe(utterances: Sequence[ScoredUtterance], normalization: dict[str, Any]) -> dict[str, Any]:
    """The content of `score.json` as plain data, apart from the single utterances."""
    return {
        "format": FORMAT,
        "version": VERSION,
        "normalization": normalization,
        **totals(utterances),
        "wer_interval": wer_interval(utterances),
        "speakers": {speaker: totals(own) for speaker, own in _by_speaker(utterances).items()},
        "confusions": _confusions(utterances),
    }


def json_lines(description: dict[str, Any], utterances: Sequence[ScoredUtterance]) -> Iterator[str]:
    """JSON with a line for each key and each utterance, so that it can be read and searched."""
    yield "{"
    yield from (f'"{key}": {_encode(value)},' for key, value in description.items())
    yield '"utterances": ['
    for number, utterance in enumerate(utterances, start=1):
        yield _utterance_json(utterance) + "," * (number < len(utterances))
    yield "]\n}"


def read_score(path: FilePath) -> tuple[list[ScoredUtterance], dict[str, Any] | None]:
    """The utterances, and their normalisation, which 0.1.0 did not record."""
    text = read_text(path)
    try:
        stored = json.loads(text)
        if stored["format"] == FORMAT:
            check_version(path, stored["version"], VERSION)
            return [_stored_utterance(fields) for fields in stored["utterances"]], stored.get("normalization")
    except DataError:
        raise
    except (ValueError, KeyError, TypeError):
        pass
    raise DataError(f"{path} is not a score.json. The job Score writes one, as `out_score`.")


def _utterance_json(utterance: ScoredUtterance) -> str:
    fields = utterance._asdict() | utterance.counts.figures()
    kinds, said, heard = fields.pop("columns")
    if utterance.reference_markup is None:
        del fields["reference_markup"]
    # Each side is escaped as a whole, which is much faster than word by word.
    columns = zip(kinds, _encode(said)[1:-1].split(" "), _encode(heard)[1:-1].split(" "), strict=False)
    alignment = '"], ["'.join(map('", "'.join, columns))
    return _encode(fields)[:-1] + (f', "alignment": [["{alignment}"]]}}' if kinds else ', "alignment": []}')


def _stored_utterance(fields: dict[str, Any]) -> ScoredUtterance:
    alignment = Columns.of(fields["alignment"])
    return ScoredUtterance(
        fields["tag"],
        fields["speaker"],
        alignment,
        fields["characters"],
        fields["character_errors"],
        fields.get("reference_markup"),
    )


def _character_totals(utterances: Sequence[ScoredUtterance]) -> dict[str, Any]:
    if any(utterance.characters is None for utterance in utterances):
        return {"cer": None, "character_errors": None, "characters": None}
    errors = sum(utterance.character_errors or 0 for utterance in utterances)
    characters = sum(utterance.characters or 0 for utterance in utterances)
    return {"cer": percent(errors, characters), "character_errors": errors, "characters": characters}


def _by_speaker(utterances: Sequence[ScoredUtterance]) -> dict[str, list[ScoredUtterance]]:
    groups = collections.defaultdict(list)
    for utterance in utterances:
        groups[utterance.speaker].append(utterance)
    return {} if set(groups) == {UNKNOWN_SPEAKER} else dict(sorted(groups.items()))


def _confusions(utterances: Sequence[ScoredUtterance]) -> list[dict[str, Any]]:
    """The commonest errors of any kind."""
    errors = collections.Counter(error[1:] for each in utterances for error in each.columns.errors())
    commonest = heapq.nsmallest(LISTED_CONFUSIONS, errors.items(), key=lambda item: (-item[1], item[0]))
    return [{**Edit(*edit)._asdict(), "count": count} for edit, count in commonest]
