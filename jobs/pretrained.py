"""Models that others have trained."""

import json
from pathlib import Path
from typing import Any

from jobs._base import RuntimeJob
from runtime.specs import HuggingFace, PretrainedCtc, TrainedModel, Vocabulary
from runtime.specs.configs.pretrained import ImportCtcModelConfig


class ImportCtcModel(RuntimeJob, kind="import-ctc-model/1"):
    """A CTC model from Hugging Face, such as wav2vec 2.0. `out_model` goes into Recog or Train like any other."""

    source: HuggingFace
    lowercase: bool = False
    """Spell the labels in lower case, for corpora and language models that are."""

    default_rqmt = {"cpu": 1, "mem": 4, "time": 1}
    mini_task = True  # compute nodes often cannot download

    def declare(self) -> None:
        self.out_checkpoint = self.output_path("model.pt")
        self.out_vocabulary = Vocabulary(file=self.output_path("vocab.py"), unit="char")
        self._model_def = self.output_path("model_def.json")
        self._fields: dict[str, Any] = {name: self.output_var(f"model_{name}") for name in ("config", "preprocessor")}
        self.out_model = TrainedModel(
            model_def=PretrainedCtc(**self._fields), vocabulary=self.out_vocabulary, checkpoint=self.out_checkpoint
        )

    def config(self) -> ImportCtcModelConfig:
        return ImportCtcModelConfig(
            source=self.source,
            lowercase=self.lowercase,
            output_checkpoint=self.out_checkpoint,
            output_vocabulary=self.out_vocabulary.file,
            output_model_def=self._model_def,
        )

    def finish(self) -> None:
        """The fields travel as Variables, so that later configs and checkpoints spell them out."""
        values = json.loads(Path(self._model_def.get_path()).read_text(encoding="utf-8"))
        for name, variable in self._fields.items():
            variable.set(values[name])
