"""Every family, through the Recognizer, on tiny models with random weights."""

import itertools
import math

import numpy as np
import pytest
import torch

from runtime.errors import MeropeError
from runtime.formats.priors import write_prior
from runtime.models.building import load_model
from runtime.search.alignment import align_ctc, align_transducer
from runtime.search.hypothesis import Hypothesis, best_first
from runtime.search.labels import label_losses, padded_labels, with_start
from runtime.search.recognizer import Recognizer
from runtime.specs import (
    Attention,
    BeamSearch,
    Ctc,
    Greedy,
    LstmDecoder,
    NeuralLm,
    Ngram,
    SpecError,
    StatelessDecoder,
    Transducer,
    TransformerDecoder,
    Vocabulary,
)
from runtime.text.ngram.model import NgramModel
from runtime.text.tokenizer import Tokenizer
from tests.test_runtime.test_search.support import (
    CPU,
    assert_same_hypotheses,
    assert_same_lists,
    random_log_probs,
    recognize,
    rescore,
    search_config,
    sentences,
    untrained,
    write_ngram,
)
from tests.tiny import BLSTM, CONFORMER, FEATURES

LSTM = LstmDecoder(layers=2, dim=8)
TRANSFORMER = TransformerDecoder(layers=2, dim=8, heads=2)
MODELS = {
    "ctc": Ctc(encoder=BLSTM, features=FEATURES),
    "standard": Transducer(encoder=CONFORMER, features=FEATURES, joint_dim=8, predictor=LSTM),
    "monotonic": Transducer(
        encoder=BLSTM, features=FEATURES, joint_dim=8, predictor=StatelessDecoder(dim=8), monotonic=True
    ),
    "attention": Attention(encoder=CONFORMER, features=FEATURES, decoder=TRANSFORMER),
}
LABELS = ["x", "y", "z"]
PRIOR = np.log([0.5, 0.3, 0.2])
SCALES = {"am": 0.9, "lm": 0.6, "prior": -0.3, "ilm": -0.4, "ctc": 0.5, "length": 0.7}
every_family = pytest.mark.parametrize("family", MODELS)
every_lm = pytest.mark.parametrize("lm_kind", ["ngram", "lstm", "transformer"])


@pytest.fixture(autouse=True)
def no_gradients():
    with torch.no_grad():
        yield


@pytest.fixture
def words(tmp_path):
    (tmp_path / "words.txt").write_text("\n".join(LABELS))
    return Vocabulary(file=tmp_path / "words.txt", unit="word")


def load(trained):
    return load_model(trained.model_def, trained.vocabulary, trained.checkpoint, CPU)


def noise(*samples):
    """A frame is 320 samples."""
    return torch.randn(len(samples), max(samples), generator=torch.Generator().manual_seed(0)), torch.tensor(samples)


def everything_fused(family, lm_kind, vocabulary, folder, **options):
    if lm_kind == "ngram":
        lm = Ngram(file=write_ngram(folder / "lm.arpa", "x y y z", "y x", "z x x y"))
    else:
        lm = untrained(NeuralLm(decoder=LSTM if lm_kind == "lstm" else TRANSFORMER), vocabulary, folder)
    write_prior(folder / "prior.txt", [*PRIOR - 1, -0.5])
    search = BeamSearch(
        lm=lm, prior=folder / "prior.txt", internal_lm=family != "ctc", ctc=family == "attention", **options
    )
    return search.replace(scales={name: SCALES[name] for name in search.score_names()})


def internal_lm_scores(model, targets, lengths):
    """From whole sequences, with no use of the decoders' `step`."""
    if hasattr(model, "joint"):
        zeros = model.frame_projection(torch.zeros(model.encoder.output_dim))
        log_probs = model.joint(zeros, model.predict(with_start(targets, model.num_classes)))[:, :-1, :-1].log_softmax(
            2
        )
        return (log_probs.gather(2, targets[:, :, None])[:, :, 0] * (torch.arange(4) < lengths[:, None])).sum(1)
    logits = model.decoder_output(model.decoder(with_start(targets, 4)))
    return -label_losses(logits, targets, lengths).sum(1)


def by_enumeration(model, frames, search):
    """All sentences of up to four labels, each scored on its own."""
    everything = sentences(len(LABELS), 4)
    targets, lengths = padded_labels(everything, CPU)
    scores = {
        "am": model.decoding().forced_scores(frames, targets, lengths),
        "prior": [PRIOR[[*labels]].sum() for labels in everything],
        "length": lengths,
    }
    if isinstance(search.lm, Ngram):
        lm = NgramModel.load(search.lm.file)
        scores["lm"] = [lm.score(LABELS[label] for label in labels) for labels in everything]
    else:
        scores["lm"] = load(search.lm)[0].sentence_log_probs(targets, lengths)
    if search.internal_lm:
        scores["ilm"] = internal_lm_scores(model, targets, lengths)
    if search.ctc:
        log_probs = model.ctc_log_probs(frames)[:, None].expand(-1, len(targets), -1)
        scores["ctc"] = -torch.nn.functional.ctc_loss(
            log_probs, targets, torch.full_like(lengths, len(frames)), lengths, blank=3, reduction="none"
        )
    scored = [
        Hypothesis(labels, {name: float(scores[name][i]) for name in scores}) for i, labels in enumerate(everything)
    ]
    return best_first([each for each in scored if math.isfinite(sum(each.scores.values()))], SCALES)


@every_family
@every_lm
def test_a_wide_beam_equals_exhaustive_enumeration(family, lm_kind, words, tmp_path):
    model, tokenizer = load(untrained(MODELS[family], words, tmp_path))
    search = everything_fused(family, lm_kind, words, tmp_path, size=130, threshold=1e9, max_labels_per_second=24)
    recognizer = Recognizer(model, tokenizer, search)
    encoded, lengths = recognizer.encode(*noise(1279))
    assert lengths.tolist() == [4]
    (found,) = recognizer.search(encoded, lengths)
    assert_same_hypotheses(list(found.values()), by_enumeration(model, encoded[0], search))


@every_family
@pytest.mark.parametrize("lm_kind", [None, "ngram", "transformer"])
def test_batched_equals_one_by_one(family, lm_kind, words, tmp_path):
    search = everything_fused(family, lm_kind, words, tmp_path, size=4, candidates=2) if lm_kind else Greedy()
    recognizer = Recognizer(*load(untrained(MODELS[family], words, tmp_path)), search)
    audio, lengths = noise(2000, 6400, 1, 3300)
    for row, length, batched in zip(audio, lengths, recognizer(audio, lengths), strict=True):
        (alone,) = recognizer(row[None, :length], length[None])
        assert_same_hypotheses(list(batched.values()), list(alone.values()), tolerance=1e-3)


@every_family
def test_scores_equal_forced_rescoring_where_nothing_was_pruned(family, words, corpus, tmp_path):
    words.file.write_text("x\ny")  # a beam of 127 then holds all sentences of up to six labels
    model = untrained(MODELS[family], words, tmp_path)
    lm = untrained(NeuralLm(decoder=LSTM, tie_embeddings=True), words, tmp_path)
    scores = recognize(model, corpus, BeamSearch(size=127, lm=lm, threshold=1e9, max_labels_per_second=24), tmp_path)
    assert_same_lists(rescore(tmp_path / "nbest.py", model, corpus), scores["am"])
    assert_same_lists(rescore(tmp_path / "nbest.py", lm), scores["lm"])


@pytest.mark.parametrize("family", ["standard", "monotonic"])
@pytest.mark.parametrize("blank_bias", [0.0, 1.0, 2.0])
def test_label_looping_equals_decoding_frame_by_frame(family, blank_bias, words, tmp_path):
    model, tokenizer = load(untrained(MODELS[family], words, tmp_path))
    model.joint_output.bias[-1] += blank_bias
    recognizer = Recognizer(model, tokenizer, Greedy(max_labels_per_second=26))
    encoded, lengths = recognizer.encode(*noise(9000, 2500))
    for frames, length, found in zip(encoded, lengths.tolist(), recognizer.search(encoded, lengths), strict=True):
        labels, am, frame = [], 0.0, 0
        while frame < length:
            prediction = model.predict(with_start(padded_labels([labels], CPU)[0], model.num_classes))[0, -1]
            log_probs = model.joint(model.frame_projection(frames[frame]), prediction).log_softmax(0)
            best = int(log_probs.argmax()) if len(labels) < length * 0.04 * 26 else 3
            am, frame = am + float(log_probs[best]), frame + (best == 3 or model.monotonic)
            labels += [best] * (best != 3)
        assert_same_hypotheses(list(found.values()), [Hypothesis(tuple(labels), {"am": am, "length": len(labels)})])


@pytest.mark.parametrize("seed", range(3))
def test_greedy_attention_equals_a_beam_of_one(seed, words, tmp_path):
    model, tokenizer = load(untrained(MODELS["attention"], words, tmp_path, seed))
    greedy, beam = (Recognizer(model, tokenizer, each)(*noise(3000, 700)) for each in (Greedy(), BeamSearch(size=1)))
    for one, other in zip(greedy, beam, strict=True):
        assert_same_hypotheses(list(one.values()), list(other.values()))


@every_family
@pytest.mark.parametrize("search", [Greedy(), BeamSearch(size=3)])
def test_a_diverged_model_is_refused(family, search, words, tmp_path):
    model, tokenizer = load(untrained(MODELS[family], words, tmp_path))
    model.encoder.subsampling.norm.bias[0] = math.nan
    with pytest.raises(MeropeError, match="NaN"):
        Recognizer(model, tokenizer, search)(*noise(2000, 700))


@every_family
def test_words_get_rising_times_within_the_audio(family, letters, tmp_path):
    model, tokenizer = load(untrained(MODELS[family], letters, tmp_path))
    recognizer = Recognizer(model, tokenizer, Greedy())
    timed = recognizer.time_words(recognizer.encode(*noise(6399))[0][0], tokenizer.encode("abb a ba"))
    assert [word.text for word in timed] == ["abb", "a", "ba"]
    assert [word.start for word in timed] == sorted(word.start for word in timed)
    assert all(0 <= word.start < word.end < 0.801 and 0 < word.confidence < 1 for word in timed)


def test_attention_without_ctc_spreads_its_words_evenly(words, tmp_path):
    recognizer = Recognizer(*load(untrained(MODELS["attention"].replace(ctc_scale=0), words, tmp_path)), Greedy())
    timed = recognizer.time_words(recognizer.encode(*noise(6399))[0][0], [0, 1])
    assert [word.end for word in timed] == pytest.approx([0.4, 0.8])


def test_ctc_alignment_finds_the_frames_of_each_label():
    log_probs = torch.tensor(
        [[0.1, 0.1, 0.8], [0.7, 0.1, 0.2], [0.9, 0.05, 0.05], [0.1, 0.1, 0.8], [0.2, 0.6, 0.2]]
    ).log()
    expected = [[1, 3, math.log(0.9)], [4, 5, math.log(0.6)]]
    np.testing.assert_allclose(align_ctc(log_probs, [0, 1]), expected, rtol=1e-5)
    assert align_ctc(log_probs, [0, 0, 0, 0]) is None


@pytest.mark.parametrize("monotonic", [False, True])
def test_transducer_alignment_is_the_best_of_all(monotonic):
    for seed in range(20):
        blanks, labels, _ = random_log_probs(seed, 4, 6, 3).numpy().transpose(2, 0, 1)

        def score(frames, blanks=blanks, labels=labels):
            blank_frames = [t for t in range(6) if not (monotonic and t in frames)]
            return sum(labels[u, t] for u, t in enumerate(frames)) + sum(
                blanks[sum(frame <= t for frame in frames), t] for t in blank_frames
            )

        paths = (itertools.combinations if monotonic else itertools.combinations_with_replacement)(range(6), 3)
        assert tuple(time.start for time in align_transducer(blanks, labels[:3], monotonic)) == max(paths, key=score)


def test_a_neural_lm_of_another_vocabulary_is_refused(words, tmp_path):
    model, _ = load(untrained(MODELS["standard"], words, tmp_path))
    search = BeamSearch(size=2, lm=untrained(NeuralLm(decoder=LSTM), words, tmp_path))
    with pytest.raises(MeropeError, match="different vocabularies"):
        Recognizer(model, Tokenizer.from_labels(reversed(LABELS)), search)


@pytest.mark.parametrize(
    ("model_def", "search", "message"),
    [
        (MODELS["ctc"], BeamSearch(size=2, internal_lm=True), "no decoder"),
        (MODELS["standard"], BeamSearch(size=2, ctc=True), "for an Attention model"),
        (MODELS["attention"].replace(ctc_scale=0), BeamSearch(size=2, ctc=True), "ctc_scale above 0"),
        (NeuralLm(decoder=LSTM), Greedy(), "cannot recognise audio"),
    ],
)
def test_a_search_that_does_not_fit_its_model_is_refused_before_it_runs(model_def, search, message, words, tmp_path):
    with pytest.raises(SpecError, match=message):
        search_config(untrained(model_def, words, tmp_path), "corpus.jsonl", search, tmp_path)
