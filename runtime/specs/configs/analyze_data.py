"""The keys of the task that takes statistics of data."""

from runtime.specs._types import File
from runtime.specs.configs import Config
from runtime.specs.models import Features, LogMel
from runtime.specs.ref import Ref
from runtime.specs.sources import Source
from runtime.specs.vocabulary import Vocabulary


class AnalyzeDataConfig(Config, task="analyze_data", builds="runtime.tasks.analyze_data:run"):
    """Writes PREFIX.mean.txt and PREFIX.std_dev.txt of the inputs, and PREFIX.log_priors.txt of the labels."""

    analyze_dataset: File | Source
    vocabulary: Vocabulary | None = None
    features: LogMel | Features | Ref | None = None
    """For audio: take the statistics of these features, rather than of the samples."""
    data_key: str = "data"
    target: str = "classes"
    statistics_save_prefix: File = "statistics"
    dry_run: bool = False
