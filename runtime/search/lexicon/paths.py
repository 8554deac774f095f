"""The best paths through the links that the beam has recorded.

They lead from node 0 to the last node, and every link comes after all those into its start.
"""

import heapq

import numpy as np

from runtime.jit import jit

_MIXER = 0x2545F4914F6CDD1D


@jit(_nrt=False)
def best_scores(starts: np.ndarray, ends: np.ndarray, scores: np.ndarray, best: np.ndarray) -> None:
    """Raises `best` [nodes] along the links, in their order."""
    for link in range(len(scores)):
        best[ends[link]] = max(best[ends[link]], best[starts[link]] + scores[link])


@jit
def best_sentences(
    starts: np.ndarray, first_links: np.ndarray, words: np.ndarray, scores: np.ndarray, forward: np.ndarray, size: int
) -> list[list[int]]:
    """The links of the best path of each of the `size` best word sequences, best first.

    The links into node n are those from `first_links[n]` to `first_links[n + 1]`. It is an A* search from the end,
    for which the `forward` scores are exact. A node takes at most `size` different endings, so ties stay cheap.
    """
    # An ending is a path to the last node: its first node and link, the ending after that, its score, its words' hash.
    endings = [(len(forward) - 1, -1, -1, 0.0, 0)]
    waiting, seen = [(0.0, 0)], {-1}
    visits = np.zeros(len(forward), np.int64)
    paths = [[0]][:0]
    while waiting and len(paths) < size:
        ending = -heapq.heappop(waiting)[1]
        node, link, rest, score, text = endings[ending]
        if visits[node] == size or text + node in seen:
            continue
        seen.add(text + node)
        visits[node] += 1
        if node == 0:
            paths.append([link])
            while endings[rest][1] >= 0:
                paths[-1].append(endings[rest][1])
                rest = endings[rest][2]
        for link in range(first_links[node], first_links[node + 1]):
            start = starts[link]
            if visits[start] < size:
                longer = text if words[link] < 0 else ((text ^ (text >> 29)) + words[link] + 1) * _MIXER
                endings.append((start, link, ending, score + scores[link], longer))
                heapq.heappush(waiting, (-(forward[start] + score + scores[link]), 1 - len(endings)))
    return paths
