"""Turn Whisper from Hugging Face into a checkpoint and a vocabulary."""

import importlib
import logging
from pathlib import Path
from typing import Any

from runtime.errors import DataError
from runtime.formats.atomic import write_json, write_text
from runtime.formats.checkpoint import write_checkpoint
from runtime.models.description import describe_model
from runtime.models.pretrained.loading import load, load_weights, location
from runtime.models.pretrained.networks import plain_config
from runtime.models.pretrained.whisper.features import whisper_preprocessor
from runtime.specs import HuggingFace, Vocabulary, Whisper
from runtime.specs._base import field_values
from runtime.text.tokenizer import load_tokenizer

log = logging.getLogger(__name__)

_ENGLISH_VOCABULARY_SIZE = 51864  # these models know the tokens of languages, but were not trained with them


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
    if (model_type := load("AutoConfig", source).model_type) != "whisper":
        raise DataError(f"{location(source)} is a {model_type} model. Try ImportCtcModel or ImportEncoder.")
    original_tokenizer = load("AutoTokenizer", source)
    network, _ = load_weights("AutoModelForSpeechSeq2Seq", source)
    if not network.proj_out.weight.equal(network.model.decoder.embed_tokens.weight):
        raise DataError(f"The output layer of {location(source)} is not its embedding, so it cannot be imported.")
    model_def = Whisper(
        config=plain_config(network.config),
        preprocessor=whisper_preprocessor(load("AutoFeatureExtractor", source)),
        generation=_generation(network, original_tokenizer.get_vocab(), source),
        language=language,
        translate=translate,
        fill_window=fill_window,
    )

    write_text(out_tokenizer, original_tokenizer.backend_tokenizer.to_str())
    tokenizer = load_tokenizer(Vocabulary(file=out_tokenizer, unit="byte_bpe"))
    if len(tokenizer) != model_def.generation["end"]:
        raise DataError(f"{location(source)} has added tokens before its end of text, so it cannot be imported.")
    if not (spellings := original_tokenizer.english_spelling_normalizer):
        log.warning("%s has no normalizer.json, so out_normalization keeps British spellings", location(source))
    write_json(out_spellings, spellings or {})
    write_json(out_fields, field_values(model_def))
    content = {"model": network.model.state_dict(), "epoch": 0, "step": 0, **describe_model(model_def, tokenizer)}
    write_checkpoint(out_checkpoint, content)
    log.info("Imported Whisper with %s parameters", f"{network.num_parameters():,}")


def _generation(network: Any, tokens: dict[str, int], source: HuggingFace) -> dict[str, Any]:
    """The ids come from the tokenizer, since many fine-tuned models have no generation_config.json."""
    config, settings = network.config, network.generation_config.to_dict()
    if absent := [name for name in ("<|startoftranscript|>", "<|notimestamps|>") if name not in tokens]:
        raise DataError(f"The tokenizer of {location(source)} lacks {absent[0]}. Save Whisper's processor beside it.")

    def ids(names: Any) -> dict[str, int]:
        return {name: tokens[f"<|{name}|>"] for name in names if f"<|{name}|>" in tokens}

    codes = importlib.import_module("transformers.models.whisper.tokenization_whisper").LANGUAGES
    is_multilingual = settings.get("is_multilingual", config.vocab_size != _ENGLISH_VOCABULARY_SIZE)
    layers, heads = config.decoder_layers, config.decoder_attention_heads
    upper_half = [[layer, head] for layer in range(layers // 2, layers) for head in range(heads)]
    # A distilled model may list the heads of its teacher.
    listed = [[layer, head] for layer, head in settings.get("alignment_heads") or () if layer < layers and head < heads]
    return {
        "start": tokens["<|startoftranscript|>"],
        "end": tokens["<|endoftext|>"],
        "no_timestamps": tokens["<|notimestamps|>"],
        "languages": ids(codes) if is_multilingual else {},
        "tasks": ids(["transcribe", "translate"]),
        "suppressed": settings.get("suppress_tokens") or [],
        "suppressed_first": settings.get("begin_suppress_tokens") or [],
        "alignment_heads": listed or upper_half,
    }
