"""Parts of a model that must know more of the data than one batch."""

from torch import nn

from runtime.data.datasets import Dataset


class NeedsStatistics(nn.Module):
    """It may be anywhere in a model."""

    def learn_statistics(self, dataset: Dataset) -> None:
        """Called with the training data, before any augmentation, whenever a training starts or resumes."""

    def with_statistics(self, dataset: Dataset) -> Dataset:
        """Any dataset that the model reads, with what the part must know of it as attributes of each sequence."""
        return dataset


def learn_statistics(model: nn.Module, dataset: Dataset) -> None:
    for part in model.modules():
        if isinstance(part, NeedsStatistics):
            part.learn_statistics(dataset)


def with_statistics(model: nn.Module, dataset: Dataset) -> Dataset:
    """`dataset`, as the model's parts need it. Its batches are then computed within `speakers_of`."""
    for part in model.modules():
        if isinstance(part, NeedsStatistics):
            dataset = part.with_statistics(dataset)
    return dataset
