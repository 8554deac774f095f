"""What every operation writes: the corpus that it keeps, and an account of what it dropped."""

import dataclasses
import json
import logging
from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping
from pathlib import Path
from typing import NamedTuple, TextIO

from runtime.errors import DataError
from runtime.formats.atomic import atomic_path, write_json
from runtime.formats.corpus import Utterance, write_corpus
from runtime.progress import with_progress

log = logging.getLogger(__name__)


class Dropped(NamedTuple):
    utterance: Utterance
    reason: str
    details: Mapping[str, object] = {}


Verdict = Utterance | Dropped


@dataclasses.dataclass
class _Amount:
    utterances: int = 0
    seconds: float = 0.0

    def add(self, utterance: Utterance) -> None:
        self.utterances += 1
        self.seconds += utterance.duration

    def figures(self) -> dict[str, float]:
        return {"utterances": self.utterances, "hours": round(self.seconds / 3600, 6)}

    def __str__(self) -> str:
        return f"{self.utterances:,} utterances ({self.seconds / 3600:.2f} h)"


def write_outcome(verdicts: Iterable[Verdict], out_corpus: Path, out_dropped: Path, out_summary: Path) -> None:
    """It is an error if nothing is kept."""
    kept, dropped = _Amount(), defaultdict[str, _Amount](_Amount)

    def kept_utterances(listing: TextIO) -> Iterator[Utterance]:
        for verdict in with_progress(verdicts, "utterances"):
            if isinstance(verdict, Dropped):
                utterance, reason, details = verdict
                dropped[reason].add(utterance)
                entry = {"tag": utterance.tag, "reason": reason, "duration": utterance.duration, "text": utterance.text}
                listing.write(json.dumps({**entry, **details}, ensure_ascii=False) + "\n")
            else:
                kept.add(verdict)
                yield verdict
        if not kept.utterances:
            reasons = "; ".join(f"{reason}: {amount}" for reason, amount in dropped.items()) or "the corpus is empty"
            raise DataError(f"No utterance is left ({reasons}). Check the job's input and arguments.")

    with atomic_path(out_dropped) as partial, open(partial, "w", encoding="utf-8", errors="surrogateescape") as listing:
        write_corpus(out_corpus, kept_utterances(listing))
    by_reason = {reason: amount.figures() for reason, amount in dropped.items()}
    write_json(out_summary, {"version": 1, "kept": kept.figures(), "dropped": by_reason})
    log.info("Kept %s%s", kept, "" if dropped else ", and dropped none")
    for reason, amount in dropped.items():
        log.info("Dropped %s: %s", amount, reason)
