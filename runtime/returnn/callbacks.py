"""`forward_callback`, and the hooks that MiniReturnn has in its place."""

import dataclasses
from collections.abc import Callable, Iterator
from typing import Any

from runtime.errors import MeropeError
from runtime.frontend import TensorDict
from runtime.parts import call_with
from runtime.returnn.mini_context import get_run_ctx

_Sequences = Iterator[tuple[str, TensorDict]]


@dataclasses.dataclass(frozen=True)
class ForwardCallback:
    """A `ForwardCallbackIface`, or a function or class that makes one, in the form that the task `forward` calls."""

    given: Any

    def __call__(self, network: object, sequences: _Sequences) -> _Sequences:
        callback = self.given
        if callable(callback) and (isinstance(callback, type) or not hasattr(callback, "process_seq")):
            callback = callback()
        if not all(hasattr(callback, method) for method in ("init", "process_seq", "finish")):
            raise MeropeError("forward_callback must be a runtime.frontend.ForwardCallbackIface, or make one")
        call_with(callback.init, model=self._model(network))
        for tag, outputs in sequences:
            call_with(callback.process_seq, seq_tag=tag, outputs=self._outputs(outputs))
            yield tag, outputs
        callback.finish()

    def _model(self, network: Any) -> object:
        return network

    def _outputs(self, outputs: TensorDict) -> object:
        return outputs


@dataclasses.dataclass(frozen=True)
class ForwardHooks:
    init: Callable[..., object] | None
    finish: Callable[..., object] | None

    def __call__(self, network: object, sequences: _Sequences) -> _Sequences:
        context = get_run_ctx()
        context.stage = "forward_step"
        if self.init:
            self.init(context)
        yield from sequences
        if self.finish:
            self.finish(context)
