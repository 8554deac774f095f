import pytest

from jobs import Recog, Rescore, TakeBest
from runtime.specs import BeamSearch, Greedy, Ngram, SpecError, TrainedModel, Vocabulary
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
