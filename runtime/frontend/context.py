"""How a step function hands back its losses and outputs."""

import contextlib
import dataclasses
from collections.abc import Iterator, Sequence
from typing import Any, NoReturn

from runtime.errors import MeropeError, suggestion
from runtime.frontend.tensors import Dim, Tensor, batch_dim, convert_to_tensor


class TensorDict(dict[str, Tensor]):
    """Tensors by name."""

    @property
    def data(self) -> dict[str, Tensor]:
        return self

    def __missing__(self, key: str) -> NoReturn:
        raise MeropeError(
            f"There is no tensor {key!r}: it is not declared, or not in the data. {suggestion(key, self)}"
        )


@dataclasses.dataclass
class MarkedLoss:
    values: Any  # a Tensor, or a torch tensor without padding
    scale: float
    normalized: bool
    count: Any  # None counts the values


@dataclasses.dataclass
class RunContext:
    """One call of a step function."""

    train_flag: bool
    """False on dev data, and when forwarding."""
    epoch: int
    step: int
    expected_outputs: TensorDict | None
    """The templates of `model_outputs`. With None, an output without dims keeps its padding, as in RETURNN."""
    losses: dict[str, MarkedLoss] = dataclasses.field(default_factory=dict)
    outputs: dict[str, Tensor] = dataclasses.field(default_factory=dict)
    stage: str = "init"
    """In a step, its name: train_step, on dev data too, or forward_step."""

    def mark_as_loss(
        self,
        loss: Any,
        name: str,
        *,
        dims: Sequence[Dim] | None = None,
        scale: float = 1.0,
        as_error: bool = False,
        use_normalized_loss: bool = False,
        custom_inv_norm_factor: Any = None,
    ) -> None:
        """Minimise the sum of `loss`, and report that sum divided by the number of values. `dims` masks padding.

        `custom_inv_norm_factor` replaces that number. `use_normalized_loss` minimises the ratio instead, and
        `as_error` only reports it.
        """
        if name in self.losses:
            raise MeropeError(f"The loss {name!r} is marked twice. Give each a name of its own.")
        values = loss if dims is None or isinstance(loss, Tensor) else convert_to_tensor(loss, dims=dims, name=name)
        self.losses[name] = MarkedLoss(values, 0.0 if as_error else scale, use_normalized_loss, custom_inv_norm_factor)

    def mark_as_output(self, tensor: Any, name: str, *, dims: Sequence[Dim] | None = None) -> None:
        """`dims`, or else those in `model_outputs`, tell which axis is the batch and where padding begins."""
        if name in self.outputs:
            raise MeropeError(f"The output {name!r} is marked twice. Give each a name of its own.")
        expected = self.expected_outputs[name] if self.expected_outputs else None
        if isinstance(tensor, Tensor):
            self.outputs[name] = tensor if dims is None else _transposed(tensor, dims)
            return
        if dims is None and self.expected_outputs is None:
            dims = [batch_dim, *map(Dim, tensor.shape[1:])]
        if dims is None and expected is None:
            raise MeropeError(
                f"The output {name!r} needs dims, so that its padding can be cut off: "
                "mark_as_output(x, name, dims=[batch_dim, time_dim, Dim(x.shape[2])]), or declare model_outputs."
            )
        self.outputs[name] = convert_to_tensor(
            tensor,
            dims=expected.dims if expected and dims is None else dims or (),
            sparse_dim=expected.sparse_dim if expected else None,
            name=name,
        )

    def mark_as_default_output(self, tensor: Any, *, shape: Sequence[Dim] | None = None) -> None:
        self.mark_as_output(tensor, "output", dims=shape)

    @contextlib.contextmanager
    def activated(self) -> Iterator[None]:
        _active.append(self)
        try:
            yield
        finally:
            _active.pop()


_active: list[RunContext] = []


def get_run_ctx() -> RunContext:
    """Inside `train_step` or `forward_step`: the context that takes its losses or outputs."""
    if not _active:
        raise MeropeError("get_run_ctx() works only inside train_step and forward_step")
    return _active[-1]


def _transposed(tensor: Tensor, dims: Sequence[Dim]) -> Tensor:
    if len(dims) != len(tensor.dims) or set(dims) != set(tensor.dims):
        raise MeropeError(f"{tensor} cannot be given the dims {list(dims)}: they must be its own, in any order")
    return tensor.filled(tensor.raw_tensor.permute([tensor.dims.index(dim) for dim in dims]), dims)


class ForwardCallbackIface:
    """Subclass this as `forward_callback`, to write the outputs of `forward_step` in a form of your own."""

    def init(self, *, model: Any) -> None:
        """Runs before the first sequence."""

    def process_seq(self, *, seq_tag: str, outputs: TensorDict) -> None:
        """Gets each output as a NumPy array without padding and without the batch axis. The longest comes first."""

    def finish(self) -> None:
        """Runs after the last sequence."""
