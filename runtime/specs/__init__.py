"""Options of models, trainings and searches. Importing them costs nothing: they need the standard library only."""

from runtime.specs._base import Spec
from runtime.specs._types import Count, File, Fraction, NonNegative, Positive, PositiveInt, Range, SpecError
from runtime.specs.augmentation import AddNoise, Gain, JoinUtterances, Reverberate, SampleSubwords, TimeWarp
from runtime.specs.configs import Config, DeviceConfig, Unhashed
from runtime.specs.configs.training import Cleanup
from runtime.specs.decoders import (
    Attention,
    Decoder,
    LstmDecoder,
    NeuralLm,
    StatelessDecoder,
    Transducer,
    TransformerDecoder,
)
from runtime.specs.hmm import Hmm
from runtime.specs.hyper_params import Between, HyperParam, OneOf
from runtime.specs.mixing import Mix
from runtime.specs.models import (
    AcousticModel,
    Blstm,
    Conformer,
    Ctc,
    Encoder,
    Features,
    LogMel,
    ModelDef,
    SpecAugment,
    Subsampling,
    TrainedModel,
)
from runtime.specs.pretrained import CausalLm, HuggingFace, PretrainedCtc, Whisper
from runtime.specs.ref import Ref
from runtime.specs.scoring import Normalization, ReportRow, ReportTuning
from runtime.specs.search import BeamSearch, Greedy, Ngram, Search, TextScorer
from runtime.specs.training import (
    AdamW,
    Constant,
    InverseSqrt,
    Lora,
    Newbob,
    OneCycle,
    Optimizer,
    PerEpoch,
    Preload,
    Schedule,
    Sgd,
    Training,
    Transform,
)
from runtime.specs.vocabulary import Vocabulary

__all__ = [
    "AcousticModel",
    "AdamW",
    "AddNoise",
    "Attention",
    "BeamSearch",
    "Between",
    "Blstm",
    "CausalLm",
    "Cleanup",
    "Config",
    "Conformer",
    "Constant",
    "Count",
    "Ctc",
    "Decoder",
    "DeviceConfig",
    "Encoder",
    "Features",
    "File",
    "Fraction",
    "Gain",
    "Greedy",
    "Hmm",
    "HuggingFace",
    "HyperParam",
    "InverseSqrt",
    "JoinUtterances",
    "LogMel",
    "Lora",
    "LstmDecoder",
    "Mix",
    "ModelDef",
    "NeuralLm",
    "Newbob",
    "Ngram",
    "NonNegative",
    "Normalization",
    "OneCycle",
    "OneOf",
    "Optimizer",
    "PerEpoch",
    "Positive",
    "PositiveInt",
    "Preload",
    "PretrainedCtc",
    "Range",
    "Ref",
    "ReportRow",
    "ReportTuning",
    "Reverberate",
    "SampleSubwords",
    "Schedule",
    "Search",
    "Sgd",
    "Spec",
    "SpecAugment",
    "SpecError",
    "StatelessDecoder",
    "Subsampling",
    "TextScorer",
    "TimeWarp",
    "TrainedModel",
    "Training",
    "Transducer",
    "Transform",
    "TransformerDecoder",
    "Unhashed",
    "Vocabulary",
    "Whisper",
]
