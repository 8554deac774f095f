"""The Zipformer encoder."""

from collections.abc import Sequence
from typing import Any, Literal, Self

from runtime.specs._types import Count, Fraction, PositiveInt, SpecError
from runtime.specs.models import Encoder, require_odd

_SIZES: dict[str, dict[str, Any]] = {
    "tiny": {
        "layers": (1, 1, 1, 1),
        "dims": (64, 96, 128, 96),
        "feed_forward_dims": (192, 256, 384, 256),
        "downsampling": (1, 2, 4, 2),
        "heads": (2, 4, 4, 4),
        "kernels": (15, 15, 15, 15),
        "channels": (8, 16, 32),
        "bypass_warmup_steps": 0,
    },
    "small": {
        "layers": (2, 2, 2, 2, 2, 2),
        "dims": (192, 256, 256, 256, 256, 256),
        "feed_forward_dims": (512, 768, 768, 768, 768, 768),
    },
    "medium": {
        "layers": (2, 2, 3, 4, 3, 2),
        "dims": (192, 256, 384, 512, 384, 256),
        "feed_forward_dims": (512, 768, 1024, 1536, 1024, 768),
    },
    "large": {
        "layers": (2, 2, 4, 5, 4, 2),
        "dims": (192, 256, 512, 768, 512, 256),
        "feed_forward_dims": (512, 768, 1536, 2048, 1536, 768),
    },
}


class Zipformer(Encoder, kind="zipformer/1", builds="runtime.models.encoders.zipformer.encoder:Zipformer"):
    """Stacks of blocks, of which the middle ones run at lower frame rates. It is made for ScaledAdam and Eden.

    The first six options have one entry for each stack. `Zipformer.of_size` fills them in. Unlike icefall's, it has
    rotary positions and neither Balancer nor Whitener, so it cannot load icefall's checkpoints. It offers no layers
    for `intermediate_ctc`.
    """

    layers: Sequence[PositiveInt]
    dims: Sequence[PositiveInt]
    feed_forward_dims: Sequence[PositiveInt]
    downsampling: Sequence[PositiveInt] = (1, 2, 4, 8, 4, 2)
    """Relative to the convolutions in front, which halve the features' frame rate."""
    heads: Sequence[PositiveInt] = (4, 4, 4, 8, 4, 4)
    kernels: Sequence[PositiveInt] = (31, 31, 15, 15, 15, 31)
    query_dim: PositiveInt = 32
    """Of one head."""
    value_dim: PositiveInt = 12
    """Of one head."""
    channels: tuple[PositiveInt, PositiveInt, PositiveInt] = (8, 32, 128)
    """Of the three convolutions in front."""
    output_downsampling: PositiveInt = 2
    """With 2, the frame shift is four times that of the features, so usually 40 ms. Characters may need 1."""
    dropout: Fraction = 0.1
    attention_dropout: Fraction = 0.0
    stochastic_depth: Fraction = 0.0
    """As in Conformer."""
    bypass_warmup_steps: Count = 20000
    """For so many batches, counting those of all ranks, a bypass takes at least 0.9 of its module's output."""

    @classmethod
    def of_size(cls, size: Literal["tiny", "small", "medium", "large"], **changes: Any) -> Self:
        """The paper's three sizes, of 22M, 64M and 146M parameters, and one of 1M for CPUs."""
        if size not in _SIZES:
            raise SpecError(f"The sizes of a Zipformer are {', '.join(map(repr, _SIZES))}, not {size!r}")
        return cls(**_SIZES[size] | changes)

    def validate(self) -> None:
        if not self.layers:
            raise SpecError("Zipformer.layers needs at least one stack")
        for name in ("dims", "feed_forward_dims", "downsampling", "heads", "kernels"):
            if len(entries := getattr(self, name)) != len(self.layers):
                raise SpecError(
                    f"Zipformer.{name} needs one entry for each of the {len(self.layers)} stacks in layers, "
                    f"but it is {entries}"
                )
        for kernel in self.kernels:
            require_odd(kernel, "Each of Zipformer.kernels")
        if self.query_dim % 2:
            raise SpecError(f"Zipformer.query_dim must be even, for rotary positions, not {self.query_dim}")
