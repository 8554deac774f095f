"""Look into a model: which frames it gets wrong, and how large its weights and activations are."""

import collections
import logging
from collections.abc import Mapping

import numpy as np
import torch

from runtime.data.loader import load_batches
from runtime.data.sources import Needs, open_source
from runtime.errors import DataError, abridged, suggestion
from runtime.formats.atomic import write_json
from runtime.kernels import ctc_automata, viterbi_alignment
from runtime.models.base import Model
from runtime.models.outputs import best_labels, class_name, main_output, require_scores, sequence_outputs
from runtime.models.statistics import TensorStatistics, watching_activations
from runtime.progress import with_progress
from runtime.specs.configs.forward import AnalyzeConfig
from runtime.tasks._setup import start_inference
from runtime.text.tokenizer import Tokenizer

log = logging.getLogger(__name__)

FORMAT_VERSION = 1
_SHOWN_CONFUSIONS = 20
_Confusions = collections.Counter[tuple[int, int]]  # frames by their true class and their best one


def run(config: AnalyzeConfig) -> None:
    model, tokenizer, device = start_inference(config)
    parameters = {name: TensorStatistics(parameter) for name, parameter in model.named_parameters()}
    with watching_activations(model) as activations:
        confusions = _count_frames(config, model, tokenizer, device)
    frames = confusions.total()
    errors = sum(count for (true, best), count in confusions.items() if true != best)
    _print_statistics("Parameters", parameters)
    _print_statistics("Activations", activations)
    _print_confusions(confusions, tokenizer)
    print(f"Frame error: {errors / frames:.2%} ({errors:,} of {frames:,} frames)")
    if config.output_file is not None:
        matrix: dict[str, dict[str, int]] = {}
        for (true, best), count in sorted(confusions.items()):
            matrix.setdefault(class_name(true, tokenizer), {})[class_name(best, tokenizer)] = count
        report = {
            "version": FORMAT_VERSION,
            "frames": frames,
            "frame_errors": errors,
            "frame_error_rate": errors / frames,
            "confusion_matrix": matrix,
            "parameters": {name: statistics.summary() for name, statistics in parameters.items()},
            "activations": {name: statistics.summary() for name, statistics in activations.items()},
        }
        write_json(config.output_file, report)


def _count_frames(config: AnalyzeConfig, model: Model, tokenizer: Tokenizer, device: torch.device) -> _Confusions:
    """Each sequence goes alone, so that no padding enters the statistics of the activations."""
    dataset = open_source(config.forward_data, Needs.of(model, config.vocabulary, tokenizer))
    confusions: _Confusions = collections.Counter()
    unaligned = []
    batches = load_batches(dataset, list(np.arange(len(dataset))[:, None]), device, config.num_workers)
    for batch in with_progress(batches, "sequences", len(dataset)):
        if config.target not in batch.data:
            raise DataError(f"The data has no target {config.target!r}. {suggestion(config.target, batch.data)}")
        frames = main_output(sequence_outputs(model, batch, config.forward_output_layer)[0])
        labels = batch.data[config.target].flatten().cpu()
        is_framewise = len(labels) == len(frames) and not model.has_ctc_outputs
        truth = labels if is_framewise else _align(frames, labels, config.blank_index)
        if truth is None:
            unaligned += batch.tags
        else:
            confusions.update(zip(truth.tolist(), best_labels(frames).tolist(), strict=True))
    if unaligned:
        log.warning("These have more labels than their frames allow, and are left out: %s", abridged(unaligned))
    if not confusions:
        raise DataError("No sequence has frames that its labels fit")
    return confusions


def _align(frames: np.ndarray, labels: torch.Tensor, blank: int) -> torch.Tensor | None:
    """The class of each frame on the best CTC path, if there is a path."""
    scores = torch.from_numpy(require_scores(frames)).float()
    blank %= scores.shape[1]
    if (labels == blank).any():
        raise DataError(f"The labels hold the class {blank}, so that cannot be the blank. Set blank_index.")
    path = viterbi_alignment(scores[None], ctc_automata(labels[None].long(), [len(labels)], blank=blank), [len(scores)])
    return path.labels[0] if path.scores.isfinite().all() else None


def _print_statistics(title: str, table: Mapping[str, TensorStatistics]) -> None:
    width = max(map(len, table), default=0)
    print(f"{title}:", *(f"  {name:{width}}  {statistics}" for name, statistics in table.items()), sep="\n")


def _print_confusions(confusions: _Confusions, tokenizer: Tokenizer) -> None:
    print("Commonest confusions (frames, true class -> best class):")
    wrong = [(true, best, count) for (true, best), count in confusions.most_common() if true != best]
    for true, best, count in wrong[:_SHOWN_CONFUSIONS]:
        print(f"  {count:8,}  {class_name(true, tokenizer)} -> {class_name(best, tokenizer)}")
