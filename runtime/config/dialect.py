"""Where the loader lets another toolkit's way of writing configs in."""

import ast
from collections.abc import Callable, Mapping, Sequence
from typing import Any


class Dialect:
    """This base takes our own keys and no others. Each method may raise a SpecError."""

    keys: Sequence[str] = ()
    """Those that `translate` takes."""
    function_keys: Sequence[str] = ("dynamic_learning_rate",)
    """The functions that are called by their names, so that a misspelt one can be told."""
    spellings: Mapping[str, str] = {}
    """How to ask for a key of ours that is missing."""
    task_aliases: Mapping[str, str] = {}

    def begin(self, values: dict[str, Any]) -> None:
        """Gets the namespace of the files, before any has run."""

    def check_text(self, text: str, file: str) -> None:
        """Gets a file that is neither Python nor JSON."""

    def check_code(self, tree: ast.Module, file: str) -> None:
        """Gets each Python file before it runs."""

    def check_values(self, values: Mapping[str, Any], file: str) -> None:
        """Gets what all files have assigned."""

    def task_name(self, task: str, keys: Mapping[str, Any]) -> str:
        return self.task_aliases.get(task, task)

    def translate(self, keys: dict[str, Any], own: Mapping[str, Any], is_read: Callable[[str], bool]) -> None:
        """Change `keys` in place. `own` has the task's keys and their types; `is_read`, the names that files use."""
