"""The processes that train together. A single process is the case of one rank, and never touches the network."""

import contextlib
import importlib
import os
from collections.abc import Iterable, Iterator
from typing import TypeVar

import torch
import torch.distributed as dist
from torch import Tensor

from runtime.training import rendezvous

T = TypeVar("T")
_BUCKET_ELEMENTS = 1 << 24  # few, large messages, without a second copy of the whole model
#: How long to linger after another rank has ended, so that its exit status is the first.
SECONDS_FOR_LOST_RANK = 20


class RankLostError(Exception):
    """Another rank has ended. The cause is in its own output."""


@contextlib.contextmanager
def _talking() -> Iterator[None]:
    try:
        yield
    except (torch.OutOfMemoryError, torch.AcceleratorError):  # a GPU reports a fault of an earlier kernel late
        raise
    except RuntimeError as error:
        raise RankLostError(str(error)) from error


class Ranks:
    """Joins the group that torchrun describes in the environment."""

    def __init__(self, device: torch.device) -> None:
        self.device = device
        self.size = int(os.environ.get("WORLD_SIZE", 1)) if "LOCAL_RANK" in os.environ else 1
        self.rank = int(os.environ.get("RANK", 0)) if self.size > 1 else 0
        self.is_rank_0 = self.rank == 0
        if self.size > 1 and not dist.is_initialized():
            # An optimiser imports this. Imported after the group is made, it holds on to the group, whose threads then
            # outlive `close` and may abort the process as it exits.
            importlib.import_module("torch.distributed.nn")
            backend = "nccl" if device.type == "cuda" else "gloo"
            dist.init_process_group(
                backend, store=rendezvous.store_for_ranks(self.size), rank=self.rank, world_size=self.size
            )

    def close(self) -> None:
        if self.size > 1:
            with _talking():
                dist.barrier()
            dist.destroy_process_group()

    def gather(self, value: T) -> list[T]:
        """Every rank's value, on every rank."""
        values = [value] * self.size
        if self.size > 1:
            with _talking():
                dist.all_gather_object(values, value)
        return values

    def sum_numbers(self, numbers: list[float]) -> list[float]:
        if self.size == 1:
            return numbers
        total = torch.tensor(numbers, dtype=torch.float64, device=self.device)
        with _talking():
            dist.all_reduce(total)
        return total.tolist()

    @torch.no_grad()
    def sum_tensors(self, tensors: Iterable[Tensor], divisor: float = 1.0) -> None:
        """Replace each tensor by its sum over the ranks, divided by `divisor`."""
        if self.size == 1:
            return
        for bucket in _buckets(tensors):
            flat = torch.cat([tensor.flatten() for tensor in bucket]).div_(divisor)
            with _talking():
                dist.all_reduce(flat)
            for tensor, part in zip(bucket, flat.split([tensor.numel() for tensor in bucket]), strict=True):
                tensor.copy_(part.view_as(tensor))

    def sum_gradients(self, parameters: list[torch.nn.Parameter]) -> None:
        """A rank may have had no batch, or not have used a parameter. One that no rank used keeps no gradient."""
        if self.size == 1:
            return
        users = self.sum_numbers([float(parameter.grad is not None) for parameter in parameters])
        gradients = []
        for parameter, used in zip(parameters, users, strict=True):
            if used:
                parameter.grad = torch.zeros_like(parameter) if parameter.grad is None else parameter.grad
                gradients.append(parameter.grad)
        self.sum_tensors(gradients)


def _buckets(tensors: Iterable[Tensor]) -> list[list[Tensor]]:
    buckets: list[list[Tensor]] = []
    filled = _BUCKET_ELEMENTS
    for tensor in tensors:
        if filled >= _BUCKET_ELEMENTS:
            buckets.append([])
            filled = 0
        buckets[-1].append(tensor)
        filled += tensor.numel()
    return buckets
