"""Against scoring every sentence that fits into a few frames."""

import itertools
import subprocess
import sys

import numpy as np
import pytest
import torch

from runtime.deploy.exported.searches import CtcLexiconSearch
from runtime.errors import DataError
from runtime.formats.arpa import write_arpa
from runtime.formats.priors import write_prior
from runtime.kernels import HmmCosts, viterbi_alignment
from runtime.lattices.paths import nbest
from runtime.search.fusing import load_label_prior
from runtime.search.hypothesis import combine
from runtime.search.lexicon.decoder import LexiconDecoder
from runtime.search.lexicon.topology import CtcTopology, HmmTopology
from runtime.specs import LexiconSearch, Ngram, SpecError, Vocabulary
from runtime.text.ngram.kneser_ney import estimate
from runtime.text.ngram.model import NgramModel
from runtime.text.tokenizer import Tokenizer, load_tokenizer
from runtime.text.vocabulary_building import build_vocabulary

LEXICON = "a 0.7 x\na 0.3 y x\nab 1 x y\nbb 1 y y z\nbee 0.5 x y\n"  # a prefix, a doubled phone, and homophones
WORDS = ["a", "ab", "bb", "bee"]
COSTS = HmmCosts(loop=0.1, forward=0.3, skip=0.7, silence_loop=0.2, silence_entry=0.5)
TOPOLOGIES = {"ctc": CtcTopology(), "hmm": HmmTopology(1, COSTS), "hmm-2": HmmTopology(2, COSTS)}
WIDE = {"threshold": 1e3, "lattice_threshold": 1e3, "max_active": 10**6}
FRAMES = 5


def phones(folder, text=LEXICON):
    (folder / "lexicon").write_text(text)
    return load_tokenizer(Vocabulary(file=folder / "lexicon", unit="phone"))


def ngram(folder, order, words=WORDS):
    rng = np.random.default_rng(order)
    sentences = [rng.choice(words, size=rng.integers(1, 4)).tolist() for _ in range(12)]
    write_arpa(folder / "lm.arpa", estimate(sentences, order, words))
    return Ngram(file=folder / "lm.arpa")


def random_scores(rng, classes, frames=FRAMES):
    return torch.from_numpy(3 * rng.normal(size=(frames, classes))).float().log_softmax(1)


def best_alignments(scores, automata):
    count = automata.start_end_states.shape[1]
    return viterbi_alignment(scores.expand(count, -1, -1), automata, [len(scores)] * count, normalize=False).scores


def spiky(tokenizer, labels):
    """CTC's scores for one of `labels` in each frame. None is the blank."""
    classes = [len(tokenizer) if label is None else tokenizer.labels.index(label) for label in labels]
    return (8 * torch.eye(len(tokenizer) + 1)[classes]).log_softmax(1)


def recognize(decoder, scores):
    return decoder.text(decoder.nbest(decoder.trace(scores.numpy()))[0].labels)


@pytest.mark.parametrize("order", [None, 1, 2, 3])
@pytest.mark.parametrize("topology", TOPOLOGIES.values(), ids=TOPOLOGIES)
def test_it_finds_the_best_of_all_sentences(tmp_path, topology, order):
    rng, tokenizer = np.random.default_rng(order or 0), phones(tmp_path)
    classes = len(tokenizer) * topology.states_per_label + 1
    write_prior(tmp_path / "prior", prior := np.log(rng.dirichlet(np.ones(classes))))
    scales = {"am": 2.0, "prior": -0.6, "length": 0.8} | ({"lm": 1.3} if order else {})
    spec = LexiconSearch(lm=order and ngram(tmp_path, order), prior=tmp_path / "prior", scales=scales, size=9, **WIDE)
    decoder, lm = LexiconDecoder(spec, tokenizer, topology), order and NgramModel.load(spec.lm.file)

    label_prior = load_label_prior(spec.prior, tokenizer) if topology.has_blank else np.zeros(len(tokenizer))
    frame_prior = torch.from_numpy(prior * (not topology.has_blank)).float()
    variants = {
        word: [(labels, cost + 0.3 * label_prior[labels].sum()) for labels, cost in tokenizer.phones.variants(index)]
        for index, word in enumerate(WORDS)
    }
    sentences = [words for length in range(FRAMES + 1) for words in itertools.product(WORDS, repeat=length)]
    sentences = [words for words in sentences if 2 * len(words) - words.count("a") <= FRAMES]
    automata = topology.automata([[variants[word] for word in words] for words in sentences], len(tokenizer))
    of_text = np.array([0.8 * len(words) + (1.3 * lm.score(words) if lm else 0) for words in sentences])
    if not topology.has_blank:  # the automaton of no words begins in silence, without entering it
        of_text[0] -= 2 * (COSTS.silence_entry - COSTS.silence_loop)
    for _ in range(5):
        scores = random_scores(rng, classes)
        totals = 2 * best_alignments(scores - 0.3 * frame_prior, automata).numpy() + of_text
        exact = dict(zip(map(" ".join, sentences), totals, strict=True))
        found = decoder.nbest(trace := decoder.trace(scores.numpy()))
        texts, listed = [decoder.text(x.labels) for x in found], [combine(x.scores, scales) for x in found]
        assert listed[0] == pytest.approx(totals.max(), abs=1e-3) == exact[texts[0]]
        assert len(set(texts)) == 9 and (np.diff(listed) < 1e-9).all()
        of_lattice = nbest(decoder.lattice(trace, frame_seconds=0.04), 9)
        assert [combine(named, scales) for named in of_lattice.values()] == pytest.approx(listed)
        for text, total, hypothesis in zip(texts, listed, found, strict=True):
            assert total <= exact[text] + 1e-3
            assert hypothesis.scores["length"] == len(text.split())
            assert not lm or hypothesis.scores["lm"] == pytest.approx(lm.score(text.split()), abs=1e-4)


def test_spelt_words_need_a_space_between_them(tmp_path):
    rng, tokenizer = np.random.default_rng(0), Tokenizer.from_labels("ab ", unit="char")
    spec = LexiconSearch(lm=ngram(tmp_path, 2, ["A", "AB", "BB"]), **WIDE)  # the case need not be the model's
    decoder, lm = LexiconDecoder(spec, tokenizer, CtcTopology()), NgramModel.load(spec.lm.file)
    paths = np.array(list(itertools.product(range(4), repeat=FRAMES)))
    texts = [tokenizer.decode(x for x, _ in itertools.groupby(path) if x < 3).upper() for path in paths.tolist()]
    of_text = [lm.score(x.split()) if set(x.split()) <= {"A", "AB", "BB"} else -np.inf for x in texts]
    for _ in range(20):
        scores = random_scores(rng, 4).numpy()
        totals = scores[np.arange(FRAMES), paths].sum(axis=1) + of_text
        best = decoder.nbest(decoder.trace(scores))[0]
        assert decoder.text(best.labels) == texts[totals.argmax()]
        assert combine(best.scores, spec.all_scales()) == pytest.approx(totals.max(), abs=1e-4)
        assert len(decoder.word_times(torch.from_numpy(scores), best.labels)) == len(best.labels)


def test_an_export_finds_the_same_words_and_times_without_torch(tmp_path):
    tokenizer = phones(tmp_path)
    scores = spiky(tokenizer, [None, "y", None, "y", "z", "z", None, None, "x", None])
    found = CtcLexiconSearch(tokenizer, LexiconSearch())({"output": scores.log_softmax(1).numpy()[None]}, len(scores))
    labels = found.hypotheses[0].labels
    assert [found.words[label] for label in labels] == ["bb", "a"]
    expected = LexiconDecoder(LexiconSearch(), tokenizer, CtcTopology()).word_times(scores, labels)
    np.testing.assert_allclose(found.label_times(), expected, atol=1e-4)
    code = "import sys, runtime.search.lexicon.decoder; assert 'torch' not in sys.modules"
    subprocess.run([sys.executable, "-c", code], check=True)


def test_word_times_leave_out_pauses(tmp_path):
    tokenizer = phones(tmp_path)
    decoder = LexiconDecoder(LexiconSearch(), tokenizer, CtcTopology())
    scores = spiky(tokenizer, [None, "y", None, "y", "z", "z", None, None, "x", None])
    trace = decoder.trace(scores.numpy())
    best = decoder.nbest(trace)[0]
    assert decoder.text(best.labels) == "bb a"
    assert [time[:2] for time in decoder.word_times(scores, best.labels)] == [(1, 6), (8, 9)]
    lattice = decoder.lattice(trace, frame_seconds=0.5)
    assert {("bb", 0.5, 3.0), ("a", 4.0, 4.5)} <= {
        (x.word, lattice.times[x.start], lattice.times[x.end]) for x in lattice.links
    }


def test_there_is_a_hypothesis_when_no_word_can_end_and_none_for_nan(tmp_path):
    tokenizer = phones(tmp_path)
    decoder = LexiconDecoder(LexiconSearch(threshold=1), tokenizer, CtcTopology())
    assert recognize(decoder, spiky(tokenizer, ["x", None, "y", None, "y"])) in ("a", "ab")
    assert recognize(decoder, spiky(tokenizer, [])) == ""
    assert decoder.nbest(decoder.trace(np.full((3, 4), np.nan))) == []


def test_a_search_that_runs_out_of_room_finds_the_same(tmp_path):
    tokenizer, scores = phones(tmp_path), random_scores(np.random.default_rng(0), 4, frames=30).numpy()
    decoder = LexiconDecoder(LexiconSearch(lm=ngram(tmp_path, 3), max_active=20), tokenizer, CtcTopology())
    expected = decoder.nbest(decoder.trace(scores))
    decoder._room_for_tokens, decoder._links_per_frame = 2, 1
    assert decoder.nbest(decoder.trace(scores)) == expected


def test_words_that_the_lm_or_the_lexicon_lacks(tmp_path, caplog):
    tokenizer = phones(tmp_path)
    spec = LexiconSearch(lm=ngram(tmp_path, 2, ["A", "SEA"]).replace(unknown_penalty=0.5))
    scores = spiky(tokenizer, ["y", None, "y", "z"])
    assert LexiconDecoder(spec, tokenizer, CtcTopology()).words == ["A"]
    assert "1 of 2 words cannot be recognised. Of the LM, the lexicon lacks 1 word: 'SEA'" in caplog.text
    decoder = LexiconDecoder(spec.replace(beyond_lm=True), tokenizer, CtcTopology())
    best = decoder.nbest(decoder.trace(scores.numpy()))[0]
    assert decoder.text(best.labels) == "BB"
    assert best.scores["lm"] == pytest.approx(NgramModel.load(spec.lm.file).score(["BB"]) - 2 * 0.5)

    with_mark = LexiconSearch(lm=ngram(tmp_path, 1, ["A", "[noise]"]), beyond_lm=True)
    assert LexiconDecoder(with_mark, tokenizer, CtcTopology()).words == ["A", "AB", "BB", "BEE"]
    spec = spec.replace(lm=ngram(tmp_path, 2, ["A", "SEA"]))

    (tmp_path / "other").write_text("a x1\nsea z y0\n")
    with pytest.raises(DataError, match="do not suffice for 2 words.*their stress"):
        LexiconDecoder(spec.replace(lexicon=tmp_path / "other"), tokenizer, CtcTopology())
    with pytest.raises(SpecError, match="an lm or a lexicon"):
        LexiconDecoder(LexiconSearch(), Tokenizer.from_labels("ab ", unit="char"), CtcTopology())


@pytest.mark.parametrize("unit", ["bpe", "sentencepiece"])
def test_subwords_spell_the_words_of_the_lm(tmp_path, unit):
    words = ["banana", "band", "an", "nab"]
    vocabulary = Vocabulary(file=tmp_path / "labels", unit=unit, bpe_file=tmp_path / "codes" if unit == "bpe" else None)
    build_vocabulary([" ".join(words)] * 3, vocabulary, size=2 if unit == "bpe" else 8)
    tokenizer = load_tokenizer(vocabulary)
    decoder = LexiconDecoder(LexiconSearch(lm=ngram(tmp_path, 2, [*words, "ox"])), tokenizer, CtcTopology())
    assert sorted(decoder.words) == sorted(words)
    frames = [frame for label in tokenizer.split("nab banana an band") for frame in (label, None)]
    assert recognize(decoder, spiky(tokenizer, frames)) == "nab banana an band"
