"""Estimating, loading and scoring a large n-gram model, the last two beside KenLM: CPU time and peak memory.

    pip install kenlm
    python benchmarks/ngram.py [--words 5000000] [--kenlm-python PYTHON]

The text is drawn word by word from a Zipf distribution, so nearly all of its longer n-grams are distinct.
"""

import argparse
import json
import math
import resource
import subprocess
import sys
import tempfile
import time
from pathlib import Path

ORDER, VOCABULARY, SENTENCE_WORDS, TEST_SENTENCES = 4, 100_000, 20, 20_000


def draw_sentences(seed, count):
    import numpy as np

    words = np.array([f"w{rank}" for rank in range(VOCABULARY)], dtype=object)
    weights = 1 / np.arange(1, VOCABULARY + 1)
    return np.random.default_rng(seed).choice(words, (count, SENTENCE_WORDS), p=weights / weights.sum()).tolist()


def timed(function, *arguments):
    start = time.process_time()
    return function(*arguments), time.process_time() - start


def build(folder, words):
    from runtime.formats.arpa import write_arpa
    from runtime.text.ngram.kneser_ney import estimate

    (folder / "test.txt").write_text("\n".join(map(" ".join, draw_sentences(1, TEST_SENTENCES))))
    arpa, estimating = timed(estimate, draw_sentences(0, words // SENTENCE_WORDS), ORDER)
    _, writing = timed(write_arpa, folder / "lm.arpa", arpa)
    return {"ngrams": sum(len(ngrams.tokens) for ngrams in arpa.ngrams), "estimating": estimating, "writing": writing}


def merope(folder, _):
    from runtime.text.ngram.model import NgramModel

    model, loading = timed(NgramModel.load, folder / "lm.arpa")
    return {"loading": loading, **score_all(folder, lambda line: model.score(line.split()) / math.log(10))}


def kenlm(folder, _):
    import kenlm

    model, loading = timed(kenlm.Model, str(folder / "lm.arpa"))
    return {"loading": loading, **score_all(folder, model.score)}


def score_all(folder, log10_score):
    log10_score("compile first")
    scores, scoring = timed(list, map(log10_score, (folder / "test.txt").read_text().splitlines()))
    return {"scores": scores, "scoring": scoring}


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--words", type=int, default=5_000_000)
    parser.add_argument("--kenlm-python", default=sys.executable, metavar="PYTHON")
    parser.add_argument("--part", nargs=2, help=argparse.SUPPRESS)  # Each part has a process, for its peak memory.
    arguments = parser.parse_args()
    if arguments.part:
        name, folder = arguments.part
        result = {"build": build, "merope": merope, "kenlm": kenlm}[name](Path(folder), arguments.words)
        print(json.dumps({**result, "megabytes": resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1024}))
        return

    results = {}
    with tempfile.TemporaryDirectory() as folder:
        for name, python in ("build", sys.executable), ("merope", sys.executable), ("kenlm", arguments.kenlm_python):
            command = [python, __file__, "--words", str(arguments.words), "--part", name, folder]
            results[name] = json.loads(subprocess.check_output(command))
    print(
        "{ngrams:,} n-grams: estimated in {estimating:.1f} s, written in {writing:.1f} s, {megabytes:.0f} MB".format(
            **results["build"]
        )
    )
    for name in ("merope", "kenlm"):
        print(
            f"{name:7}",
            "loads in {loading:.1f} s, scores in {scoring:.2f} s, {megabytes:.0f} MB".format(**results[name]),
        )
    pairs = zip(results["merope"]["scores"], results["kenlm"]["scores"], strict=True)
    print(f"largest difference of a sentence's log10 score: {max(abs(ours - theirs) for ours, theirs in pairs):.1e}")


if __name__ == "__main__":
    main()
