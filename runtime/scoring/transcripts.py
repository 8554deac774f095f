"""Reads references and hypotheses of any format, and pairs them up."""

import collections
import dataclasses
import itertools
import logging
import math
import os
import re
from collections.abc import Collection, Iterable, Sequence
from pathlib import Path

import numpy as np

from runtime.corpus.readers.entries import Entry, Problem, ReadOptions, summarise_problems
from runtime.corpus.readers.sources import read_source, recognise
from runtime.corpus.readers.table import has_text_column
from runtime.errors import DataError, abridged
from runtime.formats import nist
from runtime.formats.corpus import Utterance
from runtime.formats.nist import Segment, TimedWord, segment_of
from runtime.formats.search_output import read_best
from runtime.formats.text import FilePath, read_lines

_LINE_PATTERNS = {
    "ctm": re.compile(r"(\S+\s+){2}(\d+[.,]\d+\s+){2}\S.*"),
    "stm": re.compile(r"(\S+\s+){3}\d+[.,]\d+\s+\d+[.,]\d+(\s.*)?"),
    "trn": re.compile(r".*\([^()]+\)"),
}
_LISTING = ReadOptions(needs_audio=False, run_commands=True)  # accepts entries that name a command, and runs none
_WORD = re.compile(r"(?![b-hj-zB-HJ-Z]$)[^\W\d_]+(?:['’][^\W\d_]+)?[,.!?]?")  # a lone "b" is rather an id
_NO_IDS = (
    "The lines of {} seem to begin with words, not ids. Put an id with a digit before each, as in `u1 good night`. "
    'If they are ids, name the file "text", as Kaldi does.'
)
_IGNORED = "ignore_time_segment_in_scoring"

log = logging.getLogger(__name__)


@dataclasses.dataclass(frozen=True)
class References:
    path: FilePath
    segments: dict[str, Segment]  # by tag
    has_markup: bool  # whether the texts are in sclite's notation
    seems_to_lack_ids: bool

    def is_ignored(self, tag: str) -> bool:
        return self.segments[tag].text.lower() == _IGNORED


def read_references(path: FilePath, encoding: str | None = None) -> References:
    format_name = _guess_format(path, encoding)
    segments = _read_segments(path, format_name, encoding)
    references = References(
        path,
        segments,
        has_markup=format_name in ("stm", "trn"),
        seems_to_lack_ids=_seems_to_lack_ids(path, format_name, segments),
    )
    if all(map(references.is_ignored, references.segments)):
        raise DataError(f"{path} holds no utterances to score against.")
    return references


def read_hypotheses(path: FilePath, references: References, encoding: str | None = None) -> dict[str, str]:
    """The words for each utterance of `references` that is scored, in their order."""
    format_name = _guess_format(path, encoding)
    if format_name == "ctm":
        texts = _assign_words(nist.read_ctm(path, encoding), references, path)
    else:
        texts = {tag: segment.text for tag, segment in _read_segments(path, format_name, encoding).items()}
    seems_to_lack_ids = _seems_to_lack_ids(path, format_name, texts)
    if seems_to_lack_ids and references.seems_to_lack_ids:  # where one side is sure of its ids, a match settles it
        raise DataError(_NO_IDS.format(f"{references.path} and {path}"))
    scored = [tag for tag in references.segments if not references.is_ignored(tag)]
    problems = []
    if missing := [tag for tag in scored if tag not in texts]:
        problems.append(f"{len(missing):,} missing ({abridged(missing)})")
    if surplus := [tag for tag in texts if tag not in references.segments]:
        problems.append(f"{len(surplus):,} surplus ({abridged(surplus)})")
    if problems:
        remedy = (
            "Both must be of the same test set, and an utterance in which nothing was heard needs an empty hypothesis."
        )
        if seems_to_lack_ids or references.seems_to_lack_ids:
            remedy = _NO_IDS.format(path if seems_to_lack_ids else references.path)
        raise DataError(f"{path} does not have the utterances of {references.path}: {' and '.join(problems)}. {remedy}")
    return {tag: texts[tag] for tag in scored}


def _guess_format(path: FilePath, encoding: str | None) -> str:
    """sclite's formats are known by the end of the name, or else by what their first lines have in common."""
    ending = Path(path).name.lower().removesuffix(".gz").rpartition(".")[2]
    if ending in _LINE_PATTERNS:
        return ending
    options = dataclasses.replace(_LISTING, encoding=encoding)
    kind, found_in = recognise(os.fspath(path), options)
    if kind not in ("table", "search output") or found_in != os.fspath(path):
        return "corpus"
    lines = (line.strip() for line in read_lines(path, encoding) if not nist.is_comment_or_blank(line))
    first_lines = list(itertools.islice(lines, 20)) or [""]
    for format_name, pattern in _LINE_PATTERNS.items():
        if all(map(pattern.fullmatch, first_lines)):
            return format_name
    if kind == "search output":
        return kind
    return "corpus" if ending in ("csv", "tsv") or has_text_column(found_in, options) else "id and words"


def _seems_to_lack_ids(path: FilePath, format_name: str, tags: Collection[str]) -> bool:
    """Plain sentences pass for `id words` lines, which would leave each first word unscored."""
    if format_name != "id and words" or Path(path).name.removesuffix(".gz") == "text":
        return False
    return 2 * sum(map(_looks_like_a_word, tags)) > len(tags)


def _looks_like_a_word(tag: str) -> bool:
    return bool(_WORD.fullmatch(tag)) and tag in (tag.lower(), tag.upper(), tag.capitalize())


def _read_segments(path: FilePath, format_name: str, encoding: str | None) -> dict[str, Segment]:
    if format_name == "stm":
        tagged = _with_tags(nist.read_stm(path, encoding))
    elif format_name == "ctm":
        tagged = _with_tags(_whole_tracks(nist.read_ctm(path, encoding)))
    else:
        tagged = [(utterance.tag, segment_of(utterance)) for utterance in _read_utterances(path, format_name, encoding)]
    counts = collections.Counter(tag for tag, _ in tagged)
    if repeated := [tag for tag, count in counts.items() if count > 1]:
        remedy = _NO_IDS.format(path) if _seems_to_lack_ids(path, format_name, counts) else "Keep one of each."
        raise DataError(f"{path} has more than one entry for {abridged(repeated)}. {remedy}")
    return dict(tagged)


def _read_utterances(path: FilePath, format_name: str, encoding: str | None) -> Iterable[Utterance]:
    if format_name == "trn":  # by sclite's convention, an id begins with its speaker
        return [Utterance(tag=tag, text=text, speaker=_id_prefix(tag)) for tag, text in nist.read_trn(path, encoding)]
    if format_name == "corpus":
        return _read_corpus(path, encoding)
    if format_name == "search output":
        return [Utterance(tag=tag, text=text) for tag, text in read_best(path, encoding).items()]
    rows = filter(None, map(str.split, read_lines(path, encoding)))
    return [Utterance(tag=tag, text=" ".join(words)) for tag, *words in rows]


def _read_corpus(path: FilePath, encoding: str | None) -> list[Utterance]:
    findings = list(read_source(os.fspath(path), dataclasses.replace(_LISTING, encoding=encoding)))
    if problems := [finding for finding in findings if isinstance(finding, Problem)]:
        raise DataError(
            "\n  ".join([f"{path} cannot be scored until this is corrected:", *summarise_problems(problems)])
        )
    return [finding.utterance for finding in findings if isinstance(finding, Entry)]


def _id_prefix(tag: str) -> str | None:
    prefix, *rest = re.split("-" if "-" in tag else "_", tag)
    return prefix if rest else None


def _with_tags(segments: Sequence[Segment]) -> list[tuple[str, Segment]]:
    """STM has no ids. A recording's only segment takes its name, and several are numbered by channel."""
    sizes = collections.Counter(segment.recording for segment in segments)
    seen: collections.Counter[str] = collections.Counter()
    tagged = []
    for segment in segments:
        track = f"{segment.recording}/{segment.channel}"
        seen[track] += 1
        tagged.append((segment.recording if sizes[segment.recording] == 1 else f"{track}/{seen[track]}", segment))
    return tagged


def _by_track(words: Iterable[TimedWord]) -> dict[tuple[str, str], list[TimedWord]]:
    tracks = collections.defaultdict(list)
    for word in sorted(words, key=lambda word: word.start):
        tracks[word.recording, word.channel].append(word)
    return dict(sorted(tracks.items()))


def _whole_tracks(words: Iterable[TimedWord]) -> list[Segment]:
    """A segment for each channel of each recording."""
    return [
        Segment(*track, nist.UNKNOWN_SPEAKER, 0.0, own[-1].start + own[-1].duration, " ".join(w.word for w in own))
        for track, own in _by_track(words).items()
    ]


def _assign_words(words: Iterable[TimedWord], references: References, path: FilePath) -> dict[str, str]:
    """As in sclite, a segment takes the next words whose middles lie before its end, and the last takes the rest."""
    tags_of_track = collections.defaultdict(list)
    for tag, segment in sorted(references.segments.items(), key=lambda item: item[1].start):
        tags_of_track[segment.recording, segment.channel].append(tag)
    words_of_track = _by_track(words)
    if surplus := words_of_track.keys() - tags_of_track.keys():
        raise DataError(f"{path} has words for {_name_tracks(surplus)}, which {references.path} does not have.")
    if silent := tags_of_track.keys() - words_of_track.keys():
        log.warning("%s has no words for %s. What is said there counts as deleted.", path, _name_tracks(silent))

    texts = {}
    for track, tags in tags_of_track.items():
        waiting = collections.deque(words_of_track.get(track, []))
        for tag in tags:
            # sclite holds ends in single precision, which decides the words whose middle is on the border.
            end = math.inf if tag == tags[-1] else float(np.float32(references.segments[tag].end))
            taken = []
            while waiting and waiting[0].start + waiting[0].duration / 2 < end:
                taken.append(waiting.popleft().word)
            texts[tag] = " ".join(word for word in taken if word != "@")
    return texts


def _name_tracks(tracks: Iterable[tuple[str, str]]) -> str:
    return abridged(f"{recording} (channel {channel})" for recording, channel in sorted(tracks))
