"""Models for use outside their experiment."""

import dataclasses
import json
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any, ClassVar, Self

from jobs._base import RuntimeJob
from jobs._graph import upstream_jobs
from jobs.forward import model_keys
from jobs.recognition import Recog, TakeBest
from jobs.scoring import Score
from runtime.specs import HuggingFace, ModelDef, Normalization, Search, SpecError, TrainedModel
from runtime.specs._base import field_values, walk
from runtime.specs._types import File
from runtime.specs.configs.tools import ExportConfig, part_file


class ExportOnnx(RuntimeJob, kind="export-onnx/1"):
    """A model as ONNX, checked with onnxruntime, and its graph as text. It needs the extra `onnx`."""

    model: TrainedModel
    int8: bool = False
    """Quantise linear layers, LSTMs and wav2vec 2.0's first convolutions. Outputs then depend slightly on the batch."""
    search: Search | None = None
    """What `merope transcribe` does with the export, in place of a greedy search. Its files are copied beside it."""
    dev: File | None = None
    """A corpus. With it, `out_wer` is the export's WER, and `out_float_wer` that without quantisation."""
    normalization: Normalization = Normalization()
    """For the WERs on `dev`."""

    default_rqmt: ClassVar[dict[str, float]] = {"cpu": 1, "mem": 8, "time": 1}
    extra = "onnx"

    def declare(self) -> None:
        self.out_onnx = self.output_path("model.onnx")
        parts = self.model.model_def.exported_parts if isinstance(self.model.model_def, ModelDef) else ()
        self.out_parts = {part: self.output_path(part_file("model.onnx", part)) for part in parts}
        """What follows the encoder: "predictor" and "joint" of a transducer, "decoder" of an attention model."""
        self.out_graph = self.output_path("graph.txt")
        if self.dev is not None:
            self._wers = self.output_path("wers.json")
            self.out_wer = self.output_var("wer")
            self.out_float_wer = self.output_var("float_wer")
        self.config()  # refuses a model that cannot do this

    def config(self) -> ExportConfig:
        return ExportConfig(
            **model_keys(self.model),
            output_file=self.out_onnx,
            output_graph=self.out_graph,
            int8=self.int8,
            exported_search=self.search,
            wer_corpus=self.dev,
            wer_normalization=self.normalization,
            output_wers=None if self.dev is None else self._wers,
        )

    def finish(self) -> None:
        if self.dev is not None:
            wers = json.loads(Path(self._wers.get_path()).read_bytes())
            self.out_wer.set(wers["int8" if self.int8 else "float32"])
            self.out_float_wer.set(wers["float32"])


class PackModel(RuntimeJob, kind="pack-model/1", builds="runtime.tasks.pack_model:run"):
    """`out_dir` is a model folder: weights as safetensors, the search with its files, and a card."""

    name: str
    """The title of the card."""
    model: TrainedModel
    search: Search | None = None
    """What the tools decode with by default."""
    scores: Mapping[str, File] = dataclasses.field(default_factory=dict)
    """For the card: the `out_score` of a Score, by test set."""
    data: str = ""
    """What the model was trained on."""
    credit: str = ""
    """Who made the data, and under which licence."""
    base_models: Sequence[str] = ()
    """The names on the hub of the models that it started from."""
    languages: Sequence[str] = ()
    """Codes such as "en"."""
    license: str = ""
    """Of the model, as the hub names it."""

    default_rqmt: ClassVar[dict[str, float]] = {"cpu": 1, "mem": 8, "time": 1}

    @classmethod
    def from_results(cls, name: str, results: Mapping[str, tuple[Recog | TakeBest, Score]], **options: Any) -> Self:
        """The model, the search and the WERs of what `asr.recognize` returns, and the base models found behind them."""
        recogs = [recog for recog, _ in results.values() if isinstance(recog, Recog)]
        if not recogs or len(recogs) < len(results):
            raise SpecError("A model folder holds one pass. Give it the results of asr.recognize, on one set at least.")
        model, search = recogs[0].model, recogs[0].search
        if len({Recog(each.model, recogs[0].corpus, each.search).job_id() for each in recogs}) > 1:
            raise SpecError("The results on a model's card must all come from that model, with one search.")
        arguments = [field_values(job) for job in upstream_jobs(recogs[0]) if isinstance(job, RuntimeJob)]
        names = {source.name for source in walk(arguments) if isinstance(source, HuggingFace) and source.name}
        scores = {test_set: score.out_score for test_set, (_, score) in results.items()}
        return cls(name, model, search, scores, **{"base_models": sorted(names), **options})

    def declare(self) -> None:
        if self.search is not None:
            self.search.check_model(self.model.model_def)
        self.out_dir = self.output_path("model", directory=True)
