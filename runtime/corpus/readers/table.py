"""CSV and TSV manifests, as programs and spreadsheets save them."""

import csv
import functools
import itertools
import re
from collections.abc import Iterable, Iterator
from typing import NamedTuple

from runtime.corpus.readers import speechbrain
from runtime.corpus.readers.entries import Finding, Place, ReadOptions, malformed
from runtime.corpus.readers.fields import TIMES, Column, is_audio_name, match_columns, require_columns
from runtime.corpus.readers.manifest import Manifest, note_columns
from runtime.errors import DataError
from runtime.formats.text import MAX_LINE_CHARACTERS, read_raw_lines

DELIMITERS = "\t,;|"
MAX_TITLE_LINES = 50

_QUOTED_CELL = re.compile(r'"(?:[^"]|"")*+"')
_NUMBER = re.compile(r"[0-9][0-9.,]*")
_GROUPED_OR_DECIMAL = re.compile(r"[1-9][0-9]{0,2}[.,][0-9]{3}")

Row = tuple[int, list[str] | csv.Error]  # with the line in which it begins


class _Layout(NamedTuple):
    delimiter: str
    header: list[str]
    columns: dict[str, Column]
    lines_before_data: int


def has_header(path: str, options: ReadOptions) -> bool:
    """Whether this file looks like a manifest with names for audio and text."""
    try:
        return {"audio", "text"} <= _find_layout(path, options).columns.keys()
    except DataError:
        return False


def has_text_column(path: str, options: ReadOptions) -> bool:
    """Whether this file is a table whose header names the text."""
    try:
        layout = _find_layout(path, options)
    except DataError:
        return False
    return "text" in layout.columns and layout.lines_before_data > 0


def read_table(path: str, options: ReadOptions) -> Iterator[Finding]:
    table = _Table(path, options)
    for line, cells in table.rows():
        yield table.entry(Place(path, line), cells)


class _Table:
    def __init__(self, path: str, options: ReadOptions) -> None:
        self._path = path
        self._encoding = options.encoding
        self._layout = layout = _find_layout(path, options)
        is_speechbrain = options.format == "speechbrain" or (
            not options.format and speechbrain.is_header(layout.header)
        )
        self._manifest = (speechbrain.SpeechBrainManifest if is_speechbrain else Manifest)(path, options)
        header = f"the header is line {layout.lines_before_data}" if layout.lines_before_data else "there is no header"
        options.note(f"Cells are separated by {layout.delimiter!r}, and {header}")
        note_columns(layout.columns, options)
        self._positions = {field: layout.header.index(column.name) for field, column in layout.columns.items()}

    def rows(self) -> Iterator[Row]:
        """The rows of data: neither empty ones, nor the header again where files have been joined."""
        skipped = self._layout.lines_before_data
        lines = read_raw_lines(self._path, self._encoding)
        for line, cells in _split(itertools.islice(lines, skipped, None), self._layout.delimiter):
            if isinstance(cells, csv.Error) or (any(cells) and cells != self._layout.header):
                yield skipped + line, cells

    def entry(self, place: Place, cells: list[str] | csv.Error) -> Finding:
        if isinstance(cells, csv.Error):
            return malformed(place, f'a quotation mark is misplaced ({cells}). Within a quoted cell, write it as ""')
        try:
            self._check_cells(cells)
            record = dict(zip(self._layout.header, itertools.chain(cells, itertools.repeat("")), strict=False))
            for field in TIMES:
                if column := self._layout.columns.get(field):
                    record[column.name] = self._with_decimal_point(record[column.name])
        except DataError as error:
            return malformed(place, error)
        return self._manifest.entry(place, record, self._layout.columns)

    def _check_cells(self, cells: list[str]) -> None:
        header, delimiter = self._layout.header, self._layout.delimiter
        named = max(position for position, name in enumerate(header) if name) + 1
        if any(cells[named:]):
            raise DataError(f"{len(cells)} cells under {named} column names. Put cells with {delimiter!r} in quotes")
        if len(cells) <= max(self._positions.get("audio", 0), self._positions.get("text", 0)):
            raise DataError(f"{len(cells)} cells under {named} column names, in {delimiter.join(cells)!r:.60}")
        for cell in cells:
            _, _, later_lines = cell.partition("\n")
            if later_lines and any(is_audio_name(part.strip()) for part in re.split(f"[\n{delimiter}]", later_lines)):
                raise DataError("a quotation mark is not closed, so this cell swallows the next rows")

    def _with_decimal_point(self, number: str) -> str:
        """Where "1,234" or "1.234" could mean two things, the other times in the file decide."""
        if not _GROUPED_OR_DECIMAL.fullmatch(number):
            if "," in number and "." in number:
                number = number.replace("." if _decimal_mark(number) == "," else ",", "")
            return number.replace(",", ".")
        if self._usual_decimal_mark not in number:
            raise DataError(f"{number!r} could have a decimal mark or a thousands separator. Write times like 1234.5")
        return number.replace(",", ".")

    @functools.cached_property
    def _usual_decimal_mark(self) -> str:
        positions = [self._positions[field] for field in TIMES if field in self._positions]
        rows = (cells for _, cells in self.rows() if isinstance(cells, list))
        numbers = (cells[at] for cells in rows for at in positions if at < len(cells) and _NUMBER.fullmatch(cells[at]))
        marks = (_decimal_mark(number) for number in numbers if not _GROUPED_OR_DECIMAL.fullmatch(number))
        return next(filter(None, marks), "," if self._layout.delimiter == ";" else ".")


def _decimal_mark(number: str) -> str | None:
    return next((mark for mark in reversed(number) if mark in ".,"), None)


def _find_layout(path: str, options: ReadOptions) -> _Layout:
    """Look for the header, below any titles. It is the first line that names the most fields."""
    lines = list(itertools.islice(read_raw_lines(path, options.encoding), MAX_TITLE_LINES))
    candidates: list[_Layout] = []
    for number, delimiter, cells in _readings(lines):
        if any(map(is_audio_name, cells)):  # the data have begun
            if len(cells) == 2 and is_audio_name(cells[0]) and _is_blank(lines[: number - 1]):
                return _Layout(delimiter, ["audio", "text"], {"audio": Column("audio"), "text": Column("text")}, 0)
            break
        try:
            candidates.append(_Layout(delimiter, cells, match_columns(cells, options.columns), number))
        except DataError as error:
            raise DataError(f"{path}, line {number}: {error}") from None
    best = max(candidates, key=lambda layout: (len(layout.columns), len(layout.header)), default=None)
    if best is None:
        raise DataError(f"{path}, line 1: this is no corpus in a known format. A table needs a header: audio,text")
    try:
        require_columns(best.header, best.columns, options)
    except DataError as error:
        raise DataError(f"{path}, line {best.lines_before_data}: {error}") from None
    return best


def _readings(lines: list[str]) -> Iterator[tuple[int, str, list[str]]]:
    """Each line that is not empty, split at each delimiter that it holds."""
    for number, line in enumerate(lines, 1):
        for delimiter in [delimiter for delimiter in DELIMITERS if delimiter in line] or ["\t"]:
            for _, cells in _split([line], delimiter):
                if isinstance(cells, list) and any(cells):
                    yield number, delimiter, cells


def _is_blank(lines: list[str]) -> bool:
    return not "".join(lines).strip(DELIMITERS + " ")


def _split(lines: Iterable[str], delimiter: str) -> Iterator[Row]:
    """Cells without the spaces around them."""
    return _split_loosely(lines, delimiter) if delimiter in "\t|" else _split_csv(lines, delimiter)


def _split_loosely(lines: Iterable[str], delimiter: str) -> Iterator[Row]:
    """Programs write tabs and bars without quoting, so a quotation mark is text unless it is as spreadsheets put it."""
    opens_cell = re.compile(f'(?:^|[{delimiter}])"(?:[^"{delimiter}]|"")*+$')
    closes_cell = re.compile(f'(?:[^"{delimiter}]|"")++"(?:[{delimiter}]|$)')
    pairs = enumerate(itertools.pairwise(itertools.chain(lines, [""])), 1)
    for number, (line, following) in pairs:
        if '"' in following and closes_cell.match(following) and opens_cell.search(line):
            line += "\n" + following
            next(pairs)
        yield number, [_unquoted(cell.strip()) for cell in line.split(delimiter)]


def _split_csv(lines: Iterable[str], delimiter: str) -> Iterator[Row]:
    csv.field_size_limit(MAX_LINE_CHARACTERS)
    padding = re.compile(f'(?<=[^{delimiter}"])" +(?={delimiter}|$)')  # after a quoted cell; `csv` would refuse it
    unpadded = (padding.sub('"', line) + "\n" for line in lines)
    reader = csv.reader(unpadded, delimiter=delimiter, skipinitialspace=True, strict=True)
    while True:
        number = reader.line_num + 1
        try:
            yield number, [cell.strip() for cell in next(reader)]
        except csv.Error as error:
            yield number, error
        except StopIteration:
            return


def _unquoted(cell: str) -> str:
    return cell[1:-1].replace('""', '"') if cell.startswith('"') and _QUOTED_CELL.fullmatch(cell) else cell
