"""Choosing the device to compute on."""

import os

import torch

from runtime.errors import MeropeError


def choose_device(name: str) -> torch.device:
    """ "auto" is a GPU if there is one, and "gpu" insists on one. Under torchrun, each rank takes its own."""
    if name == "auto":
        name = "cuda" if torch.cuda.is_available() else "cpu"
    try:
        device = torch.device("cuda" if name == "gpu" else name)
    except RuntimeError:
        raise MeropeError(f'There is no device {name!r}. Use "auto", "cpu", "gpu" or "cuda:N".') from None
    if device.type == "cpu":
        torch.set_flush_denormal(True)  # vanishing gradients would otherwise slow the arithmetic many times over
    if device.type == "cuda":
        device = torch.device("cuda", int(os.environ.get("LOCAL_RANK", 0)) if device.index is None else device.index)
        _require_gpu(device.index)
        torch.cuda.set_device(device)
    return device


def _require_gpu(index: int) -> None:
    if index < torch.cuda.device_count():
        return
    if torch.version.cuda is None and torch.version.hip is None:
        cause = f"this torch ({torch.__version__}) was built for the CPU only"
    else:
        visible = os.environ.get("CUDA_VISIBLE_DEVICES", "unset")
        cause = f"torch sees {torch.cuda.device_count()} (CUDA_VISIBLE_DEVICES is {visible!r})"
    raise MeropeError(
        f"GPU {index} was asked for, but {cause}. To run on the CPU, set the job's rqmt['gpu'] to 0, "
        'or device = "cpu" in a config.'
    )


def describe_device(device: torch.device) -> str:
    if device.type == "cuda":
        return f"{device} ({torch.cuda.get_device_name(device)})"
    return f"{device} with {torch.get_num_threads()} threads"
