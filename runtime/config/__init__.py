"""Reading config files."""

import os
from collections.abc import Mapping, Sequence

__all__ = ["dummy_run"]


def dummy_run(files: Sequence[str | os.PathLike[str]], overrides: Mapping[str, str] | None = None) -> None:
    """What `merope run --check` does, for tests: it raises if the config cannot take a few steps on generated data."""
    from runtime.config.dry_run import check
    from runtime.returnn.loading import load_config

    check(load_config(files, overrides))
