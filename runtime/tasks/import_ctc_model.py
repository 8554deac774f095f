"""Turn a CTC model from Hugging Face into a checkpoint and a vocabulary, with the blank as the last class."""

import collections
import json
import logging
from typing import Any

from torch import Tensor

from runtime.errors import DataError, abridged
from runtime.formats.atomic import write_json
from runtime.formats.checkpoint import write_checkpoint
from runtime.formats.vocabulary import write_vocabulary
from runtime.models.description import describe_model
from runtime.models.pretrained.loading import load, load_weights, location
from runtime.specs import HuggingFace, PretrainedCtc
from runtime.specs._base import field_values
from runtime.specs.configs.pretrained import ImportCtcModelConfig
from runtime.text.tokenizer import Tokenizer

log = logging.getLogger(__name__)

_MASK_EMBEDDING = "masked_spec_embed"  # stands in for masked frames in training; many published models lack it


def run(config: ImportCtcModelConfig) -> None:
    network, absent = load_weights("AutoModelForCTC", config.source, optional=_MASK_EMBEDDING)
    for name in absent:
        network.get_parameter(name).data.zero_()
    model_def = _model_def(network, config.source)

    labels = _labels(config.source, network.config.vocab_size, config.lowercase)
    (blank,) = set(range(network.config.vocab_size)) - labels.keys()
    weights = _weights(network, classes=[*labels, blank])
    tokenizer = Tokenizer.from_labels(labels.values(), unit="char")

    write_vocabulary(config.output_vocabulary, tokenizer.labels)
    write_json(config.output_model_def, field_values(model_def))
    content = {"model": weights, "epoch": 0, "step": 0, **describe_model(model_def, tokenizer)}
    write_checkpoint(config.output_checkpoint, content)
    log.info("Imported a %s with the labels %s", type(network).__name__, abridged(map(repr, tokenizer.labels), 40))


def _model_def(network: Any, source: HuggingFace) -> PretrainedCtc:
    if not hasattr(network.config, "conv_stride"):
        raise DataError(
            f"{location(source)} is a {type(network).__name__}. Only models that read the waveform as wav2vec 2.0 "
            "does, such as HuBERT and WavLM, can be imported."
        )
    extractor = load("AutoFeatureExtractor", source)
    config = json.loads(network.config.to_json_string(use_diff=False))
    return PretrainedCtc(
        config={key: value for key, value in config.items() if not key.startswith("_")},
        preprocessor={"sampling_rate": extractor.sampling_rate, "do_normalize": extractor.do_normalize},
    )


def _labels(source: HuggingFace, num_classes: int, lowercase: bool) -> dict[int, str]:
    """The label of each class but the blank, which transformers calls padding. A space separates words."""
    tokenizer = load("AutoTokenizer", source)
    if not hasattr(tokenizer, "word_delimiter_token") or not 0 <= tokenizer.pad_token_id < num_classes:
        raise DataError(f"{location(source)} does not spell in characters with a blank, so it cannot be imported.")
    tokens = {index: token for token, index in tokenizer.get_vocab().items()}
    labels = {}
    for index in range(num_classes):
        if index != tokenizer.pad_token_id:
            token = tokens.get(index, f"<unused-{index}>")
            label = token.lower() if lowercase or tokenizer.do_lower_case else token
            labels[index] = " " if token == tokenizer.word_delimiter_token else label
    if repeated := [repr(label) for label, count in collections.Counter(labels.values()).items() if count > 1]:
        raise DataError(f"{location(source)} would have several classes for {abridged(repeated)}. Keep its case.")
    return labels


def _weights(network: Any, classes: list[int]) -> dict[str, Tensor]:
    """Under the names that `PretrainedCtc` has, with the output layer's rows in the order of `classes`."""
    encoder = {f"encoder.{name}": tensor for name, tensor in network.base_model.state_dict().items()}
    return encoder | {f"ctc_output.{name}": tensor[classes] for name, tensor in network.lm_head.state_dict().items()}
