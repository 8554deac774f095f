"""The configs that the last manager was given, which commands for looking at a setup take when given none."""

import os
import shlex
import sys

from sisyphus import global_settings as gs
from sisyphus.retention.configs import configs_that_ran


def or_last_configs(configs: list[str]) -> list[str]:
    """A setup without `DEFAULT_CONFIG` keeps to RWTH's default."""
    if not configs and gs.DEFAULT_CONFIG and (configs := _last_configs()) and configs != [gs.DEFAULT_CONFIG]:
        print(f"Loading {shlex.join(configs)}, as the last manager did.", file=sys.stderr)
    return configs


def _last_configs() -> list[str]:
    """Empty if one of them was a file that is gone."""
    try:
        configs = (configs_that_ran() or [[]])[0]
    except OSError:
        return []
    files = [os.path.join(gs.BASE_DIR, config) for config in configs if config.endswith(".py")]
    return configs if all(map(os.path.exists, files)) else []
