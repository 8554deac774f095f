"""Training data that is made of several corpora."""

from collections.abc import Mapping

from runtime.errors import suggestion
from runtime.specs._base import Spec
from runtime.specs._types import File, Positive, SpecError


class Mix(Spec, kind="mix/1"):
    """Several corpora, or texts, to train on. By default, a pass has each utterance once."""

    corpora: Mapping[str, File]
    """The name becomes each utterance's attribute "corpus"."""
    weights: Mapping[str, Positive] | None = None
    """Their shares of the audio, or of the labels of text, in any scale. A pass is as long as all corpora together."""
    repeats: Mapping[str, Positive] | None = None
    """Instead of weights: how often a pass goes through a corpus, such as 3 or 0.25. Once, for those not named."""

    def validate(self) -> None:
        if not self.corpora:
            raise SpecError("Mix needs at least one corpus")
        if self.weights is not None and self.repeats is not None:
            raise SpecError("Mix takes either weights or repeats")
        for name in self.weights or self.repeats or ():
            if name not in self.corpora:
                raise SpecError(f"Mix has no corpus {name!r}. {suggestion(name, self.corpora)}")
        if self.weights is not None and (absent := sorted(self.corpora.keys() - self.weights.keys())):
            raise SpecError(f"Mix needs a weight for {absent[0]!r} too")
