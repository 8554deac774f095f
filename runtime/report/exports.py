"""The main table as Markdown, LaTeX, CSV and plain text. In each, a name is text and never markup."""

import csv
import io
import itertools
import re
import textwrap
from collections.abc import Callable, Sequence

from rich.cells import cell_len

from runtime.report.notation import format_factor, spell_out_controls
from runtime.report.results import Result
from runtime.report.table import Table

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
        **{"−": "$-$", "≤": r"$\leq$", "≥": r"$\geq$", "≈": r"$\approx$"},
    }
)
_CSV_FIGURES = ("errors", "words", "substitutions", "deletions", "insertions", "real_time_factor")


def as_markdown(table: Table) -> str:
    def cell(result: Result) -> str:
        rate = f"**{_rate(result)}**" if table.is_best(result) else _rate(result)
        return rate + r"\*" * result.is_significant + " " + _interval(result)

    header, *lines = _grid(table, _markdown, cell)
    rule = [":--", *["--:"] * (len(header) - 1)]
    rows = [f"| {' | '.join(row)} |" for row in _padded([header, rule, *lines])]
    return "\n".join([*rows, "", _markdown(_caption(table))]) + "\n"


def as_latex(table: Table) -> str:
    def rate(result: Result) -> str:
        number = rf"\textbf{{{_rate(result)}}}" if table.is_best(result) else _rate(result)
        return number + r"\rlap{$^*$}" * result.is_significant

    def interval(result: Result) -> str:
        return rf"{{\scriptsize {_interval(result)}}}"

    if len(table.test_sets) > _INLINE_TEST_SETS:
        grid, endings = _stacked_grid(table, _latex, rate, interval), [r"\\[-2pt]", r"\\[2pt]"]
    else:
        grid, endings = _grid(table, _latex, lambda result: rf"{rate(result)}\quad{interval(result)}"), [r"\\"]
    header, *lines = [" & ".join(row) for row in _padded(grid)]
    caption = re.sub(r"(?<= )''(?=\S)", "``", _latex(_caption(table)))
    parts = [
        r"% Needs \usepackage{booktabs,graphicx}. The table shrinks if it is wider than the text.",
        r"\begin{table}",
        r"  \centering\small",
        rf"  \caption{{{caption}}}\smallskip",
        r"  \resizebox{\ifdim\width>\linewidth\linewidth\else\width\fi}{!}{%",
        rf"  \begin{{tabular}}{{l{'r' * (len(grid[0]) - 1)}}}",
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
    def rate(result: Result) -> str:
        return _rate(result) + ("*" if result.is_significant else " ")

    if len(table.test_sets) > _INLINE_TEST_SETS:
        grid = _stacked_grid(table, _one_line, rate, _interval)
    else:
        width = max(len(_interval(result)) for result in table.results)
        grid = _grid(table, _one_line, lambda result: f"{rate(result)} {_interval(result):{width}}")
    header, *lines = ["   ".join(row) for row in _padded(grid)]
    rows = [row.rstrip() for row in [header, "-" * cell_len(header), *lines]]
    notes = textwrap.wrap(_one_line(_caption(table)), width=_TEXT_WIDTH, break_on_hyphens=False)
    return "\n".join([f"Results of {_one_line(table.name)}", "", *rows, "", *notes]) + "\n"


def as_csv(table: Table) -> str:
    """A line for each result and one value in each field, as programs want it."""
    text = io.StringIO()
    writer = csv.writer(text, quoting=csv.QUOTE_NONNUMERIC, lineterminator="\n")
    writer.writerow(
        ["system", "test_set", "wer", "wer_low", "wer_high", *_CSV_FIGURES, "baseline", "difference", "p_value"]
    )
    for result in table.results:
        figures, comparison = result.figures, result.comparison or {}
        fields = [
            *(result.system, result.test_set, figures["wer"], *figures["wer_interval"]),
            *(figures[key] for key in _CSV_FIGURES),
            *(comparison.get(key) for key in ("baseline", "difference", "p_value")),
        ]
        writer.writerow([_no_formula(field) if isinstance(field, str) else field for field in fields])
    return text.getvalue()


def _caption(table: Table) -> str:
    return " ".join(["Word error rates in %, with 95% bootstrap intervals over utterances.", *table.notes()])


def _rate(result: Result) -> str:
    return f"{result.figures['wer']:.2f}"


def _interval(result: Result) -> str:
    return "[{:.2f}, {:.2f}]".format(*result.figures["wer_interval"])


def _grid(table: Table, escape: Callable[[str], str], cell: Callable[[Result], str]) -> list[list[str]]:
    """The header, and a line for each system."""
    rows = [["System", *map(escape, table.test_sets), "RTF"]]
    for system in table.systems:
        cells = [cell(result) if result else "-" for result in table.line(system)]
        rows.append([escape(system), *cells, format_factor(table.real_time_factor(system))])
    return rows if table.has_speed else [row[:-1] for row in rows]


def _stacked_grid(
    table: Table, escape: Callable[[str], str], upper: Callable[[Result], str], lower: Callable[[Result], str]
) -> list[list[str]]:
    """The header, and two lines for each system."""
    header, *lines = _grid(table, escape, upper)
    rows = [header]
    for system, line in zip(table.systems, lines, strict=True):
        cells = [lower(result) if result else "" for result in table.line(system)]
        rows += [line, ["", *cells, *[""] * table.has_speed]]
    return rows


def _padded(rows: Sequence[Sequence[str]]) -> list[list[str]]:
    """The first column is set to the left, and the others to the right."""
    first, *widths = [max(map(cell_len, column)) for column in zip(*rows, strict=True)]
    return [
        [
            name + " " * (first - cell_len(name)),
            *(" " * (width - cell_len(cell)) + cell for cell, width in zip(cells, widths, strict=True)),
        ]
        for name, *cells in rows
    ]


def _one_line(text: str) -> str:
    return spell_out_controls(" ".join(text.split()))


def _markdown(text: str) -> str:
    return re.sub(r"[\\`*_\[\]<>|&~$@]|:(?=\S)|(?<=www)\.", r"\\\g<0>", _one_line(text))


def _latex(text: str) -> str:
    return re.sub(r"-(?=-)", "-{}", _one_line(text).translate(_LATEX))  # two hyphens would become a dash


def _no_formula(text: str) -> str:
    """Spreadsheets compute a field that begins with one of these signs, even if it is quoted."""
    return re.sub(r"^(?=[=+\-@])", "'", _one_line(text))
