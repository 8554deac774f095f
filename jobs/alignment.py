"""Finding when each word of a transcript is spoken."""

from typing import ClassVar

from jobs._base import RuntimeJob
from runtime.specs import Fraction, Greedy, Positive, Search, TrainedModel, Windows
from runtime.specs._types import File
from runtime.specs.configs.alignment import AlignConfig, CompareWordTimesConfig


class ForcedAlignment(RuntimeJob, kind="forced-alignment/1"):
    """The best path through each transcript of `corpus`, by an `Hmm` or any model with CTC outputs."""

    model: TrainedModel
    corpus: File
    windows: Windows | None = None
    """For long recordings. Transcripts may then have case and punctuation that the vocabulary lacks, and passages may
    be missing or extra. Words that are not heard or cannot be spelled are left out, and named in the log."""

    default_rqmt: ClassVar[dict[str, float]] = {"cpu": 1, "mem": 4, "time": 4}
    runs_model = True

    def declare(self) -> None:
        self.out_alignment = self.output_path("alignment.hdf")
        """The class of each encoder frame, in RETURNN's layout, with the names of the classes."""
        self.out_word_times = self.output_path("word_times.ctm")
        """Each word's start and duration in its recording."""
        self.out_unaligned = self.output_path("unaligned.txt")
        """The tags of the utterances that are too short for their transcripts. The other files leave them out."""
        self.config()  # refuses a model that cannot do this

    def config(self) -> AlignConfig:
        return AlignConfig(
            model_def=self.model.model_def,
            vocabulary=self.model.vocabulary,
            load=self.model.checkpoint,
            forward_data=self.corpus,
            output_file=self.out_alignment,
            word_times_file=self.out_word_times,
            unaligned_file=self.out_unaligned,
            windows=self.windows,
        )


class CutRecordings(RuntimeJob, kind="cut-recordings/1", builds="runtime.tasks.cut_recordings:run"):
    """Cuts long recordings with running transcripts into the utterances of `out_corpus`, by what `model` recognises.

    The text stays as it is written. `out_dropped` lists what matches badly, with its reason and the recognised words,
    and `out_summary` counts it. `out_word_times` has the transcripts' words, as far as their passages were found.
    """

    model: TrainedModel
    corpus: File
    search: Search = Greedy()
    max_seconds: Positive = 20.0
    max_mismatch: Fraction = 0.2
    """The share of letters in which an utterance may differ from what is recognised. Each has it as the attribute
    "mismatch". Raise it for a weak model."""

    default_rqmt: ClassVar[dict[str, float]] = {"cpu": 1, "mem": 4, "time": 4}
    runs_model = True

    def declare(self) -> None:
        self.search.check_model(self.model.model_def)
        self.out_corpus = self.output_path("corpus.jsonl")
        self.out_dropped = self.output_path("dropped.jsonl")
        self.out_summary = self.output_path("summary.json")
        self.out_word_times = self.output_path("word_times.ctm")


class CompareWordTimes(RuntimeJob, kind="compare-word-times/1"):
    """How far the starts and ends of words in the CTM file `word_times` lie from those in `reference`."""

    word_times: File
    reference: File
    """A CTM file of the same transcripts."""

    mini_task: ClassVar[bool] = True

    def declare(self) -> None:
        self.out_errors = self.output_path("errors.json")
        """The mean and median error, and the percentage within 20, 50 and 100 ms. The words of recordings that only the
        reference has are counted as `words_left_out`."""

    def config(self) -> CompareWordTimesConfig:
        return CompareWordTimesConfig(word_times=self.word_times, reference=self.reference, output_file=self.out_errors)
