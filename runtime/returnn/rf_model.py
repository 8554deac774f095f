"""The functions of a config, run with an installed RETURNN's frontend. Only the tensors are converted."""

import dataclasses
from collections.abc import Callable
from typing import Any

import numpy as np
import returnn.frontend as rf
import returnn.tensor as theirs
import torch
from returnn.torch.data.extern_data import extern_data_template_from_config_opts, raw_dict_to_extern_data
from returnn.torch.frontend.bridge import rf_module_to_pt_module, wrapped_pt_module_to_rf_module

from runtime.data.batch import Batch
from runtime.errors import MeropeError
from runtime.frontend import Dim, Tensor, TensorDict, batch_dim
from runtime.models.base import Loss
from runtime.parts import call_with
from runtime.returnn import specs
from runtime.returnn.callbacks import ForwardCallback
from runtime.returnn.model import FunctionModel
from runtime.text.tokenizer import Tokenizer


class RfModel(FunctionModel):
    spec: specs.RfModel

    def __init__(self, spec: specs.RfModel, tokenizer: Tokenizer, epoch: int, step: int) -> None:
        rf.set_random_seed(torch.initial_seed() % 2**31)
        super().__init__(spec, tokenizer, epoch, step)
        self.needs_checkpoint, self.sample_rate = spec.needs_checkpoint, None

    def _as_module(self, network: object) -> object:
        self._network = [network]  # in a list, so that torch does not register it a second time
        return rf_module_to_pt_module(network) if isinstance(network, rf.Module) else network

    def losses(self, batch: Batch) -> dict[str, Loss]:
        epoch, step = self._position(batch)
        rf.init_train_step_run_ctx(train_flag=self.training, epoch=epoch, step=step)
        losses = {}
        for name, marked in self._step("train_step", batch).losses.items():
            norm = marked.get_inv_norm_factor()
            count = float(norm.raw_tensor if isinstance(norm, theirs.Tensor) else norm)
            scale = 0.0 if marked.as_error else marked.scale / ((count or 1.0) if marked.use_normalized_loss else 1.0)
            losses[name] = Loss(marked.get_summed_loss().raw_tensor, count, scale)
        if not any(loss.scale for loss in losses.values()):
            raise MeropeError("train_step marked no loss to minimise. Call get_run_ctx().mark_as_loss(loss, name).")
        return losses

    def outputs(self, batch: Batch, main: str | None = None) -> dict[str, Tensor]:
        expected: Any = self.spec.their_outputs
        if expected is not None:
            expected.reset_content()
        epoch, step = self._position(batch)
        rf.init_forward_step_run_ctx(expected_outputs=expected, epoch=epoch, step=step)
        mirror = _Mirror(_batch_dim(self.spec.their_extern_data))
        marked = self._step("forward_step", batch).outputs.data
        return self._complete({name: mirror.tensor(output) for name, output in marked.items()})

    def call(self, function: Callable[[Any], Any]) -> Any:
        rf.init_forward_step_run_ctx(epoch=self.epoch, step=self.step)
        with rf.set_default_device_ctx(str(self._device())):
            return function(self._network[0])

    def _step(self, name: str, batch: Batch) -> Any:
        declared: Any = self.spec.their_extern_data
        raw: dict[str, Any] = {"seq_tag": np.array(batch.tags)}
        for key, values in batch.data.items():
            raw[key] = values if self.extern_data[key].dynamic_dims() else values[:, 0]
            raw[f"{key}:seq_len"] = batch.lengths[key].int().cpu()
        for key in (declared.data.keys() - raw.keys()) & batch.attributes[0].keys():  # the streams of strings
            raw[key] = np.array([each[key] for each in batch.attributes])
        present = theirs.TensorDict({key: template for key, template in declared.data.items() if key in raw})
        device = str(next(iter(batch.data.values())).device)
        data = raw_dict_to_extern_data(
            raw, extern_data_template=present, device=device, with_eval_targets=name == "train_step"
        )
        with rf.set_default_device_ctx(device):
            call_with(self._function(name), model=self._network[0], extern_data=data)
        return rf.get_run_ctx()


@dataclasses.dataclass(frozen=True)
class RfCallback(ForwardCallback):
    def _model(self, network: Any) -> object:
        return network if (module := wrapped_pt_module_to_rf_module(network)) is None else module

    def _outputs(self, outputs: TensorDict) -> object:
        dims: dict[Dim, Any] = {}
        return theirs.TensorDict({name: _as_theirs(output, dims) for name, output in outputs.items()})


def declarations(extern_data: Any, model_outputs: Any) -> dict[str, Any]:
    """The fields of a `specs.RfModel`. Our templates are what the data is held to."""
    declared = extern_data_template_from_config_opts(extern_data)
    expected = None
    if model_outputs is not None:
        (expected := theirs.TensorDict()).update(model_outputs, auto_convert=True)
    mirror = _Mirror(_batch_dim(declared), with_sizes=False)
    return {
        "extern_data": {key: mirror.tensor(x) for key, x in declared.data.items() if x.dtype != "string"},
        "model_outputs": dict.fromkeys(expected.data if expected is not None else ()),
        "their_extern_data": declared,
        "their_outputs": expected,
    }


def _batch_dim(extern_data: Any) -> Any:
    return next(iter(extern_data.data.values())).dims[0]


class _StaticDim(Dim):
    def __init__(self, original: Any) -> None:
        super().__init__(original.dimension, name=original.name)
        self.original = original


class _Mirror:
    """Their tensors as ours. Equal dims stay equal."""

    def __init__(self, their_batch_dim: Any, with_sizes: bool = True) -> None:
        self._dims, self._with_sizes = {their_batch_dim: batch_dim}, with_sizes

    def tensor(self, x: Any) -> Tensor:
        classes = self._dim(x.sparse_dim) if x.sparse_dim is not None and x.sparse_dim.dimension else None
        return Tensor(x.name, [self._dim(dim) for dim in x.dims], x.dtype, sparse_dim=classes, raw_tensor=x.raw_tensor)

    def _dim(self, dim: Any) -> Dim:
        if dim in self._dims:
            return self._dims[dim]
        if dim.dimension is not None:
            self._dims[dim] = _StaticDim(dim)
        else:
            self._dims[dim] = Dim(self.tensor(dim.get_size_tensor()) if self._with_sizes else None, name=dim.name)
        return self._dims[dim]


def _as_theirs(x: Tensor, known: dict[Dim, Any]) -> Any:
    """The output for one sequence. A static dim is again their own, with its vocabulary."""

    def their_dim(dim: Dim) -> Any:
        if isinstance(dim, _StaticDim):
            return dim.original
        if dim not in known:
            known[dim] = theirs.Dim(_as_theirs(dim.get_size_tensor(), known), name=dim.name)
        return known[dim]

    values, classes = np.asarray(x.raw_tensor), x.sparse_dim and their_dim(x.sparse_dim)
    dims = [their_dim(dim) for dim in x.dims]
    return theirs.Tensor(x.name, dims=dims, dtype=values.dtype.name, sparse_dim=classes, raw_tensor=values)
