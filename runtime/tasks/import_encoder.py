"""Take the encoder out of a model from Hugging Face."""

import logging
from pathlib import Path

from runtime.errors import DataError
from runtime.formats.atomic import write_json
from runtime.formats.checkpoint import write_checkpoint
from runtime.models.pretrained.loading import MASK_EMBEDDING, load, load_weights, location
from runtime.models.pretrained.networks import plain_config
from runtime.models.pretrained.waveform import waveform_preprocessor
from runtime.models.pretrained.whisper.features import whisper_preprocessor
from runtime.specs import HuggingFace

log = logging.getLogger(__name__)


def run(source: HuggingFace, out_weights: Path, out_fields: Path) -> None:
    config = load("AutoConfig", source)
    is_whisper = config.model_type == "whisper"
    if not is_whisper and not hasattr(config, "conv_stride"):
        raise DataError(
            f"{location(source)} is a {config.model_type} model. Only Whisper, and models that read the waveform as "
            "wav2vec 2.0 does, such as HuBERT, WavLM and XLS-R, can be imported."
        )
    extractor = load("AutoFeatureExtractor", source)
    network, absent = load_weights("AutoModel", source, optional=MASK_EMBEDDING)
    encoder = network.encoder if is_whisper else network
    weights = {name: tensor for name, tensor in encoder.state_dict().items() if name not in absent}
    write_checkpoint(out_weights, {"model": weights})
    preprocessor = whisper_preprocessor(extractor) if is_whisper else waveform_preprocessor(extractor)
    write_json(out_fields, {"config": plain_config(network.config), "preprocessor": preprocessor})
    log.info(
        "Imported the encoder of a %s model, with %s parameters", config.model_type, f"{encoder.num_parameters():,}"
    )
