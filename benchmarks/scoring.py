"""Scoring a large test set beside NIST's sclite: CPU time and peak memory, each in a process of its own.

    python benchmarks/scoring.py [--utterances 100000] [--wer 10] [--no-sclite]

Utterances have 5 to 35 words from a Zipf distribution over 20,000. `--output` does what the job Score does: it also
writes score.json, the alignments, and the words in four formats. Merope aligns characters as well; sclite does not.
"""

import argparse
import itertools
import os
import random
import string
import subprocess
import sys
import tempfile
from pathlib import Path

ROOT = Path(__file__).resolve().parent.parent


def write_files(folder, count, wer):
    rng = random.Random(0)
    vocabulary = ["".join(rng.choices(string.ascii_lowercase, k=rng.randint(2, 8))) for _ in range(20_000)]
    weights = list(itertools.accumulate(1 / rank for rank in range(1, len(vocabulary) + 1)))
    with open(folder / "ref.trn", "w") as references, open(folder / "hyp.trn", "w") as hypotheses:
        for number in range(count):
            said, heard = rng.choices(vocabulary, cum_weights=weights, k=rng.randint(5, 35)), []
            for word in said:
                if 100 * rng.random() < wer:
                    other = rng.choice(vocabulary)
                    heard += rng.choice([[other], [other], [other], [], [word, other]])
                else:
                    heard.append(word)
            print(*said, f"(s{number // 500}-{number})", file=references)
            print(*heard, f"(s{number // 500}-{number})", file=hypotheses)


def measure(name, command, marker):
    with tempfile.TemporaryFile("w+") as output:
        process = subprocess.Popen(command, cwd=ROOT, stdout=output, env=os.environ | {"OMP_NUM_THREADS": "1"})
        _, status, usage = os.wait4(process.pid, 0)
        if status:
            sys.exit(f"{name} failed")
        output.seek(0)
        result = " ".join(next(line for line in output if marker in line).split())
    print(f"{name:22} {usage.ru_utime + usage.ru_stime:6.1f} s {usage.ru_maxrss / 1024:6.0f} MB   {result}", flush=True)


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--utterances", type=int, default=100_000)
    parser.add_argument("--wer", type=float, default=10, help="in percent")
    parser.add_argument("--no-sclite", action="store_true")
    arguments = parser.parse_args()
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        write_files(folder, arguments.utterances, arguments.wer)
        references, hypotheses = folder / "ref.trn", folder / "hyp.trn"
        score = [sys.executable, "-m", "runtime", "score", references, hypotheses]
        measure("merope score", score, "WER")
        measure("merope score --output", [*score, "--output", folder / "out"], "WER")
        if not arguments.no_sclite:
            files = ["-r", references, "trn", "-h", hypotheses, "trn", "-i", "spu_id"]
            measure("sclite", ["sctk", "sclite", *files, "-s", "-f", "0", "-o", "rsum", "stdout"], "| Sum ")


if __name__ == "__main__":
    main()
