"""Running a trained model over a corpus, other than to recognise it."""

from typing import ClassVar

from jobs._base import RuntimeJob
from runtime.specs import TrainedModel
from runtime.specs._types import File
from runtime.specs.configs.training import PriorConfig


class ComputePrior(RuntimeJob, kind="compute-prior/1"):
    """The label prior of a CTC model: the log of its posteriors averaged over the frames of `corpus`."""

    model: TrainedModel
    corpus: File

    default_rqmt: ClassVar[dict[str, float]] = {"cpu": 1, "mem": 4, "time": 4}

    def declare(self) -> None:
        self.out_prior = self.output_path("prior.txt")
        self.out_prior_xml = self.output_path("prior.xml")
        self.out_plot = self.output_path("prior.png")

    def config(self) -> PriorConfig:
        return PriorConfig(
            model_def=self.model.model_def,
            vocabulary=self.model.vocabulary,
            load=self.model.checkpoint,
            forward_data=self.corpus,
            output_file=self.out_prior,
        )
