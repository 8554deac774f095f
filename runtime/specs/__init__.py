"""Options of models, trainings and searches. Importing them costs nothing: they need the standard library only."""

from runtime.specs._types import SpecError
from runtime.specs.decoders import Attention, LstmDecoder, NeuralLm, StatelessDecoder, Transducer, TransformerDecoder
from runtime.specs.hmm import Hmm
from runtime.specs.hyper_params import Between, OneOf
from runtime.specs.models import Blstm, Conformer, Ctc, LogMel, ModelDef, SpecAugment, Subsampling, TrainedModel
from runtime.specs.pretrained import CausalLm, HuggingFace, PretrainedCtc
from runtime.specs.ref import Ref
from runtime.specs.scoring import Normalization, ReportRow, ReportTuning
from runtime.specs.search import BeamSearch, Greedy, Ngram, Search
from runtime.specs.training import AdamW, Constant, InverseSqrt, Newbob, OneCycle, PerEpoch, Preload, Sgd, Training
from runtime.specs.vocabulary import Vocabulary

__all__ = [
    "AdamW",
    "Attention",
    "BeamSearch",
    "Between",
    "Blstm",
    "CausalLm",
    "Conformer",
    "Constant",
    "Ctc",
    "Greedy",
    "Hmm",
    "HuggingFace",
    "InverseSqrt",
    "LogMel",
    "LstmDecoder",
    "ModelDef",
    "NeuralLm",
    "Newbob",
    "Ngram",
    "Normalization",
    "OneCycle",
    "OneOf",
    "PerEpoch",
    "Preload",
    "PretrainedCtc",
    "Ref",
    "ReportRow",
    "ReportTuning",
    "Search",
    "Sgd",
    "SpecAugment",
    "SpecError",
    "StatelessDecoder",
    "Subsampling",
    "TrainedModel",
    "Training",
    "Transducer",
    "TransformerDecoder",
    "Vocabulary",
]
