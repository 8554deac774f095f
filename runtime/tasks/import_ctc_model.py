"""Write a CTC model from Hugging Face as a checkpoint and a vocabulary."""

import torch

from runtime.formats.atomic import write_json
from runtime.formats.checkpoint import write_checkpoint
from runtime.formats.vocabulary import write_vocabulary
from runtime.models.pretrained.importing.ctc import import_ctc
from runtime.models.pretrained.loading import MASK_EMBEDDING
from runtime.specs._base import field_values
from runtime.specs.configs.pretrained import ImportCtcModelConfig


def run(config: ImportCtcModelConfig) -> None:
    checkpoint, model_def, tokenizer = import_ctc(config.source, config.lowercase)
    # A model that never masked has no such weight, but fine-tuning may switch masking on with `overrides`.
    width = field_values(model_def)["config"]["hidden_size"]
    checkpoint["model"].setdefault(f"encoder.{MASK_EMBEDDING}", torch.zeros(width))
    write_vocabulary(config.output_vocabulary, tokenizer.labels)
    write_json(config.output_model_def, field_values(model_def))
    write_checkpoint(config.output_checkpoint, checkpoint)
