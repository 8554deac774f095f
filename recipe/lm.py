"""Language models, as a search takes them."""

from jobs import TrainNgram
from recipe.corpora import Data
from runtime.specs import Ngram


def train_ngram(name: str, data: Data, order: int) -> Ngram:
    """An n-gram over words, which goes with a model of any labels."""
    job = TrainNgram(data.text, order)
    job.add_alias(f"{data.name}/{name}")
    return Ngram(file=job.out_arpa)
