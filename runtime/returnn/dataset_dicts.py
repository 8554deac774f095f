"""RETURNN's dataset dicts as our sources, or else as datasets that an installed RETURNN reads."""

import logging
from collections.abc import Mapping
from typing import Any

from runtime.returnn.extern_data import parse_labels
from runtime.returnn.specs import Streamed
from runtime.specs import SpecError
from runtime.specs._types import coerce
from runtime.specs.sources import Source
from runtime.specs.training import check_ordering

log = logging.getLogger(__name__)

_CLASSES = ("HDFDataset", "LmDataset", "MetaDataset", "OggZipDataset")
_WITHOUT_EFFECT = (
    *("name", "use_cache_manager", "cache_byte_size", "content_name", "resolve_symlink_for_name", "data_dims"),
    *("estimated_num_seqs", "log_auto_replace_unknown_symbols", "log_skipped_seqs"),
)
"""They change no sequence."""
_USUAL = {"error_on_invalid_seq": True, "orth_replace_map_file": "", "window": 1, "num_feature_filters": 1}
_NONE_IS_A_VALUE = ("audio", "seq_end_symbol", "unknown_symbol", "peak_normalization")
_SEED_OPTIONS = ("fixed_random_seed", "random_seed_offset")
_ORDER_OPTIONS = {"seq_ordering": "batching", "partition_epoch": "partition_epoch"}


def translate_dataset(entry: Any, where: str, is_train: bool, ordering: object) -> tuple[Any, dict[str, Any]]:
    """The source, and the keys that its options amount to: the order is the trainer's, and workers are the loader's.

    `ordering` is the config's `batching`.
    """
    if not isinstance(entry := entry() if callable(entry) else entry, Mapping):
        return entry, {}
    keys: dict[str, Any] = {}
    try:
        source = coerce(_options(entry, keys, where), Source, where)
        if is_train and isinstance(used := keys.get("batching", ordering), str):
            check_ordering(used, f"The seq_ordering of {where}")
        if not is_train and keys.get("partition_epoch", 1) != 1:
            raise SpecError(f"{where} is always read whole, so it takes no partition_epoch. Use seq_list_filter_file.")
    except SpecError as error:
        default = {"seq_ordering": ordering} if is_train and ordering else {}
        source = Streamed(dataset=default | dict(entry), refusal=str(error), is_train=is_train)
        return source, {"batching": "default", "partition_epoch": 1}
    return source, keys


def _options(entry: Any, keys: dict[str, Any], where: str) -> Any:
    if not isinstance(entry := entry() if callable(entry) else entry, Mapping):
        return entry
    if (name := entry.get("class")) == "MultiProcDataset":
        keys["num_workers"] = entry.get("num_workers", 1)
        return _options(entry.get("dataset"), keys, where)
    if str(name).lower() not in map(str.lower, (*_CLASSES, "Generated")):
        raise SpecError(
            f"{where} has the class {name!r}, but Merope reads only {', '.join(_CLASSES)}. Dump it to HDF with RETURNN."
        )
    options = _with_effect(entry)
    if isinstance(options.get("datasets"), Mapping):
        options["datasets"] = _parts(options["datasets"], options.get("seq_order_control_dataset"), keys, where)
    for theirs, ours in _ORDER_OPTIONS.items():
        if theirs in options:
            keys[ours] = options.pop(theirs)
    if "segment_file" in options:
        options["seq_list_filter_file"] = options.pop("segment_file")
    for key in {"targets", "orth_vocab"} & options.keys():
        options[key] = parse_labels(options[key], f"The {key} of {where}")
    for key in {"orth_symbols_file", "orth_symbols_map_file"} & options.keys():
        options[key] = options[key]() if callable(options[key]) else options[key]
    if isinstance(audio := options.get("audio"), Mapping):
        if audio.get("features") != "raw":
            raise SpecError(
                f'The audio of {where} must have "features": "raw", not {audio.get("features", "mfcc")!r}. '
                "Merope computes features in the model, as runtime.models.features.LogMel does."
            )
        options["audio"] = _with_effect(audio) | {"peak_normalization": bool(audio.get("peak_normalization", True))}
    if seeds := [key for key in _SEED_OPTIONS if options.pop(key, None)]:
        log.warning("%s of %s has no effect in Merope: the order follows random_seed", " and ".join(seeds), where)
    return options


def _with_effect(options: Mapping[str, Any]) -> dict[str, Any]:
    """Programs that write configs spell out every default."""
    return {
        key: value
        for key, value in options.items()
        if key not in _WITHOUT_EFFECT
        and (value is not None or key in _NONE_IS_A_VALUE)
        and not (key in _USUAL and value == _USUAL[key])
    }


def _parts(parts: Mapping[str, Any], leader: object, keys: dict[str, Any], where: str) -> dict[str, Any]:
    """The leader comes last, so that what it says of the order wins."""
    translated = {name: _options(parts[name], keys, where) for name in sorted(parts, key=lambda name: name == leader)}
    return {name: translated[name] for name in parts}
