import dataclasses
import math

import pytest
import torch

from runtime.data.batch import collate
from runtime.data.datasets import AudioDataset
from runtime.data.loader import load_batch
from runtime.errors import DataError
from runtime.formats.corpus import Corpus, write_corpus
from runtime.formats.lattice_files import read_lattices
from runtime.formats.lexicon import read_lexicon
from runtime.formats.search_output import read_best, read_nbest, write_nbest
from runtime.lattices.paths import best_path, words_of
from runtime.models.building import build_model, load_model
from runtime.specs import Hmm, JoinUtterances, LexiconSearch, Ngram, TrainedModel, Vocabulary
from runtime.specs.configs.alignment import AlignConfig
from runtime.specs.configs.recognition import RescoreConfig, SearchConfig
from runtime.specs.configs.train_ngram import TrainNgramConfig
from runtime.tasks import build_lexicon, fetch_cmudict, run_task
from runtime.text.tokenizer import load_tokenizer
from tests import tiny

MODELS = {"ctc": tiny.MODEL, "hmm": Hmm(encoder=tiny.BLSTM, features=tiny.FEATURES, prior_scale=0.3, forward_cost=1)}


@pytest.mark.parametrize("model_def", MODELS.values(), ids=MODELS)
def test_a_model_of_phones_trains_and_times_its_words_as_forced_alignment_does(tmp_path, model_def):
    tones = tiny.write_tones(tmp_path)
    (tmp_path / "lexicon").write_text("LOW L\nMID M\nMID(2) M H\nHIGH H L\n")
    tones.vocabulary = Vocabulary(file=tmp_path / "lexicon", unit="phone")
    config = tiny.train_config(tones, tmp_path, model_def=model_def)
    joining = JoinUtterances(probability=0.3, max_seconds=1)
    run_task(config.replace(training=config.training.replace(transforms=[joining])))
    model = {"device": "cpu", "model_def": model_def, "vocabulary": tones.vocabulary, "load": tmp_path / "epoch.002.pt"}

    run_task(TrainNgramConfig(text=tones.train, order=2, output_file=tmp_path / "lm"))
    search = LexiconSearch(lm=Ngram(file=tmp_path / "lm"), scales={"length": 4})
    outputs = {"output_best": tmp_path / "best", "output_ctm": tmp_path / "found"}
    run_task(SearchConfig(**model, corpus=tones.dev, search=search, **outputs, output_lattices=tmp_path / "lattices"))
    best = read_best(tmp_path / "best")
    assert all(text and set(text.split()) <= set(tiny.WORDS) for text in best.values())
    assert {tag: words_of(best_path(lattice)) for tag, lattice in read_lattices(tmp_path / "lattices")} == best

    write_corpus(tmp_path / "own.jsonl", (dataclasses.replace(x, text=best[x.tag]) for x in Corpus(tones.dev)))
    files = {key: tmp_path / key for key in ("output_file", "word_times_file", "unaligned_file")}
    run_task(AlignConfig(**model, forward_data=tmp_path / "own.jsonl", **files))
    found, aligned = ((tmp_path / name).read_text().splitlines() for name in ("found", "word_times_file"))
    assert [line.split()[:5] for line in found] == [line.split()[:5] for line in aligned]


@pytest.mark.parametrize("model_def", MODELS.values(), ids=MODELS)
def test_rescoring_sums_over_the_variants_of_a_word_as_training_does(tmp_path, model_def):
    tones = tiny.write_tones(tmp_path)
    (tmp_path / "lexicon").write_text("LOW 1 L\nMID 0.7 M\nMID 0.3 M H\nHIGH 0.5 H L\nHIGH 0.5 H\n")
    vocabulary = Vocabulary(file=tmp_path / "lexicon", unit="phone")
    tones.vocabulary = vocabulary
    run_task(tiny.train_config(tones, tmp_path, model_def=model_def))
    trained = TrainedModel(model_def=model_def, vocabulary=vocabulary, checkpoint=tmp_path / "epoch.002.pt")
    corpus = Corpus(tones.dev)
    write_nbest(tmp_path / "lists", {x.tag: [(0.0, x.text), (0.0, "LOUD"), (0.0, "")] for x in corpus})

    run_task(RescoreConfig(nbest=tmp_path / "lists", scorer=trained, corpus=tones.dev, output_file=tmp_path / "out"))

    model, tokenizer = load_model(model_def, vocabulary, trained.checkpoint, torch.device("cpu"))
    batch = load_batch(AudioDataset(corpus, model.sample_rate, tokenizer), range(len(corpus)))
    [loss] = model.losses(batch).values()
    scores = [[score for score, _ in found] for found in read_nbest(tmp_path / "out").values()]
    spoken, unknown, empty = zip(*scores, strict=True)
    assert spoken == pytest.approx((-loss.total).tolist(), abs=1e-3)
    assert set(unknown) == {-math.inf} and all(map(math.isfinite, empty))


@pytest.mark.parametrize("model_def", MODELS.values(), ids=MODELS)
def test_a_models_loss_sums_over_the_variants_in_its_lexicon(tmp_path, tones, model_def):
    utterance = dataclasses.replace(Corpus(tones.dev)[0], text="mid")
    write_corpus(tmp_path / "one.jsonl", [utterance])

    def log_likelihood(entries):
        (tmp_path / "lexicon").write_text(f"OTHER 1 H L M\n{entries}")
        tokenizer = load_tokenizer(Vocabulary(file=tmp_path / "lexicon", unit="phone"))
        torch.manual_seed(0)
        model = build_model(model_def, tokenizer).eval()
        tag, streams = AudioDataset(Corpus(tmp_path / "one.jsonl"), tiny.FEATURES.sample_rate, tokenizer).load(0)
        [loss] = model.losses(collate([tag], [streams])).values()
        return -loss.total.detach()

    first, second = "MID 0.6 M L\n", "MID 0.4 M H\n"
    expected = torch.logaddexp(log_likelihood(first), log_likelihood(second))
    assert log_likelihood(first + second).item() == pytest.approx(expected.item(), abs=1e-4)
    assert expected > log_likelihood(first) + 0.01


def test_missing_words_are_named_skipped_or_guessed(tmp_path):
    sounds = {"sh": "SH", "x": "K S", "t": "T", "m": "M", "a": "AE1", "i": "IH0", "o": "AA1"}
    words = {
        a + b + c: " ".join(map(sounds.get, (a, b, c)))
        for a in ("sh", "t", "m")
        for b in "aio"
        for c in ("sh", "x", "t")
    }
    (tmp_path / "source").write_text("".join(f"{word} {phones}\n" for word, phones in words.items() if word != "shix"))

    def build(text, missing, keep_unused=False):
        (tmp_path / "text").write_text(text)
        outputs = tmp_path / "out", tmp_path / "missing"
        build_lexicon.run(tmp_path / "source", tmp_path / "text", missing, True, *outputs, keep_unused)
        return {word: " ".join(*variants) for word, variants in read_lexicon(tmp_path / "out").items()}

    text = "MAT SHIX\nSHIX TÔMAX\n"
    with pytest.raises(DataError, match=r"75.00% of the text, 2 words: 'SHIX' \(2 times\), 'TÔMAX'.*guess"):
        build(text, "error")
    assert (tmp_path / "missing").read_text() == "SHIX\t2\nTÔMAX\t1\n"
    assert build(text, "skip") == {"MAT": "M AE T"}
    assert build(text, "guess") == {"MAT": "M AE T", "SHIX": "SH IH K S", "TÔMAX": "T AA M AE K S"}
    assert build(text, "guess", keep_unused=True).keys() == words.keys() - {"mat", "shix"} | {"MAT", "SHIX", "TÔMAX"}
    with pytest.raises(DataError, match="'mat42'.*write numbers out"):
        build("mat42", "guess")


def test_a_word_in_another_case_gets_the_variants_of_every_spelling(tmp_path):
    (tmp_path / "source").write_text("Polish OW\npolish AA\n")
    (tmp_path / "text").write_text("POLISH polish\n")
    build_lexicon.run(tmp_path / "source", tmp_path / "text", "error", False, tmp_path / "out", tmp_path / "missing")
    assert read_lexicon(tmp_path / "out") == {"POLISH": {("OW",): 0, ("AA",): 0}, "polish": {("AA",): 0}}


def test_another_cmudict_is_refused(tmp_path):
    (tmp_path / "cmudict.dict").write_text("a AH0\n")
    with pytest.raises(DataError, match="not the expected version.*CMUDICT_PATH"):
        fetch_cmudict.run(str(tmp_path), False, tmp_path / "out")


def test_the_words_of_an_arpa_file_are_looked_up_without_its_markers(tmp_path):
    (tmp_path / "text").write_text("low mid\nmid\n")
    (tmp_path / "lexicon").write_text("LOW L\nMID M\nHIGH H\n")
    run_task(TrainNgramConfig(text=tmp_path / "text", order=2, output_file=tmp_path / "lm.arpa.gz"))
    build_lexicon.run(tmp_path / "lexicon", tmp_path / "lm.arpa.gz", "error", False, tmp_path / "out", tmp_path / "no")
    assert (tmp_path / "out").read_text() == "low\t1\tL\nmid\t1\tM\n"
