import csv
import json
import statistics
from pathlib import Path

import pytest

from jobs import BestModel, CorpusText, Recog, Score
from jobs._graph import upstream_jobs
from recipe import asr, corpora
from runtime.cli import main
from runtime.specs import (
    AdamW,
    BeamSearch,
    Blstm,
    Conformer,
    Ctc,
    Greedy,
    Mix,
    Normalization,
    OneCycle,
    Ref,
    SpecError,
    Training,
)
from sisyphus import gs, tk
from tests import tiny
from tests.one_process import run_jobs, with_inputs

MODEL = Ctc(encoder=Conformer(layers=1, dim=8, heads=2))
TRAINING = Training(epochs=2, batch_seconds=1.5, optimizer=AdamW(), schedule=OneCycle(peak=2e-2))
LOWER = Normalization(ignore_case=True)


@pytest.fixture
def sweep(request):
    def build(vary, model=MODEL, **options):
        return asr.sweep(request.node.name, model, corpora.synthetic(), TRAINING, vary, **options)

    return build


def test_a_sweep_has_the_jobs_of_the_same_experiments_written_out(sweep):
    found = sweep(
        {"encoder.dim": [6, 12], "encoder.heads": [3], "search.size": [2, 4]}, seeds=[1, 2], search=BeamSearch(size=1)
    )
    assert len(found.results) == 8 and len({run.job for run in found.runs.values()}) == 4
    data = corpora.synthetic()
    run = asr.train("by hand", Ctc(encoder=Conformer(layers=1, dim=12, heads=3)), data, TRAINING.replace(seed=2))
    expected = asr.recognize(run.last(), {"dev": data.dev, **data.tests}, BeamSearch(size=4))
    assert found.results["encoder.dim=12, search.size=4, seed=2"] == expected
    assert found.report.sort_by == "dev"


def test_a_sweep_varies_the_weights_of_a_mix(sweep):
    data = corpora.synthetic()
    mix = Mix(corpora={"a": data.train, "b": data.dev}, weights={"a": 1, "b": 1})
    found = sweep({"mix.weights.b": [1, 2.5]}, mix=mix, eval_datasets=data.tests)
    heavier = mix.replace(weights={"a": 1, "b": 2.5})
    expected = asr.train("by hand", MODEL, data, TRAINING, mix=heavier, eval_datasets=data.tests)
    assert len(found.runs) == 2 and found.runs["mix.weights.b=2.5"] == expected


@pytest.mark.parametrize(
    "vary, model, systems",
    [
        (
            {
                "encoder": [
                    MODEL.encoder,
                    Blstm(layers=2, dim=8, dropout=MODEL.encoder.dropout, subsampling=MODEL.encoder.subsampling),
                ]
            },
            MODEL,
            ["encoder=Conformer, encoder.layers=1", "encoder=Blstm, encoder.layers=2"],
        ),
        (
            {"encoder": {"a/b": MODEL.encoder, "lstm": Blstm(layers=2, dim=4)}, "epochs": [3, 4]},
            MODEL,
            ["encoder=a/b, epochs=3", "encoder=a/b, epochs=4", "encoder=lstm, epochs=3", "encoder=lstm, epochs=4"],
        ),
        (
            [{}, {"epochs": [2, 3]}, {"speed_perturbation": [(0.9, 1)]}],
            MODEL,
            [f"epochs={n}, speed_perturbation={s}" for n, s in [(2, "()"), (3, "()"), (2, "(0.9, 1.0)")]],
        ),
        ([{}, {"model.gate": [True]}], Ref("tests.tiny:Net", version=1, dim=4), ["gate=-", "gate=True"]),
        (None, MODEL, ["base"]),
    ],
    ids=["specs", "names", "grids", "ref", "nothing"],
)
def test_systems_are_named_by_what_differs(sweep, vary, model, systems):
    assert list(sweep(vary, model).results) == systems


@pytest.mark.parametrize(
    "vary, message",
    [
        ({"encoder.dims": [1]}, "model.encoder, a Conformer, has no option 'dims'.*dim"),
        ({"epoch": [1]}, "no option 'epoch'.*epochs"),
        ({"epochs": 3}, r"must list values, as in \[3\]"),
        ({"epochs": []}, "no values"),
        ({"epochs": [1], "training.epochs": [2]}, "twice"),
        ({"search": [lambda model: Greedy(), lambda model: BeamSearch(size=2)]}, "Name their values"),
    ],
)
def test_mistakes_are_named(sweep, vary, message):
    with pytest.raises(SpecError, match=message):
        sweep(vary)


def test_a_trained_model_is_fine_tuned_with_each_seed(sweep):
    [start] = (run.last() for run in sweep(None).runs.values())
    runs = sweep(None, model=start, seeds=[5, 6]).runs
    assert {name: run.job.model for name, run in runs.items()} == {"seed=5": start, "seed=6": start}


def test_checkpoints_are_chosen_with_the_reported_normalisation(sweep):
    found = sweep(None, normalization=LOWER, checkpoints=lambda run: [run.last(), run.best()])
    assert {job.normalization == LOWER for job in upstream_jobs(found.report) if isinstance(job, Score)} == {True}


def test_choosing_without_a_normalisation_has_the_id_of_0_1_0():
    data = corpora.synthetic()
    run = asr.train("chosen", MODEL, data, TRAINING)
    models = [run.last(), run.best()]
    as_released = BestModel(
        models, [Score(Recog(model, data.dev, Greedy()).out_best, data.dev).out_wer for model in models]
    )
    assert asr.best_by_wer(models, data.dev).checkpoint.creator is as_released


def test_a_sweep_runs_and_is_tabulated_with_another_report(tones, tmp_path, monkeypatch, in_process, capsys):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(gs, "BASE_DIR", str(tmp_path))
    train, dev = tk.Path(str(tones.train)), tk.Path(str(tones.dev))
    text = CorpusText(train).out_text
    data = corpora.Data(name="swept", train=train, dev=dev, tests={"dev": dev}, text=text, vocabulary=tones.vocabulary)
    found = asr.sweep("swept", tiny.MODEL, data, TRAINING, {"schedule.peak": [1e-6, 2e-2]}, seeds=[1, 2], audio=False)
    best = asr.best_by_wer([found.runs["schedule.peak=0.02, seed=1"].last()], dev)
    other = asr.report("lowered", {"s": asr.recognize(best, data.tests, Greedy(), LOWER)}, audio=False)
    run_jobs(with_inputs([found.report, other]))

    rates = [results["dev"][1].out_wer.get() for results in found.results.values()]
    expected = sorted((statistics.mean(own), statistics.stdev(own)) for own in (rates[:2], rates[2:]))
    folder = Path(found.report.out_dir.get_path())
    lines = list(csv.DictReader((folder / "table.csv").read_text().splitlines()))
    found_figures = sorted((float(line["wer_mean"]), float(line["wer_sd"])) for line in lines)
    assert found_figures == [pytest.approx(figures) for figures in expected]
    assert json.loads((folder / "results.json").read_text())["rows"][0]["options"] == {
        "schedule.peak": "1e-06",
        "seed": "1",
    }

    capsys.readouterr()
    assert main(["table", str(folder), other.out_dir.get_path()]) == 0
    printed = " ".join(capsys.readouterr().out.split())
    assert "{:.2f} ± {:.2f}".format(*expected[0]) in printed
    assert "Normalisation of lowered: s on dev: case ignored." in printed
    assert "of lowered: s were chosen under another normalisation" in printed
