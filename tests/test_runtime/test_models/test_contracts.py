"""Our parts keep the contracts that users' parts are held to, and the contract tests catch parts that do not."""

import pytest
import torch
from torch import nn

from runtime import specs, testing
from runtime.models import Loss, families
from runtime.models.building import build_model
from runtime.search import CtcDecoding, TransducerDecoding
from runtime.specs import BeamSearch, Ref, SpecError
from runtime.text.tokenizer import Tokenizer
from tests.test_runtime.test_search.support import write_ngram
from tests.tiny import BLSTM, CONFORMER, FEATURES, MODEL, WORDS

TRANSFORMER = specs.TransformerDecoder(layers=2, dim=8, heads=2)
DECODERS = [specs.StatelessDecoder(dim=8), specs.LstmDecoder(layers=2, dim=8), TRANSFORMER]
SHARED = {"encoder": CONFORMER, "features": FEATURES}
TRANSDUCER = specs.Transducer(**SHARED, joint_dim=8, predictor=DECODERS[0])


def own(name, **options):
    return Ref(f"{__name__}:{name}", version=1, **options)


class Frames(nn.Module):
    sample_rate, frame_seconds, output_dim = 8000, 0.01, 80

    def __init__(self, log=False):
        super().__init__()
        self.log = log

    def forward(self, audio, lengths):
        frames = audio.unfold(1, 80, 80)
        return frames.abs().log() if self.log else frames, lengths // 80


class Pooling(nn.Linear):
    def __init__(self, input_dim, fault=None):
        super().__init__(input_dim, 6)
        self.stride, self.output_dim, self.fault = 1 + (fault == "stride"), 6 + (fault == "width"), fault
        self.spare = nn.Linear(1, 1) if fault == "unused" else None

    def forward(self, features, lengths):
        return super().forward(features - (features.mean(1, keepdim=True) if self.fault == "leak" else 0)), lengths


class Careless(Pooling):
    def __init__(self, input_dim, fault):
        super().__init__(input_dim, fault)
        self.layers = [nn.Linear(6, 6) if fault == "list" else nn.Identity()]

    def forward(self, features, lengths):
        frames = self.layers[0](super().forward(features, lengths)[0])
        frames = nn.functional.dropout(frames, training=self.fault == "dropout")
        return frames if self.fault == "no lengths" else (frames, lengths)


class MeanListener(nn.Module):
    """Hears the mean frame, and sees the last label."""

    output_dim = 6

    def __init__(self, num_classes, encoder_dim, leaks=False):
        super().__init__()
        self.table, self.projection, self.leaks = nn.Embedding(num_classes, 6), nn.Linear(encoder_dim, 6), leaks

    def attend_to(self, encoded, lengths):
        inside = torch.arange(encoded.shape[1]) < lengths[:, None]
        return self.projection(
            encoded.mean(1) if self.leaks else (encoded * inside[..., None]).sum(1) / lengths[:, None]
        )

    def forward(self, inputs, memory):
        embedded = self.table(inputs)
        if memory is None:
            return embedded
        return (embedded.reshape(memory.shape[0], -1, 6) + memory[:, None]).reshape(embedded.shape)

    def initial_state(self, rows):
        return torch.zeros(rows)

    def step(self, inputs, state, memory):
        return self(inputs[:, None], memory)[:, 0], state + 1


class BatchMean(families.Ctc):
    def __init__(self, tokenizer):
        super().__init__(MODEL, tokenizer)

    def extra_losses(self, batch, encoded, lengths):
        return {"spread": Loss(encoded.square().mean(), 1)}


class Boastful(specs.Hmm, kind="test-boastful/1"):
    def abilities(self):
        return {"search"}


class PlainTransducer(nn.Module):
    """Has a CTC layer too. `main` names the loss that comes first."""

    sample_rate, frame_seconds, monotonic = 8000, 0.04, False

    def __init__(self, tokenizer, main="transducer"):
        super().__init__()
        self.inner, self.main, self.num_classes = build_model(TRANSDUCER, tokenizer), main, len(tokenizer) + 1
        for name in ("encode", "ctc_log_probs", "project_frames", "predict", "initial_state", "predict_step", "joint"):
            setattr(self, name, getattr(self.inner, name))

    def losses(self, batch):
        losses = self.inner.losses(batch)
        return {self.main: losses[self.main], **losses}


class Declared(PlainTransducer):
    def decoding(self):
        return TransducerDecoding(self)


def by_batch_size(device):
    return lambda sentences: [float(len(sentences))] * len(sentences)


@pytest.mark.parametrize(
    ("check", "spec"),
    [
        (testing.check_features, FEATURES),
        (testing.check_features, own("Frames")),
        (testing.check_encoder, BLSTM.replace(layers=3)),
        (testing.check_encoder, CONFORMER.replace(layers=2)),
        (testing.check_encoder, specs.ConvNext(layers=3, dim=8, stochastic_depth=0.1)),
        (testing.check_encoder, own("Pooling")),
        *((testing.check_decoder, decoder) for decoder in DECODERS),
        (testing.check_family, specs.Ctc(encoder=own("Pooling"), features=own("Frames"))),
        (testing.check_family, MODEL.replace(encoder=CONFORMER.replace(layers=2), intermediate_ctc={1: 0.3})),
        (testing.check_family, TRANSDUCER),
        (testing.check_family, TRANSDUCER.replace(prune=2)),
        (testing.check_family, TRANSDUCER.replace(monotonic=True, ctc_scale=0)),
        (testing.check_family, specs.Attention(**SHARED, decoder=TRANSFORMER)),
        (testing.check_family, specs.Attention(**SHARED, decoder=own("MeanListener"))),
        (testing.check_family, specs.Hmm(**SHARED, prior_scale=0.3)),
        (testing.check_family, specs.NeuralLm(decoder=TRANSFORMER)),
        (testing.check_family, own("Declared")),
    ],
)
def test_a_sound_part_passes(check, spec):
    check(spec)


def test_attending_decoders():
    testing.check_decoder(TRANSFORMER, attends=True)
    testing.check_decoder(own("MeanListener"), attends=True)
    with pytest.raises(AssertionError, match="padding must never reach"):
        testing.check_decoder(own("MeanListener", leaks=True), attends=True)


def test_an_ngram_scores_alike_by_sentence_and_by_label(tmp_path):
    testing.check_scorer(specs.Ngram(file=write_ngram(tmp_path / "lm", "one two", "two three one", "three")))


@pytest.mark.parametrize(
    ("check", "spec", "rule"),
    [
        (testing.check_features, own("Frames", log=True), "Silence"),
        (testing.check_encoder, own("Pooling", fault="leak"), "Padding must never reach a frame"),
        (testing.check_encoder, own("Pooling", fault="stride"), "By stride"),
        (testing.check_encoder, own("Pooling", fault="width"), r"must be \[B, T, 7\]"),
        (testing.check_encoder, own("Pooling", fault="unused"), "spare.weight"),
        (testing.check_encoder, own("Careless", fault="list"), "must hold all weights"),
        (testing.check_encoder, own("Careless", fault="dropout"), "nothing may be random"),
        (testing.check_encoder, own("Careless", fault="no lengths"), "the frames and their lengths"),
        (testing.check_encoder, own("Frames"), r"is called with \(input_dim=...\)"),
        (testing.check_features, own("Pooling", input_dim=3), "no Features: it lacks sample_rate and frame_seconds"),
        (testing.check_family, own("BatchMean"), "'spread' must not depend on the batch"),
        (testing.check_family, Boastful(**SHARED, prior_scale=0.3), "only with a LexiconSearch"),
        (testing.check_scorer, own("by_batch_size"), "must not depend on the batch"),
    ],
)
def test_a_faulty_part_is_told_its_fault(check, spec, rule):
    with pytest.raises(AssertionError, match=rule):
        check(spec)


def test_a_spec_without_code_is_told_how_to_name_it():
    class Bare(specs.Encoder, kind="test-bare-encoder/1"):
        pass

    with pytest.raises(SpecError, match="Bare names no code.*builds="):
        build_model(specs.Ctc(encoder=Bare()), Tokenizer.from_labels(WORDS))


def test_a_plain_transducer_with_a_ctc_layer_is_not_taken_for_ctc():
    def decoding(ref):
        with torch.no_grad():
            return build_model(ref, Tokenizer.from_labels(WORDS)).eval().decoding()

    with pytest.raises(SpecError, match="looks at earlier labels, through inner.predictor.embedding"):
        decoding(own("PlainTransducer"))
    assert isinstance(decoding(own("Declared")), TransducerDecoding)
    assert isinstance(decoding(own("PlainTransducer", main="ctc")), CtcDecoding)


def test_what_a_family_cannot_do_is_refused_while_the_graph_is_built():
    import jobs

    def trained(model_def):
        return specs.TrainedModel(model_def=model_def, vocabulary={"file": "v", "unit": "word"}, checkpoint="c")

    hmm, lm = trained(specs.Hmm(**SHARED, prior_scale=0.3)), trained(specs.NeuralLm(decoder=TRANSFORMER))
    without_ctc = trained(TRANSDUCER.replace(ctc_scale=0))
    for make in [
        lambda: jobs.Recog(hmm, "corpus", specs.Greedy()),
        lambda: jobs.Rescore({"am": "nbest"}, "hmm", hmm, "corpus"),
        lambda: jobs.ComputePrior(without_ctc, "corpus"),
        lambda: jobs.Forward(lm, "text"),
        lambda: jobs.ForcedAlignment(without_ctc, "corpus"),
        lambda: jobs.Recog(without_ctc, "corpus", specs.LexiconSearch()),
        lambda: jobs.Perplexity(hmm, "text"),
        lambda: jobs.ExportOnnx(trained(specs.Whisper(config={}, preprocessor={}, generation={"languages": {}}))),
        lambda: BeamSearch(size=2, lm=hmm),
    ]:
        with pytest.raises(SpecError, match=r"This \w+ cannot"):
            make()
    jobs.Forward(without_ctc, "corpus", output="encoder")
    with pytest.raises(SpecError, match="whole sentences only"):
        BeamSearch(size=2, lm=specs.CausalLm(source={"name": "a/b"}))


def test_a_dict_without_a_class_stands_for_the_spec_that_it_stood_for():
    model = specs.Attention(encoder=BLSTM, features={"bins": 8}, decoder={"layers": 1, "dim": 4, "heads": 2})
    assert model.features == specs.LogMel(bins=8) and isinstance(model.decoder, specs.TransformerDecoder)
    assert BeamSearch(size=2, lm={"file": "lm"}).lm == specs.Ngram(file="lm")
