"""Forced alignment, and the check of its word times."""

from runtime.specs._types import File
from runtime.specs.configs import Config
from runtime.specs.configs.models import InferenceConfig
from runtime.specs.models import require_ability
from runtime.specs.windows import Windows


class AlignConfig(InferenceConfig, task="align", builds="runtime.tasks.align:run"):
    """Forced alignment of a corpus with its transcripts."""

    forward_data: File
    """A corpus with transcripts."""
    output_file: File
    """HDF: the class of each frame."""
    word_times_file: File
    """CTM"""
    unaligned_file: File
    """The tags of the utterances that are too short for their transcripts, one a line."""
    windows: Windows | None = None

    def validate(self) -> None:
        require_ability(self.model_def, "alignment")


class CompareWordTimesConfig(Config, task="compare_word_times", builds="runtime.tasks.compare_word_times:run"):
    """Measures the word boundaries of one CTM file against those of another."""

    word_times: File
    reference: File
    output_file: File
