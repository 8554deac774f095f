"""Contract tests for optimisers, schedules and transforms. Each raises an AssertionError that names the broken rule."""

import math
import tempfile
from pathlib import Path

import numpy as np
import torch
from torch import nn

from runtime import specs
from runtime.data.batch import INPUT, TARGET
from runtime.data.datasets import AudioDataset, Dataset, GeneratedDataset
from runtime.data.transforms.base import Draws, build_transform
from runtime.errors import DataError
from runtime.formats.checkpoint import read_torch_file, write_checkpoint
from runtime.formats.corpus import Corpus
from runtime.formats.learning_rates import EpochData
from runtime.formats.text import FilePath
from runtime.testing.rules import require
from runtime.text.tokenizer import Tokenizer, load_tokenizer
from runtime.training.optimizers import build_optimizer, optimizer_state, restore_optimizer, set_rate
from runtime.training.protocols import Moment, Optimizer
from runtime.training.schedules import build_schedule
from runtime.training.updates import seed_everything

_STEPS = 24
_LENGTH_TOLERANCE = 2  # resampling rounds
_UTTERANCES = 16


def check_optimizer(spec: specs.Optimizer | specs.Ref, *, rate: float = 0.01) -> None:
    """It lowers a loss at `rate`, follows the schedule, and resumes exactly from a checkpoint."""
    whole, optimizer = _fresh(spec, seed=0)
    losses = _train(whole, optimizer, range(_STEPS), rate)
    require(losses[-1] < losses[0], f"{_STEPS} steps at the rate {rate} must lower the loss, but it went {losses}")

    slower, optimizer = _fresh(spec, seed=0)
    _train(slower, optimizer, range(_STEPS), rate / 2)
    require(not _same_weights(slower, whole), 'The optimiser must read its rate from group["lr"] in each step')

    stopped, optimizer = _fresh(spec, seed=0)
    _train(stopped, optimizer, range(_STEPS // 2), rate)
    with tempfile.TemporaryDirectory() as folder:
        write_checkpoint(file := Path(folder, "state.pt"), optimizer_state(optimizer, spec, stopped))
        try:
            stored = read_torch_file(file)
        except DataError:
            raise AssertionError("state_dict() must hold only tensors and plain data, and no NumPy values") from None
    resumed, optimizer = _fresh(spec, seed=1)
    resumed.load_state_dict(stopped.state_dict())
    restore_optimizer(optimizer, spec, resumed, stored)
    _train(resumed, optimizer, range(_STEPS // 2, _STEPS), rate)
    require(_same_weights(resumed, whole), "A resumed optimiser must make the same steps: state_dict() lacks something")


def _fresh(spec: specs.Optimizer | specs.Ref, seed: int) -> tuple[nn.Module, Optimizer]:
    seed_everything(seed)
    model = nn.Sequential(nn.Embedding(8, 6), nn.Linear(6, 6), nn.LayerNorm(6), nn.Linear(6, 8))
    return model, build_optimizer(spec, model)


def _train(model: nn.Module, optimizer: Optimizer, steps: range, rate: float) -> list[float]:
    """The model learns to predict the next label."""
    labels, losses = torch.arange(8), []
    for step in steps:
        seed_everything(step)
        loss = nn.functional.cross_entropy(model(labels), labels.roll(1))
        loss.backward()
        set_rate(optimizer, rate)
        optimizer.step()
        optimizer.zero_grad()
        cleared = all(parameter.grad is None or not parameter.grad.any() for parameter in model.parameters())
        require(cleared, "zero_grad() must clear every gradient")
        losses.append(round(loss.item(), 6))
    return losses


def _same_weights(first: nn.Module, second: nn.Module) -> bool:
    return all(a.equal(b) for a, b in zip(first.parameters(), second.parameters(), strict=True))


def check_schedule(spec: specs.Schedule | specs.Ref, *, epochs: int = 6, loss: str = "ctc") -> None:
    """Its rates are finite and not negative, and it keeps no state. The scores are train_ and dev_loss_`loss`."""
    names, updates_per_epoch = [f"train_loss_{loss}", f"dev_loss_{loss}"], 5
    running, rates = build_schedule(spec, names), list[float]()
    history: dict[int, EpochData] = {}
    for epoch in range(1, epochs + 1):
        for _ in range(updates_per_epoch):
            progress = (len(rates) + 0.5) / (epochs * updates_per_epoch)
            at = Moment(epoch=epoch, epochs=epochs, updates=len(rates), progress=progress, history=history)
            rate = running(at)
            require(rate is not None and 0 <= rate < math.inf, f"A rate is finite and not negative, not {rate}: {at}")
            resumed = build_schedule(spec, names)(at)
            require(resumed == rate, f"A schedule must keep no state, but a new one gives {resumed}, not {rate}: {at}")
            rates.append(rate)
        history[epoch] = EpochData(rates[-1], dict.fromkeys(names, max(1 / epoch, 0.4)))  # they fall, then stall
    require(any(rates), "Some rate must be above 0")


def check_transform(
    spec: specs.Transform | specs.Ref,
    *,
    corpus: FilePath | None = None,
    vocabulary: specs.Vocabulary | None = None,
    sample_rate: int = 16000,
) -> None:
    """It keeps to its planned lengths, gives valid audio and labels, and draws only from its `Draws`.

    The data is noise with random labels, unless a prepared `corpus` is given with its `vocabulary`.
    """
    if corpus is not None and vocabulary is None:
        raise specs.SpecError("check_transform needs the vocabulary of the corpus")
    tokenizer = load_tokenizer(vocabulary) if vocabulary else Tokenizer.from_labels(["one", "two", "three"])
    source: Dataset = GeneratedDataset(_UTTERANCES, len(tokenizer), sample_rate, tokenizer)
    if corpus is not None:
        source = AudioDataset(Corpus(corpus), sample_rate, tokenizer)
    running, lengths = build_transform(spec, sample_rate, tokenizer), source.lengths.copy()
    for data_pass in range(2):
        seed_everything(0)
        data = running(source, Draws(42, data_pass))
        require(isinstance(data, Dataset) and len(data) > 0, "A transform must return a Dataset with sequences")
        require(np.array_equal(source.lengths, lengths), "A transform must leave the lengths of its source alone")
        indices = np.unique(np.linspace(0, len(data) - 1, _UTTERANCES).astype(int)).tolist()
        first = {index: _checked_streams(data, index, len(tokenizer)) for index in indices}

        seed_everything(1)  # as after resuming: a new transform, other global random numbers, and another order
        again = build_transform(spec, sample_rate, tokenizer)(source, Draws(42, data_pass))
        rule = "must follow from the seed, the pass and the utterance: keep no state, and use only the given generators"
        require(np.array_equal(again.lengths, data.lengths), f"The lengths {rule}")
        for index in reversed(indices):
            tag, streams = again.load(index)
            require(all(np.array_equal(streams[key], x) for key, x in first[index].items()), f"{tag} {rule}")


def _checked_streams(data: Dataset, index: int, num_labels: int) -> dict[str, np.ndarray]:
    tag, streams = data.load(index)
    require(INPUT in streams and TARGET in streams, f"{tag} must keep its streams {INPUT!r} and {TARGET!r}")
    audio, labels, planned = streams[INPUT], streams[TARGET], data.lengths[index]
    require(audio.dtype == np.float32 and audio.ndim == 1, f"The audio of {tag} must be float32, of shape [samples]")
    require(np.isfinite(audio).all(), f"The audio of {tag} must be finite")
    require(
        abs(len(audio) - planned) <= _LENGTH_TOLERANCE, f"{tag} has {len(audio)} samples, but {planned} are planned"
    )
    are_labels = labels.dtype == np.int64 and ((labels >= 0) & (labels < num_labels)).all()
    require(are_labels, f"The labels of {tag} must be int64 indices of the vocabulary")
    return streams
