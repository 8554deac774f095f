"""The functions of a config, as a model that the trainer and the other tasks can use."""

from collections.abc import Callable
from typing import Any, cast

import numpy as np
import torch
from torch import nn

from runtime.data.batch import Batch
from runtime.errors import MeropeError, abridged
from runtime.frontend import Tensor, TensorDict, batch_dim
from runtime.frontend.context import MarkedLoss, RunContext
from runtime.models.base import Loss, Wrapper
from runtime.models.export import Export, marked_outputs
from runtime.parts import call_with
from runtime.returnn.specs import ReturnnModel
from runtime.specs.functions import ConfigModel
from runtime.text.tokenizer import Tokenizer


class FunctionModel(Wrapper):
    """Weights and modules keep the names that they have in the user's network, so RETURNN's checkpoints fit."""

    sums_losses = True
    extern_data: dict[str, Tensor]

    def __init__(self, spec: ConfigModel, tokenizer: Tokenizer, epoch: int, step: int) -> None:
        super().__init__()
        self.spec, self.has_losses = spec, spec.train_step is not None
        self.extern_data = cast(dict[str, Tensor], spec.extern_data)
        if not isinstance(module := self._as_module(call_with(spec.get_model, epoch=epoch, step=step)), nn.Module):
            raise MeropeError(f"get_model must return a torch.nn.Module, not {type(module).__name__}")
        self.wrapped = module
        self.sample_rate = getattr(self.wrapped, "sample_rate", None)
        self.epoch, self.step = epoch, step
        """What `get_run_ctx()` tells outside a training: where the checkpoint was saved."""

    def losses(self, batch: Batch) -> dict[str, Loss]:
        marked = self._run("train_step", batch).losses
        if not any(loss.scale for loss in marked.values()):
            raise MeropeError("train_step marked no loss to minimise. Call get_run_ctx().mark_as_loss(loss, name).")
        return {name: _reduced(loss) for name, loss in marked.items()}

    def outputs(self, batch: Batch, main: str | None = None) -> dict[str, Tensor]:
        return self._complete(self._run("forward_step", batch).outputs)

    def export(self) -> Export:
        return marked_outputs(self.outputs)

    def call(self, function: Callable[[Any], Any]) -> Any:
        """`function(network)` outside any step, but with a run context, which the network may look at."""
        with RunContext(False, self.epoch, self.step, None).activated():
            return function(self.wrapped)

    def _as_module(self, network: object) -> object:
        return network

    def _function(self, name: str) -> Callable[..., Any]:
        if (function := getattr(self.spec, name)) is None:
            raise MeropeError(f"This task needs a function {name}(*, model, extern_data, **_) in the config")
        return function

    def _position(self, batch: Batch) -> tuple[int, int]:
        """The epoch and the step."""
        return self.epoch if batch.epoch is None else batch.epoch, self.step if batch.step is None else batch.step

    def _complete(self, outputs: dict[str, Tensor]) -> dict[str, Tensor]:
        if absent := [name for name in self.spec.model_outputs if name not in outputs]:
            raise MeropeError(f"model_outputs declares {abridged(absent)}, which forward_step did not mark")
        if not outputs:
            raise MeropeError("forward_step marked no output. Call get_run_ctx().mark_as_output(x, name, dims=...).")
        return outputs

    def _expected_outputs(self) -> TensorDict | None:
        expected = TensorDict(cast(dict[str, Tensor], self.spec.model_outputs))
        for dim in (dim for template in expected.values() for dim in template.dynamic_dims()):
            if dim.dyn_size_ext:
                dim.dyn_size_ext.raw_tensor = None  # those of the batch before
        return expected

    def _run(self, name: str, batch: Batch) -> RunContext:
        context = RunContext(self.training, *self._position(batch), self._expected_outputs(), stage=name)
        with context.activated():
            call_with(self._function(name), model=self.wrapped, extern_data=self._tensors(batch))
        return context

    def _tensors(self, batch: Batch) -> TensorDict:
        """As in RETURNN, lengths are 32-bit integers on the CPU."""
        tensors = TensorDict(seq_tag=Tensor("seq_tag", [batch_dim], "string", raw_tensor=np.array(batch.tags)))
        size = next(iter(batch.data.values())).shape[0]  # which an export keeps dynamic
        batch_dim.dyn_size_ext = Tensor("batch size", [], "int32", raw_tensor=torch.full([], size, dtype=torch.int32))
        for key, values in batch.data.items():
            template = self.extern_data[key]
            for time in template.dynamic_dims():
                time.dyn_size_ext = Tensor("lengths", [batch_dim], "int32", raw_tensor=batch.lengths[key].int().cpu())
            tensors[key] = template.filled(values if template.dynamic_dims() else values[:, 0])
        return tensors


class StandInModel(FunctionModel):
    """Of a config that imports `returnn`, where that is not installed."""

    def __init__(self, spec: ReturnnModel, tokenizer: Tokenizer, epoch: int, step: int) -> None:
        with RunContext(False, epoch, step, None).activated():
            super().__init__(spec, tokenizer, epoch, step)
        self.needs_checkpoint, self.sample_rate = spec.needs_checkpoint, None

    def _expected_outputs(self) -> TensorDict | None:
        return super()._expected_outputs() or None


def _reduced(loss: MarkedLoss) -> Loss:
    values = _without_padding(loss.values)
    count = float(values.numel() if loss.count is None else _without_padding(loss.count).sum().item())
    return Loss(values.sum(), count, loss.scale / (count or 1.0) if loss.normalized else loss.scale)


def _without_padding(tensor: Any) -> torch.Tensor:
    """The values that belong to some sequence, in no particular shape."""
    return tensor.raw_tensor[tensor.within_lengths()] if isinstance(tensor, Tensor) else torch.as_tensor(tensor)
