"""Recognise audio files of any length with a trained model.

  merope transcribe model.pt first.wav second.flac --lm words.arpa --scale lm=0.8
  merope transcribe openai/whisper-base talk.mp3 --format srt --format json --output-dir subtitles

Prints a line for each file: its name, a tab, and the words. A file that cannot be read is named on standard error,
the others are still done, and the exit status is 1. Channels are averaged.

json has file, text, duration, nbest, and words with text, start, end and confidence. A subtitle has at most two lines
of 42 characters and lasts at most 7 s. SubRip has no escapes, so U+2060 breaks up whatever looks like markup.
"""

import argparse
import sys
from collections.abc import Iterator
from pathlib import Path
from typing import TYPE_CHECKING

from runtime.cli._model import add_model_arguments, add_recognition_arguments, load_transcriber
from runtime.errors import DataError, MeropeError
from runtime.specs import Windows

if TYPE_CHECKING:
    from runtime.formats.audio_decoder import Samples


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add_model_arguments(parser)
    parser.add_argument("audio", nargs="+", metavar="AUDIO", help="in any common format, at any rate")
    add_recognition_arguments(parser)
    parser.add_argument(
        "--format",
        action="append",
        choices=("txt", "json", "ctm", "srt", "vtt"),
        help="json and ctm have each word's time and confidence; srt and vtt are subtitles (default: txt)",
    )
    parser.add_argument(
        "--json",
        action="append_const",
        const="json",
        dest="format",
        help="one object for each file, with its N-best list",
    )
    parser.add_argument("--output-dir", type=Path, metavar="FOLDER", help="write NAME.FORMAT for each file and format")
    parser.add_argument(
        "--window",
        type=float,
        metavar="SECONDS",
        help="the longest piece; 0 decodes each file in one pass (default: as in training, up to 30)",
    )
    parser.add_argument(
        "--no-vad", action="store_true", help="no voice activity detection: windows overlap, and nothing is skipped"
    )


def main(arguments: argparse.Namespace) -> int:
    from runtime.formats.atomic import write_text
    from runtime.longform.progress import AudioProgress
    from runtime.longform.transcribing import transcribe_all
    from runtime.longform.writing import render

    formats = list(dict.fromkeys(arguments.format or ["txt"]))
    _windows(arguments, Windows())  # refuses a bad length before the model is loaded
    _check_outputs(arguments.audio, formats, arguments.output_dir)
    durations = _durations(arguments.audio)
    recognizer, search = load_transcriber(arguments)
    windows = _windows(arguments, search.windows or Windows())
    files = [file for file in arguments.audio if file in durations]
    status = int(len(files) < len(arguments.audio))
    recordings = (_blocks(file, recognizer.sample_rate) for file in files)
    with AudioProgress([durations[file] for file in files]) as progress:
        results = transcribe_all(recognizer, recordings, windows, formats != ["txt"], progress.update)
        for file, result in zip(files, results, strict=True):
            with progress.hidden():
                if isinstance(result, DataError):
                    _report(file, result)
                    status = 1
                elif arguments.output_dir is not None:
                    for format in formats:
                        write_text(arguments.output_dir / f"{Path(file).stem}.{format}", render(result, format, file))
                else:
                    name = f"{file}\t" if formats == ["txt"] else ""
                    print(name + render(result, formats[0], file), end="", flush=True)
    return status


def _windows(arguments: argparse.Namespace, carried: Windows) -> Windows | None:
    """Those that the model carries, as the flags change them."""
    if arguments.window == 0:
        return None
    seconds = carried.seconds if arguments.window is None else arguments.window
    return Windows(seconds=seconds, voice_activity=carried.voice_activity and not arguments.no_vad)


def _check_outputs(files: list[str], formats: list[str], folder: Path | None) -> None:
    """Before hours are spent."""
    if folder is None and (len(formats) > 1 or (len(files) > 1 and formats[0] in ("srt", "vtt"))):
        raise MeropeError("Several formats, or the subtitles of several files, need --output-dir.")
    if folder is not None or "ctm" in formats:
        by_stem: dict[str, str] = {}
        for file in files:
            if (other := by_stem.setdefault(Path(file).stem, file)) != file:
                raise MeropeError(f"The results of {other} and {file} would have one name. Transcribe them separately.")
    if folder is not None:
        folder.mkdir(parents=True, exist_ok=True)


def _durations(files: list[str]) -> dict[str, float]:
    """Of those that can be read."""
    from runtime.formats.audio import probe_audio

    durations = {}
    for file in files:
        try:
            durations[file] = probe_audio(file).duration
        except DataError as error:
            _report(file, error)
    return durations


def _blocks(file: str, sample_rate: int) -> Iterator["Samples"]:
    from runtime.formats.audio import stream_audio
    from runtime.formats.corpus import Utterance

    return stream_audio(Utterance(tag=file, audio=file), sample_rate)


def _report(file: str, error: DataError) -> None:
    print(f"merope: error: {error if file in str(error) else f'{file}: {error}'}", file=sys.stderr)
