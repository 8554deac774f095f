"""Print a corpus, an HDF file or a search output: one JSON object per utterance, each with its "tag".

  merope dump data/train.csv --stats --check
  merope dump nbest.py.gz | head

The format is recognised from the content. Problems go to standard error, and make the exit status 1.
Numbers that JSON lacks are printed as the strings "nan", "inf" and "-inf".
"""

import argparse
import json
import os
import re
import sys
from typing import Any, get_args

from runtime.cli._encoding import encoding
from runtime.errors import DataError, MeropeError
from runtime.specs.configs.import_corpus import CorpusFormat


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("file", metavar="FILE", help="a file, or the folder of a corpus")
    parser.add_argument("--stats", action="store_true", help="print one summary instead")
    parser.add_argument("--check", action="store_true", help="check a corpus's audio and transcripts, as import does")
    parser.add_argument("--format", choices=get_args(CorpusFormat), help="of a corpus (default: recognised)")
    parser.add_argument("--files", metavar="PATTERN", help="which shards of a folder to read, as in 'data/train-*'")
    parser.add_argument("--audio-root", metavar="DIR", help="what relative names of audio files start from")
    parser.add_argument("--encoding", type=encoding, help="of the text, such as cp1250 (default: detected)")
    parser.add_argument(
        "--column",
        action="append",
        default=[],
        metavar="FIELD=NAME",
        help="choose a column, as in text=sentence or start=None",
    )


def main(arguments: argparse.Namespace) -> int:
    from runtime.cli._views import open_view
    from runtime.corpus.readers.entries import ReadOptions

    if arguments.audio_root and not os.path.isdir(arguments.audio_root):
        raise MeropeError(f"--audio-root names {arguments.audio_root}, which is no folder")
    columns = dict(map(_parse_column, arguments.column))
    options = ReadOptions(
        audio_root=arguments.audio_root,
        columns=columns,
        encoding=arguments.encoding,
        format=arguments.format,
        files=arguments.files,
        guesses=[] if arguments.stats else None,
    )
    try:
        view = open_view(arguments.file, options, arguments.check)
        if arguments.stats:
            print(_summary_text(view.summary()))
        else:
            sys.stdout.writelines(_as_json(record) + "\n" for record in view.records())
    except DataError as error:
        raise DataError(_with_flags(str(error))) from error
    sys.stdout.flush()
    for problem in view.problems:
        print(_with_flags(str(problem)), file=sys.stderr)
    return 1 if view.problems else 0


def _parse_column(choice: str) -> tuple[str, str | None]:
    from runtime.corpus.readers.fields import FIELDS

    field, _, name = choice.partition("=")
    if field not in FIELDS or not name:
        raise MeropeError(f"--column takes FIELD=NAME, not {choice!r}. The fields are {', '.join(FIELDS)}.")
    return field, None if name == "None" else name


def _with_flags(message: str) -> str:
    """The readers name their remedies as keywords of an import."""
    named = re.findall(r"(?:with|in|say) (columns|files|format)=", message)
    if not named:
        return message
    flag = {"columns": "--column FIELD=NAME", "files": "--files PATTERN", "format": "--format FORMAT"}[named[0]]
    return f"{message.removesuffix('.')}. For this command, that is {flag}."


def _summary_text(summary: dict[str, Any]) -> str:
    """JSON, with a line for each key on a terminal."""
    if not sys.stdout.isatty():
        return _as_json(summary)
    return "{" + ",\n ".join(_as_json({key: value})[1:-1] for key, value in summary.items()) + "}"


def _as_json(record: dict[str, Any]) -> str:
    try:
        text = json.dumps(record, ensure_ascii=False, allow_nan=False)
    except ValueError:
        return _as_json(json.loads(json.dumps(record), parse_constant=lambda name: str(float(name))))
    try:
        text.encode(sys.stdout.encoding or "utf-8")
    except UnicodeError:  # the terminal, or a file name, is not in UTF-8
        return json.dumps(record)
    return text
