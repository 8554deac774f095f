"""Times the kernels beside their peers, forward and backward, and prints peer, ours and the ratio.

    python benchmarks/kernel_speed.py [--device cuda] [--threads 1] [--only ctc,rnnt] [--returnn-python PYTHON]

The runs of a pair alternate, and the least wall time counts. RETURNN's op is timed once, in its own interpreter.
"""

import argparse
import functools
import multiprocessing
import os
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Iterator
from pathlib import Path

import torch
from torch import Tensor, nn
from torch.nn.utils.rnn import pack_padded_sequence, pad_packed_sequence

from runtime import kernels

Run = Callable[[], object]
Row = tuple[str, float, float, float | None]  # the work, the peer's figure, ours, and the ratio aimed at


class Sequences:
    """Random logits [B, T, ..., V], and targets of full length."""

    def __init__(self, device: str, *shape: int, labels: int) -> None:
        torch.manual_seed(0)
        batch, frames, *_, classes = shape
        self.logits = torch.randn(shape, device=device, requires_grad=True)
        self.targets = torch.randint(1, classes, (batch, labels), device=device)
        self.frames, self.counts = torch.full([batch], frames), torch.full([batch], labels)

    def step(self, loss: Callable[..., Tensor]) -> Run:
        return lambda: torch.autograd.grad(loss(self.logits, self.targets, self.frames, self.counts).sum(), self.logits)

    def baum_welch_arguments(self) -> tuple[Tensor, ...]:
        automata = kernels.ctc_automata(self.targets, self.counts)
        am_scores = -self.logits.detach().log_softmax(-1).transpose(0, 1).contiguous()
        mask = am_scores.new_ones(am_scores.shape[:2], dtype=torch.bool)
        return am_scores, automata.edges, automata.weights, automata.start_end_states, mask


def ctc_sequences(device: str, classes: int) -> Sequences:
    return Sequences(device, 32, 400, classes, labels=80)


def rnnt_sequences(device: str) -> Sequences:
    return Sequences(device, 8, 200, 41, 500, labels=40)


def torch_ctc(logits: Tensor, targets: Tensor, frames: Tensor, counts: Tensor) -> Tensor:
    return nn.functional.ctc_loss(logits.log_softmax(-1).transpose(0, 1), targets, frames, counts, reduction="none")


def torch_rnnt(logits: Tensor, targets: Tensor, *_: Tensor) -> Tensor:
    """For sequences of full length. Each label position is one cumulative sum over all frames."""
    due = nn.functional.pad(targets, (0, 1))
    choices = torch.stack([torch.zeros_like(due), due], 2)[:, None].expand(-1, logits.shape[1], -1, -1)
    blank, label = logits.log_softmax(-1).gather(3, choices).unbind(3)  # [B, T, U + 1]
    forward, *waits = (blank.cumsum(1) - blank).unbind(2)  # the blanks before each frame
    for wait, emit in zip(waits, label.unbind(2), strict=False):
        forward = wait + (forward + emit - wait).logcumsumexp(1)
    return -(forward[:, -1] + blank[:, -1, -1])


def transducer_step(device: str, variant: str) -> Run:
    """Joint network and loss together, at B=8 T=200 U=40 V=500, with 256 hidden units."""
    torch.manual_seed(0)
    output = nn.Linear(256, 500, device=device)
    encoded, predicted = (torch.randn(8, size, 256, device=device, requires_grad=True) for size in (200, 41))
    rest = torch.randint(1, 500, (8, 40), device=device), torch.full([8], 200), torch.full([8], 40)

    def joint(frames: Tensor, positions: Tensor) -> Tensor:
        return output((frames + positions).tanh())

    if variant == "lean":
        return lambda: kernels.lean_rnnt_loss(encoded, predicted, joint, *rest, chunk_cells=2048).sum().backward()
    loss = torch_rnnt if variant == "torch" else kernels.rnnt_loss
    return lambda: loss(joint(encoded[:, :, None], predicted[:, None]), *rest).sum().backward()


def lstm_steps(device: str) -> tuple[Run, Run]:
    """One bidirectional layer, packed and masked. The lengths run from 100 to 200."""
    lstm = kernels.MaskedLstm(256, 256).to(device)
    x, lengths = torch.randn(32, 200, 256, device=device, requires_grad=True), torch.linspace(100, 200, 32).long()

    def packed() -> None:
        sequences = pack_padded_sequence(x, lengths, batch_first=True, enforce_sorted=False)
        pad_packed_sequence(nn.LSTM.forward(lstm, sequences)[0], batch_first=True)[0].sum().backward()

    return packed, lambda: lstm(x, lengths).sum().backward()


def milliseconds(options: argparse.Namespace, *runs: Run, repeats: int = 1) -> list[float]:
    """The fastest time of each run. The first round compiles, and does not count."""
    times: list[list[float]] = [[] for _ in runs]
    for _ in range(1 + repeats * options.repeats):
        for run, taken in zip(runs, times, strict=True):
            start = time.perf_counter()
            run()
            if options.device != "cpu":
                torch.cuda.synchronize()
            taken.append(1000 * (time.perf_counter() - start))
    return [min(taken[1:]) for taken in times]


def compare_ctc(options: argparse.Namespace) -> Iterator[Row]:
    for classes, aim in (1000, 5), (32, 8):
        data = ctc_sequences(options.device, classes)
        peer, ours = milliseconds(options, data.step(torch_ctc), data.step(kernels.ctc_loss))
        yield f"CTC, V={classes}; torch, ms", peer, ours, aim


def compare_full_sum(options: argparse.Namespace) -> Iterator[Row]:
    if not options.returnn_python:
        print("Set RETURNN_PYTHON to a Python that has RETURNN, to time its op too.", file=sys.stderr)
    for classes in 1000, 32:
        arguments = ctc_sequences(options.device, classes).baum_welch_arguments()
        peer = returnn_milliseconds(options, arguments) if options.returnn_python else torch.nan
        [ours] = milliseconds(options, functools.partial(kernels.fast_baum_welch, *arguments))
        yield f"Full sum, V={classes}; RETURNN, ms", peer, ours, 25


def returnn_milliseconds(options: argparse.Namespace, arguments: tuple[Tensor, ...]) -> float:
    with tempfile.TemporaryDirectory() as folder:
        given, taken = Path(folder, "in.pt"), Path(folder, "out.pt")
        torch.save([tensor.to(options.device) for tensor in arguments], given)
        script = Path(__file__).with_name("kernel_speed_returnn.py")
        subprocess.run([options.returnn_python, script, given, taken, str(options.threads)], check=True)
        return 1000 * torch.load(taken)["seconds"]


def compare_rnnt(options: argparse.Namespace) -> Iterator[Row]:
    data = rnnt_sequences(options.device)
    steps = data.step(torch_rnnt), data.step(kernels.rnnt_loss)
    torch.testing.assert_close(steps[0](), steps[1](), atol=1e-2, rtol=0)
    peer, ours = milliseconds(options, *steps)
    yield "RNN-T; vectorised torch, ms", peer, ours, 3


def compare_lean(options: argparse.Namespace) -> Iterator[Row]:
    peer, ours = milliseconds(options, *(transducer_step(options.device, variant) for variant in ("torch", "lean")))
    yield "Lean RNN-T with joint; vectorised torch, ms", peer, ours, None
    with multiprocessing.get_context("spawn").Pool(1, maxtasksperchild=1) as pool:
        peer, plain, lean = (pool.apply(peak_megabytes, (options.device, each)) for each in ("torch", "plain", "lean"))
    yield "Lean RNN-T with joint; vectorised torch, MB", peer, lean, 4
    yield "Lean RNN-T with joint; our rnnt_loss, MB", plain, lean, 4


def peak_megabytes(device: str, variant: str) -> float:
    """What one step adds to a process that has loaded all its code. On a CPU this needs Linux."""
    torch.set_num_threads(1)
    tiny = torch.zeros(1, 2, 3, device=device, requires_grad=True)
    kernels.lean_rnnt_loss(tiny, tiny, torch.add, torch.tensor([[1]]), [2], [1], chunk_cells=1).backward()
    step = transducer_step(device, variant)
    if device != "cpu":
        before = torch.cuda.memory_allocated()
        step()
        return (torch.cuda.max_memory_allocated() - before) / 1e6
    before = _status_bytes("VmRSS")
    step()
    return (_status_bytes("VmHWM") - before) / 1e6


def _status_bytes(key: str) -> int:
    return 1024 * int(Path("/proc/self/status").read_text().partition(f"{key}:")[2].split()[0])


def compare_lstm(options: argparse.Namespace) -> Iterator[Row]:
    peer, ours = milliseconds(options, *lstm_steps(options.device))
    yield "BLSTM; packed torch, ms", peer, ours, 3


def compare_threads(options: argparse.Namespace) -> Iterator[Row]:
    if options.device != "cpu":
        return
    runs = {"RNN-T": rnnt_sequences("cpu").step(kernels.rnnt_loss)}
    for classes in 1000, 32:
        data = ctc_sequences("cpu", classes)
        runs[f"CTC, V={classes}"] = data.step(kernels.ctc_loss)
        runs[f"Full sum, V={classes}"] = functools.partial(kernels.fast_baum_welch, *data.baum_welch_arguments())

    def with_threads(count: int, run: Run) -> None:
        torch.set_num_threads(count)
        run()

    for name, run in sorted(runs.items()):
        one, two = milliseconds(options, *(functools.partial(with_threads, n, run) for n in (1, 2)), repeats=3)
        yield f"Two threads, {name}; one thread, ms", one, two, 1.7


COMPARISONS = {
    "ctc": compare_ctc,
    "full_sum": compare_full_sum,
    "rnnt": compare_rnnt,
    "lean": compare_lean,
    "lstm": compare_lstm,
    "threads": compare_threads,
}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--device", choices=["cpu", "cuda"], default="cpu")
    parser.add_argument("--threads", type=int, default=1)
    parser.add_argument("--repeats", type=int, default=4)
    parser.add_argument("--only", default=",".join(COMPARISONS), help="default: %(default)s")
    parser.add_argument("--returnn-python", default=os.environ.get("RETURNN_PYTHON"))
    options = parser.parse_args()
    if unknown := set(options.only.split(",")) - COMPARISONS.keys():
        parser.error(f"--only takes {', '.join(COMPARISONS)}, not {', '.join(unknown)}")
    if options.device == "cuda" and not torch.cuda.is_available():
        parser.error("torch sees no GPU")

    backend = kernels.backend_for("ctc", options.device)
    print(f"torch {torch.__version__} on {options.device}, {options.threads} thread(s), {backend} kernels")
    print(f"{'Work; peer, unit':48}{'peer':>9}{'ours':>9}{'ratio':>8}{'aim':>6}")
    for name in options.only.split(","):
        torch.set_num_threads(options.threads)
        for work, peer, ours, aim in COMPARISONS[name](options):
            aimed = f"{aim:6}{'  missed' * (peer / ours < aim)}" if aim and options.device == "cpu" else ""
            print(f"{work:48}{peer:9.1f}{ours:9.1f}{peer / ours:8.2f}{aimed}".replace("nan", "  -"), flush=True)


if __name__ == "__main__":
    main()
