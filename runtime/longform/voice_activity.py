"""Where somebody speaks, by Silero's model, and how loud the audio is. Both come in frames of 32 ms."""

import functools
import importlib.util
from pathlib import Path
from typing import Any

import numpy as np
import soxr

from runtime.errors import MeropeError
from runtime.formats.audio_decoder import Samples

FRAME_SECONDS = 0.032

_SAMPLE_RATE, _FRAME_SAMPLES, _CONTEXT_SAMPLES = 16000, 512, 64  # as the model takes them
_STATE_SHAPE = (1, 1, 128)
_FRAMES_PER_CALL = 512
_ENERGY_FLOOR = 1e-10  # 100 dB below full scale


def to_frames(samples: Samples, sample_rate: int) -> Samples:
    """[T, 576]: each frame at 16 kHz, after the end of the one before it."""
    if sample_rate != _SAMPLE_RATE:
        samples = soxr.resample(samples, sample_rate, _SAMPLE_RATE)
    if not len(samples):
        return np.zeros((0, _CONTEXT_SAMPLES + _FRAME_SAMPLES), np.float32)
    padded = np.pad(samples.astype(np.float32), (_CONTEXT_SAMPLES, -len(samples) % _FRAME_SAMPLES), mode="reflect")
    return np.lib.stride_tricks.sliding_window_view(padded, _CONTEXT_SAMPLES + _FRAME_SAMPLES)[::_FRAME_SAMPLES]


def speech_probabilities(frames: Samples) -> np.ndarray:
    """[T]"""
    hidden = cell = np.zeros(_STATE_SHAPE, np.float32)
    parts = [np.zeros(0, np.float32)]
    for first in range(0, len(frames), _FRAMES_PER_CALL):
        inputs = {"input": np.ascontiguousarray(frames[first : first + _FRAMES_PER_CALL]), "h": hidden, "c": cell}
        probabilities, hidden, cell = _session().run(["speech_probs", "hn", "cn"], inputs)
        parts.append(probabilities)
    return np.concatenate(parts)


def levels(frames: Samples) -> np.ndarray:
    """[T] in dB. Pre-emphasis takes out offsets and rumble."""
    return 10 * np.log10(np.square(np.diff(frames, axis=1)).mean(axis=1) + _ENERGY_FLOOR)


def runs(mask: np.ndarray, bridged: int = 0) -> list[tuple[int, int]]:
    """(first, end) of each run of true frames. Gaps of fewer than `bridged` frames do not end one."""
    edges = np.flatnonzero(np.diff(mask, prepend=False, append=False))
    if not len(edges):
        return []
    firsts, ends = edges[::2], edges[1::2]
    is_gap = firsts[1:] - ends[:-1] >= bridged
    return list(zip(firsts[np.r_[True, is_gap]].tolist(), ends[np.r_[is_gap, True]].tolist(), strict=True))


@functools.cache
def _session() -> Any:
    """The package is only looked up, since importing it would import torch."""
    package = importlib.util.find_spec("silero_vad")
    if package is None or package.origin is None or importlib.util.find_spec("onnxruntime") is None:
        raise MeropeError("Voice activity needs silero-vad and onnxruntime. Install Merope again, which brings both.")
    import onnxruntime

    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = options.inter_op_num_threads = 1
    file = Path(package.origin).with_name("data") / "silero_vad_16k_sequence.onnx"
    return onnxruntime.InferenceSession(file, options, providers=["CPUExecutionProvider"])
