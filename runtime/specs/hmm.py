"""The full-sum HMM."""

from collections.abc import Set

from runtime.specs._types import NonNegative, Positive, PositiveInt
from runtime.specs.models import Ability, AcousticModel


class Hmm(AcousticModel, kind="hmm/1", builds="runtime.models.families.hmm:Hmm"):
    """A left-to-right HMM for each label, with optional silence around words, trained on the sum over all alignments.

    Unlike CTC, it gives a word all the frames in which it is spoken, which suits `ForcedAlignment`. It recognises with
    a `LexiconSearch`. Costs are negative natural logs.
    """

    prior_scale: NonNegative
    """Posteriors are divided by their running mean to this power. With 0, silence tends to swallow most frames."""
    am_scale: Positive = 1.0
    """Below 1, more alignments stay in play."""
    states_per_label: PositiveInt = 1
    """Each has a class of its own and lasts at least one frame."""
    loop_cost: NonNegative = 0.0
    forward_cost: NonNegative = 0.0
    skip_cost: NonNegative | None = None
    """Of jumping over one state within a word. None forbids that."""
    silence_loop_cost: NonNegative = 0.0
    silence_entry_cost: NonNegative = 0.0

    def abilities(self) -> Set[Ability]:
        return {"lexicon_search", "alignment", "outputs", "export"}
