"""Loading a config that may have been written for RETURNN, as `merope run` does."""

import ast
import sys
from collections.abc import Callable, Mapping, Sequence
from typing import Any

from runtime.config import loading
from runtime.config.dialect import Dialect
from runtime.config.files import ConfigFiles
from runtime.formats.text import FilePath
from runtime.returnn import foreign, imports, installed, model_keys
from runtime.returnn.keys import TRANSLATED, translate
from runtime.returnn.origin import Origin, origin_of
from runtime.returnn.stand_ins.config import Config as GlobalConfig
from runtime.returnn.stand_ins.config import set_global_config
from runtime.returnn.training_keys import SCHEDULE_KEYS
from runtime.returnn.variables import drop_namesakes, drop_others
from runtime.specs import SpecError
from runtime.specs.configs import Config
from runtime.specs.functions import ConfigModel

_THEIR_MODULE = "__returnn_config__"  # under this name, RETURNN hands a config's functions to its data workers
_VARIABLES_IN_0_1_0 = (
    *("batch_size_train", "chunking_options", "CustomEngine", "gradient_clip_norm", "learning_rate_growth"),
    *("load_ignore_missing_vars", "num_workers_per_gpu", "packed_tensors", "PYTORCH_CUDA_ALLOC_CONF"),
    "torch_amp_options",
)
"""They have become keys since, but not in a config for Merope that reads them itself."""


def load_config(files: Sequence[FilePath], overrides: Mapping[str, str] | None = None) -> Config:
    return loading.load_config(files, overrides, _Returnn())


def load_model_def(files: Sequence[FilePath]) -> tuple[ConfigModel, dict[str, Any]]:
    """The model alone, whatever the other keys say, and all that the files assign."""
    dialect = _Returnn()
    values = ConfigFiles(files, {}, dialect).values
    if "get_model" not in values:
        raise SpecError(f"{', '.join(map(str, files))} defines no get_model")
    keys = {key: values[key] for key in model_keys.MODEL_KEYS if key in values}
    model_keys.translate_functions(keys, dialect.origin if "extern_data" in keys else Origin.MINI_RETURNN)
    return keys["model_def"], values


class _Returnn(Dialect):
    keys = TRANSLATED
    function_keys = ("get_model", "train_step", "forward_step", "forward_callback", *Dialect.function_keys)
    spellings = {"model_def": "model_def (or get_model)", "schedule": "schedule (or learning_rate)"}
    task_aliases = {"server": "search_server", "daemon": "search_server"}

    def begin(self, values: dict[str, Any]) -> None:
        self._values, self.origin = values, Origin.MEROPE
        self._imported: set[str] = set()
        imports.provide()
        values["config"] = config = GlobalConfig(values)
        set_global_config(config)

    def check_text(self, text: str, file: str) -> None:
        foreign.refuse_line_format(text, file)

    def check_code(self, tree: ast.Module, file: str) -> None:
        foreign.refuse_other_imports(tree, file)
        self._imported.update(foreign.imported_names(tree))
        if "returnn" in sys.modules or any(name.partition(".")[0] == "returnn" for name in self._imported):
            installed.share_config(self._values)
            if imports.is_installed():
                sys.modules[_THEIR_MODULE] = sys.modules[self._values["__name__"]]
                self._values["__name__"] = _THEIR_MODULE

    def check_values(self, values: Mapping[str, Any], file: str) -> None:
        foreign.refuse_other_backends(values, file)
        self.origin = origin_of(values, self._imported)
        if self.origin is not Origin.MEROPE:
            installed.start(self._values)

    def task_name(self, task: str, keys: Mapping[str, Any]) -> str:
        """In RETURNN, a search with PyTorch is a forward run."""
        return "forward" if task == "search" and "get_model" in keys else super().task_name(task, keys)

    def translate(self, keys: dict[str, Any], own: Mapping[str, Any], is_read: Callable[[str], bool]) -> None:
        """In `schedule = Constant(rate=learning_rate)`, their key is a mere variable. So is `window` in most files."""
        if self.origin is not Origin.MEROPE:
            drop_namesakes(keys, own, is_read)
        schedule_keys = SCHEDULE_KEYS if "schedule" in keys or "training" in keys else ()
        later_keys = _VARIABLES_IN_0_1_0 if self.origin is Origin.MEROPE else ()
        for name in [*schedule_keys, *later_keys, "window", "context_window"]:
            if name not in own and is_read(name):
                keys.pop(name, None)
        translate(keys, own, self.origin)
        if self.origin is not Origin.MEROPE:
            drop_others(keys, own, is_read)
