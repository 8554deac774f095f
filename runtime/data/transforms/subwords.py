"""Subword sampling, as a transform."""

import random

import numpy as np

from runtime import specs
from runtime.data.batch import TARGET
from runtime.data.transforms.base import Example, UtteranceTransform
from runtime.specs.augmentation import check_transforms
from runtime.text.subword_sampling import subword_sampler
from runtime.text.tokenizer import Tokenizer


class SampleSubwords(UtteranceTransform):
    def __init__(self, spec: specs.SampleSubwords, tokenizer: Tokenizer) -> None:
        check_transforms([spec], tokenizer.unit, has_audio=True)
        self.probability, self.sample = spec.probability, subword_sampler(tokenizer, spec.dropout, spec.alpha)

    def apply(self, example: Example, rng: np.random.Generator) -> dict[str, np.ndarray]:
        if rng.random() >= self.probability:
            return {}
        draw = random.Random(int(rng.integers(1 << 62))).random  # for single numbers, ten times as fast as NumPy
        return {TARGET: np.array(self.sample(example.streams[TARGET].tolist(), draw), np.int64)}
