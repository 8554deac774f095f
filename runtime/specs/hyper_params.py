"""The values that a hyperparameter may take."""

from collections.abc import Sequence
from typing import Any

from runtime.specs._base import Spec
from runtime.specs._types import SpecError


class HyperParam(Spec):
    """A set of values to draw from."""


class Between(HyperParam, kind="between/1"):
    """The numbers from `low` to `high`, both included."""

    low: float
    high: float
    log: bool = False
    """Draw each order of magnitude equally often, as suits a learning rate."""
    integer: bool = False

    def validate(self) -> None:
        if self.low >= self.high or (self.log and self.low <= 0):
            raise SpecError(f"Between needs low below high, and above 0 with log, not {self.low} and {self.high}")
        if self.integer and not (self.low.is_integer() and self.high.is_integer()):
            raise SpecError(f"Between needs whole numbers with integer, not {self.low} and {self.high}")


class OneOf(HyperParam, kind="one-of/1"):
    """Any of `values`, which may be specs."""

    values: Sequence[Any]

    def validate(self) -> None:
        if not self.values:
            raise SpecError("OneOf needs at least one value")
