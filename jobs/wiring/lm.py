"""Language models, as a search takes them."""

import dataclasses
from collections.abc import Sequence

from jobs import CorpusText, Perplexity, TrainNgram
from jobs.wiring import asr
from jobs.wiring.corpora import Data
from runtime.specs import NeuralLm, Ngram, TrainedModel, Training
from sisyphus import tk

__all__ = ["perplexity", "train_neural", "train_ngram"]


def train_ngram(name: str, data: Data, order: int, prune: Sequence[int] = ()) -> Ngram:
    """An n-gram over words, which goes with a model of any labels."""
    job = TrainNgram(data.text, order, prune=prune)
    job.add_alias(f"{data.name}/{name}")
    return Ngram(file=job.out_arpa)


def train_neural(name: str, model: NeuralLm, data: Data, training: Training) -> TrainedModel:
    """An LM over the labels of `data`, trained on its text: the epoch that best predicts the dev transcripts."""
    texts = dataclasses.replace(data, train=data.text, dev=CorpusText(data.dev).out_text)
    return asr.train(name, model, texts, training).best()


def perplexity(lm: Ngram | TrainedModel, text: tk.Path) -> tk.Variable:
    """Per word, on a corpus or a text file."""
    return Perplexity(lm, text).out_perplexity
