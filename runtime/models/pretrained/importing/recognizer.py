"""What `HuggingFace` builds: the tools take such a model without a job that imports it."""

from runtime.errors import DataError
from runtime.models.pretrained.importing.ctc import import_ctc
from runtime.models.pretrained.importing.imported import Imported
from runtime.models.pretrained.importing.whisper import import_whisper
from runtime.models.pretrained.loading import load, location
from runtime.specs import HuggingFace


def import_recognizer(source: HuggingFace) -> Imported:
    config = load("AutoConfig", source)
    if config.model_type == "whisper":
        return import_whisper(source)
    if not hasattr(config, "conv_stride"):
        raise DataError(
            f"{location(source)} is a {config.model_type} model. Of the models of transformers, name Whisper or a "
            "CTC model that reads the waveform, such as wav2vec 2.0."
        )
    return import_ctc(source)
