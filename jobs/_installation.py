"""Faults of the installation that jobs can notice while the graph is built."""

import logging
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import sisyphus
from runtime.specs import HuggingFace, Lora, PretrainedCtc, PretrainedEncoder, Whisper
from runtime.specs._base import walk
from runtime.specs._extras import install_command, is_installed
from sisyphus import Job, gs

log = logging.getLogger(__name__)

_warned_of: set[str] = set()


def missing_extras(job: Job, own: str, arguments: Mapping[str, object]) -> list[str]:
    """Of the extra that a job's class needs, if any, and those that its arguments and options need."""
    needed = [own] if own else []
    if arguments.get("use_tensorboard"):
        needed.append("tensorboard")
    if any(isinstance(value, HuggingFace | PretrainedCtc | PretrainedEncoder | Whisper) for value in walk(arguments)):
        needed.append("hf")
    if any(isinstance(value, Lora) for value in walk(arguments)):
        needed.append("lora")
    return [extra for extra in needed if _runs_here(job) and not is_installed(extra)]


def _runs_here(job: Any) -> bool:
    """Whether the runtime has our packages. Another interpreter has its own, and so may a wrapper's container."""
    if hasattr(sisyphus, "IMPLEMENTATION"):
        own = job._sis_wrapper()
    else:  # RWTH's jobs lose theirs when they are saved
        own = getattr(job, "_sis_worker_wrapper", gs.worker_wrapper)
    wrapper = getattr(own, "__code__", None)
    return not getattr(gs, "RUNTIME_PYTHON", None) and wrapper is not None and wrapper.co_filename == gs.__file__


def extra_advice(job_class: str, extra: str) -> str:
    return f'{job_class} needs the extra "{extra}". Run `{install_command(extra)}`, then start the manager again.'


def warn_of_extra(job_class: str, extra: str) -> None:
    if extra not in _warned_of:
        _warned_of.add(extra)
        log.warning(f"Warning: {extra_advice(job_class, extra)}")


def warn_of_overwritten_sisyphus() -> None:
    """RWTH's package replaces the command `sis` too, so that nothing in our `sisyphus` gets to notice."""
    folder = sisyphus.__path__[0]
    if not hasattr(sisyphus, "IMPLEMENTATION") and any(Path(folder).parent.glob("merope-*.dist-info")):
        log.warning(
            f"Warning: RWTH's Sisyphus is installed over Merope's in {folder}. To get Merope's `sis` back, "
            "run `pip uninstall sisyphus merope`, then install Merope again."
        )
