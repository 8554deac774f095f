import dataclasses

import torch

from runtime.models.families.ctc import Ctc
from tests.tiny import MODEL


class Remembering(Ctc):
    """Its loss depends on a running mean, and it has a cache that grows with each batch."""

    def __init__(self, tokenizer):
        super().__init__(MODEL, tokenizer)
        self.register_buffer("mean", torch.zeros(()))
        self.register_buffer("cache", torch.zeros(2), persistent=False)

    def augmented_features(self, audio, lengths):
        features, frames = super().augmented_features(audio, lengths)
        self.cache = torch.zeros(len(self.cache) + 1)
        if self.training:
            self.mean.lerp_(frames.float().mean() / 50, 0.5)
        return features + self.mean, frames


class Spoiled(Remembering):
    """At the given `steps` of a training, its "loss" is NaN, or only its "gradient"."""

    def __init__(self, tokenizer, steps, part):
        super().__init__(tokenizer)
        self.steps, self.part = steps, part

    def losses(self, batch):
        loss = super().losses(batch)["ctc"]
        total = loss.total
        if self.training and batch.step in self.steps:
            total = total * torch.nan if self.part == "loss" else total + (0 * total).sqrt()
        return {"ctc": dataclasses.replace(loss, total=total)}
