"""A transcript as the text of a file."""

import json
from pathlib import PurePath

from runtime.formats.corpus import Utterance
from runtime.formats.nist import ctm_text, timed_word
from runtime.longform.subtitles import subrip, webvtt
from runtime.longform.transcript import Transcript

FORMATS = ("txt", "json", "ctm", "srt", "vtt")


def render(transcript: Transcript, format: str, name: str = "") -> str:
    """`name` is that of the audio file. CTM calls the recording by its stem."""
    match format:
        case "txt":
            return transcript.text + "\n"
        case "json":
            return json.dumps({"file": name, **transcript.as_dict()}) + "\n"
        case "ctm":
            recording = Utterance(tag=PurePath(name).stem or "audio")
            return ctm_text(
                timed_word(recording, text, start, end - start, confidence)
                for text, start, end, confidence in transcript.words
            )
        case "srt":
            return subrip(transcript.segments())
        case "vtt":
            return webvtt(transcript.segments())
    raise ValueError(f"There is no format {format!r}. Known: {', '.join(FORMATS)}.")
