"""The processes that train together. A single process is the case of one rank, and never touches the network."""

import contextlib
import importlib
import os
from collections.abc import Callable, Iterable, Iterator
from typing import TypeVar

import torch
import torch.distributed as dist
from torch import Tensor

from runtime.errors import MeropeError
from runtime.training import rendezvous
from runtime.transfers import to_device

T = TypeVar("T")
_BUCKET_ELEMENTS = 1 << 23  # large messages, but several, so that they travel while the next are computed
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
            backend, store = "nccl" if device.type == "cuda" else "gloo", rendezvous.store_for_ranks(self.size)
            dist.init_process_group(
                backend, store=store, rank=self.rank, world_size=self.size, timeout=rendezvous.PATIENCE
            )
            self._connect()

    def _connect(self) -> None:
        """NCCL connects in its first exchange. Have that now, while the ranks are level and no data is loaded."""
        try:
            self.sum_numbers([0.0])
        except RankLostError as error:
            if "NCCL error" not in str(error) or "ncclRemoteError" in str(error):
                raise
            raise MeropeError(
                f"NCCL cannot connect the GPUs: {error}\nNCCL_DEBUG=INFO shows more. Usual causes are a wrong "
                "NCCL_SOCKET_IFNAME, too little room in /dev/shm, and two ranks on one GPU."
            ) from None

    def close(self) -> None:
        if self.size > 1:
            self.sum_numbers([0.0])  # all ranks have come this far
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
        total = to_device(torch.tensor(numbers, dtype=torch.float64), self.device)
        self.start_sum(total)()
        return total.tolist()

    def start_sum(self, tensor: Tensor) -> Callable[[], None]:
        """Call the result before you use `tensor`, which then is its sum. On a GPU, the host waits for neither."""
        with _talking():
            work = dist.all_reduce(tensor, async_op=True)

        def wait() -> None:
            with _talking():
                work.wait()

        return wait

    @torch.no_grad()
    def sum_tensors(self, tensors: Iterable[Tensor], divisor: float = 1.0) -> None:
        """Replace each tensor by its sum over the ranks, divided by `divisor`."""
        if self.size == 1:
            return
        for bucket in buckets_of(tensors):
            flat = torch.cat([tensor.flatten() for tensor in bucket]).div_(divisor)
            self.start_sum(flat)()
            for tensor, part in zip(bucket, flat.split([tensor.numel() for tensor in bucket]), strict=True):
                tensor.copy_(part.view_as(tensor))


def buckets_of(tensors: Iterable[Tensor]) -> list[list[Tensor]]:
    buckets: list[list[Tensor]] = []
    filled = _BUCKET_ELEMENTS
    for tensor in tensors:
        if filled >= _BUCKET_ELEMENTS or tensor.dtype != buckets[-1][0].dtype:
            buckets.append([])
            filled = 0
        buckets[-1].append(tensor)
        filled += tensor.numel()
    return buckets
