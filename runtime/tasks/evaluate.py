"""Compute the losses of a model: in all, and for each sequence."""

import logging
from collections.abc import Mapping
from typing import Any

import torch

from runtime.data.batch import Batch
from runtime.data.sources import Needs, open_source
from runtime.errors import MeropeError, abridged, suggestion
from runtime.formats.literal import format_scalar
from runtime.formats.text import write_lines
from runtime.models.base import Loss, Model
from runtime.specs.configs.forward import EvalConfig
from runtime.tasks._setup import all_batches, start_inference
from runtime.training.scores import Scores, model_losses, reduce_losses

log = logging.getLogger(__name__)

_Fields = dict[str, Any]


def run(config: EvalConfig) -> None:
    model, tokenizer, device = start_inference(config)
    totals: dict[str, float] = {}
    rows: list[_Fields] = []
    for name, source in config.datasets().items():
        scores = Scores()
        for batch in all_batches(config, open_source(source, Needs.of(model, config.vocabulary, tokenizer)), device):
            losses = model_losses(model, batch)
            scores.add(reduce_losses(model, batch, losses).scores())
            if config.eval_output_file_per_seq is not None:
                rows += _sequence_rows(model, batch, losses, config.loss_name)
        if scores.impossible:
            log.warning("These have no alignment, and are left out of the totals: %s", abridged(scores.impossible))
        log.info("%s: %s", name, scores)
        totals |= {f"{name}_loss_{key}": mean for key, mean in scores.means().items()}
    if config.eval_output_file is not None:
        write_lines(config.eval_output_file, [_as_dict(totals)])
    if config.eval_output_file_per_seq is not None:
        write_lines(config.eval_output_file_per_seq, _lines(config, sorted(rows, key=lambda row: row["seq_tag"])))


def _sequence_rows(model: Model, batch: Batch, losses: Mapping[str, Loss], name: str | None) -> list[_Fields]:
    name = name or next(name for name, loss in losses.items() if loss.scale)
    if name not in losses:
        raise MeropeError(f"The model has no loss {name!r}. {suggestion(name, losses)}")
    totals, counts = losses[name].total, torch.as_tensor(losses[name].count)
    if len(batch) == 1:
        totals, counts = totals.sum()[None], counts.sum()[None]
    elif not totals.shape == counts.shape == (len(batch),):  # the model has added them up, so each must go alone
        singles = [batch.part(row, row + 1) for row in range(len(batch))]
        return [row for single in singles for row in _sequence_rows(model, single, model_losses(model, single), name)]
    columns = zip(batch.tags, counts.tolist(), totals.tolist(), strict=True)
    return [{"seq_tag": tag, "seq_len": round(count), "score": total} for tag, count, total in columns]


def _lines(config: EvalConfig, rows: list[_Fields]) -> list[str]:
    fields = config.output_per_seq_format
    if config.output_per_seq_file_format == "txt":
        return [";".join(str(row[field]) for field in fields) for row in rows]
    return ["{", *(f"{row['seq_tag']!r}: {_as_dict({field: row[field] for field in fields})}," for row in rows), "}"]


def _as_dict(values: Mapping[str, object]) -> str:
    return "{" + ", ".join(f"{key!r}: {format_scalar(value)}" for key, value in values.items()) + "}"
