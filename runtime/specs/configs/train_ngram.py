from runtime.specs._types import File, PositiveInt
from runtime.specs.configs import Config
from runtime.specs.vocabulary import Vocabulary


class TrainNgramConfig(Config, task="train_ngram", builds="runtime.tasks.train_ngram:run"):
    """Estimates a modified Kneser-Ney n-gram model and writes it as an ARPA file."""

    text: File
    """A corpus, or a text file with one sentence per line."""
    order: PositiveInt
    vocabulary: Vocabulary | None = None
    """The model predicts these labels, all of them. Without a vocabulary, it predicts the words of the text."""
    output_file: File
