"""Running a trained model over a corpus, other than to recognise it."""

from typing import Any, ClassVar

from jobs._base import RuntimeJob
from runtime.specs import Attention, LogMel, TrainedModel, Transducer, Vocabulary
from runtime.specs._types import File
from runtime.specs.configs.forward import AnalyzeConfig, ClassifyConfig, EvalConfig, ForwardConfig
from runtime.specs.configs.tools import ExportConfig, part_file
from runtime.specs.configs.training import PriorConfig
from runtime.specs.configs.upkeep import AnalyzeDataConfig

_MODEL_RQMT: dict[str, float] = {"cpu": 1, "mem": 4, "time": 4}


class ComputePrior(RuntimeJob, kind="compute-prior/1"):
    """The label prior of a CTC model: the log of its posteriors averaged over the frames of `corpus`."""

    model: TrainedModel
    corpus: File

    default_rqmt: ClassVar[dict[str, float]] = _MODEL_RQMT

    def declare(self) -> None:
        self.out_prior = self.output_path("prior.txt")
        self.out_prior_xml = self.output_path("prior.xml")
        self.out_plot = self.output_path("prior.png")

    def config(self) -> PriorConfig:
        return PriorConfig(**_model_keys(self.model), forward_data=self.corpus, output_file=self.out_prior)


class Evaluate(RuntimeJob, kind="evaluate/1"):
    """The losses of a model on labelled data: a corpus, an HDF file or, for a language model, text."""

    model: TrainedModel
    data: File
    loss_name: str | None = None
    """The loss that is given for each sequence. By default, the model's first."""

    default_rqmt: ClassVar[dict[str, float]] = _MODEL_RQMT

    def declare(self) -> None:
        self.out_losses = self.output_var("losses")
        """A dict with keys such as "eval_loss_ctc"."""
        self.out_per_sequence = self.output_path("per_sequence.py.gz")

    def config(self) -> EvalConfig:
        return EvalConfig(
            **_model_keys(self.model),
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

    def declare(self) -> None:
        self.out_hdf = self.output_path("output.hdf")

    def config(self) -> ForwardConfig:
        return ForwardConfig(
            **_model_keys(self.model),
            forward_data=self.data,
            forward_output_layer=self.output,
            output_file=self.out_hdf,
        )


class Classify(RuntimeJob, kind="classify/1"):
    """The best label of each frame, as a Python dict by tag."""

    model: TrainedModel
    data: File

    default_rqmt: ClassVar[dict[str, float]] = _MODEL_RQMT

    def declare(self) -> None:
        self.out_labels = self.output_path("labels.py.gz")

    def config(self) -> ClassifyConfig:
        return ClassifyConfig(**_model_keys(self.model), forward_data=self.data, output_file=self.out_labels)


class Analyze(RuntimeJob, kind="analyze/1"):
    """Frame error, confusion matrix, and statistics of parameters and activations."""

    model: TrainedModel
    data: File

    default_rqmt: ClassVar[dict[str, float]] = _MODEL_RQMT

    def declare(self) -> None:
        self.out_analysis = self.output_path("analysis.json")

    def config(self) -> AnalyzeConfig:
        return AnalyzeConfig(**_model_keys(self.model), forward_data=self.data, output_file=self.out_analysis)


class AnalyzeData(RuntimeJob, kind="analyze-data/1"):
    """The mean and the standard deviation of the inputs in a corpus or an HDF file."""

    data: File
    vocabulary: Vocabulary | None = None
    """With it, the job also has `out_log_priors`."""
    features: LogMel | None = None
    """For audio: take the statistics of these features, rather than of the samples."""

    default_rqmt: ClassVar[dict[str, float]] = _MODEL_RQMT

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


class ExportOnnx(RuntimeJob, kind="export-onnx/1"):
    """A model as ONNX, checked with onnxruntime, and its graph as text. It needs the extra `onnx`."""

    model: TrainedModel

    default_rqmt: ClassVar[dict[str, float]] = {"cpu": 1, "mem": 8, "time": 1}
    extra = "onnx"

    def declare(self) -> None:
        self.out_onnx = self.output_path("model.onnx")
        by_family: dict[type, tuple[str, ...]] = {Transducer: ("predictor", "joint"), Attention: ("decoder",)}
        parts = by_family.get(type(self.model.model_def), ())
        self.out_parts = {part: self.output_path(part_file("model.onnx", part)) for part in parts}
        """What follows the encoder: "predictor" and "joint" of a transducer, "decoder" of an attention model."""
        self.out_graph = self.output_path("graph.txt")

    def config(self) -> ExportConfig:
        return ExportConfig(**_model_keys(self.model), output_file=self.out_onnx, output_graph=self.out_graph)


def _model_keys(model: TrainedModel) -> dict[str, Any]:
    return {"model_def": model.model_def, "vocabulary": model.vocabulary, "load": model.checkpoint}
