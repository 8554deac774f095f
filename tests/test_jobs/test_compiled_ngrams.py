"""A large ARPA file is compiled once, by a job that no id depends on."""

from pathlib import Path

import pytest

import jobs.lm
from jobs import CompileNgram, Perplexity, Recog, Rescore
from runtime.config.loading import load_config
from runtime.specs import BeamSearch, Ngram, TrainedModel
from runtime.text.ngram import model
from sisyphus import gs, tk
from tests import tiny
from tests.one_process import run_jobs, with_inputs
from tests.test_runtime.test_search.support import write_ngram


@pytest.fixture
def lm(tmp_path, monkeypatch, in_process):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(gs, "BASE_DIR", str(tmp_path))
    (tmp_path / "text").write_text("a b\nb c a\n")
    return Ngram(file=tk.Path(str(write_ngram(tmp_path / "lm.arpa", "a b", "b a a"))))


def test_a_small_file_is_just_read(lm, tmp_path):
    job = Perplexity(lm, tmp_path / "text")
    job.update()
    assert with_inputs([job]) == [job]


def test_all_readers_of_a_large_file_wait_for_one_job(lm, tones, monkeypatch):
    monkeypatch.setattr(jobs.lm, "_WORTH_COMPILING", 0)
    trained = TrainedModel(model_def=tiny.MODEL, vocabulary=tones.vocabulary, checkpoint="model.pt")
    recog = Recog(trained, tones.dev, BeamSearch(size=2, lm=lm.replace(unknown_penalty=1)))
    for job in recog, Rescore({"am": "am.py"}, "lm", lm), Perplexity(lm, "text"):
        assert with_inputs([job]) == [job]
        job.update()
        assert with_inputs([job]) == [CompileNgram(lm.file), job]


def test_a_worker_that_updates_the_job_again_asks_for_nothing(lm, tmp_path, monkeypatch):
    monkeypatch.setattr(jobs.lm, "_WORTH_COMPILING", 0)
    job = Perplexity(lm, tmp_path / "text")
    job.update()
    monkeypatch.delattr(jobs.lm, "CompileNgram")
    job.update()
    assert len(with_inputs([job])) == 2


def test_the_reader_maps_the_tables_and_gives_the_same_result(lm, tmp_path, monkeypatch):
    monkeypatch.setattr(jobs.lm, "_WORTH_COMPILING", 0)
    job = Perplexity(lm, tmp_path / "text")
    run_jobs([job])
    expected = Path(job.out_stats.get_path()).read_text()
    job.update()
    run_jobs([CompileNgram(lm.file)])
    monkeypatch.delattr(model, "open_arpa")
    run_jobs([job])
    assert load_config([job.out_config.get_path()]).lm.compiled.name == "lm.bin"
    assert Path(job.out_stats.get_path()).read_text() == expected


@pytest.mark.parametrize(("size", "memory", "is_light"), [(1 << 21, 2, True), (1400 << 20, 6, False)])
def test_the_memory_follows_the_size_of_the_file(tmp_path, size, memory, is_light):
    with open(tmp_path / "lm.arpa.gz", "wb") as file:
        file.truncate(size)
    [task] = CompileNgram(tmp_path / "lm.arpa.gz")._sis_tasks()
    assert (task.rqmt()["mem"], task.mini_task) == (memory, is_light)
