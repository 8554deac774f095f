"""Seeded values of every kind that can be hashed, and some that cannot. Both Sisyphuses import this as a recipe."""

import collections
import dataclasses
import enum
import functools
import math
import pathlib
import random

from sisyphus import Job, tk
from sisyphus.delayed_ops import Delayed, DelayedFormat, DelayedJoin
from sisyphus.hash import short_hash

Span = collections.namedtuple("Span", "start end")
Colour = enum.Enum("Colour", "RED GREEN")
Level = enum.IntEnum("Level", "LOW HIGH")


@dataclasses.dataclass
class Record:
    first: object
    second: object = None


class Slotted:
    __slots__ = ("assigned", "unassigned")

    def __init__(self, value):
        self.assigned = value


class WithState(Record):
    def __sis_state__(self):
        return {"first": self.first}


class WithPickleState(Record):
    def __getstate__(self):
        return {"first": [self.second], "second": self.first}


class Text(str):
    pass


class Elements(list):
    pass


class Holder(Job):
    __sis_hash_exclude__ = {"option": None}

    def __init__(self, value, *rest, option=None, **extra):
        self.out = self.output_path("a/b.txt")
        self.out_count = self.output_var("count")


def word(rng):
    length = rng.choice([0, 1, 3, 8] * 8 + [rng.randint(4070, 4100)])  # long results are folded above 4096 bytes
    return "".join(rng.choices("ab ,()'\"\\\n" if length > 8 else "ab ,()'\"\\\nä語😀", k=length))


def key(rng):
    numbers = [0, 1, -1, True, False, 1.0, 0.0, -0.0, 1e-3, math.inf, 2**70, 1j, rng.random(), rng.randrange(1000)]
    names = [None, Colour.RED, Level.HIGH, word, Record, int, math.sqrt, str.upper, pathlib.PurePosixPath("/a/b")]
    return rng.choice([rng.choice(numbers), rng.choice(names), word(rng), word(rng).encode(), (word(rng), 1)])


def value(rng, depth):
    def one():
        return value(rng, depth - 1)

    def some():
        return [one() for _ in range(rng.randrange(4))]

    def keys():
        return [key(rng) for _ in range(rng.randrange(4))]

    def entries():
        return [(name, one()) for name in keys()]

    makers = [
        some,
        lambda: tuple(some()),
        lambda: rng.choice([set, frozenset])(keys()),
        lambda: rng.choice([dict, dict, collections.OrderedDict])(entries()),
        lambda: collections.defaultdict(list, entries()),
        lambda: rng.choice([Span, Record, WithState, WithPickleState])(one(), one()),
        lambda: Slotted(one()),
        lambda: functools.partial(word, *some(), option=one()),
        lambda: rng.choice([Text("a"), Text(""), math.nan, math, Elements([1]), lambda: None]),
        lambda: tk.Path("file" + word(rng)[:8], hash_overwrite=rng.choice([None, "name", (None, "pair")])),
        lambda: Holder(one(), *some(), option=rng.choice([None, 1]), more=key(rng)),
        lambda: rng.choice([Holder(key(rng)).out, Holder(key(rng)).out.join_right("c"), Holder(1).out_count]),
        lambda: rng.choice([Delayed(one()), 2 * Holder(2).out_count - 1, round(Delayed(0.5) ** 2, 1)]),
        lambda: rng.choice([DelayedFormat("{}", one()), DelayedJoin(some(), " "), Delayed([1])[0].function(word, 1)]),
    ]
    return rng.choice(makers)() if depth and rng.random() < 0.8 else key(rng)


def digest(seed):
    """None if the value is refused."""
    try:
        return short_hash(value(random.Random(seed), depth=3))
    except (AssertionError, TypeError):
        return None
