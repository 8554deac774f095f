"""The functions of a config for MiniReturnn, as a model."""

from collections.abc import Callable
from typing import Any

import torch

from runtime.data.batch import Batch
from runtime.errors import MeropeError, abridged, suggestion
from runtime.frontend import Tensor, batch_dim, convert_to_tensor
from runtime.models.base import Loss
from runtime.models.export import Export
from runtime.parts import call_with
from runtime.returnn import specs
from runtime.returnn.mini_context import RunCtx, set_run_ctx
from runtime.returnn.model import FunctionModel
from runtime.text.tokenizer import Tokenizer


class MiniModel(FunctionModel):
    spec: specs.MiniModel

    def __init__(self, spec: specs.MiniModel, tokenizer: Tokenizer, epoch: int, step: int) -> None:
        context = RunCtx(epoch, step)
        set_run_ctx(context)
        super().__init__(spec, tokenizer, epoch, step)
        self.context, context.engine._model = context, self.wrapped
        self.needs_checkpoint, self.sample_rate = spec.needs_checkpoint, None

    def losses(self, batch: Batch) -> dict[str, Loss]:
        self._step("train_step", batch)
        losses = {}
        for name, marked in self.context.losses.items():
            count = 1.0 if marked.inv_norm_factor is None else float(marked.inv_norm_factor)
            losses[name] = Loss(torch.as_tensor(marked.loss).sum(), count, float(marked.scale) / (count or 1.0))
            if self.spec.refuses_non_finite_loss and self.training and not losses[name].total.isfinite():
                raise MeropeError(
                    f"The loss {name!r} is not finite in step {batch.step}. The utterances are "
                    f"{abridged(batch.tags, 50)}. To leave out such updates, set stop_on_nonfinite_train_score = False."
                )
        if not any(loss.scale for loss in losses.values()):
            raise MeropeError("train_step marked no loss to minimise. Call run_ctx.mark_as_loss(loss, name).")
        return losses

    def outputs(self, batch: Batch, main: str | None = None) -> dict[str, Tensor]:
        """The step writes its own files, so all that comes back is each sequence's place in the batch."""
        if self.context.stage == "forward_step":  # not in a dry run, which leaves out the hooks that the step needs
            self._step("forward_step", batch)
        return {"row": convert_to_tensor(torch.arange(len(batch)), dims=[batch_dim], name="row")}

    def export(self) -> Export:
        raise MeropeError("MiniReturnn's forward_step gives no outputs to export. Write one for RETURNN's frontend.")

    def call(self, function: Callable[[Any], Any]) -> Any:
        set_run_ctx(self.context)
        return super().call(function)

    def _step(self, name: str, batch: Batch) -> None:
        context = self.context
        context.stage, context.device, context.losses = name, self._device().type, {}
        context.epoch, context.global_step = self._position(batch)
        set_run_ctx(context)
        call_with(self._function(name), model=self.wrapped, data=self._data(batch), run_ctx=context)

    def _data(self, batch: Batch) -> dict[str, Any]:
        """Beside each stream, "KEY:size1" has its lengths, and the further sizes follow."""
        data = _Data(seq_tag=list(batch.tags))
        for key, values in batch.data.items():
            data[key], data[f"{key}:size1"] = values, batch.lengths[key]
            data[f"{key}:size0"] = torch.full([], len(batch), device=values.device)
            for axis in range(2, values.dim()):
                data[f"{key}:size{axis}"] = torch.full([len(batch)], values.shape[axis], device=values.device)
        for key in batch.attributes[0]:  # the streams of strings are among these
            data.setdefault(key, [each.get(key) for each in batch.attributes])
        return data


class _Data(dict[str, Any]):
    def __missing__(self, key: str) -> Any:
        raise MeropeError(f"The step reads data[{key!r}], which the dataset lacks. {suggestion(key, self)}")
