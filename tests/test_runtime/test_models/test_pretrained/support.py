import torch

from jobs._config import resolve
from runtime.models.building import load_model
from sisyphus import tk


def load(trained):
    """The model and the tokenizer of a finished job's `out_model`."""
    trained = resolve(trained)
    return load_model(trained.model_def, trained.vocabulary, trained.checkpoint, torch.device("cpu"))


def corpora_of(tones):
    return tk.Path(str(tones.train)), tk.Path(str(tones.dev))
