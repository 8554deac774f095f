"""The main table as Markdown, LaTeX, CSV and plain text. In each, a name is text and never markup."""

import csv
import io
import itertools
import re
import textwrap
from collections.abc import Callable, Iterator, Sequence

from rich.cells import cell_len

from runtime.report.notation import format_factor, spell_out_controls
from runtime.report.sweep import SweepTable
from runtime.report.table import Cell, Table
from runtime.text.normalization import name_normalization

_INLINE_TEST_SETS = 2  # with more, intervals go below their rates, so that the table fits a page
_TEXT_WIDTH = 78  # of the notes in plain text
_GREEK = {
    **{"α": "alpha", "β": "beta", "γ": "gamma", "δ": "delta", "ε": "epsilon", "η": "eta", "θ": "theta"},
    **{"λ": "lambda", "μ": "mu", "σ": "sigma", "τ": "tau", "Δ": "Delta"},
}
_LATEX = str.maketrans(
    {
        **{character: f"\\{character}" for character in "#$%&_{}"},
        **{character: f"{{{character}}}" for character in "[]*"},  # \\ would take them as its options
        "\\": r"\textbackslash{}",
        "^": r"\textasciicircum{}",
        "~": r"\textasciitilde{}",
        "<": r"\textless{}",
        ">": r"\textgreater{}",
        "|": r"\textbar{}",
        "`": r"\`{}",
        '"': "''",
        # pdflatex stops at these, and they are common in the names of systems
        **{letter: f"$\\{name}$" for letter, name in _GREEK.items()},
        **{"−": "$-$", "±": r"$\pm$", "≤": r"$\leq$", "≥": r"$\geq$", "≈": r"$\approx$"},
    }
)
_CSV_FIGURES = ("errors", "words", "substitutions", "deletions", "insertions", "real_time_factor")


def as_markdown(table: Table) -> str:
    def text(cell: Cell) -> str:
        rate = f"**{_rate(cell)}**" if cell.is_best else _rate(cell)
        return (rate + r"\*" * cell.is_significant + " " + cell.spread).rstrip()

    header, *lines = _grid(table, _markdown, text)
    rule = [":--" if column < len(table.headings) else "--:" for column in range(len(header))]
    rows = [f"| {' | '.join(row)} |" for row in _padded(table, [header, rule, *lines])]
    return "\n".join([*rows, "", _markdown(table.caption())]) + "\n"


def as_latex(table: Table) -> str:
    def rate(cell: Cell) -> str:
        number = rf"\textbf{{{_rate(cell)}}}" if cell.is_best else _rate(cell)
        return number + r"\rlap{$^*$}" * cell.is_significant

    def spread(cell: Cell) -> str:
        return r"{\scriptsize " + cell.spread.replace("±", r"$\pm$") + "}"

    if _is_stacked(table):
        grid, endings = _stacked_grid(table, _latex, rate, spread), [r"\\[-2pt]", r"\\[2pt]"]
    else:
        grid, endings = _grid(table, _latex, lambda cell: rf"{rate(cell)}\quad{spread(cell)}"), [r"\\"]
    header, *lines = [" & ".join(row) for row in _padded(table, grid)]
    columns = ("l" * len(table.headings)).ljust(len(grid[0]), "r")
    caption = re.sub(r"(?<= )''(?=\S)", "``", _latex(table.caption()))
    parts = [
        r"% Needs \usepackage{booktabs,graphicx}. The table shrinks if it is wider than the text.",
        r"\begin{table}",
        r"  \centering\small",
        rf"  \caption{{{caption}}}\smallskip",
        r"  \resizebox{\ifdim\width>\linewidth\linewidth\else\width\fi}{!}{%",
        rf"  \begin{{tabular}}{{{columns}}}",
        r"    \toprule",
        rf"    {header} \\",
        r"    \midrule",
        *(f"    {line} {ending}" for line, ending in zip(lines, itertools.cycle(endings))),
        r"    \bottomrule",
        r"  \end{tabular}}",
        r"\end{table}",
    ]
    return "\n".join(parts) + "\n"


def as_text(table: Table) -> str:
    def rate(cell: Cell) -> str:
        return _rate(cell) + ("*" if cell.is_significant else " ")

    if _is_stacked(table):
        grid = _stacked_grid(table, _one_line, rate, lambda cell: cell.spread)
    else:
        width = max(len(cell.spread) for line in table.lines() for cell in line.cells if cell)
        grid = _grid(table, _one_line, lambda cell: f"{rate(cell)} {cell.spread:{width}}" if width else _rate(cell))
    header, *lines = ["   ".join(row) for row in _padded(table, grid)]
    rows = [row.rstrip() for row in [header, "-" * cell_len(header), *lines]]
    notes = textwrap.wrap(_one_line(table.caption()), width=_TEXT_WIDTH, break_on_hyphens=False)
    return "\n".join([f"Results of {_one_line(table.name)}", "", *rows, "", *notes]) + "\n"


def as_csv(table: Table) -> str:
    """A line for each cell of the table and one value in each field, as programs want it."""
    text = io.StringIO()
    writer = csv.writer(text, quoting=csv.QUOTE_NONNUMERIC, lineterminator="\n")
    for fields in _mean_records(table) if isinstance(table, SweepTable) else _result_records(table):
        writer.writerow([_no_formula(field) if isinstance(field, str) else field for field in fields])
    return text.getvalue()


EXPORTS = {"txt": as_text, "md": as_markdown, "tex": as_latex, "csv": as_csv}
"""By the ending of the file."""


def _result_records(table: Table) -> Iterator[list[object]]:
    compared = ("baseline", "difference", "p_value")
    yield ["system", "test_set", "wer", "wer_low", "wer_high", *_CSV_FIGURES, *compared, "normalization"]
    for result in table.results:
        figures, comparison = result.figures, result.comparison or {}
        yield [
            *(result.system, result.test_set, figures["wer"], *figures["wer_interval"]),
            *(figures[key] for key in _CSV_FIGURES),
            *(comparison.get(key) for key in compared),
            name_normalization(result.normalization),
        ]


def _mean_records(table: SweepTable) -> Iterator[list[object]]:
    yield [*table.options, "test_set", "seeds", "wer_mean", "wer_sd", "wer_min", "wer_max", "normalization"]
    for setting in table.settings:
        for test_set, results in setting.results.items():
            rates = [result.figures["wer"] for result in results]
            figures = len(rates), setting.mean(test_set), setting.deviation(test_set), min(rates), max(rates)
            yield [*setting.values, test_set, *figures, name_normalization(results[0].normalization)]


def _rate(cell: Cell) -> str:
    return f"{cell.wer:.2f}"


def _is_stacked(table: Table) -> bool:
    """A sweep's spreads are short enough to stay beside their means."""
    return len(table.test_sets) > _INLINE_TEST_SETS and not isinstance(table, SweepTable)


def _grid(table: Table, escape: Callable[[str], str], text: Callable[[Cell], str]) -> list[list[str]]:
    """The header, and the lines."""
    rows = [[*map(escape, [*table.headings, *table.test_sets]), "RTF"]]
    for line in table.lines():
        cells = [text(cell) if cell else "-" for cell in line.cells]
        rows.append([*map(escape, line.labels), *cells, format_factor(line.real_time_factor)])
    return rows if table.has_speed else [row[:-1] for row in rows]


def _stacked_grid(
    table: Table, escape: Callable[[str], str], upper: Callable[[Cell], str], lower: Callable[[Cell], str]
) -> list[list[str]]:
    """The header, and two rows for each line."""
    header, *upper_rows = _grid(table, escape, upper)
    rows = [header]
    for line, upper_row in zip(table.lines(), upper_rows, strict=True):
        cells = [lower(cell) if cell else "" for cell in line.cells]
        rows += [upper_row, [""] * len(line.labels) + cells + [""] * table.has_speed]
    return rows


def _padded(table: Table, rows: Sequence[Sequence[str]]) -> list[list[str]]:
    """Labels are set to the left, and figures to the right."""
    widths = [max(map(cell_len, column)) for column in zip(*rows, strict=True)]

    def pad(column: int, text: str) -> str:
        room = " " * (widths[column] - cell_len(text))
        return text + room if column < len(table.headings) else room + text

    return [list(itertools.starmap(pad, enumerate(row))) for row in rows]


def _one_line(text: str) -> str:
    return spell_out_controls(" ".join(text.split()))


def _markdown(text: str) -> str:
    return re.sub(r"[\\`*_\[\]<>|&~$@]|:(?=\S)|(?<=www)\.", r"\\\g<0>", _one_line(text))


def _latex(text: str) -> str:
    return re.sub(r"-(?=-)", "-{}", _one_line(text).translate(_LATEX))  # two hyphens would become a dash


def _no_formula(text: str) -> str:
    """Spreadsheets compute a field that begins with one of these signs, even if it is quoted."""
    return re.sub(r"^(?=[=+\-@])", "'", _one_line(text))
