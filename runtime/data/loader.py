"""Reading planned batches, in this process or ahead of time in others."""

from collections.abc import Iterator, Sequence

import numpy as np
import torch
import torch.utils.data

from runtime.data.batch import Batch, collate
from runtime.data.batch_log import log_batch
from runtime.data.datasets import Dataset
from runtime.errors import MeropeError


def load_batch(dataset: Dataset, indices: Sequence[int] | np.ndarray) -> Batch:
    tags, sequences = zip(*(dataset.load(int(index)) for index in indices), strict=True)
    return collate(list(tags), sequences)


def load_batches(
    dataset: Dataset, plan: Sequence[np.ndarray], device: torch.device, workers: int = 0
) -> Iterator[Batch]:
    """The batches of `plan` in order, on `device`. The result does not depend on the number of loader processes."""
    loader = torch.utils.data.DataLoader(
        _Planned(dataset, plan),
        batch_size=None,
        num_workers=workers,
        prefetch_factor=4 if workers else None,
        pin_memory=device.type == "cuda",
        generator=torch.Generator(),  # or starting a loader would draw from the stream that dropout uses
    )
    for batch in loader:
        if isinstance(batch, MeropeError):
            raise batch
        log_batch(batch, device)
        yield batch.to(device)


class _Planned(torch.utils.data.Dataset[Batch | MeropeError]):
    def __init__(self, dataset: Dataset, plan: Sequence[np.ndarray]) -> None:
        self.dataset, self.plan = dataset, plan

    def __len__(self) -> int:
        return len(self.plan)

    def __getitem__(self, position: int) -> Batch | MeropeError:
        try:
            return load_batch(self.dataset, self.plan[position])
        except MeropeError as error:  # passed as a value, since torch would bury the message in a traceback
            return error
