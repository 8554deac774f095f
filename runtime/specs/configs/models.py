"""Keys that the tasks with a model share."""

from collections.abc import Sequence

from runtime.specs._types import Count, File, PositiveInt
from runtime.specs.configs import DeviceConfig, Unhashed
from runtime.specs.models import ModelDef
from runtime.specs.ref import Ref
from runtime.specs.training import Preload
from runtime.specs.vocabulary import Vocabulary


class ModelConfig(DeviceConfig):
    model_def: ModelDef | Ref
    vocabulary: Vocabulary | None = None
    """A model of your own may do without one."""
    dry_run: bool = False
    """Do the work, but keep no file."""
    log_batch_size: Unhashed[bool] = False
    """Log the shapes and the padding of each batch."""
    torch_log_memory_usage: Unhashed[bool] = False
    """Log the memory in use before each batch."""


class InferenceConfig(ModelConfig):
    """A task that uses a trained model. Its results do not depend on how the data is batched."""

    load: File | None = None
    """The checkpoint. Without it, epoch `load_epoch` of the prefix `model`, or else its last."""
    extra_weights: Sequence[Preload] = ()
    """Weights that complete those of the checkpoint, or replace them."""
    batch_size: Unhashed[PositiveInt] = 2_000_000
    """The longest length in a batch times the number of its sequences. For audio, in samples."""
    max_seqs: Unhashed[int] = 200
    """The most sequences in a batch."""
    num_workers: Unhashed[Count] = 0
    """Data loader processes."""
