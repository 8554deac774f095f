import math
from collections import Counter

import pytest

from runtime.errors import DataError
from runtime.text.ngram.kneser_ney import estimate
from runtime.text.ngram.model import NgramModel, step
from tests.test_runtime.test_text.test_ngram.support import as_dict, random_sentences


def textbook_probabilities(sentences, order):
    """Chen and Goodman's formulas, n-gram by n-gram."""
    marked = [("<s>", *words, "</s>") for words in sentences]
    raw = Counter(s[i : i + n] for s in marked for n in range(1, order + 1) for i in range(len(s) - n + 1))
    del raw["<s>",]
    predecessors = Counter(ngram[1:] for ngram in raw)
    probs = {(): 1 / (len({word for words in sentences for word in words}) + 2)}
    for n in range(1, order + 1):
        counts = {g: raw[g] if n == order or g[0] == "<s>" else predecessors[g] for g in raw if len(g) == n}
        times = Counter(counts.values())
        y = times[1] / (times[1] + 2 * times[2])
        discount = {k: k - (k + 1) * y * times[k + 1] / times[k] for k in (1, 2, 3)}
        totals, freed = Counter(), Counter()
        for ngram, count in counts.items():
            totals[ngram[:-1]] += count
            freed[ngram[:-1]] += discount[min(count, 3)]
        for ngram, count in counts.items():
            kept = count - discount[min(count, 3)]
            probs[ngram] = (kept + freed[ngram[:-1]] * probs[ngram[1:]]) / totals[ngram[:-1]]
    del probs[()]
    return probs


@pytest.mark.parametrize("order", [1, 2, 4])
def test_probabilities_follow_the_formulas(order):
    sentences = random_sentences(0, 3000, num_words=2000)
    expected = textbook_probabilities(sentences, order)
    entries = as_dict(estimate(sentences, order))
    assert set(entries) == {*expected, ("<s>",), ("<unk>",)}
    assert {ngram: 10 ** entries[ngram][0] for ngram in expected} == pytest.approx(expected, rel=1e-5)


@pytest.mark.parametrize("order", [1, 3, 6])
@pytest.mark.parametrize(
    "sentences",
    [[], [[]], [["a"]], [["turn", side] for side in ("left", "right")] * 500, random_sentences(1, 40, num_words=8)],
    ids=["nothing", "empty sentence", "one word", "grammar", "random"],
)
def test_every_history_has_a_distribution_over_the_whole_vocabulary(sentences, order):
    model = NgramModel(estimate(sentences, order, vocabulary=["unseen", "<unk>"]))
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
