"""The outcome of scoring one system on one test set, and its file `score.json`."""

import collections
import dataclasses
import json
from collections.abc import Iterable, Sequence
from typing import Any

from runtime.errors import DataError
from runtime.formats.nist import UNKNOWN_SPEAKER
from runtime.formats.text import FilePath, read_text
from runtime.formats.versions import check_version
from runtime.scoring.alignment import CORRECT, DELETION, INSERTION, SUBSTITUTION, Edit
from runtime.scoring.statistics import bootstrap_interval, paired_p_value

FORMAT = "merope-score"
VERSION = 1
LISTED_CONFUSIONS = 50


def percent(count: int, total: int) -> float:
    """With no reference words, each error weighs as much as if there were one."""
    return 100 * count / max(total, 1)


@dataclasses.dataclass(frozen=True)
class Counts:
    correct: int = 0
    substitutions: int = 0
    deletions: int = 0
    insertions: int = 0

    @classmethod
    def of(cls, edits: Iterable[Edit]) -> "Counts":
        kinds = collections.Counter(edit.kind for edit in edits)
        return cls(kinds[CORRECT], kinds[SUBSTITUTION], kinds[DELETION], kinds[INSERTION])

    @property
    def errors(self) -> int:
        return self.substitutions + self.deletions + self.insertions

    @property
    def length(self) -> int:
        """Of the reference."""
        return self.correct + self.substitutions + self.deletions

    def figures(self) -> dict[str, Any]:
        rate = percent(self.errors, self.length)
        return {"wer": rate, "errors": self.errors, "words": self.length, **vars(self)}


@dataclasses.dataclass(frozen=True)
class ScoredUtterance:
    tag: str
    speaker: str
    alignment: Sequence[Edit]
    characters: int | None  # of the reference, without spaces; None if there were too many to align
    character_errors: int | None

    @property
    def counts(self) -> Counts:
        return Counts.of(self.alignment)

    @property
    def reference(self) -> str:
        """As it was scored: normalised, and with the best of its alternatives."""
        return " ".join(edit.reference for edit in self.alignment if edit.reference)

    @property
    def hypothesis(self) -> str:
        return " ".join(edit.hypothesis for edit in self.alignment if edit.hypothesis)


def totals(utterances: Sequence[ScoredUtterance]) -> dict[str, Any]:
    """Word, character and sentence errors. Rates are in percent."""
    wrong = sum(utterance.counts.errors > 0 for utterance in utterances)
    return {
        **Counts.of(edit for utterance in utterances for edit in utterance.alignment).figures(),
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


def describe(utterances: Sequence[ScoredUtterance]) -> dict[str, Any]:
    """All that there is to say, as plain data: the content of `score.json`."""
    return {
        "format": FORMAT,
        "version": VERSION,
        **totals(utterances),
        "wer_interval": wer_interval(utterances),
        "speakers": {speaker: totals(own) for speaker, own in _by_speaker(utterances).items()},
        "confusions": _confusions(utterances),
        "utterances": [{**vars(utterance), **utterance.counts.figures()} for utterance in utterances],
    }


def to_json(description: dict[str, Any]) -> str:
    """JSON with a line for each key and each utterance, so that it can be read and searched."""
    lines = []
    for key, value in description.items():
        text = json.dumps(value, ensure_ascii=False)
        if key == "utterances":
            text = "[\n" + ",\n".join(json.dumps(utterance, ensure_ascii=False) for utterance in value) + "\n]"
        lines.append(f'"{key}": {text}')
    return "{\n" + ",\n".join(lines) + "\n}\n"


def read_score(path: FilePath) -> list[ScoredUtterance]:
    text = read_text(path)
    try:
        stored = json.loads(text)
        if stored["format"] == FORMAT:
            check_version(path, stored["version"], VERSION)
            return [_stored_utterance(fields) for fields in stored["utterances"]]
    except DataError:
        raise
    except (ValueError, KeyError, TypeError):
        pass
    raise DataError(f"{path} is not a score.json. The job Score writes one, as `out_score`.")


def _stored_utterance(fields: dict[str, Any]) -> ScoredUtterance:
    alignment = [Edit(*edit) for edit in fields["alignment"]]
    return ScoredUtterance(
        fields["tag"], fields["speaker"], alignment, fields["characters"], fields["character_errors"]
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
    errors = collections.Counter(edit for each in utterances for edit in each.alignment if edit.kind != CORRECT)
    commonest = sorted(errors.items(), key=lambda item: (-item[1], item[0]))[:LISTED_CONFUSIONS]
    return [{**edit._asdict(), "count": count} for edit, count in commonest]
