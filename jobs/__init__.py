"""Jobs for speech experiments. Each writes a readable config and runs the runtime on it."""

from jobs.lm import TrainNgram
from jobs.text import BuildVocabulary, CorpusText
from jobs.tuning import ScaleTuning

__all__ = [
    "BuildVocabulary",
    "CorpusText",
    "ScaleTuning",
    "TrainNgram",
]
