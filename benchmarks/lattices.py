"""The oracle WER of lattices beside that of N-best lists from the same beam, and what they cost.

    python benchmarks/lattices.py CONFIG [--most 40]      # the config.py of a Recog with a BeamSearch

It takes evenly spaced utterances of the config's corpus, and searches them with the config's LM and without.
"""

import argparse
import math
import time

import torch
from rapidfuzz.distance import Levenshtein

from runtime.config.loading import load_config
from runtime.formats.audio import read_audio
from runtime.formats.corpus import Corpus
from runtime.lattices.oracle import oracle_path
from runtime.search.recognizer import Recognizer
from runtime.tasks._setup import start_inference

BEAMS = (4, 16, 64)


def encode(recognizer, corpus, most):
    """The frames, their length and the reference of each utterance."""
    utterances = []
    for utterance in corpus[:: math.ceil(len(corpus) / most)]:
        audio = torch.from_numpy(read_audio(utterance, recognizer.sample_rate))
        utterances.append((*recognizer.encode(audio[None], torch.tensor([len(audio)])), utterance.text.split()))
    return utterances


def timed(search, utterances):
    """The results, and CPU milliseconds for each utterance."""
    start = time.process_time()
    results = [search(frames, lengths) for frames, lengths, _ in utterances]
    return results, 1000 * (time.process_time() - start) / len(utterances)


def compare(recognizer, utterances):
    """The cells of one row."""
    timed(recognizer.search_with_lattices, utterances[:1])  # compiles
    plain, plain_ms = timed(recognizer.search, utterances)
    recombined, lattice_ms = timed(recognizer.search_with_lattices, utterances)
    best = best_path = list_oracle = lattice_oracle = links = 0
    for (*_, said), (listed,), ((survivors,), (lattice,)) in zip(utterances, plain, recombined, strict=True):
        errors = [Levenshtein.distance(said, words.split()) for words in listed]
        best, list_oracle = best + errors[0], list_oracle + min(errors)
        best_path += Levenshtein.distance(said, next(iter(survivors)).split())
        lattice_oracle += oracle_path(lattice, said)[0]
        links += sum(bool(link.word) for link in lattice.links)
    words = sum(len(said) for *_, said in utterances)
    rates = [f"{100 * errors / words:.2f} ({errors})" for errors in (best, best_path, list_oracle, lattice_oracle)]
    return [*rates, f"{links / words:.1f}", f"{plain_ms:.1f}, {lattice_ms:.1f}"]


def report(model, tokenizer, search, utterances):
    print(f"{len(utterances)} utterances, {sum(len(said) for *_, said in utterances)} words; WER in percent (errors)")
    print("| LM | Beam | 1-best | Best path | List's oracle | Lattice's oracle | Links per word | ms: list, lattice |")
    without = search.replace(lm=None, scales={name: scale for name, scale in search.scales.items() if name != "lm"})
    for each in [without] if search.lm is None else [without, search]:
        for size in BEAMS:
            cells = compare(Recognizer(model, tokenizer, each.replace(size=size)), utterances)
            print("|", " | ".join(["no" if each.lm is None else "yes", str(size), *cells]), "|", flush=True)


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("config")
    parser.add_argument("--most", type=int, default=40, help="the number of utterances")
    arguments = parser.parse_args()
    torch.set_num_threads(1)
    config = load_config([arguments.config])
    model, tokenizer, _ = start_inference(config.replace(device="cpu", provenance=None))
    utterances = encode(Recognizer(model, tokenizer, config.search), Corpus(config.corpus), arguments.most)
    report(model, tokenizer, config.search, utterances)


if __name__ == "__main__":
    main()
