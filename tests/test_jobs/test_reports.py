"""How a report finds the jobs behind its results, and what it reads in their folders."""

import pickle

import pytest

from jobs import InitModel, Recog, Report, Score, Train
from jobs._lineage import describe_job
from recipe import asr, corpora, lm
from runtime.specs import AdamW, BeamSearch, Blstm, Ctc, Greedy, OneCycle, Training
from sisyphus import gs
from sisyphus.store.workdir import JobFolder


def trained(data, epochs):
    training = Training(epochs=epochs, batch_seconds=7, optimizer=AdamW(), schedule=OneCycle(peak=1e-3))
    start = InitModel(Ctc(encoder=Blstm(layers=1, dim=7)), data.vocabulary)
    return Train(start.out_model, data.train, data.dev, training).out_model


def test_every_training_and_tuning_behind_a_system_is_found():
    data = corpora.synthetic()
    model = asr.best_by_wer([trained(data, 1), trained(data, 2)], data.dev)
    ngram = lm.train_ngram("reported", data, order=2)
    search = asr.tune_scales(model, data.dev, BeamSearch(size=2, lm=ngram))
    results = {"two passes": asr.rescore(model, data, search, ngram), "one": asr.recognize(model, data.tests, search)}
    report = Report.from_results("r", results)
    assert list(report.trainings) == list(report.tunings) == ["two passes", "two passes (2)"]
    assert [row.corpus for row in report.rows] == [*data.tests.values()] * 2
    assert [row.stats is None for row in report.rows] == [True, False]
    assert [row.corpus for row in Report.from_results("r", results, audio=False).rows] == [None, None]


def test_bounds_for_tuning_join_that_of_the_length_reward():
    data = corpora.synthetic()
    model = trained(data, 1)
    search = BeamSearch(size=2, prior=asr.prior(model, data.dev))
    tuning = asr.tune_scales(model, data.dev, search, bounds={"prior": (0, 0.7)}).scales.creator
    assert tuning.bounds == {"length": (-1, 1), "prior": (0, 0.7)}


def test_combined_models_score_the_same_lists_and_count_equally():
    data = corpora.synthetic()
    models = [trained(data, epochs) for epochs in (1, 2, 3, 4)]
    results = asr.combine(models, data, BeamSearch(size=2, lm=lm.train_ngram("reported", data, order=2)))
    report = Report.from_results("r", {"four": results})
    for name, (best, _) in results.items():
        others = [best.scores[f"am_{number}"].creator for number in (2, 3, 4)]
        assert [(job.scorer, job.corpus) for job in others] == [(model, data.tests[name]) for model in models[1:]]
        assert best.scales.creator.fixed == dict.fromkeys(["am", "am_2", "am_3", "am_4"], 0.25)
        assert best.scales.creator.references == data.dev
    assert len(report.trainings) == 4


def test_a_report_knows_distant_jobs_without_waiting_for_them():
    data = corpora.synthetic()
    recog = Recog(trained(data, 3), data.dev, Greedy())
    score = Score(recog.out_best, data.dev)
    report = Report.from_results("r", {"s": {"dev": (recog, score)}})
    [ids] = pickle.loads(pickle.dumps(report))._ids_by_row
    chain = [each for each in ids if not each.startswith(("jobs/corpus/", "jobs/text/"))]
    assert [each.split("/")[2].split(".")[0] for each in chain] == ["InitModel", "Train", "Recog", "Score"]
    assert ids.index(data.dev.creator.job_id()) < ids.index(chain[1])
    assert not any(isinstance(path.creator, InitModel) for path in report._sis_inputs)


@pytest.fixture
def folder(tmp_path, monkeypatch):
    """Of a job with two workers, of which one ran on two nodes."""
    monkeypatch.setattr(gs, "BASE_DIR", str(tmp_path))
    folder = tmp_path / "work/a/B.c"
    (folder / "output").mkdir(parents=True)
    (folder / "output/provenance.json").write_text('{"versions": {"torch": "2"}, "host": "secret"}')
    for name, hours, rqmt in [("run.1", 1, {"cpu": 4, "gpu": 2}), ("plot.1", 0.5, {"cpu": 1})]:
        usage = {"used_time": hours, "max": {"rss": 3 * hours}, "requested_resources": rqmt}
        (folder / f"usage.{name}").write_text(repr(usage))
    JobFolder(str(folder)).record_submission("run", [1], {"multi_node_slots": 2})
    return folder


def test_compute_is_read_before_and_after_cleanup(folder):
    before = describe_job("a/B.c")
    hours = {key: before["compute"][key] / 3600 for key in ("seconds", "core_seconds", "gpu_seconds")}
    assert hours == {"seconds": 1.5, "core_seconds": 8.5, "gpu_seconds": 4}
    assert (before["compute"]["memory_gib"], before["compute"]["complete"]) == (3, True)
    assert before["versions"] == {"torch": "2"} and "secret" not in str(before)
    JobFolder(str(folder)).clean_up()
    assert not list(folder.glob("usage.*"))
    assert describe_job("a/B.c") == before


def test_a_restart_or_a_damaged_record_makes_the_compute_incomplete(folder):
    JobFolder(str(folder)).record_submission("run", [1], {})
    assert not describe_job("a/B.c")["compute"]["complete"]
    (folder / "usage.run.1").write_text("{'used_ti")
    compute = describe_job("a/B.c")["compute"]
    assert (compute["seconds"], compute["complete"]) == (1800, False)


def test_a_missing_or_ruined_folder_tells_nothing(folder):
    JobFolder(str(folder)).clean_up()
    archive = folder / "finished.tar.gz"
    archive.write_bytes(archive.read_bytes()[:40])
    (folder / "output/provenance.json").write_text("[")
    assert set(describe_job("a/B.c").values()) == set(describe_job("a/Gone.c").values()) == {None}
