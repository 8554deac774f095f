"""Remove the checkpoints of a training that are neither late, nor good, nor listed, nor needed."""

import logging
from pathlib import Path

from runtime.errors import DataError, MeropeError
from runtime.formats.learning_rates import read_learning_rates
from runtime.specs.configs.training import CleanupConfig
from runtime.training.cleanup import epoch_files, remove_epochs, surplus_epochs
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
    history = read_learning_rates(scores) if rule.keep_best_n else {}
    if not (surplus := surplus_epochs(config.model, history, rule, config.needed_epochs)):
        log.info("There is nothing to remove.")
        return
    size = sum(file.stat().st_size for epoch in surplus for file in epoch_files(config.model, epoch))
    print(f"Epochs to keep: {', '.join(str(epoch) for epoch in saved if epoch not in surplus)}")
    print(f"Epochs to remove: {', '.join(map(str, surplus))} ({size / 1e6:,.1f} MB)")
    if not config.dry_run and (config.confirmed or _ask()):
        remove_epochs(config.model, surplus)
    else:
        log.info("Nothing was removed.")


def _ask() -> bool:
    try:
        return input("Remove them? [y/N] ").strip().lower() in ("y", "yes")
    except EOFError:
        raise MeropeError(
            "Nobody answered, so nothing was removed. To go ahead unasked, add ++confirmed True."
        ) from None
