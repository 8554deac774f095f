"""An LSTM for padded batches of sequences that differ in length."""

import warnings

import torch
from torch import Tensor, nn
from torch.nn.utils.rnn import PackedSequence, pack_padded_sequence, pad_packed_sequence

from runtime.kernels.checks import check_scores, checked_lengths
from runtime.padding import valid_mask
from runtime.transfers import to_device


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
        real = valid_mask(lengths, x.shape[1])[:, :, None]
        run = self._run_packed if x.is_cuda else self._run_padded
        return run(x.where(real, 0), lengths).where(real, 0)

    def _run_packed(self, x: Tensor, lengths: Tensor) -> Tensor:
        # Sorted here, since torch's own sorting waits for the GPU twice more.
        sorted_lengths, order = lengths.clamp(min=1).cpu().sort(descending=True)
        order, back = to_device(torch.stack([order, order.argsort()]), x.device)
        packed = pack_padded_sequence(x.index_select(0, order), sorted_lengths, batch_first=True)
        output = PackedSequence(run_on_cudnn(self, packed.data, packed.batch_sizes), packed.batch_sizes)
        return pad_packed_sequence(output, batch_first=True, total_length=x.shape[1])[0].index_select(0, back)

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
        weights = _weights(self, suffix)
        state = x.new_zeros(1, x.shape[1], self.hidden_size)
        # The flags are: biases, layers, dropout, training, bidirectional, batch first.
        return torch.lstm(x, (state, state), weights, True, 1, 0.0, self.training, False, False)[0]


def run_on_cudnn(lstm: nn.LSTM, x: Tensor, batch_sizes: Tensor | None = None) -> Tensor:
    """The output of `lstm` for `x` [B, T, D], or for the data of packed sequences, in a way that suits cuDNN.

    It runs in float32: autocast would choose float16 even in a training in bfloat16, which has no gradient scaler.
    And it runs layer by layer, since cuDNN builds the state of its own dropout anew after each seeding.
    """
    directions = 1 + lstm.bidirectional
    rows = len(x) if batch_sizes is None else int(batch_sizes[0])
    x = x.to(next(lstm.parameters()).dtype)
    state = (x.new_zeros(directions, rows, lstm.hidden_size),) * 2
    flags = True, 1, 0.0, lstm.training, lstm.bidirectional  # biases, layers, dropout
    with torch.autocast(x.device.type, enabled=False), warnings.catch_warnings():
        warnings.filterwarnings("ignore", "RNN module weights")  # a layer's are copied, as they are under autocast
        for layer in range(lstm.num_layers):
            if layer > 0:
                x = nn.functional.dropout(x, lstm.dropout, lstm.training)
            suffixes = [f"l{layer}", f"l{layer}_reverse"][:directions]
            weights = [weight for suffix in suffixes for weight in _weights(lstm, suffix)]
            if batch_sizes is None:
                x = torch.lstm(x, state, weights, *flags, True)[0]
            else:
                x = torch.lstm(x, batch_sizes, state, weights, *flags)[0]
    return x


def _weights(lstm: nn.LSTM, suffix: str) -> list[Tensor]:
    return [getattr(lstm, f"{name}_{suffix}") for name in ("weight_ih", "weight_hh", "bias_ih", "bias_hh")]


def _reversed(x: Tensor, lengths: Tensor) -> Tensor:
    """`x` [T, B, D] with each sequence back to front, and its padding still behind it."""
    frames, batch = x.shape[:2]
    time = torch.arange(frames, device=x.device)[:, None]
    source = torch.where(time < lengths, lengths - 1 - time, time)
    rows = source * batch + torch.arange(batch, device=x.device)
    return x.flatten(0, 1).index_select(0, rows.flatten()).view(x.shape)
