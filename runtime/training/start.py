"""The weights that a training starts from."""

from pathlib import Path
from typing import Any

from runtime.formats import lora
from runtime.formats.atomic import link_file
from runtime.formats.checkpoint import read_checkpoint, read_torch_file, write_checkpoint
from runtime.models.base import Model
from runtime.models.weights import load_weights, preload
from runtime.specs import Lora
from runtime.specs.configs.training import TrainConfig
from runtime.text.tokenizer import Tokenizer
from runtime.training.lora import add_adapters
from runtime.training.store import CheckpointStore


def load_start(model: Model, config: TrainConfig, tokenizer: Tokenizer) -> None:
    if start := config.import_model_train_epoch1:
        load_weights(model, read_checkpoint(start), start, tokenizer)
    for part in config.preload_from_files.values():
        preload(model, part)


def start_lora(model: Model, spec: Lora, config: TrainConfig, tokenizer: Tokenizer, is_rank_0: bool) -> dict[str, Any]:
    """Load the weights that stay, keep them beside the checkpoints, and add adapters.

    Returns what each checkpoint has to say of them.
    """
    base = Path(f"{config.model}{lora.BASE_SUFFIX}")
    if base.exists() and CheckpointStore(config.model).has_states():
        load_weights(model, read_checkpoint(base), base, tokenizer)
    else:
        load_start(model, config, tokenizer)
        if is_rank_0:
            _keep_base(model, config, base)
    add_adapters(model, spec)
    return {lora.KEY: lora.describe_base(base, spec.alpha / spec.rank)} if is_rank_0 else {}


def _keep_base(model: Model, config: TrainConfig, base: Path) -> None:
    """A hard link where one file holds it all, so that many trainings from one model take its room once."""
    start = config.import_model_train_epoch1
    if start and not config.preload_from_files and _can_be_base(Path(start)):
        link_file(start, base)
    else:
        write_checkpoint(base, {"model": model.state_dict()})


def _can_be_base(file: Path) -> bool:
    """Safetensors are known by their suffix, which the link would lose."""
    return file.suffix != ".safetensors" and lora.KEY not in read_torch_file(file, mmap=True)
