"""Write Whisper from Hugging Face as a checkpoint, a vocabulary and the spellings of its English normalisation."""

import logging
from pathlib import Path

from runtime.formats.atomic import write_json, write_text
from runtime.formats.checkpoint import write_checkpoint
from runtime.models.pretrained.importing.whisper import import_whisper
from runtime.models.pretrained.loading import load, location
from runtime.specs import HuggingFace
from runtime.specs._base import field_values

log = logging.getLogger(__name__)


def run(
    source: HuggingFace,
    language: str | None,
    translate: bool,
    fill_window: bool,
    out_checkpoint: Path,
    out_tokenizer: Path,
    out_spellings: Path,
    out_fields: Path,
) -> None:
    checkpoint, model_def, _ = import_whisper(source, language, translate, fill_window)
    original_tokenizer = load("AutoTokenizer", source)
    write_text(out_tokenizer, original_tokenizer.backend_tokenizer.to_str())
    if not (spellings := original_tokenizer.english_spelling_normalizer):
        log.warning("%s has no normalizer.json, so out_normalization keeps British spellings", location(source))
    write_json(out_spellings, spellings or {})
    write_json(out_fields, field_values(model_def))
    write_checkpoint(out_checkpoint, checkpoint)
