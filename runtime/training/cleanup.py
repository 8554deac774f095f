"""Which checkpoints of a training can go."""

import logging
import time
from collections.abc import Collection, Mapping, Sequence
from pathlib import Path

from runtime.errors import DataError, MeropeError
from runtime.formats.learning_rates import EpochData
from runtime.formats.text import FilePath
from runtime.specs.configs.training import Cleanup, TrainConfig
from runtime.training.claims import Claim, ask_claims
from runtime.training.selection import checkpoint_path, ranked_epochs, saved_epochs

log = logging.getLogger(__name__)

History = Mapping[int, EpochData]
#: At most this share of a training's time goes into asking the setup what it needs.
_SHARE_FOR_ASKING = 0.02
_SECONDS_FOR_ANSWER = 240  # less than other ranks wait for rank 0


def surplus_epochs(prefix: FilePath, history: History, rule: Cleanup, needed: Collection[int]) -> list[int]:
    """The saved epochs that `rule` does not keep, and that are not `needed`."""
    if not (saved := saved_epochs(prefix)):
        return []
    kept = {*saved[-rule.keep_last_n :], *needed, *(_milestones(saved[-1]) if rule.keep is None else rule.keep)}
    present = {epoch: data for epoch, data in history.items() if epoch in saved}
    for key in _judging_keys(present):
        kept.update(ranked_epochs(present, key)[: rule.keep_best_n])
    return sorted(set(saved) - kept)


def claimed_epochs(prefix: FilePath, history: History, claims: Sequence[Claim]) -> dict[int, str]:
    """The saved epochs that something in the setup needs, each with one of its readers."""
    folder = Path(prefix).parent.resolve()
    files = {epoch: [str(folder / file.name) for file in epoch_files(prefix, epoch)] for epoch in saved_epochs(prefix)}
    readers: dict[int, str] = {}
    for claim in claims:
        epochs = [epoch for epoch, names in files.items() if any(name.startswith(claim.name) for name in names)]
        if f"{folder / Path(prefix).name}.".startswith(claim.name):
            # All epochs, or a choice among them. A job that has chosen keeps a hard link, and needs them no more.
            epochs = _needed_part(epochs, history, claim.part) if claim.is_open else []
        readers |= dict.fromkeys(epochs, claim.reader)
    return readers


class Thinning:
    """Removes a running training's surplus checkpoints. If the setup cannot say what it needs, all of them stay."""

    def __init__(self, config: TrainConfig, rule: Cleanup) -> None:
        self._config, self._rule = config, rule
        self._claims: Sequence[Claim] | None = None
        self._ask_again_at = 0.0
        self._last_refusal = ""

    def after_epoch(self, history: History) -> None:
        config = self._config
        if not (surplus := surplus_epochs(config.model, history, self._rule, config.needed_epochs)):
            return
        if time.monotonic() >= self._ask_again_at or config.training.epochs in history:
            began = time.monotonic()
            self._claims = self._ask()
            self._ask_again_at = began + (time.monotonic() - began) / _SHARE_FOR_ASKING
        if self._claims is not None:
            claimed = claimed_epochs(config.model, history, self._claims)
            remove_epochs(config.model, [epoch for epoch in surplus if epoch not in claimed])

    def _ask(self) -> Sequence[Claim] | None:
        try:
            answer = ask_claims(Path(self._config.model).parent, self._config.setup, _SECONDS_FOR_ANSWER)
            if answer.is_built:
                return answer.claims
            refusal = "None of the setup's configs has this training, so it is unknown which epochs will be read."
        except (MeropeError, OSError) as error:
            refusal = str(error)
        if refusal != self._last_refusal:
            log.warning("All checkpoints stay for now. %s", refusal)
        self._last_refusal = refusal
        return None


def epoch_files(prefix: FilePath, epoch: int) -> list[Path]:
    weights = checkpoint_path(prefix, epoch)
    return [file for file in (weights.with_suffix(".opt.pt"), weights) if file.exists()]


def remove_epochs(prefix: FilePath, epochs: Collection[int]) -> None:
    for epoch in epochs:
        for file in epoch_files(prefix, epoch):
            file.unlink()
    if epochs:
        log.info("Removed the checkpoints of the epochs %s", ", ".join(map(str, epochs)))


def _needed_part(epochs: list[int], history: History, part: object) -> list[int]:
    """All of them, unless the reader has said that it chooses among the best, and their scores are known."""
    if not isinstance(part, dict) or "best" not in part:
        return epochs
    try:
        return [epoch for epoch in ranked_epochs(history, part.get("key"))[: part["best"]] if epoch in epochs]
    except DataError:
        return epochs


def _judging_keys(history: History) -> set[str]:
    """The scores on held-out data; those on the training data only if there are no others."""
    keys = {key for data in history.values() for key in data.error if not key.startswith(":")}
    return {key for key in keys if not key.startswith("train_")} or keys


def _milestones(last: int) -> set[int]:
    """They thin out as the training grows longer."""
    every, first = (4, 5) if last <= 10 else (20, 5) if last <= 50 else (40, 10) if last <= 100 else (80, 20)
    return {*range(every, last + 1, every), *(first << doublings for doublings in range(last.bit_length()))}
