"""The prefix tree of all pronunciations, as arrays that compiled code can walk. Scores are natural logs."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from runtime.jit import jit
from runtime.search.lexicon.topology import BOUNDARY, PAUSE, Topology
from runtime.search.lexicon.words import Words

# In place of a word
SILENT = -1  # the end of a pause
SPACE = -2

STATE = np.dtype(
    [
        ("emits", np.int32),  # a class of the model
        ("first_edge", np.int32),
        ("first_end", np.int32),
        ("loop", np.float32),
        ("lookahead", np.float32),  # LM look-ahead: the best that a word below this state scores as a unigram, scaled
    ]
)
EDGE = np.dtype([("target", np.int32), ("score", np.float32)])
END = np.dtype([("word", np.int32), ("score", np.float32)])  # of the pronunciation


class Network(NamedTuple):
    """A state's edges and word ends reach up to the first of the next state. The last state only ends them."""

    states: np.ndarray
    edges: np.ndarray
    ends: np.ndarray


def build_network(words: Words, topology: Topology, labels: int, word_scores: np.ndarray) -> Network:
    """`word_scores` [words] are what the look-ahead expects of each."""
    entries = [(word, *variant) for word, variants in enumerate(words.variants) for variant in variants]
    if words.space is not None:
        entries.append((SPACE, [words.space], 0.0))
    parents, node_labels, last_nodes = _prefix_tree([word_labels for _, word_labels, _ in entries])
    tree = topology.tree_states(parents, node_labels, labels)

    groups = [group for group in tree.edges if group[2] < np.inf]
    sources = np.concatenate([sources for sources, _, _ in groups])
    edges = np.empty(len(sources), EDGE)
    edges["target"] = np.concatenate([targets for _, targets, _ in groups])
    edges["score"] = np.concatenate([np.full(len(targets), -cost) for _, targets, cost in groups])

    end_states = np.append(PAUSE, tree.last_states[last_nodes])
    ends = np.array([(SILENT, 0.0), *((word, -cost) for word, _, cost in entries)], END)

    count = len(tree.classes)
    states = np.zeros(count + 1, STATE)
    states["emits"][:count], states["loop"][:count] = tree.classes, -tree.loop_costs
    states["first_edge"][1:] = np.bincount(sources, minlength=count).cumsum()
    states["first_end"][1:] = np.bincount(end_states, minlength=count).cumsum()
    states["lookahead"] = -np.inf
    np.maximum.at(states["lookahead"], end_states, np.append(word_scores, [0, 0])[ends["word"]])
    network = Network(states, edges[sources.argsort(kind="stable")], ends[end_states.argsort(kind="stable")])
    _spread_lookahead(network)
    return network


def _prefix_tree(sequences: Sequence[Sequence[int]]) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """The parent and the label of each node, and the last node of each sequence. It is built level by level."""
    lengths = np.array(list(map(len, sequences)))
    flat, firsts = np.array([label for labels in sequences for label in labels]), lengths.cumsum() - lengths
    nodes = np.zeros(len(sequences), np.int64)
    levels = [np.zeros(1, np.int64)]  # of each node, parent << 32 | label
    for depth in range(lengths.max()):
        going_on = np.flatnonzero(lengths > depth)
        level, ranks = np.unique(nodes[going_on] << 32 | flat[firsts[going_on] + depth], return_inverse=True)
        nodes[going_on] = sum(map(len, levels)) + ranks
        levels.append(level)
    keys = np.concatenate(levels)
    return keys >> 32, keys & 0xFFFFFFFF, nodes


@jit(_nrt=False)
def _spread_lookahead(network: Network) -> None:
    states, edges, _ = network
    for state in range(len(states) - 2, BOUNDARY, -1):
        for edge in range(states[state].first_edge, states[state + 1].first_edge):
            states[state].lookahead = max(states[state].lookahead, states[edges[edge].target].lookahead)
