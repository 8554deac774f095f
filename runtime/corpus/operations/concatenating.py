"""Several corpora as one."""

import dataclasses
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path

from runtime.corpus.operations.outcome import Dropped, Verdict, write_outcome
from runtime.errors import DataError
from runtime.formats.corpus import Corpus, Utterance


def concat_corpora(
    corpora: Sequence[Path] | Mapping[str, Path], out_corpus: Path, out_dropped: Path, out_summary: Path
) -> None:
    verdicts = _named(corpora) if isinstance(corpora, Mapping) else _listed([Corpus(file) for file in corpora])
    write_outcome(verdicts, out_corpus, out_dropped, out_summary)


def _named(corpora: Mapping[str, Path]) -> Iterator[Utterance]:
    for name, file in sorted(corpora.items()):  # the order of a dict is no part of a job's id
        for utterance in Corpus(file):
            yield dataclasses.replace(
                utterance,
                tag=f"{name}/{utterance.tag}",
                recording=utterance.recording and f"{name}/{utterance.recording}",
                attributes={**utterance.attributes, "corpus": name},
            )


def _listed(corpora: Sequence[Corpus]) -> Iterator[Verdict]:
    places: dict[str, int] = {}  # for each tag, its position and its corpus in one number
    for number, corpus in enumerate(corpora):
        for position, utterance in enumerate(corpus):
            if utterance.tag not in places:
                places[utterance.tag] = position * len(corpora) + number
                yield utterance
                continue
            first_position, first_number = divmod(places[utterance.tag], len(corpora))
            if corpora[first_number][first_position] != utterance:
                raise DataError(
                    f"The tag {utterance.tag!r} names different utterances in {corpora[first_number].path} and in "
                    f'{corpus.path}. Give the corpora as a dict, such as {{"books": ..., "calls": ...}}: its names '
                    "are then put before the tags."
                )
            yield Dropped(utterance, "duplicate")
