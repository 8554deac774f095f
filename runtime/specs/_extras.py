"""Optional dependencies: which are missing, and how to install them. Nothing here imports one."""

import functools
import importlib.util
import re
import shlex
import sys
from pathlib import Path

MODULES = {
    "audio": ("av",),
    "hf": ("transformers",),
    "hub": ("huggingface_hub",),
    "lora": ("peft",),
    "onnx": ("onnx", "onnxruntime", "onnxscript"),
    "parquet": ("pyarrow",),
    "returnn": ("returnn",),
    "rooms": ("pyroomacoustics",),
    "tensorboard": ("tensorboard",),
    "tuning": ("optuna",),
}
"""What each extra in `pyproject.toml` makes importable."""

_ROOT = Path(__file__).resolve().parents[2]


@functools.cache
def is_installed(extra: str) -> bool:
    return all(importlib.util.find_spec(module) for module in MODULES[extra])


def install_command(extra: str) -> str:
    """Names the extra's own packages. `merope[extra]` would need Merope's source, which may have moved or changed."""
    if importlib.util.find_spec("pip"):
        installer = [sys.executable, "-m", "pip", "install"]
    else:  # as in the environments that uv makes
        installer = ["uv", "pip", "install", "--python", sys.executable]
    return shlex.join([*installer, *_requirements(extra)])


def _requirements(extra: str) -> list[str]:
    import tomllib
    from importlib import metadata  # slow, so only when needed

    if installed := next(iter(metadata.distributions(name="merope", path=[str(_ROOT)])), None):
        lines = [re.fullmatch(rf"(.*?) *; extra == .{extra}.", line) for line in installed.requires or []]
        return [line[1] for line in lines if line]
    if (checkout := _ROOT / "pyproject.toml").is_file():
        return tomllib.loads(checkout.read_text(encoding="utf-8"))["project"]["optional-dependencies"][extra]
    return list(MODULES[extra])
