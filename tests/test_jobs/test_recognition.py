from pathlib import Path

import pytest
import torch

from jobs import Perplexity, Recog, Rescore, TakeBest, _launcher
from runtime.config.loading import load_config
from runtime.formats.search_output import read_best
from runtime.formats.transcripts import read_transcripts
from runtime.specs import BeamSearch, Greedy, Ngram, SpecError, TrainedModel, Vocabulary
from runtime.tasks import run_task
from sisyphus import gs
from tests.test_runtime.test_search.support import untrained, write_ngram
from tests.tiny import MODEL

TRAINED = TrainedModel(model_def=MODEL, vocabulary=Vocabulary(file="/vocab.txt", unit="word"), checkpoint="/model.pt")
LM = Ngram(file="/lm.arpa")


def test_recog_has_a_file_for_each_score_of_its_search():
    assert list(Recog(TRAINED, "/corpus.jsonl", Greedy()).out_scores) == ["am", "length"]
    fused = Recog(TRAINED, "/corpus.jsonl", BeamSearch(size=4, lm=LM, prior="/prior.txt"))
    assert list(fused.out_scores) == ["am", "lm", "prior", "length"]
    assert list(Rescore(fused.out_scores, "big", LM).out_scores) == ["am", "lm", "prior", "length", "big"]


def test_second_passes_are_checked_while_the_graph_is_built():
    scores = Recog(TRAINED, "/corpus.jsonl", Greedy()).out_scores
    with pytest.raises(SpecError, match="named 'am' already"):
        Rescore(scores, "am", LM)
    with pytest.raises(SpecError, match="needs the corpus"):
        Rescore(scores, "other", TRAINED)
    with pytest.raises(SpecError, match="one scale for each score"):
        TakeBest(scores, {"am": 1.0})


@pytest.fixture
def run_here(tmp_path, monkeypatch):
    """Runs a job's tasks in this process, since starting torch for each would take longer than all of them."""
    monkeypatch.setattr(gs, "BASE_DIR", str(tmp_path))
    monkeypatch.setattr(_launcher, "launch", lambda file, **_: run_task(load_config([file])))

    def run(job):
        Path(job.out_config.get_path()).parent.mkdir(parents=True)
        for task in job.tasks():
            for arguments in (arguments for index in task.task_ids() for arguments in task.calls(index)):
                getattr(job, task.name())(*arguments)
        return job

    with torch.no_grad():
        yield run


def test_recog_shards_over_an_array_and_leaves_one_set_of_outputs(run_here, tones, tmp_path):
    job = Recog(untrained(MODEL, tones.vocabulary, tmp_path), tones.dev, Greedy()).set_options(shards=3)
    assert [(task.name(), task.task_ids()) for task in job.tasks()] == [("run_shard", [1, 2, 3]), ("run", [1])]
    best = Path(run_here(job).out_best.get_path())
    assert list(read_best(best)) == list(read_transcripts(tones.dev))
    assert not best.with_name("shards").exists()


def test_perplexity_is_a_variable(run_here, tones, tmp_path):
    lm = Ngram(file=write_ngram(tmp_path / "lm.arpa", *read_transcripts(tones.train).values()))
    assert 2 < run_here(Perplexity(lm, tones.dev)).out_perplexity.get() < 8  # three random words and the end
