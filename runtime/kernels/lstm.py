"""An LSTM for padded batches of sequences that differ in length."""

import torch
from torch import Tensor, nn
from torch.nn.utils.rnn import pack_padded_sequence, pad_packed_sequence

from runtime.kernels.checks import check_scores, checked_lengths, within


class MaskedLstm(nn.LSTM):
    """Computes what `torch.nn.LSTM` does on packed sequences, and shares its parameters' names and initialisation.

    cuDNN is fast on packed sequences. On a CPU, packing loses oneDNN's fused cell, so each direction runs on the padded
    batch instead, the backward one after every sequence has been reversed within its own length.
    """

    def __init__(
        self, input_size: int, hidden_size: int, num_layers: int = 1, bidirectional: bool = True, dropout: float = 0.0
    ) -> None:
        between_layers = dropout if num_layers > 1 else 0.0
        super().__init__(
            input_size, hidden_size, num_layers, batch_first=True, dropout=between_layers, bidirectional=bidirectional
        )

    def forward(self, x: Tensor, lengths: Tensor) -> Tensor:  # type: ignore[override]
        """[B, T, hidden_size * directions] from `x` [B, T, input_size]; zero on padding, whatever `x` holds there."""
        if not (torch.compiler.is_compiling() or torch.jit.is_tracing()):  # a graph cannot depend on values
            check_scores("x", x, "B, T, D")
            if x.shape[2] != self.input_size:
                raise ValueError(f"x has {x.shape[2]} features, but the LSTM was built for {self.input_size}.")
            lengths = checked_lengths("lengths", lengths, x)
            if x.numel() == 0:
                return x.new_zeros(*x.shape[:2], self.hidden_size * (1 + self.bidirectional))
        real = within(lengths, x.shape[1])[:, :, None]
        run = self._run_packed if x.is_cuda else self._run_padded
        return run(x.where(real, 0), lengths).where(real, 0)

    def _run_packed(self, x: Tensor, lengths: Tensor) -> Tensor:
        packed = pack_padded_sequence(x, lengths.clamp(min=1).cpu(), batch_first=True, enforce_sorted=False)
        return pad_packed_sequence(super().forward(packed)[0], batch_first=True, total_length=x.shape[1])[0]

    def _run_padded(self, x: Tensor, lengths: Tensor) -> Tensor:
        if x.is_cpu and x.dtype == torch.float32 and torch.is_autocast_enabled("cpu"):
            # torch asks whether oneDNN has the input's type on this CPU before autocast changes that type.
            x = x.to(torch.get_autocast_dtype("cpu"))
        x = x.transpose(0, 1)  # [T, B, D] from here on, as oneDNN wants it
        for layer in range(self.num_layers):
            if layer > 0:
                x = nn.functional.dropout(x, self.dropout, self.training)
            output = self._run_direction(x, f"l{layer}")
            if self.bidirectional:
                backward = self._run_direction(_reversed(x, lengths), f"l{layer}_reverse")
                output = torch.cat([output, _reversed(backward, lengths)], 2)
            x = output
        return x.transpose(0, 1)

    def _run_direction(self, x: Tensor, suffix: str) -> Tensor:
        weights = [getattr(self, f"{name}_{suffix}") for name in ("weight_ih", "weight_hh", "bias_ih", "bias_hh")]
        state = x.new_zeros(1, x.shape[1], self.hidden_size)
        # The flags are: biases, layers, dropout, training, bidirectional, batch first.
        return torch.lstm(x, (state, state), weights, True, 1, 0.0, self.training, False, False)[0]


def _reversed(x: Tensor, lengths: Tensor) -> Tensor:
    """`x` [T, B, D] with each sequence back to front, and its padding still behind it."""
    frames, batch = x.shape[:2]
    time = torch.arange(frames, device=x.device)[:, None]
    source = torch.where(time < lengths, lengths - 1 - time, time)
    rows = source * batch + torch.arange(batch, device=x.device)
    return x.flatten(0, 1).index_select(0, rows.flatten()).view(x.shape)
