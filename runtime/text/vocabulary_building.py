"""Deriving a vocabulary of words, characters or subwords from text."""

import io
import itertools
import logging
from collections import Counter
from collections.abc import Iterable, Iterator

from runtime.errors import DataError
from runtime.formats.atomic import atomic_path
from runtime.formats.text import clean_transcript
from runtime.formats.vocabulary import write_merges, write_vocabulary
from runtime.progress import with_progress
from runtime.specs import Vocabulary
from runtime.text.bpe import CONTINUATION, learn_merges
from runtime.text.tokenizer import UNKNOWN_WORD, character_pattern

MAX_SENTENCEPIECE_LINES = 5_000_000  # beyond this it trains on a sample, since it holds all lines in memory

log = logging.getLogger(__name__)


def build_vocabulary(lines: Iterable[str], spec: Vocabulary, size: int | None) -> None:
    """Write the files that `spec` names.

    `size` is the largest number of labels; for BPE it is the number of merges, as in subword-nmt.
    """
    sentences = filter(None, map(clean_transcript, with_progress(lines, "lines")))
    first = next(sentences, None)
    if first is None:
        raise DataError("Cannot build a vocabulary: the text has no words.")
    sentences_again = itertools.chain([first], sentences)
    if spec.unit == "sentencepiece":
        _train_sentencepiece(sentences_again, spec, size)
        return
    reserved = [label for label in dict.fromkeys([spec.unknown_label, *spec.user_defined_symbols]) if label]
    words = Counter(word for sentence in sentences_again for word in sentence.split() if word not in reserved)
    if spec.unit != "word" and _take_out_unknown(words) and spec.unknown_label is None and "<unk>" not in reserved:
        reserved.append("<unk>")
    if spec.unit == "bpe":
        labels = _learn_bpe(words, spec, size)
    elif spec.unit == "char":
        reserved.append(" ")
        labels = _most_frequent(_count_characters(words, spec), reserved, size)
    else:
        labels = _most_frequent(words, reserved, size)
    write_vocabulary(spec.file, reserved + sorted(labels.difference(reserved)))


def _take_out_unknown(words: Counter[str]) -> bool:
    """Remove each literal <unk>, which is one label and no spelling, and tell whether there was one."""
    holding = list(filter(UNKNOWN_WORD.search, words))
    for word in holding:
        count = words.pop(word)
        for rest in filter(None, UNKNOWN_WORD.split(word)):
            words[rest] += count
    return bool(holding)


def _count_characters(words: Counter[str], spec: Vocabulary) -> Counter[str]:
    pattern = character_pattern(spec.user_defined_symbols)
    characters: Counter[str] = Counter()
    for word, count in words.items():
        for character in pattern.findall(word):
            characters[character] += count
    return characters


def _most_frequent(counts: Counter[str], reserved: list[str], size: int | None) -> set[str]:
    """The labels that fill the room which `reserved` leaves. Ties go by the alphabet, not by the order of the text."""
    if size is not None and size <= len(reserved):
        raise DataError(f"A size of {size} leaves no room beside the labels {reserved}. Raise it.")
    ranked = sorted(counts.keys() - reserved, key=lambda label: (-counts[label], label))
    return set(ranked if size is None else ranked[: size - len(reserved)])


def _learn_bpe(words: Counter[str], spec: Vocabulary, size: int | None) -> set[str]:
    """Write the merges, and return the pieces of all words, with every letter in both places for words yet unseen."""
    assert spec.bpe_file is not None and size is not None
    merges, pieces = learn_merges(words, size)
    write_merges(spec.bpe_file, merges)
    letters = {letter for word in words for letter in word}
    return pieces | letters | {letter + CONTINUATION for letter in letters}


def _train_sentencepiece(sentences: Iterator[str], spec: Vocabulary, size: int | None) -> None:
    import sentencepiece  # slow to import, and only this unit needs it

    log.info("Training SentencePiece, which can take minutes and reports no progress")
    model = io.BytesIO()
    sentencepiece.set_random_generator_seed(1)
    try:
        sentencepiece.SentencePieceTrainer.train(
            sentence_iterator=sentences,
            model_writer=model,
            vocab_size=size,
            hard_vocab_limit=False,  # a small text may not have that many pieces
            character_coverage=1.0,
            normalization_rule_name="identity",  # decoding must give back the words that are scored
            unk_piece=spec.unknown_label or "<unk>",
            user_defined_symbols=list(spec.user_defined_symbols),
            bos_id=-1,
            eos_id=-1,
            input_sentence_size=MAX_SENTENCEPIECE_LINES,
            max_sentence_length=1 << 20,  # bytes; longer lines would be skipped
            num_threads=4,  # the result depends on it, so it does not follow the machine
            minloglevel=2,
        )
    except RuntimeError as error:
        raise DataError(f"SentencePiece cannot make {size} pieces from this text: {error}") from None
    with atomic_path(spec.file) as partial:
        partial.write_bytes(model.getvalue())
