"""Corpora, scores and a report, made by the real manager."""

import ast
import json
import os
import shutil
import subprocess
import sys

import pytest

from jobs import PrepareDigits, Report, SynthesizeCorpus
from runtime.formats.corpus import Corpus
from runtime.specs import SpecError
from sisyphus import gs
from tests.support import ROOT

SCORING = """
from jobs import Report, Score, SynthesizeCorpus
from runtime.specs import Normalization, ReportRow
from sisyphus import tk

speech = SynthesizeCorpus(utterances=3, seed=0)
tk.register_output("wer_of_true_times", Score(speech.out_word_times, speech.out_corpus).out_wer)

score = Score("hyp.trn", "ref.trn", Normalization(ignore_case=True))
for name, output in vars(score).items():
    if isinstance(output, tk.Variable):
        tk.register_output(name, output)
tk.register_output("toy", Report("toy", [ReportRow(system="s", test_set="t", score=score.out_score)]).out_dir)
"""
DIGITS = """
from jobs import PrepareDigits
from sisyphus import tk

tk.register_output("test.jsonl", PrepareDigits(train_passes=1, dev_passes=1).out_test)
"""


def run_manager(folder, config, **environment):
    shutil.copy(ROOT / "settings.py", folder)
    (folder / "experiment.py").write_text(config)
    command = [sys.executable, "-m", "sisyphus", "manager", "-r", "experiment.py"]
    environment = os.environ | {"PYTHONPATH": str(ROOT)} | environment
    subprocess.run(command, cwd=folder, env=environment, check=True, timeout=600)
    return folder / "output"


def test_scores_reach_variables_and_the_report(tmp_path):
    (tmp_path / "ref.trn").write_text("A b c d e f (s-1)\ng h i j (s-2)\n")
    (tmp_path / "hyp.trn").write_text("a x c f (s-1)\ng h i j k l m (s-2)\n")
    output = run_manager(tmp_path, SCORING)

    assert float((output / "wer_of_true_times").read_text()) == 0
    values = {file.name.removeprefix("out_"): ast.literal_eval(file.read_text()) for file in output.glob("out_*")}
    counts = {"correct": 7, "substitution": 1, "deletions": 2, "insertions": 3}
    assert values == {
        **{f"num_{name}": count for name, count in counts.items()},
        **{f"percent_{name}": 10 * count for name, count in counts.items()},
        **{"wer": 60, "cer": 60, "ser": 100, "percent_word_accuracy": 40},
        **{"num_errors": 6, "ref_words": 10, "hyp_words": 11, "aligned_words": 13},
    }
    assert json.loads((output / "toy/results.json").read_text())["rows"][0]["wer"] == 60
    assert "60.00" in (output / "toy/report.html").read_text()


def test_digits_from_a_path_relative_to_the_setup(shared, tmp_path):
    (tmp_path / "copies").symlink_to(shared / "data")
    output = run_manager(tmp_path, DIGITS, SIS_FSDD_PATH="copies/fsdd-1.0.10.tar.gz")
    assert sum(len(utterance.text.split()) for utterance in Corpus(output / "test.jsonl")) == 1500


def test_a_local_copy_is_no_part_of_the_id(monkeypatch):
    monkeypatch.setattr(gs, "FSDD_PATH", None, raising=False)
    without = PrepareDigits().job_id()
    monkeypatch.setattr(gs, "FSDD_PATH", "/data/fsdd")
    assert PrepareDigits().job_id() == without
    assert str(PrepareDigits().config().source) == "/data/fsdd"


def test_arguments_are_checked_while_the_graph_is_built():
    with pytest.raises(SpecError, match="from 0 to 1"):
        SynthesizeCorpus(utterances=1, seed=0, word_lists=50)
    with pytest.raises(SpecError, match="at least one row"):
        Report("empty", [])
