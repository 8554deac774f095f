from runtime.specs.configs import Config


class NopConfig(Config, task="nop"):
    """Loads the config and does nothing else."""
