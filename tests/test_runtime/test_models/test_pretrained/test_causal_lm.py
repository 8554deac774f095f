import shutil

import pytest
import torch

from runtime.errors import DataError
from runtime.formats.search_output import read_nbest, write_nbest
from runtime.models.pretrained.causal_lm import CausalLmScorer
from runtime.specs import CausalLm, HuggingFace, SpecError
from runtime.specs.configs.recognition import RescoreConfig
from runtime.tasks import run_task


def scorer(folder, **options):
    return CausalLmScorer(CausalLm(source=HuggingFace(folder=folder), **options), torch.device("cpu"))


@pytest.fixture(scope="module")
def log_prob(transformers, lm_folder):
    """By the model's own loss. "$" stands for the end-of-text token."""
    model = transformers.AutoModelForCausalLM.from_pretrained(lm_folder)
    tokenizer = transformers.AutoTokenizer.from_pretrained(lm_folder)

    def compute(context, text):
        given, scored = (tokenizer.encode(part.replace("$", tokenizer.eos_token)) for part in (context, text))
        labels = torch.tensor([[-100] * len(given) + scored])
        return -model(torch.tensor([given + scored]), labels=labels).loss.item() * len(scored)

    return compute


def test_rescoring_gives_each_hypothesis_the_score_that_it_has_alone(lm_folder, log_prob, tmp_path):
    write_nbest(tmp_path / "in.py", {"one": [(0, "a cat"), (0, "")], "two": [(0, "über all cats"), (0, "a cat")]})
    lm = CausalLm(source=HuggingFace(folder=lm_folder))
    run_task(RescoreConfig(nbest=tmp_path / "in.py", scorer=lm, output_file=tmp_path / "out.py", device="cpu"))
    rescored = [hypothesis for found in read_nbest(tmp_path / "out.py").values() for hypothesis in found]
    assert [words for _, words in rescored] == ["a cat", "", "über all cats", "a cat"]
    assert [score for score, _ in rescored] == pytest.approx([log_prob("$", f"{w}$") for _, w in rescored], abs=1e-3)


@pytest.mark.parametrize(
    ("options", "context", "text"),
    [
        ({"case": "lower"}, "$", "a cat$"),
        ({"case": "sentence", "ending": "."}, "$", "A cat."),
        ({"prefix": "Said: ", "ending": ""}, "$Said:", " A CAT"),
    ],
)
def test_hypotheses_are_written_as_the_options_say(lm_folder, log_prob, options, context, text):
    assert scorer(lm_folder, **options)(["A CAT"]) == pytest.approx([log_prob(context, text)], abs=1e-3)


def test_nothing_to_score_has_probability_one(lm_folder):
    assert scorer(lm_folder, ending="")([""]) == [0]


def test_each_token_of_a_sentence_beyond_the_context_is_scored_once(lm_folder, log_prob):
    windows = [("$", "abcdefghijklmno"), ("hijklmno", "pqrstuvw"), ("pqrstuvw", "xyz$")]
    expected = sum(log_prob(*window) for window in windows)
    assert scorer(lm_folder)(["abcdefghijklmnopqrstuvwxyz"]) == pytest.approx([expected], abs=1e-3)


def test_a_folder_without_a_tokenizer_is_refused(lm_folder, tmp_path):
    for name in ("config.json", "model.safetensors"):
        shutil.copy(lm_folder / name, tmp_path)
    with pytest.raises(DataError, match="okenizer"):
        scorer(tmp_path)


@pytest.mark.parametrize("options", [{}, {"name": "a/b", "folder": "/b"}, {"folder": "/b", "revision": "main"}])
def test_a_source_is_a_name_or_a_folder(options):
    with pytest.raises(SpecError, match="name"):
        HuggingFace(**options)
