"""Time-synchronous Viterbi beam search over copies of the prefix tree, one for each LM history (Ney and Ortmanns).

A token is the best path into one state of one copy. Every word that a token ends is recorded as a link, also if it
loses the recombination, so the result is a word lattice under the word-pair approximation.
"""

from typing import NamedTuple, cast

import numpy as np

from runtime.jit import jit
from runtime.search.lexicon.network import SILENT, SPACE, Network
from runtime.search.lexicon.topology import BOUNDARY, PAUSE
from runtime.text.ngram.tables import Tables, step

TOKENS_FULL, LINKS_FULL = -1, -2
NO_CLASS = -1
BINS = 256  # of histogram pruning
_WIDENING = 0.08  # of the threshold: how much a beam that max_active has narrowed widens with each frame
_widened = cast(type[int], np.int64)  # numba's int() leaves an int32 as it is

# A history is twice the LM's state, plus 1 while a space must come before the next word. For an LM without context,
# the last word takes the place of the state, or else the lattice would lose most alternatives.
TOKEN = np.dtype(
    [
        ("score", np.float64),  # scaled, since the start of the utterance, without look-ahead
        ("am", np.float64),  # unscaled, since `origin`
        ("prior", np.float64),
        ("state", np.int32),
        ("history", np.int32),
        ("origin", np.int32),  # the node at which its word began
        ("lookahead", np.float32),  # of its state
    ],
    align=True,
)
NODE = np.dtype(
    [
        ("score", np.float64),
        ("frame", np.int32),  # how many lie before it
        ("history", np.int32),
        ("barred", np.int32),  # the class that cannot follow, since it would go on with the last frame's
    ],
    align=True,
)
LINK = np.dtype(
    [
        ("am", np.float64),
        ("lm", np.float64),
        ("prior", np.float64),
        ("start", np.int32),
        ("end", np.int32),
        ("word", np.int32),
    ],
    align=True,
)
SLOT = np.dtype([("key", np.int64), ("index", np.int32), ("stamp", np.int32)])  # empty unless its stamp is the present


class Language(NamedTuple):
    tables: Tables
    tokens: np.ndarray  # [words] in the LM
    penalties: np.ndarray  # [words]: added to the LM's score of a word that it lacks
    start: int
    end_token: int
    has_context: bool


class Settings(NamedTuple):
    am_scale: float
    lm_scale: float
    prior_scale: float
    word_reward: float
    threshold: float
    max_active: int
    space: int  # its class, or NO_CLASS
    has_blank: bool
    frame_priors: np.ndarray  # [classes]: for each frame of a class
    entry_priors: np.ndarray  # [classes]: for each time that one is entered


class Buffers(NamedTuple):
    tokens: np.ndarray
    successors: np.ndarray  # as many
    slots: np.ndarray  # a hash table of zeros: a power of 2, and at least twice as many
    entries: np.ndarray  # int32, one for each edge that leaves BOUNDARY
    histogram: np.ndarray  # int32 [BINS]
    nodes: np.ndarray
    links: np.ndarray  # fewer than nodes


@jit(_nrt=False)
def search_frames(
    scores: np.ndarray, network: Network, language: Language, settings: Settings, buffers: Buffers
) -> tuple[int, int]:
    """Fills the buffers from `scores` [T, classes]. Returns how many nodes and links, or which buffer was too small."""
    nodes = buffers.nodes
    nodes[0].score, nodes[0].frame, nodes[0].history, nodes[0].barred = 0.0, 0, 2 * language.start, NO_CLASS
    active, first_node, node_count, link_count = 0, 0, 1, 0
    width = settings.threshold
    for t in range(len(scores)):
        count, best = _advance(scores[t], network, settings, buffers, active, first_node, node_count, t, width)
        if count == TOKENS_FULL:
            return 0, TOKENS_FULL
        active, cutoff = _prune(buffers, count, best, width, settings.max_active)
        width = min(settings.threshold, best - cutoff + _WIDENING * settings.threshold)
        if t == len(scores) - 1:
            cutoff = -np.inf  # the best token may be in the middle of a word
        first_node = node_count
        node_count, link_count = _end_words(
            network, language, settings, buffers, active, cutoff, t, node_count, link_count
        )
        if link_count < 0:
            break
    return node_count, link_count


@jit(_nrt=False)
def _advance(
    frame: np.ndarray,
    network: Network,
    settings: Settings,
    buffers: Buffers,
    active: int,
    first_node: int,
    node_count: int,
    t: int,
    width: float,
) -> tuple[int, float]:
    """Takes a frame from each token and from the nodes that the last one made: how many successors, and the best."""
    states, edges, _ = network
    successors, slots, entries = buffers.successors, buffers.slots, buffers.entries
    nodes = buffers.nodes[first_node:node_count]
    count, best = 0, -np.inf

    for token in buffers.tokens[:active]:  # the best comes first, and sets the score to beat
        state = states[token.state]
        if count + 1 + states[token.state + 1].first_edge - state.first_edge > len(successors):
            return TOKENS_FULL, best
        for edge in range(state.first_edge - 1, states[token.state + 1].first_edge):  # one more for the loop
            is_loop = edge < state.first_edge
            target = token.state if is_loop else edges[edge].target
            am, prior = _emission(frame, settings, states[target].emits, not is_loop)
            am += state.loop if is_loop else edges[edge].score
            score = token.score + settings.am_scale * am + settings.prior_scale * prior
            if score + states[target].lookahead > best - width:
                best = max(best, score + states[target].lookahead)
                path = score, token.am + am, token.prior + prior, _widened(token.origin)
                count = _recombine(successors, slots, count, t, target, states[target].lookahead, token.history, path)

    best_node, entry_count = -np.inf, 0
    for node in nodes:
        best_node = max(best_node, node.score)
    for edge in range(states[BOUNDARY + 1].first_edge):  # the beginnings of words that any node can afford
        state = states[edges[edge].target]
        am, prior = _emission(frame, settings, state.emits, True)
        gain = settings.am_scale * (am + edges[edge].score) + settings.prior_scale * prior + state.lookahead
        if best_node + gain > best - width:
            entries[entry_count] = edge
            entry_count += 1
    for origin in range(len(nodes)):
        node = nodes[origin]
        if count + entry_count > len(successors):
            return TOKENS_FULL, best
        for edge in entries[:entry_count]:
            target = edges[edge].target
            emits = states[target].emits
            if emits == node.barred or (node.history & 1 and target != PAUSE and emits != settings.space):
                continue
            am, prior = _emission(frame, settings, emits, True)
            am += edges[edge].score
            score = node.score + settings.am_scale * am + settings.prior_scale * prior
            if score + states[target].lookahead > best - width:
                best = max(best, score + states[target].lookahead)
                path = score, am, prior, first_node + origin
                count = _recombine(successors, slots, count, t, target, states[target].lookahead, node.history, path)
    return count, best


@jit(_nrt=False, forceinline=True)
def _emission(frame: np.ndarray, settings: Settings, emits: int, is_entered: bool) -> tuple[float, float]:
    return np.float64(frame[emits]), settings.frame_priors[emits] + is_entered * settings.entry_priors[emits]


@jit(_nrt=False, forceinline=True)
def _recombine(
    tokens: np.ndarray,
    slots: np.ndarray,
    count: int,
    t: int,
    state: int,
    lookahead: float,
    history: int,
    path: tuple[float, float, float, int],
) -> int:
    """Keeps the better of two paths into the same state with the same history. Returns the new `count`."""
    index = _index_of(slots, history, state, 2 * t + 1, count)
    token = tokens[index]
    if index == count or path[0] > token.score:
        token.score, token.am, token.prior, token.origin = path
        token.state, token.lookahead, token.history = state, lookahead, history
    return max(count, index + 1)


@jit(_nrt=False, forceinline=True)
def _index_of(slots: np.ndarray, history: int, detail: int, stamp: int, new_index: int) -> int:
    """What the hash table holds for the pair. If it holds nothing with this stamp, it gets `new_index`."""
    key, mask = (np.int64(history) << 32) + detail, len(slots) - 1
    position = ((key * 0x2545F4914F6CDD1D) >> 36) & mask
    while slots[position].stamp == stamp:
        if slots[position].key == key:
            return int(slots[position].index)
        position = (position + 1) & mask
    slots[position].key, slots[position].index, slots[position].stamp = key, new_index, stamp
    return new_index


@jit(_nrt=False)
def _prune(buffers: Buffers, count: int, best: float, width: float, max_active: int) -> tuple[int, float]:
    """Makes tokens of the best successors: how many, and the score that they had to reach."""
    tokens, histogram = buffers.tokens, buffers.histogram
    cutoff = best - width
    if count > max_active:
        bin_width = width / BINS
        for index in range(BINS):
            histogram[index] = 0
        for token in buffers.successors[:count]:
            histogram[int(min((best - token.score - token.lookahead) / bin_width, BINS - 1))] += 1
        kept = histogram[0]
        for index in range(1, BINS):
            kept += histogram[index]
            if kept > max_active:
                cutoff = best - index * bin_width
                break
    active = 0
    for token in buffers.successors[:count]:
        outlook = token.score + token.lookahead
        if outlook >= cutoff:
            tokens[active] = token
            if outlook == best:
                tokens[active] = tokens[0]
                tokens[0] = token
            active += 1
    return active, cutoff


@jit(_nrt=False)
def _end_words(
    network: Network,
    language: Language,
    settings: Settings,
    buffers: Buffers,
    active: int,
    cutoff: float,
    t: int,
    node_count: int,
    link_count: int,
) -> tuple[int, int]:
    """Adds a link for each word that a token can end, and a node for each history that follows."""
    states, _, ends = network
    nodes, links, first_node = buffers.nodes, buffers.links, node_count
    for token in buffers.tokens[:active]:
        for end in ends[states[token.state].first_end : states[token.state + 1].first_end]:
            lm, history, score = 0.0, _widened(token.history), token.score
            if end.word == SPACE:
                history &= ~1
            elif end.word != SILENT:
                lm, context = step(
                    language.tables, history >> 1 if language.has_context else 0, language.tokens[end.word]
                )
                lm += language.penalties[end.word]
                history = 2 * (context if language.has_context else end.word + 1) + (settings.space != NO_CLASS)
                score += settings.am_scale * end.score + settings.word_reward
                if settings.lm_scale:
                    score += settings.lm_scale * lm
            if not score > cutoff:
                continue
            if link_count == len(links):
                return 0, LINKS_FULL
            if node_count - first_node == len(buffers.tokens):
                return 0, TOKENS_FULL
            barred = states[token.state].emits if settings.has_blank or end.word == SILENT else NO_CLASS
            index = _index_of(buffers.slots, history, barred + 1, 2 * t + 2, node_count)
            node = nodes[index]
            if index == node_count or score > node.score:
                node.score, node.frame, node.history, node.barred = score, t + 1, history, barred
            node_count = max(node_count, index + 1)
            link = links[link_count]
            link.start, link.end, link.word = token.origin, index, end.word
            link.am, link.lm, link.prior = token.am + end.score, lm, token.prior
            link_count += 1
    return node_count, link_count


@jit
def sentence_ends(language: Language, histories: np.ndarray) -> np.ndarray:
    """The LM's score of ending after each."""
    scores = np.empty(len(histories))
    for index, history in enumerate(histories):
        scores[index] = step(language.tables, history >> 1 if language.has_context else 0, language.end_token)[0]
    return scores
