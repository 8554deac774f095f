"""Language models."""

import json
import math
import os
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path
from typing import Any

from jobs._base import RuntimeJob
from runtime.specs import Ngram, Ref, Spec, TrainedModel, Vocabulary
from runtime.specs._base import field_values
from runtime.specs._types import Count, File, PositiveInt
from runtime.specs.configs import Config
from runtime.specs.configs.recognition import PerplexityConfig
from runtime.specs.configs.train_ngram import TrainNgramConfig
from runtime.specs.search import TextScorer
from sisyphus import Task, tk

# Sizes of ARPA files
_WORTH_COMPILING = 1 << 20  # A smaller one is read in less time than a job takes to start.
_LIGHT_WORK = 50 << 20


class TrainNgram(RuntimeJob, kind="train-ngram/1"):
    """An interpolated modified Kneser-Ney n-gram model of `text`: a corpus, or a file with one sentence per line.

    It counts in memory. Where the text is too small or too regular to estimate the discounts of an order, they are
    0.5, 1 and 1.5.
    """

    text: File
    order: PositiveInt
    vocabulary: Vocabulary | None = None
    """Model these labels instead of words. Each gets a probability, seen or not. A character vocabulary's space is
    spelled `<space>`."""
    prune: Sequence[Count] = ()
    """As lmplz's --prune: (0, 0, 1) leaves out the trigrams and longer n-grams that occur once. The counts must
    not fall, and the last holds for all higher orders. The labels of a vocabulary all stay."""

    def declare(self) -> None:
        self.out_arpa = self.output_path("lm.arpa.gz")
        self.config()

    def config(self) -> TrainNgramConfig:
        return TrainNgramConfig(
            text=self.text, order=self.order, vocabulary=self.vocabulary, prune=self.prune, output_file=self.out_arpa
        )


class CompileNgram(RuntimeJob, kind="compile-ngram/1", builds="runtime.tasks.compile_ngram:run"):
    """An ARPA file as tables that searches memory-map, so that they start at once and share the memory.

    A job that reads an ARPA file of 1 MiB or more asks for this one when it is about to run. No id depends on that.
    The tables take 12 bytes for each n-gram of the highest order and 24 for each other. Compiling takes up to 20 more
    for each n-gram of the largest order, and requests memory by the size of the file.
    """

    arpa: File

    def declare(self) -> None:
        self.out_file = self.output_path("lm.bin")
        """`Ngram(file=...)` and `merope transcribe --lm` also take this in place of the ARPA file."""

    def tasks(self) -> Iterator[Task]:
        file = self.arpa.get_path() if isinstance(self.arpa, tk.Path) else ""
        size = os.path.getsize(file) if os.path.isfile(file) else 0
        gibibytes = math.ceil(1 + size * (3.5 if file.endswith(".gz") else 1.25) / 2**30)
        rqmt = self.rqmt | {"mem": max(self.rqmt["mem"], gibibytes)}
        yield Task("run", resume="run", rqmt=rqmt, mini_task=0 < size < _LIGHT_WORK)


class NgramReader(RuntimeJob):
    """A job that has its large n-grams compiled first.

    They are added as inputs only when the job is about to run. So its id stays, and a finished job asks for nothing.
    """

    def __post_init__(self) -> None:
        self._compiled: dict[str, tk.Path] = {}
        self._has_to_ask = True
        super().__post_init__()

    def update(self) -> None:
        super().update()
        # Only once: RWTH's workers call this too, with paths that have lost their creators and so give other ids.
        if vars(self).pop("_has_to_ask", False):
            for value in field_values(self).values():
                _map_ngrams(value, self._ask_for_compiled)

    def launch(self, config: Config, file: tk.Path | None = None) -> None:
        compiled = vars(self).get("_compiled", {})  # An earlier release may have stored the job.
        super().launch(_map_ngrams(config, lambda lm, arpa: lm.replace(compiled=compiled.get(arpa.get_path()))), file)

    def _ask_for_compiled(self, lm: Ngram, arpa: tk.Path) -> Ngram:
        if not isinstance(arpa.creator, CompileNgram) and os.path.getsize(arpa.get_path()) >= _WORTH_COMPILING:
            self._compiled[arpa.get_path()] = self.add_input(CompileNgram(arpa).out_file)
        return lm


def _map_ngrams(value: Any, change: Callable[[Ngram, tk.Path], Ngram]) -> Any:
    """`value` with a change to each Ngram in it that has yet to be compiled."""
    if isinstance(value, Ngram):
        return change(value, value.file) if value.compiled is None and isinstance(value.file, tk.Path) else value
    if not isinstance(value, Spec):
        return value
    fields = field_values(value)
    changed = {name: new for name, old in fields.items() if (new := _map_ngrams(old, change)) is not old}
    return value.replace(**changed) if changed else value


class Perplexity(NgramReader, kind="perplexity/1"):
    """The perplexity of a language model on `text`: a corpus, or a file with one sentence per line.

    `out_perplexity` is per word, with the end of each sentence counted as one, so models of any labels can be compared.
    `out_stats` has the counts, and the perplexity per label.
    """

    lm: TextScorer | TrainedModel | Ref
    text: File

    default_rqmt = {"cpu": 1, "mem": 4, "time": 2}
    runs_model = True

    def declare(self) -> None:
        self.out_perplexity = self.output_var("perplexity")
        self.out_stats = self.output_path("perplexity.json")
        self.config()

    def config(self) -> PerplexityConfig:
        return PerplexityConfig(lm=self.lm, text=self.text, output_file=self.out_stats)

    def finish(self) -> None:
        self.out_perplexity.set(json.loads(Path(self.out_stats.get_path()).read_bytes())["word_perplexity"])
