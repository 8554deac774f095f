"""A model that RETURNN trained."""

from collections.abc import Sequence, Set

from runtime.specs._types import File, PositiveInt
from runtime.specs.models import Ability, ModelDef


class ReturnnCtc(ModelDef, kind="returnn-ctc/1", builds="runtime.returnn.ctc:Ctc"):
    """The CTC network that the `get_model` of a config for RETURNN or MiniReturnn builds. It must read raw audio.

    The scores are an output of RETURNN's `forward_step`. Without one, they are the first result of
    `network(audio [B, T, 1], lengths)`, or the last of them if that is a list. Audio gets the preemphasis and the
    peak normalisation of the config's OggZipDataset.
    """

    config: Sequence[File] | File
    """The config of the training, and any that add to it, such as one with a `forward_step`."""
    sample_rate: PositiveInt = 16000
    blank: int = -1
    """Its index among the network's classes. The vocabulary may list it there, or leave it out."""
    output: str | None = None
    """The name of the output. By default, the first."""

    executes_files = True

    def abilities(self) -> Set[Ability]:
        return {"search", "lexicon_search", "lattices", "alignment", "outputs"}
