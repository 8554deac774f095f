import dataclasses
import json
import math

import numpy as np
import pytest
import torch

from runtime.errors import MeropeError
from runtime.formats.corpus import Corpus, write_corpus
from runtime.formats.nist import read_ctm, segment_of, write_stm
from runtime.formats.priors import write_prior
from runtime.formats.search_output import read_best, read_nbest, write_nbest
from runtime.models.families.ctc import Ctc as CtcModule
from runtime.search.scorer_loading import load_text_scorer
from runtime.search.sentences import score_all
from runtime.specs import BeamSearch, Greedy, Ngram, Ref, SpecError, Vocabulary
from runtime.specs.configs.recognition import TakeBestConfig
from tests.test_runtime.test_scoring.support import sclite
from tests.test_runtime.test_search.support import (
    assert_same_lists,
    recognize,
    rescore,
    run,
    search_config,
    untrained,
    write_ngram,
)
from tests.tiny import MODEL


@pytest.fixture
def model(letters, tmp_path):
    return untrained(MODEL, letters, tmp_path)


@pytest.fixture
def fused(tmp_path):
    write_prior(tmp_path / "prior.txt", np.log([0.1, 0.2, 0.1, 0.6]))
    lm = Ngram(file=write_ngram(tmp_path / "lm.arpa", "a ab", "ab ba a"))
    return BeamSearch(size=6, lm=lm, prior=tmp_path / "prior.txt", scales={"lm": 0.3, "length": 1.5})


def test_named_scores_add_up_to_the_combined_ones(model, corpus, fused, tmp_path):
    scores = recognize(model, corpus, fused, tmp_path)
    assert list(scores) == ["am", "lm", "prior", "length"]
    files = {name: tmp_path / f"{name}.py.gz" for name in scores}
    outputs = {"output_best": tmp_path / "again.py", "output_nbest": tmp_path / "ranked.py"}
    run(TakeBestConfig(scores=files, scales={"am": 1, "lm": 0.3, "prior": -0.2, "length": 1.5}, **outputs))
    assert_same_lists(read_nbest(tmp_path / "ranked.py"), read_nbest(tmp_path / "nbest.py"))
    assert read_best(tmp_path / "again.py") == read_best(tmp_path / "best.py")
    assert list(read_best(tmp_path / "best.py")) == [f"u{i}" for i in range(6)]
    stats = json.loads((tmp_path / "stats.json").read_text())
    assert stats["audio_seconds"] == pytest.approx(0.75)
    assert stats["real_time_factor"] == pytest.approx(stats["compute_seconds"] / 0.75)


def test_the_prior_counts_once_for_each_label_and_leaves_out_the_blank(model, corpus, fused, tmp_path):
    scores = recognize(model, corpus, fused.replace(size=50), tmp_path)
    assert {words: score for score, words in scores["prior"]["u1"]}["a"] == pytest.approx(math.log(0.5))


@pytest.mark.parametrize("over_labels", [False, True])
def test_fused_ngram_scores_equal_rescoring(model, corpus, fused, letters, over_labels, tmp_path):
    if over_labels:  # with whole words for labels, since a search over letters also scores stray spaces
        model = model.replace(vocabulary=letters.replace(unit="word"))
        file = write_ngram(tmp_path / "labels.arpa", "a b", "b b a")
        fused = fused.replace(lm=Ngram(file=file, vocabulary=model.vocabulary))
    scores = recognize(model, corpus, fused, tmp_path)
    assert_same_lists(rescore(tmp_path / "nbest.py", fused.lm), scores["lm"])


def test_shards_give_the_same_lists_even_if_one_is_missing_or_empty(model, corpus, fused, tmp_path):
    whole = recognize(model, corpus, fused, tmp_path / "whole")
    keys = {"shards": 7, "shard_folder": tmp_path / "shards"}
    for shard in (1, 2, 4, 7):
        run(search_config(model, corpus, fused, tmp_path / "parts", shard=shard, **keys))
    assert not (tmp_path / "parts").exists()
    assert_same_lists(recognize(model, corpus, fused, tmp_path / "parts", **keys)["am"], whole["am"])


def test_a_batch_that_runs_out_of_memory_is_halved(model, corpus, tmp_path, monkeypatch):
    expected = recognize(model, corpus, Greedy(), tmp_path)
    encode, most_samples = CtcModule.encode, 3000

    def encode_in_little_memory(self, audio, lengths):
        if audio.numel() > most_samples:
            torch.empty(1 << 60, dtype=torch.uint8)
        return encode(self, audio, lengths)

    monkeypatch.setattr(CtcModule, "encode", encode_in_little_memory)
    assert_same_lists(recognize(model, corpus, Greedy(), tmp_path)["am"], expected["am"])
    most_samples = 1800
    with pytest.raises(MeropeError, match="not enough memory for 'u2', even alone"):
        recognize(model, corpus, Greedy(), tmp_path)


def test_ctm_holds_the_best_words_within_their_segments(model, corpus, fused, tmp_path):
    recognize(model, corpus, fused.replace(scales={"length": 5}), tmp_path, output_ctm=tmp_path / "search.ctm")
    timed, best = read_ctm(tmp_path / "search.ctm"), read_best(tmp_path / "best.py")
    assert timed
    for utterance in Corpus(corpus):
        own = [word for word in timed if word.recording == utterance.tag]
        assert [word.word for word in own] == best[utterance.tag].split()
        for word in own:
            assert (
                utterance.start
                <= word.start
                <= word.start + word.duration
                <= utterance.start + utterance.duration + 1e-3
            )
            assert 0 <= word.confidence <= 1


@pytest.mark.parametrize("decimals", [2, 3])
def test_sclite_gives_each_word_of_the_ctm_to_its_own_segment(model, corpus, letters, decimals, tmp_path):
    """Segments adjoin, each one's last frame holds under a millisecond of audio, and every frame emits a word."""
    model = model.replace(vocabulary=letters.replace(unit="word"))
    first = dataclasses.replace(Corpus(corpus)[0], duration=0.1604, recording="noise")
    utterances = [dataclasses.replace(first, tag=f"u{i}", speaker=f"u{i}", start=i * 0.1604) for i in range(12)]
    write_corpus(corpus, reversed(utterances))
    recognize(model, corpus, BeamSearch(size=2, scales={"length": 20}), tmp_path, output_ctm=tmp_path / "search.ctm")
    best = read_best(tmp_path / "best.py")
    segments = [
        dataclasses.replace(each, start=round(each.start, decimals), end=round(each.end, decimals), text=best[tag])
        for tag, each in ((utterance.tag, segment_of(utterance)) for utterance in utterances)
    ]
    write_stm(tmp_path / "best.stm", segments)
    assert list(sclite(tmp_path / "best.stm", tmp_path / "search.ctm").values()) == ["CCCCC"] * 12


def test_lms_and_priors_of_other_labels_are_refused(model, corpus, letters, tmp_path):
    (tmp_path / "other.txt").write_text("<space>\nb\na\n")
    write_prior(tmp_path / "short.txt", np.log([0.5, 0.5]))
    over_labels = write_ngram(tmp_path / "labels.arpa", "a <space> b")
    upper_case = write_ngram(tmp_path / "upper.arpa", "AB BA")
    for options, message in [
        ({"lm": Ngram(file=over_labels)}, "over labels such as '<space>'"),
        ({"lm": Ngram(file=over_labels, vocabulary=Vocabulary(file=tmp_path / "other.txt", unit="char"))}, "different"),
        ({"lm": Ngram(file=upper_case)}, "same case"),
        ({"lm": Ngram(file=upper_case, vocabulary=letters)}, "leave out Ngram's vocabulary"),
        ({"prior": tmp_path / "short.txt"}, "has 2 values, but the model has 3 labels"),
    ]:
        with pytest.raises(MeropeError, match=message):
            recognize(model, corpus, BeamSearch(size=2, **options), tmp_path)


@pytest.mark.parametrize(
    ("scales", "message"),
    [({"lenght": 1}, "Did you mean 'length'"), ({"lm": 1}, "no such score"), ({"am": 0}, "above 0")],
)
def test_scales_are_checked_when_the_search_is_described(scales, message):
    with pytest.raises(SpecError, match=message):
        BeamSearch(size=2, scales=scales)


def test_hypotheses_that_a_model_cannot_spell_or_align_lose(model, corpus, tmp_path):
    write_nbest(tmp_path / "first.py", {"u1": [(0.0, "xyz"), (-1.0, "ab ab"), (-2.0, "a")], "u0": []})
    rescored = rescore(tmp_path / "first.py", model, corpus)
    assert [math.isfinite(score) for score, _ in rescored["u1"]] == [False, False, True]
    scores = {"first": tmp_path / "first.py", "second": tmp_path / "rescored.py"}
    run(TakeBestConfig(scores=scores, scales={"first": 1, "second": -1}, output_best=tmp_path / "best.py"))
    assert read_best(tmp_path / "best.py") == {"u1": "a", "u0": ""}


def test_rescoring_names_utterances_that_the_corpus_lacks(model, corpus, tmp_path):
    write_nbest(tmp_path / "first.py", {"elsewhere": [(0.0, "a")]})
    with pytest.raises(MeropeError, match="lacks elsewhere"):
        rescore(tmp_path / "first.py", model, corpus)


def word_counter(device, weight):
    return lambda sentences: [weight * len(sentence.split()) for sentence in sentences]


def test_rescoring_with_a_function_of_the_user(tmp_path):
    write_nbest(tmp_path / "first.py", {"u": [(0.0, "a b"), (-1.0, "")]})
    scorer = Ref(f"{__name__}:word_counter", version=1, weight=2)
    assert rescore(tmp_path / "first.py", scorer) == {"u": [(4.0, "a b"), (0.0, "")]}


@pytest.mark.parametrize(("text", "warnings"), [("AB BA", 1), ("ab", 0)])
def test_rescoring_warns_once_of_an_ngram_that_lacks_most_words(text, warnings, tmp_path, caplog):
    scorer = load_text_scorer(Ngram(file=write_ngram(tmp_path / "lm.arpa", text)), torch.device("cpu"))
    score_all(scorer, ["", "ab ba", "ba ab"], batch_characters=6)
    assert caplog.text.count("lacks 2 of 2 words") == warnings


def test_a_scorer_must_score_each_sentence():
    with pytest.raises(SpecError, match="gave 1 scores for 2 sentences"):
        score_all(lambda sentences: [0.0], ["a", "b"], batch_characters=100)
