"""Statistics of data."""

from typing import ClassVar

from jobs._base import RuntimeJob
from runtime.specs import Features, LogMel, Ref, Vocabulary
from runtime.specs._types import File
from runtime.specs.configs.analyze_data import AnalyzeDataConfig


class AnalyzeData(RuntimeJob, kind="analyze-data/1"):
    """The mean and the standard deviation of the inputs in a corpus or an HDF file."""

    data: File
    vocabulary: Vocabulary | None = None
    """With it, the job also has `out_log_priors`."""
    features: LogMel | Features | Ref | None = None
    """For audio: take the statistics of these features, rather than of the samples."""

    default_rqmt: ClassVar[dict[str, float]] = {"cpu": 1, "mem": 4, "time": 4}

    def declare(self) -> None:
        self.out_mean = self.output_path("statistics.mean.txt")
        self.out_std_dev = self.output_path("statistics.std_dev.txt")
        if self.vocabulary is not None:
            self.out_log_priors = self.output_path("statistics.log_priors.txt")

    def config(self) -> AnalyzeDataConfig:
        return AnalyzeDataConfig(
            analyze_dataset=self.data,
            vocabulary=self.vocabulary,
            features=self.features,
            statistics_save_prefix=self.out_mean.get_path().removesuffix(".mean.txt"),
        )
