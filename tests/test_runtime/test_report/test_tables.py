import csv
import html
import io
import random
import re

import pytest
from markdown_it import MarkdownIt

from runtime.report.exports import as_csv, as_latex, as_markdown, as_text
from runtime.report.notation import format_factor
from runtime.report.results import Result, load_results
from runtime.report.table import Table
from tests.test_runtime.test_report.support import result_rows, scored_row, write_report

REFERENCES = {str(number): "a b" for number in range(20)}
PIECES = [*"\\{}$&#^_%~<>|\"`*[]()!=+-@:;,'a ", "<b>", "&amp;", "www.a.b", "http://a.b", "\\input", "λ", "中"]


def with_errors(count):
    return {tag: "a" if int(tag) < count else text for tag, text in REFERENCES.items()}


@pytest.fixture(scope="module")
def rows(tmp_path_factory):
    folder = tmp_path_factory.mktemp("rows")
    return [
        scored_row(folder, "old", "dev", with_errors(10), REFERENCES, seconds=(10, 1)),
        scored_row(folder, "old", "test", with_errors(10), REFERENCES, seconds=(30, 7)),
        scored_row(folder, "near", "dev", with_errors(8), REFERENCES),
        scored_row(folder, "new", "dev", with_errors(0), REFERENCES),
        scored_row(folder, "new", "test", {"0": "a"}, {"0": "a b"}),
    ]


@pytest.fixture(scope="module")
def report(rows, tmp_path_factory):
    return write_report(tmp_path_factory.mktemp("tables"), rows)


def table_of(systems, test_sets=("t",)):
    figures = dict.fromkeys(["wer", "errors", "words", "substitutions", "deletions", "insertions"], 1)
    figures |= {"wer_interval": (0, 2), "audio_seconds": None, "real_time_factor": None}
    comparison = {"baseline": systems[0], "difference": -1.0, "p_value": 0.01}
    results = [Result(system, name, [], figures, None, comparison) for system in systems for name in test_sets]
    return Table(systems[0], results, systems[0])


def odd_names():
    rng = random.Random(0)
    names = (" ".join("".join(rng.choices(PIECES, k=rng.randint(1, 6))).split()) for _ in range(300))
    return list(dict.fromkeys(filter(None, names)))


def test_each_system_is_tested_against_the_first_on_the_same_utterances(report):
    old_dev, old_test, near, new_dev, new_test = (row["comparison"] for row in result_rows(report))
    assert old_dev is old_test is new_test is None
    assert (near["baseline"], near["difference"], new_dev["difference"]) == ("old", -5, -25)
    assert near["p_value"] == pytest.approx(2 / 2**2, abs=0.02)
    assert new_dev["p_value"] == pytest.approx(2 / 2**10, abs=0.002)


def test_another_baseline(rows):
    results = load_results(rows, baseline="near")
    assert [each.comparison and each.comparison["difference"] for each in results] == [5, None, None, -20, None]


def test_the_notes_name_what_a_reader_could_misread(rows):
    def notes(*chosen):
        return Table("n", load_results([rows[index] for index in chosen], "old"), "old").notes()[:-1]  # all but RTF

    assert notes(0) == []
    assert notes(1, 2) == [
        'Not tested, since the baseline, "old", has no result with the same normalisation on the same utterances: '
        "near on dev."
    ]
    assert "without width" in notes(0, 3)[-1]


def test_all_formats_have_the_same_figures_and_marks(report):
    for ending in ("txt", "md", "tex"):
        text = (report / f"table.{ending}").read_text()
        lines = re.findall(r"^[| ]*(?:old|near|new) .*", text, re.MULTILINE)
        rates = [re.findall(r"\d+\.\d+", re.sub(r"\[.*?\]", "", line)) for line in lines]
        assert rates == [["25.00", "25.00", "0.20"], ["20.00"], ["0.00", "50.00"]]
        assert ["*" in line.replace("**", "") for line in lines] == [False, False, True]
        assert "[0.00, 0.00]" in lines[2]
        assert "same utterances: new on test." in " ".join(text.split())
    assert re.findall(r"\*\*([\d.]+)\*\*", (report / "table.md").read_text()) == ["0.00"]  # on test, no two compare
    assert re.findall(r"textbf\{(.*?)\}", (report / "table.tex").read_text()) == ["0.00"]
    assert (report / "report.html").read_text().count('<span class="mark">*') == 2  # in both of its tables

    lines = csv.DictReader(io.StringIO((report / "table.csv").read_text()))
    for line, row in zip(lines, result_rows(report), strict=True):
        assert [float(line[key]) for key in ("wer", "wer_low", "wer_high")] == [row["wer"], *row["wer_interval"]]
        assert line["p_value"] == (str(row["comparison"]["p_value"]) if row["comparison"] else "")


def test_intervals_go_below_when_there_are_many_test_sets():
    assert as_text(table_of(["中"], "abc")).splitlines()[2:6] == [
        "System              a              b              c",
        "---------------------------------------------------",
        "中              1.00*          1.00*          1.00*",
        "         [0.00, 2.00]   [0.00, 2.00]   [0.00, 2.00]",
    ]


def test_names_stay_text_in_markdown():
    names = odd_names()
    page = MarkdownIt("commonmark").enable(["table", "strikethrough"]).render(as_markdown(table_of(names)))
    shown = re.findall(r'<td style="text-align:left">(.*)</td>', page)
    assert [html.unescape(cell) for cell in shown] == names
    assert "<" not in "".join(shown)


def test_names_stay_text_in_latex():
    text = as_latex(table_of([name for name in odd_names() if "中" not in name]))
    escapes = r"\\text(backslash|ascii\w+|less|greater|bar)\{\}|\\`\{\}|\\[#$%&_{}]|\{[][*]\}|-\{\}|\$\\lambda\$"
    for line in text.partition("\\midrule\n")[2].partition("    \\bottomrule")[0].splitlines():
        name = line.rpartition(" & ")[0]
        assert "--" not in name
        assert re.fullmatch(r"[\w ()!=+\-@:;,'./]*", re.sub(escapes, "", name), re.ASCII), name


def test_no_name_is_a_formula_in_a_spreadsheet():
    names = ["=1+1", "+ LM", "-x", "@a", "\t=1", 'a,"b"\n=1', "a + b"]
    _, *lines = csv.reader(io.StringIO(as_csv(table_of(names, ["=t"]))))
    assert [line[0] for line in lines] == ["'=1+1", "'+ LM", "'-x", "'@a", "'=1", 'a,"b" =1', "a + b"]
    assert (lines[0][1], *lines[0][-4:-2]) == ("'=t", "'=1+1", "-1.0")


@pytest.mark.parametrize("export", [as_text, as_markdown, as_latex, as_csv])
def test_control_characters_are_spelled_out(export):
    text = export(table_of(["a\x1b[2J\x9b\r\n\u202eb"], ["\x07"]))
    assert text.replace("\n", "").isprintable()
    assert "x1b" in text


def test_real_time_factors_have_two_digits_and_no_exponent():
    assert list(map(format_factor, [0.0000123, 0.25, 1.26, 123.4, 0])) == ["0.000012", "0.25", "1.3", "123", "0.0"]
