"""An n-gram LM as compiled searches see it: one label at a time, whether the LM is over labels or over words.

Over words, the labels spell their way down a tree of the LM's words, byte by byte in UTF-8, so that any way of
cutting a word into labels is understood. A half-spelt word is charged the best unigram that it can still become, and
this is set right when it ends; without that, hypotheses would be pruned just for having finished a word.

A state is two integers: `context`, the n-gram model's own state, and `spelling`, a node of the tree.
"""

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from runtime.formats.arpa import END, START
from runtime.jit import jit
from runtime.text.ngram.model import NgramModel, Tables, step

# Counting references to arrays, and passing them in calls, would cost more than these small functions' own work.
jit_without_allocation = jit(_nrt=False, forceinline=True)

BETWEEN_WORDS = 0  # the root of the tree
UNKNOWN_WORD = -1  # the characters so far begin none of the LM's words
NO_TOKEN = -1
SPACE = ord(" ")

# Nodes are in breadth-first order, so the children of each are adjacent, and sorted by character.
SPELLING = np.dtype(
    [
        ("character", np.int32),
        ("first_child", np.int32),
        ("children", np.int32),
        ("depth", np.int32),
        ("token", np.int32),  # of the word that ends here, or NO_TOKEN
        ("lookahead", np.float32),  # the best unigram log probability at or below this node; 0 at the root
    ]
)


# Most labels that a search tries would leave the tree, so what <unk> does in each context is worked out beforehand.
UNKNOWN_STEP = np.dtype([("log_prob", np.float32), ("context", np.int32)])


class LabelNgram(NamedTuple):
    tables: Tables
    start_context: int
    end_token: int
    label_tokens: np.ndarray  # [V] for an LM over labels; empty for one over words, which uses the fields below
    characters: np.ndarray  # label i spells the bytes characters[offsets[i]:offsets[i + 1]]
    offsets: np.ndarray
    tree: np.ndarray
    unknown_steps: np.ndarray  # [contexts]
    unknown_penalty: float  # nats for each byte of a word that the LM lacks


def over_labels(lm: NgramModel, labels: Sequence[str]) -> LabelNgram:
    unused = np.zeros(0, np.int32)
    tree, steps = np.zeros(1, SPELLING), np.zeros(0, UNKNOWN_STEP)
    return LabelNgram(lm.tables, lm.start, lm.end, lm.tokens(labels), unused, unused, tree, steps, 0.0)


def over_words(lm: NgramModel, spellings: Sequence[str], unknown_penalty: float) -> LabelNgram:
    """`spellings` holds the text that each label adds to a sentence, with a space wherever it begins or ends a word."""
    encoded = [spelling.encode("utf-8", "surrogateescape") for spelling in spellings]
    characters = np.array(list(b"".join(encoded)), np.int32)
    offsets = np.cumsum([0, *map(len, encoded)], dtype=np.int32)
    unused, tree = np.zeros(0, np.int32), _spelling_tree(lm)
    steps = np.empty(len(lm.tables.states) - 1, UNKNOWN_STEP)  # the last state only closes the arcs
    _fill_unknown_steps(steps, lm.tables, lm.unknown)
    return LabelNgram(lm.tables, lm.start, lm.end, unused, characters, offsets, tree, steps, unknown_penalty)


def known_words(lm: NgramModel) -> dict[str, int]:
    """The token of each word of the LM, other than its sentence markers and its stand-in for unknown words."""
    return {word: token for token, word in enumerate(lm.words) if word not in (START, END) and token != lm.unknown}


def _spelling_tree(lm: NgramModel) -> np.ndarray:
    tokens = {word.encode(): token for word, token in known_words(lm).items()}
    beginnings = {b""} | {word[:end] for word in tokens for end in range(1, len(word) + 1)}
    nodes = {text: node for node, text in enumerate(sorted(sorted(beginnings), key=len))}
    tree = np.zeros(len(nodes), SPELLING)
    tree["character"] = [text[-1] if text else 0 for text in nodes]
    tree["depth"] = [len(text) for text in nodes]
    tree["token"] = [tokens.get(text, NO_TOKEN) for text in nodes]
    _link_nodes(tree, np.array([nodes[text[:-1]] for text in nodes]), lm.tables)
    return tree


@jit_without_allocation
def _link_nodes(tree: np.ndarray, parents: np.ndarray, tables: Tables) -> None:
    for node in tree:
        node.lookahead = -math.inf if node.token == NO_TOKEN else step(tables, 0, node.token)[0]
    for index in range(len(tree) - 1, 0, -1):
        parent = tree[parents[index]]
        parent.first_child = index
        parent.children += 1
        parent.lookahead = max(parent.lookahead, tree[index].lookahead)
    tree[BETWEEN_WORDS].lookahead = 0.0


@jit_without_allocation
def _fill_unknown_steps(steps: np.ndarray, tables: Tables, unknown_token: int) -> None:
    for context, entry in enumerate(steps):
        entry.log_prob, entry.context = step(tables, context, unknown_token)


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
    unknown = lm.unknown_steps[context]
    return unknown.context, child, unknown.log_prob - (node.depth + 1) * lm.unknown_penalty - node.lookahead


@jit_without_allocation
def _end_word(lm: LabelNgram, context: int, spelling: int) -> tuple[int, float]:
    if spelling in (BETWEEN_WORDS, UNKNOWN_WORD):  # an unknown word was charged when it left the tree
        return context, 0.0
    node = lm.tree[spelling]
    if node.token == NO_TOKEN:
        unknown = lm.unknown_steps[context]
        log_prob, context = unknown.log_prob - node.depth * lm.unknown_penalty, unknown.context
    else:
        log_prob, context = step(lm.tables, context, node.token)
    return context, log_prob - node.lookahead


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
