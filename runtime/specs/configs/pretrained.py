from runtime.specs._types import File
from runtime.specs.configs import Config
from runtime.specs.pretrained import HuggingFace


class ImportCtcModelConfig(Config, task="import_ctc_model", builds="runtime.tasks.import_ctc_model:run"):
    """Turns a CTC model from Hugging Face into a checkpoint and a vocabulary."""

    source: HuggingFace
    lowercase: bool = False
    output_checkpoint: File
    output_vocabulary: File
    output_model_def: File
    """JSON with the fields of a `PretrainedCtc`."""
