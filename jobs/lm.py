"""Language models."""

from jobs._base import RuntimeJob
from runtime.specs import Vocabulary
from runtime.specs._types import File, PositiveInt
from runtime.specs.configs.train_ngram import TrainNgramConfig


class TrainNgram(RuntimeJob, kind="train-ngram/1"):
    """A modified Kneser-Ney n-gram model of `text`: a corpus, or a file with one sentence per line.

    It predicts all labels of `vocabulary`, or without one, the words of the text.
    """

    text: File
    order: PositiveInt
    vocabulary: Vocabulary | None = None

    def declare(self) -> None:
        self.out_arpa = self.output_path("lm.arpa.gz")

    def config(self) -> TrainNgramConfig:
        return TrainNgramConfig(text=self.text, order=self.order, vocabulary=self.vocabulary, output_file=self.out_arpa)
