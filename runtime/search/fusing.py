"""N-grams and priors as the compiled searches take them. This imports no torch, so that an export can use it."""

import functools
import logging

import numpy as np

from runtime.errors import DataError, abridged
from runtime.formats.arpa import as_word
from runtime.formats.priors import read_prior
from runtime.formats.text import FilePath
from runtime.search.label_ngram import LabelNgram, over_labels, over_words
from runtime.specs import Ngram
from runtime.text.ngram.model import NgramModel
from runtime.text.tokenizer import Tokenizer, load_tokenizer

log = logging.getLogger(__name__)

_LEAST_SHARE_IN_COMMON = 0.05
LOWEST_LOG_PRIOR = -20.0  # subtracting the prior of a label that was never seen must not make it certain


class LoadedNgram:
    def __init__(self, spec: Ngram) -> None:
        self._spec, self._lm = spec, NgramModel.load(spec.file, spec.compiled)
        self._tokenizer = None if spec.vocabulary is None else load_tokenizer(spec.vocabulary)

    @functools.cached_property
    def _words(self) -> dict[str, int]:
        return self._lm.known_words()

    def label_ngram(self, tokenizer: Tokenizer) -> LabelNgram:
        """For the labels of an acoustic model, if it fits them."""
        if self._tokenizer is None:
            self._check_words(tokenizer)
            return over_words(self._lm, tokenizer.spellings, self._spec.unknown_penalty)
        require_same_labels(self._tokenizer, tokenizer, self._spec.file)
        self._check_labels(tokenizer)
        return over_labels(self._lm, tokenizer.labels)

    def _check_labels(self, tokenizer: Tokenizer) -> None:
        """Refuse an LM that is said to be over the labels of `tokenizer`, and is mostly over something else."""
        words = self._words
        if len(words.keys() & set(map(as_word, tokenizer.labels))) < len(words) / 2:
            raise DataError(
                f"{self._spec.file} is not an LM over the labels of its vocabulary: it has "
                f"{abridged(map(repr, words), 5)}. For an LM over words, leave out Ngram's vocabulary."
            )

    def _check_words(self, tokenizer: Tokenizer) -> None:
        """Refuse an LM that would take nearly everything for an unknown word."""
        words, file = self._lm.known_words(), self._spec.file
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
        text = "".join(word for word in words if not word.startswith("<"))
        if tokenizer.unit == "byte_bpe" and (text.isupper() or text.islower()):  # bytes can spell any word
            log.warning(
                "The words of %s are all in one case. Unless the model was tuned to write so, it will drop words to "
                "please the LM. Train the LM on text with the case and punctuation that the model writes.",
                file,
            )


def require_same_labels(of_lm: Tokenizer, of_model: Tokenizer, file: FilePath) -> None:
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
    labels = np.maximum(log_prior[:-1], LOWEST_LOG_PRIOR)
    return labels - np.logaddexp.reduce(labels)
