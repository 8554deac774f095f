"""Writes a model folder."""

import shutil
from collections.abc import Mapping, Sequence
from pathlib import Path

from runtime.deploy.model_card import Card
from runtime.deploy.packing import write_model_folder
from runtime.formats.checkpoint import read_checkpoint
from runtime.models.weights import require_vocabulary
from runtime.specs import Search, TrainedModel
from runtime.specs._kinds import as_recorded
from runtime.text.tokenizer import load_tokenizer


def run(
    name: str,
    model: TrainedModel,
    search: Search | None,
    scores: Mapping[str, Path],
    data: str,
    credit: str,
    base_models: Sequence[str],
    languages: Sequence[str],
    license: str,
    out_dir: Path,
) -> None:
    checkpoint, model_def, tokenizer = (
        read_checkpoint(model.checkpoint),
        model.model_def,
        load_tokenizer(model.vocabulary),
    )
    if "model_def" in checkpoint:
        model_def = as_recorded(model_def, checkpoint.get("kinds"), str(model.checkpoint))
    require_vocabulary(checkpoint, model.checkpoint, tokenizer)
    card = Card(
        name=name,
        scores=scores,
        data=data,
        credit=credit,
        base_models=base_models,
        languages=languages,
        license=license,
    )
    shutil.rmtree(out_dir, ignore_errors=True)  # of an earlier attempt
    write_model_folder(out_dir, checkpoint, model_def, tokenizer, search, card)
