"""`++key value` on the command line."""

import ast
import contextlib
import copy
import dataclasses
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from runtime import specs
from runtime.errors import DataError
from runtime.formats.literal import parse_literal
from runtime.specs import SpecError

_ARITHMETIC = (ast.Expression, ast.BinOp, ast.UnaryOp, ast.Constant, ast.operator, ast.unaryop)


@dataclasses.dataclass(frozen=True)
class Override:
    text: str
    value: Any

    def in_place_of(self, current: object) -> Any:
        """A string is replaced by the text as typed, so that a name such as 007 stays one. None always means None."""
        if isinstance(current, Path) and isinstance(self.value, str | int | float):
            return Path(self.value if isinstance(self.value, str) else self.text)
        return self.text if isinstance(current, str) and self.value is not None else copy.deepcopy(self.value)


def split_arguments(words: Sequence[str]) -> tuple[list[str], dict[str, str]]:
    """The words that are no overrides, and the text of each override by its key."""
    others, overrides = [], {}
    remaining = iter(words)
    for word in remaining:
        if not word.startswith("++"):
            others.append(word)
            continue
        key, equals, attached = word[2:].partition("=")
        text = attached if equals else next(remaining, None)
        if text is None or text.startswith("++") or not key.isidentifier():
            raise SpecError(f"{word!r} is no override. Write ++key value, as in ++num_epochs 3.")
        overrides[key] = text
    return others, overrides


def parse_override(text: str) -> Override:
    """A literal of Python or JSON, arithmetic, or an expression with specs. All else is text: `eval`, `a/b`, `1.pt`."""
    with contextlib.suppress(DataError):
        return Override(text, parse_literal(text, "the command line"))
    try:
        tree = ast.parse(text.strip(), mode="eval")
        is_arithmetic = all(isinstance(node, _ARITHMETIC) for node in ast.walk(tree))
        if is_arithmetic or isinstance(tree.body, ast.Call | ast.List | ast.Dict):
            names = {name: getattr(specs, name) for name in specs.__all__}
            return Override(text, eval(compile(tree, "the command line", "eval"), names))
    except (SyntaxError, NameError, ArithmeticError, TypeError):
        pass
    return Override(text, text)
