"""The global config, and the log."""

import builtins
import types
from typing import Any

from runtime.config.files import ConfigView
from runtime.errors import MeropeError


class Config(ConfigView):
    def opt_typed_value(self, key: str, default: Any = None) -> Any:
        return self.typed_value(key, default)

    def bool_or_other(self, key: str, default: Any = None) -> Any:
        return self.typed_value(key, default)

    def is_typed(self, key: str) -> builtins.bool:
        return self.has(key)

    def set(self, key: str, value: object) -> None:
        self.typed_dict[key] = value

    def list(self, key: str, default: Any = None) -> builtins.list[Any]:
        if (value := self.typed_dict.get(key)) is None:
            value = default or []
        return [*value] if isinstance(value, builtins.list | tuple) else [value]

    def int_list(self, key: str, default: Any = None) -> builtins.list[builtins.int]:
        return [int(item) for item in self.list(key, default)]

    def float_list(self, key: str, default: Any = None) -> builtins.list[builtins.float]:
        return [float(item) for item in self.list(key, default)]


_global: Config | None = None


def set_global_config(config: Config) -> None:
    global _global
    _global = config


def get_global_config(**_: object) -> Config:
    if _global is None:
        raise MeropeError("get_global_config() works only under merope run")
    return _global


log = types.SimpleNamespace(verbose=[True] * 6, **dict.fromkeys(["v1", "v2", "v3", "v4", "v5"]))
"""For `print(..., file=log.v3)`, to which None means the standard output."""
