"""Searches, and the language models that are fused into them or rescore their output."""

import dataclasses
import math
from collections.abc import Mapping
from typing import ClassVar, Literal

from runtime.errors import suggestion
from runtime.specs._base import Spec, is_ours
from runtime.specs._types import File, NonNegative, Positive, PositiveInt, SpecError, is_deferred
from runtime.specs.models import ModelDef, TrainedModel, require_ability
from runtime.specs.ref import Ref
from runtime.specs.vocabulary import Vocabulary
from runtime.specs.windows import Windows

DEFAULT_SCALES = {"am": 1.0, "lm": 0.5, "prior": -0.2, "ilm": -0.2, "ctc": 0.4, "length": 0.0}


class TextScorer(Spec):
    """Gives each sentence a score, so that Rescore can use it."""

    fusable: ClassVar[bool] = False
    """Whether it also scores label by label, and so can be the `lm` of a `BeamSearch`."""
    scores_beginnings: ClassVar[bool] = False
    """Whether it also has `beginnings(sentences)`, without their ends. RescoreLattices then prunes better."""


class Ngram(TextScorer, kind="ngram/1", builds="runtime.search.ngram_scorer:NgramLm"):
    """A back-off LM in an ARPA file, plain or gzipped. One over words goes with any model, whatever its labels.

    A search refuses an LM that does not fit the model's labels, or is in another case or script. As in KenLM, a file
    without `<unk>` or `<UNK>` gives unknown words a log10 probability of -100.
    """

    file: File
    vocabulary: Vocabulary | None = None
    """For an LM over characters or subwords: the vocabulary that its text was split with."""
    unknown_penalty: NonNegative = 2.0
    """For an LM over words: a word that it lacks costs as much as <unk>, and this many nats for each of its letters
    (UTF-8 bytes). At 0, scores equal KenLM's, but running words together into one unknown word comes cheap."""
    compiled: File | None = None
    """What CompileNgram has made of `file`. Jobs fill it in themselves. It is ignored once `file` has changed."""

    fusable = True
    passing_files = ("compiled",)


class Search(Spec):
    """How a model's output is turned into hypotheses."""

    max_labels_per_second: Positive = 50.0
    """Limits the length of a hypothesis where the frames do not: for attention models and standard transducers."""
    precision: Literal["float32", "tf32", "bfloat16", "float16"] = "float32"
    """Of the networks, for speed on a GPU. With fewer bits, close hypotheses may swap, also from batch to batch."""
    windows: Windows | None = None
    """For long recordings. Without it, each utterance goes into the model whole."""

    def score_names(self) -> list[str]:
        """The scores that each hypothesis carries."""
        return ["am", "length"]

    def all_scales(self) -> dict[str, float]:
        """The signed scale of each of `score_names`."""
        return {name: DEFAULT_SCALES[name] for name in self.score_names()}

    def check_model(self, model_def: ModelDef | Ref) -> None:
        """Refuse a model that this search cannot decode, as far as its spec tells."""
        require_ability(model_def, "search")

    def check_lattices(self, model_def: ModelDef | Ref) -> None:
        """Refuse if this search gives no lattices, or none with this model."""
        raise SpecError(f"{type(self).__name__} gives no lattices. Use a BeamSearch.")

    def list_size(self) -> int:
        """The most hypotheses that it returns."""
        return 1


class Greedy(Search, kind="greedy/1"):
    """The likeliest symbol at each step. The score "am" is that of the one path taken."""


class BeamSearch(Search, kind="beam-search/1"):
    """Looks for the hypotheses with the highest sum of scaled scores, and returns up to `size` of them."""

    size: PositiveInt
    """The beam size: hypotheses kept in each step."""
    lm: Ngram | TextScorer | TrainedModel | Ref | None = None
    """Shallow fusion. Adds the score "lm". A neural LM needs the vocabulary of the acoustic model."""
    prior: File | None = None
    """The output of ComputePrior. Adds the score "prior": the sum of the log priors of a hypothesis's labels,
    renormalised without the blank. Unlike a prior on frames, it can be rescaled on N-best lists."""
    internal_lm: bool = False
    """For transducers and attention. Adds the score "ilm": a transducer's labels, without the blank, when its encoder
    gives zeros; or an attention decoder that attends to nothing."""
    ctc: bool = False
    """For attention. Adds the score "ctc" of the model's CTC outputs, which guards against skips and loops."""
    scales: Mapping[str, float] = dataclasses.field(default_factory=dict)
    """Signed scales by the name of the score, or the `out_tuned` of a ScaleTuning. The defaults are 1 for "am", 0.5
    for "lm", -0.2 for "prior" and "ilm", 0.4 for "ctc" and 0 for "length", which counts labels."""
    threshold: Positive = 30.0
    """A hypothesis that falls this far behind the best one is dropped."""
    candidates: PositiveInt = 32
    """In each step, only so many labels are tried: those that the acoustic model likes best."""
    lattice_context: PositiveInt = 1
    """For a Recog with lattices: hypotheses are recombined if they agree in so many last words, and in all that an
    n-gram or a stateless predictor sees. Raise it for a neural LM or an LSTM predictor, which see more."""

    def score_names(self) -> list[str]:
        optional = {
            "lm": self.lm is not None,
            "prior": self.prior is not None,
            "ilm": self.internal_lm,
            "ctc": self.ctc,
        }
        return ["am", *(name for name, present in optional.items() if present), "length"]

    def all_scales(self) -> dict[str, float]:
        return super().all_scales() | dict(self.scales)

    def check_model(self, model_def: ModelDef | Ref) -> None:
        super().check_model(model_def)
        if self.internal_lm:
            require_ability(model_def, "internal_lm")
        if self.ctc:
            require_ability(model_def, "joint_ctc")

    def check_lattices(self, model_def: ModelDef | Ref) -> None:
        require_ability(model_def, "lattices")

    def list_size(self) -> int:
        return self.size

    def validate(self) -> None:
        if isinstance(self.lm, TrainedModel):
            require_ability(self.lm.model_def, "language_model")
        if isinstance(self.lm, TextScorer) and not self.lm.fusable:
            raise SpecError(f"{type(self.lm).__name__} scores whole sentences only. Apply it with Rescore.")
        _check_scales(self)


class LexiconSearch(Search, kind="lexicon-search/1"):
    """A beam search that finds only listed words, for CTC and the HMM. A hypothesis is scored by its best alignment.

    The words are those of `lm`. A model of phones says them as its lexicon does, and any other spells them.
    """

    lm: Ngram | None = None
    """Over words. Adds the score "lm". Without it, all words of the lexicon are equally likely."""
    lexicon: File | None = None
    """Takes the place of the model's own, or of spelling. The costs of its variants count towards the score "am"."""
    beyond_lm: bool = False
    """Also find the words of the lexicon that `lm` lacks, at its `unknown_penalty`."""
    prior: File | None = None
    """The output of ComputePrior. Adds the score "prior": for CTC once for each label, for an HMM for each frame."""
    scales: Mapping[str, float] = dataclasses.field(default_factory=dict)
    """As in BeamSearch, but "lm" is 1 unless given, and "length" counts words."""
    size: PositiveInt = 64
    """The length of the N-best lists. It does not change the best hypothesis."""
    threshold: Positive = 25.0
    """A path that falls this far behind the best one is dropped. Raise it with the LM's scale."""
    max_active: PositiveInt = 2000
    """About so many paths at most go on to the next frame."""
    lattice_threshold: Positive = 10.0
    """A lattice keeps the words of the paths that end within this of the best one."""

    def score_names(self) -> list[str]:
        return ["am", *(name for name in ("lm", "prior") if getattr(self, name) is not None), "length"]

    def all_scales(self) -> dict[str, float]:
        return super().all_scales() | ({} if self.lm is None else {"lm": 1.0}) | dict(self.scales)

    def check_model(self, model_def: ModelDef | Ref) -> None:
        """A family of the user's that can be searched at all shows only in its job whether it is CTC."""
        if isinstance(model_def, ModelDef) and (is_ours(type(model_def)) or "search" not in model_def.abilities()):
            require_ability(model_def, "lexicon_search")

    def check_lattices(self, model_def: ModelDef | Ref) -> None:
        """It has them with every model that it can search."""

    def list_size(self) -> int:
        return self.size

    def validate(self) -> None:
        if isinstance(self.lm, Ngram) and self.lm.vocabulary is not None:
            raise SpecError("A LexiconSearch takes an Ngram over words, which has no vocabulary.")
        _check_scales(self)


def _check_scales(search: BeamSearch | LexiconSearch) -> None:
    where = f"{type(search).__name__}.scales"
    for name, scale in search.scales.items():
        if name not in search.score_names():
            raise SpecError(
                f"{where} names {name!r}, but this search has no such score. " + suggestion(name, search.score_names())
            )
        if not is_deferred(scale):
            _check_scale(where, name, scale)


def _check_scale(where: str, name: str, scale: float) -> None:
    if not math.isfinite(scale):
        raise SpecError(f"{where}[{name!r}] must be finite, not {scale}")
    if name == "am" and scale <= 0:
        raise SpecError(f"{where}['am'] must be above 0, not {scale}")
    if name in ("lm", "ctc") and scale < 0:
        raise SpecError(f"{where}[{name!r}] must be at least 0, not {scale}: scores are log probabilities")
