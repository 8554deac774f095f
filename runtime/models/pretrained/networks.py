"""Building a network of transformers from the config that a spec holds."""

import contextlib
import json
from collections.abc import Mapping
from typing import Any

import torch

from runtime.errors import suggestion
from runtime.extras import import_extra
from runtime.models.initialization import will_be_loaded
from runtime.models.pretrained.loading import import_transformers
from runtime.specs import SpecError


def plain_config(config: Any) -> dict[str, Any]:
    """As a spec holds it: with every key, so that later defaults of transformers change nothing."""
    values = json.loads(config.to_json_string(use_diff=False))
    return {key: value for key, value in values.items() if not key.startswith("_")}


def make_config(config: Mapping[str, Any], overrides: Mapping[str, Any], **fixed: Any) -> Any:
    for key in overrides:
        if key not in config:
            raise SpecError(f"overrides: the model has no {key!r}. {suggestion(key, config)}")
    values = {key: value for key, value in {**config, **overrides, **fixed}.items() if not _can_name_code(key)}
    return import_transformers().AutoConfig.for_model(**values)


def _can_name_code(key: str) -> bool:
    """By these, a stranger's config could make transformers fetch a class or a kernel from the hub, and run it."""
    return key.startswith("_") or key.endswith("_implementation") or key in ("auto_map", "quantization_config")


def build_network(auto_class: str, config: Any) -> Any:
    with skipping_random_weights():
        return getattr(import_transformers(), auto_class).from_config(
            config, dtype=torch.float32, trust_remote_code=False
        )


def skipping_random_weights() -> contextlib.AbstractContextManager[object]:
    """Drawing them takes longer than reading stored ones, so it is skipped if those follow."""
    if not will_be_loaded():
        return contextlib.nullcontext()
    return import_extra("transformers.initialization", "hf").no_init_weights()
