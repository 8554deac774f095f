"""Models from Hugging Face, which need the extra `hf`."""

import dataclasses
from collections.abc import Mapping, Sequence, Set
from typing import Any, Literal

from runtime.errors import abridged
from runtime.specs._base import Spec
from runtime.specs._types import File, PositiveInt, SpecError, is_deferred
from runtime.specs.models import Ability, Encoder, Features, LogMel, ModelDef, SpecAugment
from runtime.specs.ref import Ref
from runtime.specs.search import TextScorer

_MOST_LAYERS = 100  # stands for the depth of an encoder until its import has run


class HuggingFace(
    Spec, kind="hugging-face/1", builds="runtime.models.pretrained.importing.recognizer:import_recognizer"
):
    """Where a model comes from: the hub, or a folder that `save_pretrained` wrote."""

    name: str | None = None
    """Such as "distilbert/distilgpt2"."""
    revision: str | None = None
    """A commit, tag or branch on the hub. Only a commit ties a job's id to the weights."""
    folder: File | None = None
    """With the tokenizer and the feature extractor."""

    def validate(self) -> None:
        if (self.name is None) == (self.folder is None):
            raise SpecError("HuggingFace takes either the name of a model on the hub, or a folder")
        if self.folder is not None and self.revision is not None:
            raise SpecError("HuggingFace.revision goes with a name, not with a folder")


class PretrainedCtc(ModelDef, kind="pretrained-ctc/1", builds="runtime.models.pretrained.ctc:PretrainedCtc"):
    """A CTC model of transformers that reads waveforms, such as wav2vec 2.0. ImportCtcModel fills it in.

    Its parameters are `encoder.*` and `ctc_output.*`. In training, it encodes one utterance at a time.
    """

    config: Mapping[str, Any]
    """The model's config.json. With it here, a checkpoint needs neither the hub nor the folder."""
    preprocessor: Mapping[str, Any]
    """Its `sampling_rate` and `do_normalize`."""
    overrides: Mapping[str, Any] = dataclasses.field(default_factory=dict)
    """Changes to `config` for fine-tuning, such as {"mask_time_prob": 0.1, "layerdrop": 0.0}."""

    def abilities(self) -> Set[Ability]:
        return {"search", "lexicon_search", "lattices", "alignment", "outputs", "export"}


class PretrainedFeatures(Features, kind="pretrained-features/1", builds="runtime.models.pretrained.encoders:features"):
    """What a `PretrainedEncoder` reads: the waveform, or Whisper's log-mel energies. ImportEncoder fills it in."""

    preprocessor: Mapping[str, Any]


class PretrainedEncoder(Encoder, kind="pretrained-encoder/1", builds="runtime.models.pretrained.encoders:encoder"):
    """The encoder of wav2vec 2.0, HuBERT, WavLM, XLS-R or Whisper. ImportEncoder fills it in.

    Its parameters are `encoder.network.*`, with the names that they have in transformers.
    """

    config: Mapping[str, Any]
    weights: File | None
    """A new model starts from these. A checkpoint does not need the file, and holds None here."""
    layers: PositiveInt | None = None
    """Keeps only so many of the lowest layers."""
    overrides: Mapping[str, Any] = dataclasses.field(default_factory=dict)
    """Changes to `config`, such as {"mask_time_prob": 0.1, "layerdrop": 0.0}."""

    passing_files = ("weights",)

    def depth(self) -> int:
        if is_deferred(self.config):
            return self.layers or _MOST_LAYERS
        return self.layers or self.config["encoder_layers" if self._is_whisper() else "num_hidden_layers"]

    def inner_layers(self) -> Sequence[int]:
        offers_them = is_deferred(self.config) or self._is_whisper() or masks_padding({**self.config, **self.overrides})
        return range(1, self.depth()) if offers_them else ()

    def check_input(self, features: Features | Ref, spec_augment: SpecAugment | Ref | None) -> None:
        if isinstance(features, LogMel):
            raise SpecError("A PretrainedEncoder reads features of its own. Give the model features=JOB.out_features.")
        if isinstance(spec_augment, SpecAugment) and not is_deferred(self.config) and not self._is_whisper():
            raise SpecError(
                "SpecAugment needs a spectrum, but this encoder reads the waveform. It masks its own frames: "
                'see "mask_time_prob" and "mask_feature_prob" in its config, which `overrides` changes.'
            )

    def validate(self) -> None:
        if self.layers is not None and self.layers > (whole := self.replace(layers=None).depth()):
            raise SpecError(f"PretrainedEncoder.layers is {self.layers}, but the encoder has only {whole}")
        if self.overrides.get("apply_spec_augment") and self._is_whisper():
            raise SpecError("overrides: Whisper's encoder ignores apply_spec_augment. Give the model a spec_augment.")

    def _is_whisper(self) -> bool:
        return self.config["model_type"] == "whisper"


def masks_padding(config: Mapping[str, Any]) -> bool:
    """Whether a network that reads the waveform keeps padding out of its frames, once past its first convolutions."""
    leaks = config.get("add_adapter") or config.get("conv_pos_batch_norm")
    return config["model_type"] in ("wav2vec2", "hubert", "wavlm") and not leaks


class Whisper(ModelDef, kind="whisper/1", builds="runtime.models.pretrained.whisper.model:Whisper"):
    """Whisper, with its own vocabulary. ImportWhisper fills it in. Its parameters are `encoder.*` and `decoder.*`."""

    config: Mapping[str, Any]
    preprocessor: Mapping[str, Any]
    generation: Mapping[str, Any]
    """The ids of its special tokens, the tokens that a search leaves out, and the heads that tell word times."""
    language: str | None = None
    """A code such as "en". Without one, the language of each utterance is detected."""
    translate: bool = False
    """Into English, rather than transcribing."""
    fill_window: bool = True
    """Each utterance is padded to 30 s, as in Whisper's training. Without that, a short one costs far less, but the
    model needs fine-tuning."""
    overrides: Mapping[str, Any] = dataclasses.field(default_factory=dict)
    """Changes to `config` for fine-tuning, such as {"dropout": 0.1}."""

    def abilities(self) -> Set[Ability]:
        return {"search", "internal_lm"}

    def validate(self) -> None:
        if ignored := [key for key in ("apply_spec_augment", "decoder_layerdrop") if self.overrides.get(key)]:
            raise SpecError(f"overrides: Whisper ignores {ignored[0]}. Regularise with dropout or Training.transforms.")
        codes = sorted(self.generation["languages"])
        if not codes and (self.language not in (None, "en") or self.translate):
            raise SpecError('This Whisper only transcribes English. Choose a model whose name does not end in ".en".')
        if codes and self.language not in (None, *codes):
            raise SpecError(f"Whisper has no language {self.language!r}. Its codes are {abridged(codes, len(codes))}.")


class CausalLm(TextScorer, kind="causal-lm/1", builds="runtime.models.pretrained.causal_lm:CausalLmScorer"):
    """A left-to-right language model of transformers, such as GPT-2, to rescore with.

    The score is the natural-log probability of the hypothesis and its `ending`. A hypothesis longer than the model's
    context is scored in windows that overlap by half.
    """

    source: HuggingFace
    case: Literal["keep", "lower", "sentence"] = "keep"
    """How a hypothesis is written for the model. "sentence" is lower case with a capital first letter.
    Such models have seen little upper-case text."""
    prefix: str = ""
    """Text that the model reads before each hypothesis, and that is not scored."""
    ending: str | None = None
    """Text that is scored after each hypothesis, such as ".". By default, the model's end-of-text token."""

    scores_beginnings = True
