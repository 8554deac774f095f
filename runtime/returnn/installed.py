"""Setting up an installed RETURNN, as far as its modules and datasets need it without its engine."""

from typing import Any

from runtime.returnn.imports import is_installed


def share_config(values: dict[str, Any]) -> None:
    """Make `values` what their `get_global_config()` gives."""
    if is_installed():
        from returnn.config import Config, set_global_config

        config = Config()
        config.typed_dict = values
        set_global_config(config)


def start(values: dict[str, Any]) -> None:
    """Once the files have run."""
    if not is_installed():
        return
    from returnn.log import log

    # With these keys, their datasets would join the ranks a second time.
    share_config({key: value for key, value in values.items() if key not in ("torch_distributed", "use_horovod")})
    log.initialize(verbosity=[2])
    if is_installed("returnn.frontend"):
        from returnn.util.basic import BackendEngine, BehaviorVersion

        if values.get("behavior_version") is not None:
            BehaviorVersion.set(int(values["behavior_version"]))
        BackendEngine.select_engine(engine=BackendEngine.Torch)
