"""Recognise audio files with a trained model.

  merope transcribe model.pt first.wav second.flac --lm words.arpa --scale lm=0.8

Prints a line for each file: its name, a tab, and the words. A file that cannot be read is named on standard error,
the others are still done, and the exit status is 1.
"""

import argparse
import json
import sys

from runtime.cli._model import add_model_arguments, add_search_arguments, load_transcriber
from runtime.errors import DataError

_SECONDS_PER_ROUND = 600  # so much audio is read, and then recognised together


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add_model_arguments(parser)
    parser.add_argument("audio", nargs="+", metavar="AUDIO", help="WAV, FLAC, Ogg, MP3 or SPHERE, at any rate")
    add_search_arguments(parser, beam=8)
    parser.add_argument("--json", action="store_true", help="print one object for each file, with its N-best list")


def main(arguments: argparse.Namespace) -> int:
    from runtime.deploy.transcriber import require_finite
    from runtime.formats.audio import probe_audio, read_audio
    from runtime.formats.corpus import Utterance

    transcriber = load_transcriber(arguments)
    pending, status = [], 0
    for number, file in enumerate(arguments.audio, 1):
        try:
            probe_audio(file)
            samples = read_audio(Utterance(tag=file, audio=file), transcriber.sample_rate)
            pending.append((file, require_finite(samples, file)))
        except DataError as error:
            print(f"merope: error: {error}", file=sys.stderr)
            status = 1
        seconds = sum(len(samples) for _, samples in pending) / transcriber.sample_rate
        if pending and (seconds > _SECONDS_PER_ROUND or number == len(arguments.audio)):
            results = transcriber([samples for _, samples in pending])
            for (name, _), result in zip(pending, results, strict=True):
                line = json.dumps({"file": name, **result}) if arguments.json else f"{name}\t{result['text']}"
                print(line, flush=True)
            pending = []
    return status
