"""RETURNN's keys for data and batches, as ours. Each function changes `keys` in place."""

import logging
from collections.abc import Collection, Mapping
from typing import Any

from runtime.returnn.dataset_dicts import translate_dataset
from runtime.returnn.extern_data import check_keys
from runtime.returnn.imports import install_advice, is_installed
from runtime.returnn.origin import Origin
from runtime.returnn.specs import Streamed
from runtime.specs import SpecError
from runtime.specs.sources import Source

log = logging.getLogger(__name__)

_SINGLE_DATASETS = ("train", "dev", "eval", "forward_data", "search_data", "analyze_dataset")
_LIMITS = {"min_seq_length": "min_lengths", "max_seq_length": "max_lengths"}


def translate_datasets(keys: dict[str, Any], own: Collection[str], origin: Origin) -> None:
    """`own` are the keys of the task that runs."""
    if origin is Origin.MINI_RETURNN and "forward" in keys:
        keys.setdefault("forward_data", keys.pop("forward"))
    ordering = keys.get("batching")
    for key in _SINGLE_DATASETS:
        if isinstance(keys.get(key), Mapping) or callable(keys.get(key)):
            keys[key], implied = translate_dataset(keys[key], key, key == "train", ordering)
            if key == "train":
                if "training" not in keys:
                    keys.setdefault("batching", "default")
                if (workers := implied.pop("num_workers", None)) is not None and origin is not Origin.MEROPE:
                    keys["num_workers"] = workers
                keys.update(implied)
    if isinstance(named := keys.get("eval_datasets"), Mapping):
        keys["eval_datasets"] = {name: translate_dataset(data, name, False, None)[0] for name, data in named.items()}
    if (evaluation := keys.pop("eval", None)) is not None:
        keys["eval_datasets"] = {"eval": evaluation, **(keys.get("eval_datasets") or {})}
    _choose_data(keys, own)
    if origin is Origin.MINI_RETURNN and "forward_data" not in own:
        keys.pop("forward_data", None)
    used = [value for key, value in keys.items() if key in own]
    for source in [*used, *((keys.get("eval_datasets") or {}).values() if "eval_datasets" in own else ())]:
        if isinstance(source, Streamed) and not is_installed():
            raise SpecError(f"{source.refusal.rstrip('.')}. Or {install_advice()}")


def translate_batches(keys: dict[str, Any], own: Collection[str], origin: Origin) -> None:
    """After the model's keys."""
    if (options := keys.pop("torch_dataloader_opts", None)) is not None:
        if origin is not Origin.MEROPE:  # the others tune torch's DataLoader
            options = {key: value for key, value in options.items() if key == "num_workers"}
        for key, workers in check_keys(options, ("num_workers",), "torch_dataloader_opts").items():
            keys[key] = workers if origin is Origin.MEROPE else max(workers, keys.get(key, 0))
    if (chunking := keys.get("chunking")) is not None:
        keys["chunking"] = _chunking(chunking)
    pipes = _pipes(keys, origin)
    if "train" in own:
        if origin is not Origin.MEROPE:
            _keep_limits_that_apply(keys)
        _stream_training(keys, pipes)
    if isinstance(size := keys.get("batch_size"), Mapping):
        if len(size) != 1 and origin is Origin.MEROPE:
            raise SpecError("batch_size is one number in Merope, for the longest stream. Keep that of the input.")
        keys["batch_size"] = max(size.values())
    if isinstance(keys.get("batch_size"), float) and origin is not Origin.MEROPE:
        keys["batch_size"] = int(keys["batch_size"])


def _pipes(keys: dict[str, Any], origin: Origin) -> dict[str, Any]:
    """The chunking and the batching that our planner cannot do, as fields of `Streamed`."""
    pipes: dict[str, Any] = {}
    least = keys.pop("min_chunk_size", None) or 0
    if (chunking := keys.get("chunking")) is not None and (not isinstance(chunking, str) or least not in (0, 1)):
        _require_pipes("chunking for each key, or a min_chunk_size,", origin)
        pipes["chunking"] = {"chunking": keys.pop("chunking"), "min_chunk_size": least}
    custom, size = keys.pop("torch_batching", None), keys.get("batch_size")
    is_plain = not callable(size) and not callable(keys.get("max_seqs")) and not keys.pop("packed_batch_size", None)
    has_many_sizes = isinstance(size, Mapping) and len(size) > 1 and origin is not Origin.MEROPE
    if callable(custom):
        pipes["batching"] = custom
    elif custom is not None or not is_plain or has_many_sizes:
        _require_pipes("torch_batching as a dict, or a batch size that is not one number,", origin)
        pipes["batching"] = _their_batching
    if "batching" in pipes:  # what is left of these limits forward runs only
        keys["batch_size"] = size if size and not callable(size) else 1
        if callable(keys.get("max_seqs")):
            del keys["max_seqs"]
    return pipes


def _require_pipes(subject: str, origin: Origin) -> None:
    if origin is not Origin.RETURNN or not is_installed("returnn.frontend"):
        raise SpecError(f"Merope leaves {subject} to RETURNN. In a config that imports it, {install_advice()}")


def _their_batching(sequences: object, train: bool) -> Any:
    from returnn.config import get_global_config
    from returnn.torch.data.pipeline import get_batching_iterable_dataset_from_config

    return get_batching_iterable_dataset_from_config(dataset=sequences, config=get_global_config(), train=train)


def _keep_limits_that_apply(keys: dict[str, Any]) -> None:
    """RETURNN passes over a limit for a key that the data lacks, and many configs have one."""
    declared = keys["model_def"].extern_data
    for name in _LIMITS.keys() & keys.keys():
        if not isinstance(limits := keys[name], Mapping):
            keys[name] = max(int(limits), 0)
            continue
        keys[name] = {key: int(limit) for key, limit in limits.items() if limit and limit != float("inf")}
        if declared and not isinstance(keys.get("train"), Streamed) and (absent := keys[name].keys() - declared.keys()):
            log.warning("%s has no effect on %s, which the steps do not get", name, ", ".join(sorted(absent)))
            keys[name] = {key: limit for key, limit in keys[name].items() if key not in absent}


def _stream_training(keys: dict[str, Any], pipes: Mapping[str, Any]) -> None:
    def streamed(source: Any, **fields: Any) -> Any:
        if pipes and source is not None and not isinstance(source, Source):
            raise SpecError(f"With {' and '.join(pipes)} by RETURNN's keys, {source} must be given as a dataset dict")
        if isinstance(source, Streamed):
            return source.replace(**pipes, **fields)
        return Streamed(dataset=source, **pipes, **fields) if pipes and source is not None else source

    if pipes or isinstance(keys.get("train"), Streamed):
        fields = {field: keys.pop(key, None) for key, field in _LIMITS.items()}
        fields |= {"ordering": keys.get("batching", "default"), "partition_epoch": keys.get("partition_epoch", 1)}
        keys["train"] = streamed(keys.get("train"), is_train=True, seed=keys.get("random_seed", 42), **fields)
        keys.update(batching="default", partition_epoch=1)
    if pipes:
        keys["dev"] = streamed(keys.get("dev"))
        keys["eval_datasets"] = {name: streamed(data) for name, data in keys.get("eval_datasets", {}).items()}


def _chunking(value: object) -> object:
    """RETURNN also takes a size alone, a pair and a dict. A size of 0 is no chunking. Sizes for each key stay so."""
    given = value
    if isinstance(value, Mapping) and "size" in value:
        options = check_keys(value, ("size", "step"), "chunking")
        value = [options["size"], options.get("step") or options["size"]]
    if isinstance(value, list | tuple) and any(isinstance(part, Mapping) for part in value):
        return given
    if isinstance(value, int | list | tuple):
        value = str(value) if isinstance(value, int) else ":".join(map(str, value))
    return None if value in ("0", "0:0") else value


def _choose_data(keys: dict[str, Any], own: Collection[str]) -> None:
    """A task's data may be the name of a dataset of the config. It is "eval" or else "dev" unless it is given."""
    named = {"train": keys.get("train"), "dev": keys.get("dev"), **(keys.get("eval_datasets") or {})}
    usual = "eval" if "eval" in named else "dev"
    if (searched := keys.pop("search_data", None)) is not None:
        keys.setdefault("corpus" if "corpus" in own else "forward_data", searched)
    for key, default in (("forward_data", usual), ("corpus", usual), ("analyze_dataset", "train")):
        if key in own and isinstance(name := keys.get(key, default), str) and named.get(name) is not None:
            data = named[name]
            keys[key] = data.replace(is_train=False) if isinstance(data, Streamed) else data
