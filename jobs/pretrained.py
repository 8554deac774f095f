"""Models that others have trained."""

import json
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from jobs._base import RuntimeJob
from runtime.specs import (
    HuggingFace,
    Normalization,
    PretrainedCtc,
    PretrainedEncoder,
    PretrainedFeatures,
    TrainedModel,
    Vocabulary,
    Whisper,
)
from runtime.specs._base import field_values
from runtime.specs.configs.pretrained import ImportCtcModelConfig
from sisyphus import tk


class ImportCtcModel(RuntimeJob, kind="import-ctc-model/1"):
    """A CTC model from Hugging Face, such as wav2vec 2.0. `out_model` goes into Recog or Train like any other.

    It must read the waveform and spell in characters; models of phonemes or on spectral features (w2v-BERT) are
    refused. The blank becomes the last class, and the word delimiter a space. Where the config and the tokenizer
    disagree on the blank, or class 0 is fairseq's <s>, the blank is the class that the model predicts on noise.
    """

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
        _set_fields(self._fields, self._model_def)


class ImportWhisper(RuntimeJob, kind="import-whisper/1", builds="runtime.tasks.import_whisper:run"):
    """Whisper from Hugging Face, as `out_model`. `out_normalization` scores English as Whisper's authors do."""

    source: HuggingFace
    language: str | None = None
    """A code such as "de". Without one, it is detected for each utterance. Give it for fine-tuning too."""
    translate: bool = False
    """Translate into English."""
    fill_window: bool = True
    """Pad each utterance to 30 s, as in Whisper's training. Without that, short ones cost far less, but the model needs
    fine-tuning."""

    default_rqmt = {"cpu": 1, "mem": 8, "time": 1}
    mini_task = True

    def declare(self) -> None:
        self.out_checkpoint = self.output_path("model.pt")
        self.out_vocabulary = Vocabulary(file=self.output_path("tokenizer.json"), unit="byte_bpe")
        self.out_normalization = Normalization(whisper_english=self.output_path("normalizer.json"))
        self._model_def = self.output_path("model_def.json")
        names = ("config", "preprocessor", "generation")
        self._fields: dict[str, Any] = {name: self.output_var(f"model_{name}") for name in names}
        model_def = Whisper(
            **self._fields, language=self.language, translate=self.translate, fill_window=self.fill_window
        )
        self.out_model = TrainedModel(
            model_def=model_def, vocabulary=self.out_vocabulary, checkpoint=self.out_checkpoint
        )

    def task_arguments(self) -> dict[str, Any]:
        files = {
            "out_checkpoint": self.out_checkpoint,
            "out_tokenizer": self.out_vocabulary.file,
            "out_spellings": self.out_normalization.whisper_english,
            "out_fields": self._model_def,
        }
        return field_values(self) | files

    def finish(self) -> None:
        _set_fields(self._fields, self._model_def)


class ImportEncoder(RuntimeJob, kind="import-encoder/1", builds="runtime.tasks.import_encoder:run"):
    """The encoder of a model from Hugging Face, with or without a head: wav2vec 2.0, HuBERT, WavLM, XLS-R or Whisper.

    `out_features` and `out_encoder` fit every family. A new model with them starts from the pretrained weights.
    Whisper's encoder gets no padding, and longer audio in windows of 30 s. The others run in batches, except for
    convolutions that normalise over time, as in the base models. Related ones, such as data2vec, run one utterance at
    a time.
    """

    source: HuggingFace

    default_rqmt = {"cpu": 1, "mem": 8, "time": 1}
    mini_task = True

    def declare(self) -> None:
        self._values = self.output_path("fields.json")
        self._fields: dict[str, Any] = {name: self.output_var(f"model_{name}") for name in ("config", "preprocessor")}
        self.out_features = PretrainedFeatures(preprocessor=self._fields["preprocessor"])
        self.out_encoder = PretrainedEncoder(config=self._fields["config"], weights=self.output_path("encoder.pt"))

    def task_arguments(self) -> dict[str, Any]:
        return field_values(self) | {"out_weights": self.out_encoder.weights, "out_fields": self._values}

    def finish(self) -> None:
        _set_fields(self._fields, self._values)


def _set_fields(variables: Mapping[str, tk.Variable], file: tk.Path) -> None:
    """The fields of a spec travel as Variables, so that later configs and checkpoints spell them out."""
    values = json.loads(Path(file.get_path()).read_text(encoding="utf-8"))
    for name, variable in variables.items():
        variable.set(values[name])
