"""Word errors on whole chapters of LibriSpeech's dev-clean, beside those on the same audio cut into its utterances.

    python benchmarks/long_recordings.py wer MODEL DEV_CLEAN [--half test] [--chapters 4] [--seconds 120]
    python benchmarks/long_recordings.py memory MODEL AUDIO [--hours 0.1 4]

Speakers are sorted by number, and go to the halves dev and test in turn. Of each, the first chapter is joined from as
many utterances as fit into --seconds. Whisper is scored with its --normalizer. --cache FILE keeps the model's results.
`memory` repeats AUDIO as one WAV file at 16 kHz, and gives the peak resident memory of `merope transcribe`.
"""

import argparse
import contextlib
import hashlib
import os
import resource
import shelve
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np
import soundfile
from rapidfuzz.distance import Levenshtein

from runtime.formats.audio import read_audio
from runtime.formats.corpus import Utterance
from runtime.longform.transcribing import transcribe
from runtime.specs import Greedy, LexiconSearch, Ngram, Normalization, Windows
from runtime.text.normalization import normalize


class Cached:
    def __init__(self, recognizer, store):
        self.recognizer, self.store = recognizer, store

    def __getattr__(self, name):
        return getattr(self.recognizer, name)

    def recognize(self, pieces, timed):
        keys = [hashlib.sha256(samples).hexdigest() for samples in pieces]
        if new := {key: samples for key, samples in zip(keys, pieces, strict=True) if key not in self.store}:
            self.store.update(zip(new, self.recognizer.recognize(list(new.values()), timed), strict=True))
        return [self.store[key] for key in keys]


def chapters(arguments, sample_rate):
    """For each, the samples of its utterances and their texts."""
    speakers = sorted(arguments.folder.glob("[0-9]*"), key=lambda path: int(path.name))
    for speaker in speakers[arguments.half == "test" :: 2][: arguments.chapters]:
        listing = min(speaker.glob("*/*.trans.txt"))
        utterances, texts = [], []
        for line in listing.read_text().splitlines():
            tag, text = line.split(maxsplit=1)
            samples = read_audio(Utterance(tag=tag, audio=str(listing.with_name(f"{tag}.flac"))), sample_rate)
            if sum(map(len, utterances)) + len(samples) > arguments.seconds * sample_rate:
                break
            utterances.append(samples)
            texts.append(text)
        yield utterances, texts


def compare_errors(arguments):
    import torch  # only here: a child's peak memory starts from its parent's

    from runtime.deploy.standalone import load_standalone
    from runtime.deploy.transcriber import Transcriber

    rules = Normalization(whisper_english=arguments.normalizer, ignore_case=True)
    windows = Windows(seconds=arguments.window, voice_activity=not arguments.no_vad)
    search = LexiconSearch(lm=Ngram(file=arguments.lm), size=1) if arguments.lm else Greedy()
    transcriber = Transcriber(*load_standalone(arguments.model, torch.device("cpu"), trust_code=False), search)
    rate, limit = transcriber.sample_rate, transcriber.max_seconds or np.inf
    totals = np.zeros(4)
    with shelve.open(arguments.cache) if arguments.cache else contextlib.nullcontext({}) as store:
        recognizer = Cached(transcriber, store)
        for utterances, texts in chapters(arguments, rate):
            # Only an utterance that the model would refuse is cut further.
            cut = [transcribe(recognizer, [x], windows if len(x) > limit * rate else None, False) for x in utterances]
            whole = transcribe(recognizer, utterances, windows)
            reference = normalize(" ".join(texts), rules)
            hypotheses = " ".join(each.text for each in cut), whole.text
            errors = [Levenshtein.distance(reference, normalize(text, rules)) for text in hypotheses]
            print(f"{len(reference)} words: {errors[0]} errors in utterances, {errors[1]} in the chapter", flush=True)
            totals += [whole.duration, len(reference), *errors]
    seconds, words, *errors = totals
    megabytes = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss >> 10
    print(f"{words:.0f} words in {seconds / 60:.1f} min, at a peak of {megabytes} MB")
    print(f"WER {errors[0] / words:.2%} in utterances, {errors[1] / words:.2%} in chapters")


def measure_memory(arguments):
    samples = read_audio(Utterance(tag="", audio=arguments.audio), 16000)
    for hours in arguments.hours:
        with tempfile.TemporaryDirectory() as scratch:
            with soundfile.SoundFile(f"{scratch}/long.wav", "w", 16000, 1) as file:
                while file.frames < hours * 3600 * 16000:
                    file.write(samples)
            command = ["transcribe", arguments.model, file.name, "--format=srt", "--window=20", "--output-dir", scratch]
            started = time.monotonic()
            process = subprocess.Popen([sys.executable, "-m", "runtime", *command], stderr=subprocess.DEVNULL)
            _, status, usage = os.wait4(process.pid, 0)
            assert status == 0, f"merope {' '.join(command)} failed after {time.monotonic() - started:.0f} s"
        print(f"{hours:g} h: {usage.ru_maxrss >> 10} MB, {usage.ru_utime + usage.ru_stime:.0f} CPU seconds")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    commands = parser.add_subparsers(required=True)
    wer = commands.add_parser("wer")
    wer.set_defaults(main=compare_errors)
    wer.add_argument("model")
    wer.add_argument("folder", type=Path)
    wer.add_argument("--half", choices=["dev", "test"], default="test")
    wer.add_argument("--chapters", type=int, default=4)
    wer.add_argument("--seconds", type=float, default=120)
    wer.add_argument("--window", type=float)
    wer.add_argument("--no-vad", action="store_true")
    wer.add_argument("--normalizer", help="normalizer.json, as ImportWhisper writes it")
    wer.add_argument("--lm", help="an ARPA file, for a search through the lexicon in place of a greedy one")
    wer.add_argument("--cache")
    memory = commands.add_parser("memory")
    memory.set_defaults(main=measure_memory)
    memory.add_argument("model")
    memory.add_argument("audio")
    memory.add_argument("--hours", type=float, nargs="+", default=[0.1, 4])
    parsed = parser.parse_args()
    parsed.main(parsed)
