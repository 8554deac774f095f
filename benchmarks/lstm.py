"""Trains the same LSTM network with each implementation on each device, and ranks them by time.

    python benchmarks/lstm.py [option=value ...] [--selected masked,packed] [--no-cpu] [--no-gpu]

All start from the same weights and see the same batches, so their losses should agree. Only "padded" differs, and is
wrong: its backward direction starts in the padding. It shows what torch's fastest path costs.
"""

import argparse
import dataclasses
import time
from collections.abc import Callable

import torch
from torch import Tensor, nn
from torch.nn.utils.rnn import pack_padded_sequence, pad_packed_sequence

from runtime.kernels import MaskedLstm


@dataclasses.dataclass
class Options:
    layers: int = 5
    hidden: int = 500
    directions: int = 2
    features: int = 40
    classes: int = 100
    batch: int = 16
    frames: int = 100  # the longest sequence; the shortest has half as many
    steps: int = 3  # timed, after one that is not
    threads: int = torch.get_num_threads()


def masked(lstm: MaskedLstm, x: Tensor, lengths: Tensor) -> Tensor:
    return lstm(x, lengths)


def packed(lstm: MaskedLstm, x: Tensor, lengths: Tensor) -> Tensor:
    sequences = pack_padded_sequence(x, lengths, batch_first=True, enforce_sorted=False)
    return pad_packed_sequence(nn.LSTM.forward(lstm, sequences)[0], batch_first=True)[0]


def padded(lstm: MaskedLstm, x: Tensor, lengths: Tensor) -> Tensor:
    return nn.LSTM.forward(lstm, x)[0]


def cell(lstm: MaskedLstm, x: Tensor, lengths: Tensor) -> Tensor:
    """A Python loop over torch's LSTM cell."""
    real = (torch.arange(x.shape[1])[:, None] < lengths).to(x)[..., None]  # [T, B, 1]
    weights = iter(lstm.all_weights)

    def direction(frames: tuple[Tensor, ...], order: int) -> Tensor:
        parameters, state, outputs = next(weights), [x.new_zeros(len(x), lstm.hidden_size)] * 2, []
        for t in range(len(frames))[::order]:
            state = [part * real[t] for part in torch.lstm_cell(frames[t], state, *parameters)]
            outputs.append(state[0])
        return torch.stack(outputs[::order], 1)

    for _ in range(lstm.num_layers):
        x = torch.cat([direction(x.unbind(1), order) for order in (1, -1)[: 1 + lstm.bidirectional]], 2)
    return x


Implementation = Callable[[MaskedLstm, Tensor, Tensor], Tensor]
IMPLEMENTATIONS: dict[str, Implementation] = {each.__name__: each for each in (masked, packed, padded, cell)}


def train(implementation: Implementation, device: str, options: Options) -> tuple[float, float]:
    """Seconds a step, and the last loss."""
    torch.manual_seed(0)
    lstm = MaskedLstm(options.features, options.hidden, options.layers, options.directions == 2).to(device)
    output = nn.Linear(options.hidden * options.directions, options.classes).to(device)
    optimizer = torch.optim.Adam([*lstm.parameters(), *output.parameters()], fused=True)
    lengths = torch.linspace(options.frames, (options.frames + 1) // 2, options.batch).long()
    real = (torch.arange(options.frames) < lengths[:, None]).to(device)
    losses, finished = [], []
    for x in torch.randn(1 + options.steps, options.batch, options.frames, options.features).to(device):
        labels = x.argmax(2) % options.classes
        loss = nn.functional.cross_entropy(output(implementation(lstm, x, lengths)[real]), labels[real])
        optimizer.zero_grad()
        loss.backward()
        optimizer.step()
        losses.append(loss.item())  # waits for a GPU
        finished.append(time.perf_counter())
    return (finished[-1] - finished[0]) / options.steps, losses[-1]


def parse_option(text: str) -> tuple[str, int]:
    name, _, value = text.partition("=")
    highest = 2 if name == "directions" else 10**9
    if name not in vars(Options()) or not value.isdecimal() or not 1 <= int(value) <= highest:
        raise argparse.ArgumentTypeError(f"{text!r} is not one of {', '.join(vars(Options()))} with a valid number")
    return name, int(value)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("options", nargs="*", type=parse_option, metavar="option=value", help=str(Options()))
    parser.add_argument("--selected", default=",".join(IMPLEMENTATIONS), help="default: %(default)s")
    parser.add_argument("--no-cpu", action="store_true")
    parser.add_argument("--no-gpu", action="store_true")
    arguments = parser.parse_intermixed_args()
    options, names = Options(**dict(arguments.options)), arguments.selected.split(",")
    devices = ["cpu"] * (not arguments.no_cpu) + ["cuda"] * (not arguments.no_gpu and torch.cuda.is_available())
    if unknown := set(names) - IMPLEMENTATIONS.keys():
        parser.error(f"--selected takes {', '.join(IMPLEMENTATIONS)}, not {', '.join(unknown)}")
    if not devices:
        parser.error("--no-cpu leaves no device to run on")

    torch.set_num_threads(options.threads)
    print(options, flush=True)
    results = sorted((*train(IMPLEMENTATIONS[name], each, options), each, name) for each in devices for name in names)
    print(f"{'rank':6}{'device':8}{'implementation':16}{'s/step':>9}{'relative':>10}{'loss':>9}")
    for rank, (seconds, loss, device, name) in enumerate(results, 1):
        print(f"{rank:<6}{device:8}{name:16}{seconds:9.3f}{seconds / results[0][0]:10.2f}{loss:9.4f}")


if __name__ == "__main__":
    main()
