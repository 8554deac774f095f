"""The Zipformer of 64M parameters and ScaledAdam beside icefall's, and the operations of our Conformer of that size.

    python benchmarks/zipformer_speed.py [--icefall FOLDER] [--repeats 2]

Forward and backward on 2 x 16 s, in training mode and float32; CPU time on one thread; the fastest of alternating runs
counts. FOLDER, or the variable ICEFALL, is a checkout of github.com/k2-fsa/icefall. Its model is set to late in a
training, when it regularises least. k2 must be compiled, so our Swoosh functions stand in for its.
"""

import argparse
import contextlib
import functools
import importlib
import os
import sys
import time
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any
from unittest import mock

import torch
from torch import Tensor, nn
from torch.nn.attention import SDPBackend, sdpa_kernel
from torch.utils.flop_counter import FlopCounterMode

from runtime import specs
from runtime.models.encoders.zipformer.layers import swoosh_l, swoosh_r
from runtime.models.slots import build_encoder
from runtime.training.optimizers import build_optimizer, set_rate
from runtime.training.protocols import Moment
from runtime.training.schedules import build_schedule

BATCH, FRAMES, BINS = 2, 1600, 80
ZIPFORMER = specs.Zipformer.of_size("medium")
CONFORMER = specs.Conformer(
    layers=10, dim=512, heads=8, subsampling=specs.Subsampling(channels=128, over_frequency=True)
)


def import_icefall(folder: Path) -> Any:
    """The modules of its recipe, by name."""
    stand_in = mock.Mock(torch_autocast=lambda **options: torch.autocast("cpu", **options))
    for name, swoosh, shift in ("swoosh_l", swoosh_l, 4), ("swoosh_r", swoosh_r, 1):
        setattr(stand_in, name, swoosh)
        setattr(stand_in, f"{name}_forward", swoosh)
        setattr(stand_in, f"{name}_forward_and_deriv", functools.partial(with_derivative, swoosh, shift))
    sys.modules.update(dict.fromkeys(["k2", "lhotse", "lhotse.utils", "icefall", "icefall.utils"], stand_in))
    sys.path.insert(0, str(folder / "egs/librispeech/ASR/zipformer"))
    return {name: importlib.import_module(name) for name in ("scaling", "subsampling", "zipformer", "optim")}


def with_derivative(swoosh: Callable[[Tensor], Tensor], shift: float, x: Tensor) -> tuple[Tensor, Tensor]:
    return swoosh(x), (x - shift).sigmoid_().sub_(0.08)


class PeerEncoder(nn.Module):
    def __init__(self, icefall: Any, spec: specs.Zipformer) -> None:
        super().__init__()
        self.embedding = icefall["subsampling"].Conv2dSubsampling(BINS, spec.dims[0], dropout=spec.dropout)
        self.encoder = icefall["zipformer"].Zipformer2(
            downsampling_factor=spec.downsampling,
            num_encoder_layers=spec.layers,
            encoder_dim=spec.dims,
            encoder_unmasked_dim=(192, 192, 256, 256, 256, 192),
            query_head_dim=spec.query_dim,
            value_head_dim=spec.value_dim,
            pos_dim=48,
            num_heads=spec.heads,
            feedforward_dim=spec.feed_forward_dims,
            cnn_module_kernel=spec.kernels,
            dropout=spec.dropout,
        )
        for module in self.modules():
            if hasattr(module, "batch_count"):
                module.batch_count = 100_000

    def forward(self, features: Tensor, lengths: Tensor) -> tuple[Tensor, Tensor]:
        x, lengths = self.embedding(features, lengths)
        return self.encoder(x.transpose(0, 1), lengths, torch.arange(x.shape[1]) >= lengths[:, None])


@contextlib.contextmanager
def without_constraints(icefall: Any) -> Iterator[None]:
    """The Balancer and the Whitener, which ours lacks, pass their input on."""
    scaling = icefall["scaling"]
    with (
        mock.patch.object(scaling.Balancer, "forward", lambda _, x: x),
        mock.patch.object(scaling.Whiten, "forward", lambda _, x: x),
    ):
        yield


def seconds(work: Callable[[], object]) -> float:
    start = time.process_time()
    work()
    return time.process_time() - start


def step_seconds(encoder: Any, frames: int = FRAMES) -> float:
    features, lengths = torch.randn(BATCH, frames, BINS), torch.full([BATCH], frames)
    encoder.zero_grad()
    return seconds(lambda: encoder(features, lengths)[0].square().mean().backward())


def print_operations(spec: specs.Encoder) -> None:
    """Of matrix products and convolutions in a forward pass over 30 s, as the paper counts them."""
    with torch.device("meta"), torch.no_grad(), sdpa_kernel(SDPBackend.MATH), FlopCounterMode(display=False) as counter:
        encoder: Any = build_encoder(spec, BINS)
        encoder.eval()(torch.empty(1, 3000, BINS), torch.full([1], 3000))
    print(f"{type(spec).__name__}: {millions(encoder):.1f}M parameters, {counter.get_total_flops() / 1e9:.1f} GFLOP")


def millions(module: nn.Module) -> float:
    return sum(weight.numel() for weight in module.parameters()) / 1e6


def compare_speed(icefall: Any, repeats: int) -> None:
    ours: Any = build_encoder(ZIPFORMER, BINS)
    peer = PeerEncoder(icefall, ZIPFORMER)
    our_optimizer, peer_optimizer = optimizers(icefall, ours, peer)
    for encoder, optimizer in (ours, our_optimizer), (peer, peer_optimizer):  # allocates the moments
        step_seconds(encoder, frames=100)
        optimizer.step()
    rounds = []
    for _ in range(repeats):
        own_step, peer_step = step_seconds(ours), step_seconds(peer)
        updates = seconds(peer_optimizer.step), seconds(our_optimizer.step)
        with without_constraints(icefall):
            rounds.append([(peer_step, own_step), (step_seconds(peer), own_step), updates])
    print(f"{f'Seconds; icefall has {millions(peer):.1f}M parameters':44}{'peer':>8}{'ours':>8}{'ratio':>8}")
    names = "forward and backward (aim 1)", "the same, peer without Balancer, Whitener", "ScaledAdam's update"
    for name, (theirs, own) in zip(names, torch.tensor(rounds).amin(dim=0).tolist(), strict=True):
        print(f"{name:44}{theirs:8.2f}{own:8.2f}{theirs / own:8.2f}")


def optimizers(icefall: Any, ours: nn.Module, peer: nn.Module) -> tuple[Any, Any]:
    own = build_optimizer(specs.ScaledAdam(), ours)
    set_rate(own, 0.02)
    return own, icefall["optim"].ScaledAdam(peer.named_parameters(), lr=0.02)


def compare_learning(icefall: Any, updates: int = 600) -> None:
    """From the same weights and batches, each side's ScaledAdam and Eden teach a network to imitate a random one."""

    def network(seed: int) -> nn.Module:
        torch.manual_seed(seed)
        return nn.Sequential(nn.Linear(16, 64), nn.SiLU(), nn.Linear(64, 64), nn.SiLU(), nn.Linear(64, 16))

    teacher, students = network(0).requires_grad_(False), [network(1), network(1)]
    own, peer = optimizers(icefall, *students)
    peer_schedule = icefall["optim"].Eden(peer, 100, 3.5, warmup_batches=50)
    schedule = build_schedule(specs.Eden(rate=0.02, decay_steps=100, warmup_steps=50), [])
    losses, rate_error = torch.zeros(updates, 2), 0.0
    for update in range(updates):
        peer_schedule.step_epoch(update // 100)
        peer_schedule.step_batch(update)
        rate = schedule(Moment(epoch=update // 100 + 1, epochs=updates // 100, updates=update, progress=0, history={}))
        rate_error = max(rate_error, abs(rate / peer_schedule.get_last_lr()[0] - 1))
        set_rate(own, rate)
        inputs = 3 * torch.randn(64, 16)
        for side, (student, optimizer) in enumerate(zip(students, (own, peer), strict=True)):
            loss = (student(inputs) - 10 * teacher(inputs)).square().mean()
            optimizer.zero_grad()
            loss.backward()
            optimizer.step()
            losses[update, side] = loss.item()
    print(f"Eden's rates differ by at most {rate_error:.0e}. The mean loss of each hundred updates:")
    for name, means in zip(("ours", "peer"), losses.view(-1, 100, 2).mean(dim=1).T.tolist(), strict=True):
        print(f"{name:6}", *(f"{mean:8.4f}" for mean in means))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--icefall", type=Path, default=os.environ.get("ICEFALL"))
    parser.add_argument("--repeats", type=int, default=2)
    options = parser.parse_args()
    torch.set_num_threads(1)
    print_operations(ZIPFORMER)
    print_operations(CONFORMER)
    if options.icefall is None:
        print("Set ICEFALL to a checkout of icefall to compare with it.")
        return
    icefall = import_icefall(options.icefall)
    compare_learning(icefall)
    compare_speed(icefall, options.repeats)


if __name__ == "__main__":
    main()
