"""What is compared with what: normalisations, the seeds of a sweep, and several reports."""

import csv
import json
import re

import pytest

from runtime.cli import main
from runtime.errors import DataError
from runtime.report.lineage import Lineage
from runtime.report.results import load_results
from runtime.specs import Normalization, ReportRow, SpecError
from runtime.specs.configs.scoring import ScoreConfig
from runtime.tasks import run_task
from tests.test_runtime.test_report.support import result_rows, scored_row, write_report
from tests.test_runtime.test_report.test_tables import REFERENCES, with_errors

LOUD = dict.fromkeys(REFERENCES, "A B")
LOWER = Normalization(ignore_case=True)


def twice_scored(folder):
    return [
        scored_row(folder, "verbatim", "dev", LOUD, REFERENCES),
        scored_row(folder, "lower", "dev", LOUD, REFERENCES, normalization=LOWER),
    ]


def drop_keys(file, *keys):
    """Makes it a file of 0.1.0."""
    content = json.loads(file.read_text())
    for record in [content, *content.get("rows", [])]:
        for key in keys:
            record.pop(key, None)
    file.write_text(json.dumps(content))


@pytest.fixture(scope="module")
def sweep(tmp_path_factory):
    folder = tmp_path_factory.mktemp("sweep")
    errors = {("4", "1"): (8, 0), ("4", "2"): (12, 2), ("8", "1"): (2, 10), ("8", "2"): (4, 10), ("=2_", "1"): (6, 6)}
    rows = [
        scored_row(folder, f"{dim} {seed}", test_set, with_errors(count), REFERENCES)
        for (dim, seed), counts in errors.items()
        for test_set, count in zip(("dev", "test"), counts, strict=True)
    ]
    varied = {f"{dim} {seed}": {"dim": dim, "seed": seed} for dim, seed in errors}
    return write_report(folder, rows, name="size", varied=varied, sort_by="dev")


@pytest.fixture
def table(capsys, in_process):
    def run(*arguments, status=0):
        assert main(["table", *map(str, arguments)]) == status
        printed = capsys.readouterr()
        return printed.err if status else printed.out

    return run


def test_two_scorings_of_one_recognition_are_named_and_not_compared(tmp_path):
    report = write_report(tmp_path, twice_scored(tmp_path))
    assert [(row["comparison"], row["normalization"]) for row in result_rows(report)] == [
        (None, {}),
        (None, {"ignore_case": True}),
    ]
    assert "*" not in (report / "table.md").read_text()  # neither bold nor starred
    for name in ("table.txt", "table.md", "table.tex", "report.html"):
        assert "Normalisation of lower on dev: case ignored." in " ".join((report / name).read_text().split())
    lines = csv.DictReader((report / "table.csv").read_text().splitlines())
    assert [line["normalization"] for line in lines] == ["none", "case ignored"]


def test_scores_of_0_1_0_get_their_normalisation_from_the_graph(tmp_path):
    rows = twice_scored(tmp_path)
    for row in rows:
        drop_keys(row.score, "normalization")
    records = {"verbatim": {}, "lower": {"ignore_case": True}}
    lineage = Lineage(
        {}, [{"system": name, "test_set": "dev", "jobs": [], "normalization": records[name]} for name in records]
    )
    assert [(each.normalization, each.comparison) for each in load_results(rows, "verbatim", lineage)] == [
        (record, None) for record in records.values()
    ]


def test_other_references_are_not_compared_but_other_alternatives_are(tmp_path):
    def row(system, reference, hypothesis):
        for name, text in {"ref": reference, "hyp": hypothesis}.items():
            (tmp_path / f"{name}.trn").write_text(f"{text} (u-1)")
        run_task(
            ScoreConfig(hypotheses=tmp_path / "hyp.trn", references=tmp_path / "ref.trn", output_dir=tmp_path / system)
        )
        return ReportRow(system=system, test_set="t", score=tmp_path / system / "score.json")

    rows = [row("a", "{ a / b } c", "a c"), row("b", "{a / b} c", "b d"), row("c", "a d", "a d")]
    assert [bool(each.comparison) for each in load_results(rows, "a")] == [False, True, False]


def test_a_sweep_has_mean_and_spread_and_is_sorted_by_dev(sweep):
    lines = [" ".join(line.split()) for line in (sweep / "table.txt").read_text().splitlines()]
    assert lines[2] == "dim Seeds dev test"
    assert lines[4:7] == ["8 2 7.50 ± 3.54 25.00 ± 0.00", "=2_ 1 15.00 15.00", "4 2 25.00 ± 7.07 2.50 ± 3.54"]
    assert re.findall(r"\*\*([\d.]+)\*\*", (sweep / "table.md").read_text()) == ["7.50", "2.50"]
    latex = (sweep / "table.tex").read_text()
    assert latex.isascii() and "{llrr}" in latex and r"=2\_" in latex
    assert [line["dim"] for line in csv.DictReader((sweep / "table.csv").read_text().splitlines())][::2] == [
        "8",
        "'=2_",
        "4",
    ]
    assert [row["comparison"] for row in result_rows(sweep)] == [None] * 10
    assert "± 7.07" in (sweep / "report.html").read_text().partition('id="settings"')[2].partition("</table>")[0]


def test_a_sweep_that_makes_no_sense_is_refused(tmp_path):
    rows = twice_scored(tmp_path)
    with pytest.raises(DataError, match="same options, but differ in normalisation"):
        write_report(tmp_path, rows, varied={"verbatim": {"seed": "1"}, "lower": {"seed": "2"}})
    with pytest.raises(SpecError, match="'lower'"):
        write_report(tmp_path, rows, varied={"verbatim": {}})
    with pytest.raises(SpecError, match="sort by 'test'"):
        write_report(tmp_path, rows, sort_by="test")


@pytest.mark.parametrize("ending", ["txt", "md", "tex", "csv"])
def test_the_command_gives_a_sweeps_own_table(table, sweep, ending):
    assert table(sweep, "--format", ending) == (sweep / f"table.{ending}").read_text()


def test_the_command_joins_reports_of_any_release(table, sweep, tmp_path):
    old, new = (
        write_report(tmp_path / name, [scored_row(tmp_path, "ctc", "dev", with_errors(count), REFERENCES)], name=name)
        for name, count in [("old", 4), ("new", 2)]
    )
    drop_keys(old / "results.json", "normalization", "references_digest", "sort_by")
    printed = table(old, new / "report.html", "--sort-by", "dev")
    assert re.findall(r"^(\w+): ctc +([\d.]+)", printed, re.MULTILINE) == [("new", "5.00"), ("old", "10.00")]
    assert "not on record" in " ".join(printed.split())
    lines = [line.split() for line in table(sweep, new / "results.json").splitlines()]
    assert (lines[2], lines[4]) == (
        ["Report", "dim", "System", "Seeds", "dev", "test"],
        ["new", "-", "ctc", "1", "5.00", "-"],
    )

    assert "Sort by one of dev" in table(new, "--sort-by", "x", status=2)
    assert "There is no" in table(tmp_path, status=2)
    assert "not the results.json" in table(new / "table.csv", status=2)


@pytest.mark.parametrize(
    ("texts", "title", "heading"),
    [
        ([("我走了", True)], "Character error rates", "CER"),
        ([("我走了", True), ("我 ok 了", True)], "Mixed error rates", "MER"),
        ([("我走了", True), ("we go", False)], "Error rates", "error rate"),
    ],
)
def test_a_rate_over_characters_is_not_called_a_word_error_rate(tmp_path, capsys, texts, title, heading):
    rows = [
        scored_row(tmp_path, "s", text, {"a": "我"}, {"a": text}, normalization=Normalization(split_characters=split))
        for text, split in texts
    ]
    report = write_report(tmp_path, rows)
    page = (report / "report.html").read_text()
    assert f"<h2>{title}</h2>" in page and f"<th>{heading} %</th>" in page and "WER" not in page
    capsys.readouterr()
    main(["table", str(report)])
    assert f"{title} in %" in capsys.readouterr().out
