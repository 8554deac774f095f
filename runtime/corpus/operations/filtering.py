"""Keeping the utterances that meet conditions."""

import logging
import math
import re
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping, Sequence
from pathlib import Path

from runtime.corpus.operations.outcome import Dropped, Verdict, write_outcome
from runtime.errors import DataError, abridged, suggestion
from runtime.formats.corpus import Corpus, Utterance, known_attributes, write_corpus
from runtime.formats.text import composed

Values = Mapping[str, Sequence[str | float | bool]]
Test = Callable[[Utterance], object]

log = logging.getLogger(__name__)


def filter_corpus(
    *,
    corpus: Path,
    min_seconds: float | None,
    max_seconds: float | None,
    min_words: int | None,
    max_words: int | None,
    min_characters_per_second: float | None,
    max_characters_per_second: float | None,
    keep_text: str | None,
    drop_text: str | None,
    keep: Values | None,
    drop: Values | None,
    out_corpus: Path,
    out_dropped: Path,
    out_summary: Path,
) -> None:
    """The reason for dropping an utterance is the name of the first argument that it fails."""
    utterances = Corpus(corpus)
    _check_listed(utterances, keep or {}, refuse=True)
    _check_listed(utterances, drop or {}, refuse=False)
    tests = {
        **_limits("seconds", lambda utterance: utterance.duration, min_seconds, max_seconds),
        **_limits("words", lambda utterance: len(utterance.text.split()), min_words, max_words),
        **_limits("characters_per_second", _speaking_rate, min_characters_per_second, max_characters_per_second),
    }
    if keep_text is not None:
        wanted = re.compile(composed(keep_text))
        tests["keep_text"] = lambda utterance: wanted.search(utterance.text)
    if drop_text is not None:
        unwanted = re.compile(composed(drop_text))
        tests["drop_text"] = lambda utterance: not unwanted.search(utterance.text)
    tests |= {f"keep {name}": _is_listed(name, values, True) for name, values in sorted((keep or {}).items())}
    tests |= {f"drop {name}": _is_listed(name, values, False) for name, values in sorted((drop or {}).items())}
    write_outcome(_verdicts(utterances, tests), out_corpus, out_dropped, out_summary)


def hold_out_speakers(
    corpus: Path, speakers: Sequence[str], out_corpus: Path, out_held_out: Path, out_dropped: Path, out_summary: Path
) -> None:
    utterances = Corpus(corpus)
    _check_listed(utterances, {"speaker": speakers}, refuse=True)
    stays = _is_listed("speaker", speakers, False)
    write_outcome(_verdicts(utterances, {"held out": stays}), out_corpus, out_dropped, out_summary)
    write_corpus(out_held_out, (utterance for utterance in utterances if not stays(utterance)))


def _verdicts(utterances: Iterable[Utterance], tests: Mapping[str, Test]) -> Iterator[Verdict]:
    for utterance in utterances:
        failed = next((name for name, passes in tests.items() if not passes(utterance)), None)
        yield utterance if failed is None else Dropped(utterance, failed)


def _limits(
    unit: str, measure: Callable[[Utterance], float], least: float | None, most: float | None
) -> dict[str, Test]:
    tests: dict[str, Test] = {}
    if least is not None:
        tests[f"min_{unit}"] = lambda utterance: measure(utterance) >= least
    if most is not None:
        tests[f"max_{unit}"] = lambda utterance: measure(utterance) <= most
    return tests


def _speaking_rate(utterance: Utterance) -> float:
    """Characters other than spaces, each second."""
    return len("".join(utterance.text.split())) / utterance.duration if utterance.duration else math.inf


def _value(utterance: Utterance, name: str) -> str | None:
    """As text, so that a manifest's 84 and "84" are one speaker, whether it is a table or JSON."""
    value = utterance.tag if name == "tag" else known_attributes(utterance).get(name)
    return None if value is None else _as_text(value)


def _as_text(value: object) -> str:
    return str(int(value)) if isinstance(value, float) and value.is_integer() else composed(str(value))


def _is_listed(name: str, values: Collection[object], expected: bool) -> Test:
    listed = set(map(_as_text, values))
    return lambda utterance: (_value(utterance, name) in listed) == expected


def _check_listed(corpus: Corpus, listed: Mapping[str, Sequence[object]], refuse: bool) -> None:
    """A misspelt name would silently select nothing. This reads only until all values have been seen."""
    for name, values in sorted(listed.items()):
        absent, seen = set(map(_as_text, values)), set[str]()
        for utterance in corpus:
            if (value := _value(utterance, name)) is not None:
                seen.add(value)
                absent.discard(value)
                if not absent:
                    break
        if not seen:
            present = ["tag", *known_attributes(corpus[0])] if len(corpus) else []
            raise DataError(f"No utterance of {corpus.path} has a {name!r}. {suggestion(name, present)}")
        if absent:
            finding = f"{corpus.path} has no {name} {abridged(map(repr, sorted(absent)))}."
            advice = f"It has {abridged(map(repr, sorted(seen)))}."
            if refuse:
                raise DataError(f"{finding} {advice}")
            log.warning("%s %s", finding, advice)
