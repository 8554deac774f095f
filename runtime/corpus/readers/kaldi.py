"""Kaldi's data directories: `wav.scp` and `text`, and optionally `segments`, `utt2spk`, `utt2lang`, `spk2gender`."""

import os
import re
from collections.abc import Generator, Iterator

from runtime.corpus.readers.audio_finder import AudioFinder
from runtime.corpus.readers.entries import Finding, Place, Problem, ReadOptions, make_entry, malformed
from runtime.formats.audio_members import kaldi_member
from runtime.formats.text import composed, read_raw_lines

FILES = ("wav.scp", "text", "segments", "utt2spk")

# Commands that only decode a file, which we can do ourselves. Shell syntax in the name rules it out.
_FILE = r"""(?P<quote>["']?)(?P<file>[^\s"'`$|;&<>()*?\\-][^\s"'`$|;&<>()*?\\]*)(?P=quote)"""
_SOX_FORMAT = r"(?:\s+-(?:t\s*\w+|r\s*\w+|b\s*16|e\s*signed\S*|c\s*1))*"
_DECODERS = [
    re.compile(rf"(?:\S*/)?sph2pipe(?:\s+(?:-f\s*\w+|-p|-c\s*(?P<channel>[12])))*\s+{_FILE}"),
    re.compile(rf"(?:\S*/)?(?:cat|flac(?:\s+(?:-[cds]+|--decode|--stdout|--silent))+)\s+{_FILE}"),
    re.compile(rf"(?:\S*/)?sox\s+{_FILE}{_SOX_FORMAT}\s+-"),
]
_IN_ARCHIVE = re.compile(r"(.+):([0-9]+)")

Table = dict[str, tuple[int, str]]  # the line and the rest of it, by key


def is_data_directory(folder: str) -> bool:
    return os.path.isfile(os.path.join(folder, "wav.scp"))


def read_kaldi(folder: str, options: ReadOptions) -> Iterator[Finding]:
    """Utterances in the order of `segments`, or else of `wav.scp`."""
    wav_scp, text_file, segments_file, utt2spk = (os.path.join(folder, name) for name in FILES)
    finder = AudioFinder(wav_scp, options)
    recordings = yield from _read_table(wav_scp, options.encoding)
    texts = yield from _read_table(text_file, options.encoding)
    speakers = yield from _read_table(utt2spk, options.encoding)
    languages = _read_extra(os.path.join(folder, "utt2lang"), options.encoding)
    genders = _read_extra(os.path.join(folder, "spk2gender"), options.encoding)
    listing = segments_file if os.path.isfile(segments_file) else wav_scp
    segments = (yield from _read_table(listing, options.encoding)) if listing == segments_file else recordings
    for tag, (line, rest) in segments.items():
        place = Place(listing, line)
        text = texts.pop(tag, None)
        fields = rest.split() if listing == segments_file else [tag, "0", "-1"]
        if len(fields) not in (3, 4):
            yield malformed(place, "expected: utterance, recording, start, end, and optionally a channel")
        elif (recording := composed(fields[0])) not in recordings:
            yield Problem(place, "missing audio", f"{wav_scp} has no recording {recording!r}")
        elif text is None and os.path.isfile(text_file):
            yield Problem(place, "missing transcript", f"{text_file} has no line for {tag!r}")
        else:
            audio, channel, command = _locate(recordings[recording][1], finder)
            speaker = speakers[tag][1] if tag in speakers else ""
            yield make_entry(
                place,
                tag=tag,
                text=text and text[1],
                audio=audio,
                command=command,
                start=fields[1].replace(",", "."),
                end=None if re.fullmatch(r"-1(\.0*)?", fields[2]) else fields[2].replace(",", "."),
                channel=fields[3] if len(fields) == 4 and channel is None else channel,
                speaker=speaker,
                recording=recording,
                language=languages.get(tag, ""),
                attributes={"gender": genders.get(composed(speaker))},
            )
    for tag, (line, _) in texts.items():
        yield Problem(Place(text_file, line), "missing audio", f"{listing} has no line for {tag!r}")


def _read_table(path: str, encoding: str | None) -> Generator[Problem, None, Table]:
    """Yields the keys that occur twice. A file that is absent has no keys."""
    table: Table = {}
    for number, line in enumerate(read_raw_lines(path, encoding) if os.path.isfile(path) else [], 1):
        if fields := line.split(maxsplit=1):
            key = composed(fields[0])
            if key in table:
                yield Problem(Place(path, number), "duplicate id", f"{key!r} is also in line {table[key][0]}")
            else:
                table[key] = number, fields[1].strip() if len(fields) > 1 else ""
    return table


def _read_extra(path: str, encoding: str | None) -> dict[str, str]:
    """A table that a corpus can do without, so that a fault in it is no problem."""
    lines = read_raw_lines(path, encoding) if os.path.isfile(path) else []
    rows = (line.split(maxsplit=1) for line in lines)
    return {composed(fields[0]): fields[1].strip() for fields in rows if len(fields) == 2}


def _locate(source: str, finder: AudioFinder) -> tuple[str | None, int | None, str | None]:
    """The audio, channel and command that a line of `wav.scp` stands for."""
    if source.endswith("|"):
        command = source[:-1].strip()
        decoder = next(filter(None, (pattern.fullmatch(command) for pattern in _DECODERS)), None)
        if decoder is None:
            return None, None, command
        channel = decoder.groupdict().get("channel")
        return finder.path(decoder["file"]), int(channel) - 1 if channel else None, None
    if member := _IN_ARCHIVE.fullmatch(source):
        return kaldi_member(finder.path(member[1]), member[2]), None, None
    return finder.path(source), None, None
