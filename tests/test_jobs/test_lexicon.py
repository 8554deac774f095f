import pytest

from jobs import Recog
from jobs.wiring import asr
from jobs.wiring.corpora import own_data
from runtime.specs import Greedy, Hmm, LexiconSearch, Ngram, SpecError, TrainedModel
from tests.tiny import BLSTM, MODEL


@pytest.mark.parametrize("model_def", [MODEL, Hmm(encoder=BLSTM, prior_scale=0.3)], ids=["ctc", "hmm"])
def test_a_model_of_phones_needs_a_lexicon_search(model_def):
    data = asr.with_phones(own_data("own", "/recordings"), "/lexicon.txt")
    model = TrainedModel(model_def=model_def, vocabulary=data.vocabulary, checkpoint="/model.pt")
    with pytest.raises(SpecError, match="use a LexiconSearch"):
        asr.recognize(model, data.tests, Greedy())
    search = LexiconSearch(lm=Ngram(file="/lm.arpa"), prior=asr.prior(model, data.dev))
    recog = Recog(model, data.dev, asr.tune_scales(model, data.dev, search), lattices=True)
    assert list(recog.out_scores) == ["am", "lm", "prior", "length"]
    with pytest.raises(SpecError, match="over words"):
        search.replace(lm=search.lm.replace(vocabulary=data.vocabulary))


def test_the_stress_of_ones_own_lexicon_can_be_stripped():
    data = asr.with_phones(own_data("own", "/recordings"), "/lexicon.txt", strip_stress=True)
    assert data.vocabulary.file.creator.strip_stress
