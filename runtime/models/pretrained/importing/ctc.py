"""A CTC model over characters. Its blank becomes the last class."""

import collections
import logging
from typing import Any

import torch
from torch import Tensor

from runtime.errors import DataError, abridged
from runtime.models.pretrained.importing.imported import Imported
from runtime.models.pretrained.loading import MASK_EMBEDDING, load, load_weights, location
from runtime.models.pretrained.networks import plain_config
from runtime.models.pretrained.waveform import waveform_preprocessor
from runtime.specs import HuggingFace, PretrainedCtc
from runtime.text.tokenizer import Tokenizer

log = logging.getLogger(__name__)

_BLANK_SHARE = 0.6  # the least probability of a blank where nobody speaks; wav2vec2-base-960h gives 0.92


def import_ctc(source: HuggingFace, lowercase: bool = False) -> Imported:
    network, absent = load_weights("AutoModelForCTC", source, optional=MASK_EMBEDDING)
    for name in absent:
        network.get_parameter(name).data.zero_()
    model_def = _model_def(network, source)

    their_tokenizer = _character_tokenizer(source)
    blank = _blank(network, their_tokenizer, source)
    labels = _labels(their_tokenizer, network.config.vocab_size, blank, source, lowercase)
    weights = _weights(network, classes=[*labels, blank])
    tokenizer = Tokenizer.from_labels(labels.values(), unit="char")

    log.info("Imported a %s with the labels %s", type(network).__name__, abridged(map(repr, tokenizer.labels), 40))
    return Imported.of(weights, model_def, tokenizer)


def _model_def(network: Any, source: HuggingFace) -> PretrainedCtc:
    if not hasattr(network.config, "conv_stride"):
        raise DataError(
            f"{location(source)} is a {type(network).__name__}. Only models that read the waveform as wav2vec 2.0 "
            "does, such as HuBERT and WavLM, can be imported."
        )
    extractor = load("AutoFeatureExtractor", source)
    return PretrainedCtc(config=plain_config(network.config), preprocessor=waveform_preprocessor(extractor))


def _character_tokenizer(source: HuggingFace) -> Any:
    tokenizer = load("AutoTokenizer", source)
    if not hasattr(tokenizer, "word_delimiter_token") or hasattr(tokenizer, "phone_delimiter_token"):
        raise DataError(f"{location(source)} does not spell words in characters, so it cannot be imported.")
    return tokenizer


def _blank(network: Any, tokenizer: Any, source: HuggingFace) -> int:
    """transformers trains with the config's padding as the blank, and decodes with the tokenizer's.

    In models converted from fairseq either may be wrong, as their blank is class 0, spelled <s>. So where there is a
    choice, the model decides: its blank is what it says when nobody speaks.
    """
    classes = range(network.config.vocab_size)
    declared = {index for index in (network.config.pad_token_id, tokenizer.pad_token_id) if index in classes}
    candidates = declared | ({0} if tokenizer.bos_token_id == 0 else set())
    if len(candidates) > 1:
        probabilities = _probabilities_without_speech(network)
        for index in candidates:
            if probabilities[index] >= _BLANK_SHARE:
                log.info("The blank is class %d, %r", index, tokenizer.convert_ids_to_tokens(index))
                return index
    if len(declared) != 1:
        raise DataError(
            f"{location(source)} has no clear blank: config.json pads with class {network.config.pad_token_id}, and "
            f"the tokenizer with class {tokenizer.pad_token_id}. In a copy, set both to the blank."
        )
    return declared.pop()


def _probabilities_without_speech(network: Any) -> Tensor:
    """Of each class, as the mean over the frames of some noise. Shape [classes]."""
    noise = torch.randn(1, 32000, generator=torch.Generator().manual_seed(0))
    with torch.no_grad():
        logits = network(noise).logits[0]  # [frames, classes]
    return logits.softmax(dim=-1).mean(dim=0)


def _labels(tokenizer: Any, num_classes: int, blank: int, source: HuggingFace, lowercase: bool) -> dict[int, str]:
    """The label of each class but the blank. A space separates words."""
    tokens = {index: token for token, index in tokenizer.get_vocab().items()}
    labels = {}
    for index in range(num_classes):
        if index != blank:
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
