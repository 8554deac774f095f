"""The prefix tree of an LM's words, byte by byte in UTF-8, with the scores of unigram look-ahead."""

import math
from collections.abc import Mapping

import numpy as np

from runtime.jit import jit

ROOT = 0
NO_TOKEN = -1

# Nodes are in breadth-first order, so the children of each are adjacent, and sorted by character.
SPELLING = np.dtype(
    [
        ("character", np.uint8),
        ("children", np.uint8),  # UTF-8 does not use all 256 bytes
        ("depth", np.uint16),
        ("first_child", np.int32),
        ("token", np.int32),  # of the word that ends here, or NO_TOKEN
        ("lookahead", np.float32),  # the best unigram log probability at or below this node; 0 at the root
    ],
    align=True,
)


def spelling_tree(words: Mapping[str, int], log_probs: np.ndarray) -> np.ndarray:
    """`words` gives the token of each word, and `log_probs` the unigram score of each token."""
    tokens = {word.encode(): token for word, token in words.items()}
    beginnings = {b""} | {word[:end] for word in tokens for end in range(1, len(word) + 1)}
    nodes = {text: node for node, text in enumerate(sorted(sorted(beginnings), key=len))}
    tree = np.zeros(len(nodes), SPELLING)
    tree["character"] = [text[-1] if text else 0 for text in nodes]
    tree["depth"] = np.minimum([len(text) for text in nodes], np.iinfo(np.uint16).max)
    tree["token"] = [tokens.get(text, NO_TOKEN) for text in nodes]
    tree["lookahead"] = np.where(tree["token"] == NO_TOKEN, -math.inf, log_probs[tree["token"]])
    _link_nodes(tree, np.array([nodes[text[:-1]] for text in nodes]))
    return tree


@jit(_nrt=False)
def _link_nodes(tree: np.ndarray, parents: np.ndarray) -> None:
    for index in range(len(tree) - 1, 0, -1):
        parent = tree[parents[index]]
        parent.first_child = index
        parent.children += 1
        parent.lookahead = max(parent.lookahead, tree[index].lookahead)
    tree[ROOT].lookahead = 0.0
