import itertools
import math

import numpy as np
import pytest
import torch

from runtime.errors import DataError
from runtime.kernels import HmmCosts, ctc_loss, full_sum_loss, hmm_automata
from runtime.kernels.automata.words import ctc_word_automata, hmm_word_automata
from runtime.specs import Vocabulary
from runtime.text.tokenizer import Tokenizer, load_tokenizer

FILLER = 3


def random_transcript(rng):
    def variants():
        distinct = {tuple(rng.integers(FILLER, size=rng.integers(1, 4)).tolist()) for _ in range(rng.integers(1, 4))}
        return [(labels, rng.random()) for labels in sorted(distinct)]

    return [variants() for _ in range(rng.integers(4))]


@pytest.mark.parametrize("family", ["ctc", "hmm"])
def test_the_loss_is_the_sum_over_every_choice_of_variants(family):
    rng = np.random.default_rng(0)
    costs = HmmCosts(loop=0.1, forward=0.3, skip=0.7, silence_loop=0.2, silence_entry=0.5)
    transcripts = [random_transcript(rng) for _ in range(20)]
    logits, frames = torch.from_numpy(rng.normal(size=(20, 10, FILLER + 1))).float(), rng.integers(3, 11, 20).tolist()

    def loss_of(row, choice):
        targets = torch.tensor([[label for labels, _ in choice for label in labels]], dtype=torch.int64)
        own, lengths = logits[row : row + 1], [targets.shape[1]]
        if family == "ctc":
            return ctc_loss(own, targets, [frames[row]], lengths, blank=FILLER)
        starts = torch.tensor([[i == 0 for labels, _ in choice for i in range(len(labels))]], dtype=torch.bool)
        return full_sum_loss(
            own, hmm_automata(targets, lengths, costs, silence=FILLER, word_starts=starts), [frames[row]]
        )

    expected = [
        -np.logaddexp.reduce([-loss_of(row, x).item() - sum(cost for _, cost in x) for x in itertools.product(*words)])
        for row, words in enumerate(transcripts)
    ]
    automata = (
        ctc_word_automata(transcripts, FILLER) if family == "ctc" else hmm_word_automata(transcripts, costs, FILLER)
    )
    assert full_sum_loss(logits, automata, frames).tolist() == pytest.approx(expected, abs=1e-4)
    assert sum(map(math.isfinite, expected)) > 10


def test_phones_as_labels(tmp_path):
    (tmp_path / "lexicon").write_text("READ 0.4 R EH D\nREAD 0.6 R IY D\n<UNK> 1 SPN\n")
    vocabulary = Vocabulary(file=tmp_path / "lexicon", unit="phone", word_final=True)
    tokenizer = Tokenizer.from_state(load_tokenizer(vocabulary).state())
    assert tokenizer.decode(tokenizer.encode("read READ")) == "R IY D# R IY D#"
    assert [tokenizer.decode(labels) for labels, _ in tokenizer.phones.variants(0)] == ["R EH D#", "R IY D#"]
    with pytest.raises(DataError, match=r"lacks 2 words: 'it' \(2 times\), 'R'.*BuildLexicon"):
        tokenizer.encode("R it read it")
    assert load_tokenizer(vocabulary.replace(unknown_label="<UNK>")).split("it read") == ["SPN#", "R", "IY", "D#"]
