"""Tracing a Zipformer takes half a minute, so pytest runs this file only when it is named."""

import numpy as np
import onnxruntime
import torch

from runtime.specs import Ctc
from tests.test_runtime.test_deploy.test_export import export  # noqa: F401
from tests.tiny import FEATURES, ZIPFORMER


def test_an_exported_zipformer_takes_any_length(export):  # noqa: F811
    encoder = ZIPFORMER.replace(downsampling=(1, 8))
    model = export(Ctc(encoder=encoder, features=FEATURES.replace(normalize="speaker")))
    session = onnxruntime.InferenceSession("model.onnx")
    torch.manual_seed(0)
    for lengths in map(torch.tensor, ([1], [1279], [1280, 700], [20000, 81, 1281])):
        audio = torch.randn(len(lengths), max(lengths))
        found = session.run(["encoder", "output_lengths"], {"data": audio.numpy(), "data_lengths": lengths.numpy()})
        for ours, expected in zip(found, model.encode(audio, lengths), strict=True):
            np.testing.assert_allclose(ours, expected, atol=1e-3)
