"""Remove the checkpoints of a training that are neither late, nor good, nor listed, nor needed."""

import logging
from pathlib import Path

from runtime.errors import DataError, MeropeError
from runtime.formats.learning_rates import read_learning_rates
from runtime.specs.configs.training import CleanupConfig
from runtime.training.claims import ask_claims
from runtime.training.cleanup import claimed_epochs, epoch_files, remove_epochs, surplus_epochs
from runtime.training.selection import saved_epochs

log = logging.getLogger(__name__)


def run(config: CleanupConfig) -> None:
    if not (saved := saved_epochs(config.model)):
        raise DataError(f"There are no checkpoints {config.model}.NNN.pt")
    rule, scores = (
        config.cleanup_old_models,
        Path(config.learning_rate_file or Path(config.model).with_name("learning_rates")),
    )
    if rule.keep_best_n and not scores.exists():
        raise DataError(f"Without {scores}, the best epochs are unknown. Set learning_rate_file, or keep_best_n to 0.")
    history = read_learning_rates(scores) if scores.exists() else {}
    folder = Path(config.model).parent
    if config.setup:
        log.info("Loading all configs of %s, about a second each, to learn which epochs they need", config.setup)
    claimed = claimed_epochs(config.model, history, ask_claims(folder, config.setup).claims)
    surplus = surplus_epochs(config.model, history, rule, config.needed_epochs)
    for epoch in sorted(claimed.keys() & surplus):
        log.info("Epoch %d is kept for %s", epoch, claimed[epoch])
    if not (surplus := [epoch for epoch in surplus if epoch not in claimed]):
        log.info("There is nothing to remove.")
        return
    size = sum(file.stat().st_size for epoch in surplus for file in epoch_files(config.model, epoch))
    amount = f"{size / 1e6:,.1f} MB in {folder.resolve()}"
    print(f"Epochs to keep: {', '.join(str(epoch) for epoch in saved if epoch not in surplus)}")
    print(f"Epochs to remove: {', '.join(map(str, surplus))} ({amount})")
    if not config.dry_run and (config.confirmed or _ask(amount)):
        remove_epochs(config.model, surplus)
    else:
        log.info("Nothing was removed.")


def _ask(amount: str) -> bool:
    try:
        return input(f"Remove {amount}? [y/N] ").strip().lower() in ("y", "yes")
    except EOFError:
        raise MeropeError(
            "Nobody answered, so nothing was removed. To go ahead unasked, add ++confirmed True."
        ) from None
