import pytest
import torch
import torch.nn.functional as F

from runtime import specs
from runtime.data.datasets import GeneratedDataset
from runtime.data.loader import load_batch
from runtime.models.building import build_model
from runtime.models.encoders.conformer import Conformer
from runtime.models.families.consistency import consistency_losses
from runtime.models.features.spec_augment import SpecAugment
from runtime.testing import check_family
from runtime.text.tokenizer import Tokenizer
from tests.tiny import CONFORMER, FEATURES, RATE

STEADY = CONFORMER.replace(layers=2, dropout=0)
DECODER = specs.TransformerDecoder(layers=1, dim=8, heads=2, dropout=0)
SHARED = {"encoder": STEADY, "features": FEATURES, "intermediate_ctc": {1: 0.5}}
FAMILIES = [
    specs.Ctc(**SHARED),
    specs.Transducer(**SHARED, joint_dim=8, predictor=specs.StatelessDecoder(dim=8, dropout=0), prune=3),
    specs.Attention(**SHARED, decoder=DECODER),
]


def losses_of(spec, training=True, step=None):
    torch.manual_seed(0)
    model = build_model(spec, Tokenizer.from_labels("abc")).train(training)
    batch = load_batch(GeneratedDataset(3, 3, RATE), [0, 1, 2])
    batch.step = step
    return model.losses(batch)


@pytest.mark.parametrize("spec", FAMILIES, ids=lambda spec: type(spec).__name__)
def test_two_equal_views_give_the_losses_of_one_and_masked_ones_diverge(spec):
    one, two = losses_of(spec), losses_of(spec.replace(consistency=0.2))
    divergence = two.pop("consistency")
    assert divergence.total.abs().max() < 1e-4 and divergence.scale == pytest.approx(0.2 * one["ctc"].scale)
    assert list(one) == list(two)
    for name, loss in one.items():
        torch.testing.assert_close(two[name].total, loss.total, rtol=1e-4, atol=1e-4)
        assert two[name].count.tolist() == loss.count.tolist()
    masked = spec.replace(consistency=0.2, spec_augment=specs.SpecAugment(min_time_masks=2, max_bins=4))
    assert (losses_of(masked)["consistency"].total > 1e-3).all()
    assert list(losses_of(masked, training=False)) == list(one)


def test_the_divergence_and_its_gradient_are_the_papers():
    logits, lengths = torch.randn(4, 5, 3, requires_grad=True), torch.tensor([5, 2, 5, 2])
    log_probs = logits.log_softmax(2)
    expected = [
        F.kl_div(log_probs[row, :n], log_probs[row - 2, :n].detach(), reduction="sum", log_target=True)
        for row, n in enumerate(lengths)
    ]
    results = consistency_losses(logits, lengths), torch.stack(expected)
    torch.testing.assert_close(*results)
    torch.testing.assert_close(*(torch.autograd.grad(result.sum(), logits) for result in results))


def test_the_weight_of_consistency_warms_up():
    spec = FAMILIES[0].replace(consistency=0.2, consistency_warmup_steps=4)
    assert [losses_of(spec, step=step)["consistency"].scale for step in (0, 2, 4, 9)] == [0, 0.1, 0.2, 0.2]


def test_consistency_needs_ctc_outputs():
    for spec in FAMILIES[1:]:
        with pytest.raises(specs.SpecError, match="ctc_scale above 0"):
            spec.replace(consistency=0.2, ctc_scale=0)


def test_all_regularisers_together_keep_the_contract():
    encoder = STEADY.replace(attention_dropout=0.2, stochastic_depth=0.5)
    check_family(FAMILIES[2].replace(encoder=encoder, decoder=DECODER.replace(attention_dropout=0.2), consistency=0.2))


@pytest.mark.parametrize(
    "change",
    [
        {"encoder": STEADY.replace(attention_dropout=0.3)},
        {"encoder": STEADY.replace(stochastic_depth=0.5)},
        {"decoder": DECODER.replace(attention_dropout=0.3)},
    ],
)
def test_a_regulariser_acts_in_training_only(change):
    for training in (True, False):
        plain, changed = (losses_of(x, training)["ce"].total for x in (FAMILIES[2], FAMILIES[2].replace(**change)))
        assert torch.equal(plain, changed) != training


def test_each_utterance_skips_a_block_with_a_chance_that_rises_with_depth():
    torch.manual_seed(0)
    encoder, skipped = Conformer(STEADY.replace(stochastic_depth=0.6), 4), []
    for block in encoder.blocks:
        block.register_forward_hook(lambda block, x, y: skipped.append((y == block.norm(x[0])).flatten(1).all(1)))
    encoder(torch.randn(2000, 8, 4), torch.full([2000], 8))
    assert [each.float().mean().item() for each in skipped] == pytest.approx([0.3, 0.6], abs=0.04)


@pytest.mark.parametrize(
    ("options", "most", "mean"),
    [
        ({"time_masks_per_second": 0, "min_time_masks": 1, "max_share": 0.1}, [10, 100], [5, 50]),
        ({"time_masks_per_second": 9, "max_time_masks": 2, "max_total_share": 0.1}, [10, 100], [5, 50]),
        ({"time_masks_per_second": 9, "max_time_masks": 1, "probability": 0.2}, [50, 200], [5, 20]),
    ],
)
def test_time_masks_keep_to_their_limits(options, most, mean):
    torch.manual_seed(0)
    augment = SpecAugment(specs.SpecAugment(max_frames=200, frequency_masks=0, **options), 0.01)
    masked = (augment(torch.ones(4000, 1000, 1), torch.tensor([100, 1000]).repeat(2000)) == 0).sum((1, 2)).view(-1, 2)
    assert (masked <= torch.tensor(most)).all()
    assert masked.float().mean(0).tolist() == pytest.approx(mean, rel=0.12)
