"""Keys that the tasks with a model share."""

from runtime.specs._types import Count, File, PositiveInt
from runtime.specs.configs import DeviceConfig, Unhashed
from runtime.specs.models import ModelDef
from runtime.specs.ref import Ref
from runtime.specs.vocabulary import Vocabulary


class ModelConfig(DeviceConfig):
    model_def: ModelDef | Ref
    vocabulary: Vocabulary


class InferenceConfig(ModelConfig):
    """A task that uses a trained model. Its results do not depend on how the data is batched."""

    load: File
    """The checkpoint."""
    batch_size: Unhashed[PositiveInt] = 2_000_000
    """The longest length in a batch times the number of its sequences. For audio, in samples."""
    max_seqs: Unhashed[int] = 200
    num_workers: Unhashed[Count] = 0
    """Processes that read data ahead."""
