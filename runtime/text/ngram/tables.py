"""A back-off n-gram model as a deterministic automaton in two flat arrays, which compiled code can walk.

Each n-gram is an arc that leaves the state of its first n - 1 words. Arcs are sorted by state and then by token, so a
state's arcs are adjacent and found by bisection. State 0 is the empty history; its arc i belongs to token i. Each
n-gram below the highest order is also a state: that of arc i is i + 1. So an n-gram takes 12 or 24 bytes.
"""

from typing import NamedTuple

import numpy as np

from runtime.jit import jit

ARC = np.dtype([("token", np.int32), ("log_prob", np.float32), ("target", np.int32)], align=True)
# `shorter` is the state that a history backs off to: its longest proper suffix in the model.
STATE = np.dtype([("first_arc", np.int32), ("log_backoff", np.float32), ("shorter", np.int32)], align=True)

UNKNOWN_TOKEN = 0  # A search asks for it more often than for any word, and the first arc needs no bisection.
NO_ARC = -1


class Tables(NamedTuple):
    """Scores are natural logarithms."""

    arcs: np.ndarray  # [n-grams] of ARC
    states: np.ndarray  # [states + 1] of STATE; the last entry only ends the arcs of the one before


@jit(_nrt=False)
def step(tables: Tables, state: int, token: int) -> tuple[float, int]:
    """The natural-log probability of `token` after `state`, and the state that follows."""
    arcs, states = tables
    log_backoff = 0.0
    while state != 0:
        arc = find_arc(tables, state, token)
        if arc != NO_ARC:
            return log_backoff + arcs[arc].log_prob, int(arcs[arc].target)
        log_backoff += states[state].log_backoff
        state = states[state].shorter
    return log_backoff + arcs[token].log_prob, int(arcs[token].target)


@jit(_nrt=False, forceinline=True)
def find_arc(tables: Tables, state: int, token: int) -> int:
    arcs, states = tables
    low, end = states[state].first_arc, states[state + 1].first_arc
    high = low if token == UNKNOWN_TOKEN else end
    while low < high:
        middle = (low + high) >> 1
        if arcs[middle].token < token:
            low = middle + 1
        else:
            high = middle
    return low if low < end and arcs[low].token == token else NO_ARC
