"""Transcripts that are something other than the words."""

import os
import re

from runtime.corpus.readers.entries import Entry
from runtime.corpus.readers.fields import is_audio_name

_TEXT_FILE = re.compile(r"(?:[^ ]+|[^ /\\]*[/\\].*)\.(?:txt|lab|trn|stm|srt|vtt|json|textgrid|wrd|phn)", re.IGNORECASE)
_TWO_TIMES = re.compile(r"(?<![^ ])([0-9]{1,15}(?:\.[0-9]+)?) ([0-9]{1,15}(?:\.[0-9]+)?) (?=[^0-9])")
_ANNOTATION_FILE = re.compile(r'[0-9][.,][0-9]{3} --> [0-9]|File type = "ooTextFile')
_LIKE_AN_ID = re.compile(r"[^\W\d].*[0-9]|[0-9][-_]")
_LONGEST_NAME = 1000
_FEWEST_SAMPLES = 1000


def why_not_words(entry: Entry) -> str | None:
    text, name = entry.utterance.text, os.path.basename(entry.utterance.tag)
    if len(text) < _LONGEST_NAME and (_TEXT_FILE.fullmatch(text) or (" " not in text and is_audio_name(text))):
        return "is the name of a file. List the words themselves, or import the folder that holds audio and texts"
    if _ANNOTATION_FILE.search(text, 0, 200):
        return "is a file of subtitles or a TextGrid. List its segments in a table, with start, end and text"
    if _begins_with_times(entry):
        return "begins with two times. Remove them, or list them in a table as start and end"
    if text.startswith(f"{name} ") and _LIKE_AN_ID.search(name[:100]):
        return "begins with the utterance's id. Remove that"
    return None


def _begins_with_times(entry: Entry) -> bool:
    """As in the files of TIMIT, HTK and Audacity. People say two numbers too, so it takes a further sign."""
    text, seconds = entry.utterance.text, entry.utterance.duration
    if not (times := _TWO_TIMES.match(text)):
        return False
    start, end = map(float, times.groups())
    are_seconds = "." in times[2]
    if start >= end or not (are_seconds or end - start >= _FEWEST_SAMPLES):
        return False
    length = seconds if are_seconds else seconds * (entry.sample_rate or 0)
    fits_the_audio = 0.7 * length <= end <= 1.1 * length
    return start == 0 or fits_the_audio or _TWO_TIMES.search(text, times.end()) is not None
