"""Running a trained model over a corpus, other than to recognise it."""

from typing import Any, ClassVar

from jobs._base import RuntimeJob
from runtime.specs import TrainedModel
from runtime.specs._types import File
from runtime.specs.configs.forward import AnalyzeConfig, ClassifyConfig, EvalConfig, ForwardConfig, PriorConfig

_MODEL_RQMT: dict[str, float] = {"cpu": 1, "mem": 4, "time": 4}


class ComputePrior(RuntimeJob, kind="compute-prior/1"):
    """The label prior of a CTC model: the log of its posteriors averaged over the frames of `corpus`."""

    model: TrainedModel
    corpus: File

    default_rqmt: ClassVar[dict[str, float]] = _MODEL_RQMT
    runs_model = True

    def declare(self) -> None:
        self.out_prior = self.output_path("prior.txt")
        self.out_prior_xml = self.output_path("prior.xml")
        self.out_plot = self.output_path("prior.png")
        self.config()  # refuses a model that cannot do this

    def config(self) -> PriorConfig:
        return PriorConfig(**model_keys(self.model), forward_data=self.corpus, output_file=self.out_prior)


class Evaluate(RuntimeJob, kind="evaluate/1"):
    """The losses of a model on labelled data: a corpus, an HDF file or, for a language model, text."""

    model: TrainedModel
    data: File
    loss_name: str | None = None
    """The loss that is given for each sequence. By default, the model's first."""

    default_rqmt: ClassVar[dict[str, float]] = _MODEL_RQMT
    runs_model = True

    def declare(self) -> None:
        self.out_losses = self.output_var("losses")
        """A dict with keys such as "eval_loss_ctc"."""
        self.out_per_sequence = self.output_path("per_sequence.py.gz")
        """A dict from each tag to its "score", the sum of the loss, and its "seq_len"."""

    def config(self) -> EvalConfig:
        return EvalConfig(
            **model_keys(self.model),
            eval_datasets={"eval": self.data},
            eval_output_file=self.out_losses.get_path(),
            eval_output_file_per_seq=self.out_per_sequence,
            output_per_seq_file_format="py",
            output_per_seq_format=["seq_len", "score"],
            loss_name=self.loss_name,
        )


class Forward(RuntimeJob, kind="forward/1"):
    """A model's output for each sequence, as an HDF file."""

    model: TrainedModel
    data: File
    output: str | None = None
    """By default, the log-probabilities of CTC. "encoder" gives the encoder's frames."""

    default_rqmt: ClassVar[dict[str, float]] = _MODEL_RQMT
    runs_model = True

    def declare(self) -> None:
        self.out_hdf = self.output_path("output.hdf")
        self.config()  # refuses a model that cannot do this

    def config(self) -> ForwardConfig:
        return ForwardConfig(
            **model_keys(self.model),
            forward_data=self.data,
            forward_output_layer=self.output,
            output_file=self.out_hdf,
        )


class Classify(RuntimeJob, kind="classify/1"):
    """The best label of each frame, as a Python dict by tag."""

    model: TrainedModel
    data: File

    default_rqmt: ClassVar[dict[str, float]] = _MODEL_RQMT
    runs_model = True

    def declare(self) -> None:
        self.out_labels = self.output_path("labels.py.gz")
        self.config()  # refuses a model that cannot do this

    def config(self) -> ClassifyConfig:
        return ClassifyConfig(**model_keys(self.model), forward_data=self.data, output_file=self.out_labels)


class Analyze(RuntimeJob, kind="analyze/1"):
    """Frame error, confusion matrix, and statistics of parameters and activations."""

    model: TrainedModel
    data: File

    default_rqmt: ClassVar[dict[str, float]] = _MODEL_RQMT
    runs_model = True

    def declare(self) -> None:
        self.out_analysis = self.output_path("analysis.json")
        self.config()  # refuses a model that cannot do this

    def config(self) -> AnalyzeConfig:
        return AnalyzeConfig(**model_keys(self.model), forward_data=self.data, output_file=self.out_analysis)


def model_keys(model: TrainedModel) -> dict[str, Any]:
    return {"model_def": model.model_def, "vocabulary": model.vocabulary, "load": model.checkpoint}
