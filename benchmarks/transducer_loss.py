"""The exact and the pruned transducer loss beside the exact loss of 0.1.0, joint network included, with all gradients.

    python benchmarks/transducer_loss.py [--release-python PYTHON] [--repeats 2] [--monotonic]

B=8 T=400 U=80 V=1000, a joint network of 512 units, CPU time on one thread; the fastest of alternating runs counts.
PYTHON has Merope 0.1.0. Without it, the peer is today's loss made to differentiate every cell, as that release did.
fast_rnnt must be compiled, so it is not run here. Its pruned loss has been measured at 11 times the speed of 0.1.0.
"""

import argparse
import os
import subprocess
import tempfile
import time
from pathlib import Path

import torch
import torch.nn.functional as F
from torch import Tensor

from runtime import kernels

BATCH, FRAMES, LABELS, CLASSES = 8, 400, 80, 1000
AIMS = {"exact": 3, "pruned": 11}

Result = tuple[float, list[Tensor]]  # CPU seconds; the losses and the gradients


def make_inputs() -> dict[str, Tensor]:
    from peaky_transducer import peaky_case  # not under 0.1.0, whose private modules differ

    model, _, encoded, targets = peaky_case(BATCH, FRAMES, LABELS, CLASSES, prune=5)
    predictions = model.predict(F.pad(targets, (1, 0), value=CLASSES - 1))
    inputs = {"frames": model.project_frames(encoded), "predictions": predictions, "targets": targets}
    return {name: values.detach() for name, values in (inputs | model.state_dict()).items()}


def step(inputs: dict[str, Tensor], variant: str, monotonic: bool) -> list[Tensor]:
    leaves = {name: values.detach().requires_grad_(values.is_floating_point()) for name, values in inputs.items()}
    frames, predictions, targets = leaves["frames"], leaves["predictions"], leaves["targets"]

    def layer(name: str, values: Tensor) -> Tensor:
        return F.linear(values, leaves[f"{name}.weight"], leaves[f"{name}.bias"])

    def joint(frames: Tensor, predictions: Tensor) -> Tensor:
        if variant == "dense":
            torch.rand(1)  # passes for dropout
        return layer("joint_output", (frames + predictions).relu_())

    lattice = frames, predictions, joint, targets, [frames.shape[1]] * len(frames), [LABELS] * len(frames), CLASSES - 1
    if variant == "pruned":
        am, lm = layer("simple_joint.frame_output", frames), layer("simple_joint.label_output", predictions)
        losses = sum(kernels.pruned_rnnt_loss(*lattice, frame_logits=am, label_logits=lm, monotonic=monotonic))
    else:
        losses = kernels.lean_rnnt_loss(*lattice, monotonic=monotonic)
    losses.sum().backward()
    return [losses.detach(), *(leaf.grad for leaf in leaves.values() if leaf.grad is not None)]


def measure(inputs: dict[str, Tensor], variant: str, monotonic: bool) -> Result:
    short = {name: inputs[name][:1, : LABELS + 1] for name in ("frames", "predictions", "targets")}
    step(inputs | short, variant, monotonic)  # loads the kernels
    start = time.process_time()
    results = step(inputs, variant, monotonic)
    return time.process_time() - start, results


def measure_peer(inputs: dict[str, Tensor], options: argparse.Namespace) -> Result:
    if not options.release_python:
        return measure(inputs, "dense", options.monotonic)
    with tempfile.TemporaryDirectory() as folder:
        file, flags = Path(folder, "exchange.pt"), ["--monotonic"] * options.monotonic
        torch.save(inputs, file)
        subprocess.run([options.release_python, Path(__file__).resolve(), "--exchange", file, *flags], check=True)
        return torch.load(file)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--release-python", default=os.environ.get("RELEASE_PYTHON"))
    parser.add_argument("--repeats", type=int, default=2)
    parser.add_argument("--monotonic", action="store_true")
    parser.add_argument("--exchange", type=Path, help=argparse.SUPPRESS)
    options = parser.parse_args()
    torch.set_num_threads(1)
    if options.exchange:
        torch.save(measure(torch.load(options.exchange), "exact", options.monotonic), options.exchange)
        return

    inputs = make_inputs()
    rounds = [
        {
            "peer": measure_peer(inputs, options),
            **{variant: measure(inputs, variant, options.monotonic) for variant in AIMS},
        }
        for _ in range(options.repeats)
    ]
    seconds = {name: min(each[name][0] for each in rounds) for name in rounds[0]}
    print(f"{'Transducer loss; 0.1.0, s' if options.release_python else 'Transducer loss; every cell, s':34}", end="")
    print(f"{'peer':>8}{'ours':>8}{'ratio':>8}{'aim':>6}")
    for variant, aim in AIMS.items():
        peer, ours = seconds["peer"], seconds[variant]
        print(f"{variant:34}{peer:8.2f}{ours:8.2f}{peer / ours:8.1f}{aim:6}{'  missed' * (peer / ours < aim)}")
    pairs = zip(rounds[0]["exact"][1], rounds[0]["peer"][1], strict=True)
    difference = max(float((ours - peer).abs().max() / peer.abs().max()) for ours, peer in pairs)
    print(f"The exact losses and each gradient differ by at most {difference:.1e} of their largest value (aim 1e-4).")


if __name__ == "__main__":
    main()
