"""`forward_callback`."""

import dataclasses
from collections.abc import Iterator
from typing import Any

from runtime.errors import MeropeError
from runtime.frontend import TensorDict
from runtime.parts import call_with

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
        call_with(callback.init, model=network)
        for tag, outputs in sequences:
            call_with(callback.process_seq, seq_tag=tag, outputs=outputs)
            yield tag, outputs
        callback.finish()
