"""Second passes over word lattices.

`lattices` is the `out_lattices` of a job, or another tool's lattices in HTK's SLF: a folder, a list of files, or one
file. `scales` are signed, by the name of the score, and replace those that the lattices come with. They can be the
`out_tuned` of a ScaleTuning.
"""

from collections.abc import Iterable, Mapping, Sequence
from typing import Literal

from jobs._base import RuntimeJob
from jobs.lm import NgramReader
from jobs.recognition import Recog
from runtime.specs import Normalization, Ref, SpecError, TrainedModel
from runtime.specs._types import File, NonNegative, Positive, PositiveInt, is_deferred
from runtime.specs.configs.recognition import RescoreLatticesConfig
from runtime.specs.search import TextScorer

_OTHER_TOOLS_SCORES = ("am", "lm", "words")


class ImportLattices(RuntimeJob, kind="import-lattices/1", builds="runtime.tasks.lattices:import_lattices"):
    """Another tool's lattices as `out_lattices`. The other jobs read them directly, unless they need these options."""

    lattices: File
    """In HTK's SLF: a folder, a file that lists files, or one file with any number of lattices."""
    case: Literal["keep", "lower", "upper"] = "keep"
    non_words: Sequence[str] = ()
    """Such as "[NOISE]" or "sp". The usual marks for silence and for the ends of a sentence are known."""
    encoding: str | None = None
    """Of the files, and of the bytes that they write as octal escapes."""

    def declare(self) -> None:
        self.out_lattices = self.output_path("lattices", directory=True)


class LatticeNBest(RuntimeJob, kind="lattice-nbest/1", builds="runtime.tasks.lattices:write_lists"):
    """The best sentences of lattices. `out_best`, `out_nbest` and `out_scores` are as in Recog."""

    lattices: File
    size: PositiveInt = 100
    """The most sentences for each utterance. They differ in their words."""
    scales: Mapping[str, float] | None = None
    """Signed scales by score name, such as the `out_tuned` of a ScaleTuning. They override the lattices' own."""
    score_names: Sequence[str] | None = None
    """The keys of `out_scores`. By default all scores, which in other tools' lattices are taken to be "am", "lm" and
    "words". They may also have "pronunciation", "ngram", "duration" and "x1" to "x9"."""

    def declare(self) -> None:
        names = self.score_names or _score_names(self.lattices)[0]
        _check_names(self.lattices, names)
        _check_names(self.lattices, self.scales)
        self.out_best = self.output_path("best_search_results.py.gz")
        self.out_nbest = self.output_path("search_out.py.gz")
        self.out_scores = {name: self.output_path(f"scores/{name}.py.gz") for name in names}


class LatticeOracle(RuntimeJob, kind="lattice-oracle/1", builds="runtime.tasks.lattice_oracle:run"):
    """The least word error rate of any paths through the lattices, as `out_wer`, in percent.

    `out_best` holds those paths, and `out_density` the number of links with a word for each word of the references.
    """

    lattices: File
    references: File
    """A corpus, or any other format that `merope score` reads."""
    normalization: Normalization = Normalization()
    """Applied to each word of a lattice by itself."""

    def declare(self) -> None:
        self.out_wer = self.output_var("wer")
        self.out_density = self.output_var("density")
        self.out_best = self.output_path("best_search_results.py.gz")


class LatticeConfidences(RuntimeJob, kind="lattice-confidences/1", builds="runtime.tasks.lattices:write_confidences"):
    """The best paths as `out_best`, and as `out_ctm` with the posterior probability of each word."""

    lattices: File
    corpus: File | None = None
    """Says where each utterance lies in its recording. Without it, each counts as a recording of its own."""
    scales: Mapping[str, float] | None = None
    """As in LatticeNBest."""
    sharpness: Positive = 1.0
    """Multiplies all scales, once the larger of those of "am" and "lm" is 1. Lower it if confidences are too high."""

    def declare(self) -> None:
        _check_names(self.lattices, self.scales)
        self.out_best = self.output_path("best_search_results.py.gz")
        self.out_ctm = self.output_path("search.ctm")


class RescoreLattices(NgramReader, kind="rescore-lattices/1"):
    """Gives lattices the scores of a language model, as `out_lattices`. `out_best` holds their best paths.

    An n-gram gives each path its exact score. Any other LM follows the best `histories` word sequences through each
    node, and lets each of the others go on as the one of those that ends most alike. So the best path has its exact
    score, and all paths have if no node is reached by more sequences.
    """

    lattices: File
    name: str
    """A score of this name is replaced, and keeps its scale. A new one starts with the scale of "lm", or else 0.5."""
    scorer: TextScorer | TrainedModel | Ref
    scales: Mapping[str, float] | None = None
    """As in LatticeNBest. `out_lattices` carries them."""
    histories: PositiveInt = 16
    threshold: NonNegative | None = None
    """First drop the links on which every path is so far behind the best, by the old scores under `scales`."""

    default_rqmt = {"cpu": 1, "mem": 4, "time": 4}
    runs_model = True

    def declare(self) -> None:
        self.out_lattices = self.output_path("lattices", directory=True)
        self.out_best = self.output_path("best_search_results.py.gz")
        if self.name == "words":
            raise SpecError('In lattices, the score "words" is the number of words. Give this one another name.')
        _check_names(self.lattices, self.scales, new=[self.name])
        self.config()

    def config(self) -> RescoreLatticesConfig:
        return RescoreLatticesConfig(
            lattices=self.lattices,
            name=self.name,
            scorer=self.scorer,
            scales={} if self.scales is None else self.scales,
            histories=self.histories,
            threshold=self.threshold,
            output_lattices=self.out_lattices,
            output_best=self.out_best,
        )


def _score_names(lattices: object) -> tuple[list[str], bool]:
    """The scores that the graph knows `lattices` to have, and whether those are all."""
    job = getattr(lattices, "creator", None)
    if isinstance(job, Recog):
        return job.search.score_names(), True
    if isinstance(job, ImportLattices):
        return _score_names(job.lattices)
    if isinstance(job, RescoreLattices):
        names, are_all = _score_names(job.lattices)
        return list(dict.fromkeys([*names, job.name])), are_all
    return list(_OTHER_TOOLS_SCORES), False


def _check_names(lattices: object, names: Iterable[str] | None, new: Sequence[str] = ()) -> None:
    known, are_all = _score_names(lattices)
    if names is None or not are_all or is_deferred(names):
        return
    for name in names:
        if name not in (*known, *new):
            raise SpecError(f"The lattices have no score {name!r}. They have {known}.")
