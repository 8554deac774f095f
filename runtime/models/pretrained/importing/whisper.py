"""Whisper. Its tokens of text become the labels."""

import importlib
import logging
import os
import tempfile
from typing import Any

from runtime.errors import DataError
from runtime.models.pretrained.importing.imported import Imported
from runtime.models.pretrained.loading import load, load_weights, location
from runtime.models.pretrained.networks import plain_config
from runtime.models.pretrained.whisper.features import whisper_preprocessor
from runtime.specs import HuggingFace, Vocabulary, Whisper
from runtime.text.tokenizer import load_tokenizer

log = logging.getLogger(__name__)

_ENGLISH_VOCABULARY_SIZE = 51864  # these models know the tokens of languages, but were not trained with them


def import_whisper(
    source: HuggingFace, language: str | None = None, translate: bool = False, fill_window: bool = True
) -> Imported:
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

    with tempfile.TemporaryDirectory() as scratch:
        original_tokenizer.backend_tokenizer.save(file := os.path.join(scratch, "tokenizer.json"))
        tokenizer = load_tokenizer(Vocabulary(file=file, unit="byte_bpe"))
    if len(tokenizer) != model_def.generation["end"]:
        raise DataError(f"{location(source)} has added tokens before its end of text, so it cannot be imported.")
    log.info("Imported Whisper with %s parameters", f"{network.num_parameters():,}")
    return Imported.of(network.model.state_dict(), model_def, tokenizer)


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
