"""The steps of a recognition experiment: train, choose a checkpoint, tune, recognise, report."""

import dataclasses
import os
from collections.abc import Callable, Mapping, Sequence
from typing import Any, Literal, TypeVar

from jobs import (
    AvgCheckpoints,
    BestCheckpoint,
    BestModel,
    BuildLexicon,
    ComputePrior,
    FetchCmudict,
    InitModel,
    PackModel,
    Recog,
    Report,
    Rescore,
    ScaleTuning,
    Score,
    TakeBest,
    Train,
)
from jobs.wiring.corpora import Data
from runtime.specs import (
    BeamSearch,
    Greedy,
    LexiconSearch,
    Mix,
    ModelDef,
    Normalization,
    Preload,
    Ref,
    Search,
    SpecError,
    TextScorer,
    TrainedModel,
    Training,
    Vocabulary,
)
from sisyphus import tk

__all__ = [
    "GREEDY",
    "VERBATIM",
    "Results",
    "Run",
    "Scores",
    "best_by_wer",
    "combine",
    "link_model",
    "pack",
    "prior",
    "recognize",
    "report",
    "rescore",
    "train",
    "tune_scales",
    "with_phones",
]

GREEDY = Greedy()
"""The default search."""
VERBATIM = Normalization()
"""The default normalisation: words are compared as they are."""

Scores = Mapping[str, str | os.PathLike[str]]
"""An N-best file for each score name, such as the `out_scores` of a Recog."""
Results = Mapping[str, tuple[Recog | TakeBest, Score]]
"""For each test set, the job that made the hypotheses and the job that scored them."""
_Bounds = Mapping[str, tuple[float, float]]
_Tunable = TypeVar("_Tunable", BeamSearch, LexiconSearch)


@dataclasses.dataclass(frozen=True)
class Run:
    """A training, and the models that can be taken from it."""

    job: Train

    def last(self) -> TrainedModel:
        """The last epoch."""
        return self.job.out_model

    def best(self, index: int = 0) -> TrainedModel:
        """The epoch with the lowest dev loss, or with `index=1` the second lowest."""
        return BestCheckpoint(self.last(), self.job.out_model_dir, self.job.out_learning_rates, index=index).out_model

    def average(self, best: int) -> TrainedModel:
        """Checkpoint averaging over the `best` epochs with the lowest dev losses."""
        if best > self.job.training.epochs:
            raise SpecError(f"Cannot average {best} epochs of a training that has {self.job.training.epochs}")
        return AvgCheckpoints([self.best(index) for index in range(best)]).out_model


def with_phones(
    data: Data,
    lexicon: str | os.PathLike[str] | None = None,
    *,
    missing: Literal["error", "guess"] = "error",
    word_final: bool = False,
    strip_stress: bool = False,
) -> Data:
    """`data` with phones as its labels. They come from `lexicon`, by default CMUdict without stress.

    `missing` and `strip_stress` are as in BuildLexicon, and `word_final` as in Vocabulary.
    """
    source = FetchCmudict().out_lexicon if lexicon is None else lexicon
    job = BuildLexicon(source, [data.train, data.dev, data.text], missing, strip_stress)
    job.add_alias(f"{data.name}/lexicon")
    return dataclasses.replace(data, vocabulary=Vocabulary(file=job.out_lexicon, unit="phone", word_final=word_final))


def train(
    name: str,
    model: ModelDef | Ref | TrainedModel,
    data: Data,
    training: Training,
    preload: Sequence[Preload] = (),
    *,
    mix: Mix | None = None,
    eval_datasets: Mapping[str, tk.Path] | None = None,
) -> Run:
    """Train a definition from scratch, or fine-tune a `TrainedModel`, which keeps its own vocabulary.

    `name` labels the learning curve and the link in `alias/`; it is in no id of a model.
    A `mix` is trained on in place of `data.train`. `eval_datasets` are further dev sets.
    """
    if not isinstance(model, TrainedModel):
        model = InitModel(model, data.vocabulary, seed=training.seed, preload=preload).out_model
    elif preload:
        raise SpecError("This model has its weights already. To use preload, give its model_def.")
    job = Train(model, mix or data.train, data.dev, training, eval_datasets or None)
    job.add_alias(f"{data.name}/{name}")
    return Run(job)


def best_by_wer(
    models: Sequence[TrainedModel], dev: tk.Path, search: Search = GREEDY, normalization: Normalization = VERBATIM
) -> TrainedModel:
    """The model with the lowest WER on `dev`. Of two that tie, the first. Pass the `normalization` that you report."""
    for model in models:
        _require_words(model, search)
    scores = [Score(Recog(model, dev, search).out_best, dev, normalization) for model in models]
    wers: list[Any] = [score.out_wer for score in scores]  # Variables
    return BestModel(models, wers).out_model


def link_model(name: str, model: TrainedModel) -> None:
    """Make `output/<name>.pt` a target: the checkpoint, which is all that `merope transcribe` needs."""
    assert isinstance(model.checkpoint, tk.Path), "only the output of a job can be linked"
    tk.register_output(f"{name}.pt", model.checkpoint)


def prior(model: TrainedModel, corpus: tk.Path) -> tk.Path:
    """The label prior of a CTC model or an HMM, for the `prior` of a search."""
    return ComputePrior(model, corpus).out_prior


def tune_scales(
    model: TrainedModel,
    dev: tk.Path,
    search: _Tunable,
    normalization: Normalization = VERBATIM,
    *,
    bounds: _Bounds | None = None,
) -> _Tunable:
    """`search` with the scales that are best for the N-best lists that it finds on `dev`.

    The length reward moves by 1 at most, since the lists lack the insertions and deletions that a search far from this
    one would make. To go further, tune the result again. Other scales range from 0 to 2 unless they have `bounds`.
    Keep a prior's below 1, as with `{"prior": (0, 0.7)}`: above that, a search inserts labels that are never spoken.
    """
    start = search.all_scales() if isinstance(search.scales, Mapping) else search.scales  # or a tuning's Variable
    length = start["length"] / start["am"]
    scores = Recog(model, dev, search).out_scores
    bounds = {"length": (length - 1, length + 1), **(bounds or {})}
    return search.replace(scales=_best_scales(scores, dev, normalization, bounds))


def _best_scales(
    scores: Scores,
    dev: tk.Path,
    normalization: Normalization,
    bounds: _Bounds,
    acoustic: Sequence[str] = ("am",),
) -> Any:
    """A Variable, which stands in for {name: signed scale} until the tuning has run.

    The `acoustic` scores share a scale of 1 equally.
    """
    fixed = dict.fromkeys(acoustic, 1 / len(acoustic))
    negative = [name for name in ("prior", "ilm") if name in scores]
    return ScaleTuning(
        scores, dev, fixed=fixed, negative=negative, bounds=bounds, normalization=normalization
    ).out_tuned


def recognize(
    model: TrainedModel, tests: Mapping[str, tk.Path], search: Search, normalization: Normalization = VERBATIM
) -> Results:
    """Recognise and score each test set."""
    _require_words(model, search)
    recogs = {name: Recog(model, corpus, search) for name, corpus in tests.items()}
    return {name: (recog, Score(recog.out_best, tests[name], normalization)) for name, recog in recogs.items()}


def _require_words(model: TrainedModel, search: Search) -> None:
    if model.vocabulary is not None and model.vocabulary.unit == "phone" and isinstance(search, Greedy | BeamSearch):
        raise SpecError(f"{type(search).__name__} gives this model's phones. To get words, use a LexiconSearch.")


def rescore(
    model: TrainedModel,
    data: Data,
    search: BeamSearch | LexiconSearch,
    lm: TextScorer,
    normalization: Normalization = VERBATIM,
) -> Results:
    """Recognise each test set, rescore its N-best lists with `lm`, and score. The scales are tuned on dev."""

    def scores(corpus: tk.Path) -> Scores:
        return Rescore(Recog(model, corpus, search).out_scores, "rescoring_lm", lm).out_scores

    return _second_pass(scores, data, normalization)


def combine(
    models: Sequence[TrainedModel],
    data: Data,
    search: BeamSearch | LexiconSearch,
    normalization: Normalization = VERBATIM,
) -> Results:
    """System combination: the first model makes N-best lists with `search`, and all models score them.

    Their scores count equally, and the other scales are tuned on dev. They may differ in family and labels.
    """
    if len(models) < 2:
        raise SpecError(f"combine needs at least two models, not {len(models)}. For one, use recognize.")
    others = {f"am_{number}": model for number, model in enumerate(models[1:], 2)}

    def scores(corpus: tk.Path) -> Scores:
        lists: Scores = Recog(models[0], corpus, search).out_scores
        return {**lists, **{name: Rescore(lists, name, model, corpus).out_nbest for name, model in others.items()}}

    return _second_pass(scores, data, normalization, acoustic=["am", *others])


def _second_pass(
    scores: Callable[[tk.Path], Scores], data: Data, normalization: Normalization, acoustic: Sequence[str] = ("am",)
) -> Results:
    scales = _best_scales(scores(data.dev), data.dev, normalization, {"length": (-5, 5)}, acoustic)
    passes = {name: TakeBest(scores(corpus), scales) for name, corpus in data.tests.items()}
    return {name: (job, Score(job.out_best, data.tests[name], normalization)) for name, job in passes.items()}


def report(name: str, results: Mapping[str, Results], data: Data | None = None, **options: Any) -> Report:
    """Make `output/<name>/` a target. `options` are those of `Report.from_results`, such as `baseline` and `audio`."""
    about: dict[str, Any] = {"description": data.description, "credit": data.credit} if data else {}
    page = Report.from_results(name, results, **about | options)
    tk.register_output(name, page.out_dir)
    return page


def pack(name: str, results: Results, data: Data | None = None, **options: Any) -> PackModel:
    """Make `output/<name>/` a target: a model folder with the model, the search and the WERs of `results`.

    `options` are those of `PackModel`, such as `languages` and `license`.
    """
    about: dict[str, Any] = {"data": f"{data.name}. {data.description}", "credit": data.credit} if data else {}
    job = PackModel.from_results(name, results, **about | options)
    tk.register_output(name, job.out_dir)
    return job
