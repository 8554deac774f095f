"""The steps of a recognition experiment: train, choose a checkpoint, tune, recognise, report.

They come from the installed package, and so get its fixes. To replace one, define it here instead of importing it.
"""

from jobs.wiring.asr import (
    GREEDY,
    VERBATIM,
    Results,
    Run,
    Scores,
    best_by_wer,
    combine,
    link_model,
    pack,
    prior,
    recognize,
    report,
    rescore,
    train,
    tune_scales,
    with_phones,
)
from jobs.wiring.sweeps import Sweep, sweep

__all__ = [
    "GREEDY",
    "VERBATIM",
    "Results",
    "Run",
    "Scores",
    "Sweep",
    "best_by_wer",
    "combine",
    "link_model",
    "pack",
    "prior",
    "recognize",
    "report",
    "rescore",
    "sweep",
    "train",
    "tune_scales",
    "with_phones",
]
