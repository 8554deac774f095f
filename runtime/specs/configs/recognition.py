"""Configs of the tasks that search, and that rescore what a search found."""

import dataclasses
import re
from collections.abc import Mapping

from runtime.specs._types import File, NonNegative, PositiveInt, SpecError
from runtime.specs.configs import Config, DeviceConfig, Unhashed
from runtime.specs.configs.models import InferenceConfig
from runtime.specs.models import ModelDef, TrainedModel, require_ability
from runtime.specs.ref import Ref
from runtime.specs.search import Search, TextScorer


class SearchConfig(InferenceConfig, task="search", builds="runtime.tasks.search:run"):
    """Recognises a corpus."""

    corpus: File
    search: Search
    output_best: File
    output_nbest: File | None = None
    """With the scaled sum of each hypothesis's scores."""
    output_scores: File | None = None
    """A folder that gets NAME.py.gz for each score: the same hypotheses, with that score unscaled."""
    output_ctm: File | None = None
    """The best hypotheses with word times and confidences, for sclite."""
    output_stats: File | None = None
    output_lattices: File | None = None
    """A folder that gets TAG.lat.gz for each utterance. The N-best lists are then drawn from the lattices."""
    shards: Unhashed[PositiveInt] = 1
    """The number of parts that the corpus is dealt into, to be searched side by side."""
    shard: PositiveInt | None = None
    """Search only this part, and leave the result in `shard_folder`. Without it, the run takes the parts that it
    finds there, searches the others, and writes the outputs."""
    shard_folder: File | None = None

    def validate(self) -> None:
        self.search.check_model(self.model_def)
        if self.output_lattices is not None:
            self.search.check_lattices(self.model_def)
            if self.search.windows is not None:
                raise SpecError("A search in windows gives no lattices. Cut the recordings into utterances instead.")
        if self.shard is not None and (self.shard > self.shards or self.shard_folder is None):
            raise SpecError(f"shard {self.shard} needs a shard_folder, and at least that many shards")


class RescoreConfig(DeviceConfig, task="rescore", builds="runtime.tasks.rescore:run"):
    """Gives the hypotheses of an N-best file new scores."""

    nbest: File
    scorer: TextScorer | TrainedModel | Ref
    corpus: File | None = None
    """The audio, if the scorer is an acoustic model."""
    output_file: File
    batch_size: Unhashed[PositiveInt] = 2_000_000
    """For an acoustic model: the longest utterance of a batch, in samples, times the number of its utterances."""
    batch_characters: Unhashed[PositiveInt] = 10_000
    """For a language model: the longest sentence of a batch times the number of its sentences."""

    def validate(self) -> None:
        if not isinstance(self.scorer, TrainedModel) or not isinstance(self.scorer.model_def, ModelDef):
            return
        abilities, vocabulary = self.scorer.model_def.abilities(), self.scorer.vocabulary
        if "language_model" not in abilities:
            if not ("lexicon_search" in abilities and vocabulary is not None and vocabulary.unit == "phone"):
                require_ability(self.scorer.model_def, "search")
            if self.corpus is None:
                raise SpecError("Rescoring with an acoustic model needs the corpus that was recognised.")


class RescoreLatticesConfig(DeviceConfig, task="rescore_lattices", builds="runtime.tasks.rescore_lattices:run"):
    """Gives lattices the scores of a language model. RescoreLattices explains the keys."""

    lattices: File
    name: str
    scorer: TextScorer | TrainedModel | Ref
    scales: Mapping[str, float] = dataclasses.field(default_factory=dict)
    histories: PositiveInt = 16
    threshold: NonNegative | None = None
    output_lattices: File
    output_best: File | None = None

    def validate(self) -> None:
        if self.name == "words" or not re.fullmatch(r"[\w.-]+", self.name):
            raise SpecError(f'A score cannot be named {self.name!r}. Use letters, digits and "_.-", but not "words".')
        if isinstance(self.scorer, TrainedModel):
            require_ability(self.scorer.model_def, "language_model")


class PerplexityConfig(DeviceConfig, task="perplexity", builds="runtime.tasks.perplexity:run"):
    """Measures how well a language model predicts a text."""

    lm: TextScorer | TrainedModel | Ref
    text: File
    """A corpus, or a file with one sentence per line."""
    output_file: File
    batch_characters: Unhashed[PositiveInt] = 10_000

    def validate(self) -> None:
        if isinstance(self.lm, TrainedModel):
            require_ability(self.lm.model_def, "language_model")


class TakeBestConfig(Config, task="take_best", builds="runtime.tasks.take_best:run"):
    """Ranks N-best lists by the scaled sum of their scores."""

    scores: Mapping[str, File]
    """An N-best file for each name. All list the same hypotheses."""
    scales: Mapping[str, float]
    """A signed scale for each name."""
    output_best: File
    output_nbest: File | None = None

    def validate(self) -> None:
        if not self.scores or self.scales.keys() != self.scores.keys():
            raise SpecError(
                f"There are scores named {sorted(self.scores)} and scales named {sorted(self.scales)}. "
                "Give one scale for each score; 0 leaves a score out."
            )
