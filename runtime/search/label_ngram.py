"""An n-gram LM as compiled searches see it: one label at a time, whether the LM is over labels or over words.

Over words, the labels spell their way down a tree of the LM's words, byte by byte in UTF-8, so that any way of
cutting a word into labels is understood. A half-spelt word is charged the best unigram that it can still become, and
this is set right when it ends; without that, hypotheses would be pruned just for having finished a word.

A state is two integers: `context`, the n-gram model's own state, and `spelling`, a node of the tree.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from runtime.jit import jit
from runtime.text.ngram.model import NgramModel, read_only
from runtime.text.ngram.spelling import NO_TOKEN, ROOT, SPELLING
from runtime.text.ngram.tables import UNKNOWN_TOKEN, Tables, step

# Counting references to arrays, and passing them in calls, would cost more than these small functions' own work.
jit_without_allocation = jit(_nrt=False, forceinline=True)

BETWEEN_WORDS = ROOT
UNKNOWN_WORD = -1  # the characters so far begin none of the LM's words
SPACE = ord(" ")


class LabelNgram(NamedTuple):
    tables: Tables
    start_context: int
    end_token: int
    label_tokens: np.ndarray  # [V] for an LM over labels; empty for one over words, which uses the fields below
    characters: np.ndarray  # label i spells the bytes characters[offsets[i]:offsets[i + 1]]
    offsets: np.ndarray
    tree: np.ndarray
    unknown_penalty: float  # nats for each byte of a word that the LM lacks


def over_labels(lm: NgramModel, labels: Sequence[str]) -> LabelNgram:
    unused = np.zeros(0, np.int32)
    tree = read_only(np.zeros(1, SPELLING))
    return LabelNgram(lm.tables, lm.start, lm.end, lm.tokens(labels), unused, unused, tree, 0.0)


def over_words(lm: NgramModel, spellings: Sequence[str], unknown_penalty: float) -> LabelNgram:
    """`spellings` holds the text that each label adds to a sentence, with a space wherever it begins or ends a word."""
    encoded = [spelling.encode("utf-8", "surrogateescape") for spelling in spellings]
    characters = np.array(list(b"".join(encoded)), np.int32)
    offsets = np.cumsum([0, *map(len, encoded)], dtype=np.int32)
    unused = np.zeros(0, np.int32)
    return LabelNgram(lm.tables, lm.start, lm.end, unused, characters, offsets, lm.tree, unknown_penalty)


@jit_without_allocation
def append_label(lm: LabelNgram, context: int, spelling: int, label: int) -> tuple[int, int, float]:
    """The state after `label`, and what the label adds to the LM's score."""
    if len(lm.label_tokens):
        gain, context = step(lm.tables, context, lm.label_tokens[label])
        return context, spelling, gain
    total = 0.0
    for index in range(lm.offsets[label], lm.offsets[label + 1]):
        if lm.characters[index] == SPACE:
            context, gain = _end_word(lm, context, spelling)
            spelling = BETWEEN_WORDS
        else:
            context, spelling, gain = _append_character(lm, context, spelling, lm.characters[index])
        total += gain
    return context, spelling, total


@jit_without_allocation
def end_sentence(lm: LabelNgram, context: int, spelling: int) -> float:
    context, gain = _end_word(lm, context, spelling)
    return gain + step(lm.tables, context, lm.end_token)[0]


@jit_without_allocation
def largest_gain(lm: LabelNgram, spelling: int) -> float:
    """An upper bound on what a label can add: no probability exceeds 1, but the look-ahead may be given back."""
    return 0.0 if spelling == UNKNOWN_WORD else -lm.tree[spelling].lookahead


@jit_without_allocation
def _append_character(lm: LabelNgram, context: int, spelling: int, character: int) -> tuple[int, int, float]:
    if spelling == UNKNOWN_WORD:
        return context, spelling, -lm.unknown_penalty
    node = lm.tree[spelling]
    child = _find_child(lm.tree, spelling, character)
    if child != UNKNOWN_WORD:
        return context, child, float(lm.tree[child].lookahead) - float(node.lookahead)
    log_prob, context = _unknown_word(lm, context, node.depth + 1)
    return context, child, log_prob - node.lookahead


@jit_without_allocation
def _end_word(lm: LabelNgram, context: int, spelling: int) -> tuple[int, float]:
    if spelling in (BETWEEN_WORDS, UNKNOWN_WORD):  # an unknown word was charged when it left the tree
        return context, 0.0
    node = lm.tree[spelling]
    if node.token == NO_TOKEN:
        log_prob, context = _unknown_word(lm, context, node.depth)
    else:
        log_prob, context = step(lm.tables, context, node.token)
    return context, log_prob - node.lookahead


@jit_without_allocation
def _unknown_word(lm: LabelNgram, context: int, length: int) -> tuple[float, int]:
    log_prob, context = step(lm.tables, context, UNKNOWN_TOKEN)
    return float(np.float32(log_prob)) - length * lm.unknown_penalty, context  # rounded as the tables' scores are


@jit_without_allocation
def _find_child(tree: np.ndarray, parent: int, character: int) -> int:
    low = tree[parent].first_child
    high = low + tree[parent].children
    while low < high:
        middle = (low + high) // 2
        if tree[middle].character == character:
            return middle
        if tree[middle].character < character:
            low = middle + 1
        else:
            high = middle
    return UNKNOWN_WORD
