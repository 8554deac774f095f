import json

from runtime.formats.search_output import write_best
from runtime.specs import ReportRow
from runtime.specs.configs.scoring import ReportConfig, ScoreConfig
from runtime.tasks import run_task


def scored_row(folder, system, test_set, hypotheses, references, seconds=None, **options):
    """`seconds` are those of the audio and of the computing."""
    folder = folder / f"row-{len(list(folder.glob('row-*')))}"
    write_best(folder / "hyp.py", hypotheses)
    write_best(folder / "ref.py", references)
    run_task(ScoreConfig(hypotheses=folder / "hyp.py", references=folder / "ref.py", output_dir=folder, **options))
    row = ReportRow(system=system, test_set=test_set, score=folder / "score.json")
    if seconds is None:
        return row
    audio, compute = seconds
    stats = {"audio_seconds": audio, "compute_seconds": compute, "real_time_factor": compute / audio}
    (folder / "stats.json").write_text(json.dumps(stats))
    return row.replace(stats=folder / "stats.json")


def write_report(folder, rows, name="n", **options):
    run_task(ReportConfig(name=name, rows=rows, output_dir=folder / "report", **options))
    return folder / "report"


def result_rows(report):
    return json.loads((report / "results.json").read_text())["rows"]
