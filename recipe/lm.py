"""Language models, as a search takes them."""

from jobs.wiring.lm import perplexity, train_neural, train_ngram
from recipe.corpora import Data
from runtime.specs import AdamW, LstmDecoder, NeuralLm, OneCycle, TrainedModel, Training, TransformerDecoder

__all__ = ["TRAINING", "perplexity", "train_lstm", "train_neural", "train_ngram", "train_transformer"]

TRAINING = Training(epochs=10, batch_labels=4000, optimizer=AdamW(betas=(0.9, 0.98)), schedule=OneCycle(peak=1e-3))
"""The default training of a neural LM."""


def train_lstm(name: str, data: Data, layers: int, dim: int, training: Training = TRAINING) -> TrainedModel:
    """An LSTM language model over the labels of `data`."""
    return train_neural(name, NeuralLm(decoder=LstmDecoder(layers=layers, dim=dim)), data, training)


def train_transformer(
    name: str, data: Data, layers: int, dim: int, heads: int = 8, training: Training = TRAINING
) -> TrainedModel:
    """A Transformer language model over the labels of `data`, with tied embeddings."""
    decoder = TransformerDecoder(layers=layers, dim=dim, heads=heads)
    return train_neural(name, NeuralLm(decoder=decoder, tie_embeddings=True), data, training)
