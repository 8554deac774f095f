"""The utterances with the most errors, and what each system made of them."""

import collections
from collections.abc import Sequence
from dataclasses import dataclass

from runtime.report.results import Result
from runtime.scoring.edits import CORRECT, Edit
from runtime.scoring.results import Counts

MAX_COLUMNS = 200  # of an alignment on the page: an utterance may be a whole lecture


@dataclass(frozen=True)
class Reading:
    """One alignment, and the systems that share it."""

    systems: Sequence[str]
    alignment: Sequence[Edit]

    @property
    def counts(self) -> Counts:
        return Counts.of(self.alignment)

    @property
    def shown(self) -> range:
        """The columns to show: all, or a stretch that includes the first error."""
        first_error = next((index for index, edit in enumerate(self.alignment) if edit.kind != CORRECT), 0)
        start = 0 if first_error < MAX_COLUMNS else first_error - MAX_COLUMNS // 4
        return range(start, min(start + MAX_COLUMNS, len(self.alignment)))


@dataclass(frozen=True)
class Example:
    tag: str
    speaker: str
    readings: Sequence[Reading]  # the best system's first


def worst_examples(results: Sequence[Result], count: int) -> list[Example]:
    """Of one test set: where its best system makes the most errors, and among equals, where all systems together do.

    Ranking by all systems alone would let a broken one choose, and it fails most on whatever is longest.
    """
    ranked = sorted(results, key=lambda result: result.figures["wer"])
    all_errors: collections.Counter[str] = collections.Counter()
    for result in results:
        all_errors.update({utterance.tag: utterance.counts.errors for utterance in result.utterances})
    wrong = [utterance for utterance in ranked[0].utterances if all_errors[utterance.tag]]
    chosen = sorted(wrong, key=lambda each: (-each.counts.errors, -all_errors[each.tag], each.tag))[:count]

    systems: dict[str, dict[tuple[Edit, ...], list[str]]] = {utterance.tag: {} for utterance in chosen}
    for result in ranked:
        for utterance in result.utterances:
            if utterance.tag in systems:
                systems[utterance.tag].setdefault(tuple(utterance.alignment), []).append(result.system)
    return [
        Example(each.tag, each.speaker, [Reading(names, edits) for edits, names in systems[each.tag].items()])
        for each in chosen
    ]
