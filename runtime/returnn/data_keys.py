"""RETURNN's keys for data and batches, as ours. Each function changes `keys` in place."""

import logging
from collections.abc import Collection, Mapping
from typing import Any

from runtime.returnn.extern_data import check_keys, parse_labels
from runtime.specs import SpecError

log = logging.getLogger(__name__)

_CLASSES = ("HDFDataset", "OggZipDataset", "MetaDataset")
_SINGLE_DATASETS = ("train", "dev", "eval", "forward_data", "search_data", "analyze_dataset")
_READING_OPTIONS = ("name", "use_cache_manager", "cache_byte_size", "content_name")  # they change no sequence
_SEED_OPTIONS = ("fixed_random_seed", "random_seed_offset")
_ORDER_OPTIONS = {"seq_ordering": "batching", "partition_epoch": "partition_epoch"}


def translate_datasets(keys: dict[str, Any], own: Collection[str]) -> None:
    """`own` are the keys of the task that runs."""
    for key in _SINGLE_DATASETS:
        if isinstance(keys.get(key), Mapping) or callable(keys.get(key)):
            order: dict[str, Any] = {}
            keys[key] = _dataset(keys[key], order, key)
            if key == "train":
                if "training" not in keys:
                    keys.setdefault("batching", "default")
                keys.update(order)
            else:
                _require_whole(order, key)
    if isinstance(keys.get("eval_datasets"), Mapping):
        keys["eval_datasets"] = {name: _eval_dataset(data, name) for name, data in keys["eval_datasets"].items()}
    if (evaluation := keys.pop("eval", None)) is not None:
        keys["eval_datasets"] = {"eval": evaluation, **(keys.get("eval_datasets") or {})}
    _choose_data(keys, own)


def translate_batches(keys: dict[str, Any]) -> None:
    if isinstance(size := keys.get("batch_size"), Mapping):
        if len(size) != 1:
            raise SpecError("batch_size is one number in Merope, for the longest stream. Keep that of the input.")
        [keys["batch_size"]] = size.values()
    if (chunking := keys.get("chunking")) is not None:
        keys["chunking"] = _chunking(chunking)
    if (options := keys.pop("torch_dataloader_opts", None)) is not None:
        keys.update(check_keys(options, ("num_workers",), "torch_dataloader_opts"))


def _dataset(entry: Any, order: dict[str, Any], where: str) -> Any:
    """The dict of one of our sources. What it says of the order goes into `order`, since that is the trainer's."""
    if not isinstance(entry := entry() if callable(entry) else entry, Mapping):
        return entry
    if (name := entry.get("class")) == "MultiProcDataset":  # the loader's processes do its work
        return _dataset(entry.get("dataset"), order, where)
    if str(name).lower() not in map(str.lower, (*_CLASSES, "Generated")):
        raise SpecError(
            f"{where} has the class {name!r}, but Merope reads only {', '.join(_CLASSES)}. Dump it to HDF with RETURNN."
        )
    if seeds := [key for key in _SEED_OPTIONS if entry.get(key)]:
        log.warning("%s of %s has no effect in Merope: the order follows random_seed", " and ".join(seeds), where)
    options = {key: value for key, value in entry.items() if key not in _READING_OPTIONS + _SEED_OPTIONS}
    if isinstance(options.get("datasets"), Mapping):
        options["datasets"] = {name: _dataset(part, order, where) for name, part in options["datasets"].items()}
    for theirs, ours in _ORDER_OPTIONS.items():
        if (value := options.pop(theirs, None)) is not None:
            order[ours] = value
    if "segment_file" in options:
        options["seq_list_filter_file"] = options.pop("segment_file")
    if options.get("targets") is not None:
        options["targets"] = parse_labels(options["targets"], f"The targets of {where}")
    if isinstance(audio := options.get("audio"), Mapping) and audio.get("features") != "raw":
        raise SpecError(
            f'The audio of {where} must have "features": "raw", not {audio.get("features", "mfcc")!r}. '
            "Merope computes features in the model, as runtime.models.features.LogMel does."
        )
    return options


def _chunking(value: object) -> object:
    """RETURNN also takes a size alone, a pair and a dict. A size of 0 is no chunking."""
    if isinstance(value, Mapping) and "size" in value:
        options = check_keys(value, ("size", "step"), "chunking")
        value = [options["size"], options.get("step") or options["size"]]
    if isinstance(value, int | list | tuple):
        value = str(value) if isinstance(value, int) else ":".join(map(str, value))
    return None if value in ("0", "0:0") else value


def _eval_dataset(entry: Any, name: str) -> Any:
    order: dict[str, Any] = {}
    dataset = _dataset(entry, order, name)
    _require_whole(order, name)
    return dataset


def _require_whole(order: Mapping[str, Any], name: str) -> None:
    if order.get("partition_epoch", 1) != 1:
        raise SpecError(f"{name} is always read whole, so it takes no partition_epoch. Use seq_list_filter_file.")


def _choose_data(keys: dict[str, Any], own: Collection[str]) -> None:
    """A task's data may be the name of a dataset of the config. It is "eval" or else "dev" unless it is given."""
    named = {"train": keys.get("train"), "dev": keys.get("dev"), **(keys.get("eval_datasets") or {})}
    usual = "eval" if "eval" in named else "dev"
    if (searched := keys.pop("search_data", None)) is not None:
        keys.setdefault("corpus" if "corpus" in own else "forward_data", searched)
    for key, default in (("forward_data", usual), ("corpus", usual), ("analyze_dataset", "train")):
        if key in own and isinstance(name := keys.get(key, default), str) and named.get(name) is not None:
            keys[key] = named[name]
