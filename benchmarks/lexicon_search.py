"""The search through a lexicon beside kaldi-decoder on a static graph: CPU time and word errors on the same scores.

    python benchmarks/lexicon_search.py CHECKPOINT CORPUS ARPA [--lexicon FILE] [--utterances 100]

The checkpoint is of a CTC model of phones. The peer is left out unless kaldifst and kaldi-decoder can be imported, or
with --lexicon, whose other words are then searched too. Its graph is T o min(det(L o G)), and it gives one hypothesis.
"""

import argparse
import importlib.util
import itertools
import time

import numpy as np
import torch
from rapidfuzz.distance import Levenshtein

from runtime.deploy.standalone import load_standalone
from runtime.formats.audio import read_audio
from runtime.formats.corpus import Corpus
from runtime.search.lexicon.decoder import LexiconDecoder
from runtime.search.lexicon.topology import CtcTopology
from runtime.specs import LexiconSearch, Ngram
from runtime.text.ngram.model import NgramModel


@torch.no_grad()
def frame_scores(model, utterance):
    audio = torch.from_numpy(read_audio(utterance, model.sample_rate))
    return model.ctc_log_probs(model.encode(audio[None], torch.tensor([len(audio)]))[0])[0].numpy()


def merope(spec, tokenizer):
    decoder = LexiconDecoder(spec, tokenizer, CtcTopology())
    return lambda scores: [decoder.words[word] for word in decoder.nbest(decoder.trace(scores))[0].labels]


def transducer(arcs, finals, start=0):
    import kaldifst

    fst = kaldifst.StdVectorFst()
    for _ in range(1 + max(max(arc[:2]) for arc in arcs)):
        fst.add_state()
    for source, target, consumed, emitted, cost in arcs:
        fst.add_arc(source, kaldifst.StdArc(consumed, emitted, cost, target))
    for state, cost in finals:
        fst.set_final(state, cost)
    fst.start = start
    kaldifst.arcsort(fst, "olabel")  # as the left side of a composition must be
    return fst


def grammar(lm, backoff):
    """G, over the LM's tokens. Token 0, the unknown word, is left out and so is free to be epsilon."""
    (arcs, states), edges, finals = (table.tolist() for table in lm.tables), [], []
    for state, ((first, log_backoff, shorter), (last, _, _)) in enumerate(itertools.pairwise(states)):
        if state:
            edges.append((state, shorter, backoff, 0, -log_backoff))
        for token, log_prob, target in arcs[first:last]:
            if token == lm.end:
                finals.append((state, -log_prob))
            elif token:
                edges.append((state, target, token, token, -log_prob))
    return transducer(edges, finals, lm.start)


def pronunciations(lm, tokenizer, backoff):
    """L, from labels plus 1, and its last input. Those above the labels tell homophones apart."""
    first_mark, homophones, states = len(tokenizer) + 1, {}, itertools.count(1)
    edges = [(0, 0, first_mark, backoff, 0.0)]
    for word, token in lm.known_words().items():
        for labels, cost in tokenizer.phones.variants(tokenizer.phones.lexicon.index(word)):
            homophones[key] = homophones.get(key := tuple(labels), 0) + 1
            inputs = [*(label + 1 for label in labels), first_mark + homophones[key]]
            path = [0, *itertools.islice(states, len(labels)), 0]
            for index, consumed in enumerate(inputs):
                edges.append((path[index], path[index + 1], consumed, 0 if index else token, 0 if index else cost))
    return transducer(edges, [(0, 0.0)]), first_mark + max(homophones.values())


def kaldi(spec, tokenizer):
    import kaldi_decoder
    import kaldifst

    lm, blank = NgramModel.load(spec.lm.file), len(tokenizer)
    lexicon, last_mark = pronunciations(lm, tokenizer, backoff=len(lm.words))
    words = kaldifst.compose(lexicon, grammar(lm, backoff=len(lm.words)))
    kaldifst.determinize_star(words, use_log=True)
    kaldifst.minimize_encoded(words)
    classes = range(blank + 1)  # a state of T is the last frame's class
    edges = [(old, new, new + 1, 0 if new in (old, blank) else new + 1, 0.0) for old in classes for new in classes]
    edges += [(state, state, 0, mark, 0.0) for state in classes for mark in range(blank + 1, last_mark + 1)]
    graph = kaldifst.compose(transducer(edges, [(state, 0.0) for state in classes], start=blank), words)
    options = kaldi_decoder.FasterDecoderOptions(beam=spec.threshold, max_active=spec.max_active)

    def search(scores):
        decoder = kaldi_decoder.FasterDecoder(graph, options)
        decoder.decode(kaldi_decoder.DecodableCtc(scores))
        return [lm.words[token] for token in kaldifst.get_linear_symbol_sequence(decoder.get_best_path()[1])[2]]

    return search


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    for name in ("checkpoint", "corpus", "arpa", "--lexicon"):
        parser.add_argument(name)
    parser.add_argument("--utterances", type=int, default=100)
    arguments = parser.parse_args()
    model, tokenizer = load_standalone(arguments.checkpoint, torch.device("cpu"), trust_code=False)
    corpus = Corpus(arguments.corpus)
    utterances = [
        corpus[index] for index in np.unique(np.linspace(0, len(corpus) - 1, arguments.utterances, dtype=int))
    ]
    batch, references = [frame_scores(model, x) for x in utterances], [x.text.split() for x in utterances]
    seconds = sum(utterance.duration for utterance in utterances)

    spec = LexiconSearch(lm=Ngram(file=arguments.arpa), lexicon=arguments.lexicon, beyond_lm=bool(arguments.lexicon))
    merope(spec.replace(lexicon=None), tokenizer)  # compiles
    has_peer = not arguments.lexicon and all(map(importlib.util.find_spec, ("kaldifst", "kaldi_decoder")))
    for build in (merope, kaldi) if has_peer else (merope,):
        start = time.process_time()
        search = build(spec, tokenizer)
        built = time.process_time()
        found = list(map(search, batch))
        factor = (time.process_time() - built) / seconds
        wer = sum(map(Levenshtein.distance, found, references)) / sum(map(len, references))
        print(f"{build.__name__}: {built - start:.1f} s to build, real-time factor {factor:.4f}, WER {wer:.2%}")


if __name__ == "__main__":
    main()
