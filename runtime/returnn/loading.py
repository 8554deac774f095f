"""Loading a config that may have been written for RETURNN, as `merope run` does."""

import ast
from collections.abc import Callable, Collection, Mapping, Sequence
from typing import Any

from runtime.config import loading
from runtime.config.dialect import Dialect
from runtime.formats.text import FilePath
from runtime.returnn import foreign
from runtime.returnn.keys import TRANSLATED, translate
from runtime.returnn.training_keys import SCHEDULE_KEYS
from runtime.specs.configs import Config


def load_config(files: Sequence[FilePath], overrides: Mapping[str, str] | None = None) -> Config:
    return loading.load_config(files, overrides, _Returnn())


class _Returnn(Dialect):
    keys = TRANSLATED
    function_keys = ("get_model", "train_step", "forward_step", "forward_callback", *Dialect.function_keys)
    spellings = {"model_def": "model_def (or get_model)", "schedule": "schedule (or learning_rate)"}
    task_aliases = {"server": "search_server", "daemon": "search_server"}

    def check_text(self, text: str, file: str) -> None:
        foreign.refuse_line_format(text, file)

    def check_code(self, tree: ast.Module, file: str) -> None:
        foreign.refuse_other_imports(tree, file)

    def check_values(self, values: Mapping[str, Any], file: str) -> None:
        foreign.refuse_other_backends(values, file)

    def task_name(self, task: str, keys: Mapping[str, Any]) -> str:
        """In RETURNN, a search with PyTorch is a forward run."""
        return "forward" if task == "search" and "get_model" in keys else super().task_name(task, keys)

    def translate(self, keys: dict[str, Any], own: Collection[str], is_read: Callable[[str], bool]) -> None:
        """In `schedule = Constant(rate=learning_rate)`, their key is a mere variable. So is `window` in most files."""
        for name in [*(SCHEDULE_KEYS if "schedule" in keys or "training" in keys else ()), "window"]:
            if name not in own and is_read(name):
                keys.pop(name, None)
        translate(keys, own)
