"""Recognition, and second passes over its N-best lists."""

import os
import shutil
from collections.abc import Iterator, Mapping

from jobs._base import RuntimeJob
from jobs.lm import NgramReader
from runtime.specs import Ref, SpecError, TrainedModel
from runtime.specs._types import File
from runtime.specs.configs.recognition import RescoreConfig, SearchConfig, TakeBestConfig
from runtime.specs.search import Search, TextScorer
from sisyphus import Task, tk

_BEST_FILE = "best_search_results.py.gz"
_NBEST_FILE = "search_out.py.gz"


class Recog(NgramReader, kind="recog/1"):
    """Recognises a corpus. `set_options(shards=8)` spreads the work over array tasks.

    `batch_size` (in samples), `max_seqs` and `num_workers` are set in the same way. Of hypotheses that split the same
    words into different labels, only the best is listed.
    """

    model: TrainedModel
    corpus: File
    search: Search
    lattices: bool = False
    """Also write `out_lattices`, a folder of word lattices in HTK's SLF. The search then recombines hypotheses, which
    makes room in its beam, so a few results may differ. The N-best lists are drawn from the lattices. With a
    BeamSearch, times are those at which labels are emitted, and a pause under 0.15 s counts towards the next word."""

    default_rqmt = {"cpu": 1, "mem": 4, "time": 2}
    runs_model = True

    def declare(self) -> None:
        self.out_best = self.output_path(_BEST_FILE)
        """The best words of each utterance."""
        self.out_nbest = self.output_path(_NBEST_FILE)
        """All hypotheses, best first, with their combined scores."""
        self.out_scores = {name: self.output_path(f"scores/{name}.py.gz") for name in self.search.score_names()}
        """For each of the search's score names, the same hypotheses with that score, unscaled."""
        self.out_ctm = self.output_path("search.ctm")
        """The best words, timed by their best alignment. An attention model uses its CTC outputs; without any, labels
        are spread evenly (Whisper follows its attention). A confidence is the product of the probabilities of the
        word's labels. Words stay within their segments, so sclite scores the file against an STM as it is, unless
        segments of one channel overlap."""
        self.out_stats = self.output_path("stats.json")
        """`audio_seconds`, `compute_seconds` and `real_time_factor`. This is the wall time of the model and the search,
        without loading, compiling, reading audio and timing the words."""
        self.out_lattices = self.output_path("lattices", directory=True) if self.lattices else None
        self._scores_folder = self.output_path("scores", directory=True)
        self._shard_folder = self.output_path("shards")
        self.config()  # refuses a search that does not fit the model now

    def config(self) -> SearchConfig:
        return SearchConfig(
            model_def=self.model.model_def,
            vocabulary=self.model.vocabulary,
            load=self.model.checkpoint,
            corpus=self.corpus,
            search=self.search,
            output_best=self.out_best,
            output_nbest=self.out_nbest,
            output_scores=self._scores_folder,
            output_ctm=self.out_ctm,
            output_stats=self.out_stats,
            output_lattices=self.out_lattices if self.lattices else None,  # a job that 0.1.0 stored has none
            shard_folder=self._shard_folder,
        )

    def tasks(self) -> Iterator[Task]:
        shards = self.options.get("shards", 1)
        if shards == 1:
            yield from super().tasks()
        else:
            yield Task("run_shard", resume="run_shard", rqmt=self.rqmt, args=range(1, shards + 1))
            yield Task("run", resume="run", rqmt={**self.rqmt, "gpu": 0}, mini_task=True)

    def run_shard(self, shard: int) -> None:
        folder = self._shard_folder.get_path()
        os.makedirs(folder, exist_ok=True)
        config = self.config().replace(shard=shard, shards=self.options["shards"])
        self.launch(config, tk.Path(f"{folder}/config.{shard}.py"))

    def finish(self) -> None:
        shutil.rmtree(self._shard_folder.get_path(), ignore_errors=True)


class Rescore(NgramReader, kind="rescore/1"):
    """Adds a score called `name` to N-best lists. A hypothesis that the scorer cannot spell or align gets -inf."""

    scores: Mapping[str, File]
    """The `out_scores` of a Recog or of another Rescore."""
    name: str
    scorer: TextScorer | TrainedModel | Ref
    """A language model; an acoustic model, which sums over all alignments of each hypothesis; or a Ref that takes a
    `device` and gives a function from sentences to scores."""
    corpus: File | None = None
    """The audio, for an acoustic model."""

    default_rqmt = {"cpu": 1, "mem": 4, "time": 2}
    runs_model = True

    def declare(self) -> None:
        if not self.scores:
            raise SpecError("Rescore needs at least one N-best file in scores, such as the out_scores of a Recog.")
        if self.name in self.scores:
            raise SpecError(f"There are scores named {self.name!r} already. Give Rescore another name.")
        self.out_nbest = self.output_path(_NBEST_FILE)
        """The hypotheses with the new score."""
        self.out_scores = {**self.scores, self.name: self.out_nbest}
        """`scores`, and `out_nbest` under `name`."""
        self.config()

    def config(self) -> RescoreConfig:
        nbest = self.scores[min(self.scores)]
        return RescoreConfig(nbest=nbest, scorer=self.scorer, corpus=self.corpus, output_file=self.out_nbest)


class TakeBest(RuntimeJob, kind="take-best/1"):
    """Reranks N-best lists, without a search. `out_best` and `out_nbest` are as in Recog.

    Ties and infinite scores are treated as in ScaleTuning.
    """

    scores: Mapping[str, File]
    scales: Mapping[str, float]
    """A signed scale for each name in `scores`, such as the `out_tuned` of a ScaleTuning."""

    mini_task = True

    def declare(self) -> None:
        self.out_best = self.output_path(_BEST_FILE)
        self.out_nbest = self.output_path(_NBEST_FILE)
        self.config()

    def config(self) -> TakeBestConfig:
        scores = dict(sorted(self.scores.items()))  # The order is no part of the id, so it must not decide ties.
        return TakeBestConfig(scores=scores, scales=self.scales, output_best=self.out_best, output_nbest=self.out_nbest)
