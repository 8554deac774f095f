"""Language models, as a search takes them."""

import dataclasses

from jobs import CorpusText, Perplexity, TrainNgram
from recipe import asr
from recipe.corpora import Data
from runtime.specs import AdamW, LstmDecoder, NeuralLm, Ngram, OneCycle, TrainedModel, Training, TransformerDecoder
from sisyphus import tk

TRAINING = Training(epochs=10, batch_labels=4000, optimizer=AdamW(betas=(0.9, 0.98)), schedule=OneCycle(peak=1e-3))


def train_ngram(name: str, data: Data, order: int) -> Ngram:
    """An n-gram over words, which goes with a model of any labels."""
    job = TrainNgram(data.text, order)
    job.add_alias(f"{data.name}/{name}")
    return Ngram(file=job.out_arpa)


def train_lstm(name: str, data: Data, layers: int, dim: int, training: Training = TRAINING) -> TrainedModel:
    return train_neural(name, NeuralLm(decoder=LstmDecoder(layers=layers, dim=dim)), data, training)


def train_transformer(
    name: str, data: Data, layers: int, dim: int, heads: int = 8, training: Training = TRAINING
) -> TrainedModel:
    decoder = TransformerDecoder(layers=layers, dim=dim, heads=heads)
    return train_neural(name, NeuralLm(decoder=decoder, tie_embeddings=True), data, training)


def train_neural(name: str, model: NeuralLm, data: Data, training: Training) -> TrainedModel:
    """An LM over the labels of `data`, trained on its text: the epoch that best predicts the dev transcripts."""
    texts = dataclasses.replace(data, train=data.text, dev=CorpusText(data.dev).out_text)
    return asr.train(name, model, texts, training).best()


def perplexity(lm: Ngram | TrainedModel, text: tk.Path) -> tk.Variable:
    """Per word, on a corpus or a text file."""
    return Perplexity(lm, text).out_perplexity
