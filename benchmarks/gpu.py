"""Checks and times Merope on a GPU, without the network.

    python -m benchmarks.gpu [--dry]

It checks each kernel against its reference. It trains each family in bfloat16 on a corpus of tones, resumes it, and
decodes. Then it times our losses beside torch's CTC and torchaudio's RNN-T, forward and backward, and the training of
the LibriSpeech models. With --dry, all that runs at tiny sizes on the tests' imitation of a GPU, so times mean nothing.
"""

import argparse
import contextlib
import math
import sys
import tempfile
import time
from collections.abc import Iterator
from pathlib import Path

import numpy as np
import torch
from torch import Tensor

from benchmarks.kernel_speed import Sequences, milliseconds, torch_ctc, torch_rnnt
from runtime import kernels, specs
from runtime.data.batch import INPUT, TARGET, collate
from runtime.devices import choose_device, describe_device
from runtime.errors import MeropeError
from runtime.formats.learning_rates import read_learning_rates
from runtime.formats.search_output import read_best
from runtime.formats.transcripts import read_transcripts
from runtime.kernels.attention import flash_works
from runtime.kernels.backends import PACKAGES
from runtime.models.building import build_model
from runtime.specs.configs.alignment import AlignConfig
from runtime.specs.configs.recognition import SearchConfig
from runtime.tasks import run_task
from runtime.tasks.train import build_trainer
from runtime.text.tokenizer import load_tokenizer
from runtime.training.ranks import Ranks
from runtime.training.updates import Updater
from setups import librispeech
from tests import tiny

Finding = tuple[str, bool]  # a line, and whether it is as it must be
AIM = 2  # times the peer's speed

PARTS = {"encoder": tiny.CONFORMER.replace(layers=2, dim=32), "features": tiny.FEATURES}
FAMILIES = {
    "CTC on a BLSTM": specs.Ctc(encoder=tiny.BLSTM.replace(layers=2), features=tiny.FEATURES),
    "transducer": specs.Transducer(**PARTS, joint_dim=32, predictor=specs.LstmDecoder(layers=2, dim=16)),
    "pruned transducer": specs.Transducer(**PARTS, joint_dim=32, prune=3, prune_warmup_steps=10),
    "attention": specs.Attention(**PARTS, decoder=specs.TransformerDecoder(layers=1, dim=32, heads=2)),
    "HMM": specs.Hmm(**PARTS, prior_scale=0.3),
}


def check_kernels(device: torch.device) -> Iterator[Finding]:
    for operation in PACKAGES:
        backend = kernels.backend_for(operation, device)
        yield f"{operation} kernel: {backend}", backend == "triton"
    has_flash = flash_works(device, torch.bfloat16, 64)
    yield f"attention: {'flash' if has_flash else 'masked'}", has_flash or torch.cuda.get_device_capability()[0] < 8


def check_family(name: str, tones: tiny.Tones, folder: Path, device: torch.device, dry: bool) -> Iterator[Finding]:
    """The training stops after its first update, and a new trainer goes on from there."""
    size = {"num_epochs": 1, "train": tones.dev} if dry else {"num_epochs": 20, "num_workers": 2}
    config = tiny.train_config(tones, folder, device="gpu", model_def=FAMILIES[name], torch_amp="bfloat16", **size)
    stopped = build_trainer(config, Ranks(device))
    stopped.stop_requested = True
    stopped.run()
    resumed = build_trainer(config, Ranks(device))
    is_resumed = resumed.position == stopped.position and resumed.position.total_updates == 1 and resumed.run()
    history = read_learning_rates(folder / "learning_rates")
    losses = [next(x for key, x in epoch.error.items() if key.startswith("dev_")) for epoch in history.values()]
    # An HMM divides by a prior that it learns too, so its loss need not fall.
    has_learnt = math.isfinite(losses[-1]) and (dry or name == "HMM" or losses[-1] < losses[0])
    yield f"{name}: resumed, dev loss from {losses[0]:.3f} to {losses[-1]:.3f}", is_resumed and has_learnt

    model = {"model_def": config.model_def, "vocabulary": tones.vocabulary}
    model["load"] = folder / f"epoch.{config.training.epochs:03d}.pt"
    if name == "HMM":
        files = {key: folder / key for key in ("output_file", "word_times_file", "unaligned_file")}
        run_task(AlignConfig(device="gpu", **model, forward_data=tones.dev, **files))
        unaligned = files["unaligned_file"].read_text().splitlines()
        yield f"{name}: {len(unaligned)} utterances cannot be aligned", not unaligned
        return

    def decode(device_name: str, precision: str) -> dict[str, str]:
        search = specs.BeamSearch(size=4, max_labels_per_second=6, precision=precision)
        run_task(
            SearchConfig(device=device_name, **model, corpus=tones.dev, search=search, output_best=folder / "best")
        )
        return read_best(folder / "best")

    truth, half = read_transcripts(tones.dev), decode("gpu", "bfloat16")
    right = len(half.items() & truth.items())
    if dry:
        yield f"{name}: decoded {len(half)} utterances in bfloat16", half.keys() == truth.keys()
        return
    on_cpu = decode("cpu", "float32")
    yield f"{name}: float32 decodes as the CPU does", decode("gpu", "float32") == on_cpu
    right_on_cpu = len(on_cpu.items() & truth.items())
    yield f"{name}: {right} of {len(truth)} right in bfloat16, {right_on_cpu} on the CPU", right >= right_on_cpu - 1


def time_losses(dry: bool) -> Iterator[str]:
    options = argparse.Namespace(device="cuda", repeats=1 if dry else 20)

    def compare(work: str, data: Sequences, peer: object, ours: object) -> str:
        theirs, own = milliseconds(options, data.step(peer), data.step(ours))
        missed = "" if dry or theirs / own >= AIM else f", below the aim of {AIM}"
        return f"{work}: {theirs:.2f} ms, ours {own:.2f} ms, ratio {theirs / own:.2f}{missed}"

    batch, frames, labels, classes = (2, 8, 3, 5) if dry else (32, 400, 80, 1000)
    data = Sequences("cuda", batch, frames, classes, labels=labels)
    yield compare(f"torch's CTC, B={batch} T={frames} U={labels} V={classes}", data, torch_ctc, kernels.ctc_loss)

    batch = min(batch, 8)
    data = Sequences("cuda", batch, frames, labels + 1, classes, labels=labels)
    sizes = f"B={batch} T={frames} U={labels} V={classes}"
    try:
        from torchaudio.functional import rnnt_loss
    except (ImportError, OSError) as error:
        yield f"torchaudio cannot be imported ({error}). Install it to time its RNN-T loss."
        yield compare(f"RNN-T in vectorised torch, {sizes}", data, torch_rnnt, kernels.rnnt_loss)
        return

    def torchaudio_rnnt(logits: Tensor, *integers: Tensor) -> Tensor:
        return rnnt_loss(logits, *(each.to(logits.device).int() for each in integers), blank=0, reduction="none")

    yield compare(f"torchaudio's RNN-T, {sizes}", data, torchaudio_rnnt, kernels.rnnt_loss)


def time_training(tones: tiny.Tones, folder: Path, device: torch.device, dry: bool) -> Iterator[str]:
    """On noise, with lengths that change from batch to batch. Reading audio is not included."""
    (folder / "labels.txt").write_text("".join(f"w{label}\n" for label in range(1000)))
    tokenizer = load_tokenizer(specs.Vocabulary(file=folder / "labels.txt", unit="word"))
    training = librispeech.TRAINING.replace(world_size=1, accumulation=1)
    warm_up, timed, batch_seconds = (1, 1, 1) if dry else (10, 40, training.batch_seconds)
    rng, batches = np.random.default_rng(0), []
    for longest in rng.uniform(0.3, 0.5, warm_up + timed) if dry else rng.uniform(6, 17, warm_up + timed):
        durations = longest * rng.uniform(0.95, 1, int(batch_seconds / longest))
        sequences = [
            {INPUT: rng.standard_normal(int(16000 * each), np.float32), TARGET: rng.integers(1000, size=int(4 * each))}
            for each in durations
        ]
        batches.append((collate(["noise"] * len(sequences), sequences).pin_memory(), durations.sum()))

    for name, model_def in librispeech.MODELS.items():
        model_def = model_def.replace(encoder=tiny.CONFORMER) if dry else model_def
        config = tiny.train_config(tones, folder).replace(model_def=model_def, training=training)
        updater = Updater(build_model(model_def, tokenizer).to(device), config, Ranks(device))
        ends = []
        for step, (batch, _) in enumerate(batches):
            batch.epoch, batch.step = 1, step
            updater.accumulate(batch.to(device), step)
            updater.update(1e-5, step)
            ends.append(time.perf_counter())  # an update waits for its batch
        speed = sum(seconds for _, seconds in batches[warm_up:]) / (ends[-1] - ends[warm_up - 1])
        yield f"LibriSpeech {name}, {training.precision}: {speed:,.0f} audio seconds per second"


def run(folder: Path, dry: bool) -> bool:
    device, tones, is_sound = choose_device("gpu"), tiny.write_tones(folder), True
    print(f"torch {torch.__version__} on {describe_device(device)}")
    families = (check_family(name, tones, folder / name, device, dry) for name in FAMILIES)
    for findings in check_kernels(device), *families:
        with torch.enable_grad():  # a task of inference switches gradients off for good
            for line, is_right in findings:
                print(f"{'ok    ' if is_right else 'FAILED'} {line}", flush=True)
                is_sound &= is_right
    for lines in time_losses(dry), time_training(tones, folder, device, dry):
        for line in lines:
            print(f"{'dry   ' if dry else 'timed '} {line}", flush=True)
    return is_sound


def main(arguments: list[str]) -> int:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--dry", action="store_true")
    dry = parser.parse_args(arguments).dry
    with contextlib.ExitStack() as stack:
        if dry:
            from tests.second_device import SecondDevice

            stack.enter_context(SecondDevice())
        try:
            return 0 if run(Path(stack.enter_context(tempfile.TemporaryDirectory())), dry) else 1
        except MeropeError as error:
            print(error, file=sys.stderr)
            return 1


if __name__ == "__main__":
    sys.exit(main(sys.argv[1:]))
