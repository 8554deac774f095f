import math

import numpy as np
import pytest
import torch

from runtime import specs
from runtime.models.dropout import Dropout
from runtime.models.encoders.subsampling import Subsampling
from runtime.models.families.ctc import Ctc
from runtime.models.features.log_mel import LogMel
from runtime.models.features.spec_augment import SpecAugment
from runtime.text.tokenizer import Tokenizer
from tests.tiny import BLSTM, CONFORMER, FEATURES, MODEL

WIDE = specs.Subsampling(strides=(3, 1, 2), kernel=5, channels=4, over_frequency=True)
ENCODERS = [BLSTM.replace(layers=2), CONFORMER.replace(layers=2, kernel=7)]
ENCODERS += [encoder.replace(subsampling=WIDE) for encoder in ENCODERS]


@pytest.mark.parametrize("normalize", ["per_bin", "overall", "corpus", "none"])
@pytest.mark.parametrize("encoder", ENCODERS)
def test_an_utterance_is_encoded_alike_alone_and_in_a_batch_padded_with_nan(encoder, normalize):
    torch.manual_seed(0)
    model = Ctc(
        MODEL.replace(encoder=encoder, features=FEATURES.replace(normalize=normalize)), Tokenizer.from_labels("abc")
    ).eval()
    lengths = torch.tensor([1, 80, 81, 199, 1234, 4000, 4001])
    audio = torch.randn(len(lengths), 4100).masked_fill(torch.arange(4100) >= lengths[:, None], math.nan)
    together, frames = model.encode(audio, lengths)
    for i, length in enumerate(lengths):
        alone, [own_frames] = model.encode(audio[i : i + 1, :length], length[None])
        assert own_frames == frames[i] == math.ceil(round(length.item() / 8000 / model.frame_seconds, 6))
        torch.testing.assert_close(together[i, :own_frames], alone[0, :own_frames], atol=1e-4, rtol=1e-4)


def test_features_equal_a_plain_computation():
    audio = np.random.default_rng(0).normal(size=1000)
    features, [frames] = LogMel(FEATURES.replace(normalize="none"))(torch.tensor(audio)[None], torch.tensor([1000]))
    mel = 2595 * np.log10(1 + np.fft.rfftfreq(256, 1 / 8000) / 700)
    corners = np.linspace(0, mel[-1], FEATURES.bins + 2)
    filters = np.array([np.interp(mel, corners[i : i + 3], [0, 1, 0]) for i in range(FEATURES.bins)])
    power = np.abs(np.fft.rfft(audio[240:440] * np.hanning(201)[:-1], 256)) ** 2
    assert frames == 13
    np.testing.assert_allclose(features[0, 3], np.log(filters @ power), atol=1e-4)


def test_subsampling_equals_torchs_convolution():
    torch.manual_seed(0)
    module, x = Subsampling(specs.Subsampling(strides=[3], kernel=5), 4, 6), torch.randn(2, 11, 4)
    expected = module.norm(module.convolutions[0](x.transpose(1, 2)).relu().transpose(1, 2))
    torch.testing.assert_close(module(x, torch.tensor([11, 11]))[0], expected, atol=1e-4, rtol=1e-4)


def test_spec_augment_masks_in_proportion_to_length_and_only_in_training():
    torch.manual_seed(0)
    augment = SpecAugment(specs.SpecAugment(time_masks_per_second=0.5, max_frames=10, frequency_masks=0), 0.01)
    lengths = torch.tensor([100, 400]).repeat(500)
    masked = augment(torch.ones(1000, 400, 2), lengths)[:, :, 0] == 0
    assert not masked[::2, 100:].any()
    assert masked[::2].sum() / 500 == pytest.approx(2.5, rel=0.15)
    assert masked[1::2].sum() / 500 == pytest.approx(10, rel=0.15)
    assert augment.eval()(torch.ones(1000, 400, 2), lengths).all()


@pytest.mark.parametrize("p", [0.1, 0.5, 0.9])
def test_dropout_drops_its_share_of_each_column_and_keeps_the_mean(p):
    torch.manual_seed(0)
    dropped = Dropout(p)(torch.ones(40000, 4))
    assert (dropped == 0).float().mean(dim=0).tolist() == pytest.approx([p] * 4, abs=0.01)
    assert dropped.mean().item() == pytest.approx(1, abs=0.03)
