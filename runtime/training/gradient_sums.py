"""Summing gradients over the ranks while the backward pass is still computing the others.

Parameters are cut into buckets, from the last layer to the first. A bucket is sent once it and all before it are
complete, and whatever is left, after the backward pass. So all ranks send the same buckets in the same order, whichever
parameters they used, and the sums never depend on timing or on earlier updates.
"""

import contextlib
from collections.abc import Callable, Iterator

import torch
from torch import Tensor, nn

from runtime.errors import MeropeError
from runtime.training.ranks import Ranks, buckets_of


class GradientSums:
    def __init__(self, parameters: list[nn.Parameter], ranks: Ranks) -> None:
        self._parameters, self._ranks = parameters, ranks
        self._buckets: list[list[Tensor]] = []
        self._sent: list[tuple[Tensor, Callable[[], None]]] = []  # each bucket's sum, and how to wait for it
        self._used: set[Tensor] = set()
        self._complete: set[Tensor] = set()  # in this backward pass
        self._is_sending = False
        self._can_overlap = True
        for parameter in parameters:
            parameter.register_post_accumulate_grad_hook(self._note_complete)

    @contextlib.contextmanager
    def backward_pass(self, is_last: bool) -> Iterator[None]:
        """Only in the last one of an update are gradients final."""
        self._complete, self._is_sending = set(), is_last and self._can_overlap
        if self._is_sending:
            self._cut_buckets()
        try:
            yield
        finally:
            self._is_sending = False

    def finish(self) -> list[bool]:
        """Give each trained parameter its sum, and return which of all parameters this rank has used.

        A rank may have had no batch at all. A parameter that no rank used gets zeros.
        """
        if not self._sent:
            self._cut_buckets()
        while len(self._sent) < len(self._buckets):
            self._send_next()
        for bucket, (flat, wait) in zip(self._buckets, self._sent, strict=True):
            wait()
            for parameter, part in zip(bucket, flat.split([each.numel() for each in bucket]), strict=True):
                if parameter.grad is not None:
                    raise MeropeError(
                        "A gradient grew after it had been sent to the other ranks. If the model checkpoints layers "
                        "that share weights, give torch.utils.checkpoint use_reentrant=False."
                    )
                total = part.view(parameter.shape)
                parameter.grad = total if parameter.is_contiguous() else torch.empty_like(parameter).copy_(total)
        used, self._used, self._sent = self._used, set(), []
        return [parameter in used for parameter in self._parameters]

    def _cut_buckets(self) -> None:
        self._buckets = buckets_of(parameter for parameter in reversed(self._parameters) if parameter.requires_grad)

    def _note_complete(self, parameter: Tensor) -> None:
        if parameter in self._complete:  # reentrant checkpointing adds to a shared weight several times
            self._can_overlap = False
        self._complete.add(parameter)
        while self._is_sending and len(self._sent) < len(self._buckets):
            if not self._complete.issuperset(self._buckets[len(self._sent)]):
                break
            self._send_next()

    @torch.no_grad()
    def _send_next(self) -> None:
        """The bucket takes the place of its gradients, so there is no second copy of them."""
        parts = []
        for parameter in self._buckets[len(self._sent)]:
            if parameter.grad is None:
                parts.append(parameter.new_zeros(parameter.numel()))
            else:
                parts.append(parameter.grad.flatten())
                self._used.add(parameter)
                parameter.grad = None
        flat = torch.cat(parts)
        self._sent.append((flat, self._ranks.start_sum(flat)))
