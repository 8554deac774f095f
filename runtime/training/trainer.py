"""The training loop.

Batches, augmentation, dropout and the learning rate are all functions of the seed and the position. A run that goes
on from a checkpoint therefore makes exactly the updates that an uninterrupted one makes.
"""

import contextlib
import dataclasses
import logging
import math
import time
from collections.abc import Callable, Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np
import torch

from runtime.data.batch import Batch
from runtime.data.batching import inference_batches
from runtime.data.datasets import Dataset
from runtime.data.loader import load_batch, load_batches, load_stream
from runtime.data.transforms import Transform
from runtime.errors import DataError, abridged
from runtime.formats.atomic import remove_partial_files
from runtime.formats.learning_rates import EpochData, read_learning_rates, write_learning_rates
from runtime.models.base import Model
from runtime.parts import call_with
from runtime.progress import with_progress
from runtime.specs._types import NonNegative, coerce
from runtime.specs.configs.training import TrainConfig
from runtime.training.buffers import buffers_kept, saved_buffers
from runtime.training.lora import changing_weights
from runtime.training.parameters import FirstUpdates
from runtime.training.plan import Planner, batch_budget
from runtime.training.progress import Progress
from runtime.training.protocols import Moment, Schedule
from runtime.training.ranks import Ranks
from runtime.training.schedules import build_schedule, learning_rate
from runtime.training.scores import Scores, launch_losses
from runtime.training.store import CheckpointStore, Position
from runtime.training.updates import Updater, seed_everything
from runtime.training.weight_average import WeightAverage

log = logging.getLogger(__name__)


class Trainer:
    """Trains `model` on `data["train"]`, and scores the other datasets after each epoch."""

    def __init__(
        self,
        model: Model,
        data: Mapping[str, Dataset],
        transforms: Sequence[Transform],
        config: TrainConfig,
        ranks: Ranks,
        about: dict[str, Any],
    ) -> None:
        """`about` goes into each checkpoint beside the weights."""
        self.model, self.data, self.config, self.ranks, self.about = model, data, config, ranks, about
        self.training = config.training
        self.budget = batch_budget(self.training, config.model_def, model.sample_rate)
        self.planner = Planner(data["train"], self.training, self.budget, transforms)
        self.per_update = ranks.size * self.training.accumulation
        self.updater = Updater(model, config, ranks)
        self._average = WeightAverage(model, self.training.ema_decay)
        self._first_updates = FirstUpdates(model, self.training.freeze_updates)
        self._saved_names = changing_weights(model) if self.training.lora else None
        self.store = CheckpointStore(config.model)
        self.history_file = Path(config.learning_rate_file or self.store.prefix.with_name("learning_rates"))
        board = self.store.prefix.with_name("tensorboard") if config.use_tensorboard and ranks.is_rank_0 else None
        self.progress = Progress(self.training.epochs, config.progress_file if ranks.is_rank_0 else None, board)
        self.position = Position()
        self.history: dict[int, EpochData] = {}
        self.scores = Scores()
        self.rate = self.scheduled_rate = 0.0
        """They differ by `dynamic_learning_rate`."""
        self.after_epoch: list[Callable[[], None]] = []
        """Called once an epoch's checkpoint and scores are written."""
        self.stop_requested = False
        """Set this, from a signal handler, to have the state saved and `run` return after the present update."""
        self._saved_at = time.monotonic()
        self._waited = 0.0
        self._shared_buffers = set(saved_buffers(model) if ranks.size > 1 else ())
        self._layout: list[int] | None = None  # this epoch's batches, and how many of them make an update

    def resume(self) -> bool:
        """Go on from the newest checkpoint, if there is one."""
        if self.ranks.is_rank_0:
            remove_partial_files(self.store.prefix.parent, f"{self.store.prefix.name}.*.pt")
            remove_partial_files(self.history_file.parent, self.history_file.name)
        found = self.store.load_newest()
        if len(set(self.ranks.gather(found and found[0]))) > 1:
            raise DataError(f"The ranks see different checkpoints {self.store.prefix}.*. Put them on a shared disk.")
        if found is None:
            return False
        self.position, state = found
        if state.get("fingerprint", self.about.get("fingerprint")) != self.about.get("fingerprint"):
            raise DataError(f"The checkpoints {self.store.prefix}.* were trained with another vocabulary")
        if self._saved_names is not None and set(self._saved_names) != set(state["model"]):
            raise DataError(f"The checkpoints {self.store.prefix}.* adapt other layers. Use another `model` prefix.")
        self.model.load_state_dict(state["model"], strict=self._saved_names is None)
        self._average.restore(self.model, state.get("trained_weights", {}))
        self.updater.restore(state)
        self._layout = state.get("layout")
        if self.ranks.is_rank_0:
            self.scores = Scores(**state.get("scores", {}))
        if self.history_file.exists():
            self.history = {e: d for e, d in read_learning_rates(self.history_file).items() if e < self.position.epoch}
        return True

    def run(self) -> bool:
        """Train to the last epoch and return True, or return False if stopped on request."""
        if self.position.epoch > self.training.epochs:
            return True
        dataset, plan = self.planner.plan(self.position.epoch)
        if self.position.update and self._layout != [len(plan), self.per_update]:
            log.warning("The batches differ from those of the checkpoint, so epoch %d starts over", self.position.epoch)
            self.position, self.scores = dataclasses.replace(self.position, update=0), Scores()
            self.updater.skipped = 0
        loss_names = self._try_largest_batch(dataset, plan)
        score_names = [_score_name(name, loss) for name in self.data for loss in loss_names]
        schedule = build_schedule(self.training.schedule, score_names)
        stream = load_stream(self._own_batches(self.position), self.ranks.device, self.config.num_workers)
        with contextlib.closing(stream) as batches:
            while self._train_epoch(batches, schedule):
                for callback in self.after_epoch:
                    callback()
                if self.position.epoch > self.training.epochs:
                    return True
                if any(self.ranks.gather(self.stop_requested)):
                    break
        return False

    def _own_batches(self, start: Position) -> Iterator[tuple[Dataset, np.ndarray]]:
        """This rank's batches to the end of the training, so that loaders read ahead across epochs."""
        for epoch in range(start.epoch, self.training.epochs + 1):
            dataset, plan = self.planner.plan(epoch)
            done = start.update * self.per_update if epoch == start.epoch else 0
            for indices in plan[done + self.ranks.rank :: self.ranks.size]:
                yield dataset, indices

    def _try_largest_batch(self, dataset: Dataset, plan: list[np.ndarray]) -> list[str]:
        """Run out of memory now rather than hours in, and return the losses' names. The model is left as it was."""
        largest = max(plan, key=lambda batch: _cost(dataset.lengths[batch]))
        self.model.train()
        batch = self._at_step(load_batch(dataset, largest).to(self.ranks.device), self.position.step)
        with buffers_kept(self.model):
            return self.updater.try_update(batch, self.position.step)

    def _train_epoch(self, batches: Iterator[Batch], schedule: Schedule) -> bool:
        """Of the batches of each update, a rank takes every `ranks.size`-th. In the last, some may get none."""
        started, self._waited = time.monotonic(), 0.0
        num_batches = len(self.planner.plan(self.position.epoch)[1])
        num_updates = math.ceil(num_batches / self.per_update)
        self._layout = [num_batches, self.per_update]
        self.model.train()
        while (at := self.position).update < num_updates:
            self._first_updates.prepare(at.total_updates)
            size = min(self.per_update, num_batches - at.update * self.per_update)
            for offset in range(self.ranks.rank, size, self.ranks.size):
                batch = self._at_step(self._next(batches), at.step + offset)
                self.updater.accumulate(batch, at.step + offset, is_last=offset + self.ranks.size >= size)
            self.scheduled_rate = learning_rate(schedule, self._moment((at.update + 0.5) / num_updates))
            self.rate = self._dynamic_rate(at.update / num_updates, at.step + size - 1)
            outcome = self.updater.update(self.rate, at.step, self._votes())
            self._average.update(at.total_updates)
            for scores in outcome.scores:
                self.scores.add(scores)
            self.position = Position(at.epoch, at.update + 1, at.total_updates + 1, at.step + size)
            self.progress.advance(self.position, self.position.update / num_updates, self.rate, self.scores)
            if self.position.update < num_updates and not self._go_on(outcome.votes):
                return False
        self._end_epoch(time.monotonic() - started)
        return True

    def _next(self, batches: Iterator[Batch]) -> Batch:
        started = time.monotonic()
        batch = next(batches)
        self._waited += time.monotonic() - started
        return batch

    def _moment(self, within_epoch: float) -> Moment:
        at, epochs = self.position, self.training.epochs
        progress = (at.epoch - 1 + within_epoch) / epochs
        return Moment(epoch=at.epoch, epochs=epochs, updates=at.total_updates, progress=progress, history=self.history)

    def _dynamic_rate(self, within_epoch: float, step: int) -> float:
        if (function := self.config.dynamic_learning_rate) is None:
            return self.scheduled_rate
        epoch = self.position.epoch
        position = {"epoch": epoch, "epoch_continuous": epoch - 1 + within_epoch, "global_train_step": step}
        return coerce(
            call_with(function, learning_rate=self.scheduled_rate, **position), NonNegative, "The dynamic rate"
        )

    def _at_step(self, batch: Batch, step: int) -> Batch:
        return dataclasses.replace(batch, epoch=self.position.epoch, step=step)

    def _votes(self) -> list[float]:
        """Whether this rank wants to stop, and whether it is time to save."""
        return [self.stop_requested, time.monotonic() - self._saved_at >= self.config.checkpoint_seconds]

    def _go_on(self, summed_votes: list[float]) -> bool:
        """Between two updates: save if it is time to, and say whether to go on. All ranks decide alike."""
        if self.position.update % (self.training.average_every or 1):
            return True
        self._average_ranks()
        shares_gradients = self.ranks.size > 1 and not self.training.average_every
        stop, save = summed_votes if shares_gradients else self.ranks.sum_numbers(self._votes())
        if stop or save:
            self._save()
        return not stop

    def _average_ranks(self) -> None:
        """Afterwards the first rank's model, which is the one that is saved, stands for all."""
        tensors: list[torch.Tensor] = []
        if self.training.average_every:
            tensors += [*self.updater.parameters, *self._average.averages]
        if self._shared_buffers:
            tensors += [buffer for name, buffer in self.model.named_buffers() if name in self._shared_buffers]
        self.ranks.sum_tensors((tensor for tensor in tensors if tensor.is_floating_point()), self.ranks.size)

    def _end_epoch(self, seconds: float) -> None:
        at = self.position
        self._average_ranks()
        with self._average.applied():
            own = {name: self.scores if name == "train" else self._evaluate(data) for name, data in self.data.items()}
        scores = {name: Scores.merged(self.ranks.gather(part)) for name, part in own.items()}
        self._require_alignments(scores)
        error = {_score_name(name, key): x for name, part in scores.items() for key, x in part.means().items()}
        meta = {
            ":meta:effective_learning_rate": self.rate,
            ":meta:global_train_step_end": at.step,
            ":meta:epoch_train_time_secs": round(seconds, 2),
            ":meta:epoch_data_wait_secs": round(self._waited, 2),
            ":meta:impossible_alignments": len(scores["train"].impossible),
        }
        if self.training.skip_non_finite:
            meta[":meta:skipped_updates"], self.updater.skipped = self.updater.skipped, 0
        self.history[at.epoch] = EpochData(self.scheduled_rate, {**error, **meta})
        self.position, self.scores = Position(at.epoch + 1, 0, at.total_updates, at.step), Scores()
        if self.ranks.is_rank_0:
            write_learning_rates(self.history_file, self.history)
        self._save()
        self.progress.end_epoch(at, seconds, scores)

    @torch.no_grad()
    def _evaluate(self, dataset: Dataset) -> Scores:
        self.model.eval()
        seed_everything(self.training.seed)
        plan = dataset.batches or inference_batches(dataset.lengths, self.budget, self.training.max_seqs or -1)
        own_plan, scores = plan[self.ranks.rank :: self.ranks.size], Scores()
        batches = load_batches(dataset, own_plan, self.ranks.device, self.config.num_workers)
        for batch in with_progress(batches, "dev batches", len(own_plan)):
            with self.updater.precision():
                scores.add(launch_losses(self.model, self._at_step(batch, self.position.step - 1)).scores())
        return scores

    def _require_alignments(self, scores: Mapping[str, Scores]) -> None:
        for name, part in scores.items():
            if part.impossible:
                message = "%d utterances of %s have more labels than their frames allow, and were left out: %s"
                log.warning(message, len(part.impossible), name, abridged(part.impossible, 20))
        if scores["train"].impossible and not any(scores["train"].counts.values()):
            raise DataError("No training utterance can be aligned. Subsample less, or use larger units as labels.")

    def _save(self) -> None:
        scores = Scores.merged(self.ranks.gather(self.scores))
        if self.ranks.is_rank_0:
            trainer = {**self.updater.state(), "scores": dataclasses.asdict(scores), "layout": self._layout}
            with self._average.applied() as trained_weights:
                weights = self.model.state_dict()
                if self._saved_names is not None:
                    weights = {name: weights[name] for name in self._saved_names}
                model = {"model": weights, "effective_learning_rate": self.rate, **self.about}
                self.store.save(self.position, model, {**trainer, "trained_weights": trained_weights})
        self._saved_at = time.monotonic()


def _score_name(dataset: str, loss: str) -> str:
    return f"{dataset}_loss_{loss}"


def _cost(lengths: np.ndarray) -> float:
    """Orders batches by the memory they need: the padded size, and more for long ones, as attention is quadratic."""
    return len(lengths) * float(lengths.max()) ** 1.5
