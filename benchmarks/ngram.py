"""Estimating, compiling and loading a large n-gram model beside KenLM: CPU time and peak memory of whole processes.

    python benchmarks/ngram.py [--words 6000000]

KenLM is left out unless its programs lmplz, build_binary and query are on the PATH.
The text is drawn word by word from a Zipf distribution, so nearly all of its longer n-grams are distinct.
"""

import argparse
import contextlib
import json
import math
import os
import re
import shutil
import subprocess
import sys
import tempfile
import time
from pathlib import Path

ORDER, VOCABULARY, SENTENCE_WORDS, TEST_SENTENCES = 4, 100_000, 20, 2_000


def write_texts(words):
    import numpy as np

    names = np.array([f"w{rank}" for rank in range(VOCABULARY)], dtype=object)
    weights = 1 / np.arange(1, VOCABULARY + 1)
    for seed, (file, count) in enumerate({"text": int(words) // SENTENCE_WORDS, "test": TEST_SENTENCES}.items()):
        drawn = np.random.default_rng(seed).choice(names, (count, SENTENCE_WORDS), p=weights / weights.sum())
        Path(file).write_text("".join(" ".join(sentence) + "\n" for sentence in drawn.tolist()))


def train(text, output_file, *prune):
    from runtime.specs.configs.train_ngram import TrainNgramConfig
    from runtime.tasks import run_task

    run_task(TrainNgramConfig(text=text, order=ORDER, prune=list(map(int, prune)), output_file=output_file))


def compile_tables(arpa):
    from runtime.text.ngram.model import compile_arpa

    compile_arpa(arpa, "lm.bin")


def load():
    """All that a search does before its first frame, and then every page of the tables."""
    import psutil
    import torch

    from runtime.search.ngram_scorer import NgramLm
    from runtime.specs import Ngram, Vocabulary
    from runtime.text.ngram.model import NgramModel
    from runtime.text.tokenizer import load_tokenizer

    Path("labels").write_text(repr({label: index for index, label in enumerate(" w0123456789")}))
    tokenizer = load_tokenizer(Vocabulary(file="labels", unit="char"))
    before, start = psutil.Process().memory_info().rss, time.process_time()
    scorer = NgramLm(Ngram(file="lm.bin"), torch.device("cpu")).label_scorer(tokenizer)
    seconds = time.process_time() - start
    for table in (*scorer.ngram.tables, scorer.ngram.tree):
        table.view("u1")[::1024].sum()
    megabytes = (psutil.Process().memory_info().rss - before) / 1e6
    model = NgramModel.load("lm.bin")
    scores = [model.score(line.split()) / math.log(10) for line in Path("test").read_text().splitlines()]
    print(json.dumps([len(model.tables.arcs), seconds, megabytes, scores]))


PARTS = {part.__name__: part for part in (write_texts, train, compile_tables, load)}


def ours(part, *arguments):
    return [sys.executable, __file__, "--part", part.__name__, *map(str, arguments)]


def measure(title, command):
    with open("log", "w+") as log:
        process = subprocess.Popen(command, stdout=log, stderr=log)
        _, process.returncode, usage = os.wait4(process.pid, 0)
    if process.returncode:
        sys.exit(Path("log").read_text())
    print(f"{title:36} {usage.ru_utime + usage.ru_stime:6.1f} s {usage.ru_maxrss * 1024 / 1e6:6.0f} MB", flush=True)


def compare(words, has_kenlm):
    subprocess.check_call(ours(write_texts, words))
    subprocess.check_call(ours(train, "test", "lm.arpa"))  # fills numba's cache
    subprocess.check_call(ours(compile_tables, "lm.arpa"))
    lmplz = ["lmplz", "-o", str(ORDER), "-S", "1G", "-T", ".", "--text", "text", "--arpa", "kenlm.arpa"]
    measure("TrainNgram, prune=(0, 0, 1)", ours(train, "text", "lm.arpa.gz", 0, 0, 1))
    if has_kenlm:
        measure("lmplz --prune 0 0 1", [*lmplz, "--prune", "0", "0", "1"])
    measure("TrainNgram, gzipped", ours(train, "text", "lm.arpa.gz"))
    measure("TrainNgram, plain", ours(train, "text", "lm.arpa"))
    if has_kenlm:
        measure("lmplz, plain", lmplz)
    measure("CompileNgram, gzipped", ours(compile_tables, "lm.arpa.gz"))
    measure("CompileNgram, plain", ours(compile_tables, "lm.arpa"))
    if has_kenlm:
        measure("build_binary, plain", ["build_binary", "kenlm.arpa", "kenlm.bin"])

    ngrams, seconds, megabytes, scores = json.loads(subprocess.check_output(ours(load)))
    print(f"{ngrams:,} n-grams load in {seconds:.2f} s and take at most {megabytes:.0f} MB")
    print(", ".join(f"{file.name} {file.stat().st_size / 1e6:.0f} MB" for file in sorted(Path().glob("*lm.*"))))
    if has_kenlm:
        answer = subprocess.run(["query", "kenlm.bin"], input=Path("test").read_bytes(), capture_output=True).stdout
        pairs = zip(scores, map(float, re.findall(rb"Total: (\S+)", answer)), strict=True)
        print(f"largest difference of a sentence's log10 score from KenLM's: {max(abs(a - b) for a, b in pairs):.1e}")


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--words", type=int, default=6_000_000)
    parser.add_argument("--part", nargs="+", help=argparse.SUPPRESS)
    arguments = parser.parse_args()
    if arguments.part:
        PARTS[arguments.part[0]](*arguments.part[1:])
        return
    with tempfile.TemporaryDirectory() as folder, contextlib.chdir(folder):
        compare(arguments.words, all(map(shutil.which, ("lmplz", "build_binary", "query"))))


if __name__ == "__main__":
    main()
