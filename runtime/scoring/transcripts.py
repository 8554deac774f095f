"""Reads references and hypotheses of any format, and pairs them up."""

import collections
import dataclasses
import itertools
import logging
import os
import re
from collections.abc import Collection, Iterable, Mapping, Sequence
from pathlib import Path

from runtime.corpus.readers.entries import Entry, Problem, ReadOptions, summarise_problems
from runtime.corpus.readers.fields import match_columns
from runtime.corpus.readers.records import first_record
from runtime.corpus.readers.sources import read_source, recognise
from runtime.corpus.readers.table import has_text_column
from runtime.errors import DataError, abridged
from runtime.formats import nist
from runtime.formats.corpus import Utterance
from runtime.formats.nist import Segment, segment_of
from runtime.formats.search_output import read_best
from runtime.formats.text import FilePath, read_lines
from runtime.scoring import timed_words
from runtime.scoring.edits import Token
from runtime.scoring.markup import parse_markup

_LINE_PATTERNS = {
    "ctm": re.compile(r"(\S+\s+){2}((\d+[.,]\d+|\*)\s+){2}\S.*"),
    "stm": re.compile(r"(\S+\s+){3}\d+[.,]\d+\s+\d+[.,]\d+(\s.*)?"),
    "trn": re.compile(r".*\([^()]+\)"),
}
_LISTING = ReadOptions(needs_audio=False, run_commands=True)  # accepts entries that name a command, and runs none
_WORD = re.compile(r"(?![b-hj-zB-HJ-Z]$)[^\W\d_]+(?:['’][^\W\d_]+)?[,.!?]?")  # a lone "b" is rather an id
_NO_IDS = (
    "The lines of {} seem to begin with words, not ids. Put an id with a digit before each, as in `u1 good night`. "
    'If they are ids, name the file "text", as Kaldi does.'
)
# A recogniser's output often has both sides, as NeMo's has under "text" and "pred_text".
_HYPOTHESIS_COLUMNS = (
    "pred_text",
    "hypothesis",
    "hyp",
    "prediction",
    "pred",
    "predicted_text",
    "predicted",
    "pred_str",
)
_REFERENCE_COLUMNS = ("reference", "ref", "ground_truth", "target")
_IGNORED = ("ignore_time_segment_in_scoring", "ignoretimesegmentinscoring")

log = logging.getLogger(__name__)


@dataclasses.dataclass(frozen=True)
class References:
    path: FilePath
    segments: dict[str, Segment]  # by tag
    tokens: dict[str, list[Token]]  # by tag
    is_of_sclite: bool  # in one of its formats
    seems_to_lack_ids: bool

    def is_ignored(self, tag: str) -> bool:
        return self.segments[tag].text.lower() in _IGNORED


def read_references(path: FilePath, encoding: str | None = None) -> References:
    options = dataclasses.replace(_LISTING, encoding=encoding)
    if not _has_text(path, options):
        options = _with_text_column(path, options, _REFERENCE_COLUMNS)
    format_name = _guess_format(path, options)
    segments, tokens = _read_transcripts(path, format_name, options)
    references = References(
        path, segments, tokens, format_name in _LINE_PATTERNS, _seems_to_lack_ids(path, format_name, segments)
    )
    if all(map(references.is_ignored, references.segments)):
        raise DataError(f"{path} holds no utterances to score against.")
    return references


def read_hypotheses(path: FilePath, references: References, encoding: str | None = None) -> dict[str, list[Token]]:
    """The words for each utterance of `references` that is scored, in their order."""
    options = _with_text_column(path, dataclasses.replace(_LISTING, encoding=encoding), _HYPOTHESIS_COLUMNS)
    format_name = _guess_format(path, options)
    if format_name == "ctm":
        tracks = timed_words.read_tracks(path, encoding)
        texts = timed_words.assign_words(tracks, path, references.segments, references.path)
    else:
        _, texts = _read_transcripts(path, format_name, options)
    if format_name in ("stm", "trn"):
        texts = _with_case_of(references.segments, texts)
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
    if format_name == "corpus" and not options.columns and texts == references.tokens:
        log.warning(
            "%s has the very texts of the references. If another column holds hypotheses, name it pred_text.", path
        )
    return {tag: texts[tag] for tag in scored}


def _with_case_of(tags: Collection[str], texts: Mapping[str, list[Token]]) -> dict[str, list[Token]]:
    """sclite ignores the case of ids. Here that pairs up only those that would be left over."""
    spellings = {tag.lower(): tag for tag in tags if tag not in texts}
    return {tag if tag in tags else spellings.pop(tag.lower(), tag): text for tag, text in texts.items()}


def _with_text_column(path: FilePath, options: ReadOptions, names: Sequence[str]) -> ReadOptions:
    """`options` with the first of `names` that the file has as its text."""
    for name in names:
        if _has_text(path, chosen := dataclasses.replace(options, columns={"text": name})):
            log.info("Reading the column %r of %s", name, path)
            return chosen
    return options


def _has_text(path: FilePath, options: ReadOptions) -> bool:
    """Whether this is a table or a JSON manifest in which `options` find the text."""
    if _ending(path) in _LINE_PATTERNS:
        return False
    kind, found_in = recognise(os.fspath(path), options)
    if kind == "JSON manifest":
        return "text" in match_columns(list(first_record(found_in, options.encoding)), options.columns)
    return kind == "table" and has_text_column(found_in, options)


def _ending(path: FilePath) -> str:
    return Path(path).name.lower().removesuffix(".gz").rpartition(".")[2]


def _guess_format(path: FilePath, options: ReadOptions) -> str:
    """sclite's formats are known by the end of the name, or else by what their first lines have in common."""
    ending = _ending(path)
    if ending in _LINE_PATTERNS:
        return ending
    kind, found_in = recognise(os.fspath(path), options)
    if kind not in ("table", "search output") or found_in != os.fspath(path):
        return "corpus"
    lines = (line.strip() for line in read_lines(path, options.encoding) if not nist.is_comment_or_blank(line))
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


def _read_transcripts(
    path: FilePath, format_name: str, options: ReadOptions
) -> tuple[dict[str, Segment], dict[str, list[Token]]]:
    """Where each utterance lies, and its words, by tag."""
    if format_name == "ctm":
        tracks = list(timed_words.whole_tracks(timed_words.read_tracks(path, options.encoding)))
        segments = dict(_with_tags([segment for segment, _ in tracks]))
        return segments, {tag: tokens for tag, (_, tokens) in zip(segments, tracks, strict=True)}
    if format_name == "stm":
        tagged = _with_tags(nist.read_stm(path, options.encoding))
    elif format_name == "corpus":
        tagged = [(utterance.tag, segment_of(utterance)) for utterance in _read_corpus(path, options)]
    elif format_name == "trn":  # by sclite's convention, an id begins with its speaker
        texts = nist.read_trn(path, options.encoding)
        tagged = [(tag, nist.untimed_segment(tag, text, _id_prefix(tag))) for tag, text in texts]
    else:
        tagged = [(tag, nist.untimed_segment(tag, text)) for tag, text in _read_texts(path, format_name, options)]
    counts = collections.Counter(tag for tag, _ in tagged)
    if repeated := [tag for tag, count in counts.items() if count > 1]:
        remedy = _NO_IDS.format(path) if _seems_to_lack_ids(path, format_name, counts) else "Keep one of each."
        raise DataError(f"{path} has more than one entry for {abridged(repeated)}. {remedy}")
    return dict(tagged), {tag: _tokens(path, format_name, tag, segment.text) for tag, segment in tagged}


def _tokens(path: FilePath, format_name: str, tag: str, text: str) -> list[Token]:
    try:
        return parse_markup(text) if format_name in ("stm", "trn") else [text]
    except DataError as error:
        raise DataError(f"{path}, utterance {tag}: {error}") from None


def _read_texts(path: FilePath, format_name: str, options: ReadOptions) -> Iterable[tuple[str, str]]:
    if format_name == "search output":
        return read_best(path, options.encoding).items()
    rows = filter(None, map(str.split, read_lines(path, options.encoding)))
    return [(tag, " ".join(words)) for tag, *words in rows]


def _read_corpus(path: FilePath, options: ReadOptions) -> list[Utterance]:
    findings = list(read_source(os.fspath(path), options))
    if problems := [finding for finding in findings if isinstance(finding, Problem)]:
        raise DataError(
            "\n  ".join([f"{path} cannot be scored until this is corrected:", *summarise_problems(problems)])
        )
    return [finding.utterance for finding in findings if isinstance(finding, Entry)]


def _id_prefix(tag: str) -> str | None:
    prefix, separator, _ = tag.partition("-" if "-" in tag else "_")
    return prefix if separator else None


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
