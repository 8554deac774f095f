import math

import pytest
import torch

from runtime import specs
from runtime.models.encoders.zipformer.encoder import Zipformer
from runtime.models.encoders.zipformer.layers import Bypass, swoosh_l, swoosh_r
from runtime.precision import computing_in
from runtime.testing import check_encoder, check_family
from tests.second_device import GPU, SecondDevice
from tests.test_runtime.test_gpu.support import World, counts_of_an_update
from tests.test_runtime.test_training.test_trainer import assert_same, final_weights, trainer_for, weights_after
from tests.tiny import FEATURES, MODEL, ZIPFORMER, train_config

ODD = ZIPFORMER.replace(
    layers=(1, 1, 1),
    dims=(6, 10, 7),
    feed_forward_dims=(5, 9, 7),
    downsampling=(1, 8, 3),
    heads=(1, 3, 2),
    kernels=(3, 7, 1),
    output_downsampling=1,
)
TRAINED_WITH = {"optimizer": specs.ScaledAdam(), "schedule": specs.Eden(warmup_steps=2)}


@pytest.mark.parametrize("spec", [specs.Zipformer.of_size("tiny"), ODD], ids=["tiny", "odd"])
def test_the_contract(spec):
    check_encoder(spec, input_dim=13)


def test_an_utterance_of_any_length_is_encoded_alike_alone_and_in_a_batch_padded_with_nan():
    torch.manual_seed(0)
    encoder, lengths = Zipformer(ODD.replace(output_downsampling=2), 5).eval(), torch.tensor([1, 2, 3, 16, 17, 47, 49])
    features = torch.randn(len(lengths), 50, 5).masked_fill((torch.arange(50) >= lengths[:, None])[..., None], math.nan)
    together, frames = encoder(features, lengths)
    for row, length in enumerate(lengths.tolist()):
        alone, _ = encoder(features[row : row + 1, :length], lengths[row : row + 1])
        assert frames[row] == alone.shape[1] == math.ceil(length / 4)
        torch.testing.assert_close(together[row, : frames[row]], alone[0], atol=1e-5, rtol=1e-4)
    assert all(x.isfinite().all() for x in torch.autograd.grad(together.sum(), list(encoder.parameters())))


@pytest.mark.parametrize(
    ("family", "options"),
    [
        (specs.Transducer, {"joint_dim": 8, "prune": 3, "consistency": 0.2}),
        (specs.Attention, {"decoder": specs.TransformerDecoder(layers=1, dim=8, heads=2)}),
        (specs.Hmm, {"prior_scale": 0.3}),
    ],
)
def test_it_serves_each_family(family, options):
    check_family(family(encoder=ZIPFORMER, features=FEATURES, **options))


def test_the_sizes_are_those_of_the_paper():
    with torch.device("meta"):
        small = Zipformer(specs.Zipformer.of_size("small"), 80)
    assert sum(x.numel() for x in small.parameters()) == pytest.approx(22.1e6, rel=0.02)
    with pytest.raises(specs.SpecError, match="'medium', 'large', not 'M'"):
        specs.Zipformer.of_size("M")
    with pytest.raises(specs.SpecError, match="dims needs one entry for each of the 2 stacks"):
        specs.Zipformer.of_size("small", layers=(1, 1))


def test_swoosh_and_its_derivative():
    x = torch.linspace(-30, 30, 61, dtype=torch.float64, requires_grad=True)
    torch.testing.assert_close(swoosh_r(x), (1 + (x - 1).exp()).log() - 0.08 * x - 0.313261687)
    torch.testing.assert_close(swoosh_l(x), (1 + (x - 4).exp()).log() - 0.08 * x - 0.035)
    assert torch.autograd.gradcheck(lambda x: swoosh_r(x) * swoosh_l(x), x[15:45])


@pytest.mark.parametrize(("sign", "expected"), [(1, [0, 1, 1]), (-1, [-1, -1, 0])])
def test_no_gradient_leads_a_bypass_further_out_of_its_range(sign, expected):
    bypass = Bypass(3, 0.5)
    bypass.share.data = torch.tensor([0.1, 0.5, 1.1])
    (sign * bypass(torch.zeros(3), torch.ones(3), torch.tensor(0.2))).sum().backward()
    assert bypass.share.grad.tolist() == expected


def test_the_warm_up_counts_the_batches_of_all_ranks(monkeypatch):
    encoder = Zipformer(ZIPFORMER, 8)
    monkeypatch.setattr(torch.distributed, "is_initialized", lambda: True)
    monkeypatch.setattr(torch.distributed, "get_world_size", lambda: 4)
    for training in (True, False):
        encoder.train(training)(torch.randn(1, 9, 8), torch.tensor([9]))
    assert encoder.batches_seen == 4


def test_neither_stopping_nor_recomputing_blocks_changes_a_training(tones, tmp_path):
    model = MODEL.replace(encoder=ZIPFORMER.replace(bypass_warmup_steps=2, stochastic_depth=0.3))
    whole = train_config(tones, tmp_path / "whole", model_def=model, batch_size=70000, **TRAINED_WITH)
    parts, finished = whole.replace(model=tmp_path / "parts/epoch", activation_checkpointing=True), False
    while not finished:
        trainer = trainer_for(parts)
        trainer.stop_requested = True
        finished = trainer.run()
    assert_same(final_weights(parts), weights_after(whole))


def test_with_all_regularisers_an_update_waits_for_a_gpu_once(tones, tmp_path):
    model = MODEL.replace(
        encoder=ZIPFORMER.replace(stochastic_depth=0.3, attention_dropout=0.1),
        features=FEATURES.replace(normalize="corpus"),
        spec_augment=specs.SpecAugment(max_total_share=0.2, max_time_masks=3, probability=0.9),
        consistency=0.2,
    )
    config = World(tmp_path, tones).config("ctc", tmp_path, model_def=model, torch_amp="bfloat16", **TRAINED_WITH)
    counts = counts_of_an_update(config.replace(training=config.training.replace(ema_decay=0.9)))
    assert counts.syncs.total() == 1, counts.syncs


@pytest.mark.parametrize(("precision", "tolerance"), [("float32", 1e-4), ("bfloat16", 0.05)])
def test_a_gpus_branches_give_the_cpus_frames_and_gradients(precision, tolerance):
    torch.manual_seed(0)
    encoder, features, lengths = Zipformer(ZIPFORMER, 8).eval(), torch.randn(2, 37, 8), torch.tensor([37, 21])
    weights = torch.randn(2, 10, encoder.output_dim)

    def results(device, precision):
        with computing_in(precision, device):
            encoded, _ = encoder.to(device)(features.to(device), lengths.to(device))
        gradients = torch.autograd.grad((encoded * weights.to(device)).sum(), list(encoder.parameters()))
        return encoded.detach().cpu(), torch.cat([gradient.flatten() for gradient in gradients]).cpu()

    expected = results(torch.device("cpu"), "float32")
    with SecondDevice():
        found = results(GPU, precision)
    for ours, theirs in zip(found, expected, strict=True):
        assert (ours - theirs).norm() < tolerance * theirs.norm()
