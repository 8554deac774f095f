"""Many small Recog and Score pairs through the manager, where starting processes is most of the work.

    python benchmarks/small_jobs.py [--pairs 20] [--peer PYTHON]

PYTHON, by default $RELEASE_PYTHON, has another version of Merope, such as 0.1.0.
The model has random weights and the corpus a few seconds of noise.
CPU time is that of the manager and all its descendants. One pair runs first, to fill the caches. Linux only.
"""

import argparse
import contextlib
import ctypes
import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path

PR_SET_CHILD_SUBREAPER = 36
MODEL = """
from runtime.specs import *
MODEL = Ctc(encoder=Conformer(layers=2, dim=64, heads=2, kernel=7), features=LogMel(sample_rate=8000, bins=40))
"""
PREPARE = """
import os, numpy, torch
from runtime.formats.audio import write_audio
from runtime.formats.corpus import Utterance, write_corpus
from runtime.models.building import build_model
from runtime.text.tokenizer import load_tokenizer
open("vocab", "w").write("one\\ntwo\\nthree\\n")
audio = os.path.abspath("noise.wav")
write_audio(audio, numpy.random.default_rng(0).normal(scale=0.1, size=8000), 8000)
write_corpus("corpus.jsonl", [Utterance(tag=str(n), text="one two", audio=audio, duration=1.0) for n in range(10)])
torch.manual_seed(0)
model = build_model(MODEL, load_tokenizer(Vocabulary(file="vocab", unit="word")), 1, 0)
torch.save({"model": model.state_dict(), "epoch": 1, "step": 1}, "epoch.001.pt")
"""
EXPERIMENT = """
import os
from jobs import Recog, Score
from sisyphus import tk
def py():
    vocab, checkpoint, corpus = (tk.Path(os.path.abspath(name)) for name in ("vocab", "epoch.001.pt", "corpus.jsonl"))
    model = TrainedModel(model_def=MODEL, vocabulary=Vocabulary(file=vocab, unit="word"), checkpoint=checkpoint)
    for pair in {pairs}:
        recog = Recog(model, corpus, BeamSearch(size=4, threshold=30 + pair))
        tk.register_output(f"wer{{pair}}", Score(recog.out_best, corpus).out_wer)
"""
SETTINGS = """
from sisyphus.localengine import LocalEngine
engine = lambda: LocalEngine(cpus=2, gpus=0)
"""


def busy_seconds():
    """Of all descendants, once they have ended. Those that have left their parents become our children."""
    ctypes.CDLL(None).prctl(PR_SET_CHILD_SUBREAPER, 1, 0, 0, 0)
    with contextlib.suppress(ChildProcessError):
        while True:
            os.wait()
    return os.times().children_user + os.times().children_system


def run_manager(python, folder, pairs):
    """Wall and CPU seconds."""
    (folder / "experiment.py").write_text(MODEL + EXPERIMENT.format(pairs=pairs))
    before, start = busy_seconds(), time.monotonic()
    command = [python, "-m", "sisyphus", "manager", "-r", "experiment.py"]
    done = subprocess.run(command, cwd=folder, stdin=subprocess.DEVNULL, capture_output=True, text=True)
    if done.returncode:
        sys.exit(done.stdout + done.stderr)
    wall = time.monotonic() - start
    assert all((folder / f"output/wer{pair}").exists() for pair in pairs)
    return wall, busy_seconds() - before


def measure(python, pairs):
    with tempfile.TemporaryDirectory() as folder:
        Path(folder, "settings.py").write_text(SETTINGS)
        subprocess.run([sys.executable, "-c", MODEL + PREPARE], cwd=folder, check=True)
        run_manager(python, Path(folder), range(1))
        return run_manager(python, Path(folder), range(1, pairs + 1))


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--pairs", type=int, default=20)
    parser.add_argument("--peer", metavar="PYTHON", default=os.environ.get("RELEASE_PYTHON"))
    arguments = parser.parse_args()
    os.environ.pop("PYTHONDONTWRITEBYTECODE", None)
    for python in filter(None, [sys.executable, arguments.peer]):
        wall, cpu = measure(python, arguments.pairs)
        print(f"{python}: {arguments.pairs} pairs in {wall:.1f} s, {cpu:.1f} s of CPU", flush=True)


if __name__ == "__main__":
    main()
