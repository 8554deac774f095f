from collections.abc import Sequence

from runtime.specs._types import Count, File, PositiveInt, SpecError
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
    prune: Sequence[Count] = ()
    """N-grams that occur at most this often are left out: a count for each order, the last also for those above."""

    def validate(self) -> None:
        super().validate()
        if len(self.prune) > self.order:
            raise SpecError(f"prune has {len(self.prune)} counts, but the order is {self.order}. Give one for each.")
        if list(self.prune) != sorted(self.prune):
            raise SpecError(
                f"prune is {list(self.prune)}, but its counts must not fall: an n-gram needs its parts. "
                "(0, 0, 1) leaves out the trigrams and longer n-grams that occur once."
            )
