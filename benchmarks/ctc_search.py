"""CTC beam search beside flashlight-text and pyctcdecode: CPU time and WER on the same log probabilities.

    pip install flashlight-text kenlm pygtrie && pip install --no-deps pyctcdecode
    python benchmarks/ctc_search.py                  # synthetic outputs over characters and over subwords
    python benchmarks/ctc_search.py CONFIG...        # a real model's, given the config.py of a Recog with a word n-gram

All decoders get a beam of 16 and no length reward. flashlight-text gets our other pruning settings too; pyctcdecode
keeps its own, which are tighter. Each decoder's LM scale is chosen on every third utterance and measured on the rest.
"""

import argparse
import itertools
import logging
import math
import tempfile
import time
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pyctcdecode
import sentencepiece
import torch
from flashlight.lib.text import decoder as flashlight
from flashlight.lib.text.decoder.kenlm import KenLM
from flashlight.lib.text.dictionary import Dictionary
from rapidfuzz.distance import Levenshtein

from runtime.config.loading import load_config
from runtime.formats.arpa import write_arpa
from runtime.formats.audio import read_audio
from runtime.formats.corpus import Corpus
from runtime.search.ctc_prefix import CtcPrefixSearch
from runtime.search.hypothesis import Pruning
from runtime.search.ngram_scorer import NgramLm
from runtime.specs import BeamSearch, Ngram, Vocabulary
from runtime.tasks._setup import start_inference
from runtime.text.ngram.kneser_ney import estimate
from runtime.text.ngram.model import NgramModel
from runtime.text.tokenizer import Tokenizer, load_tokenizer

PRUNING = Pruning(size=16, threshold=BeamSearch.threshold, candidates=BeamSearch.candidates)
LM_SCALES = (0.5, 0.25, 1.0)  # the first wins a tie
TARGET_WITHOUT_LM, TARGET_WITH_LM = 25, 5


class Case(NamedTuple):
    name: str
    tokenizer: Tokenizer
    arpa: str
    utterances: list  # of (log probabilities [T, V+1], reference text)


def merope(case, lm_scale):
    lm = NgramLm(Ngram(file=case.arpa), torch.device("cpu")).label_scorer(case.tokenizer).ngram if lm_scale else None
    search = CtcPrefixSearch(len(case.tokenizer), PRUNING, {"am": 1.0, "lm": lm_scale, "length": 0.0}, lm)
    return lambda log_probs: case.tokenizer.decode(search(log_probs)[0].labels)


def flashlight_text(case, lm_scale):
    candidates = PRUNING.candidates if lm_scale else PRUNING.size  # without an LM, more could never enter the beam
    options = {
        "beam_size": PRUNING.size,
        "beam_size_token": min(candidates, len(case.tokenizer) + 1),
        "beam_threshold": PRUNING.threshold,
        "lm_weight": lm_scale * math.log(10),
        "sil_score": 0.0,
        "log_add": True,
        "criterion_type": flashlight.CriterionType.CTC,
    }
    return flashlight_with_lexicon(case, options) if lm_scale else flashlight_without_lm(case, options)


def flashlight_without_lm(case, options):
    blank = len(case.tokenizer)
    options = flashlight.LexiconFreeDecoderOptions(**options)
    decoder = flashlight.LexiconFreeDecoder(options, flashlight.ZeroLM(), blank, blank, [])

    def decode(log_probs):
        path = decoder.decode(log_probs.ctypes.data, *log_probs.shape)[0].tokens
        return case.tokenizer.decode(label for label, _ in itertools.groupby(path) if label != blank)

    return decode


def flashlight_with_lexicon(case, options):
    tokenizer, blank = case.tokenizer, len(case.tokenizer)
    words = [word for word in NgramModel.load(case.arpa).known_words() if not tokenizer.unknown_symbols(word)]
    lm = KenLM(case.arpa, Dictionary([*words, "<unk>"]))
    word_end = [tokenizer.spellings.index(" ")] if tokenizer.unit == "char" else []
    silence = word_end[0] if word_end else blank
    trie = flashlight.Trie(blank + 1, silence)
    for index, word in enumerate(words):
        trie.insert(tokenizer.encode(word) + word_end, index, lm.score(lm.start(True), index)[1])
    trie.smear(flashlight.SmearingMode.MAX)
    options = flashlight.LexiconDecoderOptions(**options, word_score=0.0, unk_score=-math.inf)
    decoder = flashlight.LexiconDecoder(options, trie, lm, silence, blank, len(words), [], False)
    last_frame = np.where(np.arange(blank + 1) == silence, 0.0, -100.0).astype(np.float32)  # ends the last word

    def decode(log_probs):
        log_probs = np.vstack([log_probs, last_frame])
        best = decoder.decode(log_probs.ctypes.data, *log_probs.shape)[0]
        return " ".join(words[index] for index in best.words if index >= 0)

    return decode


def py_ctc_decode(case, lm_scale):
    labels = [
        spelling or label for label, spelling in zip(case.tokenizer.labels, case.tokenizer.spellings, strict=True)
    ]
    if case.tokenizer.unit != "char":
        labels = ["▁" + label.strip() if label.startswith(" ") else label for label in labels]
    decoder = pyctcdecode.build_ctcdecoder([*labels, ""], case.arpa if lm_scale else None, alpha=lm_scale, beta=0.0)
    return lambda log_probs: decoder.decode(log_probs, beam_width=PRUNING.size)


DECODERS = {"Merope": merope, "flashlight-text": flashlight_text, "pyctcdecode": py_ctc_decode}


def measure(decode, utterances):
    """CPU milliseconds for each utterance, the best of up to five rounds within a second, and the WER in percent."""
    decode(utterances[0][0])
    seconds = []
    while len(seconds) < 5 and sum(seconds) < 1:
        start = time.process_time()
        texts = [decode(log_probs) for log_probs, _ in utterances]
        seconds.append(time.process_time() - start)
    return 1000 * min(seconds) / len(utterances), word_error_rate(texts, utterances)


def word_error_rate(texts, utterances):
    pairs = [(text.split(), reference.split()) for text, (_, reference) in zip(texts, utterances, strict=True)]
    return 100 * sum(Levenshtein.distance(*pair) for pair in pairs) / sum(len(reference) for _, reference in pairs)


def tuned(make_decoder, case, dev):
    decoders = [make_decoder(case, scale) for scale in LM_SCALES]
    return min(decoders, key=lambda decode: word_error_rate([decode(log_probs) for log_probs, _ in dev], dev))


def compare(case):
    dev, test = case.utterances[::3], case.utterances[1::3] + case.utterances[2::3]
    frames, words = np.mean([len(x) for x, _ in test]), sum(len(reference.split()) for _, reference in test)
    print(f"\n{case.name}: {len(case.tokenizer)} labels, {len(test)} utterances of {frames:.0f} frames, {words} words")
    plain = {name: measure(make(case, 0.0), test) for name, make in DECODERS.items()}
    show("no LM", plain, plain["flashlight-text"][0], TARGET_WITHOUT_LM)
    fused = {name: measure(tuned(make, case, dev), test) for name, make in DECODERS.items()}
    show("n-gram", fused, min(fused["flashlight-text"][0], fused["pyctcdecode"][0]), TARGET_WITH_LM)


def show(title, results, peer_milliseconds, target):
    cells = "; ".join(f"{name} {ms:.3g} ms, WER {wer:.2f}%" for name, (ms, wer) in results.items())
    print(f"  {title}: {cells}\n    {peer_milliseconds / results['Merope'][0]:.1f}x (target {target}x)", flush=True)


def synthetic_cases(folder):
    """A made-up language, a 3-gram of it, and peaky outputs of 400 frames in which some peaks are too low."""
    rng = np.random.default_rng(0)
    letters = "abcdefghijklmnopqrstuvwxyzäöüß"
    words = sorted({"".join(rng.choice(list(letters), rng.integers(2, 9))) for _ in range(3000)})
    successors = rng.zipf(1.2, size=(len(words), 50)) % len(words)

    def sentence(length):
        path = itertools.accumulate(rng.zipf(1.3, length) % 50, lambda word, choice: successors[word, choice])
        return " ".join(words[word] for word in path)

    text, arpa = [sentence(20) for _ in range(10000)], str(folder / "lm.arpa")
    write_arpa(arpa, estimate([line.split() for line in text], 3))
    sentencepiece.SentencePieceTrainer.train(
        sentence_iterator=iter(text[:2000]), model_prefix=folder / "pieces", vocab_size=1000, minloglevel=2
    )
    for name, tokenizer, length in [
        ("synthetic characters", Tokenizer.from_labels(letters + "' ", unit="char"), 15),
        ("synthetic subwords", load_tokenizer(Vocabulary(file=folder / "pieces.model", unit="sentencepiece")), 40),
    ]:
        references = [sentence(length) for _ in range(75)]
        yield Case(name, tokenizer, arpa, [(peaky(rng, tokenizer, reference), reference) for reference in references])


def peaky(rng, tokenizer, text, frames=400):
    labels, blank = tokenizer.encode(text), len(tokenizer)
    path = np.full(frames, blank)
    path[2 * np.sort(rng.choice(frames // 2, len(labels), replace=False))] = labels
    logits = rng.normal(0.0, 2.0, (frames, blank + 1))
    peaks = np.where(path == blank, rng.normal(10.0, 2.0, frames), rng.normal(5.0, 3.0, frames))
    logits[np.arange(frames), path] = logits.max(1) + peaks
    return (logits - np.logaddexp.reduce(logits, axis=1, keepdims=True)).astype(np.float32)


def real_case(config_file, most):
    """The outputs of the model that a Recog's config names, on evenly spaced utterances of its corpus."""
    config = load_config([config_file])
    model, tokenizer, _ = start_inference(config.replace(device="cpu", provenance=None))
    corpus, utterances = Corpus(config.corpus), []
    for utterance in corpus[:: math.ceil(len(corpus) / most)]:
        audio = torch.from_numpy(read_audio(utterance, model.sample_rate))
        encoded, lengths = model.encode(audio[None], torch.tensor([len(audio)]))
        utterances.append((model.ctc_log_probs(encoded)[0, : lengths[0]].numpy(), utterance.text))
    return Case(config_file, tokenizer, str(config.search.lm.file), utterances)


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("configs", nargs="*", metavar="CONFIG")
    parser.add_argument("--utterances", type=int, default=150, help="how many to take from a real corpus")
    arguments = parser.parse_args()
    logging.getLogger("pyctcdecode").setLevel(logging.ERROR)
    with tempfile.TemporaryDirectory() as folder:
        real_cases = (real_case(config, arguments.utterances) for config in arguments.configs)
        for case in real_cases if arguments.configs else synthetic_cases(Path(folder)):
            compare(case)


if __name__ == "__main__":
    main()
