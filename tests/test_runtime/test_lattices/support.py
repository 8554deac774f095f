"""Random lattices, and all their paths."""

import math
import random

from runtime.formats.lattice import Lattice, Link

SCALES = {"am": 1.0, "lm": 0.7, "length": -0.3}


def random_lattice(seed, words=("a", "b", "ab", "", "b a"), most_nodes=7):
    """With parallel links, links without a word, and one with two."""
    draw = random.Random(seed)
    nodes = draw.randint(2, most_nodes)
    pairs = [(node, node + 1) for node in range(nodes - 1)]
    pairs += [sorted(draw.sample(range(nodes), 2)) for _ in range(draw.randint(0, 2 * nodes))]
    links = [Link(*pair, draw.choice(words), tuple(round(-3 * draw.random(), 5) for _ in SCALES)) for pair in pairs]
    return Lattice.trimmed([node / 4 for node in range(nodes)], links, SCALES, 0, nodes - 1)


def all_paths(lattice, node=0):
    if node == lattice.end:
        return [[]]
    return [[link, *rest] for link in lattice.links if link.start == node for rest in all_paths(lattice, link.end)]


def text(path):
    return " ".join(word for link in path for word in link.word.split())


def named(lattice, path):
    return {name: math.fsum(link.scores[index] for link in path) for index, name in enumerate(lattice.scales)}


def total(lattice, path):
    return sum(lattice.scales[name] * score for name, score in named(lattice, path).items())


def sentences(lattice):
    """The scores of each sentence's best path, best first."""
    found = {}
    for path in sorted(all_paths(lattice), key=lambda path: -total(lattice, path)):
        found.setdefault(text(path), named(lattice, path))
    return found
