"""Jobs for speech experiments. Each writes a readable config and runs the runtime on it."""

from jobs._base import RuntimeJob
from jobs._graph import upstream_jobs
from jobs.alignment import CompareWordTimes, CutRecordings, ForcedAlignment
from jobs.checkpoints import AvgCheckpoints, BestCheckpoint, BestModel
from jobs.corpus import (
    FetchLibriSpeech,
    FetchLibriSpeechText,
    ImportCorpus,
    PrepareAn4,
    PrepareDigits,
    PreparePrompts,
    SplitCorpus,
    SplitLibriSpeechDev,
    SplitTimit,
    SynthesizeCorpus,
    SynthesizeText,
)
from jobs.corpus_operations import (
    ConcatCorpora,
    FilterCorpus,
    HoldOutSpeakers,
    NormalizeCorpus,
    NormalizeText,
    PseudoLabel,
    SubsetCorpus,
)
from jobs.export import ExportOnnx, PackModel
from jobs.forward import Analyze, Classify, ComputePrior, Evaluate, Forward
from jobs.hyper_params import TuneTraining
from jobs.lattices import ImportLattices, LatticeConfidences, LatticeNBest, LatticeOracle, RescoreLattices
from jobs.lexicon import BuildLexicon, FetchCmudict
from jobs.lm import CompileNgram, Perplexity, TrainNgram
from jobs.pretrained import ImportCtcModel, ImportEncoder, ImportWhisper
from jobs.recognition import Recog, Rescore, TakeBest
from jobs.reports import Report
from jobs.rooms import SimulateRooms
from jobs.scoring import Score
from jobs.statistics import AnalyzeData
from jobs.text import BuildVocabulary, CorpusText, TokenizeText
from jobs.training import InitModel, Train
from jobs.tuning import ScaleTuning

__sis_preload__ = True

__all__ = [
    "Analyze",
    "AnalyzeData",
    "AvgCheckpoints",
    "BestCheckpoint",
    "BestModel",
    "BuildLexicon",
    "BuildVocabulary",
    "Classify",
    "CompareWordTimes",
    "CompileNgram",
    "ComputePrior",
    "ConcatCorpora",
    "CutRecordings",
    "CorpusText",
    "Evaluate",
    "ExportOnnx",
    "FetchCmudict",
    "FetchLibriSpeech",
    "FetchLibriSpeechText",
    "FilterCorpus",
    "ForcedAlignment",
    "Forward",
    "HoldOutSpeakers",
    "ImportCorpus",
    "ImportCtcModel",
    "ImportEncoder",
    "ImportLattices",
    "ImportWhisper",
    "InitModel",
    "LatticeConfidences",
    "LatticeNBest",
    "LatticeOracle",
    "NormalizeCorpus",
    "NormalizeText",
    "PackModel",
    "Perplexity",
    "PrepareAn4",
    "PrepareDigits",
    "PreparePrompts",
    "PseudoLabel",
    "Recog",
    "Report",
    "Rescore",
    "RescoreLattices",
    "RuntimeJob",
    "ScaleTuning",
    "Score",
    "SimulateRooms",
    "SplitCorpus",
    "SplitLibriSpeechDev",
    "SplitTimit",
    "SubsetCorpus",
    "SynthesizeCorpus",
    "SynthesizeText",
    "TakeBest",
    "TokenizeText",
    "Train",
    "TrainNgram",
    "TuneTraining",
    "upstream_jobs",
]
