"""What keeps a GPU busy: few waits of the host, few launches, and the fast kernels."""

import pytest
import torch

from runtime import specs as s
from runtime.data.batch import collate
from runtime.data.datasets import open_dataset
from runtime.data.loader import load_batch
from runtime.kernels import attention, ctc_loss
from runtime.models.building import build_model, load_model
from runtime.models.encoders.conformer import Conformer
from runtime.precision import computing_in
from runtime.search import time_sync
from runtime.search.beam import Beam
from runtime.search.frame_scorers import TransducerFrames
from runtime.search.label_scorers import NetworkScorer
from runtime.search.recognizer import Recognizer
from runtime.text.tokenizer import load_tokenizer
from runtime.training.scores import launch_losses
from tests.second_device import GPU, SecondDevice
from tests.test_runtime.test_gpu.support import COMMON, MODELS, counts_of_an_update
from tests.tiny import CONFORMER

LAUNCHES_OF_RELEASE_0_1_0 = 2742
CONVNEXT = s.ConvNext(layers=2, dim=8, stochastic_depth=0.1)


@pytest.mark.parametrize("name", MODELS)
def test_a_training_batch_waits_at_most_twice(world, tmp_path, name):
    counts = counts_of_an_update(world.config(name, tmp_path, torch_amp="bfloat16"))
    assert counts.syncs.total() == (2 if name in ("ctc", "hmm") else 1), counts.syncs  # to pack; to build automata
    assert not counts.ops["lstm in float16"] and not counts.ops["lstm with a dropout state"]


def test_a_convnext_under_muon_waits_once(world, tmp_path):
    config = world.config("ctc", tmp_path, torch_amp="bfloat16", model_def=MODELS["ctc"].replace(encoder=CONVNEXT))
    counts = counts_of_an_update(config.replace(training=config.training.replace(optimizer=s.Muon())))
    assert counts.syncs.total() == 1, counts.syncs


def test_a_transducer_in_chunks_waits_at_most_twice(world, tmp_path, monkeypatch):
    monkeypatch.setattr("runtime.kernels.rnnt.lean._GPU_CHUNK_CELLS", 40)
    counts = counts_of_an_update(world.config("transducer", tmp_path, torch_amp="bfloat16"))
    assert counts.syncs.total() <= 2, counts.syncs


def test_a_conformer_of_twelve_layers_launches_a_third_less_and_takes_flash_attention(world, tmp_path):
    encoder = s.Conformer(layers=12, dim=16, heads=2, subsampling=s.Subsampling(channels=4, over_frequency=True))
    model = s.Ctc(encoder=encoder, **COMMON)
    counts = counts_of_an_update(world.config("ctc", tmp_path, model_def=model, torch_amp="bfloat16"))
    assert counts.launches <= LAUNCHES_OF_RELEASE_0_1_0 * 2 / 3 and counts.syncs.total() == 1
    assert counts.ops["flash"] == 12 and not counts.ops["attention with a mask"]


def test_attention_sees_few_shapes():
    with SecondDevice() as gpu, torch.no_grad():
        encoder = Conformer(CONFORMER, 4).to(GPU)
        for frames in range(1, 64 * encoder.stride, 9):
            encoded, lengths = encoder(torch.ones(1, frames, 4, device=GPU), torch.tensor([frames], device=GPU))
            assert encoded.shape[1] == lengths[0]
    assert len(gpu.counts.attention_shapes) == 2


def test_a_conformers_outputs_can_be_viewed_as_on_a_cpu():
    with SecondDevice(), torch.no_grad():
        encoder = Conformer(CONFORMER, 4, intermediate_layers=[1]).to(GPU)
        outputs, _ = encoder.layer_outputs(torch.ones(2, 20, 4, device=GPU), torch.tensor([20, 9], device=GPU))
        assert [output.is_contiguous() for output in outputs] == [True, True]


@pytest.mark.parametrize("precision, tolerance", [("float32", 1e-4), ("bfloat16", 0.05)])
@pytest.mark.parametrize("name", ["ctc", "monotonic", "attention", "hmm"])
def test_the_gpus_branches_give_the_cpus_losses_and_gradients(tones, name, precision, tolerance):
    torch.manual_seed(0)
    tokenizer = load_tokenizer(tones.vocabulary)
    model = build_model(MODELS[name], tokenizer).eval()
    batch = load_batch(open_dataset(tones.dev, model.sample_rate, tokenizer), range(6))

    def results(device, precision):
        with computing_in(precision, device):
            objective = launch_losses(model.to(device), batch.to(device)).objective
        gradients = torch.autograd.grad(objective, list(model.parameters()))
        return objective.item(), torch.cat([gradient.flatten() for gradient in gradients]).cpu()

    loss, gradient = results(torch.device("cpu"), "float32")
    with SecondDevice():
        gpu_loss, gpu_gradient = results(GPU, precision)
    assert gpu_loss == pytest.approx(loss, rel=tolerance)
    assert (gpu_gradient - gradient).norm() < tolerance * gradient.norm()


def test_a_faulty_flash_kernel_gives_way_to_masked_attention(monkeypatch):
    with SecondDevice():
        assert attention.flash_works(GPU, torch.bfloat16, 8)
        assert not attention.flash_works(GPU, torch.float32, 8) and not attention.flash_works(GPU, torch.bfloat16, 36)
        with monkeypatch.context() as patch, pytest.warns(RuntimeWarning, match="failed its self-check"):
            patch.setattr("torch.nn.attention.varlen.varlen_attn", lambda query, key, value, *_: value)
            assert not attention.flash_works(GPU, torch.float16, 8)


@pytest.mark.parametrize("label, message", [(7, r"targets\[0, 1\] is 7"), (-1, "is -1"), (3, "is the blank")])
def test_a_deferred_check_protects_the_kernel_and_still_names_the_fault(tones, label, message):
    sequence = {"data": torch.ones(2000).numpy(), "classes": torch.tensor([0, label]).numpy()}
    with SecondDevice():
        model = build_model(MODELS["ctc"], load_tokenizer(tones.vocabulary)).to(GPU)
        batch = collate(["only"], [sequence]).to(GPU)
        losses = launch_losses(model, batch)
        with pytest.raises(ValueError, match=message):
            losses.scores()
        with pytest.raises(ValueError, match=message):
            ctc_loss(torch.ones(1, 5, 4, device=GPU), batch.targets, [5], [2], blank=3)


@pytest.mark.parametrize(
    "name, search, step",
    [
        ("ctc", {"lm": "lm"}, (time_sync._Search, "_step")),
        ("transducer", {"lm": "lm", "internal_lm": True}, (time_sync._Search, "_step")),
        ("attention", {"lm": "lm", "internal_lm": True, "ctc": True}, (Beam, "scores_after")),
        ("monotonic", None, (TransducerFrames, "log_probs")),
        ("attention", None, (NetworkScorer, "advance")),
    ],
)
def test_a_search_step_waits_once(world, monkeypatch, name, search, step):
    trained = world.model(name)
    spec = s.Greedy() if search is None else s.BeamSearch(size=3, **search | {"lm": world.model(search["lm"])})
    waits, original = [], getattr(*step)

    def counted(*arguments):
        waits.append(gpu.counts.syncs.total())
        return original(*arguments)

    with SecondDevice() as gpu, torch.no_grad():
        model, tokenizer = load_model(trained.model_def, trained.vocabulary, trained.checkpoint, GPU)
        if name == "attention":
            model.decoder_output.bias[-1] -= 9  # so that it does not end at once
        recognizer = Recognizer(model, tokenizer, spec.replace(max_labels_per_second=16))
        batch = load_batch(open_dataset(world.tones.dev, model.sample_rate, tokenizer), range(6)).to(GPU)
        monkeypatch.setattr(*step, counted)
        recognizer(batch.audio, batch.audio_lengths)
    assert {later - earlier for earlier, later in zip(waits, waits[1:], strict=False)} == {1}, gpu.counts.syncs
