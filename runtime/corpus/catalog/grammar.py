"""The toy language of the synthetic corpus: its sentences and their pronunciations.

Many of its words sound the same (to, two; sea, see) or nearly so (boats, coats, goats, notes), and only their
neighbours tell them apart. That is the work left for a language model.
"""

import numpy as np

# Each rule lists its equally likely expansions. Names in capitals are rules, and the rest are words.
_RULES = {
    "SENTENCE": ["WHO ACTION", "WHO ACTION WHEN"],
    "WHO": ["we", "you", "they"],
    "ACTION": [
        "buy COUNT GOODS",
        "see COUNT SIGHTS",
        "write COUNT short notes",
        "ate the red meat",
        "read the late mail",
        "meet my son by the PLACE",
        "sail right to the PLACE",
        "wait for the EVENT",
    ],
    "COUNT": ["two", "four", "eight", "nine"],
    "GOODS": ["red coats", "new hats"],
    "SIGHTS": ["slow boats", "white goats", "fat cats"],
    "PLACE": ["sea", "gate", "bay"],
    "EVENT": ["sun", "sale", "light"],
    "WHEN": ["at night", "in may", "too"],
}

# Diphthongs are spelt as two vowels, between which the formants glide.
PRONUNCIATIONS = {
    "at": "ae t",
    "ate": "eh iy t",
    "bay": "b eh iy",
    "boats": "b ao uw t s",
    "buy": "b aa iy",
    "by": "b aa iy",
    "cats": "k ae t s",
    "coats": "k ao uw t s",
    "eight": "eh iy t",
    "fat": "f ae t",
    "for": "f ao r",
    "four": "f ao r",
    "gate": "g eh iy t",
    "goats": "g ao uw t s",
    "hats": "h ae t s",
    "in": "ih n",
    "late": "l eh iy t",
    "light": "l aa iy t",
    "mail": "m eh iy l",
    "may": "m eh iy",
    "meat": "m iy t",
    "meet": "m iy t",
    "my": "m aa iy",
    "new": "n y uw",
    "night": "n aa iy t",
    "nine": "n aa iy n",
    "notes": "n ao uw t s",
    "read": "r eh d",
    "red": "r eh d",
    "right": "r aa iy t",
    "sail": "s eh iy l",
    "sale": "s eh iy l",
    "sea": "s iy",
    "see": "s iy",
    "short": "sh ao r t",
    "slow": "s l ao uw",
    "son": "s ah n",
    "sun": "s ah n",
    "the": "dh ah",
    "they": "dh eh iy",
    "to": "t uw",
    "too": "t uw",
    "two": "t uw",
    "wait": "w eh iy t",
    "we": "w iy",
    "white": "w aa iy t",
    "write": "r aa iy t",
    "you": "y uw",
}


def draw_sentence(rng: np.random.Generator) -> list[str]:
    return _expand("SENTENCE", rng)


def draw_word_list(rng: np.random.Generator) -> list[str]:
    """Unrelated words. A model trained on sentences would learn a grammar this small along with the sounds."""
    return rng.choice(list(PRONUNCIATIONS), size=rng.integers(2, 8)).tolist()


def _expand(symbol: str, rng: np.random.Generator) -> list[str]:
    if symbol not in _RULES:
        return [symbol]
    expansion = _RULES[symbol][rng.integers(len(_RULES[symbol]))]
    return [word for part in expansion.split() for word in _expand(part, rng)]
