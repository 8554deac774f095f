"""Language models."""

import json
from pathlib import Path

from jobs._base import RuntimeJob
from runtime.specs import Ref, TrainedModel, Vocabulary
from runtime.specs._types import File, PositiveInt
from runtime.specs.configs.recognition import PerplexityConfig
from runtime.specs.configs.train_ngram import TrainNgramConfig
from runtime.specs.search import TextScorer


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


class Perplexity(RuntimeJob, kind="perplexity/1"):
    """The perplexity of a language model on `text`: a corpus, or a file with one sentence per line.

    `out_perplexity` is per word, with the end of each sentence counted as one, so models of any labels can be compared.
    `out_stats` has the counts, and the perplexity per label.
    """

    lm: TextScorer | TrainedModel | Ref
    text: File

    default_rqmt = {"cpu": 1, "mem": 4, "time": 2}
    runs_model = True

    def declare(self) -> None:
        self.out_perplexity = self.output_var("perplexity")
        self.out_stats = self.output_path("perplexity.json")
        self.config()

    def config(self) -> PerplexityConfig:
        return PerplexityConfig(lm=self.lm, text=self.text, output_file=self.out_stats)

    def finish(self) -> None:
        self.out_perplexity.set(json.loads(Path(self.out_stats.get_path()).read_bytes())["word_perplexity"])
