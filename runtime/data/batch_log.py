"""The lines that `log_batch_size` and `torch_log_memory_usage` ask for."""

import contextlib
import logging

import psutil
import torch

from runtime.data.batch import Batch
from runtime.logs import batch_log, memory_log


def log_batch(batch: Batch, device: torch.device) -> None:
    if batch_log.isEnabledFor(logging.INFO):
        batch_log.info("batch of %d: %s", len(batch), "; ".join(_describe(batch, key) for key in batch.data))
    if memory_log.isEnabledFor(logging.INFO):
        memory_log.info("memory: %s", _memory(device))


def _describe(batch: Batch, key: str) -> str:
    shape = list(batch.data[key].shape)
    frames = shape[0] * shape[1]
    return f"{key} {shape}, {1 - int(batch.lengths[key].sum()) / frames if frames else 0:.0%} padding"


def _memory(device: torch.device) -> str:
    process = psutil.Process()
    parts = {"resident": process.memory_info().rss}
    for child in process.children(recursive=True):
        with contextlib.suppress(psutil.Error):  # a loader may just have ended
            parts["in loaders"] = parts.get("in loaders", 0) + child.memory_info().rss
    if device.type == "cuda":
        parts["on the GPU"] = torch.cuda.memory_allocated(device)
        parts["at its peak"] = torch.cuda.max_memory_allocated(device)
    return ", ".join(f"{size / 1e6:,.0f} MB {name}" for name, size in parts.items())
