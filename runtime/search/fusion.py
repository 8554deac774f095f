"""Loading what is fused with an acoustic model, and checking that it speaks of the same labels."""

import numpy as np
import torch

from runtime.data.tokenizer import Tokenizer, load_tokenizer
from runtime.errors import DataError, abridged
from runtime.formats.arpa import as_word
from runtime.formats.priors import read_prior
from runtime.formats.text import FilePath
from runtime.models.building import load_model
from runtime.models.families.lm import NeuralLm
from runtime.ngram.model import NgramModel
from runtime.search.decoder_check import check_decoder
from runtime.search.decoding import require
from runtime.search.label_ngram import LabelNgram, known_words, over_labels, over_words
from runtime.search.label_scorers import NetworkScorer
from runtime.specs import Ngram, TrainedModel

_LOWEST_LOG_PRIOR = -20.0  # subtracting the prior of a label that was never seen must not make it certain
_LEAST_SHARE_IN_COMMON = 0.05


def load_ngram(spec: Ngram, tokenizer: Tokenizer) -> LabelNgram:
    """The LM as a scorer of `tokenizer`'s labels."""
    lm = NgramModel.load(spec.file)
    if spec.vocabulary is None:
        _check_words(lm, tokenizer, spec.file)
        return over_words(lm, tokenizer.spellings, spec.unknown_penalty)
    _require_same_labels(load_tokenizer(spec.vocabulary), tokenizer, spec.file)
    check_labels(lm, tokenizer, spec.file)
    return over_labels(lm, tokenizer.labels)


def load_neural_lm(spec: TrainedModel, tokenizer: Tokenizer, device: torch.device) -> NetworkScorer:
    lm, lm_tokenizer = load_model(spec.model_def, spec.vocabulary, spec.checkpoint, device)
    _require_same_labels(lm_tokenizer, tokenizer, spec.checkpoint)
    require(lm, ["initial_state", "step"], "be fused into a search")
    if isinstance(lm, NeuralLm):
        check_decoder(lm.decoder, lm.num_classes, device)
    return NetworkScorer(lm.initial_state, lm.step, len(tokenizer), device)


def check_labels(lm: NgramModel, tokenizer: Tokenizer, file: FilePath) -> None:
    """Refuse an LM that is said to be over the labels of `tokenizer`, and is mostly over something else."""
    words = known_words(lm)
    if len(words.keys() & set(map(as_word, tokenizer.labels))) < len(words) / 2:
        raise DataError(
            f"{file} is not an LM over the labels of its vocabulary: it has {abridged(map(repr, words), 5)}. "
            "For an LM over words, leave out Ngram's vocabulary."
        )


def _require_same_labels(of_lm: Tokenizer, of_model: Tokenizer, file: FilePath) -> None:
    if of_lm.fingerprint != of_model.fingerprint:
        raise DataError(
            f"The LM {file} and the acoustic model have different vocabularies ({len(of_lm)} labels of the unit "
            f"{of_lm.unit!r} against {len(of_model)} of {of_model.unit!r}). Train the LM with the model's vocabulary, "
            "or apply it afterwards with Rescore."
        )


def load_label_prior(file: FilePath, tokenizer: Tokenizer) -> np.ndarray:
    """[V] log probabilities of the labels, given that a frame is not blank.

    Counting the prior once for each label, not for each frame, makes it the same for all alignments. A hypothesis's
    score is then linear in the prior's scale, so a scale tuned on N-best lists means the same in the next search.
    """
    log_prior = read_prior(file).astype(np.float64)
    if len(log_prior) != len(tokenizer) + 1:
        raise DataError(
            f"The prior {file} has {len(log_prior)} values, but the model has {len(tokenizer)} labels and the blank. "
            "Compute the prior with this model."
        )
    labels = np.maximum(log_prior[:-1], _LOWEST_LOG_PRIOR)
    return labels - np.logaddexp.reduce(labels)


def _check_words(lm: NgramModel, tokenizer: Tokenizer, file: FilePath) -> None:
    """Refuse an LM that would take nearly everything for an unknown word."""
    words = known_words(lm)
    pieces = zip(tokenizer.labels, tokenizer.spellings, strict=True)
    if marked := [label for label, spelling in pieces if label != spelling.strip() and as_word(label) in words]:
        raise DataError(
            f"{file} is an LM over labels such as {marked[0]!r}, not over words. Say so with Ngram(vocabulary=...)."
        )
    if tokenizer.unit == "word":
        share = sum(label in words for label in tokenizer.labels) / len(tokenizer)
    else:
        alphabet = set("".join(tokenizer.spellings).encode("utf-8", "surrogateescape"))
        share = sum(alphabet.issuperset(word.encode()) for word in words) / max(len(words), 1)
    if share < _LEAST_SHARE_IN_COMMON:
        raise DataError(
            f"The words of {file} ({abridged(map(repr, words), 5)}) do not fit the model's labels "
            f"({abridged(map(repr, tokenizer.labels), 5)}). Train the LM on text in the same case and script."
        )
