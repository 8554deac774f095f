"""Running a config without leaving anything behind."""

import itertools
import logging
import os
import tempfile
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from runtime.specs import BeamSearch, LexiconSearch, Vocabulary
from runtime.specs._base import field_types, walk
from runtime.specs._types import File
from runtime.specs.configs import Config
from runtime.specs.configs.alignment import AlignConfig
from runtime.specs.configs.hyper_params import HyperParamConfig
from runtime.specs.configs.models import InferenceConfig, ModelConfig
from runtime.specs.configs.recognition import SearchConfig
from runtime.specs.configs.tools import ServeConfig
from runtime.specs.configs.training import CleanupConfig, InitializeConfig, TrainConfig
from runtime.specs.sources import Generated
from runtime.tasks import run_task
from runtime.text.tokenizer import load_tokenizer

log = logging.getLogger(__name__)

_WRITTEN = (
    "eval_output_file",
    "eval_output_file_per_seq",
    "learning_rate_file",
    "model",
    "progress_file",
    "provenance",
    "shard_folder",
    "statistics_save_prefix",
    "unaligned_file",
    "word_times_file",
)
"""The keys that name what a task writes, besides the files whose keys begin with "output_"."""
_SEQUENCES, _PER_BATCH = 6, 2


def dry_run(config: Config) -> None:
    """Do all the work, on the real data, in a folder that is then removed. A training starts from its beginning."""
    if isinstance(config, CleanupConfig):  # it lists what it would remove
        run_task(config)
        return
    log.info("Dry run: nothing will be kept")
    with tempfile.TemporaryDirectory(prefix="merope-") as folder:
        run_task(config.replace(**_redirected(config, Path(folder))))


def check(config: Config) -> None:
    """Take a few steps on generated data. Weights that do not exist yet are replaced by fresh ones."""
    if not isinstance(config, ModelConfig):
        log.info("The config is valid. Its task has no model to try.")
        return
    if isinstance(config, HyperParamConfig):
        config = config.untuned()
    if isinstance(config, ServeConfig):  # which would never end
        keys = {key: getattr(config, key) for key in (*field_types(InferenceConfig), "search")}
        config = SearchConfig(**keys, corpus="generated", output_best="best.py")
    with tempfile.TemporaryDirectory(prefix="merope-") as name:
        folder = Path(name)
        changes = _redirected(config, folder) | _shrunk(config, folder) | _present_weights(config, folder)
        if isinstance(config, SearchConfig) and isinstance(config.search, BeamSearch | LexiconSearch):
            changes["search"] = _present_scorers(config.search)
        run_task(config.replace(**changes))
    log.info("The check has passed.")


def _redirected(config: Config, folder: Path) -> dict[str, Any]:
    """A callback writes where it likes, so it is left out. Further ranks would read the files anew, and do all."""
    written = [key for key in field_types(type(config)) if key in _WRITTEN or key.startswith("output_")]
    paths = {key: path for key in written if isinstance(path := getattr(config, key), Path)}
    changes: dict[str, Any] = {key: folder / key / path.name for key, path in paths.items()}
    if isinstance(config, TrainConfig):
        changes |= {"training": config.training.replace(world_size=1), "nodes": 1}
    if getattr(config, "forward_callback", None) is not None:
        changes["forward_callback"] = lambda network, sequences: sequences
    return changes


def _shrunk(config: ModelConfig, folder: Path) -> dict[str, Any]:
    data = Generated(num_seqs=_SEQUENCES)
    small = {
        **dict.fromkeys(["train", "dev", "forward_data"], data),
        **dict.fromkeys(["min_seq_length", "max_seq_length", "num_workers"], 0),
        "eval_datasets": dict.fromkeys(getattr(config, "eval_datasets", ()), data),
        "max_seqs": _PER_BATCH,
    }
    changes = {key: value for key, value in small.items() if getattr(config, key, None) is not None}
    if isinstance(config, TrainConfig):
        no_limits = dict.fromkeys(["min_seconds", "max_seconds", "min_labels", "max_labels"])
        changes["training"] = config.training.replace(
            epochs=1, partition_epoch=1, max_seqs=_PER_BATCH, world_size=1, **no_limits
        )
    if isinstance(config, SearchConfig):
        changes["corpus"] = _noise_corpus(folder, [""])
    if isinstance(config, AlignConfig):
        changes["forward_data"] = _noise_corpus(folder, _words(config.vocabulary))
    return changes


def _present_weights(config: ModelConfig, folder: Path) -> dict[str, Any]:
    changes: dict[str, Any] = {}
    if isinstance(config, TrainConfig | InitializeConfig):
        preloads = config.preload_from_files.items()
        changes["preload_from_files"] = {name: part for name, part in preloads if not _is_missing(part.filename)}
    if isinstance(config, TrainConfig) and _is_missing(config.import_model_train_epoch1):
        changes["import_model_train_epoch1"] = None
    if isinstance(config, InferenceConfig):
        extras = changes["extra_weights"] = [part for part in config.extra_weights if not _is_missing(part.filename)]
        if config.load is None or _is_missing(config.load) or len(extras) < len(config.extra_weights):
            changes["load"] = _fresh_checkpoint(config, folder)
    return changes


def _present_scorers(search: BeamSearch | LexiconSearch) -> BeamSearch | LexiconSearch:
    files: dict[str, list[File | None]] = {
        "lm": [part for part in walk(search.lm) if isinstance(part, Path)],
        "prior": [search.prior],
    }
    absent = [name for name in files if any(map(_is_missing, files[name]))]
    scales = {name: scale for name, scale in search.scales.items() if name not in absent}
    return search.replace(**dict.fromkeys(absent), scales=scales)


def _is_missing(file: File | None) -> bool:
    if is_missing := file is not None and not os.path.exists(file):
        log.warning("%s does not exist, so the check does without it", file)
    return is_missing


def _fresh_checkpoint(config: InferenceConfig, folder: Path) -> Path:
    keys = {key: getattr(config, key) for key in ("model_def", "vocabulary", "device", "import_paths")}
    run_task(InitializeConfig(**keys, model=folder / "fresh"))
    return folder / "fresh.pt"


def _words(vocabulary: Vocabulary | None) -> list[str]:
    """Some that take few labels."""
    tokenizer = load_tokenizer(vocabulary)
    if tokenizer.phones is not None:
        return sorted(tokenizer.phones.lexicon.words, key=len)[:_SEQUENCES]
    words = (tokenizer.decode([index]) for index in range(len(tokenizer)))
    fitting = (word for word in words if len(tokenizer.split(word)) == 1 and not tokenizer.unknown_symbols(word))
    return list(itertools.islice(fitting, _SEQUENCES)) or [""]


def _noise_corpus(folder: Path, texts: Sequence[str]) -> Path:
    from runtime.data.batch import INPUT
    from runtime.data.datasets import GeneratedDataset
    from runtime.formats.audio import write_audio
    from runtime.formats.corpus import Utterance, write_corpus

    rate, utterances = 16000, []
    noise = map(GeneratedDataset(_SEQUENCES, 1, rate).load, range(_SEQUENCES))
    for (tag, streams), text in zip(noise, itertools.cycle(texts)):
        write_audio(file := folder / f"{tag}.wav", streams[INPUT], rate)
        utterances.append(Utterance(tag=tag, text=text, audio=str(file), duration=len(streams[INPUT]) / rate))
    write_corpus(folder / "corpus.jsonl", utterances)
    return folder / "corpus.jsonl"
