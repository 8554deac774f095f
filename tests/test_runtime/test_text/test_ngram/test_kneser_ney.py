import math
import shutil
import subprocess
from collections import Counter

import numpy as np
import pytest

from runtime.errors import DataError
from runtime.formats.arpa import read_arpa
from runtime.text.ngram.kneser_ney import estimate
from runtime.text.ngram.model import NgramModel
from runtime.text.ngram.tables import step
from tests.test_runtime.test_text.test_ngram.support import as_dict, random_sentences


def textbook_probabilities(sentences, order, prune):
    """Chen and Goodman's formulas, n-gram by n-gram. One that is pruned gives up its whole count."""
    marked = [("<s>", *words, "</s>") for words in sentences]
    raw = Counter(s[i : i + n] for s in marked for n in range(1, order + 1) for i in range(len(s) - n + 1))
    del raw["<s>",]
    predecessors = Counter(ngram[1:] for ngram in raw)
    pruned = {ngram for ngram in raw if prune and raw[ngram] <= prune[: len(ngram)][-1]}
    probs = {(): 1 / (sum(len(ngram) == 1 for ngram in raw.keys() - pruned) + 1)}
    for n in range(1, order + 1):
        counts = {g: raw[g] if n == order or g[0] == "<s>" else predecessors[g] for g in raw if len(g) == n}
        times = Counter(counts.values())
        y = times[1] / (times[1] + 2 * times[2])
        discount = {k: k - (k + 1) * y * times[k + 1] / times[k] for k in (1, 2, 3)}
        totals, freed = Counter(), Counter()
        for ngram, count in counts.items():
            totals[ngram[:-1]] += count
            freed[ngram[:-1]] += count if ngram in pruned else discount[min(count, 3)]
        for ngram in counts.keys() - pruned:
            kept = counts[ngram] - discount[min(counts[ngram], 3)]
            probs[ngram] = (kept + freed[ngram[:-1]] * probs[ngram[1:]]) / totals[ngram[:-1]]
    del probs[()]
    return probs


@pytest.mark.parametrize(("order", "prune"), [(1, ()), (2, ()), (4, ()), (1, (2,)), (4, (0, 0, 1)), (4, (1, 1, 2, 3))])
def test_probabilities_follow_the_formulas(order, prune):
    sentences = random_sentences(0, 3000, num_words=2000)
    expected = textbook_probabilities(sentences, order, prune)
    entries = as_dict(estimate(sentences, order, prune=prune))
    assert set(entries) == {*expected, ("<s>",), ("<unk>",)}
    assert {ngram: 10 ** entries[ngram][0] for ngram in expected} == pytest.approx(expected, rel=1e-5)


@pytest.mark.skipif(not shutil.which("lmplz"), reason="put KenLM's lmplz on the PATH")
@pytest.mark.parametrize("prune", [(0,), (0, 0, 1), (0, 1, 1, 2), (1, 2)])
def test_the_model_equals_that_of_lmplz(tmp_path, prune):
    sentences = [words for words in random_sentences(0, 6000, num_words=2000) if words]
    text = "".join(" ".join(words) + "\n" for words in sentences)
    command = ["lmplz", "-o", "4", "-S", "50M", "-T", tmp_path, "--arpa", tmp_path / "lm", "--prune", *map(str, prune)]
    subprocess.run(command, input=text, text=True, check=True)
    expected, entries = as_dict(read_arpa(tmp_path / "lm")), as_dict(estimate(sentences, 4, prune=prune))
    expected["<s>",] = (-99, expected["<s>",][1])  # lmplz writes 0
    assert entries.keys() == expected.keys()
    assert np.array([entries[ngram] for ngram in expected]) == pytest.approx(np.array([*expected.values()]), abs=1e-3)


@pytest.mark.parametrize(("order", "prune"), [(1, ()), (3, ()), (6, ()), (4, (1, 2))])
@pytest.mark.parametrize(
    "sentences",
    [[], [[]], [["a"]], [["turn", side] for side in ("left", "right")] * 500, random_sentences(1, 40, num_words=8)],
    ids=["nothing", "empty sentence", "one word", "grammar", "random"],
)
def test_every_history_has_a_distribution_over_the_whole_vocabulary(sentences, order, prune):
    model = NgramModel(estimate(sentences, order, vocabulary=["unseen", "<unk>"], prune=prune))
    assert "unseen" in model
    tokens = model.tokens(word for word in model.words if word != "<s>")
    for state in range(len(model.tables.states) - 1):
        probs = [math.exp(step(model.tables, state, token)[0]) for token in tokens]
        assert sum(probs) == pytest.approx(1, abs=1e-5)
        assert min(probs) > 1e-20


def test_sentence_markers_may_stand_at_the_ends_only():
    assert as_dict(estimate([["<s>", "a", "</s>"]], 2)) == as_dict(estimate([["a"]], 2))
    with pytest.raises(DataError, match="inside the sentence 'a </s> b'"):
        estimate([["a", "</s>", "b"]], 2)
