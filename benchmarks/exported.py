"""`merope transcribe` with an int8 export of wav2vec 2.0, beside transformers with the original.

    python benchmarks/exported.py CORPUS FOLDER [--seconds 60] [--repeats 3]

CORPUS is prepared English speech in files of their own at 16 kHz, such as a few minutes of LibriSpeech's dev-clean.
The export is made in FOLDER unless it is there, and its WER on all of CORPUS is printed beside the float model's.
Both sides search greedily, one file at a time, on one thread. Times are CPU seconds of whole processes.
"""

import argparse
import itertools
import os
import resource
import subprocess
import sys
from pathlib import Path

from runtime.formats.corpus import Corpus
from runtime.specs import HuggingFace
from runtime.specs.configs.pretrained import ImportCtcModelConfig

MODEL = "facebook/wav2vec2-base-960h"
SHORT_SECONDS = 6
PEER = f"""
import sys, soundfile, torch, transformers
processor = transformers.Wav2Vec2Processor.from_pretrained("{MODEL}", local_files_only=True)
model = transformers.Wav2Vec2ForCTC.from_pretrained("{MODEL}", local_files_only=True)
for file in sys.argv[1:]:
    samples, rate = soundfile.read(file, dtype="float32")
    with torch.inference_mode():
        logits = model(**processor(samples, sampling_rate=rate, return_tensors="pt")).logits
    print(file, processor.batch_decode(logits.argmax(-1))[0], sep="\\t")
"""
MEROPE = [sys.executable, "-m", "runtime"]


def make_export(corpus: str, folder: Path) -> Path:
    checkpoint, export = folder / "model.pt", folder / "model.onnx"
    if not checkpoint.exists():
        from runtime.tasks import run_task

        others = {"output_vocabulary": folder / "vocab.py", "output_model_def": folder / "model_def.json"}
        run_task(ImportCtcModelConfig(source=HuggingFace(name=MODEL), output_checkpoint=checkpoint, **others))
    if not export.exists():
        subprocess.run([*MEROPE, "export", checkpoint, export, "--int8", "--dev", corpus], check=True)
    return export


def cpu_seconds(command: list[str]) -> float:
    before = resource.getrusage(resource.RUSAGE_CHILDREN)
    subprocess.run(command, check=True, capture_output=True)
    after = resource.getrusage(resource.RUSAGE_CHILDREN)
    return after.ru_utime + after.ru_stime - before.ru_utime - before.ru_stime


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("corpus")
    parser.add_argument("folder", type=Path)
    parser.add_argument("--seconds", type=float, default=60, help="of speech, for the real-time factor")
    parser.add_argument("--repeats", type=int, default=3, help="of the cold start, of which the best counts")
    arguments = parser.parse_args()
    os.environ["OMP_NUM_THREADS"] = "1"

    export, utterances = make_export(arguments.corpus, arguments.folder), list(Corpus(arguments.corpus))
    short = min(utterances, key=lambda utterance: abs(utterance.duration - SHORT_SECONDS))
    begins = itertools.accumulate((utterance.duration for utterance in utterances), initial=0.0)
    further = [utterance for utterance, begin in zip(utterances, begins, strict=False) if begin < arguments.seconds]
    seconds = sum(utterance.duration for utterance in further)

    figures = []
    print(f"{'':14}whole process on {short.duration:.1f} s, real-time factor on {seconds:.0f} s more")
    for name, command in [("transformers", [sys.executable, "-c", PEER]), ("merope", [*MEROPE, "transcribe", export])]:
        cold = min(cpu_seconds([*command, short.audio]) for _ in range(arguments.repeats))
        factor = (cpu_seconds([*command, short.audio, *(each.audio for each in further)]) - cold) / seconds
        figures.append((cold, factor))
        print(f"{name:14}{cold:6.2f} s {factor:22.3f}", flush=True)
    (their_cold, their_factor), (our_cold, our_factor) = figures
    print(f"Speed: {their_factor / our_factor:.2f} times theirs (target: at least 1.4)")
    print(f"Cold start: {our_cold / their_cold:.2f} of their time (target: at most 0.33)")


if __name__ == "__main__":
    main()
