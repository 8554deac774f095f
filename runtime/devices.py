"""Choosing the device to compute on."""

import logging
import os
import socket
import warnings
from pathlib import Path

import torch

from runtime.errors import MeropeError
from runtime.site_defaults import local_gpus

log = logging.getLogger(__name__)

_BUILD = f"torch {torch.__version__}"
_OTHER_BUILDS = "https://pytorch.org/get-started/locally/"
_USE_THE_CPU = 'To run on the CPU, set GPUS = 0 in settings.py, the job\'s rqmt["gpu"] to 0, or the device to "cpu".'


def choose_device(name: str) -> torch.device:
    """ "auto" is a GPU if torch can use one, and "gpu" insists on one. Under torchrun, each rank takes its own."""
    if name == "auto":
        name = _automatic_choice()
    try:
        device = torch.device("cuda" if name == "gpu" else name)
    except RuntimeError:
        raise MeropeError(f'There is no device {name!r}. Use "auto", "cpu", "gpu" or "cuda:N".') from None
    if device.type == "cpu":
        torch.set_flush_denormal(True)  # vanishing gradients would otherwise slow the arithmetic many times over
    if device.type == "cuda":
        device = torch.device("cuda", _own_index() if device.index is None else device.index)
        if problem := gpu_problem(device.index):
            raise MeropeError(f"GPU {device.index} was asked for, but {problem} {_USE_THE_CPU}")
        _prepare_gpu(device)
    return device


def _prepare_gpu(device: torch.device) -> None:
    torch.cuda.set_device(device)
    # From the H100 on torch prefers cuDNN's attention, which makes a plan for each new shape. The other kernels do not.
    torch.backends.cuda.enable_cudnn_sdp(False)
    # On a network file system, a Triton kernel that one machine writes anew goes stale under another that loads it.
    own = f"{socket.gethostname()}-gpu{device.index}"
    home = os.environ.get("TRITON_HOME") or os.path.expanduser("~")
    cache = Path(os.environ.get("TRITON_CACHE_DIR") or Path(home, ".triton", "cache"))
    os.environ["TRITON_CACHE_DIR"] = str(cache if cache.name == own else cache / own)


def gpu_problem(index: int = 0) -> str:
    """Why torch cannot compute on this GPU, and the remedy. Empty if it can."""
    with warnings.catch_warnings(action="ignore"):  # torch's own account, over many lines
        if not torch.cuda.is_available():  # `device_count` would not do: it also counts GPUs whose driver is too old
            return _why_cuda_does_not_start()
        if index >= torch.cuda.device_count():
            return f"torch sees {torch.cuda.device_count()}. {_visible_gpus()}."
        try:
            torch.ones(1, device=torch.device("cuda", index)).item()  # CUDA starts on any card; a kernel may not
        except RuntimeError as error:
            if "no kernel image" not in str(error):  # a full or busy GPU is no reason to change the build
                raise
            major, minor = torch.cuda.get_device_capability(index)
            return (
                f"{_BUILD} has no kernels for the {torch.cuda.get_device_name(index)} (sm_{major}{minor}), only for "
                f"{' '.join(torch.cuda.get_arch_list())}. Install a build that has, such as that with CUDA 12.6 for "
                f"cards below sm_75: {_OTHER_BUILDS}"
            )
    return ""


def _why_cuda_does_not_start() -> str:
    if torch.version.cuda is None and torch.version.hip is None:
        return f"{_BUILD} was built for the CPU only. Install a build with CUDA: {_OTHER_BUILDS}"
    cause = "no GPU is available"
    try:
        torch.cuda.init()
    except RuntimeError as error:
        cause = str(error).splitlines()[0]
    if "too old" in cause:
        return (
            f"the NVIDIA driver is too old for {_BUILD}, which was built with CUDA {torch.version.cuda}. "
            f"Update the driver, or install a build for the CUDA version that nvidia-smi shows: {_OTHER_BUILDS}"
        )
    return f"CUDA does not start ({cause}). {_visible_gpus()}; see also nvidia-smi."


def _automatic_choice() -> str:
    with warnings.catch_warnings(action="ignore"):
        starts = torch.cuda.is_available()
    if not starts and not local_gpus():
        return "cpu"
    if starts and int(os.environ.get("WORLD_SIZE", 1)) > 1:
        return "cuda"  # a rank that went to the CPU alone would leave the others waiting
    if problem := gpu_problem(_own_index()):
        log.warning("Running on the CPU: %s", problem)
        return "cpu"
    return "cuda"


def _own_index() -> int:
    return int(os.environ.get("LOCAL_RANK", 0))


def _visible_gpus() -> str:
    return f"CUDA_VISIBLE_DEVICES is {os.environ.get('CUDA_VISIBLE_DEVICES', 'unset')!r}"


def describe_device(device: torch.device) -> str:
    if device.type == "cuda":
        return f"{device} ({torch.cuda.get_device_name(device)})"
    return f"{device} with {torch.get_num_threads()} threads"
