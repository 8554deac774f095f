"""A CTC model around i6_models' Conformer, for `returnn_epoch.py` and for the tests against RETURNN. No dropout."""

import torch
from i6_models.assemblies.conformer import ConformerBlockV1Config, ConformerEncoderV1, ConformerEncoderV1Config
from i6_models.config import ModuleFactoryV1
from i6_models.parts import conformer as parts
from i6_models.parts.conformer.norm import LayerNormNC
from i6_models.parts.frontend.generic_frontend import FrontendLayerType, GenericFrontendV1, GenericFrontendV1Config
from torch import nn


class Model(nn.Module):
    """The blank is class 0."""

    def __init__(self, dim, layers, classes, **_):
        super().__init__()
        torch.manual_seed(0)
        silu = nn.functional.silu
        frontend = GenericFrontendV1Config(
            in_features=41,
            layer_ordering=[FrontendLayerType.Conv2d, FrontendLayerType.Activation],
            conv_kernel_sizes=[(5, 3)],
            conv_strides=[(4, 1)],
            conv_paddings=None,
            conv_out_dims=[4],
            pool_kernel_sizes=None,
            pool_strides=None,
            pool_paddings=None,
            activations=[nn.ReLU()],
            out_features=dim,
        )
        block = ConformerBlockV1Config(
            ff_cfg=parts.ConformerPositionwiseFeedForwardV1Config(dim, 4 * dim, 0.0, silu),
            mhsa_cfg=parts.ConformerMHSAV1Config(dim, 2, 0.0, 0.0),
            conv_cfg=parts.ConformerConvolutionV1Config(dim, 5, 0.0, silu, LayerNormNC(dim)),
        )
        self.encoder = ConformerEncoderV1(
            ConformerEncoderV1Config(layers, ModuleFactoryV1(GenericFrontendV1, frontend), block)
        )
        self.output = nn.Linear(dim, classes)

    def forward(self, audio_features, audio_features_len):
        """Samples [B, T] or [B, T, 1] to log-probabilities [B, T', classes] and their lengths."""
        spectra = torch.fft.rfft(audio_features.flatten(1).unfold(1, 80, 80)).abs().log1p()
        mask = torch.arange(spectra.shape[1]) < audio_features_len[:, None] // 80
        encoded, mask = self.encoder(spectra, mask)
        return self.output(encoded).log_softmax(2), mask.sum(1).int()
