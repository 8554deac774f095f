"""Importing a large corpus and starting an epoch on it, the latter beside RETURNN: CPU time and peak memory.

    python benchmarks/corpus.py [--utterances 100000 1000000] [--returnn-python PYTHON]

The corpus has 200 segments of 1 to 5 seconds in each recording. Starting means: import the modules, open the corpus,
order and batch an epoch, and read the first batch. RETURNN opens an OggZip with the same utterances but no audio, and
orders it. Neither side imports torch.
"""

import argparse
import os
import random
import subprocess
import sys
import tempfile
import zipfile
from pathlib import Path

ROOT = Path(__file__).resolve().parent.parent
SEGMENTS_PER_RECORDING, RATE = 200, 8000
RETURNN_LIMIT = 200_000  # utterances; it needs gigabytes for more

RECORD = f"""
import sys, numpy, soundfile
soundfile.write(sys.argv[1], numpy.zeros(5 * {SEGMENTS_PER_RECORDING * RATE}), {RATE})
"""
IMPORT = """
import sys
from runtime.specs.configs.import_corpus import ImportCorpusConfig
from runtime.tasks import run_task
run_task(ImportCorpusConfig(source=sys.argv[1] + "/manifest.csv", output_dir=sys.argv[1]))
"""
START = """
import sys, numpy
from runtime.data.batching import order_sequences, pack_batches
from runtime.formats.audio import read_audio
from runtime.formats.corpus import Corpus
corpus = Corpus(sys.argv[1] + "/corpus.jsonl")
order = order_sequences(corpus.durations, "laplace:.1000", numpy.random.default_rng(0))
batches = pack_batches(order, corpus.durations, budget=100)
[read_audio(corpus[position], 16000) for position in batches[0]]
"""
RETURNN_START = """
import sys
from returnn.datasets.audio import OggZipDataset
OggZipDataset(sys.argv[1] + "/corpus.zip", audio=None, targets=None, seq_ordering="laplace:.1000").init_seq_order(1)
"""


def utterances(count):
    """Tag, file, start, duration and text."""
    rng = random.Random(0)
    words = [f"word{rank}" for rank in range(20_000)]
    for number in range(count):
        recording, segment = divmod(number, SEGMENTS_PER_RECORDING)
        text = " ".join(rng.choices(words, k=10))
        yield f"utterance-{number}", f"{recording}.wav", 5 * segment, round(rng.uniform(1, 5), 2), text


def write_manifest(folder, count):
    measure(sys.executable, RECORD, folder / "0.wav")
    for recording in range(1, count // SEGMENTS_PER_RECORDING + 1):
        (folder / f"{recording}.wav").symlink_to("0.wav")
    with open(folder / "manifest.csv", "w") as manifest:
        manifest.write("id,audio,start,duration,text\n")
        manifest.writelines(",".join(map(str, row)) + "\n" for row in utterances(count))


def write_ogg_zip(folder, count):
    with zipfile.ZipFile(folder / "corpus.zip", "w") as archive, archive.open("corpus.txt", "w") as listing:
        listing.write(b"[\n")
        for tag, file, _, duration, text in utterances(count):
            listing.write(f"{ {'text': text, 'file': file, 'seq_name': tag, 'duration': duration} },\n".encode())
        listing.write(b"]\n")


def measure(python, script, argument):
    """CPU seconds and peak megabytes of a process."""
    process = subprocess.Popen([python, "-c", script, argument], cwd=ROOT, env=os.environ | {"OMP_NUM_THREADS": "1"})
    _, status, usage = os.wait4(process.pid, 0)
    assert status == 0
    return usage.ru_utime + usage.ru_stime, usage.ru_maxrss / 1000


def show(count, step, seconds, megabytes):
    print(f"{count:>10,} utterances  {step:<15} {seconds:6.2f} s {megabytes:6.0f} MB", flush=True)


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--utterances", type=int, nargs="+", default=[100_000, 1_000_000])
    parser.add_argument("--returnn-python", help="an interpreter that has RETURNN")
    arguments = parser.parse_args()
    for count in arguments.utterances:
        with tempfile.TemporaryDirectory() as name:
            folder = Path(name)
            write_manifest(folder, count)
            show(count, "import", *measure(sys.executable, IMPORT, folder))
            show(count, "start", *(ours := measure(sys.executable, START, folder)))
            if arguments.returnn_python and count <= RETURNN_LIMIT:
                write_ogg_zip(folder, count)
                show(count, "RETURNN's start", *(theirs := measure(arguments.returnn_python, RETURNN_START, folder)))
                print(f"RETURNN takes {theirs[0] / ours[0]:.1f}x the time and {theirs[1] / ours[1]:.1f}x the memory.")


if __name__ == "__main__":
    main()
