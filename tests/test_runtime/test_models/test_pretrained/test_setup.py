"""The jobs of setups/prompts.py on tiny models. They run in this process, which has imported transformers already."""

import pytest

from jobs import ImportCtcModel
from recipe import asr, corpora, lm
from runtime.formats.corpus import Corpus
from runtime.formats.search_output import read_best
from runtime.specs import BeamSearch, CausalLm, HuggingFace
from sisyphus import gs, tk
from tests.one_process import run_jobs, with_inputs


@pytest.mark.usefixtures("in_process")
def test_an_imported_model_is_tuned_searched_and_rescored(save_ctc_model, lm_folder, tones, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(gs, "BASE_DIR", str(tmp_path))
    train, dev = tk.Path(str(tones.train)), tk.Path(str(tones.dev))
    data = corpora.Data(name="tones", train=train, dev=dev, tests={"dev": dev}, text=train, vocabulary=tones.vocabulary)
    model = ImportCtcModel(HuggingFace(folder=save_ctc_model()), lowercase=True).out_model
    search = BeamSearch(size=3, lm=lm.train_ngram("lm", data, order=2))
    second_pass, score = asr.rescore(model, data, search, CausalLm(source=HuggingFace(folder=lm_folder)))["dev"]

    run_jobs(with_inputs([score]))
    assert set(second_pass.scales.get()) == {"am", "length", "lm", "rescoring_lm"}
    assert list(read_best(second_pass.out_best.get_path())) == [utterance.tag for utterance in Corpus(tones.dev)]
    assert score.out_wer.get() > 0
