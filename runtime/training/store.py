"""The checkpoints of one training.

An epoch leaves `PREFIX.007.pt` and `PREFIX.007.opt.pt`. Within an epoch, one file `PREFIX.008.at-120.pt` holds both,
after 120 of its updates. Each appears by rename, and the one before it is kept in case it turns out damaged.
"""

import dataclasses
import logging
import os
import re
from pathlib import Path
from typing import Any

from runtime.errors import DataError
from runtime.formats.checkpoint import is_intact, read_torch_file, write_checkpoint
from runtime.training.selection import checkpoint_path, saved_epochs

log = logging.getLogger(__name__)
_KEPT_STATES = 2


@dataclasses.dataclass(frozen=True, order=True)
class Position:
    """The next update to make."""

    epoch: int = 1
    update: int = 0
    """Updates made in this epoch."""
    total_updates: int = 0
    step: int = 0
    """Batches seen, by all ranks."""


class CheckpointStore:
    def __init__(self, prefix: str | os.PathLike[str]) -> None:
        self.prefix = Path(prefix)

    def save(self, position: Position, model: dict[str, Any], trainer: dict[str, Any]) -> None:
        """Save what `model` says of the weights, and what `trainer` says of all else that resuming needs."""
        epoch = position.epoch if position.update else position.epoch - 1
        common = {"epoch": epoch, "step": position.step}
        trainer = {**trainer, **common, "position": dataclasses.asdict(position)}
        path = checkpoint_path(self.prefix, epoch)
        if position.update:
            write_checkpoint(path.with_suffix(f".at-{position.update}.pt"), {**model, **trainer})
        else:
            write_checkpoint(path, {**model, **common})
            write_checkpoint(path.with_suffix(".opt.pt"), trainer)
        for (later_epoch, update), files in self._states():
            if later_epoch == position.epoch and update > position.update:  # of an attempt that this one replaces
                files[-1].unlink()
        earlier = [files for at, files in self._states() if at <= (position.epoch, position.update)]
        for files in earlier[_KEPT_STATES:]:
            files[-1].unlink()

    def has_states(self) -> bool:
        return bool(self._states())

    def load_newest(self) -> tuple[Position, dict[str, Any]] | None:
        """The newest state that is whole, or None if there is none."""
        states = self._states()
        for (epoch, _), files in states:
            if damaged := [file for file in files if not is_intact(file)]:
                log.warning("%s is damaged or missing; going back to the checkpoint before it", damaged[0])
                continue
            state = {key: value for file in files for key, value in read_torch_file(file).items()}
            log.info("Resuming from %s", files[0])
            return Position(**state.get("position", {"epoch": epoch, "step": state["step"]})), state
        if len(states) > 1 or max(saved_epochs(self.prefix), default=0) > 1:  # starting anew would overwrite them
            raise DataError(
                f"No checkpoint {self.prefix}.* can be resumed from: each lacks its .opt.pt file or is damaged. "
                "Restore one, or go on under another `model` prefix with import_model_train_epoch1."
            )
        return None

    def _states(self) -> list[tuple[tuple[int, int], list[Path]]]:
        """The next (epoch, update) of each resumable state and its files, newest first."""
        states = []
        for file in self.prefix.parent.glob("*.pt"):
            if match := re.fullmatch(rf"{re.escape(self.prefix.name)}\.(\d+)\.(?:opt|at-(\d+))\.pt", file.name):
                epoch = int(match[1])
                if match[2]:
                    states.append(((epoch, int(match[2])), [file]))
                else:
                    states.append(((epoch + 1, 0), [checkpoint_path(self.prefix, epoch), file]))
        return sorted(states, reverse=True)
